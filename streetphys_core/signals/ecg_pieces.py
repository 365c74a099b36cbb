"""An ECG of any length and rate as short overlapping pieces near 250 Hz, and spans of time within it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy
from numpy.typing import NDArray

from streetphys_core.geo import Floats

PIECE_S = 120.0
MARGIN_S = 4.0
WORKING_RATE_HZ = 250.0
LONGEST_BRIDGE_S = 0.012
"""A hole this short is interpolated and forgotten: it cannot hide a QRS."""
FLAT_S = 1.5
SATURATED_S = 0.1
"""Longer than a QRS, so that a clipped R tip does not count."""


@dataclass(frozen=True, eq=False)
class Piece:
    """A stretch of ECG with margins that belong to its neighbours."""

    ecg: Floats
    """Finite throughout: holes are bridged by straight lines."""
    dead: NDArray[np.bool_]
    """Samples that are missing, flat or saturated."""
    rate_hz: float
    start_s: float
    own_s: tuple[float, float]

    def time_s(self, position: Floats | NDArray[np.intp]) -> Floats:
        return np.asarray(self.start_s + position / self.rate_hz)

    def owns(self, time_s: Floats) -> NDArray[np.bool_]:
        return (time_s >= self.own_s[0]) & (time_s < self.own_s[1])

    def spans_s(self, flags: NDArray[np.bool_]) -> Floats:
        """The runs of flagged samples, less the margins; a sample wider, to reach the piece's ends."""
        spans = np.clip(self.time_s(_runs(flags) + np.array([-1, 1])), *self.own_s)
        return np.asarray(spans[spans[:, 1] > spans[:, 0]])


def ecg_pieces(samples: NDArray[np.floating], rate_hz: float) -> Iterator[Piece]:
    """Pieces of equal length, made one at a time, so that a day's recording needs no copy."""
    down = max(1, int(rate_hz / WORKING_RATE_HZ + 0.01))
    up = max(1, round(WORKING_RATE_HZ / rate_hz))
    margin = round(MARGIN_S * rate_hz)
    count = max(1, round(len(samples) / rate_hz / PIECE_S))
    for first, last in pairwise(np.linspace(0, len(samples), count + 1).astype(int).tolist()):
        start = max(0, first - margin)
        raw = np.asarray(samples[start : last + margin])
        blocks = raw[: len(raw) // down * down].reshape(-1, down)
        ecg, dead = _bridged(_block_means(blocks), rate_hz / down)
        if up > 1:
            ecg, dead = scipy.signal.resample_poly(ecg, up, 1, padtype="line"), dead.repeat(up)
        start_s = (start + (down - 1) / 2) / rate_hz
        yield Piece(ecg, dead, rate_hz * up / down, start_s, (first / rate_hz, last / rate_hz))


def merged_spans(spans_s: Floats, closer_than_s: float, duration_s: float) -> Floats:
    """Spans in order, joined to each other and to the recording's ends where they nearly touch."""
    spans = np.r_[[[0.0, 0.0]], spans_s[np.argsort(spans_s[:, 0])], [[duration_s, duration_s]]]
    reach = np.maximum.accumulate(spans[:, 1])
    apart = spans[1:, 0] - reach[:-1] > closer_than_s
    merged = np.column_stack([spans[np.r_[True, apart], 0], reach[np.r_[apart, True]]])
    return np.asarray(merged[merged[:, 1] > merged[:, 0]])


def overlaps(start_s: Floats, end_s: Floats, spans_s: Floats) -> NDArray[np.bool_]:
    """Whether each stretch touches any of the spans, which are in order and apart."""
    return np.searchsorted(spans_s[:, 0], end_s, side="right") > np.searchsorted(spans_s[:, 1], start_s)


def _block_means(blocks: NDArray[np.floating]) -> Floats:
    # Several times faster than `mean` over so short an axis.
    return np.asarray(np.einsum("ij->i", blocks, dtype=float) / blocks.shape[1])


def _runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _long_runs(flags: NDArray[np.bool_], length: float) -> NDArray[np.intp]:
    runs = _runs(flags)
    return np.asarray(runs[runs[:, 1] - runs[:, 0] > length])


def _bridged(ecg: Floats, rate_hz: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The signal with its holes bridged and its offset removed, and which samples carry nothing."""
    missing = ~np.isfinite(ecg)
    if missing.all():
        return np.zeros_like(ecg), missing
    dead = np.zeros(len(ecg), bool)
    for start, stop in _long_runs(missing, LONGEST_BRIDGE_S * rate_hz):
        dead[start:stop] = True
    present = ecg[~missing]
    level = np.median(present[::16])
    rails = {present.min(), present.max()} - {level}
    for start, stop in _long_runs(ecg[1:] == ecg[:-1], SATURATED_S * rate_hz):
        if ecg[start] in rails or stop - start > FLAT_S * rate_hz:
            dead[start : stop + 1] = True
    holes = missing | dead
    if holes.all():
        return np.zeros_like(ecg), holes
    if holes.any():
        ecg[holes] = np.interp(np.flatnonzero(holes), np.flatnonzero(~holes), ecg[~holes])
    return ecg - level, dead | (np.ptp(ecg) == 0)
