import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streetphys_core.city.fusion import fused_score, fusion_weights
from streetphys_core.errors import InputError
from streetphys_core.walk import CRITERIA


def test_weights_and_score_match_a_worked_example():
    # Reversed, boring equals safe, and neither goes with lively: the rows sum to 2, 1 and 2.
    scores = pd.DataFrame({"safe": [2, 2, 8, 8], "boring": [8, 8, 2, 2], "lively": [0, 10, 0, 10]})
    weights = fusion_weights(scores.assign(wealthy=np.nan, lat=60.0))
    assert weights.to_dict() == pytest.approx({"boring": 0.4, "lively": 0.2, "safe": 0.4})
    assert fused_score(scores, weights).tolist() == pytest.approx([1.6, 3.6, 6.4, 8.4])


@settings(max_examples=60, deadline=None)
@given(
    arrays(float, st.tuples(st.integers(1, 8), st.just(6)), elements=st.integers(0, 10)),
    st.sets(st.sampled_from(CRITERIA)),
    st.sampled_from(["boring", "depressing"]),
)
def test_a_more_boring_or_depressing_place_never_scores_higher(values, others, bad):
    scores = pd.DataFrame(values, columns=CRITERIA)[sorted({bad, *others})]
    weights = fusion_weights(scores)
    assert (weights >= 0).all()
    assert weights.sum() == pytest.approx(1)
    fused = fused_score(scores, weights)
    assert fused.between(0, 10).all()
    assert (fused_score(scores.assign(**{bad: (scores[bad] + 10) / 2}), weights) <= fused + 1e-12).all()


def test_a_criterion_that_runs_against_the_others_gets_no_weight():
    scores = pd.DataFrame(dict.fromkeys(("boring", "lively", "safe", "wealthy"), np.arange(5.0)))
    assert fusion_weights(scores).tolist() == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])


def test_leaving_out_a_bad_score_gives_no_fused_score():
    scores = pd.DataFrame({"safe": [1, 5, 9], "boring": [9, 5, np.nan]})
    assert fused_score(scores, fusion_weights(scores)).isna().tolist() == [False, False, True]


def test_a_table_without_scores_is_refused():
    with pytest.raises(InputError, match="no scores"):
        fusion_weights(pd.DataFrame({"lat": [1.0]}))
