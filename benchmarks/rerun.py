"""Time a re-run of the shipped model against paper A's loop of one window a second.

python benchmarks/rerun.py
"""

import statistics
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import nn

from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.response.network import one_thread
from streetphys_core.response.predict import predict

ROUTE_S = 765
LONGER_S = (3600, 3 * 3600)
# Table 1. The paper's five factors and the target's own past make six channels.
WINDOW_S, HIDDEN, CHANNELS = 128, 128, 6
WANTED_SPEED_UP = 50


class PaperNetwork(nn.Module):
    """Table 1's network. Its weights are random, which costs the same time as trained ones."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(CHANNELS, HIDDEN)
        self.lstm = nn.LSTM(HIDDEN, HIDDEN, batch_first=True)
        self.read = nn.Linear(HIDDEN, 1)

    def forward(self, window: torch.Tensor) -> torch.Tensor:
        return self.read(self.lstm(self.project(window).relu())[0][:, -1].relu())


@torch.inference_mode()
def paper_loop(networks: list[PaperNetwork]) -> None:
    """One network a target, from second 128 on as in the paper's maps. Each prediction feeds the next."""
    for network in networks:
        route = torch.rand(1, ROUTE_S, CHANNELS)
        for second in range(WINDOW_S, ROUTE_S):
            route[0, second, -1] = network(route[:, second - WINDOW_S : second])[0, 0]


def changing_street(model: ResponseModel, seconds: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.uniform(i.low, i.high, seconds) for name, i in model.card.inputs.items()})


def median_ms(job: Callable[[], object], repeat: int) -> float:
    return 1000 * statistics.median(timeit.repeat(job, number=1, repeat=repeat))


def main() -> None:
    model = load_model()
    loop = partial(paper_loop, [PaperNetwork() for _ in model.targets])
    with one_thread():
        paper_ms = median_ms(loop, 3)
    paper_ms = min(paper_ms, median_ms(loop, 3))
    print(f"Paper's loop, {ROUTE_S} s, the faster of one thread and all: {paper_ms:,.0f} ms")
    ours_ms = {}
    for seconds in (ROUTE_S, *LONGER_S):
        ours_ms[seconds] = median_ms(partial(predict, changing_street(model, seconds), model), 21)
        row_us = 1000 * ours_ms[seconds] / seconds
        print(f"predict, {seconds:,} s: {ours_ms[seconds]:.1f} ms, {row_us:.1f} µs a row")
    print(f"Speed-up: {paper_ms / ours_ms[ROUTE_S]:.0f} times (wanted: {WANTED_SPEED_UP})")


if __name__ == "__main__":
    main()
