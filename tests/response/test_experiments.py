import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import kendalltau, pearsonr
from sklearn.feature_selection import mutual_info_regression
from sklearn.metrics import r2_score

from streetphys_core.errors import InputError
from streetphys_core.response.evaluate import beats
from streetphys_core.response.experiments import compare_gates, vary
from streetphys_core.response.fit import gate_weights
from streetphys_core.response.options import make_options
from streetphys_core.response.series import Series
from streetphys_core.response.train import train_model
from streetphys_core.views.models import held_out_figure, run_words, tidy_scores
from tests.response.studies import TINY, drifting_study, small_study

GATES = ["pearson", "kendall", "mi", "none"]
QUICK = make_options(**TINY | {"epochs": 2})


def test_only_mutual_information_sees_a_bend():
    inputs = np.random.default_rng(0).normal(size=(3000, 4)) * [1, 1, 1, 0]
    target = inputs[:, 0] ** 2 - 0.5 * inputs[:, 1]
    weights = {gate: gate_weights(inputs, target, make_options(gate=gate)) for gate in GATES}
    assert [weights[gate].argmax() for gate in GATES[:3]] == [1, 1, 0]
    assert weights["mi"][2:].tolist() == [0.05, 0.05]
    assert weights["none"].tolist() == [1, 1, 1, 1]


def test_gates_agree_with_scipy_and_scikit_learn_despite_ties():
    inputs = np.random.default_rng(0).normal(size=(700, 3)).round(1).clip(-1, None)
    target = (inputs @ [1, -0.7, 0.5]).round(1)
    rows = np.random.default_rng(42).permutation(700)
    expected = {
        "mi": mutual_info_regression(inputs[rows], target[rows], random_state=42),
        "kendall": np.abs([kendalltau(column, target)[0] for column in inputs.T]),
        "pearson": np.abs([pearsonr(column, target)[0] for column in inputs.T]),
    }
    for gate, strengths in expected.items():
        weights = gate_weights(inputs, target, make_options(gate=gate, gate_power=1, seed=42))
        assert weights == pytest.approx(strengths / strengths.max(), rel=1e-3)


def test_forecast_table_scores_its_own_curves_by_the_papers_r2():
    result = compare_gates(drifting_study(), targets=["mood"], options=QUICK)
    assert result.scores["model"].tolist() == [*GATES, "constant", "persistence", "ridge"]
    assert result.scores["mae"].is_unique
    assert set(result.scores["data_label"]) == {"Trained on 6 recorded walks"}
    for row in result.scores.itertuples():
        curve = result.curves[result.curves["model"] == row.model].dropna()
        assert row.r2 == pytest.approx(r2_score(curve["observed"], curve["predicted"]))


def test_response_table_agrees_with_the_card():
    scores = compare_gates(small_study(), targets=["mood"]).scores.set_index("model")
    card = train_model(small_study(), targets=["mood"]).card.targets["mood"].held_out
    assert scores.index.tolist() == [*GATES, "constant", "ridge"]
    assert scores.loc[["mi", "constant", "ridge"], "r2"].tolist() == [card.model.r2, 0, card.ridge.r2]


def test_each_horizon_has_its_own_persistence_on_the_same_seconds():
    result = vary(drifting_study(), "horizon_s", ["1", "5"], targets=["mood"], options=QUICK)
    assert {"horizon_s=1", "constant", "persistence (horizon_s=5)"} < set(result.scores["model"])
    assert set(result.curves.groupby("model")["predicted"].count()) == {290}


def test_varying_the_seed_keeps_the_split():
    result = vary(drifting_study(), "seed", ["1", "2"], targets=["mood"], options=QUICK)
    assert result.curves["walk"].nunique() == 1
    assert result.scores["mae"][0] != result.scores["mae"][1]


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [("hidden", ["8"], "no use for hidden"), ("split", ["paper"], "ranked"), ("seed", [], "0 values")],
)
def test_pointless_variation_is_refused(name, values, cause):
    with pytest.raises(InputError, match=cause):
        vary(small_study(), name, values, targets=["mood"])


@pytest.mark.parametrize("walkers", [1, 6])
def test_luck_seldom_beats_a_constant_but_a_real_effect_does(walkers):
    rng = np.random.default_rng(0)

    def wins(effect):
        street, noise = lfilter([0.18], [1, -59 / 60], rng.normal(size=(2, walkers, 600)))
        observed = effect * street + noise
        series = [Series("", n, 0, street[n], row - row.mean()) for n, row in enumerate(observed)]
        predicted = max(effect, 0.3) * (street - street.mean(axis=1, keepdims=True)).ravel()
        return beats(predicted, np.zeros(len(predicted)), series)

    assert np.mean([wins(0) for _ in range(200)]) <= 0.05
    assert np.mean([wins(2) for _ in range(50)]) > (0.9 if walkers > 1 else 0.3)


def test_one_input_gives_one_row_with_its_reason_and_the_run_and_its_figure_are_named():
    result = compare_gates(drifting_study(), targets=["mood"], inputs=["greenery"], options=QUICK)
    assert tidy_scores(result.scores)["Model"].tolist() == ["any gate", "constant", "persistence", "ridge"]
    assert run_words(result.scores).startswith(
        "Trained on 6 recorded walks, from greenery; forecast mode, 8 s window, 12 cells, up to 2 epochs. "
        "A gate weighs inputs against each other"
    )
    walk = result.curves["walk"][0]
    traces, layout = held_out_figure(result.curves, "mood", walk, "Label").values()
    assert [trace["name"] for trace in traces[:3]] == ["Observed", "any gate", "constant"]
    assert layout["title"]["text"].startswith(f"Mood on held-out {walk}")
    assert layout["legend"]["x"] > 1
