"""What the workspace holds for a route's report."""

from typing import TypedDict

from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import Catalogue
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.workshop.results import RoomResults
from streetphys_core.workspace.albums import list_albums
from streetphys_core.workspace.catalogue import load_catalogue
from streetphys_core.workspace.maps import list_maps
from streetphys_core.workspace.routes import SavedRoute
from streetphys_core.workspace.scenarios import list_scenarios
from streetphys_core.workspace.settings import load_settings
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.workshops import room_results

_LAYERS = {"spot_db": "Sound readings", "noise_map": "Noise map", "trees": "Tree inventory"}


class SavedWork(TypedDict):
    """Keywords for a report's `Dossier`."""

    name: str
    scenarios: list[tuple[str, Scenario]]
    unreadable: int
    catalogue: Catalogue
    rule: RiskRule
    room: RoomResults | None
    origins: list[tuple[str, str]]


def saved_work(workspace: Workspace, route: SavedRoute) -> SavedWork:
    scenarios, problems = list_scenarios(workspace, route)
    pace = "As recorded" if route.pace_m_s is None else f"{route.pace_m_s:g} m/s, assumed"
    origins = [
        ("Walking pace", pace),
        *(("Map", saved.name) for saved in list_maps(workspace) if saved.id == route.map),
        *(("Photos or video", album.name) for album in list_albums(workspace)[0] if album.id == route.album),
        *((_LAYERS[layer.kind], layer.name) for layer in route.layers),
    ]
    return SavedWork(
        name=route.name,
        scenarios=[(saved.name, saved.scenario) for saved in scenarios],
        unreadable=len(problems),
        catalogue=load_catalogue(workspace).catalogue,
        rule=load_settings(workspace).risk,
        room=room_results(workspace, route),
        origins=origins,
    )
