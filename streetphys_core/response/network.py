"""Paper A's network (section 2.3.2): gate, linear + ReLU projection, LSTM and ReLU readout.

Its one forward pass uses only what NumPy and PyTorch have in common. Training runs it on tensors, for their
gradients. Predictions run it on arrays, and so do not wait for PyTorch to load.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from types import ModuleType
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import stbsv

from streetphys_core.geo import Floats

Array = Any
"""32-bit numbers, as a NumPy array or a tensor."""

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)
# Cells work near zero, where tanh is straight, so that a long chain of them keeps its gain.
# Weights are stored as if cells had unit size, which lets one learning rate suit them all.
CELL_SIZE = 0.01
_TO_UNIT_SIZE = 2 / CELL_SIZE  # An output gate at rest lets half through.
_SATURATED = 80  # The exponential of anything much larger overflows.

ROWS_AT_ONCE = 2048


def carried(kept: Array, added: Array, *, backwards: bool = False) -> Array:
    """A cell's state, `state[t] = kept[t] * state[t - 1] + added[t]`, for (members, rows) of whole walks.

    That is a system of equations with two diagonals. Solved `backwards`, it carries gradients.
    """
    diagonals = np.zeros((kept.size, 2), np.float32)
    diagonals[:-1, 1] = -kept.ravel()[1:]
    return stbsv(1, diagonals.T, added.ravel(), lower=True, diag=True, trans=backwards).reshape(added.shape)


@dataclass(eq=False)
class Ensemble:
    """Small LSTMs for one target, which share a gate and a projection and run side by side as one.

    A cell listens only to the cells before it. With no loop, a uniform street has exactly one
    steady state, so the network can start in it and cannot drift, however long the route.
    It also lets each cell be worked out for all seconds at once.
    """

    bounds: Array
    """(2, inputs): the values beyond which an input makes no further difference."""
    centre: Array
    spread: Array
    gate: Array
    project: Array
    project_bias: Array
    feed: Array
    recurrent: Array
    bias: Array
    read: Array
    read_bias: Array
    out: Array
    target_spread: Array
    offset: Array

    @classmethod
    def blank(cls, *, members: int, inputs: int, units: int, cells: int) -> Self:
        weights = {
            "bounds": np.full((2, inputs), [[-np.inf], [np.inf]]),
            "centre": np.zeros(inputs),
            "spread": np.ones(inputs),
            "gate": np.ones(inputs),
            "project": np.zeros((units, inputs)),
            "project_bias": np.zeros(units),
            "feed": np.zeros((members, 4, cells, units)),
            "recurrent": np.zeros((members, 4, cells, cells)),
            "bias": np.zeros((members, 4, cells)),
            "read": np.zeros((members, 2, cells)),
            "read_bias": np.zeros((members, 2)),
            "out": np.zeros((members, 2)),
            "target_spread": np.ones(1),
            "offset": np.zeros(members),
        }
        return cls(**{name: values.astype(np.float32) for name, values in weights.items()})

    def state_dict(self) -> dict[str, Array]:
        return asdict(self)

    def load_state_dict(self, state: Mapping[str, Array]) -> None:
        for name, own in vars(self).items():
            own[...] = state[name].reshape(own.shape)

    def along(self, walks: Floats) -> Floats:
        """From gapless (walks, seconds, inputs) in their own units to (walks, seconds, members) of change."""
        # One at a time, since the last digit of a product depends on the shape of the batch.
        first = np.arange(walks.shape[1]) == 0
        return np.array([self.forward(walk.astype(np.float32), first) for walk in walks], dtype=float)

    def settled(self, streets: Floats) -> Floats:
        """(rows, members) of change after a long time on each of the unrelated (rows, inputs)."""
        batches = np.split(streets.astype(np.float32), range(ROWS_AT_ONCE, len(streets), ROWS_AT_ONCE))
        return np.concatenate([self.forward(one, np.ones(len(one), bool)) for one in batches], dtype=float)

    def forward(
        self, rows: Array, first: Array, xp: ModuleType = np, carry: Callable[[Array, Array], Array] = carried
    ) -> Array:
        """(rows, members) of change, for (rows, inputs) of walks laid end to end.

        `first` marks each walk's first second, in which its walker has long been. For tensors, `xp` is
        `torch`, and `carry` is `carried` with its gradient.
        """
        members, _, cells, units = self.feed.shape
        if not cells:
            return xp.zeros((len(rows), members))

        projected, outputs = self.projected(rows).T, []
        heard = xp.zeros((members, 0, len(rows)), dtype=rows.dtype)
        start = xp.asarray(first, dtype=rows.dtype)
        by_cell = (xp.moveaxis(weights, 2, 0) for weights in (self.feed, self.bias, self.recurrent))
        for cell, (feed, bias, links) in enumerate(zip(*by_cell, strict=True)):
            drive = (feed.reshape(-1, units) @ projected).reshape(members, 4, -1) + bias[..., None]
            drive = (drive + links[..., :cell] @ heard).swapaxes(0, 1)
            odds = xp.exp(drive.clip(-_SATURATED, _SATURATED))
            admit, forget, _, output = odds / (1 + odds)
            # What is added for ever comes to 1 / (1 - forget) times as much.
            added = admit * xp.tanh(CELL_SIZE * drive[CANDIDATE]) * (1 + start * odds[FORGET])
            state = added if first.all() else carry(forget * (1 - start), added)
            outputs.append(now := output * xp.tanh(state) * _TO_UNIT_SIZE)
            heard = xp.concat([heard, xp.where(first, now, xp.roll(now, 1))[:, None]], axis=1)
        read = (self.read @ xp.stack(outputs, 1) + self.read_bias[..., None]).clip(min=0)
        return (read * self.out[..., None]).sum(1).T * self.target_spread - self.offset

    def projected(self, inputs: Array) -> Array:
        """What the LSTM is fed: (..., units) for (..., inputs) in their own units."""
        gated = (inputs.clip(*self.bounds) - self.centre) / self.spread * self.gate
        return (gated @ self.project.T + self.project_bias).clip(min=0)
