"""Which factors go with which targets: correlations, mutual information and groups of sound types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import xlogy

from streetphys_core.analysis.blocks import (
    Blocks,
    Estimate,
    Walks,
    allowing_for_drift,
    count,
    false_discovery_rates,
    sums_by,
)
from streetphys_core.analysis.routes import Ids
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import SOUND_TYPES
from streetphys_core.walk import has_evidence

MI_BINS = 8
FLIPS = 4999
_KENDALL_BINS = 32
_SHAPES = 3

METHODS = ("pearson", "kendall", "mi")
LEAST_S = 10
_FIGURES = ("value", "low", "high", "p", "q", "pooled", "slope", "intercept", "adjusted_r2")
_COLUMNS = ("factor", "target", "method", *_FIGURES, "seconds", "walks", "blocks", "reason")

Row = dict[str, float | str]

PRESENT_SHARE = 0.5
LEAST_GROUP_S = 60
LEAST_FREEDOM = 2


@dataclass(frozen=True, eq=False)
class SoundGroups:
    types: tuple[str, ...]
    """The sound types that the study has; fewer than four give fewer than 16 groups."""
    groups: pd.DataFrame
    """target, group, mean, low, high, pooled, seconds, walks, blocks, tested, reason and source."""
    pairs: pd.DataFrame
    """target, first, second, difference (first less second), low, high, p, p_bonferroni and source."""


def associations(
    walks: Sequence[pd.DataFrame], factors: Sequence[str], targets: Sequence[str], *, seed: int = 42
) -> pd.DataFrame:
    """One row for each factor, target and method.

    `value` is within walkers, with its 95% interval (`low`, `high`) and `p`; `q` is the false discovery rate
    among the method's rows. `pooled` leaves the walkers' levels in. Pearson rows have the linear fit.
    Where a figure is NaN, `reason` says why. Assumed values take no part, and `source` names the rest.

    Unlike paper A (section 3.1), each walker's level is removed first, and tests rest on blocks, not seconds.
    """
    if not factors or not targets:
        raise InputError("Associations need at least one factor and one target. Choose both.")
    walks, factors, targets = Walks.of(walks), list(dict.fromkeys(factors)), list(dict.fromkeys(targets))
    blocks = walks.blocks

    # Most pairs have the same gaps, and then a column is ranked once for all of them.
    @lru_cache(len(factors) + len(targets))
    def side(name: str, seconds: bytes) -> _Side:
        known = np.frombuffer(seconds, dtype=bool)
        return _Side(walks.column(name)[known], blocks.only(known))

    rows = []
    for factor, target in product(factors, targets):
        seconds = np.isfinite(walks.column(factor) + walks.column(target)).tobytes()
        found = _pair(side(factor, seconds), side(target, seconds), seed)
        rows += [
            {"factor": factor, "target": target, "method": method} | row
            for method, row in zip(METHODS, found, strict=True)
        ]
    table = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_FIGURES, float))
    table["q"] = table.dropna(subset="p").groupby("method")["p"].transform(false_discovery_rates)
    return walks.with_source(table)


def sound_type_groups(walks: Sequence[pd.DataFrame], targets: Sequence[str]) -> SoundGroups:
    """Each group's mean with its 95% interval, and a test for each pair of groups that are not rare.

    The groups are those of paper A (section 3.1.4), but each walker is first moved to the common mean.
    """
    walks = Walks.of(walks)
    blocks = walks.blocks
    types = tuple(name for name in SOUND_TYPES if has_evidence(walks, name))
    if not types:
        raise InputError(
            f"These walks have no sound types, or only assumed ones. "
            f"Add one or more of the columns {', '.join(SOUND_TYPES)}."
        )
    if not targets:
        raise InputError("Sound-type groups need at least one target. Choose one.")
    shares = np.column_stack([walks.column(name) for name in types])
    group = (shares >= PRESENT_SHARE) @ (1 << np.arange(len(types)))
    names = [
        " + ".join(name for bit, name in enumerate(types) if code >> bit & 1) or "no type heard"
        for code in range(2 ** len(types))
    ]
    groups, pairs = {}, {}
    for target in targets:
        values = walks.column(target)
        known = np.isfinite(values) & np.isfinite(shares).all(axis=1)
        groups[target], pairs[target] = _compare(values[known], group[known], names, blocks.only(known))
    return SoundGroups(types, *(walks.with_source(_by_target(each), types) for each in (groups, pairs)))


def levelled_pair(walks: Sequence[pd.DataFrame], factor: str, target: str) -> tuple[Floats, Floats]:
    """The seconds that the linear fit goes through: every walker is moved to the common mean."""
    walks = Walks.of(walks)
    both = np.isfinite(walks.column(factor) + walks.column(target))
    x, y, blocks = walks.column(factor)[both], walks.column(target)[both], walks.blocks.only(both)
    return (blocks.centred(x) + x.mean(), blocks.centred(y) + y.mean()) if len(x) else (x, y)


@dataclass(frozen=True, eq=False)
class _Side:
    """A factor or a target, in the seconds that have both."""

    values: Floats
    blocks: Blocks

    @cached_property
    def centred(self) -> "_Side":
        return self._left(self.blocks.centred(self.values))

    @cached_property
    def detrended(self) -> "_Side":
        return self._left(self.blocks.detrended(self.values))

    def _left(self, rest: Floats) -> "_Side":
        """Taking a mean from equal values leaves rounding errors, which ranks would take for a signal."""
        return _Side(np.where(np.abs(rest) > 1e-10 * np.abs(self.values).max(), rest, 0.0), self.blocks)

    @cached_property
    def ranks(self) -> Ids:
        return ranks_of(self.values)

    def bins(self, number: int) -> Ids:
        """Each value's bin, by its middle rank: bins are about equally full, and ties stay together."""
        counts = np.bincount(self.ranks)
        middles = (counts.cumsum() - counts / 2) * number / len(self.values)
        return np.asarray(middles.astype(np.int64)[self.ranks])


def _pair(factor: _Side, target: _Side, seed: int) -> list[Row]:
    x, y, blocks = factor.values, target.values, factor.blocks
    counts: Row = {
        "seconds": len(x),
        "walks": count(blocks.walk),
        "blocks": count(blocks.block),
        "reason": "",
    }
    if len(x) < LEAST_S:
        return [
            counts | {"reason": f"Fewer than {LEAST_S} seconds have both values, other than assumed ones."}
        ] * len(METHODS)
    if constant := _flat(x - x[0], y - y[0]):
        return [counts | {"reason": f"The {constant} is constant."}] * len(METHODS)
    dx, dy = factor.centred.values, target.centred.values
    if constant := _flat(dx, dy):
        rows: list[Row] = [{"reason": f"The {constant} is constant for each walker."}] * len(METHODS)
    else:
        rows = _within(factor.centred, target.centred, np.random.default_rng(seed))
        slope, unexplained = float(dx @ dy / (dx @ dx)), 1 - float(rows[0]["value"]) ** 2
        rows[0] |= {"slope": slope, "intercept": y.mean() - slope * x.mean()}
        rows[0]["adjusted_r2"] = 1 - unexplained * (len(x) - 1) / (len(x) - 2)
    pooled = _statistics(factor, target)
    return [counts | row | {"pooled": value} for row, value in zip(rows, pooled, strict=True)]


def _flat(x: Floats, y: Floats) -> str:
    return "factor" if not x.any() else "target" if not y.any() else ""


def _within(factor: _Side, target: _Side, rng: np.random.Generator) -> list[Row]:
    values = r, tau, information = _statistics(factor, target)
    factor, target = factor.detrended, target.detrended
    x, y, blocks = factor.values, target.values, factor.blocks
    if straight := _flat(x, y):
        reason = f"The {straight} only drifts over each walk, so it cannot be told from time."
        return [{"value": value, "reason": reason} for value in values]
    z_low, z_high, z_p = allowing_for_drift(_to_z(np.asarray(r)), _fisher_z(x, y, blocks))
    tau_low, tau_high, tau_p = allowing_for_drift(np.asarray(tau), _binned_tau(factor, target))
    if np.isnan([z_p, tau_p]).any():
        reason = "Too few independent stretches for a test. Add longer walks or more routes."
        return [{"value": value, "reason": reason} for value in values]
    cells = _cells(factor, target)
    mi, mi_p = _binned_information(cells, np.abs(x), blocks), _independence_p(cells, blocks, rng)
    mi_low, mi_high, _ = allowing_for_drift(np.asarray(information), mi)
    tests: tuple[tuple[Floats, Floats, Floats | float], ...] = (
        (np.tanh(z_low), np.tanh(z_high), z_p),
        (tau_low.clip(min=-1), tau_high.clip(max=1), tau_p),
        # Chance alone gives some information, so the interval leaves zero only if the test does.
        (mi_low.clip(min=0) * (mi_p < 0.05), mi_high, mi_p),
    )
    return [
        {"value": value, "low": float(low), "high": float(high), "p": float(p)}
        for value, (low, high, p) in zip(values, tests, strict=True)
    ]


def _statistics(x: _Side, y: _Side) -> list[float]:
    return [
        float(np.corrcoef(x.values, y.values)[0, 1]),
        kendall_tau(x.ranks, y.ranks),
        _mutual_information(x, y),
    ]


def ranks_of(values: Floats) -> Ids:
    """From 0, with no rank skipped after a tie."""
    return np.unique(values, return_inverse=True)[1]


def kendall_tau(x: Ids, y: Ids) -> float:
    """Tau-b of two `ranks_of`, by Knight's method. SciPy's is slow to import, and ranks for each pair."""
    joint = np.sort(x << 32 | y)
    runs = np.diff(np.flatnonzero(np.diff(joint, prepend=-1, append=-1)))
    tied_x, tied_y, tied = (float(n @ (n - 1) / 2) for n in (np.bincount(x), np.bincount(y), runs))
    pairs = len(x) * (len(x) - 1) / 2
    net = pairs - tied_x - tied_y + tied - 2 * _inversions(joint & (1 << 32) - 1)
    return float(np.clip(net / np.sqrt((pairs - tied_x) * (pairs - tied_y)), -1, 1))


def _inversions(ranks: Ids) -> int:
    """The pairs that are out of order: how far a merge sort moves the later half of each run forwards."""
    found, levels = 0, (len(ranks) - 1).bit_length()
    # The last bit of a key marks the later half. The padding is in order.
    keys = 2 * np.pad(ranks, (0, 2**levels - len(ranks)), constant_values=len(ranks)).astype(np.int32)
    for half in 2 ** np.arange(levels):
        runs = keys.reshape(-1, 2 * half)[: -(-len(ranks) // (2 * half))]
        runs[:, half:] |= 1
        runs.sort()
        later = runs & 1
        found += int(len(runs) * half * (3 * half - 1) // 2 - later.sum(axis=0) @ np.arange(2 * half))
        runs -= later
    return found


def _mutual_information(x: _Side, y: _Side) -> float:
    """In nats, between quantile bins."""
    return float(_information(np.bincount(_cells(x, y), minlength=MI_BINS**2).astype(float)))


def _information(counts: Floats) -> Floats:
    joint = (counts / counts.sum(axis=-1, keepdims=True)).reshape(*counts.shape[:-1], MI_BINS, MI_BINS)
    both, one, other = (
        xlogy(shares, shares).sum(axis=-1)
        for shares in (joint.reshape(counts.shape), joint.sum(axis=-1), joint.sum(axis=-2))
    )
    return np.asarray(np.maximum(both - one - other, 0))


def _cells(x: _Side, y: _Side) -> Ids:
    return x.bins(MI_BINS) * MI_BINS + y.bins(MI_BINS)


def _to_z(r: Floats) -> Floats:
    return np.asarray(np.arctanh(r.clip(-1 + 1e-12, 1 - 1e-12)))


def _fisher_z(x: Floats, y: Floats, blocks: Blocks) -> Estimate:
    """The inverse tanh of Pearson's r between two centred series."""
    terms = np.column_stack([x * y, x * x, y * y])
    return blocks.jackknife(lambda sums: _to_z(_cosine(sums)), terms, weights=np.abs(x))


def _cosine(sums: Floats) -> Floats:
    return np.asarray(sums[..., 0] / np.sqrt(sums[..., 1] * sums[..., 2]))


def _binned_tau(x: _Side, y: _Side) -> Estimate:
    """Kendall's tau-b on a grid, which gives each second's concordance with all others in linear time."""
    a, b = x.bins(_KENDALL_BINS), y.bins(_KENDALL_BINS)
    table = np.bincount(a * _KENDALL_BINS + b, minlength=_KENDALL_BINS**2).reshape(_KENDALL_BINS, -1) / len(a)
    signs = np.sign(np.subtract.outer(np.arange(_KENDALL_BINS), np.arange(_KENDALL_BINS)))
    terms = [(signs @ table @ signs.T)[a, b], 1 - table.sum(axis=1)[a], 1 - table.sum(axis=0)[b]]
    tau = x.blocks.jackknife(_cosine, np.column_stack(terms), weights=np.abs(x.values))
    # A second that is left out also leaves every other second's pairs, which doubles its influence.
    return Estimate(tau.value, 2 * tau.error, tau.freedom)


def _binned_information(cells: Ids, weights: Floats, blocks: Blocks) -> Estimate:
    """`_mutual_information` with its error."""
    size = len(cells)
    terms = sparse.csr_array((np.ones(size), cells, np.arange(size + 1)), shape=(size, MI_BINS**2))
    return blocks.jackknife(_information, terms, weights=weights)


def _independence_p(cells: Ids, blocks: Blocks, rng: np.random.Generator) -> float:
    """A test of no mutual information within walkers, by flipping the signs of whole blocks.

    Each block scores how the rising, U-shaped and S-shaped functions of one series' bins go with the
    other's. Without dependence the blocks' scores point anywhere; with it they add up.
    """
    shapes = np.cos(np.pi * np.outer(np.arange(1, _SHAPES + 1), (np.arange(MI_BINS) + 0.5) / MI_BINS))
    across, up = ([blocks.centred(f) for f in shapes[:, bins]] for bins in np.divmod(cells, MI_BINS))
    terms = np.column_stack([a * b for a in across for b in up])
    found = []
    for clusters, free in zip(blocks.clusterings, (blocks.free_share, 1.0), strict=False):
        scores = sums_by(clusters, terms)
        signs = rng.integers(2, size=(FLIPS, len(scores)), dtype=np.int8) * 2 - 1
        flipped = ((signs @ scores) ** 2).sum(axis=1)
        as_large = flipped >= (scores.sum(axis=0) ** 2).sum() * free * (1 - 1e-9)
        found.append((1 + as_large.sum()) / (1 + FLIPS))
    return float(max(found))


def _compare(
    values: Floats, group: Ids, names: list[str], blocks: Blocks
) -> tuple[pd.DataFrame, pd.DataFrame]:
    member = np.eye(len(names))[group]
    seconds = np.bincount(group, minlength=len(names))
    first, second = np.triu_indices(len(names), 1)

    def means_of(sums: Floats) -> Floats:
        return sums[..., : len(names)] / sums[..., len(names) :]

    def differences_of(sums: Floats) -> Floats:
        return means_of(sums)[..., first] - means_of(sums)[..., second]

    if len(values) and np.ptp(values):
        terms = [np.hstack([member * f(values)[:, None], member]) for f in (blocks.centred, blocks.detrended)]
        means = blocks.jackknife(means_of, terms[0], weights=member)
        freedom = _welch_freedom(means, np.array([first, second]))
        detrended = replace(blocks.jackknife(differences_of, terms[1]), freedom=freedom)
        why = "Too rare to test."
    else:
        blank, no_pair = np.full(len(names), np.nan), np.full(len(first), np.nan)
        means = Estimate(np.where(seconds, 0.0, np.nan), blank, blank)
        detrended = Estimate(no_pair, no_pair, no_pair)
        why = "The target is constant."
    level = values.sum() / max(len(values), 1)
    tested = (seconds >= LEAST_GROUP_S) & (means.freedom >= LEAST_FREEDOM)
    groups = pd.DataFrame(
        {
            "group": names,
            "mean": level + means.value,
            "low": np.where(tested, level + means.low, np.nan),
            "high": np.where(tested, level + means.high, np.nan),
            "pooled": values @ member / np.where(seconds, seconds, np.nan),
            "seconds": seconds,
            "walks": [count(blocks.walk[group == code]) for code in range(len(names))],
            "blocks": [count(blocks.block[group == code]) for code in range(len(names))],
            "tested": tested,
            "reason": np.select([tested, seconds == 0], ["", "Never occurs."], why),
        }
    )
    difference = means.value[first] - means.value[second]
    low, high, p = allowing_for_drift(difference, detrended)
    labels = {"first": np.take(names, first), "second": np.take(names, second)}
    pairs = pd.DataFrame(labels | {"difference": difference, "low": low, "high": high, "p": p})
    pairs = pairs[tested[first] & tested[second]]
    return groups, pairs.assign(p_bonferroni=(pairs["p"] * len(pairs)).clip(upper=1))


def _welch_freedom(means: Estimate, pairs: Ids) -> Floats:
    """Welch's degrees of freedom, but no more than the commoner group has, since they share their blocks."""
    variance, freedom = means.error[pairs] ** 2, means.freedom[pairs]
    with np.errstate(divide="ignore", invalid="ignore"):
        welch = variance.sum(axis=0) ** 2 / (variance**2 / freedom).sum(axis=0)
    return np.asarray(np.minimum(welch, freedom.max(axis=0)))


def _by_target(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["target"]).reset_index("target").reset_index(drop=True)
