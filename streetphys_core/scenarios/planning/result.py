"""A plan for a budget: its works, what more money would buy, and how firmly each work is chosen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.cards import ModelCard
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.notebook import tables_html
from streetphys_core.scenarios.costs import priced
from streetphys_core.scenarios.interventions import AGES, Scenario
from streetphys_core.scenarios.measures import Catalogue, Measure
from streetphys_core.scenarios.outcomes import Outcome, outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.goal import Limit
from streetphys_core.scenarios.planning.search import best_picks, worst_first
from streetphys_core.scenarios.planning.site import Picks, Site
from streetphys_core.walk import Mask

FIRM, MARGINAL = "firm", "marginal"
"""Whether a work is chosen under most draws from the range of the evidence."""

_BUDGETS = np.array([1, 2, 4, 6, 8, 12, 16]) / 8
_EFFORT = 1_500_000
"""The search's rounds times the site's size."""
_ROUNDS = (6, 80)
_CORRECTIONS = 3


@dataclass(frozen=True, eq=False)
class Judged:
    """What the street model and the outcome itself make of some works."""

    benefit: float = 0.0
    range: tuple[float, float] = (np.nan, np.nan)
    """A 90% interval."""
    seconds_at_risk: tuple[float, float] = (np.nan, np.nan)
    """On a route, before and after; NaN where that is not known."""
    reached: tuple[float, float] = (np.nan, np.nan)
    """In an area, the share of all walking that passes the works, and the benefit there."""
    progress: Floats | None = None
    """At the places of a `Limit`."""


Judge = Callable[[Mask, Sequence[float]], list[Judged]]
"""From (lots, measures) of what is built, to the result at each of some ages of its trees."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Benefits are as `Change.benefit` states them, or seconds at risk saved; for both ways, the average."""

    brief: Brief
    outcome: Outcome
    catalogue: Catalogue
    works: gpd.GeoDataFrame
    """A line for each lot and measure, priced as in a `cost_table`, with the share of draws choosing it."""
    judged: Judged
    by_age: dict[float, float]
    """The benefit at some years after planting; empty for a plan with no trees."""
    curve: pd.DataFrame
    """`budget`, and the `cost` and `benefit` of the best plan found for it."""
    rivals: dict[str, float]
    """The benefit of a rule of thumb. Like the curve, it is the search's figure, scaled to the plan's."""
    draws: int
    ruled_out: pd.DataFrame
    """`street`, `measure`, `reason` and `length_m`."""
    left_out: dict[Measure, str]
    fit_checked: bool
    least_cost: float
    """Of any work that fits; infinite if none does."""
    model_label: str
    scenario: Scenario = field(default_factory=Scenario)
    """On a route, the plan as a scenario, which gives the same figures."""

    @property
    def benefit(self) -> float:
        return self.judged.benefit

    @property
    def seconds_at_risk(self) -> tuple[float, float]:
        return self.judged.seconds_at_risk

    @property
    def cost(self) -> float:
        return float(self.works["cost"].sum())

    @property
    def upkeep(self) -> float:
        """For a year; NaN if that of any work is not known."""
        return float(self.works["upkeep"].sum(skipna=False))

    @property
    def currency(self) -> str:
        return self.catalogue.currency

    def bill(self, *, lines: bool = True) -> pd.DataFrame:
        """The bill of quantities: a row for each street and measure, the dearest street first.

        `chosen_share` is the share of the draws that choose it, and `choice` says whether that is most.
        With its `lines`, it is a GeoDataFrame.
        """
        works = self.works.assign(chosen_share=self.works["chosen_share"] * self.works["amount"])
        grouped = works.groupby(["street", "measure"], sort=False)
        summed = ["amount", "cost", "upkeep", "chosen_share"]
        bill = grouped[list(works.columns.drop(["street", "measure", "geometry"]))].first()
        bill[summed] = grouped[summed].sum(min_count=1)
        bill["chosen_share"] /= bill["amount"]
        bill["choice"] = np.select(
            [bill["chosen_share"] > 0.5, bill["chosen_share"] <= 0.5], [FIRM, MARGINAL], ""
        )
        bill = bill.reset_index().assign(model_label=self.model_label)
        if lines:
            shapes = [_joined(own.to_numpy()) for _, own in grouped["geometry"]]
            bill = gpd.GeoDataFrame(bill, geometry=shapes, crs=WGS84)
        order = np.argsort(-bill.groupby("street")["cost"].transform("sum").to_numpy(), kind="stable")
        return bill.iloc[order].reset_index(drop=True)

    def _repr_html_(self) -> str:
        change = self.outcome.change_text((self.outcome.better or 1) * self.benefit)
        gain = (
            f"{change} in {self.brief.target}"
            if self.brief.goal == "mean"
            else f"{self.benefit:.0f} s less at risk"
        )
        shown = self.bill(lines=False)[["street", "measure", "amount", "cost", "upkeep", "choice"]].round()
        return tables_html({f"{self.cost:,.0f} {self.currency} for {gain}": shown}, self.model_label)


def useful_measures(brief: Brief, catalogue: Catalogue, card: ModelCard) -> list[Measure]:
    brief.sign(card)
    left_out = brief.left_out(catalogue, card)
    if len(left_out) == len(catalogue.measures):
        raise InputError(
            f"No measure in the catalogue has an effect on {brief.target} that this model has evidence for. "
            "Choose another target or model, or count on assumed effects."
        )
    return [measure for measure in catalogue.measures if measure not in left_out]


def spend(
    site: Site, judge: Judge, brief: Brief, catalogue: Catalogue, card: ModelCard, rival: str
) -> tuple[Plan, Mask]:
    """The plan for a site, and (lots, measures) of what it builds. `rival` names the rule of thumb."""
    rounds = int(np.clip(_EFFORT / site.size, *_ROUNDS))
    by_rule = worst_first(site, brief.budget)
    picks = best_picks(site, brief.budget, rounds, start=by_rule)
    if isinstance(site.goal, Limit):
        picks = _corrected(site, site.goal, judge, picks, brief, rounds)
    built = site.mixes[picks]
    grows = (built @ [measure.grows for measure in site.measures]).any()
    ages = sorted({brief.years, *(AGES if grows else ())})
    by_age = dict(zip(ages, judge(built, ages), strict=True))
    judged, few = by_age[brief.years], max(rounds // 8, 1)

    def benefit(of: Picks) -> float:
        return site.goal.benefit(site.worth(of))

    scale = judged.benefit / benefit(picks) if benefit(picks) > 0 else 1.0
    budgets, found = np.append(0, brief.budget * _BUDGETS), [np.zeros_like(picks)]
    for budget in budgets[1:]:
        found.append(picks if budget == brief.budget else best_picks(site, budget, few, start=found[-1]))
    benefits = scale * np.array([benefit(one) for one in found])
    benefits = np.where(budgets < brief.budget, np.minimum(benefits, judged.benefit), benefits)

    draws = range(1, site.response.draws + 1)
    chosen = [site.mixes[best_picks(site, brief.budget, few, start=picks, draw=draw)] for draw in draws]
    shares = np.asarray(np.mean(chosen, axis=0) if chosen else built * np.nan, dtype=float)
    plan = Plan(
        brief,
        outcome(brief.target, card),
        catalogue,
        _works(site, built, shares, catalogue),
        judged,
        {years: one.benefit for years, one in by_age.items()} if grows else {},
        pd.DataFrame({"budget": budgets, "cost": list(map(site.cost, found)), "benefit": benefits}),
        {rival: min(scale * benefit(by_rule), judged.benefit)},
        len(draws),
        _ruled_out(site),
        brief.left_out(catalogue, card),
        site.ground.mapped is not None,
        float(site.costs[:, 1:].min()),
        card.label,
    )
    return plan, built


def _corrected(site: Site, goal: Limit, judge: Judge, picks: Picks, brief: Brief, rounds: int) -> Picks:
    """A plan for a limit buys just enough, so the search is told by how much it was out, and runs again."""
    needed, tried = goal.needed, []
    for left in reversed(range(_CORRECTIONS)):
        judged = judge(site.mixes[picks], [brief.years])[0]
        tried.append((judged.benefit, -site.cost(picks), picks))
        if left and judged.progress is not None:
            goal.needed = needed + goal.progress @ site.changes(picks) - judged.progress
            picks = best_picks(site, brief.budget, rounds // 2, start=picks)
    goal.needed = needed
    return max([*tried, (0.0, 0.0, np.zeros_like(picks))], key=lambda one: one[:2])[2]


def _works(site: Site, built: Mask, shares: Floats, catalogue: Catalogue) -> gpd.GeoDataFrame:
    lot, index = np.nonzero(built)
    lots = site.ground.lots.iloc[lot]
    rows = [
        {"street": street} | priced(site.measures[at], length_m, catalogue)
        for at, street, length_m in zip(index.tolist(), lots["street"], lots["length_m"], strict=True)
    ]
    columns = ["street", "measure", "amount", "unit", "unit_cost", "cost", "currency", "basis", "upkeep"]
    table = pd.DataFrame(rows, columns=[*columns, "upkeep_basis"]).assign(chosen_share=shares[lot, index])
    table = table.astype(dict.fromkeys(("amount", "unit_cost", "cost", "upkeep"), float))
    return gpd.GeoDataFrame(table, geometry=lots.geometry.to_numpy(), crs=WGS84)


def _ruled_out(site: Site) -> pd.DataFrame:
    lot, index = np.nonzero(site.suited & ~site.fits)
    lots, names = site.ground.lots, np.array([measure.name for measure in site.measures])
    rows = {
        "street": lots["street"].to_numpy()[lot],
        "measure": names[index],
        "reason": site.reasons[lot, index],
    }
    table = pd.DataFrame(rows | {"length_m": lots["length_m"].to_numpy()[lot]})
    return table.groupby(list(rows), sort=False, as_index=False).sum()


def _joined(lines: np.ndarray) -> shapely.Geometry | None:
    parts = shapely.get_parts(lines)
    return shapely.line_merge(shapely.multilinestrings(parts)) if len(parts) else None
