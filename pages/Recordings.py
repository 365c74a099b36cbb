"""From a field day's raw files to a checked walk, and many walks as one map."""

import streamlit as st

from streetphys_core.ui.field_files import drop_files, pick_walk
from streetphys_core.ui.many_walks import pick_mean_route, show_mean_route
from streetphys_core.ui.page import start_page, stopping
from streetphys_core.ui.recordings_page import offer_saving, show_alignment, show_evidence
from streetphys_core.ui.stream_cards import confirm_streams
from streetphys_core.ui.study_picker import pick_study

workspace = start_page("Recordings")
stage, panel = st.columns([2, 1], gap="medium")
toolbar = stage.container(horizontal=True)
job = toolbar.segmented_control(
    "Job", ["One walk", "Many walks"], default="One walk", required=True, label_visibility="collapsed"
)

# The uploader is drawn for both jobs, since a widget that is left out forgets its files.
with panel.container(key="one-walk" if job == "One walk" else "hidden"):
    files = drop_files()
    with stopping():
        track = pick_walk(files)
    confirmed = confirm_streams(workspace, files, track)

if job == "One walk":
    with stage:
        walk, placed = show_alignment(track, confirmed)
        show_evidence(workspace, walk, confirmed, files)
    with toolbar:
        offer_saving(workspace, walk, placed)
else:
    with panel:
        mean = pick_mean_route(pick_study(workspace))
    show_mean_route(workspace, mean, stage)
