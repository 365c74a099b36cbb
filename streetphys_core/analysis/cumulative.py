"""The cumulative effect: how a response grows with the time spent so far in one kind of surroundings."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from streetphys_core.analysis.blocks import Walks, independent_blocks
from streetphys_core.analysis.transitions import mean_with_interval
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.walk import evidence, evidence_source, refuse_assumed, runs

STEP_S = 15
LONGEST_S = 300
_SMOOTH_S = 21
"""A median over this long keeps a passing car or one tree from ending a spell."""


def side_names(factor: str) -> tuple[str, str]:
    """What surroundings at or below the threshold are called, and those above it."""
    label = quantity(factor).label
    return quantity(factor).sides or (f"{label} low", f"{label} high")


def usual_threshold(walks: Sequence[pd.DataFrame], factor: str) -> float:
    """The study's median, or the middle of the range if nothing lies above the median."""
    refuse_assumed(walks, [factor])
    values = Walks.of(walks).column(factor)
    if np.isnan(values).all():
        raise InputError(f"None of these walks has {factor}. Choose another factor.")
    low, middle, high = np.nanquantile(values, [0, 0.5, 1])
    return float(middle if middle < high else (low + high) / 2)


def exposure_response(
    walks: Sequence[pd.DataFrame], factor: str, target: str, *, threshold: float | None = None
) -> pd.DataFrame:
    """The change in a target against the time spent in `surroundings` on one side of a threshold.

    A row covers `from_s` to `to_s` of a spell: the `mean` change from the 15 s before it, the 95% interval
    from `low` to `high`, and how many `spells` and `walks` lasted that long.
    """
    refuse_assumed(walks, [factor, target])
    threshold = usual_threshold(walks, factor) if threshold is None else threshold
    blocks, from_s = independent_blocks(walks), np.arange(0, LONGEST_S, STEP_S)
    starts = np.cumsum([0, *map(len, walks)])
    tables = []
    for above, name in enumerate(side_names(factor)):
        spells = {
            first + start: curve
            for first, walk in zip(starts, walks, strict=False)
            for start, curve in _spells(walk, factor, target, threshold, above=bool(above))
        }
        if spells:
            began = np.isin(np.arange(starts[-1]), list(spells))
            table = mean_with_interval(blocks.only(began), np.array(list(spells.values())))
            tables.append(table.assign(surroundings=name, from_s=from_s, to_s=from_s + STEP_S))
    columns = ["surroundings", "from_s", "to_s", "mean", "low", "high", "n", "walks"]
    table = pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)
    table = table[table["n"] > 0].rename(columns={"n": "spells"}).reset_index(drop=True)
    return table.assign(
        factor=factor, threshold=threshold, target=target, source=evidence_source(walks, [factor, target])
    )


def _spells(
    walk: pd.DataFrame, factor: str, target: str, threshold: float, *, above: bool
) -> Iterator[tuple[int, Floats]]:
    """The first second of each spell, and its change in each step that it lasts through."""
    scene = pd.Series(evidence(walk, factor)).rolling(_SMOOTH_S, _SMOOTH_S // 2 + 1, center=True).median()
    level, response = scene.to_numpy(), evidence(walk, target)
    for start, stop in runs(level > threshold if above else level <= threshold):
        # A spell that opens the walk or follows a gap began at an unknown time.
        if start < STEP_S or np.isnan(level[start - 1]) or stop - start < STEP_S:
            continue
        steps = range(start - STEP_S, min(stop, start + LONGEST_S) - STEP_S + 1, STEP_S)
        before, *during = (quantity(target).mean(response[first : first + STEP_S]) for first in steps)
        curve = np.full(LONGEST_S // STEP_S, np.nan)
        curve[: len(during)] = np.subtract(during, before)
        yield start, curve
