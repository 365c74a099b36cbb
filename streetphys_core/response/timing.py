"""The shapes that a lag can have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.signal import lfilter

from streetphys_core.geo import Floats


@dataclass(frozen=True, order=True)
class Timing:
    """An effect builds up exponentially, or evenly over a window such as RMSSD's own, after a delay."""

    time_constant_s: float = 0
    window_s: int = 1
    delay_s: int = 0

    def apply(self, signal: Floats) -> Floats:
        """The lagged `signal`, whose last axis is seconds. It stood at its first value before it began."""
        return next(lagged(signal, [self]))

    def slower(self) -> tuple["Timing", "Timing"]:
        """One timing that starts a little later, and one that builds up a little longer."""
        longer = 1.2 * self.time_constant_s + 2
        return replace(self, delay_s=self.delay_s + 2), replace(self, time_constant_s=longer)

    def neighbours(self) -> Iterator["Timing"]:
        """Timings that build up a little faster or slower, with about the same mean lag."""
        for stretch in (0.7, 0.85, 1, 1.2, 1.45):
            constant = max((self.time_constant_s + 3) * stretch - 3, 0)
            window = round(self.window_s * stretch)
            delay = round(self.delay_s + self.time_constant_s - constant + (self.window_s - window) / 2)
            yield from (Timing(constant, window, max(delay + shift, 0)) for shift in range(-3, 4))


_DELAYS_S = (0, 3, 6, 10, 15, 20, 26, 32, 38, 45, 52, 60)
USUAL_TIMINGS = (
    *(Timing(constant, 1, delay) for constant in (0, 4, 10, 20, 32, 55, 95) for delay in _DELAYS_S),
    *(Timing(0, window, delay) for window in (30, 60) for delay in _DELAYS_S[:8]),
)


def lagged(signal: Floats, timings: Sequence[Timing]) -> Iterator[Floats]:
    """`signal` under each timing. Successive timings that differ only in delay share their filtering."""
    first, seconds = signal[..., :1], np.arange(signal.shape[-1])
    for (constant, window), group in groupby(
        timings, lambda timing: (timing.time_constant_s, timing.window_s)
    ):
        change = lfilter(np.full(window, 1 / window), [constant + 1, -constant], signal - first)
        smooth = first + change
        yield from (smooth.take(seconds - timing.delay_s, axis=-1, mode="clip") for timing in group)
