"""Each place's likeliest score and its interval, from its own points, its neighbours and the scorer's error.

A place is a street, a hexagon or a district. This is small-area estimation in the manner of Fay and Herriot:
the neighbours give a first guess, and a place moves from it as far as its own points warrant.
"""

from typing import TypeVar

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from scipy.spatial import KDTree
from scipy.special import expit, softmax

from streetphys_core.city.data import FUSED, City, fused_score, fusion_weights, higher_is_better
from streetphys_core.city.join import Indexes, in_space
from streetphys_core.geo import Floats
from streetphys_core.quantities import ESTIMATE, HIGH, LOW

Table = TypeVar("Table", bound=pd.DataFrame)

SHARED_ERROR = 0.25
"""The part of the variance of a photo's error that all photos of a place are assumed to share."""

_Z = 1.645
"""For 90% intervals."""
_NEIGHBOURS = (8, 48)
_LEAST_FOR_NEIGHBOURS = 30
_REAL_SHARES = expit(np.linspace(-9, 9, 181))[:, None]
"""The shares of the points' variance that might lie between places. The rest is scatter within them."""
_PRIOR_SQUARES = 1.0
"""As if one more point had strayed by a point, so that a few points which agree are not taken as exact."""


def with_intervals(table: Table, city: City, point: Indexes, place: Indexes) -> Table:
    """The table of places with `fused`, and for each score its `_estimate` and 90% `_low` and `_high`.

    Each `point`, a row of the city's points, lies in its `place`, a row of the table. The table holds each
    criterion's plain mean, and where that is missing so are the others.
    """
    xyz = in_space(*(city.points[name].to_numpy(float)[point] for name in ("lat", "lon")))
    counts = np.bincount(place, minlength=len(table))
    centres = np.column_stack([np.bincount(place, axis, len(table)) for axis in xyz.T])
    centres = centres / counts.clip(1)[:, None]
    near: dict[bytes, Indexes] = {}
    estimates, spreads = (pd.DataFrame(np.nan, table.index, city.criteria) for _ in range(2))
    for name, error in city.errors.items():
        scores = city.points[name].to_numpy(float, na_value=np.nan)[point]
        scores, owner = scores[known := np.isfinite(scores)], place[known]
        n = np.bincount(owner, minlength=len(table))
        if not (scored := n > 0).any():
            continue
        means = np.bincount(owner, scores, len(table)) / n.clip(1)
        if (key := scored.tobytes()) not in near:
            near[key] = _neighbours(centres[scored])
        scatter = float(np.square(scores - means[owner]).sum())
        estimate, variance = _shrunk(means[scored], n[scored], scatter, near[key])
        variance += error**2 * (SHARED_ERROR + (1 - SHARED_ERROR) / n[scored])
        estimates.loc[scored, name], spreads.loc[scored, name] = estimate, np.sqrt(variance)
    columns = {}
    if FUSED in city.scores:
        weights = fusion_weights(city.points)
        columns[FUSED] = fused_score(table, weights)
        estimates[FUSED] = fused_score(estimates, weights)
        spreads[FUSED] = _fused_spread(spreads, city.points, weights[weights > 0])
    for name in city.scores:
        estimate = estimates[name].where(columns.get(name, table.get(name)).notna())
        reach = _Z * spreads[name]
        ends = {ESTIMATE: estimate, LOW: estimate - reach, HIGH: estimate + reach}
        columns |= {name + suffix: values.clip(0, 10) for suffix, values in ends.items()}
    kept = table.drop(columns=list(columns), errors="ignore")
    return pd.concat([kept, pd.DataFrame(columns)], axis=1)  # type: ignore[no-any-return]


def average_of(table: pd.DataFrame, criterion: str) -> float:
    """The score of the average place."""
    return float(table[criterion + ESTIMATE].mean())


def sides(table: pd.DataFrame, criterion: str) -> pd.Series:
    """1 where a place's whole interval lies above the average place, -1 where below, and else 0."""
    average = average_of(table, criterion)
    return (table[criterion + LOW] > average).astype(int) - (table[criterion + HIGH] < average)


def extremes(
    table: pd.DataFrame, criterion: str, *, least_points: int, count: int = 5
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The places most surely above the average and those most surely below. None is within its error."""
    side = sides(table, criterion).where(table["n"] >= least_points)
    return table[side > 0].nlargest(count, criterion + LOW), table[side < 0].nsmallest(
        count, criterion + HIGH
    )


def _neighbours(centres: Floats) -> Indexes:
    """The rows of each place's nearest others, nearest first; none where places are too few to learn from."""
    if len(centres) < _LEAST_FOR_NEIGHBOURS:
        return np.empty((len(centres), 0), np.int64)
    near: Indexes = KDTree(centres).query(centres, min(max(_NEIGHBOURS), len(centres) // 2) + 1)[1]
    # Of places at one spot, any may come first.
    return np.where(near[:, 1:] == np.arange(len(centres))[:, None], near[:, :1], near[:, 1:])


def _shrunk(means: Floats, n: Indexes, scatter: float, near: Indexes) -> tuple[Floats, Floats]:
    """Each place's estimate and its variance. `scatter` sums the squares of points about their places' means.

    How much places really differ is itself uncertain, most of all where few have two points. So the result is
    averaged over `_REAL_SHARES`, each as likely as the points make it.
    """
    counts, of_count = np.unique(n, return_inverse=True)
    noise = (1 - _REAL_SHARES) / counts
    whole = _REAL_SHARES + noise
    weights = np.sqrt(n, dtype=float)
    for _ in range(2):  # The guess and the weights depend on each other.
        guess, leverage = _guess(means, weights, near)
        gaps = means - guess
        squares = (1 / whole) @ np.bincount(of_count, gaps**2) + scatter / (1 - _REAL_SHARES[:, 0])
        squares += _PRIOR_SQUARES / (1 - _REAL_SHARES[:, 0])
        chances = softmax(
            np.log(_REAL_SHARES * (1 - _REAL_SHARES))[:, 0]  # An even prior, on this uneven grid.
            - np.log(whole) @ np.bincount(of_count) / 2
            - (n.sum() - len(n) + 1) / 2 * np.log(1 - _REAL_SHARES[:, 0])
            - n.sum() / 2 * np.log(squares)
        )
        weights = 1 / (chances @ whole)[of_count]
    trust, by_variance = _REAL_SHARES / whole, chances * squares / max(n.sum() - 2, 1)
    own = (chances @ trust)[of_count]
    variance = (
        (by_variance @ (trust * noise))[of_count]
        + (by_variance @ ((1 - trust) ** 2 * whole))[of_count] * leverage
        + ((chances @ trust**2)[of_count] - own**2).clip(0) * gaps**2
    )
    return guess + own * gaps, variance


def _guess(means: Floats, weights: Floats, near: Indexes) -> tuple[Floats, Floats]:
    """Each place's score from a regression on its near and its wider neighbours, and its leverage there."""
    level = np.average(means, weights=weights)
    if not near.size:
        return np.full(len(means), level), weights / weights.sum()
    rings = [near[:, :count] for count in _NEIGHBOURS]
    around = np.column_stack(
        [(weights * means)[ring].sum(axis=1) / weights[ring].sum(axis=1) for ring in rings]
    )
    around -= np.average(around, axis=0, weights=weights)
    root = np.sqrt(weights)[:, None]
    slopes = nnls(root * around, root[:, 0] * (means - level))[0]
    basis = np.linalg.qr(root * np.column_stack([np.ones(len(means)), around]))[0]
    return level + around @ slopes, np.square(basis).sum(axis=1)


def _fused_spread(spreads: pd.DataFrame, points: pd.DataFrame, weights: pd.Series) -> Floats:
    """The criteria's errors are taken to go together as their scores do."""
    correlations = higher_is_better(points[weights.index]).corr().fillna(1.0).clip(lower=0).to_numpy()
    parts = spreads[weights.index].to_numpy() * weights.to_numpy()
    return np.asarray(np.sqrt(((parts @ correlations) * parts).sum(axis=1)))
