"""The routes in a file of any format that we read: GPX, TCX, FIT, GIS files and tables.

A new format is a row of `_FORMATS`, at the end, and its reader.
"""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from lxml import etree

from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID, Datum, Floats, path_distance
from streetphys_core.readers import files
from streetphys_core.readers.cells import DecimalMark, listing, match_columns, seconds_from_start
from streetphys_core.readers.layers import FEATURE_SUFFIXES, read_features
from streetphys_core.readers.table import TABLE_SUFFIXES, check_datum, read_table, typed_table
from streetphys_core.readers.track import SEGMENT, Track, clock_never_ran
from streetphys_core.readers.walk_table import (
    WALK_COLUMNS,
    Reading,
    checked_points,
    outings,
    table_tracks,
    truer_level,
)
from streetphys_core.walk import has_values

Recording = tuple[str, pd.DataFrame]

_DEGREES_PER_SEMICIRCLE = 180 / 2**31
_FIELDS = [SEGMENT, "lat", "lon", "time", "heart_rate", "elevation"]
_TCX_FIELDS = ("LatitudeDegrees", "LongitudeDegrees", "Time", "Value", "AltitudeMeters")
_FIT_FIELDS = ("position_lat", "position_long", "timestamp", "heart_rate")

TOUCHING_M = 3.0
_SNAPPED_M = 0.05

Chain = tuple[list[str], Floats]

_RESUMED_S, _RESUMED_M = 600, 30

Line = tuple[str, Floats]


def read_tracks(
    path: Path,
    *,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> list[Track]:
    """Every route in a file, longest first, each with a name of its own.

    `columns` maps names in WALK_COLUMNS to a table's own. `timezone` applies to times that state none;
    without it they give `t` alone. `day_first` and `decimal` settle 01/02/2024 and 1.234.
    """
    check_datum(datum)
    read = _FORMATS[files.format_of(path, list(_FORMATS))]
    tracks = read(path, Reading(datum, timezone, day_first, columns or {}, decimal, sheet))
    tracks = [track for track in tracks if len(track.points) > 1 and (track.timed or track.length_m > 0)]
    if not tracks:
        raise InputError(
            f"{path.name} holds no line or track, only single points or areas. Draw the route as a line."
        )
    tracks.sort(key=lambda track: (-track.length_m, -len(track.points)))
    return _named_apart(tracks, files.stem_of(path))


def fit_messages(path: Path, *names: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and fields of each message of these kinds, in order."""
    import fitdecode  # Its table of message types is slow to load.

    content = io.BytesIO(files.read_bytes(path))
    checks = {"check_crc": fitdecode.CrcCheck.RAISE, "error_handling": fitdecode.ErrorHandling.IGNORE}
    with files.parsing(path, "FIT"), fitdecode.FitReader(content, **checks) as frames:
        for frame in frames:
            if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name in names:
                yield frame.name, {field.name: field.value for field in frame.fields}


def _named_apart(tracks: Sequence[Track], fallback: str) -> list[Track]:
    names = pd.Series([track.name or fallback for track in tracks])
    if not names.is_unique:
        numbered = names + " (" + (names.groupby(names).cumcount() + 1).astype("str") + ")"
        names = names.mask(names.duplicated(keep=False), numbered)
    return [
        track if name == track.name else replace(track, name=name)
        for track, name in zip(tracks, names, strict=True)
    ]


def _gpx(path: Path, reading: Reading) -> list[Track]:
    """Each track and route. Waypoints are places, not a line."""
    recordings = []
    for line in files.parse_xml(path, files.read_bytes(path), "GPX", "gpx").iterchildren("{*}trk", "{*}rte"):
        rows: list[tuple[object, ...]] = []
        for segment, part in enumerate(line.findall("{*}trkseg") or [line]):
            for point in part.iterchildren("{*}trkpt", "{*}rtept"):
                found = _texts(point, "time", "hr", "heartrate", "ele")
                pulse = found.get("hr") or found.get("heartrate")
                rows.append(
                    (segment, point.get("lat"), point.get("lon"), found.get("time"), pulse, found.get("ele"))
                )
        recordings.append(((line.findtext("{*}name") or "").strip(), _points(rows)))
    return _from_recordings(path, recordings, [], reading)


def _texts(point: etree._Element, *names: str) -> dict[str, str | None]:
    return {files.local_name(child): child.text for child in point.iter(*(f"{{*}}{name}" for name in names))}


def _points(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), _FIELDS)


def _from_recordings(
    path: Path, recordings: list[Recording], lines: list[Line], reading: Reading
) -> list[Track]:
    tracks: list[Track] = []
    for name, raw in recordings:
        if raw.empty:
            continue
        table = typed_table(path, raw, wanted=WALK_COLUMNS, decimal=".")
        points = checked_points(path, table, reading).dropna(axis=1, how="all")
        # Route planners stamp every point with the moment of export, or only the first.
        mostly_timed = "t" in points and points["t"].count() > len(points) / 2
        if mostly_timed and points["t"].nunique() > 1 and not clock_never_ran(points):
            tracks += outings(name, points)
        elif "lat" in points:
            parts = points.dropna(subset="lat").groupby(SEGMENT)
            lines = lines + [(name, part[["lon", "lat"]].to_numpy()) for _, part in parts]
    return _resumed(tracks) + _merge_touching(lines)


def _resumed(tracks: Sequence[Track]) -> list[Track]:
    """Join each recording to the one before, if it starts within minutes at the place where that ended."""
    dated = [track for track in tracks if has_values(track.points, "time") and track.located]
    joined: list[Track] = []
    for track in sorted(dated, key=lambda track: track.points["time"].iloc[0]):
        if joined and _follows(joined[-1].points, track.points):
            before = joined[-1].points
            after = track.points.assign(**{SEGMENT: track.points[SEGMENT] + before[SEGMENT].max() + 1})
            points = pd.concat([before, after], ignore_index=True)
            points["t"] = seconds_from_start(points["time"])
            joined[-1] = replace(joined[-1], points=points, notes=joined[-1].notes + track.notes)
        else:
            joined.append(track)
    return joined + [track for track in tracks if track not in dated]


def _follows(before: pd.DataFrame, after: pd.DataFrame) -> bool:
    if not 0 <= (after["time"].iloc[0] - before["time"].iloc[-1]).total_seconds() <= _RESUMED_S:
        return False
    ends = pd.concat([before.dropna(subset="lat").tail(1), after.dropna(subset="lat").head(1)])
    return bool(path_distance(ends["lat"], ends["lon"])[-1] <= _RESUMED_M)


def _merge_touching(lines: Sequence[Line]) -> list[Track]:
    """Tracks from named (n, 2) arrays of longitude and latitude, joined wherever exactly two ends meet.

    Where three meet, the way on is the user's choice. A joined line runs the way its first piece was drawn.
    """
    chains = [([name], line) for name, line in lines]
    # Snapped ends go first, so that pieces shorter than the tolerance do not pass for junctions.
    for tolerance_m in (_SNAPPED_M, TOUCHING_M):
        chains = _joined(chains, tolerance_m) if len(chains) > 1 else chains
    columns = pd.Index(["lat", "lon"])
    return [
        Track(listing(dict.fromkeys(filter(None, names)), 3), pd.DataFrame(line[:, ::-1], columns=columns))
        for names, line in chains
    ]


def _joined(chains: Sequence[Chain], tolerance_m: float) -> list[Chain]:
    partners = _partners(chains, tolerance_m)
    used: set[int] = set()

    def onward(end: int) -> list[int]:
        """The end by which each further line is entered."""
        entries = []
        while (entry := partners.get(end)) is not None and entry // 2 not in used:
            used.add(entry // 2)
            entries.append(entry)
            end = entry ^ 1
        return entries

    joined = []
    for first in range(len(chains)):
        if first not in used:
            used.add(first)
            after = onward(2 * first + 1)
            entries = [*(entry ^ 1 for entry in reversed(onward(2 * first))), 2 * first, *after]
            line = np.concatenate([chains[entry // 2][1][:: -1 if entry % 2 else 1] for entry in entries])
            moves = np.r_[True, np.diff(line, axis=0).any(axis=1)]
            joined.append(([name for entry in entries for name in chains[entry // 2][0]], line[moves]))
    return joined


def _partners(chains: Sequence[Chain], tolerance_m: float) -> dict[int, int]:
    """The ends that meet one another and no third. Line i has ends 2i and 2i + 1."""
    from scipy.spatial import KDTree  # Slow to import, and most files hold one line.

    lon, lat = np.radians(np.concatenate([line[[0, -1]] for _, line in chains])).T
    ends = ELLIPSOID.a * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    apart, nearest = KDTree(ends).query(ends, k=3, distance_upper_bound=tolerance_m)
    paired = np.flatnonzero(np.isfinite(apart).sum(axis=1) == 2)
    other = dict(zip(paired.tolist(), (nearest[paired, :2].sum(axis=1) - paired).tolist(), strict=True))

    def is_alternative(end: int, partner: int) -> bool:
        """Two named ways from the same start to the same goal are options to compare, not a loop."""
        parallel = end % 2 == partner % 2 and other.get(end ^ 1) == partner ^ 1
        return parallel and chains[end // 2][0] != chains[partner // 2][0]

    return {a: b for a, b in other.items() if other.get(b) == a and not is_alternative(a, b)}


def _fit(path: Path, reading: Reading) -> list[Track]:
    """The records of an activity or course, broken into segments where the timer stopped."""
    rows: list[tuple[object, ...]] = []
    segment = 0
    for name, found in fit_messages(path, "record", "event"):
        if name == "record":
            height = found.get("enhanced_altitude") or found.get("altitude")
            rows.append((segment, *map(found.get, _FIT_FIELDS), height))
        elif found.get("event") == "timer" and found.get("event_type") == "start":
            segment += 1
    if not rows:
        raise InputError(f"{path.name} holds no recorded points. Export the activity or the course itself.")
    points = _points(rows)
    points[["lat", "lon"]] = points[["lat", "lon"]].astype(np.float64) * _DEGREES_PER_SEMICIRCLE
    return _from_recordings(path, [("", points)], [], reading)


def _tcx(path: Path, reading: Reading) -> list[Track]:
    """Each activity and course. Laps run on, but a second track within a lap follows a pause."""
    root = files.parse_xml(path, files.read_bytes(path), "TCX", "TrainingCenterDatabase")
    recordings = []
    for activity in root.iter("{*}Activity", "{*}Course"):
        rows: list[tuple[object, ...]] = []
        segment = 0
        for part in activity.iter("{*}Track"):
            segment += next(part.itersiblings("{*}Track", preceding=True), None) is not None
            for point in part.iterchildren("{*}Trackpoint"):
                rows.append((segment, *map(_texts(point, *_TCX_FIELDS).get, _TCX_FIELDS)))
        recordings.append(((activity.findtext("{*}Name") or "").strip(), _points(rows)))
    return _from_recordings(path, recordings, [], reading)


def _gis(path: Path, reading: Reading) -> list[Track]:
    """The lines of a GIS file. One with no lines is a walk table if its points have a clock."""
    features = read_features(path, reading.datum)
    reading = replace(reading, datum="wgs84")
    shapes = features["geometry"].to_numpy(object)
    titles = features.filter(regex=r"(?i)^(name|title)$").astype("str")
    names = titles.bfill(axis=1).iloc[:, 0].fillna("") if titles.shape[1] else [""] * len(features)
    recordings: list[Recording] = []
    lines: list[Line] = []
    for name, shape, times in zip(names, shapes, _vertex_times(features), strict=True):
        parts = [shapely.get_coordinates(line) for line in _lines_in(shape)]
        if parts and times is not None and len(times) == sum(map(len, parts)):
            lon, lat = np.concatenate(parts).T
            segment = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
            recordings.append((name, pd.DataFrame({SEGMENT: segment, "lat": lat, "lon": lon, "time": times})))
        else:
            lines += [(name, part) for part in parts]
    if recordings or lines:
        return _from_recordings(path, recordings, lines, reading)

    fields = features.drop(columns="geometry")
    found = match_columns(path, [str(name) for name in fields], WALK_COLUMNS, reading.columns)
    if not {"time", "t", "distance"} & found.keys():
        return []
    spots = np.where((shapely.get_type_id(shapes) == 0) & ~shapely.is_empty(shapes), shapes, None)
    fields = fields.drop(columns=[found[name] for name in ("lat", "lon") if name in found])
    fields = fields.assign(lat=shapely.get_y(spots), lon=shapely.get_x(spots))
    chosen = {ours: theirs for ours, theirs in reading.columns.items() if ours not in ("lat", "lon")}
    table = typed_table(path, fields, wanted=WALK_COLUMNS, columns=chosen, decimal=reading.decimal)
    return table_tracks(path, table, reading)


def _vertex_times(features: pd.DataFrame) -> list[list[object] | None]:
    """Each feature's time per vertex, under either name that GPX-to-GeoJSON converters give it."""
    found: list[list[object] | None] = []
    for plain, nested in features.reindex(columns=["coordTimes", "coordinateProperties"]).to_numpy(object):
        times = nested.get("times") if isinstance(nested, dict) else plain
        parts = (
            [part if isinstance(part, list) else [part] for part in times] if isinstance(times, list) else []
        )
        found.append([time for part in parts for time in part] or None)
    return found


def _lines_in(shape: shapely.Geometry | None) -> list[shapely.LineString]:
    if isinstance(shape, shapely.MultiLineString | shapely.GeometryCollection):
        return [line for part in shape.geoms for line in _lines_in(part)]
    return [shape] if isinstance(shape, shapely.LineString) and not shape.is_empty else []


def _table(path: Path, reading: Reading) -> list[Track]:
    read = partial(
        read_table, path, wanted=WALK_COLUMNS, decimal=reading.decimal, sheet=reading.sheet, row_numbers=True
    )
    table = read(columns=reading.columns)
    if "spl" not in reading.columns and (level := truer_level(path, table)):
        table = read(columns={**reading.columns, "spl": level})
    return table_tracks(path, table, reading)


_FORMATS: dict[str, Callable[[Path, Reading], list[Track]]] = {
    ".gpx": _gpx,
    ".fit": _fit,
    ".tcx": _tcx,
    **dict.fromkeys(FEATURE_SUFFIXES, _gis),
    **dict.fromkeys(TABLE_SUFFIXES, _table),
}
TRACK_SUFFIXES = (*_FORMATS, ".gz")
