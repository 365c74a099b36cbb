from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.response.predict import HELD_S, half_effect_s, predict, step_responses, step_table
from streetphys_core.sample.laws import EVIDENCE


def uniform(street, row, seconds):
    return street.loc[[row] * seconds].reset_index(drop=True)


@pytest.mark.parametrize("seconds", [1, 150, 3 * 3600])
def test_uniform_street_is_exactly_flat(shipped, street, seconds):
    assert (predict(uniform(street, 0, seconds), shipped).mean.nunique() == 1).all()


def test_three_hours_end_where_a_fresh_start_on_the_last_street_begins(shipped, street):
    last = uniform(street, 400, 900)
    long = predict(pd.concat([*[street] * 13, last], ignore_index=True), shipped).mean
    np.testing.assert_allclose(long.iloc[-1], predict(last, shipped).mean.iloc[0], rtol=1e-4)
    np.testing.assert_allclose(long.iloc[765:1530], long.iloc[12 * 765 : 13 * 765], rtol=1e-4)


def test_a_change_leaves_earlier_seconds_bit_identical(shipped, street):
    before = predict(street, shipped)
    after = predict(street.assign(spl=street["spl"] - 10 * (street.index >= 300)), shipped)
    for target in shipped.targets:
        np.testing.assert_array_equal(after.members[target][:, :300], before.members[target][:, :300])
    assert (after.mean["rmssd"][340:] > before.mean["rmssd"][340:]).all()


def test_gaps_stay_gaps_and_hold_the_last_street(shipped, street):
    gappy = street.copy()
    gappy.loc[:4] = np.nan
    gappy.loc[100:199, "spl"] = np.nan
    result = predict(gappy, shipped)
    missing = gappy.isna().any(axis=1)
    assert result.mean[missing].isna().all(axis=None)
    assert not result.outside[missing].any(axis=None)
    assert result.mean[~missing].equals(predict(gappy.ffill().bfill(), shipped).mean[~missing])


def test_band_surrounds_the_mean_on_the_walks_own_index(shipped, street):
    result = predict(street[200:], shipped)
    assert result.mean.index.equals(street.index[200:])
    assert ((result.low < result.mean) & (result.mean < result.high)).all(axis=None)


def test_a_given_level_scales_its_target_only(shipped, street):
    usual, own = predict(street, shipped), predict(street, shipped, levels={"rmssd": 50})
    assert own.typical == usual.typical | {"rmssd": 50}
    np.testing.assert_allclose(own.mean["rmssd"] / 50, usual.mean["rmssd"] / usual.typical["rmssd"])
    assert own.mean["theta_beta"].equals(usual.mean["theta_beta"])


@pytest.mark.parametrize("levels", [{"rmssd": 0}, {"rmssd": np.nan}, {"pulse": 70}])
def test_impossible_level_is_refused(shipped, street, levels):
    with pytest.raises(InputError, match=next(iter(levels))):
        predict(street, shipped, levels=levels)


def test_rows_beyond_the_training_range_are_marked(shipped, street):
    street.loc[10:19, "spl"] = 120
    outside = predict(street, shipped).outside
    assert outside.index[outside["spl"]].tolist() == list(range(10, 20))
    assert not outside.drop(columns="spl").any(axis=None)


def test_missing_and_empty_inputs_are_named(shipped, street):
    with pytest.raises(InputError, match="greenery, spl"):
        predict(street.drop(columns="spl").assign(greenery=np.nan), shipped)


def test_threads_get_the_same_answers_as_one_caller(shipped, street):
    walks = [street.assign(spl=street["spl"] - db) for db in range(12)]
    alone = [predict(walk, shipped).mean for walk in walks]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda walk: predict(walk, shipped).mean, walks))
    assert all(a.equals(b) for a, b in zip(alone, together, strict=True))


@pytest.fixture(scope="module")
def table(model):
    return step_table(model).set_index(["factor", "target"])


@pytest.mark.parametrize("target", ["rmssd", "theta_beta"])
def test_the_shipped_model_has_the_timing_of_its_law(model, table, target):
    law, row = EVIDENCE.responses[target], table.loc["greenery", target]
    for column, left in (("delay_s", 0.9), ("half_effect_s", 0.5), ("recovery_s", 0.1)):
        assert row[column] == pytest.approx(law.delay_s - law.build_up_s * np.log(left), rel=0.3, abs=2)
    assert np.sign(row["effect"]) == np.sign(law.effects[0])
    assert half_effect_s(model, "greenery", target) == row["half_effect_s"]


def test_an_input_outside_the_law_has_no_effect_and_no_times(table):
    row = table.loc["talk", "rmssd"]
    assert row["verdict"] == "no effect"
    assert row[["delay_s", "half_effect_s", "recovery_s"]].isna().all()


def test_the_response_returns_to_where_it_began(model):
    change = step_responses(model, "spl")["rmssd"]
    assert change[HELD_S - 1] < -0.5
    assert change.iloc[-1] == pytest.approx(0, abs=0.05)
