"""Fitting one target's network.

An ensemble gets paper A's input gate (section 2.3.2), starting weights with which the LSTM computes a lagged
fit, and then Adam. A forecaster follows the protocol of the paper's Table 1.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.linalg import helmert
from scipy.signal import lfilter
from scipy.stats import kendalltau
from sklearn.feature_selection import mutual_info_regression, r_regression
from torch import Tensor

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.accuracy import BAND_SDS
from streetphys_core.response.lagged import (
    LEAST_WALKERS_TO_RESAMPLE,
    LaggedFit,
    Sizes,
    Term,
    Timing,
    fit_lagged,
)
from streetphys_core.response.network import (
    CANDIDATE,
    FORGET,
    INPUT,
    Ensemble,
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
    Change,
    Series,
    Split,
    Windows,
    cut_windows,
    departures,
    kind_of_change,
    targets_of,
    winsorised,
)
from streetphys_core.response.teach import Lesson, Teacher

INTERACTING = ("greenery", "spl")
MOST_SAMPLES = 5000
NEIGHBOURS = 3

# The mean delay of each cell in the delay line, counted back from the readout.
DELAY_STAGES_S = (2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 10)
TIME_CONSTANTS_S = tuple(np.geomspace(0.25, 110, 50))
STEP_RESPONSE_S = 400

MEMBERS = 6
BATCH_WINDOWS = 16
MOST_STEPS, CHECK_EVERY_STEPS, PATIENCE_STEPS = 120, 10, 30
# A change to the chain of cells compounds along it, so the other layers can learn faster.
OUTER_LAYERS_SPEED = 10
# The fall in a member's loss on its unseen walkers that counts as better than luck.
LEAST_GAIN = 2.0

PROGRESS_EVERY_STEPS = 10


@dataclass(frozen=True, eq=False)
class Fitted:
    network: Ensemble
    change: Change
    gate: Floats
    used: list[int]
    tuning_steps: int

    def effect(self, inputs: Floats) -> Floats:
        """The members' mean change along gapless (seconds, inputs)."""
        return np.asarray(run_network(self.network, inputs).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Start:
    """The part of a fit that neither the gate nor the seed affects."""

    change: Change
    windows: Windows
    lagged: LaggedFit


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    network: Forecaster
    training: Samples
    steps: int
    """The optimiser steps behind the weights that were kept."""


def find_start(series: Sequence[Series], winsorise: float, follower: FitProgress) -> Start:
    """Everything in a fit, scaling and gate included, is learnt from `series` alone."""
    change = kind_of_change(series)
    windows = cut_windows(series, change, winsorise)
    return Start(change, windows, fit_lagged(windows, follower.alive))


def fit_ensemble(start: Start, options: TrainingOptions, follower: FitProgress) -> Fitted:
    windows, lagged, rng = start.windows, start.lagged, np.random.default_rng(options.seed)
    inputs = np.stack([windows.block_means(values) for values in np.moveaxis(windows.standard, 2, 0)], 2)
    gate = gate_weights(inputs[windows.known].round(9), windows.target[windows.known], options)
    network = _starting_network(lagged.terms, lagged.sizes.mean + _scatter(lagged.band), windows, gate)
    used = _used_inputs(lagged.terms)
    loss = _Loss(network, windows, used, lagged.sizes, _halves(windows, rng), options)
    steps = _tune(loss, rng, follower, MOST_STEPS if used else 0)
    follower.reached(1.0)
    return Fitted(network, start.change, gate, used, steps)


def lesson_of(teacher: Teacher, series: Sequence[Series], inputs: Sequence[str], ranges: Floats) -> Lesson:
    pair = tuple(inputs.index(name) for name in INTERACTING) if set(INTERACTING) <= set(inputs) else ()
    return Lesson(teacher, [walk.inputs for walk in series], ranges, pair)


def response_gate(series: Sequence[Series], change: Change, options: TrainingOptions) -> Floats:
    """The gate for a target's departures from each walker's own level, on means over a few seconds."""
    rows = np.column_stack(
        [np.concatenate([walk.inputs for walk in series]), departures(series, change, options.winsorise)]
    )
    blocks = pd.DataFrame(rows).dropna().groupby(lambda row: row // BLOCK_S).mean().to_numpy()
    return gate_weights(blocks[:, :-1].round(9), blocks[:, -1], options)


def fit_forecaster(split: Split, options: TrainingOptions, follower: FitProgress) -> FittedForecaster:
    """Winsorising, scaling and the gate come from the training walks alone."""
    follower.alive()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.random.fork_rng():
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
            return np.asarray(r_regression(inputs, target))
        case "kendall":
            return np.array([kendalltau(column, target).statistic for column in inputs.T])
        case "mi":
            information = mutual_info_regression(
                inputs, target, n_neighbors=NEIGHBOURS, random_state=options.seed
            )
            return np.asarray(information)
        case "none":
            return np.zeros(inputs.shape[1])


@torch.no_grad()
def _starting_network(terms: Sequence[Term], sizes: Floats, windows: Windows, gate: Floats) -> Ensemble:
    """One member for each row of `sizes`, reading only the inputs that the terms use.

    Each term has a cell in which it builds up. The remaining cells form one delay line
    towards the readout, which each term joins as many stages from the end as it needs.
    """
    used = _used_inputs(terms)
    timings = [_nearest_timing(term.timing) for term in terms]
    stages = max((stages for _, stages in timings), default=0)
    cells = len(terms) + stages
    network = Ensemble(members=len(sizes), inputs=len(gate), units=2 * len(used), cells=cells)
    network.centre[:] = torch.tensor(windows.centre)
    network.spread[:] = torch.tensor(windows.spread)
    network.gate[:] = torch.tensor(gate)
    network.target_spread[:] = windows.target_spread

    # ReLU(x) - ReLU(-x) is x, and their sum is the bend |x|.
    both_signs = torch.tensor([1.0, -1.0])
    network.project[:] = torch.kron(torch.diag(1 / network.gate)[used], both_signs[:, None])
    network.out[:] = both_signs

    def connect(cell: int, stages_to_go: int) -> None:
        if stages_to_go:
            network.recurrent[:, CANDIDATE, cells - stages_to_go, cell] = 1
        else:
            network.read[:, :, cell] = both_signs

    for cell, (term, size) in enumerate(zip(terms, torch.tensor(sizes).T, strict=True)):
        unit = 2 * used.index(term.input)
        network.feed[:, CANDIDATE, cell, unit] = size
        network.feed[:, CANDIDATE, cell, unit + 1] = size if term.bend else -size
        connect(cell, timings[cell][1])
    for stage in range(stages):
        connect(cells - 1 - stage, stage)

    # Passing from cell to cell takes one second of each stage's delay.
    memory_s = [seconds for seconds, _ in timings] + [s - 1 for s in reversed(DELAY_STAGES_S[:stages])]
    network.bias[:, FORGET] = torch.tensor(np.log(memory_s))
    network.bias[:, INPUT] = -network.bias[:, FORGET]
    return network


def _used_inputs(terms: Sequence[Term]) -> list[int]:
    return sorted({term.input for term in terms})


def _nearest_timing(timing: Timing) -> tuple[float, int]:
    """The time constant and the number of delay stages whose step response is closest to this timing's."""
    step = np.r_[0, np.ones(STEP_RESPONSE_S)]
    responses = [np.array([Timing(s).apply(step) for s in TIME_CONSTANTS_S])]
    for stage_s in DELAY_STAGES_S:
        responses.append(lfilter([0, 1], [stage_s, 1 - stage_s], responses[-1]))
    misfit = np.square(np.array(responses) - timing.apply(step)).sum(axis=2)
    stages, constant = np.unravel_index(misfit.argmin(), misfit.shape)
    return TIME_CONSTANTS_S[constant], int(stages)


def _scatter(covariance: Floats) -> Floats:
    """(members, terms) of offsets that have a mean of zero and this covariance, with no luck of the draw.

    Members span one direction fewer than there are of them. With more terms than that, the weakest
    directions of their correlation are dropped, and each term keeps its variance.
    """
    spread = np.sqrt(covariance.diagonal().clip(min=1e-18))
    variances, directions = np.linalg.eigh(covariance / np.outer(spread, spread))
    axes = (directions * np.sqrt(variances.clip(min=0))).T[1 - MEMBERS :]
    offsets = helmert(MEMBERS)[::-1][: len(axes)].T @ axes[::-1]
    return np.asarray(offsets / offsets.std(axis=0).clip(min=1e-9) * spread / BAND_SDS)


class _Loss:
    """The loss on the whitened errors, over each member's training or validation half.

    The network's departure from its start is set against what the lagged fit left. Cells blur a sharp
    delay, and training that tried to make up for that would bend the sizes of the effects.
    """

    def __init__(
        self,
        network: Ensemble,
        windows: Windows,
        used: list[int],
        sizes: Sizes,
        halves: Floats,
        options: TrainingOptions,
    ) -> None:
        self.network, self.whitener, self.options = network, sizes.whitener, options
        left = self.whitener.array(sizes.residuals[..., None]).repeat(MEMBERS, axis=2)
        self.blocks = int(windows.known.sum())
        self.inputs, self.weights, self.target, self.halves = (
            torch.tensor(values, dtype=torch.float32)
            for values in (windows.inputs, windows.weights, left, halves)
        )
        self.windows = torch.arange(len(self.inputs))
        with torch.no_grad():
            self.target += self._whitened(self.windows)

    def training(self, batch: Tensor) -> Tensor:
        target = self.whitener.of(batch).without_levels(self.target[batch])
        return (losses(self._whitened(batch) - target, self.options) * self.halves[batch]).mean()

    @torch.no_grad()
    def on_both_halves(self) -> tuple[float, float]:
        """The mean loss of a block that a member trains on, and of one that it validates on."""
        each = losses(self._whitened(self.windows) - self.target, self.options) / (self.blocks * MEMBERS / 2)
        return float((each * self.halves).sum()), float((each * (1 - self.halves)).sum())

    def _whitened(self, batch: Tensor) -> Tensor:
        change = (self.network(self.inputs[batch]) / self.network.target_spread).unflatten(1, (-1, BLOCK_S))
        return self.whitener.of(batch)((change * self.weights[batch, ..., None]).sum(2))


def _halves(windows: Windows, rng: np.random.Generator) -> Floats:
    """(windows, blocks, members): 1 where a member trains, 0 where it validates.

    Members come in pairs that split the walkers between them. A very small study is split by minutes.
    """
    unit = np.broadcast_to(np.unique(windows.walker, return_inverse=True)[1][:, None], windows.target.shape)
    if unit.max() + 1 < LEAST_WALKERS_TO_RESAMPLE:
        unit = np.arange(unit.size).reshape(unit.shape) * BLOCK_S // 60
    sides = np.stack([rng.permutation(unit.max() + 1)[unit] % 2 for _ in range(MEMBERS // 2)], axis=2)
    return np.concatenate([sides, 1 - sides], axis=2).astype(float)


def _tune(loss: _Loss, rng: np.random.Generator, follower: FitProgress, steps: int) -> int:
    """Train in place, keep the step that does best on the members' unseen walkers, and return its number."""
    network, options = loss.network, loss.options
    chain = ("feed", "recurrent", "bias")
    optimiser = torch.optim.Adam(
        {"params": [weights], "lr": options.learning_rate * (1 if name in chain else OUTER_LAYERS_SPEED)}
        for name, weights in network.named_parameters()
    )
    best_step, best_state = 0, copy.deepcopy(network.state_dict())
    seen, unseen = loss.on_both_halves()
    follower.reached(0.0, 0, seen, unseen)
    best_loss = unseen - LEAST_GAIN / (loss.blocks / 2)
    for step in range(1, steps + 1):
        follower.alive()
        optimiser.zero_grad()
        batch = torch.tensor(rng.permutation(len(loss.inputs))[:BATCH_WINDOWS])
        torch.autograd.backward(loss.training(batch))
        torch.nn.utils.clip_grad_norm_(network.parameters(), options.clip_norm)
        optimiser.step()
        if step % CHECK_EVERY_STEPS == 0:
            seen, unseen = loss.on_both_halves()
            follower.reached(step / steps, step, seen, unseen)
            if unseen < best_loss:
                best_step, best_state, best_loss = step, copy.deepcopy(network.state_dict()), unseen
            if step - best_step >= PATIENCE_STEPS:
                break
    network.load_state_dict(best_state)
    return best_step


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
