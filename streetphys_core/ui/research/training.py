"""Training a model, and the cards of those that there are."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.ui.model_card import SHIPPED, show_card
from streetphys_core.ui.models import open_saved_model
from streetphys_core.ui.page import explained, plain
from streetphys_core.ui.research.running import offer_start, show_job
from streetphys_core.ui.research.selection import Selection
from streetphys_core.ui.saved import by_id
from streetphys_core.workspace.models import (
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
    show_job(workspace, "training")
    models = dict(sorted(by_id(list_models(workspace)).items(), key=lambda item: -item[1].added))
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.selectbox(
            "Model",
            [*models, SHIPPED],
            format_func=lambda choice: models[choice].name if choice in models else choice,
            key=f"shown-model-{len(models)}",
            label_visibility="collapsed",
        )
        saved = models.get(chosen)
        in_use = saved == model_in_use(workspace)
        if st.button(
            "In use on the maps" if in_use else "Use on the maps",
            disabled=in_use or bool(saved and not saved.for_maps),
        ):
            remember(workspace, model=saved.id if saved else None)
            st.rerun()
        with st.popover("Files"), explained():
            if saved is not None:
                st.download_button(
                    "Download", partial(model_files, workspace, saved), "model.zip", on_click="ignore"
                )
                with st.expander("Delete"):
                    st.button(
                        f"Yes, delete {plain(saved.name)}", on_click=delete_model, args=(workspace, saved)
                    )
            uploads = st.file_uploader(
                "Bring a model: its card.json and weights.safetensors",
                ["json", "safetensors"],
                True,
                key=f"bring-{len(models)}",
            )
            if len(uploads) > 1:
                import_model(workspace, {upload.name: upload.getvalue() for upload in uploads})
                st.rerun()
    show_card(open_saved_model(workspace, saved).card)
