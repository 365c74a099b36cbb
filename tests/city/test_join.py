import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Geod

from streetphys_core.city.join import nearest_street, score_streets, streets_within
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, LocalPlane


def town(lat, lon):
    """Points and streets in metres, with segments from centimetres to hundreds of metres."""
    rng, plane = np.random.default_rng(1), LocalPlane(lat, lon)
    steps = rng.normal(size=(60, 12, 2)) * rng.choice([0.1, 2, 30, 200], (60, 12, 1))
    lines = shapely.linestrings(rng.uniform(-900, 900, (60, 1, 2)) + steps.cumsum(axis=1))
    xy = rng.uniform(-1000, 1000, (3000, 2))
    streets = gpd.GeoDataFrame(geometry=lines, crs=plane.crs)
    return gpd.GeoDataFrame(geometry=shapely.points(xy), crs=plane.crs), streets, plane.to_degrees(xy)


def streets_at(*lines):
    return gpd.GeoDataFrame(geometry=shapely.from_wkt(lines), crs=WGS84)


@pytest.mark.parametrize("centre", [(40.7, -74), (-16.8, 180), (78.2, 15.6), (0, 0)])
def test_streets_and_distances_are_those_of_geopandas(centre):
    points, streets, (lat, lon) = town(*centre)
    street, distance_m = nearest_street(lat, lon, streets.to_crs(WGS84), within_m=50)
    expected = gpd.sjoin_nearest(points, streets, how="left", max_distance=50, distance_col="m")
    assert street.tolist() == expected["index_right"].fillna(-1).tolist()
    np.testing.assert_allclose(distance_m, expected["m"], atol=1e-3)
    assert 500 < (street >= 0).sum() < 2900


@pytest.mark.parametrize("within_m", [20, 300])
def test_every_pair_within_the_buffer_is_found_once(within_m):
    points, streets, (lat, lon) = town(-16.8, 180)
    expected = np.nonzero(
        shapely.distance(points.geometry.to_numpy()[:, None], streets.geometry.to_numpy()) <= within_m
    )
    np.testing.assert_array_equal(
        streets_within(lat, lon, streets.to_crs(WGS84), within_m=within_m), expected
    )


def test_cities_far_apart_are_each_measured_in_true_metres():
    streets = streets_at("LINESTRING (25 60, 25 61)", "LINESTRING (-70 -33, -70 -33.01)")
    lon, lat, _ = Geod(ellps="WGS84").fwd([25, -70], [60.5, -33.005], [90, 270], [12, 29])
    street, distance_m = nearest_street(lat, lon, streets, within_m=30)
    assert street.tolist() == [0, 1]
    assert distance_m == pytest.approx([12, 29], abs=1e-3)


def test_of_streets_equally_near_the_first_is_taken():
    streets = streets_at(
        "LINESTRING (1 1, 1 2)", *["LINESTRING (5 5, 5 5.001)", "LINESTRING (5 5.001, 5 5)"] * 20
    )
    assert nearest_street([5.0003, 4.9999], [5.0001, 5], streets, within_m=30)[0].tolist() == [1, 1]


def test_the_gap_between_the_parts_of_a_street_is_no_street():
    streets = streets_at("MULTILINESTRING ((5 5, 5 5.001), (5 5.01, 5 5.011))")
    assert nearest_street([5.005, 5.0105, np.nan], [5, 5, 5], streets, within_m=30)[0].tolist() == [-1, 0, -1]


def test_no_streets_or_no_points_give_no_pairs():
    streets = streets_at("LINESTRING (5 5, 5 5.001)")
    assert nearest_street([5], [5], streets[:0], within_m=30)[0].tolist() == [-1]
    assert len(streets_within([5], [5], streets[:0], within_m=30)[0]) == 0
    assert len(streets_within([], [], streets, within_m=30)[0]) == 0


def test_a_street_gets_the_mean_of_the_values_that_its_points_have():
    streets = streets_at("LINESTRING (5 5, 5 5.001)", "LINESTRING (6 5, 6 5.001)").assign(boring=9.0)
    points = pd.DataFrame({"lat": 5.0, "lon": [5, 5, 5, 7], "safe": [2, 6, np.nan, 10], "element_car": 0.25})
    scored = score_streets(points, streets)
    expected = pd.DataFrame({"n": [3, 0], "safe": [4, np.nan], "element_car": [0.25, np.nan]})
    pd.testing.assert_frame_equal(pd.DataFrame(scored.streets.drop(columns="geometry")), expected)
    assert scored.left_over == 1


@pytest.mark.parametrize("within_m", [0, -5, np.nan, 5000])
def test_an_impossible_distance_is_refused(within_m):
    with pytest.raises(InputError, match="at most 1,000 m"):
        nearest_street([5], [5], streets_at("LINESTRING (5 5, 5 6)"), within_m=within_m)
