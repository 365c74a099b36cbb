"""Fitting one target's ensemble: gate, lagged start, then Adam on the whole network."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import helmert
from torch import Tensor

from streetphys_core.geo import Floats
from streetphys_core.response.gate import gate_weights
from streetphys_core.response.lagged import LaggedFit, fit_lagged
from streetphys_core.response.network import Ensemble, losses
from streetphys_core.response.options import TrainingOptions
from streetphys_core.response.predict import BAND_SDS, run_network
from streetphys_core.response.reporter import Reporter
from streetphys_core.response.series import BLOCK_S, Change, Series, Windows, cut_windows, kind_of_change
from streetphys_core.response.sizes import LEAST_WALKERS_TO_RESAMPLE, Sizes
from streetphys_core.response.start import starting_network, used_inputs

MEMBERS = 6
BATCH_WINDOWS = 16
MOST_STEPS, CHECK_EVERY_STEPS, PATIENCE_STEPS = 120, 10, 30
# A change to the chain of cells compounds along it, so the other layers can learn faster.
OUTER_LAYERS_SPEED = 10
# The fall in a member's loss on its unseen walkers that counts as better than luck.
LEAST_GAIN = 2.0


@dataclass(frozen=True, eq=False)
class Fitted:
    network: Ensemble
    change: Change
    gate: Floats
    used: list[int]
    tuning_steps: int

    def effect(self, inputs: Floats) -> Floats:
        """The members' mean change along gapless (seconds, inputs)."""
        return np.asarray(run_network(self.network, inputs[:, self.used]).mean(axis=0))


@dataclass(frozen=True, eq=False)
class Start:
    """The part of a fit that neither the gate nor the seed affects."""

    change: Change
    windows: Windows
    lagged: LaggedFit


def find_start(series: Sequence[Series], winsorise: float, reporter: Reporter) -> Start:
    """Everything in a fit, scaling and gate included, is learnt from `series` alone."""
    change = kind_of_change(series)
    windows = cut_windows(series, change, winsorise)
    return Start(change, windows, fit_lagged(windows, reporter.alive))


def fit_ensemble(start: Start, options: TrainingOptions, reporter: Reporter) -> Fitted:
    windows, lagged, rng = start.windows, start.lagged, np.random.default_rng(options.seed)
    inputs = np.stack([windows.block_means(values) for values in np.moveaxis(windows.standard, 2, 0)], 2)
    gate = gate_weights(inputs[windows.known].round(9), windows.target[windows.known], options)
    network = starting_network(lagged.terms, lagged.sizes.mean + _scatter(lagged.band), windows, gate)
    used = used_inputs(lagged.terms)
    loss = _Loss(network, windows, used, lagged.sizes, _halves(windows, rng), options)
    steps = _tune(loss, rng, reporter, MOST_STEPS if used else 0)
    reporter.reached(1.0)
    return Fitted(network, start.change, gate, used, steps)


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


def _halves(windows: Windows, rng: np.random.Generator) -> Floats:
    """(windows, blocks, members): 1 where a member trains, 0 where it validates.

    Members come in pairs that split the walkers between them. A very small study is split by minutes.
    """
    unit = np.broadcast_to(np.unique(windows.walker, return_inverse=True)[1][:, None], windows.target.shape)
    if unit.max() + 1 < LEAST_WALKERS_TO_RESAMPLE:
        unit = np.arange(unit.size).reshape(unit.shape) * BLOCK_S // 60
    sides = np.stack([rng.permutation(unit.max() + 1)[unit] % 2 for _ in range(MEMBERS // 2)], axis=2)
    return np.concatenate([sides, 1 - sides], axis=2).astype(float)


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
            for values in (windows.inputs[..., used], windows.weights, left, halves)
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


def _tune(loss: _Loss, rng: np.random.Generator, reporter: Reporter, steps: int) -> int:
    """Train in place, keep the step that does best on the members' unseen walkers, and return its number."""
    network, options = loss.network, loss.options
    chain = ("feed", "recurrent", "bias")
    optimiser = torch.optim.Adam(
        {"params": [weights], "lr": options.learning_rate * (1 if name in chain else OUTER_LAYERS_SPEED)}
        for name, weights in network.named_parameters()
    )
    best_step, best_state = 0, copy.deepcopy(network.state_dict())
    seen, unseen = loss.on_both_halves()
    reporter.reached(0.0, 0, seen, unseen)
    best_loss = unseen - LEAST_GAIN / (loss.blocks / 2)
    for step in range(1, steps + 1):
        reporter.alive()
        optimiser.zero_grad()
        batch = torch.tensor(rng.permutation(len(loss.inputs))[:BATCH_WINDOWS])
        torch.autograd.backward(loss.training(batch))
        torch.nn.utils.clip_grad_norm_(network.parameters(), options.clip_norm)
        optimiser.step()
        if step % CHECK_EVERY_STEPS == 0:
            seen, unseen = loss.on_both_halves()
            reporter.reached(step / steps, step, seen, unseen)
            if unseen < best_loss:
                best_step, best_state, best_loss = step, copy.deepcopy(network.state_dict()), unseen
            if step - best_step >= PATIENCE_STEPS:
                break
    network.load_state_dict(best_state)
    return best_step
