"""The workshop that the host has open, and letting guests reach it."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address
from pathlib import Path
from threading import Lock

import psutil
import streamlit as st

from streetphys_core.errors import InputError
from streetphys_core.resources import DASHBOARD
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.ui.draft import named_places, place_of
from streetphys_core.ui.page import explained, plain, quiet, stopping
from streetphys_core.ui.route_picker import current_route, saved_routes, show_route_list
from streetphys_core.ui.street import Outlook, open_outlook
from streetphys_core.ui.uploads import offer_route_map
from streetphys_core.ui.workshop.widgets import Scene
from streetphys_core.views.panels import link_html
from streetphys_core.workshop.room import Room
from streetphys_core.workshop.snapshot import Snapshot, save_snapshot, take_snapshot
from streetphys_core.workspace.kinds import SavedRoute, Settings
from streetphys_core.workspace.models import ModelChoice, model_in_use
from streetphys_core.workspace.store import Workspace, new_id
from streetphys_core.workspace.workshops import map_at_hand, prepare_offline, route_room

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Sharing:
    link: str
    process: subprocess.Popen[bytes]

    def stop(self) -> None:
        with self.process:  # Leaving the block closes its pipes and waits for it.
            self.process.kill()


@dataclass(frozen=True, eq=False)
class Workshop:
    workspace: Workspace
    outlook: Outlook
    scene: Scene
    room: Room


@dataclass
class _Host:
    """One for all tabs, so that sharing outlives a reload and can be stopped from any of them."""

    workshop: Workshop | None = None
    _sharing: Sharing | None = None
    _lock: Lock = field(default_factory=Lock)

    @property
    def link(self) -> str | None:
        """None unless guests can reach the workshop."""
        sharing = self._sharing
        return sharing.link if sharing and sharing.process.poll() is None else None

    def share(self, workshop: Workshop, address: str) -> None:
        with self._lock:
            if self.link is None:
                self._sharing = start_sharing(workshop.scene.snapshot, workshop.room, address)
                self.workshop = workshop

    def stop(self) -> None:
        with self._lock:
            if self._sharing:
                self._sharing.stop()
            self._sharing = self.workshop = None


@st.cache_resource(show_spinner=False, on_release=_Host.stop)
def the_host(workspace: Workspace) -> _Host:
    return _Host()


def pick_workshop(workspace: Workspace) -> Workshop:
    """The route picker. While guests are in, the projector keeps to their route and model."""
    routes, host = saved_routes(workspace), the_host(workspace)
    if host.workshop and (host.link is None or host.workshop.outlook.route.id not in routes):
        host.stop()
        st.toast("Sharing has ended. Invite the room again for a new link.")
    shared = host.workshop
    route = routes[shared.outlook.route.id] if shared else current_route(workspace, routes)
    show_route_list(workspace, routes, route, key="workshop-route", disabled=shared is not None)
    with stopping():
        return shared or _workshop(workspace, route, model_in_use(workspace), workspace.load(Settings).risk)


@st.cache_resource(max_entries=4, show_spinner=False)
def _workshop(workspace: Workspace, route: SavedRoute, model: ModelChoice, rule: RiskRule) -> Workshop:
    """`model` is the one that `open_street` will use. It is here to key the cache."""
    outlook = open_outlook(workspace, route, reverse=False, levels={})
    zones = outlook.zones(outlook.model.targets[0], Settings(risk=rule))
    places = [(place_of(outlook, zone.origin) or "Risk zone", zone.origin) for zone in zones]
    places += named_places(outlook)
    snapshot = take_snapshot(outlook.street, outlook.model, places=places, map_files=outlook.backdrop.files)
    return Workshop(workspace, outlook, Scene(new_id(), snapshot), route_room(workspace, route))


def offer_sharing(workshop: Workshop) -> None:
    shared = the_host(workshop.workspace).link is not None
    label, icon = ("Sharing: show the code", "qr_code_2") if shared else ("Invite the room", "group_add")
    pressed = st.button(label, icon=f":material/{icon}:", type="primary" if shared else "secondary")
    if pressed or st.session_state.pop("just-shared", False):
        (_link_dialog if shared else _invite_dialog)(workshop)


@st.dialog("Invite the room", width="medium")
def _invite_dialog(workshop: Workshop) -> None:
    st.markdown(
        "Anyone on the network who has the link **gets** this route's line on the map, its greenery and "
        "sound, the model's predictions, and the photos that you put under Photos.\n\n"
        "They **do not get** recorded physiology, dates or times, walkers' names, your other routes or any "
        "other page. The link is not encrypted, so use a network that you trust, such as your own hotspot."
    )
    addresses = local_addresses()
    names = {address: f"{name} ({address})" for address, name in addresses.items()}
    names[LOOPBACK] = "This machine only, to rehearse"
    likely = likely_address(addresses)
    address = st.radio(
        "The network that the phones are on",
        list(names),
        None if likely is None else list(names).index(likely),
        lambda choice: plain(names[choice]),
    )
    if not addresses:
        quiet(
            "This machine is on no network. Join the room's Wi-Fi or a phone's hotspot; it needs no internet."
        )
    if st.button("Start sharing", type="primary", disabled=address is None) and address:
        with explained(), st.spinner("Starting the guests' app…"):
            the_host(workshop.workspace).share(workshop, address)
            st.session_state["just-shared"] = True
            st.rerun()


@st.dialog("Scan this with your phone's camera", width="medium")
def _link_dialog(workshop: Workshop) -> None:
    host = the_host(workshop.workspace)
    if (link := host.link) is None:
        st.rerun()
    st.html(link_html(link))
    with st.container(horizontal=True, vertical_alignment="center"):
        quiet(
            "Phones must be on the same Wi-Fi as this machine. Stopping ends the link and keeps the answers."
        )
        if st.button("Stop sharing", icon=":material/stop_circle:"):
            host.stop()
            st.rerun()


def offer_offline(workshop: Workshop) -> None:
    if st.button("Prepare for offline", icon=":material/cloud_download:"):
        _offline_dialog(workshop)


@st.dialog("Prepare for offline", width="medium", on_dismiss="rerun")
def _offline_dialog(workshop: Workshop) -> None:
    workspace, opened = workshop.workspace, workshop.outlook.route
    route = next((one for one in workspace.all(SavedRoute) if one.id == opened.id), opened)
    with explained():
        if map_at_hand(workspace, route) is None:
            st.write("This route has no map on this machine.")
            if offer_route_map(workspace, route):
                st.rerun(scope="fragment")
    st.write(
        "This checks all that the day needs, fetches the image networks (900 MB) if they are "
        "missing, and turns the online basemap off."
    )
    if not st.button("Check and fetch", type="primary"):
        return
    checklist, ready = st.container(), True
    with st.spinner(
        "Checking. With no internet, the download takes up to a minute to give up…", show_time=True
    ):
        for check in prepare_offline(workspace, route):
            sign = ":green[:material/check_circle:]" if check.ready else ":orange[:material/warning:]"
            checklist.markdown(f"{sign} **{check.need}.** {plain(check.detail)}")
            ready &= check.ready
    if ready:
        st.success("All is ready. The day needs no internet.")
    else:
        st.info(
            "The sliders, phones, votes and report need only the model. The networks are for scoring photos "
            "on the City page. With no map, the route lies on a blank ground and its street is assumed."
        )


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


def local_addresses() -> dict[str, str]:
    """Each connected IPv4 address with its interface's name, private ones first. It sends no packet."""
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    found = {
        IPv4Address(one.address): name
        for name, addresses in psutil.net_if_addrs().items()
        for one in addresses
        if name in up and one.family == socket.AF_INET
    }
    usable = [address for address in found if not (address.is_loopback or address.is_link_local)]
    return {str(address): found[address] for address in sorted(usable, key=lambda one: not one.is_private)}


def likely_address(addresses: Mapping[str, str]) -> str | None:
    """The one to offer first. Among several, or for one that the internet may reach, the host must choose."""
    only = next(iter(addresses), LOOPBACK)
    return only if len(addresses) <= 1 and IPv4Address(only).is_private else None
