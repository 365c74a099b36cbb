"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streetphys_core.errors import InputError

Output = Annotated[
    Path, typer.Option("-o", "--output", help="CSV, unless it ends in .parquet, .xlsx, .geojson or .gpkg.")
]
Walks = Annotated[list[Path], typer.Argument(help="Walk tables, or folders of them.")]
Osm = Annotated[Path | None, typer.Option(help="An .osm.pbf extract to estimate unmeasured inputs from.")]
Line = Annotated[int | None, typer.Option(min=1, help="Which of a file's lines to use; 1 is the longest.")]
Pace = Annotated[
    float | None, typer.Option(help="Metres a second for a route with no times [default: 1.35].")
]
Reverse = Annotated[bool, typer.Option("--reverse", help="The return walk.")]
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


def per_stream(value: str, help: str) -> Any:
    return typer.Option(metavar=f"STREAM={value}", help=help)


def pairs(given: list[str] | None, option: str) -> dict[str, str]:
    """Options of the form NAME=VALUE."""
    for pair in given or []:
        if "=" not in pair:
            raise InputError(f"{option} {pair} has no equals sign. Write it as {option} NAME=VALUE.")
    return {name.strip(): value.strip() for name, value in (pair.split("=", 1) for pair in given or [])}


def keep_inputs(output: Path, *inputs: Path | None) -> None:
    """Refuse to write over a file that the command reads."""
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError(
            f"{output.name} is also an input, and would be overwritten. Choose another name after -o."
        )


def note(text: str) -> None:
    typer.echo(text, err=True)
