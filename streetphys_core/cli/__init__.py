"""The `streetphys` command. Each command imports what it needs when it runs, so that help is instant."""

import sys

import typer

from streetphys_core.cli import (
    city,
    dashboard,
    design,
    models,
    perception,
    plan,
    report,
    research,
    score,
    signals,
    studies,
    walks,
)
from streetphys_core.errors import ColumnsNeeded, OptionNeeded, StreetPhysError

app = typer.Typer(
    help="How a street feels to walk along, and what a change to it would do.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    dashboard.app,
    walks.walk,
    walks.exposure,
    models.predict,
    plan.plan,
    plan.measures,
    report.report,
    design.design,
    signals.hrv,
    signals.eeg,
    signals.sound,
    studies.study,
    studies.combine,
    research.analyse,
    research.train,
    research.compare,
    score.score,
    perception.votes,
    perception.rate,
    city.city,
    city.city_points,
):
    app.command()(command)


def main() -> None:
    try:
        app()
    except OptionNeeded as error:
        sys.exit(f"{error} (--{' '.join([error.option.replace('_', '-'), *error.likely.split()])})")
    except ColumnsNeeded as error:
        sys.exit(f"{error} (--column {error.missing[0]}=NAME)")
    except StreetPhysError as error:
        sys.exit(str(error))
