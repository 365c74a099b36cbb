"""The ways in which a target may follow a factor: every shape of build-up at every lag."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.signal import oaconvolve

from streetphys_core.geo import Floats

# Seconds of moving average and of exponential rise. The first is a pure delay, and 60 s is RMSSD's window.
_SHAPES = (
    *((1, rise) for rise in (0, 2, 5, 9, 14, 20, 27, 36)),
    (11, 0),
    (21, 3),
    (35, 0),
    (60, 0),
    (60, 18),
)
_SPAN_S = 160
LEAD_S = 50
"""No shape starts earlier than this before its half effect."""


@dataclass(frozen=True, eq=False)
class Shapes:
    """Impulse responses that add up to 1, each placed so that half of it has arrived at `LEAD_S`."""

    weights: Floats
    """(shapes, seconds)."""
    lags: int
    """The lags tried are 0 up to but not including this."""

    @classmethod
    def up_to(cls, longest_s: int) -> Self:
        weights = np.zeros((len(_SHAPES), _SPAN_S))
        for row, (window_s, build_up_s) in zip(weights, _SHAPES, strict=True):
            shape = np.convolve(np.ones(window_s), (build_up_s / (build_up_s + 1)) ** np.arange(2 * _SPAN_S))
            start = LEAD_S - int(np.argmax(shape.cumsum() >= shape.sum() / 2))
            row[start:] = shape[: _SPAN_S - start]
        return cls(weights / weights.sum(axis=1, keepdims=True), longest_s + 1)

    @property
    def delays(self) -> int:
        """How many plain delays, from `-LEAD_S` on, the shapes at all lags are made of."""
        return self.lags + _SPAN_S - 1

    def response(self, factor: Floats, shape: int, lag_s: int) -> Floats:
        """A padded series as a target with this shape and lag would follow it."""
        return np.asarray(np.roll(oaconvolve(factor, self.weights[shape])[: len(factor)], lag_s - LEAD_S))

    def combine(self, by_delay: Floats) -> Floats:
        """Sums of products at each plain delay, (..., delays), as sums for each (..., shape, lag)."""
        return np.asarray(by_delay @ self._placed).reshape(*by_delay.shape[:-1], len(self.weights), self.lags)

    @cached_property
    def _placed(self) -> Floats:
        placed = np.zeros((self.delays, len(self.weights), self.lags))
        for lag_s in range(self.lags):
            placed[lag_s : lag_s + _SPAN_S, :, lag_s] = self.weights.T
        return placed.reshape(self.delays, -1)
