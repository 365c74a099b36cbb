"""Standardized regression on parts of a whole, with errors that allow for neighbours being alike."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats

from streetphys_core.geo import Floats

Rows = NDArray[np.intp]

SIGNIFICANCE = 0.01
LEAST_ROWS = 50
LEAST_BLOCKS = 8
LEAST_PRESENT = 10
"""A part that is above zero in fewer rows is counted with the remainder."""
MOST_PARTS = 160

_HALVINGS = 4
_ROWS_PER_PART = 5
_ROUNDING_SD = 0.002
_CHUNK_ROWS = 20_000
_SINGULAR = 1e-10


def spatial_blocks(xy: Floats) -> list[Rows]:
    """The rows in up to 16 compact blocks of about equal size. Rows at one spot stay together."""
    blocks = [np.arange(len(xy))]
    for _ in range(_HALVINGS):
        halves = []
        for rows in blocks:
            along = xy[rows, xy[rows].std(axis=0).argmax()]
            middle = np.median(along)
            first = along <= middle if middle < along.max() else along < middle
            halves += [half for half in (rows[first], rows[~first]) if len(half)]
        blocks = halves
    return blocks


def mixture_effects(parts: pd.DataFrame, outcomes: pd.DataFrame, blocks: list[Rows]) -> pd.DataFrame:
    """Each outcome's change, in its SDs, for one SD more of a part while the others shrink in proportion.

    Only the rows in `blocks` are used, and these have no gaps. Parts sum to 1 at most. Every part stays in a
    least-squares fit without an intercept, so nothing hinges on a column that was left out. The 99%
    interval and p come from leaving out one block at a time; they are NaN for a part that varies in one
    block only, and beta is too for a part that cannot be told apart from another.
    """
    used = np.concatenate(blocks)
    names, with_rest = _usable_parts(parts, used)
    y = outcomes.to_numpy(float)
    y = (y - y[used].mean(axis=0)) / y[used].std(axis=0)
    xx, xy, totals = _block_sums([parts[name].to_numpy() for name in names], with_rest, y, blocks)

    means, squares = totals / len(used), np.diag(xx.sum(axis=0)) / len(used)
    if len(means) < 2 or not names:
        return pd.DataFrame()
    directions = -means / (means.sum() - means[:, None])
    np.fill_diagonal(directions, 1.0)
    steps = (directions * np.sqrt(squares - means**2)[:, None])[: len(names)]
    # On one scale, a rare part is not mistaken for a singular direction.
    scale = 1 / np.sqrt(squares)
    xx, xy, steps = xx * np.outer(scale, scale), xy * scale[:, None], steps * scale

    whole = xx.sum(axis=0)
    reach = steps @ np.linalg.pinv(whole, _SINGULAR, hermitian=True)
    beta = reach @ xy.sum(axis=0)
    without = steps @ np.linalg.pinv(whole - xx, _SINGULAR, hermitian=True) @ (xy.sum(axis=0) - xy)
    error = np.sqrt((len(blocks) - 1) * ((without - beta) ** 2).mean(axis=0))
    # A part that is bunched in a few blocks has only those to vouch for it.
    influence = ((reach @ xx) * reach).sum(axis=2)
    freedom = influence.sum(axis=0) ** 2 / (influence**2).sum(axis=0) - 1
    freedom = np.where(freedom >= 1, freedom, np.nan)[:, None]
    beta[np.abs(reach @ whole - steps).max(axis=1) > 1e-4 * np.abs(steps).max(axis=1)] = np.nan
    margin = stats.t.isf(SIGNIFICANCE / 2, freedom) * error
    p = 2 * stats.t.sf(np.abs(beta) / np.maximum(error, _SINGULAR), freedom)

    index = pd.MultiIndex.from_product([outcomes.columns, names], names=["criterion", "factor"])
    figures = {"beta": beta, "low": beta - margin, "high": beta + margin, "p": p}
    table = pd.DataFrame({name: values.T.ravel() for name, values in figures.items()}, index)
    return table.assign(n=len(used), clusters=len(blocks)).reset_index()


def _usable_parts(parts: pd.DataFrame, used: Rows) -> tuple[list[str], bool]:
    """The parts that the rows can support, and whether what they leave of the whole varies."""
    present = {}
    for name in parts:
        values = parts[name].to_numpy()[used]
        if (count := np.count_nonzero(values)) >= LEAST_PRESENT and np.ptp(values) > 1e-6:
            present[name] = count, values.sum()
    most = min(MOST_PARTS, len(used) // _ROWS_PER_PART)
    commonest = sorted(present, key=present.__getitem__, reverse=True)[:most]
    names = [name for name in present if name in commonest]
    taken = sum((parts[name].to_numpy(float)[used] for name in names), np.zeros(len(used)))
    return names, bool(taken.std() > _ROUNDING_SD)


def _block_sums(
    columns: list[Floats], with_rest: bool, y: Floats, blocks: list[Rows]
) -> tuple[Floats, Floats, Floats]:
    """X'X and X'y for each block, and X's column sums, without ever holding all of X."""
    width = len(columns) + with_rest
    xx, xy = np.zeros((len(blocks), width, width)), np.zeros((len(blocks), width, y.shape[1]))
    totals = np.zeros(width)
    for number, block in enumerate(blocks):
        for start in range(0, len(block), _CHUNK_ROWS):
            rows = block[start : start + _CHUNK_ROWS]
            x = np.array([column[rows] for column in columns], dtype=float).reshape(-1, len(rows))
            if with_rest:
                x = np.vstack([x, 1 - x.sum(axis=0)])
            xx[number] += x @ x.T
            xy[number] += x @ y[rows]
            totals += x.sum(axis=1)
    return xx, xy, totals
