"""The few lagged effects that the walks support. The network starts its training from these."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.signal import lfilter

from streetphys_core.geo import Floats
from streetphys_core.response.noise import Whitener, fit_whitener
from streetphys_core.response.series import Windows

# An effect builds up with one of these time constants, then passes through the first few delay stages.
BUILD_UP_S = (0.25, 3, 6, 12, 20, 30, 45, 65, 100)
DELAY_STAGES_S = (2, 2, 3, 3, 4, 5, 6, 7, 8, 10)
# The fall in chi-squared that earns a place for a straight effect, a bend, and a timing of its own.
STRAIGHT_COST, BEND_COST, TIMING_COST = 6.0, 10.0, 6.0

_TIMINGS = len(BUILD_UP_S) * (len(DELAY_STAGES_S) + 1)


@dataclass(frozen=True)
class Term:
    """One input's standard score, or for a bend its absolute value, after a lag."""

    input: int
    bend: bool
    build_up_s: float
    delay_stages: int


@dataclass(frozen=True, eq=False)
class LaggedFit:
    terms: tuple[Term, ...]
    sizes: Floats
    whitener: Whitener
    design: Floats
    """(windows, blocks, terms), whitened."""
    residuals: Floats
    """(windows, blocks), whitened."""

    def sizes_from(self, weights: Floats) -> Floats:
        """The terms' sizes when the (windows, blocks) count by `weights`."""
        weighted = self.design * weights[..., None]
        # A resample in which an input hardly moves keeps the size that all the walks gave it.
        gram = np.einsum("wbi,wbj->ij", weighted + 0.05 * self.design, self.design)
        return self.sizes + np.linalg.solve(gram, np.einsum("wbi,wb->i", weighted, self.residuals))


def fit_lagged(windows: Windows) -> LaggedFit:
    """Choose terms by generalised least squares, re-estimating the noise from what they leave."""
    candidates = _candidates(windows)
    shape = windows.target.shape
    left = windows.target
    for _ in range(2):
        whitener = fit_whitener(windows, left)
        design = whitener(torch.from_numpy(candidates)).flatten(0, 1).numpy()
        target = whitener(torch.tensor(windows.target[..., None]).float()).flatten().double().numpy()
        chosen = _Search(design, target).best()
        kept = design[:, chosen].astype(float)
        sizes = np.linalg.lstsq(kept, target)[0]
        left = windows.target - candidates[..., chosen] @ sizes
    terms = tuple(_term(column) for column in chosen)
    residuals = (target - kept @ sizes).reshape(shape)
    return LaggedFit(terms, sizes, whitener, kept.reshape(*shape, len(chosen)), residuals)


def _term(column: int) -> Term:
    signal, timing = divmod(column, _TIMINGS)
    build_up, stages = divmod(timing, len(DELAY_STAGES_S) + 1)
    return Term(signal // 2, bool(signal % 2), BUILD_UP_S[build_up], stages)


def _candidates(windows: Windows) -> np.ndarray:
    """(windows, blocks, columns) for every possible term, in the order that `_term` decodes."""
    inputs = np.moveaxis(windows.standard, 2, 0)
    columns = np.empty((2 * len(inputs) * _TIMINGS, *windows.target.shape), np.float32)
    lagged = (lag for values in inputs for signal in (values, abs(values)) for lag in _timings(signal))
    for column, values in zip(columns, lagged, strict=True):
        column[:] = windows.block_means(values)
    return np.ascontiguousarray(np.moveaxis(columns, 0, 2))


def _timings(signal: Floats) -> Iterator[Floats]:
    first = signal[:, :1]
    for build_up_s in BUILD_UP_S:
        change = lfilter([1], [build_up_s + 1, -build_up_s], signal - first)
        yield first + change
        for stage_s in DELAY_STAGES_S:
            change = lfilter([0, 1], [stage_s, 1 - stage_s], change)
            yield first + change


class _Search:
    """A stepwise search for the columns with the lowest chi-squared plus costs."""

    def __init__(self, design: np.ndarray, target: Floats) -> None:
        self.design = design
        self.moments = np.einsum("nc,n->c", design, target)
        self.squares = np.einsum("nc,nc->c", design, design, dtype=float)
        self.signal, self.timing = np.divmod(np.arange(design.shape[1]), _TIMINGS)
        self.costs = np.where(self.signal % 2, BEND_COST, STRAIGHT_COST)

    def best(self) -> list[int]:
        chosen: list[int] = []
        score = 0.0
        while True:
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
            for new in range(_TIMINGS):
                yield [int(c - old + new) if self.timing[c] == old else c for c in chosen]

    def _score(self, columns: list[int]) -> float:
        kept = self.design[:, columns].astype(float)
        explained = self.moments[columns] @ np.linalg.lstsq(kept.T @ kept, self.moments[columns])[0]
        return float(self.costs[columns].sum() + TIMING_COST * len(set(self.timing[columns])) - explained)

    def _with_one_more(self, columns: list[int]) -> list[int]:
        cross = (self.design[:, columns].T @ self.design).astype(float)
        overlap = np.linalg.lstsq(cross[:, columns], cross)[0]
        fresh = self.squares - (cross * overlap).sum(axis=0)
        # A column that the others or the walkers' levels already span holds only rounding error.
        usable = (fresh > 1e-3 * (self.squares + 1)) & ~np.isin(self.signal, self.signal[columns])
        if not usable.any():
            return columns
        gain = (self.moments - self.moments[columns] @ overlap) ** 2 / np.where(usable, fresh, 1)
        gain -= self.costs + TIMING_COST * ~np.isin(self.timing, self.timing[columns])
        return [*columns, int(np.where(usable, gain, -np.inf).argmax())]
