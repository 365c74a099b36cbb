"""Finding good layouts: a sweep along the route on the sketch, then small exchanges on the model itself."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from streetphys_core.geo import Floats
from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.planning.sketch import Choices, Sketch
from streetphys_core.walk import Mask

Picks = NDArray[np.intp]
"""For each lot, the number of its choice."""

_BANDS = 40
_EXCHANGES = 16
_FAINT = 0.002


class Search:
    """The search for one set of measures, for budgets up to `most`."""

    def __init__(self, sketch: Sketch, measures: Sequence[Measure], most: float) -> None:
        self.sketch, self.measures = sketch, measures
        self.choices: list[Choices] = sketch.choices(measures, most)
        self._most = min(most, sum(lot.costs[-1] for lot in self.choices)) or most

    def layouts(self, picks: Picks) -> Mask:
        return np.stack([lot.mixes[picks[..., at]] for at, lot in enumerate(self.choices)], axis=-2)

    def sweep(self, budgets: Floats) -> Picks:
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
            before = self.sketch.worth(here := traces[:, near], near)
            after = self.sketch.worth(here[parent] + lot.traces[:, near][pick], near)
            costs = costs[parent] + lot.costs[pick]
            values = (values - before[0])[parent] + after[0]
            guides = (guides - before[1])[parent] + after[1]
            for number, budget in enumerate(budgets):
                top = (
                    best_within(np.r_[best_values[number], values], np.r_[best_costs[number], costs], budget)
                    - 1
                )
                if top >= 0:
                    best[number], best_values[number], best_costs[number] = (
                        picks[parent[top]],
                        values[top],
                        costs[top],
                    )
                    best[number, at] = pick[top]
            group = np.ceil(costs / self._most * _BANDS) * len(lot.costs) + pick
            order = np.lexsort((-guides / np.maximum(costs, 1e-9), group))
            kept = order[np.diff(group[order], prepend=-1) > 0]
            picks, traces = picks[parent[kept]], traces[parent[kept]] + lot.traces[pick[kept]]
            picks[:, at], costs, values, guides = pick[kept], costs[kept], values[kept], guides[kept]
        return best

    def refine(self, tried: Picks, budget: float, *, rounds: int) -> tuple[Mask, float]:
        """The best layout and its benefit on the model, starting from the best of `tried`."""
        site = self.sketch.site
        for left in range(rounds, -1, -1):
            layouts = self.layouts(tried)
            curves, costs = site.predict(layouts, self.measures), site.cost(layouts, self.measures)
            benefits = site.benefit(curves)
            top = best_within(benefits, costs, budget)
            if not left or (top == 0 and left < rounds):
                break
            trace = self.sketch.trace_of(curves[[top]])[0]
            tried = np.vstack([tried[top], self._exchanges(tried[top], trace, budget - costs[top])])
        return layouts[top], float(benefits[top])

    def _exchanges(self, picks: Picks, trace: Floats, spare: float) -> Picks:
        """The most promising changes of one or two lots that the spare money covers."""
        lots = np.concatenate([np.full(len(lot.costs), at) for at, lot in enumerate(self.choices)])
        to = np.concatenate([np.arange(len(lot.costs)) for lot in self.choices])
        pairs = list(zip(self.choices, picks, strict=True))
        extra = np.concatenate([lot.costs - lot.costs[now] for lot, now in pairs])
        steps = np.concatenate([lot.traces - lot.traces[now] for lot, now in pairs])
        moves = to != picks[lots]
        moves[picks[0]] = True  # One move that changes nothing lets any other stand alone.
        lots, to, extra, steps = lots[moves], to[moves], extra[moves], steps[moves]
        alone = self.sketch.worth(trace + steps)[1]
        apart = (lots[:, None] < lots) | (np.outer(lots == 0, lots == 0) & (to == picks[0])[:, None])
        first, second = np.nonzero(apart & (extra[:, None] + extra <= spare))
        likely = np.argsort(-(alone[first] + alone[second]))[: 100 * _EXCHANGES]
        first, second = first[likely], second[likely]
        together = self.sketch.worth(trace + steps[first] + steps[second])[0]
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
