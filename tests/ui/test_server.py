"""Both ways of starting keep the dashboard to this machine."""

import socket
import sys

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from streetphys_core.resources import APP_SCRIPT
from tests.chromium import STREETPHYS, free_port, serving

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
