"""From Geneva's map to the ranked streets, a plan and a report."""

import re

import geopandas as gpd
import shapely
from playwright.sync_api import expect

from streetphys_core.workspace.areas import save_area
from streetphys_core.workspace.kinds import SavedArea
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.store import Workspace
from tests.chromium import button, map_pixels, wait_on_page

SERVETTE = shapely.box(6.131, 46.2075, 6.138, 46.2115)


def test_from_genevas_map_to_the_ranked_streets_a_plan_and_a_report(
    page, url, module_workspace, real_data, tmp_path
):
    workspace = Workspace(module_workspace)
    geneva = add_map(workspace, real_data / "maps" / "geneva.osm.pbf", "Geneva")
    save_area(workspace, SavedArea(name="Servette", map=geneva.id), SERVETTE)
    page.goto(f"{url}/Area")
    expect(page.locator(".st-key-ranked-1")).to_contain_text(
        re.compile("Rue de (la Servette|Lyon)|Rue Voltaire")
    )

    page.get_by_text("A budget", exact=True).click()
    cost = page.locator(".tile").nth(1)
    cost.wait_for()
    (budget := page.get_by_role("textbox", name="Budget")).fill("150.000")
    budget.press("Enter")
    expect(cost).to_contain_text("of 150,000, at placeholder prices")
    wait_on_page(
        page, lambda: (abs(map_pixels(page) - [18, 160, 92]).max(axis=2) < 12).sum() > 50, "the trees"
    )
    button(page, "Download the bill").click()
    with page.expect_download() as download:
        button(page, "GeoPackage").click()
    download.value.save_as(tmp_path / "bill.gpkg")
    bill = gpd.read_file(tmp_path / "bill.gpkg")
    assert 140_000 < bill["cost"].sum() <= 150_000
    assert bill["amount"].min() >= 50
    assert bill.within(SERVETTE.buffer(2e-4)).all()

    page.keyboard.press("Escape")
    with page.expect_download() as download:
        button(page, "Report with this plan").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    for words in (
        "A plan for 150,000 USD",
        "worst street first",
        f"{bill['cost'][0]:,.0f}",
        bill["street"][0],
    ):
        expect(page.locator("#plan")).to_contain_text(words)
