"""Starting the dashboard. Both ways keep it to this machine."""

import os
import re
import signal
import socket
import subprocess
import sys

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from streetphys_core.resources import APP_SCRIPT, DASHBOARD
from tests.chromium import STREETPHYS, TIMEOUT_S, free_port, serving

WAYS = {
    "streetphys app": [*STREETPHYS, "app", "--no-browser", "--port"],
    "streamlit run": [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        APP_SCRIPT,
        "--server.headless=true",
        "--server.port",
    ],
}


@pytest.mark.parametrize("command", WAYS.values(), ids=WAYS)
def test_only_loopback_and_local_host_names_are_served(command, tmp_path):
    port = free_port()

    def open_socket(host):
        address = f"ws://{host}:{port}/_stcore/stream"
        with socket.create_connection(("127.0.0.1", port)) as local, connect(address, sock=local) as opened:
            return opened.response.status_code

    with serving(tmp_path / "workspace", command, cwd=tmp_path, port=port):
        assert open_socket("localhost") == 101
        with pytest.raises(InvalidStatus):
            open_socket("streetphys.invalid")
        with socket.socket() as probe:  # A server on every interface would answer here too.
            probe.settimeout(2)
            assert probe.connect_ex(("127.0.0.2", port)) != 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals and echo")
def test_the_browser_opens_at_the_printed_address_and_an_interrupt_ends_quietly(tmp_path):
    usual = {"BROWSER": "echo opened %s", "STREAMLIT_SERVER_HEADLESS": "false", "HOME": str(tmp_path)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*STREETPHYS, "app"], env=os.environ | usual, **pipes) as server:
        try:
            said = (line.split()[-1] for line in server.stdout if "http://" in line)
            printed, opened = next(said), next(said)
            server.send_signal(signal.SIGINT)
            errors = server.communicate(timeout=TIMEOUT_S)[1]
        finally:
            server.kill()
    assert opened == printed
    assert (server.returncode, "Traceback" in errors) == (0, False)


def test_the_designers_pages_load_no_library_for_training_or_statistics():
    scripts = [
        APP_SCRIPT,
        *(DASHBOARD / "pages" / f"{name}.py" for name in ("Route", "Scenarios", "Plan", "Area")),
    ]
    text = "".join(script.read_text("utf-8") for script in scripts)
    modules = ", ".join(re.findall(r"^from (\S+) import", text, re.MULTILINE))
    code = f"import sys, {modules}; print({{'torch', 'sklearn', 'scipy.stats'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
