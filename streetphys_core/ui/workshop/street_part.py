"""The projector's first view: a map, a stretch, three sliders and three numbers."""

import streamlit as st

from streetphys_core.ui.levers import ask_metres
from streetphys_core.ui.page import explained, plain, quiet, stopping
from streetphys_core.ui.workshop.hosting import Workshop
from streetphys_core.ui.workshop.sketch import Sketch, current_sketch, pick_place, show_outcome, show_sliders
from streetphys_core.workspace.scenarios import save_scenario


def show(workshop: Workshop) -> None:
    _follow(workshop, current_sketch(workshop.scene, greener=True))


@st.fragment
def _follow(workshop: Workshop, sketch: Sketch) -> None:
    stage, panel = st.columns([2, 1], gap="medium")
    with stage, stopping():
        show_outcome(sketch)
    with panel, st.container(key="controls"):
        st.html('<div class="question"><b>Where?</b></div>')
        pick_place(sketch)
        ask_metres(
            sketch.current.stretch,
            sketch.scene.shape.length_m,
            lambda stretch: sketch.edit(stretch=stretch, place=""),
            key="room-metres",
        )
        st.html('<div class="question"><b>What changes?</b></div>')
        show_sliders(sketch)
        with st.container(key="large", horizontal=True):
            if st.button("Save", type="primary", width="stretch"):
                _save_dialog(workshop, sketch)
            st.button("Reset", on_click=sketch.reset, width="stretch")


@st.dialog("Save as a scenario")
def _save_dialog(workshop: Workshop, sketch: Sketch) -> None:
    with st.form("save", border=False):
        name = st.text_input("Name")
        quiet("It will be on the Scenarios page and in the report.")
        if st.form_submit_button("Save scenario", type="primary"):
            with explained():
                saved = save_scenario(workshop.workspace, workshop.street.route, name, sketch.scenario)
                st.toast(f"Saved {plain(saved.name)}.")
                st.rerun()
