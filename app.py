"""The home page: what StreetPhys is, and one click to each job."""

import streamlit as st

from streetphys_core.ui.home_page import offer_jobs, show_current_route
from streetphys_core.ui.page import quiet, start_page
from streetphys_core.ui.route_picker import add_route_dialog
from streetphys_core.ui.workspace_dialog import offer_workspace

workspace = start_page("Home")
words, picture = st.columns([2, 3], gap="large")

with words:
    st.title("How does this street feel to walk along?", anchor=False)
    st.write(
        "StreetPhys works out what a walker sees and hears along a route, how pleasant it sounds, and how "
        "the body may answer. Find the stretches that need work, then try more greenery or less noise."
    )
    offer_jobs()
    with st.container(horizontal=True):
        if st.button("Add your own route", icon=":material/add:", type="primary"):
            add_route_dialog(workspace)
        offer_workspace(workspace)
    quiet(
        "Each figure comes with its likely range (90%) and says what it rests on. "
        "Your routes and recordings stay on this machine."
    )
with picture:
    show_current_route(workspace)
