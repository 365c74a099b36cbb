import json

import pytest
from streamlit.testing.v1 import AppTest


def page(online, notes):
    import pydeck as pdk
    import streamlit as st

    from streetphys_core.ui import maps

    st.session_state["online"] = online
    maps.show_deck([], pdk.ViewState(60, 25, 14), key="map", height_px=300, legend="", notes=notes)


@pytest.mark.parametrize("notes", [[], ["© OpenStreetMap contributors"]])
@pytest.mark.parametrize("online", [True, False])
def test_the_online_basemap_needs_no_key_and_is_credited_once(online, notes, monkeypatch):
    monkeypatch.setattr("streetphys_core.ui.maps.adjust_deck", lambda **_: None)
    shown = AppTest.from_function(page, args=(online, notes), default_timeout=60).run()
    style = json.loads(shown.get("deck_gl_json_chart")[0].proto.json)["mapStyle"]
    credit = shown.get("html")[0].proto.body
    assert style.startswith("https://tiles.openfreemap.org/") == online
    assert credit.count("© OpenMapTiles") == online
    assert credit.count("© OpenStreetMap contributors") == (online or len(notes))
