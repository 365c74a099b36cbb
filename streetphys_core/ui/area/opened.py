"""The chosen area, screened once and shared between re-runs, and what every part of its page draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO

import pandas as pd
import pydeck as pdk
import streamlit as st

from streetphys_core.area.screen import Area, rankable, settled_outcomes
from streetphys_core.area.survey import CHILDREN_M, Survey, survey_area
from streetphys_core.places.corrections import LAYER_KINDS, Layer
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import CREDIT, Bounds, Extract
from streetphys_core.ui.choices import recall, remembered
from streetphys_core.ui.components import served
from streetphys_core.ui.maps import Fit, base_layers, show_deck
from streetphys_core.ui.page import quiet
from streetphys_core.ui.street import open_saved_model
from streetphys_core.views.area_map import (
    Colouring,
    boundary_stroke,
    ground_files,
    names_file,
    network_file,
    network_layer,
)
from streetphys_core.views.deck import fit_view, line_layer, names_layer
from streetphys_core.views.report.area import AreaReport
from streetphys_core.workspace import areas
from streetphys_core.workspace.kinds import SavedArea, SavedMap
from streetphys_core.workspace.models import ModelChoice, model_in_use
from streetphys_core.workspace.store import Workspace

_WEIGHTS = {"school_weight": "By a school", "playground_weight": "By a playground"}


@dataclass(eq=False)
class Screening:
    """All that follows from an area's map. The map itself is read only when something needs it."""

    workspace: Workspace
    saved: SavedArea
    key: str

    @cached_property
    def extract(self) -> Extract:
        return areas.area_map(self.workspace, self.saved)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        return areas.area_layers(self.workspace, self.saved)

    @cached_property
    def survey(self) -> Survey:
        return Survey.open(BytesIO(self.files["survey"]))

    @cached_property
    def files(self) -> Mapping[str, bytes]:
        return areas.kept_screening(self.workspace, self.saved, self._screen)

    def _screen(self) -> dict[str, bytes]:
        bar = st.progress(0.0, "Reading the map…")

        def show(done: int, total: int) -> None:
            bar.progress(0.35 + 0.5 * done / total, "Estimating what a walker sees and hears…")

        try:
            extract, boundary = self.extract, areas.boundary_of(self.workspace, self.saved)
            bar.progress(0.15, "Following the walks between homes, shops and stops…")
            survey = survey_area(extract, boundary, layers=self.layers, progress=show)
            bar.progress(0.88, "Drawing the map…")
            survey.save(content := BytesIO())
            drawn = ground_files(extract, survey.boundary, under_network=True)
            drawn |= {"network": network_file(survey), "names": names_file(extract, survey)}
        finally:
            bar.empty()
        return drawn | {"survey": content.getvalue()}


@dataclass(frozen=True, eq=False)
class OpenArea:
    saved: SavedArea
    screening: Screening
    area: Area
    """Ranked as the user has chosen. The same choices give the same object."""

    def report(self) -> AreaReport:
        saved = self.saved
        origins = [("Map", self.screening.workspace.load(SavedMap, saved.map).name)]
        origins += [("Counts of walkers", saved.walkers.name)] if saved.walkers else []
        origins += [(LAYER_KINDS[layer.kind], layer.name) for layer in saved.layers]
        return AreaReport(self.area, self.screening.extract, saved.name, tuple(origins))


def screening_of(workspace: Workspace, saved: SavedArea) -> Screening:
    key = areas.screening_key(workspace, saved)
    screening: Screening = _screening(workspace, key, saved.id, saved)
    return screening


def open_area(workspace: Workspace, saved: SavedArea) -> OpenArea:
    screening, choice = screening_of(workspace, saved), model_in_use(workspace)
    # The map keeps its place, and so its layers, whether or not progress shows.
    with st.container(key="screening"):
        screening.survey  # noqa: B018 - A cached function could not show progress.
        known = rankable(open_saved_model(workspace, choice))
        outcome = recall("outcome", str, "", of=saved.id)
        outcome = outcome if outcome in known else next(iter(known))
        weights = {name: recall(name, float, 1.0, of=saved.id) for name in _WEIGHTS}
        area = _ranked(screening.key, choice, outcome, weights, saved.walkers, screening, saved)
    return OpenArea(saved, screening, area)


def ask_ranking(opened: OpenArea) -> None:
    """What streets are judged on, and how much more those by children count."""
    of = opened.saved.id
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        remembered(
            st.selectbox,
            "Judge streets on",
            list(opened.area.outcomes),
            format_func=lambda name: f"Judged on: {quantity(name).label}",
            key="outcome",
            of=of,
            label_visibility="collapsed",
        )
        with st.popover("Weights"):
            for name, label in _WEIGHTS.items():
                remembered(
                    st.number_input,
                    f"{label}, a street counts",
                    1.0,
                    10.0,
                    key=name,
                    of=of,
                    default=1.0,
                    step=0.5,
                    format="%g",
                )
            quiet(f"Times as much as another, within {CHILDREN_M} m of one.")


def show_area_map(
    opened: OpenArea,
    colouring: Colouring | None,
    over: Sequence[pdk.Layer],
    *,
    under: Sequence[pdk.Layer] = (),
    legend: str,
    notes: Sequence[str],
    height_px: int,
    focus: Bounds | None = None,
    on_place: Callable[[float, float], None] = lambda lat, lon: None,
) -> None:
    """The network on its ground, between `under` and `over`, in a container keyed `map-frame`."""
    files, survey = opened.screening.files, opened.area.survey
    ground = base_layers({name: files[name] for name in ("ground", "buildings")}, key="area")
    names = names_layer(served(files["names"], "application/json", slot="area-names"), backed=True)
    network = network_layer(served(files["network"], "application/json", slot="area-network"), colouring)
    outline = line_layer("boundary", [boundary_stroke(survey.boundary)] if opened.saved.boundary else [])
    west, south, east, north = focus or survey.boundary.bounds
    bounds = west, south, east, north + 0.08 * (north - south)  # The controls lie along the top.
    show_deck(
        [*ground, *under, network, outline, names, *over],
        fit_view(bounds, width_px=900, height_px=height_px - 20),
        key=f"map-{opened.screening.key}",
        height_px=height_px,
        legend=legend,
        notes=[*notes, CREDIT],
        on_place=on_place,
        fit=Fit(bounds),
    )


@st.cache_resource(max_entries=3, show_spinner=False)
def _screening(workspace: Workspace, key: str, area_id: str, _saved: SavedArea) -> Screening:
    return Screening(workspace, _saved, key)


@st.cache_resource(max_entries=3, show_spinner=False)
def _settled(key: str, choice: ModelChoice, _screening: Screening) -> pd.DataFrame:
    return settled_outcomes(_screening.survey.points, open_saved_model(_screening.workspace, choice))


@st.cache_resource(max_entries=4, show_spinner=False)
def _ranked(
    key: str,
    choice: ModelChoice,
    outcome: str,
    weights: dict[str, float],
    walkers: object,
    _screening: Screening,
    _saved: SavedArea,
) -> Area:
    workspace = _screening.workspace
    return Area(
        _screening.survey,
        open_saved_model(workspace, choice),
        _settled(key, choice, _screening),
        outcome=outcome,
        counts=areas.walker_counts(workspace, _saved),
        **weights,
    )
