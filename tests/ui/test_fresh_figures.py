"""After new prices, a map and a model, what was saved before shows what a fresh computation gives."""

import io
from copy import deepcopy
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import expect

from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.sample.design import EXAMPLE_CRS, example_dxf
from streetphys_core.sample.routes import sample_walk
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.costs import catalogue_from, catalogue_table
from streetphys_core.scenarios.design import load_design
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.street import Street
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import remember
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.models import add_model
from streetphys_core.workspace.routes import add_route, saved_street
from streetphys_core.workspace.scenarios import save_as_new
from tests.chromium import button, choose, download_report, open_page, settle, wait_for_route


def downloaded(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.path().read_text("utf-8")


def trees_along(measure):
    return Scenario((Intervention(Stretch(100, 500), measures=(measure,)),))


def test_screen_downloads_and_report_follow_prices_map_and_model(
    page, dashboard_on, workspace, model, paper, tmp_path
):
    line = sample_walk()[["t", "distance", "lat", "lon"]]
    (drawing := tmp_path / "design.dxf").write_bytes(example_dxf())
    route = add_route(workspace, "Line", line)
    add_map(workspace, sample_extract_path(), "Helsinki")
    bare = saved_street(workspace, route)
    first = load_design(drawing, bare, crs=EXAMPLE_CRS).scenario
    drawn = save_as_new(workspace, route, "Drawn", first)
    brief = Brief(60_000, keep=(Stretch(0, 80),))
    plan = replace(trees_along(DEFAULT_CATALOGUE.measures[0]), brief=brief)
    planned = save_as_new(workspace, route, "Planned", plan)

    prices = catalogue_table(DEFAULT_CATALOGUE)
    prices.loc[0, ["measure", "cost_per_m"]] = "Avenue", 311
    prices.to_csv(tmp_path / "prices.csv", index=False)
    other = deepcopy(paper)  # Its effects are large enough for a stale one to show in the digits.
    other.networks["rmssd"].out *= 0.5
    street = Street.make(line, name="Line", extract=read_extract(sample_extract_path()))
    fresh = {
        "Drawn": load_design(drawing, street, crs=EXAMPLE_CRS).scenario,
        "Planned": trees_along(catalogue_from(prices).measures[0]),
    }
    changes = {name: compare(street, one, other).change("rmssd") for name, one in fresh.items()}
    gains = {name: change.percent for name, change in changes.items()}
    stale = [compare(*given).change("rmssd") for given in ((bare, first, other), (street, first, model))]
    assert changes["Drawn"].range_text not in [change.range_text for change in stale]

    with dashboard_on(workspace.root) as url:
        open_page(page, f"{url}/Scenarios?route={route.id}&scenario={drawn.id}")
        expect(page.get_by_text("With no map here")).to_be_visible()
        button(page, "Today's street").click()
        choose(page, "Map in use", "Helsinki")
        page.keyboard.press("Escape")
        remember(workspace, model=add_model(workspace, other).id)

        page.get_by_role("link", name="Plan").click()
        page.get_by_role("tab", name="Measures and costs").click()
        button(page, "Load a table").click()
        page.locator('input[type="file"]').set_input_files(tmp_path / "prices.csv")
        page.get_by_role("button", name="Replace my measures").click()
        settle(page)
        page.get_by_role("tab", name="Scenarios side by side").click()
        expect(page.locator(".chart")).to_contain_text("120,000")
        settle(page)
        options = pd.read_csv(
            io.StringIO(downloaded(page, page.locator(".st-key-save-scenarios button").first))
        )
        assert options.set_index("scenario")["change_percent"].to_dict() == pytest.approx(gains, abs=0.01)
        assert options.set_index("scenario")["cost"]["Planned"] == 400 * 311
        report = download_report(page).path().read_text("utf-8")

        page.goto(f"{url}/Scenarios?route={route.id}&scenario={drawn.id}")
        wait_for_route(page)
        expect(page.locator(".summary .route")).to_contain_text(changes["Drawn"].range_text)
        expect(page.get_by_text("With no map here")).to_be_hidden()
        button(page, "Download").click()
        summary = pd.read_csv(io.StringIO(downloaded(page, button(page, "Mean changes (CSV)"))))
        whole = summary.query("part == 'route' and target == 'rmssd'")
        assert whole["percent"].item() == pytest.approx(gains["Drawn"], abs=0.01)
        page.goto(f"{url}/Scenarios?route={route.id}&scenario={planned.id}")
        note = "It now costs about 64,000 USD more than that. Not touched: 0–80 m."
        expect(page.get_by_text(note)).to_be_visible()
        expect(page.locator(".listed:not(.ages, .street-figures)")).to_contain_text("124,400 USD")
        page.goto("about:blank")

    ranges = [change.range_text for change in changes.values()]
    for words in (*ranges, "Avenue", "124,400", "about 120,000 USD", note):
        assert words in report
    assert "Street trees" not in report
    assert "With no map here" not in report
