"""Choosing a study, and making one from walk tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.recordings.study import read_walks, spelled_alike
from streetphys_core.sample.cohort import simulate_cohort
from streetphys_core.ui.backdrop import open_extract
from streetphys_core.ui.page import explained, plain, quiet, stopping
from streetphys_core.ui.saved import open_next, pick_or_sample
from streetphys_core.ui.uploads import read_upload
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import SavedStudy, add_walks, delete_study, list_studies, study_walks
from streetphys_core.workspace.transitions import SAMPLE_STUDY

_SAMPLE = "Sample: simulated walkers in Helsinki"


@dataclass(frozen=True, eq=False)
class OpenStudy:
    key: str
    """Changes whenever the walks do, so it can stand for them in a cache."""
    name: str
    walks: list[pd.DataFrame]
    id: str
    walk_ids: tuple[str, ...]
    """These and `id` stay the same when walks are added."""


def pick_study(workspace: Workspace) -> OpenStudy:
    """The study picker with its buttons. The user's own studies come before the sample."""
    study = pick_or_sample("Study", list_studies(workspace), _SAMPLE)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Add walks", icon=":material/add:"):
            _add_dialog(workspace, study)
        if study is not None:
            with st.popover("Delete", type="tertiary"), explained():
                if st.button(f"Yes, delete {plain(study.name)} and its {len(study.walks)} walks"):
                    delete_study(workspace, study)
                    st.rerun()
    with stopping():
        return _sample() if study is None else _open(workspace, study)


@st.cache_resource(show_spinner="Simulating 32 walks…")
def _sample() -> OpenStudy:
    walks = simulate_cohort(extract=open_extract(sample_extract_path(), None))
    return OpenStudy("sample", _SAMPLE, walks, SAMPLE_STUDY, tuple(map(str, range(len(walks)))))


@st.cache_resource(max_entries=3, show_spinner="Opening the walks…")
def _open(workspace: Workspace, study: SavedStudy) -> OpenStudy:
    walks = spelled_alike(study_walks(workspace, study))
    return OpenStudy(f"{study.id}-{study.revision}", study.name, walks, study.id, study.walks)


@st.dialog("Add walks", width="medium")
def _add_dialog(workspace: Workspace, study: SavedStudy | None) -> None:
    name = st.text_input("Study", study.name if study else "My study", help="A new name starts a new study.")
    uploads = st.file_uploader(
        "Walk tables", list(TRACK_SUFFIXES), accept_multiple_files=True, max_upload_size=200
    )
    walks = [walk for upload in uploads for walk in read_upload(upload, _walks_in) or []]
    if not uploads:
        quiet("One row a second, as the commands walk and study write them.")
    if walks and st.button(f"Add {len(walks)} walks", type="primary"):
        with explained():
            open_next("Study", add_walks(workspace, name, walks))


def _walks_in(path: Path, **reading: Any) -> list[pd.DataFrame]:
    return read_walks([path], **reading)
