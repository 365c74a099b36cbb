import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from scripts.fit_pleasantness import make_card
from streetphys_core import StreetPhysError, rate_sound, read_walk
from streetphys_core.places.accuracy import band
from streetphys_core.places.pleasantness import pleasantness, pleasantness_card, pleasantness_draws

ROAD = pd.DataFrame({"spl": [72.0], "traffic": 0.75, "birdsong": 0.0})
PARK = pd.DataFrame({"spl": [55.0], "traffic": 0.25, "birdsong": 0.75})


def test_a_levels_interval_holds_what_people_said_at_such_places():
    """Camden Town (72 dB) was rated -0.10 and Regent's Park (54 and 59 dB) 0.50 and 0.66."""
    for place, rated in [(ROAD, -0.10), (PARK, 0.58)]:
        low, high = band(pleasantness_draws(place))
        assert low < rated < high
        assert 0.35 < high - low < 0.6
        assert pleasantness_draws(place).mean() == pytest.approx(pleasantness(place)[0], abs=0.001)


@pytest.mark.parametrize(
    ("change", "within_sites"),
    [({"spl": 62.0}, 0.085), ({"traffic": 0.5}, 0.112), ({"birdsong": 0.25}, 0.05)],
)
def test_a_changes_interval_reaches_down_to_the_slope_within_sites(change, within_sites):
    low, high = band(pleasantness_draws(ROAD.assign(**change)) - pleasantness_draws(ROAD))
    assert 0 < low < within_sites < high < 0.2


def test_it_stays_on_its_scale_and_an_unknown_input_gives_no_value():
    extremes = pd.DataFrame({"spl": [0, 140, np.nan], "traffic": [0, 1, 0], "birdsong": [1, 0, 0]})
    np.testing.assert_array_equal(pleasantness(extremes), [1, -1, np.nan])
    assert np.isnan(pleasantness_draws(ROAD.drop(columns="traffic"))).all()


def test_a_studys_own_ratings_of_pleasantness_keep_their_scale(tmp_path):
    pd.DataFrame({"t": range(7), "spl": 60, "pleasantness": range(1, 8)}).to_csv(
        tmp_path / "w.csv", index=False
    )
    assert read_walk(tmp_path / "w.csv")["pleasantness"].tolist() == list(range(1, 8))


def test_a_surveys_ratings_of_the_sources_give_the_published_line():
    """1.06 - 0.0114 × LAeq - 0.113 × traffic + 0.089 × natural."""
    rated = rate_sound(pd.Series([72, 55, np.nan], list("abc")), [4, 2, 3], [1, 4, 3])
    assert rated["pleasantness"][["a", "b"]].tolist() == pytest.approx([-0.124, 0.563], abs=0.01)
    assert rated.loc["a", "low"] < rated.loc["a", "pleasantness"] < rated.loc["a", "high"]
    assert rated.loc["c"].isna().all()
    with pytest.raises(StreetPhysError, match=r"from 1 to 5, but one is 0\.75"):
        rate_sound(72, 0.75, 1)
    with pytest.raises(StreetPhysError, match="as many of each"):
        rate_sound([72, 55], [4, 2, 3], 1)


@pytest.mark.parametrize(
    ("header", "cells", "read"),
    [
        ("Traffic (1-5)", [1, 2, 5], [0, 0.25, 1]),
        ("traffic [1 to 5]", [1, 1, 1], [0, 0, 0]),
        ("traffic (rating)", [1.5, 3, 4], [0.125, 0.5, 0.75]),
        ("traffic (%)", [1, 2, 5], [0.01, 0.02, 0.05]),
        ("traffic", [1, 1, 1], [1, 1, 1]),
        ("traffic", [1, 2, 5], r"If they are ratings, name it 'traffic \(1-5\)'"),
        ("traffic (1-5)", [1, 7, 5], "row 3 .* a rating must be 1 to 5"),
    ],
)
def test_ratings_in_a_walk_table_are_not_taken_for_percent(tmp_path, header, cells, read):
    pd.DataFrame({"t": range(3), "spl": 60, header: cells}).to_csv(tmp_path / "w.csv", index=False)
    if isinstance(read, str):
        with pytest.raises(StreetPhysError, match=read):
            read_walk(tmp_path / "w.csv")
    else:
        assert read_walk(tmp_path / "w.csv")["traffic"].tolist() == pytest.approx(read)


def test_the_shipped_line_is_the_surveys_and_ranks_held_out_cities(real_data):
    card = make_card(real_data)
    assert card.coefficients == pytest.approx(pleasantness_card().coefficients, abs=1e-4)
    assert card.scores["held-out cities"]["spearman"] > 0.5

    survey = pd.read_csv(real_data / "soundscape" / "isd.csv")
    rated = rate_sound(survey["laeq"], survey["traffic"], survey["natural"])
    assert spearmanr(rated["pleasantness"], survey["iso_pleasant"], nan_policy="omit")[0] > 0.55
