"""`streetphys predict`."""

import math
from typing import Annotated

import typer

from streetphys_core.cli import options, streets
from streetphys_core.cli.options import keep_inputs, note, numbers


def predict(
    walk: streets.Walk,
    output: options.Output,
    osm: options.Osm = None,
    model: streets.Model = None,
    greenery: Annotated[float, typer.Option(help="Change in percentage points of the view.")] = 0,
    spl: Annotated[float, typer.Option(help="Change in dB.")] = 0,
    birdsong: Annotated[float, typer.Option(help="Change as a share of the time, -1 to 1.")] = 0,
    start: Annotated[float, typer.Option("--from", help="The second at which the change starts.")] = 0,
    end: Annotated[float, typer.Option("--to", help="The second at which it ends.")] = math.inf,
    level: Annotated[
        list[str] | None, typer.Option(metavar="TARGET=VALUE", help="A walker's own level.")
    ] = None,
    *,
    reading: streets.RouteReading,
) -> None:
    """Predict the response along a walk, before and after a change."""
    from streetphys_core.scenarios.interventions import Scenario
    from streetphys_core.street import ready_to_predict

    keep_inputs(output, walk, osm)
    changes = {"greenery_points": greenery, "spl_db": spl, "birdsong_share": birdsong}
    scenario = Scenario.single(start_s=start, end_s=end, **changes)
    levels = numbers(level, "--level", "a target and a number, such as --level rmssd=35")
    table, loaded = ready_to_predict(reading.outbound(walk), osm, model, reverse=reading.reverse)

    from streetphys_core.scenarios.compare import compare, comparison_table
    from streetphys_core.views.words import comparison_words
    from streetphys_core.writers import write_table

    comparison = compare(table, scenario, loaded, levels=levels)
    write_table(comparison_table(comparison), output)
    note(comparison_words(comparison))
