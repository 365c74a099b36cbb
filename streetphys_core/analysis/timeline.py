"""A study's walks end to end in one series: the lags to try, the target's noise, and the search for a lag.

Physiology wanders slowly on its own. A fit that took each second as fresh evidence would credit that
wandering to whichever factor happened to move with it. So the target and the factors all pass through the
filter that makes the noise white, and least squares runs on what comes out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.linalg import convolution_matrix, solve_banded, solve_toeplitz

from streetphys_core.analysis.blocks import Blocks, Walks, sums_by
from streetphys_core.analysis.cells import Cells
from streetphys_core.analysis.routes import Ids
from streetphys_core.geo import Floats
from streetphys_core.walk import Mask

Change = Literal["ratio", "difference"]
Spectrum = NDArray[np.complex64]
Timing = tuple[int, int]
"""The number of a shape, and the lag: the seconds until half of the effect has arrived."""
_Number = TypeVar("_Number", np.float64, np.int64)

DROPOUT_PERCENT = 0.5
LONGEST_LAG_S = 120

# Seconds of moving average and of exponential rise. The first is a pure delay, and 60 s is RMSSD's window.
SHAPES = (
    *((1, rise) for rise in (0, 2, 5, 9, 14, 20, 27, 36, 48, 64)),
    *((11, 0), (11, 6), (21, 3), (21, 12), (35, 0), (35, 12), (35, 30), (46, 3), (60, 0), (60, 18)),
)
_SPAN_S = 260
LEAD_S = 50
"""No shape starts earlier than this before its half effect."""
# Transforms of the whole timeline would not fit the processor's cache, and take twice as long.
_FRAME_S = 3600

_NOISE_MEMORY_S = 20
# Trusting the fastest wiggles of a smooth target would reward the exact shape of a lag over its size.
_LEAST_WHITE_SHARE = 0.005
_LEAST_NOISE = 0.02
# A first fit sees only about two thirds of the variance of a walk's mean, since that is missing from it too.
_LOST_WITH_MEANS = 1.5
# A short walk's noise is judged as if it had this many more seconds of the study's usual noise.
_USUAL_NOISE_S = 20
# Assumed until the walks show otherwise: the variance of a walker's level from walk to walk, in that of the
# noise of one walk's mean.
_WALK_TO_WALK = 30


def kind_of_change(target: Floats) -> Change:
    """A positive target changes by ratios. A stray zero in one is a dropout."""
    known = target[np.isfinite(target)]
    return "ratio" if len(known) and np.percentile(known, DROPOUT_PERCENT) > 0 else "difference"


def additive(values: Floats, change: Change) -> Floats:
    """The target on the scale where a walker's level and the street's effect add up."""
    return np.log(np.where(values > 0, values, np.nan)) if change == "ratio" else values


def autoregression(shocks: Floats, whitener: Floats | list[float]) -> Floats:
    """The (..., seconds) that `whitener` turns into these shocks. It spares the import of scipy.signal."""
    bands = np.outer(np.asarray(whitener), np.ones(shocks.shape[-1]))
    return np.asarray(solve_banded((len(bands) - 1, 0), bands, shocks.T, check_finite=False).T)


def smoothed(values: Floats, memory_s: float) -> Floats:
    """An exponential moving average that starts from zero."""
    return autoregression(values, [memory_s + 1, -memory_s])


@dataclass(frozen=True, eq=False)
class Shapes:
    """Impulse responses that add up to 1, each placed so that half of it has arrived at `LEAD_S`.

    A kernel is one of them at one lag: its weights on the plain delays from `-LEAD_S` on.
    """

    weights: Floats
    """(shapes, seconds)."""
    lags: int
    """The lags tried are 0 up to but not including this."""

    @classmethod
    def up_to(cls, longest_s: int) -> Self:
        weights = np.zeros((len(SHAPES), _SPAN_S))
        for row, (window_s, build_up_s) in zip(weights, SHAPES, strict=True):
            shape = np.convolve(np.ones(window_s), (build_up_s / (build_up_s + 1)) ** np.arange(_SPAN_S))
            start = LEAD_S - int(np.argmax(shape.cumsum() >= shape.sum() / 2))
            row[start:] = shape[: _SPAN_S - start]
        return cls(np.where(weights > 1e-9, weights, 0) / weights.sum(axis=1, keepdims=True), longest_s + 1)

    @property
    def delays(self) -> int:
        return self.lags + _SPAN_S - 1

    def kernel(self, timing: Timing) -> Floats:
        return np.pad(self.weights[timing[0]], (timing[1], self.lags - 1 - timing[1]))

    def blend(self, shares: Floats) -> Floats:
        """The mean of all kernels, with (shapes, lags) of weights."""
        shares = np.where(shares > 1e-9 * shares.max(), shares, 0) / shares.sum()
        return np.asarray(sum(map(np.convolve, shares, self.weights)))

    def kernels(self, shape: int) -> Floats:
        """(delays, lags)."""
        return np.asarray(convolution_matrix(self.weights[shape], self.lags))

    def combine(self, by_delay: Floats) -> Floats:
        """Sums of products at each plain delay, (..., delays), as sums for each (..., shape, lag)."""
        windows = sliding_window_view(by_delay[..., : self.delays].astype(np.float32), _SPAN_S, axis=-1)
        sums = np.tensordot(windows, self.weights.T.astype(np.float32), 1)
        return np.ascontiguousarray(sums.swapaxes(-1, -2), dtype=float)

    def energies(self, likeness: Floats) -> Floats:
        """(..., shapes): a series' sum of squares after each shape, from its `products` with itself."""
        return np.asarray(likeness[..., LEAD_S : LEAD_S + _SPAN_S] @ self._likeness.T)

    @cached_property
    def _likeness(self) -> Floats:
        one_side = np.array([np.correlate(row, row, "full")[_SPAN_S - 1 :] for row in self.weights])
        return np.asarray(one_side * np.where(np.arange(_SPAN_S), 2, 1))

    @cached_property
    def early(self) -> Floats:
        """(shapes, lags): the share of a step's effect that would arrive before the step."""
        return self.combine((np.arange(self.delays) < LEAD_S).astype(float))


@dataclass(frozen=True, eq=False)
class Timeline:
    """The walks, with enough padding that no lag reaches from one into the next."""

    walks: Walks
    blocks: Blocks
    shapes: Shapes
    edges: Ids
    """Where each walk's padding begins, and the end of the last."""
    rows: Ids
    """Where each of the walks' own seconds lies."""
    frames: int
    """It is transformed in so many equal parts, by the overlap-save method."""

    @classmethod
    def of(cls, walks: Sequence[pd.DataFrame], longest_s: int = LONGEST_LAG_S) -> Self:
        walks = Walks.of(walks)
        blocks, shapes = walks.blocks, Shapes.up_to(longest_s)
        before = shapes.delays - LEAD_S + _NOISE_MEMORY_S
        edges = np.cumsum([0, *(before + len(walk) + LEAD_S for walk in walks)])
        frames = int(edges[-1]) // _FRAME_S + 1
        edges[-1] += -edges[-1] % frames
        return cls(walks, blocks, shapes, edges, edges[blocks.walk] + before + blocks.second, frames)

    def __len__(self) -> int:
        return int(self.edges[-1])

    def laid_out(self, values: Floats | Ids | Mask, fill: float = np.nan) -> Floats:
        """Values for the walks' own seconds, with `fill` in the padding."""
        padded = np.full(len(self), fill, dtype=float)
        padded[self.rows] = values
        return padded

    def column(self, name: str) -> Floats:
        return self.laid_out(self.walks.column(name))

    def bridged(self, values: Floats, absent: float = 0) -> Floats:
        """Straight lines across gaps, each walk's ends held, and `absent` for a walk without values."""
        result = np.full(len(self), absent, dtype=float)
        for start, stop in pairwise(self.edges):
            if len(rows := start + np.flatnonzero(np.isfinite(values[start:stop]))):
                result[start:stop] = np.interp(np.arange(start, stop), rows, values[rows])
        return result

    def varies(self, values: Floats) -> Mask:
        """For each second, whether its walk has two different values."""
        high, low = (extreme.reduceat(values, self.edges[:-1]) for extreme in (np.fmax, np.fmin))
        return np.repeat(high > low, np.diff(self.edges))

    def sums(self, values: Floats | Mask) -> Floats:
        """From (..., seconds) to (..., walks)."""
        return np.asarray(np.add.reduceat(values, self.edges[:-1], axis=-1, dtype=float))

    def each_second(self, by_walk: NDArray[_Number]) -> NDArray[_Number]:
        return np.repeat(by_walk, np.diff(self.edges), axis=-1)

    def mean(self, values: Floats) -> Floats:
        """For each second, the mean of its walk, leaving out gaps."""
        return self.each_second(self.sums(np.nan_to_num(values)) / self.sums(np.isfinite(values)).clip(1))

    @cached_property
    def walker(self) -> Ids:
        """Of each walk."""
        walker = np.zeros(len(self.walks), dtype=np.int64)
        walker[self.blocks.walk] = self.blocks.walker
        return walker

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.blocks, self.walks, self.rows)

    @property
    def _overlap(self) -> int:
        """Enough for a whitened kernel, and for `Shapes.energies`."""
        return self.shapes.delays + max(_NOISE_MEMORY_S, LEAD_S)

    @cached_property
    def _transformed_s(self) -> int:
        return int(next_fast_len(len(self) // self.frames + self._overlap, real=True))

    def spectra(self, causes: Floats) -> Spectrum:
        """From (..., seconds) to (..., frames, frequencies). A frame has all the past that kernels reach."""
        hop, size = len(self) // self.frames, self._transformed_s
        around = [causes[..., LEAD_S - self._overlap :], causes, causes[..., : size - hop]]
        frames = sliding_window_view(np.concatenate(around, axis=-1, dtype=np.float32), size, axis=-1)
        return spectrum(frames[..., : len(self) : hop, :])

    def followed(self, values: Floats, kernel: Floats) -> Floats:
        """(..., seconds) as a target with this kernel would follow it."""
        size, own = self._transformed_s, slice(self._overlap, self._overlap + len(self) // self.frames)
        frames = irfft(self.spectra(values) * spectrum(kernel, size)[..., None, :], size)
        return np.asarray(frames[..., own].reshape(*frames.shape[:-2], -1))

    def parts(self, values: Floats) -> Spectrum:
        """As `spectra`, but each frame has only its own seconds."""
        return spectrum(values.reshape(*values.shape[:-1], self.frames, -1), self._transformed_s)

    def products(self, parts: Spectrum, spectra: Spectrum) -> Floats:
        """The sum of one series times another at each delay, and at a few more."""
        sums = irfft((parts * spectra.conj()).sum(axis=-2), self._transformed_s)
        return np.asarray(sums[..., -self._overlap :])

    def products_within(self, values: Floats, factor: Floats, spans: Sequence[tuple[int, int]]) -> Floats:
        """(spans, delays): the sum over each span of `values` times the delayed factor."""
        back = self.shapes.delays - LEAD_S - 1
        return np.array([np.correlate(factor[a - back : b + LEAD_S], values[a:b])[::-1] for a, b in spans])


def spectrum(values: Floats | NDArray[np.float32], length: int | None = None) -> Spectrum:
    """In single precision, which halves the time of the transforms."""
    return np.asarray(rfft(values.astype(np.float32, copy=False), length))


@dataclass(frozen=True, eq=False)
class Noise:
    """What turns a target's errors into independent ones of unit size, whatever the level of each walk."""

    line: Timeline
    whitener: Floats
    weight: Floats
    """For each second; 0 where it is not used."""
    levels: Floats
    """(walks, walks): the part of the walks' means that is put down to their levels. All of a walker's mean
    is. A difference between one walker's walks counts as evidence, as far as these are usually small.
    """
    residual: Floats
    """The errors that it was fitted to, bridged and filtered."""

    @classmethod
    def of(cls, line: Timeline, residual: Floats, wanted: Mask) -> Self:
        """Fit the noise to what is left of a standardised target, which is NaN in its gaps."""
        known = np.isfinite(residual)
        whitener = _whitener(line, residual - line.mean(residual))
        white = np.convolve(line.bridged(residual), whitener)[: len(line)]
        # The filter has nothing to go on in the first seconds after a long gap.
        usable = known & wanted & (np.convolve(known, np.ones(5))[: len(known)] >= 3)
        seconds = line.sums(usable)
        squares = line.sums(usable * (white - line.mean(np.where(usable, white, np.nan))) ** 2)
        usual = squares.sum() / max(seconds.sum(), 1)
        spread = np.sqrt((squares + _USUAL_NOISE_S * usual) / (seconds + _USUAL_NOISE_S)).clip(_LEAST_NOISE)
        level = np.sqrt(seconds) / spread
        same = line.walker[:, None] == line.walker
        theirs = same * np.outer(level, level) / (same @ level**2).clip(1e-9)
        between = np.diag(seconds > 0) - theirs
        differences = between @ (line.sums(usable * white) / spread / np.sqrt(seconds.clip(1)))
        variance = max((differences @ differences + _WALK_TO_WALK) / (between.trace() + 1), 1)
        levels = np.eye(len(level)) - between / np.sqrt(variance)
        return cls(line, whitener, usable / line.each_second(spread), levels, white)

    def allowing_for_places(self, probes: Floats) -> Self:
        """Weigh every second less if the errors of all who pass one place are alike.

        That shows in how much the blocks disagree about (probes, seconds), which are series like the factors.
        """
        cells, ratios = self.line.cells, [1.0]
        by_cell = cells.sums(probes**2), cells.sums(probes * self.weighted(self.residual))
        for clusters in (cells.blocks.block, cells.blocks.period):
            energy, scores = (sums_by(clusters, each) for each in by_cell)
            total = energy.sum(axis=0).clip(1e-12)
            disagreement = ((scores - energy / total * scores.sum(axis=0)) ** 2 / total).sum()
            ratios.append(disagreement / max((energy / total * (1 - energy / total)).sum(), 1))
        return replace(self, weight=self.weight / np.sqrt(max(ratios)))

    @cached_property
    def _used(self) -> Floats:
        return np.sign(self.weight)

    @cached_property
    def _roots(self) -> Floats:
        return np.asarray(np.sqrt(self.line.sums(self._used).clip(1)))

    def weighted(self, filtered: Floats) -> Floats:
        """(..., seconds) that have passed the whitener, with their weights and without the levels."""
        values = filtered * self.weight
        levels = self.line.each_second((self.line.sums(values) / self._roots) @ self.levels / self._roots)
        levels *= self._used
        values -= levels
        return values

    def filtered(self, values: Floats) -> Floats:
        return np.convolve(values, self.whitener)[: len(values)]

    def response(self, doses: Floats, kernels: Floats) -> Floats:
        """What doses would add to the white errors. Either they or the kernels may be several."""
        white = np.apply_along_axis(np.convolve, -1, kernels, self.whitener)
        return self.weighted(self.line.followed(doses, white))

    def energy(self, filtered: Floats) -> Floats:
        """(shapes, lags): the sum of squares of a filtered dose's response at every timing."""
        line, lags, delays = self.line, self.line.shapes.lags, self.line.shapes.delays
        smooth = line.followed(filtered, line.shapes.weights)
        smooth *= smooth
        # The weights change in few places, so a second more of lag changes a weighted sum only there.
        at = np.flatnonzero(np.diff(self.weight))
        before, after = self.weight[at], self.weight[at + 1]
        windows = sliding_window_view(smooth, lags - 1, axis=1)
        rises = np.array([(after**2 - before**2) @ each[at + 2 - lags] for each in windows])
        squares = np.column_stack([np.add.reduceat(smooth, at + 1, axis=1) @ after**2, np.fliplr(rises)])
        totals = sliding_window_view(np.cumsum(filtered, dtype=float), delays)
        sums = [
            (before - after)[own] @ totals[at[own] + LEAD_S + 1 - delays]
            for own in starmap(slice, pairwise(np.searchsorted(at, line.edges)))
        ]
        means = line.shapes.combine(np.fliplr(sums) / self._roots[:, None])
        lost = (means * np.tensordot(2 * self.levels - self.levels @ self.levels, means, 1)).sum(axis=0)
        return np.asarray(squares.cumsum(axis=1) - lost)


def _whitener(line: Timeline, noise: Floats) -> Floats:
    """The prediction-error filter of an autoregression, to which each walk contributes at the same scale."""
    # A walk's scale is that of its quick changes. Its variance is so uncertain that it would favour walks
    # in which the slow noise happened to be small.
    quick = noise - np.roll(line.bridged(noise), _NOISE_MEMORY_S // 2)
    scaled = line.bridged(noise / np.sqrt(line.mean(quick**2)).clip(_LEAST_NOISE))
    rows = np.flatnonzero(np.isfinite(noise))
    # From the mean squared differences, which gaps and the ends of walks do not bias.
    squares = [((scaled[rows] - scaled[rows - lag]) ** 2).sum() for lag in range(_NOISE_MEMORY_S + 1)]
    memory = 1 - np.array(squares) / max(2 * (scaled[rows] ** 2).sum(), 1e-9)
    memory[0] += _LEAST_WHITE_SHARE

    def whitener(memory: Floats) -> Floats:
        return np.asarray(np.r_[1, -solve_toeplitz(memory[:-1], memory[1:])])

    # The slowest noise went into the walks' means. Unless it is put back, slow effects look too sure.
    first, walks = whitener(memory), np.count_nonzero(line.sums(np.isfinite(noise)))
    in_means = first @ memory * walks / max(first.sum() ** 2 * len(rows), 1e-12)
    return whitener(memory + np.clip(_LOST_WITH_MEANS * in_means, 0, 1))


@dataclass(frozen=True, eq=False)
class Rest:
    """What the causes that are held fixed leave of the white target."""

    noise: Noise
    held: Floats
    """(columns, seconds): an orthonormal basis of those causes."""
    left: Floats

    @classmethod
    def of(cls, noise: Noise, target: Floats, causes: Floats) -> Self:
        sizes, axes = np.linalg.eigh(causes @ causes.T)
        kept = sizes > 1e-10 * sizes.max(initial=0)
        held = (axes[:, kept] / np.sqrt(sizes[kept])).T @ causes
        return cls(noise, held, target - (held @ target) @ held)

    def apart(self, white: Floats) -> Floats:
        """The part of a white series that the causes cannot stand in for."""
        return np.asarray(white - (self.held @ white) @ self.held)

    def equations(self, white: Floats) -> tuple[Floats, Floats]:
        """Both sides of the normal equations for (columns, seconds), with the causes held."""
        overlap = white @ self.held.T
        return white @ white.T - overlap @ overlap.T, white @ self.left

    @cached_property
    def _parts(self) -> Spectrum:
        """What is left and what is held, ready to meet any filtered dose as they would meet its response."""
        white, weight = np.vstack([self.left, self.held]), self.noise.weight
        return self.noise.line.parts(self.noise.weighted(white / np.where(weight > 0, weight, 1)) * weight)

    def profile(self, dose: Floats) -> "Profile":
        line, filtered = self.noise.line, self.noise.filtered(dose)
        sums = line.shapes.combine(line.products(self._parts, line.spectra(filtered)))
        whole = self.noise.energy(filtered)
        energy = whole - (sums[1:] ** 2).sum(axis=0)
        # Where the other causes or the levels reproduce a candidate, only rounding is left.
        energy = np.where(energy > 1e-4 * max(whole.max(), 1), energy, np.inf)
        return Profile(sums[1:], sums[0], energy)


@dataclass(frozen=True, eq=False)
class Profile:
    """How well one dose explains the rest of the target, at each (shape, lag)."""

    overlap: Floats
    """(columns, shapes, lags): how much of each candidate lies along the causes that are held."""
    products: Floats
    energy: Floats

    @property
    def gain(self) -> Floats:
        """The fall in chi-squared."""
        return self.products**2 / self.energy


def best_timing(score: Floats) -> Timing:
    return divmod(int(score.argmax()), int(score.shape[1]))
