"""What the additive fit found: its predictions, draws from its uncertainty, and its curves with bands."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import null_space

from streetphys_core.analysis.curves import Curve
from streetphys_core.analysis.timeline import LEAD_S, Change
from streetphys_core.geo import Floats

Names = tuple[str, ...]
"""One factor, or the pair."""

_BAND_SDS = NormalDist().inv_cdf(0.975)
# The covariances take the choice of effects and the noise as known.
# In simulated studies, the errors are this much larger.
_WIDER = 1.08
_DOSES = 41
# Two ways in which one curve may be wrong are kept apart before ways that belong to different curves.
_SAME_CURVE = 10


@dataclass(frozen=True, eq=False)
class Effect:
    """A factor's curve, or the surface of greenery and sound level, and its lag."""

    curve: Curve
    slopes: Floats
    kernel: Floats
    corrections: Floats
    """(corrections, delays): the ways in which the kernel may be wrong."""
    covariance: Floats
    """Of the slopes and the corrections, supposing that there is an effect."""
    found: bool

    @property
    def acting(self) -> Floats:
        """The slopes that predictions use: none unless the effect was detected."""
        return self.slopes * self.found

    def change(self, inputs: dict[str, Floats], offsets: Floats) -> Floats:
        """(draws, ..., seconds), for (draws, sizes) of offsets to the slopes and then to the corrections."""
        slopes, amounts = np.split(offsets, [len(self.slopes)], axis=1)
        basis = self.curve.basis(inputs)
        doses = np.tensordot(np.vstack([self.acting, self.acting + slopes]).astype(np.float32), basis, 1)
        change = _followed(doses[1:], self.kernel)
        if amounts.any():
            change += np.tensordot(amounts, [_followed(doses[0], each) for each in self.corrections], 1)
        return change


@dataclass(frozen=True, eq=False)
class Draws:
    fit: "AdditiveFit"
    offsets: Floats
    """(draws, sizes)."""

    def change(self, inputs: Floats) -> Floats:
        """From (..., seconds, factors) to (draws, ..., seconds)."""
        columns = dict(zip(self.fit.factors, np.moveaxis(inputs, -1, 0), strict=True))
        total = np.zeros((len(self.offsets), *inputs.shape[:-1]))
        for effect, part in self.fit.parts():
            if effect.found or self.offsets[:, part].any():
                total += effect.change(columns, self.offsets[:, part])
        return self.fit.spread * total


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """One target's response for the average walker. Changes are in logs if `change_kind` is "ratio"."""

    factors: tuple[str, ...]
    change_kind: Change
    spread: float
    """The target's standard deviation within a walk, which is the unit of the slopes."""
    effects: Mapping[Names, Effect]
    covariance: Floats
    """Of each effect's slopes and corrections in turn, with the doubt about undetected effects."""

    @property
    def found(self) -> list[str]:
        """The factors with a detected effect."""
        names = {name for names, effect in self.effects.items() if effect.found for name in names}
        return [name for name in self.factors if name in names]

    @property
    def interaction(self) -> bool:
        return any(effect.found and len(names) > 1 for names, effect in self.effects.items())

    def parts(self) -> Iterator[tuple[Effect, slice]]:
        """Each effect, and where its sizes lie in the covariance."""
        stop = 0
        for effect in self.effects.values():
            start, stop = stop, stop + len(effect.slopes) + len(effect.corrections)
            yield effect, slice(start, stop)

    def change(self, inputs: Floats) -> Floats:
        """From gapless (..., seconds, factors) to (..., seconds). Inputs stood still before that."""
        return np.asarray(Draws(self, np.zeros((1, len(self.covariance)))).change(inputs)[0])

    def draws(self, count: int) -> Draws:
        """Fits whose mean is this one and whose standard deviation is its error, with no luck of the draw.

        They span one direction fewer than there are of them, and the error has many more. So the largest ways
        of being wrong get directions of their own, and each smaller one takes the least crowded that is left.
        """
        ways, sizes, owners = self._ways_to_be_wrong()
        directions = np.zeros((len(ways), count - 1))
        for way in np.argsort(-sizes):
            crowding = sizes * np.where(owners == owners[way], _SAME_CURVE, 1)
            directions[way] = np.linalg.eigh(crowding * directions.T @ directions)[1][:, 0]
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(count - 1, count - 1)))[0]
        return Draws(self, np.sqrt(count) * null_space(np.ones((1, count))) @ rotation @ directions.T @ ways)

    def _ways_to_be_wrong(self) -> tuple[Floats, Floats, Floats]:
        """Independent errors that add up to the covariance, how much each matters, and whose effect it is."""
        left = _WIDER**2 * self.covariance
        ways, sizes, owners = [], [], []
        for number, (effect, part) in enumerate(self.parts()):
            # Slopes matter most where the data are dense, and corrections in proportion to the slopes.
            places = np.meshgrid(*(ramps.places for ramps in effect.curve.ramps.values()), indexing="ij")
            dense = np.exp(-np.square(places).sum(axis=0).ravel() / 8)
            matters = np.r_[dense, np.full(len(effect.corrections), abs(effect.acting).mean() / 3)]
            variances, axes = np.linalg.eigh(left[part, part] * np.outer(matters, matters))
            kept = variances > max(1e-6 * variances.max(), 1e-14)
            own = (left[:, part] * matters @ axes[:, kept] / np.sqrt(variances[kept])).T
            left -= own.T @ own
            ways += list(own)
            sizes += list(variances[kept])
            owners += [number] * len(own)
        return np.reshape(ways, (len(ways), len(left))), np.array(sizes), np.array(owners)

    def dose_response(self, factor: str) -> pd.DataFrame:
        """dose, reference, change, low, high: the settled change from the factor's mean, with its 95% band.

        Where greenery and sound level act together, the curve of each is its mean over the other.
        """
        effect = self.effects[factor,]
        ramps, own = effect.curve.ramps[factor], slice(len(effect.slopes))
        doses = np.union1d(np.linspace(ramps.knots[1], ramps.knots[-2], _DOSES), ramps.centre)
        design = (ramps(doses) - ramps(np.array([ramps.centre]))).T
        banded = self._banded(design @ effect.slopes, design, effect.covariance[own, own])
        return pd.DataFrame({"dose": doses, "reference": ramps.centre} | banded)

    def build_up(self, factor: str, seconds: int) -> pd.DataFrame:
        """from_dose, to_dose, second, change, low, high: the change after a rise, with its 95% band.

        The step runs from one standard deviation below the factor's mean to one above, within the data.
        """
        effect = self.effects[factor,]
        ramps = effect.curve.ramps[factor]
        ends = (ramps.centre + ramps.spread * np.array([-1, 1])).clip(ramps.knots[1], ramps.knots[-2])
        rise = np.diff(ramps(ends))[:, 0]
        arrived = np.vstack([effect.kernel, effect.corrections]).cumsum(axis=1).T[LEAD_S : LEAD_S + seconds]
        design = np.hstack([arrived[:, :1] * rise, arrived[:, 1:] * (rise @ effect.slopes)])
        banded = self._banded(arrived[:, 0] * (rise @ effect.slopes), design, effect.covariance)
        return pd.DataFrame({"from_dose": ends[0], "to_dose": ends[1], "second": np.arange(seconds)} | banded)

    def _banded(self, change: Floats, design: Floats, covariance: Floats) -> dict[str, Floats]:
        change = self.spread * change
        reach = self.spread * _WIDER * _BAND_SDS * np.sqrt((design @ covariance * design).sum(axis=1).clip(0))
        return {"change": change, "low": change - reach, "high": change + reach}


def _followed(doses: Floats, kernel: Floats) -> Floats:
    """(..., seconds) after a kernel. What the kernel puts before the dose arrives with it."""
    seconds = doses.shape[-1]
    causal = np.diff(kernel.cumsum()[LEAD_S:], prepend=0)[:seconds]
    first, size = doses[..., :1].astype(float), next_fast_len(seconds + len(causal) - 1, real=True)
    later = irfft(rfft(doses - first, size) * rfft(causal, size), size)[..., :seconds]
    return np.asarray(kernel.sum() * first + later)
