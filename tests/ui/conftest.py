import shutil
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.components.v2.component_manager import BidiComponentManager

from tests.chromium import CHROMIUM, LAPTOP, PAINT_ONLY_WHEN_LOOKED_AT, TIMEOUT_S, chromium, serving, watched

expect.set_options(timeout=TIMEOUT_S * 1000)

# A spinner or a pulsing placeholder is painted 60 times a second for as long as the server works.
NO_ANIMATIONS = """{
    const still = new CSSStyleSheet();
    still.replaceSync("*, ::before, ::after { animation-duration: 0s !important }");
    document.adoptedStyleSheets.push(still);
}"""


@pytest.fixture(autouse=True)
def own_workspace(workspace, monkeypatch):
    """Widgets store their choices, which must not reach the workspace of whoever runs the tests."""
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))


@pytest.fixture(autouse=True)
def no_search_for_components(monkeypatch):
    """Each AppTest would read every installed package's metadata for components. Ours come in no package."""
    monkeypatch.setattr(BidiComponentManager, "discover_and_register_components", lambda self, **_: None)


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH, or its path in STREETPHYS_CHROMIUM")
    with chromium("--process-per-site") as opened:
        yield opened


@pytest.fixture(scope="session")
def dashboard_on(browser, tmp_path_factory):
    """`with dashboard_on(workspace) as url`: one dashboard for all tests, started outside the checkout."""
    folder = tmp_path_factory.mktemp("dashboard")
    pointer = folder / "in-use.txt"
    pointer.write_text(str(folder / "workspace"), "utf-8")

    @contextmanager
    def on(workspace):
        before = pointer.read_text("utf-8")
        pointer.write_text(str(workspace), "utf-8")
        try:
            yield address
        finally:
            pointer.write_text(before, "utf-8")

    command = [sys.executable, "-m", "tests.ui.dashboard", pointer]
    with serving(folder / "workspace", command, cwd=folder) as address:
        yield on


@pytest.fixture(scope="module")
def module_workspace(tmp_path_factory):
    return tmp_path_factory.mktemp("module") / "workspace"


@pytest.fixture
def url(dashboard_on, module_workspace):
    """The dashboard on the module's workspace, without the choices and dropped files of an earlier test."""
    (module_workspace / "choices.json").unlink(missing_ok=True)
    shutil.rmtree(module_workspace / "dropped", ignore_errors=True)
    with dashboard_on(module_workspace) as address:
        yield address


@pytest.fixture(scope="session")
def window(browser, dashboard_on, tmp_path_factory):
    """Its first tab keeps alive the process that all tabs on loopback share, and so the compiled scripts."""
    with browser.new_context(viewport=LAPTOP) as shared:
        with dashboard_on(tmp_path_factory.mktemp("unused")) as address:
            shared.new_page().goto(f"{address}/_stcore/health")
        shared.add_init_script(PAINT_ONLY_WHEN_LOOKED_AT + NO_ANIMATIONS)
        yield shared


@pytest.fixture
def page(window):
    """A tab that fails its test on a traceback, a script error or a request to any other host."""
    tab, hosts, errors = watched(window.new_page()), set(), []

    def requested(request):
        hosts.add(urlsplit(request.url).hostname)

    window.on("request", requested)
    tab.on("pageerror", errors.append)
    yield tab
    tracebacks = tab.get_by_test_id("stException").all_inner_texts()
    tab.close()
    window.remove_listener("request", requested)
    window.clear_cookies()
    assert (tracebacks, errors, hosts - {"127.0.0.1", None}) == ([], [], set())
