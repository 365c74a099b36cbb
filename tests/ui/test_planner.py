"""A planner's jobs, in a real browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.chromium import add_route, button, choose, click_map, map_pixels, settle, wait_on_page
from tests.streets import gpx


def test_dropped_photos_become_a_map_of_typed_words_and_show_along_a_route(page, url, real_data, tmp_path):
    page.goto(f"{url}/City?part=Photos")
    page.locator('input[type="file"]').first.set_input_files(
        sorted((real_data / "devices" / "photos").glob("arezzo*"))[:3]
    )
    settle(page)
    button(page, "Score them").click()
    overlay = page.get_by_role("img", name="coloured by what is in view")
    expect(overlay).to_be_visible(timeout=180_000)
    expect(page.locator(".tiles")).to_contain_text("Wealthy")

    button(page, "Your own criterion").click()
    page.get_by_label("A place that looks").fill("Good for children")
    page.get_by_label("Rather than").fill("bad for children")
    button(page, "Score the photos").click()
    expect(page.locator(".tiles")).to_contain_text("Good for children")
    button(page, "Map them").click()
    expect(page.locator(".legend")).to_contain_text("Good for children, 0 to 10")
    expect(page.locator(".legend")).to_contain_text("Model-labelled, unchecked")
    settle(page)
    wait_on_page(page, lambda: (np.ptp(map_pixels(page), axis=2) > 15).sum() > 2000, "coloured hexagons")
    button(page, "Download").click()
    with page.expect_download() as download:
        button(page, "CSV").click()
    hexagons = pd.read_csv(download.value.path())
    assert hexagons["n"].sum() == 3
    assert (hexagons["good for children_high"] - hexagons["good for children_low"] > 2).all()
    assert hexagons["data_label"].str.contains("model-labelled, unchecked").all()

    (tmp_path / "arezzo.gpx").write_text(gpx([(43.467448, 11.885127), (43.4690, 11.8875)]))
    page.goto(f"{url}/Route")
    add_route(page, tmp_path / "arezzo.gpx")
    button(page, "Today's street").click()
    page.get_by_role("tab", name="Photos").click()
    choose(page, "Album in use", "arezzo")
    expect(page.get_by_role("img", name="The view from here")).to_be_visible()
    expect(page.get_by_text("Inputs measured and assumed")).to_be_visible()


def test_new_york_gives_the_reference_figures(page, url, real_data):
    page.goto(f"{url}/City")
    button(page, "Add a city").click()
    files = ("perception_points.csv", "streets.geojson", "pois.csv", "zip_areas.geojson", "prices_by_zip.csv")
    for tab, name in zip(
        ("Scored points", "Streets", "Points of interest", "Districts", "Prices"), files, strict=True
    ):
        page.get_by_role("tab", name=tab).click()
        panel = page.get_by_role("tabpanel", name=tab)
        panel.locator('input[type="file"]').first.set_input_files(real_data / "new-york" / name)
        expect(panel.get_by_text(" read.")).to_be_visible()
    button(page, "Show this city").click()
    expect(page.get_by_text(f"{3359 - 3053} of 3,359 points lie over 30 m")).to_be_visible()
    settle(page)
    wait_on_page(page, lambda: (np.ptp(map_pixels(page), axis=2) > 90).sum() > 1000, "coloured streets")

    page.get_by_text("Hexagons", exact=True).click()
    click_map(page, 520, 250)
    expect(page.locator(".tiles")).to_contain_text("Fused score")

    page.get_by_test_id("stButtonGroup").get_by_text("Districts", exact=True).first.click()
    for criterion, published in (("Wealthy", 0.37), ("Boring", -0.34)):
        cell = page.locator(f'tr[data-criterion="{criterion.lower()}"] [data-method="spearman"]')
        assert float(cell.inner_text().replace("−", "-").split()[0]) == pytest.approx(published, abs=0.03)
