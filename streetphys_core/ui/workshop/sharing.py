"""Starting and stopping the guests' process."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from streetphys_core.errors import InputError
from streetphys_core.resources import DASHBOARD
from streetphys_core.workshop.network import LOOPBACK, local_addresses
from streetphys_core.workshop.room import Room
from streetphys_core.workshop.snapshot import Snapshot, save_snapshot


@dataclass(frozen=True)
class Sharing:
    link: str
    process: subprocess.Popen[bytes]

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def stop(self) -> None:
        with self.process:  # Leaving the block closes its pipes and waits for it.
            self.process.kill()


def start_sharing(snapshot: Snapshot, room: Room, address: str) -> Sharing:
    """Serve the guests' app on one of this machine's addresses, under a new secret of 128 bits."""
    if address != LOOPBACK and address not in local_addresses():
        raise InputError(f"This machine no longer has the address {address}. Choose the network again.")
    secret = secrets.token_hex(16)
    with tempfile.TemporaryDirectory() as folder:
        save_snapshot(snapshot, Path(folder))
        process = subprocess.Popen(
            [sys.executable, "-m", "streetphys_core.ui.workshop.guest"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=DASHBOARD,  # For the theme and the privacy settings in .streamlit/.
            env={name: value for name, value in os.environ.items() if not name.startswith("STREETPHYS_")}
            | {"OMP_NUM_THREADS": "1"},
        )
        assert process.stdin is not None
        assert process.stdout is not None
        # Not on the command line, which other accounts on the machine can read.
        order = {"snapshot": folder, "room": str(room.path.resolve()), "address": address, "secret": secret}
        process.stdin.write(json.dumps(order).encode() + b"\n")
        port = process.stdout.readline().decode().strip()
    sharing = Sharing(f"http://{address}:{port}/{secret}/", process)
    if not port.isdigit():
        sharing.stop()
        raise InputError(f"The guests' app did not start on {address}. The terminal gives the cause.")
    return sharing
