import gc
import os
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
REAL_DATA = Path(os.environ.get("STREETPHYS_DATA", TESTS.parents[1] / "shared" / "data"))
SLOWEST_FIRST = [
    "ui",
    "test_docs.py",
    "response",
    "cli",
    "analysis",
    "workspace",
    "places",
    "readers",
    "scenarios",
    "recordings",
    "perception",
    "sample",
    "area",
]


def pytest_configure():
    """As in the command: the collector would search the libraries' lasting objects over and over."""
    gc.set_threshold(100_000)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(items):
    """With the quick files last, no worker is left waiting for the others."""
    rank = {name: number for number, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.relative_to(TESTS).parts[0], len(rank)))


def _unskipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[-1]} (--fail-on-skip)"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _unskipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _unskipped((yield), collector.config)


@pytest.fixture(scope="session", autouse=True)
def this_checkout():
    """Processes that a test starts import the code under test, whichever copy is installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(TESTS.parent), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of public recordings and maps, which is not part of the repository."""
    if not REAL_DATA.is_dir():
        pytest.skip("needs the public data folder; set STREETPHYS_DATA (see docs/development.md)")
    return REAL_DATA


@pytest.fixture(scope="session")
def model():
    from streetphys_core.response.model import load_model

    return load_model()


@pytest.fixture(scope="session")
def paper():
    """The shipped model whose effects are paper A's: large, and the same on every street."""
    from streetphys_core.response.model import load_model

    return load_model("paper")


@pytest.fixture
def workspace(tmp_path):
    from streetphys_core.workspace.store import Workspace

    return Workspace(tmp_path / "workspace")


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves a page as `__main__`, which any process spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
