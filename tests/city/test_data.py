import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streetphys_core.city.data import City, fused_score, fusion_weights, natural_breaks
from streetphys_core.city.places import hexagon_table
from streetphys_core.errors import InputError
from streetphys_core.quantities import CRITERIA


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


def test_natural_breaks_part_planted_clusters():
    values = np.repeat([2, 4, 6, 9], 2000) + np.random.default_rng(0).uniform(0, 0.5, 8000)
    assert natural_breaks(values)[1:4] == pytest.approx([2.5, 4.5, 6.5], abs=0.02)


def test_each_hexagon_holds_the_points_that_it_counts():
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        {
            "lat": rng.uniform(60, 60.01, 400),
            "lon": rng.uniform(25, 25.02, 400),
            "safe": rng.uniform(0, 10, 400),
        }
    )
    hexagons = hexagon_table(City(points, gpd.GeoDataFrame()), across_m=250)
    for hexagon in hexagons.itertuples():
        inside = points[shapely.contains_xy(hexagon.geometry, points["lon"], points["lat"])]
        assert (hexagon.n, hexagon.safe) == (len(inside), pytest.approx(inside["safe"].mean()))
