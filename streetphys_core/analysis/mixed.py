"""A linear mixed model for walks, fitted by restricted maximum likelihood (REML).

    target = walk's level + columns x (effects + walker's own slopes) + place on the route + serial noise

The noise is an autoregression with a size for each walk. It is fitted to the residuals and filtered out.
The variances of slopes and places then come from Fisher scoring, and tests use Kenward and Roger's standard
errors and Satterthwaite's degrees of freedom. statsmodels' MixedLM has neither these nor serial errors, so
the tests check against it on the models that both can fit.

A lag is never known exactly, and its error matters in proportion to the effect. So a test of no effect needs
no allowance for it, and an interval holds the sizes that a test with their own allowance does not reject.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize, nnls
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from streetphys_core.analysis.blocks import Estimate, centred, count
from streetphys_core.analysis.routes import Ids
from streetphys_core.geo import Floats

STEP_S = 30
"""Shorter means would let the quickest changes decide, and those tell least about a settled effect."""
ORDER = 3
"""Of the autoregression."""
PLACE_MEMORIES_S = ((10, 0), (20, 20), (60, 60))
"""What all who pass a place share is a sum of processes: noise, smoothed twice over so many seconds' walk."""

_MOST_WAVES = 256
# A walk's noise is judged as if it had this many more steps of the usual noise.
_USUAL_STEPS = 10
# A sensor that has lost contact is very quiet, and must not outweigh the others.
_QUIETEST = 0.4
_LEAST_NOISE = 1e-4
_MOST_MEMORY = 0.95
_NUDGE = 1e-5
_PLACE_DELAYS_S = (0, 15, 30)
_LEAST_VARIANCE_SHARE = 0.85
# On one short route, Satterthwaite's formula can give next to none, and no effect would be large enough.
_LEAST_FREEDOM = 4
_MOST_ROUNDS, _SETTLED = 25, 0.01


@dataclass(frozen=True, eq=False)
class Design:
    """A row for each step of each walk that has values, in order. Walks, walkers and routes count from 0."""

    walk: Ids
    walker: Ids
    step: Ids
    route: Ids
    place: Floats
    """How far along its route, from 0 to 1."""
    route_s: Floats
    """How long each route takes. It is 0 for one that no other walk shares."""
    fixed: Floats
    """(rows, columns). None may be a combination of the others."""
    sloped: int
    """Each walker has a slope of their own for so many of the first columns."""
    loose: Floats
    """(rows, columns) in the target's unit, whose coefficients are expected to be about 1 in size."""
    owners: Ids
    """For a loose column that is an error in a lag, the fixed column whose lag it is. For others, -1."""

    @cached_property
    def starts(self) -> Ids:
        return np.flatnonzero(np.diff(self.walk, prepend=-1))

    @cached_property
    def age(self) -> Ids:
        """How many steps lie directly before each row, with no gap."""
        rows = np.arange(len(self.walk))
        fresh = (np.diff(self.step, prepend=-2) != 1) | (np.diff(self.walk, prepend=-1) != 0)
        return np.asarray(rows - np.maximum.accumulate(rows * fresh))

    @cached_property
    def wave_counts(self) -> Ids:
        """The places of each route are a sum of so many cosines."""
        spacing_s = max(STEP_S, self.route_s.sum() / _MOST_WAVES)
        return np.asarray(np.ceil(self.route_s / spacing_s), dtype=np.int64)

    @cached_property
    def waves(self) -> Floats:
        numbers = np.arange(1, self.wave_counts.max() + 1)
        return np.asarray(np.cos(np.outer(np.pi * self.place, numbers).astype(np.float32)), dtype=float)

    @cached_property
    def spectra(self) -> Floats:
        """(memories, all routes' waves): each wave's variance in a process whose own variance is 1."""
        numbers = np.concatenate([np.arange(1, waves + 1) for waves in self.wave_counts])
        shares = np.divide.outer(PLACE_MEMORIES_S, np.repeat(self.route_s, self.wave_counts))
        return np.asarray(4 * shares.sum(axis=1) / (1 + (np.pi * numbers * shares) ** 2).prod(axis=1))

    @property
    def both_ways(self) -> bool:
        """Whether some route is walked in both directions."""
        onward = np.bincount(self.walk, centred(self.place, self.walk) * self.step) > 0
        routes = self.route[self.starts]
        return bool(np.intersect1d(routes[onward], routes[~onward]).size)

    def delayed(self, seconds: float) -> Self:
        """With each walker where they were so much earlier."""
        clock = self.walk * (self.step.max() + 1) + self.step
        earlier = np.maximum(clock - seconds / STEP_S, clock[self.starts][self.walk])
        return replace(self, place=np.interp(earlier, clock, self.place))

    def places(self, sizes: Floats) -> Floats:
        """For each row, the sum of its route's waves at these sizes."""
        by_route = np.zeros((len(self.route_s), self.waves.shape[1]))
        by_route[np.arange(self.waves.shape[1]) < self.wave_counts[:, None]] = sizes
        return np.asarray(np.einsum("ij,ij->i", self.waves, by_route[self.route]))


@dataclass(frozen=True, eq=False)
class Serial:
    """An autoregression."""

    reflections: Floats
    """The partial autocorrelations."""
    shocks: Floats
    """For each walk, the standard deviation of what the past does not predict."""

    @classmethod
    def of(cls, design: Design, residual: Floats) -> Self:
        """By REML with a level and a trend for each walk. Removing those would hide the slowest noise."""
        columns = np.column_stack(
            [np.ones(len(residual)), without_levels(design, [design.step.astype(float), residual])]
        )
        past = np.stack([np.roll(columns, back, axis=0) for back in range(ORDER + 1)], axis=2)
        known = design.age.clip(max=ORDER)
        # (walks, columns, columns, steps known, back, back): all that any filter needs.
        products = np.einsum("rai,rbj->rabij", past, past).reshape(len(past), -1)
        cells = sparse.csc_array(
            (np.ones(len(past)), design.walk * (ORDER + 1) + known, np.arange(len(past) + 1)),
            (len(design.starts) * (ORDER + 1), len(past)),
        )
        products = np.moveaxis(
            (cells @ products).reshape(-1, ORDER + 1, 3, 3, ORDER + 1, ORDER + 1), 1, 3
        ).copy()
        steps, ages = (np.bincount(design.walk) - 2).clip(0), np.bincount(known, minlength=ORDER + 1)

        def fitted(reflections: Floats) -> tuple[Floats, Floats]:
            """For each of (trials, ORDER), the loss and each walk's sum of squares."""
            filters = _filters(reflections)
            pairs = (filters[..., None] * filters[..., None, :]).reshape(len(filters), -1)
            grams = (pairs @ products.reshape(-1, pairs.shape[1]).T).reshape(len(filters), -1, 3, 3)
            roots = np.linalg.cholesky(grams * (1 + 1e-9 * np.eye(3)) + _LEAST_NOISE**2 * np.eye(3))
            level, trend, noise = np.log(roots.diagonal(axis1=2, axis2=3)).T
            loss = (level + trend).sum(axis=0) + steps @ noise - np.log(filters[..., 0]) @ ages
            return loss / len(residual), np.exp(2 * noise.T)

        def with_gradient(reflections: Floats) -> tuple[float, Floats]:
            losses = fitted(reflections + _NUDGE * np.eye(ORDER + 1, ORDER))[0]
            return losses[-1], (losses[:-1] - losses[-1]) / _NUDGE

        start, bounds = np.eye(ORDER)[0] / 2, [(-_MOST_MEMORY, _MOST_MEMORY)] * ORDER
        reflections = minimize(with_gradient, start, jac=True, bounds=bounds, options={"gtol": 3e-3}).x
        squares = fitted(reflections[None])[1][0]
        usual = np.median(squares / steps.clip(1))
        variances = (squares + _USUAL_STEPS * usual) / (steps + _USUAL_STEPS)
        return cls(reflections, np.sqrt(variances.clip(_QUIETEST**2 * usual)).clip(_LEAST_NOISE))

    @cached_property
    def filters(self) -> Floats:
        """(steps known, steps back): the filters that leave errors of a shock's size."""
        return np.asarray(_filters(self.reflections[None])[0])

    def whitener(self, design: Design) -> sparse.csr_array:
        """The matrix that makes the noise independent, with a variance of 1."""
        rows, width = len(design.walk), len(self.filters)
        weights = self.filters[design.age.clip(max=width - 1)] / self.shocks[design.walk, None]
        columns = (np.arange(rows)[:, None] - np.arange(width)).clip(0)
        return sparse.csr_array((weights.ravel(), columns.ravel(), np.arange(rows + 1) * width), (rows, rows))


def _filters(reflections: Floats) -> Floats:
    """`Serial.filters` for each of (trials, order)."""
    width, roots = reflections.shape[1] + 1, np.sqrt(1 - reflections**2)
    filters = np.zeros((len(reflections), width, width))
    filters[:, 0, 0] = roots.prod(axis=1)
    for order in range(width - 1):
        last, own = filters[:, order, : order + 2], slice(order, order + 1)
        filters[:, order + 1, : order + 2] = (last - reflections[:, own] * last[:, ::-1]) / roots[:, own]
    return filters


@dataclass(frozen=True, eq=False)
class Sums:
    """All that the likelihood needs: products of the white columns, once each walk's level is taken out.

    The columns are the fixed ones, the loose ones, the waves, and last the target.
    """

    gram: Floats
    own: Floats
    """(walkers, sloped columns, columns)."""
    fixed: int
    spectra: Floats
    rows: int
    """Less one for each level."""
    owners: Ids

    @classmethod
    def of(cls, design: Design, target: Floats, serial: Serial) -> Self:
        local = [np.ones(len(target)), design.fixed, design.loose, target, design.waves]
        white = serial.whitener(design) @ np.column_stack(local)
        common = design.fixed.shape[1] + design.loose.shape[1]
        edges = common + np.r_[0, design.wave_counts.cumsum()]
        columns = [np.r_[:common, edges[-1], start:stop] for start, stop in pairwise(edges)]
        grams = [np.zeros((len(each), len(each))) for each in columns]
        # One walker's slope cannot be told from the effect itself.
        sloped = design.sloped if count(design.walker) > 1 else 0
        own = np.zeros((design.walker.max() + 1, sloped, edges[-1] + 1))
        for start, stop in pairwise([*design.starts, len(target)]):
            route = design.route[start]
            level, rest = white[start:stop, 0], white[start:stop, 1 : 1 + len(columns[route])]
            rest = rest - np.outer(level, level @ rest / (level @ level))
            grams[route] += (products := rest.T @ rest)
            own[design.walker[start]][:, columns[route]] += products[:sloped]
        gram = np.zeros((edges[-1] + 1,) * 2)
        for each, products in zip(columns, grams, strict=True):
            gram[np.ix_(each, each)] += products
        return cls(
            gram, own, design.fixed.shape[1], design.spectra, len(target) - len(design.starts), design.owners
        )

    @property
    def waves(self) -> slice:
        return slice(len(self.gram) - 1 - self.spectra.shape[1], len(self.gram) - 1)

    def alone(self, column: int) -> Self:
        """The model with one sloped column and the errors in its lag, and no other that is fixed or loose."""
        loose = np.flatnonzero(self.owners == column)
        kept = np.r_[column, self.fixed + loose, self.waves.start : len(self.gram)]
        own = self.own[:, column : column + 1, kept]
        return replace(self, gram=self.gram[np.ix_(kept, kept)], own=own, fixed=1, owners=0 * loose)

    @cached_property
    def parts(self) -> Floats:
        """(variances, random effects): how much of each variance each walker's slopes and each wave have."""
        walkers, sloped, _ = self.own.shape
        parts = np.zeros((sloped + len(self.spectra), walkers * sloped + self.spectra.shape[1]))
        parts[:sloped, : walkers * sloped] = np.tile(np.eye(sloped), walkers)
        parts[sloped:, walkers * sloped :] = self.spectra
        return parts


class Solution:
    """The model at given variances of the slopes and then the places, as multiples of the white noise's."""

    def __init__(self, sums: Sums, variances: Floats) -> None:
        self.sums, self.variances = sums, variances
        (walkers, sloped, width), waves = sums.own.shape, sums.waves
        # Walkers are independent, so their slopes are solved for one walker at a time.
        spread = np.eye(sloped) + sums.own[..., :sloped] * variances[:sloped]
        own = np.linalg.inv(spread) @ sums.own
        flat = own.reshape(-1, width)
        gram = sums.gram - (sums.own * variances[:sloped, None]).reshape(-1, width).T @ flat
        scales = np.r_[np.ones(waves.start), np.sqrt(variances[sloped:] @ sums.spectra)]
        penalty = np.diag(1.0 * (np.arange(width - 1) >= sums.fixed))
        root = cholesky(gram[:-1, :-1] * np.outer(scales, scales) + penalty, lower=True, check_finite=False)
        half = solve_triangular(root, np.diag(scales), lower=True, check_finite=False)
        explained = half @ gram[:-1, -1]
        self.sizes: Floats = half.T @ explained
        self.left = sums.rows - sums.fixed
        self.scale = max(float(gram[-1, -1] - explained @ explained) / self.left, 1e-12)
        volume = np.linalg.slogdet(spread)[1].sum() + 2 * np.log(root.diagonal()).sum()
        self.likelihood = -float(volume + self.left * np.log(self.scale)) / 2

        # In the usual notation, `overlap` is Z'PZ and `pull` is Z'Py.
        crossed = np.vstack([flat, gram[waves]])
        through = crossed[:, :-1] @ half.T
        overlap, slopes = -(through @ through.T), np.arange(len(flat)).reshape(walkers, sloped)
        overlap[slopes[:, :, None], slopes[:, None]] += own[..., :sloped]
        overlap[:, len(flat) :] += crossed[:, waves]
        overlap[len(flat) :, : len(flat)] += flat[:, waves].T
        pull = crossed[:, -1] - through @ explained
        self.slopes: Floats = pull[slopes] * variances[:sloped]
        self.traces = sums.parts @ overlap.diagonal()
        self.score = (sums.parts @ pull**2 / self.scale - self.traces) / 2
        squares = sums.parts @ overlap**2 @ sums.parts.T
        self.information = (squares - np.outer(self.traces, self.traces) / self.left) / 2
        self._half, self._explained, self._through, self._overlap = half, explained, through, overlap

    @classmethod
    def best(cls, sums: Sums, start: Floats | None = None) -> Self:
        best = cls(sums, np.zeros(len(sums.parts)) if start is None else start)
        step = best._step()
        for _ in range(_MOST_ROUNDS):
            if step @ best.information @ step < _SETTLED:
                break
            tried = cls(sums, (best.variances + step).clip(0))
            best, step = (tried, tried._step()) if tried.likelihood > best.likelihood else (best, step / 3)
        return best

    def _balanced(self) -> tuple[Floats, Floats]:
        """A unit for each variance, and the information in those units, which can be inverted."""
        units = 1 / np.sqrt(self.information.diagonal().clip(1e-12))
        return units, self.information * np.outer(units, units) + 1e-3 * np.eye(len(units))

    def _step(self) -> Floats:
        """One step of Fisher scoring that leaves no variance below zero."""
        units, information = self._balanced()
        root = np.linalg.cholesky(information)
        aim = root.T @ (self.variances / units) + np.linalg.solve(root, self.score * units)
        return np.asarray(nnls(root.T, aim)[0] * units - self.variances)

    def _lag_errors(self, column: int) -> Floats:
        """A root of the covariance of the errors in one column's lag."""
        return np.asarray(self._half[:, self.sums.fixed + np.flatnonzero(self.sums.owners == column)])

    @cached_property
    def roots(self) -> Floats:
        """A root of each fixed effect's variance, as a multiple of `scale`, if its own lag is right."""
        roots = np.array(self._half[:, : self.sums.fixed])
        for column in np.unique(self.sums.owners[self.sums.owners >= 0]):
            errors = self._lag_errors(column)
            roots[:, column] -= errors @ np.linalg.solve(errors.T @ errors, errors.T @ roots[:, column])
        return roots

    @cached_property
    def estimate(self) -> Estimate:
        """Each fixed effect if its own lag is right, which tests for no effect.

        Stopping the slopes' variances at zero makes errors too large on average, and hides how few walkers
        there are. So those always count, and take one more scoring step with no such bound, which in a
        balanced study gives the t test of the walkers' slopes.
        """
        (units, information), (walkers, sloped, _) = self._balanced(), self.sums.own.shape
        used = (self.variances > 0) | (np.arange(len(units)) < sloped)
        errors, weights = (self.roots**2).sum(axis=0), self._through @ self.roots
        gradients = self.sums.parts @ weights**2
        reach = ((gradients / errors - self.traces[:, None] / self.left) * units[:, None])[used]
        moved = np.linalg.solve(information[np.ix_(used, used)], reach)
        unbounded = (1 + (self.score * units)[used] @ moved).clip(_LEAST_VARIANCE_SHARE, 1)
        freedom = 2 / (2 / self.left + (reach * moved).sum(axis=0))
        # Kenward and Roger's allowance for the variances being estimates. One route says little about places.
        free = self.variances > 0
        shifts = weights.T[:, None] * (self.sums.parts * units[:, None])[free]
        solved = np.linalg.inv(information[np.ix_(free, free)]) @ shifts
        further = 2 * (np.tensordot(shifts, self._overlap, 1) * solved).sum(axis=(1, 2))
        error = np.sqrt(self.scale * (errors * unbounded + further))
        least = np.clip(walkers - 1, 1, _LEAST_FREEDOM)
        return Estimate(self._explained @ self.roots, error, freedom.clip(least))

    def interval(self, column: int, size: float) -> Floats:
        """An effect and its 95% interval, by inverting the test. Its lag's errors were fitted at `size`."""
        test, errors = self.estimate, self._lag_errors(column)
        tried = np.hypot(test.value[column], test.error[column]) * np.sinh(np.linspace(-6, 6, 801))
        # What changes as the variance of the lag's errors goes from none to that of each size tried.
        left, axes = np.linalg.eigh(errors.T @ errors)
        shared, fitted = np.array([self._half[:, column], self._explained]) @ errors @ axes
        ratios = (tried[:, None] / size) ** 2
        weights = ratios / left / (left + ratios * (1 - left).clip(0))
        value = test.value[column] + weights @ (shared * fitted)
        t = (tried - value) / np.sqrt(test.error[column] ** 2 + self.scale * weights @ shared**2)
        # Outwards from zero, the first crossing counts.
        zero = len(t) // 2
        t = np.r_[np.minimum.accumulate(t[zero::-1])[:0:-1], np.maximum.accumulate(t[zero:])]
        return np.asarray(np.interp(stdtrit(test.freedom[column], [0.5, 0.025, 0.975]), t, tried))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are too small to share out. NumPy's and SciPy's idle threads would fight for the cores."""
    with threadpool_limits(1, "blas"):
        yield


def fit_mixed(design: Design, target: Floats) -> tuple[Solution, Serial, Floats]:
    """The model, its noise, and the effects' sizes at which it allows for errors in their lags.

    A first fit, with the noise that least squares leaves and the lags taken as right, gives the last two.
    """
    within = without_levels(design, [design.fixed, target])
    gram = within.T @ within
    rough = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-9)[0]
    serial = Serial.of(design, within[:, -1] - within[:, :-1] @ rough)
    free = design.owners < 0
    plain = replace(design, loose=design.loose[:, free], owners=design.owners[free])
    # How late a place acts matters only where walkers reach it from both sides.
    designs = [plain.delayed(seconds) for seconds in _PLACE_DELAYS_S] if plain.both_ways else [plain]
    tried = [(Solution.best(Sums.of(each, target, serial)), each) for each in designs]
    first, plain = max(tried, key=lambda pair: pair[0].likelihood)
    columns, slopes = np.column_stack([plain.fixed, plain.loose]), first.slopes[design.walker]
    explained = columns @ first.sizes[: columns.shape[1]] + plain.places(first.sizes[first.sums.waves])
    serial = Serial.of(design, target - explained - (slopes * columns[:, : slopes.shape[1]]).sum(axis=1))
    sizes = np.hypot(first.estimate.value, first.estimate.error)
    design = replace(design, place=plain.place, loose=design.loose * np.where(free, 1, sizes[design.owners]))
    return Solution.best(Sums.of(design, target, serial), first.variances), serial, sizes


def without_levels(design: Design, columns: Sequence[Floats]) -> Floats:
    """The columns side by side, each less its walk's mean."""
    values = np.column_stack(columns)
    means = np.add.reduceat(values, design.starts) / np.bincount(design.walk)[:, None]
    return np.asarray(values - means[design.walk])
