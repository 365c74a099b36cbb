"""The response around a transition, and its average over all transitions of one kind."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.analysis.scene_changes import SIDE_S
from streetphys_core.analysis.units import Units, independent_units, stacked
from streetphys_core.geo import Floats

OFFSETS_S = np.arange(-SIDE_S, 91)
"""Seconds from the transition: long enough for paper A's slowest lag and the 60 s RMSSD window."""

_COLUMNS = ["factor", "direction", "target", "offset_s", "mean", "low", "high", "transitions", "walks"]


def responses_around(walk: pd.DataFrame, target: str, times: ArrayLike) -> Floats:
    """A row for each time: the target at OFFSETS_S, less its mean over the 30 s before. NaN where unknown."""
    padded = np.pad(stacked([walk], target), (SIDE_S, OFFSETS_S[-1]), constant_values=np.nan)
    windows = padded[np.asarray(times, dtype=int)[:, None] + OFFSETS_S + SIDE_S]
    known = np.isfinite(windows[:, :SIDE_S]).sum(axis=1)
    baseline = np.nansum(windows[:, :SIDE_S], axis=1) / np.where(known >= SIDE_S / 3, known, np.nan)
    return np.asarray(windows - baseline[:, None])


def like_responses(
    walks: Sequence[pd.DataFrame], transitions: pd.DataFrame, targets: Sequence[str]
) -> pd.DataFrame:
    """For each `factor`, `direction`, `target` and `offset_s`: the `mean` change, its 95% interval
    from `low` to `high`, and how many `transitions` and `walks` it rests on.

    `transitions` has `walk` (from 1), `t`, `factor` and `direction`.
    """
    events = transitions[transitions["factor"] != ""].sort_values(["walk", "t"])
    if events.empty or not targets:
        return pd.DataFrame(columns=_COLUMNS)
    owner, times = events["walk"].to_numpy() - 1, events["t"].to_numpy()
    starts = np.cumsum([0, *map(len, walks)])
    at_event = np.zeros(starts[-1], dtype=bool)
    at_event[starts[owner] + times] = True
    units = independent_units(walks).only(at_event)
    each_walk = list(zip(walks, np.split(times, np.searchsorted(owner, range(1, len(walks)))), strict=True))
    curves = np.hstack(
        [np.vstack([responses_around(walk, target, own) for walk, own in each_walk]) for target in targets]
    )
    axes = {"target": np.repeat(targets, len(OFFSETS_S)), "offset_s": np.tile(OFFSETS_S, len(targets))}
    tables = []
    for (factor, direction), rows in events.groupby(["factor", "direction"]).indices.items():
        like = np.isin(np.arange(len(events)), rows)
        table = mean_with_interval(units.only(like), curves[like]).rename(columns={"n": "transitions"})
        tables.append(table.assign(factor=factor, direction=direction, **axes))
    return pd.concat(tables, ignore_index=True)[_COLUMNS]


def mean_with_interval(units: Units, values: Floats) -> pd.DataFrame:
    """A row for each column of `values`: `mean`, `low`, `high`, the count `n` and the number of `walks`."""
    known, width = np.isfinite(values), values.shape[1]
    weights = known.astype(float)
    mean = units.jackknife(
        lambda sums: sums[..., :width] / sums[..., width:], np.hstack([values, weights]), weights=weights
    )
    in_walk = np.logical_or.reduceat(known, np.unique(units.walk, return_index=True)[1])
    counts = {"n": known.sum(axis=0), "walks": in_walk.sum(axis=0)}
    return pd.DataFrame({"mean": mean.value, "low": mean.low, "high": mean.high} | counts)
