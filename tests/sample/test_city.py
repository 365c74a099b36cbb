import numpy as np
import pytest
import shapely

from streetphys_core.city.build import analyse_streets, read_city
from streetphys_core.city.intervals import sides
from streetphys_core.city.join import score_streets
from streetphys_core.quantities import CRITERIA
from streetphys_core.sample.city import sample_city
from streetphys_core.writers import write_table


@pytest.fixture(scope="module")
def city():
    return sample_city()


def test_the_sample_has_every_layer_and_says_what_is_not_measured(city):
    assert city.criteria == list(CRITERIA)
    assert (city.from_map, city.simulated_prices) == (True, True)
    assert city.label.startswith("Rough estimate from the map")
    assert "Mannerheimintie" in set(city.streets["name"])
    assert city.pois["category"].nunique() >= 10
    assert city.districts["name"].nunique() >= 12


def test_nearly_every_street_has_a_score(city):
    scores = score_streets(city.points, city.streets)
    assert scores.left_over == 0
    assert (scores.streets["n"] > 0).mean() > 0.97


def test_no_street_stands_out_from_the_error_even_once_the_points_are_a_file(city, tmp_path):
    write_table(city.points.assign(model_label="Rough estimate from the map"), tmp_path / "points.csv")
    write_table(city.streets, tmp_path / "streets.gpkg")
    streets = analyse_streets(read_city(tmp_path / "points.csv", tmp_path / "streets.gpkg")).scored.streets
    assert not any(sides(streets, name).any() for name in city.scores)
    assert "little more than greenery" in streets["model_label"][0]


def test_the_street_beside_the_park_is_more_beautiful_than_the_shopping_street(city):
    beautiful = score_streets(city.points, city.streets).streets.groupby("name")["beautiful"].mean()
    assert beautiful["Eteläesplanadi"] > beautiful["Aleksanterinkatu"]


def test_prices_follow_the_stated_law(city):
    points = city.points
    inside = [shapely.contains_xy(block, points["lon"], points["lat"]) for block in city.districts.geometry]
    wealthy = np.array([points["wealthy"][rows].mean() for rows in inside])
    prices = city.prices.set_index("district")["price"][city.districts["name"]]
    slope, level = np.polyfit((wealthy - wealthy.mean()) / wealthy.std(), np.log(prices), 1)
    assert slope == pytest.approx(0.10, abs=0.05)
    assert np.exp(level) == pytest.approx(8000, rel=0.05)
