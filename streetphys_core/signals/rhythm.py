"""Beats that have the usual shape but come at the wrong time."""

import numpy as np
import scipy
from numpy.typing import NDArray

from streetphys_core.geo import Floats

NEIGHBOURS = 61
SPREADS = 4.0
"""In median absolute successive differences; about three standard deviations if those are Gaussian."""
ECTOPIC_WIDENING = 1.5
LEAST_PREMATURITY = 0.1
LEAST_PREMATURITY_OF_PAIR = 0.2
"""A start or a gasp can shorten two sinus beats in a row, but not by this share."""


def mistimed_beats(time_s: Floats, usual: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Flag beats, singly or in pairs, that come abruptly early and are followed by a pause, or the reverse.

    "Abruptly" is measured against the person's own variability at the time, so that strong sinus
    arrhythmia is left alone.
    """
    rr_s = np.where(usual & _later(usual), np.diff(time_s, prepend=np.nan), np.nan)
    step_s = np.diff(rr_s, prepend=np.nan)
    known = np.isfinite(step_s)
    if not known.any():
        return np.zeros(len(time_s), bool)
    least_s = LEAST_PREMATURITY * (rr_s - step_s)

    # Frequent ectopy would pass for variability, so suspects and their pauses do not set the spread.
    suspect = (step_s < -least_s) & _earlier(step_s > least_s)
    calm = known & ~(suspect | _later(suspect) | _later(_later(suspect)))
    # Breathing once in three beats makes nearly every beat a suspect; what is left then says nothing.
    busy = scipy.ndimage.uniform_filter1d(calm - 0.2 * known, NEIGHBOURS, mode="mirror") < 0
    calm |= known & (busy | ~calm.any())
    calm_s, overall_s = (_spread_s(time_s, step_s, among) for among in (calm, known))
    # Leaving out suspects narrows an irregular sinus rhythm a little too, and ectopy a lot.
    limit_s = np.maximum(
        SPREADS * np.where(overall_s > ECTOPIC_WIDENING * calm_s, calm_s, overall_s), least_s
    )

    early = suspect & (np.diff(step_s, append=np.nan) > 2 * limit_s)
    abrupt = np.abs(step_s) > limit_s
    much_earlier = step_s < -LEAST_PREMATURITY_OF_PAIR * (rr_s - step_s)
    pair = abrupt & much_earlier & _earlier(_earlier(abrupt & (step_s > 0)))
    # Noise taken for a beat may also fall late, which makes the true beat after it look early.
    late = abrupt & (step_s > 0) & _earlier(early)
    # Beside a gap only half of either pattern shows, so that half must be plainer.
    plain = np.abs(step_s) > np.maximum(1.25 * SPREADS * overall_s, least_s)
    before_gap = plain & _earlier(~known)
    after_gap = _earlier(_earlier(plain & _later(~known)))
    mistimed: NDArray[np.bool_] = early | pair | _later(pair) | late | before_gap | after_gap
    return mistimed


def _spread_s(time_s: Floats, step_s: Floats, among: NDArray[np.bool_]) -> Floats:
    medians = scipy.ndimage.median_filter(np.abs(step_s[among]), NEIGHBOURS, mode="mirror")
    return np.asarray(np.interp(time_s, time_s[among], medians))


def _later(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.append(False, flags)[:-1]


def _earlier(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.append(flags, False)[1:]
