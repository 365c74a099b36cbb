"""The least that Streamlit can do for a slider: one fragment with one line layer and one chart."""

import numpy as np
import plotly.graph_objects as go
import pydeck as pdk
import streamlit as st

ALONG = np.linspace(0, 1, 161)
PLACES = np.column_stack([24.94 + 0.012 * ALONG, 60.17 + 0.001 * np.sin(9 * ALONG)]).round(6).tolist()


@st.fragment
def follow():
    values = 100 + st.slider("Greenery", -30, 40, 0) * np.sin(5 * ALONG)
    pieces = [{"path": PLACES[i : i + 2], "colour": [int(values[i]), 80, 80]} for i in range(160)]
    line = pdk.Layer("PathLayer", pieces, id="route", get_path="path", get_color="colour", get_width=15)
    view = pdk.ViewState(longitude=24.946, latitude=60.17, zoom=14.5)
    st.pydeck_chart(pdk.Deck([line], initial_view_state=view, map_provider=None), height=372, width=930)
    st.plotly_chart(go.Figure(go.Scatter(y=values.tolist(), name="After")), height=230, width=930)


st.set_page_config(layout="wide")
follow()
