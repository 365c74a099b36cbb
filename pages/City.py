"""How a city's streets look: from photos to scores."""

import streamlit as st

from streetphys_core.ui.city import own_scorer, photos
from streetphys_core.ui.page import start_page, stopping

PARTS = {"Photos": photos.show, "Own scorer": own_scorer.show}

workspace = start_page("City")
stage, panel = st.columns([10, 3], gap="medium")
with stage, stopping():
    part = st.segmented_control(
        "Part",
        list(PARTS),
        default="Photos",
        required=True,
        key="part",
        bind="query-params",
        label_visibility="collapsed",
    )
    PARTS[part](workspace, panel)
