"""Scenarios side by side, on benefit, cost and benefit per cost."""

from collections.abc import Mapping
from datetime import datetime

import numpy as np
import pandas as pd

from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction, predict
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.costs import cost_basis, cost_table, total_cost
from streetphys_core.scenarios.interventions import OUTDATED, Scenario
from streetphys_core.scenarios.measures import Catalogue
from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.scenarios.zones import risk_is_known, seconds_at_risk
from streetphys_core.street import Street, has_map

PER = 100_000
"""Benefit per cost is stated for this much money."""


def judge(
    street: Street | pd.DataFrame,
    scenario: Scenario,
    model: ResponseModel,
    catalogue: Catalogue,
    *,
    today: Prediction | None = None,
    at: datetime | None = None,
) -> Comparison:
    """`compare` for a saved scenario: with today's catalogue, and without the levers that are off here."""
    usable = scenario.in_catalogue(catalogue).limited_to(model.inputs, mapped=has_map(street))
    return compare(street, usable, model, today=today, at=at)


def options_table(
    street: Street | pd.DataFrame,
    scenarios: Mapping[str, Scenario],
    model: ResponseModel,
    catalogue: Catalogue,
    target: str,
    *,
    rule: RiskRule = USUAL_RULE,
    today: Prediction | None = None,
) -> pd.DataFrame:
    """One row for each named scenario. `target` is any outcome.

    The `verdict` is for the scenario's own stretches. `change` and `benefit` are for the whole route, and
    the benefit is positive if better, and in percent where the outcome changes in percent.
    """
    today = predict(street, model) if today is None else today
    return pd.DataFrame(
        option_row(
            name,
            judge(street, scenario, model, catalogue, today=today),
            cost_table(street, scenario, catalogue),
            target,
            catalogue.currency,
            rule,
        )
        for name, scenario in scenarios.items()
    )


def option_row(
    name: str, comparison: Comparison, costs: pd.DataFrame, target: str, currency: str, rule: RiskRule
) -> dict[str, object]:
    verdict, cost = comparison.verdict(target), total_cost(costs)
    change, here, benefit = verdict.route, verdict.here, verdict.route.benefit
    before, after = seconds_at_risk(comparison, target, rule)
    known = target in comparison.outcomes and risk_is_known(
        comparison.walk, comparison.model.card, target, before
    )
    return {
        "scenario": name,
        "target": target,
        "verdict": verdict.words,
        "helps": verdict.helps,
        "reasons": verdict.reasons,
        "stretch_change": f"{here.text} ({here.range_text})" if here.range_text else here.text,
        "change": change.change,
        "change_low": change.low,
        "change_high": change.high,
        "unit": change.outcome.unit,
        "change_percent": change.percent,
        "words": change.words,
        "benefit": benefit,
        "risk_s_before": before if known else np.nan,
        "risk_s_after": after if known else np.nan,
        "cost": cost,
        "currency": currency,
        "cost_basis": cost_basis(costs),
        "benefit_per_100k": benefit / cost * PER if cost > 0 else np.nan,
        "model_label": comparison.model.card.label,
        "design": OUTDATED if comparison.scenario.outdated else "",
    }
