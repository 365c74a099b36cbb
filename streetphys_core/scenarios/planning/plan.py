"""A plan for a budget, with what more money would buy and how well it holds up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.notebook import tables_html
from streetphys_core.response.model import ResponseModel
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.outcomes import Outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.search import Search, Site, Surrogate, best_within
from streetphys_core.scenarios.zones import risk_is_known
from streetphys_core.street import Street, walk_of
from streetphys_core.walk import Mask, Stretch, metres

_MIXES = 5

SURVIVES = 0.9
"""A plan survives a halving if it keeps this share of what a plan made for that case achieves."""

_BUDGETS = np.array([1, 2, 3, 4, 6, 8, 10, 12, 14, 16]) / 8


@dataclass(frozen=True)
class Halving:
    """The plan's benefit if one measure had half its effect, and that of the best plan for that case."""

    measure: str
    benefit: float
    best_benefit: float

    @property
    def survives(self) -> bool:
        return self.benefit > 0 and self.benefit >= SURVIVES * self.best_benefit


@dataclass(frozen=True, eq=False)
class Plan:
    """Benefits are as `Change.benefit` states them, or seconds at risk saved; for both ways, the average."""

    brief: Brief
    outcome: Outcome
    scenario: Scenario
    cost: float
    currency: str
    benefit: float
    seconds_at_risk: tuple[float, float]
    """Before and after; NaN where that is not known."""
    curve: pd.DataFrame
    """`budget`, and the `cost` and `benefit` of the best plan found for it."""
    rivals: dict[str, float]
    halvings: tuple[Halving, ...]
    left_out: dict[Measure, str]
    model_label: str

    def _repr_html_(self) -> str:
        rows = [
            {"stretch": str(one.stretch), "build": one.description} for one in self.scenario.interventions
        ]
        change = (
            f"{self.outcome.change_text((self.outcome.better or 1) * self.benefit)} in {self.brief.target}"
        )
        gain = change if self.brief.goal == "mean" else f"{self.benefit:.0f} s less at risk"
        title = f"{self.cost:,.0f} {self.currency} for {gain}"
        return tables_html({title: pd.DataFrame(rows)}, self.model_label)


def plan_budget(
    street: Street | pd.DataFrame,
    model: ResponseModel,
    brief: Brief,
    catalogue: Catalogue = DEFAULT_CATALOGUE,
    *,
    levels: Mapping[str, float] | None = None,
) -> Plan:
    """Choose what to build where. Every figure of the result comes from the outcome itself."""
    brief.sign(model.card)
    left_out = brief.left_out(catalogue, model.card)
    measures = [measure for measure in catalogue.measures if measure not in left_out]
    if not measures:
        raise InputError(
            f"No measure in the catalogue has an effect on {brief.target} that this model has evidence for. "
            "Choose another target or model, or count on assumed effects."
        )
    walk = walk_of(street, model.card)
    site = Site(street, model, brief, levels)
    surrogate, budgets = Surrogate(site, measures), brief.budget * _BUDGETS
    search = Search(surrogate, measures, budgets[-1])
    swept = search.sweep(budgets)
    own = Search(surrogate, measures, brief.budget)
    refined, _ = own.refine(own.sweep(brief.budget * np.array([1, 0.95, 0.9, 0.8])), brief.budget, rounds=5)

    rivals = _rival_layouts(site, measures)
    layouts = np.vstack([refined[None], refined[None] & False, search.layouts(swept), *rivals.values()])
    curves, costs = site.predict(layouts, measures), site.cost(layouts, measures)
    benefits = site.benefit(curves)
    budgets = np.r_[0, budgets]
    best = [best_within(benefits, costs, budget) for budget in budgets]
    chosen = best_within(benefits, costs, brief.budget)
    of_rivals = benefits[2 + len(swept) :].reshape(len(rivals), -1).max(axis=1)
    at_risk = site.seconds_at_risk(site.today), site.seconds_at_risk(curves[chosen])
    return Plan(
        brief,
        site.outcome,
        replace(_scenario(layouts[chosen], site.lots, measures), brief=brief),
        float(costs[chosen]),
        catalogue.currency,
        float(benefits[chosen]),
        at_risk if risk_is_known(walk, model.card, brief.target, at_risk[0]) else (np.nan, np.nan),
        pd.DataFrame({"budget": budgets, "cost": costs[best], "benefit": benefits[best]}),
        dict(zip(rivals, of_rivals.tolist(), strict=True)),
        tuple(
            _halved(surrogate, layouts[chosen], measures, at)
            for at in np.flatnonzero(layouts[chosen].any(0)).tolist()
        ),
        left_out,
        model.card.label,
    )


def usual_budget(walk: pd.DataFrame, catalogue: Catalogue) -> float:
    """A round sum to start from: about what two middling measures cost along the whole route."""
    return float(f"{2 * np.median([one.cost_per_m for one in catalogue.measures]) * metres(walk)[-1]:.1g}")


def _rival_layouts(site: Site, measures: Sequence[Measure]) -> dict[str, Mask]:
    """Two rules of thumb to hold a plan against, each with its best mixes of measures within the budget.

    One builds on evenly spaced lots, and the other on the worst ones.
    """
    lots, single = len(site.lots), np.eye(len(measures), dtype=bool)
    everywhere = single[:, None].repeat(lots, axis=1)
    scores = site.sign * site.outcome.scores(site.today)
    gains = (site.sign * site.outcome.scores(site.predict(everywhere, measures)) - scores)[
        :, site.known
    ].mean(1)
    by_value = single[np.argsort(-gains / site.cost(everywhere, measures))]
    mixes = np.vstack([np.logical_or.accumulate(by_value), by_value[1:_MIXES]])
    today = np.where(site.known[0], scores[0], 0) @ site.rows.T
    counts = (site.rows & site.known[0]).sum(axis=1)
    worst = np.argsort(np.divide(today, counts, out=np.full(lots, np.inf), where=counts > 0))
    rank, index = np.argsort(worst), np.arange(lots)
    taken = np.arange(lots + 1)[:, None]
    patterns = {
        "Spending evenly": np.floor((index + 1) * taken / lots + 0.5) > np.floor(index * taken / lots + 0.5),
        "Worst stretch first": rank < taken,
    }

    def most_lots(pattern: Mask, mix: Mask) -> Mask:
        layouts = pattern[:, :, None] & mix
        return np.asarray(layouts[site.cost(layouts, measures) <= site.brief.budget][-1])

    return {name: np.array([most_lots(pattern, mix) for mix in mixes]) for name, pattern in patterns.items()}


def _halved(surrogate: Surrogate, layout: Mask, measures: Sequence[Measure], index: int) -> Halving:
    site, full = surrogate.site, measures[index]
    weaker = [full.halved() if measure is full else measure for measure in measures]
    benefit = float(site.benefit(site.predict(layout[None], weaker))[0])
    search = Search(surrogate, weaker, site.brief.budget)
    _, best = search.refine(search.sweep(np.array([site.brief.budget])), site.brief.budget, rounds=0)
    return Halving(full.name, benefit, max(best, benefit))


def _scenario(layout: Mask, lots: Sequence[Stretch], measures: Sequence[Measure]) -> Scenario:
    """One intervention for each unbroken length of a measure; measures on the same length share one."""
    built: dict[Stretch, list[Measure]] = {}
    for measure, stands in zip(measures, layout.T, strict=True):
        lengths: list[Stretch] = []
        for lot in (lot for lot, here in zip(lots, stands, strict=True) if here):
            joins = lengths and lengths[-1].end == lot.start
            lengths.append(Stretch(lengths.pop().start, lot.end) if joins else lot)
        for length in lengths:
            built.setdefault(length, []).append(measure)
    in_order = sorted(built, key=lambda stretch: (stretch.start, stretch.end))
    return Scenario(tuple(Intervention(stretch, measures=tuple(built[stretch])) for stretch in in_order))
