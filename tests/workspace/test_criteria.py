"""A criterion in words, from an album to a room's votes and back to the map."""

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.perception.refine import refine_scorer, words_label
from streetphys_core.perception.scorer import ScorerCard, linear_scorer
from streetphys_core.vision.hub import SIGLIP
from streetphys_core.workshop.room import Room
from streetphys_core.workspace import albums
from streetphys_core.workspace.archive import export_workspace, import_workspace
from streetphys_core.workspace.cities import load_city
from streetphys_core.workspace.kinds import Album, SavedCity
from streetphys_core.workspace.store import Workspace

SEEN = np.random.default_rng(0).normal(size=(30, 3))


def from_words(criterion="walkable"):
    """It reads the first of the three things that the model sees."""
    words = {criterion: "dull"}
    blank = dict.fromkeys(("data", "terms", "head", "held_out"), "")
    card = ScorerCard(
        **blank,
        label=words_label(words, {}),
        backbone=SIGLIP,
        criteria={criterion: "linear"},
        spearman={},
        error={criterion: 1.0},
        words=words,
    )
    return linear_scorer(card, np.zeros(3), np.array([[1.0], [0], [0]]), [5])


@pytest.fixture
def album(workspace):
    album = workspace.save(Album(name="Photos", source="files"))
    scores = pd.DataFrame({"lat": 60 + np.arange(30) / 1000, "lon": 25.0, "safe": 5.0, "model_label": "Ours"})
    scores.to_parquet(albums.scores_path(workspace, album))
    np.save(albums.embeddings_path(workspace, album), SEEN)
    return album


@pytest.fixture
def room(tmp_path):
    room = Room(tmp_path / "room.sqlite")
    for number in range(30):
        room.add_photo(f"{number}.jpg", bytes([number]))
    room.words.add(from_words())
    room.words.keep_embeddings(names := room.photo_names(), pd.DataFrame(SEEN, list(names.values())))
    return room


def city_of(workspace):
    (saved,) = workspace.all(SavedCity)
    return load_city(workspace, saved)


def test_words_reach_the_albums_city_travel_and_can_be_removed(workspace, album, tmp_path):
    albums.map_album(workspace, album)
    albums.map_album(workspace, albums.set_criterion(workspace, album, from_words()))
    city = city_of(workspace)
    assert city.points["walkable"].tolist() == pytest.approx(5 + SEEN[:, 0])
    assert (city.caveat("walkable"), city.caveat("safe")) == ("model-labelled, unchecked", "")
    with pytest.raises(InputError, match="already has scores"):
        albums.set_criterion(workspace, album, from_words("safe"))

    export_workspace(workspace, tmp_path / "all.streetphys")
    import_workspace(other := Workspace(tmp_path / "other"), tmp_path / "all.streetphys")
    assert "walkable" in albums.all_scores(other, other.all(Album)[0])
    albums.remove_criterion(workspace, album, "walkable")
    assert (city_of(workspace).criteria, city_of(workspace).label) == (["safe"], "Ours")


def test_a_room_that_sees_more_than_the_words_do_mends_the_map(workspace, album, room):
    albums.map_album(workspace, albums.set_criterion(workspace, album, from_words()))
    truth = SEEN[:, 0] + 2 * SEEN[:, 1]
    room.ask("walkable")
    for guest in range(60):
        pair = room.next_pair(str(guest), "walkable")
        room.vote(str(guest), pair, {"left" if truth[pair.left - 1] > truth[pair.right - 1] else "right": 1})
    albums.set_criterion(workspace, album, refine_scorer(from_words(), room.embeddings(), room.votes()))
    city = city_of(workspace)
    assert (
        np.corrcoef(SEEN[:, 0], truth)[0, 1] < 0.7 < 0.9 < np.corrcoef(city.points["walkable"], truth)[0, 1]
    )
    assert "refined by votes" in city.label
    assert "unchecked" not in city.label
    votes = room.votes()
    left, right = (SEEN[votes[side].str.removesuffix(".jpg").astype(int), 0] for side in ("left", "right"))
    agreed = ((left > right) == (votes["winner"] == "left")).mean()
    assert room.results().agreement["walkable"].share == pytest.approx(agreed, abs=1e-3)


def test_the_room_is_not_offered_twins_and_votes_on_while_a_photo_is_unseen(room):
    for photo in range(5, 31):
        room.remove_photo(photo)
    seen = [[0, 1, 0], [0, 1, 0], [0, -1, 0], [0, -1, 0]]
    room.words.keep_embeddings(names := room.photo_names(), pd.DataFrame(seen, list(names.values())))
    pairs = [room.next_pair("a", "walkable") for _ in range(12)]
    assert all((pair.left <= 2) != (pair.right <= 2) for pair in pairs)
    room.add_photo("4.jpg", b"another")
    assert "4.jpg" not in room.embeddings().index
    assert room.next_pair("a", "walkable") is not None
    with pytest.raises(InputError, match="opposite"):
        room.ask("quiet")
