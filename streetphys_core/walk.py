"""The walk table: one row a second, with its columns, units and sources.

A walk is a DataFrame with a RangeIndex, in which `t` equals the index. A gap is a row of NaN, never a
missing row. `time` (UTC), `lat`, `lon` and `distance` may be absent. Functions return new tables.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import CIRCUMSTANCES, EFFORT, INPUTS, SHARES, quantity

Mask = NDArray[np.bool_]

AXES = ("time", "t", "distance", "lat", "lon")
LABELS = ("walker", "route")
FILE_NAME = "file_name"
"""The column that tells a study's walks apart where they have no `walker`."""
DEFAULT_PACE_M_S = 1.35
MAX_WALK_S = 48 * 3600


class Source(StrEnum):
    """Where a value came from. Estimated is from the map; assumed is a default or the user's own entry."""

    MEASURED = "measured"
    ESTIMATED = "estimated"
    ASSUMED = "assumed"
    SIMULATED = "simulated"


def value_columns(walk: pd.DataFrame) -> list[str]:
    """The numeric columns that can be an input or a target."""
    others = {*AXES, *LABELS, *map(error_column, INPUTS)}
    kinds = zip(walk.columns.tolist(), walk.dtypes, strict=True)
    return [name for name, kind in kinds if kind.kind in "iufcm" and name not in others]


def has_values(walk: pd.DataFrame, column: str) -> bool:
    return column in walk and not pd.isna(walk[column].array).all()


def recorded_columns(walk: pd.DataFrame) -> list[str]:
    """The columns with values that are not known circumstances: physiology, and the user's own."""
    return [name for name in value_columns(walk) if name not in CIRCUMSTANCES and has_values(walk, name)]


def columns_in(walks: Sequence[pd.DataFrame]) -> list[str]:
    """The numeric columns that any of the walks has values for."""
    found: list[str] = []
    for walk in walks:
        found += [name for name in value_columns(walk) if name not in found and has_values(walk, name)]
    return found


def usual_factors(walks: Sequence[pd.DataFrame]) -> list[str]:
    """The standard inputs that vary within some walk, other than by assumption."""
    return [name for name in INPUTS if any(pd.Series(evidence(walk, name)).nunique() > 1 for walk in walks)]


def source_column(column: str) -> str:
    return f"{column}_source"


def error_column(column: str) -> str:
    return f"{column}_error"


def sources(walk: pd.DataFrame, column: str) -> pd.Series:
    """The source of each row's value: measured unless the table says otherwise, and NaN in a gap."""
    stated = walk.get(source_column(column), pd.Series(np.nan, walk.index)).astype("str")
    return stated.fillna(Source.MEASURED.value).where(walk[column].notna())


def assumed_rows(walk: pd.DataFrame, column: str) -> Mask:
    return rows_from(walk, column, Source.ASSUMED)


def rows_from(walk: pd.DataFrame, column: str, source: Source) -> Mask:
    """Where the table states that source for a column."""
    stated = walk.get(source_column(column))
    if stated is None or source.value not in set(stated.array.unique()):
        return np.zeros(len(walk), dtype=bool)
    return np.asarray((stated == source.value).to_numpy(bool, na_value=False))


def evidence(walk: pd.DataFrame, column: str) -> Floats:
    """The values that a statistic may use: NaN where one is assumed or missing."""
    if column not in walk:
        return np.full(len(walk), np.nan)
    values = walk[column].to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values) & ~assumed_rows(walk, column), values, np.nan)


def has_evidence(walks: Sequence[pd.DataFrame], column: str) -> bool:
    return any(np.isfinite(evidence(walk, column)).any() for walk in walks)


def without_assumed(walks: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """The walks with a gap in place of each assumed value, since nobody observed it."""
    return [
        walk.assign(
            **{name: evidence(walk, name) for name in value_columns(walk) if assumed_rows(walk, name).any()}
        )
        for walk in walks
    ]


def observed_columns(walk: pd.DataFrame) -> list[str]:
    """What a walk has that is not assumed, beyond the speed and height that any GPS gives."""
    return [name for name in columns_in(without_assumed([walk])) if name not in (*EFFORT, "elevation")]


def refuse_assumed(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> None:
    """Stop at columns whose values are all assumed, which would otherwise be called missing."""
    if assumed := [name for name in columns if source_of(walks, [name]) == Source.ASSUMED]:
        raise InputError(
            f"These walks have only assumed values for {', '.join(assumed)}, and those are no evidence. "
            "Record them, estimate them from a map, or choose other columns."
        )


def source_of(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> str:
    """The sources of these columns in these walks, such as "measured and simulated"."""
    found: set[object] = set()
    for walk in walks:
        for column in (name for name in columns if name in walk):
            known = pd.notna(walk[column].to_numpy())
            if source_column(column) in walk:
                stated = walk[source_column(column)].array
                found.update((stated if known.all() else stated[known]).unique())
            elif known.any():
                found.add(None)
    words = {name if isinstance(name, str) else Source.MEASURED.value for name in found}
    return " and ".join(source.value for source in Source if source.value in words)


def evidence_source(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> str:
    """`source_of` the values that a statistic may use."""
    return " and ".join(word for word in source_of(walks, columns).split(" and ") if word != Source.ASSUMED)


def source_notes(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> list[str]:
    """Which of these columns are estimated, and which are left out as assumed, and in how many walks."""
    found = {name: [source_of([walk], [name]) for walk in walks] for name in columns}
    notes = []
    for source, lead in (
        (Source.ESTIMATED, "Estimated, not measured"),
        (Source.ASSUMED, "Assumed, so left out"),
    ):
        names_by_count: dict[int, list[str]] = {}
        for name, origins in found.items():
            if count := sum(source in origin for origin in origins):
                names_by_count.setdefault(count, []).append(quantity(name).label.lower())
        parts = [
            f"{', '.join(names)} in {count} of {len(walks)} walks" for count, names in names_by_count.items()
        ]
        if parts:
            notes.append(f"{lead}: {'; '.join(parts)}.")
    return notes


def any_simulated(walks: Sequence[pd.DataFrame], columns: Sequence[str]) -> bool:
    return Source.SIMULATED.value in source_of(walks, columns)


def label_of(walk: pd.DataFrame, label: str) -> str:
    """A walk's `walker` or `route`; empty if it has none."""
    known = np.flatnonzero(pd.notna(walk[label].array) if label in walk else [])
    return str(walk[label].iloc[known[0]]) if len(known) else ""


def walker_name(walk: pd.DataFrame) -> str:
    """A walk's `walker`, or else the file that it came from; empty if it has neither."""
    return label_of(walk, "walker") or label_of(walk, FILE_NAME)


def with_values(
    walk: pd.DataFrame, column: str, values: ArrayLike, source: Source, *, rows: Mask | None = None
) -> pd.DataFrame:
    """Put `values` (one, or one per row of the walk) into `rows` of a column, and record their source."""
    chosen = np.ones(len(walk), dtype=bool) if rows is None else rows
    walk = walk if column in walk else walk.assign(**{column: np.nan})
    merged = np.where(chosen, np.asarray(values, dtype=float), walk[column].to_numpy(float))
    origin = sources(walk, column).mask(chosen, source.value).where(np.isfinite(merged))
    return walk.assign(**{column: merged, source_column(column): origin})


def with_share(walk: pd.DataFrame, share: str, values: ArrayLike) -> pd.DataFrame:
    """Set one share of the view; all else in view shrinks or grows in proportion to make room."""
    old = walk[share].to_numpy(float)
    new = np.clip(np.asarray(values, dtype=float), 0, 1)
    room = room_left(old, new)
    others = {name: walk[name].to_numpy(float) * room for name in SHARES if name != share and name in walk}
    return walk.assign(**others, **{share: new})


def room_left(old: Floats, new: Floats) -> Floats:
    """What the other shares are multiplied by when one share goes from `old` to `new`."""
    return np.asarray(np.divide(1 - new, 1 - old, out=np.ones(new.shape), where=(old < 1) & np.isfinite(new)))


def runs(mask: ArrayLike) -> list[tuple[int, int]]:
    """The start and the exclusive end of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(np.asarray(mask, dtype=bool), prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def metres(walk: pd.DataFrame) -> Floats:
    """Metres from the start for every row; a gap stays at the last known place."""
    along = walk["distance"].to_numpy(float) if "distance" in walk else np.array([np.nan])
    if np.isnan(along).all():
        raise InputError("This walk has no positions, so it has no metres. Give the stretch in seconds.")
    return np.asarray(np.maximum.accumulate(np.nan_to_num(along)))


def row_metres(walk: pd.DataFrame) -> Floats:
    """The metres walked from each row to the next; all 0 for a walk with no positions."""
    along = metres(walk) if has_values(walk, "distance") else np.zeros(len(walk))
    return np.diff(along, append=along[-1])


@dataclass(frozen=True)
class Stretch:
    """A part of a walk, in metres or seconds from its start. It includes `start` and excludes `end`."""

    start: float = 0.0
    end: float = np.inf
    unit: Literal["m", "s"] = "m"

    def __post_init__(self) -> None:
        if not self.start < self.end:
            raise InputError(
                f"A stretch must end after it starts, but this one runs from {self.start:g} "
                f"to {self.end:g} {self.unit}. Swap or correct its ends."
            )

    @property
    def axis(self) -> str:
        return "distance" if self.unit == "m" else "t"

    def rows(self, walk: pd.DataFrame) -> Mask:
        along = metres(walk) if self.unit == "m" else walk["t"].to_numpy(float)
        return np.asarray((along >= self.start) & (along < self.end))

    @classmethod
    def of_rows(cls, walk: pd.DataFrame, start: int, stop: int) -> Self:
        """The stretch in whole metres that covers the rows from `start` up to `stop`."""
        along = metres(walk)
        return cls(float(np.floor(along[start])), float(np.floor(along[stop - 1]) + 1))

    @classmethod
    def parse(cls, typed: str) -> Self:
        """Metres as a user types them, such as 100-250."""
        found = re.fullmatch(r"\s*(\d+(?:\.\d\d?)?)\s*m?\s*(?:[-–:]|to)\s*(\d+(?:\.\d\d?)?)\s*m?\s*", typed)
        if found is None:
            raise InputError(f"'{typed}' is not a stretch. Write metres from the start, such as 100-250.")
        return cls(float(found[1]), float(found[2]))

    def flipped(self, length: float) -> Self:
        """The same stretch, measured from the other end of a route of this length."""
        last = float(np.floor(length) + 1)
        return type(self)(last - min(self.end, last), last - min(self.start, last - 1), self.unit)

    def __str__(self) -> str:
        if self.end == np.inf:
            return f"{self.start:,.0f} {self.unit} to the end"
        return f"{self.start:,.0f}–{self.end:,.0f} {self.unit}"
