import numpy as np
import pandas as pd
import pytest
import shapely

from streetphys_core.places.fill import with_exposure
from streetphys_core.places.proposal import at_age, changes_by_age, exposure_changes
from streetphys_core.places.scene import Screens
from tests.places.town import area, canyon, features, street, town, walk_along


def line(y, west=-240, east=240):
    return shapely.LineString([(west, y), (east, y)])


def screens(shape, height_m):
    return Screens.of(np.array([shape]), np.array([height_m]))


@pytest.fixture(scope="module")
def road():
    """Two lanes along y = 0, with kerbs at ±3.2 m, on paved ground."""
    return town(street("secondary", lanes="2"), area(-490, -490, 490, 490, amenity="parking"))


def change(extract, kind, shape, height_m, *, y=6, spl=None):
    """In the middle of a short walk parallel to the road."""
    walk = with_exposure(walk_along((-5, y), (5, y)), extract)
    drawn = features([shape], kind=[kind], height_m=[height_m], crown_m=[8.0])
    return exposure_changes(walk if spl is None else walk.assign(spl=spl), extract, drawn).iloc[5]


def test_crossings_agree_with_shapely():
    random = np.random.default_rng(0)
    zigzag, bearings = shapely.LineString(random.uniform(-50, 50, (20, 2))), random.uniform(-4, 4, 50)
    ray, away_m, _ = screens(zigzag, 2.0).crossed(np.zeros(2), bearings)
    for index, bearing in enumerate(bearings):
        hits = zigzag & shapely.LineString([(0, 0), (99 * np.cos(bearing), 99 * np.sin(bearing))])
        assert np.sort(away_m[ray == index]) == pytest.approx(
            np.sort(np.hypot(*shapely.get_coordinates(hits).T))
        )


def test_ages_worked_out_together_are_those_worked_out_alone(road):
    walk = with_exposure(walk_along((-30, 0), (30, 0)), road)
    shapes = [shapely.Point(-9, 8), shapely.Point(12, -7), line(4, -20, 0), shapely.box(5, 5, 20, 9)]
    kinds = ["trees", "trees", "barrier", "planting"]
    drawn = features(shapes, kind=kinds, height_m=[15, 9, 2, 0.5], crown_m=[12, 5, np.nan, np.nan])
    together = changes_by_age(walk, road, drawn, [0, 30])
    for years, changes in together.items():
        pd.testing.assert_frame_equal(changes, exposure_changes(walk, road, at_age(drawn, years)))
    assert together[30]["greenery"].max() > together[0]["greenery"].max() + 0.02
    assert together[0]["sidestepped"].any()


def test_a_scene_kept_from_one_route_does_not_hide_what_stands_by_another():
    # A tile is 500 m wide, so one of these halls shares its tile with the middle of the town.
    for x in (-240, 240):
        extract = town(street("footway"), area(x - 10, 5, x + 10, 25, building="yes"))
        with_exposure(walk_along((-2, 0), (2, 0)), extract)
        by_hall = with_exposure(walk_along((x - 2, 0), (x + 2, 0)), extract)
        assert by_hall["building"].min() > 0.05
        assert (by_hall["building_source"] == "estimated").all()


def test_a_long_barrier_matches_the_integral_over_the_road(road):
    x = np.arange(-240, 240, 0.1)
    whole = np.hypot(x, 6)
    detour = np.hypot(whole * 2 / 3, 2.5) + np.hypot(whole / 3, 1.5) - np.hypot(whole, 1)
    ground_db = np.maximum(4.8 - 2 / whole * (17 + 300 / whole), 0)
    heard = 10 ** (-(ground_db + 0.005 * whole) / 10) / whole**2
    passed = np.average(1 / (3 + 40 * detour * 500 / 343), weights=heard)
    # At 100 dB the background does not count.
    assert change(road, "barrier", line(4), 3.0, spl=100.0)["spl"] == pytest.approx(
        10 * np.log10(passed), abs=1
    )


def test_a_low_or_short_barrier_does_less(road):
    tall, low, short = (
        change(road, "barrier", shape, height)["spl"]
        for shape, height in ((line(4), 4.0), (line(4), 1.5), (line(4, -3, 3), 4.0))
    )
    assert -20 < tall < low - 3 < -6
    assert tall + 6 < short < -1


@pytest.mark.parametrize(("y", "height_m"), [(8, 3.0), (-4, 3.0), (4, 0.5)])
def test_a_barrier_that_is_not_in_the_way_does_nothing(road, y, height_m):
    assert change(road, "barrier", line(y), height_m)["spl"] == 0


@pytest.mark.parametrize("side", [1, -1])
def test_a_walker_drawn_on_the_centre_line_takes_the_sheltered_pavement(road, side):
    centred = change(road, "barrier", line(4 * side), 3.0, y=0)
    assert centred["sidestepped"]
    assert centred["spl"] == pytest.approx(change(road, "barrier", line(4), 3.0)["spl"], abs=1)


def test_a_barrier_behind_the_pavement_does_nothing_for_the_centre_line(road):
    assert change(road, "barrier", line(8), 3.0, y=0)["spl"] == 0


def test_a_barrier_leaves_the_background_of_a_street_measured_as_quiet(road):
    assert -3 < change(road, "barrier", line(4), 3.0, spl=48.0)["spl"] < -2


def test_a_barrier_hides_the_wood_behind_it():
    wooded = town(street(), area(-300, 12, 300, 200, natural="wood"))
    assert change(wooded, "barrier", line(8), 4.0)["greenery"] < -0.15


def test_a_hedge_fills_the_share_of_the_view_that_geometry_gives(road):
    turns, slopes = np.meshgrid(np.linspace(0.01, np.pi, 900), np.linspace(-1, 1, 900) * np.tan(np.pi / 6))
    height_m = 1.8 + 3 / np.sin(turns) * slopes
    share = ((height_m > 0) & (height_m < 2.5)).mean() / 2
    assert change(road, "hedge", line(9), 2.5)["greenery"] == pytest.approx(share, abs=0.02)


def test_a_lawn_all_around_fills_the_lower_half_of_the_view(road):
    lawn = change(road, "planting", shapely.box(-200, -200, 200, 200), 0.05)
    assert lawn[["greenery", "spl"]].tolist() == pytest.approx([0.5 * (1 - 0.035), 0], abs=0.01)


def test_plants_count_only_in_sight():
    built = town(street(), *canyon())
    assert change(built, "trees", shapely.Point(0, 0), 10.0)["greenery"] == pytest.approx(0.03, abs=0.01)
    for kind, shape in (
        ("trees", shapely.Point(0, 40)),
        ("hedge", line(30)),
        ("planting", line(35).buffer(5)),
    ):
        assert change(built, kind, shape, 10.0)["greenery"] == 0


def test_with_no_map_the_route_is_a_bare_two_lane_street(road):
    walk = with_exposure(walk_along((-200, 0), (200, 0)), None)
    drawn = features([line(4), line(9)], kind=["barrier", "hedge"], height_m=[2.0, 2.0], crown_m=np.nan)
    assumed, mapped = (exposure_changes(walk[::20], extract, drawn).iloc[10] for extract in (None, road))
    assert (assumed["unmapped"], mapped["unmapped"]) == (True, False)
    pd.testing.assert_series_equal(assumed[:2].astype(float), mapped[:2].astype(float), rtol=0.1)
