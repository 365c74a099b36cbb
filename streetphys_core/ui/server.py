"""Starting the dashboard."""

import logging
import runpy
import sys
from contextlib import suppress
from threading import Thread

from streetphys_core.errors import StreetPhysError
from streetphys_core.resources import APP_SCRIPT
from streetphys_core.ui.page import stay_local
from streetphys_core.ui.street import open_outlook, routes_or_sample
from streetphys_core.workspace.kinds import Settings
from streetphys_core.workspace.store import Workspace


def serve(*, port: int | None = None, browser: bool = True) -> None:
    """Run the dashboard until it is interrupted, with the settings in .streamlit/config.toml."""
    stay_local()
    Thread(target=_prepare_first_page, name="prepare", daemon=True).start()
    flags = [f"--server.port={port}"] * (port is not None) + ["--server.headless=true"] * (not browser)
    sys.argv = ["streamlit", "run", str(APP_SCRIPT), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _prepare_first_page() -> None:
    """Fill the caches while the browser is still opening. The page itself reports anything that fails."""
    # Streamlit warns whenever it is called outside a page.
    logger = logging.getLogger("streamlit.runtime.scriptrunner_utils.script_run_context")
    logger.addFilter(lambda record: record.threadName != "prepare")
    with suppress(StreetPhysError):
        workspace = Workspace.default()
        for route in routes_or_sample(workspace)[0]:
            if route.id == workspace.load(Settings).route:
                open_outlook(workspace, route, reverse=False, levels={})
