"""How many walk each street in a day: a rough estimate from the map, or the user's own counts."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.area.network import ALONGSIDE, STEP_M, Network, beside_lines, sample_points
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.graph import Graph
from streetphys_core.places.surroundings import TILE_M, as_xy, in_metres
from streetphys_core.places.traffic import name_keys
from streetphys_core.readers.cells import listing
from streetphys_core.readers.osm import Extract
from streetphys_core.readers.osm_tags import STOREY_M
from streetphys_core.walk import Mask

REACH_M = 800
"""The longest of the walks that the estimate is made of."""

# Assumed walks in a day: those that start there, and the place's pull on the walks that start around it.
_AT_PLACES = {"shop": 60, "stop": 150, "station": 2000, "school": 200, "playground": 40}
_FROM_HOMES_PER_M2, _TO_HOMES_PER_M2 = 0.03, 0.005
_OTHER_FLOORS_PER_M2 = 0.01
_STROLLS_PER_M = 0.05
_ORIGIN_CELL_M = 80
"""The walks that start in one such square set out from its busiest junction."""
_BACK_WAY_COST = 1.3
"""Driveways and car park aisles are taken only where they are much the shorter."""

_SNAP_M = 30
_POINT_REACH_M = 250
"""A counting point speaks for its street this far each way, or as far as the next one does."""
_ENOUGH_STREETS = 10
"""With counts for this many streets, the estimates for the rest are scaled to match them."""


def estimate_walkers(network: Network, extract: Extract) -> Floats:
    """The walkers a day on each segment, if all take the shortest way between homes, shops and stops."""
    segments, graph = network.segments, network.graph
    leaving, pull = _trip_ends(network, extract)
    costs = segments["length_m"].to_numpy() * np.where(segments["highway"] == "service", _BACK_WAY_COST, 1)
    ends, at = np.append(graph.start, graph.end), np.zeros((len(graph.nodes), 2))
    at[ends] = shapely.get_coordinates(shapely.get_point(network.lines, np.array([[0], [-1]])).ravel())
    node_leaving, node_pull = (np.bincount(ends, np.tile(each, 2) / 2) for each in (leaving, pull))

    cell, _ = pd.factorize(np.floor(at / _ORIGIN_CELL_M) @ [1, 1j])
    by_cell = pd.Series(node_leaving).groupby(cell)
    origins, trips = by_cell.idxmax().to_numpy(), by_cell.sum().to_numpy()
    walkers = (leaving + pull) / 2
    # Each tile's walks need only the network around it, so that the time goes with the ground covered.
    for members in pd.Series(origins).groupby(list(np.floor(at[origins] / TILE_M).T)).indices.values():
        corners = at[origins[members]]
        near = network.index.query(
            shapely.box(*corners.min(axis=0) - REACH_M, *corners.max(axis=0) + REACH_M)
        )
        around = Graph(graph.start[near], graph.end[near])
        walkers[near] += around.priced(costs[near]).flows(
            origins[members], trips[members], node_pull[around.nodes], reach=REACH_M
        )
    return walkers


def with_counted(network: Network, counts: gpd.GeoDataFrame) -> tuple[Floats, Mask, str]:
    """Each segment's walkers, whether they were counted, and words for the user on what matched.

    `counts` is as `read_walker_counts` gives it.
    """
    segments = network.segments
    keys, counts = name_keys(segments["name"]), counts.assign(key=name_keys(counts["street"]))
    by_name = counts[counts.geometry.isna()].drop_duplicates("key", keep="last")
    count = _placed_counts(network, counts, keys).fillna(keys.map(pd.Series(by_name.index, by_name["key"])))
    left = counts[~counts.index.isin(count)]
    named = listing(left["street"].dropna().unique(), 8)
    if len(left) == len(counts):
        remedy = (
            f"Spell the names as the map does: {named}. They must lie within the boundary."
            if len(by_name) == len(counts)
            else f"They must lie within {_SNAP_M} m of one, and latitude and longitude must not be swapped."
        )
        words = f"No count of walkers matches a street of this area. {remedy}"
        return segments["walkers"].to_numpy(), np.zeros(len(segments), dtype=bool), words

    counted, estimate = count.map(counts["walkers"]), segments["walkers"]
    words = f"{len(counts) - len(left):,} of {len(counts):,} counts of walkers match a street of this area."
    ratios = (counted / estimate).groupby(segments["street"]).median().dropna()
    if len(ratios) >= _ENOUGH_STREETS and ratios.median() > 0:
        estimate = estimate * ratios.median()
        words += f" The other streets' estimates are multiplied by {ratios.median():.2g} to agree with them."
    if named:
        words += f" Not matched: {named}."
    return counted.fillna(estimate).to_numpy(), counted.notna().to_numpy(), words


def check_walker_counts(network: Network, counts: gpd.GeoDataFrame) -> str:
    """Refuse new counts of which none is of this area, and otherwise say what matched."""
    _, counted, words = with_counted(network, counts)
    if not counted.any():
        raise InputError(words)
    return words


def _trip_ends(network: Network, extract: Extract) -> tuple[Floats, Floats]:
    """For each segment, the walks that start along it and its pull on other walks."""
    outlines, home = in_metres(extract.buildings, network.plane), extract.buildings["home"].to_numpy(bool)
    height_m = (extract.buildings["height_m"] - extract.buildings["base_m"]).to_numpy(float)
    floors_m2 = shapely.area(outlines) * np.floor(height_m / STOREY_M).clip(1)
    visits = extract.destinations["kind"].map(_AT_PLACES).to_numpy(float)
    shapes = np.append(outlines, in_metres(extract.destinations, network.plane))

    # A path that joins nothing is a gap in the map, and would swallow the walks of the homes beside it.
    length_m, parts = network.segments["length_m"].to_numpy(), network.parts
    part_m = np.bincount(parts, length_m)
    usable = (part_m[parts] >= min(REACH_M, part_m.max())) & ~network.segments["tunnel"].to_numpy()
    doors = network.points[usable[network.points["segment"]]]
    away_m, door = KDTree(as_xy(doors["at"].to_numpy())).query(
        shapely.get_coordinates(shapely.centroid(shapes))
    )
    near = away_m < REACH_M / 4
    segment = doors["segment"].to_numpy()[door[near]]

    def along_segments(at_homes_per_m2: float) -> Floats:
        walks = np.append(floors_m2 * np.where(home, at_homes_per_m2, _OTHER_FLOORS_PER_M2), visits)
        return np.asarray(np.bincount(segment, walks[near], len(length_m)) + _STROLLS_PER_M * length_m)

    return along_segments(_FROM_HOMES_PER_M2), along_segments(_TO_HOMES_PER_M2)


def _placed_counts(network: Network, counts: gpd.GeoDataFrame, keys: pd.Series) -> pd.Series:
    """For each segment, the row of the counting point or line that speaks for it, if any."""
    shapes = counts.geometry.dropna().explode()
    shapes = pd.Series(in_metres(shapes, network.plane), shapes.index)
    shapes = shapes[np.isfinite(shapely.bounds(shapes.to_numpy())).all(axis=1)]
    lines = shapes[shapely.get_dimensions(shapes) == 1]
    spots = shapes[shapely.get_dimensions(shapes) == 0]
    along = sample_points(lines.to_numpy())
    at = shapely.get_coordinates(spots.to_numpy()) @ [1, 1j]
    stations = pd.concat(
        [
            along.assign(count=lines.index[along["segment"]], reach_m=_SNAP_M + STEP_M / 2),
            pd.DataFrame({"at": at, "heading": 0j, "count": spots.index, "reach_m": _POINT_REACH_M}),
        ],
        ignore_index=True,
    )
    station, segment, away_m, parallel = beside_lines(stations, network.lines, _SNAP_M)
    namesake = counts["key"].to_numpy()[stations["count"].to_numpy()[station]] == keys.to_numpy()[segment]
    # A counter is more likely on a street with a name than on the driveway beside it.
    misfit = away_m - _SNAP_M * namesake + _SNAP_M / 2 * keys.isna().to_numpy()[segment]
    fits = (parallel > ALONGSIDE) | (stations["heading"].to_numpy()[station] == 0)
    street = network.segments["street"].to_numpy()
    near = pd.DataFrame({"station": station, "street": street[segment], "misfit": misfit})[fits]
    stations = near.sort_values("misfit").drop_duplicates("station").join(stations, on="station")
    if stations.empty:
        return pd.Series(np.nan, network.segments.index)

    def by_street(rows: pd.DataFrame, number: np.ndarray) -> Floats:
        return np.column_stack([as_xy(rows["at"].to_numpy()), 2.0 * _POINT_REACH_M * number])

    own = network.points["segment"].to_numpy()
    tree = KDTree(by_street(stations, stations["street"].to_numpy()))
    away_m, nearest = tree.query(by_street(network.points, street[own]))
    reached = away_m <= stations["reach_m"].to_numpy()[nearest]
    heard = pd.DataFrame({"segment": own, "count": stations["count"].to_numpy()[nearest], "away_m": away_m})
    closest = heard[reached].sort_values("away_m").groupby("segment")["count"].first()
    mostly = (network.mean(reached * 1.0) >= 0.5) | np.isin(np.arange(len(street)), segment[stations.index])
    return closest.reindex(network.segments.index).where(mostly)
