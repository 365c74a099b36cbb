"""Home: a card for each job, and a first result."""

import streamlit as st

from streetphys_core.ui.maps import model_notes, show_route_map
from streetphys_core.ui.page import PAGES, heading, plain, quiet, stopping
from streetphys_core.ui.route_picker import current_route, saved_routes
from streetphys_core.ui.street import open_outlook, routes_or_sample
from streetphys_core.views.deck import blank_deck
from streetphys_core.views.headline import headline_html
from streetphys_core.views.route_map import response_map
from streetphys_core.workspace.kinds import Settings
from streetphys_core.workspace.store import Workspace

_MAP_PX = 580

_JOBS = {
    "Design a street": (
        ("Route", "route", "See a route", "Where a walk is calm or tense"),
        ("Scenarios", "tune", "Try a change", "Three sliders, before and after"),
        ("Plan", "payments", "Spend a budget", "What to build where, and a report"),
        ("Workshop", "groups", "Ask the room", "A projector, phones and votes"),
    ),
    "Plan an area or a city": (
        ("Area", "map", "Screen an area", "Streets to fix first; the calmest way"),
        ("City", "location_city", "See how streets look", "Safe, lively or beautiful"),
    ),
    "Study recorded walks": (
        ("Recordings", "ecg", "Check a field day", "From device files to one walk"),
        ("Research", "science", "Study many walks", "Lags and a model of your own"),
    ),
}


def offer_jobs() -> None:
    """One card for each page, two abreast."""
    for group, jobs in _JOBS.items():
        heading(group)
        cells = [cell for _ in jobs[::2] for cell in st.columns(2, gap="xsmall")]
        for cell, (page, icon, label, outcome) in zip(cells, jobs, strict=False):
            with cell, st.container(key=f"job-{page}", gap=None):
                st.page_link(PAGES[page], label=f"**{label}**", icon=f":material/{icon}:", width="stretch")
                quiet(outcome)


def show_current_route(workspace: Workspace) -> None:
    """The route last opened, or the sample, so that the first screen is a result."""
    tiles, frame = st.container(key="home-tiles"), st.container(key="map-frame")
    controls, blank = frame.container(key="map-controls"), None
    if "route-shown" not in st.session_state:
        blank = frame.pydeck_chart(blank_deck(), height=_MAP_PX, alt="Map")
    with tiles:
        route = current_route(workspace, saved_routes(workspace))
        with stopping():
            outlook = open_outlook(workspace, route, reverse=False, levels={})
    targets = outlook.model.targets[:1]
    zones = outlook.zones(targets[0], workspace.load(Settings))
    with frame:
        show_route_map(
            outlook.backdrop,
            response_map(outlook.shape, outlook.today, targets, zones),
            height_px=_MAP_PX,
            three_d=True,
            notes=model_notes(outlook, targets),
            replacing=blank,
        )
    controls.badge(plain(route.name), color="gray")
    tiles.html(headline_html(outlook.today))
    st.session_state["route-shown"] = True


def prepare() -> None:
    """Fill the caches that `show_current_route` reads, before any tab has asked."""
    workspace = Workspace.default()
    for route in routes_or_sample(workspace)[0]:
        if route.id == workspace.load(Settings).route:
            open_outlook(workspace, route, reverse=False, levels={})
