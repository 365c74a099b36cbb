"""The `streetphys` command. Each command imports what it needs when it runs, so that help is instant."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from streetphys_core.atomic import room_to_write
from streetphys_core.cli import area, city, options, plan, recordings, research, streets
from streetphys_core.errors import ColumnsNeeded, OptionNeeded, StreetPhysError, true_causes

app = typer.Typer(
    help="How a street feels to walk along, and what a change to it would do.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.command("app")
def dashboard(
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="By default 8501, or the next free one.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser tab.")] = True,
) -> None:
    """Start the dashboard, for this machine only."""
    typer.echo("Starting StreetPhys…", err=True)
    from streetphys_core.ui.server import serve

    serve(port=port, browser=browser)


def sample(output: Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")]) -> None:
    """Write the sample's files, on which the manual's examples run. Nothing is overwritten."""
    from streetphys_core.sample.files import write_sample

    write_sample(output)
    options.note(f"The sample is in {output}. The map is © OpenStreetMap contributors; the rest is made up.")


def export(
    output: Annotated[Path, typer.Option("-o", "--output", help="Such as backup.streetphys.")],
) -> None:
    """Write all that the dashboard has saved to one file."""
    from streetphys_core.workspace.archive import PERSONAL, export_workspace
    from streetphys_core.workspace.store import Workspace

    done = export_workspace(Workspace.default(), output)
    options.note("\n".join([f"Exported to {output}: {done.contents}.", *done.notes, PERSONAL]))


def import_(file: Annotated[Path, typer.Argument(help="A file that `streetphys export` wrote.")]) -> None:
    """Add an exported workspace to this one. Nothing is overwritten."""
    from streetphys_core.workspace.archive import import_workspace
    from streetphys_core.workspace.store import Workspace

    done = import_workspace(workspace := Workspace.default(), file)
    options.note("\n".join([f"Added to {workspace.root}: {done.contents}.", *done.notes]))


for command in (
    sample,
    recordings.walk,
    recordings.exposure,
    streets.predict,
    plan.plan,
    plan.measures,
    streets.report,
    streets.design,
    area.area,
    area.route,
    recordings.hrv,
    recordings.eeg,
    recordings.sound,
    recordings.study,
    recordings.combine,
    research.analyse,
    research.power,
    research.train,
    research.compare,
    city.score,
    city.votes,
    city.rate,
    city.city,
    city.city_points,
    export,
):
    app.command()(options.with_groups(command))
app.command("import")(import_)


def _tune_runtime() -> None:
    # The collector would search the libraries' lasting objects over and over as they load, and again at exit.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Our matrices are small. Further threads only spin, which doubles the CPU time beside a browser.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    _tune_runtime()
    try:
        with true_causes(), room_to_write():
            app()
    except OptionNeeded as error:
        sys.exit(f"{error} (--{' '.join([error.option.replace('_', '-'), *error.likely.split()])})")
    except ColumnsNeeded as error:
        sys.exit(f"{error} (--column {error.missing[0]}=NAME)")
    except StreetPhysError as error:
        sys.exit(str(error))
