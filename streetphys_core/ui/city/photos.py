"""Scored photos and video, and a scorer trained on the user's own ratings."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.names import file_stem
from streetphys_core.perception.pipeline import Analyser, load_analyser
from streetphys_core.perception.scorer import load_scorer
from streetphys_core.perception.training import METHODS, Training, rated_set, scores_from_votes, train_scorer
from streetphys_core.perception.votes import score_votes
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.readers.votes import read_scores, read_votes
from streetphys_core.ui.albums import ask_album, offer_scoring, wait_for_scores
from streetphys_core.ui.choices import keep, remembered
from streetphys_core.ui.components import offer_file, show_table
from streetphys_core.ui.page import (
    choose_next,
    explained,
    heading,
    pick_saved,
    plain,
    quiet,
    tell,
    typed_path,
)
from streetphys_core.ui.things import offer_changes
from streetphys_core.ui.uploads import ask_datum, offer_packed, on_disk, read_upload
from streetphys_core.ui.words import offer_criteria
from streetphys_core.views.panels import classes_html, scores_html, tidy_photo_scores
from streetphys_core.vision.hub import DEFAULT_BACKBONE, INCEPTION
from streetphys_core.vision.overlay import overlay
from streetphys_core.workspace.albums import (
    add_scorer,
    album_image,
    album_source,
    has_own_images,
    import_scorer,
    map_album,
    place_album,
    point_album,
    score_in_full,
    scorer_files,
    scorer_folder,
    unreadable_files,
    why_score_again,
)
from streetphys_core.workspace.kinds import Album, SavedScorer
from streetphys_core.workspace.routes import refresh_routes
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_ROWS_SHOWN = 2000


def show_photos(workspace: Workspace, panel: DeltaGenerator) -> None:
    with panel, explained():
        if added := ask_album(workspace, key="city-album"):
            choose_next("album", added)
            st.rerun()
    with panel:
        album = (
            pick_saved(workspace, Album, "Album", remember=True, key="album")
            if any(workspace.listing(Album))
            else None
        )
    if album is None:
        st.info(
            "Drop street photos or a walk video on the right, to get each image's view shares and six "
            "perception scores, and scores for any criterion that you type. If they have no GPS, add a table "
            "of file, lat and lon, or the video's track."
        )
        return
    scores = wait_for_scores(workspace, album)
    with panel, explained(), st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Positions", icon=":material/location_on:"):
            _positions_dialog(workspace, album)
        if not has_own_images(workspace, album) and st.button("Folder", icon=":material/folder_open:"):
            _folder_dialog(workspace, album)
        offer_changes(workspace, album)
    with panel:
        offer_criteria(workspace, album)
    if scores is None:
        return
    if reason := why_score_again(album, scores):
        st.info(reason)
        if st.button("Score them again"):
            with explained():
                score_in_full(workspace, album)
                st.rerun()
    with panel:
        number = remembered(
            st.number_input, f"Image, of {len(scores):,}", 1, len(scores), key="image", of=album.id, default=1
        )
        _show_next_step(workspace, album, scores)
    with explained():
        _show_image(workspace, album, scores.iloc[number - 1], panel)
    if causes := unreadable_files(workspace, album):
        st.warning(plain(f"{len(causes):,} could not be read. {' '.join(causes[:3])}"))
        offer_scoring(workspace, album, "Try those again")
    show_table(scores, key="scores", shown=tidy_photo_scores(scores.head(_ROWS_SHOWN)))


def show_own_scorer(workspace: Workspace, panel: DeltaGenerator) -> None:
    with panel:
        kind = remembered(
            st.radio, "I have", ("Pairwise votes", "Scores, 0 to 10"), key="ratings-kind", horizontal=True
        )
        upload = st.file_uploader("Their table", list(TABLE_SUFFIXES))
        found = (
            None if upload is None else read_upload(upload, _votes if kind == "Pairwise votes" else _scores)
        )
    if upload is None or found is None:
        st.info(
            "Drop a table on the right: votes (`left`, `right`, `winner`, `criterion`) to rank photos, or "
            "scores (`file` and a column for each criterion). With the rated photos added under **Photos**, "
            "either trains a scorer of your own."
        )
        _show_scorers(workspace)
        return
    table, ratings = found
    key = f"trained-{upload.file_id}"
    with explained():
        if trained := _offer_training(workspace, ratings, panel):
            st.session_state[key] = trained
    if key in st.session_state:
        _show_training(*st.session_state[key])
    _show_scorers(workspace)
    heading("Ratings")
    if kind == "Pairwise votes":
        quiet(
            "A score is ten times the chance of beating an average photo (Bradley-Terry). "
            "Its standard error and the paper's Q-score follow it."
        )
    show_table(table, key="ratings", shown=table.head(2000))


def _show_scorers(workspace: Workspace) -> None:
    heading("Your scorers")
    with st.container(horizontal=True, vertical_alignment="center"), explained():
        saved = pick_saved(
            workspace,
            SavedScorer,
            "Scorer",
            key="own-scorer",
            remember=True,
            placeholder="None yet",
            label_visibility="collapsed",
        )
        with st.popover("Files"):
            if saved is not None:
                name = f"{file_stem(saved.name) or 'scorer'}.zip"
                offer_file("Download", name, partial(scorer_files, workspace, saved))
            if added := offer_packed("scorer", partial(import_scorer, workspace)):
                choose_next("own-scorer", added)
                st.rerun()
        if saved is not None:
            offer_changes(workspace, saved)


def _votes(path: Path, **reading: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    votes = read_votes(path, **reading)
    return score_votes(votes), scores_from_votes(votes)


def _scores(path: Path, **reading: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    scores = read_scores(path, **reading)
    return scores.reset_index(), scores


def _offer_training(
    workspace: Workspace, ratings: pd.DataFrame, panel: DeltaGenerator
) -> tuple[str, Training, tuple[str, ...]] | None:
    """When the button is pressed: the new scorer's name, its tests, and why any photo was left out."""
    with panel:
        album = pick_saved(
            workspace,
            Album,
            "The rated photos",
            remember=True,
            key="rated-album",
            only=lambda one: not one.is_video,
            placeholder="Add them under Photos",
        )
        name = remembered(st.text_input, "Name", key="scorer-name", default="My scorer")
        with st.expander("Method", type="compact"):
            head = remembered(
                st.selectbox,
                "Head",
                list(METHODS),
                format_func=lambda one: METHODS[one].title,
                key="head",
                default="ridge",
            )
            backbone = remembered(
                st.selectbox, "Frozen backbone", (DEFAULT_BACKBONE, INCEPTION), key="backbone"
            )
            compare = remembered(
                st.toggle, "Compare every head, as in the paper's tables", key="every-head", default=False
            )
        pressed = st.button("Train", type="primary", disabled=album is None or not name.strip())
    if not pressed or album is None:
        return None
    bar = st.progress(0.0, "Loading the backbone. Stay on this page until training ends.")

    def progress(stage: str, done: int, total: int) -> None:
        bar.progress(done / total, f"{stage}: {done:,} of {total:,}. Stay on this page until training ends.")

    try:
        source = album_source(workspace, album)
        rated = rated_set(source, ratings, backbone=backbone, progress=progress)
        trained = train_scorer(rated, head=head, compare=compare, progress=progress)
        return add_scorer(workspace, name, trained.scorer).name, trained, rated.left_out
    finally:
        bar.empty()


def _show_training(name: str, trained: Training, left_out: tuple[str, ...]) -> None:
    card = trained.scorer.card
    st.success(f"{plain(card.label)}. To use it, choose **{plain(name)}** among the options under Photos.")
    if left_out:
        st.warning(plain(f"Left out: {len(left_out):,} of the rated images. {' '.join(left_out[:3])}"))
    quiet(f"Tested with {card.held_out}. Spearman is 1 for a perfect ranking, and 0 for none.")
    tables = {key: table for key, table in reversed(trained.tables.items()) if len(table)}
    labels = [key.capitalize() if key in ("spearman", "accuracy") else key.upper() for key in tables]
    for tab, (key, table) in zip(st.tabs(labels), tables.items(), strict=True):
        with tab:
            show_table(table, key=key, shown=table.round(2))


def _show_next_step(workspace: Workspace, album: Album, scores: pd.DataFrame) -> None:
    if placed := scores["lat"].count():
        quiet(f"{placed:,} have a position.")
        if st.button("Map them", type="primary", icon=":material/map:", width="stretch"):
            with explained(), st.spinner("Putting the city together…"):
                choose_next("city", city := map_album(workspace, album))
                if album.criteria:
                    keep("criterion", list(album.criteria)[-1], of=city.id)
                st.query_params["part"] = "Map"
                st.rerun()
        offer_file("GeoPackage", "scores.gpkg", partial(table_bytes, scores, ".gpkg"))
    else:
        quiet("None has a position. To map them, add a table or a track under Positions.")


@st.dialog("Where the images are kept")
def _folder_dialog(workspace: Workspace, album: Album) -> None:
    with st.form("folder", border=False):
        known = album.source if Path(album.source).anchor else ""
        typed = st.text_input("Their folder, zip or video on this machine", known)
        quiet("The images stay where they are, and keep their scores.")
        if st.form_submit_button("Use these images", type="primary"):
            with explained():
                tell(point_album(workspace, album, typed_path(typed)))
                st.rerun()


@st.dialog("Where the images were taken")
def _positions_dialog(workspace: Workspace, album: Album) -> None:
    wanted = "A track with times" if album.is_video else "A table of file, lat and lon"
    relation = "in place of" if album.is_video else "to correct or add to"
    instead = f", {relation} {plain(Path(album.places).name)}" if album.places else ""
    upload = st.file_uploader(wanted + instead, list(TRACK_SUFFIXES), key="places")
    st.session_state.setdefault(key := f"datum-{album.id}", album.datum)
    datum = ask_datum(key)
    offset_s = (
        st.number_input("Second of the track at which the video starts", value=album.offset_s, step=1.0)
        if album.is_video
        else 0.0
    )
    quiet("The scores stay as they are. Cities and routes that use this album follow.")
    if st.button("Place them", type="primary"):
        with explained(), st.spinner("Placing…"), on_disk(upload) if upload else nullcontext() as file:
            place_album(workspace, album, file, datum=datum, offset_s=offset_s)
            refresh_routes(workspace, album)
            st.rerun()


def _show_image(workspace: Workspace, album: Album, row: pd.Series, panel: DeltaGenerator) -> None:
    image = album_image(workspace, album, row)
    photo, painted = st.columns(2)
    photo.image(image, width="stretch", alt="The photo")
    with painted:
        analyser = _analyser(album.segmenter)
        with st.spinner("Finding what is in view…"):
            segmentation = analyser.analyse(image).segmentation
        st.image(overlay(image, segmentation), width="stretch", alt="The photo, coloured by what is in view")
    st.html(classes_html(segmentation.shares()) + scores_html(row))
    with panel:
        quiet(f"{row['file']}. {row['model_label']}.")
        if album.scorer:
            quiet(f"The scorer’s terms: {load_scorer(scorer_folder(workspace, album.scorer)).card.terms}")
        if not album.segmenter:
            quiet(analyser.share_head.card.terms)


@st.cache_resource(max_entries=2, show_spinner="Loading the image models…")
def _analyser(segmenter: str | None) -> Analyser:
    return load_analyser(segmenter=segmenter, scores=False)
