"""From a study's walks to one target's series, and from those to equal windows for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from streetphys_core.geo import Floats

BLOCK_S = 5
WINDOW_S = 800
LEAD_IN_S = 240
DROPOUT_PERCENT = 0.5

Change = Literal["ratio", "difference"]


@dataclass(frozen=True, eq=False)
class Series:
    """One walk: gapless (seconds, inputs), and a target that is NaN wherever it or an input was missing."""

    name: str
    walker: int
    route: int
    inputs: Floats
    target: Floats

    def only(self, rows: slice) -> Self:
        """The same walk with its target hidden outside `rows`."""
        target = np.full_like(self.target, np.nan)
        target[rows] = self.target[rows]
        return replace(self, target=target)


@dataclass(frozen=True, eq=False)
class Windows:
    """Walks cut to one length. Every known second of the target is in exactly one window."""

    inputs: Floats
    """(windows, seconds, inputs), in their own units."""
    weights: Floats
    """(windows, blocks, BLOCK_S): each second's part in its block's mean."""
    target: Floats
    """(windows, blocks): block means about the walker's own, in `target_spread`s; 0 where not `known`."""
    walker: NDArray[np.intp]
    centre: Floats
    spread: Floats
    target_spread: float

    @property
    def known(self) -> NDArray[np.bool_]:
        return np.asarray(self.weights.any(axis=2))

    @property
    def standard(self) -> Floats:
        return (self.inputs - self.centre) / self.spread

    def block_means(self, values: Floats) -> Floats:
        """From (windows, seconds) to (windows, blocks), over the seconds at which the target is known."""
        return np.asarray(np.einsum("wbs,wbs->wb", values.reshape(self.weights.shape), self.weights))


def targets_of(series: Sequence[Series]) -> Floats:
    return np.concatenate([walk.target for walk in series])


def winsorised(values: Floats, percent: float) -> Floats:
    return np.asarray(values.clip(*np.nanpercentile(values, [percent, 100 - percent])))


def kind_of_change(series: Sequence[Series]) -> Change:
    """A positive target changes by ratios. A stray zero in one is a dropout."""
    lowest = np.nanpercentile(targets_of(series), DROPOUT_PERCENT)
    return "ratio" if lowest > 0 else "difference"


def additive(values: Floats, change: Change) -> Floats:
    """The target on the scale where a walker's level and the street's effect add up."""
    return np.log(np.where(values > 0, values, np.nan)) if change == "ratio" else values


def walker_of_rows(series: Sequence[Series]) -> NDArray[np.intp]:
    return np.repeat([walk.walker for walk in series], [len(walk.target) for walk in series])


def walker_means(values: Floats, walker: NDArray[np.intp]) -> Floats:
    """For each row, the mean of its walker's rows."""
    return np.asarray(pd.DataFrame(values).groupby(walker).transform("mean")).reshape(values.shape)


def cut_windows(series: Sequence[Series], change: Change, winsorise: float) -> Windows:
    """A long walk's later windows begin with a lead-in that is not scored, so that lags carry over."""
    target = additive(targets_of(series), change)
    target = target - walker_means(target, walker_of_rows(series))
    target = winsorised(target, winsorise)
    target_spread = float(np.nanstd(target)) or 1.0
    seen = np.concatenate([walk.inputs for walk in series])[np.isfinite(target)]

    lengths = [len(walk.target) for walk in series]
    length = min(WINDOW_S, -(-max(lengths) // BLOCK_S) * BLOCK_S)
    inputs, targets, walkers = [], [], []
    for walk, values in zip(series, np.split(target / target_spread, np.cumsum(lengths)[:-1]), strict=True):
        for start in range(0, max(len(values) - LEAD_IN_S, 1), WINDOW_S - LEAD_IN_S):
            rows = np.arange(start, start + length)
            scored = (rows < len(values)) & (rows >= (start + LEAD_IN_S if start else 0))
            window = np.where(scored, values.take(rows, mode="clip"), np.nan)
            if np.isfinite(window).any():
                inputs.append(walk.inputs.take(rows, axis=0, mode="clip"))
                targets.append(window.reshape(-1, BLOCK_S))
                walkers.append(walk.walker)

    known = np.isfinite(targets)
    weights = known / known.sum(axis=2, keepdims=True).clip(min=1)
    spread = np.where(np.ptp(seen, axis=0) > 0, seen.std(axis=0), 1)
    means = (np.nan_to_num(targets) * weights).sum(axis=2)
    return Windows(
        np.array(inputs), weights, means, np.array(walkers), seen.mean(axis=0), spread, target_spread
    )
