"""The two laws that the shipped models are taught: how a walker's body answers the street.

`EVIDENCE` weighs the published findings, and `PAPER` reproduces paper A's scenarios. The manual's page on
the evidence gives the sources. An effect is a change in the natural logarithm of a target, so it multiplies
a walker's level: 0.1 is about +10%.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import log

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from streetphys_core.geo import Floats

ORDINARY_STREET = {"greenery": 0.15, "spl": 62.0, "birdsong": 0.0}
"""The inputs that the laws read, and (assumed) the street on which a walker is at their own level."""

# Assumed: greenery and quiet were measured together, so their effects tend to be large or small together.
_CORRELATION = ((1, 0.6, 0), (0.6, 1, 0), (0, 0, 1))


@dataclass(frozen=True)
class Response:
    """One target's part of a law."""

    level: float
    effects: tuple[float, float, float]
    """Of one dose each of greenery, quiet and birdsong."""
    doubts: tuple[float, float, float]
    """The standard deviation of each effect."""
    delay_s: int
    build_up_s: float
    wander: float
    """Assumed: the standard deviation of slow changes that have nothing to do with the street."""
    jitter: float
    """Assumed: the standard deviation from one second to the next."""

    def draws(self) -> Floats:
        """Six sets of effects, in mirrored pairs, whose mean and spread are exactly the stated ones."""
        # The corners of an octahedron, turned so that no effect leans on one pair of them.
        half = np.sqrt(3) * (np.eye(3) - 2 / 3)
        standard = np.vstack([half, -half]) @ np.linalg.cholesky(_CORRELATION).T
        return np.asarray(self.effects + standard * self.doubts)


@dataclass(frozen=True)
class Law:
    doses: Callable[[Floats, Floats, Floats], tuple[Floats, Floats, Floats]]
    """From the green view, the level in dB and the share of birdsong to a dose of each."""
    responses: Mapping[str, Response]

    def felt(self, target: str, inputs: Floats) -> Floats:
        """The doses beyond the ordinary street's, as far as they have reached the target by each second.

        `inputs` and the result are (..., seconds, 3), in the order of `ORDINARY_STREET`. The walker has
        long been in the surroundings of the first second.
        """
        response = self.responses[target]
        ordinary = self.doses(*np.array(list(ORDINARY_STREET.values())))
        doses = np.stack(self.doses(*np.moveaxis(inputs, -1, 0)), axis=-1) - ordinary
        first = doses[..., :1, :]
        delayed = doses[..., (np.arange(doses.shape[-2]) - response.delay_s).clip(min=0), :] - first
        return np.asarray(first + lfilter([1], [response.build_up_s + 1, -response.build_up_s], delayed, -2))


def _straight_doses(greenery: Floats, spl: Floats, birdsong: Floats) -> tuple[Floats, Floats, Floats]:
    """A dose is 10 points of the view, 10 dB less, or constant birdsong."""
    return greenery / 0.1, -spl / 10, birdsong


def _saturating_doses(greenery: Floats, spl: Floats, birdsong: Floats) -> tuple[Floats, Floats, Floats]:
    """Each dose runs from 0 to 1. Jiang et al. and Kraus et al. found bends; these numbers are assumed."""
    not_drowned = expit((78 - spl) / 6)
    return _saturated(greenery, 0.25) * not_drowned, expit((65 - spl) / 8), _saturated(birdsong, 0.5)


def _saturated(share: Floats, scale: float) -> Floats:
    return np.asarray(np.expm1(-share / scale) / np.expm1(-1 / scale))


# Section 3.5 adds birdsong without saying how much, and only together with other changes. Assumed: for as
# long as the preset does, and constant birdsong raises RMSSD by 3%. EEG did not differ between sound types.
_PRESET_BIRDSONG = 0.3


def _from_section_3_5(
    greener: float, middle: float, birdsong: float = 0
) -> dict[str, tuple[float, float, float]]:
    """Effects and doubts from the percentages of the first stretch (+10 points) and of the middle one.

    Quiet gets what is left of the middle stretch (+20 points, -10 dB and birdsong). The paper gives no
    intervals, so each doubt is a nominal tenth of its effect.
    """
    green, both, birds = (log(1 + percent / 100) for percent in (greener, middle, birdsong))
    quiet = both - 2 * green - _PRESET_BIRDSONG * birds
    return {"effects": (green, quiet, birds), "doubts": (green / 10, quiet / 10, birds / 10)}


# Levels are the middles of the ranges in section 3.3. Half of an effect arrives within the lags of section
# 3.4.1: 30 to 40 s for HRV and 5 to 10 s for EEG. The split into a delay and a build-up is assumed.
PAPER = Law(
    _straight_doses,
    {
        "rmssd": Response(
            level=(1.985 + 30.287) / 2,
            **_from_section_3_5(11.4, 48.3, birdsong=3),
            delay_s=20,
            build_up_s=20,
            wander=0.04,
            jitter=0.01,
        ),
        "beta_alpha": Response(
            level=(0.659 + 1.063) / 2,
            **_from_section_3_5(0.68, 0.72),
            delay_s=4,
            build_up_s=5,
            wander=0.02,
            jitter=0.08,
        ),
        "theta_beta": Response(
            level=(1.353 + 4.187) / 2,
            **_from_section_3_5(-8.4, -35.1),
            delay_s=4,
            build_up_s=5,
            wander=0.06,
            jitter=0.2,
        ),
    },
)

# RMSSD: greenery and quiet are sized so that each gives about half of the meta-analysis's +15% between a
# main road and a park, and doubted by half of that. Birdsong is +2% (-6 to +11).
# EEG: no effect size is published, so these are small, in paper A's direction, and doubted well past zero.
EVIDENCE = Law(
    _saturating_doses,
    {
        "rmssd": replace(PAPER.responses["rmssd"], effects=(0.11, 0.10, 0.02), doubts=(0.055, 0.05, 0.042)),
        "beta_alpha": replace(PAPER.responses["beta_alpha"], effects=(0.02, 0, 0), doubts=(0.05, 0.05, 0.02)),
        "theta_beta": replace(
            PAPER.responses["theta_beta"], effects=(-0.05, -0.05, 0), doubts=(0.075, 0.075, 0.02)
        ),
    },
)
