"""A host at the projector and a guest with a phone."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from streetphys_core.readers.votes import read_votes
from tests.chromium import button, choose, download_report, listens, new_page, serving, upload, wait_until
from tests.pictures import save_photo

NAME = "<b>Trees</b> *now*"
PARK = "Svante Olssonin puistokuja"
CALMER = re.compile(r"calmer\s*likely \+[\d.]+ to \+[\d.]+%")
OVERFLOW = "main => [main.scrollHeight - main.clientHeight, main.scrollWidth - main.clientWidth]"


def fits(page):
    return page.get_by_test_id("stMain").evaluate(OVERFLOW) == [0, 0]


def gain(tile):
    return float(tile.locator("b").inner_text().removesuffix("%").replace("−", "-"))


def wait_until_closed(link):
    wait_until(lambda: not listens(urlsplit(link).port), "the guests' process to end")


def invite(page):
    button(page, "Invite the room").click()
    page.get_by_text("This machine only").click()
    expect(page.get_by_role("radio", name="This machine only")).to_be_checked()
    button(page, "Start sharing").click()
    return page.get_by_role("dialog").locator(".join code").inner_text()


def try_the_street(page):
    calm = page.locator(".outcome.body")
    expect(calm).to_contain_text(CALMER)
    expect(page.locator(".outcome.street")).to_contain_text(re.compile(r"\d+ dB \(\d+ to \d+\)"))
    on_the_bare_street = gain(calm)
    choose(page, "Stretch", PARK)
    assert gain(calm) < on_the_bare_street / 3
    choose(page, "Stretch", "Kaisaniemenkatu")
    button(page, "Play the walk").click()
    expect(page.locator(".caption")).to_contain_text("predicted")
    button(page, "Pause").click()
    button(page, "Reset").click()
    expect(calm).to_contain_text("no change")
    page.get_by_role("slider", name="Sound level").fill("8")
    expect(calm).to_contain_text("more tense")
    assert fits(page)
    button(page, "Save").click()
    page.get_by_role("textbox", name="Name").fill("Louder")
    button(page, "Save scenario").click()
    expect(page.get_by_text("Saved Louder")).to_be_visible()


def count_hands(page, folder):
    page.get_by_role("radio", name="Photos").click()
    button(page, "Add photos").click()
    upload(page, [save_photo(folder / f"{red}.jpg", (red, 0, 0)) for red in (0, 100, 200)])
    expect(page.get_by_role("dialog").locator("img[src*=media]")).to_have_count(3)
    button(page, "Done").click()
    page.get_by_label("Hands for A").fill("7")
    button(page, "Count").click()
    expect(page.locator(".tally b")).to_have_text(["7.7", "2.3"])  # s = 1.5² × 7 / (1 + exp(2s)) at 1.23.
    assert fits(page)


def take_part(phone, link):
    phone.goto(link)
    phone.get_by_role("slider", name="Greenery").fill("20")
    expect(phone.locator(".outcome.body")).to_contain_text(CALMER)
    expect(phone.locator(".leaflet-overlay-pane path").last).to_be_attached()
    assert fits(phone)
    greener = phone.locator(".outcome.body").inner_text()
    phone.get_by_role("radio", name="The road").click()
    phone.get_by_text("Close to cars").click()
    expect(phone.locator(".outcome.body")).not_to_have_text(greener, use_inner_text=True)
    assert fits(phone)
    phone.get_by_placeholder("Name your proposal").fill(NAME)
    button(phone, "Send").click()
    expect(phone.get_by_text(f"You sent “{NAME}”")).to_be_visible()
    phone.get_by_role("radio", name="Vote on photos").click()
    button(phone, "About the same").click()
    expect(phone.get_by_text("Your votes so far: 1")).to_be_visible()


def test_a_workshop_from_the_first_slider_to_the_report(browser, page, tmp_path):
    with serving(tmp_path / "workspace", cwd=tmp_path) as url:
        page.goto(f"{url}/Workshop")
        try_the_street(page)
        count_hands(page, tmp_path)
        link = invite(page)
        page.reload()
        with new_page(browser, phone=True) as phone:
            requested = set()
            phone.context.on("request", lambda request: requested.add(request.url))
            take_part(phone, link)
        assert [address for address in requested if not address.startswith((link, "blob:"))] == []

        expect(page.get_by_text("from 8 votes")).to_be_visible()
        button(page, "Answers").click()
        with page.expect_download() as votes:
            button(page, "Votes (CSV)").click()
        votes.value.save_as(tmp_path / "votes.csv")
        assert read_votes(tmp_path / "votes.csv")["winner"].tolist() == ["left"] * 7 + ["equal"]
        page.keyboard.press("Escape")
        report = download_report(page)
        for words in ("Louder", "&lt;b&gt;Trees&lt;/b&gt; *now*", "Q-score", "likely −", "How far to trust"):
            assert words in report.path().read_text("utf-8")

        page.get_by_role("radio", name="Proposals").click()
        expect(page.locator(".entry strong")).to_have_text([NAME])
        expect(page.locator(".entry .range")).to_contain_text(" to +")
        assert fits(page)
        button(page, "Open as a scenario").click()
        expect(page.get_by_role("combobox", name="Scenario").first).to_have_value(NAME)
        page.goto(f"{url}/Workshop?part=Proposals")
        button(page, "Remove").click()
        button(page, "Yes, remove").click()
        expect(page.locator(".join code")).to_have_text(link)

        button(page, "Sharing: show the code").click()
        button(page, "Stop sharing").click()
        wait_until_closed(link)
        again = invite(page)
        assert urlsplit(again).path != urlsplit(link).path
    wait_until_closed(again)  # The host was killed.
