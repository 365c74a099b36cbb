"""`streetphys walk` and `streetphys exposure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note, pairs

if TYPE_CHECKING:
    import pandas as pd


def walk(
    track: Annotated[Path, typer.Option(help="A recorded or drawn route, or a walk table.")],
    output: options.Output,
    osm: options.Osm = None,
    spot_db: Annotated[Path | None, typer.Option(help="Spot dB readings that correct the estimate.")] = None,
    noise_map: Annotated[Path | None, typer.Option(help="A noise map.")] = None,
    trees: Annotated[Path | None, typer.Option(help="A tree inventory.")] = None,
    line: options.Line = None,
    pace: options.Pace = None,
    reverse: options.Reverse = False,
    datum: options.Datum = "wgs84",
    column: options.Columns = None,
    timezone: options.Timezone = None,
    day_first: options.DayFirst = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Turn a route into a walk table, one row a second."""
    from streetphys_core.recordings.build import with_exposure_from
    from streetphys_core.recordings.track import reverse_walk
    from streetphys_core.writers import write_table

    keep_inputs(output, track, osm, spot_db, noise_map, trees)
    reading = {"timezone": timezone, "day_first": day_first, "decimal": decimal, "sheet": sheet}
    table = open_walk(track, line, pace, datum=datum, columns=pairs(column, "--column"), **reading)
    table = reverse_walk(table) if reverse else table
    layers: dict[Any, Path | None] = {"spot_db": spot_db, "noise_map": noise_map, "trees": trees}
    write_table(with_exposure_from(table, osm, layers={k: v for k, v in layers.items() if v}), output)


def exposure(
    points: Annotated[Path, typer.Argument(help="A table with lat and lon.")],
    osm: Annotated[Path, typer.Option(help="An .osm.pbf extract that covers the points.")],
    output: options.Output,
    datum: options.Datum = "wgs84",
    column: options.Columns = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
) -> None:
    """Estimate view shares and sound at points, from the map."""
    from streetphys_core.recordings.build import exposure_at_points
    from streetphys_core.writers import write_table

    keep_inputs(output, points, osm)
    reading: dict[str, Any] = {"columns": pairs(column, "--column"), "decimal": decimal, "sheet": sheet}
    table = exposure_at_points(points, osm, datum=datum, **reading)
    if blank := int(table["spl"].isna().sum()):
        note(f"{blank} of {len(table)} rows have no position on the map and are left empty.")
    write_table(table, output)


def open_walk(path: Path, line: int | None, pace: float | None, **reading: Any) -> "pd.DataFrame":
    """One line of a file as a walk, saying which line and pace were taken when the user did not choose."""
    from streetphys_core.readers.tracks import read_tracks
    from streetphys_core.recordings.track import choose_track, walk_from_track
    from streetphys_core.walk import DEFAULT_PACE_M_S

    tracks = read_tracks(path, **reading)
    track = choose_track(path, tracks, (line or 1) - 1)
    if line is None and len(tracks) > 1:
        listed = [f"  {n}: {one.name} ({one.length_m:,.0f} m)" for n, one in enumerate(tracks[:10], 1)]
        note(
            "\n".join(
                [f"{path.name} has {len(tracks)} lines. Using the longest; --line picks another:", *listed]
            )
        )
    if pace is None and not track.timed:
        note(f"{path.name} has no times, so it is walked at {DEFAULT_PACE_M_S} m/s; --pace changes that.")
    return walk_from_track(track, pace_m_s=DEFAULT_PACE_M_S if pace is None else pace)
