import io
import zipfile

import pandas as pd
import pytest
import shapely
from PIL import Image

from streetphys_core.errors import DownloadError
from streetphys_core.perception.training import scores_from_votes
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.photos import find_photos
from streetphys_core.readers.track import Track
from streetphys_core.readers.votes import read_votes
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.workshop.room import HANDS, Pair, Proposal, photos_zip
from streetphys_core.workspace import maps
from streetphys_core.workspace.albums import scores_path
from streetphys_core.workspace.kinds import Album, SavedRoute, Settings, remember
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.workshops import (
    add_album_photos,
    add_photos,
    keep_proposal,
    prepare_offline,
    room_results,
    route_room,
)
from streetphys_core.writers import write_table
from tests.pictures import save_photo, save_video
from tests.streets import HELSINKI_LINE


@pytest.fixture
def route(workspace):
    line = shapely.LineString([(lon, lat) for lat, lon in HELSINKI_LINE])
    return add_route(workspace, "Centre", walk_from_track(Track.from_line("Centre", line)))


@pytest.fixture
def room(workspace, route):
    return route_room(workspace, route)


def test_a_photo_loses_its_position_time_and_comment(room, tmp_path):
    tags = {"gps": {1: "N", 2: (60, 10, 0)}, "exif": {36867: "2026:05:04 09:00:00"}, "comment": b"Maija"}
    add_photos(room, save_photo(tmp_path / "home.jpg", size=(2000, 1000), xmp=b"<x>Maija</x>", **tags))
    with Image.open(io.BytesIO(room.jpeg(1))) as kept:
        assert (kept.size, [marker for marker, _ in kept.applist]) == ((640, 320), ["APP0"])


def test_a_bad_photo_in_a_zip_is_named_and_the_others_are_added(room, tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        for name, red in (("a.jpg", 0), ("d.jpg", 200)):
            archive.write(save_photo(tmp_path / name, (red, 0, 0)), name)
        archive.writestr("b.jpg", b"no photo")
        archive.writestr("c.jpg", (tmp_path / "a.jpg").read_bytes()[:200])
    assert [reason.split()[0] for reason in add_photos(room, tmp_path / "photos.zip")] == ["b.jpg", "c.jpg"]
    assert list(room.photo_names().values()) == ["a.jpg", "d.jpg"]


def test_a_full_room_says_once_how_many_did_not_fit(room, tmp_path, monkeypatch):
    monkeypatch.setattr("streetphys_core.workshop.room.MAX_PHOTOS", 2)
    (folder := tmp_path / "photos").mkdir()
    for number in range(5):
        save_photo(folder / f"{number}.jpg", (50 * number, 0, 0))
    (reason,) = add_photos(room, folder)
    assert "Not added: 3 of these 5" in reason


def test_a_photo_that_has_left_its_album_does_not_stop_the_others(workspace, room, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    save_photo(folder / "b.jpg")
    album = Album(name="Park", source=str(folder))
    scores_path(workspace, album).parent.mkdir(parents=True)
    pd.DataFrame({"file": ["a.jpg", "b.jpg"]}).to_parquet(scores_path(workspace, album))
    (reason,) = add_album_photos(workspace, room, album, 2)
    assert ("a.jpg" in reason, list(room.photo_names().values())) == (True, ["b.jpg"])


def test_votes_and_photos_export_as_training_reads_them(workspace, route, room, tmp_path):
    names = ["007.png", "=1+1.jpg", "Töölö, east.jpg"]
    for number, name in enumerate(names):
        add_photos(room, save_photo(tmp_path / name, (80 * number, 0, 0)))
    assert room_results(workspace, route) is None
    room.vote(HANDS, Pair("safe", 1, 2), {"left": 3, "equal": 1})
    room.vote("ann", Pair("safe", 3, 2), {"right": 1})
    room.vote("ann", Pair("boring", 3, 1), {"left": 1})
    write_table(room.votes(), tmp_path / "votes.csv")
    results = room_results(workspace, route)
    (tmp_path / "photos.zip").write_bytes(photos_zip(results.photos))

    votes = read_votes(tmp_path / "votes.csv")
    assert votes["winner"].value_counts().to_dict() == {"left": 4, "right": 1, "equal": 1}
    shown = results.scores.set_index(["photo", "criterion"])["score"].to_dict()
    assert scores_from_votes(votes).stack().dropna().to_dict() == shown
    reds = {photo.name: photo.open().getpixel((0, 0))[0] for photo in find_photos(tmp_path / "photos.zip")}
    assert reds == pytest.approx(dict(zip(names, (0, 80, 160), strict=True)), abs=2)


def test_an_albums_images_are_spread_through_it(workspace, room, tmp_path):
    album = Album(name="Walk", source=str(save_video(tmp_path / "walk.mp4", 5)))
    scores_path(workspace, album).parent.mkdir(parents=True)
    pd.DataFrame({"file": "walk.mp4", "t": [0.0, 1, 2, 3, 4]}).to_parquet(scores_path(workspace, album))
    add_album_photos(workspace, room, album, 3)
    assert list(room.photo_names().values()) == [f"walk at {t}.0 s.jpg" for t in (0, 2, 4)]
    greys = [Image.open(io.BytesIO(room.jpeg(photo))).getpixel((5, 5))[0] for photo in (1, 2, 3)]
    assert greys == pytest.approx([0, 20, 40], abs=4)


def test_keeping_a_proposal_overwrites_nothing_and_makes_no_double(workspace, route):
    quiet, green = (
        Proposal("Ours", Scenario.single(**one)) for one in ({"spl_db": -3}, {"greenery_points": 5})
    )
    kept = [keep_proposal(workspace, route, one) for one in (quiet, green, green, quiet)]
    assert [one.name for one in kept] == ["Ours", "Ours (2)", "Ours (2)", "Ours"]
    assert len({one.id for one in kept}) == 2


def test_preparing_downloads_no_map_unasked_and_goes_on_after_a_failure(workspace, route, monkeypatch):
    fetched = []

    def no_hub():
        raise DownloadError("The hub is out of reach.")

    def prepare():
        (saved,), _ = workspace.listing(SavedRoute)
        return {check.need: check for check in prepare_offline(workspace, saved)}

    monkeypatch.setattr("streetphys_core.vision.backbone.load_backbone", no_hub)
    remember(workspace, online_basemap=True)
    missing = [need for need, check in prepare().items() if not check.ready]
    assert missing == ["The route's map", "Scoring new photos", "Photos to vote on"]
    maps.add_map(workspace, sample_extract_path(), "Helsinki")
    assert prepare()["The route's map"].ready
    assert maps.map_path(workspace, workspace.all(SavedRoute)[0].map).exists()
    assert not workspace.load(Settings).online_basemap

    monkeypatch.setattr("streetphys_core.vision.backbone.load_backbone", lambda: fetched.append("backbone"))
    monkeypatch.setattr("streetphys_core.vision.siglip.fetch_siglip", lambda: fetched.append("siglip"))
    assert prepare()["Scoring new photos"].ready
    assert fetched == ["backbone", "siglip"]
