"""The files of a field day: dropping them in, and a card for each stream."""

import mimetypes
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import pandas as pd
import streamlit as st

from streetphys_core.errors import InputError, OptionNeeded, StreetPhysError, WorkspaceError
from streetphys_core.quantities import SOUND_TYPES, quantity
from streetphys_core.readers.cells import listing
from streetphys_core.readers.files import VIDEO_SUFFIXES, is_hidden
from streetphys_core.readers.media import video_track
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.sensors.log import AUDIO, DeviceFile
from streetphys_core.readers.sensors.read import DEVICE_SUFFIXES, longest_route, read_device
from streetphys_core.recordings.field_walk import (
    LARGEST_OFFSET_S,
    TRACK,
    Timing,
    likely_timezone,
    on_whole_seconds,
)
from streetphys_core.recordings.manifest import check_channels, is_meant_as_recording
from streetphys_core.recordings.process import (
    KINDS,
    Kind,
    Settings,
    SoundTypeStream,
    Stream,
    ViewStream,
    kinds_in,
    make_stream,
    stream_words,
)
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.sample.field_day import write_field_day
from streetphys_core.streams import Event
from streetphys_core.ui.albums import wait_for_scores
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import component, confirmed, served
from streetphys_core.ui.page import explained, plain, quiet
from streetphys_core.ui.street import open_extract
from streetphys_core.ui.uploads import Upload, on_disk, read_upload
from streetphys_core.workspace.albums import add_album
from streetphys_core.workspace.dropped import add_dropped, dropped_files, remove_dropped
from streetphys_core.workspace.kinds import THIS_MACHINE, Album
from streetphys_core.workspace.store import Workspace

_UNITS = ("µV", "mV", "V", "nV")
_OWN, _TYPED, _MARKER = "own", "typed", "marker: "
_ROUND, _UNSAVED = "field-files-round", "field-files-unsaved"
_ask = partial(remembered, of=THIS_MACHINE)
_ROLES = {
    "track": "A GPS track",
    "ecg": "ECG",
    "rr": "RR intervals",
    "eeg": "EEG",
    "sound": "Sound",
    "events": "Labels or a log",
}


@dataclass(frozen=True)
class _SampleFile:
    name: str
    content: bytes

    @property
    def file_id(self) -> str:
        return self.name

    def getvalue(self) -> bytes:
        return self.content


@dataclass(frozen=True, eq=False)
class FieldFile:
    upload: Upload
    device: DeviceFile

    @property
    def kinds(self) -> list[Kind]:
        return kinds_in(self.device)

    @property
    def is_demo(self) -> bool:
        return isinstance(self.upload, _SampleFile)

    @property
    def is_video(self) -> bool:
        return self.upload.name.lower().endswith(VIDEO_SUFFIXES)

    @property
    def is_log(self) -> bool:
        """Whether it holds events and nothing else."""
        return bool(self.device.events) and not (self.kinds or self.device.channels or self.device.track)


@dataclass(frozen=True)
class _Unread:
    cause: InputError
    broken: bool
    """Whether it was meant as a recording, unlike a note."""


@dataclass(frozen=True, eq=False)
class Confirmed:
    streams: list[tuple[Stream, Timing]]
    timezone: str | None
    log: DeviceFile | None


def drop_files(workspace: Workspace) -> list[FieldFile]:
    """The user's files, or until the first are saved, the simulated field day. Strays are set aside."""
    key = f"field-files-{st.session_state.get(_ROUND, 0)}"
    st.file_uploader(
        "One walker's files", accept_multiple_files=True, key=key, on_change=_take, args=(workspace, key)
    )
    uploads = _own_files(workspace)
    if uploads:
        _list_files(workspace, uploads)
    elif "walker-cleared" in st.session_state:
        quiet("Drop the next walker's GPS track with ECG, RR, EEG, sound, video or labels.")
    else:
        quiet("Drop a GPS track with ECG, RR, EEG, sound, video or labels. Until then, these are simulated.")
        uploads = [*_simulated_files()]
    looks = [(upload, _first_look(upload)) for upload in uploads]
    files: list[FieldFile | None] = []
    strays: list[tuple[Upload, InputError]] = []
    for upload, look in looks:
        if isinstance(look, FieldFile):
            files.append(look)
        elif isinstance(look.cause, OptionNeeded):
            files.append(_read_as(upload, None))
        elif look.broken:
            files.append(_ask_role(upload, look.cause, broken=True))
        else:
            strays.append((upload, look.cause))
    if strays:
        strays.sort(key=lambda stray: not _may_hold_data(stray[0]))
        unused = [upload.name for upload, _ in strays if not _role(upload)]
        label = f"Not used: {listing(unused, 2)}" if unused else "Files that you have identified"
        with st.expander(plain(label), expanded=not files or len(unused) < len(strays), type="compact"):
            files += [_ask_role(upload, cause) for upload, cause in strays]
    return [file for file in files if file is not None]


def pick_walk(files: list[FieldFile]) -> pd.DataFrame | None:
    """The walk along the track, or with several tracks, along the one that the user picks."""
    files = sorted(files, key=lambda file: file.is_video)
    tracks = {file.upload.file_id: file.device.track for file in files if file.device.track is not None}
    if not tracks:
        return None
    names, chosen = {file.upload.file_id: file.upload.name for file in files}, next(iter(tracks))
    if len(tracks) > 1:
        chosen = _ask(st.selectbox, "Track", list(tracks), format_func=names.__getitem__, key="track")
    with explained():
        return on_whole_seconds(walk_from_track(tracks[chosen]))
    return None


def confirm_streams(workspace: Workspace, files: Sequence[FieldFile], walk: pd.DataFrame | None) -> Confirmed:
    """Every stream in the files, as the user has confirmed it."""
    offered = [(file, kind) for file in files for kind in file.kinds]
    # Where streams give the same column the first wins, so what a track's file also holds comes last.
    offered.sort(key=lambda one: (one[1] == "sound_types", one[0].device.track is not None, one[1] == "rr"))
    logs = [file.device for file in files if file.is_log]
    question = st.container()
    streams: list[tuple[Stream, Timing]] = []
    for file, kind in offered:
        if found := _card(
            file, kind, partners=_partners(files, streams) if kind == "sound_types" else {}, logged=bool(logs)
        ):
            streams.append(found)
    for file in files:
        if marked := _marked_stream(file.upload, file.device):
            streams.append((marked, _sound_timing(file)))
    for file in files:
        if file.is_video and (found := _video_card(workspace, file)):
            streams.append(found)
    local = any(file.device.start is not None and file.device.start.tz is None for file in files)
    timezone = None
    if local or any(timing.start and timing.start[0].isdigit() for _, timing in streams):
        with question:
            timezone = ask_timezone(
                "Some files state no time zone. Which were their clocks set to?",
                "" if walk is None else likely_timezone(walk),
                help="Filled in from the track's position.",
            )
    return Confirmed(streams, timezone, logs[0] if logs else None)


def ask_timezone(label: str, likely: str = "", **widget: Any) -> str | None:
    zones = sorted(available_timezones())
    default = likely if likely in zones else None
    zone: str | None = _ask(
        st.selectbox, label, zones, key=f"timezone-{label}-{likely}", default=default, **widget
    )
    return zone


def mark_sound_types(upload: Upload) -> None:
    key = f"marker-{upload.file_id}"

    def changed() -> None:
        marked = st.session_state[key]["marked"]
        keep(f"marks-{upload.file_id}", (marked["marks"], marked["duration_s"]), of=THIS_MACHINE)

    events = _marks(upload)[0]
    quiet("Play it, and press a button or its number when a sound starts and again when it ends.")
    data = {
        "url": served(upload.getvalue(), mimetypes.guess_type(upload.name)[0] or "video/mp4", slot="marker"),
        "types": {name: quantity(name).label for name in SOUND_TYPES},
        "marks": list(map(asdict, events)),
    }
    component("marker")(key=key, data=data, on_marked_change=changed)
    labels = "".join(f"{event.start_s:.3f}\t{event.end_s:.3f}\t{event.label}\n" for event in events)
    st.download_button(
        "Download as Audacity labels", labels, "labels.txt", on_click="ignore", disabled=not events
    )


def clear_files(workspace: Workspace) -> None:
    """Make way for the next walker."""
    st.session_state["walker-cleared"] = True
    _remove(workspace, _own_files(workspace))


def _own_files(workspace: Workspace) -> list[Upload]:
    return [*dropped_files(workspace), *st.session_state.get(_UNSAVED, [])]


def _take(workspace: Workspace, key: str) -> None:
    """Move the uploader's files to the workspace, or if it cannot take them, to this tab."""
    uploads = [upload for upload in st.session_state[key] if not is_hidden(upload.name)]
    try:
        add_dropped(workspace, [(upload.name, upload.getvalue()) for upload in uploads])
    except WorkspaceError:
        st.session_state[_UNSAVED] = [*st.session_state.get(_UNSAVED, []), *uploads]
    st.session_state[_ROUND] = st.session_state.get(_ROUND, 0) + 1


def _list_files(workspace: Workspace, files: Sequence[Upload]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        unsaved = st.session_state.get(_UNSAVED)
        quiet(
            "The workspace is full or read-only, so these go with the tab."
            if unsaved
            else "Kept on this machine until you remove them."
        )
        with st.popover(f"Files ({len(files)})", type="tertiary"):
            for file in files:
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    st.text(file.name, width="stretch")
                    st.button(
                        "Remove",
                        key=f"remove-{file.file_id}",
                        type="tertiary",
                        on_click=_remove,
                        args=(workspace, [file]),
                    )
        question = "Their start times, offsets and marks go too. Your own files and saved walks stay."
        if confirmed("Remove all", question, key=f"remove-all-{files[0].file_id}"):
            _remove(workspace, files)
            st.rerun()


def _remove(workspace: Workspace, files: Sequence[Upload]) -> None:
    ids = {file.file_id for file in files}
    st.session_state[_UNSAVED] = [one for one in st.session_state.get(_UNSAVED, []) if one.file_id not in ids]
    for key in map(str, list(st.session_state)):
        if key.startswith(("look-", "stream-", "upload-")) and any(id in key for id in ids):
            del st.session_state[key]
    with explained():
        remove_dropped(workspace, ids)


def _marks(upload: Upload) -> tuple[tuple[Event, ...], float]:
    """The sound types that the user has marked on a recording, and its length in seconds."""
    return recall(f"marks-{upload.file_id}", tuple[tuple[Event, ...], float], ((), 0.0), of=THIS_MACHINE)


def _role(upload: Upload) -> str:
    return recall(f"role-{upload.file_id}", str, "", of=THIS_MACHINE)


def _ask_offset(key: str) -> float:
    label, most = "Offset, s; positive is later", LARGEST_OFFSET_S
    return float(_ask(st.number_input, label, -most, most, step=1.0, key=f"offset-{key}", default=0.0))


def _ask_settings(device: DeviceFile, kind: Kind, key: str) -> Settings:
    settings: dict[str, Any] = {}
    if kind in ("ecg", "eeg") and device.channels:
        by_name = {channel.name: channel for channel in device.channels}
        named = [name for name, channel in by_name.items() if channel.kind == kind]
        if kind == "ecg":
            lead = _ask(
                st.selectbox, "Channel", by_name, default=named[0] if named else None, key=f"lead-{key}"
            )
            chosen = [lead] if lead else []
            settings["detector"] = _ask(
                st.radio, "Beat detector", ("default", "paper"), key=f"detector-{key}", horizontal=True
            )
        else:
            chosen = _ask(
                st.multiselect,
                "Channels",
                by_name,
                default=[] if device.bands is not None else named,
                key=f"leads-{key}",
            )
        first = by_name[chosen[0]] if chosen else device.channels[0]
        stated = f"{first.rate_hz:g}, as the file says" if first.rate_hz else "not in the file"
        settings["rate_hz"] = _ask(
            st.number_input, "Rate, Hz", 1.0, default=None, placeholder=stated, key=f"rate-{key}"
        )
        if kind == "eeg":
            stated = f"{first.unit}, as the file says" if first.unit else "not in the file"
            settings["unit"] = _ask(
                st.selectbox, "Unit", _UNITS, default=None, placeholder=stated, key=f"unit-{key}"
            )
        settings["channels"] = chosen
    if device.format == AUDIO:
        label = "Level of a full-scale 1 kHz sine, dB"
        settings["full_scale_db"] = _ask(
            st.number_input, label, 40.0, 180.0, default=None, key=f"scale-{key}"
        )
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
    way = _ask(st.selectbox, question, list(ways), format_func=ways.__getitem__, key=f"start-{key}")
    if way in partners:
        return partners[way].model_copy(update={"offset_s": partners[way].offset_s + offset_s})
    if way.startswith(_MARKER):
        return Timing(anchor=way.removeprefix(_MARKER), offset_s=offset_s)
    if way == _TYPED:
        return Timing(
            start=_ask(
                st.text_input, "Start", default="", placeholder="2026-05-04 10:30:00", key=f"typed-{key}"
            )
            or None,
            offset_s=offset_s,
        )
    return Timing(start=None if way == _OWN else way, offset_s=offset_s)


def _marked_stream(upload: Upload, device: DeviceFile) -> SoundTypeStream | None:
    """What the user has marked on this recording so far."""
    events, duration_s = _marks(upload)
    return (
        SoundTypeStream("sound_types", replace(device, events=events), duration_s, events) if events else None
    )


def _first_look(upload: Upload) -> FieldFile | _Unread:
    """The file as we recognise it, or why it gives a walk nothing. Each is read once."""
    key = f"look-{upload.file_id}"
    if key not in st.session_state:
        with st.spinner(f"Reading {plain(upload.name)}…"), on_disk(upload) as path:
            try:
                st.session_state[key] = FieldFile(upload, _recognised(path))
            except InputError as cause:
                st.session_state[key] = _Unread(cause.with_traceback(None), is_meant_as_recording(path))
    return st.session_state[key]  # type: ignore[no-any-return]


def _recognised(path: Path) -> DeviceFile:
    if path.suffix.lower() in VIDEO_SUFFIXES:
        return _video(path)
    device = read_device(path)
    check_channels(device)
    return device


def _video(path: Path) -> DeviceFile:
    """Its sound, if it has any, on the clock and the track of the camera's own GPS, if it has that."""
    track, device = video_track(path), DeviceFile(path.name, "Video", None)
    with suppress(InputError):
        device = read_device(path)
    return device if track is None else replace(longest_route(path, [track]), format=device.format)


def _ask_role(upload: Upload, cause: InputError, *, broken: bool = False) -> FieldFile | None:
    if not _role(upload):
        if broken:
            st.warning(plain(cause))
        else:
            quiet(str(cause))
    if not _may_hold_data(upload):
        return None
    label, hint = f"{plain(upload.name)} holds", "To use it, say what it holds"
    role = _ask(
        st.selectbox,
        label,
        list(_ROLES),
        format_func=_ROLES.__getitem__,
        key=f"role-{upload.file_id}",
        default=None,
        placeholder=hint,
    )
    return None if role is None else _read_as(upload, None if role == "track" else role)


def _may_hold_data(upload: Upload) -> bool:
    return upload.name.lower().endswith(DEVICE_SUFFIXES)


def _read_as(upload: Upload, expect: str | None) -> FieldFile | None:
    device = read_upload(upload, read_device, expect=expect)
    return None if device is None else FieldFile(upload, device)


@st.cache_resource(show_spinner="Simulating a field day…")
def _simulated_files() -> list[_SampleFile]:
    with tempfile.TemporaryDirectory() as folder:
        day = write_field_day(Path(folder), extract=open_extract(sample_extract_path(), None))
        return [
            _SampleFile(path.name, path.read_bytes())
            for path in (day.track, day.physiology, day.sound, day.labels)
        ]


def _video_card(workspace: Workspace, file: FieldFile) -> tuple[Stream, Timing] | None:
    """Frames are scored in the background when asked, since that takes a minute for ten minutes."""
    key = f"{file.upload.file_id}-video"
    with st.container(border=True, gap="xsmall"), explained():
        st.write(f"**View shares** {plain(file.device.name)}")
        album = workspace.find(Album, recall(f"album-{key}", str, "", of=THIS_MACHINE))
        if album is None:
            if not st.button(
                "Score its frames", key=f"score-{key}", help="The first run downloads the image backbone."
            ):
                return None
            album = add_album(
                workspace, file.upload.name, {file.upload.name: file.upload.getvalue()}, shares_only=True
            )
            keep(f"album-{key}", album.id, of=THIS_MACHINE)
            st.rerun()
        if (scores := wait_for_scores(workspace, album)) is None:
            return None
        stream = replace(ViewStream.of(file.device.name, scores), album=album.id)
        sound = {"With its own sound": _sound_timing(file)} if file.device.format == AUDIO else {}
        quiet(f"{len(stream.shares):,} frames scored. They are kept as an album, under City > Photos.")
        return stream, _ask_start(stream.device, _ask_offset(key), sound, False, key)
    return None


def _partners(files: Sequence[FieldFile], streams: Sequence[tuple[Stream, Timing]]) -> dict[str, Timing]:
    """What labels may have been made on, likeliest first, each with the timing that they then get."""
    audio = {f"With {f.device.name}": _sound_timing(f) for f in files if f.device.format == AUDIO}
    metered = any(stream.kind == "sound" and stream.device.format != AUDIO for stream, _ in streams)
    return audio | ({"With the sound log": Timing(start="sound")} if metered else {})


def _sound_timing(file: FieldFile) -> Timing:
    return st.session_state[f"timing-{file.upload.file_id}-sound"]  # type: ignore[no-any-return]


def _card(
    file: FieldFile, kind: Kind, *, partners: dict[str, Timing], logged: bool
) -> tuple[Stream, Timing] | None:
    device, key = file.device, f"{file.upload.file_id}-{kind}"
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            used = _ask(
                st.checkbox,
                f"**{KINDS[kind]}** {plain(device.name)}",
                default=True,
                key=f"use-{key}",
                width="stretch",
            )
            with st.popover("Adjust", type="tertiary", key=f"adjust-{key}"):
                settings, offset_s = _ask_settings(device, kind, key), _ask_offset(key)
                known_start = st.container()
        with known_start if device.start is not None else st.container():
            timing = st.session_state[f"timing-{key}"] = _ask_start(device, offset_s, partners, logged, key)
        if not used:
            return None
        if device.format == AUDIO and settings.full_scale_db is None:
            quiet("For levels, calibrate this audio under Adjust. Sound types can be marked without that.")
            return None
        try:
            stream = _processed(file, kind, settings, key)
        except StreetPhysError as error:
            (st.info if isinstance(error, OptionNeeded) else st.error)(f"{plain(error)} See **Adjust**.")
            return None
        quiet(" ".join([f"{stream_words(stream)}.", *device.notes]))
        return stream, timing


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
