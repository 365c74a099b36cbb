"""Planted faults are left out, each by its own rule, and sound data stays."""

import numpy as np
import pandas as pd
import pytest

from streetphys_core.analysis.exclusions import ByHand, Exclusions, exclude
from streetphys_core.errors import InputError
from streetphys_core.recordings.track import read_walks, reverse_walk
from streetphys_core.sample.cohort import simulate_cohort
from tests.streets import METRES_PER_DEGREE, between, straight_street

STREET = straight_street()


def study(count=6):
    rng = np.random.default_rng(0)
    return [
        STREET.assign(walker=f"P{n + 1}", heart_rate=rng.normal(90, 3, 600), eda=rng.normal(2, 0.1, 600))
        for n in range(count)
    ]


def losses(screened, target):
    rows = screened.by_walk[(screened.by_walk["target"] == target) & (screened.by_walk["step"] != "settling")]
    return rows[["walker", "step", "seconds_out"]].to_numpy().tolist()


def test_each_fault_costs_its_own_seconds_of_its_own_target():
    walks = study()
    walks[0]["eda"] /= 1000
    walks[1].loc[100:109, "heart_rate"] = [0] * 7 + [255] * 3
    walks[2].loc[200:289, "heart_rate"] = 88.0
    walks[3]["distance"] += between(300, 600, 34, 0)
    walks[4]["lon"] += between(400, 430, 400 / METRES_PER_DEGREE, 0)
    walks[5].loc[250:, "heart_rate"] = np.nan
    before = [walk.copy() for walk in walks]
    screened = exclude(walks, ["heart_rate", "eda"], Exclusions(rules={"settle_s": 60}))
    of_position = [["P4", "too fast", 10], ["P5", "off the route", 30]]
    assert losses(screened, "eda") == [["P1", "no contact", 600], *of_position]
    assert losses(screened, "heart_rate") == [
        ["P2", "too low", 7],
        ["P2", "too high", 3],
        ["P3", "flat", 90],
        *of_position,
        ["P6", "too little left", 190],
    ]
    last = screened.flow.groupby("target").last()
    assert last.loc["heart_rate", ["walkers", "seconds"]].tolist() == [5, 5 * 540 - 140]
    assert sum(walk["heart_rate"].count() for walk in screened.walks) == 5 * 540 - 140
    assert max(walk["speed"].max() for walk in screened.walks) == 1
    assert all(walk.equals(copy) for walk, copy in zip(walks, before, strict=True))


def test_a_choice_for_one_target_beats_one_for_all_which_beats_the_default():
    typed = ["p1=Ill", "P2:eda=Loose", "walk 3:100-150=Phone call"]
    rules = {"settle_s": 100, "eda:settle_s": None}
    chosen = Exclusions(rules=rules, by_hand=map(ByHand.parse, typed))
    screened = exclude(study(3), ["heart_rate", "eda"], chosen)
    assert [walk["heart_rate"].count() for walk in screened.walks] == [0, 500, 450]
    assert [walk["eda"].count() for walk in screened.walks] == [0, 0, 550]
    assert {"Ill", "Loose", "Phone call (100 to 150 s)"} < set(screened.by_walk["reason"])
    assert not exclude(study(3), ["eda"], Exclusions(defaults=False)).summary()


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [
        ({"rules": {"setle_s": 1}}, "no rule called setle_s"),
        ({"rules": {"usable_percent": 150}}, "0 to 100 %"),
        ({"rules": {"edda:lowest": 1}}, "edda, which these walks do not have"),
        ({"rules": {"spl:lowest": 30}}, "spl, but only targets are screened"),
        ({"by_hand": [ByHand.parse("=P9=Ill")]}, "no =P9 to leave out"),
        ({"rules": {"lowest": 30}}, "Nothing is left of eda after the exclusion of values under 30"),
        ({"by_hand": [ByHand.parse("P9=Ill")]}, "no P9 .* P1, P2"),
        ({"by_hand": [ByHand.parse("P1")]}, "Give the reason"),
        ({"by_hand": [ByHand.parse("P1:700-800=Ill")]}, "lasts 600 s"),
    ],
)
def test_an_exclusion_that_cannot_be_meant_is_refused(chosen, cause):
    with pytest.raises(InputError, match=cause):
        exclude([walk.assign(spl=60.0) for walk in study(2)], ["eda"], Exclusions(**chosen)).refuse_empty()


def test_the_defaults_take_nothing_from_the_simulated_study():
    assert not exclude(simulate_cohort(), ["rmssd", "beta_alpha", "theta_beta"]).summary()


def test_the_defaults_leave_other_kinds_of_target_and_of_route_alone():
    rng = np.random.default_rng(0)
    there_and_back = pd.concat([STREET, STREET[::-1]], ignore_index=True).assign(
        t=range(1200), distance=range(1200)
    )
    branch = STREET.assign(lon=25 + np.maximum(STREET["t"] - 400, 0) / METRES_PER_DEGREE * 2)
    elsewhere = STREET.assign(lon=25.1)
    routes = [STREET, STREET, STREET, reverse_walk(STREET), there_and_back, branch, branch, elsewhere]
    walks = [
        walk.assign(
            distance=4.0 * walk["t"] + rng.random(len(walk)),
            rating=rng.integers(1, 6, 12).repeat(100)[: len(walk)].astype(float),
            asked=np.where(walk["t"] % 60, np.nan, rng.random(len(walk))),
            EDA=rng.normal(size=len(walk)),
        )
        for walk in routes
    ]
    assert not exclude(walks, ["rating", "asked", "EDA"]).summary()


def test_the_defaults_keep_a_treadmill_run_a_long_pause_and_skin_resistance():
    treadmill = [
        walk.drop(columns=["lat", "lon", "distance"]).assign(speed=between(400, 500, 3.5, 1.2))
        for walk in study(3)
    ]
    assert not exclude(treadmill, ["heart_rate"]).summary()
    paused = study(3)
    paused[0].loc[100:499, paused[0].columns.drop(["t", "walker"])] = np.nan
    assert not exclude(paused, ["heart_rate"]).summary()
    kilohms = [walk.assign(gsr=walk["eda"] * 20 * n) for n, walk in enumerate(study(), 1)]
    assert not exclude(kilohms, ["gsr"]).summary()


def test_zurich_loses_eleven_walkers_skin_conductance_and_keeps_their_heart_rate(real_data):
    screened = exclude(read_walks(real_data / "walks-zurich"), ["heart_rate", "eda"])
    last = screened.flow.groupby("target").last()
    assert last["walkers"].to_dict() == {"eda": 20, "heart_rate": 31}
    assert screened.limits["heart_rate"]["settle_s"] == 60
    assert last.loc["heart_rate", "seconds"] > 0.93 * screened.flow["seconds"][0]
    assert max(walk["speed"].max() for walk in screened.walks) <= 3
