"""The part of the map that a route needs, in metres, and what its roads are taken to be like."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, wraps
from threading import Lock
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats, LocalPlane, on_plane
from streetphys_core.readers.osm import DEGREE_M, Bounds, Extract, widened
from streetphys_core.walk import Mask, metres

Indices = NDArray[np.intp]
Progress = Callable[[int, int], None]
"""Is told how many points are done, and how many there are in all."""
_Found = TypeVar("_Found")

TILE_M = 500
_MAPPED_WITHIN_M = 150
_SETTLING_CORNERS = 300
LANE_M = 3.2
_PATH_M = 3.0
_PATH_KM_H = 15
_tile_plane = lru_cache(1024)(LocalPlane)
"""Setting up a projection takes a millisecond, and each step goes over the same tiles."""


class RoadClass(NamedTuple):
    """What a town's road of one class is assumed to be like where neither the map nor a count says."""

    lanes_each_way: float
    speed_km_h: float
    vehicles_each_way_h: float
    """By day, on a road with the usual number of lanes."""
    heavy_share: float
    verge_m: float
    """Parking and pavement on each side."""


ROAD_CLASSES = {
    "motorway": RoadClass(2, 100, 2000, 0.1, 3),
    "trunk": RoadClass(2, 70, 1000, 0.08, 3),
    "primary": RoadClass(1.5, 50, 500, 0.05, 4),
    "secondary": RoadClass(1, 50, 250, 0.05, 4),
    "tertiary": RoadClass(1, 40, 125, 0.04, 4),
    "unclassified": RoadClass(1, 40, 30, 0.04, 3),
    "residential": RoadClass(1, 30, 15, 0.03, 3),
    "busway": RoadClass(1, 40, 15, 1, 2),
    "living_street": RoadClass(0.5, 15, 7, 0.02, 2),
    "service": RoadClass(0.5, 15, 2, 0.02, 1),
    "pedestrian": RoadClass(1, 15, 0, 0, 2),
}
_PAVING_OF_SURFACE = {
    **dict.fromkeys(("sett", "cobblestone", "unhewn_cobblestone", "cobblestone:flattened"), "setts"),
    **dict.fromkeys(("paving_stones", "bricks", "brick"), "blocks"),
    **dict.fromkeys(("concrete", "concrete:plates", "concrete:lanes"), "concrete"),
    "chipseal": "chipseal",
}


def once_per_map(work: Callable[[Extract], _Found]) -> Callable[[Extract], _Found]:
    """Keep a result for as long as its extract is in use. It must not refer to the extract."""
    known: WeakKeyDictionary[Extract, _Found] = WeakKeyDictionary()
    lock = Lock()

    @wraps(work)
    def recall(extract: Extract) -> _Found:
        with lock:
            if extract not in known:
                known[extract] = work(extract)
            return known[extract]

    return recall


def positions(points: pd.DataFrame) -> tuple[Floats, Floats]:
    """Latitudes and longitudes; both are NaN where either is absent or impossible."""
    lat, lon = points.reindex(columns=["lat", "lon"]).to_numpy(float, na_value=np.nan).T
    known = (np.abs(lat) <= 90) & (np.abs(lon) <= 180)
    return np.where(known, lat, np.nan), np.where(known, lon, np.nan)


def on_globe(lat: Floats, lon: Floats) -> Floats:
    """Positions in space, in metres: near ones are as far apart as on the ground, to within 0.5%."""
    up, around = np.radians(lat), np.radians(lon)
    unit = np.column_stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)])
    return np.asarray(unit * np.degrees(DEGREE_M))


def bounds_around(walk: pd.DataFrame, margin_m: float = 300) -> Bounds:
    """The box around a walk, widened on every side."""
    lat, lon = positions(walk)
    if np.isnan(lat).all():
        raise InputError("This walk has no positions, so it cannot be placed on a map. Add lat and lon.")
    return widened((np.nanmin(lon), np.nanmin(lat), np.nanmax(lon), np.nanmax(lat)), margin_m)


def within(bounds: Bounds, lat: Floats, lon: Floats) -> Mask:
    west, south, east, north = bounds
    return (lat >= south) & (lat <= north) & (lon >= west) & (lon <= east)


@dataclass(frozen=True, eq=False)
class Tile:
    """The points that fall in one square of a fixed world grid, in metres from its centre.

    The grid is fixed so that a point's result does not depend on which other points came with it.
    """

    plane: LocalPlane
    rows: Indices
    xy: Floats

    def box(self, reach_m: float) -> shapely.Polygon:
        """In WGS 84, all that lies within reach of the tile's points."""
        (west, south), (east, north) = self.xy.min(axis=0), self.xy.max(axis=0)
        up = 1.01 / DEGREE_M
        across = up / np.cos(np.radians(min(abs(self.plane.lat), 89)))
        margin_m = reach_m + 0.02 * TILE_M
        lon = self.plane.lon + across * np.array([west - margin_m, east + margin_m])
        lat = self.plane.lat + up * np.array([south - margin_m, north + margin_m])
        return shapely.box(lon[0], lat[0], lon[1], lat[1])

    def near(self, layer: gpd.GeoDataFrame, reach_m: float) -> tuple[Indices, np.ndarray]:
        """The rows of a WGS 84 layer that may be within reach of the tile, and their shapes in metres."""
        centre = (self.plane.lon, self.plane.lat)
        box = shapely.box(*widened((*centre, *centre), 1.01 * (TILE_M / 2 + reach_m)))
        rows = np.sort(layer.sindex.query(box))
        return rows, on_plane(layer.sindex.geometries[rows], self.plane)


def passing(
    xy: Floats, lines: np.ndarray, reach_m: Floats | float
) -> tuple[Indices, Indices, np.ndarray, np.ndarray]:
    """Each point and line within its reach, with the step to the line and the line's direction there.

    All is in metres. Steps and directions are complex numbers: east and north.
    """
    points = shapely.points(xy)
    point, line = shapely.STRtree(lines).query(points, "dwithin", reach_m)
    foot, direction = on_lines(lines, line, shapely.line_locate_point(lines[line], points[point]))
    return point, line, foot - (xy @ [1, 1j])[point], direction


def on_lines(lines: np.ndarray, line: Indices, along_m: Floats) -> tuple[np.ndarray, np.ndarray]:
    """The position this far along each `line` of the lines, and its direction there."""
    xy, owner = shapely.get_coordinates(lines, return_index=True)
    corners = np.append(xy @ [1, 1j], 0)  # There may be no lines.
    gone_m = np.append(0, np.abs(np.diff(corners)).cumsum())
    start_m, end_m = gone_m[np.searchsorted(owner, line)], gone_m[np.searchsorted(owner, line, "right") - 1]
    behind, at, ahead = (
        np.interp((start_m + along_m + shift).clip(start_m, end_m), gone_m, corners) for shift in (-3, 0, 3)
    )
    return at, np.exp(1j * np.angle(ahead - behind))


def as_xy(at: np.ndarray) -> Floats:
    """From complex positions to a last axis of east and north."""
    return np.stack([at.real, at.imag], axis=-1)


def in_metres(layer: gpd.GeoDataFrame, plane: LocalPlane) -> np.ndarray:
    """The shapes of a WGS 84 layer on a plane."""
    return on_plane(layer.geometry.to_numpy(), plane)


def tiles(lat: Floats, lon: Floats, *, rows: Mask | None = None) -> Iterator[Tile]:
    """Group positions (or the chosen rows) by tile, so that work and memory go with the ground covered."""
    chosen = np.flatnonzero(np.isfinite(lat) if rows is None else rows)
    height = TILE_M / DEGREE_M
    middle_lat = ((np.floor(lat[chosen] / height) + 0.5) * height).clip(-89.99, 89.99)
    width = height / np.cos(np.radians(middle_lat))
    middles = middle_lat + 1j * (np.floor(lon[chosen] / width) + 0.5) * width
    order = np.argsort(middles, kind="stable")
    distinct, firsts = np.unique(middles[order], return_index=True)
    for middle, inside in zip(distinct.tolist(), np.split(chosen[order], firsts[1:]), strict=False):
        plane = _tile_plane(middle.real, middle.imag)
        yield Tile(plane, inside, plane.to_metres(lat[inside], lon[inside]))


def on_each(
    work: Callable[[Tile], _Found], some: Iterable[Tile], progress: Progress | None = None
) -> list[_Found]:
    """The result for each tile, in order. Much of the work holds the GIL, so two threads are enough."""
    todo, found, pool = list(some), [], ThreadPoolExecutor(2)
    done = np.cumsum([len(tile.rows) for tile in todo]).tolist()
    try:
        for count, result in zip(done, pool.map(work, todo), strict=True):
            found.append(result)
            if progress:
                progress(count, done[-1])
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def covered(points: pd.DataFrame, extract: Extract) -> Mask:
    """Which rows lie on the map: within its bounds, and near something that it shows.

    An extract cut along a border leaves parts of its bounds blank, and blank is not open country.
    """
    lat, lon = positions(points)
    mapped = np.zeros(len(points), dtype=bool)
    for tile in tiles(lat, lon, rows=within(extract.bounds, lat, lon)):
        # Most points are settled by a street's corner close by, without a shape being projected.
        streets = extract.streets.sindex
        corners = shapely.get_coordinates(streets.geometries[streets.query(tile.box(0))])
        some = corners[:: len(corners) // _SETTLING_CORNERS + 1]
        away_m, _ = KDTree(tile.plane.to_metres(*some.T[::-1])).query(tile.xy)
        mapped[tile.rows] = away_m <= _MAPPED_WITHIN_M
        for layer in (extract.streets, extract.buildings, extract.green):
            if (doubted := ~mapped[tile.rows]).any():
                shapes = shapely.STRtree(tile.near(layer, _MAPPED_WITHIN_M)[1])
                found, _ = shapes.query_nearest(shapely.points(tile.xy[doubted]), _MAPPED_WITHIN_M)
                mapped[tile.rows[doubted][found]] = True
    return mapped


def off_map_m(walk: pd.DataFrame, extract: Extract) -> float:
    """How many metres of a walk lie outside an extract's bounds."""
    lat, lon = positions(walk)
    return float(np.diff(metres(walk), prepend=0)[np.isfinite(lat) & ~within(extract.bounds, lat, lon)].sum())


@once_per_map
def roads_of(extract: Extract) -> gpd.GeoDataFrame:
    """The `open_roads` of a whole map."""
    return open_roads(extract.streets)


def open_roads(streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The ways under the open sky, with `width_m`, and with what their class suggests where they lack it.

    That is `lanes`, `vehicles_h`, `heavy_share`, `speed_km_h` and `paving`. A one-way road carries one
    direction's traffic, so a dual carriageway adds up to one road. Twice the lanes bring 1.4 times the
    traffic, since many are for turning or for buses.
    """
    ways = streets[~streets["enclosed"]]
    classes = pd.DataFrame(ROAD_CLASSES.values(), index=list(ROAD_CLASSES))
    typical = classes.reindex(ways["highway"].str.removesuffix("_link")).set_axis(ways.index)
    link, directions = ways["highway"].str.endswith("_link"), np.where(ways["oneway"], 1, 2)
    lanes = ways["lanes"].fillna(typical["lanes_each_way"].mask(link, 1) * directions)
    flow = typical["vehicles_each_way_h"] * np.sqrt(lanes * directions / typical["lanes_each_way"])
    assumed = {
        "vehicles_h": (flow * np.where(link, 0.4, 1) * ways["motor"]).fillna(0),
        "heavy_share": typical["heavy_share"].fillna(0),
        "speed_km_h": typical["speed_km_h"].fillna(_PATH_KM_H),
        "paving": ways["surface"].map(_PAVING_OF_SURFACE).astype("str").fillna("asphalt"),
    }
    return ways.assign(
        lanes=lanes,
        width_m=(lanes * LANE_M + 2 * typical["verge_m"]).fillna(_PATH_M),
        **{name: ways[name].fillna(usual) if name in ways else usual for name, usual in assumed.items()},
    )
