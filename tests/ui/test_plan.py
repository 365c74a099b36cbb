"""From the sample route to a plan to a report."""

import re

from playwright.sync_api import expect

from tests.chromium import button, curve, download_report, open_page, settle, wait_for_route


def test_from_the_sample_route_to_a_plan_to_a_report(page, url, tmp_path):
    open_page(page, f"{url}/Plan")
    page.get_by_role("combobox", name="Do not touch").fill("300-400")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    settle(page)
    page.get_by_role("textbox", name="Budget").fill("60.000")
    page.keyboard.press("Enter")
    tiles = page.locator(".tile")
    expect(tiles.nth(1)).to_contain_text("of 60,000, at placeholder prices")
    gain, cost = (tiles.nth(number).locator("b").inner_text() for number in (0, 1))
    assert 55_000 < int(re.sub(r"\D", "", cost)) <= 60_000

    button(page, "Open as a scenario").click()
    expect(page.get_by_text(cost.replace("about", "About"))).to_be_visible()
    page.locator(".outcomes").wait_for()
    settle(page)
    wait_for_route(page)
    assert curve(page, "After").mean() > curve(page, "Before").mean()

    page.get_by_role("link", name="Plan").click()
    page.get_by_role("tab", name="Measures and costs").click()
    currency = page.get_by_role("textbox", name="Currency")
    currency.wait_for()
    settle(page)
    currency.fill("sek")
    currency.press("Enter")
    settle(page)
    page.reload()
    expect(currency).to_have_value("sek")
    button(page, "Undo my edits").click()
    expect(currency).to_have_value("sek")
    button(page, "Yes, undo my edits").click()
    expect(currency).to_have_value("USD")
    expect(button(page, "Yes, undo my edits")).to_be_hidden()
    currency.fill("eur")
    button(page, "Save measures").click()
    settle(page)
    page.get_by_role("tab", name="Budget planner").click()
    expect(page.get_by_role("textbox", name="Budget in EUR")).to_have_value("60.000")
    expect(page.get_by_test_id("stMultiSelect").filter(has_text="Do not touch")).to_contain_text("300–400 m")
    page.get_by_role("tab", name="Scenarios side by side").click()
    expect(page.get_by_label("Benefit, cost and benefit per cost")).to_contain_text("Cost, EUR")
    download_report(page).save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    for words in ("Plan for 60,000 USD", gain, cost.replace("USD", "EUR"), "Not touched: 300–400 m"):
        expect(page.locator("body")).to_contain_text(words)
