"""How closely districts' scores go with their prices."""

from itertools import permutations

import numpy as np
import pandas as pd
from scipy import stats

from streetphys_core.geo import Floats

LEAST_DISTRICTS = 4
METHODS = ("pearson", "spearman")

_EXACT_UP_TO = 8


def price_correlations(scores: pd.DataFrame, price: pd.Series) -> pd.DataFrame:
    """A row for each column of `scores` and each method: `r`, its 95% interval, `p` and `districts`.

    The figures are NaN with fewer than four districts, or where either side does not vary.
    """
    rows = []
    for name in scores:
        both = scores[name].notna() & price.notna()
        x, y = scores[name][both].to_numpy(float), price[both].to_numpy(float)
        usable = len(x) >= LEAST_DISTRICTS and np.ptp(x) > 1e-9 and np.ptp(y) > 1e-9 * y.max()
        for method, measure in zip(METHODS, (_pearson, _spearman), strict=True):
            rows.append((name, method, *(measure(x, y) if usable else [np.nan] * 4), len(x)))
    return pd.DataFrame(rows, columns=["criterion", "method", "r", "low", "high", "p", "districts"])


def _pearson(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    found = stats.pearsonr(x, y)
    low, high = found.confidence_interval()
    return found.statistic, low, high, found.pvalue


def _spearman(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    r, p = stats.spearmanr(x, y)
    if len(x) <= _EXACT_UP_TO:  # The usual approximation gives p = 0 for five districts in perfect order.
        first, second = (stats.zscore(stats.rankdata(side)) for side in (x, y))
        p = np.mean(np.abs(np.array(list(permutations(first))) @ second) / len(x) >= abs(r) - 1e-9)
    if abs(r) > 1 - 1e-9:
        return r, np.nan, np.nan, p
    # Fisher's z of ranks varies more than that of normal values.
    margin = stats.norm.isf(0.025) * np.sqrt((1 + r**2 / 2) / (len(x) - 3))
    return r, np.tanh(np.arctanh(r) - margin), np.tanh(np.arctanh(r) + margin), p
