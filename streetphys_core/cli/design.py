"""`streetphys design`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from streetphys_core.cli import options, streets
from streetphys_core.cli.options import keep_inputs, note, pairs
from streetphys_core.cli.walks import open_walk
from streetphys_core.errors import InputError


def design(
    walk: streets.Walk,
    drawing: Annotated[Path, typer.Argument(help="DXF, GeoPackage, GeoJSON, zipped shapefile, KML or KMZ.")],
    output: options.Output,
    osm: options.Osm = None,
    model: streets.Model = None,
    catalogue: streets.CatalogueFile = None,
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
    """Price a drawing of trees, planting and barriers, and predict what it does to a walk."""
    from streetphys_core.places.fill import with_exposure
    from streetphys_core.places.surroundings import bounds_around
    from streetphys_core.readers.osm import read_extract
    from streetphys_core.recordings.track import reverse_walk
    from streetphys_core.scenarios.design import load_design
    from streetphys_core.scenarios.files import read_catalogue, write_scenario

    for written in filter(None, (output, response)):
        keep_inputs(written, walk, drawing, osm, catalogue)
    measures = read_catalogue(catalogue, decimal=decimal)
    kinds: dict[str, Any] = {
        name: None if kind.lower() == "none" else kind.lower()
        for name, kind in pairs(layer, "--layer").items()
    }
    metres = pairs(height, "--height")
    try:
        heights_m = {name: float(value) for name, value in metres.items()}
    except ValueError as error:
        raise InputError("--height takes a layer and its metres, such as --height Barrier=2.5.") from error
    reading = {"timezone": timezone, "day_first": day_first, "decimal": decimal, "sheet": sheet}
    table = open_walk(walk, line, pace, datum=datum, columns=pairs(column, "--column"), **reading)
    extract = None if osm is None else read_extract(osm, bounds=bounds_around(table))
    table = with_exposure(table, extract)
    loaded = load_design(
        drawing, table, extract, kinds=kinds, heights_m=heights_m, crs=crs, datum=drawing_datum
    )

    # These import torch, which a refused file should not have to wait for.
    from streetphys_core.response.model import load_model
    from streetphys_core.scenarios.compare import comparison_table
    from streetphys_core.scenarios.costs import cost_table
    from streetphys_core.scenarios.inputs import with_model_inputs
    from streetphys_core.scenarios.options import judge
    from streetphys_core.views.plan_words import cost_words
    from streetphys_core.views.words import comparison_words
    from streetphys_core.writers import write_table

    network, scenario = load_model(model), loaded.scenario
    if reverse:
        table, scenario = reverse_walk(table, keep=network.inputs), scenario.flipped(table["distance"].max())
    comparison = judge(with_model_inputs(table, network.card), scenario, network, measures)
    costs = cost_table(table, scenario, measures)
    write_scenario(output, scenario, costs, table)
    if response is not None:
        write_table(comparison_table(comparison), response)
    note("\n".join([*loaded.notes, loaded.summary, cost_words(costs), comparison_words(comparison)]))
