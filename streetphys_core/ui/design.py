"""The dialog in which a designer's drawing becomes a scenario."""

from collections.abc import Callable

import streamlit as st

from streetphys_core.ui.street import Street
from streetphys_core.workspace.scenarios import SavedScenario
from streetphys_core.workspace.store import Workspace


@st.dialog("Load a design", width="large")
def load_design_dialog(
    workspace: Workspace, street: Street, on_saved: Callable[[SavedScenario], None]
) -> None:
    """Upload a drawing, confirm its layers, and save it as a scenario, which `on_saved` gets."""
    st.file_uploader("A drawing")
