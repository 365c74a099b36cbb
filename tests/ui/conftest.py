from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.chromium import CHROMIUM, chromium, new_page, serving

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs Chromium on PATH, or its path in STREETPHYS_CHROMIUM")
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def url(browser, tmp_path_factory):
    """A dashboard on an empty workspace, started from a folder outside the checkout."""
    folder = tmp_path_factory.mktemp("dashboard")
    with serving(folder / "workspace", cwd=folder) as address:
        yield address


@pytest.fixture
def page(browser):
    """A tab that fails its test on a traceback, a script error or a request to any other host."""
    tab, hosts, errors = new_page(browser), set(), []
    tab.context.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    tab.on("pageerror", errors.append)
    yield tab
    tracebacks = tab.get_by_test_id("stException").all_inner_texts()
    tab.close()
    assert (tracebacks, errors, hosts - {"127.0.0.1", None}) == ([], [], set())
