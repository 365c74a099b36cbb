"""Many walks of one route as a mean, a spread and a count for each stretch."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.analysis.routes import shared_routes
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, LocalPlane
from streetphys_core.notebook import tables_html
from streetphys_core.quantities import CIRCUMSTANCES, quantity
from streetphys_core.readers.track import along_legs, without_jitter
from streetphys_core.walk import has_values, metres, refuse_assumed, source_of, without_assumed

STRETCH_M = 25.0
_OFF_ROUTE_M = 30.0
_KNOT_M = 15.0
_PROGRESS_M = 40.0
"""How far apart the start and the end count, so that a loop's last seconds are not put at its start."""


@dataclass(frozen=True, eq=False)
class MeanRoute:
    """`stretches` has `start_m`, `end_m`, `mean`, `sd` and `walks`, measured along the walk `reference`."""

    column: str
    reference: pd.DataFrame
    stretches: pd.DataFrame
    source: str
    levelled: bool

    def as_layer(self) -> gpd.GeoDataFrame:
        lonlat, along = self.reference[["lon", "lat"]].to_numpy(), metres(self.reference)
        lines = []
        for start, end in self.stretches[["start_m", "end_m"]].to_numpy():
            points = lonlat[max(np.searchsorted(along, start) - 1, 0) : np.searchsorted(along, end)]
            lines.append(
                shapely.LineString(points) if len(points) > 1 and np.isfinite(points).all() else None
            )
        table = self.stretches.assign(column=self.column, source=self.source, levelled=self.levelled)
        return gpd.GeoDataFrame(table, geometry=lines, crs=WGS84)

    def _repr_html_(self) -> str:
        return tables_html({self.column: self.stretches}, self.source)


def combine_walks(
    walks: Sequence[pd.DataFrame],
    column: str,
    *,
    stretch_m: float = STRETCH_M,
    level: bool | None = None,
    reference: pd.DataFrame | None = None,
) -> MeanRoute:
    """Average a column over walks of one route, in either direction. Each walk counts once in a stretch.

    With `level`, the default for all but the street's own inputs, each walk is first moved to the common
    mean, so that a stretch does not look calm because calm people happened to be measured there.
    Stretches are measured along `reference`, by default their `common_line`. Assumed values take no part.
    """
    usable = _usable(walks, column)
    if not stretch_m >= 1:
        raise InputError(f"A stretch of {stretch_m:g} m is too short. Give 1 m or more.")
    level = column not in CIRCUMSTANCES if level is None else level
    reference = common_line(usable) if reference is None else reference
    count = int(metres(reference)[-1] // stretch_m) + 1
    per_walk = [
        stretch_means(walk[column], along_reference(walk, reference), stretch_m, count) for walk in usable
    ]
    shown = pd.concat(per_walk, axis=1, ignore_index=True)
    if level:
        shown = shown - shown.mean() + shown.mean().mean()
    mean = quantity(column).average(shown, lambda each: pd.DataFrame(each).mean(axis=1))
    start_m = np.arange(count) * stretch_m
    stretches = pd.DataFrame(
        {"start_m": start_m, "end_m": np.minimum(start_m + stretch_m, np.ceil(metres(reference)[-1] + 1e-6))}
    ).assign(mean=np.asarray(mean), sd=shown.std(axis=1).to_numpy(), walks=shown.count(axis=1).to_numpy())
    origin = source_of(usable, [column])
    return MeanRoute(column, reference, stretches, origin, level)


def combine_routes(
    walks: Sequence[pd.DataFrame], column: str, *, stretch_m: float = STRETCH_M
) -> gpd.GeoDataFrame:
    """`combine_walks` for each route among the walks, as one layer with a `route` column."""
    _usable(walks, column)
    layers = [
        combine_walks(members, column, stretch_m=stretch_m).as_layer().assign(route=name)
        for name, members in shared_routes(without_assumed(walks)).items()
        if any(has_values(walk, column) for walk in members)
    ]
    return pd.concat(layers, ignore_index=True)


def stretch_means(values: pd.Series, along_m: np.ndarray, stretch_m: float, count: int) -> pd.Series:
    """One walk's mean in each of `count` stretches, sound by energy; NaN in those that it misses."""
    means = quantity(str(values.name)).average(
        values, lambda each: pd.Series(each).groupby(along_m // stretch_m).mean().reindex(range(count))
    )
    return pd.Series(means)


def common_line(walks: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The walk to measure along: of about the usual length, and with the fewest positions missing.

    If its GPS jitters, it is moved onto the median of all the tracks, in which their slow errors cancel.
    """
    lengths = np.array([metres(walk)[-1] for walk in walks])
    lost = np.array([walk["lat"].isna().mean() for walk in walks])
    walk = walks[int(np.argmin(np.abs(lengths / max(np.median(lengths), 1) - 1) + 5 * lost))]
    if (steady := without_jitter(walk)) is None:
        return walk
    walk = walk.assign(distance=steady)
    if len(walks) < 3:
        return walk
    plane = LocalPlane.around(walk["lat"], walk["lon"])
    passes = [
        pd.DataFrame(plane.to_metres(one["lat"], one["lon"]))
        .groupby(np.round(along_reference(one, walk) / _KNOT_M))
        .mean()
        for one in walks
    ]
    knots = pd.concat(passes).groupby(level=0).median()
    line = (*knots.to_numpy().T, along_legs(knots.to_numpy() @ [1, 1j]))
    east, north, distance = (np.interp(steady / _KNOT_M, knots.index, values) for values in line)
    lat, lon = plane.to_degrees(np.column_stack([east, north]))
    return walk.assign(lat=lat, lon=lon, distance=distance)


def along_reference(walk: pd.DataFrame, reference: pd.DataFrame) -> np.ndarray:
    """Each row's metres along the reference; NaN where it is off the route or has no position."""
    plane = LocalPlane.around(reference["lat"], reference["lon"])

    def places(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        known = table["lat"].notna().to_numpy()
        progress = _PROGRESS_M * metres(table) / max(metres(table)[-1], 1)
        return known, np.column_stack([plane.to_metres(table["lat"], table["lon"]), progress])[known]

    (on_route, route), (known, forward) = places(reference), places(walk)
    tree = KDTree(route)
    backward = forward * [1, 1, -1] + [0, 0, _PROGRESS_M]
    _, nearest = min(
        (tree.query(points) for points in (forward, backward)), key=lambda found: found[0].mean()
    )
    near = np.hypot(*(route[nearest, :2] - forward[:, :2]).T) <= _OFF_ROUTE_M
    along = np.full(len(walk), np.nan)
    along[known] = np.where(near, metres(reference)[on_route][nearest], np.nan)
    return along


def _usable(walks: Sequence[pd.DataFrame], column: str) -> list[pd.DataFrame]:
    refuse_assumed(walks, [column])
    usable = [walk for walk in without_assumed(walks) if has_values(walk, "lat") and has_values(walk, column)]
    if not usable:
        raise InputError(f"None of these walks has both positions and {column}. Choose another column.")
    return usable
