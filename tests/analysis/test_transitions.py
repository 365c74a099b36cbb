from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from streetphys_core.analysis.transitions import (
    change_points,
    describe_transitions,
    find_transitions,
    sequence_units,
    study_transitions,
    with_mark,
)
from streetphys_core.errors import InputError
from streetphys_core.recordings.track import read_walks

SCENE = ["greenery", "spl"]


def street(seconds=600, seed=0, **columns):
    rng, t = np.random.default_rng(seed), np.arange(seconds)
    plain = {"greenery": rng.normal(0.2, 0.02, seconds), "spl": rng.normal(60, 2, seconds)}
    return pd.DataFrame({"t": t, "distance": 1.5 * t} | plain | columns)


def test_planted_changes_come_back_with_their_place_name_and_size():
    walk = street()
    walk.loc[255:, "greenery"] += 0.3
    walk.loc[457:, "spl"] -= 10
    found = find_transitions(walk, SCENE)
    assert found["t"].tolist() == pytest.approx([255, 457], abs=2)
    assert found["distance"].tolist() == pytest.approx([382, 685], abs=4)
    assert found["name"].tolist() == ["Greenery up", "Sound level down"]
    assert found["change"].tolist() == pytest.approx([0.3, -10], rel=0.15)
    assert found["greenery_change"].tolist() == pytest.approx([0.3, 0], abs=0.02)


@pytest.mark.parametrize("sensitivity", [1, 3])
@pytest.mark.parametrize("end", [0.0, 1.0])
def test_a_uniform_or_drifting_street_has_none(end, sensitivity):
    walk = street(greenery=np.linspace(0, end, 600), spl=np.linspace(50, 50 + 35 * end, 600), own=3.0)
    assert find_transitions(walk, [*SCENE, "own", "absent"], sensitivity=sensitivity).empty


def test_gaps_and_a_passing_lorry_are_not_changes():
    walk = street()
    walk.loc[100:160, SCENE] = np.nan
    walk.loc[161:, "greenery"] += 0.3
    walk.loc[400:408, "spl"] += 25
    assert find_transitions(walk, SCENE).empty


def test_sensitivity_and_shortest_unit_decide_what_counts():
    walk = street()
    walk.loc[200:, "greenery"] += 0.07
    walk.loc[400:439, "spl"] += 15
    assert find_transitions(walk, SCENE)["t"].tolist() == [400, 440]
    assert find_transitions(walk, SCENE, sensitivity=2)["t"].tolist() == pytest.approx([200, 400, 440], abs=2)
    assert len(find_transitions(walk, SCENE, shortest_s=60)) == 1


def test_a_three_hour_walk_loses_no_change_at_the_seams_of_its_blocks():
    walk = street(10_800)
    walk["greenery"] += 0.3 * (walk["t"] // 600 % 2)
    assert find_transitions(walk, SCENE)["t"].tolist() == list(range(600, 10_800, 600))


@pytest.mark.parametrize("seconds", [1, 20, 61])
def test_a_short_walk_is_one_unit(seconds):
    tables = study_transitions([street(seconds, rmssd=20.0)], SCENE, ["rmssd"])
    assert tables.units[["start_s", "end_s"]].to_numpy().tolist() == [[0, seconds]]
    assert tables.responses.empty


def test_units_average_sound_by_energy_and_need_no_positions():
    walk = pd.DataFrame({"t": range(4), "spl": [50.0, 70, 60, np.nan], "rmssd": [10.0, 20, 30, 50]})
    units = sequence_units(walk, [2], ["spl", "rmssd"])
    assert units[["spl", "rmssd"]].to_numpy().ravel() == pytest.approx([67.03, 15, 60, 40], abs=0.01)
    assert units["start_m"].isna().all()


def test_like_transitions_average_to_the_planted_response():
    walks, rng = [], np.random.default_rng(1)
    for number in range(12):
        walk, start = street(seed=number, route=f"Route {number}", spl_source="simulated"), 100 + 10 * number
        walk.loc[start : start + 199, "greenery"] += 0.3
        walk["rmssd"] = 20 + number + 4 * walk["t"].between(start + 35, start + 234) + rng.normal(0, 1, 600)
        walks.append(walk)
    like = study_transitions(walks, SCENE, ["rmssd"]).responses.set_index(["direction", "offset_s"])
    planted = np.where(like.index.get_level_values(1) >= 35, 4, 0) * like.index.get_level_values(0).map(
        {"up": 1, "down": -1}
    )
    assert 0.88 < ((like["low"] < planted) & (planted < like["high"])).mean() < 1
    assert (like["high"] - like["low"]).max() < 2.5
    assert set(like["transitions"]) == set(like["walks"]) == {12}
    assert set(like["source"]) == {"measured and simulated"}


def test_marks_cannot_collide_or_leave_the_walk():
    assert with_mark({10: "a", 50: "b"}, 70, "c", instead_of=10) == {50: "b", 70: "c"}
    with pytest.raises(InputError, match="already a transition at 50 s"):
        with_mark({10: "a", 50: "b"}, 50, instead_of=10)
    with pytest.raises(InputError, match="from 1 to 599"):
        describe_transitions(street(), SCENE, {600: ""})


def test_real_sound_levels_give_few_transitions_and_hide_no_large_step(real_data):
    walks = read_walks(sorted((real_data / "walks-zurich").glob("walker_*.csv"))[:8])
    assert max(len(find_transitions(walk, ["spl"])) for walk in walks) <= 10
    stepped = [walk.assign(spl=walk["spl"] + 20 * (walk["t"] >= 700)) for walk in walks]
    assert sum(find_transitions(walk, ["spl"])["t"].between(697, 703).any() for walk in stepped) >= 7


@pytest.mark.parametrize("seed", range(6))
def test_change_points_are_the_best_of_every_way_to_cut(seed):
    rng, shortest = np.random.default_rng(seed), 2 + seed % 2
    values = np.repeat(rng.normal(0, 3, 4), [3, 2, 5, 3]) + rng.normal(size=13)

    def cost(cuts):
        pieces = np.split(values, cuts)
        return sum(len(piece) * piece.var() + 1.5 for piece in pieces)

    ways = (cuts for count in range(6) for cuts in combinations(range(1, 13), count))
    best = min((cuts for cuts in ways if np.diff([0, *cuts, 13]).min() >= shortest), key=cost)
    assert change_points(values, shortest=shortest, penalty=1.5) == list(best)
