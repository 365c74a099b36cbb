"""`streetphys report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streetphys_core.cli import options, streets
from streetphys_core.cli.options import keep_inputs, note, pairs
from streetphys_core.errors import InputError

if TYPE_CHECKING:
    from streetphys_core.views.report.dossier import Dossier

_MAP_MARGIN_M = 600


def report(
    output: Annotated[Path, typer.Option("-o", "--output", help="An .html file.")],
    walk: Annotated[Path | None, typer.Argument(help="A walk table, or a recorded or drawn route.")] = None,
    route: Annotated[
        str | None, typer.Option(metavar="NAME", help="A route saved in the dashboard, in place of a file.")
    ] = None,
    osm: options.Osm = None,
    model: streets.Model = None,
    catalogue: streets.CatalogueFile = None,
    scenario: Annotated[
        list[Path] | None, typer.Option(help="What `plan` writes, or the .json of `design`. Repeat it.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="What to judge on [default: the model's first].")] = None,
    title: Annotated[str | None, typer.Option(help="[default: the file's or the route's name]")] = None,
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
    """Write one HTML file with a route's maps, risk zones, scenarios and costs."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output.name} should end in .html. For a PDF, print the report from a browser.")
    keep_inputs(output, walk, osm, catalogue, *scenario or ())
    reading: dict[str, Any] = {
        "timezone": timezone,
        "day_first": day_first,
        "decimal": decimal,
        "sheet": sheet,
    }
    reading |= {"line": line, "pace": pace, "columns": pairs(column, "--column")}
    if walk is not None and route is None:
        dossier = _of_files(
            walk, osm, model, catalogue, scenario or [], reverse=reverse, datum=datum, **reading
        )
    elif walk is not None or route is None:
        raise InputError("Give either a walk or track file, or --route with the name of a saved route.")
    elif any((osm, model, catalogue, scenario, datum != "wgs84", *reading.values())):
        raise InputError(
            "A saved route has its own map, model, catalogue and scenarios. "
            "Give --route only --target, --title and --reverse."
        )
    else:
        dossier = _of_saved_route(route, reverse=reverse)

    from dataclasses import replace

    from streetphys_core.atomic import saving
    from streetphys_core.views.report.document import report_html
    from streetphys_core.views.report.findings import findings

    dossier = replace(dossier, target=target, name=title or dossier.name)
    with saving(output) as scratch:
        scratch.write_bytes(report_html(dossier))
    note("\n".join([*(statement for statement, _ in findings(dossier)), f"{dossier.model.card.label}."]))


def _of_files(
    walk: Path,
    osm: Path | None,
    model: Path | None,
    catalogue: Path | None,
    scenarios: list[Path],
    *,
    reverse: bool,
    **reading: Any,
) -> "Dossier":
    from streetphys_core.scenarios.files import read_catalogue, read_scenario

    measures = read_catalogue(catalogue, decimal=reading["decimal"])
    named = [(path.stem, read_scenario(path, measures, decimal=reading["decimal"])) for path in scenarios]
    table, loaded = streets.open_street(walk, osm, model, reverse=reverse, **reading)

    from streetphys_core.places.surroundings import bounds_around
    from streetphys_core.readers.osm import read_extract
    from streetphys_core.views.report.dossier import Dossier

    files = {"Route": walk, "Map": osm, "Catalogue": catalogue}
    return Dossier(
        table,
        loaded,
        name=walk.stem,
        extract=None if osm is None else read_extract(osm, bounds=bounds_around(table, _MAP_MARGIN_M)),
        reverse=reverse,
        scenarios=named,
        catalogue=measures,
        origins=[(kind, path.name) for kind, path in files.items() if path],
    )


def _of_saved_route(name: str, *, reverse: bool) -> "Dossier":
    from streetphys_core.views.report.dossier import Dossier
    from streetphys_core.workspace.reports import open_route, route_named, saved_work
    from streetphys_core.workspace.store import Workspace

    workspace = Workspace.default()
    route = route_named(workspace, name)
    walk, model, extract = open_route(workspace, route, reverse=reverse)
    return Dossier(walk, model, extract=extract, **saved_work(workspace, route, walk, reverse=reverse))
