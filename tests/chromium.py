"""A dashboard on loopback and a headless Chromium to drive it, for the tests and the benchmarks."""

import io
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

CHROMIUM = os.environ.get("STREETPHYS_CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
STREETPHYS = [sys.executable, "-m", "streetphys_core"]
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-gpu-compositing",  # Only the maps need the emulated graphics card, which halves its work.
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TIMEOUT_S = 120
LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 844}

_IDLE_AFTER_A_FRAME = """async () => {
    await new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn, 30)));
    return !!document.querySelector('[data-testid="stApp"][data-test-script-state="notRunning"]');
}"""
_LAYERS_LOADED = """canvas => {
    const deck = window.deckOf?.(canvas);
    const layers = deck?.isInitialized ? deck.props.layers : [];
    return layers.length && layers.every(layer => layer.isLoaded) && !deck.layerManager.needsUpdate();
}"""

# Painting maps in software is half of a browser test's time. Picking paints off the screen, and stays on.
PAINT_ONLY_WHEN_LOOKED_AT = """
for (const name of ["drawArrays", "drawElements", "drawArraysInstanced", "drawElementsInstanced"]) {
    const draw = WebGL2RenderingContext.prototype[name];
    WebGL2RenderingContext.prototype[name] = function (...given) {
        if (window.looking || this.getParameter(this.FRAMEBUFFER_BINDING)) draw.apply(this, given);
    };
}"""
_LOOK = """(map, looking) => {
    window.looking = looking;
    const canvas = map.querySelector("canvas");
    if (looking && canvas?.ground) canvas.ground.pictured = null;  // It was taken while nothing was painted.
    if (looking && canvas) window.deckOf?.(canvas)?.redraw("looked at");
}"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(workspace, command=(*STREETPHYS, "app", "--no-browser", "--port"), *, cwd=None, port=None):
    """Run `command PORT` on a workspace and give its address once it listens."""
    port = port or free_port()
    environment = os.environ | {"STREETPHYS_WORKSPACE": str(workspace)}
    server = subprocess.Popen([*command, str(port)], env=environment, cwd=cwd, stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: listens(port) or server.poll() is not None, "the dashboard")
        assert server.poll() is None, "the dashboard did not start"
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium(*flags):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=[*FLAGS, *flags])
        yield browser
        browser.close()


class Traffic:
    """Whether a page has asked its server for a run or a file, and has not had it yet."""

    def __init__(self, page):
        self.running, self.requests = False, set()
        page.on("websocket", self._connected)
        page.on("request", self._requested)
        for ended in ("requestfinished", "requestfailed"):
            page.on(ended, lambda request: self.requests.discard(request))

    def _requested(self, request):
        if request.is_navigation_request():
            self.requests.clear()
        elif request.resource_type in {"fetch", "xhr", "script"} and request.url.startswith("http"):
            self.requests.add(request)

    def _connected(self, connection):
        self.running = True
        connection.on("framesent", self._sent)
        connection.on("framereceived", self._received)

    def _sent(self, raw):
        self.running |= BackMsg.FromString(raw).HasField("rerun_script")

    def _received(self, raw):
        message = ForwardMsg.FromString(raw)
        if message.HasField("script_finished"):
            self.running = message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN


def new_page(browser, *, phone=False):
    """The only tab of a new profile, which has nothing cached."""
    return watched(browser.new_page(viewport=PHONE if phone else LAPTOP, is_mobile=phone))


def watched(page):
    """The tab, ready for `settle`."""
    page.set_default_timeout(TIMEOUT_S * 1000)
    page.traffic = Traffic(page)
    return page


def wait_until(holds, what, *, pause=time.sleep):
    """Look again and again. With a page open, `pause` must be the page's, so that its events arrive."""
    deadline = time.monotonic() + TIMEOUT_S
    while not holds():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        pause(0.05)


def wait_on_page(page, holds, what):
    wait_until(holds, what, pause=lambda seconds: page.wait_for_timeout(1000 * seconds))


def settle(page):
    """Wait until every run and file that the page has asked for has arrived and is drawn."""

    def at_rest():
        return page.evaluate(_IDLE_AFTER_A_FRAME) and not (page.traffic.running or page.traffic.requests)

    # What arrives in one frame can ask for more in the next.
    wait_on_page(page, lambda: at_rest() and at_rest(), "the page to come to rest")


def loaded_map(page):
    """The last map's canvas, when its layers have their data."""
    settle(page)
    canvas = page.get_by_test_id("stDeckGlJsonChart").last.locator("canvas").first.element_handle()
    page.wait_for_function(_LAYERS_LOADED, arg=canvas)
    return canvas


def click_map(page, x, y, *, hold_ms=0):
    """Click the last map once, at pixels from its corner."""
    loaded_map(page).click(position={"x": x, "y": y}, delay=hold_ms)


def map_pixels(page, index=0):
    """The RGB of a map, without the controls on its top and the legend on its left."""
    shown = page.get_by_test_id("stDeckGlJsonChart").nth(index)
    box = shown.bounding_box()
    clip = {
        "x": box["x"] + 260,
        "y": box["y"] + 50,
        "width": box["width"] - 270,
        "height": box["height"] - 75,
    }
    shown.evaluate(_LOOK, True)
    picture = page.screenshot(clip=clip)
    shown.evaluate(_LOOK, False)
    return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB")).astype(int)


def wait_for_route(page):
    """The map's pixels, once a route's dark casing and coloured ribbon are among them."""
    page.wait_for_selector('[data-testid="stDeckGlJsonChart"] canvas')
    wait_on_page(page, lambda: (map_pixels(page).max(axis=2) < 110).sum() > 300, "a route on the map")
    return map_pixels(page)


def button(page, name):
    return page.get_by_role("button", name=re.compile(rf"(^|\s){re.escape(name)}($|\s)")).last


def choose(page, label, option):
    page.get_by_role("combobox", name=label).last.click()
    page.get_by_role("option", name=option).first.click()
    settle(page)


def upload(page, path, index=0):
    page.locator('[role="dialog"] input[type="file"]').nth(index).set_input_files(path)
    settle(page)


def add_route(page, path):
    button(page, "Add a route").click()
    upload(page, path)
    button(page, "Show this route").click()
    page.get_by_role("dialog").wait_for(state="detached")
    settle(page)


def download_report(page):
    button(page, "Report").click()
    with page.expect_download() as download:
        button(page, "Download the report").click()
    dialog = page.get_by_role("dialog").filter(has_text="What goes in the report?")
    dialog.get_by_role("button", name="Close").click()
    dialog.wait_for(state="detached")
    return download.value


def curve(page, name):
    """The values of the chart's trace whose name starts so, as Plotly has drawn it."""
    find = "name => document.querySelector('.chart')?.data?.find(trace => trace.name?.startsWith(name))?.y"
    return np.array(page.wait_for_function(find, arg=name).json_value(), dtype=float)


def open_page(page, address, *, look=True):
    """A first look at a map compiles its shaders, for seconds. Spare it where another test has the same."""
    page.goto(address)
    (wait_for_route if look else loaded_map)(page)
    settle(page)
