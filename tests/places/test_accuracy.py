import numpy as np
import pandas as pd
import pytest

from streetphys_core.places.accuracy import (
    BAND_SDS,
    SOURCE_ERROR,
    band,
    error_words,
    typical_errors,
    with_errors,
)
from streetphys_core.recordings.track import read_walk
from streetphys_core.response.predict import predict
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.views.palette import format_estimate
from streetphys_core.views.words import source_words
from streetphys_core.walk import value_columns
from streetphys_core.writers import write_table
from tests.streets import straight_street

MEASURED = straight_street(spl=58.0, greenery=0.15, birdsong=0.1).assign(spl_source="measured")
ESTIMATED = MEASURED.assign(spl_source="estimated")
ERROR_DB = typical_errors()["spl"]


def test_only_an_estimate_is_given_an_error():
    assert format_estimate("spl", 67.8, 2.9) == "68 ± 3 dB"
    assert format_estimate("greenery", 0.204, 0.058) == "20 ± 6%"
    assert format_estimate("spl", 67.8, np.nan) == "68 dB"
    assert source_words(ESTIMATED, "spl") == f"estimated ±{ERROR_DB:.0f} dB"
    assert error_words(ESTIMATED).endswith(f"off by ±{ERROR_DB:.0f} dB in sound level.")
    assert (source_words(MEASURED, "spl"), error_words(MEASURED)) == ("measured", "")
    assert list(with_errors(MEASURED)) == list(MEASURED)


def test_a_written_error_reads_back_as_no_recording_and_follows_the_source(tmp_path):
    write_table(with_errors(ESTIMATED), tmp_path / "walk.csv")
    walk = read_walk(tmp_path / "walk.csv")
    assert (walk["spl_error"] == ERROR_DB).all()
    assert set(value_columns(walk)) == set(value_columns(ESTIMATED))
    assert with_errors(walk.assign(spl_source="measured"))["spl_error"].isna().all()
    assert (with_errors(MEASURED.assign(spl_error=0.7))["spl_error"] == 0.7).all()


def test_the_band_agrees_with_walks_whose_level_is_drawn_from_its_error(model):
    known, guessed = predict(MEASURED, model), predict(ESTIMATED, model)
    pd.testing.assert_frame_equal(guessed.mean, known.mean)
    normal_deciles = np.array([-1.64, -1.04, -0.67, -0.39, -0.13, 0.13, 0.39, 0.67, 1.04, 1.64])
    offsets = normal_deciles * ERROR_DB / np.abs(normal_deciles).mean()
    drawn = [predict(MEASURED.assign(spl=58 + one), model).members["rmssd"][:, -1] for one in offsets]
    reach = (guessed.high - guessed.mean)["rmssd"].iloc[-1]
    assert reach == pytest.approx(BAND_SDS * np.std(drawn), rel=0.2)
    assert reach > (known.high - known.mean)["rmssd"].iloc[-1]


def test_the_band_widens_only_from_where_the_estimates_begin(model):
    partly = MEASURED.assign(spl_source=np.repeat(["measured", "estimated"], 300))
    wider = (predict(partly, model).high - predict(MEASURED, model).high)["rmssd"]
    assert wider[:300].abs().max() < 1e-6
    assert wider.iloc[-1] > 0.1


def test_todays_error_cancels_in_a_change_as_far_as_the_law_is_straight(model, paper):
    def width(walk, model):
        change = compare(walk, Scenario.single(spl_db=-3), model).change("rmssd")
        return change.high_percent - change.low_percent

    assert width(ESTIMATED, paper) == pytest.approx(width(MEASURED, paper), rel=0.02)
    assert width(ESTIMATED, model) > 1.01 * width(MEASURED, model)


def test_an_error_that_only_scales_an_effect_does_not_turn_its_sign():
    members = np.array([0.5, 1.5])
    low, high = band(members, np.array([0.2 * members, 3 * members]))
    assert 0 < low < band(members)[0]
    assert high > 2 * band(members)[1]


def test_the_error_of_a_source_is_what_the_level_leaves_unknown_in_the_survey(real_data):
    survey = pd.read_csv(real_data / "soundscape" / "isd.csv").dropna(subset="laeq")
    sites = survey.groupby("location")[["laeq", "traffic", "natural"]].mean()
    misses = [
        np.polyval(np.polyfit(*sites.drop(site)[["laeq", source]].to_numpy().T, 1), row["laeq"]) - row[source]
        for site, row in sites.iterrows()
        for source in ("traffic", "natural")
    ]
    assert np.abs(misses).mean() / 4 == pytest.approx(SOURCE_ERROR, abs=0.01)
