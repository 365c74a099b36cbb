"""Any file of a field day, recognised by its suffix and content."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.readers import files
from streetphys_core.readers.columns import columns_needed, listing
from streetphys_core.readers.numbers import DecimalMark, survey
from streetphys_core.readers.positions import LAT, LON
from streetphys_core.readers.sensors import beats, binary, events, levels, samples
from streetphys_core.readers.sensors.channels import MAX_SIGNAL_BYTES, SLOWEST_SIGNAL_HZ, is_unnamed, kind_of
from streetphys_core.readers.sensors.device_file import KIND_NAMES, DeviceFile, Expect, Request
from streetphys_core.readers.sensors.log import Log, open_log
from streetphys_core.readers.sensors.vendors import MIND_MONITOR
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.tracks import TRACK_SUFFIXES, WALK_COLUMNS, Track, read_tracks
from streetphys_core.walk import has_values


def _read_edf(path: Path, request: Request) -> DeviceFile:
    from streetphys_core.readers.sensors.edf import read_edf  # Loads edfio.

    return read_edf(path, request)


_BINARY = {
    ".acq": binary.read_acq,
    ".edf": _read_edf,
    ".bdf": _read_edf,
    ".xdf": binary.read_xdf,
    ".wav": binary.read_wav,
    **dict.fromkeys((".mp3", ".m4a", ".flac", ".ogg", ".mp4", ".mov"), binary.read_audio),
}
DEVICE_SUFFIXES = tuple(dict.fromkeys((*_BINARY, ".hrm", ".zip", *TRACK_SUFFIXES)))

_NOT_TEXT = (b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0")
_HEAD = 4096


def read_device(
    path: Path,
    *,
    expect: Expect | None = None,
    columns: Mapping[str, str] | None = None,
    day_first: bool | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> DeviceFile:
    """What a file holds. `expect` settles what a plain table is, and loads only channels of that kind.

    `columns` maps `ecg` or `eeg` to channel names, separated by commas, and `time`, `date`, `rr`, `spl`,
    `start`, `end` or `label` to a table's headers. `day_first` and `decimal` settle 01/02/2024 and 1.234.
    """
    request = Request(expect, columns or {}, day_first, decimal, sheet)
    if files.suffix_of(path) == ".svl":
        raise InputError(
            f"{path.name} is Svantek's own format. Export its time history from SvanPC++ as CSV."
        )
    suffix = files.format_of(path, [suffix for suffix in DEVICE_SUFFIXES if suffix != ".gz"])
    if suffix in _BINARY:
        if files.read_head(path, 2, limit=MAX_SIGNAL_BYTES) == b"\x1f\x8b":
            raise InputError(f"{path.name} is gzipped. Unpack it first.")
        found = _BINARY[suffix](path, request)
    elif suffix == ".hrm":
        found = beats.read_hrm(path, files.to_text(path, files.read_bytes(path)))
    elif suffix == ".fit":
        found = _read_fit(path, request)
    elif suffix in TABLE_SUFFIXES:
        found = _read_text(path, files.read_bytes(path), request)
    else:
        found = _read_package(path, suffix) or _route(path, _tracks(path, request))
    _check_holds(found, expect)
    return found


def _check_holds(found: DeviceFile, expect: Expect | None) -> None:
    kinds = {channel.kind for channel in found.channels}
    holds: dict[Expect, bool] = {
        "ecg": "ecg" in kinds,
        "eeg": "eeg" in kinds or found.bands is not None,
        "rr": found.intervals is not None,
        "sound": found.levels is not None or found.format == binary.AUDIO,
        # A table of sound types may well say that none was heard.
        "events": bool(found.events) or found.format == "Sound types",
    }
    if expect is not None and not holds[expect]:
        has = [KIND_NAMES[kind] for kind in holds if holds[kind]] + ["a route"] * (found.track is not None)
        held = listing(has or [channel.name for channel in found.channels]) or "signals"
        raise InputError(f"{found.name} holds no {KIND_NAMES[expect]}, only {held}. Choose another file.")


def _read_package(path: Path, suffix: str) -> DeviceFile | None:
    """An Empatica or NoiseCapture export, if that is what it is."""
    if suffix in (".geojson", ".json"):
        content = files.read_bytes(path)
        return levels.read_noisecapture(path, content) if b'"leq_utc"' in content else None
    if suffix != ".zip":
        return None
    with files.parsing(path, "zip"), files.open_zip(path, files.read_bytes(path)) as archive:
        sessions, tracks = files.members(archive, "ibi.csv"), files.members(archive, "track.geojson")
        if len(sessions + tracks) > 1:
            raise InputError(f"{path.name} holds several recordings. Give each its own zip file.")
        if sessions:
            tags = b"".join(map(archive.read, files.members(archive, "tags.csv")))
            return beats.read_e4(path, archive.read(sessions[0]).decode(), tags.decode())
        if tracks and b'"leq_utc"' in (content := archive.read(tracks[0])):
            return levels.read_noisecapture(path, content)
    return None


def _tracks(path: Path, request: Request) -> list[Track]:
    names = {column.name for column in WALK_COLUMNS}
    columns = {ours: theirs for ours, theirs in request.columns.items() if ours in names}
    tracks = read_tracks(
        path, columns=columns, day_first=request.day_first, decimal=request.decimal, sheet=request.sheet
    )
    if not (timed := [track for track in tracks if track.timed]):
        raise InputError(
            f"{path.name} is a route with no times, so nothing can be aligned to it. Use a recorded track."
        )
    return timed


def _route(path: Path, tracks: list[Track]) -> DeviceFile:
    points = tracks[0].points
    start = None
    if has_values(points, "time"):
        start = (points["time"] - pd.to_timedelta(points["t"], unit="s")).dropna().iloc[0]
    notes = (f"It holds {len(tracks)} tracks; the longest was taken.",) if len(tracks) > 1 else ()
    suffix = files.suffix_of(path)
    name = "Walk table" if suffix in TABLE_SUFFIXES else suffix[1:].upper()
    return DeviceFile(path.name, name, start, track=tracks[0], notes=notes)


def _read_fit(path: Path, request: Request) -> DeviceFile:
    start, intervals = beats.fit_intervals(path)
    if intervals is None:
        return _route(path, _tracks(path, request))
    found = DeviceFile(path.name, "FIT", start, intervals=intervals)
    with suppress(InputError):  # Indoors there are beats but no track.
        route = _route(path, _tracks(path, request))
        if route.track and route.track.located and route.start is not None:
            shift = (start - route.start).total_seconds() if start is not None else 0.0
            moved = replace(intervals, end_s=intervals.end_s + shift, duration_s=intervals.duration_s + shift)
            found = replace(route, intervals=moved)
    return found


def _read_text(path: Path, content: bytes, request: Request) -> DeviceFile:
    """The layouts that are not tables, or else a table."""
    if not content.startswith(_NOT_TEXT):
        head = content[:_HEAD].replace(b"\0", b"").decode("ascii", "ignore")
        if samples.ACQKNOWLEDGE.search(head):
            return samples.read_acqknowledge_text(path, files.to_text(path, content), request)
        if beats.E4_IBI.match(head):
            return beats.read_e4(path, files.to_text(path, content))
        if head.startswith("[Params]"):
            return beats.read_hrm(path, files.to_text(path, content))
        if re.match(r"\s*[\d.,]+\t[\d.,]+\s", head) and (
            labels := events.read_audacity(
                path, files.to_text(path, content), expected=request.expect == "events"
            )
        ):
            return labels
    return _read_log(open_log(path, content, request))


def _lone_header(log: Log) -> str | None:
    """The only column besides the clock, if it has no telling name."""
    others = [name for name in log.headers if name != log.time_header]
    return others[0] if len(others) == 1 and is_unnamed(others[0]) else None


def _is_fast(log: Log) -> bool:
    seconds = pd.Series(log.clock(need_dates=False).seconds)
    return bool(seconds.count() > 1 and seconds.count() > SLOWEST_SIGNAL_HZ / 2 * seconds.max())


def _has_words(log: Log, header: str | None) -> bool:
    return header is not None and survey(log.cells[header].astype("str"))[0] < 0.5


def _content(log: Log) -> str:
    """What a table holds, by its maker, the user's choice of columns and its headers, in that order."""
    chosen = log.request.columns
    if log.vendor.holds:
        return log.vendor.holds
    if {"ecg", "eeg"} & chosen.keys():
        return "samples"
    if log.find(LAT) and log.find(LON):
        return "walk"
    if (
        {"ecg", "eeg"} & set(map(kind_of, log.headers))
        and not levels.mentions_level(log)
        and "rr" not in chosen
    ):
        return "samples"
    if log.find(beats.RR):
        return "rr"
    if _has_words(log, log.headers[-1] if log.headless and len(log.headers) > 1 else log.find(events.LABEL)):
        return "sound" if levels.mentions_level(log) and _is_level_log(log) else "events"
    if levels.mentions_level(log):
        return "sound"
    if events.type_headers(log):
        return "events"
    if log.time_header and _is_fast(log):
        return "samples"
    if (lone := _lone_header(log)) and beats.looks_like_rr(log.numbers([lone])[:, 0]):
        return "rr"
    return "walk" if log.time_header and not log.headless else "samples"


def _is_level_log(log: Log) -> bool:
    """Whether the level is not merely a column of labels headed 'sound'."""
    return log.find(events.LABEL) is None or levels.mentions_level(
        replace(log, cells=log.cells.drop(columns=log.find(events.LABEL)))
    )


def _read_log(log: Log) -> DeviceFile:
    expect = log.request.expect
    if log.vendor is MIND_MONITOR:
        return samples.read_mind_monitor(log)
    content = expect or _content(log)
    if expect in ("ecg", "eeg") and log.vendor.holds == "sound":
        content = "sound"
    if content == "rr":
        if header := log.find(beats.RR) or _lone_header(log):
            return beats.read_rr(log, header)
        raise columns_needed(log.path, "has no column of RR intervals", ["rr"], log.headers)
    if content == "events":
        return events.read_events(log)
    if content == "sound":
        found = levels.read_levels(log)
        with suppress(InputError):  # Columns such as 'cars' may hold counts, not presence.
            found = (
                replace(found, events=events.heard(log, log.clock())) if events.type_headers(log) else found
            )
        return found
    if content == "walk":
        tracks = _tracks(log.path, log.request)
        found = _route(log.path, tracks)
        if found.start is None and len(tracks) == 1 and log.time_header:
            clock = log.clock()
            found = replace(found, start=clock.start, notes=clock.notes)
        return found
    return samples.read_samples(log)
