"""Three measures of how two series go together, with errors from the study's blocks."""

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from streetphys_core.analysis.ground import Ids
from streetphys_core.analysis.units import Estimate, Units, sums_by
from streetphys_core.geo import Floats

MI_BINS = 8
FLIPS = 4999
_KENDALL_BINS = 32
_SHAPES = 3


def quantile_bins(values: Floats, bins: int) -> Ids:
    """Each value's bin, by its middle rank: bins are about equally full, and ties stay together."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(((counts.cumsum() - counts / 2) * bins / len(values)).astype(np.int64)[which])


def to_z(r: Floats) -> Floats:
    return np.asarray(np.arctanh(r.clip(-1 + 1e-12, 1 - 1e-12)))


def fisher_z(x: Floats, y: Floats, units: Units) -> Estimate:
    """The inverse tanh of Pearson's r between two centred series."""
    terms = np.column_stack([x * y, x * x, y * y])
    return units.jackknife(lambda sums: to_z(_cosine(sums)), terms, weights=np.abs(x))


def binned_tau(x: Floats, y: Floats, units: Units) -> Estimate:
    """Kendall's tau-b on a grid, which gives each second's concordance with all others in linear time."""
    a, b = quantile_bins(x, _KENDALL_BINS), quantile_bins(y, _KENDALL_BINS)
    table = np.bincount(a * _KENDALL_BINS + b, minlength=_KENDALL_BINS**2).reshape(_KENDALL_BINS, -1) / len(x)
    signs = np.sign(np.subtract.outer(np.arange(_KENDALL_BINS), np.arange(_KENDALL_BINS)))
    terms = [(signs @ table @ signs.T)[a, b], 1 - table.sum(axis=1)[a], 1 - table.sum(axis=0)[b]]
    tau = units.jackknife(_cosine, np.column_stack(terms), weights=np.abs(x))
    # A second that is left out also leaves every other second's pairs, which doubles its influence.
    return Estimate(tau.value, 2 * tau.error, tau.freedom)


def mutual_information(x: Floats, y: Floats) -> float:
    """In nats, between quantile bins."""
    return float(_information(np.bincount(_cells(x, y), minlength=MI_BINS**2).astype(float)))


def binned_information(x: Floats, y: Floats, units: Units) -> Estimate:
    """`mutual_information` with its error."""
    cells = _cells(x, y)
    terms = sparse.csr_array((np.ones(len(x)), cells, np.arange(len(x) + 1)), shape=(len(x), MI_BINS**2))
    return units.jackknife(_information, terms, weights=np.abs(x))


def independence_p(x: Floats, y: Floats, units: Units, rng: np.random.Generator) -> float:
    """A test of no mutual information within walkers, by flipping the signs of whole blocks.

    Each block scores how the rising, U-shaped and S-shaped functions of one series' bins go with the
    other's. Without dependence the blocks' scores point anywhere; with it they add up.
    """
    shapes = np.cos(np.pi * np.outer(np.arange(1, _SHAPES + 1), (np.arange(MI_BINS) + 0.5) / MI_BINS))
    across, up = ([units.centred(f) for f in shapes[:, quantile_bins(v, MI_BINS)]] for v in (x, y))
    terms = np.column_stack([a * b for a in across for b in up])
    found = []
    for clusters, free in zip(units.clusterings, (units.free_share, 1.0), strict=False):
        scores = sums_by(clusters, terms)
        signs = rng.integers(2, size=(FLIPS, len(scores)), dtype=np.int8) * 2 - 1
        flipped = ((signs @ scores) ** 2).sum(axis=1)
        as_large = flipped >= (scores.sum(axis=0) ** 2).sum() * free * (1 - 1e-9)
        found.append((1 + as_large.sum()) / (1 + FLIPS))
    return float(max(found))


def _cells(x: Floats, y: Floats) -> Ids:
    return quantile_bins(x, MI_BINS) * MI_BINS + quantile_bins(y, MI_BINS)


def _cosine(sums: Floats) -> Floats:
    return np.asarray(sums[..., 0] / np.sqrt(sums[..., 1] * sums[..., 2]))


def _information(counts: Floats) -> Floats:
    joint = (counts / counts.sum(axis=-1, keepdims=True)).reshape(*counts.shape[:-1], MI_BINS, MI_BINS)
    both, one, other = (
        xlogy(shares, shares).sum(axis=-1)
        for shares in (joint.reshape(counts.shape), joint.sum(axis=-1), joint.sum(axis=-2))
    )
    return np.asarray(np.maximum(both - one - other, 0))
