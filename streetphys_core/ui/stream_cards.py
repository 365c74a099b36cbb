"""One card for each stream: what its file says, which the user can correct, and where it lies in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from zoneinfo import available_timezones

import pandas as pd
import streamlit as st

from streetphys_core.errors import OptionNeeded, StreetPhysError
from streetphys_core.readers.sensors.device_file import AUDIO, DeviceFile
from streetphys_core.readers.video import VIDEO_SUFFIXES
from streetphys_core.recordings.clocks import LARGEST_OFFSET_S, TRACK, Timing, likely_timezone
from streetphys_core.recordings.measures import KINDS, Kind, Stream, ViewStream
from streetphys_core.recordings.process import Settings, kinds_in, make_stream
from streetphys_core.ui.albums import wait_for_scores
from streetphys_core.ui.field_files import FieldFile
from streetphys_core.ui.page import explained, plain, quiet
from streetphys_core.ui.sound_marker import marked_stream
from streetphys_core.ui.uploads import on_disk
from streetphys_core.views.recording_words import stream_words
from streetphys_core.workspace.albums import add_album, list_albums
from streetphys_core.workspace.store import Workspace

_UNITS = ("µV", "mV", "V", "nV")
_OWN, _TYPED, _MARKER = "own", "typed", "marker: "


@dataclass(frozen=True, eq=False)
class Confirmed:
    streams: list[tuple[Stream, Timing]]
    timezone: str | None
    log: DeviceFile | None


def confirm_streams(workspace: Workspace, files: Sequence[FieldFile], walk: pd.DataFrame | None) -> Confirmed:
    """Every stream in the files, as the user has confirmed it."""
    offered = [(file, kind) for file in files for kind in kinds_in(file.device) or _unnamed(file.device)]
    # Where streams give the same column the first wins, so what a track's file also holds comes last.
    offered.sort(key=lambda one: (one[1] == "sound_types", one[0].device.track is not None, one[1] == "rr"))
    logs = [
        f.device
        for f in files
        if f.device.events and not (kinds_in(f.device) or f.device.channels or f.device.track)
    ]
    question = st.container()
    streams: list[tuple[Stream, Timing]] = []
    for file, kind in offered:
        if found := _card(
            file, kind, partners=_partners(files, streams) if kind == "sound_types" else {}, logged=bool(logs)
        ):
            streams.append(found)
    for file in files:
        if marked := marked_stream(file.upload, file.device):
            streams.append((marked, st.session_state[f"timing-{file.upload.file_id}-sound"]))
    for file in files:
        if file.upload.name.lower().endswith(VIDEO_SUFFIXES) and (found := _video_card(workspace, file)):
            streams.append(found)
    local = any(device.start is not None and device.start.tz is None for device in (f.device for f in files))
    with question:
        timezone = (
            _ask_timezone(walk)
            if local or any(t.start and t.start[0].isdigit() for _, t in streams)
            else None
        )
    return Confirmed(streams, timezone, logs[0] if logs else None)


def _video_card(workspace: Workspace, file: FieldFile) -> tuple[Stream, Timing] | None:
    """Frames are scored in the background when asked, since that takes about a minute for ten."""
    key = f"{file.upload.file_id}-video"
    with st.container(border=True, gap="xsmall"), explained():
        st.write(f"**View shares** {plain(file.device.name)}")
        if st.session_state.get(f"album-{key}") not in list_albums(workspace)[0]:
            if not st.button(
                "Score its frames", key=f"score-{key}", help="The first run downloads the image backbone."
            ):
                return None
            st.session_state[f"album-{key}"] = add_album(
                workspace, file.upload.name, {file.upload.name: file.upload.getvalue()}
            )
        album = st.session_state[f"album-{key}"]
        if (scores := wait_for_scores(workspace, album)) is None:
            return None
        stream = replace(ViewStream.of(file.device.name, scores), album=album.id)
        sound = (
            {"With its own sound": st.session_state[f"timing-{file.upload.file_id}-sound"]}
            if file.device.format == AUDIO
            else {}
        )
        offset_s = st.number_input(
            "Offset, s", -LARGEST_OFFSET_S, LARGEST_OFFSET_S, 0.0, 1.0, key=f"offset-{key}"
        )
        return stream, _ask_start(stream.device, offset_s, sound, False, key)
    return None


def _partners(files: Sequence[FieldFile], streams: Sequence[tuple[Stream, Timing]]) -> dict[str, Timing]:
    """What labels may have been made on, likeliest first, each with the timing that they then get."""
    audio = {
        f"With {f.device.name}": st.session_state[f"timing-{f.upload.file_id}-sound"]
        for f in files
        if f.device.format == AUDIO
    }
    metered = any(stream.kind == "sound" and stream.device.format != AUDIO for stream, _ in streams)
    return audio | ({"With the sound log": Timing(start="sound")} if metered else {})


def _unnamed(device: DeviceFile) -> list[Kind]:
    """Channels whose names say nothing may be either; the user picks."""
    return ["ecg", "eeg"] if device.channels else []


def _ask_timezone(walk: pd.DataFrame | None) -> str | None:
    zones, likely = sorted(available_timezones()), "" if walk is None else likely_timezone(walk)
    return st.selectbox(
        "Some files state no time zone. Which were their clocks set to?",
        zones,
        zones.index(likely) if likely in zones else None,
        key=f"timezone-{likely}",
        help="Filled in from the track's position.",
    )


def _card(
    file: FieldFile, kind: Kind, *, partners: dict[str, Timing], logged: bool
) -> tuple[Stream, Timing] | None:
    device, key = file.device, f"{file.upload.file_id}-{kind}"
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            used = st.checkbox(
                f"**{KINDS[kind]}** {plain(device.name)}", True, key=f"use-{key}", width="stretch"
            )
            with st.popover("Adjust", type="tertiary", key=f"adjust-{key}"):
                settings = _ask_settings(device, kind, key)
                offset_s = st.number_input(
                    "Offset, s; positive is later",
                    -LARGEST_OFFSET_S,
                    LARGEST_OFFSET_S,
                    value=0.0,
                    step=1.0,
                    key=f"offset-{key}",
                )
                known_start = st.container()
        with known_start if device.start is not None else st.container():
            timing = st.session_state[f"timing-{key}"] = _ask_start(device, offset_s, partners, logged, key)
        if not used:
            return None
        try:
            stream = _processed(file, kind, settings, key)
        except StreetPhysError as error:
            (st.info if isinstance(error, OptionNeeded) else st.error)(f"{plain(error)} See **Adjust**.")
            return None
        quiet(" ".join([f"{stream_words(stream)}.", *device.notes]))
        return stream, timing


def _ask_settings(device: DeviceFile, kind: Kind, key: str) -> Settings:
    settings: dict[str, Any] = {}
    if kind in ("ecg", "eeg") and device.channels:
        by_name = {channel.name: channel for channel in device.channels}
        named = [name for name, channel in by_name.items() if channel.kind == kind]
        if kind == "ecg":
            lead = st.selectbox(
                "Channel", by_name, list(by_name).index(named[0]) if named else None, key=f"lead-{key}"
            )
            chosen = [lead] if lead else []
            settings["detector"] = st.radio(
                "Beat detector", ("default", "paper"), key=f"detector-{key}", horizontal=True
            )
        else:
            chosen = st.multiselect(
                "Channels", by_name, [] if device.bands is not None else named, key=f"leads-{key}"
            )
        first = by_name[chosen[0]] if chosen else device.channels[0]
        stated = f"{first.rate_hz:g}, as the file says" if first.rate_hz else "not in the file"
        settings["rate_hz"] = st.number_input(
            "Rate, Hz", 1.0, value=None, placeholder=stated, key=f"rate-{key}"
        )
        if kind == "eeg":
            stated = f"{first.unit}, as the file says" if first.unit else "not in the file"
            settings["unit"] = st.selectbox("Unit", _UNITS, None, placeholder=stated, key=f"unit-{key}")
        settings["channels"] = chosen
    if device.format == AUDIO:
        label = "Level of a full-scale 1 kHz sine, dB"
        settings["full_scale_db"] = st.number_input(label, 40.0, 180.0, None, key=f"scale-{key}")
    return Settings(**settings)


def _ask_start(
    device: DeviceFile, offset_s: float, partners: dict[str, Timing], logged: bool, key: str
) -> Timing:
    """With a start in the file this is an option; with none, a question with its likely answer chosen."""
    ways = {} if device.start is None else {_OWN: f"At {device.start:%Y-%m-%d %H:%M:%S %Z}, as the file says"}
    ways |= {label: label for label in partners} | {TRACK: "With the track", _TYPED: "At a time that I type"}
    at = "at the log's" if logged else "at the track's start"
    markers = dict.fromkeys(event.label for event in device.events if event.end_s == event.start_s)
    ways |= {_MARKER + label: f"So that its marker “{label}” is {at}" for label in markers}
    question = "Starts" if device.start is not None else "It has no start time. When does it start?"
    way = st.selectbox(question, list(ways), format_func=ways.__getitem__, key=f"start-{key}")
    if way in partners:
        return partners[way].model_copy(update={"offset_s": partners[way].offset_s + offset_s})
    if way.startswith(_MARKER):
        return Timing(anchor=way.removeprefix(_MARKER), offset_s=offset_s)
    if way == _TYPED:
        return Timing(
            start=st.text_input("Start", placeholder="2026-05-04 10:30:00", key=f"typed-{key}") or None,
            offset_s=offset_s,
        )
    return Timing(start=None if way == _OWN else way, offset_s=offset_s)


def _processed(file: FieldFile, kind: Kind, settings: Settings, key: str) -> Stream:
    """The stream, kept in the session so that moving it in time does not run its signal chain again."""
    kept: tuple[object, Stream] | None = st.session_state.get(f"stream-{key}")
    if kept is None or kept[0] != (file.device, settings):
        with st.spinner(f"Processing the {KINDS[kind]}…"):
            if file.device.format == AUDIO:
                with on_disk(file.upload) as path:
                    stream = make_stream(file.device, kind, settings, audio=path)
            else:
                stream = make_stream(file.device, kind, settings)
        kept = st.session_state[f"stream-{key}"] = (file.device, settings), stream
    return kept[1]
