"""The commands for a whole area: `area` and `route`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streetphys_core.atomic import together
from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note, progress
from streetphys_core.errors import InputError

_Map = Annotated[Path, typer.Option(help="An .osm.pbf or .osm map.")]
_LISTED = 10


def area(
    osm: _Map,
    output: options.Output,
    within: Annotated[
        Path | None, typer.Option(help="A boundary in any GIS format [default: the whole map].")
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(help="What to rank by, such as spl [default: the model's first target].")
    ] = None,
    walkers: Annotated[
        Path | None, typer.Option(help="Counts of walkers: a table by street name, or lines or points.")
    ] = None,
    school_weight: Annotated[float, typer.Option(help="How many times a street by a school counts.")] = 1,
    playground_weight: Annotated[float, typer.Option(help="The same for one by a playground.")] = 1,
    streets: Annotated[Path | None, typer.Option(help="Also write the ranked list of streets here.")] = None,
    traffic: options.Traffic = None,
    model: options.Model = None,
    at: options.At = None,
) -> None:
    """Describe every walkable segment of an area, and rank the streets that most need work."""
    for written in filter(None, (output, streets)):
        keep_inputs(written, osm, within, walkers, traffic)

    from streetphys_core.area.screen import screen_area
    from streetphys_core.response.model import load_model
    from streetphys_core.writers import write_table

    screened = screen_area(
        osm,
        within=within,
        model=load_model(model),
        outcome=outcome,
        walkers=walkers,
        school_weight=school_weight,
        playground_weight=playground_weight,
        layers={"traffic": traffic} if traffic else None,
        at=at,
        progress=progress("Screening the streets"),
        note=note,
    )
    label = screened.model.card.label
    with together():
        write_table(screened.table(), output)
        if streets is not None:
            write_table(screened.street_table(), streets)
    for rank, name, reason in screened.streets[["rank", "name", "reason"]].head(_LISTED).to_numpy():
        note(f"{rank:>2}. {name}: {reason}")
    note(f"{len(screened.streets):,} streets are ranked by {screened.outcome}. {label}.")


def route(
    osm: _Map,
    start: Annotated[str, typer.Option("--from", metavar="LAT,LON", help="Where the walk starts.")],
    end: Annotated[str, typer.Option("--to", metavar="LAT,LON", help="Where it ends.")],
    output: options.Output,
    prefer: Annotated[
        Literal["calm", "quiet", "green", "shade", "short"], typer.Option(help="Which route to write.")
    ] = "calm",
    detour: Annotated[
        float, typer.Option(metavar="PERCENT", help="How much longer than the shortest it may be.")
    ] = 20,
    step_free: Annotated[
        bool, typer.Option("--step-free", help="No stairs, steep inclines or ways closed to wheelchairs.")
    ] = False,
    traffic: options.Traffic = None,
    model: options.Model = None,
    at: options.At = None,
) -> None:
    """Find the calmest, quietest, greenest, shadiest or shortest way between two points."""
    keep_inputs(output, osm, traffic)
    ends = _place(start, "--from"), _place(end, "--to")
    limits: dict[str, Any] = {"detour_percent": detour, "step_free": step_free}

    from streetphys_core.area.routes import find_routes, ground_between
    from streetphys_core.places.accuracy import with_errors
    from streetphys_core.response.model import load_model
    from streetphys_core.writers import write_table

    loaded = load_model(model)
    ground = ground_between(
        osm, *ends, layers={"traffic": traffic} if traffic else None, at=at, note=note, **limits
    )
    found = find_routes(ground.survey, *ends, prefer=prefer, model=loaded, **limits)
    write_table(with_errors(ground.walk(found.best)), output)
    note("\n".join([found.in_words().T.to_string(), *found.notes]))
    note(f"{output.name} holds the {found.best.name.lower()} route. {found.model_label}.")


def _place(typed: str, option: str) -> tuple[float, float]:
    number = r"([-+]?\d+(?:\.\d*)?)°?"
    found = re.fullmatch(rf"\(?\s*{number}\s*[,; ]\s*{number}\s*\)?", typed.strip().replace("−", "-"))
    if found is None:
        raise InputError(
            f"{option} {typed} is not a place. Write its latitude and longitude, as 46.2044,6.1432."
        )
    return float(found[1]), float(found[2])
