"""The picture that stands in for the ground under a route while the camera rests."""

import io

import numpy as np
from PIL import Image

from tests.chromium import settle

_CANVAS = "document.querySelector('.stDeckGlJsonChart canvas')"


def test_after_a_pan_the_pictured_ground_looks_as_if_it_were_painted(page, url):
    def pixels():
        picture = page.screenshot(clip=page.get_by_test_id("stDeckGlJsonChart").bounding_box())
        return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)

    page.add_init_script("window.looking = true")
    page.goto(f"{url}/Route")
    page.wait_for_function(f"{_CANVAS}?.ground?.pictured")
    settle(page)
    page.mouse.move(400, 450)
    page.mouse.down()
    page.evaluate(f"() => {{ window.before = {_CANVAS}.ground.pictured[0] }}")
    page.mouse.move(340, 420, steps=2)
    page.wait_for_function(f"({_CANVAS}.ground.pictured?.[0] ?? before) != before")
    pictured = pixels()
    assert page.locator("canvas.ground").is_visible()

    page.evaluate(f"() => {{ {_CANVAS}.ground.ids = []; deckOf({_CANVAS}).redraw('in full') }}")
    assert page.locator("canvas.ground").is_hidden()
    in_full = pixels()
    park = (np.abs(in_full - [0xD9, 0xE8, 0xCD]).max(axis=2) < 3).mean()
    assert park > 0.02
    assert (np.abs(pictured - in_full).max(axis=2) > 24).mean() < 0.001
