"""Choosing among the things that the user has saved."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from streetphys_core.ui.page import plain
from streetphys_core.workspace.store import Named

N = TypeVar("N", bound=Named)


def by_id(listed: tuple[Sequence[N], Sequence[str]]) -> dict[str, N]:
    """What a workspace listed, after a warning for each document that could not be opened."""
    for problem in listed[1]:
        st.warning(plain(problem))
    return {one.id: one for one in listed[0]}


def pick_or_sample(label: str, listed: tuple[Sequence[N], Sequence[str]], sample: str) -> N | None:
    """A saved document, or None for the sample, which comes last. `open_next` sets the choice."""
    saved = by_id(listed)
    if (wish := st.session_state.pop(f"open-{label}", None)) in saved:
        st.session_state[label.lower()] = wish
    chosen = st.selectbox(
        label,
        [*saved, sample],
        format_func=lambda choice: saved[choice].name if choice in saved else choice,
        key=label.lower(),
        persist_state="session",
        label_visibility="collapsed",
    )
    return saved.get(chosen)


def choose_next(label: str, document: Named) -> None:
    """Have this document chosen when the picker called `label` is next drawn, on any page."""
    st.session_state[f"open-{label}"] = document.id


def open_next(label: str, document: Named) -> None:
    """Re-run the page with this document chosen."""
    choose_next(label, document)
    st.rerun()
