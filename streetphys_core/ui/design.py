"""The dialog in which a designer's drawing becomes a scenario."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.readers.design import MAX_DESIGN_MB
from streetphys_core.readers.osm import CREDIT
from streetphys_core.sample.design import EXAMPLE_NAME, example_dxf, is_example_route
from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.design import HEIGHTS_M, Assessed, Design, assess
from streetphys_core.scenarios.measures import DRAWN_AS, USUAL_HEIGHT_M, DrawnAs
from streetphys_core.ui.components import offer_file
from streetphys_core.ui.maps import base_layers, show_deck
from streetphys_core.ui.page import explained, heading, plain, quiet
from streetphys_core.ui.street import Outlook
from streetphys_core.ui.uploads import Upload, ask_datum, read_upload
from streetphys_core.views.deck import fit_view
from streetphys_core.views.plans import cost_words, preview, quantities_html
from streetphys_core.workspace.kinds import SavedCatalogue, SavedScenario
from streetphys_core.workspace.scenarios import save_as_new
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_MAP_PX = 310
_KINDS: dict[str, DrawnAs | None] = {**{kind.capitalize(): kind for kind in DRAWN_AS}, "Leave out": None}


@dataclass(frozen=True)
class _Example:
    name: str = EXAMPLE_NAME
    file_id: str = "example-design"

    def getvalue(self) -> bytes:
        return example_dxf()


@st.dialog("Load a design", width="large")
def load_design_dialog(
    workspace: Workspace, outlook: Outlook, on_saved: Callable[[SavedScenario], None]
) -> None:
    """Upload a drawing, confirm its layers, and save it as a scenario, which `on_saved` gets."""
    asking, showing = st.columns([5, 6], gap="medium")
    outbound = replace(outlook.street, reverse=False)  # Scenarios are saved along it.
    walk = outbound.walk
    with asking:
        upload = _upload(outlook)
    if upload is None:
        with showing:
            _what_to_bring()
        return
    with asking, explained():
        design = read_upload(upload, Design.read, datum=st.session_state.get("design-datum", "wgs84"))
        if design is None:
            return
        where, design = _placed(design, walk, upload.file_id, outlook.route.id)
        kinds, heights_m = _ask_layers(design, upload.file_id)
        with showing, explained():
            inputs = upload.file_id, outlook.route, where, kinds, heights_m
            assessed = _kept("assessed", inputs, assess, design, outbound, kinds, heights_m)
            with asking:
                quiet(" ".join(assessed.notes))
            if _show(workspace, outlook, walk, assessed):
                on_saved(
                    save_as_new(workspace, outlook.route, Path(upload.name).stem[:60], assessed.scenario)
                )
                st.rerun()


def _kept(name: str, inputs: object, work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `work`, done again only when `inputs` change."""
    key = f"design-{name}"
    if st.session_state.get(key, (None,))[0] != inputs:
        with st.spinner("Putting the design in the street…"):
            st.session_state[key] = inputs, work(*arguments)
    return st.session_state[key][1]


def _upload(outlook: Outlook) -> Upload | None:
    # Any type is let in, so that a DWG or a lone .shp gets its remedy.
    upload = st.file_uploader("A drawing", max_upload_size=MAX_DESIGN_MB, label_visibility="collapsed")
    if upload is None and is_example_route(outlook.walk) and st.toggle("Try an example (made up)"):
        return _Example()
    return upload


def _what_to_bring() -> None:
    st.markdown(
        "Bring the **proposed** features as DXF, GeoPackage, GeoJSON, KML or a zipped shapefile.\n\n"
        "- **Trees** as points, circles, blocks or rows\n"
        "- **Hedges** and **noise barriers** as lines\n"
        "- **Planting** as closed outlines or hatches\n\n"
        "Other layers are left out. A DXF must be drawn in map coordinates."
    )


def _placed(design: Design, walk: pd.DataFrame, file_id: str, route_id: str) -> tuple[object, Design]:
    """The answer about its coordinates, and the design in WGS 84."""
    if design.placed:
        return ask_datum("design-datum"), design
    chosen = st.selectbox(
        "Coordinate system",
        _kept("placements", (file_id, route_id), design.placements, walk),
        key=f"design-crs-{file_id}-{route_id}",
        help="The file names none. These put it on the route, the likeliest first: check it on the map.",
    )
    return chosen, design.at(chosen)


def _ask_layers(design: Design, file_id: str) -> tuple[dict[str, DrawnAs | None], dict[str, float]]:
    """Layers whose names say what they are come filled in; any other can be added."""
    heading("What is on each layer, and how high where the file does not say")
    counts, listed = design.features["layer"].value_counts(), st.container(gap="xsmall")
    labels = [label for label, kind in design.suggested.items() if kind]
    if others := [label for label in design.suggested if label not in labels]:
        labels += st.multiselect(
            "Other layers",
            others,
            key=f"design-others-{file_id}",
            placeholder=f"Add a layer that is left out ({len(others):,})",
            label_visibility="collapsed",
        )
    kinds: dict[str, DrawnAs | None] = {}
    heights_m = {}
    for label in labels:
        key, suggested = f"design-{file_id}-{label}", design.suggested[label]
        with listed.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
            st.text(f"{label} ({counts[label]:,})", width="stretch")
            answer = st.selectbox(
                f"Kind of {plain(label)}",
                list(_KINDS),
                index=DRAWN_AS.index(suggested) if suggested else None,
                key=f"{key}-kind",
                placeholder="What is it?",
                label_visibility="collapsed",
                width=135,
            )
            kind = kinds[label] = _KINDS.get(answer or "")
            lowest_m, highest_m = HEIGHTS_M[kind or "trees"]
            height_m = st.number_input(
                f"Height of {plain(label)}, m",
                float(lowest_m),
                float(highest_m),
                value=None,
                step=0.5,
                key=f"{key}-{kind}-height",
                placeholder=f"{USUAL_HEIGHT_M[kind]:g} m" if kind else "",
                disabled=not kind,
                label_visibility="collapsed",
                width=95,
            )
            if height_m is not None:
                heights_m[label] = height_m
    return kinds, heights_m


def _show(workspace: Workspace, outlook: Outlook, walk: pd.DataFrame, assessed: Assessed) -> bool:
    """The preview, the costs and the notes. True when the user opens the design."""
    layers, bounds, legend = preview(outlook.shape, assessed.scenario)
    with st.container(key="map-frame-design"):
        show_deck(
            [*base_layers(outlook.backdrop.files, key="design"), *layers],
            fit_view(bounds, width_px=560, height_px=_MAP_PX - 20),
            key="design-map",
            height_px=_MAP_PX,
            legend=legend,
            notes=[CREDIT if outlook.backdrop.extract is not None else ""],
            on_click=lambda *_: None,
        )
    costs = cost_table(walk, assessed.scenario, workspace.load(SavedCatalogue).catalogue)
    st.html(quantities_html(costs))
    quiet(f"{cost_words(costs)} {assessed.summary}")
    with st.container(horizontal=True):
        opened = st.button("Open as a scenario", type="primary", width="stretch")
        offer_file("Quantities and costs (CSV)", "quantities.csv", lambda: table_bytes(costs, ".csv"))
    return opened
