"""The few lagged effects that the walks support. The network starts its training from these.

Physiology wanders slowly on its own. A loss that took each second as fresh evidence would credit that
wandering to whichever input happened to move with it. Each walker also feels each input more or less than
the others do.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.signal import lfilter
from scipy.special import stdtrit
from torch import Tensor

from streetphys_core.geo import Floats
from streetphys_core.places.accuracy import BAND_HOLDS
from streetphys_core.response.series import BLOCK_S, Windows

_DELAYS_S = (0, 3, 6, 10, 15, 20, 26, 32, 38, 45, 52, 60)

TIME_SCALES_S = (10, 20, 40, 80, 160, 320)
# Trusting the fastest wiggles of a smooth target would reward the exact shape of a lag over its size.
LEAST_WHITE_SHARE = 0.02
LEAST_VARIANCE = 1e-4

# Assumed: the standard deviation of a walker's sensitivity, as a share of the mean. It decides only how
# readily a walker's own effect is believed: the band takes the real spread from the walks.
SENSITIVITY_SPREAD = 0.3
LEAST_WALKERS_TO_RESAMPLE = 4
_ROUNDS = 4
_LEAST_SHARE_OF_NOISE = 0.5

# The fall in chi-squared that earns a place for a straight effect, a bend, and a timing of its own.
STRAIGHT_COST, BEND_COST, TIMING_COST = 6.0, 10.0, 12.0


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


@dataclass(frozen=True, eq=False)
class Whitener:
    """Turns errors of block means into independent ones of unit size, with each walker's level removed."""

    matrices: Tensor
    walker: Tensor

    def __call__(self, errors: Tensor) -> Tensor:
        """`errors` is (windows, blocks, anything)."""
        return self.without_levels(self.matrices @ errors)

    def array(self, errors: NDArray[np.floating]) -> NDArray[np.float32]:
        return self(torch.as_tensor(errors, dtype=torch.float32)).numpy()

    def without_levels(self, white: Tensor) -> Tensor:
        # The level is fitted along with the street's effect. Centring a walker on their own mean
        # beforehand would take the effect of their route for part of their level.
        level = self.matrices.sum(2, keepdim=True)
        same_walker = (self.walker[:, None] == self.walker).float()
        fitted = same_walker @ (level * white).sum(1) / (same_walker @ level.square().sum(1))
        return white - level * fitted[:, None]

    def of(self, windows: Tensor) -> Self:
        return type(self)(self.matrices[windows], self.walker[windows])


@dataclass(frozen=True, eq=False)
class Sizes:
    mean: Floats
    """For each column, its effect on the average walker."""
    personal: Floats
    """(windows, blocks): what the walkers' own sensitivities add to that."""
    residuals: Floats
    """(windows, blocks): the noise that is left."""
    whitener: Whitener
    prior: Floats
    """(columns, columns): the covariance of one walker's sizes about the mean."""


@dataclass(frozen=True)
class Term:
    """One input's standard score, or for a bend its absolute value, after a lag."""

    input: int
    bend: bool
    timing: Timing


@dataclass(frozen=True, eq=False)
class LaggedFit:
    terms: tuple[Term, ...]
    sizes: Sizes
    band: Floats
    """The sizes' covariance, scaled so that one standard deviation reaches the edge of the band."""


def lagged(signal: Floats, timings: Sequence[Timing]) -> Iterator[Floats]:
    """`signal` under each timing. Successive timings that differ only in delay share their filtering."""
    first, seconds = signal[..., :1], np.arange(signal.shape[-1])
    for (constant, window), group in groupby(
        timings, lambda timing: (timing.time_constant_s, timing.window_s)
    ):
        change = lfilter(np.full(window, 1 / window), [constant + 1, -constant], signal - first)
        smooth = first + change
        yield from (smooth.take(seconds - timing.delay_s, axis=-1, mode="clip") for timing in group)


def fit_lagged(windows: Windows, alive: Callable[[], None]) -> LaggedFit:
    """Choose terms by generalised least squares.

    A first round shows what is noise, roughly what the lags are, and how sensitive each walker is. The
    second refines the lags with those sensitivities evened out. A lag that is slightly off, or a walker who
    responds more than the rest, leaves errors that other inputs would be brought in to explain.
    """
    signals = [signal for values in np.moveaxis(windows.standard, 2, 0) for signal in (values, abs(values))]

    def columns(terms: Sequence[Term]) -> Floats:
        means = [windows.block_means(t.timing.apply(signals[2 * t.input + t.bend])) for t in terms]
        return np.moveaxis(np.reshape(means, (len(terms), *windows.target.shape)), 0, 2)

    def sizes_of(terms: Sequence[Term]) -> Sizes:
        return _fit_sizes(windows, columns(terms), np.array([term.input for term in terms]))

    def choose(target: Floats, whitener: Whitener, timings: Sequence[Timing]) -> tuple[Term, ...]:
        design = []
        for signal in signals:
            alive()
            means = [windows.block_means(lag) for lag in lagged(signal, timings)]
            design.append(whitener.array(np.stack(means, axis=2, dtype=np.float32)).reshape(target.size, -1))
        search = _Search(np.hstack(design), whitener.array(target[..., None]).ravel().astype(float), timings)
        return search.best(alive)

    terms = choose(windows.target, _fit_whitener(windows, windows.target), USUAL_TIMINGS)
    # Walkers on different routes meet different parts of a curve, which is not to be taken for sensitivity.
    taken = {(term.input, term.bend) for term in terms}
    terms += tuple(replace(t, bend=not t.bend) for t in terms if (t.input, not t.bend) not in taken)
    rough = sizes_of(terms)
    strength = abs(rough.mean) * np.linalg.norm(rough.whitener.array(columns(terms)), axis=(0, 1))
    near = {timing for strong in np.argsort(-strength)[:2] for timing in terms[strong].timing.neighbours()}
    terms = choose(windows.target - rough.personal, rough.whitener, sorted(near.union(USUAL_TIMINGS)))
    sizes = sizes_of(terms)
    # A slower effect must be larger to fit the same walks, so doubt about a lag is doubt about a size.
    slower = columns([replace(term, timing=timing) for term in terms for timing in term.timing.slower()])
    rivals = slower - columns(terms).repeat(2, axis=2)
    return LaggedFit(terms, sizes, _band_covariance(windows, sizes, columns(terms), rivals))


def _fit_sizes(windows: Windows, columns: Floats, inputs: NDArray[np.intp]) -> Sizes:
    """A mixed model of the target on (windows, blocks, columns), each of which comes from one of `inputs`.

    The noise, the mean sizes and the walkers' own sizes depend on each other, so they are fitted in turn.
    """
    walker = np.unique(windows.walker, return_inverse=True)[1]
    residuals, prior = windows.target, np.zeros((len(inputs), len(inputs)))
    for _ in range(_ROUNDS):
        whitener = _fit_whitener(windows, residuals)
        information, moments = _discounted(_products(windows, whitener, columns), prior)
        mean = _inverse(information.sum(axis=0)) @ moments.sum(axis=0)
        own = (moments - information @ mean) @ prior
        personal = np.einsum("wbc,wc->wb", columns, own[walker])
        residuals = windows.target - columns @ mean - personal
        prior = SENSITIVITY_SPREAD**2 * np.outer(mean, mean) * (inputs[:, None] == inputs)
    return Sizes(mean, personal, residuals, whitener, prior)


def _fit_whitener(windows: Windows, residuals: Floats) -> Whitener:
    """Fit the noise to (windows, blocks) of residuals. Gaps are left out exactly."""
    known = windows.known
    blocks = np.arange(known.shape[1])
    covariance = _autocovariance(np.where(known, residuals, np.nan))[abs(blocks[:, None] - blocks)]
    pairs = torch.tensor(known[:, :, None] & known[:, None])
    identity = torch.eye(len(blocks), dtype=torch.float64)
    factors = torch.linalg.cholesky(torch.where(pairs, torch.tensor(covariance), identity))
    matrices = torch.linalg.solve_triangular(factors, identity, upper=False) * pairs
    return Whitener(matrices.float(), torch.tensor(windows.walker))


def _autocovariance(residuals: Floats) -> Floats:
    """A mix of white, rough and smooth noise, fitted to the variogram, which no walker's level affects."""
    lags = np.arange(residuals.shape[1])
    scaled = lags[:, None] * BLOCK_S / np.array(TIME_SCALES_S)
    shapes = np.column_stack([lags == 0, np.exp(-scaled), (1 + 2 * scaled) * np.exp(-2 * scaled)])
    rows = []
    for lag in lags[1 : len(lags) // 2]:
        steps = residuals[:, lag:] - residuals[:, :-lag]
        if pairs := np.isfinite(steps).sum():
            half_square = np.nanmean(steps**2) / 2 + LEAST_VARIANCE
            rows.append(np.sqrt(pairs) / lag * np.append((1 - shapes[lag]) / half_square, 1))
    if not rows:
        return np.asarray(shapes[:, 0] * (np.nanvar(residuals) + LEAST_VARIANCE))
    system = np.array(rows)
    variances = nnls(system[:, :-1], system[:, -1], maxiter=1000)[0]
    variances[0] = max(variances[0], LEAST_WHITE_SHARE * variances.sum())
    return np.asarray(shapes @ variances)


def _discounted(products: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The two sides apart, each walker's counting for less the further their own sizes may stray."""
    discounted = np.asarray(np.linalg.solve(np.eye(len(prior)) + products[..., :-1] @ prior, products))
    return discounted[..., :-1], discounted[..., -1]


def _products(windows: Windows, whitener: Whitener, columns: Floats) -> Floats:
    """(walkers, columns, columns and the target): both sides of each walker's normal equations."""
    white = whitener.array(np.dstack([columns, windows.target])).astype(float)
    walker = np.unique(windows.walker, return_inverse=True)[1]
    products = np.zeros((walker.max() + 1, columns.shape[2], columns.shape[2] + 1))
    np.add.at(products, walker, white[..., :-1].mT @ white)
    return products


def _inverse(information: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(information, 1e-9))


class _Search:
    """A stepwise search for the columns with the lowest chi-squared plus costs."""

    def __init__(self, design: NDArray[np.float32], target: Floats, timings: Sequence[Timing]) -> None:
        self.design, self.timings = design, timings
        self.moments = np.einsum("nc,n->c", design, target)
        by_timing = np.ascontiguousarray(design.reshape(len(design), -1, len(timings)).T)
        self.same_timing = (by_timing @ by_timing.mT).astype(float)
        self.squares = self.same_timing.diagonal(axis1=1, axis2=2).T.ravel()
        self.products: dict[int, Floats] = {}
        self.signal, self.timing = np.divmod(np.arange(design.shape[1]), len(timings))
        self.costs = np.where(self.signal % 2, BEND_COST, STRAIGHT_COST)

    def best(self, alive: Callable[[], None]) -> tuple[Term, ...]:
        chosen: list[int] = []
        score = 0.0
        while True:
            alive()
            rival = min(self._neighbours(chosen), key=self._score)
            if (rival_score := self._score(rival)) > score - 0.01:
                return tuple(map(self._term, sorted(chosen)))
            chosen, score = rival, rival_score

    def _term(self, column: int) -> Term:
        number, bend = divmod(int(self.signal[column]), 2)
        return Term(number, bool(bend), self.timings[self.timing[column]])

    def _neighbours(self, chosen: list[int]) -> Iterator[list[int]]:
        """Add, drop or swap a term, or move all the terms that share a timing to another."""
        yield self._with_one_more(chosen)
        for column in chosen:
            others = [other for other in chosen if other != column]
            yield others
            yield self._with_one_more(others)
        for old in np.unique(self.timing[chosen]):
            for new in range(len(self.timings)):
                yield [int(c - old + new) if self.timing[c] == old else c for c in chosen]

    def _score(self, columns: list[int]) -> float:
        gram = np.reshape([self._product(a, b) for a in columns for b in columns], (len(columns),) * 2)
        explained = self.moments[columns] @ np.linalg.lstsq(gram, self.moments[columns], rcond=1e-6)[0]
        return float(self.costs[columns].sum() + TIMING_COST * len(set(self.timing[columns])) - explained)

    def _product(self, a: int, b: int) -> float:
        if self.timing[a] == self.timing[b]:
            return float(self.same_timing[self.timing[a], self.signal[a], self.signal[b]])
        return float(self.products[a][b] if a in self.products else self._products_with(b)[a])

    def _products_with(self, column: int) -> Floats:
        """Kept, since the search scores thousands of sets of the same columns."""
        if column not in self.products:
            self.products[column] = (self.design[:, column].copy() @ self.design).astype(float)
        return self.products[column]

    def _with_one_more(self, columns: list[int]) -> list[int]:
        cross = np.reshape([self._products_with(c) for c in columns], (len(columns), len(self.signal)))
        overlap = np.linalg.lstsq(cross[:, columns], cross)[0]
        fresh = self.squares - (cross * overlap).sum(axis=0)
        # A column that the others or the walkers' levels already span holds only rounding error.
        usable = (fresh > 1e-3 * (self.squares + 1)) & ~np.isin(self.signal, self.signal[columns])
        if not usable.any():
            return columns
        gain = (self.moments - self.moments[columns] @ overlap) ** 2 / np.where(usable, fresh, 1)
        gain -= self.costs + TIMING_COST * ~np.isin(self.timing, self.timing[columns])
        return [*columns, int(np.where(usable, gain, -np.inf).argmax())]


USUAL_TIMINGS = (
    *(Timing(constant, 1, delay) for constant in (0, 4, 10, 20, 32, 55, 95) for delay in _DELAYS_S),
    *(Timing(0, window, delay) for window in (30, 60) for delay in _DELAYS_S[:8]),
)


def _band_covariance(windows: Windows, sizes: Sizes, columns: Floats, rivals: Floats) -> Floats:
    """The covariance of the mean sizes, times the square of Student's t for the band.

    `rivals` are further columns that could take over some of the effect. The covariance comes from leaving
    out one walker at a time or, with too few for that, from the fitted noise and the assumed spread.
    """
    count = columns.shape[2]
    products = _products(windows, sizes.whitener, np.dstack([columns, rivals]))
    information, moments = _discounted(products, np.pad(sizes.prior, (0, rivals.shape[2])))
    walkers, total = len(moments), information.sum(axis=0)
    covariance, freedom = _inverse(total), np.inf
    if walkers >= LEAST_WALKERS_TO_RESAMPLE:
        unexplained = moments - information @ covariance @ moments.sum(axis=0)
        shifts = np.einsum("wij,wj->wi", _inverse(total - information), unexplained)
        covariance, freedom = shifts.T @ shifts * (walkers - 1) / walkers, walkers - 1
        # Nobody can disagree about an input that only one walker met, but the noise still leaves doubt.
        least = _inverse(products[..., :-1].sum(axis=0)).diagonal() * _LEAST_SHARE_OF_NOISE
        covariance += np.diag((least - covariance.diagonal()).clip(min=0))
    return np.asarray(covariance[:count, :count] * stdtrit(freedom, (1 + BAND_HOLDS) / 2) ** 2)
