"""Choosing a route, adding one, and saying what it is like today."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import shapely
import streamlit as st

from streetphys_core.errors import WorkspaceError
from streetphys_core.places.corrections import LAYER_KINDS, Override, load_layer
from streetphys_core.places.paths import network_points, shortest_path
from streetphys_core.places.traffic import check_counts
from streetphys_core.quantities import INPUTS, TARGETS, quantity
from streetphys_core.readers.files import stem_of
from streetphys_core.readers.layers import LAYER_SUFFIXES
from streetphys_core.readers.osm import CREDIT, Bounds
from streetphys_core.readers.track import Track
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.recordings.track import tracks_in, walk_from_track
from streetphys_core.ui.choices import recall, remembered
from streetphys_core.ui.components import confirmed, removable, served
from streetphys_core.ui.maps import base_layers, click_id, show_deck
from streetphys_core.ui.page import PAGES, by_id, explained, quiet, stopping
from streetphys_core.ui.street import Outlook, open_extract, open_outlook, routes_or_sample
from streetphys_core.ui.things import offer_delete
from streetphys_core.ui.uploads import (
    ask_datum,
    offer_route_map,
    on_disk,
    read_upload,
    renamed_columns,
    upload_extract,
)
from streetphys_core.views.base_map import context_files
from streetphys_core.views.deck import DRAWING_LEGEND, drawing_layers, fit_view, stops_file
from streetphys_core.views.palette import format_value
from streetphys_core.walk import DEFAULT_PACE_M_S, Stretch, metres
from streetphys_core.workspace import routes
from streetphys_core.workspace.albums import is_scored
from streetphys_core.workspace.kinds import Album, SavedMap, SavedRoute, Settings, remember
from streetphys_core.workspace.maps import add_map, map_path
from streetphys_core.workspace.routes import add_route, stored_walk
from streetphys_core.workspace.store import Workspace, clean_name

_HEIGHT_PX = 350

_FROM_FILE, _ON_MAP = "From a file", "Pick on the map"


def pick_outlook(workspace: Workspace) -> Outlook:
    """The route picker with its buttons. Stops the page, with the cause, if the route cannot be shown."""
    routes = saved_routes(workspace)
    route = current_route(workspace, routes)
    show_route_list(workspace, routes, route, key="route-picker")
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Add a route", icon=":material/add:"):
            add_route_dialog(workspace)
        if st.button("Today's street", help="Its map, your corrections and layers, and the pace"):
            _todays_street_dialog(workspace, route)
        reverse = remembered(st.toggle, "Return", key="return", of=route.id, default=False)
    with stopping():
        return open_outlook(workspace, route, reverse=reverse, levels=recall("levels", dict[str, float], {}))


def show_route_list(
    workspace: Workspace,
    routes: Mapping[str, SavedRoute],
    route: SavedRoute,
    *,
    key: str,
    disabled: bool = False,
) -> None:
    """The list in which `route` is chosen. One that is picked, or that a link leads to, is remembered."""
    if st.query_params.get("route") == route.id != st.session_state.get("route"):
        with suppress(WorkspaceError):
            remember(workspace, route=route.id)
    st.session_state["route"] = st.session_state[key] = st.query_params["route"] = route.id
    st.selectbox(
        "Route",
        routes,
        format_func=lambda id: routes[id].name,
        key=key,
        on_change=lambda: st.query_params.from_dict({"route": st.session_state[key]}),
        disabled=disabled,
        label_visibility="collapsed",
    )


def saved_routes(workspace: Workspace) -> dict[str, SavedRoute]:
    """The routes by id, with a warning for each one that cannot be opened."""
    with stopping():
        return by_id(routes_or_sample(workspace))


def current_route(workspace: Workspace, routes: Mapping[str, SavedRoute]) -> SavedRoute:
    """The route in the address, or else this tab's, or else the one last opened."""
    wishes = st.query_params.get("route"), st.session_state.get("route"), workspace.load(Settings).route
    return next((routes[wish] for wish in wishes if wish and wish in routes), next(iter(routes.values())))


@st.dialog("Add a route", width="medium")
def add_route_dialog(workspace: Workspace) -> None:
    way = st.segmented_control(
        "How", [_FROM_FILE, _ON_MAP], default=_FROM_FILE, required=True, label_visibility="collapsed"
    )
    with explained():
        found = _upload_track() if way == _FROM_FILE else _draw_route(workspace)
        if found is None:
            return
        name, track = found
        left, right = st.columns([2, 1])
        name = left.text_input("Name", name)
        with right:
            pace = None if track.timed else _ask_pace(DEFAULT_PACE_M_S)
        quiet(f"{track.length_m:,.0f} m, " + ("with its own times." if track.timed else "with no times."))
        if st.button("Show this route", type="primary"):
            walk = walk_from_track(track, pace_m_s=pace or DEFAULT_PACE_M_S)
            remember(workspace, route=add_route(workspace, name, walk, pace_m_s=pace).id)
            for key in [key for key in st.session_state if key == "route" or str(key).startswith("stops-")]:
                del st.session_state[key]
            st.query_params.clear()
            st.rerun()


def _upload_track() -> tuple[str, Track] | None:
    upload = st.file_uploader("Route file", type=list(TRACK_SUFFIXES), max_upload_size=200)
    if upload is None:
        quiet(
            "GPX, FIT, TCX, KML, KMZ, GeoJSON, GeoPackage, a zipped shapefile, or a walk table as CSV, "
            "Parquet or xlsx. It stays on this machine."
        )
        return None
    datum = ask_datum("route-datum")
    columns = renamed_columns(upload, ("lat", "lon", "time", "t", *INPUTS, *TARGETS, "heart_rate"))
    tracks = read_upload(upload, tracks_in, datum=datum, columns=columns)
    if tracks is None:
        return None
    name, track = stem_of(Path(upload.name)), tracks[0]
    if len(tracks) > 1:
        index = st.selectbox(
            f"This file has {len(tracks)} lines. Which one?",
            range(len(tracks)),
            format_func=lambda index: f"{tracks[index].name} · {tracks[index].length_m:,.0f} m",
        )
        name, track = tracks[index].name, tracks[index]
    for note in track.notes:
        st.text(note)
    return name, track


def _ask_pace(current_m_s: float) -> float:
    return st.number_input(
        "Walking pace, m/s", 0.3, 3.0, current_m_s, 0.05, help=f"{DEFAULT_PACE_M_S} m/s is about 5 km/h."
    )


def _draw_route(workspace: Workspace) -> tuple[str, Track] | None:
    """The route picked so far, once it has a start and an end."""
    maps = {saved.id: saved for saved in workspace.all(SavedMap)}
    with st.container(horizontal=True, vertical_alignment="center"):
        chosen = st.selectbox("Map", maps, format_func=lambda id: maps[id].name, label_visibility="collapsed")
        stops: list[tuple[float, float]] = st.session_state.setdefault(f"stops-{chosen}", [])
        st.button("Undo", on_click=stops.__delitem__, args=(slice(-1, None),), disabled=not stops)
        if confirmed(
            "Clear", "Every point that you picked goes.", key=f"clear-{len(stops)}", disabled=not stops
        ):
            stops.clear()
            st.rerun(scope="fragment")
        with st.popover("Another place"):
            upload = upload_extract("draw-osm")
            if upload is not None and st.button("Add this map"):
                with st.spinner("Reading the map…"), on_disk(upload) as path:
                    add_map(workspace, path, upload.name)
                st.rerun(scope="fragment")
    if chosen is None:
        quiet("Add an OpenStreetMap extract under Another place to pick a route on it.")
        return None
    path, bounds = map_path(workspace, chosen), maps[chosen].bounds
    context, places = _network_files(path, bounds)
    line = shortest_path(open_extract(path, bounds), stops) if len(set(stops)) > 1 else None
    key = f"draw-{chosen}"
    url = served(places, "application/json", slot="draw-stops")
    with st.container(key="map-frame-draw"):
        show_deck(
            [*base_layers(context, key="draw"), *drawing_layers(url, stops, line, click_id=click_id(key))],
            fit_view(bounds, width_px=900, height_px=2 * _HEIGHT_PX),
            key=key,
            height_px=_HEIGHT_PX,
            legend=DRAWING_LEGEND,
            notes=[CREDIT],
            on_click=lambda _, place: stops.append((place["at"][1], place["at"][0])),
        )
    if line is None:
        quiet("Click a street for the start, then any via points, then the end.")
        return None
    return "My route", Track.from_line("My route", line)


@st.cache_resource(max_entries=2, show_spinner="Drawing the street network…")
def _network_files(path: Path, bounds: Bounds) -> tuple[dict[str, bytes], bytes]:
    extract = open_extract(path, bounds)
    context = context_files(extract, shapely.box(*bounds).centroid, bounds)
    return context, stops_file(network_points(extract, spacing_m=18))


@st.dialog("Today's street", width="medium")
def _todays_street_dialog(workspace: Workspace, route: SavedRoute) -> None:
    parts = {
        "Map": _map,
        "Correct a stretch": _overrides,
        "My layers": _layers,
        "Photos": _photos,
        "Name and pace": _details,
    }
    for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
        with tab, explained():
            if part(workspace, route):
                st.rerun()


def _map(workspace: Workspace, route: SavedRoute) -> SavedRoute | None:
    quiet("Unmeasured inputs are estimated from an OpenStreetMap extract, or else assumed.")
    names: dict[str | None, str] = {None: "No map"} | {
        saved.id: saved.name for saved in workspace.all(SavedMap)
    }
    current = list(names).index(route.map) if route.map in names else 0
    chosen = st.selectbox("Map in use", list(names), current, format_func=names.__getitem__)
    if chosen != route.map:
        return routes.use_map(workspace, route, chosen)
    upload = upload_extract("route-osm")
    if upload is not None:
        with st.spinner("Reading the map…"), on_disk(upload) as path:
            added = add_map(workspace, path, upload.name, walk=stored_walk(workspace, route))
        return workspace.save(route.changed(map=added.id))
    return offer_route_map(workspace, route)


def _overrides(workspace: Workspace, route: SavedRoute) -> SavedRoute | None:
    quiet("Enter what you know better than the map. Metres count along the outbound walk.")
    for index, override in enumerate(route.overrides):
        value = format_value(override.column, override.value)
        if removable(
            f"{quantity(override.column).label} is {value} on {override.stretch}", f"override-{index}"
        ):
            kept = route.overrides[:index] + route.overrides[index + 1 :]
            return workspace.save(route.changed(overrides=kept))
    end = int(metres(stored_walk(workspace, route))[-1]) + 1
    span = st.slider("Stretch", 0, end, (0, end), format="%d m")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        column = st.selectbox("Input", INPUTS, format_func=lambda name: quantity(name).label)
        if not quantity(column).is_share:
            level = st.number_input("Level, dB(A)", 20.0, 120.0, 60.0, 1.0)
        else:
            level = (
                st.number_input(f"{quantity(column).technical.capitalize()}, %", 0.0, 100.0, 20.0, 1.0) / 100
            )
        if st.button("Apply", type="primary"):
            override = Override(Stretch(*span), column, level)
            return workspace.save(route.changed(overrides=(*route.overrides, override)))
    return None


def _layers(workspace: Workspace, route: SavedRoute) -> SavedRoute | None:
    for saved in route.layers:
        if removable(f"{LAYER_KINDS[saved.kind]}: {saved.name}", f"layer-{saved.id}"):
            return routes.remove_layer(workspace, route, saved)
    kind = st.radio("Kind", list(LAYER_KINDS), format_func=LAYER_KINDS.__getitem__, horizontal=True)
    counts = "A table of street and vehicles_per_hour or vehicles_per_day, or a GIS layer with either"
    label = counts if kind == "traffic" else "A GIS layer, or a table with lat and lon"
    upload = st.file_uploader(label, type=list(LAYER_SUFFIXES), key="layer-file")
    if upload is None:
        return None
    layer = read_upload(upload, load_layer, kind=kind, datum=ask_datum("layer-datum"))
    if layer is not None and kind == "traffic":
        quiet(check_counts(layer, routes.route_map(workspace, route, read_map=open_extract)))
    if layer is not None and st.button(f"Add this layer ({len(layer.features):,})", type="primary"):
        return routes.add_layer(workspace, route, layer)
    return None


def _photos(workspace: Workspace, route: SavedRoute) -> SavedRoute | None:
    quiet("Photos with GPS replace the map's estimates near them. A video with none plays from the start.")
    scored = {a.id: a.name for a in workspace.all(Album) if is_scored(workspace, a)}
    names: dict[str | None, str] = {None: "No photos"} | scored
    current = route.album if route.album in names else None
    chosen = st.selectbox("Album in use", list(names), list(names).index(current), names.__getitem__)
    st.page_link(
        PAGES["City"],
        label="Score photos or a video",
        icon=":material/add_a_photo:",
        query_params={"part": "Photos"},
    )
    return routes.use_album(workspace, route, chosen) if chosen != current else None


def _details(workspace: Workspace, route: SavedRoute) -> SavedRoute | None:
    name = st.text_input("Name", route.name)
    pace = None if route.pace_m_s is None else _ask_pace(route.pace_m_s)
    with st.container(horizontal=True):
        if st.button("Save", type="primary"):
            return workspace.save(route.changed(name=clean_name(name), pace_m_s=pace))
        if offer_delete(workspace, route, label="Delete this route"):
            return route
    return None
