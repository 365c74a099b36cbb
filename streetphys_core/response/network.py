"""Paper A's network: gate, linear + ReLU projection, LSTM, ReLU readout, as an ensemble."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from streetphys_core.response.options import TrainingOptions

INPUT, FORGET, CANDIDATE, OUTPUT = range(4)
# Cells work near zero, where tanh is straight, so that a long chain of them keeps its gain.
# Weights are stored as if cells had unit size, which lets one learning rate suit them all.
CELL_SIZE = 0.01
_TO_UNIT_SIZE = 2 / CELL_SIZE  # An output gate at rest lets half through.


class Ensemble(nn.Module):
    """Independent small networks for one target, which run side by side as one block-diagonal LSTM.

    A cell listens only to the cells before it. With no loop, a uniform street has exactly one
    steady state, so the network can start in it and cannot drift, however long the route.
    """

    centre: Tensor
    spread: Tensor
    gate: Tensor
    target_spread: Tensor
    offset: Tensor

    def __init__(self, *, members: int, inputs: int, cells: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("spread", torch.ones(inputs))
        self.register_buffer("gate", torch.ones(inputs))
        self.register_buffer("target_spread", torch.ones(1))
        self.register_buffer("offset", torch.zeros(members))
        self.project = nn.Parameter(torch.zeros(members, 2 * inputs, inputs))
        self.project_bias = nn.Parameter(torch.zeros(members, 2 * inputs))
        self.feed = nn.Parameter(torch.zeros(members, 4, cells, 2 * inputs))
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
        gated = (inputs - self.centre) / self.spread * self.gate
        projected = torch.relu(gated @ self.project.flatten(0, 1).T + self.project_bias.flatten())
        feed, recurrent, bias = self._lstm_weights()
        state = _steady_state(projected[:, 0] @ feed.T + bias, recurrent, depth=cells)
        weights = [feed, recurrent, bias, torch.zeros_like(bias)]
        # nn.LSTM would own its weights; these are assembled from the members' on every call.
        hidden, *_ = torch.lstm(projected, state, weights, True, 1, 0.0, torch.is_grad_enabled(), False, True)
        read = hidden @ _block_diagonal(self.read).T * _TO_UNIT_SIZE + self.read_bias.flatten()
        change = (torch.unflatten(torch.relu(read), -1, (members, 2)) * self.out).sum(-1)
        return change * self.target_spread - self.offset

    def _lstm_weights(self) -> tuple[Tensor, Tensor, Tensor]:
        size = self.bias.new_tensor([CELL_SIZE if part == CANDIDATE else 1 for part in range(4)])[:, None]
        return (
            _side_by_side(self.feed * size[..., None]),
            _side_by_side(self.recurrent.tril(-1) * size[..., None] * _TO_UNIT_SIZE),
            (self.bias * size).transpose(0, 1).flatten(),
        )


def _block_diagonal(members: Tensor) -> Tensor:
    joined: Tensor = torch.block_diag(*members)  # type: ignore[no-untyped-call]
    return joined


def _side_by_side(weights: Tensor) -> Tensor:
    return torch.cat([_block_diagonal(part) for part in weights.unbind(1)])


def _steady_state(drive: Tensor, recurrent: Tensor, *, depth: int) -> tuple[Tensor, Tensor]:
    """The LSTM's state after an endless constant `drive`. Each round settles one more cell of a member."""
    hidden = cell = drive.new_zeros(len(drive), recurrent.shape[1])
    for _ in range(depth):
        admit, forget, candidate, output = torch.addmm(drive, hidden, recurrent.T).chunk(4, dim=1)
        cell = admit.sigmoid() * candidate.tanh() / (-forget).sigmoid()
        hidden = output.sigmoid() * cell.tanh()
    return hidden[None], cell[None]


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
