"""The guests' app. It is told where a snapshot and a room are, and nothing else of the workspace.

`hosting.start_sharing` writes one line of JSON to this process, and it answers with its port. It ends when
its input closes, which the system sees to however the host ends.
"""

import json
import logging
import os
import re
import secrets
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Thread

import streamlit as st
import uvicorn
from starlette.datastructures import MutableHeaders
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit.web.bootstrap import load_config_options

from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.resources import ASSETS
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.ui.page import plain, quiet
from streetphys_core.ui.server import stay_local
from streetphys_core.ui.workshop import widgets
from streetphys_core.ui.workshop.widgets import Scene, Sketch
from streetphys_core.views.panels import ballot_html, question_html
from streetphys_core.workshop.room import MAX_NAME_LENGTH, Pair, Room
from streetphys_core.workshop.snapshot import load_snapshot

_NEEDED = re.compile(
    r"|favicon\.png|_stcore/(stream|health|host-config)|(static(/[\w-]+)+|media/\w+)(\.[\w-]+)+"
)
_COOKIE = "streetphys_guest"
_COOKIE_S = 7 * 24 * 3600
_VOTE = "Vote on photos"
_LOOK_AGAIN_S = 5
_MAX_MESSAGE_BYTES = 100_000
_ENDED = """<div class="empty ended"><b>The workshop has ended</b>
<p>Thank you for taking part. The host keeps what you sent.</p>
<p>If the room is still at work, join its Wi-Fi and scan the code again.</p></div>"""
"""Sent ahead, since the host cannot reach a phone afterwards. phone.css shows it once the host is gone."""


def _serve(snapshot: str, room: str, address: str, secret: str) -> None:
    stay_local()
    scene = Scene("shared", load_snapshot(Path(snapshot)))
    scene.snapshot.compare(Scenario())  # So that the first guest does not wait for it.
    listener = socket.create_server((address, 0))
    port = listener.getsockname()[1]
    app = st.App(partial(_show_phone, scene, Room(Path(room))))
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
    door = _Door(GZipMiddleware(app, compresslevel=3), secret)
    config = uvicorn.Config(door, log_level="error", server_header=False, ws_max_size=_MAX_MESSAGE_BYTES)
    print(port, flush=True)
    uvicorn.Server(config).run([listener])


@dataclass(frozen=True)
class _Door:
    """Lets through only requests that begin with the secret and ask for something that the page needs.

    So Streamlit's uploads, metrics and deep links are closed even to those who have the link.
    """

    app: ASGIApp
    secret: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        given, _, rest = scope["path"][1:].partition("/")
        if not (
            secrets.compare_digest(given.encode(errors="replace"), self.secret.encode())
            and _NEEDED.fullmatch(rest)
            and scope.get("method", "GET") == "GET"
        ):
            refuse = WebSocketClose() if scope["type"] == "websocket" else Response(status_code=404)
            return await refuse(scope, receive, send)

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{_COOKIE}={secrets.token_hex(16)}; Max-Age={_COOKIE_S}; Path=/; HttpOnly"
                MutableHeaders(scope=message).append("Set-Cookie", f"{cookie}; SameSite=Lax")
            await send(message)

        arriving = not rest and _COOKIE not in HTTPConnection(scope).cookies
        return await self.app(scope, receive, with_cookie if arriving else send)


def _show_phone(scene: Scene, room: Room) -> None:
    st.set_page_config(page_title="Workshop · StreetPhys", page_icon=str(ASSETS / "logo.svg"))
    widgets.use_styles("page", "headline", "room", "phone")
    # The cookie outlives a reload, so that reloading earns no second vote.
    known = st.context.cookies.get(_COOKIE, "")[:32]
    guest = st.session_state.setdefault("guest", known or secrets.token_hex(16))
    st.html(_ENDED)
    st.space(2)
    part = st.segmented_control(
        "Part",
        (*scene.groups, _VOTE),
        default=scene.groups[0],
        required=True,
        key="part",
        label_visibility="collapsed",
        width="stretch",
    )
    if part == _VOTE:
        _vote(room, guest)
    else:
        sketch = widgets.current_sketch(scene)
        _design(sketch, part)
        _send(sketch, room, guest)


@st.fragment
def _design(sketch: Sketch, group: str) -> None:
    widgets.pick_place(sketch)
    widgets.show_outcome(sketch, small=True)
    widgets.show_group(sketch, group)


@st.fragment
def _send(sketch: Sketch, room: Room, guest: str) -> None:
    with st.form("proposal", border=False), st.container(horizontal=True, gap="xsmall", wrap=False):
        name = st.text_input(
            "Name your proposal",
            max_chars=MAX_NAME_LENGTH,
            placeholder="Name your proposal",
            label_visibility="collapsed",
        )
        sent = st.form_submit_button("Send", type="primary", width=84)
    with _told():
        if sent:
            room.propose(guest, name, sketch.scenario)
            st.toast("Sent to the big screen.")
        own = [proposal.name for proposal in room.proposals(guest).values()]
        quiet(
            f"You sent “{own[0]}”. Sending again replaces it."
            if own
            else "The room sees its name, and the host keeps it."
        )


@st.fragment(run_every=_LOOK_AGAIN_S)
def _vote(room: Room, guest: str) -> None:
    def cast(pair: Pair, winner: str) -> None:
        with _told():
            room.vote(guest, pair, {winner: 1})
            widgets.put_pair(room, None)

    with _told():
        pair = widgets.current_pair(room, guest, room.criterion())
        if len(room.photo_names()) < 2:
            widgets.show_empty("No photos yet", "They will appear here when the host adds them.")
        elif pair is None:
            widgets.show_empty("Thank you", "You have judged every pair. The host may ask another question.")
        else:
            st.html(question_html(pair.criterion))
            html, scope = ballot_html(widgets.pair_urls(room, pair)), str(pair)
            widgets.show_choices(html, key="ballot", scope=scope, on_choice=partial(cast, pair))
            votes = room.votes_by(guest, pair.criterion)
            quiet(f"Tap a photo. Your votes so far: {votes}. They carry no name.")


@contextmanager
def _told() -> Iterator[None]:
    """A storage error names a path on the host's machine, so it goes to the host's terminal."""
    try:
        yield
    except InputError as error:
        st.toast(plain(error))
    except WorkspaceError as error:
        logging.getLogger(__name__).error("%s", error)
        st.toast("The host's laptop could not save that. Please tell the host.")


def _end_with_host(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(0)


if __name__ == "__main__":
    order = json.loads(sys.stdin.readline())
    # On Windows, a library that loads asks about standard input, and hangs while another thread reads that.
    host = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    Thread(target=_end_with_host, args=(host,), daemon=True).start()
    _serve(**order)
