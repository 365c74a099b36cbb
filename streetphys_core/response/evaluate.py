"""Scores on walks that a model has not seen, beside those of simpler baselines."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from streetphys_core.analysis.timeline import Change, additive
from streetphys_core.cards import HeldOut, Mode, Scores
from streetphys_core.geo import Floats
from streetphys_core.response.fit import FittedForecaster
from streetphys_core.response.forecaster import Samples, cut_samples
from streetphys_core.response.series import (
    BLOCK_S,
    Series,
    Split,
    targets_of,
    walker_means,
    walker_of_rows,
)
from streetphys_core.walk import Mask

CONSTANT, PERSISTENCE, RIDGE = "constant", "persistence", "ridge"
RIDGE_LAGS_S = (0, 10, 20, 30, 40, 50, 60, 80, 100, 120)
RIDGE_PENALTY_PER_ROW = 0.1
# The target's last seconds say far more than the street does, and a heavy penalty would blunt them.
FORECAST_LAGS_S = (1, 2, 3, 4, 6, 8, 16, 32, 64, 128)
FORECAST_PENALTY_PER_ROW = 1e-4

LEAST_SHARE_OF_ERROR = 0.01
LUCK = 0.05
STRETCH_S = 60
LEAST_WALKERS_TO_COMPARE = 4


def at_walkers_levels(effect: Callable[[Floats], Floats], series: Sequence[Series], change: Change) -> Floats:
    """The street's `effect` about each walker's own mean, which no street can tell. NaN in gaps."""
    observed, walker = targets_of(series), walker_of_rows(series)
    effects = np.where(
        np.isfinite(observed), np.concatenate([effect(walk.inputs) for walk in series]), np.nan
    )
    level = walker_means(observed, walker)
    if change == "ratio":
        return np.asarray(level * np.exp(effects) / walker_means(np.exp(effects), walker))
    return np.asarray(level + effects - walker_means(effects, walker))


def response_baselines(split: Split, change: Change) -> dict[str, Floats]:
    return {
        CONSTANT: at_walkers_levels(lambda inputs: np.zeros(len(inputs)), split.held_out, change),
        RIDGE: at_walkers_levels(_fit_ridge(split.training, change), split.held_out, change),
    }


def forecast_baselines(split: Split, fitted: FittedForecaster) -> dict[str, Floats]:
    """The training walks' mean, the last known value, and a ridge on the network's own windows."""
    network, training = fitted.network, fitted.training
    held_out = cut_samples(split.held_out, network)
    observed = targets_of(split.held_out)
    past, ahead = _window_lags(training), np.zeros(held_out.ahead.shape)
    for second, labels in enumerate(training.labels.double().numpy().T):
        if (known := np.isfinite(labels)).any():
            ridge = _ridge(past[known], labels[known], FORECAST_PENALTY_PER_ROW)
            ahead[:, second] = ridge(_window_lags(held_out))
    return {
        CONSTANT: np.full(len(observed), np.nanmean(targets_of(split.training))),
        PERSISTENCE: held_out.along_walks(pd.Series(observed).ffill().to_numpy()[held_out.ahead[:, :1] - 1]),
        RIDGE: held_out.along_walks(network.in_units(ahead)),
    }


def scored_rows(split: Split, predictions: Mapping[str, Floats]) -> Mask:
    """The held-out seconds that are known and that every prediction covers."""
    return np.asarray(np.isfinite([targets_of(split.held_out), *predictions.values()]).all(axis=0))


def score_all(split: Split, predictions: Mapping[str, Floats], mode: Mode) -> dict[str, Scores]:
    """All on the same seconds, and with one denominator for R², as `cards.R2_MEANING` states it."""
    rows = scored_rows(split, predictions)
    observed, walker = targets_of(split.held_out)[rows], walker_of_rows(split.held_out)[rows]
    level = walker_means(observed, walker) if mode == "response" else observed.mean()
    variance = np.mean((observed - level) ** 2) if np.ptp(observed) else 0
    spread = np.nanstd(targets_of(split.training)) or 1.0

    def scores(errors: Floats) -> Scores:
        mae, square = np.mean(abs(errors)), np.mean(errors**2)
        r2 = round(1 - square / variance, 12) if variance else 0.0
        return Scores(mae=mae, mae_normalised=mae / spread, rmse=np.sqrt(square), r2=r2)

    return {name: scores(predicted[rows] - observed) for name, predicted in predictions.items()}


def held_out_card(
    series: Sequence[Series], split: Split, predictions: Mapping[str, Floats], mode: Mode
) -> HeldOut:
    training, validation, held_out = (
        tuple(walk.name for walk in side) for side in (split.training, split.validation, split.held_out)
    )
    placed = {*training, *validation, *held_out}
    return HeldOut(
        split=split.by,
        training=training,
        validation=validation,
        walks=held_out,
        unused=tuple(walk.name for walk in series if walk.name not in placed),
        **score_all(split, predictions, mode),
    )


def beats(predicted: Floats, rival: Floats, held_out: Sequence[Series]) -> bool:
    """Whether MAE is lower, and squared error lower by a margin that luck seldom gives.

    The gain must hold from minute to minute and, where there are enough walkers, from walker to walker.
    """
    errors = np.array([predicted, rival]) - targets_of(held_out)
    rows = np.isfinite(errors).all(axis=0)
    ours, theirs = errors[:, rows]
    gain = pd.Series(theirs**2 - ours**2)
    if abs(ours).mean() >= abs(theirs).mean() or gain.mean() <= LEAST_SHARE_OF_ERROR * np.mean(theirs**2):
        return False
    minutes = gain.groupby(np.flatnonzero(rows) // STRETCH_S).mean().to_numpy()
    walkers = gain.groupby(walker_of_rows(held_out)[rows]).mean().to_numpy()
    return _above_zero(minutes, _independent(minutes)) and (
        len(walkers) < LEAST_WALKERS_TO_COMPARE or _above_zero(walkers, len(walkers))
    )


def _fit_ridge(series: Sequence[Series], change: Change) -> Callable[[Floats], Floats]:
    target = additive(targets_of(series), change)
    rows = np.flatnonzero(np.isfinite(target))[::BLOCK_S]
    target, walker = target[rows], walker_of_rows(series)[rows]
    lags = np.concatenate([_lags(walk.inputs) for walk in series])[rows]
    # Rounding keeps the scaling from blowing up an input that is constant for each walker.
    within, centre = (lags - walker_means(lags, walker)).round(9), lags.mean(axis=0)
    spread = np.where(np.ptp(within, axis=0) > 0, within.std(axis=0), 1)
    ridge = _ridge(within / spread, target - walker_means(target, walker), RIDGE_PENALTY_PER_ROW)
    return lambda inputs: ridge((_lags(inputs) - centre) / spread)


def _ridge(columns: Floats, target: Floats, penalty_per_row: float) -> Callable[[Floats], Floats]:
    centre = columns.mean(axis=0)
    within, penalty = columns - centre, penalty_per_row * len(target) * np.eye(len(centre))
    slopes = np.linalg.solve(within.T @ within + penalty, target @ within)
    return lambda rows: np.asarray(target.mean() + (rows - centre) @ slopes)


def _lags(inputs: Floats) -> Floats:
    smooth = pd.DataFrame(inputs).rolling(10, min_periods=1).mean().to_numpy()
    return np.hstack([smooth[(np.arange(len(smooth)) - lag).clip(min=0)] for lag in RIDGE_LAGS_S])


def _window_lags(samples: Samples) -> Floats:
    lags = [lag for lag in FORECAST_LAGS_S if lag <= samples.window_s]
    return samples.columns[samples.ahead[:, :1] - lags].flatten(1).double().numpy()


def _above_zero(values: Floats, count: float) -> bool:
    return count >= 2 and bool(
        values.mean() * np.sqrt(count) > stdtrit(count - 1, 1 - LUCK) * values.std(ddof=1)
    )


def _independent(values: Floats) -> float:
    """How many independent values a series is worth, given how much each resembles the last."""
    centred = values - values.mean()
    likeness = max(centred[1:] @ centred[:-1] / (centred @ centred or 1), 0)
    return float(len(values) * (1 - likeness) / (1 + likeness))
