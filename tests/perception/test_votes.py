import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.perception.votes import q_scores
from streetphys_core.readers.votes import read_scores, read_votes


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "votes.csv").write_text(text)
        return tmp_path / "votes.csv"

    return save


def test_scores_match_a_hand_worked_example(saved):
    # W and L: a 3/4 and 0; b 1/3 and 2/3; c 0 and 2/3; d only ties. a beat b twice, and each win counts.
    text = "left,right,winner\na,b,left\nb,a,right\na,c,left\nb,c,left\na,d,equal\nc,d,tie\nd,d,left\n"
    scores = q_scores(read_votes(saved(text))).set_index("image")
    inside = [3 / 4 + (1 / 3 + 1 / 3 + 0) / 3, 1 / 3 + 0 - 0, 0 - (0 + 2 / 3) / 2, 0]
    assert scores["score"].tolist() == pytest.approx([10 / 3 * (value + 1) for value in inside])
    assert scores["score_comparisons"].tolist() == [4, 3, 3, 2]
    assert scores["score_ties"].tolist() == [1, 0, 1, 2]


def test_criteria_are_scored_apart_under_our_names(saved):
    text = "Left;Right;Winner;Question\n007;7;007;Safer\n7;007;RIGHT;safety\n7;8;Left;more boring\n"
    scores = q_scores(read_votes(saved(text))).set_index("image")
    assert scores["safe"].dropna().to_dict() == pytest.approx({"007": 20 / 3, "7": 10 / 3})
    assert scores["boring_comparisons"].tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("row", "message"), [("a,b,maybe", "'maybe' as the winner in row 3"), ("a,,left", "nothing in row 3")]
)
def test_a_bad_vote_is_named_by_its_row(saved, row, message):
    with pytest.raises(InputError, match=message):
        read_votes(saved(f"left,right,winner\na,b,left\n{row}\nb,c,left\n"))


@pytest.mark.parametrize(("row", "message"), [("b.jpg,55", "0 to 10"), ("a.jpg,5", "again in row 3")])
def test_scores_that_cannot_be_learnt_are_refused(saved, row, message):
    with pytest.raises(InputError, match=message):
        read_scores(saved(f"file,safe\na.jpg,4\n{row}\n"))


@pytest.mark.parametrize(
    ("name", "left", "right", "ties"),
    [("votes_safety.csv", "left_id", "right_id", 1843), ("votes_official_layout.csv", "left", "right", 134)],
)
def test_every_place_pulse_vote_is_counted(real_data, name, left, right, ties):
    raw = pd.read_csv(real_data / "place-pulse" / name)
    scores = q_scores(read_votes(real_data / "place-pulse" / name)).set_index("image")
    assert scores["safe_comparisons"].to_dict() == pd.concat([raw[left], raw[right]]).value_counts().to_dict()
    assert scores["safe_ties"].sum() == 2 * ties
    assert scores["safe"].between(0, 10).all()
    if "lat_right" in raw:
        assert np.allclose(scores.loc[raw[right], ["lat", "lon"]], raw[["lat_right", "long_right"]])
