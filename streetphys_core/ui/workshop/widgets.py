"""The map, the sliders and the lists that the projector and the phones share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from html import escape
from typing import Any

import streamlit as st

from streetphys_core.readers.osm import CREDIT
from streetphys_core.resources import ASSETS
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.levers import LEVERS
from streetphys_core.ui.components import component, served
from streetphys_core.ui.levers import GROUPS, SLIDERS, place_around, show_levers
from streetphys_core.views.headline import headline_html
from streetphys_core.views.route_map import scenario_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.web_map import route_geometry, route_paint
from streetphys_core.views.words import prediction_notes
from streetphys_core.workshop.room import Pair, Room
from streetphys_core.workshop.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Scene:
    """A snapshot, with what its map needs worked out once for every session."""

    key: str
    """A map is built anew when this changes."""
    snapshot: Snapshot

    @cached_property
    def shape(self) -> RouteShape:
        return RouteShape(self.snapshot.walk, self.snapshot.street.names)

    @cached_property
    def files(self) -> dict[str, tuple[bytes, str]]:
        """What the browser fetches once, each with its media type."""
        layers = {"route": route_geometry(self.shape), **self.snapshot.map_files}
        return {name: (content, "application/json") for name, content in layers.items()} | {
            "script": ((ASSETS / "leaflet" / "leaflet.js").read_bytes(), "text/javascript"),
            "style": ((ASSETS / "leaflet" / "leaflet.css").read_bytes(), "text/css"),
            "legend": ((ASSETS / "ui" / "legend.css").read_bytes(), "text/css"),
        }

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups of levers that a room is offered. The road's need a map."""
        return (SLIDERS,) if self.snapshot.street.extract is None else GROUPS


@dataclass
class Sketch:
    """One stretch and its levers: the change that a host or a guest is trying."""

    scene: Scene
    current: Intervention
    resets: int = 0
    """So that a slider move that arrives late cannot undo a reset."""

    @property
    def scenario(self) -> Scenario:
        return Scenario((self.current,))

    def edit(self, *, drag: object = None, **fields: Any) -> None:
        """There is no Undo here, so it does not matter which `drag` an edit is part of."""
        self.current = replace(self.current, **fields)

    def reset(self) -> None:
        self.current = self.current.without(LEVERS)
        self.resets += 1

    def move_to(self, distance_m: float) -> None:
        length_m = self.scene.shape.length_m
        parts = [one for one in self.scene.snapshot.places if one[1].end - one[1].start < length_m]
        place, stretch = place_around(distance_m, parts)
        self.edit(place=place, stretch=stretch)


def use_styles(*sheets: str) -> None:
    styles = "".join((ASSETS / "ui" / f"{sheet}.css").read_text(encoding="utf-8") for sheet in sheets)
    st.html(f"<style>{styles}</style>")


def show_map(
    scene: Scene,
    comparison: Comparison,
    outcome: str | None = None,
    *,
    small: bool = False,
    on_click: Callable[[float], None] = lambda _: None,
) -> None:
    """The route as a scenario would make it, with a walker unless `small`. `on_click` gets metres.

    It is coloured by `outcome`, or else by the model's first target.
    """
    key = f"room-map-{scene.key}"

    def clicked() -> None:
        if (metres := st.session_state[key].get("clicked")) is not None:
            on_click(float(metres))

    outcome = outcome or comparison.model.targets[0]
    route_map = scenario_map(scene.shape, comparison, outcome, "After")
    data = route_paint(replace(route_map, badges=[])) | {
        "files": {name: _url(*file, slot=f"room-{name}") for name, file in scene.files.items()},
        "captions": None if small else route_map.tips,
        "credit": _credit(scene, outcome),
        "small": small,
    }
    component("room_map", "leaflet_map")(key=key, data=data, on_clicked_change=clicked)


@lru_cache(maxsize=4)  # It is asked for at every slider move.
def _credit(scene: Scene, outcome: str) -> str:
    notes = prediction_notes(scene.snapshot.walk, scene.snapshot.model, outcome)
    return " · ".join(filter(None, [*notes, CREDIT if scene.snapshot.map_files else ""]))


def current_sketch(scene: Scene, first: Intervention | None = None) -> Sketch:
    """This session's sketch, which begins as `first`, or else on the first of the snapshot's places."""
    place, stretch = scene.snapshot.places[0]
    first = first or Intervention(stretch, place=place)
    sketch: Sketch = st.session_state.setdefault(f"sketch-{scene.key}", Sketch(scene, first))
    return sketch


def show_outcome(sketch: Sketch, outcome: str | None = None, *, small: bool = False) -> None:
    """The map and the three tiles."""
    comparison = sketch.scene.snapshot.compare(sketch.scenario, outcome)
    show_map(sketch.scene, comparison, outcome, small=small, on_click=sketch.move_to)
    st.html(headline_html(comparison, sketch.current.stretch.rows(comparison.walk), "on this stretch"))


def pick_place(sketch: Sketch) -> None:
    places = {
        f"{name} · {stretch}": {"place": name, "stretch": stretch}
        for name, stretch in sketch.scene.snapshot.places
    }
    here = {"place": sketch.current.place, "stretch": sketch.current.stretch}
    st.session_state["place"] = next((label for label, place in places.items() if place == here), None)
    st.selectbox(
        "Stretch",
        list(places),
        None,
        key="place",
        on_change=lambda: sketch.edit(**places.get(st.session_state["place"], {})),
        placeholder=f"Your own stretch · {sketch.current.stretch}",
        label_visibility="collapsed",
        filter_mode=None,
    )


def show_group(sketch: Sketch, group: str) -> None:
    snapshot = sketch.scene.snapshot
    show_levers(
        group,
        snapshot.street,
        snapshot.model,
        sketch.current,
        sketch.edit,
        key="room-levers",
        scope=f"{sketch.scene.key}-{sketch.resets}",
        large=True,
    )


def show_choices(
    html: str, *, key: str, scope: str = "", on_choice: Callable[[str], None] = lambda _: None
) -> None:
    """Show a list from `views.panels`.

    A `scope` names the question. A choice made under another is dropped, and a new one takes none at first.
    """

    def chosen() -> None:
        choice = st.session_state[key].get("choice") or {}
        if choice.get("scope") == scope:
            on_choice(str(choice["value"]))

    component("choices")(key=key, data={"html": html, "scope": scope}, on_choice_change=chosen)


def show_empty(title: str, advice: str) -> None:
    st.html(f'<div class="empty"><b>{escape(title)}</b>{escape(advice)}</div>')


def current_pair(room: Room, voter: str, criterion: str) -> Pair | None:
    """The pair that this session shows, or the next if its question or a photo has gone."""
    pair: Pair | None = st.session_state.get(f"pair-{room.path}")
    if pair is None or pair.criterion != criterion or {pair.left, pair.right} - room.photo_names().keys():
        put_pair(room, pair := room.next_pair(voter, criterion))
    return pair


def put_pair(room: Room, pair: Pair | None) -> None:
    st.session_state[f"pair-{room.path}"] = pair


def pair_urls(room: Room, pair: Pair) -> list[str]:
    return [photo_url(room, pair.left), photo_url(room, pair.right)]


def photo_url(room: Room, photo: int) -> str:
    return _url(room.jpeg(photo), "image/jpeg", slot=f"photo-{photo}")


def _url(content: bytes, mimetype: str, *, slot: str) -> str:
    """Relative, since the guests' app lies under its secret path."""
    return "." + served(content, mimetype, slot=slot)
