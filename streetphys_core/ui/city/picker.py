"""Choosing a city, and bringing its data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.city.data import JOIN_WITHIN_M, City, StreetScores
from streetphys_core.city.drivers import MOST_PARTS
from streetphys_core.city.join import score_streets
from streetphys_core.quantities import CRITERIA
from streetphys_core.readers.city_layers import read_districts, read_pois, read_prices, read_streets
from streetphys_core.readers.layers import LAYER_SUFFIXES
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.scored_points import read_scored_points
from streetphys_core.sample.city import sample_city
from streetphys_core.ui.page import choose_next, explained, pick_saved, quiet
from streetphys_core.ui.street import open_extract
from streetphys_core.ui.things import offer_delete
from streetphys_core.ui.uploads import EXTRACT_TYPES, ask_datum, ask_map, read_upload, renamed_columns
from streetphys_core.workspace.albums import album_points, is_scored
from streetphys_core.workspace.cities import coded_categories, load_city, update_city
from streetphys_core.workspace.kinds import Album, SavedCity
from streetphys_core.workspace.maps import map_path
from streetphys_core.workspace.store import Workspace, clean_name

SAMPLE = "Sample: central Helsinki"

_READERS: dict[str, tuple[str, Callable[..., pd.DataFrame]]] = {
    "points": ("Scored points", read_scored_points),
    "streets": ("Streets", read_streets),
    "pois": ("Points of interest", read_pois),
    "districts": ("Districts", read_districts),
    "prices": ("Prices", read_prices),
}


@dataclass(frozen=True, eq=False)
class OpenCity:
    key: str
    """Changes whenever anything else here does, so it can stand for the city in a cache."""
    name: str
    city: City
    scored: StreetScores
    within_m: float = JOIN_WITHIN_M
    album: str | None = None
    osm: Path | None = None
    rescaling: str = ""
    codes: tuple[str, ...] = ()
    """The categories of its points of interest that the user may name."""

    @property
    def id(self) -> str:
        return self.key.partition("-")[0]


def pick_city(workspace: Workspace) -> OpenCity:
    """The city picker with its buttons. The user's own cities come before the sample."""
    saved = pick_saved(
        workspace,
        SavedCity,
        "City",
        shipped=SAMPLE,
        key="city",
        remember=True,
        label_visibility="collapsed",
    )
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Add a city", icon=":material/add:"):
            _data_dialog(workspace, None)
        if saved is not None and st.button("Its data"):
            _data_dialog(workspace, saved)
    return open_city(workspace, saved)


@st.cache_resource(max_entries=3, show_spinner="Joining points to streets…")
def open_city(workspace: Workspace, saved: SavedCity | None) -> OpenCity:
    """A saved city, or for None the sample."""
    if saved is None:
        city = sample_city(open_extract(sample_extract_path(), None))
        return OpenCity(
            "sample", SAMPLE, city, score_streets(city.points, city.streets), osm=sample_extract_path()
        )
    city = load_city(workspace, saved)
    scored = score_streets(city.points, city.streets, within_m=saved.within_m)
    osm = map_path(workspace, saved.map) if saved.map else None
    key = f"{saved.id}-{saved.revision}"
    codes = tuple(coded_categories(workspace, saved)[:MOST_PARTS])
    return OpenCity(key, saved.name, city, scored, saved.within_m, saved.album, osm, saved.rescaling, codes)


@st.dialog("A city's data", width="medium")
def _data_dialog(workspace: Workspace, existing: SavedCity | None) -> None:
    saved = existing or SavedCity(name="My city")
    with explained():
        left, right = st.columns([2, 1])
        name = left.text_input("Name", saved.name)
        within_m = right.number_input("Join points within, m", 1.0, 500.0, saved.within_m, 5.0)
        parts: dict[str, pd.DataFrame] = {}
        fields: dict[str, Any] = {"within_m": within_m}
        tabs = st.tabs([label for label, _ in _READERS.values()])
        for tab, part in zip(tabs, _READERS, strict=True):
            with tab:
                if (table := _upload(part, replaces=part in saved.parts)) is not None:
                    parts[part] = table
        with tabs[0]:
            if "points" in parts:
                fields |= {
                    "label": parts["points"].attrs.get("label") or "Scores from your table",
                    "rescaling": parts["points"].attrs.get("rescaling", ""),
                    "from_map": False,
                    "album": None,
                }
            else:
                with explained():
                    fields |= _ask_album(workspace, parts)
        with tabs[1]:
            fields["map"] = (
                ask_map(workspace, "Or a map, for its streets and points of interest", key="city")
                or saved.map
            )
        with st.container(horizontal=True):
            if st.button("Show this city", type="primary"):
                with st.spinner("Putting the city together…"):
                    changed = update_city(workspace, saved, parts, name=clean_name(name), **fields)
                choose_next("city", changed)
                st.rerun()
            if existing is not None and offer_delete(workspace, saved):
                st.rerun()


def _upload(part: str, *, replaces: bool) -> pd.DataFrame | None:
    label, read = _READERS[part]
    label += ": a table or GIS file, to replace the saved one" if replaces else ": a table or GIS file"
    upload = st.file_uploader(label, [*LAYER_SUFFIXES, *EXTRACT_TYPES], key=f"city-{part}")
    if upload is None:
        return None
    options: dict[str, Any] = {"datum": ask_datum(f"datum-{part}")}
    if part == "points":
        scale = st.text_input(
            "The scores' scale", placeholder="Found from the values; or a range such as 1-5"
        )
        options |= {
            "scale": scale.strip() or None,
            "columns": renamed_columns(upload, ("lat", "lon", *CRITERIA)),
        }
    if (table := read_upload(upload, read, **options)) is None:
        return None
    if part == "points":
        key = f"more-scores-{upload.file_id}"
        more = (
            st.multiselect("More columns of scores", unused, key=key)
            if (unused := table.attrs.get("unused"))
            else []
        )
        if more and (table := read_upload(upload, _with_more_scores, more=more, **options)) is None:
            return None
    quiet(f"{len(table):,} read. {table.attrs.get('rescaling', '')}")
    return table


def _with_more_scores(
    path: Path, *, more: list[str], columns: dict[str, str], **options: Any
) -> pd.DataFrame:
    return read_scored_points(path, columns=columns | {name: name for name in more}, **options)


def _ask_album(workspace: Workspace, parts: dict[str, pd.DataFrame]) -> dict[str, Any]:
    label, hint = "Or an album that you have scored", "Choose one, or score one under Photos"
    album = pick_saved(
        workspace, Album, label, only=partial(is_scored, workspace), index=None, placeholder=hint
    )
    quiet("Then add streets or a map under Streets. With no points, a map gives a rough estimate of them.")
    if album is None:
        return {}
    parts["points"] = album_points(workspace, album)
    return {
        "label": "Scored by a model from your images",
        "rescaling": "",
        "from_map": False,
        "album": album.id,
    }
