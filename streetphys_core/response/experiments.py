"""Several fits on one split, side by side: the form of paper A's Table 3 and Figure 6."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.cards import data_label
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.response.evaluate import (
    at_walkers_levels,
    forecast_baselines,
    response_baselines,
    score_all,
    scored_rows,
)
from streetphys_core.response.fit import fit_ensemble, fit_forecaster, fit_lags
from streetphys_core.response.forecaster import forecast_series, one_thread
from streetphys_core.response.options import (
    DEFAULT_OPTIONS,
    FitProgress,
    Gate,
    Listener,
    TrainingOptions,
    make_options,
)
from streetphys_core.response.series import Split, split_walks, targets_of
from streetphys_core.response.train import gather_study

MOST_VALUES = 20
ONE_INPUT = (
    "A gate weighs inputs against each other, so with a single input every gate gives the same network. "
    "Choose two inputs or more to compare them."
)


@dataclass(frozen=True, eq=False)
class Experiment:
    scores: pd.DataFrame
    """`target`, `model`, `mae`, `mae_normalised`, `rmse`, `r2`, `split`, `data_label`; baselines last.

    Each row also has the run's `inputs`, `size`, `walks`, `seconds` and `note`.
    """
    curves: pd.DataFrame
    """`target`, `model`, `walk`, `t`, `observed`, `predicted`: each held-out second, NaN if not scored."""

    def _repr_html_(self) -> str:
        return tables_html({"Scores on held-out walks": self.scores})


def compare_gates(
    walks: Sequence[pd.DataFrame],
    *,
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    options: TrainingOptions = DEFAULT_OPTIONS,
    progress: Listener | None = None,
) -> Experiment:
    """Table 3: the models `pearson`, `kendall`, `mi` and `none`, beside the baselines."""
    variants = {gate: options.model_copy(update={"gate": gate}) for gate in get_args(Gate)}
    return _run(walks, targets, inputs, options, variants, progress)


def vary(
    walks: Sequence[pd.DataFrame],
    name: str,
    values: Sequence[str],
    *,
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    options: TrainingOptions = DEFAULT_OPTIONS,
    progress: Listener | None = None,
) -> Experiment:
    """A model, such as `hidden=32`, for each value of one option. All share the split of `options`."""
    name = name.strip().lower().replace("-", "_")
    if name in ("mode", "split"):
        raise InputError(f"Scores under one {name} cannot be ranked against another's. Train once for each.")
    if not 0 < len(values) <= MOST_VALUES:
        raise InputError(f"There are {len(values)} values for {name}. Give from 1 to {MOST_VALUES}.")
    each = [make_options(**options.model_dump() | {name: value}) for value in values]
    variants = {f"{name}={getattr(variant, name)}": variant for variant in each}
    return _run(walks, targets, inputs, options, variants, progress)


def _run(
    walks: Sequence[pd.DataFrame],
    targets: Sequence[str],
    inputs: Sequence[str] | None,
    options: TrainingOptions,
    variants: Mapping[str, TrainingOptions],
    progress: Listener | None,
) -> Experiment:
    study = gather_study(walks, targets, inputs)
    splits = {target: split_walks(series, options) for target, series in study.series.items()}
    alike = len(study.inputs) == 1 and set(variants) == set(get_args(Gate))
    fitted = {"none": variants["none"]} if alike else variants
    label, fits = data_label(study.data, simulated=study.simulated), len(splits) * len(fitted)
    scores, curves = [], []
    for number, (target, split) in enumerate(splits.items()):
        followers = {
            model: FitProgress(progress, f"{target}, {model}", fit, fits)
            for fit, model in enumerate(fitted, start=number * len(fitted))
        }
        with one_thread():
            if options.mode == "response":
                predictions = _responses(split, study.inputs, target, fitted, followers)
            else:
                predictions = _forecasts(split, fitted, followers)
        if alike:
            predictions = dict.fromkeys(variants, predictions["none"]) | predictions
        if not scored_rows(split, predictions).any():
            raise InputError(
                f"No held-out second of {target} is covered by all these values. Give closer ones."
            )
        for model, score in score_all(split, predictions, options.mode).items():
            scores.append(
                {
                    "target": target,
                    "model": model,
                    **score.model_dump(),
                    "split": split.by,
                    "data_label": label,
                    "data_note": study.data.description,
                    "inputs": ", ".join(study.inputs),
                    "size": variants.get(model, options).size,
                    "walks": len(study.series[target]),
                    "seconds": int(np.isfinite(targets_of(study.series[target])).sum()),
                    "note": ONE_INPUT if alike else "",
                }
            )
        curves += _curves(target, split, predictions)
    return Experiment(pd.DataFrame(scores), pd.concat(curves, ignore_index=True))


def _responses(
    split: Split,
    inputs: Sequence[str],
    target: str,
    variants: Mapping[str, TrainingOptions],
    followers: Mapping[str, FitProgress],
) -> dict[str, Floats]:
    fits: dict[float, AdditiveFit] = {}
    predictions = {}
    for model, options in variants.items():
        follower, winsorise = followers[model], options.winsorise
        if winsorise not in fits:
            fits[winsorise] = fit_lags(split.training, inputs, target, winsorise, follower)
        fitted = fit_ensemble(fits[winsorise], split.training, options, follower, trial=True)
        predictions[model] = at_walkers_levels(fitted.effect, split.held_out, fitted.change)
    return predictions | response_baselines(split, fitted.change)


def _forecasts(
    split: Split, variants: Mapping[str, TrainingOptions], followers: Mapping[str, FitProgress]
) -> dict[str, Floats]:
    """A baseline that the varied option changes, as the horizon does persistence, is given for each value."""
    predictions: dict[str, Floats] = {}
    baselines: dict[str, dict[str, Floats]] = {}
    for model, options in variants.items():
        fitted = fit_forecaster(split, options, followers[model])
        predictions[model] = forecast_series(fitted.network, split.held_out, followers[model].alive)
        for baseline, predicted in forecast_baselines(split, fitted).items():
            baselines.setdefault(baseline, {})[f"{baseline} ({model})"] = predicted
        followers[model].reached(1.0)
    rows = scored_rows(split, predictions)
    for baseline, each in baselines.items():
        first, *others = each.values()
        same = all(np.array_equal(first[rows], other[rows]) for other in others)
        predictions |= {baseline: first} if same else each
    return predictions


def _curves(target: str, split: Split, predictions: Mapping[str, Floats]) -> list[pd.DataFrame]:
    lengths = [len(walk.target) for walk in split.held_out]
    seconds = {
        "walk": np.repeat([walk.name for walk in split.held_out], lengths),
        "t": np.concatenate([np.arange(length) for length in lengths]),
        "observed": targets_of(split.held_out),
    }
    rows = scored_rows(split, predictions)
    return [
        pd.DataFrame(
            {"target": target, "model": model, **seconds, "predicted": np.where(rows, values, np.nan)}
        )
        for model, values in predictions.items()
    ]
