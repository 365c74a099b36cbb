import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from benchmarks.driver_nulls import false_positives
from streetphys_core.city.mixture import mixture_effects, spatial_blocks


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.dirichlet([1, 2, 3, 4], 600), columns=list("abcd"))
    scores = pd.DataFrame({"y": 4 * parts["a"] - 2 * parts["c"] + rng.normal(size=600)})
    return parts, scores, spatial_blocks(rng.uniform(size=(600, 2)))


@pytest.mark.parametrize("dropped", "abcd")
def test_coefficients_and_errors_agree_with_statsmodels_whichever_column_it_drops(sample, dropped):
    parts, scores, blocks = sample
    x, y = sm.add_constant(parts.drop(columns=dropped)), scores["y"]
    fits = [sm.OLS(y.drop(rows), x.drop(rows)).fit() for rows in ([], *blocks)]
    found = mixture_effects(parts, scores, blocks).set_index("factor")
    for name in parts:
        before = parts.mean()
        more = before[name] + parts[name].std()
        after = (before * (1 - more) / (1 - before[name])).mask(before.index == name, more)
        beta, *others = (fit.params.drop("const") @ (after - before).drop(dropped) / y.std() for fit in fits)
        assert found.loc[name, "beta"] == pytest.approx(beta)
        error = np.sqrt(15 / 16 * np.sum((np.array(others) - beta) ** 2))
        # Student's t at 99% is 2.95 for 15 degrees of freedom and 3.17 for 10.
        assert 2.94 < (found.loc[name, "high"] - beta) / error < 3.17


def test_an_unlisted_remainder_counts_as_one_more_part(sample):
    parts, scores, blocks = sample
    whole = mixture_effects(parts, scores, blocks)
    pd.testing.assert_frame_equal(mixture_effects(parts.drop(columns="d"), scores, blocks), whole[:3])


def test_rounded_shares_give_the_same_effects(sample):
    parts, scores, blocks = sample
    exact, rounded = (mixture_effects(table, scores, blocks)["beta"] for table in (parts, parts.round(2)))
    assert rounded.tolist() == pytest.approx(exact.tolist(), abs=0.01)


def test_parts_that_always_come_together_get_no_coefficient(sample):
    parts, scores, blocks = sample
    found = mixture_effects(parts.assign(a=parts["a"] / 2, twin=parts["a"] / 2), scores, blocks)
    assert found.loc[found["beta"].isna(), "factor"].tolist() == ["a", "twin"]


def test_a_part_seen_in_one_block_only_is_not_tested(sample):
    parts, scores, blocks = sample
    local = parts["a"].where(parts.index.isin(blocks[0]), 0.0)
    found = mixture_effects(parts.assign(a=local), scores, blocks)
    assert found.loc[found["p"].isna(), "factor"].tolist() == ["a"]


def test_unrelated_smooth_surfaces_are_rarely_called_drivers():
    ours, naive = false_positives(1000, np.random.default_rng(5), counted=False, cities=12)
    assert 0.002 < ours < 0.03
    assert naive > 0.15
