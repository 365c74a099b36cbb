"""An area's streets cut into lots on which works can be tendered, and a shortlist of those for a budget."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.area.network import sample_points
from streetphys_core.area.screen import Area
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats, in_degrees
from streetphys_core.places.kerbside import TREE_SPACING_M, abreast, describe, through_roads, with_ways
from streetphys_core.places.surroundings import Indices, as_xy, in_metres
from streetphys_core.readers.osm import Extract
from streetphys_core.scenarios.fit import summed_up
from streetphys_core.scenarios.interventions import with_added
from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.planning.goal import settled
from streetphys_core.scenarios.planning.site import SHORTEST_M, TOO_SHORT
from streetphys_core.walk import Mask

CARRIAGEWAYS_M = 45
PAVEMENT_M = 20
"""How far apart two carriageways of one road can lie, and a pavement from the middle of its road."""

_VERGE_M, _ROAD_M = 80, 150
"""A lot is this long at least, where its street is."""
_PIECE_M = 20
_WALKED_M = 40
_SAME_STRIP_M = 4
_DOUBLED = "another line of the map runs on the same ground"
_ON = ["steps", "tunnel", "bridge"]
_ALWAYS_M = 10_000
"""The neediest lots are looked at as far as this, whatever the budget and whatever fits them."""
_BUDGETS_DESCRIBED = 25
_USUAL_STEPS = {"greenery": 0.08, "spl": -3.0, "birdsong": 0.3}
_GAINS_M = {False: 12, True: 25}
_BUDGETS_EACH = {False: 1.2, True: 2}
"""Each measure is tried on the most promising lots that it fits, as far as it would go on so many budgets.

Work on a road gets more, since many roads turn out to be slow already.
"""


@dataclass(frozen=True, eq=False)
class Lots:
    lines: gpd.GeoDataFrame
    """As `Ground.lots`."""
    stations: pd.DataFrame
    """Described, each with its `lot`, whether that is `on_road`, and whether anything `fits` it."""
    of_segments: Indices
    """The lot along each of the area's segments, or -1."""


def shortlist(area: Area, extract: Extract, measures: Sequence[Measure], budget: float) -> Lots:
    """The lots that a plan for this budget could use, the neediest first."""
    network, prices = area.survey.network, np.array([one.cost_per_m for one in measures])
    lots, of_segments = _lots(
        area, extract, max(_BUDGETS_DESCRIBED * budget / np.median(prices), 3 * _ALWAYS_M)
    )
    stations = sample_points(lots.geometry.to_numpy(), TREE_SPACING_M).rename(columns={"segment": "lot"})
    nearest = KDTree(as_xy(network.points["at"].to_numpy())).query(as_xy(stations["at"].to_numpy()))[1]
    stations = stations.assign(spot=True, greenery=area.points["greenery"].to_numpy()[nearest])
    stations = with_ways(describe(stations, extract, network.plane), lots.iloc[stations["lot"]])
    stations["on_road"] = lots["on_road"].to_numpy()[stations["lot"]]
    stations["tunnel"] &= ~stations["on_road"]  # A limit or a surface goes on under a bridge.
    lots = lots.assign(barred=lots["barred"].mask(_doubled(lots, stations), _DOUBLED))

    places, length_m = summed_up(stations, stations["lot"].to_numpy()), lots["length_m"].to_numpy()
    kept, any_fit = length_m.cumsum() - length_m < _ALWAYS_M, np.zeros(len(lots), dtype=bool)
    gains, walked = _gains(area), as_xy(network.points["at"].to_numpy())
    paid_m = length_m * np.where(_both_sides(lots, stations), 2, 1)
    for one in measures:
        on_road = one.lever is not None
        free = (lots["on_road"] == on_road) & (lots["barred"] == "")
        fits = (one.ruled_out(places) == "") & free.to_numpy()
        if len(own := stations[fits[stations["lot"]]]):
            away_m, nearest = KDTree(as_xy(own["at"].to_numpy())).query(
                walked, distance_upper_bound=_GAINS_M[on_road]
            )
            near, gain = np.isfinite(away_m), sum(gains[column] for column in one.columns)
            promise = np.bincount(own["lot"].to_numpy()[nearest[near]], np.asarray(gain)[near], len(lots))
            order = np.argsort(-promise / paid_m, kind="stable")
            before_m = (paid_m * fits)[order].cumsum() - paid_m[order]
            kept[order] |= fits[order] & (before_m < _BUDGETS_EACH[on_road] * budget / one.cost_per_m)
        any_fit |= fits
    number = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
    stations = stations.assign(fits=any_fit[stations["lot"]], lot=number[stations["lot"]]).query("lot >= 0")
    return Lots(_as_built(lots[kept].reset_index(drop=True), stations, area), stations, number[of_segments])


def _gains(area: Area) -> dict[str, Floats]:
    """What the walkers at each point would gain from a usual step in each column that measures change."""
    points, one = area.points, area.outcomes[area.outcome]
    if one.name == "shade":
        return dict.fromkeys(_USUAL_STEPS, ((1 - points["shade"]) * points["walked_m"]).to_numpy())
    today, gains = one.scores(area.settled[one.name].to_numpy()), {}
    for column, step in _USUAL_STEPS.items():
        after = settled(with_added(points, {column: np.array(step)}), area.model, one).mean(axis=0)
        gains[column] = one.better * (one.scores(after) - today) * points["walked_m"].to_numpy()
    return gains


def _lots(area: Area, extract: Extract, reach_m: float) -> tuple[gpd.GeoDataFrame, Indices]:
    """The neediest lots up to a total length, in the network's metres, and the lot of each segment or -1."""
    network, segments = area.survey.network, area.segments
    verges = _verges(area)
    parts = pd.concat([verges.assign(on_road=False), _road_pieces(area, extract).assign(on_road=True)])
    nothing = InputError(
        f"This area has no street of {SHORTEST_M} m that the map shows well enough to plan on. Widen the "
        "boundary, or use a fuller map."
    )
    if parts.empty:
        raise nothing
    lines, on_road = parts["line"].to_numpy(), parts["on_road"].to_numpy(bool)
    kinds = parts.groupby(["on_road", "group", *_ON]).ngroup().to_numpy()
    lot = _joined(lines, kinds, np.where(on_road, _ROAD_M, _VERGE_M))
    middles = shapely.get_coordinates(shapely.line_interpolate_point(lines, 0.5, normalized=True))
    away_m, nearest = KDTree(as_xy(network.points["at"].to_numpy())).query(middles)
    near = segments.iloc[network.points["segment"].to_numpy()[nearest]]
    length_m, ranks = shapely.length(lines), area.streets.set_index("street")["rank"]
    need = np.nan_to_num(near["priority"].to_numpy()) * (away_m < _WALKED_M) * length_m
    parts = parts.assign(length_m=length_m, need=need, rank=near["street"].map(ranks).to_numpy(float))
    firsts = dict.fromkeys(["street", "on_road", *_ON], "first")
    lots = parts.groupby(lot).agg(firsts | {"length_m": "sum", "need": "sum", "rank": "median"})
    lots = lots[(lots["need"] > 0) & ((lots["length_m"] >= SHORTEST_M) | lots[_ON].any(axis=1))]
    lots = lots.iloc[np.argsort(-lots["need"] / lots["length_m"], kind="stable")]
    lots = lots[lots["length_m"].cumsum() - lots["length_m"] < reach_m]
    if lots.empty:
        raise nothing
    number = lots.index.get_indexer(lot)
    order = np.argsort(number)[np.sort(number) >= 0]
    merged = shapely.line_merge(shapely.multilinestrings(lines[order], indices=number[order]))
    segment_lots = np.full(len(segments), -1)
    segment_lots[verges.index] = number[: len(verges)]
    barred = np.where(lots["length_m"] < SHORTEST_M, TOO_SHORT, "")
    lots = lots.reset_index(drop=True).assign(barred=barred).fillna({"rank": np.inf})
    return gpd.GeoDataFrame(
        lots.astype(dict.fromkeys(["on_road", *_ON], bool)), geometry=merged
    ), segment_lots


def _verges(area: Area) -> pd.DataFrame:
    """The segments of public streets that can be planted along. Mapped pavements stand for their road."""
    network, segments = area.survey.network, area.segments
    role, own = segments["role"].to_numpy(), network.points["segment"].to_numpy()
    # A third axis puts each street out of the others' reach.
    spots = np.column_stack(
        [as_xy(network.points["at"].to_numpy()), 2.0 * PAVEMENT_M * segments["street"].to_numpy()[own]]
    )
    pavements = spots[role[own] == "pavement"]
    of_its_street = KDTree(pavements).query(spots, distance_upper_bound=PAVEMENT_M)[0] < PAVEMENT_M
    of_any = KDTree(pavements[:, :2]).query(spots[:, :2])[0] < 0.6 * PAVEMENT_M
    flanked = (role == "road") & (network.mean((of_its_street | of_any).astype(float)) > 0.5)
    public = (segments["name"].notna() | (role == "road")) & ~segments["highway"].isin(
        ["service", "platform"]
    )
    verges = pd.DataFrame(segments[_ON]).assign(
        line=network.lines, street=road_names(segments), group=2 * segments["street"] + (role == "road")
    )
    return verges[public & (role != "crossing") & ~flanked & ~segments["thin"]]


def _road_pieces(area: Area, extract: Extract) -> pd.DataFrame:
    """The roads in the area in short pieces. Of two carriageways, the longer one stands for both."""
    roads = through_roads(extract.streets.iloc[np.sort(extract.streets.sindex.query(area.survey.boundary))])
    plane = area.survey.network.plane
    corners, way = shapely.get_coordinates(
        shapely.segmentize(in_metres(roads, plane), _PIECE_M), return_index=True
    )
    first = np.flatnonzero((np.diff(way) == 0) & np.diff(corners, axis=0).any(axis=1))
    inside = shapely.intersects_xy(
        area.survey.boundary, *plane.to_degrees((corners[first] + corners[first + 1]) / 2)[::-1]
    )
    first = first[inside]
    ends, roads = np.stack([corners[first], corners[first + 1]], axis=1), roads.iloc[way[first]]
    lines, names = shapely.linestrings(ends), road_names(roads)
    name, _ = pd.factorize(names)
    start, end = (ends @ [1, 1j]).T
    at, heading = (start + end) / 2, np.exp(1j * np.angle(end - start))
    one, other = abreast(pd.DataFrame({"at": at, "heading": heading}), CARRIAGEWAYS_M, _PIECE_M)
    chain, _ = _chains(lines, name)
    longer = np.bincount(chain, shapely.length(lines))[chain] + 1e-6 * chain
    twins = (name[one] == name[other]) & (chain[one] != chain[other])
    twins &= np.abs(((at[other] - at[one]) / heading[one]).imag) > 3
    lesser = np.where(longer[one] < longer[other], one, other)[twins]
    slow = roads["speed_km_h"].to_numpy() <= 30
    pieces = pd.DataFrame({"line": lines, "street": names, "group": 2 * name + slow})
    return pieces.assign(steps=False, tunnel=False, bridge=False).drop(index=np.unique(lesser))


def road_names(ways: pd.DataFrame) -> np.ndarray:
    return np.asarray(
        ways["name"].fillna("Unnamed " + ways["highway"].str.replace("_", " ") + " road"), object
    )


def _chains(lines: np.ndarray, groups: Indices) -> tuple[Indices, Floats]:
    """For lines that join end to end within their group: the chain of each, and their place along it."""
    if not len(lines):
        return np.empty(0, np.intp), np.empty(0)
    groups, order = pd.factorize(groups, sort=True)[0], np.argsort(groups, kind="stable")
    merged = shapely.line_merge(shapely.multilinestrings(lines[order], indices=groups[order]))
    chains, group = shapely.get_parts(merged, return_index=True)
    middles = shapely.line_interpolate_point(lines, 0.5, normalized=True)
    line, met = shapely.STRtree(chains).query(middles, "dwithin", 1e-4)
    chain = np.zeros(len(lines), np.intp)
    chain[line[group[met] == groups[line]]] = met[group[met] == groups[line]]
    return chain, shapely.line_locate_point(chains[chain], middles)


def _joined(lines: np.ndarray, groups: Indices, least_m: Floats) -> Indices:
    """The lot of each line. A lot ends once it is long enough, unless that would leave a scrap."""
    chain, along_m = _chains(lines, groups)
    length_m, lots = shapely.length(lines), np.zeros(len(lines), np.intp)
    left_m, lot, so_far_m, current = np.bincount(chain, length_m), -1, 0.0, -1
    for line in np.lexsort((along_m, chain)).tolist():
        if chain[line] != current or (so_far_m >= least_m[line] and left_m[current] >= 0.7 * least_m[line]):
            lot, so_far_m, current = lot + 1, 0.0, chain[line]
        lots[line] = lot
        so_far_m += length_m[line]
        left_m[current] -= length_m[line]
    return lots


def _doubled(lots: gpd.GeoDataFrame, stations: pd.DataFrame) -> Mask:
    """The lots that mostly lie on a needier one, as where a street is mapped as a line and as an area."""
    verges = stations[~stations["on_road"]]
    first, second = abreast(verges, TREE_SPACING_M, TREE_SPACING_M)
    at, heading, lot = (verges[name].to_numpy() for name in ("at", "heading", "lot"))
    same = (np.abs(((at[second] - at[first]) / heading[first]).imag) < _SAME_STRIP_M) & (
        lot[first] != lot[second]
    )
    doubled = np.bincount(lot[np.unique(second[same])], minlength=len(lots))
    return np.asarray(doubled > np.bincount(stations["lot"]) / 2)


def _both_sides(lots: gpd.GeoDataFrame, stations: pd.DataFrame) -> Mask:
    """A road with no mapped pavements is planted along both of its kerbs."""
    return np.asarray((stations.groupby("lot")["centre_line"].mean() > 0.5) & ~lots["on_road"])


def _as_built(lots: gpd.GeoDataFrame, stations: pd.DataFrame, area: Area) -> gpd.GeoDataFrame:
    """In WGS 84, with the length that is paid for."""
    both, lines = np.flatnonzero(_both_sides(lots, stations)), lots.geometry.to_numpy().copy()
    for lot, half_m in zip(both, stations.groupby("lot")["half_m"].mean().to_numpy()[both], strict=True):
        kerbs = shapely.offset_curve(lines[lot], [half_m + 1, -half_m - 1], join_style="mitre")
        lines[lot] = shapely.multilinestrings(shapely.get_parts(kerbs))
    lots = pd.DataFrame(lots.drop(columns="geometry")).assign(length_m=shapely.length(lines).round())
    return gpd.GeoDataFrame(lots, geometry=in_degrees(lines, area.survey.network.plane), crs=WGS84)
