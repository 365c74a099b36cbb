"""`streetphys app`."""

from typing import Annotated

import typer


def app(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
) -> None:
    """Start the dashboard, for this machine only."""
    typer.echo("Starting StreetPhys…", err=True)
    from streetphys_core.ui.server import serve

    serve(port=port, browser=browser)
