"""Scored photos and video frames along a walk."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import LocalPlane
from streetphys_core.walk import SHARES, Source, has_values, sources, with_values

REACH_M = 20.0


def placed_views(views: pd.DataFrame, walk: pd.DataFrame, *, start_s: float = 0) -> pd.DataFrame:
    """The views that have a position. A video with none is played along the walk from `start_s`."""
    if not has_values(views, "lat") and has_values(views, "t"):
        rows = walk.reindex((views["t"] + start_s).round().astype(int), columns=["lat", "lon"])
        views = views.assign(lat=rows["lat"].to_numpy(), lon=rows["lon"].to_numpy())
    return views.dropna(subset="lat").reset_index(drop=True)


def nearest_views(walk: pd.DataFrame, views: pd.DataFrame) -> np.ndarray:
    """For each row of the walk, the row of the nearest placed view within REACH_M, or -1."""
    nearest = np.full(len(walk), -1)
    if has_values(walk, "lat") and len(views):
        plane, placed = LocalPlane.around(walk["lat"], walk["lon"]), walk["lat"].notna().to_numpy()
        tree = KDTree(np.nan_to_num(plane.to_metres(views["lat"], views["lon"]), nan=1e12))
        away_m, found = tree.query(plane.to_metres(walk["lat"], walk["lon"])[placed])
        nearest[placed] = np.where(away_m <= REACH_M, found, -1)
    return nearest


def with_view_shares(walk: pd.DataFrame, views: pd.DataFrame) -> pd.DataFrame:
    """Replace estimated and assumed shares by those of the nearest photo, where one is within reach.

    Several headings at one point are averaged.
    """
    if lacking := [name for name in SHARES if len(views) and views[name].isna().all()]:
        raise InputError(
            f"These images have no class for {lacking[0]}. Use a segmenter or table that has one."
        )
    points = views.groupby(["lat", "lon"], as_index=False)[list(SHARES)].mean().dropna()
    nearest = nearest_views(walk, points)
    if (nearest < 0).all():
        if (nearest_views(walk, points.assign(lat=points["lon"], lon=points["lat"])) >= 0).any():
            raise InputError(
                "The photos lie on this route only with latitude and longitude swapped. Swap them back."
            )
        raise InputError(
            f"No photo lies within {REACH_M:g} m of this route. Check that they have GPS positions along it."
        )
    measured = np.any([sources(walk, name) == Source.MEASURED.value for name in SHARES], axis=0)
    for name in SHARES:
        shares = points[name].to_numpy()[nearest]
        walk = with_values(walk, name, shares, Source.MEASURED, rows=(nearest >= 0) & ~measured)
    return walk
