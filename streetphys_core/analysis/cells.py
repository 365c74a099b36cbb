"""The blocks of a study whose errors have been whitened, which makes short stretches independent enough."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from streetphys_core.analysis.blocks import Blocks, Estimate, count
from streetphys_core.analysis.routes import Ids, places
from streetphys_core.geo import Floats

_ENOUGH_BLOCKS = 16
_MOST_PARTS = 3
_SHORTEST_PERIOD_S = 40


@dataclass(frozen=True)
class TimedBlocks(Blocks):
    period: Ids
    """By time since the start: walks warm up alike, and without positions it is a second guide to place."""

    @property
    def clusterings(self) -> list[Ids]:
        return [*super().clusterings, self.period]


@dataclass(frozen=True, eq=False)
class Cells:
    """Runs of seconds within one walk, block and period. Their sums are all that the errors need."""

    blocks: TimedBlocks
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, blocks: Blocks, walks: Sequence[pd.DataFrame], rows: Ids) -> Self:
        """`rows` says where each of the walks' seconds lies in the series that will be summed."""
        blocks = _finer(blocks, walks)
        period = blocks.second // max(_SHORTEST_PERIOD_S, int(np.median(blocks.second) * 2) // _ENOUGH_BLOCKS)
        first = np.asarray(np.diff([blocks.walk, blocks.block, period], prepend=-1).any(axis=0))
        stops = rows[first] + np.diff(np.flatnonzero(first), append=len(first))
        timed = TimedBlocks(**vars(blocks.only(first)), period=period[first])
        return cls(timed, list(zip(rows[first].tolist(), stops.tolist(), strict=True)))

    def sums(self, values: Floats) -> Floats:
        """(cells, ...) for `values` of (..., seconds)."""
        return np.asarray(np.add.reduceat(values, np.ravel(self.spans), axis=-1)[..., ::2].T)

    def ratio(self, products: Floats, energy: Floats) -> Estimate:
        """The sums of (cells, outputs) of products over the sum of (cells,) of energy, with their errors."""
        terms = np.column_stack([products, energy])
        return self.blocks.jackknife(lambda sums: sums[..., :-1] / sums[..., -1:], terms, weights=energy)


def _finer(blocks: Blocks, walks: Sequence[pd.DataFrame]) -> Blocks:
    parts = min(-(-_ENOUGH_BLOCKS // count(blocks.block)), _MOST_PARTS)
    if parts == 1:
        return blocks
    place = np.zeros(len(blocks.block))
    for route in np.unique(blocks.route):
        rows = blocks.route == route
        place[rows] = np.concatenate(places([walks[number] for number in np.unique(blocks.walk[rows])])[0])
    share = pd.Series(place).groupby(blocks.block).rank(pct=True).to_numpy()
    return replace(blocks, block=blocks.block * parts + np.ceil(share * parts).astype(np.int64) - 1)
