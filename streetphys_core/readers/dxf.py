"""The model space of a DXF drawing as points, lines and areas, in the drawing's own units."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Any

import ezdxf.filemanagement
import ezdxf.path
import numpy as np
import pandas as pd
import shapely
from ezdxf.entities.boundary_paths import EdgeType

from streetphys_core.geo import Floats
from streetphys_core.readers import files

_CURVES = ("LINE", "LWPOLYLINE", "POLYLINE", "CIRCLE", "ARC", "ELLIPSE", "SPLINE")
_TEXTS = ("TEXT", "MTEXT", "ATTDEF")
_ANNOTATIONS = (*_TEXTS, "DIMENSION", "LEADER", "MULTILEADER", "MLEADER", "SOLID", "WIPEOUT")
_UNIT_CIRCLE = shapely.get_coordinates(shapely.Point(0, 0).buffer(1))
_STOUT, _CROWN_FILL = 0.3, 0.7
"""The shares of the circle around it that a symbol and a crown fill at least. A square fills 0.64."""
_LOBE_RADII = 1.3
"""A round shape whose centre is this near to a larger one's belongs to that crown."""
_LEADER_HEIGHTS = 40
"""The longest leader, in heights of its text."""


def read_dxf(path: Path, *, most: int) -> pd.DataFrame:
    """A row per shape, of `most` at most: `layer`, `geometry`, and a symbol's `block` and attributes.

    A symbol becomes a circle as wide as it is drawn. Text, dimensions and leaders are left out, and so
    are other files that the drawing refers to. A leader drawn as a plain line gets a layer of its own.
    """
    with files.parsing(path, "DXF"):
        document = ezdxf.filemanagement.readfile(path)
        hidden = {layer.dxf.name for layer in document.layers if layer.is_off() or layer.is_frozen()}
        uses = Counter(insert.dxf.name for insert in document.modelspace().query("INSERT"))

        texts: list[Any] = []

        @cache
        def symbol_width(block: str) -> float | None:
            """None for a block that holds a part of the drawing."""
            parts: Any = document.blocks.get(block) or []
            inserts = [part for part in parts if part.dxftype() == "INSERT"]
            if len(inserts) > 1 or (uses[block] == 1 and any(part.dxf.layer != "0" for part in parts)):
                return None
            if any(insert.mcount > 1 or symbol_width(insert.dxf.name) is None for insert in inserts):
                return None
            if len(parts) and all(part.dxftype() in _ANNOTATIONS for part in parts):
                return None
            shapes = np.array([shape for part in parts if (shape := _shape(part))], dtype=object)
            if not len(shapes):
                return 0.0
            return (
                float(np.ptp(shapely.get_coordinates(shapes), axis=0).max()) if _is_symbol(shapes) else None
            )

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
                    if entity.dxftype() in ("TEXT", "MTEXT"):
                        texts.append(entity)
                    yield row | {"geometry": _shape(entity)}
                    continue
                width = symbol_width(entity.dxf.name)
                for insert in entity.multi_insert() if entity.mcount > 1 else [entity]:
                    if width is None:
                        inner = rows(insert.virtual_entities(), layer)
                        yield from (_attributes(insert) | part for part in inner)
                    else:
                        yield _symbol(insert, width) | row

        files.check_limit(path, size(document.modelspace()), most, "features")
        found = pd.DataFrame(rows(document.modelspace(), "0"))
        if found.empty:
            return pd.DataFrame({"geometry": []})
        found.loc[_leaders(found["geometry"].to_numpy(), texts), "layer"] += " (leaders)"
    return found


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
    return _around(centre, radius)


def _around(centre: Any, radius: float) -> Floats:
    return np.asarray(np.array([centre.x, centre.y]) + radius * _UNIT_CIRCLE)


def _corners(curve: ezdxf.path.Path) -> list[tuple[float, float]]:
    """The units are not known yet, so curves are followed to within a share of their own size."""
    size = np.ptp(np.array(curve.control_vertices()), axis=0).max() if len(curve) else 0
    return [(corner.x, corner.y) for corner in curve.flattening(size / 2000)] if size else []


def _is_symbol(shapes: np.ndarray) -> bool:
    """Whether a block's shapes draw one thing, and not a length of wall or a group of crowns."""
    whole = shapely.convex_hull(shapely.geometrycollections(shapes))
    radius = shapely.minimum_bounding_radius(whole)
    if whole.area < _STOUT * np.pi * radius**2:
        return False
    # Spokes or arcs that touch draw one crown, and dots among them are its texture.
    strokes = (shapely.get_dimensions(shapes) == 1) & ~shapely.is_closed(shapes)
    tufts = shapely.get_parts(shapely.union_all(shapely.buffer(shapes[strokes], radius / 1000, quad_segs=1)))
    hulls = shapely.convex_hull(np.concatenate([shapes[~strokes], tufts]))
    radii = shapely.minimum_bounding_radius(hulls)
    dot = np.median(shapely.minimum_bounding_radius(tufts)) / 10 if len(tufts) else 0
    crowns = np.flatnonzero((shapely.area(hulls) >= _CROWN_FILL * np.pi * radii**2) & (radii >= dot))
    crowns = crowns[np.argsort(-radii[crowns], kind="stable")]
    centres = shapely.centroid(hulls[crowns])
    larger, smaller = shapely.STRtree(centres).query(centres, "dwithin", _LOBE_RADII * radii[crowns])
    return len(crowns) - len(np.unique(smaller[larger < smaller])) < 2


def _attributes(insert: Any) -> dict[str, Any]:
    return {attribute.dxf.tag.lower(): attribute.dxf.text or None for attribute in insert.attribs}


def _symbol(insert: Any, width: float) -> dict[str, Any]:
    centre, radius = insert.ocs().to_wcs(insert.dxf.insert), width * abs(insert.dxf.xscale) / 2
    shape = shapely.polygons(_around(centre, radius)) if radius else shapely.points(centre.x, centre.y)
    return _attributes(insert) | {"block": insert.dxf.name, "geometry": shape}


def _leaders(shapes: np.ndarray, texts: list[Any]) -> list[int]:
    """Lines of one or two strokes from a text to the side or the inside of another shape."""
    heights = np.array(
        [text.dxf.get("height" if text.dxftype() == "TEXT" else "char_height", 0) for text in texts]
    )
    lines = np.flatnonzero(np.isin(shapely.get_num_points(shapes), (2, 3)))
    if not len(texts) or not len(lines):
        return []
    anchors = shapely.points([(text.dxf.insert.x, text.dxf.insert.y) for text in texts])
    ends = np.concatenate([shapely.get_point(shapes[lines], 0), shapely.get_point(shapes[lines], -1)])
    drawn, leaders = shapely.STRtree(shapes), set()
    for text, end in shapely.STRtree(ends).query(anchors, "dwithin", 2 * heights).T:
        line, tip, reach = lines[end % len(lines)], ends[end - len(lines)], heights[text] / 10
        at_tip, at_text = (set(drawn.query(at, "dwithin", reach)) - {line} for at in (tip, ends[end]))
        # A wall with its label at one end is longer than this, or meets the next wall end to end.
        joined = any(
            shapes[other].area == 0 and tip.dwithin(shapes[other].boundary, reach) for other in at_tip
        )
        if at_tip and not at_text and not joined and shapes[line].length < _LEADER_HEIGHTS * heights[text]:
            leaders.add(int(line))
    return sorted(leaders)
