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

CHROMIUM = os.environ.get("STREETPHYS_CHROMIUM") or next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
STREETPHYS = [sys.executable, "-m", "streetphys_core"]
FLAGS = [
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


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
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None, "the dashboard did not start"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield browser
        browser.close()


def new_page(browser):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(60_000)
    return page


def settle(page):
    """Wait until Streamlit has finished running, and stays so."""
    idle = '[data-testid="stApp"][data-test-script-state="notRunning"]'
    for _ in range(2):
        page.wait_for_timeout(350)
        page.wait_for_selector(idle)


def map_pixels(page, index=0):
    """The RGB of a map, without the controls on its top and the legend on its left."""
    box = page.locator('[data-testid="stDeckGlJsonChart"]').nth(index).bounding_box()
    clip = {
        "x": box["x"] + 260,
        "y": box["y"] + 50,
        "width": box["width"] - 270,
        "height": box["height"] - 75,
    }
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")).astype(int)


def wait_for_route(page):
    """The map's pixels, once a route's dark casing and coloured ribbon are among them."""
    page.wait_for_selector('[data-testid="stDeckGlJsonChart"] canvas')
    for _ in range(300):
        pixels = map_pixels(page)
        if (pixels.max(axis=2) < 110).sum() > 300:
            return pixels
        page.wait_for_timeout(100)
    raise AssertionError("no route was drawn on the map")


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


def curve(page, name):
    """The values of the chart's trace whose name starts so, as Plotly has drawn it."""
    find = "name => document.querySelector('.chart')?.data?.find(trace => trace.name?.startsWith(name))?.y"
    return np.array(page.wait_for_function(find, arg=name).json_value(), dtype=float)


def open_page(page, address):
    page.goto(address)
    wait_for_route(page)
    settle(page)
