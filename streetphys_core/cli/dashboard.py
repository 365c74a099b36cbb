"""`streetphys app`."""

import importlib
import runpy
import sys
from typing import Annotated

import typer

from streetphys_core.resources import APP_SCRIPT


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
) -> None:
    """Start the dashboard, for this machine only."""
    typer.echo("Starting StreetPhys…", err=True)
    # The slowest imports happen before the browser opens, so that the first page is quick.
    for module in ("streetphys_core.response.predict", "streetphys_core.places.fill"):
        importlib.import_module(module)
    sys.argv = ["streamlit", "run", str(APP_SCRIPT)]
    sys.argv += [f"--server.port={port}"] * (port is not None) + ["--server.headless=true"] * (not browser)
    runpy.run_module("streamlit", run_name="__main__")
