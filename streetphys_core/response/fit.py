"""Fitting one target's ensemble: gate, lagged start, then Adam on the whole network."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from streetphys_core.geo import Floats
from streetphys_core.response.gate import mutual_information_gate
from streetphys_core.response.lagged import fit_lagged
from streetphys_core.response.network import Ensemble
from streetphys_core.response.noise import Whitener
from streetphys_core.response.predict import run_network
from streetphys_core.response.series import BLOCK_S, Change, Series, Windows, cut_windows, kind_of_change
from streetphys_core.response.start import starting_network, used_inputs

MEMBERS = 6
LEAST_WALKERS_TO_RESAMPLE = 4
BATCH_WINDOWS = 16
MOST_STEPS = 120
CHECK_EVERY_STEPS = 10
PATIENCE_STEPS = 30
LEARNING_RATE = 1e-2
# A change to the chain of cells compounds along it.
CHAIN_LEARNING_RATE = 3e-4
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


def fit_ensemble(
    series: Sequence[Series], rng: np.random.Generator, progress: Callable[[float], None]
) -> Fitted:
    """Everything here, scaling and gate included, is learnt from `series` alone."""
    change = kind_of_change(series)
    windows = cut_windows(series, change)
    gate = mutual_information_gate(windows, rng)
    lagged = fit_lagged(windows)
    halves = _halves(windows, rng)
    sizes = np.array([lagged.sizes_from(halves[..., member]) for member in range(MEMBERS)])
    sizes += lagged.sizes - sizes.mean(axis=0)
    network = starting_network(lagged.terms, sizes, windows, gate)
    used = used_inputs(lagged.terms)
    loss = _Loss(windows, used, lagged.whitener, halves)
    # The network blurs a sharp delay. Training that only made up for that would bend the effects' sizes.
    to_beat = loss.unseen(torch.tensor(lagged.residuals_with(sizes)))
    steps = _tune(network, loss, to_beat, rng, progress) if used else 0
    progress(1.0)
    return Fitted(network, change, gate, used, steps)


def _halves(windows: Windows, rng: np.random.Generator) -> Floats:
    """(windows, blocks, members): 1 where a member trains, 0 where it validates.

    Members come in pairs that split the walkers between them. Halves scatter as far as bootstrap
    samples do, but every walker counts equally in their mean. A very small study is split by minutes.
    """
    unit = np.broadcast_to(np.unique(windows.walker, return_inverse=True)[1][:, None], windows.target.shape)
    if unit.max() + 1 < LEAST_WALKERS_TO_RESAMPLE:
        unit = np.arange(unit.size).reshape(unit.shape) * BLOCK_S // 60
    sides = np.stack([rng.permutation(unit.max() + 1)[unit] % 2 for _ in range(MEMBERS // 2)], axis=2)
    return np.concatenate([sides, 1 - sides], axis=2).astype(float)


class _Loss:
    """Huber loss of the whitened errors, summed over a member's training or validation half."""

    def __init__(self, windows: Windows, used: list[int], whitener: Whitener, halves: Floats) -> None:
        self.inputs, self.weights, self.target, self.halves = (
            torch.tensor(values, dtype=torch.float32)
            for values in (windows.inputs[..., used], windows.weights, windows.target, halves)
        )
        self.whitener = whitener

    def _errors(self, network: Ensemble, batch: Tensor) -> Tensor:
        change = (network(self.inputs[batch]) / network.target_spread).unflatten(1, (-1, BLOCK_S))
        errors = (change * self.weights[batch, ..., None]).sum(2) - self.target[batch, :, None]
        return self.whitener.of(batch)(errors)

    def training(self, network: Ensemble, batch: Tensor) -> Tensor:
        return (_huber(self._errors(network, batch)) * self.halves[batch]).mean()

    @torch.no_grad()
    def validation(self, network: Ensemble) -> float:
        return self.unseen(self._errors(network, torch.arange(len(self.inputs))))

    def unseen(self, errors: Tensor) -> float:
        return float((_huber(errors) * (1 - self.halves)).sum()) / MEMBERS


def _huber(errors: Tensor) -> Tensor:
    return torch.nn.functional.huber_loss(errors, torch.zeros_like(errors), reduction="none")


def _tune(
    network: Ensemble,
    loss: _Loss,
    to_beat: float,
    rng: np.random.Generator,
    progress: Callable[[float], None],
) -> int:
    """Train in place, keep the step that does best on the members' unseen walkers, and return its number."""
    chain = ("feed", "recurrent", "bias")
    optimiser = torch.optim.Adam(
        {"params": [weights], "lr": CHAIN_LEARNING_RATE if name in chain else LEARNING_RATE}
        for name, weights in network.named_parameters()
    )
    best_step, best_state = 0, copy.deepcopy(network.state_dict())
    best_loss = min(loss.validation(network), to_beat) - LEAST_GAIN
    for step in range(1, MOST_STEPS + 1):
        optimiser.zero_grad()
        batch = torch.tensor(rng.permutation(len(loss.inputs))[:BATCH_WINDOWS])
        torch.autograd.backward(loss.training(network, batch))
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        if step % CHECK_EVERY_STEPS == 0:
            progress(step / MOST_STEPS)
            if (unseen := loss.validation(network)) < best_loss:
                best_step, best_state, best_loss = step, copy.deepcopy(network.state_dict()), unseen
            if step - best_step >= PATIENCE_STEPS:
                break
    network.load_state_dict(best_state)
    return best_step
