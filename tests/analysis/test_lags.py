import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from benchmarks.curved import curved_study, judge, make_route, slow
from benchmarks.lags import FACTORS, KINDS, NULLS, planted_study
from benchmarks.recovery import LAWS, make_study
from streetphys_core.analysis.additive import fit_additive
from streetphys_core.analysis.effort import with_effort
from streetphys_core.analysis.lags import find_lags
from streetphys_core.analysis.timeline import Noise, Timeline
from streetphys_core.errors import InputError
from streetphys_core.recordings.track import read_walks
from streetphys_core.sample.cohort import simulate_cohort
from streetphys_core.views.lags import build_up_figure, dose_response_figure
from streetphys_core.views.printed import curves_picture


@pytest.fixture(scope="module")
def planted():
    walks, truth = planted_study(2000)
    return walks, truth, find_lags(walks, FACTORS, list(KINDS))


def test_planted_lags_come_back_with_their_signs(planted):
    _, truth, lags = planted
    for peak in lags.peaks.query("factor != 'sky'").itertuples():
        assert peak.lag_s == pytest.approx(truth[peak.factor, peak.target], rel=0.2, abs=2)
        assert peak.low_s <= peak.lag_s <= peak.high_s
        assert (peak.r > 0) == (peak.factor == "greenery")


def test_a_factor_that_only_correlates_with_a_cause_gets_no_lag(planted):
    sky = planted[2].peaks.query("factor == 'sky'")
    assert sky["lag_s"].isna().all()
    assert set(sky["verdict"]) == {"no detectable lag"}


def test_the_curve_peaks_at_the_planted_lag_clear_of_zero(planted):
    _, truth, lags = planted
    curve = lags.curves.query("factor == 'greenery' and target == 'hrv_delay'").set_index("lag_s")
    assert curve.index.tolist() == list(range(121))
    assert curve["r"].idxmax() == truth["greenery", "hrv_delay"]
    assert curve.loc[curve["r"].idxmax(), "low"] > 0 > curve["low"].min()


def test_few_lags_are_found_where_there_is_no_effect():
    studies = [planted_study(seed, walks=8)[0] for seed in range(2001, 2006)]
    peaks = pd.concat(find_lags(walks, FACTORS, NULLS).peaks for walks in studies)
    assert peaks["p"].notna().all()
    assert peaks["lag_s"].notna().mean() <= 0.1


@pytest.mark.parametrize(
    ("law", "seed"),
    [("delayed", 300401), ("delayed", 300701), ("fast", 300603), ("windowed", 300502)],
    ids=["sound fits at another lag", "road does", "road outbids birdsong", "greenery does"],
)
def test_chance_neither_lets_a_factor_in_nor_ends_the_search(law, seed):
    walks, route = make_study(LAWS[law], seed, walkers=8)
    assert set(fit_additive(walks, route.columns[1:], "rmssd").found) == set(LAWS[law].effects)


def test_the_slowest_noise_is_not_lost_with_the_walks_means():
    rng, keep = np.random.default_rng(0), np.exp(-1 / 60)
    line = Timeline.of([pd.DataFrame({"t": np.arange(600), "x": slow(rng, 60)}) for _ in range(60)])
    values = line.column("x")
    # 1 − keep whitens this noise. A sum that is half as large again would make slow effects as much too sure.
    assert Noise.of(line, values, np.isfinite(values)).whitener.sum() == pytest.approx(1 - keep, rel=0.25)


def test_units_do_not_change_a_lag(planted):
    walks, truth, _ = planted
    scaled = [w.assign(greenery=1e6 + 1e4 * w["greenery"], hrv_delay=1e-7 * w["hrv_delay"]) for w in walks]
    peak = find_lags(scaled, FACTORS[:2], ["hrv_delay"]).peaks.iloc[0]
    assert peak["lag_s"] == truth["greenery", "hrv_delay"]


def test_a_lag_past_the_longest_is_not_reported_as_the_longest(planted):
    walks = planted[0]
    peak = find_lags(walks, ["greenery"], ["hrv_smoothed"], longest_s=20).peaks.iloc[0]
    assert np.isnan(peak["lag_s"])


def test_constant_absent_and_short_columns_get_a_verdict(planted):
    walks = [walk.assign(flat=0.1) for walk in planted[0][:4]]
    for study, factors, targets in (
        (walks, ["flat", "absent"], ["hrv_delay"]),
        (walks, ["greenery"], ["flat", "absent", "greenery"]),
        ([walks[0][:40], walks[1][:1]], ["greenery"], ["hrv_delay"]),
    ):
        lags = find_lags(study, factors, targets)
        assert lags.peaks["verdict"].tolist() == ["too little data"] * len(factors) * len(targets)
        assert all(table.empty for table in (lags.curves, lags.dose_response, lags.build_up))


def test_a_target_without_noise_gives_its_exact_lag(planted):
    walks = [walk.assign(copy=walk["greenery"].shift(12), twin=walk["sky"]) for walk in planted[0][:8]]
    peaks = find_lags(walks, ["greenery", "sky", "twin"], ["copy"]).peaks
    assert peaks["lag_s"].dropna().to_dict() == {0: 12}


def test_an_unusable_longest_lag_is_refused(planted):
    with pytest.raises(InputError, match="from 1 to 600 s"):
        find_lags(planted[0], FACTORS, ["hrv_delay"], longest_s=10**6)


def test_the_sample_gives_the_half_effect_times_of_its_law():
    peaks = find_lags(simulate_cohort(), ["greenery", "spl"], ["rmssd", "theta_beta"]).peaks
    assert peaks["lag_s"].tolist() == pytest.approx([34, 7, 34, 7], abs=2)


def test_in_zurich_heart_rate_follows_the_pace_and_not_the_sound(real_data):
    walks = list(map(with_effort, read_walks([real_data / "walks-zurich"])))
    lags = find_lags(walks, ["spl"], ["heart_rate", "eda"])
    assert lags.peaks["verdict"].tolist() == ["no detectable lag"] * 2
    assert lags.fits["heart_rate"].found == ["speed"]


def above_62_db(spl):
    return -0.02 * np.clip(spl - 62, 0, None)


@pytest.fixture(scope="module")
def threshold():
    """Sound acts only above 62 dB, and half of its effect has arrived after 20 s."""
    rng, keep = np.random.default_rng(1), 0.5 ** (1 / 20)
    routes, walks = [make_route(rng) for _ in range(8)], []
    for number in range(32):
        dose = above_62_db(routes[number % 8]["spl"].to_numpy())
        felt = dose[0] + lfilter([1 - keep], [1, -keep], dose - dose[0])
        noise = 0.3 * rng.normal() + 0.08 * slow(rng, 60) + 0.02 * rng.normal(size=600)
        walks.append(routes[number % 8].assign(rmssd=30 * np.exp(felt + noise), route=f"R{number % 8}"))
    return find_lags(walks, ["spl", "traffic"], ["rmssd"])


def test_a_threshold_gets_its_lag_and_the_model_gets_the_same_factors(threshold):
    spl, traffic = threshold.peaks.itertuples()
    assert (spl.verdict, traffic.verdict) == ("lag found", "no detectable lag")
    assert spl.low_s <= 20 <= spl.high_s
    assert spl.lag_s == pytest.approx(20, abs=5)
    assert spl.r < 0
    assert threshold.fits["rmssd"].found == ["spl"]


def test_the_dose_response_is_the_planted_curve_in_percent(threshold):
    spl, traffic = (rows for _, rows in threshold.dose_response.groupby("factor"))
    true = 100 * np.expm1(above_62_db(spl["dose"]) - above_62_db(spl["reference"]))
    assert spl["change"].tolist() == pytest.approx(true.tolist(), rel=0.2, abs=2.5)
    assert true.between(spl["low"], spl["high"]).mean() > 0.8
    assert set(spl["unit"]) == {"%"}
    assert not traffic["detected"].any()
    assert ((traffic["low"] <= 0) & (traffic["high"] >= 0)).all()


def test_the_build_up_follows_the_planted_lag(threshold):
    step = threshold.build_up
    settled = above_62_db(step["to_dose"]) - above_62_db(step["from_dose"])
    true = 100 * np.expm1(settled * (1 - 0.5 ** ((step["second"] + 1) / 20)))
    assert set(step["factor"]) == {"spl"}
    assert step["change"].tolist() == pytest.approx(true.tolist(), rel=0.2, abs=1)


def test_both_figures_name_the_target_and_their_units_in_svg(threshold):
    for figure, unit in (
        (dose_response_figure(threshold.dose_response.query("factor == 'spl'"), simulated=True), "60 dB<"),
        (build_up_figure(threshold.build_up, simulated=True), "100 s<"),
    ):
        svg = curves_picture(figure["layout"]["title"]["text"], figure, []).svg
        assert all(words in svg for words in ("Simulated data. Calm (RMSSD)", "Change, %", unit))


def test_a_curved_law_comes_back_street_by_street():
    study, factors = curved_study(0), ["greenery", "spl", "birdsong"]
    fit = fit_additive(study.walks, factors, "rmssd")
    draws = fit.draws(12)
    table = judge(study, lambda walk: np.exp(draws.change(walk[factors].to_numpy())))
    assert (fit.found, fit.interaction) == (["greenery", "spl"], True)
    assert table["met"].mean() >= 0.8
    assert table["in_band"].mean() >= 0.75
    street = study.streets[0][factors].to_numpy()
    assert draws.change(street).mean(axis=0) == pytest.approx(fit.change(street), abs=1e-5)


def test_one_walker_gets_their_own_effect_with_doubt_about_others():
    walk = make_route(np.random.default_rng(2))
    walk["mood"] = 10 * walk["greenery"].shift(8).bfill() - 2
    draws = fit_additive([walk], ["greenery"], "mood").draws(8)
    rise = np.diff(draws.change(np.array([[[0.15]], [[0.35]]]))[..., 0])
    assert rise.mean() == pytest.approx(2, rel=0.05)
    assert rise.std() > 0.3


@pytest.mark.parametrize("seconds", [1, 5, 45, 600])
def test_short_gappy_and_constant_walks_give_finite_draws(seconds):
    walks = [walk[:seconds].assign(sky=0.2) for walk in curved_study(1, walkers=3).walks]
    walks[0].loc[::2, "rmssd"], walks[1]["spl"], walks[2]["rmssd"] = np.nan, np.nan, 30.0
    for study in (walks, walks[:1], walks[2:]):
        draws = fit_additive(study, ["greenery", "spl", "sky"], "rmssd").draws(8)
        assert np.isfinite(draws.change(np.array([[0.1, 50, 0.1], [0.9, 95, 0.3]]))).all()
