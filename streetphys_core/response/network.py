"""Paper A's network (section 2.3.2 and Table 1): gate, linear + ReLU projection, LSTM and ReLU readout.

An `Ensemble` of them responds to whole walks. A `Forecaster` reads windows, as in the paper.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from streetphys_core.geo import Floats
from streetphys_core.response.options import TrainingOptions
from streetphys_core.response.series import Series

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)
# Cells work near zero, where tanh is straight, so that a long chain of them keeps its gain.
# Weights are stored as if cells had unit size, which lets one learning rate suit them all.
CELL_SIZE = 0.01
_TO_UNIT_SIZE = 2 / CELL_SIZE  # An output gate at rest lets half through.

WINDOWS_AT_ONCE = 128
ROWS_AT_ONCE = 2048


class Ensemble(nn.Module):
    """Small LSTMs for one target, which share a gate and a projection and run side by side as one.

    A cell listens only to the cells before it. With no loop, a uniform street has exactly one
    steady state, so the network can start in it and cannot drift, however long the route.
    """

    bounds: Tensor
    """(2, inputs): the values beyond which an input makes no further difference."""
    centre: Tensor
    spread: Tensor
    gate: Tensor
    target_spread: Tensor
    offset: Tensor

    def __init__(self, *, members: int, inputs: int, units: int, cells: int) -> None:
        super().__init__()
        self.register_buffer("bounds", torch.tensor([[-torch.inf], [torch.inf]]).repeat(1, inputs))
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("gate", torch.ones(inputs))
        self.register_buffer("target_spread", torch.ones(1))
        self.register_buffer("offset", torch.zeros(members))
        self.project = nn.Parameter(torch.zeros(units, inputs))
        self.project_bias = nn.Parameter(torch.zeros(units))
        self.feed = nn.Parameter(torch.zeros(members, 4, cells, units))
        self.recurrent = nn.Parameter(torch.zeros(members, 4, cells, cells))
        self.bias = nn.Parameter(torch.zeros(members, 4, cells))
        self.read = nn.Parameter(torch.zeros(members, 2, cells))
        self.read_bias = nn.Parameter(torch.zeros(members, 2))
        self.out = nn.Parameter(torch.zeros(members, 2))

    def forward(self, inputs: Tensor) -> Tensor:
        """From (walks, seconds, inputs) in their own units to (walks, seconds, members) of change."""
        members, _, cells = self.bias.shape
        if not cells:
            return inputs.new_zeros(*inputs.shape[:2], members)
        projected = self.projected(inputs)
        size = self.bias.new_tensor([CELL_SIZE if part == CANDIDATE else 1 for part in range(4)])[:, None]
        feed, bias = self.feed * size[..., None], self.bias * size
        recurrent = self.recurrent.tril(-1) * size[..., None] * _TO_UNIT_SIZE
        state = _steady_state(feed @ projected[:, 0].T + bias[..., None], recurrent)
        hidden = state[0].transpose(0, 1)
        if inputs.shape[1] > 1:
            # nn.LSTM would own its weights; these are assembled from the members' on every call.
            apart = torch.einsum("mpij,mn->pminj", recurrent, torch.eye(members)).flatten(3)
            feed, bias = feed.transpose(0, 1).flatten(0, 2), bias.transpose(0, 1).flatten()
            weights = [feed, apart.flatten(0, 2), bias, torch.zeros_like(bias)]
            learning = torch.is_grad_enabled()
            hidden, *_ = torch.lstm(projected, state, weights, True, 1, 0.0, learning, False, True)
        read = torch.einsum("wsmc,mrc->wsmr", torch.unflatten(hidden, -1, (members, cells)), self.read)
        change = (torch.relu(read * _TO_UNIT_SIZE + self.read_bias) * self.out).sum(-1)
        return change * self.target_spread - self.offset

    def projected(self, inputs: Tensor) -> Tensor:
        """What the LSTM is fed: (..., units) for (..., inputs) in their own units."""
        gated = (inputs.clamp(*self.bounds) - self.centre) / self.spread * self.gate
        return nn.functional.linear(gated, self.project, self.project_bias).relu()

    def settled(self, streets: Floats) -> Floats:
        """(rows, members) of change after a long time on each of the unrelated (rows, inputs)."""
        batches = torch.split(torch.tensor(streets, dtype=torch.float32)[:, None], ROWS_AT_ONCE)
        with one_thread(), torch.no_grad():
            return torch.cat([self(batch)[:, 0] for batch in batches]).double().numpy()


class Forecaster(nn.Module):
    """From a window of the inputs and, as the last column, the target, to the target's next seconds."""

    centre: Tensor
    spread: Tensor
    gate: Tensor

    def __init__(self, inputs: int, options: TrainingOptions) -> None:
        super().__init__()
        self.window_s, self.horizon_s = options.window_s, options.horizon_s
        self.register_buffer("centre", torch.zeros(inputs + 1, dtype=torch.float64))
        self.register_buffer("spread", torch.ones(inputs + 1, dtype=torch.float64))
        self.register_buffer("gate", torch.ones(inputs + 1))
        self.project = nn.Linear(inputs + 1, options.hidden)
        self.dropout = nn.Dropout(options.dropout)
        self.lstm = nn.LSTM(options.hidden, options.hidden, options.layers, batch_first=True)
        self.read = nn.Linear(options.hidden, options.horizon_s)

    def forward(self, windows: Tensor) -> Tensor:
        """From (windows, seconds, columns) to (windows, horizon), both as standard scores."""
        _, (last, _) = self.lstm(self.dropout(self.project(windows * self.gate).relu()))
        ahead: Tensor = self.read(last[-1].relu())
        return ahead

    def in_units(self, standard: Floats) -> Floats:
        return standard * float(self.spread[-1]) + float(self.centre[-1])


@dataclass(frozen=True, eq=False)
class Samples:
    """Windows over walks laid end to end. They are cut only when a batch needs them."""

    columns: Tensor
    """(seconds, inputs and the masked target), as standard scores."""
    ahead: NDArray[np.intp]
    """(windows, horizon): the rows that each window predicts."""
    labels: Tensor
    """(windows, horizon), as standard scores, with NaN in gaps."""
    window_s: int

    def __len__(self) -> int:
        return len(self.ahead)

    def windows(self, batch: NDArray[np.intp]) -> Tensor:
        return self.columns[self.ahead[batch, :1] + np.arange(-self.window_s, 0)]

    def along_walks(self, values: Floats) -> Floats:
        """From (windows, horizon) to one value a second, NaN where no window predicts."""
        along = np.full(len(self.columns), np.nan)
        along[self.ahead] = values
        return along


def losses(errors: Tensor, options: TrainingOptions) -> Tensor:
    if options.loss == "mae":
        return errors.abs()
    return nn.functional.huber_loss(
        errors, torch.zeros_like(errors), reduction="none", delta=options.huber_delta
    )


@contextmanager
def one_thread() -> Iterator[None]:
    """Steps this small gain nothing from more threads, and stall when a browser has the other core."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def cut_samples(series: Sequence[Series], network: Forecaster) -> Samples:
    """Windows start every horizon. One that has nothing known in it, or nothing to predict, is left out."""
    window, horizon = network.window_s, network.horizon_s
    centre, spread = network.centre.cpu().numpy(), network.spread.cpu().numpy()
    columns, ahead, targets, offset = [], [], [], 0
    for walk in series:
        past = pd.Series(walk.target).ffill(limit=window).to_numpy()
        standard = (np.column_stack([walk.inputs, past]) - centre) / spread
        # Masking the first T − i steps of the window that starts at i masks the walk's first T seconds.
        standard[:window, -1] = 0
        rows = np.arange(window, len(past) - horizon + 1, horizon)[:, None] + np.arange(horizon)
        rows = rows[np.isfinite(past[rows[:, 0] - 1]) & np.isfinite(walk.target[rows]).any(axis=1)]
        columns.append(np.nan_to_num(standard))
        targets.append((walk.target[rows] - centre[-1]) / spread[-1])
        ahead.append(rows + offset)
        offset += len(past)
    return Samples(
        torch.tensor(np.concatenate(columns), dtype=torch.float32),
        np.concatenate(ahead),
        torch.tensor(np.concatenate(targets), dtype=torch.float32),
        window,
    )


@torch.no_grad()
def run_forecaster(network: Forecaster, samples: Samples, alive: Callable[[], None]) -> Tensor:
    """(windows, horizon) of standard scores, on the CPU."""
    network.eval()
    outputs = torch.empty_like(samples.labels)
    for start in range(0, len(samples), WINDOWS_AT_ONCE):
        alive()
        batch = np.arange(start, min(start + WINDOWS_AT_ONCE, len(samples)))
        outputs[batch] = network(samples.windows(batch).to(network.gate.device)).cpu()
    return outputs


def forecast_series(
    network: Forecaster, series: Sequence[Series], alive: Callable[[], None] = lambda: None
) -> Floats:
    """The forecast for each second of these walks, laid end to end, in the target's units."""
    samples = cut_samples(series, network)
    return samples.along_walks(network.in_units(run_forecaster(network, samples, alive).double().numpy()))


def _steady_state(drive: Tensor, recurrent: Tensor) -> tuple[Tensor, Tensor]:
    """The LSTM's state after an endless constant `drive` of (members, 4, cells, walks), cell by cell."""
    hidden = drive.new_zeros(len(drive), 0, drive.shape[3])
    cells = []
    for number, (own, links) in enumerate(zip(drive.unbind(2), recurrent.unbind(2), strict=True)):
        admit, forget, candidate, output = torch.baddbmm(own, links[..., :number], hidden).chunk(4, dim=1)
        cells.append(admit.sigmoid() * candidate.tanh() / (-forget).sigmoid())
        hidden = torch.cat([hidden, output.sigmoid() * cells[-1].tanh()], dim=1)
    return hidden.flatten(0, 1).T[None], torch.cat(cells, dim=1).flatten(0, 1).T[None]
