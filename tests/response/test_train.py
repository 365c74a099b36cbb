import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_1samp

from benchmarks.recovery import LAWS, recover
from streetphys_core.errors import InputError
from streetphys_core.response.model import load_model, save_model
from streetphys_core.response.network import FORGET
from streetphys_core.response.options import make_options
from streetphys_core.response.predict import predict
from streetphys_core.response.train import train_model
from tests.response.studies import small_study


def at(model, greenery, spl=60):
    return predict(pd.DataFrame({"greenery": [greenery], "spl": [spl]}), model).mean.iloc[0, 0]


@pytest.fixture(scope="module")
def mood_model():
    return train_model(small_study(), targets=["mood"])


def test_planted_effects_come_back_on_an_unseen_route():
    """Noise alone carries a few effects past 30%; benchmarks/recovery.py measures how many."""
    laws = ("delayed", "windowed", "fast", "two-speed", "curved")
    results = pd.concat([recover(LAWS[law], seed) for seed, law in enumerate(laws, start=2)])
    real, null = results[results["true"] != 0], results[results["true"] == 0]
    assert (len(real), len(null)) == (11, 4)
    assert real["met"].sum() >= 9, real
    assert null["met"].all(), null
    assert (real["found"] / real["true"] > 0.5).all(), real
    assert real["in_band"].sum() >= 8, real


def test_walkers_who_differ_in_sensitivity_bring_in_no_other_input_and_widen_the_band():
    gains = np.linspace(0.2, 1.8, 8)
    walks = []
    for gain, walk in zip(gains, small_study(walks=8, noise=0.05), strict=True):
        # Sound does nothing, but goes with greenery for the sensitive walkers and against it for the rest.
        spl = walk["spl"] + 50 * (gain - 1) * walk["greenery"]
        walks.append(walk.assign(mood=gain * walk["mood"], spl=spl.shift(10).bfill()))
    model = train_model(walks, targets=["mood"], reference={"greenery": 0.1})
    assert model.card.targets["mood"].used == ("greenery",)
    step = predict(pd.DataFrame({"greenery": [0.4], "spl": [60]}), model)
    expected = ttest_1samp(3 * gains, 0).confidence_interval(0.9)
    found = [edge["mood"][0] - step.typical["mood"] for edge in (step.low, step.high)]
    assert found == pytest.approx(list(expected), abs=0.2)


def test_a_target_that_ignores_the_street_gives_a_flat_model_that_says_so(tmp_path):
    rng = np.random.default_rng(0)
    walks = [walk.assign(rmssd=rng.lognormal(3, 0.1, len(walk))) for walk in small_study()]
    route = walks[0]
    save_model(train_model(walks, targets=["rmssd"]), tmp_path)
    model = load_model(tmp_path)
    assert np.ptp(predict(route, model).mean["rmssd"]) < 0.002 * np.exp(3)
    rmssd = model.card.targets["rmssd"]
    assert rmssd.caveat == "No input had a detectable effect. Not shown to beat a constant on held-out walks"
    assert not rmssd.beats_constant


def test_signed_target_is_learnt_with_its_lag(mood_model):
    assert at(mood_model, 0.05) < 0
    assert at(mood_model, 0.4) - at(mood_model, 0.1) == pytest.approx(3, rel=0.05)
    step = predict(pd.DataFrame({"greenery": [0.1] * 50 + [0.4] * 100, "spl": 60}), mood_model).mean["mood"]
    assert (step > step.iloc[[0, -1]].mean()).idxmax() - 50 == pytest.approx(10, abs=2)


def test_an_undetected_input_has_no_effect_but_a_range(mood_model):
    assert mood_model.card.targets["mood"].used == ("greenery",)
    quiet, loud = (
        predict(pd.DataFrame({"greenery": [0.25], "spl": [spl]}), mood_model).members["mood"]
        for spl in (52, 73)
    )
    assert abs(np.mean(loud - quiet)) < 0.2 * np.std(loud - quiet)


def test_curves_end_far_from_the_walks_also_once_saved(mood_model, tmp_path):
    save_model(mood_model, tmp_path)
    assert at(load_model(tmp_path), 3, 130) == at(mood_model, 30, 1300)


@pytest.mark.parametrize("which", ["shipped", "mood_model"])
def test_the_network_is_a_trained_lstm_whose_gates_listen_and_whose_input_gate_counts(which, request):
    model = request.getfixturevalue(which)
    for name, network in model.networks.items():
        assert model.card.targets[name].tuning_steps >= 100
        ranges = np.array([(seen.low, seen.high) for seen in model.card.inputs.values()]).T
        forget = expit(
            network.feed[:, FORGET] @ network.projected(ranges).T + network.bias[:, FORGET, :, None]
        )
        assert abs(np.diff(forget)).max() > 0.005
        # Weights of one over the gate would cancel it.
        weights = abs(network.project).max(axis=0)
        assert weights[weights > 0].tolist() == pytest.approx([1] * int((weights > 0).sum()), abs=0.1)


def test_a_wild_learning_rate_cannot_spoil_the_curves():
    model = train_model(small_study(), targets=["mood"], options=make_options(learning_rate=1))
    assert at(model, 0.4) - at(model, 0.1) == pytest.approx(3, rel=0.05)


def test_card_describes_the_data_and_the_held_out_scores(mood_model):
    card, mood = mood_model.card, mood_model.card.targets["mood"]
    assert (card.data.walks, card.data.walkers, card.data.seconds) == (6, 6, 1800)
    assert card.label == "Trained on 6 recorded walks"
    assert card.inputs["spl"].high == pd.concat(small_study())["spl"].max()
    assert mood.gate["greenery"] == 1 > mood.gate["spl"] >= 0.05
    assert mood.held_out.model.rmse < 0.4 * mood.held_out.constant.rmse
    assert mood.held_out.ridge.r2 > 0.7
    assert mood.held_out.constant.r2 == 0
    assert (mood.beats_constant, mood.caveat) == (True, "")
    assert sorted(mood.held_out.training + mood.held_out.walks) == [f"walk {n}" for n in range(1, 7)]


def test_held_out_walks_do_not_help_their_own_score(mood_model):
    (name,) = mood_model.card.targets["mood"].held_out.walks
    walks = small_study()
    held = walks[int(name.removeprefix("walk ")) - 1]
    held["mood"] *= -1
    mood = train_model(walks, targets=["mood"]).card.targets["mood"]
    # Predicting the exact opposite makes the error twice the signal, so R² nears 1 − 4.
    assert mood.held_out.model.r2 < -2
    assert "Not shown to beat a constant" in mood.caveat
    assert not mood.beats_constant


def test_same_seed_gives_the_same_model_and_progress_runs_to_one(mood_model):
    reports = []
    again = train_model(small_study(), targets=["mood"], progress=reports.append)
    assert again.card == mood_model.card
    assert predict(small_study()[0], again).mean.equals(predict(small_study()[0], mood_model).mean)
    curves = {report.label for report in reports if report.training_loss and report.validation_loss}
    assert curves == {"mood, training walks", "mood, all walks"}
    done = [report.done for report in reports]
    assert done == sorted(done)
    assert done[-1] == 1


def test_walkers_levels_are_not_taken_for_their_routes_effect():
    walks = []
    for number, walk in enumerate(small_study(walks=8)):
        # Walkers with high levels happen to have had the greener routes.
        extra = 0.05 * number
        mood = walk["mood"] + 10 * extra + 3 * number
        walks.append(walk.assign(greenery=walk["greenery"] + extra, mood=mood))
    model = train_model(walks, targets=["mood"], reference={"greenery": 0.25})
    assert at(model, 0.5) - at(model, 0.2) == pytest.approx(3, rel=0.07)
    assert model.card.targets["mood"].typical == pytest.approx(10.5, abs=1)


def test_greenery_and_sound_may_act_together():
    walks = [
        walk.assign(mood=walk["mood"] + 20 * (walk["greenery"] * (75 - walk["spl"]) / 25).shift(10).bfill())
        for walk in small_study(walks=10)
    ]
    model = train_model(walks, targets=["mood"])
    quiet, loud = (at(model, 0.4, spl) - at(model, 0.1, spl) for spl in (55, 70))
    assert quiet == pytest.approx(0.3 * (10 + 16), rel=0.2)
    assert loud == pytest.approx(0.3 * (10 + 4), rel=0.2)


def test_saturation_and_a_threshold_are_learnt():
    def law(greenery, spl):
        return 4 * np.tanh(greenery / 0.15) - np.maximum(spl - 62, 0) / 5

    walks = [
        walk.assign(
            mood=(
                walk["mood"] + (law(walk["greenery"], walk["spl"]) - 10 * walk["greenery"]).shift(10).bfill()
            )
        )
        for walk in small_study(walks=10, noise=0.1)
    ]
    model = train_model(walks, targets=["mood"])
    for street in ((0.03, 55), (0.4, 55), (0.15, 60), (0.15, 73)):
        assert at(model, *street) - at(model, 0.15, 52) == pytest.approx(
            law(*street) - law(0.15, 52), abs=0.25
        )


def test_a_gate_that_shuts_out_an_effect_is_named_on_the_card():
    walks = [walk.assign(mood=walk["mood"] + walk["spl"].shift(10).bfill() / 15) for walk in small_study()]
    shut = make_options(gate="pearson", gate_power=10, gate_floor=0.001)
    walks = [walk.rename(columns={"mood": "heart_rate"}) for walk in walks]
    card = train_model(walks, targets=["heart_rate"], options=shut).card
    assert "gate_floor" in card.targets["heart_rate"].caveat
    assert card.evidence["greenery"].startswith("Its effect on heart rate is")


def test_gaps_unequal_lengths_a_wild_reading_and_missing_columns():
    walks = [
        walk[:end].copy() for walk, end in zip(small_study(5, 2000), (2000, 900, 333, 61, 400), strict=True)
    ]
    walks[0].loc[500:700] = np.nan
    walks[1].loc[walks[1].index % 10 > 0, "mood"] = np.nan
    walks[2] = walks[2].assign(birdsong=walks[2]["greenery"], mood_source="simulated")
    walks[3].loc[5, "spl"] = 9999
    walks[4] = walks[4].drop(columns="greenery")
    model = train_model([walk.assign(sky=0.2) for walk in walks], targets=["mood"])
    assert model.inputs == ("greenery", "spl")
    assert model.card.data.left_out == ("walk 5",)
    assert model.card.label == "Trained on simulated walks"
    assert at(model, 0.4) - at(model, 0.1) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(("walks", "split"), [(1, "time"), (3, "walk")])
def test_one_walker_is_enough_even_with_no_noise(walks, split):
    study = [walk.assign(walker="Ada") for walk in small_study(walks, 400, noise=0)]
    for walk in study:
        walk["mood"] -= walk["mood"][0] - 10 * walk["greenery"][0] + 2
    model = train_model(study, targets=["mood"])
    assert model.card.targets["mood"].held_out.split == split
    assert at(model, 0.4) - at(model, 0.1) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize(
    ("walks", "options", "cause"),
    [
        ([], {}, "at least one walk"),
        (small_study(2, 100), {}, "Only 200 s"),
        (small_study(), {"targets": ["rmssd"]}, "numbers for rmssd.*mood"),
        (small_study(), {"inputs": ["wind"]}, "numbers for wind"),
        (small_study(), {"inputs": ["mood"]}, "both an input and a target"),
        ([walk.assign(mood=2) for walk in small_study()], {}, "never changes"),
        ([walk.assign(greenery=0.1, spl=60) for walk in small_study()], {}, "no input"),
        (small_study(1, 3600) * 101, {}, "101 hours"),
    ],
)
def test_unusable_request_names_its_cause(walks, options, cause):
    with pytest.raises(InputError, match=cause):
        train_model(walks, **{"targets": ["mood"]} | options)
