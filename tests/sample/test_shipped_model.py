"""The shipped weights against the published figures that they claim to follow."""

import shutil

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.quantities import INPUTS, SHARES
from streetphys_core.response.model import SHIPPED_MODEL, load_model
from streetphys_core.response.predict import band, predict
from streetphys_core.sample.laws import EVIDENCE, ORDINARY_STREET
from streetphys_core.sample.routes import sample_walk
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Scenario, paper_scenario
from streetphys_core.walk import with_share

ORDINARY = dict(zip(INPUTS, (0.15, 0.15, 0.3, 0.3, 62.0, 0.5, 0.0, 0.2, 0.0), strict=True))
MOVES = [{"greenery": 0.05}, {"greenery": 0.3}, {"spl": -3}, {"spl": -15}, {"greenery": 0.2, "spl": -10}]


@pytest.fixture(scope="module")
def walk():
    return sample_walk()


@pytest.fixture(scope="module")
def places():
    """Streets from a bare motorway to a quiet park."""
    grid = pd.MultiIndex.from_product(
        [np.linspace(0, 0.6, 9), np.linspace(48, 84, 10), [0, 0.4]], names=list(ORDINARY_STREET)
    )
    return street(len(grid)).assign(**grid.to_frame(index=False))


def street(seconds=1, **changes):
    return pd.DataFrame(ORDINARY | changes, index=range(seconds))


def moved(walk, *, greenery=0, spl=0, birdsong=0):
    walk = with_share(walk, "greenery", walk["greenery"] + greenery)
    return walk.assign(spl=walk["spl"] + spl, birdsong=(walk["birdsong"] + birdsong).clip(0, 1))


def settled_percent(model, before, after, target="rmssd"):
    """Each member's change once the walker is used to it, as (members, streets)."""
    was, now = (model.networks[target].settled(one[list(INPUTS)].to_numpy(float)) for one in (before, after))
    return 100 * np.expm1(now - was).T


@pytest.mark.parametrize(
    ("road", "park"),
    [((0.05, 72, 0), (0.5, 50, 0.5)), ((0.1, 68, 0), (0.4, 55, 0)), ((0, 81, 0), (0.8, 40, 1))],
)
def test_a_quiet_park_raises_rmssd_as_trials_find_and_half_of_that_is_greenery(model, road, park):
    road, park = (street(**dict(zip(ORDINARY_STREET, place, strict=True))) for place in (road, park))
    whole = settled_percent(model, road, park)
    assert 8 < whole.mean() < 30
    assert band(whole)[0] > 0
    green_first = settled_percent(model, road, road.assign(greenery=park["greenery"])).mean()
    green_last = settled_percent(model, park.assign(greenery=road["greenery"]), park).mean()
    assert 0.3 < (green_first + green_last) / 2 / whole.mean() < 0.6


@pytest.mark.parametrize("slider", [{"greenery_points": 10}, {"spl_db": -5}, {"birdsong_share": 0.3}])
def test_a_slider_gains_more_on_the_samples_bare_street_than_in_its_park(model, walk, slider):
    result = compare(walk, Scenario.single(start_s=0, end_s=len(walk), **slider), model)
    gain = result.after["rmssd"] / result.before["rmssd"] - 1
    assert walk["greenery"][:100].mean() > 0.5 > 0.1 > walk["greenery"][250:350].mean()
    assert gain[250:350].mean() > 1.2 * gain[:100].mean() > 0


def test_no_greenery_makes_81_db_restful(model):
    loud = street(21, spl=81, greenery=np.linspace(0, 1, 21), birdsong=1)
    assert settled_percent(model, street(21), loud).mean(axis=0).max() < -2.5


@pytest.mark.parametrize("move", MOVES)
def test_greening_or_quieting_helps_anywhere_with_an_interval_as_wide_as_the_effect(model, places, move):
    change = settled_percent(model, places, moved(places, **move))
    low, high = band(change)
    assert (low > 0).all()
    assert (high - low > change.mean(axis=0)).all()


@pytest.mark.parametrize(
    ("target", "moves"),
    [("rmssd", []), ("beta_alpha", MOVES), ("theta_beta", MOVES)],
)
def test_the_interval_spans_zero_for_birdsong_and_for_eeg(model, places, target, moves):
    for move in [{"birdsong": 0.1}, {"birdsong": 0.6}, *moves]:
        low, high = band(settled_percent(model, places, moved(places, **move), target))
        assert ((low < 0) & (high > 0)).all()


def test_the_weights_are_those_of_todays_law(model, places):
    for target, response in EVIDENCE.responses.items():
        doses = EVIDENCE.felt(target, places[list(ORDINARY_STREET)].to_numpy()[:, None])[:, 0]
        learnt = model.networks[target].settled(places[list(INPUTS)].to_numpy(float))
        np.testing.assert_allclose(learnt, doses @ response.draws().T, atol=0.004)


@pytest.mark.parametrize("move", [{"greenery": 0.1}, {"spl": -5}])
def test_an_improvement_never_makes_a_second_noticeably_worse(model, move):
    rng = np.random.default_rng(0)
    places = pd.DataFrame(rng.uniform(0, 1, (50, len(INPUTS))), columns=INPUTS)
    places[list(SHARES)] = rng.dirichlet(np.full(5, 0.6), 50)[:, :4]
    places["spl"] = rng.uniform(35, 95, 50)
    walk = places.loc[places.index.repeat(rng.integers(1, 120, 50))].reset_index(drop=True)
    after = moved(walk, **{name: size * (walk.index // 200 % 2) for name, size in move.items()})
    assert (predict(after, model).mean / predict(walk, model).mean)["rmssd"].min() > 0.999


@pytest.mark.parametrize(
    ("move", "reported"),
    [
        ({"greenery": 0.1}, {"rmssd": 11.4, "beta_alpha": 0.68, "theta_beta": -8.4}),
        (
            {"greenery": 0.2, "spl": -10, "birdsong": 0.3},
            {"rmssd": 48.3, "beta_alpha": 0.72, "theta_beta": -35.1},
        ),
    ],
)
def test_the_paper_model_reproduces_section_3_5(paper, move, reported):
    before = street(greenery=0.05, spl=72)
    found = {name: settled_percent(paper, before, moved(before, **move), name).mean() for name in reported}
    assert found == pytest.approx(reported, rel=0.03)


def test_the_preset_gives_the_papers_first_two_stretches_on_the_sample(paper, walk):
    result = compare(walk, preset := paper_scenario(walk), paper)
    gain = 100 * (result.after["rmssd"] / result.before["rmssd"] - 1)
    ends = [gain[walk["distance"] < one.stretch.end].iloc[-1] for one in preset.interventions[:2]]
    assert ends == pytest.approx([11.4, 48.3], rel=0.05)


@pytest.mark.parametrize("name", ["model", "paper"])
def test_half_of_an_effect_arrives_after_the_papers_lag(request, name):
    walk = street(400)
    values = predict(moved(walk, greenery=0.1 * (walk.index >= 100)), request.getfixturevalue(name)).mean
    change = values - values.iloc[0]
    lag_s = (change / change.iloc[-1] >= 0.5).idxmax() - 100
    assert 30 <= lag_s["rmssd"] <= 40
    assert lag_s[["beta_alpha", "theta_beta"]].between(5, 10).all()


@pytest.mark.parametrize("name", ["model", "paper"])
def test_an_ordinary_street_is_typical_and_the_card_says_what_the_model_rests_on(request, name):
    shipped = request.getfixturevalue(name)
    result, card = predict(street(), shipped), shipped.card
    assert result.mean.iloc[0].to_dict() == pytest.approx(result.typical, rel=0.001)
    assert not predict(street(2, greenery=[0.85, 0], spl=[35, 88]), shipped).outside.any(axis=None)
    assert card.label == "Trained on simulated walks"
    assert set(card.evidence) == set(INPUTS)
    assert "assumption" in card.evidence["birdsong"]
    assert card.targets["beta_alpha"].caveat
    assert card.targets["theta_beta"].caveat


def test_a_users_own_model_in_a_folder_called_paper_wins(tmp_path, monkeypatch, model, paper):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper").mkdir()
    assert load_model("paper").card == paper.card
    with pytest.raises(InputError, match="does not hold"):
        load_model("./paper")
    shutil.copytree(SHIPPED_MODEL, "paper", dirs_exist_ok=True)
    assert load_model("paper").card == model.card
