"""Photos and video, scored: each image beside its overlay."""

from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.perception.pipeline import Analyser, load_analyser
from streetphys_core.ui.albums import ask_album, wait_for_scores
from streetphys_core.ui.components import show_table
from streetphys_core.ui.page import explained, plain, quiet
from streetphys_core.ui.saved import by_id
from streetphys_core.views.photo_panels import classes_html, scores_html, tidy_photo_scores
from streetphys_core.vision.overlay import overlay
from streetphys_core.workspace.albums import (
    Album,
    album_image,
    delete_album,
    list_albums,
    start_scoring,
    unreadable_files,
)
from streetphys_core.workspace.scorers import scorer_folder
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_ROWS_SHOWN = 2000


def show(workspace: Workspace, panel: DeltaGenerator) -> None:
    with panel, explained():
        if added := ask_album(workspace, key="city-album"):
            st.session_state["album"] = added.id
            st.rerun()
    albums = by_id(list_albums(workspace))
    if not albums:
        st.info(
            "Drop street photos or a walk video to get each image's view shares and six perception scores."
        )
        return
    album = albums[
        panel.selectbox("Album", list(albums), format_func=lambda id: albums[id].name, key="album")
    ]
    scores = wait_for_scores(workspace, album)
    with panel, st.container(horizontal=True):
        if scores is not None and scores["lat"].notna().any():
            st.download_button(
                "GeoPackage", partial(table_bytes, scores, ".gpkg"), "scores.gpkg", on_click="ignore"
            )
        with st.popover("Delete", type="tertiary"), explained():
            if st.button(f"Yes, delete {plain(album.name)}"):
                delete_album(workspace, album)
                st.rerun()
    if scores is not None:
        _show_image(workspace, album, scores, panel)
        if causes := unreadable_files(workspace, album):
            st.warning(plain(f"{len(causes):,} could not be read. {' '.join(causes[:3])}"))
            st.button("Try those again", on_click=start_scoring, args=(workspace, album))
        show_table(scores, key="scores", shown=tidy_photo_scores(scores.head(_ROWS_SHOWN)))


def _show_image(workspace: Workspace, album: Album, scores: pd.DataFrame, panel: DeltaGenerator) -> None:
    number = panel.number_input(f"Image, of {len(scores):,}", 1, len(scores), key=f"image-{album.id}")
    row = scores.iloc[number - 1]
    analyser = _analyser(workspace, album.scorer, album.segmenter)
    with explained():
        image = album_image(workspace, album, row)
        segmentation = analyser.analyse(image).segmentation
        photo, painted = st.columns(2)
        photo.image(image, width="stretch", alt="The photo")
        painted.image(
            overlay(image, segmentation), width="stretch", alt="The photo, coloured by what is in view"
        )
        st.html(classes_html(segmentation.shares()) + scores_html(row))
    with panel:
        quiet(f"{row['file']}. {row['model_label']}.")
        quiet(" ".join(dict.fromkeys([analyser.share_head.card.terms, analyser.scorer.card.terms])))


@st.cache_resource(max_entries=2, show_spinner="Loading the image models…")
def _analyser(workspace: Workspace, scorer: str | None, segmenter: str | None) -> Analyser:
    return load_analyser(scorer=scorer_folder(workspace, scorer) if scorer else None, segmenter=segmenter)
