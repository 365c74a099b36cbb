"""The main job, in a real browser."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from scipy.ndimage import uniform_filter

from tests.chromium import (
    add_route,
    button,
    choose,
    click_map,
    curve,
    map_pixels,
    open_page,
    serving,
    settle,
    upload,
    wait_for_route,
)
from tests.streets import HELSINKI_LINE, gpx


def click_route(page, *, hold_ms):
    """Click the middle of the ribbon's deepest blue, which nothing else on the map has."""
    pixels = map_pixels(page)
    blueness = uniform_filter(pixels[..., 2] - pixels[..., 0], 5)
    row, column = map(int, np.unravel_index(blueness.argmax(), blueness.shape))
    click_map(page, 260 + column, 50 + row, hold_ms=hold_ms)


def test_an_uploaded_route_follows_each_slider(page, url, tmp_path):
    (tmp_path / "Esplanadi.gpx").write_text(gpx())
    open_page(page, f"{url}/Scenarios")
    add_route(page, tmp_path / "Esplanadi.gpx")
    expect(
        page.get_by_text("Inputs estimated · Trained on simulated walks · © OpenStreetMap")
    ).to_be_visible()
    choose(page, "Where", "Whole route")
    before, after, pixels = curve(page, "Before"), curve(page, "After"), wait_for_route(page)
    assert (pixels[..., 1] - pixels[..., 2] > 15).mean() > 0.01, "the park is drawn"

    for name, key in (("Greenery", "PageUp"), ("Sound level", "PageDown"), ("Birdsong", "End")):
        page.get_by_role("slider", name=name).press(key)
        page.wait_for_function(
            "last => document.querySelector('.chart').data.find(t => t.name == 'After').y.at(-1) != last",
            arg=after[-1],
        )
        settle(page)
        assert curve(page, "After").mean() > after.mean()
        after = curve(page, "After")
    assert curve(page, "Before").tolist() == before.tolist()
    changed = np.abs(map_pixels(page) - pixels).max(axis=2) > 12
    assert 0.002 < changed.mean() < 0.1, "the route is recoloured, and the camera stays"


def test_curves_follow_a_drag_which_is_one_step_and_a_stray_click_moves_nothing(page, url):
    open_page(page, f"{url}/Scenarios")
    first = curve(page, "After")
    box = page.get_by_role("slider", name="Sound level").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.66, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] / 2, steps=20)
    expect(page.locator(".summary")).to_contain_text("sound -20 dB")
    assert curve(page, "After").mean() > first.mean()
    page.mouse.up()
    settle(page)
    dragged = curve(page, "After")
    click_route(page, hold_ms=0)
    button(page, "Cancel").click()
    settle(page)
    assert curve(page, "After").tolist() == dragged.tolist()
    button(page, "Undo").click()
    expect(button(page, "Undo")).to_be_disabled()
    settle(page)
    assert curve(page, "After").tolist() == first.tolist()


def test_a_saved_scenario_survives_a_restart_and_downloads(page, dashboard_on, tmp_path):
    name = "<b>Trees</b> {{7*7}} *now*"
    with dashboard_on(tmp_path / "workspace") as address:
        open_page(page, f"{address}/Scenarios", look=False)
        choose(page, "Scenario", "Preset")
        expect(page.locator(".summary")).to_contain_text("greenery +20 points, sound -10 dB")
        button(page, "Save").click()
        page.get_by_role("textbox", name="Name").fill(name)
        button(page, "Save scenario").click()
        page.wait_for_url("**scenario=**")
        saved, link = curve(page, "After"), page.url.removeprefix(address)
        page.goto("about:blank")
    with serving(tmp_path / "workspace") as address:
        open_page(page, address + link)  # A deep link, as a new server's first request.
        assert curve(page, "After").tolist() == saved.tolist()
        page.get_by_role("slider", name="Birdsong").press("ArrowRight")
        expect(button(page, "Revert")).to_be_visible()
        settle(page)
        button(page, "Download").click()
        files = {}
        for label in ("Every second (CSV)", "GeoJSON", "GeoPackage", "Web map (HTML)"):
            with page.expect_download() as download:
                button(page, label).click()
            files[label] = tmp_path / download.value.suggested_filename
            download.value.save_as(files[label])
        page.goto(files["Web map (HTML)"].as_uri())
    table = pd.read_csv(files["Every second (CSV)"])
    assert set(table["scenario"]) == {f"{name} (edited)"}
    assert all(path.stem.endswith("-edited") for path in files.values())
    assert table["rmssd_after"].max() == pytest.approx(saved.max(), rel=0.01)
    assert len(gpd.read_file(files["GeoJSON"])) == len(gpd.read_file(files["GeoPackage"])) == len(table)
    expect(page.locator(".about")).to_contain_text(f"{name} (edited)")
    expect(page.locator(".about")).to_contain_text("Trained on simulated walks")
    expect(page.locator(".leaflet-overlay-pane canvas")).to_be_visible()


def test_map_curves_and_readout_share_a_position(page, url):
    open_page(page, f"{url}/Route")
    page.get_by_role("slider", name="Position").fill("321")
    expect(page.locator(".heading", has_text="At 321 m")).to_be_visible()
    page.wait_for_function("document.querySelector('.chart').layout.shapes.at(-1).x0 == 321")
    settle(page)
    click_route(page, hold_ms=400)  # As long as a press can seem to a machine with no graphics card.
    expect(page.get_by_role("slider", name="Position")).not_to_have_value("321")


def test_a_risk_zone_leads_to_its_scenario(page, url):
    open_page(page, url)
    page.get_by_role("link", name="See a route").click()
    choose(page, "Route", "Sample")
    choose(page, "Colour by", "Bare way")
    expect(page.locator(".zone").last).to_contain_text("below the limit of 10%")
    origin = page.locator(".zone").last.inner_text().split("cause, on ")[1].split(":")[0]
    button(page, "Improve").click()
    expect(page.locator(".summary")).to_contain_text(origin)
    expect(page.locator(".legends")).to_contain_text("greener")


def test_a_table_with_other_names_is_mapped_and_can_be_corrected(page, url, tmp_path):
    rows = "".join(f"{lat - 10:.5f};{lon:.5f}\n".replace(".", ",") for lat, lon in HELSINKI_LINE)
    (tmp_path / "drawn.csv").write_text("Nord;Ost\n" + rows)
    open_page(page, f"{url}/Route", look=False)
    button(page, "Add a route").click()
    upload(page, tmp_path / "drawn.csv")
    choose(page, "lat", "Nord")
    choose(page, "lon", "Ost")
    button(page, "Show this route").click()
    expect(page.get_by_text("Inputs assumed")).to_be_visible()
    settle(page)
    assert np.ptp(curve(page, "Calm")) == 0

    button(page, "Today's street").click()
    page.get_by_role("tab", name="Correct a stretch").click()
    choose(page, "Input", "Sound level")
    page.get_by_role("spinbutton", name="Level").fill("78")
    button(page, "Apply").click()
    expect(page.locator(".zone")).to_contain_text("loud (78 dB)")


def test_a_route_is_picked_on_the_street_network(page, url):
    open_page(page, f"{url}/Route", look=False)
    button(page, "Add a route").click()
    page.get_by_text("Pick on the map").click()
    click_map(page, 260, 200)
    expect(button(page, "Undo")).to_be_enabled()
    click_map(page, 393, 200)
    expect(button(page, "Show this route")).to_be_visible()
    settle(page)
    button(page, "Clear").click()
    expect(button(page, "Yes, clear")).to_be_visible()
    button(page, "Clear").click()
    button(page, "Show this route").click()
    expect(page.get_by_role("combobox", name="Route")).to_have_value("My route")
    settle(page)
    assert np.ptp(curve(page, "Sound level")) > 0


def test_a_refused_file_gets_its_cause(page, url, tmp_path):
    (tmp_path / "empty.gpx").write_text("<gpx")
    open_page(page, f"{url}/Route", look=False)
    button(page, "Add a route").click()
    upload(page, tmp_path / "empty.gpx")
    expect(page.get_by_role("alert").last).to_contain_text("empty.gpx")
