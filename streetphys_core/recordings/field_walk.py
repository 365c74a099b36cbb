"""One walker's device files as one checked walk."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import ValidationError

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.readers.sensors.read import read_device
from streetphys_core.recordings.align import align, on_whole_seconds, place_streams, quality
from streetphys_core.recordings.clocks import Timing
from streetphys_core.recordings.measures import KINDS, Kind
from streetphys_core.recordings.process import Settings, kinds_in, read_stream
from streetphys_core.recordings.track import TRACKS_WITH_STREAMS

OPTIONS: dict[str, tuple[str, ...]] = {
    "channels": ("ecg", "eeg"),
    "rate_hz": ("ecg", "eeg"),
    "unit": ("eeg",),
    "detector": ("ecg",),
    "full_scale_db": ("sound",),
    **dict.fromkeys(("start", "anchor", "offset_s"), tuple(KINDS)),
}
"""What can be said about a stream, and the kinds that it applies to."""


@dataclass(frozen=True)
class StreamFile:
    kind: Kind
    path: Path
    settings: Settings = field(default_factory=Settings)
    timing: Timing = field(default_factory=Timing)


def stream_files(
    paths: Mapping[Kind, Path | None], options: Mapping[str, Mapping[str, str]]
) -> list[StreamFile]:
    """Files with their OPTIONS as typed, such as {"offset_s": {"ecg": "2.5"}}."""
    given = {kind: path for kind, path in paths.items() if path is not None}
    for option, by_kind in options.items():
        if stray := by_kind.keys() - given.keys():
            raise InputError(
                f"{option} is set for {min(stray)}, which has no file. Name {', '.join(given or KINDS)}."
            )
        if idle := by_kind.keys() - set(OPTIONS[option]):
            raise InputError(
                f"{option} does not apply to {min(idle)}, only to {', '.join(OPTIONS[option])}. Leave it out."
            )
    files = []
    for kind, path in given.items():
        typed: dict[str, Any] = {
            option: by_kind[kind] for option, by_kind in options.items() if kind in by_kind
        }
        typed |= {
            name: typed[name].replace(",", ".") for name in ("offset_s", "full_scale_db") if name in typed
        }
        typed["channels"] = [name.strip() for name in typed.get("channels", "").split(",") if name.strip()]
        try:
            files.append(StreamFile(kind, path, Settings.model_validate(typed), Timing.model_validate(typed)))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(
                f"The {first['loc'][0]} of {kind} is {first['input']}. {first['msg']}."
            ) from error
    return files


def streams_beside(track: Path, given: Sequence[Kind] = ()) -> dict[Kind, Path]:
    """What a track's file also holds (a watch's RR intervals, NoiseCapture's levels), if not `given`."""
    if track.suffix.lower() in TRACKS_WITH_STREAMS:
        with suppress(InputError):
            taken = {*given, *(["rr"] if "ecg" in given else [])}
            return {kind: track for kind in kinds_in(read_device(track)) if kind not in taken}
    return {}


def synchronise(
    walk: pd.DataFrame,
    files: Sequence[StreamFile],
    *,
    timezone: str | None = None,
    log: Path | None = None,
    **reading: Any,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The walk with every stream on its seconds, and each stream's `quality`.

    `timezone` is that of clocks that state none. `log` holds the events that anchors refer to.
    """
    walk, streams = on_whole_seconds(walk) if files else walk, []
    for file in files:
        try:
            streams.append((read_stream(file.path, file.kind, file.settings, **reading), file.timing))
        except OptionNeeded as need:
            if need.option in OPTIONS:
                need.likely = f"{file.kind}={need.likely or 'VALUE'}"
            raise
    logged = None if log is None else read_device(log, expect="events", **reading)
    placed = place_streams(walk, streams, timezone=timezone, log=logged)
    return align(walk, placed), quality(walk, placed)
