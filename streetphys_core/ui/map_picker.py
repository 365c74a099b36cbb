"""Choosing among the workspace's maps, and adding one by file or by place."""

import streamlit as st

from streetphys_core.ui.page import explained
from streetphys_core.ui.uploads import on_disk
from streetphys_core.workspace.maps import add_map, download_place_map, list_maps
from streetphys_core.workspace.store import Workspace


def ask_map(workspace: Workspace, label: str, *, key: str) -> str | None:
    choice = st.container()
    with st.expander("Add an OpenStreetMap extract", type="compact"), explained():
        upload = st.file_uploader("A district's .osm.pbf", type="pbf", key=f"{key}-osm")
        if upload is not None and st.button("Add this map"):
            with st.spinner("Reading the map…"), on_disk(upload) as path:
                st.session_state[f"{key}-map"] = add_map(workspace, path, upload.name).id
        place = st.text_input(
            "Or a place to download",
            placeholder="Kallio, Helsinki",
            help="The name is sent to a public geocoder.",
        )
        if place and st.button("Download it"):
            with st.spinner("Fetching the map…"):
                st.session_state[f"{key}-map"] = download_place_map(workspace, place).id
    maps = {one.id: one.name for one in list_maps(workspace)}
    empty = "None" if maps else "Add one below"
    return choice.selectbox(label, list(maps), None, maps.__getitem__, key=f"{key}-map", placeholder=empty)
