"""Walking speed and slope, from a walk's positions."""

import numpy as np
import pandas as pd

from streetphys_core.walk import Source, has_values, metres, with_values

_SPEED_OVER_S = 10
_SLOPE_OVER_M = 30.0
_STEEPEST_PERCENT = 40.0


def with_effort(walk: pd.DataFrame) -> pd.DataFrame:
    """Add `speed` in m/s over the last 10 s and, given `elevation`, `slope` in percent over the last 30 m.

    Both look back only, so they cannot lead the body's response. A walk's own columns are kept.

    Effort moves heart rate variability more than scenery does.
    """
    if not has_values(walk, "distance"):
        return walk
    if not has_values(walk, "speed"):
        steps = walk["distance"].diff().bfill(limit=1)
        speed = steps.rolling(_SPEED_OVER_S, min_periods=1).mean().where(walk["distance"].notna())
        steady = not steps.iloc[:-1].std() > 1e-3
        walk = with_values(walk, "speed", speed.round(3), Source.ASSUMED if steady else Source.MEASURED)
    if has_values(walk, "elevation") and not has_values(walk, "slope"):
        known = (walk["elevation"].notna() & walk["distance"].notna()).to_numpy()
        along, height = metres(walk)[known], walk["elevation"].to_numpy(float)[known]
        ends = np.maximum(along, _SLOPE_OVER_M)
        rise = np.interp(ends, along, height) - np.interp(ends - _SLOPE_OVER_M, along, height)
        slope = np.full(len(walk), np.nan)
        slope[known] = (100 * rise / _SLOPE_OVER_M).clip(-_STEEPEST_PERCENT, _STEEPEST_PERCENT)
        walk = with_values(walk, "slope", slope, Source.MEASURED)
    return walk
