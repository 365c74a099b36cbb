"""Adding an album, and waiting for its scores."""

import pandas as pd
import streamlit as st

from streetphys_core.errors import InputError
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.ui.page import explained, follow_job, pick_saved, plain, quiet, typed_path
from streetphys_core.ui.uploads import ask_datum
from streetphys_core.workspace.albums import (
    SOURCE_SUFFIXES,
    add_album,
    all_scores,
    is_scored,
    scores_path,
    scoring_job,
    start_scoring,
)
from streetphys_core.workspace.kinds import Album, SavedScorer
from streetphys_core.workspace.store import Workspace


def ask_album(workspace: Workspace, *, key: str) -> Album | None:
    """The form for new photos or a video. Gives the album when the user has just started scoring it."""
    round_key = f"{key}-round"
    key = f"{key}-{st.session_state.get(round_key, 0)}"
    suffixes = sorted({*SOURCE_SUFFIXES, *TRACK_SUFFIXES})
    uploads = st.file_uploader(
        "Photos, a zip or a video",
        suffixes,
        True,
        key=f"{key}-files",
        help="Add a table of file, lat and lon, or a track, if they have no GPS.",
    )
    with st.expander("A folder on this machine, and options", type="compact", key=f"{key}-options"):
        folder = st.text_input(
            "Folder", key=f"{key}-folder", help="For large sets. The images stay where they are."
        )
        datum = ask_datum(f"{key}-datum")
        scorer = pick_saved(
            workspace,
            SavedScorer,
            "Scorer",
            remember=True,
            key="scorer",
            default=None,
            placeholder="The shipped one",
        )
        segmenter = st.text_input(
            "Segmenter",
            key=f"{key}-segmenter",
            placeholder="The shipped one",
            help="A Hugging Face model's name, or its folder.",
        )
    if not (uploads or folder):
        return None
    quiet("The first run downloads 900 MB of networks from the model hub. Your images stay on this machine.")
    if not st.button("Score them", type="primary", key=f"{key}-go"):
        return None
    place = typed_path(folder) if folder else None
    more = f" and {len(uploads) - 1} more" if len(uploads) > 1 else ""
    name = place.name if place else uploads[0].name + more
    files = {upload.name: upload.getvalue() for upload in uploads}
    if len(files) < len(uploads):
        raise InputError(
            "Two of these files have the same name. Drop them in a zip, in folders of their own."
        )
    album = add_album(
        workspace,
        name,
        files,
        folder=place,
        datum=datum,
        scorer=scorer.id if scorer else None,
        segmenter=segmenter.strip() or None,
    )
    st.session_state[round_key] = st.session_state.get(round_key, 0) + 1
    return album


def wait_for_scores(workspace: Workspace, album: Album) -> pd.DataFrame | None:
    """The album's scores; or None, with the job's progress or a way to resume it on show."""
    job = scoring_job(workspace, album)
    if job and job.state == "running":
        follow_job(workspace, job)
        return None
    if job and job.message:
        st.error(plain(job.message))
    if is_scored(workspace, album):
        return _scores(workspace, album, scores_path(workspace, album).stat().st_mtime_ns)
    if not (job and job.message):
        st.info("Scoring was stopped.")
    offer_scoring(workspace, album, "Resume")
    return None


def offer_scoring(workspace: Workspace, album: Album, label: str) -> None:
    if st.button(label, key=f"resume-{album.id}-{label}"):
        with explained():
            start_scoring(workspace, album)
            st.rerun()


@st.cache_resource(max_entries=4, show_spinner=False)
def _scores(workspace: Workspace, album: Album, written_ns: int) -> pd.DataFrame | None:
    return all_scores(workspace, album)
