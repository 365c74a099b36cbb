from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.errors import InputError
from streetphys_core.scenarios.costs import (
    catalogue_table,
    cost_basis,
    cost_table,
    read_catalogue,
    read_scenario,
    total_cost,
    typed_budget,
    typed_number,
    write_scenario,
)
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue, Measure
from streetphys_core.scenarios.options import options_table
from streetphys_core.walk import Stretch
from streetphys_core.writers import write_table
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


def test_a_saved_scenario_follows_the_catalogue(paper):
    dearer = Catalogue((replace(TREES, cost_per_m=200, greenery_points=20),))
    old, new = (
        options_table(WALK, {"A": building(TREES, (100, 300))}, paper, one, "rmssd").iloc[0]
        for one in (OURS, dearer)
    )
    assert (old["cost"], new["cost"]) == (20_000, 40_000)
    assert new["benefit"] == pytest.approx(2 * old["benefit"], rel=0.1)
    assert old["benefit_per_100k"] == pytest.approx(5 * old["benefit"])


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


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_catalogue_survives_a_round_trip_and_a_new_price_is_no_placeholder(tmp_path, suffix):
    table = catalogue_table(DEFAULT_CATALOGUE)
    table.loc[0, ["measure", "cost_per_m"]] = "=Trees", 99
    write_table(table, path := tmp_path / f"costs{suffix}")
    first, *others = read_catalogue(path).measures
    assert (first.name, first.cost_per_m, first.placeholder) == ("=Trees", 99, False)
    assert tuple(others) == DEFAULT_CATALOGUE.measures[1:]


def test_an_earlier_catalogue_gets_the_action_and_fit_of_the_defaults_that_it_left_alone(tmp_path):
    rows = "street trees,99,USD,15,\nHedge,80,USD,6,\nAvenue,150,USD,15,\nTraffic calming,120,USD,,-3\n"
    (path := tmp_path / "old.csv").write_text(f"measure,cost_per_m,currency,greenery_points,spl_db\n{rows}")
    trees, *own, calming = read_catalogue(path).measures
    assert (trees.action, trees.fit, trees.room_m) == ("trees", DEFAULT_CATALOGUE.measures[0].fit, 3.5)
    assert [(one.action, one.fit, one.upkeep_per_m) for one in own] == [("", "", None)] * 2
    assert calming.action == "speed limit 30"


def test_an_action_and_a_fit_are_read_as_typed_and_an_emptied_action_stays_empty(tmp_path):
    rows = "Zone;9;EUR;;Speed-limit 20 km/h;Road, no Bridges;2,5;0,5\nStreet trees;9;EUR;15;;;;\n"
    (path := tmp_path / "own.csv").write_text(
        f"measure;cost;currency;greenery;Action;Fit;Room;Upkeep\n{rows}"
    )
    zone, trees = read_catalogue(path).measures
    assert (zone.action, zone.fit, zone.room_m, zone.upkeep_per_m) == (
        "speed limit 20",
        "road, no bridge",
        2.5,
        0.5,
    )
    assert trees.action == ""


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("action", "speed limit", "has the action"),
        ("action", "speed limit 500", "between 5 and 130"),
        ("action", "surface gold", "Choose from quiet"),
        ("action", "fountain", "has the action"),
        ("fit", "sunny", "does not say where it fits"),
        ("upkeep_per_m", -1, "yearly upkeep"),
    ],
)
def test_an_unknown_action_or_fit_is_refused(column, cell, cause):
    with pytest.raises(InputError, match=f"Zone.*{cause}"):
        Measure("Zone", 1, **{column: cell})


def test_a_catalogue_as_a_european_spreadsheet_saves_it(tmp_path):
    text = "Kosten\n\nMEASURE;Cost per metre;Currency;Noise;Birdsong (%)\nLärmwand;1.250,50;eur;-7,5;10\n"
    (path := tmp_path / "costs.csv").write_bytes(text.encode("utf-16"))
    assert read_catalogue(path).measures == (Measure("Lärmwand", 1250.5, "EUR", 0, -7.5, 0.1),)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,10,EUR,0.15,", "fractions"),
        ("A,10,EUR,,4", "negative is quieter"),
        ("A,-1,EUR,5,", "cost per metre"),
    ],
)
def test_a_doubtful_figure_is_refused(tmp_path, row, cause):
    (path := tmp_path / "costs.csv").write_text(f"measure,cost_per_m,currency,greenery,spl_db\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_catalogue(path)


@pytest.mark.parametrize(
    "typed",
    ["50000", "50.000", "50,000", " 50 000 ", "50.000,00", "50,000.00", "€50000", "$50,000", "50.000 €"],
)
def test_a_budget_is_read_as_it_is_written_anywhere(typed):
    assert typed_budget(typed) == 50_000


@pytest.mark.parametrize("typed", ["", "0", "-50.000", "lots", "50k", "inf", "50%"])
def test_what_is_no_budget_is_refused(typed):
    with pytest.raises(InputError, match="The budget"):
        typed_budget(typed)


def test_a_price_that_could_be_thousands_is_refused():
    with pytest.raises(InputError, match="not clearly one number"):
        typed_number("Hedge", "50.000")


def test_sliders_come_back_from_json_and_are_not_mistaken_for_measures(tmp_path):
    walk, scenario = straight_street(), Scenario.single(greenery_points=5)
    for name in ("one.json", "one.csv"):
        write_scenario(tmp_path / name, scenario, cost_table(walk, scenario, DEFAULT_CATALOGUE), walk)
    assert read_scenario(tmp_path / "one.json", DEFAULT_CATALOGUE) == scenario
    with pytest.raises(InputError, match="other than its stretch"):
        read_scenario(tmp_path / "one.csv", DEFAULT_CATALOGUE)
