"""Finding good layouts of measures along a route, within a budget.

A `Site` is the route cut into lots, with the model's prediction for any layout. A `Surrogate` ranks layouts
quickly, so that the MI-LSTM need only run the best. A `Search` sweeps along the route on the surrogate, and
then tries small exchanges on the model itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import SHARES
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import (
    at_level,
    ensembles,
    first_values,
    hold_through_gaps,
    input_values,
    predict,
    run_batch,
)
from streetphys_core.scenarios.changed import shade_along
from streetphys_core.scenarios.costs import on_route
from streetphys_core.scenarios.interventions import Intervention, Scenario, street_values
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Measure, stacked, with_effect
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.zones import limit_of, unjudged_rows
from streetphys_core.street import Street, has_map, walk_of
from streetphys_core.walk import Mask, Stretch, has_values, metres, room_left, row_metres

_USUAL_LOTS = 26
_MAX_LOTS = 200
_SHORTEST_STEP_M = 20
_SECONDS_PER_BATCH = 40_000

_PROBES = np.array([0, 0.4, 1.0])
"""Shares of the largest effect at which the network is run; traces are interpolated between them."""
_POINTS_PER_LOT = {"mean": 6, "risk": 12}
_MAX_CHOICES = 20
_CREDIT_FOR_PROGRESS = 0.5

_Picks = NDArray[np.intp]
"""For each lot, the number of its choice."""

_BANDS = 40
_EXCHANGES = 16
_FAINT = 0.002


class Site:
    """A layout is a (lots, measures) mask. A curve holds the outcome at each second, for each way walked.

    The model gets every input clipped to its training range, so nothing is gained beyond that range.
    """

    def __init__(
        self,
        street: Street | pd.DataFrame,
        model: ResponseModel,
        brief: Brief,
        levels: Mapping[str, float] | None = None,
    ) -> None:
        walk, self.outcome = walk_of(street, model.card), outcome(brief.target, model.card)
        self.model, self.brief, self.sign = model, brief, brief.sign(model.card)
        prediction = predict(walk, model, levels=levels)
        self._levels, self.limit = prediction.typical, limit_of(brief.rule, model, brief.target, prediction)
        self.columns = brief.columns_counted(model.card)
        self.lots = _cut_lots(walk, brief)
        self.lengths = np.array([lot.end - lot.start for lot in self.lots])
        self.rows = np.array([lot.rows(walk) for lot in self.lots])
        if "shade" in self.columns:
            today, self._shade_added = _shades(street)
            walk = walk.assign(shade=today)
        self._street, self._along = street_values(walk), metres(walk)
        self._inputs = model.inputs if self.outcome.is_target else self.outcome.inputs
        self._values = input_values(walk, self._inputs)
        self._ways = [slice(None), slice(None, None, -1)] if brief.both_ways else [slice(None)]
        self.known = np.array([np.isfinite(self._values.sum(axis=1))[way] for way in self._ways])
        self._unjudged = np.array([unjudged_rows(walk, self.outcome)[way] for way in self._ways])
        self._covered = np.array([row_metres(walk)[way] for way in self._ways]) / len(self._ways)
        self.today = self.curves({})[0]

    def changed(self, effects: Mapping[str, Floats], rows: Mask | slice = slice(None)) -> Floats:
        """(cases, seconds, inputs) on `rows`, under `stacked` effects that broadcast to (cases, seconds)."""
        if "shade" in effects:
            return np.asarray(self._values[rows] + (effects["shade"] * self._shade_added[rows])[..., None])
        street = {name: values[rows] for name, values in self._street.items()}
        new = {name: with_effect(name, effects[name], street) for name in self.columns if name in effects}
        if "greenery" in new:
            room = room_left(street["greenery"], new["greenery"])
            new |= {name: street[name] * room for name in SHARES[1:] if name in street}
        new = {name: new[name] for name in new if name not in self.brief.distrusted(self.model.card)}
        cases = max((len(effect) for effect in effects.values()), default=1)
        inputs = np.repeat(self._values[None, rows], cases, axis=0)
        for name in self.outcome.inputs:
            index = self._inputs.index(name)
            inputs[..., index] = new.get(name, inputs[..., index])
            if self.outcome.is_target:
                seen = self.model.card.inputs[name]
                inputs[..., index] = inputs[..., index].clip(seen.low, seen.high)
        return inputs

    def effects(self, measures: Sequence[Measure], built: ArrayLike) -> dict[str, Floats]:
        """`stacked` effects or, where the goal is shade, 1 wherever trees stand."""
        if "shade" not in self.columns:
            return stacked(measures, built)
        return {
            "shade": np.minimum(np.asarray(built, dtype=float) @ [m.drawn_as == "trees" for m in measures], 1)
        }

    def curves(self, effects: Mapping[str, Floats]) -> Floats:
        """(cases, ways, seconds), for `effects` of shape (cases, lots)."""
        cases = max((len(effect) for effect in effects.values()), default=1)
        size = max(_SECONDS_PER_BATCH // self.rows.shape[1], 1)
        batches = (
            self.changed({name: effect[first : first + size] @ self.rows for name, effect in effects.items()})
            for first in range(0, cases, size)
        )
        return np.concatenate([np.stack([self._run(each, way) for way in self._ways], 1) for each in batches])

    def _run(self, inputs: Floats, way: slice) -> Floats:
        if not self.outcome.is_target:
            rows = pd.DataFrame(inputs[:, way].reshape(-1, len(self._inputs)), columns=self._inputs)
            return self.outcome.along(rows).reshape(len(inputs), -1)
        today = self.changed({})[0, way]
        turn = [-1 if name == "slope" and way.step else 1 for name in self._inputs]
        start = np.broadcast_to(first_values(today), (len(inputs), 1, len(self._inputs)))
        seconds = np.concatenate([start, inputs[:, way]], axis=1) * turn
        if np.isnan(today).any():
            seconds = np.array([hold_through_gaps(case) for case in seconds])
        change = run_batch(ensembles(self.model)[self.brief.target], seconds)[:, 1:]
        level = self._levels[self.brief.target]
        return np.asarray(at_level(change, level, self.brief.target, self.model).mean(axis=2))

    def predict(self, layouts: Mask, measures: Sequence[Measure]) -> Floats:
        return self.curves(self.effects(measures, layouts))

    def cost(self, layouts: Mask, measures: Sequence[Measure]) -> Floats:
        return np.asarray(layouts @ np.array([measure.cost_per_m for measure in measures]) @ self.lengths)

    def worse(self, curve: Floats) -> Floats:
        return np.where(self.known & ~self._unjudged, self.outcome.excess(curve, self.limit), np.nan)

    def zone_rows(self) -> Mask:
        """(ways, seconds): today's risk zones."""
        worse = self.worse(self.today)
        return np.array(
            [self.brief.rule.zone_rows(*pair) for pair in zip(worse, self._metres(), strict=True)]
        )

    def seconds_at_risk(self, curve: Floats) -> float:
        ways = zip(self.worse(self.today), self.worse(curve), self._metres(), strict=True)
        return float(np.mean([self.brief.rule.seconds(*way) for way in ways]))

    def benefit(self, curves: Floats) -> Floats:
        """For each case, the outcome's gain as `Change.benefit` states it, or the seconds at risk saved."""
        if self.brief.goal == "risk":
            return np.subtract(self.seconds_at_risk(self.today), list(map(self.seconds_at_risk, curves)))
        before, after = (
            self.outcome.figure(one[..., self.known], self._covered[self.known])
            for one in (self.today, curves)
        )
        walks = len(self._ways) if self.outcome.total == "minutes" else 1
        return np.asarray(self.sign * self.outcome.size(before, after) / walks)

    def _metres(self) -> list[Floats]:
        return [abs(self._along[way] - self._along[way][0]) for way in self._ways]


@dataclass(frozen=True, eq=False)
class _Choices:
    """The mixes of measures worth building on one lot, cheapest first. The first is to build nothing."""

    mixes: Mask
    costs: Floats
    traces: Floats


class Surrogate:
    """A quick stand-in for the model: a layout's curve is taken as today's plus its lots' traces.

    The network is run with a change on one lot at a time, which gives that change's lagged trace along the
    whole route. Traces are changes for the better, on the network's own scale, at some hundred seconds that
    matter.
    """

    def __init__(self, site: Site, measures: Sequence[Measure]) -> None:
        self.site = site
        self._ratio = site.outcome.in_percent
        counted = site.known
        if site.brief.goal == "risk":
            counted = site.zone_rows() & (site.worse(site.today) > 0)
        seconds = np.flatnonzero(counted)
        every = max(len(seconds) // (_POINTS_PER_LOT[site.brief.goal] * max(len(site.lots), 25)), 1)
        self._points = seconds[every // 2 :: every]
        self._today = site.today.ravel()[self._points]
        if site.brief.goal == "risk":
            self._needed = np.maximum(self._step(np.array(site.limit)), 1e-9).astype(np.float32)
        largest = site.effects(measures, np.ones(len(measures)))
        self._probes = {name: largest[name] * _PROBES for name in site.columns if name in largest}
        self._traces = {name: self._probe(name) for name in self._probes}

    def trace_of(self, curves: Floats) -> Floats:
        return self._step(curves.reshape(len(curves), -1)[:, self._points]).astype(np.float32)

    def _step(self, values: Floats) -> Floats:
        outcome = self.site.outcome
        if self._ratio:
            step = np.log(values / self._today)
        elif self.site.brief.goal == "risk":
            return outcome.excess(self._today, 0) - outcome.excess(values, 0)
        else:
            step = outcome.scores(values) - outcome.scores(self._today)
        return np.asarray(self.site.sign * step)

    def _probe(self, column: str) -> Floats:
        """(lots, probes, points)."""
        lots = len(self.site.lots)
        effects = np.eye(lots)[:, None] * self._probes[column][1:, None]
        traces = self.trace_of(self.site.curves({column: effects.reshape(-1, lots)}))
        return np.pad(traces.reshape(lots, len(_PROBES) - 1, len(self._points)), ((0, 0), (1, 0), (0, 0)))

    def worth(self, traces: Floats, points: slice | Mask = slice(None)) -> tuple[Floats, Floats]:
        """The goal's value for traces on these points, and a guide that also credits getting closer."""
        if self.site.brief.goal == "risk":
            closed = np.minimum(traces / self._needed[points], 1)
            cleared = (closed == 1).sum(axis=-1, dtype=np.float32)
            return cleared, cleared + _CREDIT_FOR_PROGRESS * (closed * closed).sum(axis=-1)
        if self._ratio:
            today = (self.site.sign * self._today[points]).astype(np.float32)
            gain = np.expm1(self.site.sign * traces) @ today
        else:
            gain = traces.sum(axis=-1)
        return gain, gain

    def choices(self, measures: Sequence[Measure], most: float) -> list[_Choices]:
        """For each lot, the mixes that cost at most `most` and that no cheaper mix matches."""
        return [self._choices(lot, measures, most) for lot in range(len(self.site.lots))]

    def _choices(self, lot: int, measures: Sequence[Measure], most: float) -> _Choices:
        prices = np.array([measure.cost_per_m for measure in measures]) * self.site.lengths[lot]
        mixes = np.zeros((1, len(measures)), dtype=bool)
        for index, added in enumerate(np.eye(len(measures), dtype=bool)):
            mixes = np.vstack([mixes, mixes | added])
            if len(mixes) > 128 or index == len(measures) - 1:
                mixes = mixes[np.argsort(mixes @ prices, kind="stable")][: (mixes @ prices <= most).sum()]
                traces = self._traces_of(lot, self.site.effects(measures, mixes))
                kept = _frontier(mixes @ prices, traces.sum(axis=1))
                mixes, traces = mixes[kept], traces[kept]
        return _Choices(mixes, mixes @ prices, traces)

    def _traces_of(self, lot: int, effects: dict[str, Floats]) -> Floats:
        """Interpolated by how far the model's inputs really move, which their range may limit."""
        if not self.site.outcome.is_target:  # It needs no network, so it is worked out exactly.
            here = np.arange(len(self.site.lots)) == lot
            return self.trace_of(self.site.curves({name: np.outer(effects[name], here) for name in effects}))
        rows, total = self.site.rows[lot], np.zeros((1, len(self._points)), np.float32)
        for column, probes in self._probes.items():
            inputs = self.site.changed({column: np.r_[probes, effects[column]][:, None]}, rows)
            moved = np.nansum(abs(inputs - inputs[0]), axis=(1, 2))
            at, of_probes = moved[len(probes) :], moved[: len(probes)] + 1e-9 * _PROBES
            weights = np.column_stack([np.interp(at, of_probes, one) for one in np.eye(len(probes))])
            total = total + weights.astype(np.float32) @ self._traces[column][lot]
        return np.asarray(total)


class Search:
    """The search for one set of measures, for budgets up to `most`."""

    def __init__(self, surrogate: Surrogate, measures: Sequence[Measure], most: float) -> None:
        self.surrogate, self.measures = surrogate, measures
        self.choices: list[_Choices] = surrogate.choices(measures, most)
        self._most = min(most, sum(lot.costs[-1] for lot in self.choices)) or most

    def layouts(self, picks: _Picks) -> Mask:
        return np.stack([lot.mixes[picks[..., at]] for at, lot in enumerate(self.choices)], axis=-2)

    def sweep(self, budgets: Floats) -> _Picks:
        """The best picks found for each budget.

        Lot by lot, part-built layouts are extended by every choice. One is kept for each band of cost and
        last choice, since the last lot's trace is what the next lot builds on.
        """
        picks = np.zeros((1, len(self.choices)), np.intp)
        traces, costs, values, guides = self.choices[0].traces[:1], np.zeros(1), np.zeros(1), np.zeros(1)
        best, best_values, best_costs = picks.repeat(len(budgets), 0), budgets * 0, budgets * 0
        for at, lot in enumerate(self.choices):
            reach = abs(lot.traces).max(axis=0)
            near = reach > _FAINT * reach.max(initial=0)
            parent, pick = np.nonzero(costs[:, None] + lot.costs <= self._most * (1 + 1e-12))
            before = self.surrogate.worth(here := traces[:, near], near)
            after = self.surrogate.worth(here[parent] + lot.traces[:, near][pick], near)
            costs = costs[parent] + lot.costs[pick]
            values = (values - before[0])[parent] + after[0]
            guides = (guides - before[1])[parent] + after[1]
            for number, budget in enumerate(budgets):
                with_best = np.r_[best_values[number], values], np.r_[best_costs[number], costs]
                if (top := best_within(*with_best, budget) - 1) >= 0:
                    best[number] = picks[parent[top]]
                    best[number, at] = pick[top]
                    best_values[number], best_costs[number] = values[top], costs[top]
            group = np.ceil(costs / self._most * _BANDS) * len(lot.costs) + pick
            order = np.lexsort((-guides / np.maximum(costs, 1e-9), group))
            kept = order[np.diff(group[order], prepend=-1) > 0]
            picks, traces = picks[parent[kept]], traces[parent[kept]] + lot.traces[pick[kept]]
            picks[:, at], costs, values, guides = pick[kept], costs[kept], values[kept], guides[kept]
        return best

    def refine(self, tried: _Picks, budget: float, *, rounds: int) -> tuple[Mask, float]:
        """The best layout and its benefit on the model, starting from the best of `tried`."""
        site = self.surrogate.site
        for left in range(rounds, -1, -1):
            layouts = self.layouts(tried)
            curves, costs = site.predict(layouts, self.measures), site.cost(layouts, self.measures)
            benefits = site.benefit(curves)
            top = best_within(benefits, costs, budget)
            if not left or (top == 0 and left < rounds):
                break
            trace = self.surrogate.trace_of(curves[[top]])[0]
            tried = np.vstack([tried[top], self._exchanges(tried[top], trace, budget - costs[top])])
        return layouts[top], float(benefits[top])

    def _exchanges(self, picks: _Picks, trace: Floats, spare: float) -> _Picks:
        """The most promising changes of one or two lots that the spare money covers."""
        lots = np.concatenate([np.full(len(lot.costs), at) for at, lot in enumerate(self.choices)])
        to = np.concatenate([np.arange(len(lot.costs)) for lot in self.choices])
        pairs = list(zip(self.choices, picks, strict=True))
        extra = np.concatenate([lot.costs - lot.costs[now] for lot, now in pairs])
        steps = np.concatenate([lot.traces - lot.traces[now] for lot, now in pairs])
        moves = to != picks[lots]
        moves[picks[0]] = True  # One move that changes nothing lets any other stand alone.
        lots, to, extra, steps = lots[moves], to[moves], extra[moves], steps[moves]
        alone = self.surrogate.worth(trace + steps)[1]
        apart = (lots[:, None] < lots) | (np.outer(lots == 0, lots == 0) & (to == picks[0])[:, None])
        first, second = np.nonzero(apart & (extra[:, None] + extra <= spare))
        likely = np.argsort(-(alone[first] + alone[second]))[: 100 * _EXCHANGES]
        first, second = first[likely], second[likely]
        together = self.surrogate.worth(trace + steps[first] + steps[second])[0]
        chosen = np.lexsort((extra[first] + extra[second], -together))[:_EXCHANGES]
        tried = np.tile(picks, (len(chosen), 1))
        for move in (first[chosen], second[chosen]):
            tried[np.arange(len(chosen)), lots[move]] = to[move]
        return tried


def best_within(values: Floats, costs: Floats, budget: float) -> int:
    """The cheapest of those within the budget that have the highest value."""
    within = np.where(costs <= budget, values, -np.inf)
    top = within.max()
    return int(np.where(within >= top - 1e-6 * abs(top), costs, np.inf).argmin())


def _shades(street: Street | pd.DataFrame) -> tuple[Floats, Floats]:
    """Each row's shade on a midsummer afternoon, and what a row of street trees would add to it."""
    if not has_map(street):
        raise InputError("Shade is worked out from a map, and this route has none. Give one with --osm.")
    trees = next(one for one in DEFAULT_CATALOGUE.measures if one.drawn_as == "trees")
    planted = Scenario((Intervention(Stretch(), measures=(trees,)),))
    today = shade_along(street, Scenario(), None)
    return today, shade_along(street, planted, None) - today


def _cut_lots(walk: pd.DataFrame, brief: Brief) -> list[Stretch]:
    """The metres that may be built on, in nearly equal lengths of whole metres."""
    if not has_values(walk, "distance"):
        raise InputError(
            "Measures are priced by the metre, and this walk has none. Add lat and lon, or distance."
        )
    whole = Stretch.of_rows(walk, 0, len(walk))
    step = brief.step_m or max(whole.end / _USUAL_LOTS, _SHORTEST_STEP_M)
    if whole.end / step > _MAX_LOTS:
        raise InputError(f"Steps of {step:g} m make over {_MAX_LOTS} lots of this route. Give a longer step.")
    kept = [on_route(walk, stretch) for stretch in brief.keep]
    lots, start = [], 0.0
    for low, high in [*sorted((s.start, s.end) for s in kept), (whole.end, whole.end)]:
        if (free := np.floor(low) - start) > 0:
            edges = np.linspace(start, start + free, max(int(free / step), 1) + 1).round()
            lots += [Stretch(a, b) for a, b in pairwise(edges.tolist())]
        start = max(start, np.ceil(high))
    if not lots:
        raise InputError("The whole route is marked as not to be touched. Free some of it.")
    return lots


def _frontier(costs: Floats, gains: Floats) -> list[int]:
    """Of mixes sorted by cost, those that gain more than any cheaper one, thinned where they add least."""
    best_before = np.maximum.accumulate(gains)[:-1]
    kept = [0, *(np.flatnonzero(gains[1:] > best_before + 1e-4 * abs(gains).max()) + 1).tolist()]
    while len(kept) > _MAX_CHOICES:
        cost, gain = costs[kept], gains[kept]
        missed = (gain[1:-1] - gain[:-2]) * (cost[2:] - cost[1:-1]) / (gain[1:-1] * cost[1:-1] ** 2)
        del kept[int(missed.argmin()) + 1]
    return kept
