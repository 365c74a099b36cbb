"""A quick stand-in for the model, which ranks layouts so that the MI-LSTM need only run the best.

The network is run with a change on one lot at a time, which gives that change's lagged trace along the whole
route. A layout's curve is taken as today's plus its lots' traces.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streetphys_core.geo import Floats
from streetphys_core.scenarios.measures import Measure, stacked
from streetphys_core.scenarios.planning.site import Site
from streetphys_core.walk import Mask

_PROBES = np.array([0, 0.4, 1.0])
"""Shares of the largest effect at which the network is run; traces are interpolated between them."""
_POINTS_PER_LOT = {"mean": 6, "risk": 12}
_MAX_CHOICES = 20
_CREDIT_FOR_PROGRESS = 0.5


@dataclass(frozen=True, eq=False)
class Choices:
    """The mixes of measures worth building on one lot, cheapest first. The first is to build nothing."""

    mixes: Mask
    costs: Floats
    traces: Floats


class Sketch:
    """Traces are changes for the better, on the network's own scale, at some hundred seconds that matter."""

    def __init__(self, site: Site, measures: Sequence[Measure]) -> None:
        self.site = site
        self._ratio = site.model.card.targets[site.brief.target].change == "ratio"
        counted = site.known
        if site.brief.goal == "risk":
            counted = site.zone_rows() & (site.worse(site.today) >= site.brief.rule.margin_percent)
        seconds = np.flatnonzero(counted)
        every = max(len(seconds) // (_POINTS_PER_LOT[site.brief.goal] * max(len(site.lots), 25)), 1)
        self._points = seconds[every // 2 :: every]
        self._today = site.today.ravel()[self._points]
        if site.brief.goal == "risk":
            edge = site.level - site.sign * abs(site.level) * site.brief.rule.margin_percent / 100
            self._needed = np.maximum(self._step(np.array(edge)), 1e-9).astype(np.float32)
        largest = stacked(measures, np.ones(len(measures)))
        self._probes = {name: largest[name] * _PROBES for name in site.levers if name in largest}
        self._traces = {name: self._probe(name) for name in self._probes}

    def trace_of(self, curves: Floats) -> Floats:
        return self._step(curves.reshape(len(curves), -1)[:, self._points]).astype(np.float32)

    def _step(self, values: Floats) -> Floats:
        step = np.log(values / self._today) if self._ratio else values - self._today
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
            gain = np.expm1(self.site.sign * traces) @ (self.site.sign * self._today[points]).astype(
                np.float32
            )
        else:
            gain = traces.sum(axis=-1)
        return gain, gain

    def choices(self, measures: Sequence[Measure], most: float) -> list[Choices]:
        """For each lot, the mixes that cost at most `most` and that no cheaper mix matches."""
        return [self._choices(lot, measures, most) for lot in range(len(self.site.lots))]

    def _choices(self, lot: int, measures: Sequence[Measure], most: float) -> Choices:
        prices = np.array([measure.cost_per_m for measure in measures]) * self.site.lengths[lot]
        mixes = np.zeros((1, len(measures)), dtype=bool)
        for index, added in enumerate(np.eye(len(measures), dtype=bool)):
            mixes = np.vstack([mixes, mixes | added])
            if len(mixes) > 128 or index == len(measures) - 1:
                mixes = mixes[np.argsort(mixes @ prices, kind="stable")][: (mixes @ prices <= most).sum()]
                traces = self._traces_of(lot, stacked(measures, mixes))
                kept = _frontier(mixes @ prices, traces.sum(axis=1))
                mixes, traces = mixes[kept], traces[kept]
        return Choices(mixes, mixes @ prices, traces)

    def _traces_of(self, lot: int, effects: dict[str, Floats]) -> Floats:
        """Interpolated by how far the model's inputs really move, which their range may limit."""
        rows, total = self.site.rows[lot], np.zeros((1, len(self._points)), np.float32)
        for column, probes in self._probes.items():
            inputs = self.site.changed({column: np.r_[probes, effects[column]][:, None]}, rows)
            moved = np.nansum(abs(inputs - inputs[0]), axis=(1, 2))
            at, of_probes = moved[len(probes) :], moved[: len(probes)] + 1e-9 * _PROBES
            weights = np.column_stack([np.interp(at, of_probes, one) for one in np.eye(len(probes))])
            total = total + weights.astype(np.float32) @ self._traces[column][lot]
        return np.asarray(total)


def _frontier(costs: Floats, gains: Floats) -> list[int]:
    """Of mixes sorted by cost, those that gain more than any cheaper one, thinned where they add least."""
    best_before = np.maximum.accumulate(gains)[:-1]
    kept = [0, *(np.flatnonzero(gains[1:] > best_before + 1e-4 * abs(gains).max()) + 1).tolist()]
    while len(kept) > _MAX_CHOICES:
        cost, gain = costs[kept], gains[kept]
        missed = (gain[1:-1] - gain[:-2]) * (cost[2:] - cost[1:-1]) / (gain[1:-1] * cost[1:-1] ** 2)
        del kept[int(missed.argmin()) + 1]
    return kept
