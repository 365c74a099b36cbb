"""The files of a field day: dropping them in, and choosing the track among them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import streamlit as st

from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.sensors.device_file import DeviceFile
from streetphys_core.readers.sensors.read import DEVICE_SUFFIXES, read_device
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.recordings.align import on_whole_seconds
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.sample.field_day import write_field_day
from streetphys_core.ui.backdrop import open_extract
from streetphys_core.ui.page import plain, quiet
from streetphys_core.ui.uploads import Upload, read_upload

_ROLES = {
    None: "Recognise it",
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


def drop_files() -> list[FieldFile]:
    """The user's files, or while there are none, the simulated field day."""
    suffixes = sorted({*DEVICE_SUFFIXES, *TRACK_SUFFIXES})
    uploads: list[Upload] = [
        *st.file_uploader("One walker's files", suffixes, accept_multiple_files=True, key="field-files")
    ]
    if not uploads:
        quiet("Drop a GPS track with ECG, RR, EEG, sound or label files. Until then, these are simulated.")
        uploads = [*_simulated_files()]
    files = []
    for upload in uploads:
        key = f"role-{upload.file_id}"
        device = read_upload(upload, read_device, expect=st.session_state.get(key))
        if device is None or st.session_state.get(key):
            st.selectbox(f"{plain(upload.name)} holds", list(_ROLES), format_func=_ROLES.__getitem__, key=key)
        if device is not None:
            files.append(FieldFile(upload, device))
    return files


def pick_walk(files: list[FieldFile]) -> pd.DataFrame | None:
    """The walk along the track, or with several tracks, along the one that the user picks."""
    tracks = [(file.upload.name, file.device.track) for file in files if file.device.track is not None]
    if not tracks:
        return None
    index = (
        st.selectbox("Track", range(len(tracks)), format_func=lambda i: tracks[i][0])
        if len(tracks) > 1
        else 0
    )
    return on_whole_seconds(walk_from_track(tracks[index][1]))


@st.cache_resource(show_spinner="Simulating a field day…")
def _simulated_files() -> list[_SampleFile]:
    with tempfile.TemporaryDirectory() as folder:
        day = write_field_day(Path(folder), extract=open_extract(sample_extract_path(), None))
        return [
            _SampleFile(path.name, path.read_bytes())
            for path in (day.track, day.physiology, day.sound, day.labels)
        ]
