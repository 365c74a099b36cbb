"""Starting weights with which the LSTM computes a lagged fit."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.signal import lfilter

from streetphys_core.geo import Floats
from streetphys_core.response.lagged import Term
from streetphys_core.response.network import CANDIDATE, FORGET, INPUT, Ensemble
from streetphys_core.response.series import Windows
from streetphys_core.response.timing import Timing

# The mean delay of each cell in the delay line, counted back from the readout.
DELAY_STAGES_S = (2, 2, 3, 3, 4, 5, 6, 7, 8, 10, 10)
TIME_CONSTANTS_S = tuple(np.geomspace(0.25, 110, 50))
STEP_RESPONSE_S = 400


def used_inputs(terms: Sequence[Term]) -> list[int]:
    return sorted({term.input for term in terms})


@torch.no_grad()
def starting_network(terms: Sequence[Term], sizes: Floats, windows: Windows, gate: Floats) -> Ensemble:
    """One member for each row of `sizes`, reading only the inputs that the terms use.

    Each term has a cell in which it builds up. The remaining cells form one delay line
    towards the readout, which each term joins as many stages from the end as it needs.
    """
    used = used_inputs(terms)
    timings = [_nearest_timing(term.timing) for term in terms]
    stages = max((stages for _, stages in timings), default=0)
    cells = len(terms) + stages
    network = Ensemble(members=len(sizes), inputs=len(used), cells=cells)
    network.centre[:] = torch.tensor(windows.centre[used])
    network.spread[:] = torch.tensor(windows.spread[used])
    network.gate[:] = torch.tensor(gate[used])
    network.target_spread[:] = windows.target_spread

    # ReLU(x) - ReLU(-x) is x, and their sum is the bend |x|.
    both_signs = torch.tensor([1.0, -1.0])
    network.project[:] = torch.kron(torch.diag(1 / network.gate), both_signs[:, None])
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


def _nearest_timing(timing: Timing) -> tuple[float, int]:
    """The time constant and the number of delay stages whose step response is closest to this timing's."""
    step = np.r_[0, np.ones(STEP_RESPONSE_S)]
    responses = [np.array([Timing(s).apply(step) for s in TIME_CONSTANTS_S])]
    for stage_s in DELAY_STAGES_S:
        responses.append(lfilter([0, 1], [stage_s, 1 - stage_s], responses[-1]))
    misfit = np.square(np.array(responses) - timing.apply(step)).sum(axis=2)
    stages, constant = np.unravel_index(misfit.argmin(), misfit.shape)
    return TIME_CONSTANTS_S[constant], int(stages)
