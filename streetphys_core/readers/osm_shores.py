"""Water whose shore does not close on the map: the sea, and lakes and rivers that an extract cuts."""

from collections.abc import Iterator
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import shapely

from streetphys_core.geo import WGS84

_MOST_MB = 50
"""A larger file is a region's, which keeps its lakes whole. Looking would need all of its nodes in memory."""
_CUT_SHORT_DEGREES = 0.01
"""A cut shore may stop this far from the edge, where its next corner lay outside."""
_LAND_TO_WATER = 10
"""The side of a shore with this many times the buildings of the other is the land."""


def cut_waters(pbf: Path, frame: shapely.Polygon, buildings: np.ndarray) -> gpd.GeoDataFrame:
    """The lakes and rivers that pyrosm drops, since their outlines run off the map.

    Such a shore does not say which side is wet, so the buildings decide. If they cannot, it is left out.
    """
    rows = []
    if len(buildings) >= _LAND_TO_WATER and pbf.stat().st_size <= _MOST_MB * 1e6:
        for tags, shores in _open_shores(pbf):
            if (water := _wet_side(shores, frame, buildings)) is not None:
                rows.append(tags | {"geometry": water})
    return gpd.GeoDataFrame(rows, geometry="geometry" if rows else [], crs=WGS84)


def sea(coast: np.ndarray, frame: shapely.Polygon) -> list[shapely.Polygon]:
    """The sea is mapped only as a coastline, which has the water on its right."""
    shores = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(list(coast)), directed=True))
    shores = shores[shapely.intersects(shores, frame)]
    if not len(shores):
        return []
    # A cut extract stops its ways just short of the edge.
    ends = shapely.get_parts(shapely.boundary(shores))
    to_edge = shapely.shortest_line(ends[shapely.contains(frame, ends)], frame.buffer(1e-6).exterior)
    faces = _faces([*shores, *to_edge], frame)
    xy, line = shapely.get_coordinates(shores, return_index=True)
    step, middle = np.diff(xy, axis=0)[np.diff(line) == 0], ((xy[1:] + xy[:-1]) / 2)[np.diff(line) == 0]
    right = step[:, ::-1] * [1e-3, -1e-3]
    return [
        face
        for face in faces
        if shapely.contains_xy(face, middle + right).sum()
        > 4 * shapely.contains_xy(face, middle - right).sum()
    ]


def _open_shores(pbf: Path) -> Iterator[tuple[dict[str, object], np.ndarray]]:
    """The tags and the lines of each multipolygon of water in which some line does not close."""
    is_water = osmium.filter.TagFilter(("natural", "water"), ("waterway", "riverbank"))
    waters = [
        # An editor's new ways have numbers below 0, which osmium cannot look for.
        (one.id, dict(one.tags), {way.ref for way in one.members if way.type == "w" and way.ref > 0})
        for one in osmium.FileProcessor(pbf, osmium.osm.RELATION).with_filter(is_water)
        if isinstance(one, osmium.osm.Relation)
    ]
    if not waters:
        return
    wanted = osmium.filter.IdFilter({way for *_, ways in waters for way in ways})
    objects = osmium.FileProcessor(pbf, osmium.osm.NODE | osmium.osm.WAY).with_locations()
    corners = {
        way.id: [(node.lon, node.lat) for node in way.nodes if node.location.valid()]
        for way in objects.with_filter(osmium.filter.EntityFilter(osmium.osm.WAY)).with_filter(wanted)
        if isinstance(way, osmium.osm.Way)
    }
    for number, tags, ways in waters:
        lines = [corners[way] for way in sorted(ways) if len(corners.get(way, ())) > 1]
        shores = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(lines)))
        if not shapely.is_closed(shores).all():
            kept: dict[str, object] = {
                key: tags[key] for key in ("natural", "waterway", "intermittent") if key in tags
            }
            yield {"osm_type": "relation", "id": number, **kept}, shores


def _wet_side(shores: np.ndarray, frame: shapely.Polygon, buildings: np.ndarray) -> shapely.Geometry | None:
    ends = shapely.get_parts(shapely.boundary(shores))
    ends, edge = ends[shapely.contains(frame, ends)], frame.buffer(1e-6).exterior
    # The two banks of a river end nearer to each other than to the edge, and are joined.
    own, to_edge = np.arange(len(ends)), shapely.distance(ends, edge)
    apart = shapely.distance(ends[:, None], ends) + np.diag(2 * to_edge)
    partner = apart.argmin(axis=1) if len(ends) else own
    paired = (partner != own) & (partner[partner] == own)
    links = shapely.shortest_line(ends, np.where(paired, ends[partner], edge))[~paired | (own < partner)]
    if (shapely.length(links) > _CUT_SHORT_DEGREES).any():
        return None

    faces = _faces([*shores, *links], frame)
    spots = shapely.point_on_surface(faces)
    crossed = shapely.intersection(
        shapely.shortest_line(spots[0], spots[1:]), shapely.multilinestrings([*shores, *links])
    )
    across = np.append(0, shapely.get_num_coordinates(crossed) % 2)
    face, _ = shapely.STRtree(buildings).query(faces, "contains")
    built = np.bincount(across[face], minlength=2)
    if built.max() < _LAND_TO_WATER * (built.min() + 1):
        return None
    return shapely.union_all(faces[across == built.argmin()]) or None


def _faces(lines: list[shapely.LineString], frame: shapely.Polygon) -> np.ndarray:
    """The pieces into which lines cut a frame."""
    faces = shapely.get_parts(shapely.polygonize([shapely.union_all([*lines, frame.exterior])]))
    return np.asarray(faces[shapely.contains(frame, shapely.point_on_surface(faces))])
