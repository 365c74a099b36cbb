"""Scores on streets, hexagons or districts, in one form, and the classes that colour them."""

import geopandas as gpd
import jenkspy
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from streetphys_core.city.data import FUSED, City, StreetScores
from streetphys_core.city.fusion import fused_score, fusion_weights
from streetphys_core.geo import WGS84, LocalPlane

_BREAK_SAMPLE = 1500


def street_table(city: City, scored: StreetScores) -> gpd.GeoDataFrame:
    """Every street with its count, its means and its fused score."""
    return _with_fused(scored.streets, city)


def hexagon_table(city: City, *, across_m: float | None = None) -> gpd.GeoDataFrame:
    """The mean of the points in each hexagon that holds any.

    `across_m` is the width between flat sides, by default what gives about 25 across the city.
    """
    points = city.points
    plane = LocalPlane.around(points["lat"], points["lon"])
    xy = plane.to_metres(points["lat"], points["lon"])
    across_m = across_m or max(float(np.ptp(np.percentile(xy, [1, 99], axis=0), axis=0).max()) / 25, 100)
    # Hexagon centres are two rectangular grids, half a cell apart; a point belongs to the nearer centre.
    cell = across_m * np.array([1, np.sqrt(3)])
    even, odd = np.round(xy / cell) * cell, (np.floor(xy / cell) + 0.5) * cell
    centres = np.where((np.hypot(*(xy - even).T) <= np.hypot(*(xy - odd).T))[:, None], even, odd)
    groups = points[city.criteria].groupby([centres[:, 0], centres[:, 1]])
    means = groups.mean().assign(n=groups.size(), name="Hexagon")
    turns = np.radians(np.arange(30, 390, 60))
    corners = np.array(means.index.tolist())[:, None] + across_m / np.sqrt(3) * np.column_stack(
        [np.cos(turns), np.sin(turns)]
    )
    lat, lon = plane.to_degrees(corners.reshape(-1, 2))
    shapes = shapely.polygons(np.column_stack([lon, lat]).reshape(-1, 6, 2))
    return _with_fused(gpd.GeoDataFrame(means.reset_index(drop=True), geometry=shapes, crs=WGS84), city)


def natural_breaks(values: ArrayLike, classes: int = 4) -> list[float]:
    """Jenks's class edges, lowest and highest included. Many values are thinned to even quantiles first."""
    known = pd.Series(values, dtype=float).dropna().to_numpy()
    if len(known) > _BREAK_SAMPLE:
        known = np.quantile(known, np.linspace(0, 1, _BREAK_SAMPLE))
    if (distinct := len(np.unique(known))) < 2:
        return [float(known[0])] * 2 if distinct else [0.0, 10.0]
    return [float(edge) for edge in jenkspy.jenks_breaks(known, n_classes=min(classes, distinct))]


def extremes(
    streets: gpd.GeoDataFrame, criterion: str, *, least_points: int, count: int = 5
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The highest and the lowest streets among those with enough points."""
    enough = streets[streets["n"] >= least_points].dropna(subset=criterion)
    enough = enough.sort_values("n", ascending=False, kind="stable")  # Of equal scores, the surer goes first.
    count = min(count, len(enough) // 2)
    return enough.nlargest(count, criterion), enough.nsmallest(count, criterion)


def _with_fused(table: gpd.GeoDataFrame, city: City) -> gpd.GeoDataFrame:
    weights = fusion_weights(city.points[city.criteria])
    return table.assign(**{FUSED: fused_score(table[city.criteria], weights)})
