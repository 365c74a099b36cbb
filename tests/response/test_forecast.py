import numpy as np
import pytest
import torch

from streetphys_core.errors import InputError
from streetphys_core.response.forecast import forecast
from streetphys_core.response.forecaster import Forecaster, cut_samples
from streetphys_core.response.model import load_model, save_model
from streetphys_core.response.options import make_options
from streetphys_core.response.predict import predict
from streetphys_core.response.series import Series
from streetphys_core.response.train import train_model
from tests.response.studies import TINY, drifting_study


def train(walks=None, progress=None, **options):
    options = make_options(**TINY | options)
    return train_model(walks or drifting_study(), targets=["mood"], options=options, progress=progress)


@pytest.fixture(scope="module")
def model():
    return train()


def test_forecast_uses_both_the_past_and_the_street(model):
    mood = model.card.targets["mood"]
    assert mood.held_out.model.r2 > 0.85
    assert (mood.beats_constant, mood.caveat) == (True, "")
    (name,) = mood.held_out.walks
    walk = drifting_study()[int(name.removeprefix("walk ")) - 1]
    assert mood.held_out.persistence.mae == pytest.approx(walk["mood"].diff()[8:].abs().mean())
    assert mood.held_out.model.mae == pytest.approx(
        (forecast(walk, model)["mood"] - walk["mood"]).abs().mean()
    )


def test_windows_follow_the_papers_stride_and_masking():
    network = Forecaster(1, make_options(mode="forecast", window_s=4, horizon_s=3))
    samples = cut_samples([Series("", 0, 0, np.ones((14, 1)), np.arange(14.0))], network)
    assert samples.windows(np.arange(3))[..., -1].tolist() == [[0, 0, 0, 0], [0, 4, 5, 6], [6, 7, 8, 9]]
    assert samples.labels.tolist() == [[4, 5, 6], [7, 8, 9], [10, 11, 12]]


def test_a_second_is_forecast_from_earlier_ones_only(model):
    walk = drifting_study()[0]
    changed = walk.copy()
    changed.loc[100:, ["greenery", "mood"]] += 0.3
    before, after = forecast(walk, model)["mood"], forecast(changed, model)["mood"]
    assert before.loc[:100].equals(after.loc[:100])
    assert before[101] != after[101]


def test_same_seed_gives_the_same_weights_whatever_the_held_out_walk_holds(model):
    walks = drifting_study()
    (name,) = model.card.targets["mood"].held_out.walks
    walks[int(name.removeprefix("walk ")) - 1][["spl", "mood"]] *= 2
    again = train(walks).networks["mood"].state_dict()
    assert all(torch.equal(again[key], ours) for key, ours in model.networks["mood"].state_dict().items())


def test_saved_model_forecasts_the_same_and_draws_no_map(model, shipped, tmp_path):
    walk = drifting_study()[0]
    save_model(model, tmp_path)
    loaded = load_model(tmp_path)
    assert loaded.card == model.card
    assert forecast(walk, loaded).equals(forecast(walk, model))
    with pytest.raises(InputError, match=r"forecast model.*response mode"):
        predict(walk, loaded)
    with pytest.raises(InputError, match="is a response model"):
        forecast(walk, shipped)
    with pytest.raises(InputError, match="more than 8 s of mood"):
        forecast(walk[:8], loaded)


def test_training_stops_early_and_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    noise = [walk.assign(mood=rng.normal(size=len(walk))) for walk in drifting_study()]
    reports = []
    mood = train(noise, reports.append, epochs=40, patience=2, loss="mae").card.targets["mood"]
    epochs = [report for report in reports if report.validation_loss]
    assert min(epochs, key=lambda report: report.validation_loss).step == mood.tuning_steps == epochs[-3].step
    assert epochs[0].step == 4 * (300 - 8) // 32
    assert not mood.beats_constant
    assert reports[-1].done == 1


def test_gaps_unequal_lengths_and_a_single_walk():
    walks = [
        walk[:end].copy() for walk, end in zip(drifting_study(), (300, 250, 200, 90, 300, 300), strict=True)
    ]
    for walk in walks:
        walk.loc[40:60] = np.nan
    walks[5] = walks[5].drop(columns="mood")
    model = train(walks, horizon_s=2, layers=2)
    assert model.card.data.left_out == ("walk 6",)
    assert forecast(walks[0], model)["mood"].isna().pipe(np.flatnonzero).tolist() == [
        *range(8),
        *range(40, 62),
    ]
    assert train(drifting_study(1, 600)).card.targets["mood"].held_out.split == "time"


def test_progress_can_cancel():
    def cancel(report):
        if report.step:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(progress=cancel, epochs=1000, patience=1000)


@pytest.mark.parametrize(
    ("options", "cause"), [({"window_s": 300}, "301 s"), ({"horizon_s": 100}, "8 windows")]
)
def test_too_little_data_for_the_options_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        train(**options)
