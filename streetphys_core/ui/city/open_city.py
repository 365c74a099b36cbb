"""The city that the page shows."""

from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from streetphys_core.city.data import JOIN_WITHIN_M, City, StreetScores
from streetphys_core.city.join import score_streets
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.sample.city import sample_city
from streetphys_core.ui.backdrop import open_extract
from streetphys_core.workspace.cities import SavedCity, load_city
from streetphys_core.workspace.maps import map_path
from streetphys_core.workspace.store import Workspace

SAMPLE = "Sample: central Helsinki"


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
    return OpenCity(
        f"{saved.id}-{saved.revision}",
        saved.name,
        city,
        scored,
        saved.within_m,
        saved.album,
        osm,
        saved.rescaling,
    )
