"""What is done to draw maps sooner leaves them looking the same."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from streetphys_core.workspace.kinds import remember
from tests.chromium import map_pixels, new_page, settle, wait_for_route, wait_on_page

_CANVAS = "document.querySelector('.stDeckGlJsonChart canvas')"


def on_screen(page):
    picture = page.screenshot(clip=page.get_by_test_id("stDeckGlJsonChart").bounding_box())
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)


def share_of_park(pixels):
    return (np.abs(pixels - [0xD9, 0xE8, 0xCD]).max(axis=2) < 3).mean()


def test_home_draws_its_route_and_ground_on_the_canvas_that_was_blank(page, dashboard_on, workspace):
    held, released = [], False

    def hold_back_the_route(socket):
        def arrived(message):
            if not released and (held or b"click-0" in message):
                held.append((socket, message))
            else:
                socket.send(message)

        socket.connect_to_server().on_message(arrived)

    page.route_web_socket("**/stream", hold_back_the_route)
    with dashboard_on(workspace.root) as url:
        page.goto(url)
        page.wait_for_function(f"{_CANVAS}?.width > 300")
        page.evaluate(f"() => {{ window.blank = {_CANVAS} }}")
        wait_on_page(page, lambda: held, "the route")
        while held:
            socket, message = held[0]
            socket.send(message)
            del held[0]
        released = True
        wait_for_route(page)
        wait_on_page(page, lambda: share_of_park(map_pixels(page)) > 0.02, "the ground")
        assert page.evaluate(f"{_CANVAS} === blank")


def test_after_a_pan_the_pictured_ground_looks_as_if_it_were_painted(page, url):
    page.add_init_script("window.looking = true")
    page.goto(f"{url}/Route")
    page.wait_for_function(f"{_CANVAS}?.ground?.pictured")
    settle(page)
    page.mouse.move(400, 450)
    page.mouse.down()
    page.evaluate(f"() => {{ window.before = {_CANVAS}.ground.pictured[0] }}")
    page.mouse.move(340, 420, steps=2)
    page.wait_for_function(f"({_CANVAS}.ground.pictured?.[0] ?? before) != before")
    pictured = on_screen(page)
    assert page.locator("canvas.ground").is_visible()

    page.evaluate(f"() => {{ {_CANVAS}.ground.ids = []; deckOf({_CANVAS}).redraw('in full') }}")
    assert page.locator("canvas.ground").is_hidden()
    in_full = on_screen(page)
    assert share_of_park(in_full) > 0.02
    assert (np.abs(pictured - in_full).max(axis=2) > 24).mean() < 0.001

    # The dot at the route's start lies over the ribbon, and must not hide the ribbon's tooltip.
    start = f"deckOf({_CANVAS}).props.layers.find(one => one.id == 'position').props.data[0].path[0]"
    x, y = page.evaluate(f"deckOf({_CANVAS}).getViewports()[0].project({start})")
    page.mouse.up()
    page.get_by_test_id("stDeckGlJsonChart").hover(position={"x": x, "y": y})
    expect(page.locator(".deck-tooltip")).to_contain_text("predicted")


def test_ground_that_arrives_between_two_slow_frames_is_not_pictured_blank(page, url):
    held = []
    page.add_init_script("window.looking = true")
    page.route("**/media/*.json", lambda route: held.append(route))
    page.goto(f"{url}/Route")
    page.wait_for_function(f"{_CANVAS}?.ground")
    wait_on_page(page, lambda: len(held) == page.evaluate(f"{_CANVAS}.ground.ids.length"), "the requests")

    page.evaluate(f"""() => {{
        window.deck = deckOf({_CANVAS});
        deck.animationLoop.stop();
        const later = window.setTimeout;
        window.setTimeout = (act) => {{ window.atRest = act }};
        deck.redraw("the last frame with no ground");
        window.setTimeout = later;
    }}""")
    for route in held:
        route.continue_()
    page.wait_for_function("deck.layerManager.getLayers().every(layer => layer.isLoaded)")
    page.evaluate("() => { atRest(); deck.animationLoop.start() }")

    settle(page)
    page.wait_for_function(f"{_CANVAS}.ground.pictured")
    assert share_of_park(on_screen(page)) > 0.02


def test_pictured_buildings_stand_on_the_online_basemap(browser, dashboard_on, workspace):
    page = new_page(browser)  # The `page` fixture allows no other host, even one that is stood in for.
    blue = {"id": "blue", "type": "background", "paint": {"background-color": "#0000ff"}}
    page.route(
        "https://tiles.openfreemap.org/**",
        lambda route: route.fulfill(json={"version": 8, "sources": {}, "layers": [blue]}),
    )
    remember(workspace, online_basemap=True)
    with dashboard_on(workspace.root) as url:
        page.goto(f"{url}/Route")
        page.get_by_text("3D", exact=True).click()
        page.wait_for_function(f"{_CANVAS}?.ground?.pictured?.includes('buildings-3d')")

        def share_of_basemap():
            return (on_screen(page) == [0, 0, 255]).all(axis=2).mean()

        wait_on_page(page, lambda: share_of_basemap() > 0.1, "the basemap")
        assert page.locator("canvas.ground").is_visible()
        assert share_of_basemap() < 0.7
        page.close()


def test_another_route_is_drawn_on_the_same_canvas_with_its_own_camera_and_ground(page, url):
    page.add_init_script("window.looking = true")

    def at_rest():
        page.wait_for_function(f"{_CANVAS}?.ground?.pictured")
        settle(page)
        return on_screen(page)

    page.goto(f"{url}/Route")
    first = at_rest()
    page.evaluate(f"() => {{ window.canvas = {_CANVAS}; window.before = canvas.ground.pictured[0] }}")
    page.get_by_role("combobox", name="Route").last.click()
    page.get_by_role("option", name="Old Church Park").click()
    page.wait_for_function(f"({_CANVAS}?.ground?.pictured?.[0] ?? before) != before")
    switched = at_rest()
    assert page.evaluate(f"{_CANVAS} === canvas")

    page.reload()
    afresh = at_rest()
    assert (np.abs(switched - first).max(axis=2) > 24).mean() > 0.05
    assert (np.abs(switched - afresh).max(axis=2) > 24).mean() < 0.001
