"""Choosing a mix of measures for each lot, within a budget.

With the other lots held as they are, each mix on a lot has a gain of its own, and the choice is a knapsack
problem. Lots do affect each other, so it is solved again and again, around the best choice so far.
"""

import numpy as np

from streetphys_core.geo import Floats
from streetphys_core.scenarios.planning.site import Picks, Site

_CORE = 40
"""So many lots are chosen exactly. In a larger site, the rest are settled by their gain for the money."""
_STATES = 200
_CREDIT = 0.5
_TIE = 0.01
_WHOLE_ROUNDS = 4
_SLACK = 1 + 1e-12


def best_picks(site: Site, budget: float, rounds: int, *, start: Picks | None = None, draw: int = 0) -> Picks:
    """The cheapest of the best choices found. The first rounds choose all lots anew, and the rest a few."""
    random, lots = np.random.default_rng(0), len(site.costs)
    best = last = np.zeros(lots, np.intp) if start is None else start
    if site.cost(best) > budget * _SLACK:
        best = np.zeros(lots, np.intp)
    record = site.worth(best, draw), -site.cost(best)
    usable = np.isfinite(site.costs)
    fullest, open_lots = np.where(usable, site.costs, 0).argmax(axis=1), usable.sum(axis=1) > 1
    # Under another draw, a work is not given up for one elsewhere that is merely as good.
    favour = 1 + _TIE * (site.mixes[best] @ site.mixes.T) * bool(draw)
    for number in range(rounds):
        free, around, credit = open_lots, fullest if number == 2 else last, _CREDIT
        if number >= _WHOLE_ROUNDS:
            free = open_lots & (random.random(lots) < random.uniform(0.2, 0.9))
            drawn = (random.random(usable.shape) * usable).argmax(axis=1)
            around = np.where(free, [best, 0 * best, best, drawn, last][number % 5], best)
            credit = random.choice([0, _CREDIT])
        last = np.where(free, 0, best)
        gains = site.gains(around, draw, credit) * favour
        last[free] = knapsack(site.costs[free], gains[free], budget - site.cost(last))
        worth, cost = site.worth(last, draw), site.cost(last)
        if worth > record[0] + 1e-9 * abs(record[0]) or (worth >= record[0] and -cost > record[1]):
            best, record = last, (worth, -cost)
    return best


def worst_first(site: Site, budget: float) -> Picks:
    """The rule of thumb: treat each place in turn from the worst, with the package that then does best."""
    order, empty = np.argsort(site.ground.lots["rank"], kind="stable"), np.zeros(len(site.costs), np.intp)
    gains = site.gains(empty, credit=_CREDIT)
    alone = np.flatnonzero(site.mixes.sum(axis=1) == 1)
    value = gains[:, alone].sum(axis=0) / np.nan_to_num(site.costs[:, alone], posinf=0).sum(axis=0).clip(1e-9)
    by_value, tried = site.mixes[alone[np.argsort(-value)]], []
    for package in (*np.logical_or.accumulate(by_value), *by_value[1:]):
        picks = np.where((site.mixes <= package).all(axis=1), gains, 0).argmax(axis=1)
        picks[order[site.costs[order, picks[order]].cumsum() > budget * _SLACK]] = 0
        tried.append(picks)
    return np.asarray(max(tried, key=site.worth))


def knapsack(costs: Floats, gains: Floats, budget: float) -> Picks:
    """One column for each row, with the most gain for the budget. Column 0 costs and gains nothing."""
    budget, rows = max(budget, 0) * _SLACK, np.arange(len(costs))
    useful = (costs <= budget) & (gains > 0)
    useful[:, 0] = True
    costs, gains = np.where(useful, costs, 0), np.where(useful, gains, -np.inf)
    picks, core = np.zeros(len(costs), np.intp), np.flatnonzero(useful.sum(axis=1) > 1)
    if len(core) > _CORE:
        rate = _going_rate(costs[core], gains[core], budget)
        net = gains - rate * costs
        picks, (second, first) = net.argmax(axis=1), np.sort(net[core], axis=1)[:, -2:].T
        core = core[np.argsort(first - second)[:_CORE]]
        picks[core] = 0
    left = budget - costs[rows, picks].sum()

    spent, gained, steps = np.zeros(1), np.zeros(1), []
    for row in core:
        columns = _frontier(costs[row], gains[row])
        spent, gained = (
            (spent[:, None] + costs[row, columns]).ravel(),
            (gained[:, None] + gains[row, columns]).ravel(),
        )
        kept = _frontier(spent, np.where(spent <= left, gained, -np.inf))
        if len(kept) > _STATES:
            kept = kept[np.linspace(0, len(kept) - 1, _STATES).round().astype(int)]
        spent, gained = spent[kept], gained[kept]
        steps.append((row, kept // len(columns), columns[kept % len(columns)]))
    state = len(spent) - 1
    for row, earlier, column in reversed(steps):
        picks[row], state = column[state], earlier[state]
    return picks


def _going_rate(costs: Floats, gains: Floats, budget: float) -> float:
    """The least gain for each unit of money at which all that pays stays within the budget."""
    rates = np.divide(gains, costs, out=np.zeros(costs.shape), where=costs > 0)
    low, high = 0.0, 2 * rates.max()
    for _ in range(30):
        rate = (low + high) / 2
        spent = np.take_along_axis(costs, (gains - rate * costs).argmax(axis=1)[:, None], 1).sum()
        low, high = (rate, high) if spent > budget else (low, rate)
    return float(high)


def _frontier(costs: Floats, gains: Floats) -> Picks:
    """Those that gain more than any cheaper one, the cheapest first."""
    order = np.lexsort((-gains, costs))
    best_before = np.maximum.accumulate(np.append(-np.inf, gains[order][:-1]))
    return order[gains[order] > best_before]
