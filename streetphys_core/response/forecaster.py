"""Paper A's network as it forecasts (Table 1): from a window that holds the target's own past."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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

WINDOWS_AT_ONCE = 128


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


def saved_forecaster(state: Mapping[str, Floats], inputs: int, options: TrainingOptions) -> Forecaster:
    network = Forecaster(inputs, options)
    network.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    return network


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
