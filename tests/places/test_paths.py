import numpy as np
import pytest
import shapely

from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID
from streetphys_core.places.paths import network_points, shortest_path
from tests.places.town import PLANE, area, at, town, way

DETOUR = way((0, 0), (0, 100), (200, 100), (200, 0), highway="residential")


def length(extract, *stops):
    return ELLIPSOID.geometry_length(shortest_path(extract, at(*stops).to_numpy().tolist()))


@pytest.mark.parametrize(
    ("shortcut", "metres"),
    [
        ({"highway": "footway"}, 200),
        ({"highway": "residential", "oneway": "-1"}, 200),
        ({"highway": "footway", "tunnel": "building_passage"}, 200),
        ({"highway": "footway", "tunnel": "yes"}, 400),
        ({"highway": "footway", "indoor": "yes"}, 400),
        ({"highway": "motorway"}, 400),
    ],
)
def test_only_an_outdoor_walkable_shortcut_is_taken(shortcut, metres):
    extract = town(DETOUR, way((0, 0), (200, 0), **shortcut))
    assert length(extract, (0, 0), (200, 0)) == pytest.approx(metres, abs=1)


def test_an_underpass_is_taken_when_there_is_no_other_way():
    sides = [way((x, 0), (x, 100), highway="footway") for x in (0, 20)]
    extract = town(*sides, way((0, 0), (20, 0), highway="footway", tunnel="yes"))
    assert length(extract, (0, 100), (20, 100)) == pytest.approx(220, abs=1)


def test_stops_are_visited_in_order_and_may_lie_mid_street():
    assert length(town(DETOUR), (3, 50), (150, 104), (50, 100)) == pytest.approx(300, abs=6)


def test_a_stop_skips_a_path_that_joins_nothing():
    extract = town(DETOUR, way((180, 20), (180, 60), highway="footway"))
    assert length(extract, (0, 0), (181, 40)) == pytest.approx(360, abs=4)
    points = network_points(extract, spacing_m=20)
    xy = PLANE.to_metres(points["lat"], points["lon"])
    assert shapely.distance(shapely.LineString(DETOUR[0]), shapely.points(xy)).max() < 0.1
    assert 18 <= len(points) <= 30


@pytest.mark.parametrize(
    ("stops", "cause"),
    [
        ([(0, 0), (-400, -400)], r"Stop 2 .* from any walkable street"),
        ([(np.nan, 0), (0, 0)], "Stop 1"),
        ([(0, 0)], "a start and an end"),
        ([(0, 0), (1, 0)], "same place"),
    ],
)
def test_impossible_stops_are_explained(stops, cause):
    with pytest.raises(InputError, match=cause):
        length(town(DETOUR), *stops)


def test_a_map_with_no_streets_is_explained():
    with pytest.raises(InputError, match="no walkable streets"):
        length(town(area(0, 0, 9, 9, building="yes")), (0, 0), (50, 0))
