"""Typing a criterion with its opposite."""

import streamlit as st

from streetphys_core.perception.scorer import Scorer
from streetphys_core.ui.choices import keep
from streetphys_core.ui.components import removable
from streetphys_core.ui.page import explained, quiet, tell
from streetphys_core.workspace.albums import criterion_scorers, remove_criterion, set_criterion
from streetphys_core.workspace.kinds import Album, SavedCity
from streetphys_core.workspace.store import Workspace


def ask_words(action: str) -> Scorer | None:
    """A form for the words. Gives their scorer when `action` is pressed."""
    with st.form("words", border=False):
        left, right = st.columns(2)
        words = left.text_input("A place that looks", placeholder="walkable")
        opposite = right.text_input("Rather than", placeholder="unwalkable")
        quiet(
            "English works best. The first use downloads an 813 MB model; your photos stay on this machine."
        )
        if not st.form_submit_button(action, type="primary"):
            return None
    with st.spinner("Reading the words…"):
        from streetphys_core.perception.words import scorer_from_words

        return scorer_from_words({words: opposite})


def offer_criteria(workspace: Workspace, album: Album) -> None:
    if st.button("Your own criterion", icon=":material/edit_note:", width="stretch"):
        _criteria_dialog(workspace, album)


@st.dialog("Score these photos on any criterion", width="medium")
def _criteria_dialog(workspace: Workspace, album: Album) -> None:
    quiet(
        "A model compares each photo with your words and their opposite. The scores are model-labelled and "
        "unchecked until people vote on the same words under Workshop > Photos."
    )
    with explained():
        if scorer := ask_words("Score the photos"):
            (criterion,) = scorer.card.words
            with st.spinner("Scoring…"):
                set_criterion(workspace, album, scorer)
            for city in workspace.all(SavedCity):
                if city.album == album.id:
                    keep("criterion", criterion, of=city.id)
            tell(f"Added “{criterion}” to {album.name}.")
            st.rerun()
    with explained():
        for criterion, saved in criterion_scorers(workspace, album).items():
            if removable(f"{saved.card.label}.", f"criterion-{album.criteria[criterion]}"):
                remove_criterion(workspace, album, criterion)
                st.rerun()
