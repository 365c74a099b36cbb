"""What a user knows better than the map: a value on a stretch, or a layer of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import geopandas as gpd
import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.walk import (
    INPUTS,
    SHARES,
    Source,
    Stretch,
    quantity,
    with_share,
    with_values,
)

LayerKind = Literal["spot_db", "noise_map", "trees"]


@dataclass(frozen=True)
class Override:
    """The user's own value for one input on one stretch of today's street."""

    stretch: Stretch
    column: str
    value: float

    def __post_init__(self) -> None:
        if self.column not in INPUTS:
            raise InputError(f"{self.column} is not an input. Choose one of {', '.join(INPUTS)}.")
        meaning = quantity(self.column)
        if not meaning.low <= self.value <= meaning.high:
            raise InputError(
                f"{meaning.label} runs from {meaning.low:g} to {meaning.high:g} "
                f"({meaning.unit or meaning.technical}), but {self.value:g} was given. Correct the value."
            )


@dataclass(frozen=True, eq=False)
class Layer:
    """The user's own map data in WGS 84: `spl` for sound, `height_m` and `crown_m` for trees."""

    kind: LayerKind
    name: str
    features: gpd.GeoDataFrame


def apply_overrides(walk: pd.DataFrame, overrides: Sequence[Override]) -> pd.DataFrame:
    """Set each override's stretch to its value, marked as assumed. Later ones win; gaps stay gaps."""
    for override in overrides:
        rows = override.stretch.rows(walk) & walk[override.column].notna().to_numpy()
        if override.column in SHARES:
            shared = with_share(walk, override.column, np.where(rows, override.value, walk[override.column]))
            for name in SHARES:
                walk = with_values(walk, name, shared[name], Source.ASSUMED, rows=rows)
        else:
            walk = with_values(walk, override.column, override.value, Source.ASSUMED, rows=rows)
    return walk
