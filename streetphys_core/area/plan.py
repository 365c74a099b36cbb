"""One budget for a whole area: its streets cut into lots, and works weighted by the walkers who pass them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.area.network import sample_points
from streetphys_core.area.screen import Area
from streetphys_core.area.survey import DESCRIBED, read_area_map
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.places.accuracy import band
from streetphys_core.places.corrections import LayerKind, with_inventories
from streetphys_core.places.exposure import Progress
from streetphys_core.places.hearing import listen, sound_changes
from streetphys_core.places.kerbside import TREE_SPACING_M, abreast, describe, in_degrees, through_roads
from streetphys_core.places.proposal import changes_by_each
from streetphys_core.places.surroundings import Indices, as_xy, in_metres
from streetphys_core.readers.osm import Extract
from streetphys_core.scenarios.changed import with_laid
from streetphys_core.scenarios.interventions import with_added, with_typed
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, DRAWN_AS, USUAL_YEARS, Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.goal import Mean, settled
from streetphys_core.scenarios.planning.result import Judged, Plan, spend, useful_measures
from streetphys_core.scenarios.planning.site import SHORTEST_M, TOO_SHORT, Ground, Mapped, Site
from streetphys_core.walk import Mask

_VERGE_M, _ROAD_M = 80, 150
"""A lot is this long at least, where its street is."""
_PIECE_M = 20
_CARRIAGEWAYS_M = 45
_PAVEMENT_M = 20
_NOTICED_M = 80
"""Walkers further than this from every lot are left out."""
_BUDGETS_LOOKED_AT, _LEAST_LOOKED_AT_M = 8, 20_000
"""The neediest lots are looked at, as far as a middling measure would go on so many budgets, or so far."""
_ON = ["steps", "tunnel", "bridge"]
_STEPS = 4


def plan_area(
    area: Area,
    osm: Extract | Path | str,
    budget: float,
    catalogue: Catalogue = DEFAULT_CATALOGUE,
    *,
    layers: Mapping[LayerKind, Path | str] | None = None,
    years: float = USUAL_YEARS,
    with_assumed: bool = False,
    progress: Progress | None = None,
) -> Plan:
    """Spend one budget on a screened area's outcome. `osm` and `layers` are what was screened.

    The benefit is the change in the outcome's steady state, as a mean over all the walking in the area.
    """
    brief, card = Brief(budget, area.outcome, with_assumed=with_assumed, years=years), area.model.card
    measures = useful_measures(brief, catalogue, card)
    if not isinstance(osm, Extract):
        osm = with_inventories(*read_area_map(Path(osm), area.survey.boundary.bounds, layers))
    sited = AreaSite(area, osm, brief, measures, progress)
    plan, _ = spend(sited.site, sited.judge, brief, catalogue, card, "Worst street first")
    if progress:
        progress(_STEPS, _STEPS)
    return plan


def usual_area_budget(area: Area, catalogue: Catalogue) -> float:
    """A round sum to start from: about what one middling measure costs along a twentieth of the streets."""
    price = np.median([one.cost_per_m for one in catalogue.measures])
    return float(f"{price * max(area.streets['length_m'].sum() / 20, 500):.1g}")


class AreaSite:
    """An area as a `site` for the planner."""

    def __init__(
        self,
        area: Area,
        extract: Extract,
        brief: Brief,
        measures: Sequence[Measure],
        progress: Progress | None = None,
    ) -> None:
        self._area, self._measures, self._outcome = area, measures, area.outcomes[brief.target]
        network, walked_m, done = area.survey.network, area.points["walked_m"].to_numpy(), progress or max
        done(0, _STEPS)
        lots, segment_lots = _lots(area, extract, brief.budget / np.median([m.cost_per_m for m in measures]))
        stations = sample_points(lots.geometry.to_numpy(), TREE_SPACING_M).rename(columns={"segment": "lot"})
        walked = network.points["at"].to_numpy()
        nearest = KDTree(as_xy(walked)).query(as_xy(stations["at"].to_numpy()))[1]
        stations = stations.assign(spot=True, greenery=area.points["greenery"].to_numpy()[nearest])
        stations = describe(stations, extract, network.plane).join(lots[_ON], on="lot")
        done(1, _STEPS)

        away_m, _ = KDTree(as_xy(stations["at"].to_numpy())).query(as_xy(walked))
        rows = np.flatnonzero((away_m <= _NOTICED_M) & (walked_m > 0))
        points = area.points.iloc[rows][["lat", "lon", *DESCRIBED]].reset_index(drop=True)
        points["heading"] = network.points["heading"].to_numpy()[rows]
        hearing = listen(points, extract)
        done(2, _STEPS)
        roads = stations[lots["on_road"].to_numpy()[stations["lot"]]]
        pieces = network.plane.to_metres(hearing.pieces["lat"], hearing.pieces["lon"]) @ [1, 1j]
        names = _road_names(extract.streets.loc[hearing.pieces["street"]])
        piece_lots = _beside(roads, pieces, _CARRIAGEWAYS_M, lots["street"].to_numpy()[roads["lot"]], names)
        on_lots = np.array(
            [segment_lots[area.points["segment"].to_numpy()[rows]], _beside(roads, walked[rows], _PAVEMENT_M)]
        )
        own = on_lots[on_lots >= 0], np.nonzero(on_lots >= 0)[1]
        self._mapped = Mapped(extract, network.plane, stations, hearing, np.arange(len(rows)), piece_lots)

        one, weights = self._outcome, walked_m / walked_m.sum()
        today = area.settled[brief.target].to_numpy()
        self._weights = weights[rows]
        self._goal = Mean(one, one.better, today[rows], weights[rows], float(one.scores(today) @ weights))
        ground = Ground(points, _as_built(lots, stations, area), own, self._mapped)
        self.site = Site(ground, measures, self._goal, area.model, brief)
        done(3, _STEPS)

    def judge(self, built: Mask, ages: Sequence[float]) -> list[Judged]:
        """With the street model run on just these works, in the order in which a scenario applies them."""
        mapped, today, (lot, point) = self._mapped, self.site.ground.points, self.site.ground.own
        if not built.any():
            return [Judged() for _ in ages]
        heard = mapped.hearing.energies(mapped.roads(self._measures, built))
        quieter = with_added(today, sound_changes(mapped.hearing.today, heard, today))
        designs = [self._design(built, years, for_shade=False) for years in ages]
        passing = [np.isin(np.arange(len(today)), point[lots[lot]]) for lots in built.T]
        before, judged = settled(today, self._area.model, self._outcome), []
        for years, changes in zip(
            ages, changes_by_each(today, mapped.extract, designs, _NOTICED_M), strict=True
        ):
            typed = {
                m.beyond_the_map().aged(years): rows for m, rows in zip(self._measures, passing, strict=True)
            }
            after = with_typed(with_laid(quieter, changes), typed)
            if self._outcome.name == "shade":
                after["shade"] += mapped.shade_added(today, self._design(built, years, for_shade=True))
            draws = settled(after, self._area.model, self._outcome) - before
            judged.append(self._summed(draws, before.mean(axis=0), np.any(passing, axis=0)))
        return judged

    def _design(self, built: Mask, years: float, *, for_shade: bool) -> gpd.GeoDataFrame:
        kinds = np.array(["trees" if for_shade and one.grows else one.action for one in self._measures])
        designs = [self._mapped.laid(kind, built @ (kinds == kind), years) for kind in DRAWN_AS]
        return pd.concat(designs, ignore_index=True)

    def _summed(self, draws: Floats, today: Floats, passing: Mask) -> Judged:
        goal, one, change, share = self._goal, self._outcome, draws.mean(axis=0), self._weights @ passing
        low, high = band(np.array([goal.benefit(goal.worth(draw)) for draw in draws])).tolist()
        weights = self._weights * passing / (share or 1)
        here = Mean(one, one.better, today, weights, float(one.scores(today) @ weights) or 1)
        reached = float(share), here.benefit(here.worth(change))
        return Judged(goal.benefit(goal.worth(change)), (low, high), reached=reached)


def _lots(area: Area, extract: Extract, affordable_m: float) -> tuple[gpd.GeoDataFrame, Indices]:
    """The lots that most need work, in the network's metres, and the lot of each segment or -1."""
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
    need = np.nan_to_num(near["priority"].to_numpy()) * (away_m < _NOTICED_M) * length_m
    parts = parts.assign(length_m=length_m, need=need, rank=near["street"].map(ranks).to_numpy(float))
    firsts = dict.fromkeys(["street", "on_road", *_ON], "first")
    lots = parts.groupby(lot).agg(firsts | {"length_m": "sum", "need": "sum", "rank": "median"})
    lots = lots[(lots["need"] > 0) & ((lots["length_m"] >= SHORTEST_M) | lots[_ON].any(axis=1))]
    lots = lots.iloc[np.argsort(-lots["need"] / lots["length_m"], kind="stable")]
    reach_m = max(_BUDGETS_LOOKED_AT * affordable_m, _LEAST_LOOKED_AT_M)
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
    """The segments of public streets along which things can be planted. Mapped pavements stand for their road."""
    network, segments = area.survey.network, area.segments
    role, own = segments["role"].to_numpy(), network.points["segment"].to_numpy()
    # A third axis puts each street out of the others' reach.
    spots = np.column_stack(
        [as_xy(network.points["at"].to_numpy()), 2.0 * _PAVEMENT_M * segments["street"].to_numpy()[own]]
    )
    away_m, _ = KDTree(spots[role[own] == "pavement"]).query(spots, distance_upper_bound=_PAVEMENT_M)
    flanked = (role == "road") & (network.mean(np.isfinite(away_m).astype(float)) >= 0.5)
    public = (segments["name"].notna() | (role == "road")) & (segments["highway"] != "service")
    verges = pd.DataFrame(segments[_ON]).assign(
        line=network.lines, street=_road_names(segments), group=2 * segments["street"] + (role == "road")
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
    lines, names = shapely.linestrings(ends), _road_names(roads)
    name, _ = pd.factorize(names)
    start, end = (ends @ [1, 1j]).T
    at, heading = (start + end) / 2, np.exp(1j * np.angle(end - start))
    one, other = abreast(pd.DataFrame({"at": at, "heading": heading}), _CARRIAGEWAYS_M, _PIECE_M)
    chain, _ = _chains(lines, name)
    longer = np.bincount(chain, shapely.length(lines))[chain] + 1e-6 * chain
    twins = (name[one] == name[other]) & (chain[one] != chain[other])
    twins &= np.abs(((at[other] - at[one]) / heading[one]).imag) > 3
    lesser = np.where(longer[one] < longer[other], one, other)[twins]
    slow = roads["speed_km_h"].to_numpy() <= 30
    pieces = pd.DataFrame({"line": lines, "street": names, "group": 2 * name + slow})
    return pieces.assign(steps=False, tunnel=False, bridge=False).drop(index=np.unique(lesser))


def _road_names(ways: pd.DataFrame) -> np.ndarray:
    return np.asarray(
        ways["name"].fillna("Unnamed " + ways["highway"].str.replace("_", " ") + " road"), object
    )


def _chains(lines: np.ndarray, groups: Indices) -> tuple[Indices, Floats]:
    """For lines that join end to end within their group: the chain of each, and how far along that it lies."""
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


def _beside(stations: pd.DataFrame, at: np.ndarray, reach_m: float, *names: np.ndarray) -> Indices:
    """The lot that each position is abreast of, or -1. With the `names` of both, only one of its own name."""
    if stations.empty:
        return np.full(len(at), -1)
    spots = stations["at"].to_numpy()
    codes = pd.factorize(np.concatenate(names))[0] if names else np.zeros(len(spots) + len(at))
    xyz = np.column_stack([as_xy(np.append(spots, at)), 2.0 * reach_m * codes])
    away_m, nearest = KDTree(xyz[: len(spots)]).query(xyz[len(spots) :])
    ahead_m = np.abs(((at - spots[nearest]) / stations["heading"].to_numpy()[nearest]).real)
    return np.where(
        (away_m <= reach_m) & (ahead_m <= 0.6 * TREE_SPACING_M), stations["lot"].to_numpy()[nearest], -1
    )


def _as_built(lots: gpd.GeoDataFrame, stations: pd.DataFrame, area: Area) -> gpd.GeoDataFrame:
    """In WGS 84. A road with no mapped pavements is planted, and paid for, along both of its kerbs."""
    means, lines = stations.groupby("lot")[["centre_line", "half_m"]].mean(), lots.geometry.to_numpy().copy()
    both = np.flatnonzero((means["centre_line"] > 0.5) & ~lots["on_road"])
    for lot, half_m in zip(both, means["half_m"].to_numpy()[both], strict=True):
        kerbs = shapely.offset_curve(lines[lot], [half_m + 1, -half_m - 1], join_style="mitre")
        lines[lot] = shapely.multilinestrings(shapely.get_parts(kerbs))
    lots = pd.DataFrame(lots.drop(columns="geometry")).assign(length_m=shapely.length(lines).round())
    return gpd.GeoDataFrame(lots, geometry=in_degrees(lines, area.survey.network.plane), crs=WGS84)
