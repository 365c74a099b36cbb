"""Every walker gets a row, and every broken file its reason."""

import shutil

import pytest

from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.recordings.manifest import process_study
from streetphys_core.recordings.track import read_walks

TIMES = [f"2026-05-04T08:0{t // 60}:{t % 60:02}Z" for t in range(100)]
GPS = "time,lat,lon\n" + "".join(f"{time},{47.37 + t / 1e5},8.5\n" for t, time in enumerate(TIMES))
WHOLE = {"gps.csv": GPS, "meter.csv": "time,LAeq\n" + "".join(f"{time},61.5\n" for time in TIMES)}


def lay_out(study, folders):
    for folder, files in folders.items():
        (study / folder).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (study / folder / name).write_text(text)
    return study


def test_every_walker_has_a_row_and_only_a_whole_walk_has_no_problem(tmp_path):
    folders = {
        "P01": WHOLE | {"notes.txt": "", "diary.txt": "The ECG strap was loose."},
        "P01/photos": {"a.jpg": ""},
        "P02": {},
        "P03": {"gps.csv": "", "meter.csv": ""},
        "P04": {"consent.pdf": "%PDF"},
        "P05": {"gps.csv": GPS},
        "P06/park": WHOLE,
        "P06/river": {},
    }
    report = process_study(lay_out(tmp_path / "study", folders), tmp_path / "out", jobs=1)
    assert report["walker"].tolist() == ["P01", "P02", "P03", "P04", "P05", "P06", "P06"]
    assert report.index[report["problem"].isna()].tolist() == [0, 5]
    assert "gps.csv" in report["problem"][2]
    assert "meter.csv" in report["problem"][2]
    assert "only a track" in report["problem"][4]
    assert "diary.txt" in report["left_out_because"][0]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("polar_RR.txt", "error: sensor not found"),
        ("export.csv", ""),
        ("export.csv", "time,LAeq\n"),
        ("export.txt", "\x01\x02\x7f\x03" * 50),
        ("body.edf", "0"),
    ],
)
def test_a_broken_recording_is_a_problem_with_its_reason(tmp_path, name, text):
    report = process_study(
        lay_out(tmp_path / "study", {"P01": WHOLE | {name: text}}), tmp_path / "out", jobs=1
    )
    assert name in report["problem"][0]
    assert report["sound_usable"][0] > 0.9


def test_a_second_run_takes_the_place_of_the_first_whole_or_not_at_all(tmp_path):
    study = lay_out(tmp_path / "study", {"P01": WHOLE, "P02": WHOLE})
    process_study(study, output := study / "walks", jobs=1)
    first = {path: path.read_bytes() for path in output.iterdir()}
    shutil.rmtree(study / "P01")
    (output / "001-P02.csv").mkdir()
    with pytest.raises(WorkspaceError):
        process_study(study, output, jobs=1)
    (output / "001-P02.csv").rmdir()
    with pytest.raises(InputError, match="earlier result"):
        process_study(lay_out(study, {"P02": {"gps.csv": ""}}), output, jobs=1)
    assert {path: path.read_bytes() for path in output.iterdir()} == first

    assert len(process_study(lay_out(study, {"P02": WHOLE}), output, jobs=1)) == 1
    assert [walk["walker"][0] for walk in read_walks([output])] == ["P02"]


def test_a_folder_for_each_device_makes_one_walk_and_a_folder_for_each_route_makes_several(tmp_path):
    gps, meter = ({name: text} for name, text in WHOLE.items())
    folders = {
        "P01/gps": gps,
        "P01/meter/export": meter,
        "P01/eeg": {},
        "P02": gps,
        "P02/meter": meter,
        "P03/park/gps": gps,
        "P03/park/meter": meter,
        "P03/river/gps": gps,
        "P03/river/meter": meter,
        "P04/park": WHOLE,
        "P04/river": meter,
    }
    report = process_study(lay_out(tmp_path / "study", folders), tmp_path / "out", jobs=1)
    assert report["walker"].tolist() == ["P01", "P02", "P03", "P03", "P04", "P04"]
    assert report["route"].fillna("").tolist() == ["", "", "park", "river", "park", "river"]
    assert (report["sound_usable"][:5] > 0.9).all()
    assert report["problem"].dropna().tolist() == [report["problem"][5]]


@pytest.mark.parametrize(
    ("files", "column"),
    [
        ({"rr.txt": "800\n810\n" * 60}, "rr_start, such as 'track'"),
        ({"meter.csv": WHOLE["meter.csv"].replace("Z", "")}, "timezone, such as 'Europe/Zurich'"),
    ],
)
def test_a_missing_clock_names_the_column_of_the_manifest(tmp_path, files, column):
    report = process_study(lay_out(tmp_path / "study", {"P01": WHOLE | files}), tmp_path / "out", jobs=1)
    assert f"In a manifest, that goes in the column {column}" in report["problem"][0]
