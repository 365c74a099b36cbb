"""The row of buttons that divides a page into parts."""

from collections.abc import Iterable

import streamlit as st


def pick_part(names: Iterable[str]) -> str:
    """The chosen part, at first the first. It is kept in the address, so that a link can lead to it."""
    parts = list(names)
    return st.segmented_control(
        "Part",
        parts,
        default=parts[0],
        required=True,
        key="part",
        bind="query-params",
        label_visibility="collapsed",
    )
