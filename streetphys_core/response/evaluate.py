"""Scores on walks that a model has not seen, and whether one prediction beats another."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import t as student

from streetphys_core.cards import HeldOut, Mode, Scores
from streetphys_core.geo import Floats
from streetphys_core.response.series import Series, targets_of, walker_means, walker_of_rows
from streetphys_core.response.split import Split
from streetphys_core.walk import Mask

LEAST_SHARE_OF_ERROR = 0.01
LUCK = 0.05
STRETCH_S = 60
LEAST_WALKERS_TO_COMPARE = 4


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


def _independent(values: Floats) -> float:
    """How many independent values a series is worth, given how much each resembles the last."""
    centred = values - values.mean()
    likeness = max(centred[1:] @ centred[:-1] / (centred @ centred or 1), 0)
    return float(len(values) * (1 - likeness) / (1 + likeness))


def _above_zero(values: Floats, count: float) -> bool:
    return count >= 2 and bool(
        values.mean() * np.sqrt(count) > student.isf(LUCK, count - 1) * values.std(ddof=1)
    )
