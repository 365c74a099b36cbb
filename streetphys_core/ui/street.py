"""The chosen route with its map and model, computed once and shared between re-runs."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd
import streamlit as st

from streetphys_core.places.fill import nearest_views
from streetphys_core.places.names import street_names, street_stretches
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.osm import Bounds, Extract, read_extract, sample_extract_path
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction, predict
from streetphys_core.sample.routes import sample_routes
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import RiskZone, risk_zones, worst_first
from streetphys_core.street import Street, walk_of
from streetphys_core.ui.choices import recall
from streetphys_core.views.base_map import context_files
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import Album, SavedMap, SavedRoute, Settings
from streetphys_core.workspace.maps import map_covering, map_path, reading_window, store_map
from streetphys_core.workspace.models import ModelChoice, load_saved, model_in_use
from streetphys_core.workspace.routes import add_examples, route_views, saved_street
from streetphys_core.workspace.store import Workspace

_MARGIN_M = 900


@dataclass(frozen=True, eq=False)
class Backdrop:
    """The map that is drawn under a walk."""

    extract: Extract | None
    files: dict[str, bytes]

    @classmethod
    def around(cls, walk: pd.DataFrame, extract: Extract | None) -> Self:
        if extract is None:
            return cls(None, {})
        return cls(extract, context_files(extract, RouteShape(walk).line, bounds_around(walk, _MARGIN_M)))

    def shape_of(self, walk: pd.DataFrame) -> RouteShape:
        return RouteShape(walk, None if self.extract is None else street_names(walk, self.extract))


@dataclass(frozen=True, eq=False)
class Outlook:
    """A saved route's street, with what the model in use predicts for it and what pages need to draw it."""

    street: Street
    route: SavedRoute
    shape: RouteShape
    backdrop: Backdrop
    model: ResponseModel
    prediction: Prediction
    views: tuple[Album, pd.DataFrame] | None
    _zones: dict[tuple[str, RiskRule, datetime | None], list[RiskZone]] = field(default_factory=dict)
    _today: dict[datetime | None, Comparison] = field(default_factory=dict)

    @property
    def walk(self) -> pd.DataFrame:
        """The street's walk, with the model's further inputs."""
        return self.shape.walk

    @property
    def sun(self) -> datetime | None:
        """The local time that the user chose for shade."""
        return recall("sun", datetime | None, None, of=self.route.id)

    @property
    def today(self) -> Comparison:
        """The street with no scenario, which gives each outcome as it is."""
        if (at := self.sun) not in self._today:
            self._today[at] = compare(self.street, Scenario(), self.model, today=self.prediction, at=at)
        return self._today[at]

    @cached_property
    def named_stretches(self) -> list[tuple[str, Stretch]]:
        return [] if self.street.names is None else street_stretches(self.walk, self.street.names)

    def view_at(self, row: int) -> tuple[Album, pd.Series] | None:
        """The album's image that is nearest to a row of the walk, if one is near."""
        if self.views is None:
            return None
        nearest = nearest_views(self.walk.iloc[[row]], self.views[1])[0]
        return None if nearest < 0 else (self.views[0], self.views[1].iloc[nearest])

    def zones(self, target: str, settings: Settings) -> list[RiskZone]:
        at = self.sun if target == "shade" else None
        key = target, settings.risk, at
        if key not in self._zones:
            self._zones[key] = worst_first(
                risk_zones(self.street, self.prediction, self.model, target, rule=settings.risk, at=at)
            )
        return self._zones[key]


def open_outlook(
    workspace: Workspace, route: SavedRoute, *, reverse: bool, levels: dict[str, float]
) -> Outlook:
    return _outlook(workspace, route, model_in_use(workspace), reverse, levels)


@st.cache_resource(max_entries=16, show_spinner=False)
def _outlook(
    workspace: Workspace, route: SavedRoute, saved: ModelChoice, reverse: bool, levels: dict[str, float]
) -> Outlook:
    outbound, backdrop = _outbound(workspace, route)
    street, model = replace(outbound, reverse=reverse), open_saved_model(workspace, saved)
    shape = RouteShape(walk_of(street, model.card), street.names)
    levels = {target: level for target, level in levels.items() if target in model.targets}
    prediction = predict(street, model, levels=levels)
    return Outlook(street, route, shape, backdrop, model, prediction, route_views(workspace, route))


@st.cache_resource(max_entries=8, show_spinner="Estimating what a walker sees and hears…")
def _outbound(workspace: Workspace, route: SavedRoute) -> tuple[Street, Backdrop]:
    street = saved_street(workspace, route, read_map=open_extract)
    return street, Backdrop.around(street.walk, street.extract)


def routes_or_sample(workspace: Workspace) -> tuple[list[SavedRoute], list[str]]:
    """The listing of routes, after giving the sample to a workspace that has none."""
    if not workspace.all(SavedRoute):
        extract = open_extract(sample_extract_path(), None)
        lines = {f"Sample: {name}": line for name, line in sample_routes(extract).items()}
        sample_map(workspace)
        add_examples(workspace, lines)
    return workspace.listing(SavedRoute)


def sample_map(workspace: Workspace) -> SavedMap:
    """The workspace's copy of the sample's map, which is added if it has none."""
    path, name = sample_extract_path(), "Central Helsinki (sample)"
    with workspace.writing():
        there = next((saved for saved in workspace.all(SavedMap) if saved.name == name), None)
        return there or store_map(
            workspace, path, SavedMap(name=name, bounds=open_extract(path, None).bounds)
        )


def any_backdrop(workspace: Workspace, walk: pd.DataFrame) -> Backdrop:
    """From whichever saved map covers the walk; blank if none does."""
    covering = map_covering(workspace, walk)
    return _backdrop(map_path(workspace, covering.id) if covering else None, bounds_around(walk), walk)


@st.cache_resource(max_entries=4, show_spinner=False)
def _backdrop(path: Path | None, bounds: Bounds, _walk: pd.DataFrame) -> Backdrop:
    extract = None if path is None else open_extract(path, reading_window(path, _walk))
    return Backdrop.around(_walk, extract)


def open_extract(path: Path, bounds: Bounds | None) -> Extract:
    """A map that is read whole goes by its content, so that the sample and its saved copy are read once."""
    return _extract(path.read_bytes() if bounds is None else (path, bounds), path, bounds)


@st.cache_resource(max_entries=4, show_spinner="Reading the map…")
def _extract(identity: object, _path: Path, _bounds: Bounds | None) -> Extract:
    return read_extract(_path, bounds=_bounds)


def open_model(workspace: Workspace) -> ResponseModel:
    """The model that drives maps and scenarios."""
    return open_saved_model(workspace, model_in_use(workspace))


@st.cache_resource(max_entries=6, show_spinner="Loading the model…")
def open_saved_model(workspace: Workspace, saved: ModelChoice) -> ResponseModel:
    return load_saved(workspace, saved)
