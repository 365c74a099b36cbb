"""Choosing the route that a page shows. The choice is in the address, and is remembered."""

from collections.abc import Mapping

import streamlit as st

from streetphys_core.ui.add_route import add_route_dialog
from streetphys_core.ui.page import explained, stopping
from streetphys_core.ui.saved import by_id
from streetphys_core.ui.street import Street, open_street, routes_or_sample
from streetphys_core.ui.todays_street import todays_street_dialog
from streetphys_core.workspace.routes import SavedRoute
from streetphys_core.workspace.settings import load_settings, remember
from streetphys_core.workspace.store import Workspace


def saved_routes(workspace: Workspace) -> dict[str, SavedRoute]:
    """The routes by id, with a warning for each one that cannot be opened."""
    with stopping():
        return by_id(routes_or_sample(workspace))


def current_route(workspace: Workspace, routes: Mapping[str, SavedRoute]) -> SavedRoute:
    """The route in the address, or else this tab's, or else the one last opened."""
    wishes = st.query_params.get("route"), st.session_state.get("route"), load_settings(workspace).route
    return next((routes[wish] for wish in wishes if wish and wish in routes), next(iter(routes.values())))


def pick_street(workspace: Workspace) -> Street:
    """The route picker with its buttons. Stops the page, with the cause, if the route cannot be shown."""
    routes = saved_routes(workspace)
    route = current_route(workspace, routes)
    st.session_state["route"] = st.session_state["route-picker"] = st.query_params["route"] = route.id

    def picked() -> None:
        st.query_params.from_dict({"route": st.session_state["route-picker"]})
        with explained():
            remember(workspace, route=st.session_state["route-picker"])

    st.selectbox(
        "Route",
        routes,
        format_func=lambda id: routes[id].name,
        key="route-picker",
        on_change=picked,
        label_visibility="collapsed",
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Add a route", icon=":material/add:"):
            add_route_dialog(workspace)
        if st.button("Today's street", help="Its map, your corrections and layers, and the pace"):
            todays_street_dialog(workspace, route)
        reverse = st.toggle("Return", key=f"return-{route.id}", persist_state="session")
    with stopping():
        return open_street(workspace, route, reverse=reverse, levels=st.session_state.get("levels", {}))
