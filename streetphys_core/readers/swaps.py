"""Evidence that latitude and longitude are swapped. Each test gives the cause, or '' where it is silent."""

import numpy as np
from tzfpy import get_tz

from streetphys_core.geo import Floats, path_distance

_SAMPLE = 50
_NO_STREETS = ("Etc/", "Antarctica/")
"""A country's time zone reaches 22 km out to sea, and so holds its bridges, piers and quays."""
_SOUTHMOST_STREET = -56.0
_STRIDE = 10


def swap_evidence(lat: Floats, lon: Floats) -> str:
    """From the positions alone: they cannot be as written, and can be the other way round."""
    known = np.isfinite(lat) & np.isfinite(lon)
    lat, lon = lat[known], lon[known]
    if not len(lat) or (np.abs(lon) > 90).any() or (np.abs(lat) > 180).any():
        return ""
    if (beyond := np.abs(lat) > 90).any():
        return "has latitudes beyond 90°" if beyond.mean() > 0.1 else ""
    rows = np.linspace(0, len(lat) - 1, min(len(lat), _SAMPLE)).astype(int)
    places = list(zip(lat[rows], lon[rows], strict=True))
    if any(_has_streets(*place) for place in places):
        return ""
    if np.mean([_has_streets(east, north) for north, east in places]) < 0.8:
        return ""
    where = "Antarctica" if lat[0] < _SOUTHMOST_STREET else "the open sea"
    return f"lies in {where} (latitude {lat[0]:.2f}, longitude {lon[0]:.2f})"


def _has_streets(lat: float, lon: float) -> bool:
    return lat > _SOUTHMOST_STREET and not str(get_tz(lon, lat)).startswith(_NO_STREETS)


def zone_evidence(lat: Floats, lon: Floats, timezone: str | None) -> str:
    """From the zone that the user gave: the positions lie in it only the other way round."""
    first = int(np.isfinite(lat).argmax())
    if not timezone or not abs(lon[first]) <= 90:
        return ""
    here, there = get_tz(lon[first], lat[first]), get_tz(lat[first], lon[first])
    return f"lies in {here}, not in {timezone}" if here != timezone == there and "/" in timezone else ""


def distance_evidence(lat: Floats, lon: Floats, stated_m: Floats) -> str:
    """From a table's own metres: a degree of longitude is shorter away from the equator."""
    rows = np.flatnonzero(np.isfinite(lat + stated_m) & (np.abs(lon) <= 90))[::_STRIDE]
    steps_m = np.diff(stated_m[rows])
    if (moving := steps_m > 5).sum() < 5:
        return ""

    def misfit(north: Floats, east: Floats) -> float:
        measured_m = np.diff(path_distance(north[rows], east[rows]))
        return float(np.median(np.abs(measured_m[moving] / steps_m[moving] - 1)))

    as_written = misfit(lat, lon)
    if as_written > 0.05 and misfit(lon, lat) < min(0.02, as_written / 5):
        return "has distances that fit its positions only the other way round"
    return ""
