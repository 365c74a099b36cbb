"""How a route is predicted to feel today, and where it needs work."""

import streamlit as st

from streetphys_core.ui.model_card import offer_model_card
from streetphys_core.ui.page import start_page
from streetphys_core.ui.route_page import (
    list_zones,
    pick_colouring,
    show_figures,
    show_headline,
    show_overview,
    show_walk,
)
from streetphys_core.ui.route_picker import pick_outlook

workspace = start_page("Route")
stage, panel = st.columns([5, 2], gap="medium")
headline, frame = stage.container(), stage.container(key="map-frame")

with panel:
    outlook = pick_outlook(workspace)
with headline:
    show_headline(outlook)
with frame:
    colouring = pick_colouring(outlook)
with panel:
    show_overview(workspace, outlook)
    zones = list_zones(workspace, outlook, colouring.targets)
    readout = st.container()
    offer_model_card(workspace, outlook.model)
with stage:
    show_walk(workspace, outlook, colouring, zones, frame=frame, readout=readout)
    show_figures(outlook)
