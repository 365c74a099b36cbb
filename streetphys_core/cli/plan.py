"""The commands for a budget: `plan` and `measures`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from streetphys_core.atomic import together
from streetphys_core.cli import options
from streetphys_core.cli.options import keep_inputs, note, progress
from streetphys_core.errors import InputError


def plan(
    budget: Annotated[str, typer.Option(metavar="AMOUNT", help="In the catalogue's currency.")],
    output: options.Output,
    walk: Annotated[
        Path | None,
        typer.Argument(help="A walk table or a route. With none, the plan is for the map's area."),
    ] = None,
    osm: options.Osm = None,
    within: Annotated[
        Path | None, typer.Option(help="The area's boundary, in any GIS format [default: the whole map].")
    ] = None,
    walkers: Annotated[Path | None, typer.Option(help="Counts of walkers in the area.")] = None,
    school_weight: Annotated[float, typer.Option(help="How many times a street by a school counts.")] = 1,
    playground_weight: Annotated[float, typer.Option(help="The same for one by a playground.")] = 1,
    traffic: options.Traffic = None,
    model: options.Model = None,
    catalogue: options.CatalogueFile = None,
    target: Annotated[
        str | None,
        typer.Option(
            help="The outcome to improve, such as spl or pleasantness [default: the model's first target]."
        ),
    ] = None,
    goal: Annotated[
        Literal["mean", "risk"], typer.Option(help="The route's figure, or the time in risk zones.")
    ] = "mean",
    keep: Annotated[
        list[str] | None, typer.Option(metavar="FROM-TO", help="Metres that must not be touched.")
    ] = None,
    both_ways: Annotated[bool, typer.Option("--both-ways", help="For both walking directions.")] = False,
    with_assumed: Annotated[
        bool, typer.Option("--with-assumed", help="Count on effects that the model only assumes.")
    ] = False,
    better: Annotated[Literal["higher", "lower"] | None, typer.Option(help="For your own target.")] = None,
    step: Annotated[
        float | None, typer.Option(help="The shortest length to build, in metres [default: 50 or more].")
    ] = None,
    years: Annotated[float, typer.Option(metavar="N", help="Plan for trees of this age.")] = 10,
    curve: Annotated[Path | None, typer.Option(help="Also write benefit against budget here.")] = None,
    bill: Annotated[Path | None, typer.Option(help="Also write a row for each street and measure.")] = None,
    ruled_out: Annotated[
        Path | None, typer.Option(help="Also write where measures do not fit, and why.")
    ] = None,
    *,
    reading: options.RouteReading,
) -> None:
    """Choose what to build where for a budget, along a route or across an area."""
    from streetphys_core.scenarios.costs import read_catalogue, typed_budget, write_scenario
    from streetphys_core.scenarios.measures import check_years
    from streetphys_core.walk import Stretch

    written = [path for path in (output, curve, bill, ruled_out) if path]
    for path in written:
        keep_inputs(path, walk, osm, within, walkers, traffic, catalogue)
    if len({path.resolve() for path in written}) < len(written):
        raise InputError("Two outputs name the same file. Give each a file of its own.")
    if walk is not None and (within or walkers or (school_weight, playground_weight) != (1, 1)):
        raise InputError("--within, --walkers and the weights are for an area. Leave them out, or the route.")
    if walk is None and (goal == "risk" or keep or both_ways or better or step or reading.reverse):
        raise InputError(
            "--goal risk, --keep, --both-ways, --better, --step and --reverse need a route's file."
        )
    amount = typed_budget(budget)
    check_years(years)
    measures, kept = read_catalogue(catalogue, decimal=reading.decimal), tuple(map(Stretch.parse, keep or ()))
    if walk is not None:
        street = reading.street(walk, osm, traffic)
    elif osm is not None:
        from streetphys_core.area.survey import read_area_map, read_boundary, survey_area

        boundary = read_boundary(within) if within else None
        extract, layers = read_area_map(
            osm, boundary.bounds if boundary else None, {"traffic": traffic} if traffic else None, note=note
        )
    else:
        raise InputError("Give a route's file, or a map with --osm to plan for an area.")

    from streetphys_core.response.model import load_model
    from streetphys_core.views.budget import plan_words, ruled_out_lines
    from streetphys_core.views.plans import cost_words
    from streetphys_core.writers import GIS_SUFFIXES, write_table

    loaded = load_model(model)
    with together():
        if walk is None:
            from streetphys_core.area.plan import plan_area
            from streetphys_core.area.screen import screen_area

            area = screen_area(
                survey_area(extract, boundary, layers=layers, progress=progress("Screening the streets")),
                model=loaded,
                outcome=target,
                walkers=walkers,
                school_weight=school_weight,
                playground_weight=playground_weight,
            )
            made = plan_area(
                area,
                extract,
                amount,
                measures,
                years=years,
                with_assumed=with_assumed,
                progress=progress("Planning"),
            )
            costs, basis = made.bill(lines=output.suffix.lower() in GIS_SUFFIXES), " ".join(area.notes)
            write_table(costs, output)
        else:
            from streetphys_core.scenarios.costs import cost_table
            from streetphys_core.scenarios.planning.brief import Brief
            from streetphys_core.scenarios.planning.plan import plan_budget
            from streetphys_core.street import walk_of
            from streetphys_core.views.words import inputs_words

            wishes = goal, kept, both_ways, with_assumed, better
            brief = Brief(amount, target or loaded.targets[0], *wishes, step_m=step, years=years)
            made, table = plan_budget(street, loaded, brief, measures), walk_of(street, loaded.card)
            costs = cost_table(street, made.scenario, measures).assign(model_label=made.model_label)
            basis = f"{inputs_words(table, loaded.inputs)}."
            write_scenario(output, made.scenario, costs, table)
        if curve is not None:
            write_table(made.curve.assign(model_label=made.model_label), curve)
        if bill is not None:
            write_table(made.bill(lines=bill.suffix.lower() in GIS_SUFFIXES), bill)
        if ruled_out is not None:
            write_table(made.ruled_out, ruled_out)
    note(
        "\n".join(
            [*ruled_out_lines(made), plan_words(made), f"{cost_words(costs)} {basis} {made.model_label}."]
        )
    )


def measures(output: options.Output) -> None:
    """Write the placeholder measures, to edit and give as --catalogue."""
    from streetphys_core.scenarios.costs import catalogue_table
    from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
    from streetphys_core.writers import write_table

    write_table(catalogue_table(DEFAULT_CATALOGUE), output)
