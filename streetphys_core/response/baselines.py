"""What a model's held-out predictions are set against: a constant, a lagged ridge and persistence."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from streetphys_core.geo import Floats
from streetphys_core.response.forecast_fit import FittedForecaster
from streetphys_core.response.forecaster import Samples, cut_samples
from streetphys_core.response.series import (
    BLOCK_S,
    Change,
    Series,
    additive,
    targets_of,
    walker_means,
    walker_of_rows,
)
from streetphys_core.response.split import Split

CONSTANT, PERSISTENCE, RIDGE = "constant", "persistence", "ridge"
RIDGE_LAGS_S = (0, 10, 20, 30, 40, 50, 60, 80, 100, 120)
RIDGE_PENALTY_PER_ROW = 0.1
# The target's last seconds say far more than the street does, and a heavy penalty would blunt them.
FORECAST_LAGS_S = (1, 2, 3, 4, 6, 8, 16, 32, 64, 128)
FORECAST_PENALTY_PER_ROW = 1e-4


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
            ridge = Ridge(FORECAST_PENALTY_PER_ROW * known.sum()).fit(past[known], labels[known])
            ahead[:, second] = ridge.predict(_window_lags(held_out))
    return {
        CONSTANT: np.full(len(observed), np.nanmean(targets_of(split.training))),
        PERSISTENCE: held_out.along_walks(pd.Series(observed).ffill().to_numpy()[held_out.ahead[:, :1] - 1]),
        RIDGE: held_out.along_walks(network.in_units(ahead)),
    }


def _window_lags(samples: Samples) -> Floats:
    lags = [lag for lag in FORECAST_LAGS_S if lag <= samples.window_s]
    return samples.columns[samples.ahead[:, :1] - lags].flatten(1).double().numpy()


def _fit_ridge(series: Sequence[Series], change: Change) -> Callable[[Floats], Floats]:
    target = additive(targets_of(series), change)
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
