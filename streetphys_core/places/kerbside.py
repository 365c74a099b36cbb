"""What the map shows across a street at each of some stations, and new planting laid out along them.

A station is a row with its position `at` and the `heading` of its line. Both are complex numbers: metres
east and north on a plane.
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.geo import WGS84, Floats, LocalPlane, in_degrees
from streetphys_core.places.proposal import GROWN, SAME_WAY
from streetphys_core.places.surroundings import LANE_M, Indices, as_xy, in_metres, open_roads, passing
from streetphys_core.readers.osm import Extract, widened
from streetphys_core.walk import Mask

REACH_M = 50.0
"""A road further off than this does not run beside a walker."""
KERB_M = 2.0
"""From a walker on the pavement to the kerb, where trees and beds begin."""
TREE_SPACING_M = 10.0
BED_WIDTH_M = 2.0

_SLOW_BY_DESIGN = ("service", "living_street", "pedestrian")
_LEAST_VEHICLES_H, _BUSY_VEHICLES_H, _FAST_KM_H = 5, 150, 60
_PAVEMENT_M = 12.0
"""A line up to this far from the kerb belongs to the road."""
_CENTRE_LINE_M = 1.5
_OPEN_M = 15.0
"""Buildings further off than this leave all the room that any measure needs."""
_TRACK_M = 3.0
_FIRE_LANE_M = 3.5
_FRONTAGE_M = 7.0
_ROW_M = 6.0
_SHOP_M = 15.0
_GREEN_VIEW = 0.35
_HEDGE_M = 1.5
_ON_THE_LINE_M = 0.3
_DECK_M = 4.0
_ON_STEPS_M = 4.0


def describe(stations: pd.DataFrame, extract: Extract, plane: LocalPlane) -> pd.DataFrame:
    """The stations, which need their `greenery`, with what stands there as columns of True and False.

    `room_m` is the width from the kerb to the buildings, `road_name` that of the nearest road alongside, and
    `side` a step of 1 m toward the kerb, or the roomier side. `centre_line` marks a line along the middle of
    a road, `by_bridge` one over water or at the edge of a road on a bridge, and `under_bridge` one that a
    bridge or a railway crosses.
    """
    here, count = _Here(stations, plane), len(stations)
    roads = through_roads(here.near(extract.streets))
    by_road = here.lines(roads.assign(half_m=roads["lanes"] * LANE_M / 2), REACH_M)
    tracks = here.lines(here.near(extract.rails).assign(half_m=_TRACK_M / 2), _OPEN_M)
    ways = pd.concat([by_road, tracks], ignore_index=True)
    road, band = _nearest_alongside(by_road, count), _nearest_alongside(ways, count)

    beside = (road["kerb_m"] <= _PAVEMENT_M).to_numpy()
    kerbed, middle = (band["kerb_m"] <= _PAVEMENT_M).to_numpy(), band["left_m"].abs() < _CENTRE_LINE_M
    left_m, right_m = here.walls(here.near(extract.buildings).query("base_m == 0"))
    on_right = np.where(kerbed, band["left_m"] <= -_CENTRE_LINE_M, right_m > left_m)
    behind_m = np.where(on_right, left_m, right_m)
    room_m = np.select(
        [middle, kerbed],
        [np.minimum(left_m, right_m) - band["half_m"], band["kerb_m"] + behind_m],
        (left_m + right_m - _FIRE_LANE_M) / 2,
    )
    # A centre line stands for both pavements, so it looks as far again as the kerb.
    out_m = np.where(middle, band["half_m"], 0)
    green, walls = here.near(extract.green), here.near(extract.walls)
    off_the_road = ~(road["kerb_m"] <= _ROW_M).to_numpy()
    in_junction = ways["station"][~ways["alongside"] & (ways["away_m"] < ways["half_m"] + 1)]
    overhead = (ways["kind"] == "train") | ways["bridge"].eq(True)
    beneath = ways["station"][overhead & ~ways["alongside"] & (ways["away_m"] < ways["half_m"] + _DECK_M)]
    return stations.assign(
        **{
            "road": beside,
            "busy road": beside & (road["vehicles_h"] >= _BUSY_VEHICLES_H).to_numpy(),
            "fast road": beside & (road["speed_km_h"] >= _FAST_KM_H).to_numpy(),
            "setts": beside & (road["paving"] == "setts").to_numpy(),
            "park": here.within(green, 0) & off_the_road,
            "wood": here.within(green[green["kind"] == "wood"], 0),
            "green view": stations["greenery"] >= _GREEN_VIEW,
            "trees": here.within(here.near(extract.trees), _ROW_M + out_m),
            "hedge": here.within(walls[walls["kind"] == "hedge"], _ROW_M / 2 + out_m),
            "shops": here.within(here.near(extract.venues), _SHOP_M + out_m),
            "building": np.minimum(left_m, right_m) <= _FRONTAGE_M + out_m,
        },
        room_m=room_m.clip(0),
        road_name=road["name"].fillna(road["highway"]).to_numpy(),
        side=stations["heading"] * np.where(on_right, -1j, 1j),
        half_m=out_m,
        centre_line=middle.to_numpy() & beside,
        by_bridge=(road["bridge"].eq(True) & (road["kerb_m"] <= _ROW_M)).to_numpy()
        | here.within(here.near(extract.water), 0),
        under_bridge=np.isin(np.arange(count), beneath),
        junction=np.isin(np.arange(count), in_junction),
    )


def with_ways(stations: pd.DataFrame, ways: pd.DataFrame) -> pd.DataFrame:
    """Described stations with `steps`, `tunnel` and `bridge`, from their own ways and those around them."""
    bridge = ways["bridge"].to_numpy(bool) | stations["by_bridge"]
    tunnel = ways["tunnel"].to_numpy(bool) | (stations["under_bridge"] & ~bridge)
    return stations.assign(steps=ways["steps"].to_numpy(bool), tunnel=tunnel, bridge=bridge)


def through_roads(streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Those of `open_roads` that carry traffic, and not only a few vehicles to their own doors."""
    roads = open_roads(streets)
    return roads[(roads["vehicles_h"] >= _LEAST_VEHICLES_H) & ~roads["highway"].isin(_SLOW_BY_DESIGN)]


def ways_walked(stations: pd.DataFrame, extract: Extract, plane: LocalPlane) -> pd.DataFrame:
    """Whether each station is on `steps`, in a `tunnel` or on a `bridge`, by the way that fits it best."""
    here = _Here(stations, plane)
    ways = here.lines(here.near(extract.streets).query("walkable"), _OPEN_M)
    steps, on_it = ways["highway"] == "steps", ways["away_m"] < _ON_THE_LINE_M
    # A track that is a few metres out more likely follows the street than the steps or tunnel beside it.
    likely = ways["alongside"] & (~(steps | ways["enclosed"]) | (ways["away_m"] < _ON_STEPS_M))
    misfit = ways["away_m"] + 2 * (ways["enclosed"] & ~on_it) + _ON_THE_LINE_M * ~ways["alongside"]
    ways = ways.assign(steps=steps, tunnel=ways["enclosed"], misfit=misfit)[on_it | likely]
    best = ways.sort_values("misfit").drop_duplicates("station").set_index("station")
    return best[["steps", "tunnel", "bridge"]].reindex(range(len(stations)), fill_value=False).astype(bool)


def abreast(stations: pd.DataFrame, reach_m: float, spacing_m: float) -> tuple[Indices, Indices]:
    """The pairs of stations that lie side by side on parallel lines, each with the lower number first."""
    at, heading = stations["at"].to_numpy(), stations["heading"].to_numpy()
    pairs = KDTree(as_xy(at)).query_pairs(reach_m, output_type="ndarray")
    first, second = pairs.T
    parallel = np.abs((heading[second] / heading[first]).real) > SAME_WAY
    level = np.abs(((at[second] - at[first]) / heading[first]).real) <= 0.6 * spacing_m
    return first[parallel & level], second[parallel & level]


def lay(kind: str, height_m: float, stations: pd.DataFrame, plane: LocalPlane) -> gpd.GeoDataFrame:
    """A design of one kind at the walker's kerb, from described stations that are TREE_SPACING_M apart.

    Junctions are left clear, and no tree is put beside one that stands.
    """
    stations = stations[~stations["junction"] & ~(stations["trees"] & (kind == "trees"))]
    at, side, heading = (stations[name].to_numpy(complex)[:, None] for name in ("at", "side", "heading"))
    along = heading * TREE_SPACING_M / 2
    if kind == "trees":
        shapes = shapely.points(as_xy(at + side * KERB_M)[:, 0])
    elif kind == "planting":
        across = KERB_M + BED_WIDTH_M / 2 * np.array([-1, -1, 1, 1])
        shapes = shapely.polygons(as_xy(at + side * across + along * [-1, 1, 1, -1]))
    else:
        # A barrier must stand between the traffic and the pavement that a centre line stands for.
        outside = stations["centre_line"].to_numpy() & (kind == "barrier")
        across = np.where(outside, -stations["half_m"] - 0.5, _HEDGE_M)[:, None]
        shapes = shapely.linestrings(as_xy(at + side * across + along * [-1.05, 1.05]))
    found = gpd.GeoDataFrame(geometry=in_degrees(shapes, plane), crs=WGS84)
    sizes = GROWN._asdict() if kind == "trees" else {"height_m": height_m, "crown_m": np.nan}
    return found.assign(kind=kind, **sizes)


class _Here:
    """Stations, and what lies around them."""

    def __init__(self, stations: pd.DataFrame, plane: LocalPlane) -> None:
        self.plane, self.heading = plane, stations["heading"].to_numpy(complex)
        self.xy = as_xy(stations["at"].to_numpy(complex))
        self.points = shapely.points(self.xy)
        lat, lon = plane.to_degrees(self.xy)
        self.box = shapely.box(*widened((lon.min(), lat.min(), lon.max(), lat.max()), REACH_M))

    def near(self, layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        return layer.iloc[np.sort(layer.sindex.query(self.box))]

    def within(self, layer: gpd.GeoDataFrame, reach_m: Floats | float) -> Mask:
        station, _ = shapely.STRtree(in_metres(layer, self.plane)).query(self.points, "dwithin", reach_m)
        return np.isin(np.arange(len(self.points)), station)

    def lines(self, layer: gpd.GeoDataFrame, reach_m: float) -> pd.DataFrame:
        """A row for each `station` and line within reach, with the line's own columns."""
        station, line, step, direction = passing(self.xy, in_metres(layer, self.plane), reach_m)
        offset, turn = step / self.heading[station], np.angle(direction / self.heading[station])
        alongside = (np.abs(np.cos(turn)) > SAME_WAY) & _level(offset)
        found = pd.DataFrame(layer.drop(columns="geometry")).iloc[line].reset_index(drop=True)
        return found.assign(station=station, left_m=offset.imag, away_m=np.abs(step), alongside=alongside)

    def walls(self, buildings: gpd.GeoDataFrame) -> Floats:
        """The metres to the first building on the left, and on the right."""
        shapes = in_metres(buildings, self.plane)
        station, building = shapely.STRtree(shapes).query(self.points, "dwithin", _OPEN_M)
        ends = shapely.get_coordinates(shapely.shortest_line(self.points[station], shapes[building]))
        offset = (ends[1::2] - ends[::2]) @ [1, 1j] / self.heading[station]
        found = np.full((2, len(self.points)), _OPEN_M)
        for away_m, sign in zip(found, (1, -1), strict=True):
            met = _level(offset) & (sign * offset.imag >= 0)
            np.minimum.at(away_m, station[met], np.abs(offset[met]))
        return found


def _level(offset: np.ndarray) -> Mask:
    """Whether something lies to a station's side, rather than ahead of it or behind."""
    return np.asarray(np.abs(offset.real) <= 1 + 0.7 * np.abs(offset.imag))


def _nearest_alongside(lines: pd.DataFrame, count: int) -> pd.DataFrame:
    """For each station, the line whose edge is nearest, with the `kerb_m` to that; NaN if there is none."""
    lines = lines.assign(kerb_m=lines["left_m"].abs() - lines["half_m"])[lines["alongside"]]
    return lines.sort_values("kerb_m").drop_duplicates("station").set_index("station").reindex(range(count))
