"""The city's map, with a close-up of a chosen street or district."""

from collections.abc import Container
from functools import partial
from typing import Any, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.city.data import City
from streetphys_core.city.districts import district_scores
from streetphys_core.city.estimate import sample_points
from streetphys_core.city.intervals import extremes
from streetphys_core.city.places import hexagon_table, street_table
from streetphys_core.quantities import score_quantity
from streetphys_core.readers.osm import CREDIT
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.city.picker import OpenCity
from streetphys_core.ui.components import offer_file, offer_layer, served
from streetphys_core.ui.maps import Fit, base_layers, show_deck
from streetphys_core.ui.page import PAGES, explained, heading, pick_saved, plain, quiet
from streetphys_core.ui.street import open_extract
from streetphys_core.ui.words import offer_criteria
from streetphys_core.views.base_map import context_files
from streetphys_core.views.city_map import (
    Classes,
    blank_layer,
    chosen_layer,
    city_files,
    interval_texts,
    is_areas,
    place_html,
    scores_layer,
    tooltip,
)
from streetphys_core.views.deck import fit_view, line_layer
from streetphys_core.views.palette import INK, Key
from streetphys_core.views.route_map import Stroke
from streetphys_core.views.shape import paths_of
from streetphys_core.views.web_map import city_web_map
from streetphys_core.workspace.albums import album_image
from streetphys_core.workspace.kinds import Album, SavedRoute
from streetphys_core.workspace.routes import stored_walk
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_PHOTOS = 5
_LETTERS_IN_A_ROW = 75
_FEW_STREETS = 200
_HEIGHT_PX = 545
_DRAWN_BUILDINGS_MB = 3


class _Place(NamedTuple):
    """Rows of one table: the one last clicked or chosen, and the one that the camera has gone to."""

    table: str
    shown: int | None = None
    zoomed: int | None = None


def show_city_map(workspace: Workspace, opened: OpenCity, panel: DeltaGenerator) -> None:
    city = opened.city
    with panel:
        _lead_on(workspace, opened)
        offered = {
            "Streets": not city.streets.empty,
            "Hexagons": True,
            "Districts": city.districts is not None,
        }
        ways = [way for way in offered if offered[way]]
        by = remembered(
            st.segmented_control,
            "By",
            ways,
            key="by",
            of=opened.id,
            required=True,
            label_visibility="collapsed",
        )
        table, shapes = _table_by(opened.key, by, opened)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            least = remembered(
                st.number_input,
                "Fewest points",
                1,
                1000,
                key=f"least-{by}",
                of=opened.id,
                default=10 if by == "Districts" else 1,
                width=130,
                help="Anything with fewer is grey.",
            )
            continuous = remembered(st.toggle, "Continuous", key="continuous", of=opened.id, default=False)
        route = pick_saved(
            workspace,
            SavedRoute,
            "Route",
            remember=True,
            key="laid-over",
            of=opened.id,
            default=None,
            placeholder="Lay a route over it",
            label_visibility="collapsed",
        )
    if not city.streets.empty and opened.scored.left_over > len(city.points) / 2:
        st.warning(
            "Most points lie near no street. Check their coordinates and the distance under **Its data**."
        )
    elif table["n"].max() < least:
        st.info(f"All is grey: the most that any has is {table['n'].max():,}. Lower **Fewest points**.")
    frame = st.container(key="map-frame")
    with frame, st.container(key="map-controls"):
        criterion = _pick_criterion(opened)
    classes = Classes.of(table, city, criterion, least_points=least, continuous=continuous)
    slot = city.scores.index(criterion)
    key = f"{opened.key}-{by}"
    with panel:
        place, zoomed = _pick_place(table, city, criterion, least_points=least, key=key, of=opened.id)
        _downloads(opened, table, classes)
        if city.streets.empty:
            quiet("For a score on each street, add streets or a map under Its data.")
        elif left_over := opened.scored.left_over:
            far = f"{left_over:,} of {len(city.points):,} points lie over {opened.within_m:g} m"
            quiet(f"{far} from a street and are left over.")
        if not any(city.errors.values()):
            quiet("These scores state no error of their own, so the intervals count only their scatter.")
        if opened.rescaling:
            quiet(opened.rescaling)

    urls = {name: served(content, "application/json", slot=name) for name, content in shapes.items()}
    scored = table[table["n"] > 0] if table["n"].any() else table
    layers = [
        *base_layers(_context(opened.key, opened), key="city"),
        *([blank_layer(urls["blank"])] if "blank" in urls else []),
        scores_layer(
            urls["scores"],
            classes,
            slot=slot,
            name=key,
            areas=is_areas(table),
            bold=len(scored) < _FEW_STREETS,
        ),
    ]
    if place is not None:
        layers.insert(len(layers) if is_areas(table) else -1, chosen_layer(table.geometry.iloc[place]))
    if route is not None:
        paths = paths_of(stored_walk(workspace, route))
        layers.append(line_layer("route", [Stroke(paths, "#ffffff", 8), Stroke(paths, INK, 4)]))
    shown = scored if zoomed is None else table.iloc[[zoomed]]
    bounds = tuple(shown.total_bounds + (0 if zoomed is None else 0.001) * pd.Series([-1, -1, 1, 1]))

    def clicked(_: int, record: dict[str, Any]) -> None:
        keep("place", _Place(key, record["row"], zoomed), of=opened.id)

    with frame:
        show_deck(
            layers,
            fit_view(bounds, width_px=900, height_px=_HEIGHT_PX - 20),
            key=f"map-{opened.key}",
            height_px=_HEIGHT_PX,
            legend=classes.legend(Key("Route", INK)) if route else classes.legend(),
            notes=_notes(opened),
            on_click=clicked,
            tip=tooltip(criterion, slot),
            fit=Fit(bounds),
        )
    _show_close_up(workspace, opened, table, place)


def _lead_on(workspace: Workspace, opened: OpenCity) -> None:
    """What would tell more than this city's scores do."""
    if opened.city.from_map:
        with st.container(border=True, gap="xsmall"):
            quiet("With no photos, these six scores are little more than greenery.")
            st.page_link(PAGES["Area"], label="See greenery and noise on Area", icon=":material/park:")
            st.page_link(
                PAGES["City"],
                label="Add photos",
                icon=":material/add_a_photo:",
                query_params={"part": "Photos"},
            )
    elif album := workspace.find(Album, opened.album):
        offer_criteria(workspace, album)
        if album.criteria.keys() - set(opened.city.criteria):
            quiet("To map your words, press Score them again under Photos.")


def _pick_criterion(opened: OpenCity) -> str:
    labels = {name: score_quantity(name).label for name in opened.city.scores}
    common: dict[str, Any] = {"key": "criterion", "of": opened.id, "label_visibility": "collapsed"}
    if len("".join(labels.values())) > _LETTERS_IN_A_ROW:
        return str(
            remembered(st.selectbox, "Criterion", list(labels), format_func=labels.get, width=260, **common)
        )
    common |= {"required": True, "format_func": lambda name: plain(labels[name])}
    return str(remembered(st.segmented_control, "Criterion", list(labels), **common))


def _pick_place(
    table: gpd.GeoDataFrame, city: City, criterion: str, *, least_points: int, key: str, of: str
) -> tuple[int | None, int | None]:
    """The row to show, which is the one last clicked or chosen, and the row that the camera should go to."""
    names = table["name"].fillna("Unnamed")
    choices: dict[int, str] = {}
    if city.tells_apart(criterion):
        lists = extremes(table.reset_index(drop=True), criterion, least_points=least_points)
        for side, rows in zip(("Above", "Below"), lists, strict=True):
            for row, text in zip(rows.index, interval_texts(rows, criterion), strict=True):
                choices[row] = f"{side}: {names.iloc[row]} · {text}"
    if not choices:
        quiet("No place differs from the average by more than its error, so none is named best or worst.")
    place = recall("place", _Place, _Place(key), of=of)
    if place.table != key or max(place.shown or 0, place.zoomed or 0) >= len(table):
        place = _Place(key)

    def among(rows: Container[int], widget: str) -> dict[str, Any]:
        def choose() -> None:
            keep("place", _Place(key, st.session_state[widget], st.session_state[widget]), of=of)

        st.session_state[widget] = place.zoomed if place.zoomed in rows else None
        return {"key": widget, "on_change": choose}

    if is_areas(table) and names.is_unique:
        every = range(len(table))
        st.selectbox("Close-up", every, None, names.iloc.__getitem__, **among(every, "place-named"))
    if choices:
        st.radio(
            "Clearly above or below the average",
            list(choices),
            None,
            lambda row: plain(choices[row]),
            **among(choices, "place-ranked"),
        )
    return place.shown, place.zoomed


def _show_close_up(workspace: Workspace, opened: OpenCity, table: gpd.GeoDataFrame, row: int | None) -> None:
    if row is None:
        quiet("Click the map for a place's scores and photos.")
        return
    place, points = table.iloc[row], opened.city.points
    heading(f"{place['name'] if isinstance(place['name'], str) else 'Unnamed'} · points: {place['n']:,}")
    st.html(place_html(table.iloc[[row]], opened.city.scores))
    quiet("Each is the likeliest score, given the place’s points and its neighbours, with its 90% interval.")
    if album := workspace.find(Album, opened.album):
        inside = (
            shapely.contains_xy(place.geometry, points["lon"], points["lat"])
            if is_areas(table)
            else opened.scored.street_of_point == row
        )
        rows = np.flatnonzero(inside)
        spread = rows[np.unique(np.linspace(0, len(rows) - 1, min(_PHOTOS, len(rows))).astype(int))]
        for column, at in zip(st.columns(_PHOTOS), spread, strict=False):
            with column, explained():
                st.image(
                    album_image(workspace, album, points.iloc[at]), width="stretch", alt="A photo from here"
                )


@st.cache_resource(max_entries=6, show_spinner="Drawing the city…")
def _table_by(key: str, by: str, _opened: OpenCity) -> tuple[gpd.GeoDataFrame, dict[str, bytes]]:
    city = _opened.city
    if by == "Hexagons":
        table = hexagon_table(city)
    elif by == "Streets":
        table = street_table(city, _opened.scored)
    else:
        table = district_scores(city, _opened.scored, least_points=1).table
    return table, city_files(table, city.scores)


@st.cache_resource(max_entries=3, show_spinner=False)
def _context(key: str, _opened: OpenCity) -> dict[str, bytes]:
    """Parks, water and buildings, where the city's map is small enough to draw whole."""
    if _opened.osm is None or _opened.osm.stat().st_size > _DRAWN_BUILDINGS_MB * 1e6:
        return {}
    extract = open_extract(_opened.osm, None)
    return context_files(extract, shapely.box(*extract.bounds).centroid, extract.bounds)


def _notes(opened: OpenCity) -> list[str]:
    return [opened.city.label, CREDIT if opened.osm else ""]


def _downloads(opened: OpenCity, table: gpd.GeoDataFrame, classes: Classes) -> None:
    labelled = table.assign(data_label=opened.city.label).drop(columns="price", errors="ignore")
    with st.popover("Download"):
        offer_layer(lambda: labelled, "city")
        web_map = partial(
            city_web_map, table, classes, opened.city.scores, name=opened.name, notes=_notes(opened)
        )
        offer_file("Web map (HTML)", "city.html", lambda: web_map().html.encode())
        if not opened.city.streets.empty:
            stops = partial(sample_points, opened.city.streets)
            offer_file("Points to photograph (CSV)", "points.csv", lambda: table_bytes(stops(), ".csv"))
