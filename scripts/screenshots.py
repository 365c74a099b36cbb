"""Take the manual's pictures from the sample: python -m scripts.screenshots [NAME ...]"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

from streetphys_core.sample.field_day import write_field_day
from tests.chromium import button, chromium, new_page, serving, settle, wait_for_route

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def save(png, name):
    """With a palette, which makes the file a third of the size."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(IMAGES / f"{name}.png", optimize=True)


def shoot(page, name):
    settle(page)
    page.evaluate("document.activeElement.blur()")
    page.mouse.move(0, 0)
    page.wait_for_timeout(4000)
    save(page.screenshot(), name)


def slide(page, greenery, sound):
    for name, value in (("Greenery", greenery), ("Sound level", sound)):
        page.get_by_role("slider", name=name).fill(str(value))
        settle(page)


def route(page):
    wait_for_route(page)
    page.get_by_role("slider", name="Position").fill("420")
    page.get_by_text("3D", exact=True).click()
    shoot(page, "route")
    page.get_by_text("2D", exact=True).click()  # The other pages remember it.
    settle(page)


def scenarios(page):
    slide(page, 18, -6)
    shoot(page, "scenarios")


def plan(page):
    wait_for_route(page)
    shoot(page, "plan")
    button(page, "Report").click()
    button(page, "Save and add").click()
    settle(page)
    with page.expect_download() as report:
        button(page, "Download the report").click()
    with tempfile.TemporaryDirectory() as folder:
        report.value.save_as(path := Path(folder) / "report.html")
        page.goto(path.as_uri())
        page.set_viewport_size({"width": 1366, "height": 1400})
        page.locator("#findings").evaluate("part => { part.style.cssText = 'margin: -24px; padding: 24px' }")
        save(page.locator("#findings").screenshot(), "report")


def workshop(page):
    slide(page, 18, -6)
    shoot(page, "workshop")
    button(page, "Invite the room").click()
    page.get_by_text("This machine only").click()
    settle(page)
    button(page, "Start sharing").click()
    link = page.get_by_role("dialog").locator(".join code").inner_text()
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(link)
    slide(page, 12, -4)
    shoot(page, "phone")


def recordings(page):
    wait_for_route(page)
    shoot(page, "recordings")


def area(page):
    page.wait_for_selector(".legend")
    shoot(page, "area")


def city(page):
    page.wait_for_selector(".legend")
    shoot(page, "city")


def research(page):
    page.wait_for_selector(".js-plotly-plot")
    shoot(page, "research")


def training(page):
    page.get_by_text("Held-out scores").first.wait_for()
    shoot(page, "training")


def study(page):
    with tempfile.TemporaryDirectory() as scratch:
        for seed, walker in enumerate(("P01", "P02", "P03")):
            (folder := Path(scratch) / "my-study" / walker).mkdir(parents=True)
            write_field_day(folder, seed=seed)
            (folder / "simulated_sound_labels.txt").unlink()  # It would need a manifest to say its start.
        box = page.get_by_role("textbox", name="The study's folder")
        box.fill(str(folder.parent))
        box.press("Enter")
        page.get_by_role("combobox", name="Time zone of").fill("Helsinki")
        page.get_by_role("option", name="Helsinki").click()
        settle(page)
        button(page, "Check the walks").click()
        page.get_by_text("walks are whole").wait_for()
        box.evaluate("input => { input.style.color = 'transparent' }")
        shoot(page, "study")


VISITS = {
    "route": ("Route", route),
    "scenarios": ("Scenarios", scenarios),
    "plan": ("Plan", plan),
    "workshop": ("Workshop", workshop),
    "recordings": ("Recordings", recordings),
    "study": ("Recordings?part=Whole+study", study),
    "area": ("Area", area),
    "city": ("City", city),
    "research": ("Research", research),
    "training": ("Research?part=Training", training),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as workspace, serving(workspace) as url, chromium() as browser:
        for name in sys.argv[1:] or VISITS:
            address, visit = VISITS[name]
            with new_page(browser) as page:
                page.set_default_timeout(180_000)
                page.goto(f"{url}/{address}")
                visit(page)
