"""The placemarks of a KML or KMZ file. Links to other files and servers are never followed."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from lxml import etree

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers import files


def placemarks(path: Path, content: bytes, *, folders: bool = False) -> pd.DataFrame:
    """A row per shape: `name`, its extended data and `geometry`; a recorded line also has `coordTimes`."""
    with files.parsing(path, "KML"):
        documents = [content]
        if content.startswith(b"PK"):
            with files.open_zip(path, content) as archive:
                documents = [archive.read(name) for name in files.members(archive, ".kml")]
        roots = [files.parse_xml(path, document, "KML", "kml") for document in documents]
        rows = [
            row | ({"layer": mark.getparent().findtext("{*}name")} if folders else {})
            for root in roots
            for mark in root.iter("{*}Placemark")
            for row in _shapes(mark)
        ]
    if not rows and any(root.find(".//{*}NetworkLink") is not None for root in roots):
        raise InputError(
            f"{path.name} has no geometry, only a network link (NetworkLink) to a server, which we never "
            "follow. Export the lines themselves from the map that it points to."
        )
    return pd.DataFrame(rows) if rows else pd.DataFrame({"geometry": []})


def _shapes(mark: etree._Element) -> Iterator[dict[str, Any]]:
    fields = {data.get("name", ""): data.findtext("{*}value") for data in mark.iter("{*}Data")}
    fields |= {data.get("name", ""): data.text for data in mark.iter("{*}SimpleData")}
    fields |= {tag: mark.findtext(f"{{*}}{tag}") for tag in ("name", "description")}
    fields["time"] = mark.findtext("{*}TimeStamp/{*}when") or fields.get("time")
    fields = {name: text.strip() for name, text in fields.items() if text and text.strip()}
    for shape in mark.iter("{*}Point", "{*}LineString", "{*}Polygon", "{*}Track"):
        kind = files.local_name(shape)
        if kind == "Track":
            fixes = [
                (fix.text or "").replace(",", " ").split()[:2] or [0, 0] for fix in shape.iter("{*}coord")
            ]
            times = [when.text for when in shape.iterfind("{*}when")]
            if len(fixes) > 1:
                line = shapely.LineString(np.array(fixes, dtype=float))
                yield fields | {"geometry": line} | ({"coordTimes": times} if times else {})
            continue
        # The schema puts a polygon's outer ring first.
        rings = [
            _coordinates(ring.text) for ring in shape.iter("{*}coordinates") if (ring.text or "").strip()
        ]
        if rings and kind == "Polygon":
            yield fields | {"geometry": shapely.Polygon(rings[0], rings[1:])}
        elif rings:
            is_point = kind == "Point" or len(rings[0]) == 1
            yield fields | {
                "geometry": shapely.Point(rings[0][0]) if is_point else shapely.LineString(rings[0])
            }


def _coordinates(text: str) -> Floats:
    return np.array([point.split(",")[:2] for point in re.sub(r"\s*,\s*", ",", text).split()], dtype=float)
