import geopandas as gpd
import pandas as pd
import pytest
import shapely

from streetphys_core.errors import InputError
from streetphys_core.geo import to_wgs84
from streetphys_core.perception import batch, pipeline
from streetphys_core.workspace import albums
from streetphys_core.workspace.cities import load_city, save_city
from streetphys_core.workspace.kinds import Job, SavedCity
from streetphys_core.workspace.scoring import score_album
from tests.pictures import ColourMeter, numbered_photos, save_video


@pytest.fixture(autouse=True)
def scored_at_once(monkeypatch):
    def score(workspace, album):
        job = Job(name=album.name, kind="scoring", arguments={"album": album.id})
        score_album(workspace, job, lambda step: None)

    monkeypatch.setattr(batch, "load_analyser", lambda **_: ColourMeter())
    monkeypatch.setattr(albums, "start_scoring", score)


@pytest.fixture
def album(workspace, tmp_path):
    table = b"file,lat,lon\n000.png,30.66,104.06\n001.png,30.67,104.06\n"
    return albums.add_album(workspace, "A", {"at.csv": table}, folder=numbered_photos(tmp_path / "photos", 3))


def test_a_corrected_datum_moves_the_album_and_its_city(workspace, album):
    streets = gpd.GeoDataFrame(
        {"name": ["Main"]}, geometry=[shapely.LineString([(104, 30), (104, 31)])], crs=4326
    )
    parts = {"points": albums.album_points(workspace, album), "streets": streets}
    save_city(workspace, SavedCity(name="Chengdu", album=album.id), parts)
    albums.place_album(workspace, album, datum="gcj02")
    points = load_city(workspace, workspace.all(SavedCity)[0]).points
    assert points.loc[0, ["lat", "lon"]].tolist() == pytest.approx(to_wgs84(30.66, 104.06, "gcj02"), abs=1e-7)
    assert points["red"].tolist() == [0, 1]


def test_a_new_table_places_the_photos_that_it_names(workspace, album, tmp_path):
    (tmp_path / "new.csv").write_text("file,lat,lon,heading\n002.png,31.5,104.5,90\n001.png,31,104,\n")
    placed = albums.place_album(workspace, album, tmp_path / "new.csv", datum="wgs84")
    scores = albums.album_scores(workspace, placed)
    assert scores["lat"].tolist() == [30.66, 31, 31.5]
    assert scores["heading"].iloc[2] == 90


def test_a_mended_photo_is_placed_by_an_earlier_table_in_its_own_datum(workspace, tmp_path):
    photos = numbered_photos(tmp_path / "photos", 3)
    whole = (photos / "002.png").read_bytes()
    (photos / "002.png").write_bytes(whole[:50])
    table = b"file,lat,lon\n000.png,30.66,104.06\n001.png,30.67,104.06\n002.png,30.68,104.06\n"
    album = albums.add_album(workspace, "A", {"at.csv": table}, folder=photos, datum="gcj02")
    (tmp_path / "at.csv").write_text("file,lat,lon\n001.png,31,104\n")
    album = albums.place_album(workspace, album, tmp_path / "at.csv", datum="wgs84")
    (photos / "002.png").write_bytes(whole)
    albums.start_scoring(workspace, album)
    expected = [to_wgs84(30.66, 104.06, "gcj02")[0], 31, to_wgs84(30.68, 104.06, "gcj02")[0]]
    assert albums.album_scores(workspace, album)["lat"].tolist() == pytest.approx(expected, abs=1e-7)


def test_an_album_saved_with_only_its_last_table_keeps_the_other_positions(workspace, album, tmp_path):
    (tmp_path / "new.csv").write_text("file,lat,lon\n002.png,31,104\n")
    album = albums.place_album(workspace, album, tmp_path / "new.csv", datum="wgs84")
    album = workspace.save(album.changed(earlier=()))
    albums.start_scoring(workspace, album)
    assert albums.album_scores(workspace, album)["lat"].tolist() == [30.66, 30.67, 31]


def test_a_wrong_table_changes_nothing(workspace, album, tmp_path):
    (tmp_path / "at.csv").write_text("file,lat,lon\nother.png,31,104\n")
    before = {path: path.read_bytes() for path in workspace.root.glob("albums/**/*.*")}
    with pytest.raises(InputError, match="names none of these photos"):
        albums.place_album(workspace, album, tmp_path / "at.csv", datum="wgs84")
    assert {path: path.read_bytes() for path in workspace.root.glob("albums/**/*.*")} == before


def test_a_video_is_placed_as_if_scored_with_its_track_and_offset(workspace, tmp_path):
    video = save_video(tmp_path / "walk.mp4", 4)
    times = pd.date_range("2026-05-04 10:00Z", periods=8, freq="s")
    track = pd.DataFrame({"time": times, "lat": [60 + 1e-5 * t for t in range(8)], "lon": 25.0})
    track.to_csv(tmp_path / "track.csv", index=False)
    album = albums.add_album(workspace, "V", {video.name: video.read_bytes()})
    albums.place_album(workspace, album, tmp_path / "track.csv", datum="wgs84", offset_s=3)
    scores = albums.album_scores(workspace, album)
    assert scores["lat"].tolist() == pytest.approx(track["lat"][3:7].tolist(), abs=1e-8)
    assert scores["time"].tolist() == times[3:7].tolist()


def test_an_album_of_shares_alone_can_be_scored_later(workspace, tmp_path, monkeypatch):
    monkeypatch.delattr(pipeline, "load_image_encoder")
    table, photos = b"file,lat,lon\n000.png,30,104\n", numbered_photos(tmp_path / "photos", 1)
    album = albums.add_album(workspace, "A", {"at.csv": table}, folder=photos, shares_only=True)
    scores = albums.all_scores(workspace, album)
    assert "greenery" in scores
    assert "Only the shares" in albums.why_score_again(album, scores)
    with pytest.raises(InputError, match="only shares"):
        albums.map_album(workspace, album)
    albums.score_in_full(workspace, album)
    assert albums.why_score_again(album, albums.all_scores(workspace, album)) == ""


def test_the_scores_of_the_last_release_are_said_to_be_for_research_only(album):
    released = pd.DataFrame({"safe": [5.0]})
    assert "research only" in albums.why_score_again(album, released)
    assert albums.why_score_again(album, released.assign(safe_error=0.5)) == ""
