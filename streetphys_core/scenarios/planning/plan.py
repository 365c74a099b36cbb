"""A plan for a route: the route cut into lots, and a choice of works judged as the scenario that it is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.places.surroundings import Indices, as_xy, within
from streetphys_core.quantities import quantity
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import HELD_S, input_values, predict, step_responses
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.costs import with_lines
from streetphys_core.scenarios.fit import summed_around
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.goal import Limit, Mean
from streetphys_core.scenarios.planning.result import Judged, Plan, spend, useful_measures
from streetphys_core.scenarios.planning.site import SHORTEST_M, TOO_SHORT, Ground, Mapped, Site
from streetphys_core.scenarios.roadworks import Roadworks
from streetphys_core.scenarios.siting import Siting, on_route
from streetphys_core.scenarios.zones import known_excess, limit_of, risk_is_known, seconds_at_risk
from streetphys_core.street import Street
from streetphys_core.walk import Mask, Stretch, has_values, metres, row_metres

_USUAL_LOTS = 26
_MAX_LOTS = 200
_ROAD_STEPS = 2
"""A limit or a surface goes on lengths of this many steps, where the road is long enough."""
_POINTS = 400
_AROUND_M = 31
_KEPT, _OFF_THE_MAP, _AGAIN = "it is not to be touched", "it lies off the map", "passed before"


def plan_budget(
    street: Street | pd.DataFrame,
    model: ResponseModel,
    brief: Brief,
    catalogue: Catalogue = DEFAULT_CATALOGUE,
    *,
    levels: Mapping[str, float] | None = None,
) -> Plan:
    """Choose what to build where along a route. Its benefit is that of its `scenario`."""
    route = RouteSite(street, model, brief, useful_measures(brief, catalogue, model.card), levels)
    plan, built = spend(route.site, route.judge, brief, catalogue, model.card, "Worst stretch first")
    return replace(plan, scenario=replace(route.scenario(built, brief.years), brief=brief))


def usual_budget(walk: pd.DataFrame, catalogue: Catalogue) -> float:
    """A round sum to start from: about what two middling measures cost along the whole route."""
    return float(f"{2 * np.median([one.cost_per_m for one in catalogue.measures]) * metres(walk)[-1]:.1g}")


class RouteSite:
    """A route as a `site` for the planner."""

    def __init__(
        self,
        street: Street | pd.DataFrame,
        model: ResponseModel,
        brief: Brief,
        measures: Sequence[Measure],
        levels: Mapping[str, float] | None = None,
    ) -> None:
        street = street if isinstance(street, Street) else Street(street)
        if not has_values(street.walk, "distance"):
            raise InputError(
                "Measures are priced by the metre, and this walk has none. Add lat and lon, or distance."
            )
        self._street, self._model, self._brief, self._measures = street, model, brief, measures
        self._outcome, self._sign = outcome(brief.target, model.card), brief.sign(model.card)
        if brief.target == "shade" and not self._outcome.is_target and street.extract is None:
            raise InputError("Shade is worked out from a map, and this route has none. Give one with --osm.")
        ways = [street, replace(street, reverse=not street.reverse)] if brief.both_ways else [street]
        self._today = [
            compare(way, Scenario(), model, today=predict(way, model, levels=levels)) for way in ways
        ]
        walk, values = self._today[0].walk, self._values(self._today, 0)
        if brief.target == "shade":
            walk = walk.assign(shade=values[0])
        input_values(walk, self._outcome.inputs)  # Refuses a walk that lacks one.
        known = np.flatnonzero(np.isfinite(values).all(axis=0))
        self._every = -(-len(known) // _POINTS)
        self._rows = known[self._every // 2 :: self._every]
        self._places: Mask | None = None
        ground = self._ground(walk, values[0])
        level = self._today[0].today.typical.get(brief.target)
        self.site = Site(ground, measures, self._goal(walk, values), model, brief, level)

    def scenario(self, built: Mask, years: float) -> Scenario:
        """An intervention for each unbroken length of a measure in a street. Measures may share one."""
        found: dict[Stretch, list[Measure]] = {}
        every = self.site.ground.lots[["from_m", "to_m", "street"]]
        for measure, stands in zip(self._measures, built.T, strict=True):
            lots = every[stands]
            apart = (lots["from_m"] != lots["to_m"].shift()) | (lots["street"] != lots["street"].shift())
            for _, length in lots.groupby(apart.cumsum()):
                stretch = Stretch(float(length["from_m"].min()), float(length["to_m"].max()))
                found.setdefault(stretch, []).append(measure)
        in_order = sorted(found, key=lambda stretch: (stretch.start, stretch.end))
        return Scenario(tuple(Intervention(one, measures=tuple(found[one])) for one in in_order), years=years)

    def judge(self, built: Mask, ages: Sequence[float]) -> list[Judged]:
        scenario = self.scenario(built, self._brief.years)
        return [self._judged(replace(scenario, years=years)) for years in ages]

    def _judged(self, scenario: Scenario) -> Judged:
        brief, one, sign = self._brief, self._outcome, self._sign
        turned = [scenario, scenario.flipped(self._street.length_m)]
        ways = [
            compare(today.street, way, self._model, today=today.today)
            for today, way in zip(self._today, turned, strict=False)
        ]
        before, after = np.mean(
            [seconds_at_risk(way, brief.target, brief.rule) for way in ways], axis=0
        ).tolist()
        known = risk_is_known(ways[0].walk, self._model.card, brief.target, before)
        judged = Judged(before - after, seconds_at_risk=(before, after) if known else (np.nan, np.nan))
        if self._places is not None:
            change = (self._values(ways, 1) - self._values(ways, 0))[:, self._rows].ravel()
            judged = replace(judged, progress=quantity(one.column).better * change[self._places])
        if brief.goal == "risk":
            return judged
        changes = [way.change(brief.target) for way in ways]
        figures = [
            (c.size, c.low_percent, c.high_percent) if one.in_percent else (c.size, c.low, c.high)
            for c in changes
        ]
        benefit, *ends = (sign * np.mean(figures, axis=0)).tolist()
        return replace(judged, benefit=benefit, range=(min(ends), max(ends)))

    def _values(self, ways: Sequence[Comparison], when: int) -> Floats:
        """(ways, rows): the outcome before or after, with the way back laid along the way there."""
        values = [way.values(self._brief.target)[when] for way in ways]
        return np.array([values[0], *(back[::-1] for back in values[1:])])

    def _goal(self, walk: pd.DataFrame, values: Floats) -> Mean | Limit:
        brief, one, rows = self._brief, self._outcome, self._rows
        today, felt = values[:, rows].ravel(), self._felt()
        if brief.goal == "mean" and one.total == "mean":
            return Mean(one, self._sign, values[0, rows], felt.mean(axis=0), float(one.scores(today).mean()))
        each, limit, counted = np.ones(len(walk)), one.limit, np.ones(values.shape, dtype=bool)
        if brief.goal == "risk":
            limit = limit_of(brief.rule, self._model, brief.target, self._today[0].today)
            for number, way in enumerate(self._today):
                excess = known_excess(way.walk, one, way.values(brief.target)[0], limit)
                counted[number] = brief.rule.zone_rows(excess, metres(way.walk))[:: -1 if number else 1]
        else:
            covered = row_metres(walk)
            each = {"minutes": each / 60, "metres": covered, "share": covered / covered.sum()}[one.total]
        needed = one.excess(today, limit)
        self._places = places = counted[:, rows].ravel() & (needed > 0)
        weights = np.tile(each[rows], len(values)) * self._every / len(values)
        return Limit(needed[places], weights[places], quantity(one.column).better * felt[places])

    def _felt(self) -> Floats:
        """(ways × points, points): how much of a lasting change at one point the walker feels at another."""
        one, model, ways = self._outcome, self._model, (1, -1)[: len(self._today)]
        if not one.is_target:
            return np.vstack([np.eye(len(self._rows))] * len(ways))
        trusted = [name for name in one.inputs if name not in self._brief.distrusted(model.card)]
        steps = [step_responses(model, name)[one.name].to_numpy()[:HELD_S] for name in trusted]
        step = max(steps, key=lambda change: abs(change[-1]))
        arrived = np.append(0, step / (step[-1] or 1))
        later_s = self._rows[:, None] - self._rows
        by_then = [
            [np.interp(way * later_s + 0.5 + half, np.arange(HELD_S + 1), arrived) for way in ways]
            for half in (self._every / 2, -self._every / 2)
        ]
        return np.asarray(np.vstack(by_then[0]) - np.vstack(by_then[1]))

    def _ground(self, walk: pd.DataFrame, today: Floats) -> Ground:
        street, siting = self._street, Siting.of(self._street)
        lots = pd.DataFrame(
            [
                (*lot, on_road)
                for on_road in ((False, True) if street.extract is not None else (False,))
                for lot in self._cut(siting, on_road)
            ],
            columns=["from_m", "to_m", "street", "barred", "on_road"],
        )
        if (lots["barred"] == _KEPT).all():
            raise InputError("The whole route is marked as not to be touched. Free some of it.")
        stretches = [Stretch(*ends) for ends in lots[["from_m", "to_m"]].to_numpy(float).tolist()]
        parts = [siting.mask(stretch) for stretch in stretches]
        station = metres(walk)[self._rows].astype(int)
        lot, point = np.nonzero([siting.reached(part)[station] for part in parts])
        scores = self._sign * today[self._rows][point]
        rank = pd.Series(scores).groupby(lot).mean().reindex(lots.index).fillna(np.inf)
        lots = lots.assign(length_m=(lots["to_m"] - lots["from_m"]).astype(float), rank=rank)
        lines = (
            with_lines(lots, walk)
            if siting.placed
            else gpd.GeoDataFrame(lots, geometry=[None] * len(lots), crs=WGS84)
        )
        points, mapped = walk.iloc[self._rows].reset_index(drop=True), None
        if street.extract is not None:
            works = Roadworks.of(street)
            piece_lots = np.full(len(works.roadside.hearing.pieces), -1)
            for number in np.flatnonzero(lots["on_road"] & (lots["barred"] == ""))[::-1]:
                piece_lots[works.roadside.beside(works.rows(Intervention(stretches[number]))).index] = number
            numbers, on_lots = np.nonzero(parts)
            stations = siting.stations.iloc[on_lots].assign(lot=numbers)
            rows = len(walk) - 1 - self._rows if street.reverse else self._rows
            mapped = Mapped(street.extract, siting.plane, stations, works.roadside.hearing, rows, piece_lots)
            points["heading"] = siting.stations["heading"].to_numpy()[station]
        return Ground(points, lines, (lot, point), mapped)

    def _cut(self, siting: Siting, on_road: bool) -> Iterator[tuple[int, int, str, str]]:
        """Each lot's ends and street, and why it is barred."""
        count = len(siting.along)
        step_m = self._brief.step_m or max(count / _USUAL_LOTS, SHORTEST_M)
        if count / step_m > _MAX_LOTS:
            raise InputError(
                f"Steps of {step_m:g} m make over {_MAX_LOTS} lots of this route. Give a longer step."
            )
        shortest_m, step_m = min(step_m, SHORTEST_M, count), step_m * (_ROAD_STEPS if on_road else 1)
        along = self._along(siting, on_road)
        may_end = _changes(along[["street", "fitting"]])
        for start, end in pairwise([0, *_changes(along[["barred", "ground"]]).tolist(), count]):
            if (barred := along["barred"][start]) == _AGAIN:
                continue
            edges = [start]
            for edge in may_end[may_end <= end - shortest_m].tolist():
                edges += [edge] if edge - edges[-1] >= shortest_m else []
            for low, high in pairwise([*edges, end]):
                cuts = np.linspace(low, high, max(int((high - low) / step_m), 1) + 1).round().astype(int)
                for first, last in pairwise(cuts.tolist()):
                    name = along["street"][first:last].mode()[0]
                    yield first, last, name, barred or (TOO_SHORT if end - start < shortest_m else "")

    def _along(self, siting: Siting, on_road: bool) -> pd.DataFrame:
        """For each metre, what a lot must not straddle (`barred`, `ground`) and had better not."""
        street, whole = self._street, np.ones(len(siting.along), dtype=bool)
        keep = [on_route(street.walk, one) for one in self._brief.keep]
        kept = siting.mask(*(Stretch(np.floor(one.start), np.ceil(one.end)) for one in keep))
        barred = np.where(kept | siting.reached(kept, road=on_road), _KEPT, "")
        along = pd.DataFrame({"barred": barred, "ground": 0, "street": street.name, "fitting": 0})
        if street.extract is not None and street.names is not None:
            stations, row = siting.stations, np.searchsorted(metres(street.walk), siting.along, "right") - 1
            own_kind = stations["road_name"].isna() if on_road else stations["bridge"]
            along["ground"] = stations["steps"] + 2 * stations["tunnel"] + 4 * own_kind
            along["street"] = street.names.to_numpy(object, na_value="Unnamed path")[row]
            places = summed_around(stations, _AROUND_M)
            for one in (one for one in self._measures if (one.lever is not None) == on_road):
                along["fitting"] = 2 * along["fitting"] + (one.ruled_out(places) == "")
            lat, lon = siting.plane.to_degrees(as_xy(stations["at"].to_numpy()))
            along.loc[~within(street.extract.bounds, lat, lon), "barred"] = _OFF_THE_MAP
        along.loc[siting.usable(road=on_road) & ~siting.taken(whole, road=on_road), "barred"] = _AGAIN
        return along


def _changes(labels: pd.DataFrame) -> Indices:
    """The rows that differ from the one before."""
    return np.flatnonzero((labels != labels.shift()).any(axis=1))[1:]
