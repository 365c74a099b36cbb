"""What a study's walks show, and a model trained on them."""

import streamlit as st

from streetphys_core.ui.page import start_page, stopping
from streetphys_core.ui.parts import pick_part
from streetphys_core.ui.research import (
    associations,
    comparison,
    exposure,
    lags,
    sound_types,
    training,
    transitions,
)
from streetphys_core.ui.research.selection import pick_columns
from streetphys_core.ui.study_picker import pick_study

PARTS = {
    "Associations": associations.show,
    "Sound types": sound_types.show,
    "Lags": lags.show,
    "Transitions": transitions.show,
    "Exposure": exposure.show,
    "Training": training.show,
    "Comparison": comparison.show,
}

workspace = start_page("Research")
stage, panel = st.columns([10, 3], gap="medium")
with panel:
    selection = pick_columns(pick_study(workspace))
with stage, stopping():
    part = pick_part(PARTS)
    if selection.missing and part != "Training":
        st.info(selection.missing)
    else:
        PARTS[part](workspace, selection, panel)
