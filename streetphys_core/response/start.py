"""Starting weights with which the LSTM computes a lagged fit."""

from collections.abc import Sequence

import numpy as np
import torch

from streetphys_core.geo import Floats
from streetphys_core.response.lagged import DELAY_STAGES_S, Term
from streetphys_core.response.network import CANDIDATE, FORGET, INPUT, Ensemble
from streetphys_core.response.series import Windows


def used_inputs(terms: Sequence[Term]) -> list[int]:
    return sorted({term.input for term in terms})


@torch.no_grad()
def starting_network(terms: Sequence[Term], sizes: Floats, windows: Windows, gate: Floats) -> Ensemble:
    """One member for each row of `sizes`, reading only the inputs that the terms use.

    Each term has a cell in which it builds up. The remaining cells form one delay line
    towards the readout, which each term joins as many stages from the end as it needs.
    """
    used = used_inputs(terms)
    stages = max((term.delay_stages for term in terms), default=0)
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
        connect(cell, term.delay_stages)
    for stage in range(stages):
        connect(cells - 1 - stage, stage)

    # Passing from cell to cell takes one second of each stage's delay.
    memory_s = [term.build_up_s for term in terms] + [s - 1 for s in reversed(DELAY_STAGES_S[:stages])]
    network.bias[:, FORGET] = torch.tensor(np.log(memory_s))
    network.bias[:, INPUT] = -network.bias[:, FORGET]
    return network
