from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.signal import lfilter

from streetphys_core.analysis.adjusted import adjusted_effects, findings, methods_of, with_primary
from streetphys_core.analysis.mixed import Design, Serial, Solution, Sums
from streetphys_core.errors import InputError
from tests.planted_studies import FACTORS, Recipe, planted_study

STEPS = 30


def small_design(x, *, route_s=0.0):
    walkers = len(x) // STEPS
    walk, step = np.divmod(np.arange(len(x)), STEPS)
    along = step, 0 * walk, (step + 0.5) / STEPS, np.array([route_s])
    return Design(walk, walk, *along, x, 1, x[:, :0], walk[:0]), Serial(np.zeros(1), np.ones(walkers))


def test_slopes_and_places_agree_with_statsmodels():
    rng = np.random.default_rng(0)
    design, white = small_design(rng.normal(size=(8 * STEPS, 2)), route_s=240.0)
    vars(design)["spectra"] = np.ones((1, 8))
    x, people = design.fixed, np.eye(8)[design.walker]
    y = x @ [1, 0.3] + people @ rng.normal(0, 0.5, 8) * x[:, 0] + design.waves @ rng.normal(0, 0.6, 8)
    y += people @ rng.normal(0, 3, 8) + rng.normal(size=len(y))
    ours = Solution.best(Sums.of(design, y, white))
    parts = sm.regression.mixed_linear_model.VCSpec(
        ["slope", "place"], [[list("abcdefgh")]] * 2, [[people * x[:, :1]], [design.waves]]
    )
    theirs = sm.MixedLM(y, np.hstack([x, people]), np.zeros(len(y)), exog_vc=parts).fit()
    assert ours.estimate.value == pytest.approx(theirs.fe_params[:2], abs=2e-3)
    assert ours.estimate.error == pytest.approx(theirs.bse_fe[:2], rel=0.05)
    assert ours.variances * ours.scale == pytest.approx(theirs.vcomp, rel=0.05)


def test_serial_errors_agree_with_statsmodels():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(STEPS, 1)), rng.normal(size=STEPS).cumsum()
    ours = Solution.best(Sums.of(small_design(x)[0], y, Serial(np.array([0.8, -0.3]), np.ones(1)))).estimate
    memory = sm.tsa.ArmaProcess([1, -0.8 * 1.3, 0.3]).acovf(STEPS)
    theirs = sm.GLS(y, sm.add_constant(x), memory[abs(np.subtract.outer(*[range(STEPS)] * 2))]).fit()
    assert [ours.value[0], ours.error[0], ours.p[0]] == pytest.approx(
        [theirs.params[1], theirs.bse[1], theirs.pvalues[1]]
    )


def test_five_walkers_on_one_street_give_the_t_test_of_their_slopes():
    rng = np.random.default_rng(2)
    x = rng.normal(size=STEPS)
    y = rng.normal(0.5, 1, (5, 1)) * x + rng.normal(size=(5, STEPS))
    design, white = small_design(np.tile(x, 5)[:, None])
    ours = Solution.best(Sums.of(design, y.ravel(), white)).estimate
    assert ours.freedom[0] == pytest.approx(4, rel=0.02)
    assert ours.p[0] == pytest.approx(stats.ttest_1samp(np.polyfit(x, y.T, 1)[0], 0).pvalue, rel=0.1)


def test_short_walks_do_not_hide_slow_noise():
    walk, step = np.divmod(np.arange(2000 * 15), 15)
    noise = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=len(walk)))
    design = replace(small_design(noise[:, None])[0], walk=walk, step=step)
    assert Serial.of(design, noise + walk + step).reflections == pytest.approx([0.6, 0, 0], abs=0.06)


def test_an_unknowable_error_in_the_lag_gives_fiellers_interval():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(STEPS, 1))
    y, (design, white) = x[:, 0] + rng.normal(size=STEPS), small_design(x)
    ours = Solution.best(Sums.of(replace(design, loose=0.2 * x, owners=np.array([0])), y, white))
    plain = sm.OLS(y, sm.add_constant(x)).fit()
    size, error, t = plain.params[1], plain.bse[1], stats.t.ppf(0.975, STEPS - 2)
    ends = np.roots([1 - t**2 * 0.04 * plain.scale, -2 * size, size**2 - (t * error) ** 2])
    assert ours.interval(0, 1.0) == pytest.approx([size, *sorted(ends)], rel=0.01)
    assert ours.estimate.p[0] == pytest.approx(plain.pvalues[1], rel=0.01)


@pytest.fixture(scope="module")
def planted():
    """Six studies in a row, so that no seed's luck decides."""
    recipe, tables = Recipe(walkers=16, routes=4, gaps=True, effort=True), []
    for seed in range(6):
        walks, truth = planted_study(recipe, seed)
        table = adjusted_effects(walks, FACTORS, ["rmssd"], primary=("spl", "rmssd"))
        tables.append(table.assign(truth=table["factor"].map(truth)))
    return walks, pd.concat(tables), table


def test_planted_effects_come_back_and_road_does_not_borrow_them(planted):
    _, rows, table = planted
    acts, found = rows["truth"] != 0, rows["p"] < 0.05
    assert rows["truth"].between(rows["low"], rows["high"]).sum() >= 21
    assert found[acts].sum() >= 8
    assert found[~acts].sum() <= 2
    assert (rows.loc[rows["factor"] == "road", "crude_p"] < 0.05).sum() >= 4
    assert found.equals(rows["low"] * rows["high"] > 0)
    assert table["per"].tolist()[:3] == ["10 points", "5 dB", "10 points"]
    assert table.loc[0, ["walkers", "walks", "unit"]].tolist() == [16, 16, "%"]


def test_only_exploratory_tests_are_corrected(planted):
    table = planted[2]
    others = table[table["role"] == "exploratory"]
    assert others["q"].tolist() == pytest.approx(sm.stats.multipletests(others["p"], method="fdr_bh")[1])
    assert table["q"][1] == table["p"][1]
    assert findings(table)[0].startswith("Sound level on RMSSD: −")
    assert "The primary test was of sound level" in methods_of(table)
    assert "adjusted for walking speed," in methods_of(table)
    assert "No primary test" in methods_of(with_primary(table, None))
    with pytest.raises(InputError, match="such as greenery:rmssd"):
        adjusted_effects(planted[0], FACTORS, ["rmssd"], primary=("rmssd", "spl"))


def test_factors_that_cannot_be_told_apart_are_flagged():
    rng, walks = np.random.default_rng(0), planted_study(Recipe(walkers=4, routes=4), 0)[0]
    walks = [
        walk.assign(sky=1 - walk["greenery"], traffic=walk["spl"] / 100 + rng.normal(0, 0.01, 600), talk=0.2)
        for walk in walks
    ]
    factors = ["greenery", "sky", "spl", "traffic", "birdsong", "talk"]
    table = adjusted_effects(walks, factors, ["null"]).set_index("factor")
    assert table["tangled_with"].tolist() == ["sky", "greenery", "traffic", "spl", "", ""]
    assert table["estimate"].isna().tolist() == [False, True, False, False, False, True]
    assert "add up to it" in table["reason"]["sky"]
    assert "does not vary" in table["reason"]["talk"]


@pytest.mark.parametrize(
    "spoil", [lambda w: w[:50], lambda w: w.assign(null=np.nan), lambda w: w.assign(null=1.0)]
)
def test_too_little_gives_a_reason(spoil):
    walk = planted_study(Recipe(walkers=1), 0)[0][0]
    table = adjusted_effects([spoil(walk)], ["greenery"], ["null"])
    assert pd.isna(table["p"][0])
    assert table["reason"][0].startswith("Too few")
    assert findings(table) == ["No effect could be tested."]
