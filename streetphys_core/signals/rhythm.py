"""Beats that have the usual shape but come at the wrong time."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from streetphys_core.geo import Floats

NEIGHBOURS = 61
SPREADS = 4.5
"""In median absolute successive differences; three standard deviations if those are Gaussian."""
LEAST_PREMATURITY = 0.08


def premature_beats(time_s: Floats, usual: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Flag beats, singly or in pairs, that come abruptly early and are followed by a pause.

    "Abruptly" is measured against the person's own variability at the time, so that strong sinus
    arrhythmia is left alone.
    """
    rr_s = np.where(usual & np.r_[False, usual][:-1], np.diff(time_s, prepend=np.nan), np.nan)
    step_s = np.diff(rr_s, prepend=np.nan)
    known = np.isfinite(step_s)
    if not known.any():
        return np.zeros(len(time_s), bool)
    spread_s = ndimage.median_filter(np.abs(step_s[known]), NEIGHBOURS, mode="mirror")
    limit_s = np.maximum(SPREADS * np.interp(time_s, time_s[known], spread_s), LEAST_PREMATURITY * rr_s)
    early = step_s < -limit_s
    pause_next = np.r_[step_s > limit_s, False][1:]
    pair = early & ~pause_next & np.r_[pause_next, False][1:]
    premature: NDArray[np.bool_] = (early & pause_next) | pair | np.r_[False, pair][:-1]
    return premature
