import os
import sys
from pathlib import Path

import pytest

REAL_DATA = Path(os.environ.get("STREETPHYS_DATA", Path(__file__).parents[2] / "shared" / "data"))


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


@pytest.fixture
def workspace(tmp_path):
    from streetphys_core.workspace.store import Workspace

    return Workspace(tmp_path / "workspace")


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit's AppTest leaves a page as `__main__`, which any process spawned later would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
