"""The parts of the home page."""

import streamlit as st

from streetphys_core.ui.maps import model_notes, show_route_map
from streetphys_core.ui.page import PAGES, heading, plain, quiet, stopping
from streetphys_core.ui.route_picker import current_route, saved_routes
from streetphys_core.ui.street import open_street
from streetphys_core.views.route_map import response_map
from streetphys_core.workspace.settings import load_settings
from streetphys_core.workspace.store import Workspace

_JOBS = {
    "Design a street": (
        ("Route", "route", "See a route", "Where a walk is calm or tense"),
        ("Scenarios", "tune", "Try a change", "Three sliders, before and after"),
        ("Plan", "payments", "Spend a budget", "What to build where, and a report"),
        ("Workshop", "groups", "Ask the room", "A projector, phones and votes"),
    ),
    "Study streets": (
        ("Recordings", "ecg", "Check a field day", "From device files to one walk"),
        ("Research", "science", "Study many walks", "Lags and a model of your own"),
        ("City", "location_city", "See how streets look", "Safe, lively or beautiful"),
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
    route = current_route(workspace, saved_routes(workspace))
    with stopping():
        street = open_street(workspace, route, reverse=False, levels={})
    targets = street.model.targets[:1]
    route_map = response_map(
        street.shape, street.prediction, targets, street.zones(targets[0], load_settings(workspace))
    )
    with st.container(key="map-frame"):
        with st.container(key="map-controls"):
            st.badge(plain(route.name), color="gray")
        show_route_map(
            street.backdrop, route_map, height_px=670, three_d=True, notes=model_notes(street, targets)
        )
