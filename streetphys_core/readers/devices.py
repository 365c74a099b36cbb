"""What watches, phones and GPS units write: GPX, TCX and FIT, each as named tables of raw points."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lxml import etree

from streetphys_core.errors import InputError
from streetphys_core.readers import files
from streetphys_core.readers.track import SEGMENT

Recording = tuple[str, pd.DataFrame]

_DEGREES_PER_SEMICIRCLE = 180 / 2**31
_FIELDS = [SEGMENT, "lat", "lon", "time", "heart_rate", "elevation"]
_TCX_FIELDS = ("LatitudeDegrees", "LongitudeDegrees", "Time", "Value", "AltitudeMeters")
_FIT_FIELDS = ("position_lat", "position_long", "timestamp", "heart_rate")


def _points(rows: list[tuple[object, ...]]) -> pd.DataFrame:
    return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1), _FIELDS)


def _texts(point: etree._Element, *names: str) -> dict[str, str | None]:
    return {files.local_name(child): child.text for child in point.iter(*(f"{{*}}{name}" for name in names))}


def gpx_recordings(path: Path) -> list[Recording]:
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
    return recordings


def tcx_recordings(path: Path) -> list[Recording]:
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
    return recordings


def fit_messages(path: Path, *names: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and fields of each message of these kinds, in order."""
    import fitdecode  # Its table of message types is slow to load.

    content = io.BytesIO(files.read_bytes(path))
    checks = {"check_crc": fitdecode.CrcCheck.RAISE, "error_handling": fitdecode.ErrorHandling.IGNORE}
    with files.parsing(path, "FIT"), fitdecode.FitReader(content, **checks) as frames:
        for frame in frames:
            if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name in names:
                yield frame.name, {field.name: field.value for field in frame.fields}


def fit_recordings(path: Path) -> list[Recording]:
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
    return [("", points)]
