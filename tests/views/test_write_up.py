"""The write-up says what was done, gives its numbers again, and keeps tracks and paths to itself."""

import runpy
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import streetphys_core as sp
from streetphys_core.cli import app
from streetphys_core.views.methods import methods_markdown
from tests.response.studies import small_study
from tests.streets import METRES_PER_DEGREE

REASON = 'Said \'"""\' | <b>twice</b> {}'
ONE_TARGET = {"factors": ["greenery"], "targets": ["mood"]}


def walks_with_tracks():
    """Two walks each, which nothing but their values tells apart."""
    return [
        walk.assign(lat=60.12345 + walk["t"] / METRES_PER_DEGREE, lon=24.98765, walker=f"P{number // 2}")
        for number, walk in enumerate(small_study(4))
    ]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """By `analyse`, from files that need an option and are not given in the order of their names."""
    home = tmp_path_factory.mktemp("private")
    files = [home / f"{name}.csv" for name in "dcba"]
    for walk, file in zip(walks_with_tracks(), files, strict=True):
        sp.write_table(walk.rename(columns={"greenery": "leaves"}), file)
    (home / "out/figures").mkdir(parents=True)
    (home / "out/figures/effects-earlier.svg").touch()
    options = ["--column", "greenery=leaves", "--target", "mood", "--primary", "greenery:mood"]
    options += ["--exclude", f"walk 1:100-200={REASON}", "--rule", "settle_s=20", "--rule", "flat_s=off"]
    app(["analyse", *map(str, files), "-o", str(home / "out"), *options], standalone_mode=False)
    return home / "out"


def reproduced(folder, monkeypatch, *given):
    monkeypatch.setattr(sys, "argv", ["reproduce.py", *map(str, given)])
    runpy.run_path(str(folder / "reproduce.py"))
    return folder / "reproduced"


def test_the_script_gives_the_same_files_from_the_walk_files(written, monkeypatch):
    first = {path.relative_to(written): path.read_bytes() for path in written.rglob("*.*")}
    again = reproduced(written, monkeypatch, written.parent)
    assert {path.relative_to(again): path.read_bytes() for path in again.rglob("*.*")} == first
    with pytest.raises(sp.StreetPhysError, match=r"Walk 2 \(P0, 300 s\) is not among these files"):
        reproduced(written, monkeypatch, written.parent / "d.csv")


def test_the_methods_state_what_was_used_and_nothing_else(written):
    methods = (written / "methods.md").read_text("utf-8")
    for used in ("4 walks by 2 walkers", "the first 20 s", "| 1,020 (−80) |", f"NumPy {np.__version__}"):
        assert used in methods
    assert "primary test was of greenery on mood" in methods
    assert r"\| \<b>twice\</b> {} (100 to 200 s)" in methods
    assert "- Satterthwaite" in methods
    for unused in ("stays the same", "Kleckner", "simulated", "RMSSD", "Sound types"):
        assert unused not in methods
    for name, seconds in (("effects", 1020), ("effects_without_exclusions", 1200)):
        row = pd.read_csv(written / f"{name}.csv").iloc[0]
        assert (row["estimate"], row["seconds"]) == (pytest.approx(1, abs=0.1), seconds)


def test_figures_name_their_target_walks_and_units(written):
    words = {
        path.stem: " ".join(ElementTree.parse(path).getroot().itertext())
        for path in written.glob("figures/*")
    }
    assert all("Mood" in said and "4 recorded walks" in said for said in words.values())
    assert "Sound level, per 5 dB" in words["effects-mood"]
    assert "Sound level (LAeq), dB" in words["dose_response-mood-spl"]
    assert "Time since the step, s" in words["build_up-mood-greenery"]
    assert "Walk 4 · P1" in words["walks-mood"]


def test_no_position_or_path_is_in_it(written):
    everything = "".join(path.read_text("utf-8") for path in written.rglob("*.*"))
    assert [secret for secret in ("60.123", "24.987", "private") if secret in everything] == []


def test_with_the_walks_it_stands_alone_and_simulated_ones_are_labelled(tmp_path, monkeypatch):
    analysis = sp.analyse_walks(
        [walk.assign(mood_source="simulated") for walk in walks_with_tracks()], **ONE_TARGET
    )
    sp.write_up(analysis, tmp_path, with_walks=True)
    again = pd.read_csv(reproduced(tmp_path, monkeypatch) / "effects.csv")
    assert again["estimate"][0] == pytest.approx(analysis["effects"]["estimate"][0], rel=1e-6)
    assert "These walks are simulated" in methods_markdown(analysis)
    assert all("simulated walks" in path.read_text("utf-8") for path in tmp_path.glob("figures/*"))


def test_a_dead_sensor_stops_no_other_target(tmp_path):
    walks = [w.assign(heart_rate=90 + w["mood"], eda=0.03 + w["mood"] / 1000) for w in small_study(3)]
    sp.write_up(analysis := sp.analyse_walks(walks, factors=["greenery"]), tmp_path)
    estimates = analysis["effects"].set_index("target")["estimate"]
    assert estimates["heart_rate"] == pytest.approx(100 / 90, abs=0.2)
    assert np.isnan(estimates["eda"])
    sp.write_table(walks[0], file := tmp_path / "walk.csv")
    with pytest.raises(sp.StreetPhysError, match="Nothing is left of eda"):
        app(["train", str(file), "--target=heart_rate", "--target=eda", "-o", "x"], standalone_mode=False)


def test_the_methods_say_where_one_table_does_not_bear_out_another():
    """The road only goes with greenery. One walk lacks its track, which makes no second route."""
    walks = [walk.assign(road=walk["spl"] / 200 - walk["greenery"] / 2) for walk in walks_with_tracks()]
    walks[0] = walks[0].drop(columns=["lat", "lon"])
    walks = [walk.assign(walker=f"P{number}") for number, walk in enumerate(walks)]
    methods = methods_markdown(sp.analyse_walks(walks, factors=["greenery", "road"], targets=["mood"]))
    assert "Mood goes with road when nothing is held fixed" in methods
    assert "on 1 route" in methods


def test_a_walk_too_short_for_any_test_is_still_written_up(tmp_path):
    sp.write_up(sp.analyse_walks([small_study(1)[0][:45]], **ONE_TARGET), tmp_path)
    assert "Greenery on Mood was not tested" in (tmp_path / "methods.md").read_text("utf-8")
