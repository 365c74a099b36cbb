"""Which seconds of a study are independent of which, and errors that allow for it.

Neighbouring seconds resemble each other, and so do all walks past one place, so evidence is counted in
blocks: one stretch of a route with every walk that crosses it, in either direction. With eight routes or more
a block is a whole route. Otherwise each route is cut into at most eight stretches of at least two minutes.

A statistic is written as a function of sums over seconds. Its error comes from leaving out one block at a
time (the jackknife), with t quantiles. With six walkers or more, walkers are left out in turn too, and the
wider interval stands. `allowing_for_drift` guards against trends.
docs/methods/statistics.md has the measured false-positive rates.

    walks = Walks.of(walks)
    blocks = walks.blocks
    x, y = (blocks.centred(walks.column(name)) for name in ("spl", "rmssd"))
    slope = blocks.jackknife(lambda sums: sums[..., 0] / sums[..., 1], np.column_stack([x * y, x * x]))
    slope.value, slope.low, slope.high, slope.p
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import stdtr, stdtrit

from streetphys_core.analysis.routes import Ids, places, route_ids
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.walk import Source, evidence, evidence_source, label_of

ENOUGH_ROUTES = 8
ENOUGH_WALKERS = 6
SHORTEST_BLOCK_S = 120
MOST_BLOCKS_A_ROUTE = 8


@dataclass(frozen=True)
class Estimate:
    """Values with their standard errors and degrees of freedom. The error is NaN with too few blocks."""

    value: Floats
    error: Floats
    freedom: Floats

    @property
    def margin(self) -> Floats:
        """Half the width of the 95% interval."""
        return np.asarray(stdtrit(self.freedom, 0.975) * self.error)

    @property
    def low(self) -> Floats:
        return self.value - self.margin

    @property
    def high(self) -> Floats:
        return self.value + self.margin

    @property
    def p(self) -> Floats:
        """Two-sided, against a true value of zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(2 * stdtr(self.freedom, -np.abs(self.value / self.error)))


@dataclass(frozen=True)
class Blocks:
    """For each second of the walks laid end to end: its walk, walker, route, block and time, from 0."""

    walk: Ids
    walker: Ids
    route: Ids
    block: Ids
    second: Ids

    def only(self, rows: NDArray[np.bool_]) -> "Blocks":
        """These seconds alone. The numbers stay as they were."""
        return Blocks(
            self.walk[rows], self.walker[rows], self.route[rows], self.block[rows], self.second[rows]
        )

    def centred(self, values: Floats) -> Floats:
        """Each value less its walker's mean. Gaps stay NaN."""
        return centred(values, self.walker)

    def detrended(self, values: Floats) -> Floats:
        """Each value less the straight line through its walk. Gaps stay NaN."""
        seconds = np.where(np.isfinite(values), self.second, np.nan)
        seconds, values = centred(seconds, self.walk), centred(values, self.walk)
        rise, run = (np.bincount(self.walk, np.nan_to_num(seconds * other)) for other in (values, seconds))
        return np.asarray(values - (rise / run.clip(min=1e-9))[self.walk] * seconds)

    @property
    def free_share(self) -> float:
        """The share of the blocks that are free: removing levels ties the stretches of a route together."""
        blocks, routes = count(self.block), count(self.route)
        return 1 - routes / blocks if blocks > routes else 1.0

    @property
    def clusterings(self) -> list[Ids]:
        """The ways in which seconds hang together: by block and, if there are enough, by walker."""
        return [self.block, self.walker] if count(self.walker) >= ENOUGH_WALKERS else [self.block]

    def jackknife(
        self, statistic: Callable[[Floats], Floats], terms: Floats, *, weights: Floats | None = None
    ) -> Estimate:
        """A statistic of the column sums of `terms`, which has a row a second and may be sparse.

        `statistic` takes sums of shape (..., columns) and returns (...) or (..., outputs). NaN terms count as
        zero. `weights`, of shape (seconds,) or (seconds, outputs), say how much each second tells: evidence
        that lies in a few blocks has few degrees of freedom.
        """
        terms = terms if sparse.issparse(terms) else np.nan_to_num(terms)
        weights = np.ones(len(self.block)) if weights is None else np.nan_to_num(weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            widest = _leave_out(statistic, terms, weights, self.block, self.free_share)
            for clusters in self.clusterings[1:]:
                other = _leave_out(statistic, terms, weights, clusters, 1.0)
                wider = other.margin > widest.margin
                error = np.where(wider, other.error, widest.error)
                widest = Estimate(widest.value, error, np.where(wider, other.freedom, widest.freedom))
        return widest


def allowing_for_drift(value: Floats, detrended: Estimate) -> tuple[Floats, Floats, Floats]:
    """The low, high and p for a value, from the same statistic without each walk's trend.

    Two things that merely drift over a walk agree in every block, so no jackknife can see through them.
    The interval is stretched to reach the value and, away from zero, a margin past it. A value that changes
    sign is never significant.
    """
    p = np.where(np.isfinite(detrended.p) & (value * detrended.value < 0), 1.0, detrended.p)
    low = np.minimum(value - detrended.margin * (value < 0), detrended.low)
    high = np.maximum(value + detrended.margin * (value > 0), detrended.high)
    return low, high, p


def false_discovery_rates(p: ArrayLike) -> Floats:
    """Benjamini and Hochberg's. SciPy's would add the import of scipy.stats, a sixth of a small analysis."""
    p = np.asarray(p, dtype=float)
    order, rates = np.argsort(-p), np.zeros(len(p))
    rates[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return rates


class Walks(tuple[pd.DataFrame, ...]):
    """A study's walks for the span of one analysis, whose parts then read each column only once."""

    def __init__(self, walks: Sequence[pd.DataFrame]) -> None:
        self._columns: dict[str, Floats] = {}
        self._sources: dict[str, list[str]] = {}

    @classmethod
    def of(cls, walks: Sequence[pd.DataFrame]) -> "Walks":
        return walks if isinstance(walks, Walks) else cls(walks)

    @cached_property
    def blocks(self) -> Blocks:
        return independent_blocks(self)

    def column(self, name: str) -> Floats:
        """All walks end to end, read-only; NaN where a walk lacks the column or only assumes it."""
        if name not in self._columns:
            values = np.concatenate([evidence(walk, name) for walk in self])
            values.flags.writeable = False
            self._columns[name] = values
        return self._columns[name]

    def each(self, name: str) -> list[Floats]:
        """The `column`, walk by walk."""
        return np.split(self.column(name), np.cumsum([len(walk) for walk in self[:-1]], dtype=int))

    def sources(self, name: str) -> list[str]:
        """Where each walk's part of the `column` came from."""
        if name not in self._sources:
            self._sources[name] = [evidence_source([walk], [name]) for walk in self]
        return self._sources[name]

    def source(self, names: Iterable[str]) -> str:
        """Where these columns came from, such as "measured and simulated"."""
        return in_one_source(each for name in names for each in self.sources(name))

    def with_source(self, table: pd.DataFrame, factors: Sequence[str] = ()) -> pd.DataFrame:
        """Add each row's `source`: where its `target` came from, and its `factor` or else these `factors`."""
        rows = [(*factors, *names) for names in table.filter(["factor", "target"]).itertuples(index=False)]
        found = {row: self.source(row) for row in set(rows)}
        return table.assign(source=[found[row] for row in rows])


def in_one_source(sources: Iterable[str]) -> str:
    words = " ".join(sources)
    return " and ".join(source.value for source in Source if source.value in words)


def independent_blocks(walks: Sequence[pd.DataFrame]) -> Blocks:
    if not walks:
        raise InputError("There are no walks to analyse. Add at least one.")
    routes, lengths = route_ids(walks), [len(walk) for walk in walks]
    return Blocks(
        np.repeat(np.arange(len(walks)), lengths),
        np.repeat(walker_ids(walks), lengths),
        np.repeat(routes, lengths),
        np.concatenate(_block_ids(walks, routes)),
        np.concatenate([np.arange(length) for length in lengths]),
    )


def walker_ids(walks: Sequence[pd.DataFrame]) -> Ids:
    """A number for each walk, shared by walks of one walker. An unlabelled walk stands alone."""
    labels = [label_of(walk, "walker") or number for number, walk in enumerate(walks)]
    return np.asarray(pd.factorize(pd.Series(labels, dtype=object))[0])


def centred(values: Floats, groups: Ids) -> Floats:
    """Each value less the mean of its group. Gaps stay NaN."""
    known = np.isfinite(values)
    means = np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known).clip(min=1)
    return np.asarray(values - means[groups])


def count(ids: Ids) -> int:
    """How many different ones there are."""
    return int(np.count_nonzero(np.bincount(ids)))


def sums_by(clusters: Ids, terms: ArrayLike) -> Floats:
    """The sums of the rows of `terms` in each cluster that has any."""
    seconds = len(clusters)
    members = sparse.csc_array((np.ones(seconds), clusters, np.arange(seconds + 1)))
    sums = (members.tocsr() @ terms).toarray() if sparse.issparse(terms) else members @ terms
    return np.asarray(sums[np.bincount(clusters) > 0])


def _leave_out(
    statistic: Callable[[Floats], Floats], terms: Floats, weights: Floats, clusters: Ids, free: float
) -> Estimate:
    sums, shares = sums_by(clusters, terms), sums_by(clusters, weights)
    total, number = sums.sum(axis=0), len(sums)
    value = np.asarray(statistic(total))
    variance = ((statistic(total - sums) - value) ** 2).sum(axis=0) * (number - 1) / number / free
    effective = shares.sum(axis=0) ** 2 / (shares**2).sum(axis=0)
    freedom = np.broadcast_to(np.minimum(effective - 1, effective * free), value.shape)
    return Estimate(value, np.where(freedom >= 1, np.sqrt(variance), np.nan), freedom)


def _block_ids(walks: Sequence[pd.DataFrame], routes: Ids) -> list[Ids]:
    blocks = [np.full(len(walk), route) for walk, route in zip(walks, routes, strict=True)]
    if count(routes) >= ENOUGH_ROUTES:
        return blocks
    first = 0
    for route in range(count(routes)):
        members = np.flatnonzero(routes == route).tolist()
        along, duration_s = places([walks[member] for member in members])
        pieces = int(np.clip(duration_s // SHORTEST_BLOCK_S, 1, MOST_BLOCKS_A_ROUTE))
        edges = np.quantile(np.concatenate(along), np.arange(1, pieces) / pieces)
        for member, place in zip(members, along, strict=True):
            blocks[member] = first + np.searchsorted(edges, place)
        first += pieces
    return blocks
