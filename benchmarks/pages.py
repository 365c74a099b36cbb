"""How long a user waits in Chromium: from the command to the first map, and from a slider to the redraw."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from streetphys_core.resources import DASHBOARD
from tests.chromium import STREETPHYS, TIMEOUT_S, chromium, free_port, new_page, serving, settle

MOVES = 8

# Notes when the page last sent a message and last drew with WebGL.
WATCH = """
function watch(owner, name, note) {
  const original = owner[name];
  owner[name] = function (...rest) { note(this); return original.apply(this, rest); };
}
watch(WebSocket.prototype, "send", () => { window.sentAt ??= performance.now(); });
watch(WebGL2RenderingContext.prototype, "drawElementsInstanced", (gl) => { window.drawnOn = gl; });
window.finishFrame = (gl = drawnOn) =>
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
addEventListener("keydown", () => { window.pressedAt = performance.now(); }, true);
"""
# A move is over when the chart holds new values and the map's new frame is complete.
EXPECT = """() => {
  const traces = () => document.querySelector(".js-plotly-plot")?._fullData;
  const values = () => String(traces()?.find((trace) => trace.name == "After")?.y);
  const old = values();
  window.sentAt = window.drawnOn = window.took = undefined;
  (function poll() {
    if (!window.drawnOn || [old, "undefined"].includes(values())) return requestAnimationFrame(poll);
    requestAnimationFrame(() => setTimeout(() => {
      finishFrame();
      window.took = [performance.now() - window.pressedAt, performance.now() - window.sentAt];
    }));
  })();
}"""
# The first map is there when a frame is complete that had all of its ground, and the route in view.
WATCH_FIRST_MAP = """
watch(WebGL2RenderingContext.prototype, "drawElementsInstanced", ({ canvas }) => {
  let deck, fiber = canvas[Object.keys(canvas).find((name) => name.startsWith("__reactFiber"))];
  for (; fiber && !deck; fiber = fiber.return) {
    for (let hook = fiber.memoizedState; hook; hook = hook.next) deck ??= hook.memoizedState?.current?.deck;
  }
  const [layers, [view]] = [deck.layerManager.getLayers(), deck.getViewports()];
  const ribbon = layers.find(({ id }) => id.startsWith("click"));
  if (!ribbon || !layers.every((layer) => layer.isLoaded) || deck.layerManager.needsUpdate()) return;
  const [x, y] = view.project(ribbon.props.data[0].path[0]);
  window.whole ||= view.containsPixel({ x, y });
});
"""
PAINTED = "() => window.whole && (finishFrame(), true)"


def time_start(checkout, workspace):
    """The seconds from the command to its address, and to Home's map in a browser that has cached nothing."""
    places = {"PYTHONPATH": str(checkout), "STREETPHYS_WORKSPACE": str(workspace)}
    port = free_port()
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.add_init_script(WATCH + WATCH_FIRST_MAP)
        start = time.perf_counter()
        with subprocess.Popen(
            [*STREETPHYS, "app", "--no-browser", "--port", str(port)],
            env=os.environ | places,
            cwd=checkout,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server:
            try:
                next(line for line in server.stdout if "URL: http" in line)
                address_s = time.perf_counter() - start
                page.goto(f"http://127.0.0.1:{port}")
                page.wait_for_function(PAINTED, polling=25, timeout=1000 * TIMEOUT_S)
                return address_s, time.perf_counter() - start
            finally:
                server.kill()


def compare_starts(checkouts, rounds):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    times = {(checkout, when): [] for checkout in checkouts for when in ("First", "Later")}
    for checkout in checkouts:
        subprocess.run([sys.executable, "-m", "compileall", "-q", checkout / "streetphys_core"], check=True)
    for _ in range(rounds):
        for checkout in checkouts:
            with tempfile.TemporaryDirectory() as workspace:
                for when in ("First", "Later"):
                    times[checkout, when].append(time_start(checkout, workspace))
    for (checkout, when), taken in times.items():
        address_s, map_s = map(statistics.median, zip(*taken, strict=True))
        print(f"{when} start of {checkout}: address after {address_s:.1f} s, painted map after {map_s:.1f} s")


def open_tab(browser, url, script=""):
    page = new_page(browser)
    page.add_init_script(WATCH + script)
    start = time.perf_counter()
    page.goto(url)
    return page, start


def move_slider(page):
    """The milliseconds to the redraw, from the key press and from the message to the server."""
    page.evaluate(EXPECT)
    page.get_by_role("slider", name="Greenery").press("ArrowRight")
    return page.wait_for_function("window.took").json_value()


def time_moves(browser, url):
    page, _ = open_tab(browser, url)
    page.wait_for_selector(".js-plotly-plot")
    page.wait_for_timeout(3000)
    times = []
    for _ in range(MOVES + 1):
        times.append(move_slider(page))
        settle(page)
    page.close()
    return times[1:]


def compare_sliders(rounds):
    bare = Path(__file__).with_name("bare_fragment.py")
    streamlit = [sys.executable, "-m", "streamlit", "run", bare, "--server.headless=true", "--server.port"]
    times = [], []
    for _ in range(rounds):  # Each has a new workspace, since a draft keeps the slider where it was left.
        with (
            tempfile.TemporaryDirectory() as workspace,
            serving(workspace) as ours,
            serving(workspace, streamlit, cwd=DASHBOARD) as theirs,
            chromium() as browser,
        ):
            for url, taken in zip((f"{ours}/Scenarios", theirs), times, strict=True):
                taken.extend(time_moves(browser, url))
    for index, origin in enumerate(("key press", "message to the server")):
        mine, least = (statistics.median(move[index] for move in taken) for taken in times)
        print(f"From {origin} to redraw: {mine:.0f} ms, bare {least:.0f} ms, ratio {mine / least:.2f}")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pages", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["start", "slider"], help="by default both")
    parser.add_argument("--beside", type=Path, metavar="CHECKOUT", help="start this one too")
    parser.add_argument("--rounds", type=int, default=3)
    chosen = parser.parse_args()
    if chosen.part != "slider":
        compare_starts([DASHBOARD, *([chosen.beside.resolve()] if chosen.beside else [])], chosen.rounds)
    if chosen.part != "start":
        compare_sliders(chosen.rounds)


if __name__ == "__main__":
    main()
