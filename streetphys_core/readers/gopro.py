"""The GPS in a GoPro video's metadata stream (GPMF)."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.readers.track import Track

_HEADER = struct.Struct(">4scBH")
_GPS9 = np.dtype([("values", ">i4", 7), ("dilution", ">u2"), ("fix", ">u2")])
_YEAR_2000_S = 946_684_800
_MIN_FIX = 2
_MAX_DILUTION = 1000
"""Dilution of precision times 100. Above 10, a position can be a street or more away."""


@dataclass(frozen=True)
class Payload:
    """About a second of metadata, and its place in the video."""

    start_s: float
    duration_s: float
    content: bytes


def gopro_track(name: str, payloads: Iterable[Payload]) -> Track | None:
    """Positions by second of video, NaN without a fix. UTC is the satellites', never the camera's clock."""
    parts = []
    for payload in payloads:
        # One damaged second is a dropout.
        with suppress(KeyError, ValueError):
            samples = _samples(payload.content)
            seconds = payload.start_s + np.linspace(0, payload.duration_s, len(samples), endpoint=False)
            parts.append(np.column_stack([seconds, samples]))
    if not parts:
        return None
    t, lat, lon, unix_s = np.concatenate(parts).T
    if not np.isfinite(lat).any():
        return None
    points = pd.DataFrame({"t": t, "lat": lat, "lon": lon})
    if (stamped := np.isfinite(unix_s)).any():
        ahead_s = unix_s[stamped] - t[stamped]
        # Stamps jitter by tenths of a second. In a time lapse they run away from the video's clock.
        steady = np.subtract(*np.percentile(ahead_s, [90, 10])) < 2
        unix_s = t + (np.median(ahead_s) if steady else np.interp(t, t[stamped], ahead_s))
        points["time"] = pd.to_datetime(np.round(unix_s * 1000).astype(np.int64), unit="ms", utc=True)
    return Track(name, points)


def _entries(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + _HEADER.size <= len(content):
        key, _, size, count = _HEADER.unpack_from(content, at)
        at += _HEADER.size
        yield key, content[at : at + size * count]
        at += -(-size * count // 4) * 4


def _samples(content: bytes) -> Floats:
    """Latitude, longitude and Unix time, a row for each sample."""
    devices = (body for key, body in _entries(content) if key == b"DEVC")
    streams = [dict(_entries(body)) for device in devices for key, body in _entries(device) if key == b"STRM"]
    by_kind = {kind: stream for stream in streams for kind in (b"GPS5", b"GPS9") if kind in stream}
    stream = by_kind.get(b"GPS9") or by_kind[b"GPS5"]
    scale = np.frombuffer(stream[b"SCAL"], ">i4").clip(1)
    if b"GPS9" in stream:
        records = np.frombuffer(stream[b"GPS9"], _GPS9)
        values = records["values"] / scale[:7]
        unix_s = _YEAR_2000_S + values[:, 5] * 86_400 + values[:, 6]
        fix, dilution = records["fix"], records["dilution"]
    else:
        values = np.frombuffer(stream[b"GPS5"], ">i4").reshape(-1, 5) / scale
        unix_s = np.full(len(values), np.nan)
        stamp = datetime.strptime(stream[b"GPSU"].decode(), "%y%m%d%H%M%S.%f").replace(tzinfo=UTC)
        unix_s[:1] = stamp.timestamp()
        fix, dilution = np.frombuffer(stream[b"GPSF"], ">u4"), np.frombuffer(stream[b"GPSP"], ">u2")
    on_earth = (np.abs(values[:, :2]) <= (90, 180)).all(axis=1) & values[:, :2].any(axis=1)
    fixed = (fix >= _MIN_FIX) & (dilution <= _MAX_DILUTION) & on_earth
    return np.where(fixed[:, None], np.column_stack([values[:, :2], unix_s]), np.nan)
