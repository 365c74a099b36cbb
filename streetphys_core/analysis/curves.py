"""Dose-response curves: straight pieces, and what is believed of their slopes before any data.

No one smoothness suits a straight line, a threshold and a saturation. So the belief is a mixture of many
Gaussian priors. Each says where along the dose the slope is steep, how large it is, and how far it may wander
from that. The data weigh the priors, and the curve is their weighted mean: a penalised spline whose penalty
is chosen with it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from streetphys_core.geo import Floats

PIECES, PIECES_IN_A_PAIR = 12, 3
_SEEN_PERCENT = (0.5, 99.5)

# Slopes are in standard deviations of the target within a walk, for one of the factor.
_SIZES, _SIZES_OF_A_PAIR = (0.25, 0.6, 1.5), (0.05, 0.12, 0.3)
_WANDERS = (0.15, 0.5)
_WANDER_OVER_SDS = 2.0
# The shares of belief in a straight line, one that wanders, a slope that fades or grows, one that peaks in
# the middle, and one that is zero on one side of a knot.
_BELIEFS = (0.75, 0.03, 0.08, 0.04, 0.1)


@dataclass(frozen=True, eq=False)
class Ramps:
    """One factor's pieces. Each is a ramp between two knots, so its coefficient is the curve's slope there.

    The first and last lie beyond the data, each as wide as all the rest. Past those, the curve is flat.
    """

    knots: Floats
    """In the factor's unit."""
    centre: float
    spread: float
    means: Floats
    """Of the ramps over the study, so that every curve averages zero there."""

    @classmethod
    def of(cls, values: Floats, pieces: int) -> Self:
        """For values that vary. The knots lie halfway between even steps and quantiles."""
        low, high = np.percentile(values, _SEEN_PERCENT)
        low, high = (low, high) if high > low else (values.min(), values.max())
        steps = np.linspace(0, 1, pieces + 1)
        inner = (low + steps * (high - low) + np.quantile(values.clip(low, high), steps)) / 2
        knots = np.r_[2 * low - high, inner, 2 * high - low]
        # A factor that is seldom there would otherwise span dozens of standard deviations.
        spread = max(values.clip(knots[0], knots[-1]).std(), (high - low) / 8)
        raw = cls(knots, float(values.clip(low, high).mean()), float(spread), np.zeros(pieces + 2))
        return cls(knots, raw.centre, raw.spread, raw(values).mean(axis=1, dtype=float))

    def __call__(self, values: Floats) -> Floats:
        """From (...) to (ramps, ...)."""
        starts = (self.knots[:-1] - self.centre) / self.spread + self.means
        low, high = -self.means, np.diff(self.knots) / self.spread - self.means
        shape = (-1, *np.ones(values.ndim, dtype=int))
        starts, low, high = (each.astype(np.float32).reshape(shape) for each in (starts, low, high))
        return np.asarray(
            (((values - self.centre) / self.spread).astype(np.float32) - starts).clip(low, high)
        )

    @cached_property
    def places(self) -> Floats:
        """The middle of each ramp as a standard score. The outer two count as just outside the data."""
        inner = (self.knots[1:-1] - self.centre) / self.spread
        return np.asarray(np.r_[inner[0] - 0.25, (inner[1:] + inner[:-1]) / 2, inner[-1] + 0.25])

    def covariance(self, steepness: Floats, wander: float) -> Floats:
        """Of slopes that follow `steepness`, scaled so that the curve varies about as a slope of 1 would."""
        density = np.exp(-(self.places**2) / 2)
        steepness = steepness / np.sqrt(max(density @ steepness**2 / density.sum(), 0.1))
        alike = np.exp(-abs(self.places[:, None] - self.places) / _WANDER_OVER_SDS)
        return np.asarray(np.outer(steepness, steepness) * (1 + wander**2 * alike) / (1 + wander**2))

    def fading(self, rate: float) -> Floats:
        """A steepness that falls by `rate` for each standard deviation, from at most 1."""
        exponent = -rate * self.places
        return np.asarray(np.exp(exponent - exponent.max()).clip(max=0.6) / 0.6)


@dataclass(frozen=True, eq=False)
class Posterior:
    evidence: float
    """The log of the Bayes factor for a curve, against none."""
    weights: Floats
    """Of the priors."""
    means: Floats
    """Under each prior."""
    priors: Floats
    spreads: Floats
    """What the data divide each prior by."""

    @property
    def mean(self) -> Floats:
        return self.weights @ self.means

    @property
    def covariance(self) -> Floats:
        strays, covariances = self.means - self.mean, np.linalg.solve(self.spreads, self.priors)
        return np.asarray(np.tensordot(self.weights, covariances, 1) + self.weights * strays.T @ strays)


@dataclass(frozen=True, eq=False)
class Mixture:
    """A belief about some sizes: one of these Gaussian priors holds."""

    priors: Floats
    """(priors, sizes, sizes): covariances."""
    beliefs: Floats

    def posterior(self, gram: Floats, moments: Floats) -> Posterior:
        """From the normal equations of the sizes, for errors of unit variance."""
        spread = np.eye(len(gram)) + self.priors @ gram
        means = np.linalg.solve(spread, self.priors @ moments[:, None])[..., 0]
        scores = np.log(self.beliefs) + (means @ moments - np.linalg.slogdet(spread)[1]) / 2
        evidence = float(np.logaddexp.reduce(scores))
        return Posterior(evidence, np.exp(scores - evidence), np.asarray(means), self.priors, spread)


@dataclass(frozen=True, eq=False)
class Curve(Mixture):
    """The curves that one factor may have, or the surfaces of a pair: products of a curve in each."""

    ramps: dict[str, Ramps]

    @classmethod
    def of_one(cls, name: str, values: Floats) -> Self:
        ramps = Ramps.of(values, PIECES)
        at, flat = ramps.places, np.ones(PIECES + 2)
        steepnesses = (
            [ramps.fading(rate) for rate in (-1, -0.5, 0.3, 0.6, 1, 1.6)],
            [np.exp(-(((at - peak) / width) ** 2) / 2) for peak in at[1:-1:2] for width in (0.5, 1.1)],
            [1.0 * side for knot in at[1:-2] for side in (at > knot, at <= knot)],
        )
        kinds = [[ramps.covariance(flat, 0)], [ramps.covariance(flat, wander) for wander in (0.5, 1, 3)]]
        kinds += [
            [ramps.covariance(each, wander) for each in kind for wander in _WANDERS] for kind in steepnesses
        ]
        beliefs = [belief / len(kind) for kind, belief in zip(kinds, _BELIEFS, strict=True) for _ in kind]
        return cls._in_sizes({name: ramps}, np.concatenate(kinds), np.array(beliefs), _SIZES)

    @classmethod
    def of_pair(cls, values: dict[str, Floats]) -> Self:
        ramps = {name: Ramps.of(each, PIECES_IN_A_PAIR) for name, each in values.items()}
        one, other = ([r.covariance(r.fading(rate), 0.5) for rate in (-0.7, 0, 0.7)] for r in ramps.values())
        priors = np.array([np.kron(a, b) for a in one for b in other])
        return cls._in_sizes(ramps, priors, np.full(len(priors), 1 / len(priors)), _SIZES_OF_A_PAIR)

    @classmethod
    def _in_sizes(
        cls, ramps: dict[str, Ramps], priors: Floats, beliefs: Floats, sizes: tuple[float, ...]
    ) -> Self:
        scaled = np.concatenate([size**2 * priors for size in sizes])
        return cls(scaled, np.tile(beliefs, len(sizes)) / len(sizes), ramps)

    def basis(self, inputs: dict[str, Floats]) -> Floats:
        """(slopes, ...) for inputs of shape (...)."""
        first, *others = (ramps(inputs[name]) for name, ramps in self.ramps.items())
        return np.concatenate(first[:, None] * others[0]) if others else first

    @property
    def probes(self) -> Floats:
        """(probes, slopes): a few curves, one of which resembles almost any: straight, and each end alone."""
        if len(self.ramps) > 1:
            return np.ones((1, self.priors.shape[1]))
        (ramps,) = self.ramps.values()
        return np.array([np.isfinite(ramps.places), ramps.places > 0.5, ramps.places < -0.5], dtype=float)
