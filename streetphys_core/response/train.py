"""Train a response model on a set of walks."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import torch

from streetphys_core.cards import HeldOut, InputCard, ModelCard, TargetCard
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.response.evaluate import score_held_out, split_walks
from streetphys_core.response.fit import Fitted, fit_ensemble
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.network import one_thread
from streetphys_core.response.predict import run_network
from streetphys_core.response.series import Series, additive, walker_of_rows
from streetphys_core.response.study import Study, gather_study
from streetphys_core.walk import quantity


def train_model(
    walks: Sequence[pd.DataFrame],
    *,
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    name: str = "My model",
    seed: int = 42,
    reference: Mapping[str, float] | None = None,
    progress: Callable[[float], None] | None = None,
) -> ResponseModel:
    """Learn how each target departs from a walker's own level as the street changes.

    Each target is fitted twice: without some walks, to score it on them, and then on all.
    Levels are stated for the `reference` street, by default the walks' average. `progress`
    gets the share done, from 0 to 1; an exception that it raises ends the training.
    """
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 up.")
    study = gather_study(walks, targets, inputs)
    ranges = {
        column: InputCard(
            low=seen.min(), high=seen.max(), reference=(reference or {}).get(column, seen.mean())
        )
        for column, seen in zip(study.inputs, study.seen.T, strict=True)
    }
    street = np.array([[seen.reference for seen in ranges.values()]])

    def progress_of(fit: int) -> Callable[[float], None]:
        return lambda done: progress((fit + done) / (2 * len(study.series))) if progress else None

    networks, cards = {}, {}
    with one_thread():
        for number, (target, series) in enumerate(study.series.items()):
            rng = np.random.default_rng(seed)
            split = split_walks(series, rng)
            held_out = score_held_out(fit_ensemble(split.training, rng, progress_of(2 * number)), split)
            fitted = fit_ensemble(series, rng, progress_of(2 * number + 1))
            fitted.network.offset[:] = torch.tensor(run_network(fitted.network, street[:, fitted.used])[:, 0])
            networks[target], cards[target] = fitted.network, _target_card(fitted, series, study, held_out)

    card = ModelCard(
        name=name,
        seed=seed,
        data=study.data,
        simulated=study.simulated,
        inputs=ranges,
        targets=cards,
        evidence={column: _evidence(column, cards, study) for column in study.inputs},
    )
    return ResponseModel(card, networks)


def _target_card(fitted: Fitted, series: Sequence[Series], study: Study, held_out: HeldOut) -> TargetCard:
    if not fitted.used:
        caveat = "No input had a detectable effect"
    elif held_out.model.rmse >= held_out.constant.rmse:
        caveat = "No better than a constant on held-out walks"
    else:
        caveat = ""
    return TargetCard(
        typical=float(np.nanmedian(_walker_levels(fitted, series))),
        change=fitted.change,
        gate=dict(zip(study.inputs, fitted.gate.tolist(), strict=True)),
        used=tuple(study.inputs[number] for number in fitted.used),
        tuning_steps=fitted.tuning_steps,
        held_out=held_out,
        caveat=caveat,
    )


def _walker_levels(fitted: Fitted, series: Sequence[Series]) -> Floats:
    """What each walker would show on the reference street, whichever routes they took."""
    rest = np.concatenate([additive(s.target, fitted.change) - fitted.effect(s.inputs) for s in series])
    levels = np.asarray(pd.Series(rest).groupby(walker_of_rows(series)).mean())
    return np.exp(levels) if fitted.change == "ratio" else levels


def _evidence(column: str, targets: Mapping[str, TargetCard], study: Study) -> str:
    data = study.data.description.lower()
    moved = [quantity(name).technical or name for name, target in targets.items() if column in target.used]
    if not moved:
        return f"The {data} showed no detectable effect of this input, so the model gives it none."
    return f"Its effect on {', '.join(moved)} is an association in the {data}, which does not prove a cause."
