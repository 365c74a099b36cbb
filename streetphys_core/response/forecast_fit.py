"""Training one target's forecaster, by the protocol of paper A's Table 1."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from streetphys_core.errors import InputError
from streetphys_core.response.forecaster import Forecaster, Samples, cut_samples, run_forecaster
from streetphys_core.response.gate import gate_weights
from streetphys_core.response.network import losses
from streetphys_core.response.options import TrainingOptions
from streetphys_core.response.reporter import Reporter
from streetphys_core.response.series import Series, targets_of, winsorised
from streetphys_core.response.split import Split

REPORT_EVERY_STEPS = 10


@dataclass(frozen=True, eq=False)
class FittedForecaster:
    network: Forecaster
    training: Samples
    steps: int
    """The optimiser steps behind the weights that were kept."""


def fit_forecaster(split: Split, options: TrainingOptions, reporter: Reporter) -> FittedForecaster:
    """Winsorising, scaling and the gate come from the training walks alone."""
    reporter.alive()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    with torch.random.fork_rng():
        torch.manual_seed(options.seed)
        series = _winsorised(split.training, options.winsorise)
        network = _untrained(series, options)
        training, validation, held_out = (
            cut_samples(side, network) for side in (series, split.validation, split.held_out)
        )
        _check_enough(training, validation, held_out, options)
        steps = _train(network.to(device), training, validation, options, reporter)
    return FittedForecaster(network.cpu().eval(), training, steps)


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
    network: Forecaster, training: Samples, validation: Samples, options: TrainingOptions, reporter: Reporter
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
            if len(recent) == REPORT_EVERY_STEPS:
                reporter.reached(step / (batches * options.epochs), step, float(np.mean(recent)))
                recent = []
            reporter.alive()
            optimiser.zero_grad()
            errors = network(training.windows(batch).to(device)) - training.labels[batch].to(device)
            loss = losses(errors[training.labels[batch].isfinite()], options).mean()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(network.parameters(), options.clip_norm)
            optimiser.step()
            step += 1
            recent.append(loss.item())
        errors = run_forecaster(network, validation, reporter.alive) - validation.labels
        errors = errors[validation.labels.isfinite()]
        unseen, mae = float(losses(errors, options).mean()), float(errors.abs().mean())
        reporter.reached(step / (batches * options.epochs), step, float(np.mean(recent)), unseen)
        recent = []
        scheduler.step(mae)
        if mae < best_mae:
            best_step, best_mae, best_state = step, mae, copy.deepcopy(network.state_dict())
        if step - best_step >= options.patience * batches:
            break
    network.load_state_dict(best_state)
    return best_step
