"""Metres on the ground, and the shifted datums of Chinese maps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import shapely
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


def on_plane(shapes: np.ndarray, plane: LocalPlane) -> np.ndarray:
    """WGS 84 shapes in a plane's metres."""
    return np.asarray(shapely.transform(shapes, lambda lon_lat: plane.to_metres(*lon_lat.T[::-1])))


def in_degrees(shapes: np.ndarray, plane: LocalPlane) -> np.ndarray:
    """Shapes on a plane, in WGS 84."""
    return np.asarray(shapely.transform(shapes, lambda xy: np.column_stack(plane.to_degrees(xy)[::-1])))


def _gcj02_shift(lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """The degrees that GCJ-02 adds to a WGS 84 position: the published series, on Krasovsky's ellipsoid."""
    x, y = lon - 105, lat - 35

    def waves(along: Floats, *terms: tuple[float, float]) -> Floats:
        return np.asarray(sum(size * np.sin(np.pi * along * rate) for size, rate in terms) * 2 / 3)

    ripple = waves(x, (20, 6), (20, 2))
    north = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple
    north += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    east = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * x * y + 0.1 * np.sqrt(np.abs(x)) + ripple
    east += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    krasovsky = Geod(ellps="krass")
    w = np.sqrt(1 - krasovsky.es * np.sin(np.radians(lat)) ** 2)
    meridian_m, parallel_m = (
        krasovsky.a * (1 - krasovsky.es) / w**3,
        krasovsky.a / w * np.cos(np.radians(lat)),
    )
    # Chinese maps leave the rest of the world where it is.
    inside = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
    return np.degrees(north / meridian_m) * inside, np.degrees(east / parallel_m) * inside


def _bd09_shift(lat: Floats, lon: Floats) -> tuple[Floats, Floats]:
    """The degrees that BD-09 adds to a GCJ-02 position."""
    radius = np.hypot(lon, lat) + 2e-5 * np.sin(np.radians(lat * 3000))
    angle = np.arctan2(lat, lon) + 3e-6 * np.cos(np.radians(lon * 3000))
    return radius * np.sin(angle) + 0.006 - lat, radius * np.cos(angle) + 0.0065 - lon


def to_wgs84(lat: ArrayLike, lon: ArrayLike, datum: Datum) -> tuple[Floats, Floats]:
    """Undo the shift of GCJ-02 (Amap, Tencent) or BD-09 (Baidu), to within a centimetre."""
    shifts = {"wgs84": (), "gcj02": (_gcj02_shift,), "bd09": (_bd09_shift, _gcj02_shift)}[datum]
    lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
    for shift in shifts:
        shifted_lat, shifted_lon = lat, lon
        # The shifts have no closed inverse, but vary so slowly that each round gains two digits.
        for _ in range(5):
            north, east = shift(lat, lon)
            lat, lon = shifted_lat - north, shifted_lon - east
    return lat, lon
