import shutil

import pytest

from streetphys_core.workspace.store import Workspace
from tests.workspace.stored import FIXTURES


@pytest.fixture
def filled(tmp_path):
    """A copy of the newest fixture, which has one of everything."""
    return Workspace(shutil.copytree(FIXTURES[-1], tmp_path / "filled"))
