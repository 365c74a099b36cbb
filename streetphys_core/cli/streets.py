"""The designer's commands: `predict`, `design` and `report`."""

import math
from dataclasses import asdict, make_dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streetphys_core.atomic import saving, together
from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note, numbers, pairs
from streetphys_core.errors import InputError
from streetphys_core.scenarios.levers import LEVERS, Amount, Lever

if TYPE_CHECKING:
    from streetphys_core.scenarios.interventions import Scenario
    from streetphys_core.street import Street


def _lever_option(lever: Lever) -> Any:
    unit = lever.setting.unit if isinstance(lever.setting, Amount) else ""
    help = lever.help or f"{lever.label}: the change ({unit})."
    return Annotated[lever.setting.type, typer.Option(lever.option, help=help)]


_LeverOptions: Any = make_dataclass(
    "_LeverOptions", [(name, _lever_option(lever), lever.setting.unchanged) for name, lever in LEVERS.items()]
)

_Years = Annotated[
    float | None, typer.Option(metavar="N", help="Judge new trees this long after planting [default: 10].")
]


def _moment(at: str | None, street: "Street") -> datetime | None:
    from streetphys_core.places.shade import read_moment

    if at is not None and street.extract is None:
        raise InputError("Shade is worked out from a map, and this route has none. Give one with --osm.")
    return None if at is None else read_moment(at)


def _aged(scenario: "Scenario", years: float | None) -> "Scenario":
    return scenario if years is None else replace(scenario, years=years)


def predict(
    walk: options.Walk,
    output: options.Output,
    osm: options.Osm = None,
    traffic: options.Traffic = None,
    model: options.Model = None,
    *,
    levers: _LeverOptions,
    measure: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help='One to build, such as "Street trees". Repeat it.'),
    ] = None,
    catalogue: options.CatalogueFile = None,
    years: _Years = None,
    at: options.At = None,
    start: Annotated[float, typer.Option("--from", help="The second at which the change starts.")] = 0,
    end: Annotated[float, typer.Option("--to", help="The second at which it ends.")] = math.inf,
    level: Annotated[
        list[str] | None, typer.Option(metavar="TARGET=VALUE", help="A walker's own level.")
    ] = None,
    summary: Annotated[
        Path | None, typer.Option(help="Also write each outcome's change on the stretch, with its range.")
    ] = None,
    risk: Annotated[
        str | None,
        typer.Option(metavar="OUTCOME", help="Mark the risk zones of an outcome, such as rmssd or spl."),
    ] = None,
    reading: options.RouteReading,
) -> None:
    """Predict the response along a walk, before and after a change."""
    from streetphys_core.scenarios.costs import read_catalogue
    from streetphys_core.scenarios.interventions import Scenario

    for written in filter(None, (output, summary)):
        keep_inputs(written, walk, osm, traffic, catalogue)
    if summary is not None and summary.resolve() == output.resolve():
        raise InputError(f"-o and --summary both name {output.name}. Give the summary a file of its own.")
    built = tuple(map(read_catalogue(catalogue, decimal=reading.decimal).named, measure or ()))
    scenario = _aged(Scenario.single(start_s=start, end_s=end, measures=built, **asdict(levers)), years)
    if years is not None and not scenario.has_trees:
        note('--years changes nothing, since no trees are planted. --measure "Street trees" plants some.')
    levels = numbers(level, "--level", "a target and a number, such as --level rmssd=35")
    street = reading.street(walk, osm, traffic)
    moment = _moment(at, street)

    from streetphys_core.response.model import load_model
    from streetphys_core.scenarios.changed import street_remarks
    from streetphys_core.scenarios.compare import compare, comparison_table, outcome_table
    from streetphys_core.scenarios.zones import at_risk_words, risk_columns
    from streetphys_core.views.words import ages_words, comparison_words
    from streetphys_core.writers import write_table

    comparison = compare(street, scenario, load_model(model), levels=levels, at=moment)
    at_risk = {} if risk is None else risk_columns(comparison, risk)
    with together():
        write_table(comparison_table(comparison).assign(**at_risk), output)
        if summary is not None:
            write_table(outcome_table(comparison), summary)
    lines = [*ages_words(comparison), *street_remarks(street, scenario), comparison_words(comparison)]
    note("\n".join(lines if risk is None else [*lines, at_risk_words(comparison, risk)]))


def design(
    walk: options.Walk,
    drawing: Annotated[Path, typer.Argument(help="DXF, GeoPackage, GeoJSON, zipped shapefile, KML or KMZ.")],
    output: options.Output,
    osm: options.Osm = None,
    traffic: options.Traffic = None,
    model: options.Model = None,
    catalogue: options.CatalogueFile = None,
    crs: Annotated[
        str | None, typer.Option(help="For a drawing that names none, such as EPSG:27700.")
    ] = None,
    layer: Annotated[
        list[str] | None, typer.Option(metavar="NAME=KIND", help="trees, hedge, planting, barrier or none.")
    ] = None,
    height: Annotated[
        list[str] | None, typer.Option(metavar="NAME=METRES", help="For a layer's features that state none.")
    ] = None,
    drawing_datum: options.Datum = "wgs84",
    response: Annotated[Path | None, typer.Option(help="Also write each second, before and after.")] = None,
    years: _Years = None,
    at: options.At = None,
    *,
    reading: options.RouteReading,
) -> None:
    """Price a drawing of trees, planting and barriers, and predict what it does to a walk."""
    from streetphys_core.scenarios.costs import read_catalogue, write_scenario
    from streetphys_core.scenarios.design import load_design
    from streetphys_core.scenarios.measures import USUAL_YEARS

    for written in filter(None, (output, response)):
        keep_inputs(written, walk, drawing, osm, traffic, catalogue)
    measures = read_catalogue(catalogue, decimal=reading.decimal)
    kinds: dict[str, Any] = {
        name: None if kind.lower() == "none" else kind.lower()
        for name, kind in pairs(layer, "--layer").items()
    }
    heights_m = numbers(height, "--height", "a layer and its metres, such as --height Barrier=2.5")
    street = reading.street(walk, osm, traffic)
    moment, age = _moment(at, street), USUAL_YEARS if years is None else years
    loaded = load_design(
        drawing, street, kinds=kinds, heights_m=heights_m, crs=crs, datum=drawing_datum, years=age
    )

    from streetphys_core.response.model import load_model
    from streetphys_core.scenarios.compare import comparison_table
    from streetphys_core.scenarios.costs import cost_table
    from streetphys_core.scenarios.options import judge
    from streetphys_core.views.plans import cost_words
    from streetphys_core.views.words import ages_words, comparison_words
    from streetphys_core.writers import write_table

    comparison = judge(street, loaded.scenario, load_model(model), measures, at=moment)
    costs = cost_table(street, loaded.scenario, measures)
    with together():
        write_scenario(output, loaded.scenario, costs, street.walk)
        if response is not None:
            write_table(comparison_table(comparison), response)
    figures = [*ages_words(comparison), comparison_words(comparison)]
    note("\n".join([*loaded.notes, loaded.summary, cost_words(costs), *figures]))


def report(
    output: Annotated[Path, typer.Option("-o", "--output", help="An .html file.")],
    walk: Annotated[Path | None, typer.Argument(help="A walk table, or a recorded or drawn route.")] = None,
    route: Annotated[
        str | None, typer.Option(metavar="NAME", help="A route saved in the dashboard, in place of a file.")
    ] = None,
    osm: options.Osm = None,
    traffic: options.Traffic = None,
    model: options.Model = None,
    catalogue: options.CatalogueFile = None,
    scenario: Annotated[
        list[Path] | None, typer.Option(help="What `plan` writes, or the .json of `design`. Repeat it.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(help="The outcome to judge on [default: the route's choice, or the model's first]."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="[default: the file's or the route's name]")] = None,
    years: Annotated[
        float | None, typer.Option(metavar="N", help="The age of new trees [default: each scenario's own].")
    ] = None,
    at: options.At = None,
    *,
    reading: options.RouteReading,
) -> None:
    """Write one HTML file with a route's maps, risk zones, scenarios and costs."""
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output.name} should end in .html. For a PDF, print the report from a browser.")
    keep_inputs(output, walk, osm, traffic, catalogue, *scenario or ())
    if walk is not None and route is None:
        from streetphys_core.scenarios.costs import read_catalogue, read_scenario

        street = reading.street(walk, osm, traffic)
        origins = (
            ("Route", walk.name),
            *street.origins,
            *([("Catalogue", catalogue.name)] if catalogue else []),
        )
        street = replace(street, name=title or street.name, origins=origins)
        prices = read_catalogue(catalogue, decimal=reading.decimal)
        named = [(path.stem, read_scenario(path, prices, decimal=reading.decimal)) for path in scenario or ()]

        from streetphys_core.response.model import load_model
        from streetphys_core.views.report.dossier import Dossier

        dossier = Dossier(street, load_model(model), target=target, scenarios=named, catalogue=prices)
    elif walk is not None or route is None:
        raise InputError("Give either a walk or track file, or --route with the name of a saved route.")
    elif any((osm, traffic, model, catalogue, scenario)) or reading != options.RouteReading(
        reverse=reading.reverse
    ):
        raise InputError(
            "A saved route has its own map, model, catalogue and scenarios. "
            "Give --route only --target, --title, --years, --at and --reverse."
        )
    else:
        from streetphys_core.views.report.dossier import saved_dossier
        from streetphys_core.workspace.models import load_saved, model_in_use
        from streetphys_core.workspace.routes import route_named, saved_street
        from streetphys_core.workspace.store import Workspace

        workspace = Workspace.default()
        saved = route_named(workspace, route)
        street = replace(saved_street(workspace, saved), name=title or saved.name, reverse=reading.reverse)
        loaded = load_saved(workspace, model_in_use(workspace))
        dossier = saved_dossier(workspace, saved, street, loaded, target=target)

    from streetphys_core.views.report.document import report_html
    from streetphys_core.views.report.findings import findings

    dossier.at = _moment(at, street) or dossier.at
    dossier.scenarios = [(name, _aged(one, years)) for name, one in dossier.scenarios]
    with saving(output) as scratch:
        scratch.write_bytes(report_html(dossier))
    note("\n".join([*(statement for statement, _ in findings(dossier)), f"{dossier.model.card.label}."]))
