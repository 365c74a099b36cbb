"""Costs and plans in plain words and tidy tables."""

import numpy as np
import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.scenarios.costs import CATALOGUE, PLACEHOLDER, SLIDERS, cost_basis, total_cost
from streetphys_core.scenarios.options import PER
from streetphys_core.scenarios.planning.plan import SURVIVES, Plan
from streetphys_core.scenarios.risk_rule import TOO_SMALL_PERCENT
from streetphys_core.views.palette import format_percent, title
from streetphys_core.views.words import assumed_rows
from streetphys_core.walk import quantity

_NOTABLE_SHARE = 0.1
_BASES = {
    CATALOGUE: "at your prices",
    PLACEHOLDER: "at placeholder prices",
    SLIDERS: "guessed from the sliders",
}


def format_money(amount: float, currency: str) -> str:
    return f"{amount:,.0f} {currency}" if np.isfinite(amount) else "no price"


def format_price(amount: float, currency: str = "") -> str:
    """A unit price keeps its cents, so that a reader's multiplication gives the cost."""
    return f"{amount:,.2f} {currency}".replace(".00 ", " ").strip() if np.isfinite(amount) else "–"


def basis_words(costs: pd.DataFrame) -> str:
    """For a `cost_table` whose every row has a price."""
    return _BASES[cost_basis(costs)]


def cost_words(costs: pd.DataFrame) -> str:
    """The sum of a `cost_table`, with what it rests on."""
    if costs.empty:
        return "Nothing to build."
    if np.isfinite(total := total_cost(costs)):
        return f"About {format_money(total, costs['currency'].iloc[0])}: {basis_words(costs)}."
    return f"No price for {', '.join(costs['measure'][costs['cost'].isna()].unique())}, so no total."


def format_benefit(plan: Plan, benefit: float) -> str:
    return f"{benefit:,.0f} s" if plan.brief.goal == "risk" else format_percent(benefit)


def too_small(plan: Plan) -> bool:
    return plan.brief.goal == "mean" and 0 < plan.benefit < TOO_SMALL_PERCENT


def unknown_ground_words(plan: Plan, walk: pd.DataFrame, card: ModelCard) -> str:
    """How much of a plan lies where the street is only assumed; empty if next to none does."""
    built = np.any([one.stretch.rows(walk) for one in plan.scenario.interventions], axis=0)
    share = (assumed_rows(walk, card, plan.brief.target) & built).sum() / max(built.sum(), 1)
    if share < _NOTABLE_SHARE:
        return ""
    return f"{share:.0%} of this plan lies where today's street is only assumed, so its place is a guess."


def goal_words(plan: Plan) -> str:
    """What the plan's benefit measures."""
    name = title(plan.brief.target)
    words = f"Less time in risk zones for {name}" if plan.brief.goal == "risk" else f"Gain in {name}"
    return words + ", both ways" * plan.brief.both_ways


def sturdiness_words(plan: Plan) -> str:
    """Whether the plan survives halving each effect in turn."""
    if not plan.halvings:
        if plan.brief.goal == "risk" and not plan.seconds_at_risk[0]:
            return "This route has no risk zone, so nothing is built."
        return "Nothing that this budget buys helps, so nothing is built."
    least = format_benefit(plan, min(one.benefit for one in plan.halvings))
    weak = [one.measure for one in plan.halvings if not one.survives]
    if not weak:
        return (
            f"It survives halving each effect in turn: it keeps at least {least}, "
            f"and {SURVIVES:.0%} or more of what a new plan would reach."
        )
    return (
        f"It does not survive halving the effect of {' or '.join(weak)}: another plan would then do clearly "
        f"better. At worst it keeps {least}."
    )


def left_out_words(plan: Plan) -> str:
    reasons: dict[str, list[str]] = {}
    for measure, reason in plan.left_out.items():
        reasons.setdefault(reason, []).append(measure.name)
    return " ".join(f"Left out, as {reason}: {', '.join(names)}." for reason, names in reasons.items())


def plan_words(plan: Plan) -> str:
    """The plan's outcome in a few sentences."""
    rivals = "; ".join(f"{name.lower()}: {format_benefit(plan, gain)}" for name, gain in plan.rivals.items())
    kept = ", ".join(map(str, plan.brief.keep))
    sentences = [
        f"{goal_words(plan)}: {format_benefit(plan, plan.benefit)} "
        f"for {format_money(plan.cost, plan.currency)} of a budget of {plan.brief.budget:,.0f} ({rivals}).",
        "That is too small to matter." * too_small(plan),
        sturdiness_words(plan),
        f"Not touched: {kept}." * bool(kept),
        left_out_words(plan),
    ]
    return " ".join(filter(None, sentences))


def cost_columns(costs: pd.DataFrame) -> dict[str, list[str]]:
    """A `cost_table` as it is shown to a reader."""
    rows = [dict(zip(costs.columns, row, strict=True)) for row in costs.to_numpy(object).tolist()]
    return {
        "Measure": [row["measure"] for row in rows],
        "Where": ["{from_m:,.0f}–{to_m:,.0f} m {place}".format(**row).strip() for row in rows],
        "Amount": ["{amount:,.0f} {unit}".format(**row) for row in rows],
        "Unit cost": [format_price(row["unit_cost"], row["currency"]) for row in rows],
        "Cost": [format_money(row["cost"], row["currency"]) for row in rows],
        "Price": [row["basis"] for row in rows],
    }


def tidy_costs(costs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(cost_columns(costs))


def tidy_options(options: pd.DataFrame) -> pd.DataFrame:
    """An `options_table` as it is shown to a reader."""
    rows = list(options.itertuples())
    return pd.DataFrame(
        {
            "Scenario": options["scenario"],
            quantity(rows[0].target).label: [f"{format_percent(r.change_percent)}, {r.words}" for r in rows],
            "Time in risk zones": [f"{row.risk_s_before} → {row.risk_s_after} s" for row in rows],
            "Cost": [format_money(row.cost, row.currency) for row in rows],
            f"Benefit per {format_money(PER, rows[0].currency)}": options["benefit_per_100k"].map(
                format_percent
            ),
            "Price": options["cost_basis"],
        }
    )
