"""What is kept of an imported design: its effect along a stretch, and its quantities."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.scenarios.measures import DrawnAs
from streetphys_core.walk import Stretch, metres

Unit = Literal["each", "m", "m²"]


@dataclass(frozen=True)
class Item:
    """How much of one kind of feature a drawing holds."""

    kind: DrawnAs
    amount: float
    unit: Unit

    def __str__(self) -> str:
        if self.unit == "each":
            return f"{self.amount:,.0f} tree{'s' * (self.amount != 1)}"
        return f"{self.amount:,.0f} {self.unit} of {self.kind}"


@dataclass(frozen=True)
class Outline:
    """A feature as maps draw it: one (lon, lat) for a tree, and a line of them for anything else."""

    kind: DrawnAs
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Drawing:
    """Each profile is a change in its column's unit, at even steps from a stretch's start to its end."""

    items: tuple[Item, ...]
    greenery: tuple[float, ...] = ()
    spl: tuple[float, ...] = ()
    outlines: tuple[Outline, ...] = ()

    @property
    def changes(self) -> dict[str, tuple[float, ...]]:
        profiles = {"greenery": self.greenery, "spl": self.spl}
        return {column: profile for column, profile in profiles.items() if any(profile)}

    def along(self, walk: pd.DataFrame, stretch: Stretch) -> dict[str, Floats]:
        """Each change at every row of the walk, when the drawing lies on this stretch of metres."""
        return {
            column: np.interp(metres(walk), np.linspace(stretch.start, stretch.end, len(profile)), profile)
            for column, profile in self.changes.items()
        }

    def flipped(self) -> Self:
        return replace(self, greenery=self.greenery[::-1], spl=self.spl[::-1])
