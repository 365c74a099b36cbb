"""The guests' process. It is told where a snapshot and a room are, and nothing else of the workspace.

`sharing.start_sharing` writes one line of JSON to it, and it answers with its port. It ends when its input
closes, which the system sees to however the host ends.
"""

import json
import os
import socket
import sys
from functools import partial
from pathlib import Path
from threading import Thread

import streamlit as st
import uvicorn
from starlette.middleware.gzip import GZipMiddleware
from streamlit.web.bootstrap import load_config_options

from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.ui.page import stay_local
from streetphys_core.ui.workshop.door import Door
from streetphys_core.ui.workshop.phone import show_phone
from streetphys_core.ui.workshop.widgets import Scene
from streetphys_core.workshop.room import Room
from streetphys_core.workshop.snapshot import load_snapshot

_MAX_MESSAGE_BYTES = 100_000


def serve_guests(snapshot: str, room: str, address: str, secret: str) -> None:
    stay_local()
    scene = Scene("shared", load_snapshot(Path(snapshot)))
    scene.snapshot.compare(Scenario())  # So that the first guest does not wait for it.
    listener = socket.create_server((address, 0))
    port = listener.getsockname()[1]
    app = st.App(partial(show_phone, scene, Room(Path(room))))
    load_config_options(
        {
            "server.address": address,
            "server.port": port,
            "server.allowedHosts": [address],
            "server.baseUrlPath": secret,
            "server.headless": True,
            "server.disconnectedSessionTTL": 3600,  # A phone that sleeps keeps its sliders.
            "client.showErrorDetails": "none",
            "runner.fastReruns": False,  # A second tap must not cut short the run that saves the first.
        }
    )
    # Streamlit sends its scripts uncompressed, which suits loopback but not a room's Wi-Fi.
    door = Door(GZipMiddleware(app, compresslevel=3), secret)
    config = uvicorn.Config(door, log_level="error", server_header=False, ws_max_size=_MAX_MESSAGE_BYTES)
    print(port, flush=True)
    uvicorn.Server(config).run([listener])


def _end_with_host() -> None:
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    order = json.loads(sys.stdin.readline())
    Thread(target=_end_with_host, daemon=True).start()
    serve_guests(**order)
