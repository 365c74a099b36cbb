"""What the additive fit found: its predictions, draws from its uncertainty, and its curves with their bands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.linalg import null_space
from scipy.signal import fftconvolve

from streetphys_core.analysis.curves import Curve
from streetphys_core.analysis.timeline import LEAD_S, Change
from streetphys_core.geo import Floats

_BAND_SDS = NormalDist().inv_cdf(0.975)
_DOSES = 41
_BUILD_UP_S = 180
# Two ways in which one curve may be wrong are kept apart before ways that belong to different curves.
_SAME_CURVE = 10


@dataclass(frozen=True, eq=False)
class Effect:
    """A factor's curve, or the surface of greenery and sound level, and its lag."""

    curve: Curve
    slopes: Floats
    """All zero if the effect was not detected."""
    kernel: Floats
    corrections: Floats
    """(corrections, delays): the ways in which the kernel may be wrong."""

    @property
    def found(self) -> bool:
        return bool(self.slopes.any())

    def change(self, inputs: dict[str, Floats], offsets: Floats) -> Floats:
        """(draws, ..., seconds), for (draws, sizes) of offsets to the slopes and then to the corrections."""
        slopes, amounts = np.split(offsets, [len(self.slopes)], axis=1)
        basis = self.curve.basis(inputs)
        doses = np.tensordot(np.vstack([self.slopes, self.slopes + slopes]).astype(np.float32), basis, 1)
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
    effects: Sequence[Effect]
    covariance: Floats
    """Of each effect's slopes and corrections in turn."""

    @property
    def found(self) -> list[str]:
        """The factors with a detected effect."""
        names = {name for effect in self.effects if effect.found for name in effect.curve.ramps}
        return [name for name in self.factors if name in names]

    @property
    def interaction(self) -> bool:
        return any(effect.found and len(effect.curve.ramps) > 1 for effect in self.effects)

    def parts(self) -> Iterator[tuple[Effect, slice]]:
        """Each effect, and where its sizes lie in the covariance."""
        stop = 0
        for effect in self.effects:
            start, stop = stop, stop + len(effect.slopes) + len(effect.corrections)
            yield effect, slice(start, stop)

    def change(self, inputs: Floats) -> Floats:
        """From gapless (..., seconds, factors) to (..., seconds). Inputs stood still before the first second."""
        return np.asarray(Draws(self, np.zeros((1, len(self.covariance)))).change(inputs)[0])

    def draws(self, count: int) -> Draws:
        """Fits whose mean is this one, and whose standard deviation is its error, with no luck of the draw.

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
        left = self.covariance.copy()
        ways, sizes, owners = [], [], []
        for number, (effect, part) in enumerate(self.parts()):
            # Slopes matter most where the data are dense, and corrections in proportion to the slopes.
            places = np.meshgrid(*(ramps.places for ramps in effect.curve.ramps.values()), indexing="ij")
            dense = np.exp(-np.square(places).sum(axis=0).ravel() / 8)
            matters = np.r_[dense, np.full(len(effect.corrections), abs(effect.slopes).mean() / 3)]
            variances, axes = np.linalg.eigh(left[part, part] * np.outer(matters, matters))
            kept = variances > max(1e-6 * variances.max(), 1e-14)
            own = (left[:, part] * matters @ axes[:, kept] / np.sqrt(variances[kept])).T
            left -= own.T @ own
            ways += list(own)
            sizes += list(variances[kept])
            owners += [number] * len(own)
        return np.reshape(ways, (len(ways), len(left))), np.array(sizes), np.array(owners)

    def dose_response(self) -> pd.DataFrame:
        """factor, dose, change, low, high, found: the settled change from the factor's mean, with its 95% band.

        Where greenery and sound level act together, the curve of each is its mean over the other.
        """
        rows = []
        for name, effect, covariance in self._of_one_factor():
            ramps, count = effect.curve.ramps[name], len(effect.slopes)
            doses = np.linspace(ramps.knots[1], ramps.knots[-2], _DOSES)
            design = ramps(doses).T - ramps(np.array(ramps.centre))
            banded = self._banded(design @ effect.slopes, design, covariance[:count, :count])
            rows += [(name, dose, *band, effect.found) for dose, band in zip(doses, banded, strict=True)]
        return pd.DataFrame(rows, columns=["factor", "dose", "change", "low", "high", "found"])

    def build_up(self) -> pd.DataFrame:
        """factor, step, second, change, low, high: the change after a detected factor rises, with its 95% band.

        The `step` runs from one standard deviation below the factor's mean to one above, within the data.
        """
        rows = []
        for name, effect, covariance in self._of_one_factor():
            if effect.found:
                ramps = effect.curve.ramps[name]
                ends = (ramps.centre + ramps.spread * np.array([-1, 1])).clip(ramps.knots[1], ramps.knots[-2])
                rise = np.diff(ramps(ends))[:, 0]
                arrived = np.vstack([effect.kernel, effect.corrections]).cumsum(axis=1)
                arrived = arrived[:, LEAD_S : LEAD_S + _BUILD_UP_S + 1].T
                design = np.hstack([arrived[:, :1] * rise, arrived[:, 1:] * (rise @ effect.slopes)])
                banded = self._banded(arrived[:, 0] * (rise @ effect.slopes), design, covariance)
                rows += [(name, ends[1] - ends[0], second, *band) for second, band in enumerate(banded)]
        return pd.DataFrame(rows, columns=["factor", "step", "second", "change", "low", "high"])

    def _of_one_factor(self) -> list[tuple[str, Effect, Floats]]:
        own = {
            tuple(effect.curve.ramps): (effect, self.covariance[part, part]) for effect, part in self.parts()
        }
        return [(name, *own[name,]) for name in self.factors if (name,) in own]

    def _banded(self, change: Floats, design: Floats, covariance: Floats) -> Floats:
        reach = _BAND_SDS * np.sqrt((design @ covariance * design).sum(axis=1).clip(0))
        return self.spread * np.column_stack([change, change - reach, change + reach])


def _followed(doses: Floats, kernel: Floats) -> Floats:
    """(..., seconds) after a kernel. What the kernel puts before the dose arrives with it."""
    seconds = doses.shape[-1]
    causal = np.diff(kernel.cumsum()[LEAD_S:], prepend=0)[:seconds].reshape(*[1] * (doses.ndim - 1), -1)
    first = doses[..., :1].astype(float)
    return np.asarray(kernel.sum() * first + fftconvolve(doses - first, causal, axes=-1)[..., :seconds])
