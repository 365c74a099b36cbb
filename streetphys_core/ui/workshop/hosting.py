"""The workshop that the host has open, and whether guests can reach it."""

from dataclasses import dataclass, field
from threading import Lock

import streamlit as st

from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.ui.draft import named_places, place_of
from streetphys_core.ui.page import stopping
from streetphys_core.ui.route_picker import current_route, saved_routes
from streetphys_core.ui.street import Street, open_street
from streetphys_core.ui.workshop.sharing import Sharing, start_sharing
from streetphys_core.ui.workshop.widgets import Scene
from streetphys_core.workshop.room import Room
from streetphys_core.workshop.snapshot import take_snapshot
from streetphys_core.workspace.models import SavedModel, model_in_use
from streetphys_core.workspace.routes import SavedRoute
from streetphys_core.workspace.settings import Settings, load_settings
from streetphys_core.workspace.store import Workspace, new_id
from streetphys_core.workspace.workshops import route_room


@dataclass(frozen=True, eq=False)
class Workshop:
    workspace: Workspace
    street: Street
    scene: Scene
    room: Room


@dataclass
class Host:
    """One for all tabs, so that sharing outlives a reload and can be stopped from any of them."""

    workshop: Workshop | None = None
    _sharing: Sharing | None = None
    _lock: Lock = field(default_factory=Lock)

    @property
    def link(self) -> str | None:
        """None unless guests can reach the workshop."""
        sharing = self._sharing
        return sharing.link if sharing and sharing.running else None

    def share(self, workshop: Workshop, address: str) -> None:
        with self._lock:
            if self.link is None:
                self._sharing = start_sharing(workshop.scene.snapshot, workshop.room, address)
                self.workshop = workshop

    def stop(self) -> None:
        with self._lock:
            if self._sharing:
                self._sharing.stop()
            self._sharing = self.workshop = None


@st.cache_resource(show_spinner=False, on_release=Host.stop)
def the_host(workspace: Workspace) -> Host:
    return Host()


def pick_workshop(workspace: Workspace) -> Workshop:
    """The route picker. While guests are in, the projector keeps to their route and model."""
    routes, host = saved_routes(workspace), the_host(workspace)
    if host.workshop and (host.link is None or host.workshop.street.route.id not in routes):
        host.stop()
        st.toast("Sharing has ended. Invite the room again for a new link.")
    shared = host.workshop
    route = routes[shared.street.route.id] if shared else current_route(workspace, routes)
    st.session_state["route"] = st.session_state["workshop-route"] = st.query_params["route"] = route.id
    st.selectbox(
        "Route",
        routes,
        format_func=lambda id: routes[id].name,
        key="workshop-route",
        on_change=lambda: st.query_params.update(route=st.session_state["workshop-route"]),
        disabled=shared is not None,
        label_visibility="collapsed",
    )
    with stopping():
        return shared or _workshop(workspace, route, model_in_use(workspace), load_settings(workspace).risk)


@st.cache_resource(max_entries=4, show_spinner=False)
def _workshop(workspace: Workspace, route: SavedRoute, model: SavedModel | None, rule: RiskRule) -> Workshop:
    """`model` is the one that `open_street` will use. It is here to key the cache."""
    street = open_street(workspace, route, reverse=False, levels={})
    zones = street.zones(street.model.targets[0], Settings(risk=rule))
    places = [(place_of(street, zone.origin) or "Risk zone", zone.origin) for zone in zones]
    places += named_places(street)
    snapshot = take_snapshot(
        street.walk, street.model, places=places, names=street.shape.names, map_files=street.backdrop.files
    )
    return Workshop(workspace, street, Scene(new_id(), snapshot), route_room(workspace, route))
