"""Abrupt changes of scene, the response around them, and the sequence units between them (paper A, 3.4.2).

PELT proposes the moments, and a look at either side confirms them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.analysis.blocks import Blocks, Walks, in_one_source
from streetphys_core.analysis.routes import Ids
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.walk import Mask, evidence, has_values, label_of, metres, walker_name

SHORTEST_S = 30
SIDE_S = 30
"""How far to either side of a change the scene is compared."""

_NOISE_MULTIPLE = 3.0
_ABRUPT_SHARE = 0.6
"""Of a change, this much must lie in the nearest third of each side. A steady drift has a third there."""
_LONGEST_GAP_S = 5
_PART_S = 1200
"""PELT is quadratic on a uniform street, so it sees a long walk a part at a time."""

OFFSETS_S = np.arange(-SIDE_S, 91)
"""Seconds from the transition: long enough for paper A's slowest lag and the 60 s RMSSD window."""

_COLUMNS = ["factor", "direction", "target", "offset_s", "mean", "low", "high", "transitions", "walks"]

Marks = Mapping[int, str]
"""The first second of each new scene, with its name; with none, it is named after the change."""

_Values = Mapping[str, Floats]
"""A walk's `evidence`, by column."""

_LEADING = {"t": int, "name": str, "factor": str, "direction": str} | dict.fromkeys(
    ("before", "after", "change"), float
)


@dataclass(frozen=True, eq=False)
class StudyTransitions:
    """`transitions` and `units` start with `walk` (from 1), `walker` and `route`. All end with `source`."""

    transitions: pd.DataFrame
    units: pd.DataFrame
    responses: pd.DataFrame
    """As `like_responses` gives it."""


def find_transitions(
    walk: pd.DataFrame, factors: Sequence[str], *, sensitivity: float = 1.0, shortest_s: int = SHORTEST_S
) -> pd.DataFrame:
    """Abrupt changes of scene, as `describe_transitions` lists them.

    A `sensitivity` of 2 finds changes of half the size. No sequence unit is under `shortest_s`.
    """
    times = change_times(walk, factors, sensitivity=sensitivity, shortest_s=shortest_s)
    return describe_transitions(walk, factors, dict.fromkeys(times, ""))


def study_transitions(
    walks: Sequence[pd.DataFrame],
    factors: Sequence[str],
    targets: Sequence[str],
    *,
    marks: Sequence[Marks] | None = None,
) -> StudyTransitions:
    """Every walk's transitions and sequence units, and each kind's response. `marks` replace detection."""
    if not walks:
        raise InputError("There are no walks to look for transitions in. Add at least one.")
    walks, columns = Walks.of(walks), [*factors, *targets]
    scenes, wholes = (_by_walk(walks, names) for names in (factors, columns))
    if marks is None:
        marks = [
            dict.fromkeys(_change_times(len(walk), own), "") for walk, own in zip(walks, scenes, strict=True)
        ]
    labels = pd.DataFrame(
        {"walk": np.arange(1, len(walks) + 1)}
        | {"walker": list(map(walker_name, walks)), "route": [label_of(walk, "route") for walk in walks]}
    )
    origins = np.array(
        [in_one_source(walks.sources(name)[at] for name in columns) for at in range(len(walks))]
    )

    def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
        owner = np.repeat(np.arange(len(walks)), [len(table) for table in tables])
        parts = [labels.iloc[owner].reset_index(drop=True), pd.concat(tables, ignore_index=True)]
        return pd.concat(parts, axis=1).assign(source=origins[owner])

    transitions = joined(list(map(_described, walks, scenes, marks)))
    units = joined(list(map(_units, walks, wholes, map(list, marks))))
    everywhere = " and ".join(sorted({word for origin in origins for word in origin.split(" and ") if word}))
    responses = like_responses(walks, transitions, targets).assign(source=everywhere)
    return StudyTransitions(transitions, units, responses)


def _by_walk(walks: Walks, names: Sequence[str]) -> list[_Values]:
    parts = {name: walks.each(name) for name in names}
    return [{name: own[at] for name, own in parts.items()} for at in range(len(walks))]


def _values(walk: pd.DataFrame, names: Sequence[str]) -> _Values:
    return {name: evidence(walk, name) for name in names}


def change_times(
    walk: pd.DataFrame, factors: Sequence[str], *, sensitivity: float = 1.0, shortest_s: int = SHORTEST_S
) -> list[int]:
    """The first second of each new scene. Of changes closer than `shortest_s`, the strongest stands."""
    if not (0.1 <= sensitivity <= 10 and shortest_s >= 6):
        raise InputError(
            f"A sensitivity of {sensitivity:g} with sequence units of {shortest_s:g} s cannot be used. "
            "Give a sensitivity from 0.1 to 10, and 6 s or more."
        )
    return _change_times(len(walk), _values(walk, factors), sensitivity, int(shortest_s))


def _change_times(
    seconds: int, scene: _Values, sensitivity: float = 1.0, shortest_s: int = SHORTEST_S
) -> list[int]:
    found = [
        change
        for factor, values in scene.items()
        for change in _changes(factor, values, sensitivity, min(shortest_s, SIDE_S))
    ]
    free = np.zeros(seconds + 1, dtype=bool)
    free[shortest_s : max(seconds - shortest_s + 1, 0)] = True
    times = []
    for _, t in sorted(found, reverse=True):
        if free[t]:
            times.append(t)
            free[max(t - shortest_s + 1, 0) : t + shortest_s] = False
    return sorted(times)


def responses_around(walk: pd.DataFrame, target: str, times: ArrayLike) -> Floats:
    """A row for each time: the target at OFFSETS_S, less its mean over the 30 s before. NaN where unknown."""
    padded = np.pad(evidence(walk, target), (SIDE_S, OFFSETS_S[-1]), constant_values=np.nan)
    windows = padded[np.asarray(times, dtype=int)[:, None] + OFFSETS_S + SIDE_S]
    known = np.isfinite(windows[:, :SIDE_S]).sum(axis=1)
    baseline = np.nansum(windows[:, :SIDE_S], axis=1) / np.where(known >= SIDE_S / 3, known, np.nan)
    return np.asarray(windows - baseline[:, None])


def like_responses(
    walks: Sequence[pd.DataFrame], transitions: pd.DataFrame, targets: Sequence[str]
) -> pd.DataFrame:
    """For each `factor`, `direction`, `target` and `offset_s`: the `mean` change, its 95% interval
    from `low` to `high`, and how many `transitions` and `walks` it rests on.

    `transitions` has `walk` (from 1), `t`, `factor` and `direction`.
    """
    events = transitions[transitions["factor"] != ""].sort_values(["walk", "t"])
    if events.empty or not targets:
        return pd.DataFrame(columns=_COLUMNS)
    owner, times = events["walk"].to_numpy() - 1, events["t"].to_numpy()
    starts = np.cumsum([0, *map(len, walks)])
    at_event = np.zeros(starts[-1], dtype=bool)
    at_event[starts[owner] + times] = True
    blocks = Walks.of(walks).blocks.only(at_event)
    each_walk = list(zip(walks, np.split(times, np.searchsorted(owner, range(1, len(walks)))), strict=True))
    curves = np.hstack(
        [np.vstack([responses_around(walk, target, own) for walk, own in each_walk]) for target in targets]
    )
    axes = {"target": np.repeat(targets, len(OFFSETS_S)), "offset_s": np.tile(OFFSETS_S, len(targets))}
    tables = []
    for (factor, direction), rows in events.groupby(["factor", "direction"]).indices.items():
        like = np.isin(np.arange(len(events)), rows)
        table = mean_with_interval(blocks.only(like), curves[like]).rename(columns={"n": "transitions"})
        tables.append(table.assign(factor=factor, direction=direction, **axes))
    return pd.concat(tables, ignore_index=True)[_COLUMNS]


def mean_with_interval(blocks: Blocks, values: Floats) -> pd.DataFrame:
    """A row for each column of `values`: `mean`, `low`, `high`, the count `n` and the number of `walks`."""
    known, width = np.isfinite(values), values.shape[1]
    weights = known.astype(float)
    mean = blocks.jackknife(
        lambda sums: sums[..., :width] / sums[..., width:], np.hstack([values, weights]), weights=weights
    )
    in_walk = np.logical_or.reduceat(known, np.unique(blocks.walk, return_index=True)[1])
    counts = {"n": known.sum(axis=0), "walks": in_walk.sum(axis=0)}
    return pd.DataFrame({"mean": mean.value, "low": mean.low, "high": mean.high} | counts)


def describe_transitions(walk: pd.DataFrame, factors: Sequence[str], marks: Marks) -> pd.DataFrame:
    """For each mark: `t`, `distance`, `name`, the `factor` that changed most, its `direction`, `before`,
    `after` and `change`, then `<factor>_change` for every factor.

    The sides are 30 s long, or end at a neighbouring mark. Where nothing changed, `factor` is empty.
    """
    return _described(walk, _values(walk, factors), marks)


def _described(walk: pd.DataFrame, values: _Values, marks: Marks) -> pd.DataFrame:
    edges, factors = _edges(walk, list(marks)), list(values)
    sides = np.array(
        [
            [
                [
                    quantity(f).mean(v[max(last, t - SIDE_S) : t]),
                    quantity(f).mean(v[t : min(next_, t + SIDE_S)]),
                ]
                for f, v in values.items()
            ]
            for last, t, next_ in zip(edges, edges[1:], edges[2:], strict=False)
        ]
    ).reshape(len(marks), len(factors), 2)
    changes = sides[..., 1] - sides[..., 0]
    least = [(_least_change(f, v) or np.inf) if np.isfinite(v).any() else np.inf for f, v in values.items()]
    rows = []
    for t, levels, sizes in zip(edges[1:], sides, np.nan_to_num(np.abs(changes) / least), strict=False):
        if sizes.max(initial=0) < 1e-6:
            rows.append((t, marks[t] or "No change", "", "", np.nan, np.nan, np.nan))
            continue
        factor, (before, after) = factors[sizes.argmax()], levels[sizes.argmax()]
        direction = "up" if after > before else "down"
        rows.append(
            (t, marks[t] or kind_name(factor, direction), factor, direction, before, after, after - before)
        )
    cells = {
        name: np.array([row[i] for row in rows], kind) for i, (name, kind) in enumerate(_LEADING.items())
    }
    each = {f"{factor}_change": changes[:, index] for index, factor in enumerate(factors)}
    return pd.DataFrame({"t": cells["t"], "distance": _metres(walk)[cells["t"]]} | cells | each)


def kind_name(factor: str, direction: str) -> str:
    return f"{quantity(factor).label} {direction}"


def sequence_units(walk: pd.DataFrame, times: Sequence[int], columns: Sequence[str]) -> pd.DataFrame:
    """The stretches between transitions: `unit` (from 1), `start_s`, `end_s`, `start_m`, `end_m` and each
    column's mean, sound by energy. The end is the next one's first second."""
    return _units(walk, _values(walk, columns), times)


def _units(walk: pd.DataFrame, values: _Values, times: Sequence[int]) -> pd.DataFrame:
    edges = np.array(_edges(walk, times))
    along = _metres(walk)[edges.clip(max=len(walk) - 1)]
    place = {"start_s": edges[:-1], "end_s": edges[1:], "start_m": along[:-1], "end_m": along[1:]}
    means = {name: [quantity(name).mean(v[a:b]) for a, b in pairwise(edges)] for name, v in values.items()}
    return pd.DataFrame({"unit": np.arange(1, len(edges))} | place | means)


def with_mark(marks: Marks, t: int, name: str = "", *, instead_of: int | None = None) -> dict[int, str]:
    """The marks with one more, or with the one at `instead_of` moved or renamed."""
    others = without_mark(marks, instead_of)
    if t in others:
        raise InputError(f"There is already a transition at {t} s. Choose another second.")
    return dict(sorted((others | {t: name}).items()))


def without_mark(marks: Marks, t: int | None) -> dict[int, str]:
    return {second: name for second, name in marks.items() if second != t}


def change_points(values: Floats, *, shortest: int, penalty: float) -> list[int]:
    """Where to cut so that the squared error about the pieces' means, plus `penalty` a cut, is least.

    This is PELT (Killick et al. 2012). The squares of the values add up to the same however they are cut, so
    a piece costs minus its squared sum over its length.
    """
    sums, rows = np.cumsum(np.r_[0, values, np.zeros(shortest)]), np.arange(shortest)
    least, last_cut, oldest = np.r_[0, np.full(len(sums), np.inf)], np.zeros(len(sums), dtype=int), 0
    lengths = rows[:, None] + np.arange(len(sums), 0.0, -1)
    too_short = np.where(lengths[:, -shortest:] < shortest, np.inf, 0)
    # Ends that are less than `shortest` apart cannot build on each other, so they are solved together.
    for first in range(shortest, len(values) + 1, shortest):
        ends, starts = slice(first, first + shortest), slice(oldest, first)
        costs = least[starts] - (sums[ends, None] - sums[starts]) ** 2 / lengths[:, oldest - first :]
        costs[:, -shortest:] += too_short
        best = costs.argmin(axis=1)
        least[ends], last_cut[ends] = costs[rows, best] + penalty, oldest + best
        # A start that is a whole penalty behind can never catch up.
        while costs[0, oldest - first] > least[first]:
            oldest += 1
    cuts = [len(values)]
    while cuts[-1]:
        cuts.append(int(last_cut[cuts[-1]]))
    return cuts[-2:0:-1]


def _changes(factor: str, values: Floats, sensitivity: float, side_s: int) -> Iterator[tuple[float, int]]:
    """The strength and the second of each change in one factor."""
    seconds = np.flatnonzero(np.isfinite(values))
    known = values[seconds]
    if len(known) < 2 * side_s or np.ptp(known) == 0:
        return
    # The margin lets a step of exactly the least change through, whatever its rounding.
    least = 0.99 * _least_change(factor, known) / sensitivity
    threshold = max(least, _NOISE_MULTIPLE * _noise(known, side_s) / sensitivity)
    at, near = np.arange(1, len(known)), side_s // 3
    first, stop = (np.searchsorted(seconds, seconds[at] + offset) for offset in (-side_s, side_s))
    scaled = (known - known.mean()) / threshold
    sums = np.cumsum(np.r_[0, scaled])

    def steps_between(first: Ids, stop: Ids) -> Floats:
        before = (sums[at] - sums[first]) / (at - first).clip(1)
        return np.asarray((sums[stop] - sums[at]) / (stop - at) - before)

    steps = steps_between(first, stop)
    abrupt = np.sign(steps) * steps_between((at - near).clip(0), (at + near).clip(max=len(known)))
    covered = (np.diff(seconds) - 1 <= _LONGEST_GAP_S) & (np.minimum(at - first, stop - at) >= side_s / 3)
    possible = np.r_[False, covered & (abs(steps) >= 1) & (abrupt >= _ABRUPT_SHARE * abs(steps))]
    for cut in _proposals(scaled, possible, side_s):
        before, after = known[first[cut - 1] : cut], known[cut : stop[cut - 1]]
        step = after.mean() - before.mean()
        # A passing lorry moves the mean but not the median.
        lasting = np.median(after) - np.median(before)
        felt = quantity(factor).mean(after) - quantity(factor).mean(before)
        if min(np.sign(step) * lasting, np.sign(step) * felt) >= least / 2:
            yield abs(step) / threshold, int(seconds[cut])


def _least_change(factor: str, values: Floats) -> float:
    """The smallest change that makes another scene; for a user's own column, its standard deviation."""
    return quantity(factor).least_change or float(np.nanstd(values))


def _noise(values: Floats, side_s: int) -> float:
    """The robust standard deviation of the step between two neighbouring sides where nothing happens.

    Taken from sides and not from seconds, it holds for autocorrelated noise too.
    """
    sums = np.cumsum(np.r_[0, values])
    means = (sums[side_s:] - sums[:-side_s]) / side_s
    steps = means[side_s:] - means[:-side_s]
    overall = 1.4826 * np.median(np.abs(steps - np.median(steps)))
    # Where changes crowd, they inflate that figure. Noise cannot much exceed the flicker within a side.
    flicker = 1.4826 * np.median(np.abs(values[side_s // 6 :] - values[: -(side_s // 6)]))
    return float(min(overall, flicker))


def _proposals(scaled: Floats, possible: Mask, side_s: int) -> Iterator[int]:
    """The change points of the mean that are `possible`.

    The penalty is a little under what a step of 1 between two sides gains.
    """
    margin = 4 * side_s
    for start in range(0, len(scaled), _PART_S):
        if len(wanted := start + np.flatnonzero(possible[start : start + _PART_S])):
            first = max(start - margin, 0)
            part = scaled[first : start + _PART_S + margin]
            cuts = change_points(part, shortest=max(side_s // 6, 2), penalty=0.4 * side_s)
            yield from (first + cut for cut in cuts if first + cut in wanted)


def _edges(walk: pd.DataFrame, times: Sequence[int]) -> list[int]:
    if outside := [t for t in times if not 0 < t < len(walk)]:
        raise InputError(
            f"A transition at {outside[0]} s lies outside this walk. Give a second from 1 to {len(walk) - 1}."
        )
    return [0, *sorted(times), len(walk)]


def _metres(walk: pd.DataFrame) -> Floats:
    return metres(walk) if has_values(walk, "distance") else np.full(len(walk), np.nan)
