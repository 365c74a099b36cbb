"""A choice on every page is found again after the server has been restarted."""

import pandas as pd
from playwright.sync_api import expect

from streetphys_core.workspace.cities import save_city
from streetphys_core.workspace.kinds import SavedCity
from streetphys_core.workspace.studies import add_walks
from tests.chromium import button, choose, serving, settle
from tests.recordings.test_manifest import WHOLE
from tests.streets import between, straight_street
from tests.ui.test_city_page import STREETS


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    expect(page).to_have_title(f"{name} · StreetPhys")
    settle(page)


def press(page, name):
    radio(page, name).click()
    settle(page)


def type_in(page, label, text):
    page.get_by_label(label).first.fill(text)
    page.keyboard.press("Enter")
    settle(page)


def radio(page, name):
    return page.get_by_role("radio", name=name, exact=True)


def box(page, name):
    return page.get_by_role("combobox", name=name).last


def make_choices(page, files):
    go(page, "Route")
    box(page, "Route").click()
    page.get_by_role("option").last.click()
    settle(page)
    route = box(page, "Route").input_value()
    page.get_by_text("Return", exact=True).click()
    settle(page)
    choose(page, "Colour by", "Way above 65 dB")
    go(page, "Scenarios")
    press(page, "Before")
    go(page, "Plan")
    type_in(page, "Budget in", "120000")
    box(page, "Do not touch").fill("100-200")
    page.keyboard.press("Enter")
    settle(page)
    page.keyboard.press("Escape")
    go(page, "City")
    choose(page, "City", "Zug")
    press(page, "Hexagons")
    go(page, "Workshop")
    page.get_by_role("slider", name="Birdsong").press("ArrowRight")
    settle(page)
    birdsong = page.get_by_role("slider", name="Birdsong").input_value()
    assert float(birdsong) > 0
    press(page, "Proposals")
    go(page, "Recordings")
    page.locator('input[type="file"]').set_input_files(files)
    expect(page.get_by_text("Sound level (LAeq), measured")).to_be_visible()
    settle(page)
    button(page, "Adjust").click()
    type_in(page, "Offset, s", "7")
    page.keyboard.press("Escape")
    go(page, "Research")
    choose(page, "Study", "Winter")
    press(page, "Exposure")
    return route, birdsong


def find_choices(page, route, birdsong):
    expect(page.get_by_text(route)).to_be_visible()
    go(page, "Route")
    expect(box(page, "Route")).to_have_value(route)
    expect(page.get_by_label("Return")).to_be_checked()
    expect(box(page, "Colour by")).to_have_value("Way above 65 dB")
    expect(page.locator(".legends")).to_contain_text("Sound level")
    go(page, "Scenarios")
    expect(radio(page, "Before")).to_be_checked()
    go(page, "Plan")
    expect(page.get_by_role("textbox", name="Budget in")).to_have_value("120000")
    expect(page.get_by_test_id("stMultiSelect").filter(has_text="Do not touch")).to_contain_text("100–200 m")
    go(page, "City")
    expect(box(page, "City")).to_have_value("Zug")
    expect(radio(page, "Hexagons")).to_be_checked()
    go(page, "Workshop")
    expect(radio(page, "Proposals")).to_be_checked()
    press(page, "Street")
    expect(page.get_by_role("slider", name="Birdsong")).to_have_value(birdsong)
    go(page, "Recordings")
    expect(page.get_by_text("Sound level (LAeq), measured")).to_be_visible()
    button(page, "Adjust").click()
    expect(page.get_by_label("Offset, s")).to_have_value("7.00")
    page.keyboard.press("Escape")
    go(page, "Research")
    expect(box(page, "Study")).to_have_value("Winter")
    expect(radio(page, "Exposure")).to_be_checked()


def test_a_choice_on_every_page_outlasts_a_restart(page, dashboard_on, workspace, tmp_path):
    points = pd.DataFrame({"lat": [60.001, 60.002], "lon": 25.0, "safe": [4.0, 6.0]})
    for city, study in (("Aarau", "Autumn"), ("Zug", "Winter")):
        save_city(workspace, SavedCity(name=city), {"points": points, "streets": STREETS})
        walk = straight_street(spl=between(100, 300, 72, 58))
        add_walks(workspace, study, [walk.assign(rmssd=100 - walk["spl"], rmssd_source="measured")])
    for name, text in WHOLE.items():
        (tmp_path / name).write_text(text)

    with dashboard_on(workspace.root) as url:
        page.goto(url)
        settle(page)
        made = make_choices(page, [tmp_path / name for name in WHOLE])
        page.goto("about:blank")
    with serving(workspace.root) as url:  # A new process, which has only the workspace to go by.
        page.goto(url)
        settle(page)
        find_choices(page, *made)
        page.goto("about:blank")
