"""The area's map, and the list of the streets that most need work."""

from functools import partial
from typing import NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.names import file_stem
from streetphys_core.readers.osm import widened
from streetphys_core.ui.area.opened import OpenArea, ask_ranking, show_area_map
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import offer_file, offer_layer
from streetphys_core.ui.page import PAGES, explained, heading, plain, quiet
from streetphys_core.views import area_map
from streetphys_core.views.area_map import Colouring
from streetphys_core.views.deck import label_layer, line_layer
from streetphys_core.views.palette import ACCENT
from streetphys_core.views.route_map import Stroke
from streetphys_core.workspace.areas import save_as_route
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_HEIGHT_PX = 640
_LISTED, _NUMBERED = 20, 10
_CLICK_M = 60


class _Place(NamedTuple):
    """Segments of one screening: the one last clicked or chosen, and the one that the camera has gone to."""

    screening: str
    shown: int | None = None
    zoomed: int | None = None


def show_streets(workspace: Workspace, opened: OpenArea, panel: DeltaGenerator) -> None:
    area, of = opened.area, opened.saved.id
    place = recall("place", _Place, _Place(""), of=of)
    if place.screening != opened.screening.key:
        place = _Place(opened.screening.key)

    def clicked(lat: float, lon: float) -> None:
        keep("place", place._replace(shown=area.survey.network.nearest(lat, lon, within_m=_CLICK_M)), of=of)

    with st.container(key="map-frame"):
        with st.container(key="map-controls"):
            labels = area_map.colourings(area)
            name = remembered(
                st.segmented_control,
                "Colour by",
                list(labels),
                format_func=lambda name: plain(labels[name]),
                required=True,
                key="area-colouring",
                label_visibility="collapsed",
            )
        colouring = Colouring.of(area, name)
        chosen = [] if place.shown is None else area_map.paths_in(area.lines_with(place.shown))
        show_area_map(
            opened,
            colouring,
            [label_layer(area_map.rank_labels(area, _NUMBERED))],
            under=[line_layer("chosen", [Stroke(chosen, ACCENT, 14), Stroke(chosen, "#ffffff", 9)])],
            legend=colouring.legend(),
            notes=colouring.notes,
            height_px=_HEIGHT_PX,
            focus=None if place.zoomed is None else widened(area.lines_with(place.zoomed).total_bounds, 150),
            on_place=clicked,
        )
        if place.shown is not None:
            _show_card(workspace, opened, place.shown)
    with panel:
        ask_ranking(opened)
        _list_streets(workspace, opened)
        for note in area.notes:
            quiet(note)


def offer_downloads(opened: OpenArea) -> None:
    area, stem = opened.area, file_stem(opened.saved.name)
    with st.popover("Download", type="tertiary", icon=":material/download:"):
        offer_file("Report (HTML)", f"{stem} report.html", lambda: opened.report().html())
        offer_file(
            "Ranked streets (CSV)", f"{stem} streets.csv", lambda: table_bytes(area.street_table(), ".csv")
        )
        quiet("Every segment:")
        offer_layer(area.table, stem)


def _list_streets(workspace: Workspace, opened: OpenArea) -> None:
    streets = opened.area.streets
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        heading("Most in need of work")
        offer_downloads(opened)
    if streets.empty:
        st.info(
            "No street is ranked. Where the map is grey it is too thin: use a fuller one, or another area."
        )
        return
    names = [f"{rank}. {name}" for rank, name in enumerate(streets["name"], 1)]
    st.session_state["find-street"] = None
    st.selectbox(
        "Find a street",
        range(1, len(names) + 1),
        None,
        lambda rank: names[rank - 1],
        key="find-street",
        on_change=lambda: _go_to(opened, st.session_state["find-street"]),
        placeholder=f"Find any of {len(names):,} streets",
        label_visibility="collapsed",
    )
    with st.container(height=345 if len(names) > 6 else "content", border=False, gap=None):
        for rank, reason in enumerate(streets["reason"].head(_LISTED), 1):
            with st.container(key=f"ranked-{rank}", horizontal=True, vertical_alignment="center", wrap=False):
                st.button(
                    f"**{plain(names[rank - 1])}**  \n:gray[{plain(reason)}]",
                    key=f"show-{rank}",
                    type="tertiary",
                    width="stretch",
                    on_click=_go_to,
                    args=(opened, rank),
                )
                _offer_improving(workspace, opened, rank, key=f"improve-{rank}")


def _show_card(workspace: Workspace, opened: OpenArea, segment: int) -> None:
    with st.container(key="map-card"):
        st.html(area_map.place_html(opened.area, segment))
        with st.container(horizontal=True, vertical_alignment="center"):
            if (rank := opened.area.rank_of(segment)) is not None:
                _offer_improving(workspace, opened, rank, key="improve-shown")
            st.button("Close", type="tertiary", on_click=partial(keep, "place", None, of=opened.saved.id))


def _go_to(opened: OpenArea, rank: int | None) -> None:
    if rank is not None:
        segment = opened.area.worst_segment(rank)
        keep("place", _Place(opened.screening.key, segment, segment), of=opened.saved.id)


def _offer_improving(workspace: Workspace, opened: OpenArea, rank: int, *, key: str) -> None:
    if st.button("Improve", key=key, help="Save it as a route, and open it in Scenarios"):
        with explained():
            name, line = opened.area.streets["name"].iloc[rank - 1], opened.area.line(rank)
            route = save_as_route(workspace, opened.saved, name, line)
            st.switch_page(PAGES["Scenarios"], query_params={"route": route.id})
