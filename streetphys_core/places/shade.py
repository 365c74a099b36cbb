"""How much of the direct sun is kept off the ground by buildings, walls, hedges, woods and crowns.

Shadows are worked out from the shapes themselves, on level ground under a clear sky.
"""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from functools import reduce
from zoneinfo import ZoneInfo

import ephem
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from tzfpy import get_tz

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.scene import Outlines, Screens, Shapes, in_plane, spread
from streetphys_core.places.surroundings import Indices, Tile, covered, once_per_map, positions, tiles
from streetphys_core.places.trees import CROWN_HALF_DEPTH, CROWN_MIDDLE
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Mask

THROUGH_LEAVES = 0.03
THROUGH_BRANCHES = 0.5
"""The shares of the direct sun that pass a crown in leaf, and a bare one."""
_EVERGREEN_BELOW_LAT = 30
_BARE_MONTHS_NORTH = (11, 12, 1, 2, 3)
_BARE_MONTHS_SOUTH = (5, 6, 7, 8, 9)
_WOOD_M = 18
_WIDEST_CROWN_M = 50
_LONGEST_SHADOW_M = 300
_BATCH = 2000
"""Points at a time, which bounds the memory."""


@dataclass(frozen=True)
class Sun:
    toward: complex
    """One metre along the ground toward it: east and north."""
    rise: float
    """The metres that a ray to it climbs in each metre along the ground. Negative at night."""

    @classmethod
    def seen_from(cls, lat: float, lon: float, at: datetime) -> "Sun":
        """`at` has an offset."""
        observer = ephem.Observer()
        observer.lat, observer.lon = np.radians([lat, lon])
        observer.date = at.astimezone(UTC).replace(tzinfo=None)
        sun = ephem.Sun(observer)
        return cls(complex(np.sin(sun.az), np.cos(sun.az)), float(np.tan(sun.alt)))


def midsummer_afternoon(lat: float, lon: float) -> datetime:
    """15:00 by the sun on that hemisphere's longest day. The year is fixed, so that results repeat."""
    return datetime(2025, 6 if lat >= 0 else 12, 21, 15, tzinfo=timezone(timedelta(minutes=round(4 * lon))))


def read_moment(text: str) -> datetime:
    """A date and an hour in ISO 8601, with or without an offset."""
    try:
        if re.search(r"\d[T ]\d", text := text.strip().upper()):
            at = datetime.fromisoformat(re.sub(r"[T ](\d:)", r"T0\1", text))
            if 1900 <= at.year <= 2200:
                return at
    except ValueError:
        pass
    raise InputError(
        f"{text[:40]!r} is not a date with an hour. Write it as 2026-07-15T14:00, which is local time at the "
        "points, or with an offset, as 2026-07-15T14:00+03:00."
    )


def shade(
    points: pd.DataFrame, extract: Extract, at: datetime, *, features: gpd.GeoDataFrame | None = None
) -> pd.Series:
    """For each row's `lat` and `lon`, from 0 in full sun to 1 out of it or at night; NaN off the map.

    A time with no offset is local time at the points. `features` are proposed ones, in WGS 84, with `kind`
    (trees, hedge, planting or barrier), `height_m` and `crown_m`. Planting is too low to give shade.
    """
    casters, found = [_mapped_casters(extract)], np.full(len(points), np.nan)
    if features is not None:
        solids, trees = (
            features[features["kind"].isin(kinds)] for kinds in (["hedge", "barrier"], ["trees"])
        )
        casters.append(_Casters(solids, features.iloc[:0], trees))
    for tile in tiles(*positions(points), rows=covered(points, extract)):
        found[tile.rows] = 1 - _sunlight(casters, tile, at)
    return pd.Series(found, points.index, name="shade")


class _Casters:
    """All that throws a shadow."""

    def __init__(self, solids: gpd.GeoDataFrame, woods: gpd.GeoDataFrame, trees: gpd.GeoDataFrame) -> None:
        thick = shapely.get_dimensions(solids.geometry.to_numpy()) == 2
        self.blocks, self.walls = Outlines(solids[thick]), Outlines(solids[~thick])
        self.woods = Outlines(
            woods.assign(height_m=_WOOD_M, base_m=_WOOD_M * (CROWN_MIDDLE - CROWN_HALF_DEPTH))
        )
        self.trees = Shapes(trees.geometry, trees["height_m"], trees["crown_m"])
        self.tallest_m = max([_WOOD_M, *solids["height_m"], *trees["height_m"]])


@once_per_map
def _mapped_casters(extract: Extract) -> _Casters:
    woods = extract.green[extract.green["kind"] == "wood"]
    return _Casters(pd.concat([extract.buildings, extract.walls]), woods, extract.trees)


def _sunlight(casters: list[_Casters], tile: Tile, at: datetime) -> Floats:
    """The share of the direct sun that reaches each of a tile's points."""
    lat, lon = tile.plane.lat, tile.plane.lon
    local = at if at.tzinfo else at.replace(tzinfo=ZoneInfo(get_tz(lon, lat)))
    sun, light = Sun.seen_from(lat, lon, local), np.zeros(len(tile.xy))
    if sun.rise <= 0:
        return light
    winter = at.month in (_BARE_MONTHS_NORTH if lat > 0 else _BARE_MONTHS_SOUTH)
    through = THROUGH_BRANCHES if winter and abs(lat) > _EVERGREEN_BELOW_LAT else THROUGH_LEAVES
    reach_m = min(max(one.tallest_m for one in casters) / sun.rise + _WIDEST_CROWN_M / 2, _LONGEST_SHADOW_M)
    blocks, walls, woods = (
        reduce(Screens.joined, (one.near(tile, reach_m) for one in outlines))
        for outlines in zip(*((one.blocks, one.walls, one.woods) for one in casters), strict=True)
    )
    trees = (one.trees.within(tile.box(reach_m)) for one in casters)
    trunks, *sizes = map(np.concatenate, zip(*trees, strict=True))
    # Everything is turned so that the sun lies along the real axis.
    trunks = in_plane(trunks, tile.plane) @ [1, 1j] / sun.toward
    for start in range(0, len(light), _BATCH):
        spots = tile.xy[start : start + _BATCH] @ [1, 1j] / sun.toward
        hidden = _behind(spots, blocks, sun, thick=True) | _behind(spots, walls, sun, thick=False)
        crowns = _crowns_crossed(spots, trunks, sizes, sun)
        leafy = np.maximum(crowns, _behind(spots, woods, sun, thick=True))
        light[start : start + _BATCH] = through**leafy * ~hidden
    return light


def _behind(spots: np.ndarray, sides: Screens, sun: Sun, *, thick: bool) -> Mask:
    """Whether each spot's ray to the sun meets a side or, if the sides enclose solids, an underside."""
    start, end = sides.start / sun.toward, sides.end / sun.toward
    spot, side = _abreast(spots.imag, np.minimum(start.imag, end.imag), np.maximum(start.imag, end.imag))
    step, to_start = (end - start)[side], start[side] - spots[spot]
    ray_m = sun.rise * (to_start.real - to_start.imag * step.real / step.imag)
    above_base = ray_m >= sides.base_m[side]
    hidden = np.bincount(spot, above_base & (ray_m < sides.height_m[side]), len(spots)) > 0
    if thick:
        # A ray that rises through an underside goes on to leave that outline once more than it enters it.
        hidden |= np.bincount(spot, above_base * np.sign(step.imag), len(spots)) > 0
    return hidden


def _crowns_crossed(spots: np.ndarray, trunks: np.ndarray, sizes: list[Floats], sun: Sun) -> Indices:
    """How many crowns each spot's ray to the sun passes. The shadow of an ellipsoid is an ellipse."""
    height_m, crown_m = sizes
    middle, across_m = trunks - CROWN_MIDDLE * height_m / sun.rise, crown_m / 2
    along_m = np.hypot(across_m, CROWN_HALF_DEPTH * height_m / sun.rise)
    spot, tree = _abreast(spots.imag, middle.imag - across_m, middle.imag + across_m)
    off = spots[spot] - middle[tree]
    inside = (off.real / along_m[tree]) ** 2 + (off.imag / across_m[tree]) ** 2 < 1
    return np.bincount(spot[inside], minlength=len(spots))


def _abreast(values: Floats, low: Floats, high: Floats) -> tuple[Indices, Indices]:
    """Each value and each range [low, high) that holds it, as two arrays of indices."""
    order = np.argsort(values)
    first, last = np.searchsorted(values[order], [low, high])
    span, place = spread(first, last - first)
    return order[place], span
