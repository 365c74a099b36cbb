"""Sliders that report while they are dragged, and charts that redraw without flicker."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Literal
from uuid import uuid4

import pandas as pd
import streamlit as st
from streamlit import runtime

from streetphys_core.resources import ASSETS
from streetphys_core.views.figures import Figure
from streetphys_core.writers import table_bytes


@dataclass(frozen=True)
class Slider:
    name: str
    label: str
    low: float
    high: float
    step: float
    value: float
    unit: str
    factor: float = 1.0
    """What the value is multiplied by for display."""
    signed: bool = True
    help: str = ""
    disabled: bool = False


def served(content: bytes | str, mimetype: str, *, slot: str) -> str:
    """A URL for bytes or a file, which the browser fetches once.

    Unlike a static file's, it cannot be guessed, and it ends with the session. `slot` names what it replaces.
    """
    kept, manager = _kept_files(), runtime.get_instance().media_file_mgr
    known, url = kept.slots.get(slot, (None, ""))
    if known != content:
        url = manager.add(content, mimetype, slot)
        with manager._lock:
            manager._files_by_session_and_coord[kept.owner][slot] = PurePosixPath(url).stem
        kept.slots[slot] = content, url
    return url


@dataclass(frozen=True)
class _KeptFiles:
    """A second owner for a session's files, with each slot's content and URL.

    Streamlit lets go of a session's files when a full run starts, and deletes those with no owner when any
    session's run ends. A browser that is still fetching one would be left with a blank map or chart.
    """

    owner: str
    slots: dict[str, tuple[bytes | str, str]]

    def release(self) -> None:
        if runtime.exists():
            runtime.get_instance().media_file_mgr.clear_session_refs(self.owner)


@st.cache_resource(scope="session", on_release=_KeptFiles.release, show_spinner=False)
def _kept_files() -> _KeptFiles:
    return _KeptFiles(uuid4().hex, {})


def live_sliders(
    sliders: Sequence[Slider],
    on_move: Callable[[dict[str, float]], None],
    *,
    key: str,
    scope: str,
    inline: bool = False,
    large: bool = False,
) -> None:
    """Show the sliders' values, and call `on_move` with new ones before each re-run.

    `scope` names what they edit; a move that was made under another scope is dropped. Call this after drawing
    the result: the browser sends its next move when it sees the last one acknowledged.
    """

    def last_move() -> dict[str, object]:
        return st.session_state.get(key, {}).get("move") or {}

    def moved() -> None:
        move = last_move()
        if move.get("scope") == scope and isinstance(values := move["values"], dict):
            on_move({one.name: min(max(float(values[one.name]), one.low), one.high) for one in sliders})

    data = {
        "sliders": list(map(asdict, sliders)),
        "scope": scope,
        "inline": inline,
        "large": large,
        "applied": last_move().get("id"),
    }
    component("sliders")(key=key, data=data, on_move_change=moved)


def drag_of(key: str) -> object:
    """What the last move of these `live_sliders` shares with the other moves of its drag or key press."""
    return st.session_state[key]["move"].get("drag")


def show_chart(
    figure: Figure, description: str, *, key: str, on_click: Callable[[float], None] | None = None
) -> None:
    """Draw a Plotly figure, which can be saved as PNG or SVG. `on_click` gets the x of a click."""

    def clicked() -> None:
        if on_click is not None and (x := st.session_state[key].get("clicked")) is not None:
            on_click(float(x))

    library = served(
        str(files("plotly") / "package_data" / "plotly.min.js"), "text/javascript", slot="plotly"
    )
    chart = st.components.v2.component(
        "chart", html='<div class="chart" role="img"></div>', js=_source("chart.js"), isolate_styles=False
    )
    data = {
        "figure": json.dumps(figure, default=lambda number: number.item()),  # NumPy's numbers too.
        "library": library,
        "name": key,
        "description": description,
        "clickable": on_click is not None,
    }
    chart(key=key, data=data, on_clicked_change=clicked)


def show_table(
    table: pd.DataFrame, *, key: str, shown: pd.DataFrame | None = None, whole: bool = False
) -> None:
    """Show a table, or a tidier `shown` version of it, with a button that saves it as `key`.csv."""
    st.dataframe(table if shown is None else shown, hide_index=True, height="content" if whole else "auto")
    make = partial(table_bytes, table, ".csv")
    st.download_button(
        "CSV",
        make,
        f"{key}.csv",
        key=f"save-{key}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def confirmed(label: str, question: str, *, key: str, large: bool = False, disabled: bool = False) -> bool:
    """A button that asks before it acts. True in the run after the answer is yes."""
    kind: Literal["secondary", "tertiary"] = "secondary" if large else "tertiary"
    with st.popover(label, key=key, type=kind, width="stretch" if large else "content", disabled=disabled):
        st.text(question)
        return st.button(f"Yes, {label.lower()}", key=f"{key}-yes")


def removable(text: str, key: str) -> bool:
    """A line of text with Remove beside it. True in the run after that is confirmed."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.text(text, width="stretch")
        return confirmed("Remove", "This cannot be undone.", key=key)


def offer_file(label: str, name: str, make: Callable[[], bytes]) -> None:
    """A download that is made only when asked for."""
    st.download_button(label, make, name, on_click="ignore", width="stretch")


def offer_layer(make: Callable[[], pd.DataFrame], stem: str, *, csv_label: str = "CSV") -> None:
    """A table with positions, as CSV, GeoJSON and GeoPackage."""

    def content(suffix: str) -> bytes:
        return table_bytes(make(), suffix)

    for label, suffix in ((csv_label, ".csv"), ("GeoJSON", ".geojson"), ("GeoPackage", ".gpkg")):
        offer_file(label, stem + suffix, partial(content, suffix))


def adjust_deck(
    *,
    key: str,
    fit: dict[str, object] | None,
    ground: Sequence[str] = (),
    on_place: Callable[[float, float], None] | None = None,
) -> None:
    """Make the page's deck.gl maps take a slow click, and fit one's camera to the width that it has.

    `ground` are the ids of its lowest layers, which are painted again only when they or the camera change.
    """

    def placed() -> None:
        if on_place and (place := st.session_state[key].get("place")):
            on_place(float(place["lat"]), float(place["lon"]))

    deck = st.components.v2.component("deck", js=_source("deck.js"))
    data = {"fit": fit, "ground": list(ground), "places": on_place is not None}
    deck(key=key, data=data, on_place_change=placed)


def component(name: str, *shared: str) -> Callable[..., object]:
    """The component whose HTML, CSS and JavaScript are in assets/ui under this name, after any `shared`."""
    html = _source(f"{name}.html")
    css, js = ("".join(_source(f"{part}.{kind}") for part in (*shared, name)) for kind in ("css", "js"))
    return st.components.v2.component(name, html=html, css=css, js=js)


@cache
def _source(name: str) -> str:
    return (ASSETS / "ui" / name).read_text(encoding="utf-8")
