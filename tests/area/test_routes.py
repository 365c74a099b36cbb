import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.area.network import walkable_network
from streetphys_core.area.routes import find_routes
from streetphys_core.cli import app
from streetphys_core.errors import InputError
from streetphys_core.quantities import INPUTS
from tests.area.planted import EAST, WEST, place
from tests.places.town import PLANE, features, town, way


@pytest.fixture
def between(screened):
    def find(start=WEST, end=EAST, **wishes):
        return find_routes(screened.survey, place(start), place(end), model=screened.model, **wishes)

    return find


def test_the_park_is_the_calmest_way_and_the_high_street_the_shortest(between):
    routes = between()
    shortest, calmest = routes.offered[0].figures, routes.best.figures
    assert routes.offered[0].titles[0] == "shortest"
    assert {"calmest", "greenest"} <= set(routes.best.titles)
    assert (shortest["length_m"], calmest["length_m"]) == pytest.approx((600, 710), abs=0.1)
    assert calmest["extra_minutes"] == pytest.approx(110 / 1.35 / 60, abs=0.01)
    assert (shortest["steps"], calmest["steps"]) == (0, 1)
    assert calmest["rmssd"] > shortest["rmssd"]


@pytest.mark.parametrize(
    ("wishes", "length_m"),
    [({"detour_percent": 17}, 700), ({"step_free": True}, 700), ({"detour_percent": 10}, 600)],
)
def test_the_detour_and_steps_rule_ways_out(between, wishes, length_m):
    routes = between(**wishes)
    assert (
        routes.table()["length_m"].max()
        == routes.best.figures["length_m"]
        == pytest.approx(length_m, abs=0.1)
    )


def test_the_order_of_the_streets_counts(between):
    """Calm ground first carries over into the loud street; calm ground last has no time to."""
    park, street = (100, 55), (0, 0)
    out, back = (between(*ends, prefer="short").best.figures for ends in ((park, street), (street, park)))
    assert out["greenery"] == pytest.approx(back["greenery"], abs=0.005)
    assert out["rmssd"] > 1.005 * back["rmssd"]


@pytest.mark.parametrize(
    ("end", "wishes", "cause"),
    [
        ((440, 0), {"step_free": True}, "no step-free way"),
        ((0, -400), {}, "No walkable way here connects"),
        ((5000, 0), {}, "The end .* is off the map"),
        (WEST, {}, "the same place"),
        (EAST, {"detour_percent": -1}, "A detour must be"),
    ],
)
def test_what_cannot_be_walked_is_said(between, end, wishes, cause):
    with pytest.raises(InputError, match=cause):
        between(end=end, **wishes)


@pytest.mark.parametrize(
    ("tags", "step_free"),
    [
        ({"wheelchair": "no"}, False),
        ({"incline": "-12%"}, False),
        ({"incline": "6°"}, False),
        ({"incline": "6%"}, True),
        ({"incline": "up"}, True),
    ],
)
def test_step_free_follows_the_tags(tags, step_free):
    network = walkable_network(town(way((0, 0), (90, 0), highway="footway", **tags)))
    assert network.step_free.tolist() == [step_free]


def test_a_dual_carriageway_is_one_crossing_and_a_road_that_is_followed_none():
    ways = [way((-99, y), (0, y), (99, y), highway="primary", oneway="yes") for y in (0, 15)]
    network = walkable_network(town(*ways, way((0, -50), (0, 0), (0, 15), (0, 60), highway="footway")))

    def crossings(*corners):
        return network.main_crossings(features([shapely.LineString(corners)]).geometry[0])

    assert crossings((0, -50), (0, 0), (0, 15), (0, 60)) == 1
    assert crossings((0, -50), (0, 0), (99, 0)) == 0


def test_the_command_writes_the_preferred_walk(town_map, tmp_path):
    start, end = ("{},{}".format(*place(xy)) for xy in (WEST, EAST))
    words = [
        "route",
        "--osm",
        town_map,
        "--from",
        start,
        "--to",
        end,
        "--prefer",
        "green",
        "-o",
        tmp_path / "way.csv",
    ]
    assert (
        "Main roads to cross" in CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output
    )
    walk = pd.read_csv(tmp_path / "way.csv")
    assert walk[[*INPUTS, "shade"]].notna().all(axis=None)
    assert walk["distance"].max() == pytest.approx(710, abs=2)
    assert PLANE.to_metres(walk["lat"], walk["lon"])[:, 1].max() == pytest.approx(55, abs=0.1)
