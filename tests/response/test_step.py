import numpy as np
import pytest

from streetphys_core.response.step import HELD_S, half_effect_s, step_responses, step_table
from streetphys_core.sample.law import LAW


@pytest.fixture(scope="module")
def table(model):
    return step_table(model).set_index(["factor", "target"])


@pytest.mark.parametrize("target", ["rmssd", "theta_beta"])
def test_the_shipped_model_has_the_timing_of_its_law(model, table, target):
    law, row = LAW[target], table.loc["greenery", target]
    for column, left in (("delay_s", 0.9), ("half_effect_s", 0.5), ("recovery_s", 0.1)):
        assert row[column] == pytest.approx(law.delay_s - law.build_up_s * np.log(left), rel=0.3, abs=2)
    assert np.sign(row["effect"]) == np.sign(law.per_10_points_greener)
    assert half_effect_s(model, "greenery", target) == row["half_effect_s"]


def test_an_input_outside_the_law_has_no_effect_and_no_times(table):
    row = table.loc["talk", "rmssd"]
    assert row["verdict"] == "no effect"
    assert row[["delay_s", "half_effect_s", "recovery_s"]].isna().all()


def test_the_response_returns_to_where_it_began(model):
    change = step_responses(model, "spl")["rmssd"]
    assert change[HELD_S - 1] < -1
    assert change.iloc[-1] == pytest.approx(0, abs=0.05)
