"""Heart rate and its variability over a sliding window."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.streams import Intervals

SHORTEST_RR_MS = 300.0
LONGEST_RR_MS = 1500.0
LARGEST_CHANGE = 0.3
FEWEST_DIFFERENCES = 5
LEAST_COVER = 0.4
"""The share of a window that clean intervals must fill."""
RECENT_SHARE = 0.25
"""The last such share of a window must hold a difference, so that a value ends soon after its data."""


def rolling_hrv(
    intervals: Intervals, *, ends_s: ArrayLike | None = None, window_s: float = 60.0
) -> pd.DataFrame:
    """`rmssd` and `sdnn` in ms and `heart_rate` per minute, over the window that ends at each `t`.

    The ends are by default the whole seconds of the recording. Until a whole window has passed, the
    window starts at second 0. Only intervals that were adjacent are differenced, so a rejected beat
    adds no false jump. A window with too few clean beats, or ending outside the recording, gives NaN.
    """
    if not window_s > 0:
        raise InputError(f"The HRV window must be longer than 0 s, not {window_s} s.")
    index = pd.Index(np.arange(int(intervals.duration_s) + 1) if ends_s is None else ends_s, name="t")
    ends = index.to_numpy(float)

    clean = _obeys_rr_rules(intervals)
    end_s, rr_ms = intervals.end_s[clean], intervals.rr_ms[clean]
    paired = (intervals.follows & np.r_[False, clean][:-1])[clean]
    step_ms = np.where(paired, np.diff(rr_ms, prepend=np.nan), 0.0)

    first, recent, last = (
        np.searchsorted(end_s, ends - back_s, side="right")
        for back_s in (window_s, RECENT_SHARE * window_s, 0)
    )

    def total(values: Floats | NDArray[np.bool_], since: NDArray[np.intp] = first) -> Floats:
        running: Floats = np.r_[0.0, np.cumsum(values)]
        return np.asarray(running[last] - running[since])

    pairs, sum_ms = total(paired), total(rr_ms)
    enough = (
        (ends <= intervals.duration_s)
        & (pairs >= FEWEST_DIFFERENCES)
        & (sum_ms / 1000 >= LEAST_COVER * np.minimum(ends, window_s))
        & (total(paired, recent) > 0)
    )
    count, pairs = np.where(enough, last - first, np.nan), np.where(enough, pairs, np.nan)
    mean_ms = sum_ms / count
    variance = np.maximum(total(rr_ms**2) - sum_ms * mean_ms, 0) / (count - 1)
    rmssd = np.sqrt(total(step_ms**2) / pairs)
    return pd.DataFrame({"rmssd": rmssd, "sdnn": np.sqrt(variance), "heart_rate": 60_000 / mean_ms}, index)


def mostly_noise(intervals: Intervals, ends_s: Floats, *, window_s: float = 60.0) -> NDArray[np.bool_]:
    """The windows in which over a fifth of a strap's intervals break the RR rules.

    A strap gives no signal to judge by. Where so many of its beats are false, the rest cannot be trusted.
    """
    broken = np.r_[0, np.cumsum(~_obeys_rr_rules(intervals))]
    first, last = (
        np.searchsorted(intervals.end_s, ends_s - back_s, side="right") for back_s in (window_s, 0)
    )
    return np.asarray(broken[last] - broken[first] > (last - first) / 5)


def _obeys_rr_rules(intervals: Intervals) -> NDArray[np.bool_]:
    """The paper's range rule, then its quotient filter on what the range rule leaves."""
    in_range = (intervals.rr_ms >= SHORTEST_RR_MS) & (intervals.rr_ms <= LONGEST_RR_MS)
    rr_ms = np.where(in_range, intervals.rr_ms, np.nan)
    quotient = np.where(intervals.follows, rr_ms / np.r_[np.nan, rr_ms][:-1], np.nan)
    jumps = np.abs(quotient - 1) > LARGEST_CHANGE
    # The first interval after a gap has no predecessor, so its successor has to vouch for it.
    doubtful = np.isnan(quotient) & np.r_[jumps, False][1:]
    clean: NDArray[np.bool_] = in_range & ~jumps & ~doubtful
    return clean
