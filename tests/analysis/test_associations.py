import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau, linregress, pearsonr
from sklearn.metrics import mutual_info_score

from streetphys_core.analysis.associations import associations, kendall_tau, ranks_of, sound_type_groups
from streetphys_core.errors import InputError
from streetphys_core.recordings.track import read_walks
from tests.null_studies import false_positive_rates, null_study, slow


@pytest.fixture
def walks():
    return null_study(np.random.default_rng(0), 4, 16, 600, effect=1)


@pytest.mark.parametrize("size", [3, 16, 17, 1000])
@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_kendalls_tau_agrees_with_scipy_however_many_ties_there_are(size, decimals):
    x, y = np.random.default_rng(size).normal(0, 2, (2, size)).cumsum(axis=0).round(decimals)
    assert kendall_tau(ranks_of(x), ranks_of(y)) == pytest.approx(kendalltau(x, y)[0])


def test_values_agree_with_scipy_and_scikit_learn_despite_gaps_and_missing_columns(walks):
    walks[0].loc[100:179, "rmssd"] = np.nan
    walks[1], walks[2] = walks[1][:400], walks[2].drop(columns="greenery")
    found = associations(walks, ["greenery"], ["rmssd"]).set_index("method")
    rows = pd.concat(walks, ignore_index=True).dropna(subset=["greenery", "rmssd"])
    pooled = rows[["greenery", "rmssd"]]
    within = pooled - pooled.groupby(rows["walker"]).transform("mean") + pooled.mean()
    for column, table in (("value", within), ("pooled", pooled)):
        x, y = table.to_numpy().T
        information = mutual_info_score(pd.qcut(x, 8, labels=False), pd.qcut(y, 8, labels=False))
        assert found[column].tolist() == pytest.approx([pearsonr(x, y)[0], kendalltau(x, y)[0], information])
    fit = linregress(*within.to_numpy().T)
    assert found.loc["pearson", ["slope", "intercept"]].tolist() == pytest.approx([fit.slope, fit.intercept])
    assert found.loc["pearson", "adjusted_r2"] == pytest.approx(fit.rvalue**2, abs=1e-3)
    assert (found.loc["mi", "seconds"], found.loc["mi", "walks"]) == (len(rows), 15)
    assert ((found["p"] < 0.01) & (found["low"] > 0)).all()
    assert found["value"].between(found["low"], found["high"]).all()


@pytest.mark.parametrize("design", ["8 routes", "4 routes", "1 route"])
def test_false_positives_stay_near_five_percent(design):
    rates = false_positive_rates(design, 30, seed=7)
    assert len(rates) == 5
    assert rates.max() < 0.1
    assert rates.drop("bonferroni").mean() > 0.015


def test_only_mutual_information_finds_a_u_shape(walks):
    rng = np.random.default_rng(1)
    walks = [walk.assign(spl=slow(rng, 600, 10)) for walk in walks]
    walks = [walk.assign(rmssd=walk["spl"] ** 2 + rng.normal(size=600)) for walk in walks]
    assert (associations(walks, ["spl"], ["rmssd"])["p"] < 0.01).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda walk, number: walk.assign(spl=0.1), "factor is constant."),
        (lambda walk, number: walk.assign(rmssd=0.1 * (number // 2)), "target is constant for each walker"),
        (lambda walk, number: walk.drop(columns="spl"), "Fewer than 10 seconds"),
        (lambda walk, number: walk.assign(spl=walk["t"] * 0.1), "only drifts"),
        (lambda walk, number: walk[: 0 if number else 100], "Too few independent"),
    ],
)
def test_what_cannot_be_tested_has_a_reason(walks, change, reason):
    changed = [change(walk, number) for number, walk in enumerate(walks)]
    found = associations([walk for walk in changed if len(walk)], ["spl"], ["rmssd"])
    assert found["p"].isna().all()
    assert found["reason"].str.contains(reason).all()


def test_no_walks_are_refused():
    with pytest.raises(InputError, match="no walks"):
        associations([], ["spl"], ["rmssd"])


def test_groups_recover_a_planted_difference_and_spare_rare_ones(walks):
    rng = np.random.default_rng(2)
    for walk in walks:
        walk[["talk", "construction"]] = 0.0
        walk["birdsong"] = (slow(rng, 600, 10) > 0) * 1.0
        walk["rmssd"] = 20 + 2 * walk["birdsong"] + 0.5 * slow(rng, 600, 30)
    walks[0].loc[:19, ["traffic", "birdsong", "talk"]] = [0.0, 0.0, 1.0]
    found = sound_type_groups(walks, ["rmssd"])
    groups, pairs = found.groups.set_index("group"), found.pairs.set_index(["first", "second"])
    assert (len(groups), groups["seconds"].sum(), len(pairs)) == (16, 16 * 600, 6)
    assert groups.loc["talk", ["seconds", "walks", "tested"]].tolist() == [20, 1, False]
    planted = pairs.loc["no type heard", "birdsong"]
    assert planted["difference"] == pytest.approx(-2, abs=0.2)
    assert planted["p_bonferroni"] / planted["p"] == pytest.approx(6)
    assert (pairs["p_bonferroni"] < 0.05).sum() == 4


def test_groups_of_a_constant_or_absent_target_are_not_tested(walks):
    found = sound_type_groups([walk.assign(rmssd=0.1) for walk in walks], ["rmssd", "absent"])
    assert found.pairs.empty
    assert found.groups["mean"].dropna().tolist() == pytest.approx([0.1] * 16)


def test_zurich_is_one_route_where_sound_explains_little_and_has_no_types(real_data):
    walks = read_walks([real_data / "walks-zurich"])
    pearson = associations(walks, ["spl"], ["heart_rate"]).iloc[0]
    assert (pearson["walks"], pearson["blocks"]) == (31, 8)
    assert 0 < pearson["adjusted_r2"] < 0.02
    with pytest.raises(InputError, match="no sound types"):
        sound_type_groups(walks, ["heart_rate"])
