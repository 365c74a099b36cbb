"""What `./run` asks of pip on each kind of machine. Python is a stub, so nothing is installed."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="./run is not for Windows")

ROOT = Path(__file__).parents[2]
REST = ["-m pip install --quiet -r requirements.txt -e .", "-m streetphys_core app"]


def run(folder, *, system="Linux", card=False, reachable=True):
    """What it printed, and each call of Python."""
    for name in ("run", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, folder)
    stubs = {
        "python": f'echo "$*" >> calls; case "$*" in *--index-url*) exit {int(not reachable)};; esac',
        "uname": f"echo {system}",
        "nvidia-smi": f"exit {int(not card)}",
    }
    (programs := folder / ".venv" / "bin").mkdir(parents=True, exist_ok=True)
    for name, body in stubs.items():
        (programs / name).write_text(f"#!/bin/sh\n{body}\n")
        (programs / name).chmod(0o755)
    (folder / "calls").write_text("")
    environment = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    said = subprocess.check_output(["bash", folder / "run"], env=environment, text=True)
    return said, (folder / "calls").read_text().splitlines()


@pytest.mark.parametrize("reachable", [True, False])
def test_linux_with_no_card_asks_once_for_the_pinned_cpu_build_and_goes_on(tmp_path, reachable):
    said, (first, *rest) = run(tmp_path, reachable=reachable)
    assert re.search(r"--index-url \S+/whl/cpu torch==[\d.]+$", first)
    assert rest == REST
    assert ("several GB" in said) != reachable
    assert run(tmp_path) == ("", REST[1:])


@pytest.mark.parametrize("machine", [{"card": True}, {"system": "Darwin"}])
def test_other_machines_take_the_default_build(tmp_path, machine):
    assert run(tmp_path, **machine)[1] == REST
