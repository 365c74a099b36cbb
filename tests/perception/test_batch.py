import os
import subprocess
import sys
import zipfile

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from PIL.ExifTags import GPS

from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.perception import journal
from streetphys_core.perception.batch import score_source, score_table
from streetphys_core.writers import table_bytes
from tests.pictures import ColourMeter, compass_sphere, numbered_photos, save_photo, save_video


@pytest.fixture
def photos(tmp_path):
    return numbered_photos(tmp_path / "photos", 20)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "scores.csv"


def stop_after(count, source, out, **options):
    def stop(progress):
        if progress.done == count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_source(source, out, analyser=ColourMeter(), progress=stop, **options)


def test_unreadable_files_are_listed_and_only_they_are_tried_again(photos, out):
    (photos / "005.png").write_text("not a photo")
    seen = []
    summary = score_source(photos, out, analyser=ColourMeter(), progress=seen.append)
    assert pd.read_csv(out)["red"].tolist() == [*range(5), *range(6, 20)]
    assert pd.read_csv(summary.unreadable_path)["file"].tolist() == ["005.png"]
    assert [(step.done, step.total) for step in seen] == [(done, 20) for done in range(21)]
    assert seen[1].left_s > seen[-1].left_s == 0

    save_photo(photos / "005.png", (5, 0, 0))
    score_source(photos, out, analyser=(meter := ColourMeter()))
    assert meter.seen == [5]
    assert list(out.parent.iterdir()) == [out]


def test_a_killed_job_resumes_with_nothing_lost_or_repeated(photos, out):
    job = (
        "import os, sys; from pathlib import Path; from tests.pictures import ColourMeter;"
        "from streetphys_core.perception.batch import score_source;"
        "score_source(*map(Path, sys.argv[1:]), analyser=ColourMeter(),"
        "progress=lambda now: now.done == 12 and os.kill(os.getpid(), 9))"
    )
    path = {"PYTHONPATH": os.pathsep.join(sys.path)}
    killed = subprocess.run([sys.executable, "-c", job, photos, out], env=os.environ | path)
    assert killed.returncode == (9 if os.name == "nt" else -9)
    assert not out.exists()
    assert score_source(photos, out, analyser=(meter := ColourMeter())).resumed == 12
    assert len(meter.seen) == 8
    assert pd.read_csv(out)["red"].tolist() == list(range(20))


def test_a_changed_file_is_scored_afresh(photos, out):
    stop_after(19, photos, out)
    before = (photos / "000.png").stat()
    save_photo(photos / "000.png", (99, 0, 0))
    os.utime(photos / "000.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    score_source(photos, out, analyser=ColourMeter())
    assert pd.read_csv(out)["red"].tolist() == [99, *range(1, 20)]


def test_another_model_under_the_same_label_starts_afresh(photos, out):
    stop_after(10, photos, out)
    assert score_source(photos, out, analyser=ColourMeter(gain=2)).resumed == 0
    assert pd.read_csv(out)["red"].tolist() == list(range(0, 40, 2))


def test_two_jobs_cannot_share_an_output(photos, out):
    with pytest.raises(WorkspaceError, match="Another job"):
        score_source(
            photos,
            out,
            analyser=ColourMeter(),
            progress=lambda _: score_source(photos, out, analyser=ColourMeter()),
        )


def test_a_long_job_holds_only_a_few_images(tmp_path, out):
    meter, ahead = ColourMeter(), []
    many = numbered_photos(tmp_path / "many", 100 + 2 * os.cpu_count())
    score_source(many, out, analyser=meter, progress=lambda now: ahead.append(len(meter.seen) - now.done))
    assert max(ahead) <= os.cpu_count() + 1


def test_a_table_saved_in_parts_equals_one_saved_whole(photos, out, monkeypatch):
    monkeypatch.setattr(journal, "PART_IMAGES", 7)
    save_photo(photos / "=Töölö.png")
    whole = score_table(photos, analyser=ColourMeter())
    for suffix in (".csv", ".parquet", ".gpkg"):
        score_source(photos, out.with_suffix(suffix), analyser=ColourMeter())
    assert out.read_bytes() == table_bytes(whole, ".csv")
    pd.testing.assert_frame_equal(pd.read_parquet(out.with_suffix(".parquet")), whole)
    assert gpd.read_file(out.with_suffix(".gpkg"))["file"].tolist() == whole["file"].tolist()


def test_a_table_goes_before_exif_and_a_panorama_gives_four_headings(tmp_path):
    gps = {
        GPS.GPSLatitudeRef: "N",
        GPS.GPSLatitude: (1, 0, 0),
        GPS.GPSLongitudeRef: "E",
        GPS.GPSLongitude: (2, 0, 0),
    }
    for name in ("a.jpg", "b.jpg"):
        save_photo(tmp_path / name, gps=gps)
    compass_sphere().save(tmp_path / "c.jpg")
    (tmp_path / "p.csv").write_text("file,lat,lon,heading\nb.jpg,10,20,\nc.jpg,30,40,300\n")
    table = score_table(tmp_path, analyser=ColourMeter(), positions=tmp_path / "p.csv")
    assert table["lat"].tolist() == [1, 10, 30, 30, 30, 30]
    assert table["heading"][2:].tolist() == [300, 30, 120, 210]
    assert table["heading"][table["green"].idxmax()] == 30


@pytest.mark.parametrize(
    ("xmp", "panoramas", "rows"),
    [
        (b"", None, 1),
        (b"", True, 4),
        (b'<rdf:Description GPano:ProjectionType="equirectangular"/>', None, 4),
        (b"<GPano:ProjectionType>equirectangular</GPano:ProjectionType>", False, 1),
    ],
)
def test_a_plain_two_to_one_photo_is_cut_only_when_someone_says_so(tmp_path, xmp, panoramas, rows):
    path = save_photo(tmp_path / "a.jpg", size=(800, 400), xmp=xmp)
    assert len(score_table(path, analyser=ColourMeter(), panoramas=panoramas)) == rows


def test_a_video_follows_its_track_from_the_offset_and_resumes(tmp_path, out):
    video = save_video(tmp_path / "v.mp4", 12)
    rows = [f"2024-05-01T10:00:{t:02}Z,{47 + t * 1e-5},8" for t in range(0, 11, 2)]
    (tmp_path / "t.csv").write_text("\n".join(["time,lat,lon", *rows]))
    stop_after(8, video, out)
    assert score_source(video, out, analyser=ColourMeter(), track=tmp_path / "t.csv", offset_s=3).resumed == 8
    table = pd.read_csv(out)
    np.testing.assert_allclose(table["red"], (table["t"] * 10 + 255) / 2, atol=2)
    np.testing.assert_allclose(
        table["lat"], [*(47 + np.arange(3, 11) * 1e-5), *[np.nan] * 4], atol=1e-7, rtol=0
    )
    assert table["time"][2] == "2024-05-01T10:00:05Z"


def test_a_video_cut_short_keeps_its_first_seconds(tmp_path, out):
    video = save_video(tmp_path / "v.mp4", 20, movflags="faststart")
    video.write_bytes(video.read_bytes()[:-1500])
    summary = score_source(video, out, analyser=ColourMeter())
    scored, lost = pd.read_csv(out), pd.read_csv(summary.unreadable_path)
    assert [*scored["t"], *lost["t"]] == list(range(20))
    np.testing.assert_allclose(scored["red"], (scored["t"] * 10 + 255) / 2, atol=2)


def test_what_cannot_work_is_refused_before_any_scoring(photos, out, tmp_path):
    meter = ColourMeter()
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr("a.jpg", "text")
    for source, output, options, cause in [
        (photos, out.with_suffix(".shp"), {}, "format that we do not write"),
        (photos, photos, {}, "is a folder"),
        (photos, out, {"track": tmp_path / "t.gpx"}, "A track places a video"),
        (tmp_path / "absent", out, {}, "does not exist"),
        (tmp_path / "bad.zip", out, {}, "not a JPEG"),
    ]:
        with pytest.raises(InputError, match=cause):
            score_source(source, output, analyser=meter, **options)
    assert (meter.seen, list(out.parent.glob("*"))) == ([], [])
