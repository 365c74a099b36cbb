"""The `paper` model against paper A's figures, on streets that it was not trained on."""

import numpy as np
import pandas as pd
import pytest

from streetphys_core.quantities import INPUTS, SHARES, quantity
from streetphys_core.response.model import load_model
from streetphys_core.response.predict import predict
from streetphys_core.walk import with_share

ORDINARY = dict(zip(INPUTS, (0.15, 0.15, 0.3, 0.3, 62.0, 0.5, 0.0, 0.2, 0.0), strict=True))


@pytest.fixture(scope="module")
def model():
    return load_model("paper")


def street(seconds=1, **changes):
    return pd.DataFrame(ORDINARY | changes, index=range(seconds))


def moved(walk, *, greenery=0, spl=0, birdsong=0):
    walk = with_share(walk, "greenery", walk["greenery"] + greenery)
    return walk.assign(spl=walk["spl"] + spl, birdsong=(walk["birdsong"] + birdsong).clip(0, 1))


def percent(model, before, after):
    return 100 * (predict(after, model).mean / predict(before, model).mean - 1)


def test_ten_points_of_greenery_do_what_the_paper_reports(model):
    change = percent(model, street(), moved(street(), greenery=0.1)).iloc[0]
    assert change["rmssd"] == pytest.approx(11.4, rel=0.1)
    assert change["theta_beta"] == pytest.approx(-8.4, rel=0.1)
    assert change["beta_alpha"] == pytest.approx(0.68, rel=0.3)


def test_the_papers_middle_stretch_comes_back(model):
    before = street(greenery=0.05, spl=72)
    change = percent(model, before, moved(before, greenery=0.2, spl=-10, birdsong=0.5)).iloc[0]
    assert change["rmssd"] == pytest.approx(48.3, rel=0.1)
    assert change["theta_beta"] == pytest.approx(-35.1, rel=0.1)


def test_birdsong_helps_a_little(model):
    assert 2 < percent(model, street(), street(birdsong=1))["rmssd"][0] < 4


@pytest.mark.parametrize(
    "move", [{"greenery": 0.01}, {"greenery": 0.3}, {"spl": -1}, {"spl": -15}, {"birdsong": 0.5}]
)
def test_an_improvement_never_makes_a_second_worse(model, move):
    rng = np.random.default_rng(0)
    places = pd.DataFrame(rng.uniform(0, 1, (150, len(INPUTS))), columns=INPUTS)
    places[list(SHARES)] = rng.dirichlet(np.full(5, 0.6), 150)[:, :4]
    places["spl"] = rng.uniform(35, 95, 150)
    walk = places.loc[places.index.repeat(rng.integers(1, 120, 150))].reset_index(drop=True)
    on_and_off = walk.index // 200 % 2
    change = percent(model, walk, moved(walk, **{name: size * on_and_off for name, size in move.items()}))
    for target in model.targets:
        assert (change[target] * quantity(target).better).min() > -1e-3


@pytest.mark.parametrize(
    ("target", "lag_s"), [("rmssd", (30, 40)), ("beta_alpha", (4, 12)), ("theta_beta", (5, 10))]
)
def test_half_of_an_effect_arrives_after_the_papers_lag(model, target, lag_s):
    walk = street(600)
    change = percent(model, walk, moved(walk, greenery=0.1 * (walk.index >= 100)))[target]
    assert lag_s[0] <= (change / change.iloc[-1] >= 0.5).idxmax() - 100 <= lag_s[1]


def test_ordinary_street_is_typical_between_a_park_and_a_bare_road(model):
    def relative(walk):
        result = predict(walk, model)
        return result.mean.iloc[0] / pd.Series(result.typical)

    park = relative(street(greenery=0.6, building=0.02, road=0.15, spl=50, birdsong=0.6))
    bare = relative(street(greenery=0, spl=72))
    np.testing.assert_allclose(relative(street()), 1, atol=0.02)
    assert park["rmssd"] > 1.5
    assert bare["rmssd"] < 0.8
    assert park["theta_beta"] < 0.7
    assert bare["theta_beta"] > 1.25
    assert park["beta_alpha"] > 1 > bare["beta_alpha"]


@pytest.mark.parametrize(
    "changes", [{"greenery": 0.85, "spl": 35, "birdsong": 1}, {"greenery": 0, "spl": 88}]
)
def test_wide_range_of_streets_is_inside_the_training_range(model, changes):
    assert not predict(street(**changes), model).outside.any(axis=None)


def test_card_says_what_the_model_rests_on(model):
    card = model.card
    assert card.label == "Trained on simulated walks"
    assert set(card.evidence) == set(INPUTS)
    assert "assumption" in card.evidence["birdsong"]
    assert [name for name, target in card.targets.items() if target.caveat] == ["beta_alpha", "theta_beta"]
