"""Levers that act on the map, and trees that grow, in made-up streets whose answers can be worked out."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import InputError
from streetphys_core.places import roadside
from streetphys_core.places.cnossos import PAVINGS
from streetphys_core.places.proposal import at_age
from streetphys_core.places.shade import THROUGH_LEAVES
from streetphys_core.places.trees import AGE_AT_PLANTING, tree_size
from streetphys_core.scenarios.changed import changed_walk, street_remarks
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.costs import cost_table, read_scenario, write_scenario
from streetphys_core.scenarios.design import load_design
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.levers import LEVERS
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.scenarios.options import judge
from streetphys_core.scenarios.roadworks import Roadworks
from streetphys_core.street import Street
from streetphys_core.views.plans import cost_words
from streetphys_core.walk import Stretch
from tests.places.town import PLANE, area, at, features, street, town, walk_along, way, write_town

ROAD = street("primary", lanes="2", maxspeed="50", name="High Street")
LAWN = area(-450, -60, 450, -35, landuse="grass")
PAVEMENT = walk_along((-400, -6), (400, -6))
TREES = DEFAULT_CATALOGUE.named("street trees")
MIDDLE = 400


def along(*things, walk=PAVEMENT):
    """With a lawn, since a map of nothing but roads counts as too thin to give a view."""
    return Street.make(walk, name="Test", extract=town(*things, LAWN))


def on(start=0, end=np.inf, **levers):
    return Scenario((Intervention(Stretch(start, end), **levers),))


def change(here, scenario, column="spl"):
    return changed_walk(here, scenario)[column] - here.walk[column]


def changed_m(here, start, end):
    works = Roadworks.of(here)
    pieces = works.roadside.beside(works.rows(Intervention(Stretch(start, end))))
    names = here.extract.streets["name"][pieces["street"]].to_numpy()
    return pieces["length_m"].groupby(names).sum().to_dict()


@pytest.fixture(scope="module")
def high_street():
    return along(ROAD)


def test_half_the_traffic_is_three_decibels_less(high_street):
    assert change(high_street, on(traffic_percent=-50))[MIDDLE] == pytest.approx(-3.01, abs=0.05)
    assert change(high_street, on(traffic_percent=100))[MIDDLE] == pytest.approx(3.01, abs=0.05)


@pytest.mark.parametrize(
    ("lever", "tags"),
    [({"speed_limit_km_h": 30}, {"maxspeed": "30"}), ({"surface": "setts"}, {"surface": "sett"})],
)
def test_a_changed_road_sounds_like_one_that_is_mapped_so(high_street, lever, tags):
    mapped, after = along((ROAD[0], ROAD[1] | tags)).walk, changed_walk(high_street, on(**lever))
    assert abs(mapped["spl"] - high_street.walk["spl"])[MIDDLE] > 2
    for column in ("spl", "traffic", "birdsong"):
        assert after[column][MIDDLE] == pytest.approx(mapped[column][MIDDLE], abs=0.02)


def test_every_surface_is_one_of_the_standards():
    assert set(LEVERS["surface"].setting.options) <= set(PAVINGS)


def test_at_the_end_of_a_closed_stretch_half_of_the_road_is_left(high_street):
    quieter = change(high_street, on(200, 600, closed=True))
    assert quieter[[200, 600]].tolist() == pytest.approx([-3, -3], abs=0.7)
    assert quieter[MIDDLE] < -15
    assert quieter[590] < quieter[620] < quieter[700] < 0


def test_both_carriageways_change_but_no_cross_street_nor_one_behind_the_houses():
    here = along(
        street("primary", oneway="yes", name="Avenue"),
        street("primary", y=28, oneway="yes", name="Avenue"),
        way((20, -300), (20, 300), highway="secondary", name="Cross Street"),
        way((50, 0), (150, 58), highway="secondary", name="Fork Street"),
        area(-400, -16, 10, -10, building="yes"),
        way((-400, -21), (0, -21), highway="residential", name="Back Lane"),
    )
    assert changed_m(here, 300, 500) == pytest.approx({"Avenue": 400}, abs=20)


def test_a_jittery_track_leaves_no_hole_in_the_road():
    jitter = np.random.default_rng(0).normal(0, 2, (len(PAVEMENT), 2))
    spots = at(*np.column_stack([PAVEMENT["t"] - 400, np.full(len(PAVEMENT), -6)]) + jitter)
    works = Roadworks.of(along(ROAD, walk=PAVEMENT.assign(**spots)))
    pieces = works.roadside.beside(range(200, 600))
    assert pieces["length_m"].sum() == pytest.approx(400, abs=20)
    assert np.diff(np.sort(PLANE.to_metres(pieces["lat"], pieces["lon"])[:, 0])).max() < 20


def test_the_next_street_gets_quieter_too():
    round_the_corner = walk_along((-200, -6), (0, -6), (0, -200))
    here = along(
        ROAD, way((5, 0), (5, -300), highway="residential", name="Side Street"), walk=round_the_corner
    )
    assert list(changed_m(here, 0, 195)) == ["High Street"]
    assert change(here, on(0, 195, closed=True))[230] < -1


def test_a_limit_does_not_speed_up_a_service_lane():
    here = along(street("service"))
    assert not change(here, on(speed_limit_km_h=50)).any()


def test_the_return_walk_meets_the_same_change(high_street):
    back, scenario = replace(high_street, reverse=True), on(100, 300, closed=True, lane_planted=True)
    for column in ("spl", "greenery"):
        returning = change(back, back.turned(scenario), column)[::-1]
        assert returning.to_numpy() == pytest.approx(change(high_street, scenario, column).to_numpy())


def test_a_measured_level_takes_the_modelled_change_down_to_the_background():
    here = along(ROAD, walk=PAVEMENT.assign(spl=np.where(PAVEMENT["t"] < 300, 80.0, 50.0)))
    assert changed_walk(here, on(traffic_percent=-50))["spl"][[200, 500]].tolist() == pytest.approx(
        [77, 47], abs=0.1
    )
    assert changed_walk(here, on(closed=True))["spl"][500] == 45


def test_a_gap_in_the_track_stays_a_gap():
    walk = PAVEMENT.copy()
    walk.loc[300:340, ["lat", "lon", "distance"]] = np.nan
    here = along(ROAD, walk=walk)
    after = changed_walk(here, on(speed_limit_km_h=30, lane_planted=True))
    assert after["spl"].isna().equals(here.walk["spl"].isna())
    in_the_gap = Scenario.single(start_s=310, end_s=320, closed=True, lane_planted=True, parking_planted=True)
    assert not change(here, in_the_gap).any()


def test_where_no_road_runs_nothing_changes_and_it_is_said():
    park, levers = (
        along(street("footway"), area(-450, -200, 450, 200, leisure="park")),
        on(speed_limit_km_h=30, closed=True, lane_planted=True, parking_planted=True),
    )
    pd.testing.assert_frame_equal(changed_walk(park, levers), park.walk)
    said = " ".join(street_remarks(park, levers))
    assert all(words in said for words in ("No road with traffic", "no lane", "no car park"))


def test_remarks_name_diverted_traffic_and_a_limit_that_is_there_already(high_street):
    assert "Diverted traffic is not modelled" in street_remarks(high_street, on(closed=True))[-1]
    assert "like that already" in " ".join(street_remarks(high_street, on(speed_limit_km_h=50)))


def test_a_new_limit_or_stretch_traces_no_path_again(high_street, monkeypatch):
    change(high_street, on(speed_limit_km_h=30))
    monkeypatch.delattr(roadside, "listen")
    assert change(high_street, on(10, 700, speed_limit_km_h=70))[MIDDLE] > 2


def test_with_no_map_the_levers_are_off_and_say_why(model):
    bare, slower = Street.make(PAVEMENT, name="Bare"), on(speed_limit_km_h=30)
    with pytest.raises(InputError, match=r"Speed limit is off.*no map"):
        compare(bare, slower, model)
    assert judge(bare, slower, model, DEFAULT_CATALOGUE).change("rmssd").percent == 0
    assert "no map" in street_remarks(bare, slower)[0]


@pytest.mark.parametrize(
    "wrong",
    [
        {"speed_limit_km_h": 0},
        {"speed_limit_km_h": np.nan},
        {"traffic_percent": -101},
        {"surface": "felt"},
        {"years": -1},
    ],
)
def test_an_impossible_setting_is_refused(wrong):
    with pytest.raises(InputError, match=r"between|Choose from"):
        Scenario.single(**wrong)


def test_a_planted_lane_is_green_and_priced_but_the_roadworks_are_not(high_street):
    twice = Scenario(
        (*on(100, 300, lane_planted=True).interventions, *on(200, 400, lane_planted=True).interventions)
    )
    greener = change(high_street, twice, "greenery")
    assert greener[250] > 0.03
    assert greener[700] == 0
    costs = cost_table(high_street, twice, DEFAULT_CATALOGUE)
    assert costs["amount"][costs["unit"] == "m²"].tolist() == pytest.approx([200 * 3.2, 100 * 3.2], rel=0.01)
    assert cost_words(costs) == "No price for Breaking up the lane, so no total."


def test_only_a_car_park_beside_the_stretch_is_planted():
    parks = [area(0, -28, 50, -8, amenity="parking"), area(0, 100, 50, 120, amenity="parking")]
    here, planted = (
        along(ROAD, *parks, area(-90, -28, -40, -8, landuse="industrial")),
        on(parking_planted=True),
    )
    assert cost_table(here, planted, DEFAULT_CATALOGUE)["amount"][0] == pytest.approx(1000, rel=0.01)
    assert change(here, planted, "greenery")[425] > 0.05


def test_a_barrier_has_little_left_to_keep_off_a_closed_road(high_street, tmp_path):
    features([shapely.LineString([(-100, -4.5), (100, -4.5)])]).to_file(path := tmp_path / "barrier.geojson")
    barrier = load_design(path, high_street).scenario
    assert change(high_street, barrier)[MIDDLE] < -8
    both = Scenario((*barrier.interventions, *on(closed=True).interventions))
    closed = changed_walk(high_street, on(closed=True))["spl"][MIDDLE]
    assert 45 <= changed_walk(high_street, both)["spl"][MIDDLE] <= closed


def test_a_scenario_keeps_its_roads_and_years_in_a_file(tmp_path):
    scenario = replace(on(0, 90, speed_limit_km_h=30, surface="quiet", closed=True), years=30)
    write_scenario(path := tmp_path / "saved.json", scenario, pd.DataFrame(), PAVEMENT)
    assert read_scenario(path, DEFAULT_CATALOGUE) == scenario


def test_a_drawn_tree_grows_from_the_nurserys_size_to_its_own():
    drawn = features(
        shapely.points([(0, 0)] * 3),
        kind=["trees", "trees", "hedge"],
        height_m=[20.0, 3, 9],
        crown_m=[9.0, 2, 9],
    )
    sizes = ["height_m", "crown_m"]
    assert at_age(drawn, 0)[sizes].to_numpy().tolist() == [[*tree_size(AGE_AT_PLANTING)], [3, 2], [9, 9]]
    assert at_age(drawn, 30)[sizes].to_numpy() == pytest.approx(drawn[sizes].to_numpy())


def test_a_drawn_trees_shadow_is_as_wide_as_the_crown_of_its_age(high_street, model, tmp_path):
    """At noon the sun stands in the north here, 10.5° from overhead."""
    features([shapely.Point(0, -5)]).to_file(path := tmp_path / "trees.geojson")
    noon = datetime.fromisoformat("2025-12-21T16:41Z")
    result = compare(high_street, load_design(path, high_street).scenario, model, at=noon)
    table = result.by_age(np.ones(len(PAVEMENT), dtype=bool))
    crowns_m = [tree_size(AGE_AT_PLANTING + years).crown_m for years in (0, 10, 30)]
    shaded_m = table["shade_after"] * len(PAVEMENT) / (1 - THROUGH_LEAVES)
    assert shaded_m.tolist() == pytest.approx(crowns_m, abs=1)
    assert table["greenery_after"].diff().min() > 0
    assert not table["shade_before"].any()


def test_a_measures_trees_do_what_a_drawn_row_does(high_street, tmp_path):
    features([shapely.Point(x + 5.5, -4) for x in range(-300, 300, 10)]).to_file(
        path := tmp_path / "trees.geojson"
    )
    drawn = change(high_street, load_design(path, high_street).scenario, "greenery")
    assert drawn[MIDDLE] > 0.04
    assert (change(high_street, on(100, 700, measures=(TREES,)), "greenery") - drawn).abs().mean() < 0.002


def test_trees_with_no_action_have_their_typed_effect_at_ten_years(high_street, model):
    table = (
        compare(high_street, on(100, 700, measures=(replace(TREES, action=""),)), model)
        .by_age()
        .set_index("years")
    )
    filled = (table["greenery_after"] - table["greenery_before"]) / (1 - table["greenery_before"])
    assert filled[0] < 0.07 < filled[10] == pytest.approx(0.15)
    assert filled[30] > 0.22
    assert table["shade_after"].diff().min() > 0
    assert table["shade_after"][30] > 0.8
    assert table["spl_after"].equals(table["spl_before"])
    assert DEFAULT_CATALOGUE.named("Hedge").aged(0) == DEFAULT_CATALOGUE.named("Hedge")


def test_predict_changes_the_road_and_plants_trees(tmp_path):
    PAVEMENT.to_csv(walk := tmp_path / "walk.csv", index=False)
    osm, out = write_town(tmp_path / "town.osm.pbf", ROAD), tmp_path / "after.csv"
    asked = ["--speed-limit", 30, "--measure", "Street trees", "--years", 30, "--at", "2026-01-10T15:00"]
    done = CliRunner().invoke(app, list(map(str, ["predict", walk, "--osm", osm, *asked, "-o", out])))
    assert all(f"After {years} years" in done.output for years in (0, 10, 30)), done.output
    assert "10 January, 15:00 local time" in done.output
    table = pd.read_csv(out).mean(numeric_only=True)
    assert -4.5 < table["spl_after"] - table["spl"] < -2
    assert table["greenery_after"] > table["greenery"] + 0.08
    assert table["shade"] == 0
    assert table["shade_after"] > 0.8
