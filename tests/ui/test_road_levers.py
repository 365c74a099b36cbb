"""The road's levers, growing trees and traffic counts, on the pages."""

import re

import numpy as np
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT
from streetphys_core.workspace.routes import add_route
from tests.chromium import button, choose, curve, download_report, open_page, settle, upload
from tests.streets import straight_street

LOUD = "Kaisaniemenkatu"


def figures(page):
    """Rows for sound level, green view and shade, with today's value and then each later one."""
    rows = page.locator(".ages").first.locator("tbody tr").all()
    cells = [one.locator("td").all_inner_texts()[1:] for one in rows]
    return np.array([[float(re.match(r"\d+", cell)[0]) for cell in one] for one in cells])


def row(page, name):
    return page.locator(".street-figures").last.locator("tr", has_text=name)


def level_today(page):
    return int(row(page, "Sound level").locator("td").nth(1).inner_text().split()[0])


def pick(page, name):
    page.get_by_role("radio", name=name).click()
    settle(page)


def test_a_designer_slows_a_loud_street_and_watches_its_trees_grow(page, dashboard_on, tmp_path):
    with dashboard_on(tmp_path / "workspace") as address:
        open_page(page, f"{address}/Scenarios", look=False)
        choose(page, "Where", LOUD)
        for _ in range(10):
            page.get_by_role("slider", name="Greenery").press("ArrowLeft")
        expect(page.locator(".summary").first).to_contain_text("no change yet")
        pick(page, "The road")
        expect(page.get_by_text("Diverted traffic is not modelled").first).to_be_visible()
        choose(page, "Speed limit", "30 km/h")
        assert level_today(page) > 65
        expect(page.locator(".outcome.street")).to_contain_text(re.compile(r"−[0-3](\.\d)? dB"))
        for name in ("Green view", "Shade"):
            expect(row(page, name)).to_contain_text("no change")

        choose(page, "Measures", "trees")
        page.keyboard.press("Escape")
        expect(page.locator(".ages th")).to_have_text(
            ["As the trees grow", "Today", "At planting", "10 years", "30 years"]
        )
        settle(page)
        summer, at_ten = figures(page), curve(page, "After")
        assert (summer[0, 1:] == summer[0, 1]).all()
        assert (np.diff(summer[1:, 1:]) > 0).all()
        pick(page, "30 years")
        assert curve(page, "After").mean() > at_ten.mean()
        expect(row(page, "Green view").locator("td").nth(2)).to_contain_text(f"{summer[1, 3]:.0f}% ")
        expect(page.locator(".outcome.street")).to_contain_text(re.compile(r"likely \+\d+ to \+\d+ points"))

        page.locator(".st-key-sun").get_by_role("spinbutton").first.click()
        page.keyboard.type("202703200900")
        page.keyboard.press("Enter")
        page.keyboard.press("Escape")
        expect(row(page, "Shade")).to_contain_text("20 March, 09:00")
        settle(page)
        spring, at_thirty = figures(page), curve(page, "After")
        assert (spring[:2] == summer[:2]).all()
        assert (spring[2] != summer[2]).any()

        button(page, "Save").click()
        page.get_by_role("textbox", name="Name").fill("Slow and green")
        button(page, "Save scenario").click()
        page.wait_for_url("**scenario=**")
        open_page(page, f"{address}/Scenarios")
        assert (figures(page) == spring).all()
        assert curve(page, "After").tolist() == at_thirty.tolist()
        download_report(page).save_as(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
    assert (figures(page) == spring).all()
    expect(page.locator(".scenario")).to_contain_text("speed limit 30 km/h")
    expect(page.locator(".scenario")).to_contain_text("30 years after planting")


def test_traffic_counts_under_my_layers_change_todays_level(page, dashboard_on, tmp_path):
    (tmp_path / "counts.csv").write_text(f"Street;Count\n{LOUD.upper()};90000\nNowhere Way;100\n")
    with dashboard_on(tmp_path / "workspace") as address:
        open_page(page, f"{address}/Scenarios", look=False)
        choose(page, "Where", LOUD)
        before = level_today(page)
        button(page, "Today's street").click()
        page.get_by_role("tab", name="My layers").click()
        page.get_by_text("Traffic counts").click()
        settle(page)
        upload(page, tmp_path / "counts.csv", -1)
        expect(page.get_by_text("whether 'Count' is for an hour or a day")).to_be_visible()
        choose(page, re.compile("day$"), "Count")
        expect(page.get_by_text("Not matched: Nowhere Way.")).to_be_visible()
        button(page, "Add this layer").click()
        page.get_by_role("dialog").wait_for(state="detached")
        settle(page)
        assert level_today(page) >= before + 3


def test_with_no_map_the_road_levers_are_off_and_say_why(workspace):
    add_route(workspace, "High Street", straight_street())
    tab = AppTest.from_file(APP_SCRIPT, default_timeout=300).switch_page("pages/Scenarios.py").run()
    tab.button_group(key="group").set_value("The road").run()
    assert not tab.exception
    assert tab.selectbox(key="levers-speed_limit_km_h").disabled
    assert tab.toggle(key="levers-closed").disabled
    assert any("this route has no map" in one.proto.body for one in tab.get("html"))
