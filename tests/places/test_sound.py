from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely

from benchmarks.street_sound import scores
from streetphys_core.places.cnossos import road_power
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.places.hearing import listen
from streetphys_core.places.scene import Screens
from streetphys_core.places.sound import ERROR_DB, _crossings, over_edge, total_db
from streetphys_core.places.sources import sources_of
from streetphys_core.quantities import to_decibels
from tests.places.town import area, at, canyon, street, town, way


def traffic_db(*things, y):
    return to_decibels(listen(at((3, y)), town(*things)).today["traffic"])[0]


def test_a_straight_road_matches_the_integral_along_it():
    road, away_m = town(street("primary")), np.array([12, 25, 60, 140])
    whole = np.hypot(np.arange(-300, 300, 0.1), away_m[:, None])
    loss_db = np.maximum(4.8 - 2 / whole * (17 + 300 / whole), 0) + 0.005 * whole
    spread = (0.1 * (whole < 300) * 10 ** (-loss_db / 10) / (2 * np.pi * whole**2)).sum(axis=1)
    heard = listen(at(*((3, y) for y in away_m)), road).today["traffic"]
    assert to_decibels(heard) == pytest.approx(
        to_decibels(road_power(sources_of(road).roads)[0] * spread), abs=0.4
    )


def test_a_dual_carriageway_carries_the_traffic_of_one_road():
    pair = [street("primary", y=y, oneway="yes") for y in (-5, 5)]
    assert traffic_db(*pair, y=60) == pytest.approx(traffic_db(street("primary"), y=60), abs=0.3)


@pytest.mark.parametrize(
    ("column", "junction"),
    [
        ("signals_m", way((0, 0), highway="traffic_signals")),
        ("roundabout_m", way((0, 0), (8, -8), (-8, -8), (0, 0), highway="primary", junction="roundabout")),
    ],
)
def test_a_junction_slows_the_streets_that_meet_it_and_not_the_next_one(column, junction):
    side = way((0, -300), (0, 0), highway="tertiary", name="Side Street")
    extract = town(street("primary", name="High Street"), street(y=60, name="Back Lane"), side, junction)
    roads = sources_of(extract).roads
    slowed = np.isfinite(roads[column]) * roads["length_m"]
    slowed_m = slowed.groupby(extract.streets["name"][roads["street"]].to_numpy()).sum()
    assert slowed_m.to_dict() == pytest.approx(
        {"High Street": 200, "Side Street": 100, "Back Lane": 0}, abs=15
    )


def test_a_higher_building_screens_more():
    def behind(height):
        return traffic_db(street("primary"), area(-400, 65, 400, 75, building="yes", height=height), y=100)

    assert traffic_db(street("primary"), y=100) - 5 > behind("3") > behind("12") + 5


def test_a_canyon_adds_up_to_3_db_by_its_height():
    bare, low, high = (
        traffic_db(street("primary"), *walls, y=7) for walls in ([], canyon(12, "4"), canyon(12, "30"))
    )
    assert bare < low < high - 1
    assert 2 < high - bare < 3


@pytest.mark.parametrize(
    ("tags", "y", "least", "most"),
    [({"barrier": "wall"}, 10, 10, 20), ({"barrier": "wall"}, 30, 0, 0), ({"barrier": "hedge"}, 10, 0, 0)],
)
def test_only_a_wall_that_stands_between_screens(tags, y, least, most):
    wall = way((-440, y), (440, y), height="4", **tags)
    assert least <= traffic_db(street("primary"), y=20) - traffic_db(street("primary"), wall, y=20) <= most


def test_a_cutting_shelters_those_back_from_its_rim():
    near, far = (
        traffic_db(street("motorway"), y=y) - traffic_db(street("motorway", cutting="yes"), y=y)
        for y in (12, 60)
    )
    assert near == 0
    assert far == pytest.approx(8, abs=0.5)


@pytest.mark.parametrize("fresnel", [0.1, 1, 2, 4, 50])
def test_screening_follows_maekawas_curve_up_to_20_db(fresnel):
    top_m = 1.5 + np.sqrt((5 + fresnel * 343 / 500 / 4) ** 2 - 25)
    found = -to_decibels(over_edge(np.array([10.0]), np.array([5.0]), np.array([top_m]), source_m=1.5))
    assert found[0] == pytest.approx(min(to_decibels(3 + 20 * fresnel), 20))


def test_paths_cross_screens_where_shapely_says():
    random = np.random.default_rng(0)
    zigzag = shapely.LineString(random.uniform(-50, 50, (20, 2)))
    screens = Screens.of(np.array([zigzag]), np.array([4.0]))
    ears, ear = random.uniform(-40, 40, (5, 2)) @ [1, 1j], np.repeat(np.arange(5), 40)
    turns, away_m = random.uniform(-np.pi, np.pi, 200), random.uniform(5, 80, 200)
    path, near_m, _ = _crossings(screens, 300, ears, ear, turns, away_m)
    for index, (start, end) in enumerate(
        zip(ears[ear], ears[ear] + away_m * np.exp(1j * turns), strict=True)
    ):
        hits = zigzag & shapely.LineString([(start.real, start.imag), (end.real, end.imag)])
        expected = np.abs(shapely.get_coordinates(hits) @ [1, 1j] - start)
        assert np.sort(near_m[path == index]) == pytest.approx(np.sort(expected), abs=1e-3)


def test_a_centre_has_more_background_and_more_local_traffic_than_a_suburb_though_no_building_is_mapped():
    grid = [
        way(*[(s, e)[::turn] for e in (-450, 450)], highway="residential")
        for s in range(-400, 401, 80)
        for turn in (1, -1)
    ]
    centre, suburb = (listen(at((40, 40)), town(*streets)) for streets in (grid, [street()]))
    assert [to_decibels(one.today["background"])[0] for one in (centre, suburb)] == pytest.approx([55, 45])
    assert [one.pieces["vehicles_h"].max() for one in (centre, suburb)] == pytest.approx([90, 10])


def test_a_counted_flow_is_taken_as_it_is():
    mapped = town(street(), street("primary", y=200, motor_vehicle="no"))
    counted = replace(mapped, streets=mapped.streets.assign(vehicles_h=123))
    assert set(sources_of(counted).roads["vehicles_h"]) == {123}


def test_kept_paths_give_what_a_changed_map_would():
    mapped, points = (
        town(street("secondary"), street("primary", y=150), *canyon()),
        at((0, 5), (-300, 60), (0, 5000)),
    )
    change = {"speed_km_h": 30.0, "paving": "quiet"}
    hearing = listen(points, mapped)
    again = estimate_exposure(points, replace(mapped, streets=mapped.streets.assign(**change)))["spl"]
    found = pd.Series(total_db(hearing.energies(hearing.pieces.assign(**change))))
    assert found.to_numpy() == pytest.approx(again.to_numpy(), abs=0.1, nan_ok=True)
    assert found[0] < total_db(hearing.today)[0] - 3


def test_the_error_on_real_places_is_as_published(real_data):
    koskela, zurich = (scores(real_data, place).loc["all"] for place in ("Koskela", "Zurich"))
    assert koskela["error"] < 2.8 < ERROR_DB
    assert abs(koskela["bias"]) < 1
    assert zurich["error"] < 2
    assert zurich["r"] > 0.76
