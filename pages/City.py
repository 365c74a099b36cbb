"""How safe, lively or beautiful a city's streets look, and what goes with that."""

import streamlit as st

from streetphys_core.ui.city import districts, drivers, overview, own_scorer, photos, street_map
from streetphys_core.ui.city.picker import pick_city
from streetphys_core.ui.page import start_page, stopping
from streetphys_core.ui.parts import pick_part

OF_A_CITY = {
    "Map": street_map.show,
    "All six": overview.show_all_six,
    "Distributions": overview.show_distributions,
    "Drivers": drivers.show,
    "Districts": districts.show,
}
OF_IMAGES = {"Photos": photos.show, "Own scorer": own_scorer.show}

workspace = start_page("City")
stage, panel = st.columns([10, 3], gap="medium")
with stage, stopping():
    part = pick_part([*OF_A_CITY, *OF_IMAGES])
    if part in OF_IMAGES:
        OF_IMAGES[part](workspace, panel)
    else:
        with panel:
            city = pick_city(workspace)
        OF_A_CITY[part](workspace, city, panel)
