"""What a study's walks show, and a model trained on them."""

import streamlit as st

from streetphys_core.ui.page import pick_part, start_page, stopping
from streetphys_core.ui.research import effects, exclusions, statistics, training, transitions, write_up
from streetphys_core.ui.study_picker import pick_columns, pick_study

PARTS = {
    "Associations": statistics.show_associations,
    "Effects": effects.show_effects,
    "Sound types": statistics.show_sound_types,
    "Lags": statistics.show_lags,
    "Transitions": transitions.show_transitions,
    "Exposure": statistics.show_exposure,
    "Exclusions": exclusions.show_exclusions,
    "Write-up": write_up.show_write_up,
    "Power": effects.show_power,
    "Training": training.show_training,
    "Comparison": training.show_gate_comparison,
}

workspace = start_page("Research")
stage, panel = st.columns([10, 3], gap="medium")
with panel:
    selection = pick_columns(pick_study(workspace))
with stage, stopping():
    part = pick_part(PARTS)
    if selection.missing and part not in ("Exclusions", "Training"):
        st.info(selection.missing)
    else:
        PARTS[part](workspace, selection, panel)
