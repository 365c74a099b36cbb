"""Q-scores from votes, and a scorer trained on the user's own ratings."""

from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.perception.fitting import METHODS
from streetphys_core.perception.training import Training, rated_set, scores_from_votes, train_scorer
from streetphys_core.perception.votes import q_scores
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.votes import read_scores, read_votes
from streetphys_core.ui.components import show_table
from streetphys_core.ui.page import explained, heading, plain, quiet
from streetphys_core.ui.uploads import read_upload
from streetphys_core.vision.backbone import DEFAULT_BACKBONE
from streetphys_core.vision.inception import INCEPTION
from streetphys_core.workspace.albums import album_folder, list_albums
from streetphys_core.workspace.scorers import add_scorer
from streetphys_core.workspace.store import Workspace


def show(workspace: Workspace, panel: DeltaGenerator) -> None:
    with panel:
        kind = st.radio("I have", ("Pairwise votes", "Scores, 0 to 10"), horizontal=True)
        upload = st.file_uploader("Their table", list(TABLE_SUFFIXES))
        found = (
            None if upload is None else read_upload(upload, _votes if kind == "Pairwise votes" else _scores)
        )
    if found is None:
        st.info(
            "Bring votes to get Q-scores. With the photos in an album, ratings train a scorer of your own."
        )
        return
    table, ratings = found
    with panel, explained():
        _offer_training(workspace, ratings)
    if trained := st.session_state.get("trained-scorer"):
        _show_training(trained)
    heading("Ratings")
    show_table(table, key="ratings", shown=table.head(2000))


def _votes(path: Path, **reading: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    votes = read_votes(path, **reading)
    return q_scores(votes), scores_from_votes(votes)


def _scores(path: Path, **reading: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    scores = read_scores(path, **reading)
    return scores.reset_index(), scores


def _offer_training(workspace: Workspace, ratings: pd.DataFrame) -> None:
    albums = {album.id: album for album in list_albums(workspace)[0]}
    chosen = st.selectbox(
        "The rated photos",
        list(albums),
        format_func=lambda id: albums[id].name,
        placeholder="Add them under Photos",
    )
    head = st.selectbox("Head", list(METHODS), list(METHODS).index("ridge"), lambda name: METHODS[name].title)
    backbone = st.selectbox("Frozen backbone", (DEFAULT_BACKBONE, INCEPTION))
    compare = st.toggle("Compare every head, as in the paper's tables")
    name = st.text_input("Name", "My scorer")
    if st.button("Train", type="primary", disabled=chosen is None) and chosen is not None:
        bar = st.progress(0.0)

        def progress(stage: str, done: int, total: int) -> None:
            bar.progress(done / total, stage)

        source = album_folder(workspace, albums[chosen]) / albums[chosen].source
        rated = rated_set(source, ratings, backbone=backbone, progress=progress)
        trained = st.session_state["trained-scorer"] = train_scorer(
            rated, head=head, compare=compare, progress=progress
        )
        add_scorer(workspace, name, trained.scorer)
        bar.empty()


def _show_training(trained: Training) -> None:
    card = trained.scorer.card
    st.success(f"{plain(card.label)}. Choose it under the options when you score photos.")
    quiet(f"Tested with {card.held_out}.")
    for tab, (name, table) in zip(
        st.tabs([name.upper() for name in trained.tables]), trained.tables.items(), strict=True
    ):
        with tab:
            show_table(table, key=name)
