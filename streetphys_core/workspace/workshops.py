"""A route's workshop: its room, the photos that it votes on, and what the day needs offline."""

from streetphys_core.workshop.results import RoomResults
from streetphys_core.workshop.room import Room
from streetphys_core.workspace.routes import SavedRoute, route_folder
from streetphys_core.workspace.store import Workspace


def route_room(workspace: Workspace, route: SavedRoute) -> Room:
    return Room(route_folder(workspace, route) / "room.sqlite")


def room_results(workspace: Workspace, route: SavedRoute) -> RoomResults | None:
    """What the route's workshop proposed and voted; None if it has done neither."""
    room = route_room(workspace, route)
    results = room.results() if room.path.exists() else None
    return results if results and (results.proposals or len(results.scores)) else None
