"""Latitude and longitude as people write them, and evidence that they are swapped.

Each test for such evidence gives the cause, or '' where it finds none.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from tzfpy import get_tz

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats, path_distance
from streetphys_core.readers.cells import Column, cell_error, filled, match_columns, name_key, unit_of

_SAMPLE = 50
_NO_STREETS = ("Etc/", "Antarctica/")
"""A country's time zone reaches 22 km out to sea, and so holds its bridges, piers and quays."""
_SOUTHMOST_STREET = -56.0
_STRIDE = 10

_LOCATION = Column(
    "location",
    (
        *("lon lat", "lng lat", "long lat", "longitude latitude", "经纬度"),
        *("lat lon", "lat lng", "lat long", "latitude longitude"),
        *("coordinates", "coords", "position", "gps position", "坐标"),
    ),
)
_SIGNS = {
    "lat": {"n": 1.0, "north": 1.0, "s": -1.0, "south": -1.0},
    "lon": {"e": 1.0, "east": 1.0, "w": -1.0, "west": -1.0},
}
_NAMES_A_HEMISPHERE = r"^(?:ns|sn|ew|we|northsouth|eastwest)(?:ind.*|ref)?$|hemi|^(?:gps)?(?:lat|lon|lng)"
_LETTER = "(?:north|south|east|west|[nsew])"
_NUMBER = r"\d+(?:[.,]\d+)?"
_ANGLE = (
    rf"^(?P<before>{_LETTER})?\s*(?P<minus>[-−])?\+?(?P<degrees>{_NUMBER})\s*(?:[°º:]|deg)?"
    rf"(?:\s*(?<=\D)(?P<minutes>{_NUMBER})\s*['′’:]?(?:\s*(?<=\D)(?P<seconds>{_NUMBER})\s*(?:[\"″”]|'')?)?)?"
    rf"\s*(?P<after>{_LETTER})?$"
)
_HALF = r"[NSEW]?\s*[-−+]?\d[\d.°º'′’\"″” deg]*[NSEW]?"
_PAIR = rf"^[(\[]?\s*({_HALF})\s*[,\uff0c;]\s*({_HALF})\s*[)\]]?$"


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


def with_location_parted(
    path: Path, cells: pd.DataFrame, wanted: Sequence[Column], columns: Mapping[str, str] | None
) -> pd.DataFrame:
    """The cells with `lat` and `lon` added, if those are wanted and one column holds both.

    A `location` in mainland China with longitude first is Amap's, and `attrs["datum"]` then says GCJ-02.
    """
    place = [replace(one, required=False) for one in wanted if one.name in ("lat", "lon", "geometry")]
    if len(place) < 2 or match_columns(path, list(cells), place, columns).keys() & {"lat", "lon", "geometry"}:
        return cells
    header = match_columns(path, list(cells), [_LOCATION], columns).get("location")
    if header is None:
        return cells
    written = filled(cells[header]).replace("[]", None)  # Amap's empty value.
    halves = written.str.extract(_PAIR)
    if halves[0].count() <= written.count() / 2:
        return cells  # Such as addresses.
    if (unread := written.notna() & halves[0].isna()).any():
        raise cell_error(path, written, unread, "where a longitude and a latitude belong")
    first, second = halves[0].rename(header), halves[1].rename(header)
    lat, lon = (first, second) if _latitude_first(path, first, second) else (second, first)
    parted = cells.assign(lat=_degrees(path, lat, "lat"), lon=_degrees(path, lon, "lon"))
    if name_key(header) == "location" and lon is first and _in_mainland_china(parted):
        parted.attrs["datum"] = "gcj02"
    return parted


def with_signed_degrees(path: Path, cells: pd.DataFrame, found: Mapping[str, str]) -> pd.DataFrame:
    """The cells with south and west negative. `found` maps our names, such as `left_lat`, to headers."""
    axes = {header: ours[-3:] for ours, header in found.items() if re.fullmatch(r"(\w+_)?(lat|lon)", ours)}
    signed = {}
    for header, axis in axes.items():
        column = cells[header]
        beside = _hemisphere_column(cells, header, axes)
        in_header = re.sub(r"^(?:°|deg(?:rees)?)[\s_]*", "", unit_of(header))
        if beside is not None:
            signed[header] = _degrees(path, column, axis, _stated_signs(path, cells[beside], axis))
        elif _SIGNS[axis].get(in_header) == -1:
            signed[header] = _degrees(path, column, axis, -1.0)
        elif column.dtype.kind not in "iuf" and _has_letters_or_minutes(column.astype("str")):
            signed[header] = _degrees(path, column, axis)
    return cells.assign(**signed) if signed else cells


def _has_streets(lat: float, lon: float) -> bool:
    return lat > _SOUTHMOST_STREET and not str(get_tz(lon, lat)).startswith(_NO_STREETS)


def _latitude_first(path: Path, first: pd.Series, second: pd.Series) -> bool:
    """Amap puts longitude first and Google latitude, both under the name `location`."""
    header = str(first.name)
    if order := re.search(r"(lat).*(?:lon|lng)|(?:lon|lng).*lat", header, re.IGNORECASE):
        return bool(order[1])
    if first.str.contains("[NSEW]").any():
        return bool(first.str.contains("[NS]").any())
    one, other = (_degrees(path, half, "lon").to_numpy() for half in (first, second))
    if swap_evidence(one, other):
        return False
    if swap_evidence(other, one):
        return True
    raise InputError(
        f"{path.name} has positions in column '{header}' that could have either latitude or longitude first. "
        "Name the column 'lat_lon' or 'lon_lat'."
    )


def _degrees(path: Path, cells: pd.Series, axis: str, stated: pd.Series | float = np.nan) -> pd.Series:
    """Signed degrees. `stated` is the sign for cells that have no letter of their own."""
    text = filled(cells)
    degrees = pd.to_numeric(text, errors="coerce").astype(float)
    parts = text[degrees.isna()].str.lower().str.extract(_ANGLE).reindex(text.index)
    whole, minutes, seconds = (
        parts[name].astype("str").str.replace(",", ".").astype(float)
        for name in ("degrees", "minutes", "seconds")
    )
    angle = whole + minutes.fillna(0) / 60 + seconds.fillna(0) / 3600
    degrees = degrees.fillna(angle.mask(parts["minus"].notna(), -angle))
    if (unread := (text.notna() & degrees.isna()) | (minutes > 60) | (seconds > 60)).any():
        raise cell_error(path, cells, unread, "where a number of degrees belongs")
    letters = parts["before"].fillna(parts["after"])
    signs = letters.map(_SIGNS[axis]).astype(float)
    if (crossed := letters.notna() & signs.isna()).any():
        raise cell_error(path, cells, crossed, "so latitude and longitude look swapped")
    signs = signs.fillna(stated)
    if (torn := (degrees < 0) & (signs > 0)).any():
        raise cell_error(path, cells, torn, "which is negative but marked north or east")
    return degrees.mask(signs < 0, -degrees.abs())


def _in_mainland_china(places: pd.DataFrame) -> bool:
    sample = places[["lon", "lat"]].dropna().head(_SAMPLE).clip([-180, -90], [180, 90]).to_numpy()
    return any(get_tz(lon, lat) in ("Asia/Shanghai", "Asia/Urumqi") for lon, lat in sample)


def _hemisphere_column(cells: pd.DataFrame, header: str, axes: Mapping[str, str]) -> str | None:
    """The nearest column of N and S, or of E and W, that is named for it or flanks each coordinate.

    Letters alone are not enough: a column of W may be the way that a camera faced.
    """
    names = list(cells)

    def holds_letters(at: int, axis: str) -> bool:
        if not 0 <= at < len(names) or names[at] in axes or cells[names[at]].dtype.kind in "iufMm":
            return False
        first = cells[names[at]].dropna().iloc[:100].tolist()
        return any(str(cell).strip().lower() in _SIGNS[axis] for cell in first)

    own = names.index(header)
    for side in (1, -1):
        if len(axes) > 1 and all(holds_letters(names.index(one) + side, axes[one]) for one in axes):
            return str(names[own + side])
    named = [
        at
        for at, name in enumerate(names)
        if re.search(_NAMES_A_HEMISPHERE, name_key(name)) and holds_letters(at, axes[header])
    ]
    return str(names[min(named, key=lambda at: abs(at - own - 0.1))]) if named else None


def _stated_signs(path: Path, cells: pd.Series, axis: str) -> pd.Series:
    """Written once, a hemisphere holds for the rows below, as in merged cells."""
    letters = filled(cells)
    signs = letters.str.lower().map(_SIGNS[axis]).astype(float)
    if (unknown := letters.notna() & signs.isna()).any():
        raise cell_error(path, cells, unknown, f"where {'N or S' if axis == 'lat' else 'E or W'} belongs")
    return signs.ffill().bfill()


def _has_letters_or_minutes(cells: pd.Series) -> bool:
    cells = cells[cells.str.contains("[^0-9.-]")]  # Far quicker than the full pattern.
    pattern = rf"(?i)^{_LETTER}\s*\d|\d\W*{_LETTER}$|\d\s*(?:°|º|deg)\s*\d"
    return not cells.empty and bool(cells.str.contains(pattern).any())
