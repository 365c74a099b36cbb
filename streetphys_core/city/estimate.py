"""Scored points for a city with no photos: shares estimated from the map, and scores from the shares."""

from collections.abc import Callable

import geopandas as gpd
import pandas as pd
import shapely

from streetphys_core.city.sampling import sample_points
from streetphys_core.errors import InputError
from streetphys_core.perception.from_shares import load_share_scorer
from streetphys_core.places.exposure import estimate_shares
from streetphys_core.places.surroundings import TILE_M, positions, tiles, within
from streetphys_core.readers.osm import Extract

SPACINGS_M = (25.0, 50.0, 100.0)
MAX_POINTS = 50_000
MAX_AREA_KM2 = 60


def estimated_points(
    streets: gpd.GeoDataFrame, extract: Extract, *, progress: Callable[[int, int], None] | None = None
) -> pd.DataFrame:
    """`lat`, `lon`, the four shares and the six scores, at points along every street that is on the map.

    The points are as close together as MAX_POINTS allows. `progress` gets the points done and in all.
    """
    points = _standpoints(streets, extract)
    shares = estimate_shares(points, extract, progress=progress)
    scored = pd.concat([points, shares, load_share_scorer()(shares)], axis=1).dropna(ignore_index=True)
    if scored.empty:
        raise InputError("None of these streets lies on the map. Use an extract that covers them.")
    return scored


def _standpoints(streets: gpd.GeoDataFrame, extract: Extract) -> pd.DataFrame:
    streets = streets[streets.intersects(shapely.box(*extract.bounds))]
    for spacing_m in SPACINGS_M:
        points = sample_points(streets, spacing_m=spacing_m)[["lat", "lon"]].drop_duplicates()
        points = points[within(extract.bounds, *positions(points))]
        if len(points) <= MAX_POINTS:
            break
    else:
        raise InputError(
            f"These streets need {len(points):,} points, even {spacing_m:.0f} m apart, and an estimate from "
            f"the map takes at most {MAX_POINTS:,}. Use the streets of one district."
        )
    area_km2 = sum(1 for _ in tiles(*positions(points))) * (TILE_M / 1000) ** 2
    if area_km2 > MAX_AREA_KM2:
        raise InputError(
            f"These streets spread over {area_km2:,.0f} km², and an estimate from the map takes at most "
            f"{MAX_AREA_KM2}. Use the streets of one district."
        )
    return points
