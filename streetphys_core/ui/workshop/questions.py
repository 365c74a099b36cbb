"""What the room is asked about the photos, and what its votes say of a criterion in words."""

import streamlit as st

from streetphys_core.perception.refine import refine_scorer
from streetphys_core.perception.scorer import Scorer
from streetphys_core.ui.page import PAGES, explained, heading, pick_saved, quiet, tell
from streetphys_core.ui.words import ask_words
from streetphys_core.views.panels import QUESTIONS
from streetphys_core.workshop.room import Room
from streetphys_core.workspace.albums import is_scored, set_criterion
from streetphys_core.workspace.kinds import Album
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.workshops import album_words, ask_in_words, embed_room

_OTHER_WORDS = "Other words…"
"""No criterion has a capital letter."""


def pick_question(workspace: Workspace, room: Room, criterion: str) -> None:
    """The six, the room's own words, those of the albums, and a way to type more."""

    def chosen() -> None:
        st.session_state["question-chosen"] = st.session_state["question"]

    in_albums, own = album_words(workspace), room.words.opposites()
    st.session_state["question"] = criterion
    st.selectbox(
        "Question",
        list(dict.fromkeys([*in_albums, *own, *QUESTIONS, criterion, _OTHER_WORDS])),
        format_func=lambda name: name if name == _OTHER_WORDS else f"Ask: {QUESTIONS.get(name, name)}",
        key="question",
        on_change=chosen,
        label_visibility="collapsed",
    )
    wish = st.session_state.pop("question-chosen", None)
    if wish == _OTHER_WORDS:
        _words_dialog(room)
    elif wish in in_albums:
        with st.spinner("Reading…"):
            ask_in_words(room, in_albums[wish])
        st.rerun()
    elif wish is not None:
        room.ask(wish)
        st.rerun()


@st.dialog("Ask in your own words", width="medium")
def _words_dialog(room: Room) -> None:
    quiet(
        "A model scores the photos by these words too, and the room's votes show how far it can be trusted."
    )
    with explained():
        if scorer := ask_words("Ask the room"):
            with st.spinner("Looking at the photos…"):
                ask_in_words(room, scorer)
            st.rerun()


def keep_up_with_photos(room: Room, criterion: str) -> None:
    """Have the model look at any photo that was added since the words were."""
    with explained():
        if room.words.scorer(criterion):
            with st.spinner("Looking at the new photos…"):
                embed_room(room)


def offer_refining(workspace: Workspace, room: Room, scorer: Scorer) -> None:
    if st.button("Refine the map by these votes", icon=":material/tune:", width="stretch"):
        _refine_dialog(workspace, room, scorer)


@st.dialog("Refine the map by these votes", width="medium")
def _refine_dialog(workspace: Workspace, room: Room, scorer: Scorer) -> None:
    (criterion,) = scorer.card.words
    with explained():
        if criterion not in room.agreement():
            st.info("No vote on this question has a winner yet. Count some hands, or invite the room.")
            return
        with st.spinner("Learning from the votes…"):
            refined = refine_scorer(scorer, room.embeddings(), room.votes())
        heading("The words alone agree with")
        st.text(refined.card.agreement[criterion])
        heading("Once refined, on photos that were held out")
        st.text(refined.card.refined[criterion])
        doubt = (
            " So far that is not shown, and the map would be all pale."
            if refined.card.caveat(criterion)
            else ""
        )
        quiet(f"A coin agrees with half, so the whole interval must lie above 50%.{doubt}")
        albums = [one for one in workspace.all(Album) if is_scored(workspace, one)]
        if not albums:
            st.page_link(
                PAGES["City"], label="Add an album of photos to map", query_params={"part": "Photos"}
            )
            return
        first = next((at for at, one in enumerate(albums) if criterion in one.criteria), 0)
        album = pick_saved(workspace, Album, "Album", only=albums.__contains__, index=first)
        if st.button("Use the refined scores", type="primary") and album:
            set_criterion(workspace, album, refined)
            tell(f"“{criterion}” in {album.name} now rests on the votes. See it on the City page.")
            st.rerun()
