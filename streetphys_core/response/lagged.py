"""The few lagged effects that the walks support. The network starts its training from these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from streetphys_core.geo import Floats
from streetphys_core.response.noise import Whitener, fit_whitener
from streetphys_core.response.series import Windows
from streetphys_core.response.sizes import Sizes, band_covariance, fit_sizes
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
    sizes: Sizes
    band: Floats
    """The sizes' covariance, scaled so that one standard deviation reaches the edge of the band."""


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
        return fit_sizes(windows, columns(terms), np.array([term.input for term in terms]))

    def choose(target: Floats, whitener: Whitener, timings: Sequence[Timing]) -> tuple[Term, ...]:
        design = []
        for signal in signals:
            alive()
            means = [windows.block_means(lag) for lag in lagged(signal, timings)]
            design.append(whitener.array(np.stack(means, axis=2, dtype=np.float32)).reshape(target.size, -1))
        search = _Search(np.hstack(design), whitener.array(target[..., None]).ravel().astype(float), timings)
        return search.best(alive)

    terms = choose(windows.target, fit_whitener(windows, windows.target), USUAL_TIMINGS)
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
    return LaggedFit(terms, sizes, band_covariance(windows, sizes, columns(terms), rivals))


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
