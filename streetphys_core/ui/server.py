"""Starting the dashboard. It listens first and loads its libraries afterwards, while the browser opens."""

import asyncio
import gc
import logging
import sys
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from threading import Event, Thread

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import net_util

from streetphys_core.errors import StreetPhysError
from streetphys_core.resources import APP_SCRIPT


def serve(*, port: int | None = None, browser: bool = True) -> None:
    """Run the dashboard until it is interrupted, with the settings in .streamlit/config.toml."""
    stay_local()
    # The server waits for a busy thread at each message and each block of a file, by default for 5 ms.
    sys.setswitchinterval(0.0005)
    imported, asked = Event(), Event()

    @asynccontextmanager
    async def started(_: st.App) -> AsyncIterator[None]:
        # Streamlit is headless of its own accord where there is no screen.
        if browser and not st.get_option("server.headless"):
            address = f"http://{st.get_option('server.address')}:{st.get_option('server.port')}"
            Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        Thread(target=_prepare_first_page, args=(imported, asked), name="prepare", daemon=True).start()
        yield

    app = st.App(APP_SCRIPT, lifespan=started, middleware=[Middleware(_Porch, imported, asked)])
    sys.argv = [str(APP_SCRIPT)]  # The settings are looked for beside this.
    settings = ({"server.port": port} if port else {}) | ({} if browser else {"server.headless": True})
    with suppress(KeyboardInterrupt):
        app.run(config=settings)


def stay_local() -> None:
    """When another site's page knocks, Streamlit asks an outside service for this machine's address.

    No setting turns that off, and a server on loopback has no use for the answer.
    """
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]


@dataclass(frozen=True)
class _Porch:
    """Files are served at once, but no page runs before the imports end.

    Two threads that import the same library can each be handed half of it.
    """

    app: ASGIApp
    imported: Event
    asked: Event

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket" and not self.imported.is_set():
            self.asked.set()
            await asyncio.to_thread(self.imported.wait)
        elif scope["type"] == "http":
            # On loopback, compressing a map takes far longer than sending it.
            del MutableHeaders(scope=scope)["accept-encoding"]
        await self.app(scope, receive, send)


def _prepare_first_page(imported: Event, asked: Event) -> None:
    """Load what Home needs, and fill its caches. The page itself reports anything that fails."""
    # Streamlit warns whenever it is called outside a page.
    logger = logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context")
    logger.addFilter(lambda record: record.threadName != "prepare")
    gc.disable()  # What libraries make as they load is never garbage.
    try:
        home = import_module("streetphys_core.ui.home_page")
        gc.freeze()
    finally:
        gc.enable()
        imported.set()
    if not asked.is_set():  # A tab that waits does this itself, after it has sent what it can.
        with suppress(StreetPhysError):
            home.prepare()
