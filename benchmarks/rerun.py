"""Time a re-run of the shipped model, and of a trained one, against paper A's loop of one window a second.

python -m benchmarks.rerun
"""

import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import nn

from benchmarks.curved import curved_study
from streetphys_core.response.forecaster import one_thread
from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.response.predict import predict
from streetphys_core.response.train import train_model

ROUTE_S = 765
LONGER_S = (3600, 3 * 3600)
# Table 1. The paper's five factors and the target's own past make six channels.
WINDOW_S, HIDDEN, CHANNELS = 128, 128, 6
WANTED_SPEED_UP = 100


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
    return 1000 * statistics.median(timeit.repeat(job, timer=time.process_time, number=1, repeat=repeat))


def main() -> None:
    with one_thread():
        paper_ms = median_ms(partial(paper_loop, [PaperNetwork()]), 3)
    print(f"Paper's loop, {ROUTE_S} s: {paper_ms:,.0f} CPU ms a target")
    for model in (load_model(), train_model(curved_study(0, walkers=8).walks, targets=["rmssd"])):
        print(f"{model.card.name}, {len(model.targets)} targets")
        ours_ms = {}
        for seconds in (ROUTE_S, *LONGER_S):
            ours_ms[seconds] = median_ms(partial(predict, changing_street(model, seconds), model), 21)
            row_us = 1000 * ours_ms[seconds] / seconds
            print(f"  predict, {seconds:,} s: {ours_ms[seconds]:.1f} CPU ms, {row_us:.1f} µs a row")
        speed_up = paper_ms * len(model.targets) / ours_ms[ROUTE_S]
        print(f"  Speed-up: {speed_up:.0f} times (wanted: {WANTED_SPEED_UP})")


if __name__ == "__main__":
    main()
