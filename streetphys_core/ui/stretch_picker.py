"""Choosing the stretch that the sliders change."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from streetphys_core.scenarios.interventions import Intervention, free_stretch
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.ui.draft import Draft, named_places, place_of
from streetphys_core.ui.levers import ask_metres, place_around
from streetphys_core.ui.page import quiet

_MOST_PILLS = 5


def pick_stretch(draft: Draft, zones: Sequence[RiskZone]) -> None:
    """Which of the scenario's stretches is active, and where it lies: by zone, by street or in metres."""
    _pick_active(draft)
    if draft.current.drawing:
        quiet(f"{draft.current.stretch}, as drawn. Measures and sliders add to the drawing.")
        return
    _pick_place(draft, zones)
    ask_metres(
        draft.current.stretch,
        draft.street.shape.length_m,
        lambda stretch: draft.edit(stretch=stretch, place=""),
        key="metres",
    )


def _pick_active(draft: Draft) -> None:
    """Buttons while they fit on one line, and a list for a plan of many stretches."""
    stretches = draft.scenario.interventions
    count = len(stretches)
    key = "active" if count <= _MOST_PILLS else "active-of-many"
    st.session_state[key] = draft.active
    shared: dict[str, Any] = {
        "key": key,
        "on_change": lambda: draft.select(st.session_state[key]),
        "label_visibility": "collapsed",
    }
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        if count <= _MOST_PILLS:
            labels = [f"Stretch {number}" if count < 3 else str(number) for number in range(1, count + 1)]
            st.pills("Stretch", range(count), format_func=labels.__getitem__, required=True, **shared)
            st.space("stretch")
        else:
            labels = [f"{number} of {count}: {one.description}" for number, one in enumerate(stretches, 1)]
            st.selectbox("Stretch", range(count), format_func=labels.__getitem__, **shared)
        fresh = Intervention(free_stretch(draft.scenario, int(draft.street.shape.length_m) + 1))
        st.button("Add", icon=":material/add:", type="tertiary", on_click=draft.add, args=(fresh,))
        st.button(
            "Remove", icon=":material/close:", type="tertiary", on_click=draft.remove, disabled=count < 2
        )


def _pick_place(draft: Draft, zones: Sequence[RiskZone]) -> None:
    street, current = draft.street, draft.current
    places: dict[str, dict[str, Any]] = {
        f"Risk zone {number} · {zone.origin}": {
            "place": place_of(street, zone.origin),
            "stretch": zone.origin,
        }
        for number, zone in enumerate(zones, 1)
    } | {f"{name} · {stretch}": {"place": name, "stretch": stretch} for name, stretch in named_places(street)}
    st.session_state["where"] = next(
        (k for k, at in places.items() if at["stretch"] == current.stretch), None
    )
    st.selectbox(
        "Where",
        list(places),
        None,
        key="where",
        on_change=lambda: draft.edit(**places.get(st.session_state["where"], {})),
        placeholder=current.place or "Choose a zone or street, or click the map",
        label_visibility="collapsed",
    )


def stretch_clicked(draft: Draft, distance_m: float) -> None:
    """A click on another of the scenario's stretches selects it; any other moves the active one there."""
    for index, one in enumerate(draft.scenario.interventions):
        if index != draft.active and one.stretch.start <= distance_m < one.stretch.end:
            draft.select(index)
            return
    if not draft.current.drawing:
        place, stretch = place_around(distance_m, draft.street.named_stretches)
        draft.edit(stretch=stretch, place=place)
