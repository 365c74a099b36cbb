"""How fast a slider answers in Chromium, beside a bare Streamlit fragment: python -m benchmarks.pages"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from streetphys_core.resources import DASHBOARD
from tests.chromium import chromium, new_page, serving, settle

ROUNDS, MOVES = 3, 8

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


def main():
    bare = Path(__file__).with_name("bare_fragment.py")
    streamlit = [sys.executable, "-m", "streamlit", "run", bare, "--server.headless=true", "--server.port"]
    with (
        tempfile.TemporaryDirectory() as workspace,
        serving(workspace) as ours,
        serving(workspace, streamlit, cwd=DASHBOARD) as theirs,
        chromium() as browser,
    ):
        times = {f"{ours}/Scenarios": [], theirs: []}
        for _ in range(ROUNDS):
            for url, taken in times.items():
                taken += time_moves(browser, url)
    for index, origin in enumerate(("key press", "message to the server")):
        mine, least = (statistics.median(move[index] for move in taken) for taken in times.values())
        print(f"From {origin} to redraw: {mine:.0f} ms, bare {least:.0f} ms, ratio {mine / least:.2f}")


if __name__ == "__main__":
    main()
