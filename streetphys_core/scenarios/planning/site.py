"""A route cut into lots, and what the model predicts when measures stand on them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import (
    at_level,
    ensembles,
    first_values,
    hold_through_gaps,
    input_values,
    run_batch,
)
from streetphys_core.scenarios.costs import on_route
from streetphys_core.scenarios.interventions import street_values
from streetphys_core.scenarios.measures import Measure, stacked, with_effect
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.risk_rule import worse_percent
from streetphys_core.walk import SHARES, Mask, Stretch, has_values, metres, room_left

_USUAL_LOTS = 26
_MAX_LOTS = 200
_SHORTEST_STEP_M = 20
_SECONDS_PER_BATCH = 40_000


def cut_lots(walk: pd.DataFrame, brief: Brief) -> list[Stretch]:
    """The ground that may be built on, in nearly equal lengths of whole metres."""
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


class Site:
    """A layout is a (lots, measures) mask. A curve holds the target at each second, for each way walked.

    The model gets every input clipped to its training range, so nothing is gained beyond that range.
    """

    def __init__(self, walk: pd.DataFrame, model: ResponseModel, brief: Brief, level: float) -> None:
        self.model, self.brief, self.level, self.sign = model, brief, level, brief.sign(model.card)
        self.levers = brief.levers(model.card)
        self.lots = cut_lots(walk, brief)
        self.lengths = np.array([lot.end - lot.start for lot in self.lots])
        self.rows = np.array([lot.rows(walk) for lot in self.lots])
        self._street, self._along = street_values(walk), metres(walk)
        self._used = model.card.targets[brief.target].used
        every = input_values(walk, model.inputs)
        self._values = every[:, [model.inputs.index(name) for name in self._used]]
        self._ways = [slice(None), slice(None, None, -1)][: 1 + brief.both_ways]
        self.known = np.array([np.isfinite(every.sum(axis=1))[way] for way in self._ways])
        self.today = self.curves({})[0]

    def changed(self, effects: Mapping[str, Floats], rows: Mask | slice = slice(None)) -> Floats:
        """(cases, seconds, inputs) on `rows`, under `stacked` effects that broadcast to (cases, seconds)."""
        street = {name: values[rows] for name, values in self._street.items()}
        new = {name: with_effect(name, effects[name], street) for name in self.levers if name in effects}
        if "greenery" in new:
            room = room_left(street["greenery"], new["greenery"])
            new |= {name: street[name] * room for name in SHARES[1:] if name in street}
        if not self.brief.with_assumed:
            new = {name: values for name, values in new.items() if name not in self.model.card.assumed}
        cases = max((len(effect) for effect in effects.values()), default=1)
        inputs = np.repeat(self._values[None, rows], cases, axis=0)
        for index, name in enumerate(self._used):
            seen = self.model.card.inputs[name]
            inputs[..., index] = new.get(name, inputs[..., index]).clip(seen.low, seen.high)
        return inputs

    def curves(self, effects: Mapping[str, Floats]) -> Floats:
        """(cases, ways, seconds) from the MI-LSTM, for `stacked` effects of shape (cases, lots)."""
        cases = max((len(effect) for effect in effects.values()), default=1)
        size = max(_SECONDS_PER_BATCH // self.rows.shape[1], 1)
        batches = (
            self.changed({name: effect[first : first + size] @ self.rows for name, effect in effects.items()})
            for first in range(0, cases, size)
        )
        return np.concatenate([np.stack([self._run(each, way) for way in self._ways], 1) for each in batches])

    def _run(self, inputs: Floats, way: slice) -> Floats:
        today = self.changed({})[0, way]
        turn = [-1 if name == "slope" and way.step else 1 for name in self._used]
        start = np.broadcast_to(first_values(today), (len(inputs), 1, len(self._used)))
        seconds = np.concatenate([start, inputs[:, way]], axis=1) * turn
        if np.isnan(today).any():
            seconds = np.array([hold_through_gaps(case) for case in seconds])
        change = run_batch(ensembles(self.model)[self.brief.target], seconds)[:, 1:]
        return np.asarray(at_level(change, self.level, self.brief.target, self.model).mean(axis=2))

    def predict(self, layouts: Mask, measures: Sequence[Measure]) -> Floats:
        return self.curves(stacked(measures, layouts))

    def cost(self, layouts: Mask, measures: Sequence[Measure]) -> Floats:
        return np.asarray(layouts @ np.array([measure.cost_per_m for measure in measures]) @ self.lengths)

    def worse(self, curve: Floats) -> Floats:
        return np.where(self.known, worse_percent(curve, self.brief.target, self.level), np.nan)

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
        """For each case, the percent by which the mean improves, or the seconds at risk that go."""
        if self.brief.goal == "risk":
            return np.subtract(self.seconds_at_risk(self.today), list(map(self.seconds_at_risk, curves)))
        before = self.today[self.known].mean()
        return np.asarray(100 * self.sign * (curves[:, self.known].mean(axis=1) - before) / abs(before))

    def _metres(self) -> list[Floats]:
        return [abs(self._along[way] - self._along[way][0]) for way in self._ways]
