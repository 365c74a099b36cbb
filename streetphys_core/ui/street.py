"""The chosen route with all that pages show about it, computed once and shared between re-runs."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd
import streamlit as st

from streetphys_core.places.names import street_names, street_stretches
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.osm import Bounds, Extract, read_extract
from streetphys_core.recordings.track import reverse_walk
from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.response.predict import Prediction, predict
from streetphys_core.scenarios.zones import RiskZone, risk_zones
from streetphys_core.views.context import context_files
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import Stretch
from streetphys_core.workspace.maps import map_path, reading_window
from streetphys_core.workspace.routes import SavedRoute, stored_walk, todays_walk
from streetphys_core.workspace.settings import Settings
from streetphys_core.workspace.store import Workspace

_CONTEXT_MARGIN_M = 900


@dataclass(frozen=True, eq=False)
class Street:
    route: SavedRoute
    reverse: bool
    shape: RouteShape
    extract: Extract | None
    context: dict[str, bytes]
    model: ResponseModel
    prediction: Prediction
    _zones: dict[tuple[str, float, float], list[RiskZone]] = field(default_factory=dict)

    @property
    def walk(self) -> pd.DataFrame:
        return self.shape.walk

    @cached_property
    def named_stretches(self) -> list[tuple[str, Stretch]]:
        return [] if self.shape.names is None else street_stretches(self.walk, self.shape.names)

    def zones(self, target: str, settings: Settings) -> list[RiskZone]:
        key = target, settings.risk_margin_percent, settings.risk_length_m
        if key not in self._zones:
            self._zones[key] = risk_zones(
                self.walk, self.prediction, self.model, target, margin_percent=key[1], min_length_m=key[2]
            )
        return self._zones[key]


@st.cache_resource(max_entries=4, show_spinner="Reading the map…")
def open_extract(path: Path, window: Bounds | None) -> Extract:
    return read_extract(path, bounds=window)


@st.cache_resource(max_entries=4, show_spinner="Loading the model…")
def open_model() -> ResponseModel:
    return load_model()


@st.cache_resource(max_entries=8, show_spinner="Estimating what a walker sees and hears…")
def _today(workspace: Workspace, route: SavedRoute) -> tuple[pd.DataFrame, Extract | None, dict[str, bytes]]:
    if route.map is None:
        return todays_walk(workspace, route, None), None, {}
    path = map_path(workspace, route.map)
    extract = open_extract(path, reading_window(path, stored_walk(workspace, route)))
    walk = todays_walk(workspace, route, extract)
    return (
        walk,
        extract,
        context_files(extract, RouteShape(walk).line, bounds_around(walk, _CONTEXT_MARGIN_M)),
    )


@st.cache_resource(max_entries=16, show_spinner=False)
def open_street(
    workspace: Workspace, route: SavedRoute, *, reverse: bool, levels: dict[str, float]
) -> Street:
    walk, extract, context = _today(workspace, route)
    model = open_model()
    walk = reverse_walk(walk, keep=model.inputs) if reverse else walk
    shape = RouteShape(walk, None if extract is None else street_names(walk, extract))
    return Street(route, reverse, shape, extract, context, model, predict(walk, model, levels=levels))
