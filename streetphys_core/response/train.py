"""Training a model: which walks and columns it can learn from, the fit, and its card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from streetphys_core.analysis.blocks import walker_ids
from streetphys_core.analysis.routes import route_ids
from streetphys_core.analysis.timeline import additive, kind_of_change
from streetphys_core.cards import NOT_ABOVE_CONSTANT, DataCard, InputCard, ModelCard, TargetCard
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import INPUTS, quantity
from streetphys_core.response.evaluate import (
    CONSTANT,
    PERSISTENCE,
    at_walkers_levels,
    beats,
    forecast_baselines,
    held_out_card,
    response_baselines,
)
from streetphys_core.response.fit import (
    Fitted,
    fit_ensemble,
    fit_forecaster,
    fit_lags,
    lesson_of,
    response_gate,
)
from streetphys_core.response.forecaster import Forecaster, forecast_series, one_thread
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.network import Ensemble
from streetphys_core.response.options import DEFAULT_OPTIONS, FitProgress, Listener, TrainingOptions
from streetphys_core.response.predict import hold_through_gaps, input_values, numbers
from streetphys_core.response.series import (
    Series,
    Split,
    split_walks,
    targets_of,
    walker_of_rows,
)
from streetphys_core.response.teach import Teacher, teach
from streetphys_core.walk import (
    Source,
    has_values,
    label_of,
    refuse_assumed,
    source_of,
    sources,
    value_columns,
    walker_name,
    without_assumed,
)

LEAST_WALK_S = 30
LEAST_TOTAL_S = 300
MOST_HOURS = 100
MOST_MISFIT = 0.15

NO_EFFECT = "No input had a detectable effect"
NOT_LEARNT = "The network did not learn all of the fitted effects, so raise gate_floor"
NOT_ABOVE_PERSISTENCE = "Not shown to beat repeating the last value"


@dataclass(frozen=True, eq=False)
class TrainingData:
    inputs: tuple[str, ...]
    series: dict[str, list[Series]]
    """For each target, the walks that have it."""
    seen: Floats
    """(seconds, inputs) wherever some target is known."""
    data: DataCard
    simulated: bool


def train_model(
    walks: Sequence[pd.DataFrame],
    *,
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    name: str = "My model",
    options: TrainingOptions = DEFAULT_OPTIONS,
    reference: Mapping[str, float] | None = None,
    progress: Listener | None = None,
) -> ResponseModel:
    """Learn how each target follows the street or, in forecast mode, the street and its own past.

    A response is fitted twice: without some walks, to score it on them, and then on all. Its levels are
    stated for the `reference` street, by default the walks' average. A forecast is fitted once, as in
    paper A. An exception that `progress` raises ends the training.

    The walks are taken as they are. To leave out faulty signals as the page does, `exclude` them first.
    """
    study = gather_study(walks, targets, inputs)
    splits = {target: split_walks(series, options) for target, series in study.series.items()}
    ranges = _input_cards(study, reference or {}, {})

    networks: dict[str, Ensemble | Forecaster] = {}
    cards = {}
    with one_thread():
        for number, (target, split) in enumerate(splits.items()):
            if options.mode == "forecast":
                follower = FitProgress(progress, target, number, len(splits))
                networks[target], cards[target] = _forecast(study, target, split, options, follower)
            else:
                fitted: list[Fitted] = []
                for side, series in (("training", split.training), ("all", study.series[target])):
                    done = 2 * number + len(fitted)
                    follower = FitProgress(progress, f"{target}, {side} walks", done, 2 * len(splits))
                    fit = fit_lags(series, study.inputs, target, options.winsorise, follower)
                    fitted.append(fit_ensemble(fit, series, options, follower, trial=not fitted))
                networks[target], cards[target] = _response(study, target, split, ranges, *fitted)
    return ResponseModel(_card(name, study, ranges, cards, options), networks)


def teach_model(
    walks: Sequence[pd.DataFrame],
    teachers: Mapping[str, Teacher],
    *,
    inputs: Sequence[str],
    name: str,
    reference: Mapping[str, float],
    ranges: Mapping[str, tuple[float, float]] | None = None,
    steps: int = 300,
) -> ResponseModel:
    """A model whose members follow given laws, over the walks' range of each input or the one in `ranges`.

    The walks decide only the gate and the typical levels, and some of them are held out to score it on.
    """
    study = gather_study(walks, list(teachers), inputs)
    seen = _input_cards(study, reference, ranges or {})
    ends = np.array([(one.low, one.high) for one in seen.values()])
    networks, cards = {}, {}
    for target, series in study.series.items():
        split, change = split_walks(series, DEFAULT_OPTIONS), kind_of_change(targets_of(series))
        lesson = lesson_of(teachers[target], split.training, study.inputs, ends)
        gate = response_gate(split.training, change, DEFAULT_OPTIONS)
        with one_thread():
            taught = teach(lesson, gate, steps, DEFAULT_OPTIONS, FitProgress(None, target, 0, 1))
        used = list(compress(study.inputs, taught.network.project.any(axis=0)))
        fitted = Fitted(taught, change, used)
        networks[target], cards[target] = _response(study, target, split, seen, fitted, fitted)
    card = _card(name, study, seen, cards, DEFAULT_OPTIONS)
    return ResponseModel(card.model_copy(update={"teacher": "law"}), networks)


def gather_study(
    walks: Sequence[pd.DataFrame], targets: Sequence[str], inputs: Sequence[str] | None
) -> TrainingData:
    """Check the walks and line them up.

    Assumed values are gaps. A walk that lacks an input is left out, and the card names it.
    """
    _check_request(walks, targets, inputs or ())
    refuse_assumed(walks, [*targets, *(inputs or ())])
    walks = without_assumed(walks)
    with_target = [walk for walk in walks if any(_has(walk, target) for target in targets)]
    inputs = tuple(dict.fromkeys(_default_inputs(with_target, targets) if inputs is None else inputs))
    if not inputs:
        raise InputError(
            f"There is no input to learn from: none of {', '.join(INPUTS)} varies in most of these walks. "
            "Estimate their exposure from a map, or name other columns as inputs."
        )

    names = [_name(walk, number) for number, walk in enumerate(walks)]
    walkers = walker_ids(walks).tolist()
    routes = route_ids(walks).tolist()
    series: dict[str, list[Series]] = {target: [] for target in targets}
    seen: dict[int, Floats] = {}
    simulated = False
    for number, walk in enumerate(walks):
        if not all(_has(walk, name) for name in inputs):
            continue
        values = input_values(walk, inputs)
        complete = np.isfinite(values).all(axis=1)
        scored = np.zeros(len(walk), dtype=bool)
        for name in series:
            target = np.where(complete, numbers(walk, name), np.nan)
            if np.isfinite(target).sum() >= LEAST_WALK_S:
                held = hold_through_gaps(values)
                its = Series(names[number], walkers[number], routes[number], held, target, walk)
                series[name].append(its)
                simulated |= bool((sources(walk, name) == Source.SIMULATED).any())
                scored |= np.isfinite(target)
                seen[number] = values[scored]
    for name, its_series in series.items():
        _check_enough(name, its_series, inputs)

    used = [walks[number] for number in seen]
    estimated = [name for name in (*inputs, *targets) if Source.ESTIMATED in source_of(used, [name])]
    data = DataCard(
        description=f"Estimated, wholly or in part: {', '.join(estimated)}." if estimated else "",
        walks=len(seen),
        walkers=len({walkers[number] for number in seen}),
        routes=len({routes[number] for number in seen}),
        seconds=sum(map(len, seen.values())),
        left_out=tuple(name for number, name in enumerate(names) if number not in seen),
    )
    return TrainingData(inputs, series, np.concatenate(list(seen.values())), data, simulated)


def join_caveats(*caveats: str) -> str:
    return ". ".join(filter(None, caveats))


def _input_cards(
    study: TrainingData, reference: Mapping[str, float], ranges: Mapping[str, tuple[float, float]]
) -> dict[str, InputCard]:
    cards = {}
    for column, seen in zip(study.inputs, study.seen.T, strict=True):
        low, high = ranges.get(column, (seen.min(), seen.max()))
        cards[column] = InputCard(low=low, high=high, reference=reference.get(column, seen.mean()))
    return cards


def _card(
    name: str,
    study: TrainingData,
    inputs: dict[str, InputCard],
    targets: dict[str, TargetCard],
    options: TrainingOptions,
) -> ModelCard:
    return ModelCard(
        name=name,
        mode=options.mode,
        teacher="lag fit" if options.mode == "response" else None,
        options=options.model_dump(),
        data=study.data,
        simulated=study.simulated,
        inputs=inputs,
        targets=targets,
        evidence={column: _evidence(column, targets, study, options) for column in study.inputs},
    )


def _check_request(walks: Sequence[pd.DataFrame], targets: Sequence[str], inputs: Sequence[str]) -> None:
    if not walks or not targets:
        raise InputError("Training needs at least one walk and one target. Give both.")
    if (hours := sum(map(len, walks)) / 3600) > MOST_HOURS:
        raise InputError(f"These walks last {hours:,.0f} hours, but training takes {MOST_HOURS}. Give fewer.")
    if both := [name for name in inputs if name in targets]:
        raise InputError(f"{both[0]} is both an input and a target. Leave it out of one of them.")
    available = {name: None for walk in walks for name in value_columns(walk) if has_values(walk, name)}
    if missing := [name for name in (*targets, *inputs) if name not in available]:
        raise InputError(
            f"None of these walks has numbers for {', '.join(missing)}. "
            f"Choose from: {', '.join(map(str, available)) or 'nothing, as they hold only positions'}."
        )


def _has(walk: pd.DataFrame, column: str) -> bool:
    return bool(np.isfinite(numbers(walk, column)).any())


def _default_inputs(walks: Sequence[pd.DataFrame], targets: Sequence[str]) -> list[str]:
    """The standard inputs that vary, commonest first, for as long as most walks have them all."""
    having = {name: {n for n, walk in enumerate(walks) if _has(walk, name)} for name in INPUTS}
    kept, chosen = set(range(len(walks))), []
    for name in sorted(INPUTS, key=lambda name: -len(having[name])):
        left = kept & having[name]
        if name not in targets and 2 * len(left) > len(walks):
            values = np.concatenate([numbers(walks[number], name) for number in left])
            if np.nanmin(values) < np.nanmax(values):
                kept = left
                chosen.append(name)
    return sorted(chosen, key=INPUTS.index)


def _name(walk: pd.DataFrame, number: int) -> str:
    labels = ", ".join(filter(None, (walker_name(walk), label_of(walk, "route"))))
    return f"walk {number + 1} ({labels})" if labels else f"walk {number + 1}"


def _check_enough(target: str, series: Sequence[Series], inputs: Sequence[str]) -> None:
    seconds = sum(int(np.isfinite(walk.target).sum()) for walk in series)
    if seconds < LEAST_TOTAL_S:
        raise InputError(
            f"Only {seconds} s have {target} together with {', '.join(inputs)}, but training needs "
            f"{LEAST_TOTAL_S} s, in walks of at least {LEAST_WALK_S} s. Add walks or choose fewer inputs."
        )
    if all(np.nanmin(walk.target) == np.nanmax(walk.target) for walk in series):
        raise InputError(
            f"{target} never changes along a walk, so there is nothing to learn. Choose another."
        )


def _forecast(
    study: TrainingData, target: str, split: Split, options: TrainingOptions, follower: FitProgress
) -> tuple[Forecaster, TargetCard]:
    series = study.series[target]
    fitted = fit_forecaster(split, options, follower)
    predicted = forecast_series(fitted.network, split.held_out, follower.alive)
    baselines = forecast_baselines(split, fitted)
    better, ahead = (beats(predicted, baselines[rival], split.held_out) for rival in (CONSTANT, PERSISTENCE))
    follower.reached(1.0)
    return fitted.network, TargetCard(
        typical=float(pd.Series(targets_of(series)).groupby(walker_of_rows(series)).mean().median()),
        change="difference",
        gate=dict(zip(study.inputs, fitted.network.gate[:-1].tolist(), strict=True)),
        used=study.inputs,
        tuning_steps=fitted.steps,
        held_out=held_out_card(series, split, {"model": predicted, **baselines}, options.mode),
        beats_constant=better,
        caveat=join_caveats("" if better else NOT_ABOVE_CONSTANT, "" if ahead else NOT_ABOVE_PERSISTENCE),
    )


def _response(
    study: TrainingData,
    target: str,
    split: Split,
    inputs: Mapping[str, InputCard],
    trial: Fitted,
    fitted: Fitted,
) -> tuple[Ensemble, TargetCard]:
    """The `fitted` network, set to zero on the reference street, with the held-out scores of the `trial`."""
    series, network = study.series[target], fitted.taught.network
    street = np.array([[seen.reference for seen in inputs.values()]])
    network.offset += network.settled(street)[0]
    predictions = response_baselines(split, trial.change)
    predictions["model"] = at_walkers_levels(trial.effect, split.held_out, trial.change)
    better = bool(fitted.used) and beats(predictions["model"], predictions[CONSTANT], split.held_out)
    return network, TargetCard(
        typical=float(np.nanmedian(_walker_levels(fitted, series))),
        change=fitted.change,
        gate=dict(zip(study.inputs, network.gate.tolist(), strict=True)),
        used=tuple(fitted.used),
        tuning_steps=fitted.taught.steps,
        held_out=held_out_card(series, split, predictions, "response"),
        beats_constant=better,
        caveat=join_caveats(
            "" if fitted.used else NO_EFFECT,
            NOT_LEARNT if fitted.taught.misfit > MOST_MISFIT else "",
            "" if better else NOT_ABOVE_CONSTANT,
        ),
    )


def _walker_levels(fitted: Fitted, series: Sequence[Series]) -> Floats:
    """What each walker would show on the reference street, whichever routes they took."""
    rest = np.concatenate([additive(s.target, fitted.change) - fitted.effect(s.inputs) for s in series])
    levels = np.asarray(pd.Series(rest).groupby(walker_of_rows(series)).mean())
    return np.exp(levels) if fitted.change == "ratio" else levels


def _evidence(
    column: str, targets: Mapping[str, TargetCard], study: TrainingData, options: TrainingOptions
) -> str:
    if options.mode == "forecast":
        return "A forecast reads this input beside the target's own past, and says nothing about its effect."
    data = "simulated walks" if study.simulated else "recorded walks"
    meanings = [quantity(name) for name, target in targets.items() if column in target.used]
    moved = [meaning.technical or meaning.label.lower() for meaning in meanings]
    if not moved:
        return f"The {data} showed no detectable effect of this input, so it has only a range about zero."
    return f"Its effect on {', '.join(moved)} is an association in the {data}, which does not prove a cause."
