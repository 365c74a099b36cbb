import numpy as np
import pytest

from streetphys_core.places.names import street_names, street_stretches
from tests.places.town import street, town, walk_along, way


@pytest.fixture(scope="module")
def extract():
    crossing = [way((x, -300), (x, 300), highway="residential", name=f"Cross {x}") for x in (50, 100, 200)]
    return town(street("primary", name="Main"), street(y=9, name="Tunnel", tunnel="yes"), *crossing)


def test_a_noisy_walk_on_the_pavement_changes_name_only_at_the_corner(extract):
    walk = walk_along((0, 10), (194, 10), (194, 110))
    walk[["lat", "lon"]] += np.random.default_rng(0).normal(0, 1e-5, (len(walk), 2))
    (first, along), (second, _) = street_stretches(walk, street_names(walk, extract))
    assert (first, second) == ("Main", "Cross 200")
    assert along.end == pytest.approx(194, abs=8)


def test_a_path_far_from_streets_has_no_name_even_where_it_crosses_one(extract):
    assert street_names(walk_along((0, 150), (300, 150)), extract).isna().all()


def test_a_dropout_has_no_name_but_does_not_split_the_street(extract):
    walk = walk_along((0, 5), (150, 5))
    walk.loc[60:80, ["lat", "lon", "distance"]] = np.nan
    names = street_names(walk, extract)
    assert names.isna().equals(walk["lat"].isna())
    assert [(name, str(stretch)) for name, stretch in street_stretches(walk, names)] == [("Main", "0–151 m")]


def test_no_positions_or_no_named_streets_give_no_stretches(extract):
    walk = walk_along((0, 0), (20, 0))
    assert street_stretches(walk, street_names(walk, town(street()))) == []
    assert street_stretches(walk[["t"]], street_names(walk[["t"]], extract)) == []
