"""The shortest way between two clicks, beside calmer, quieter, greener and shadier ones."""

import shapely
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.area.paths import Place, example_ends
from streetphys_core.area.routes import TITLES, USUAL_DETOUR_PERCENT, Preference, Routes, find_routes
from streetphys_core.area.screen import Area
from streetphys_core.readers.osm import Bounds, widened
from streetphys_core.scenarios.outcomes import FROM_MAP
from streetphys_core.ui.area.opened import OpenArea, show_area_map
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.page import PAGES, explained, heading, quiet
from streetphys_core.views import area_map
from streetphys_core.views.deck import dot_layer, label_layer, line_layer
from streetphys_core.views.palette import legend_html
from streetphys_core.views.route_map import Label
from streetphys_core.workspace.areas import save_as_route
from streetphys_core.workspace.models import ModelChoice, model_in_use
from streetphys_core.workspace.store import Workspace

_HEIGHT_PX = 450


def show_ways(workspace: Workspace, opened: OpenArea, panel: DeltaGenerator) -> None:
    area, of = opened.area, opened.saved.id
    ends = recall("ends", list[Place], [], of=of) or example_ends(area.survey.network)
    with panel:
        quiet(
            "Now click the end." if len(ends) == 1 else "Click the map for a new start, and then for its end."
        )
        prefer, detour, step_free = _ask_wishes()
    routes = None
    with panel, explained():
        if len(ends) == 2:
            routes = _routes(
                opened.screening.key, model_in_use(workspace), ends, prefer, detour, step_free, area
            )
            _offer_saving(workspace, opened, routes)

    def clicked(lat: float, lon: float) -> None:
        keep("ends", [*ends, (lat, lon)] if len(ends) == 1 else [(lat, lon)], of=of)

    places = [[lon, lat] for lat, lon in ends]
    over = [
        line_layer("ways", area_map.way_strokes(routes) if routes else []),
        dot_layer("ends", places),
        label_layer([Label(words, at) for words, at in zip(("Start", "End"), places, strict=False)]),
    ]
    with st.container(key="map-frame"):
        st.container(key="map-controls")  # As on the other parts, so that the browser keeps the same map.
        show_area_map(
            opened,
            None,
            over,
            legend=legend_html([], [*(area_map.way_keys(routes) if routes else []), area_map.WALKABLE]),
            notes=[f"Inputs {FROM_MAP}", area.model.card.label],
            height_px=_HEIGHT_PX,
            focus=_focus(opened, routes),
            on_place=clicked,
        )
    if routes:
        st.html(area_map.ways_html(routes))


def _focus(opened: OpenArea, routes: Routes | None) -> Bounds | None:
    """The camera goes to each new set of ways, and stays where it is while the next ends are picked."""
    key = f"ways-focus-{opened.screening.key}"
    if routes:
        st.session_state[key] = widened(shapely.total_bounds([one.line for one in routes.offered]), 80)
    return st.session_state.get(key)


def _ask_wishes() -> tuple[Preference, float, bool]:
    prefer = remembered(
        st.segmented_control,
        "Prefer",
        [name for name in TITLES if name != "short"],
        format_func=str.capitalize,
        required=True,
        key="prefer",
    )
    detour = remembered(
        st.slider,
        "Longest detour",
        0,
        100,
        key="detour",
        default=round(USUAL_DETOUR_PERCENT),
        step=5,
        format="%d%%",
    )
    step_free = remembered(
        st.toggle,
        "Step-free",
        key="step-free",
        default=False,
        help="No stairs, steep inclines or ways that the map closes to wheelchairs",
    )
    return prefer, detour, step_free


def _offer_saving(workspace: Workspace, opened: OpenArea, routes: Routes) -> None:
    heading("Keep one as a route")
    for number, (route, key) in enumerate(zip(routes.offered, area_map.way_keys(routes), strict=True)):
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.html(area_map.way_html(key))
            if st.button(
                "Save",
                key=f"save-way-{number}",
                type="primary" if route is routes.best else "secondary",
                help="Save it, and open it on Route",
            ):
                saved = save_as_route(workspace, opened.saved, route.full_name, route.line)
                st.switch_page(PAGES["Route"], query_params={"route": saved.id})
    for note in routes.notes:
        quiet(note)


@st.cache_resource(max_entries=8, show_spinner="Walking the ways…")
def _routes(
    key: str,
    choice: ModelChoice,
    ends: list[Place],
    prefer: Preference,
    detour_percent: float,
    step_free: bool,
    _area: Area,
) -> Routes:
    return find_routes(
        _area.survey,
        ends[0],
        ends[1],
        prefer=prefer,
        detour_percent=detour_percent,
        step_free=step_free,
        model=_area.model,
    )
