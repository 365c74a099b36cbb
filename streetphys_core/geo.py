"""Metres on the ground, and the shifted datums of Chinese maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS, Geod, Proj

Floats = NDArray[np.float64]
Datum = Literal["wgs84", "gcj02", "bd09"]

WGS84 = "EPSG:4326"
ELLIPSOID = Geod(ellps="WGS84")


def path_distance(lat: ArrayLike, lon: ArrayLike) -> Floats:
    """Geodesic metres from the first position; NaN where there is none. A gap counts as a straight line."""
    lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
    known = np.isfinite(lat) & np.isfinite(lon)
    distance = np.full(len(lat), np.nan)
    if known.any():
        distance[known] = np.cumsum([0.0, *ELLIPSOID.line_lengths(lon[known], lat[known])])[: known.sum()]
    return distance


@dataclass(frozen=True)
class LocalPlane:
    """A transverse Mercator plane in metres around one point, true to 0.01% within 90 km of it."""

    lat: float
    lon: float

    @classmethod
    def around(cls, lat: ArrayLike, lon: ArrayLike) -> Self:
        """The plane centred on these WGS 84 positions, also where they straddle the antimeridian."""
        turn = np.exp(1j * np.radians(np.asarray(lon, dtype=float)))
        middle_lat = np.nanmedian(np.asarray(lat, dtype=float))
        return cls(float(middle_lat), float(np.degrees(np.angle(np.nanmean(turn)))))

    @cached_property
    def _projection(self) -> Proj:
        return Proj(proj="tmerc", lat_0=self.lat, lon_0=self.lon, ellps="WGS84")

    @property
    def crs(self) -> CRS:
        return self._projection.crs

    def to_metres(self, lat: ArrayLike, lon: ArrayLike) -> Floats:
        """An (n, 2) array of metres east and north; NaN where the position is missing."""
        xy = np.column_stack(self._projection(np.asarray(lon, dtype=float), np.asarray(lat, dtype=float)))
        return np.where(np.isfinite(xy), xy, np.nan)

    def to_degrees(self, xy: Floats) -> tuple[Floats, Floats]:
        """Latitudes and longitudes of an (n, 2) array of metres."""
        lon, lat = self._projection(xy[:, 0], xy[:, 1], inverse=True)
        return lat, lon
