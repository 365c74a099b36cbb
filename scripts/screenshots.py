"""Take the manual's pictures from the sample: python -m scripts.screenshots"""

import tempfile
from pathlib import Path

from tests.chromium import chromium, new_page, serving, settle, wait_for_route

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def shoot(page, name):
    settle(page)
    page.evaluate("document.activeElement.blur()")
    page.mouse.move(600, 20)
    page.wait_for_timeout(4000)
    page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as workspace, serving(workspace) as url, chromium() as browser:
        page = new_page(browser)
        page.goto(f"{url}/Route")
        wait_for_route(page)
        page.get_by_role("slider", name="Position").fill("420")
        page.get_by_text("3D", exact=True).click()
        shoot(page, "route")
        page.goto(f"{url}/Scenarios")
        for name, value in (("Greenery", "18"), ("Sound level", "-6")):
            page.get_by_role("slider", name=name).fill(value)
            settle(page)
        shoot(page, "scenarios")
        page.goto(f"{url}/Recordings")
        wait_for_route(page)
        shoot(page, "recordings")
        page.goto(f"{url}/City")
        page.wait_for_selector(".legend")
        shoot(page, "city")
        page.goto(f"{url}/Research")
        page.wait_for_selector(".js-plotly-plot")
        shoot(page, "research")
