"""`streetphys analyse`, `train` and `compare`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from streetphys_core.cli import options
from streetphys_core.cli.options import note, pairs
from streetphys_core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from streetphys_core.analysis.exclusions import Exclusions
    from streetphys_core.response.options import Progress, TrainingOptions

Folder = Annotated[Path, typer.Option("-o", "--output", help="The folder to write to.")]
Targets = Annotated[list[str], typer.Option(help="A numeric column to predict. Repeat it for several.")]
Inputs = Annotated[
    list[str] | None, typer.Option("--input", help="An input column [default: the standard ones].")
]
Effort = Annotated[bool, typer.Option("--effort", help="Add walking speed and slope as inputs.")]


@dataclass(frozen=True)
class Fitting:
    """How to train."""

    mode: Annotated[
        Literal["response", "forecast"], typer.Option(help="Only response models drive maps.")
    ] = "response"
    split: Annotated[
        Literal["auto", "walker", "route", "paper"], typer.Option(help="auto is the strictest possible.")
    ] = "auto"
    seed: int = 42
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A hyperparameter, or the gate.")
    ] = None

    def checked(self) -> "TrainingOptions":
        from streetphys_core.response.options import make_options

        return make_options(
            **{"mode": self.mode, "split": self.split, "seed": self.seed} | pairs(self.settings, "--set")
        )


@dataclass(frozen=True)
class Excluding:
    """What to leave out."""

    exclude: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHO[:TARGET][:FROM-TO]=REASON",
            help="Leave out a walker, a file or 'walk 3', or some seconds.",
        ),
    ] = None
    rule: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[TARGET:]RULE=LIMIT", help="An exclusion rule's limit, such as settle_s=120, or off."
        ),
    ] = None
    default_rules: Annotated[
        bool,
        typer.Option(help="Leave out flat and impossible signals, GPS jumps, detours and the first minute."),
    ] = True

    def checked(self) -> "Exclusions":
        from streetphys_core.analysis.exclusions import ByHand, Exclusions, parse_limit
        from streetphys_core.recordings.track import column_called

        rules = {}
        for key, limit in pairs(self.rule, "--rule").items():
            target, colon, name = key.rpartition(":")
            rules[column_called(target) + colon + name] = parse_limit(limit)
        by_hand = (
            one.model_copy(update={"target": one.target and column_called(one.target)})
            for one in map(ByHand.parse, self.exclude or [])
        )
        return Exclusions(rules=rules, by_hand=tuple(by_hand), defaults=self.default_rules)

    def applied(self, walks: list["pd.DataFrame"], targets: list[str]) -> list["pd.DataFrame"]:
        from streetphys_core.analysis.exclusions import exclude

        screened = exclude(walks, targets, self.checked())
        screened.refuse_empty(each=True)
        for line in screened.summary():
            note(line)
        return screened.walks


def analyse(
    walks: options.Walks,
    output: Folder,
    target: Annotated[
        list[str] | None, typer.Option(help="A response column [default: the physiology].")
    ] = None,
    inputs: Inputs = None,
    effort: Annotated[
        bool, typer.Option("--effort", help="Make speed and slope factors. They are adjusted for anyway.")
    ] = False,
    primary: Annotated[
        str | None, typer.Option(metavar="FACTOR:TARGET", help="The planned test. The rest are exploratory.")
    ] = None,
    *,
    excluding: Excluding,
    reading: options.Reading,
) -> None:
    """Exclusions, adjusted effects, associations, lags and transitions: tables, figures and methods."""
    from streetphys_core.analysis.adjusted import findings
    from streetphys_core.analysis.report import analyse_walks
    from streetphys_core.recordings.track import column_called
    from streetphys_core.views.write_up import write_up

    tables, targets, factors = _study(walks, target, inputs, effort, reading)
    cause, _, response = (column_called(part.strip()) for part in (primary or "").partition(":"))
    results = analyse_walks(
        tables,
        factors=factors,
        targets=targets,
        primary=(cause, response) if primary else None,
        exclusions=excluding.checked(),
    )
    for line in results.screened.summary():
        note(line)
    write_up(
        results,
        output,
        reading={name: value for name, value in reading.keywords.items() if value not in (None, {})},
    )
    found = results["lags"].dropna(subset="lag_s")
    note(
        "\n".join(f"{row.target} follows {row.factor} by {row.lag_s:.0f} s" for row in found.itertuples())
        or "No detectable lag."
    )
    note("\n".join(findings(results["effects"])))


def power(
    target: Annotated[str, typer.Option(help="The response, such as rmssd.")],
    effect: Annotated[
        float, typer.Option(metavar="PERCENT", help="Its change for 10 points or 5 dB of the first factor.")
    ],
    walks: Annotated[
        list[Path] | None, typer.Argument(help="A pilot's walk tables [default: assumed noise].")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The table to write [default: CSV on the screen].")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            help="The factor to test, then any to hold fixed [default: greenery and spl, or a pilot's own].",
        ),
    ] = None,
    route: Annotated[
        Path | None, typer.Option(help="The planned route [default: the pilot's, or an assumed one].")
    ] = None,
    osm: options.Osm = None,
    walkers: Annotated[
        list[int] | None, typer.Option(help="Repeat it for several [default: 5 to 100].")
    ] = None,
    minutes: Annotated[
        list[float] | None, typer.Option(help="Likewise [default: half, all and twice the route].")
    ] = None,
    *,
    excluding: Excluding,
    reading: options.Reading,
) -> None:
    """The chance that a planned study finds an effect, for numbers of walkers and minutes."""
    from streetphys_core.analysis.adjusted import names_in_words
    from streetphys_core.analysis.power import power_words, study_power
    from streetphys_core.recordings.track import column_called, read_walks
    from streetphys_core.walk import columns_in
    from streetphys_core.writers import write_table

    if osm and not route:
        raise InputError("--osm estimates the surroundings of a --route. Give that too.")
    if output:
        options.keep_inputs(output, route, *(walks or []))
    target, *factors = map(column_called, [target, *(inputs or [])])
    pilot = read_walks(walks, names=[target, *factors], note=note, **reading.keywords) if walks else []
    if target in columns_in(pilot):
        pilot = excluding.applied(pilot, [target])
    planned = options.RouteReading(**vars(reading)).street(route, osm, None).walk if route else None
    with typer.progressbar(length=100, label="Simulating", file=sys.stderr) as bar:
        table = study_power(
            pilot,
            target=target,
            effect=effect,
            factors=factors,
            route=planned,
            walkers=walkers or (),
            minutes=minutes or (),
            progress=lambda done: bar.update(round(100 * done) - bar.pos),
        )
    if output:
        write_table(table, output)
    else:
        typer.echo(table[["walkers", "minutes", "power"]].to_csv(index=False, lineterminator="\n"), nl=False)
    first = table.iloc[0]
    note(
        f"To find {effect:+g}% in {target} per {first['per']} of {first['factor']}, adjusted for "
        f"{names_in_words(first['adjusted_for'])}.\nNoise {first['noise']}. The route is {first['route']}."
    )
    note("\n".join(power_words(table)))


def train(
    walks: options.Walks,
    target: Targets,
    output: Folder,
    inputs: Inputs = None,
    effort: Effort = False,
    *,
    fitting: Fitting,
    excluding: Excluding,
    reading: options.Reading,
) -> None:
    """Fit an MI-LSTM to recorded walks."""
    chosen = fitting.checked()
    tables, targets, factors = _study(walks, target, inputs, effort, reading)
    tables = excluding.applied(tables, targets)

    from streetphys_core.response.model import save_model
    from streetphys_core.response.train import train_model
    from streetphys_core.views.models import how_it_works, score_table, tidy_scores, verdicts

    with _progress() as progress:
        model = train_model(
            tables,
            targets=targets,
            inputs=factors or None,
            name=output.resolve().name,
            options=chosen,
            progress=progress,
        )
    save_model(model, output)
    note(
        "\n".join(
            [
                f"{model.card.label}. {how_it_works(model.card)}",
                tidy_scores(score_table(model.card)).to_string(index=False),
                *verdicts(model.card),
            ]
        )
    )


def compare(
    walks: options.Walks,
    target: Targets,
    output: Folder,
    vary: Annotated[
        str | None, typer.Option(metavar="NAME=A,B,C", help="A hyperparameter to vary instead of the gate.")
    ] = None,
    inputs: Inputs = None,
    effort: Effort = False,
    *,
    fitting: Fitting,
    excluding: Excluding,
    reading: options.Reading,
) -> None:
    """Score every gate, or several values of one hyperparameter, on one split."""
    chosen = fitting.checked()
    varied = pairs([vary] if vary else None, "--vary")
    tables, targets, factors = _study(walks, target, inputs, effort, reading)
    tables = excluding.applied(tables, targets)

    from streetphys_core.response import experiments
    from streetphys_core.views.models import run_words, tidy_scores
    from streetphys_core.writers import write_tables

    with _progress() as progress:
        request: dict[str, Any] = {
            "targets": targets,
            "inputs": factors or None,
            "options": chosen,
            "progress": progress,
        }
        if varied:
            name, values = varied.popitem()
            result = experiments.vary(tables, name, values.split(","), **request)
        else:
            result = experiments.compare_gates(tables, **request)
    write_tables({output / "scores.csv": result.scores, output / "held_out_curves.csv": result.curves})
    note(f"{run_words(result.scores)}\n{tidy_scores(result.scores).to_string(index=False)}")


def _study(
    paths: list[Path],
    targets: list[str] | None,
    inputs: list[str] | None,
    effort: bool,
    reading: options.Reading,
) -> tuple[list["pd.DataFrame"], list[str], list[str]]:
    """The walks, and the targets and inputs as the reader calls them."""
    from streetphys_core.quantities import INPUTS
    from streetphys_core.recordings.track import column_called, read_walks, with_effort_inputs
    from streetphys_core.walk import label_of, source_notes

    targets, inputs = list(map(column_called, targets or [])), list(map(column_called, inputs or []))
    walks = read_walks(paths, names=targets + inputs, note=note, **reading.keywords)
    if not all(label_of(walk, "walker") for walk in walks):
        note("Walks with no walker column count as one walker each, and go by the name of their file.")
    walks, inputs = with_effort_inputs(walks, inputs, add=effort)
    for line in source_notes(walks, [*(inputs or INPUTS), *targets]):
        note(line)
    return walks, targets, inputs


@contextmanager
def _progress() -> Iterator[Callable[["Progress"], None]]:
    with typer.progressbar(length=1000, label="Training", file=sys.stderr) as bar:

        def show(step: "Progress") -> None:
            if step.validation_loss is not None:
                bar.label = f"{step.label}: validation loss {step.validation_loss:.4g}"
            bar.update(max(round(1000 * step.done) - bar.pos, 0))

        yield show
