from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.errors import InputError
from streetphys_core.recordings.track import reverse_walk
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.costs import cost_table, total_cost
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.options import options_table
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import plan_budget
from streetphys_core.views.budget import plan_words
from streetphys_core.walk import Stretch
from tests.scenarios.small_plans import exhaustive_benefit, small_route
from tests.streets import between, straight_street, with_gap

TREES = Measure("Trees", 100, greenery_points=20)
QUIET = Measure("Quiet", 100, spl_db=-4)
STREET = straight_street(greenery=between(200, 400, 0.0, 0.2), spl=between(200, 400, 72, 60))


def built(plan):
    return {measure.name for one in plan.scenario.interventions for measure in one.measures}


@pytest.mark.parametrize(("seed", "goal"), [(0, "mean"), (1, "mean"), (3, "risk")])
def test_within_two_percent_of_exhaustive_search(model, seed, goal):
    walk, catalogue, brief, sited = small_route(seed, model, goal=goal)
    best = exhaustive_benefit(sited, brief.budget)
    assert best > 0
    assert 0.98 * best <= plan_budget(walk, model, brief, catalogue).benefit <= best + 1e-4


@pytest.mark.parametrize("target", ["rmssd", "spl", "metres_above_65"])
def test_the_opened_scenario_gives_the_plans_own_figures(model, target):
    walk = with_gap(STREET, 90, 110)
    plan = plan_budget(walk, model, Brief(40_000, target))
    row = options_table(walk, {"plan": plan.scenario}, model, DEFAULT_CATALOGUE, target).iloc[0]
    assert row["benefit"] == pytest.approx(plan.benefit, abs=1e-3)
    assert row["cost"] == pytest.approx(plan.cost)
    assert (row["risk_s_before"], row["risk_s_after"]) == plan.seconds_at_risk
    assert (plan.curve["cost"] <= plan.curve["budget"]).all()
    assert plan.curve["benefit"].is_monotonic_increasing


def test_it_beats_treating_the_worst_stretch(model):
    plan = plan_budget(STREET, model, Brief(20_000), Catalogue((TREES, QUIET)))
    worst = Scenario((Intervention(Stretch(250, 450), measures=(TREES,)),))
    assert plan.benefit > compare(STREET, worst, model).change("rmssd").benefit
    assert plan.benefit >= plan.rivals["Worst stretch first"] > 0
    assert min(one.stretch.end - one.stretch.start for one in plan.scenario.interventions) >= 50
    assert "whether they fit is unchecked" in plan_words(plan)


def test_the_lag_keeps_it_off_the_last_metres_unless_people_walk_back(model):
    walk, catalogue = straight_street(300), Catalogue((TREES,))
    one_way = plan_budget(walk, model, Brief(20_000), catalogue)
    assert max(one.stretch.end for one in one_way.scenario.interventions) <= 250
    both = plan_budget(walk, model, Brief(20_000, both_ways=True), catalogue)
    there = compare(walk, both.scenario, model).change("rmssd").percent
    back = compare(reverse_walk(walk), both.scenario.flipped(299), model).change("rmssd").percent
    assert both.benefit == pytest.approx((there + back) / 2, abs=1e-3)
    assert both.scenario.interventions[0].stretch == Stretch(50, 250)


def test_kept_stretches_and_the_budget_hold(model):
    keep = (Stretch(150.5, 333.3), Stretch(300, 410), Stretch(590, 9000))
    plan = plan_budget(STREET, model, Brief(77_777, keep=keep))
    changed = compare(STREET, plan.scenario, model).changed_walk
    kept = np.any([stretch.rows(STREET) for stretch in keep], axis=0)
    np.testing.assert_allclose(changed[kept][["greenery", "spl"]], STREET[kept][["greenery", "spl"]])
    assert 70_000 < total_cost(cost_table(STREET, plan.scenario, DEFAULT_CATALOGUE)) <= 77_777


def test_an_assumed_effect_is_left_out_unless_asked_for(model):
    catalogue = Catalogue((TREES, Measure("Birds", 1, birdsong_share=0.9)))
    brief = Brief(5_500)
    assert built(plan_budget(STREET, model, brief, catalogue)) == {"Trees"}
    assert "Birds" in built(plan_budget(STREET, model, replace(brief, with_assumed=True), catalogue))


def test_nothing_is_gained_beyond_the_models_range(model):
    narrow = model.card.inputs["greenery"].model_copy(update={"high": 0.3})
    card = model.card.model_copy(update={"inputs": model.card.inputs | {"greenery": narrow}})
    walk = straight_street(greenery=between(0, 300, 0.35, 0.0))
    catalogue = Catalogue((replace(TREES, greenery_points=40), Measure("Wall", 200, greenery_points=10)))
    plan = plan_budget(walk, replace(model, card=card), Brief(1e6), catalogue)
    assert built(plan) == {"Trees"}
    assert plan.scenario.interventions[0].stretch.start >= 300


def test_a_close_call_is_marginal_and_a_clear_one_firm(model):
    """Draws differ in how they weigh greenery against quiet, but none prefers a dearer twin."""
    walk, brief = straight_street(greenery=0.1, spl=68.0), Brief(10_000)
    clear = plan_budget(walk, model, brief, Catalogue((TREES, replace(TREES, name="Dear", cost_per_m=150))))
    assert clear.bill()[["measure", "chosen_share", "choice"]].to_numpy().tolist() == [["Trees", 1, "firm"]]
    close = plan_budget(walk, model, brief, Catalogue((replace(TREES, greenery_points=7), QUIET)))
    assert 0 < close.works["chosen_share"].mean() < 1


@pytest.mark.parametrize(
    ("walk", "brief"), [(STREET, Brief(5)), (straight_street(greenery=0.5), Brief(1e6, goal="risk"))]
)
def test_nothing_is_built_where_nothing_helps(model, walk, brief):
    plan = plan_budget(walk, model, brief)
    assert (plan.scenario.interventions, plan.cost) == ((), 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": float("nan")}, "above 0"),
        ({"target": "pulse"}, "does not predict pulse"),
        ({"keep": (Stretch(0, 600),)}, "whole route"),
        ({"keep": (Stretch(700, 800),)}, "not on this route"),
        ({"step_m": 1}, "longer step"),
    ],
)
def test_a_brief_that_cannot_be_met_names_the_cause(model, options, cause):
    with pytest.raises(InputError, match=cause):
        plan_budget(STREET, model, Brief(**{"budget": 1000} | options))
