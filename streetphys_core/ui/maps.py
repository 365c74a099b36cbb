"""A map on a page, with its legend and credit."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from html import escape
from typing import Any, NamedTuple

import pydeck as pdk
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import CREDIT, Bounds
from streetphys_core.ui.choices import remembered
from streetphys_core.ui.components import adjust_deck, served
from streetphys_core.ui.street import Backdrop, Outlook
from streetphys_core.views.deck import BASEMAP_CREDIT, context_layers, fit_view, make_deck, route_layers
from streetphys_core.views.route_map import RouteMap
from streetphys_core.views.shape import USUAL_MAP_PX
from streetphys_core.views.words import prediction_notes
from streetphys_core.walk import Mask


class Fit(NamedTuple):
    """What the browser keeps in view, and fills the frame with, once it knows how wide a map is."""

    subject: Bounds
    ground: Bounds | None = None


def base_layers(files: Mapping[str, bytes], *, key: str, three_d: bool = False) -> list[pdk.Layer]:
    urls = {
        name: served(content, "application/json", slot=f"{key}-{name}") for name, content in files.items()
    }
    return context_layers(urls, three_d=three_d, online=st.session_state["online"])


def ask_outcome(outlook: Outlook, label: str, *, key: str, more: Mapping[str, str] | None = None) -> str:
    """A remembered choice among the street's outcomes and `more`, which maps each choice to its label."""
    labels = {name: quantity(name).label for name in outlook.today.outcomes} | dict(more or {})
    chosen: str = remembered(
        st.selectbox,
        label,
        list(labels),
        format_func=labels.__getitem__,
        key=key,
        label_visibility="collapsed",
        filter_mode=None,
        width=200,
    )
    return chosen


def ask_three_d() -> bool:
    flat_or_solid: str = remembered(
        st.segmented_control,
        "View",
        ["2D", "3D"],
        required=True,
        key="dimensions",
        label_visibility="collapsed",
    )
    return flat_or_solid == "3D"


def model_notes(outlook: Outlook, targets: Sequence[str]) -> list[str]:
    """The labels under a predicted map: where the inputs come from, and how far to trust the model."""
    notes = [note for name in targets for note in _notes(outlook, name)]
    sun = [f"Sun at {outlook.today.sun_words}"] if "shade" in targets else []
    return list(dict.fromkeys(notes + sun))


@lru_cache(maxsize=4)  # It is asked for at every slider move.
def _notes(outlook: Outlook, name: str) -> list[str]:
    return prediction_notes(outlook.walk, outlook.model, name)


def click_id(key: str) -> str:
    """An id for a clickable layer. It changes with each click, which makes Streamlit drop its selection."""
    return f"click-{st.session_state.get(f'{key}-clicks', 0)}"


def show_deck(
    layers: Sequence[pdk.Layer],
    view: pdk.ViewState,
    *,
    key: str,
    height_px: int,
    legend: str,
    notes: Sequence[str],
    on_click: Callable[[int, dict[str, Any]], None] | None = None,
    on_place: Callable[[float, float], None] | None = None,
    tip: str = "{tip}",
    fit: Fit | None = None,
    ground: Sequence[pdk.Layer] = (),
    replacing: DeltaGenerator | None = None,
) -> None:
    """Draw a map inside a container keyed `map-frame…`.

    `on_click` gets the index and record of what was clicked, and `on_place` the (lat, lon) of any click.
    `ground` are the lowest of its layers, which stay as they are while a slider changes the others.
    A map that takes no clicks can be drawn on the canvas of one that it is `replacing`.
    """

    def clicked() -> None:
        selection = st.session_state[key]["selection"]
        for layer, indices in selection["indices"].items():
            st.session_state[f"{key}-clicks"] = st.session_state.get(f"{key}-clicks", 0) + 1
            if on_click:
                on_click(indices[0], selection["objects"][layer][0])

    deck = make_deck(layers, view, online=st.session_state["online"], tip=tip)
    draw = replacing.pydeck_chart if replacing else st.pydeck_chart
    draw(deck, height=height_px, key=key, on_select=clicked if on_click else "ignore", alt="Map")
    adjust_deck(
        key=f"adjust-{key}",
        fit=fit and {"view": vars(view), **fit._asdict()},
        ground=[layer.id for layer in ground],
        on_place=on_place,
    )
    if st.session_state["online"]:
        notes = [*(note for note in notes if note != CREDIT), BASEMAP_CREDIT, CREDIT]
    credit = escape(" · ".join(note for note in notes if note))
    st.html(f'<div class="overlay legends">{legend}</div><div class="overlay credit">{credit}</div>')


def show_route_map(
    backdrop: Backdrop,
    route_map: RouteMap,
    *,
    height_px: int,
    three_d: bool = False,
    notes: Sequence[str] = (),
    on_click: Callable[[float], None] | None = None,
    extra: Sequence[pdk.Layer] = (),
    focus: Mask | None = None,
    replacing: DeltaGenerator | None = None,
) -> None:
    """Draw a route over its surroundings. `on_click` gets metres along the route.

    The camera shows the rows in `focus`, or the whole route if none of them has a position.
    """
    key = "map-route"  # A key for each route would bring a new canvas, which compiles its shaders again.
    ground = base_layers(backdrop.files, key="route", three_d=three_d)
    west, south, east, north = route_map.shape.view(focus)
    bounds = west, south, east, north + 0.1 * (north - south)  # The controls lie along the top.
    show_deck(
        [*ground, *route_layers(route_map, click_id=click_id(key)), *extra],
        fit_view(bounds, width_px=USUAL_MAP_PX[0], height_px=min(height_px - 85, 460), three_d=three_d),
        key=key,
        height_px=height_px,
        legend=route_map.legend,
        notes=[*notes, CREDIT if backdrop.extract is not None else ""],
        on_click=on_click and (lambda piece, _: on_click(float(route_map.shape.pieces.distance_m[piece]))),
        fit=Fit(bounds, None if backdrop.extract is None else backdrop.extract.bounds),
        ground=ground if on_click else (),  # A map that is only looked at is seldom drawn twice.
        replacing=replacing,
    )
