"""A researcher's jobs, in a real browser."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.io import wavfile

from streetphys_core.sample.field_day import write_field_day
from streetphys_core.workspace.kinds import SavedStudy
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import study_walks
from tests.chromium import button, choose, curve, open_page, settle, upload, wait_for_route
from tests.recordings.test_manifest import WHOLE


def download(page, label, folder):
    with page.expect_download() as started:
        button(page, label).click()
    started.value.save_as(folder / started.value.suggested_filename)
    return folder / started.value.suggested_filename


def test_dropped_files_become_a_saved_walk_with_marked_sounds(page, url, tmp_path):
    day = write_field_day(tmp_path)
    wavfile.write(tmp_path / "street.wav", 8000, (3000 * np.sin(np.arange(8000 * 60))).astype(np.int16))
    files = [day.track, day.physiology.rename(tmp_path / "body.edf"), day.sound, tmp_path / "street.wav"]
    open_page(page, f"{url}/Recordings")
    page.locator('input[type="file"]').set_input_files(files)
    expect(page.get_by_text("Calm (RMSSD), measured")).to_be_visible()
    expect(page.get_by_role("combobox", name="time zone")).to_have_value("Europe/Helsinki")

    page.get_by_text("Mark sound types", exact=True).click()
    for second in (10, 20):
        page.locator("video").evaluate(
            "async (video, at) => { await video.play(); video.pause(); video.currentTime = at; }", second
        )
        button(page, "2 · Birdsong").click()
    expect(page.locator(".tiles")).to_contain_text("Sound types usable")
    settle(page)
    walk = pd.read_csv(download(page, "CSV", tmp_path))
    assert walk.index[walk["birdsong"] == 1].tolist() == list(range(11, 21))
    assert (walk["rmssd"] - day.truth["rmssd"]).abs().median() < 0.5

    button(page, "Save the walk").click()
    for name, text in (("Walker", "P01"), ("Route", "Park")):
        page.get_by_role("textbox", name=name).fill(text)
        page.keyboard.press("Enter")
    settle(page)
    button(page, "Save").click()
    page.get_by_role("link", name="See it beside the prediction").click()
    assert np.nanmean(curve(page, "Calm (RMSSD), measured")) == pytest.approx(walk["rmssd"].mean(), rel=0.02)


def test_a_corrected_walk_replaces_the_first_and_the_next_walker_starts_empty(page, dashboard_on, tmp_path):
    workspace = Workspace(tmp_path / "workspace")
    (tmp_path / "gps.csv").write_text(WHOLE["gps.csv"])
    with dashboard_on(workspace.root) as url:
        page.goto(f"{url}/Recordings")
        for level, answer in (("61.5", "Save"), ("71.5", "Replace")):
            (tmp_path / "meter.csv").write_text(WHOLE["meter.csv"].replace("61.5", level))
            page.locator('input[type="file"]').set_input_files([tmp_path / name for name in WHOLE])
            expect(page.get_by_text("Sound level (LAeq), measured")).to_be_visible()
            settle(page)
            button(page, "Save the walk").click()
            for name, text in (("Walker", "P01"), ("Route", "Park")):
                page.get_by_role("textbox", name=name).fill(text)
                page.keyboard.press("Enter")
            settle(page)
            button(page, answer).click()
            button(page, "Next walker").click()
            expect(page.get_by_text("Drop the next walker's")).to_be_visible()
            settle(page)
            expect(page.get_by_text("simulated")).to_have_count(0)
    (walk,) = study_walks(workspace, workspace.all(SavedStudy)[0])
    assert walk["spl"].median() == pytest.approx(71.5)


def test_the_zurich_walks_go_from_files_to_a_mean_map_and_a_write_up(page, url, real_data, tmp_path):
    open_page(page, f"{url}/Recordings")
    page.get_by_text("Mean map", exact=True).click()
    button(page, "Add walks").click()
    page.get_by_role("textbox", name="Study").fill("Zurich")
    upload(page, sorted((real_data / "walks-zurich").glob("*.csv")))
    button(page, "Add 31 walks").click()
    expect(page.get_by_role("combobox", name="Route")).to_have_value("Unlabelled route 1 · 31 walks")
    choose(page, "Column", "Sound level")
    wait_for_route(page)
    assert np.median(curve(page, "Walks")) >= 29
    assert 55 < np.nanmean(curve(page, "Sound level")) < 75
    assert len(curve(page, "Walks")) * 25 == pytest.approx(1300, rel=0.06)

    page.goto(f"{url}/Research?part=Exclusions")
    page.get_by_role("textbox", name="Reason").fill("Ran for the *tram*")
    page.get_by_role("spinbutton", name="From second").fill("1300")
    button(page, "Leave it out").click()
    expect(page.get_by_text("1300 to 1426 s")).to_be_visible()
    settle(page)
    page.goto(f"{url}/Research?part=Write-up")
    expect(page.get_by_text("Walk 1, Heart rate, 126 s: Ran for the *tram*")).to_be_visible()
    with zipfile.ZipFile(download(page, "Download the write-up", tmp_path)) as archive:
        archive.extractall(folder := tmp_path / "write-up")
    methods = (folder / "methods.md").read_text("utf-8")
    for fact in (
        "31 walks by 31 walkers on 1 route",
        "under 0.05 µS | 20 (−11)",
        "No lag was found",
        "did not detect sound level, so the adjusted result depends on the model",
    ):
        assert fact in methods
    assert pd.read_csv(folder / "effects.csv")["walkers"].tolist() == [31, 20]
    assert {"effects-heart_rate.svg", "walks-eda.svg"} < {path.name for path in folder.glob("figures/*")}


def test_training_shows_live_losses_and_can_be_cancelled(page, url):
    page.goto(f"{url}/Research?part=Training")
    choose(page, "Mode", "Forecast")
    page.get_by_text("Small and quick").click()
    settle(page)
    button(page, "Train a model").click()
    page.wait_for_selector(".js-plotly-plot")
    button(page, "Cancel").click()
    expect(page.get_by_text("was cancelled")).to_be_visible()
