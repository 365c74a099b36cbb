import geopandas as gpd
from playwright.sync_api import expect

from streetphys_core.workspace.kinds import SavedArea
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.store import Workspace
from tests.area.planted import TOWN, place
from tests.chromium import button, click_map, map_pixels, settle, upload, wait_on_page
from tests.places.town import write_town

_PIXELS = """(canvas, [lat, lon]) => window.deckOf(canvas).getViewports()[0].project([lon, lat])"""


def click_at(page, xy):
    settle(page)
    canvas = page.get_by_test_id("stDeckGlJsonChart").last.locator("canvas")
    page.wait_for_function("canvas => window.deckOf?.(canvas)?.isInitialized", arg=canvas.element_handle())
    click_map(page, *canvas.evaluate(_PIXELS, place(xy)))
    settle(page)


def wait_for_colour(page, colour):
    wait_on_page(page, lambda: (abs(map_pixels(page) - colour).max(axis=2) < 8).sum() > 100, "a colour")


def test_from_a_drawn_boundary_to_counts_ways_and_scenarios(page, url, module_workspace, tmp_path):
    workspace = Workspace(module_workspace)
    town = add_map(workspace, write_town(tmp_path / "town.osm.pbf", *TOWN), "Town")
    workspace.save(SavedArea(name="Town", map=town.id))
    page.goto(f"{url}/Area")
    first = page.locator(".st-key-ranked-1")
    expect(first).to_contain_text("High Street")
    wait_for_colour(page, [44, 20, 88])  # The most urgent.
    page.get_by_text("Greenery", exact=True).click()
    wait_for_colour(page, [22, 107, 53])  # The greenest.

    button(page, "Its data").click()
    page.get_by_role("tab", name="Boundary").click()
    page.get_by_text("Draw a boundary").click()
    for corner in ((-330, -100), (330, -100), (330, 100), (-330, 100)):
        click_at(page, corner)
    button(page, "Screen this instead").click()
    page.get_by_role("dialog").wait_for(state="detached")
    settle(page)
    (tmp_path / "counts.csv").write_text("street,walkers_per_day\nHigh Street,3\n")
    button(page, "Its data").click()
    upload(page, tmp_path / "counts.csv")
    button(page, "Use these counts").click()
    expect(first).to_contain_text("=Back <b>Lane</b>")

    button(page, "Weights").click()
    (weight := page.get_by_label("By a school, a street counts")).fill("3")
    weight.press("Enter")
    expect(first).to_contain_text("by a school")

    page.reload()
    expect(first).to_contain_text("=Back <b>Lane</b>")
    click_at(page, (50, 0))
    expect(page.locator(".st-key-map-card")).to_contain_text("Walkers a day, counted3")
    button(page, "Download").click()
    with page.expect_download() as download:
        button(page, "GeoPackage").click()
    download.value.save_as(tmp_path / "area.gpkg")
    assert "Island Path" not in set(names := gpd.read_file(tmp_path / "area.gpkg")["name"])
    assert "Park Walk" in set(names)
    with page.expect_download() as download:
        button(page, "Report (HTML)").click()
    assert "=Back &lt;b&gt;Lane&lt;/b&gt; most needs work" in download.value.path().read_text("utf-8")
    page.keyboard.press("Escape")

    page.get_by_text("The calmest way").click()
    page.locator(".ways").wait_for()
    click_at(page, (-100, 55))
    click_at(page, (100, 55))
    expect(page.locator(".ways")).to_contain_text("200 m")
    click_at(page, (-100, 55))
    click_at(page, (-100, 0))
    expect(page.locator(".ways")).to_contain_text("6 min")
    page.get_by_text("Step-free", exact=True).click()
    expect(page.locator(".ways")).to_contain_text("11 min")  # Round by the east end, which has no stairs.

    page.get_by_text("Streets to fix").click()
    first.get_by_role("button", name="Improve").click()
    page.wait_for_url("**/Scenarios?route=*")
    expect(page.get_by_role("combobox", name="Route")).to_have_value("=Back <b>Lane</b>")
