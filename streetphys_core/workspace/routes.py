"""Routes as the user brought them, with what they have said about today's street."""

from collections.abc import Callable, Mapping
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely

from streetphys_core.atomic import replacing, write_bytes
from streetphys_core.errors import InputError
from streetphys_core.places.corrections import Layer, check_reach
from streetphys_core.places.fill import check_views, placed_views
from streetphys_core.readers.cells import listing
from streetphys_core.readers.osm import Extract, read_extract
from streetphys_core.readers.track import Track
from streetphys_core.recordings.track import at_pace, walk_from_track
from streetphys_core.street import Street
from streetphys_core.walk import DEFAULT_PACE_M_S, has_values, metres
from streetphys_core.workspace.albums import album_scores
from streetphys_core.workspace.kinds import Album, SavedLayer, SavedMap, SavedRoute, remember
from streetphys_core.workspace.maps import map_covering, map_path, read_covering, reading_window
from streetphys_core.workspace.store import Workspace, clean_name

MIN_ROUTE_M = 10


def add_route(
    workspace: Workspace, name: str, walk: pd.DataFrame, *, pace_m_s: float | None = None
) -> SavedRoute:
    """Store a walk, with a saved map that covers it if there is one."""
    if not has_values(walk, "lat") or metres(walk)[-1] < MIN_ROUTE_M:
        raise InputError(
            f"{name} has no positions, or covers less than {MIN_ROUTE_M} m, so it cannot be shown on a map. "
            "Add lat and lon columns, or use `streetphys predict` for a table."
        )
    with workspace.writing():
        covering = map_covering(workspace, walk)
        route = SavedRoute(
            name=clean_name(name),
            pace_m_s=pace_m_s,
            map=covering.id if covering else None,
        )
        with workspace.adding(folder := workspace.folder(route)):
            write_bytes(folder / "walk.parquet", walk.to_parquet())
            return workspace.save(route)


def route_holding(workspace: Workspace, walk: pd.DataFrame) -> SavedRoute | None:
    """The route that was made from this very walk, if there is one."""
    content = walk.to_parquet()
    for route in workspace.all(SavedRoute):
        path = workspace.folder(route) / "walk.parquet"
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return route
    return None


def refresh_routes(workspace: Workspace, album: Album) -> None:
    """Save the routes that use a changed album again, since what is cached of one goes by its revision."""
    with workspace.writing():
        for route in workspace.all(SavedRoute):
            if route.album == album.id:
                workspace.save(route)


def use_map(workspace: Workspace, route: SavedRoute, map_id: str | None) -> SavedRoute:
    """Estimate the route from a saved map, which must cover it, or from none."""
    if map_id is not None:
        read_covering(map_path(workspace, map_id), stored_walk(workspace, route))
    return workspace.save(route.changed(map=map_id))


def add_examples(workspace: Workspace, lines: Mapping[str, shapely.LineString]) -> None:
    """Fill a workspace that has no routes with these, and open the first."""
    with workspace.writing():
        if workspace.all(SavedRoute):
            return
        added = [
            add_route(
                workspace, label, walk_from_track(Track.from_line(label, line)), pace_m_s=DEFAULT_PACE_M_S
            )
            for label, line in lines.items()
        ]
        remember(workspace, route=added[0].id)


def add_layer(workspace: Workspace, route: SavedRoute, layer: Layer) -> SavedRoute:
    check_reach(layer, stored_walk(workspace, route))
    saved = SavedLayer(name=clean_name(layer.name), kind=layer.kind)
    with workspace.adding(workspace.folder(route)):  # Another tab may have deleted the route.
        with replacing(_layer_path(workspace, route, saved)) as scratch:
            layer.features.to_parquet(scratch)
        return workspace.save(route.changed(layers=(*route.layers, saved)))


def remove_layer(workspace: Workspace, route: SavedRoute, layer: SavedLayer) -> SavedRoute:
    route = workspace.save(route.changed(layers=tuple(kept for kept in route.layers if kept != layer)))
    workspace.remove(_layer_path(workspace, route, layer))
    return route


def stored_walk(workspace: Workspace, route: SavedRoute) -> pd.DataFrame:
    """The walk as it was brought, at the route's pace."""
    path = workspace.folder(route) / "walk.parquet"
    with workspace.opening(path):
        walk = pd.read_parquet(path)
    return walk if route.pace_m_s is None else at_pace(walk, route.pace_m_s)


def route_named(workspace: Workspace, name: str) -> SavedRoute:
    """The saved route of that name, or else the only one whose name contains it."""
    routes, typed = workspace.all(SavedRoute), clean_name(name)
    exact = [route for route in routes if route.name == typed]
    found = exact or [route for route in routes if typed.casefold() in route.name.casefold()]
    if not routes:
        raise InputError(f"No route is saved in {workspace.root}. Add one in the dashboard, or give a file.")
    if len(found) != 1:
        problem = "Several routes are" if found else "No route is"
        raise InputError(
            f"{problem} called {typed}. Choose from {listing(one.name for one in found or routes)}."
        )
    return found[0]


def route_map(
    workspace: Workspace, route: SavedRoute, *, read_map: Callable[..., Extract] = read_extract
) -> Extract | None:
    """The part of a route's map that lies around it."""
    if route.map is None:
        return None
    path = map_path(workspace, route.map)
    return read_map(path, bounds=reading_window(path, stored_walk(workspace, route)))


def saved_street(
    workspace: Workspace, route: SavedRoute, *, read_map: Callable[..., Extract] = read_extract
) -> Street:
    """A saved route as an outbound street. The pages give a `read_map` that caches."""
    walk, extract = stored_walk(workspace, route), route_map(workspace, route, read_map=read_map)
    layers = []
    for layer in route.layers:
        with workspace.opening(path := _layer_path(workspace, route, layer)):
            layers.append(Layer(layer.kind, layer.name, gpd.read_parquet(path)))
    album, views = route_views(workspace, route) or (None, None)
    pace = "As recorded" if route.pace_m_s is None else f"{route.pace_m_s:g} m/s, assumed"
    used = {"Map": workspace.find(SavedMap, route.map), "Photos or video": album}
    return Street.make(
        walk,
        name=route.name,
        extract=extract,
        layers=tuple(layers),
        views=views,
        overrides=route.overrides,
        origins=(("Walking pace", pace), *((kind, one.name) for kind, one in used.items() if one)),
    )


def route_views(workspace: Workspace, route: SavedRoute) -> tuple[Album, pd.DataFrame] | None:
    """The route's album and its placed images, if it has one that is scored and still there."""
    album = workspace.find(Album, route.album)
    if album is None or (scores := album_scores(workspace, album)) is None:
        return None
    return album, placed_views(scores, stored_walk(workspace, route), start_s=route.album_start_s)


def use_album(
    workspace: Workspace, route: SavedRoute, album_id: str | None, *, start_s: float = 0
) -> SavedRoute:
    """Take the route's view shares from a scored album, which must lie along it, or from none."""
    route = route.changed(album=album_id, album_start_s=start_s)
    if found := route_views(workspace, route):
        check_views(found[1], stored_walk(workspace, route))
    return workspace.save(route)


def _layer_path(workspace: Workspace, route: SavedRoute, layer: SavedLayer) -> Path:
    return workspace.folder(route) / "layers" / f"{layer.id}.parquet"
