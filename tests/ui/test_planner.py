"""A planner's jobs, in a real browser."""

from playwright.sync_api import expect

from tests.chromium import add_route, button, choose, settle
from tests.streets import gpx


def test_dropped_photos_come_back_scored_and_show_along_a_route(page, url, real_data, tmp_path):
    page.goto(f"{url}/City?part=Photos")
    page.locator('input[type="file"]').first.set_input_files(
        sorted((real_data / "devices" / "photos").glob("arezzo*"))[:3]
    )
    settle(page)
    button(page, "Score them").click()
    overlay = page.get_by_role("img", name="coloured by what is in view")
    expect(overlay).to_be_visible(timeout=180_000)
    expect(page.locator(".tiles")).to_contain_text("Wealthy")
    page.screenshot(path=tmp_path / "photos.png")

    (tmp_path / "arezzo.gpx").write_text(gpx([(43.467448, 11.885127), (43.4690, 11.8875)]))
    page.goto(f"{url}/Route")
    add_route(page, tmp_path / "arezzo.gpx")
    button(page, "Today's street").click()
    page.get_by_role("tab", name="Photos").click()
    choose(page, "Album in use", "arezzo")
    expect(page.get_by_role("img", name="The view from here")).to_be_visible()
    expect(page.get_by_text("Inputs measured and assumed")).to_be_visible()
    page.screenshot(path=tmp_path / "route.png")
