"""What a map needs to know of a route's geometry. None of it changes when a slider moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.views.pieces import Path, Pieces, paths_of
from streetphys_core.walk import metres

_ARROWS = 8


@dataclass(frozen=True, eq=False)
class RouteShape:
    """A walk that has positions, and the street name at each of its rows where there is a map."""

    walk: pd.DataFrame
    names: pd.Series | None = None

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.of(self.walk)

    @cached_property
    def outline(self) -> list[Path]:
        return paths_of(self.walk)

    @cached_property
    def line(self) -> shapely.MultiLineString:
        return shapely.MultiLineString(self.outline)

    @cached_property
    def length_m(self) -> float:
        return float(metres(self.walk)[-1])

    @cached_property
    def _placed(self) -> Floats:
        return np.asarray(self.walk[["distance", "lon", "lat"]], dtype=float)

    def row_at(self, distance_m: float) -> int:
        """The row with a position that is nearest to a distance along the walk."""
        return int(np.nanargmin(np.abs(self._placed[:, 0] - distance_m) + 0 * self._placed[:, 1]))

    def place_at(self, distance_m: float) -> list[float]:
        return list(self._placed[self.row_at(distance_m), 1:].round(6).tolist())

    def label_at(self, distance_m: float) -> str:
        name = None if self.names is None else self.names.iloc[self.row_at(distance_m)]
        return f"{distance_m:,.0f} m · {name}" if isinstance(name, str) else f"{distance_m:,.0f} m"

    @cached_property
    def piece_labels(self) -> list[str]:
        return [self.label_at(distance) for distance in self.pieces.distance_m]

    @cached_property
    def arrows(self) -> list[tuple[list[float], float]]:
        """Evenly spaced places, each with the compass bearing of travel there."""
        arrows = []
        for at in np.linspace(0, self.length_m, 2 * _ARROWS + 1)[1::2]:
            behind, ahead = self.place_at(at - 5), self.place_at(at + 5)
            arrows.append((self.place_at(at), ELLIPSOID.inv(behind[0], behind[1], ahead[0], ahead[1])[0]))
        return arrows
