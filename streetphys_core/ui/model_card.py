"""The dialog that says what a model knows, and takes a walker's own levels."""

import streamlit as st

from streetphys_core.response.model import ResponseModel
from streetphys_core.ui.page import heading, plain, quiet
from streetphys_core.views.card_tables import gate_table, score_table
from streetphys_core.views.palette import title
from streetphys_core.workspace.store import Workspace


def offer_model_card(workspace: Workspace, model: ResponseModel) -> None:
    own = " · your own levels" if st.session_state.get("levels") else ""
    if st.button(f"Model: {plain(model.card.label.lower())}{own}", icon=":material/info:", type="tertiary"):
        _card_dialog(workspace, model)


@st.dialog("The model", width="medium")
def _card_dialog(workspace: Workspace, model: ResponseModel) -> None:
    card = model.card
    st.write(f"**{plain(card.name)}.** {plain(card.data.description)}")
    heading("Scores on held-out walks")
    st.dataframe(score_table(card), hide_index=True)
    quiet(
        "R² is the share of the variation within walkers that is explained. "
        + (
            "These walks are simulated, so the scores say nothing about real people."
            if card.simulated
            else ""
        )
    )
    heading("Inputs, training range and gate weights")
    st.dataframe(gate_table(card), hide_index=True)
    heading("Predict for a walker whose usual levels are")
    levels = st.session_state.get("levels", {})
    with st.form("own-levels", border=False):
        with st.container(horizontal=True):
            given = {
                name: st.number_input(
                    plain(title(name)),
                    min_value=0.01 if target.change == "ratio" else None,
                    value=levels.get(name),
                    placeholder=f"typical: {target.typical:.3g}",
                )
                for name, target in card.targets.items()
            }
        if st.form_submit_button("Apply"):
            st.session_state["levels"] = {name: level for name, level in given.items() if level is not None}
            st.rerun()
