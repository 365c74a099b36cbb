"""What a study's walks show, and a model trained on them."""

from importlib import import_module

import streamlit as st

from streetphys_core.ui.page import start_page, stopping
from streetphys_core.ui.research.selection import pick_columns
from streetphys_core.ui.study_picker import pick_study

PARTS = ("Associations", "Sound types", "Lags", "Transitions", "Exposure", "Training", "Comparison")

workspace = start_page("Research")
stage, panel = st.columns([10, 3], gap="medium")
with panel:
    selection = pick_columns(pick_study(workspace))
with stage:
    part = st.segmented_control(
        "Part",
        PARTS,
        default=PARTS[0],
        required=True,
        key="part",
        bind="query-params",
        label_visibility="collapsed",
    )
    with stopping():
        import_module(f"streetphys_core.ui.research.{part.lower().replace(' ', '_')}").show(
            workspace, selection, panel
        )
