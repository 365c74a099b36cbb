"""The model space of a DXF drawing as points, lines and areas, in the drawing's own units."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Any

import ezdxf.bbox
import ezdxf.filemanagement
import ezdxf.path
import numpy as np
import pandas as pd
import shapely
from ezdxf.entities.boundary_paths import EdgeType

from streetphys_core.geo import Floats
from streetphys_core.readers import files

_CURVES = ("LINE", "LWPOLYLINE", "POLYLINE", "CIRCLE", "ARC", "ELLIPSE", "SPLINE")
_UNIT_CIRCLE = shapely.get_coordinates(shapely.Point(0, 0).buffer(1))


def read_dxf(path: Path, *, most: int) -> pd.DataFrame:
    """A row per shape, of `most` at most: `layer`, `geometry`, and a symbol's `block` and attributes.

    A symbol becomes a circle as wide as it is drawn. Text and dimensions are left out, and so are other
    files that the drawing refers to.
    """
    with files.parsing(path, "DXF"):
        document = ezdxf.filemanagement.readfile(path)
        hidden = {layer.dxf.name for layer in document.layers if layer.is_off() or layer.is_frozen()}
        uses = Counter(insert.dxf.name for insert in document.modelspace().query("INSERT"))

        @cache
        def symbol_width(block: str) -> float | None:
            """None for a block that holds a part of the drawing."""
            parts: Any = document.blocks.get(block) or []
            symbols = sum(part.dxftype() == "INSERT" for part in parts)
            if symbols > 1 or (uses[block] == 1 and any(part.dxf.layer != "0" for part in parts)):
                return None
            box = ezdxf.bbox.extents(part for part in parts if part.dxftype() in (*_CURVES, "HATCH"))
            return max(box.size.x, box.size.y) if box.has_data else 0.0

        @cache
        def block_size(block: str) -> int:
            return size(document.blocks.get(block)) if symbol_width(block) is None else 1

        def size(entities: Iterable[Any]) -> int:
            """Counted before anything is unfolded, since blocks within blocks multiply."""
            return sum(e.mcount * block_size(e.dxf.name) if e.dxftype() == "INSERT" else 1 for e in entities)

        def rows(entities: Iterable[Any], within: str) -> Iterator[dict[str, Any]]:
            for entity in entities:
                layer = within if entity.dxf.layer == "0" else entity.dxf.layer
                row = {"layer": f"{layer} (hidden)" if layer in hidden else layer}
                if entity.dxftype() != "INSERT":
                    yield row | {"geometry": _shape(entity)}
                    continue
                width = symbol_width(entity.dxf.name)
                for insert in entity.multi_insert() if entity.mcount > 1 else [entity]:
                    if width is None:
                        yield from rows(insert.virtual_entities(), layer)
                    else:
                        yield _symbol(insert, width) | row

        files.check_limit(path, size(document.modelspace()), most, "features")
        found = list(rows(document.modelspace(), "0"))
    return pd.DataFrame(found) if found else pd.DataFrame({"geometry": []})


def _symbol(insert: Any, width: float) -> dict[str, Any]:
    centre = shapely.Point(insert.ocs().to_wcs(insert.dxf.insert).vec2)
    radius = width * abs(insert.dxf.xscale) / 2
    attributes = {attribute.dxf.tag.lower(): attribute.dxf.text or None for attribute in insert.attribs}
    return attributes | {"block": insert.dxf.name, "geometry": centre.buffer(radius) if radius else centre}


def _shape(entity: Any) -> shapely.Geometry | None:
    kind = entity.dxftype()
    if kind == "POINT":
        return shapely.Point(entity.dxf.location.vec2)
    # Flattening a path is slow, and most of a drawing is circles and straight lines.
    if (circle := _circle(entity)) is not None:
        return shapely.polygons(circle) if kind == "HATCH" else shapely.linestrings(circle)
    if kind == "LWPOLYLINE" and len(entity) > 1 and not entity.has_arc:
        corners = [(corner.x, corner.y) for corner in entity.vertices_in_wcs()]
        return shapely.linestrings(corners + corners[:1] * entity.closed)
    if kind in ("HATCH", "MPOLYGON"):
        rings = [ring for ring in map(_corners, ezdxf.path.from_hatch(entity)) if len(ring) > 2]
        areas = [shapely.make_valid(shapely.Polygon(ring), method="structure") for ring in rings]
        return reduce(shapely.symmetric_difference, areas, shapely.Polygon())
    if kind not in _CURVES or (kind == "POLYLINE" and not (entity.is_2d_polyline or entity.is_3d_polyline)):
        return None
    corners = _corners(ezdxf.path.make_path(entity))
    return shapely.LineString(corners) if len(corners) > 1 else None


def _circle(entity: Any) -> Floats | None:
    """The corners of a level circle, or of a hatch that fills one."""
    if entity.dxftype() == "CIRCLE":
        centre, radius = entity.dxf.center, entity.dxf.radius
    elif entity.dxftype() == "HATCH" and len(entity.paths) == 1:
        edges = getattr(entity.paths[0], "edges", [])
        if (
            len(edges) != 1
            or edges[0].type != EdgeType.ARC
            or edges[0].end_angle - edges[0].start_angle != 360
        ):
            return None
        centre, radius = edges[0].center, edges[0].radius
    else:
        return None
    if not radius or entity.dxf.extrusion != (0, 0, 1):
        return None
    return np.asarray(np.array([centre.x, centre.y]) + radius * _UNIT_CIRCLE)


def _corners(curve: ezdxf.path.Path) -> list[tuple[float, float]]:
    """The units are not known yet, so curves are followed to within a share of their own size."""
    size = np.ptp(np.array(curve.control_vertices()), axis=0).max() if len(curve) else 0
    return [(corner.x, corner.y) for corner in curve.flattening(size / 2000)] if size else []
