"""One budget for a whole area: works weighted by the walkers who pass them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from streetphys_core.area.lots import CARRIAGEWAYS_M, PAVEMENT_M, road_names, shortlist
from streetphys_core.area.screen import Area
from streetphys_core.area.survey import DESCRIBED, read_area_map
from streetphys_core.geo import Floats
from streetphys_core.places.accuracy import band
from streetphys_core.places.corrections import LayerKind, with_inventories
from streetphys_core.places.hearing import listen, sound_changes
from streetphys_core.places.kerbside import TREE_SPACING_M
from streetphys_core.places.proposal import changes_by_each
from streetphys_core.places.surroundings import Indices, Progress, as_xy
from streetphys_core.readers.osm import Extract
from streetphys_core.scenarios.changed import with_laid
from streetphys_core.scenarios.interventions import with_added, with_typed
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, DRAWN_AS, USUAL_YEARS, Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.goal import Mean, settled
from streetphys_core.scenarios.planning.result import Judged, Plan, spend, useful_measures
from streetphys_core.scenarios.planning.site import Ground, Mapped, Site
from streetphys_core.walk import Mask

_HEARD_M, _SEEN_M = 80, 40
"""Works count for walkers up to this far from a road's lot, and from any other."""
_FEW_WALKERS = 0.01
"""The least walked paths, which together carry this share of all walking, are left out."""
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
        network, walked_m = area.survey.network, area.points["walked_m"].to_numpy()
        done = progress or (lambda done, total: None)
        done(0, _STEPS)
        lots = shortlist(area, extract, measures, brief.budget)
        stations, walked = lots.stations, network.points["at"].to_numpy()
        done(1, _STEPS)

        on_road, fits = stations["on_road"].to_numpy(), stations["fits"].to_numpy()
        spots = as_xy(stations["at"].to_numpy())
        near = [
            KDTree(spots[own]).query(as_xy(walked), distance_upper_bound=reach_m)[0]
            for own, reach_m in ((fits & on_road, _HEARD_M), (~on_road & fits, _SEEN_M))
        ]
        fewest = np.quantile(walked_m, _FEW_WALKERS, weights=walked_m, method="inverted_cdf")
        counted = np.isfinite(near).any(axis=0) & (walked_m >= fewest)
        rows = np.flatnonzero(counted) if counted.any() else walked_m.argmax(keepdims=True)
        points = area.points.iloc[rows][["lat", "lon", *DESCRIBED]].reset_index(drop=True)
        points["heading"] = network.points["heading"].to_numpy()[rows]
        hearing = listen(points, extract)
        done(2, _STEPS)
        roads = stations[on_road]
        pieces = network.plane.to_metres(hearing.pieces["lat"], hearing.pieces["lon"]) @ [1, 1j]
        names = road_names(extract.streets.loc[hearing.pieces["street"]])
        piece_lots = _beside(
            roads, pieces, CARRIAGEWAYS_M, lots.lines["street"].to_numpy()[roads["lot"]], names
        )
        on_lots = np.array(
            [
                lots.of_segments[area.points["segment"].to_numpy()[rows]],
                _beside(roads, walked[rows], PAVEMENT_M),
            ]
        )
        own = on_lots[on_lots >= 0], np.nonzero(on_lots >= 0)[1]
        self._mapped = Mapped(extract, network.plane, stations, hearing, np.arange(len(rows)), piece_lots)

        one, weights = self._outcome, walked_m / walked_m.sum()
        today = area.settled[brief.target].to_numpy()
        self._weights = weights[rows]
        self._goal = Mean(one, one.better, today[rows], weights[rows], float(one.scores(today) @ weights))
        ground = Ground(points, lots.lines, own, self._mapped)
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
            ages, changes_by_each(today, mapped.extract, designs, _SEEN_M), strict=True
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
