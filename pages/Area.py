"""Which streets of an area most need work, what a budget buys there, and the calmest way through it."""

import streamlit as st

from streetphys_core.ui.area.budget import show_budget
from streetphys_core.ui.area.opened import open_area
from streetphys_core.ui.area.picker import pick_area
from streetphys_core.ui.area.streets import show_streets
from streetphys_core.ui.area.ways import show_ways
from streetphys_core.ui.model_card import offer_model_card
from streetphys_core.ui.page import pick_part, start_page, stopping

PARTS = {"Streets to fix": show_streets, "A budget": show_budget, "The calmest way": show_ways}

workspace = start_page("Area")
stage, panel = st.columns([5, 2], gap="medium")

with panel:
    saved = pick_area(workspace)
with stage, stopping():
    part = pick_part(PARTS)
    opened = open_area(workspace, saved)
    PARTS[part](workspace, opened, panel)
with panel:
    offer_model_card(workspace, opened.area.model)
