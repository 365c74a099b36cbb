import shutil
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.chromium import CHROMIUM, PAINT_ONLY_WHEN_LOOKED_AT, TIMEOUT_S, chromium, new_page, serving

expect.set_options(timeout=TIMEOUT_S * 1000)


@pytest.fixture(autouse=True)
def own_workspace(workspace, monkeypatch):
    """Widgets store their choices, which must not reach the workspace of whoever runs the tests."""
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH, or its path in STREETPHYS_CHROMIUM")
    with chromium() as opened:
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


@pytest.fixture
def page(browser):
    """A tab that fails its test on a traceback, a script error or a request to any other host."""
    tab, hosts, errors = new_page(browser), set(), []
    tab.add_init_script(PAINT_ONLY_WHEN_LOOKED_AT)
    tab.context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    tab.on("pageerror", errors.append)
    yield tab
    tracebacks = tab.get_by_test_id("stException").all_inner_texts()
    tab.close()
    assert (tracebacks, errors, hosts - {"127.0.0.1", None}) == ([], [], set())
