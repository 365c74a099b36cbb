"""The independent units of a study, as the errors of a lag need them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from streetphys_core.analysis.ground import Ids, places
from streetphys_core.analysis.lag_fit import Timeline
from streetphys_core.analysis.units import Units, count
from streetphys_core.geo import Floats

_ENOUGH_BLOCKS = 16
_MOST_PARTS = 3
_SHORTEST_PERIOD_S = 40


@dataclass(frozen=True)
class _TimedUnits(Units):
    period: Ids
    """By time since the start: walks warm up alike, and without positions it is a second guide to place."""

    @property
    def clusterings(self) -> list[Ids]:
        return [*super().clusterings, self.period]


@dataclass(frozen=True)
class Cells:
    """Runs of seconds within one walk, block and period. Their sums are all that the errors need."""

    units: Units
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, units: Units, walks: Sequence[pd.DataFrame], line: Timeline) -> Self:
        units = _finer(units, walks)
        period = units.second // max(_SHORTEST_PERIOD_S, int(np.median(units.second) * 2) // _ENOUGH_BLOCKS)
        first = np.asarray(np.diff([units.walk, units.block, period], prepend=-1).any(axis=0))
        starts = line.starts[units.walk[first]] + units.second[first]
        stops = starts + np.diff(np.flatnonzero(first), append=len(first))
        timed = _TimedUnits(**vars(units.only(first)), period=period[first])
        return cls(timed, list(zip(starts.tolist(), stops.tolist(), strict=True)))

    def sums(self, values: Floats) -> Floats:
        """(cells, ...) for `values` of (..., seconds)."""
        return np.asarray(np.add.reduceat(values, np.ravel(self.spans), axis=-1)[..., ::2].T)


def _finer(units: Units, walks: Sequence[pd.DataFrame]) -> Units:
    """Few blocks cut into shorter stretches of ground, which whitening has made independent enough."""
    parts = min(-(-_ENOUGH_BLOCKS // count(units.block)), _MOST_PARTS)
    if parts == 1:
        return units
    place = np.zeros(len(units.block))
    for route in np.unique(units.route):
        rows = units.route == route
        place[rows] = np.concatenate(places([walks[number] for number in np.unique(units.walk[rows])])[0])
    share = pd.Series(place).groupby(units.block).rank(pct=True).to_numpy()
    return replace(units, block=units.block * parts + np.ceil(share * parts).astype(np.int64) - 1)
