"""Options that several commands share."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streetphys_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from streetphys_core.street import Street

Output = Annotated[
    Path, typer.Option("-o", "--output", help="CSV, unless it ends in .parquet, .xlsx, .geojson or .gpkg.")
]
Walks = Annotated[list[Path], typer.Argument(help="Walk tables, or folders of them.")]
Osm = Annotated[Path | None, typer.Option(help="An .osm.pbf or .osm map to estimate unmeasured inputs from.")]
Traffic = Annotated[
    Path | None, typer.Option(help="Traffic counts: a table by street name, or a layer of lines or points.")
]
Datum = Annotated[
    Literal["wgs84", "gcj02", "bd09"], typer.Option(help="For files from Chinese map services.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="OURS=THEIRS", help="A column that goes by another name."),
]
Timezone = Annotated[str | None, typer.Option(help="For times that state none, such as Europe/Zurich.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="For dates like 01/02/2024.")
]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, for numbers like 1.234.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Walk = Annotated[Path, typer.Argument(help="A walk table, or a recorded or drawn route.")]
Model = Annotated[
    str | None,
    typer.Option(help="A model's folder, or 'paper' for paper A's effects [default: the evidence's]."),
]
At = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="For shade, as 2026-07-15T14:00 in local time [default: a midsummer afternoon]."
    ),
]
CatalogueFile = Annotated[
    Path | None, typer.Option("--catalogue", help="A table of measures and costs [default: placeholders].")
]


@dataclass(frozen=True)
class Reading:
    """How to read a table."""

    column: Columns = None
    day_first: DayFirst = None
    decimal: Decimal = None
    sheet: Sheet = None

    @property
    def keywords(self) -> dict[str, Any]:
        """As the readers take them."""
        columns = pairs(self.column, "--column")
        return {"columns": columns, "day_first": self.day_first, "decimal": self.decimal, "sheet": self.sheet}


@dataclass(frozen=True)
class RouteReading(Reading):
    """How to read a route."""

    line: Annotated[
        int | None, typer.Option(min=1, help="Which of a file's lines to use; 1 is the longest.")
    ] = None
    pace: Annotated[
        float | None, typer.Option(help="Metres a second for a route with no times [default: 1.35].")
    ] = None
    reverse: Annotated[bool, typer.Option("--reverse", help="The return walk.")] = False
    datum: Datum = "wgs84"
    timezone: Timezone = None

    def street(self, path: Path, osm: Path | None, traffic: Path | None) -> "Street":
        from streetphys_core.street import Street

        layers: dict[Any, Path] = {"traffic": traffic} if traffic else {}
        return Street.from_walk(
            self.outbound(path), name=path.stem, osm=osm, layers=layers, reverse=self.reverse, note=note
        )

    def outbound(self, path: Path) -> "pd.DataFrame":
        """One line of a file as a walk, saying which line and pace were taken if the user chose none."""
        from streetphys_core.recordings.track import choose_track, tracks_in, walk_from_track
        from streetphys_core.walk import DEFAULT_PACE_M_S

        tracks = tracks_in(path, datum=self.datum, timezone=self.timezone, **self.keywords)
        track = choose_track(path, tracks, (self.line or 1) - 1)
        if self.line is None and len(tracks) > 1:
            listed = [f"  {n}: {one.name} ({one.length_m:,.0f} m)" for n, one in enumerate(tracks[:10], 1)]
            note(f"{path.name} has {len(tracks)} lines. Using the longest; --line picks another:")
            note("\n".join(listed))
        for words in track.notes:
            note(f"{path.name}: {words}")
        if self.pace is None and not track.timed:
            note(
                f"{path.name} has no times that run, so it is walked at {DEFAULT_PACE_M_S} m/s; "
                "--pace changes that."
            )
        return walk_from_track(track, pace_m_s=DEFAULT_PACE_M_S if self.pace is None else self.pace)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: a parameter that is a dataclass becomes one option for each field."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {one.name: one.annotation for one in own if is_dataclass(one.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**given: Any) -> None:
        grouped = {name: groups[name](**{key: given.pop(key) for key in fields[name]}) for name in groups}
        command(**given, **grouped)

    spread = [field for one in own for field in fields.get(one.name, {one.name: one}).values()]
    run.__annotations__ = {one.name: one.annotation for one in spread}
    run.__dict__["__signature__"] = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in spread])
    return run


def per_stream(value: str, help: str) -> Any:
    return typer.Option(metavar=f"STREAM={value}", help=help)


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """Options of the form NAME=VALUE."""
    for pair in given or []:
        if "=" not in pair:
            raise InputError(f"{option} {pair} has no equals sign. Write it as {option} NAME=VALUE.")
    return {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given or [])}


def numbers(given: list[str] | None, option: str, wanted: str) -> dict[str, float]:
    """Options of the form NAME=NUMBER. `wanted` says what the option takes."""
    typed = pairs(given, option)
    try:
        return {name: float(value) for name, value in typed.items()}
    except ValueError as error:
        raise InputError(f"{option} takes {wanted}.") from error


def keep_inputs(output: Path, *inputs: Path | None) -> None:
    """Refuse to write over a file that the command reads."""
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(
            f"{output.name} is also an input, and would be overwritten. Choose another name after -o."
        )


def progress(doing: str) -> Callable[[int, int], None] | None:
    """A line that counts up, if someone is watching."""

    def show(done: int, total: int) -> None:
        typer.echo(f"\r{doing}: {done / total:.0%}", err=True, nl=done == total)

    return show if sys.stderr.isatty() else None


def note(text: str) -> None:
    typer.echo(text, err=True)
