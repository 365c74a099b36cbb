"""Scores on walks that a model has not seen, beside a constant and a lagged ridge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streetphys_core.cards import HeldOut, Scores
from streetphys_core.geo import Floats
from streetphys_core.response.fit import Fitted
from streetphys_core.response.series import BLOCK_S, Change, Series, additive, walker_means, walker_of_rows

HELD_OUT_SHARE = 0.2
RIDGE_LAGS_S = (0, 10, 20, 30, 40, 50, 60, 80, 100, 120)
RIDGE_PENALTY_PER_ROW = 0.1


@dataclass(frozen=True)
class Split:
    by: Literal["walker", "walk", "time"]
    training: Sequence[Series]
    held_out: Sequence[Series]


def split_walks(series: Sequence[Series], rng: np.random.Generator) -> Split:
    """Hold out a fifth of the walkers; of one walker, a fifth of the walks; of one walk, its last fifth."""
    if len(series) == 1:
        known = np.flatnonzero(np.isfinite(series[0].target))
        cut = known[round(len(known) * (1 - HELD_OUT_SHARE))]
        return Split("time", [series[0].only(slice(cut))], [series[0].only(slice(cut, None))])
    by_walker = len({walk.walker for walk in series}) > 1
    groups = [walk.walker if by_walker else number for number, walk in enumerate(series)]
    distinct = np.unique(groups)
    held = np.isin(groups, rng.permutation(distinct)[: max(1, round(len(distinct) * HELD_OUT_SHARE))])
    return Split(
        "walker" if by_walker else "walk",
        list(compress(series, ~held)),
        list(compress(series, held)),
    )


def score_held_out(fitted: Fitted, split: Split) -> HeldOut:
    """All three are given each held-out walker's mean, which no street can tell, and nothing else."""
    return HeldOut(
        split=split.by,
        walks=tuple(walk.name for walk in split.held_out),
        model=_scores(fitted.effect, split.held_out, fitted.change),
        constant=_scores(lambda inputs: np.zeros(len(inputs)), split.held_out, fitted.change),
        ridge=_scores(_fit_ridge(split.training, fitted.change), split.held_out, fitted.change),
    )


def _scores(effect: Callable[[Floats], Floats], series: Sequence[Series], change: Change) -> Scores:
    observed = np.concatenate([walk.target for walk in series])
    known = np.isfinite(observed)
    observed, walker = observed[known], walker_of_rows(series)[known]
    effects = np.concatenate([effect(walk.inputs) for walk in series])[known]
    level = walker_means(observed, walker)
    if change == "ratio":
        predicted = level * np.exp(effects) / walker_means(np.exp(effects), walker)
    else:
        predicted = level + effects - walker_means(effects, walker)
    error, variance = np.mean((predicted - observed) ** 2), np.mean((level - observed) ** 2)
    r2 = 1 - error / variance if variance else 0.0
    return Scores(mae=np.mean(abs(predicted - observed)), rmse=np.sqrt(error), r2=r2)


def _fit_ridge(series: Sequence[Series], change: Change) -> Callable[[Floats], Floats]:
    target = additive(np.concatenate([walk.target for walk in series]), change)
    rows = np.flatnonzero(np.isfinite(target))[::BLOCK_S]
    target, walker = target[rows], walker_of_rows(series)[rows]
    lags = np.concatenate([_lags(walk.inputs) for walk in series])[rows]
    ridge = make_pipeline(StandardScaler(), Ridge(RIDGE_PENALTY_PER_ROW * len(rows)))
    # Rounding keeps the scaler from blowing up an input that is constant for each walker.
    ridge.fit((lags - walker_means(lags, walker)).round(9), target - walker_means(target, walker))
    centre = lags.mean(axis=0)
    return lambda inputs: np.asarray(ridge.predict(_lags(inputs) - centre))


def _lags(inputs: Floats) -> Floats:
    smooth = pd.DataFrame(inputs).rolling(10, min_periods=1).mean().to_numpy()
    return np.hstack([smooth[(np.arange(len(smooth)) - lag).clip(min=0)] for lag in RIDGE_LAGS_S])
