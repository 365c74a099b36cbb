"""Fitting one target's network, behind paper A's input gate (section 2.3.2).

An ensemble is taught by the additive lag fit of the walks. A forecaster follows the paper's Table 1.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from scipy.special import digamma

from streetphys_core.analysis.additive import PAIR, fit_additive
from streetphys_core.analysis.associations import kendall_tau, ranks_of
from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.analysis.timeline import Change, kind_of_change
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.gpu import best_device
from streetphys_core.response.forecaster import (
    Forecaster,
    Samples,
    cut_samples,
    losses,
    run_forecaster,
)
from streetphys_core.response.options import FitProgress, TrainingOptions
from streetphys_core.response.predict import run_network
from streetphys_core.response.series import (
    BLOCK_S,
    Series,
    Split,
    departures,
    targets_of,
    winsorised,
    without_extremes,
)
from streetphys_core.response.teach import Lesson, Taught, Teacher, teach

MOST_SAMPLES = 5000
NEIGHBOURS = 3

# Twelve would make the band hold the truth 0.6 points more often, and a prediction take half as long again.
MEMBERS = 8
STEPS, TRIAL_STEPS = 40, 15

PROGRESS_EVERY_STEPS = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    taught: Taught
    change: Change
    used: Sequence[str]

    def effect(self, inputs: Floats) -> Floats:
        """The members' mean change along gapless (seconds, inputs)."""
        return np.asarray(run_network(self.taught.network, inputs).mean(axis=0))


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    network: Forecaster
    training: Samples
    steps: int
    """The optimiser steps behind the weights that were kept."""


def fit_lags(
    series: Sequence[Series], inputs: Sequence[str], target: str, winsorise: float, follower: FitProgress
) -> AdditiveFit:
    """The teacher, which neither the gate nor the seed affects."""
    change = kind_of_change(targets_of(series))
    walks = [
        walk.table.assign(**dict(zip(inputs, walk.inputs.T, strict=True)), **{target: walk.target})
        for walk in without_extremes(series, change, winsorise)
    ]
    return fit_additive(walks, inputs, target, change=change, alive=follower.alive)


def fit_ensemble(
    fit: AdditiveFit,
    series: Sequence[Series],
    options: TrainingOptions,
    follower: FitProgress,
    *,
    trial: bool,
) -> Fitted:
    """Each member follows one draw from the fit. A `trial` is only scored, so one member follows its mean."""

    def teacher(walks: Floats) -> Floats:
        return fit.change(walks)[..., None] if trial else np.moveaxis(draws.change(walks), 0, -1)

    draws, change = fit.draws(MEMBERS), kind_of_change(targets_of(series))
    seen = np.concatenate([walk.inputs[np.isfinite(walk.target)] for walk in series])
    # Far from the walks the fit's curves are flat, and one wild reading must not stretch the lesson.
    knots = {name: ramps.knots for effect, _ in fit.parts() for name, ramps in effect.curve.ramps.items()}
    bounds = np.array(
        [knots[name][[0, -1]] if name in knots else (-np.inf, np.inf) for name in fit.factors]
    ).T
    ranges = np.array([seen.min(axis=0), seen.max(axis=0)]).clip(*bounds).T
    lesson, gate = lesson_of(teacher, series, fit.factors, ranges), response_gate(series, change, options)
    taught = teach(lesson, gate, TRIAL_STEPS if trial else STEPS, options, follower)
    taught.network.bounds[:] = bounds
    follower.reached(1.0)
    return Fitted(taught, change, fit.found)


def lesson_of(teacher: Teacher, series: Sequence[Series], inputs: Sequence[str], ranges: Floats) -> Lesson:
    pair = tuple(inputs.index(name) for name in PAIR) if set(PAIR) <= set(inputs) else ()
    return Lesson(teacher, [walk.inputs.clip(*ranges.T) for walk in series], ranges, pair)


def response_gate(series: Sequence[Series], change: Change, options: TrainingOptions) -> Floats:
    """The gate for a target's departures from each walker's own level, on means over a few seconds."""
    target = winsorised(departures(series, change), options.winsorise)
    rows = pd.DataFrame(np.column_stack([np.concatenate([walk.inputs for walk in series]), target])).dropna()
    blocks = rows.groupby(rows.index // BLOCK_S).mean().to_numpy()
    return gate_weights(blocks[:, :-1].round(9), blocks[:, -1], options)


def fit_forecaster(split: Split, options: TrainingOptions, follower: FitProgress) -> FittedForecaster:
    """Winsorising, scaling and the gate come from the training walks alone."""
    follower.alive()
    device = best_device()
    with torch.random.fork_rng([] if device == "cpu" else None):  # By default it wakes every card.
        torch.manual_seed(options.seed)
        series = _winsorised(split.training, options.winsorise)
        network = _untrained(series, options)
        training, validation, held_out = (
            cut_samples(side, network) for side in (series, split.validation, split.held_out)
        )
        _check_enough(training, validation, held_out, options)
        steps = _train(network.to(device), training, validation, options, follower)
    return FittedForecaster(network.cpu().eval(), training, steps)


def gate_weights(inputs: Floats, target: Floats, options: TrainingOptions) -> Floats:
    """For each column of (samples, inputs), its association with the target as a share of the largest."""
    rows = np.random.default_rng(options.seed).permutation(len(target))[:MOST_SAMPLES]
    inputs, target = inputs[rows], target[rows]
    varies = np.ptp(inputs, axis=0) > 0
    strength = np.zeros(len(varies))
    if varies.any() and np.ptp(target) > 0 and len(target) > NEIGHBOURS:
        strength[varies] = abs(_association(inputs[:, varies], target, options))
    if not strength.any():
        return np.ones(len(strength))
    return np.asarray(np.maximum((strength / strength.max()) ** options.gate_power, options.gate_floor))


def _association(inputs: Floats, target: Floats, options: TrainingOptions) -> Floats:
    match options.gate:
        case "pearson":
            return np.asarray(np.corrcoef(inputs.T, target)[-1, :-1])
        case "kendall":
            return np.array([kendall_tau(ranks_of(column), ranks_of(target)) for column in inputs.T])
        case "mi":
            rng = np.random.RandomState(options.seed)
            inputs, target = _untied(inputs, rng), _untied(target, rng)
            return np.array([_information(column, target) for column in inputs.T])
        case "none":
            return np.zeros(inputs.shape[1])


def _untied(values: Floats, rng: np.random.RandomState) -> Floats:
    """In standard deviations, and shaken by a hair so that no two neighbours are equally near."""
    scaled = values / values.std(axis=0)
    return np.asarray(scaled + 1e-10 * abs(scaled).mean(axis=0).clip(1) * rng.normal(size=scaled.shape))


def _information(x: Floats, y: Floats) -> float:
    """The first estimator of Kraskov et al. (2004). scikit-learn's is the same, but slow to import."""
    points = np.column_stack([x, y])
    reach = np.nextafter(KDTree(points).query(points, [NEIGHBOURS + 1], p=np.inf)[0][:, 0], 0)
    within = [
        KDTree(axis).query_ball_point(axis, reach, p=np.inf, return_length=True)
        for axis in np.hsplit(points, 2)
    ]
    return max(float(digamma([len(x), NEIGHBOURS]).sum() - digamma(within).mean(axis=1).sum()), 0)


def _winsorised(series: Sequence[Series], percent: float) -> list[Series]:
    pooled = winsorised(targets_of(series), percent)
    return [replace(walk, target=walk.target.clip(np.nanmin(pooled), np.nanmax(pooled))) for walk in series]


def _untrained(series: Sequence[Series], options: TrainingOptions) -> Forecaster:
    rows = np.concatenate([np.column_stack([walk.inputs, walk.target]) for walk in series])
    rows = rows[np.isfinite(rows[:, -1])]
    network = Forecaster(rows.shape[1] - 1, options)
    network.centre[:] = torch.tensor(rows.mean(axis=0))
    network.spread[:] = torch.tensor(np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1))
    network.gate[:-1] = torch.tensor(gate_weights(rows[:, :-1], rows[:, -1], options))
    return network


def _check_enough(
    training: Samples, validation: Samples, held_out: Samples, options: TrainingOptions
) -> None:
    for side, samples in (("training", training), ("validation", validation), ("held-out", held_out)):
        if not len(samples):
            raise InputError(
                f"No {side} walk has the {options.window_s + options.horizon_s} s that a window and its "
                "horizon take. Shorten window_s or horizon_s, or add longer walks."
            )
    if len(training) < options.batch:
        raise InputError(
            f"The training walks give {len(training)} windows, but a batch takes {options.batch}. "
            "Lower batch, window_s or horizon_s, or add walks."
        )


def _train(
    network: Forecaster,
    training: Samples,
    validation: Samples,
    options: TrainingOptions,
    follower: FitProgress,
) -> int:
    """Train in place, keep the epoch with the lowest validation MAE, and return its last step's number."""
    optimiser = torch.optim.Adam(
        network.parameters(), options.learning_rate, weight_decay=options.weight_decay
    )
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser,
        factor=options.plateau_factor,
        patience=options.plateau_patience,
        min_lr=options.least_learning_rate,
    )
    rng, device = np.random.default_rng(options.seed), network.gate.device
    batches = len(training) // options.batch
    best_step, best_mae, best_state = 0, np.inf, copy.deepcopy(network.state_dict())
    step = 0
    recent: list[float] = []
    for _ in range(options.epochs):
        network.train()
        for batch in rng.permutation(len(training))[: batches * options.batch].reshape(batches, -1):
            if len(recent) == PROGRESS_EVERY_STEPS:
                follower.reached(step / (batches * options.epochs), step, float(np.mean(recent)))
                recent = []
            follower.alive()
            optimiser.zero_grad()
            errors = network(training.windows(batch).to(device)) - training.labels[batch].to(device)
            loss = losses(errors[training.labels[batch].isfinite()], options).mean()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), options.clip_norm)
            optimiser.step()
            step += 1
            recent.append(loss.item())
        errors = run_forecaster(network, validation, follower.alive) - validation.labels
        errors = errors[validation.labels.isfinite()]
        unseen, mae = float(losses(errors, options).mean()), float(errors.abs().mean())
        follower.reached(step / (batches * options.epochs), step, float(np.mean(recent)), unseen)
        recent = []
        scheduler.step(mae)
        if mae < best_mae:
            best_step, best_mae, best_state = step, mae, copy.deepcopy(network.state_dict())
        if step - best_step >= options.patience * batches:
            break
    network.load_state_dict(best_state)
    return best_step
