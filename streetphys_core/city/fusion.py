"""One score from the six: paper B's equations 17 to 19, with boring and depressing reversed."""

import numpy as np
import pandas as pd

from streetphys_core.city.data import FUSED
from streetphys_core.errors import InputError
from streetphys_core.walk import CRITERIA, has_values, quantity

_ROUNDING = 1e-9


def fusion_weights(scores: pd.DataFrame) -> pd.Series:
    """A weight for each criterion present: its correlations with all of them, itself included, summed.

    The weights sum to 1 and none is negative. A criterion that runs against the others gets 0, since a
    negative weight would reward a place for being worse at it.
    """
    criteria = [name for name in CRITERIA if has_values(scores, name)]
    if not criteria:
        raise InputError(f"There are no scores to fuse. Add points with any of {', '.join(CRITERIA)}.")
    correlations = _higher_is_better(scores[criteria]).corr().fillna(0.0).to_numpy(copy=True)
    np.fill_diagonal(correlations, 1.0)
    sums = correlations.sum(axis=1)
    sums[sums < _ROUNDING] = 0.0
    if not sums.any():  # The criteria cancel exactly, so none has a better claim than another.
        sums[:] = 1.0
    return pd.Series(sums / sums.sum(), index=criteria, name="weight")


def fused_score(scores: pd.DataFrame, weights: pd.Series) -> pd.Series:
    """The weighted mean of each row, 0 to 10; NaN where a criterion that has weight is missing."""
    used = weights[weights > 0]
    fused = _higher_is_better(scores.reindex(columns=used.index)).mul(used).sum(axis=1, skipna=False)
    return fused.clip(0, 10).rename(FUSED)


def is_reversed(criterion: str) -> bool:
    """Whether the criterion enters the fused score as 10 minus itself."""
    return quantity(criterion).better < 0


def _higher_is_better(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(**{name: 10 - scores[name] for name in scores if is_reversed(name)}).astype(float)
