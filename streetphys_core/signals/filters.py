"""The filters that EEG and ECG share."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from streetphys_core.geo import Floats

NOTCH_Q = 30
BUTTERWORTH_ORDER = 4
# The band-pass rings for about this many periods of its low edge.
SETTLING_PERIODS = 3


def notch_and_band_pass(
    samples: ArrayLike,
    rate_hz: float,
    *,
    low_hz: float,
    high_hz: float,
    mains_hz: float | Sequence[float] | None,
) -> Floats:
    """Filter finite samples forwards and backwards, so that nothing moves in time.

    Each mains frequency gets a notch. A notch or a high edge at or above half the rate is left out.
    """
    values = np.asarray(samples, dtype=float)
    if not len(values):
        return values
    edges, kind = ([low_hz, high_hz], "bandpass") if high_hz < rate_hz / 2 else (low_hz, "highpass")
    sections = scipy.signal.butter(BUTTERWORTH_ORDER, edges, kind, fs=rate_hz, output="sos")
    for hum_hz in np.atleast_1d(() if mains_hz is None else mains_hz):
        if hum_hz < rate_hz / 2:
            sections = np.vstack(
                [scipy.signal.tf2sos(*scipy.signal.iirnotch(hum_hz, NOTCH_Q, fs=rate_hz)), sections]
            )
    padding = min(len(values) - 1, round(SETTLING_PERIODS * rate_hz / low_hz))
    # A mirror keeps the baseline at each end; SciPy's default shifts it by twice the end sample's swing.
    return np.asarray(
        scipy.signal.sosfiltfilt(sections, values - values.mean(), padtype="even", padlen=padding)
    )
