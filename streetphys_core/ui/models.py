"""The model that drives maps and scenarios."""

import streamlit as st

from streetphys_core.response.model import ResponseModel
from streetphys_core.workspace.models import SavedModel, load_saved, model_in_use
from streetphys_core.workspace.store import Workspace


def open_model(workspace: Workspace) -> ResponseModel:
    return open_saved_model(workspace, model_in_use(workspace))


@st.cache_resource(max_entries=6, show_spinner="Loading the model…")
def open_saved_model(workspace: Workspace, saved: SavedModel | None) -> ResponseModel:
    return load_saved(workspace, saved)
