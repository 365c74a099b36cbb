"""Training a model, and the cards of those that there are."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.ui.components import confirmed
from streetphys_core.ui.model_card import SHIPPED, show_card
from streetphys_core.ui.models import open_saved_model
from streetphys_core.ui.page import PAGES, explained
from streetphys_core.ui.research.running import offer_start, show_job
from streetphys_core.ui.research.selection import Selection
from streetphys_core.ui.saved import by_id
from streetphys_core.workspace.models import (
    SavedModel,
    delete_model,
    import_model,
    list_models,
    model_files,
    model_in_use,
)
from streetphys_core.workspace.settings import remember
from streetphys_core.workspace.store import Workspace


def show(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    with panel:
        offer_start(workspace, selection, "training", "Train a model")
    models = dict(sorted(by_id(list_models(workspace)).items(), key=lambda item: -item[1].added))
    if show_job(workspace, "training"):
        return
    if selection.missing or not models:
        st.info(
            selection.missing
            or "**Train a model** fits one to this study. Until then, this is the shipped one."
        )
    with st.container(horizontal=True, vertical_alignment="center"), explained():
        chosen = st.selectbox(
            "Model",
            [*models, SHIPPED],
            format_func=lambda choice: models[choice].name if choice in models else choice,
            key=f"shown-model-{len(models)}",
            label_visibility="collapsed",
        )
        saved = models.get(chosen)
        _offer_use(workspace, saved)
        with st.popover("Files"), explained():
            _offer_files(workspace, saved, key=f"bring-{len(models)}")
        if saved is not None and confirmed("Delete", f"Delete {saved.name}?", key=f"delete-{saved.id}"):
            delete_model(workspace, saved)
            st.rerun()
    show_card(open_saved_model(workspace, models.get(chosen)).card)


def _offer_use(workspace: Workspace, saved: SavedModel | None) -> None:
    if saved == model_in_use(workspace):
        st.page_link(PAGES["Route"], label="In use: see it on a route", icon=":material/route:")
    elif st.button("Use on the maps", type="primary", disabled=bool(saved and not saved.for_maps)):
        remember(workspace, model=saved.id if saved else None)
        st.rerun()


def _offer_files(workspace: Workspace, saved: SavedModel | None, *, key: str) -> None:
    if saved is not None:
        st.download_button("Download", partial(model_files, workspace, saved), "model.zip", on_click="ignore")
    label = "Bring a model: its card.json and weights.safetensors"
    uploads = st.file_uploader(label, ["json", "safetensors"], True, key=key)
    if len(uploads) > 1:
        import_model(workspace, {upload.name: upload.getvalue() for upload in uploads})
        st.rerun()
