"""A city's streets as a stock pydeck GeoJsonLayer, recoloured in Python."""

import os
from pathlib import Path

import geopandas as gpd
import pydeck as pdk
import streamlit as st


@st.cache_resource
def streets():
    return gpd.read_parquet(Path(os.environ["STREETPHYS_WORKSPACE"]) / "streets.parquet")


st.set_page_config(layout="wide")
criterion = st.segmented_control("Criterion", ["Beautiful", "Lively", "Safe", "Wealthy"], default="Beautiful")
shown = streets()[["geometry"]].assign(red=(streets()[criterion.lower()] * 25).fillna(200).round())
layer = pdk.Layer(
    "GeoJsonLayer", shown, id="streets", get_line_color="[red, 80, 80]", line_width_min_pixels=1
)
view = pdk.ViewState(longitude=-73.97, latitude=40.71, zoom=9.7)
st.pydeck_chart(pdk.Deck([layer], initial_view_state=view, map_provider=None), height=545, width=1000)
