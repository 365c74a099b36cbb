"""The projector's first view: a map, a stretch, three sliders and three numbers."""

import streamlit as st

from streetphys_core.ui.page import explained, plain, quiet, stopping
from streetphys_core.ui.workshop.hosting import Workshop
from streetphys_core.ui.workshop.sketch import Sketch, current_sketch, pick_place, show_outcome, show_sliders
from streetphys_core.walk import Stretch
from streetphys_core.workspace.scenarios import save_scenario

_FIRST_STEP_POINTS = 10.0


def show(workshop: Workshop) -> None:
    greener = _FIRST_STEP_POINTS * ("greenery" in workshop.scene.snapshot.model.inputs)
    _follow(workshop, current_sketch(workshop.scene, greenery_points=greener))


@st.fragment
def _follow(workshop: Workshop, sketch: Sketch) -> None:
    stage, panel = st.columns([2, 1], gap="medium")
    with stage, stopping():
        show_outcome(sketch)
    with panel, st.container(key="controls"):
        st.html('<div class="question"><b>Where?</b></div>')
        pick_place(sketch)
        _pick_metres(sketch)
        st.html('<div class="question"><b>What changes?</b></div>')
        show_sliders(sketch)
        with st.container(key="large", horizontal=True):
            if st.button("Save", type="primary", width="stretch"):
                _save_dialog(workshop, sketch)
            st.button("Reset", on_click=sketch.reset, width="stretch")


def _pick_metres(sketch: Sketch) -> None:
    end, stretch = int(sketch.scene.shape.length_m) + 1, sketch.current.stretch

    def dragged() -> None:
        start, stop = st.session_state["room-metres"]
        sketch.edit(stretch=Stretch(min(start, end - 1), max(stop, min(start + 1, end))), place="")

    st.session_state["room-metres"] = int(min(stretch.start, end)), int(min(stretch.end, end))
    st.slider(
        "Metres", 0, end, format="%d m", key="room-metres", on_change=dragged, label_visibility="collapsed"
    )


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
