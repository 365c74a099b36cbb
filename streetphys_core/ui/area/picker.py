"""Choosing an area, marking out a new one, and adding the user's counts and layers to it."""

from pathlib import Path

import shapely
import streamlit as st

from streetphys_core.area.survey import check_layer, drawn_boundary, read_boundary
from streetphys_core.area.walkers import check_walker_counts
from streetphys_core.places.corrections import LAYER_KINDS, load_layer
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.readers.layers import LAYER_SUFFIXES
from streetphys_core.readers.osm import CREDIT, Bounds
from streetphys_core.ui.area.opened import screening_of
from streetphys_core.ui.components import removable
from streetphys_core.ui.maps import base_layers, show_deck
from streetphys_core.ui.page import choose_next, explained, pick_saved, quiet, stopping
from streetphys_core.ui.street import open_extract, sample_map
from streetphys_core.ui.things import offer_changes
from streetphys_core.ui.uploads import ask_datum, ask_map, read_upload
from streetphys_core.views.area_map import ground_files
from streetphys_core.views.deck import dot_layer, fit_view, line_layer
from streetphys_core.views.palette import ACCENT, Key, legend_html
from streetphys_core.views.route_map import Stroke
from streetphys_core.workspace import areas
from streetphys_core.workspace.kinds import SavedArea, SavedMap
from streetphys_core.workspace.maps import map_path
from streetphys_core.workspace.store import Workspace, clean_name

_WHOLE, _DRAW, _LOAD = "The whole map", "Draw a boundary", "Load a boundary"
_WALKERS = "walkers"
_KINDS = {_WALKERS: "Counts of walkers"} | {str(kind): words for kind, words in LAYER_KINDS.items()}
_FILES = {
    _WALKERS: "A table of street and walkers_per_day or walkers_per_hour, or points or lines with either",
    "traffic": "A table of street and vehicles_per_hour or vehicles_per_day, or a GIS layer with either",
}
_HEIGHT_PX = 340


def pick_area(workspace: Workspace) -> SavedArea:
    """The list of areas with its buttons. A workspace that has none is given the sample."""
    with stopping():
        if not workspace.all(SavedArea):
            saved_map = sample_map(workspace)
            with workspace.writing():
                if not workspace.all(SavedArea):
                    workspace.save(SavedArea(name="Sample: central Helsinki", map=saved_map.id))
    saved = pick_saved(workspace, SavedArea, "Area", remember=True, key="area", label_visibility="collapsed")
    if saved is None:  # Another tab has just deleted it.
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Add an area", icon=":material/add:"):
            _add_dialog(workspace)
        if st.button("Its data", help="Your counts and layers, its boundary and its name"):
            _data_dialog(workspace, saved)
    return saved


@st.dialog("Add an area", width="medium")
def _add_dialog(workspace: Workspace) -> None:
    if (map_id := ask_map(workspace, "Map", key="area")) is None:
        quiet("Choose a map, or add one of a district or a town centre.")
        return
    with explained():
        saved_map = workspace.load(SavedMap, map_id)
        boundary, ready = _ask_boundary(workspace, saved_map)
        row = st.container(horizontal=True, vertical_alignment="bottom")
        name = row.text_input("Name", saved_map.name.removesuffix(".pbf").removesuffix(".osm"))
        if row.button("Screen this area", type="primary", disabled=not ready):
            saved = SavedArea(name=clean_name(name), map=map_id)
            choose_next("area", areas.save_area(workspace, saved, boundary))
            st.session_state.pop(f"corners-{map_id}", None)
            st.rerun()


@st.dialog("Its data", width="medium")
def _data_dialog(workspace: Workspace, saved: SavedArea) -> None:
    tables, outline = st.tabs(["Counts and layers", "Boundary"])
    with tables, explained():
        if _edit_tables(workspace, saved):
            st.rerun()
    with outline, explained():
        boundary, ready = _ask_boundary(workspace, workspace.load(SavedMap, saved.map))
        unchanged = boundary is None and saved.boundary is None
        if st.button("Screen this instead", type="primary", disabled=unchanged or not ready):
            areas.save_area(workspace, saved, boundary)
            st.rerun()
    with st.container(horizontal=True):
        offer_changes(workspace, saved)


def _ask_boundary(workspace: Workspace, saved_map: SavedMap) -> tuple[shapely.Geometry | None, bool]:
    """The boundary, which is None for the whole map, and whether the user has finished giving it."""
    way = st.segmented_control(
        "Boundary", [_WHOLE, _DRAW, _LOAD], default=_WHOLE, required=True, label_visibility="collapsed"
    )
    if way == _WHOLE:
        return None, True
    if way == _DRAW:
        boundary = _draw_boundary(workspace, saved_map)
    elif upload := st.file_uploader(
        "A polygon, in any GIS format", list(LAYER_SUFFIXES), key="boundary-file"
    ):
        boundary = read_upload(upload, read_boundary, datum=ask_datum("boundary-datum"))
    else:
        boundary = None
    return boundary, boundary is not None


def _draw_boundary(workspace: Workspace, saved_map: SavedMap) -> shapely.Geometry | None:
    corners: list[tuple[float, float]] = st.session_state.setdefault(f"corners-{saved_map.id}", [])
    with st.container(horizontal=True, vertical_alignment="center"):
        quiet("Click its corners in turn: three or more.")
        st.button("Undo", on_click=corners.__delitem__, args=(slice(-1, None),), disabled=not corners)
    boundary, places = drawn_boundary(corners), [[lon, lat] for lat, lon in corners]
    outline = [] if len(places) < 2 else [Stroke([[*places, places[0]]], ACCENT, 3)]
    ground = base_layers(_ground(map_path(workspace, saved_map.id), saved_map.bounds), key="draw")
    with st.container(key="map-frame-draw"):
        show_deck(
            [*ground, line_layer("outline", outline), dot_layer("corners", places, width_px=12)],
            fit_view(saved_map.bounds, width_px=700, height_px=_HEIGHT_PX - 10),
            key=f"outline-{saved_map.id}",
            height_px=_HEIGHT_PX,
            legend=legend_html([], [Key("Your boundary", ACCENT)]),
            notes=[CREDIT],
            on_place=lambda lat, lon: corners.append((lat, lon)),
        )
    return boundary


@st.cache_resource(max_entries=2, show_spinner="Drawing the map…")
def _ground(path: Path, bounds: Bounds) -> dict[str, bytes]:
    return ground_files(open_extract(path, bounds), shapely.box(*bounds), under_network=False)


def _edit_tables(workspace: Workspace, saved: SavedArea) -> SavedArea | None:
    """The area as changed, in the run that has changed it."""
    listed = [(_WALKERS, saved.walkers), *((layer.kind, layer) for layer in saved.layers)]
    for kind, entry in listed:
        if entry and removable(f"{_KINDS[kind]}: {entry.name}", f"table-{entry.id}"):
            return areas.remove_table(workspace, saved, entry)
    kind = st.radio("Kind", list(_KINDS), format_func=_KINDS.__getitem__, horizontal=True)
    label = _FILES.get(kind, "A GIS layer, or a table with lat and lon")
    if (upload := st.file_uploader(label, list(LAYER_SUFFIXES), key="area-table")) is None:
        return None
    screening, datum = screening_of(workspace, saved), ask_datum("area-datum")
    if kind == _WALKERS:
        if (counts := read_upload(upload, read_walker_counts, datum=datum)) is not None:
            quiet(check_walker_counts(screening.survey.network, counts))
            if st.button("Use these counts", type="primary"):
                return areas.add_walkers(workspace, saved, upload.name, counts)
    elif (layer := read_upload(upload, load_layer, kind=kind, datum=datum)) is not None:
        with st.spinner("Laying it on the map…"):
            quiet(check_layer(layer, screening.extract))
        if st.button(f"Add this layer ({len(layer.features):,})", type="primary"):
            return areas.add_layer(workspace, saved, layer)
    return None
