"""A city's scores by street and by hexagon, each with its interval."""

import geopandas as gpd
import numpy as np
import shapely

from streetphys_core.city.data import City, StreetScores
from streetphys_core.city.intervals import with_intervals
from streetphys_core.geo import WGS84, LocalPlane


def street_table(city: City, scored: StreetScores) -> gpd.GeoDataFrame:
    """Every street with its count, its means and the columns of `with_intervals`."""
    joined = np.flatnonzero(scored.street_of_point >= 0)
    return with_intervals(scored.streets, city, joined, scored.street_of_point[joined])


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
    table = gpd.GeoDataFrame(means.reset_index(drop=True), geometry=shapes, crs=WGS84)
    return with_intervals(table, city, np.arange(len(points)), groups.ngroup().to_numpy())
