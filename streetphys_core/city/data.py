"""What is known about a city, its fused score (paper B, equations 17 to 19), and its scores on a map.

Every table is in WGS 84, with a RangeIndex.
"""

from dataclasses import dataclass

import geopandas as gpd
import jenkspy
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from streetphys_core.errors import InputError
from streetphys_core.notebook import tables_html
from streetphys_core.perception.from_shares import load_share_scorer
from streetphys_core.perception.scorer import UNCHECKED, UNPROVEN, caveat_in
from streetphys_core.quantities import CRITERIA, ERROR, may_be_score, quantity
from streetphys_core.walk import has_values

JOIN_WITHIN_M = 30.0
FUSED = "fused"
ASSUMED_ERROR = 1.0
"""In points, for a photo whose scorer did not state its own error."""

_ROUNDING = 1e-9

_BREAK_SAMPLE = 1500


@dataclass(frozen=True, eq=False)
class City:
    points: pd.DataFrame
    """`lat`, `lon`, criteria from 0 to 10, and any of `<criterion>_error`, shares, elements and `file`."""
    streets: gpd.GeoDataFrame
    """Lines with `name`, which may be missing, and any columns of the user's own."""
    pois: pd.DataFrame | None = None
    """`lat`, `lon` and `category`."""
    districts: gpd.GeoDataFrame | None = None
    """Polygons with `name`, and any columns of the user's own."""
    prices: pd.DataFrame | None = None
    """`price`, with `district` (a district's name) or, for single sales, `lat` and `lon`."""
    label: str = ""
    """Where the scores come from, in the few words that every view and export carries."""
    from_map: bool = False
    """Whether the scores are only estimated from the map, by way of the shares."""
    simulated_prices: bool = False

    @property
    def criteria(self) -> list[str]:
        return criteria_of(self.points)

    @property
    def scores(self) -> list[str]:
        """The criteria, then the fused score if any of paper B's six is among them."""
        criteria = self.criteria
        return [*criteria, FUSED] if set(criteria) & set(CRITERIA) else criteria

    @property
    def errors(self) -> dict[str, float]:
        """How far one point's score lies from people's, as a root mean square; 0 if that is not known."""

        def error(name: str) -> float:
            if self.from_map and name in CRITERIA:
                return load_share_scorer().card.held_out[name].rmse
            if has_values(self.points, name + ERROR):
                return float(np.sqrt(self.points[name + ERROR].pow(2).mean()))
            return ASSUMED_ERROR if "model_label" in self.points else 0.0

        return {name: error(name) for name in self.criteria}

    @property
    def price_column(self) -> str:
        """What the user's file calls the prices that were taken from it, if they came from a file."""
        return "" if self.prices is None else str(self.prices.attrs.get("price", ""))

    def caveat(self, criterion: str) -> str:
        """What the label holds against one score: UNPROVEN, UNCHECKED or nothing."""
        names = set(self.criteria) & set(CRITERIA) if criterion == FUSED else {criterion}
        found = {caveat_in(self.label, name) for name in names}
        return next((caveat for caveat in (UNPROVEN, UNCHECKED) if caveat in found), "")

    def tells_apart(self, criterion: str) -> bool:
        """Whether any difference in this score can be trusted."""
        return not self.from_map and self.caveat(criterion) != UNPROVEN

    @property
    def caption(self) -> str:
        return f"{self.label} (simulated prices)" if self.simulated_prices else self.label

    def _repr_html_(self) -> str:
        return tables_html(
            {name: part for name, part in vars(self).items() if isinstance(part, pd.DataFrame)}, self.caption
        )


@dataclass(frozen=True, eq=False)
class StreetScores:
    streets: gpd.GeoDataFrame
    """Every street, with `n` and the mean of each criterion, share and element; NaN where `n` is 0."""
    street_of_point: NDArray[np.int64]
    """-1 for a point that is near no street."""

    @property
    def left_over(self) -> int:
        return int((self.street_of_point < 0).sum())


def criteria_of(points: pd.DataFrame) -> list[str]:
    """Those of paper B's six that have values, then any other column of scores from 0 to 10."""
    numbers = [name for name, kind in points.dtypes.items() if kind.kind in "iuf" and name not in CRITERIA]
    others = [
        name for name in numbers if may_be_score(str(name)) and points[name].dropna().between(0, 10).all()
    ]
    return [name for name in (*CRITERIA, *others) if has_values(points, name)]


def fusion_weights(scores: pd.DataFrame) -> pd.Series:
    """A weight for each of the six that is present: its correlations with all, itself included, summed.

    The weights sum to 1 and none is negative. A criterion that runs against the others gets 0, since a
    negative weight would reward a place for being worse at it.
    """
    criteria = [name for name in CRITERIA if has_values(scores, name)]
    if not criteria:
        raise InputError(f"There are no scores to fuse. Add points with any of {', '.join(CRITERIA)}.")
    correlations = higher_is_better(scores[criteria]).corr().fillna(0.0).to_numpy(copy=True)
    np.fill_diagonal(correlations, 1.0)
    sums = correlations.sum(axis=1)
    sums[sums < _ROUNDING] = 0.0
    if not sums.any():  # The criteria cancel exactly, so none has a better claim than another.
        sums[:] = 1.0
    return pd.Series(sums / sums.sum(), index=criteria, name="weight")


def fused_score(scores: pd.DataFrame, weights: pd.Series) -> pd.Series:
    """The weighted mean of each row, 0 to 10; NaN where a criterion that has weight is missing."""
    used = weights[weights > 0]
    fused = higher_is_better(scores.reindex(columns=used.index)).mul(used).sum(axis=1, skipna=False)
    return fused.clip(0, 10).rename(FUSED)


def is_reversed(criterion: str) -> bool:
    """Whether the criterion enters the fused score as 10 minus itself."""
    return quantity(criterion).better < 0


def natural_breaks(values: ArrayLike, classes: int = 4) -> list[float]:
    """Jenks's class edges, lowest and highest included. Many values are thinned to even quantiles first."""
    known = pd.Series(values, dtype=float).dropna().to_numpy()
    if len(known) > _BREAK_SAMPLE:
        known = np.quantile(known, np.linspace(0, 1, _BREAK_SAMPLE))
    if (distinct := len(np.unique(known))) < 2:
        return [float(known[0])] * 2 if distinct else [0.0, 10.0]
    return [float(edge) for edge in jenkspy.jenks_breaks(known, n_classes=min(classes, distinct))]


def higher_is_better(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(**{name: 10 - scores[name] for name in scores if is_reversed(name)}).astype(float)
