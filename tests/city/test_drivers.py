from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from streetphys_core.city.drivers import (
    poi_drivers,
    poi_frequencies,
    strongest,
    top_and_bottom,
    visual_drivers,
)
from streetphys_core.city.join import score_streets
from streetphys_core.errors import InputError
from tests.planted_city import planted_city


def run(job, **changes):
    city = replace(planted_city(), **changes)
    return job(city, score_streets(city.points, city.streets)).set_index(["criterion", "factor"])


def test_planted_drivers_are_found_at_their_size():
    points = planted_city().points
    tree = run(visual_drivers).loc["beautiful", "tree"]
    assert tree["low"] < 5 * points["element_tree"].std() / points["beautiful"].std() < tree["high"]
    assert (tree["n"], tree["clusters"]) == (1200, 16)
    found = run(poi_drivers)
    assert found["beta"].idxmax() == ("lively", "cafe")
    assert found.loc["lively", "cafe"]["n"] == 400
    assert (found.loc["beautiful", "p"] > 0.01).all()


def test_shares_stand_in_for_elements_and_gaps_cost_only_their_own_rows():
    points = planted_city().points.rename(columns={"element_tree": "greenery", "element_sky": "sky"})
    points = points.drop(columns=["element_wall", "element_road"]).assign(road=np.nan)
    points.loc[:99, "lively"] = points.loc[1190:, "sky"] = points.loc[500, "lat"] = np.nan
    found = run(visual_drivers, points=points)
    assert set(found.loc["lively"].index) == {"greenery", "sky"}
    assert found["n"].groupby("criterion").max().tolist() == [1189, 1189, 1089]


def test_frequencies_count_what_lies_in_the_buffer():
    north_m = np.array([10, -20, 40, 45, 60])
    pois = pd.DataFrame({"lat": 0.001 + north_m / 110_574, "lon": 0.0015, "category": list("aabac")})
    streets = planted_city().streets
    assert poi_frequencies(pois, streets).to_dict("index") == {0: {"a": 0.75, "b": 0.25}}
    assert poi_frequencies(pois, streets, buffer_m=70).loc[0].tolist() == [0.6, 0.2, 0.2]


def test_only_the_strongest_significant_rows_are_picked():
    beta = np.r_[1:9, -2.5, -20]
    table = pd.DataFrame({"criterion": "safe", "beta": beta, "p": np.where(beta == -20, 0.02, 0.001)})
    assert top_and_bottom(table)["beta"].tolist() == [8, 7, 6, 5, 4, -2.5]
    assert strongest(table, count=7)["beta"].tolist() == [8, 7, 6, 5, 4, 3, -2.5]


@pytest.mark.parametrize(
    ("job", "change", "words"),
    [
        (visual_drivers, lambda city: {"from_map": True}, "circular"),
        (visual_drivers, lambda city: {"points": city.points[["lat", "lon", "boring"]]}, "add columns"),
        (visual_drivers, lambda city: {"points": city.points[:20]}, "this city has 20"),
        (visual_drivers, lambda city: {"points": city.points.assign(lat=0.001, lon=0.001)}, "too little"),
        (poi_drivers, lambda city: {"pois": None}, "no points of interest"),
        (poi_drivers, lambda city: {"pois": city.pois.assign(lat=1.0)}, "same area"),
        (poi_drivers, lambda city: {"pois": city.pois.assign(category="cafe")}, "too little"),
        (poi_drivers, lambda city: {"pois": city.pois.assign(category=city.pois.index)}, "too little"),
    ],
)
def test_an_impossible_regression_says_why(job, change, words):
    with pytest.raises(InputError, match=words):
        run(job, **change(planted_city()))
