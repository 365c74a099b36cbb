"""The few lagged effects that the walks support. The network starts its training from these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from streetphys_core.geo import Floats
from streetphys_core.response.noise import Whitener, fit_whitener
from streetphys_core.response.series import Windows
from streetphys_core.response.timing import USUAL_TIMINGS, Timing, lagged

# The fall in chi-squared that earns a place for a straight effect, a bend, and a timing of its own.
STRAIGHT_COST, BEND_COST, TIMING_COST = 6.0, 10.0, 12.0


@dataclass(frozen=True)
class Term:
    """One input's standard score, or for a bend its absolute value, after a lag."""

    input: int
    bend: bool
    timing: Timing


@dataclass(frozen=True, eq=False)
class LaggedFit:
    terms: tuple[Term, ...]
    sizes: Floats
    whitener: Whitener
    design: Floats
    """(windows, blocks, terms), whitened."""
    residuals: Floats
    """(windows, blocks), whitened."""

    def residuals_with(self, sizes: Floats) -> Floats:
        """(windows, blocks, rows of `sizes`), whitened."""
        return self.residuals[..., None] - self.design @ (sizes - self.sizes).T

    def sizes_from(self, weights: Floats) -> Floats:
        """The terms' sizes when the (windows, blocks) count by `weights`."""
        weighted = self.design * weights[..., None]
        # A resample in which an input hardly moves keeps the size that all the walks gave it.
        gram = np.einsum("wbi,wbj->ij", weighted + 0.05 * self.design, self.design)
        return self.sizes + np.linalg.solve(gram, np.einsum("wbi,wb->i", weighted, self.residuals))


def fit_lagged(windows: Windows, alive: Callable[[], None]) -> LaggedFit:
    """Choose terms by generalised least squares.

    A first round shows what is noise and roughly what the lags are. The second refines both,
    since a lag that is slightly off leaves errors that other inputs would be brought in to explain.
    """
    rough = _fit(windows, USUAL_TIMINGS, alive, noise=windows.target)
    strength = abs(rough.sizes) * np.linalg.norm(rough.design, axis=(0, 1))
    near = {
        timing for strong in np.argsort(-strength)[:2] for timing in rough.terms[strong].timing.neighbours()
    }
    signals = _signals(windows)
    effects = (
        size * windows.block_means(term.timing.apply(signals[2 * term.input + term.bend]))
        for term, size in zip(rough.terms, rough.sizes, strict=True)
    )
    return _fit(windows, sorted(near.union(USUAL_TIMINGS)), alive, noise=windows.target - sum(effects))


def _signals(windows: Windows) -> list[Floats]:
    """Each input's standard score and then its bend, as (windows, seconds)."""
    return [signal for values in np.moveaxis(windows.standard, 2, 0) for signal in (values, abs(values))]


def _fit(
    windows: Windows, timings: Sequence[Timing], alive: Callable[[], None], *, noise: Floats
) -> LaggedFit:
    whitener = fit_whitener(windows, noise)

    def whiten(columns: Sequence[Floats]) -> NDArray[np.float32]:
        alive()
        return whitener(torch.from_numpy(np.stack(columns, axis=2, dtype=np.float32))).flatten(0, 1).numpy()

    design = np.hstack(
        [
            whiten([windows.block_means(lag) for lag in lagged(signal, timings)])
            for signal in _signals(windows)
        ]
    )
    target = whiten([windows.target])[:, 0].astype(float)
    search = _Search(design, target, len(timings))
    chosen = search.best(alive)
    terms = tuple(
        Term(int(signal // 2), bool(signal % 2), timings[timing])
        for signal, timing in zip(search.signal[chosen], search.timing[chosen], strict=True)
    )
    kept, shape = design[:, chosen].astype(float), windows.target.shape
    sizes = np.linalg.lstsq(kept, target)[0]
    return LaggedFit(
        terms, sizes, whitener, kept.reshape(*shape, len(chosen)), (target - kept @ sizes).reshape(shape)
    )


class _Search:
    """A stepwise search for the columns with the lowest chi-squared plus costs."""

    def __init__(self, design: NDArray[np.float32], target: Floats, timings: int) -> None:
        self.design, self.timings = design, timings
        self.moments = np.einsum("nc,n->c", design, target)
        by_timing = np.ascontiguousarray(design.reshape(len(design), -1, timings).T)
        self.same_timing = (by_timing @ by_timing.mT).astype(float)
        self.squares = self.same_timing.diagonal(axis1=1, axis2=2).T.ravel()
        self.products: dict[int, Floats] = {}
        self.signal, self.timing = np.divmod(np.arange(design.shape[1]), timings)
        self.costs = np.where(self.signal % 2, BEND_COST, STRAIGHT_COST)

    def best(self, alive: Callable[[], None]) -> list[int]:
        chosen: list[int] = []
        score = 0.0
        while True:
            alive()
            rival = min(self._neighbours(chosen), key=self._score)
            if (rival_score := self._score(rival)) > score - 0.01:
                return sorted(chosen)
            chosen, score = rival, rival_score

    def _neighbours(self, chosen: list[int]) -> Iterator[list[int]]:
        """Add, drop or swap a term, or move all the terms that share a timing to another."""
        yield self._with_one_more(chosen)
        for column in chosen:
            others = [other for other in chosen if other != column]
            yield others
            yield self._with_one_more(others)
        for old in np.unique(self.timing[chosen]):
            for new in range(self.timings):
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
