"""One target's series from a study's walks, and which of them a model learns from and is scored on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from streetphys_core.analysis.timeline import Change, additive
from streetphys_core.cards import SplitKind
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.response.options import SplitChoice, TrainingOptions
from streetphys_core.walk import Mask

BLOCK_S = 5

ASIDE_SHARE, PAPER_HELD_OUT_SHARE = 0.2, 0.05
# A split that the user did not ask for must leave this share of the known seconds to learn from.
LEAST_TRAINING_SHARE = 0.25
STRICTEST_FIRST: tuple[SplitKind, ...] = ("walker and route", "walker", "route", "walk", "time")
_NEEDS = {
    "walker": "at least two walkers, but these walks have one",
    "route": "at least two routes, but these walks take the same route or lack route labels and positions",
    "paper": "at least three walks",
}


@dataclass(frozen=True, eq=False)
class Series:
    """One walk: gapless (seconds, inputs), and a target that is NaN wherever it or an input was missing."""

    name: str
    walker: int
    route: int
    inputs: Floats
    target: Floats
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The walk itself, whose labels and positions tell which seconds are independent."""

    def only(self, rows: slice) -> Self:
        """The same walk with its target hidden outside `rows`."""
        target = np.full_like(self.target, np.nan)
        target[rows] = self.target[rows]
        return replace(self, target=target)


@dataclass(frozen=True)
class Split:
    by: SplitKind
    training: Sequence[Series]
    validation: Sequence[Series]
    """Empty in response mode, where the network learns from a fit and cannot learn the walks' noise."""
    held_out: Sequence[Series]


def targets_of(series: Sequence[Series]) -> Floats:
    return np.concatenate([walk.target for walk in series])


def winsorised(values: Floats, percent: float) -> Floats:
    return np.asarray(values.clip(*np.nanpercentile(values, [percent, 100 - percent])))


def walker_of_rows(series: Sequence[Series]) -> NDArray[np.intp]:
    return np.repeat([walk.walker for walk in series], [len(walk.target) for walk in series])


def walker_means(values: Floats, walker: NDArray[np.intp]) -> Floats:
    """For each row, the mean of its walker's rows."""
    return np.asarray(pd.DataFrame(values).groupby(walker).transform("mean")).reshape(values.shape)


def departures(series: Sequence[Series], change: Change) -> Floats:
    """The target about each walker's own mean, on the scale where effects add up."""
    target = additive(targets_of(series), change)
    return target - walker_means(target, walker_of_rows(series))


def without_extremes(series: Sequence[Series], change: Change, percent: float) -> list[Series]:
    """The walks with their `departures` winsorised."""
    target, away = targets_of(series), departures(series, change)
    excess = away - winsorised(away, percent)
    clipped = target / np.exp(excess) if change == "ratio" else target - excess
    each = np.split(clipped, np.cumsum([len(walk.target) for walk in series])[:-1])
    return [replace(walk, target=values) for walk, values in zip(series, each, strict=True)]


def split_walks(series: Sequence[Series], options: TrainingOptions) -> Split:
    """Both modes hold out the same walks. Validation walks are set apart as strictly as the rest allow."""
    rng = np.random.default_rng(options.seed)
    by, rest, held_out = _hold_out(series, options.split, rng)
    if options.mode == "response":
        return Split(by, rest, [], held_out)
    if by == "paper":
        aside = _draw(range(len(rest)), round(len(series) * ASIDE_SHARE), rng)
        return Split(by, list(compress(rest, ~aside)), list(compress(rest, aside)), held_out)
    _, training, validation = _strictest(rest, (by, *STRICTEST_FIRST), rng)
    return Split(by, training, validation, held_out)


_Sides = tuple[SplitKind, list[Series], list[Series]]


def _hold_out(series: Sequence[Series], choice: SplitChoice, rng: np.random.Generator) -> _Sides:
    if choice == "auto":
        return _strictest(series, STRICTEST_FIRST, rng)
    rest, aside = _set_aside(series, choice, rng)
    if len(rest) < (2 if choice == "paper" else 1):
        raise InputError(f"The {choice} split needs {_NEEDS[choice]}. Add walks or choose the auto split.")
    return choice, rest, aside


def _strictest(series: Sequence[Series], kinds: Sequence[SplitKind], rng: np.random.Generator) -> _Sides:
    for kind in kinds:
        rest, aside = _set_aside(series, kind, rng)
        if _seconds(rest) >= LEAST_TRAINING_SHARE * _seconds(series):
            break
    return kind, rest, aside


def _set_aside(
    series: Sequence[Series], by: SplitKind, rng: np.random.Generator
) -> tuple[list[Series], list[Series]]:
    """What is left to learn from, which may be nothing, and what is set aside."""
    if by == "time":
        cuts = [(walk, _start_of_last_fifth(walk)) for walk in series]
        return [w.only(slice(cut)) for w, cut in cuts], [w.only(slice(cut, None)) for w, cut in cuts]
    walker, route = np.array([(walk.walker, walk.route) for walk in series]).T
    groups = walker if by == "walker" else route if "route" in by else np.arange(len(series))
    aside = _draw(
        groups, round(len(set(groups)) * (PAPER_HELD_OUT_SHARE if by == "paper" else ASIDE_SHARE)), rng
    )
    rest = ~aside
    if by == "walker and route":
        # Walkers who took only the held-out routes cost nothing. Any other takes walks out of training.
        theirs = ~np.isin(walker, walker[rest])
        wanted = max(1, round(len(set(walker)) * ASIDE_SHARE)) - len(set(walker[theirs]))
        if wanted > 0 and len(others := walker[aside & ~theirs]):
            theirs |= np.isin(walker, others[_draw(others, wanted, rng)])
        rest, aside = rest & ~theirs, aside & theirs
    return list(compress(series, rest)), list(compress(series, aside))


def _start_of_last_fifth(walk: Series) -> int:
    known = np.flatnonzero(np.isfinite(walk.target))
    return int(known[int(len(known) * (1 - ASIDE_SHARE))])


def _draw(groups: ArrayLike, count: int, rng: np.random.Generator) -> Mask:
    """The members of `count` random groups, and of at least one."""
    return np.isin(groups, rng.permutation(np.unique(groups))[: max(1, count)])


def _seconds(series: Sequence[Series]) -> int:
    return sum(int(np.isfinite(walk.target).sum()) for walk in series)
