"""Plans on maps: what is built where, what is ruled out and why, and what is paid for."""

from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.sample.routes import sample_extract, sample_walk
from streetphys_core.scenarios.changed import changed_walk, street_remarks
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.costs import cost_table, read_scenario, total_cost, write_scenario
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import plan_budget, usual_budget
from streetphys_core.street import Street
from streetphys_core.walk import Stretch
from tests.places.town import area, street, town, walk_along, way

TREES, CALMING = map(DEFAULT_CATALOGUE.named, ("Street trees", "Traffic calming"))
BOTH = Catalogue((TREES, CALMING))
HOUSES = [area(x, y, x + 19, y + 30, building="yes") for x in range(-400, 400, 20) for y in (-45, 15)]
ROAD = street("primary", lanes="2", maxspeed="50", name="High Street")


def built(measure, start, end):
    return Scenario((Intervention(Stretch(start, end), measures=(measure,)),))


def metres_with(plan, measure):
    own = [one.stretch for one in plan.scenario.interventions if measure in one.measures]
    return {metre for one in own for metre in range(int(one.start), int(one.end))}


@pytest.fixture(scope="module")
def obstacle_course():
    """100 m of each kind of place, from x = -400."""
    kinds = [{}, {"highway": "steps"}, {"tunnel": "yes"}, {"bridge": "yes"}, {}, {}, {}, {}]
    paths = [
        way((x, -8), (x + 100, -8), **{"highway": "footway"} | tags)
        for x, tags in zip(range(-400, 400, 100), kinds, strict=True)
    ]
    row = [way((x, -6), natural="tree") for x in range(5, 100, 10)]
    narrow = area(100, -14, 200, -8.5, building="yes")
    roads = [
        way((-450, 0), (100, 0), highway="primary", lanes="2", maxspeed="50", name="High Street"),
        way((100, 0), (200, 0), highway="primary", lanes="4", maxspeed="50", name="High Street"),
        way((200, 0), (300, 0), highway="primary", lanes="2", maxspeed="30", name="Slow Street"),
    ]
    extract = town(*HOUSES, *paths, *row, narrow, *roads, area(300, -14, 400, 14, leisure="park"))
    return Street.make(walk_along((-400, -8), (399, -8)), name="Course", extract=extract)


def test_a_quay_that_stands_over_water_is_a_bridge(model):
    quay = way((-100, -8), (100, -8), highway="footway", name="Quay")
    extract = town(*HOUSES, ROAD, quay, area(-120, -13, 120, -6, natural="water"))
    over = Street.make(walk_along((-100, -8), (100, -8)), name="Quay", extract=extract)
    plan = plan_budget(over, model, Brief(50_000), Catalogue((TREES,)))
    assert plan.works.empty
    assert set(plan.ruled_out["reason"]) == {"it is on a bridge"}


@pytest.fixture(scope="module")
def out_and_back():
    """Up one pavement and down the other, and then up the first again."""
    walk = walk_along((-150, -8), (150, -8), (150, 8), (-150, 8), (-150, -8), (150, -8))
    return Street.make(walk, name="Loop", extract=town(ROAD, *HOUSES))


def test_even_endless_money_builds_only_what_fits_and_says_why(obstacle_course, model):
    plan = plan_budget(obstacle_course, model, Brief(1e7), BOTH)
    middles = np.arange(50, 800, 100)
    assert [m in metres_with(plan, TREES) for m in middles] == [1, 0, 0, 0, 0, 0, 1, 0]
    assert [m in metres_with(plan, CALMING) for m in middles] == [1, 0, 0, 1, 1, 1, 0, 0]
    assert not metres_with(plan, TREES) & set(range(101, 399))
    why = plan.ruled_out.groupby("measure")["reason"].agg(" ".join)
    for words in ("steps", "tunnel", "bridge", "trees stand", "too little room", "park"):
        assert words in why["Street trees"]
    assert all(words in why["Traffic calming"] for words in ("no road with traffic", "under 1 dB"))
    assert plan.works["amount"].min() >= 50


def test_a_user_can_change_where_a_measure_fits(obstacle_course, model):
    tubs = replace(TREES, fit="Bridges", room_m=0)
    plan = plan_budget(obstacle_course, model, Brief(1e7), Catalogue((tubs,)))
    assert len(metres_with(plan, tubs) ^ set(range(300, 400))) <= 2


def test_a_scenario_is_built_as_asked_but_not_on_steps(obstacle_course):
    wall, scenario = Measure("Wall", 1, greenery_points=10), built(TREES, 0, 400)
    assert total_cost(cost_table(obstacle_course, scenario, BOTH)) == pytest.approx(200 * 150, rel=0.02)
    assert street_remarks(obstacle_course, scenario) == [
        "Street trees may not suit High Street: it is on steps."
    ]
    greener = (
        changed_walk(obstacle_course, built(wall, 0, 400))["greenery"] - obstacle_course.walk["greenery"]
    )
    assert (greener[[50, 150, 250, 350]] > 0).tolist() == [True, False, False, True]


def test_ground_and_roads_are_paid_for_once_and_help_every_pass(out_and_back, model):
    for measure, once_m in ((TREES, 632), (CALMING, 300)):
        paid_m = cost_table(out_and_back, built(measure, 0, 1000), BOTH)["amount"].sum()
        assert paid_m == pytest.approx(once_m, abs=35)
    quieter = changed_walk(out_and_back, built(CALMING, 0, 300))["spl"] - out_and_back.walk["spl"]
    assert quieter[[150, 466, 782]].max() < -2
    for measure in (TREES, Measure("Wall", 1, greenery_points=10)):
        greener = (
            changed_walk(out_and_back, built(measure, 0, 300))["greenery"] - out_and_back.walk["greenery"]
        )
        assert greener[782] == pytest.approx(greener[150], abs=0.005)
        assert greener[150] > 0.03
    plan = plan_budget(out_and_back, model, Brief(1e7), BOTH)
    assert plan.cost == total_cost(cost_table(out_and_back, plan.scenario, BOTH)) < 640 * 150 + 335 * 120


def test_a_measure_acts_as_its_lever_does_and_prices_it(out_and_back):
    lever = Scenario((Intervention(Stretch(50, 250), speed_limit_km_h=30),))
    assert changed_walk(out_and_back, lever).equals(changed_walk(out_and_back, built(CALMING, 50, 250)))
    assert cost_table(out_and_back, lever, BOTH)[["cost", "upkeep"]].to_numpy().tolist() == [[24_000, 400]]


def test_calming_raises_no_limit():
    slow = Street.make(
        walk_along((-100, -8), (100, -8)), name="", extract=town(street(maxspeed="20"), *HOUSES)
    )
    assert changed_walk(slow, built(CALMING, 0, 200)).equals(slow.walk)


def test_the_samples_plan_quiets_its_loud_street_spares_its_park_and_keeps_its_promise(model, tmp_path):
    sample = Street(sample_walk(), extract=sample_extract())
    plan = plan_budget(sample, model, Brief(usual_budget(sample.walk, DEFAULT_CATALOGUE)))
    assert min(one.stretch.start for one in plan.scenario.interventions) >= 190
    costs = cost_table(sample, plan.scenario, DEFAULT_CATALOGUE)
    write_scenario(path := tmp_path / "plan.csv", plan.scenario, costs, sample.walk)
    opened = compare(sample, read_scenario(path, DEFAULT_CATALOGUE), model)
    assert (opened.change("rmssd").benefit, total_cost(costs)) == pytest.approx((plan.benefit, plan.cost))
    assert opened.change("spl", sample.walk["spl"].to_numpy() >= 70).change < -1.5
    assert plan.by_age[0] < plan.by_age[10] == plan.benefit < plan.by_age[30]
    assert not plan.bill().duplicated(["street", "measure"]).any()
    assert street_remarks(sample, plan.scenario) == []
