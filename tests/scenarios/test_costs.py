from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.scenarios.costs import cost_basis, cost_table, total_cost
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.options import options_table
from streetphys_core.walk import Stretch
from tests.streets import straight_street

WALK = straight_street()
TREES, WALL = (
    Measure("Trees", 100, "EUR", greenery_points=10),
    Measure("Wall", 900, "EUR", greenery_points=10),
)
OURS = Catalogue((TREES, WALL))


def building(measure, *ends):
    return Scenario(tuple(Intervention(Stretch(*pair), measures=(measure,)) for pair in ends))


def test_only_metres_on_the_route_are_paid_for_and_only_once():
    scenario = building(TREES, (0, 200), (100, 300), (550, 9000))
    assert list(cost_table(WALK, scenario, OURS)["cost"]) == [20_000, 10_000, 5_000]
    assert total_cost(cost_table(WALK, scenario.flipped(599), OURS)) == 35_000


def test_a_saved_scenario_follows_the_catalogue(model):
    dearer = Catalogue((replace(TREES, cost_per_m=200, greenery_points=20),))
    old, new = (
        options_table(WALK, {"A": building(TREES, (100, 300))}, model, one, "rmssd").iloc[0]
        for one in (OURS, dearer)
    )
    assert (old["cost"], new["cost"]) == (20_000, 40_000)
    assert new["benefit_percent"] == pytest.approx(2 * old["benefit_percent"], rel=0.1)
    assert old["benefit_per_100k"] == pytest.approx(5 * old["benefit_percent"])


def test_sliders_are_priced_by_the_best_value_first():
    # On a street that is half green, the trees add 5 points and the wall 4.5 more.
    scenario = Scenario.single(start_s=0, end_s=100, greenery_points=7.25)
    costs = cost_table(straight_street(greenery=0.5), scenario, OURS)
    assert total_cost(costs) == pytest.approx(100 * 100 + 50 * 900)
    assert cost_basis(costs) == "guessed from sliders"


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario.single(greenery_points=30),
        Scenario.single(greenery_points=-5),
        building(DEFAULT_CATALOGUE.measures[0], (0, 100)),
    ],
    ids=["more than is offered", "a loss", "another currency"],
)
def test_what_cannot_be_priced_has_no_total(scenario):
    assert np.isnan(total_cost(cost_table(WALK, scenario, OURS)))
