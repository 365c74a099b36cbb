"""Choosing the stretch that the sliders change."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from streetphys_core.scenarios.interventions import Intervention, free_stretch
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.ui.draft import Draft, place_of
from streetphys_core.ui.page import quiet
from streetphys_core.walk import Stretch

_AROUND_CLICK_M = 50


def pick_stretch(draft: Draft, zones: Sequence[RiskZone]) -> None:
    """Which of the scenario's stretches is active, and where it lies: by zone, by street or in metres."""
    street, count = draft.street, len(draft.scenario.interventions)
    end = int(street.shape.length_m) + 1
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.session_state["active"] = draft.active
        st.pills(
            "Stretch",
            range(count),
            format_func=lambda index: f"Stretch {index + 1}" if count < 3 else str(index + 1),
            required=True,
            key="active",
            on_change=lambda: draft.select(st.session_state["active"]),
            label_visibility="collapsed",
        )
        st.space("stretch")
        fresh = Intervention(free_stretch(draft.scenario, end))
        st.button("Add", icon=":material/add:", type="tertiary", on_click=draft.add, args=(fresh,))
        st.button(
            "Remove", icon=":material/close:", type="tertiary", on_click=draft.remove, disabled=count < 2
        )

    if draft.current.drawing:
        quiet(f"{draft.current.stretch}, as drawn. Measures and sliders add to the drawing.")
        return
    places = [(f"Risk zone {number}", zone.origin) for number, zone in enumerate(zones, 1)]
    places += [*street.named_stretches, ("Whole route", Stretch(0, end))]
    by_label: dict[str, dict[str, Any]] = {
        f"{name} · {stretch}": {"place": name, "stretch": stretch} for name, stretch in places
    }
    for place in list(by_label.values())[: len(zones)]:
        place["place"] = place_of(street, place["stretch"])
    current = draft.current
    st.session_state["where"] = next(
        (k for k, place in by_label.items() if place["stretch"] == current.stretch), None
    )
    st.selectbox(
        "Where",
        list(by_label),
        None,
        key="where",
        on_change=lambda: draft.edit(**by_label.get(st.session_state["where"], {})),
        placeholder="Choose a zone or street, or click the map",
        label_visibility="collapsed",
    )

    def dragged() -> None:
        start, stop = st.session_state["metres"]
        draft.edit(stretch=Stretch(min(start, end - 1), max(stop, min(start + 1, end))), place="")

    st.session_state["metres"] = int(min(current.stretch.start, end)), int(min(current.stretch.end, end))
    st.slider("Metres", 0, end, format="%d m", key="metres", on_change=dragged, label_visibility="collapsed")


def stretch_clicked(draft: Draft, distance_m: float) -> None:
    """A click on another of the scenario's stretches selects it; any other moves the active one there."""
    for index, one in enumerate(draft.scenario.interventions):
        if index != draft.active and one.stretch.start <= distance_m < one.stretch.end:
            draft.select(index)
            return
    if draft.current.drawing:
        return
    around = Stretch(max(round(distance_m) - _AROUND_CLICK_M, 0), round(distance_m) + _AROUND_CLICK_M)
    here = [(name, s) for name, s in draft.street.named_stretches if s.start <= distance_m < s.end]
    place, stretch = here[0] if here else ("", around)
    draft.edit(stretch=stretch, place=place)
