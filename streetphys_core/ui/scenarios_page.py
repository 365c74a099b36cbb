"""The Scenarios page: a stretch, its sliders, the result, and saving it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.names import file_stem
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.response.model import PAPER
from streetphys_core.scenarios.compare import Comparison, compare, comparison_table, summary_table
from streetphys_core.scenarios.costs import read_scenario, scenario_json
from streetphys_core.scenarios.interventions import AGES, Intervention, free_stretch
from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.ui.choices import keep, remembered
from streetphys_core.ui.components import offer_file, offer_layer, show_chart
from streetphys_core.ui.design import load_design_dialog
from streetphys_core.ui.draft import (
    NEW,
    PRESET,
    Draft,
    keep_draft,
    named_places,
    open_saved,
    place_of,
    start_afresh,
)
from streetphys_core.ui.levers import GROUPS, ask_metres, place_around, show_levers
from streetphys_core.ui.maps import ask_outcome, ask_three_d, model_notes, show_route_map
from streetphys_core.ui.page import by_id, explained, heading, plain, quiet, stopping
from streetphys_core.ui.report import draft_label, offer_report
from streetphys_core.ui.street import Outlook
from streetphys_core.ui.things import offer_changes
from streetphys_core.ui.uploads import read_upload
from streetphys_core.views.figures import scenario_curves
from streetphys_core.views.headline import age_words, ages_html, headline_html, street_html, summary_html
from streetphys_core.views.palette import ACCENT, rgba
from streetphys_core.views.panels import looks_html
from streetphys_core.views.plans import cost_words, costs_html, scenario_note
from streetphys_core.views.route_map import VIEWS, View, scenario_map
from streetphys_core.views.web_map import scenario_web_map
from streetphys_core.views.words import doubt_words, outside_words
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import SavedDraft, SavedScenario
from streetphys_core.workspace.models import model_in_use, use_model
from streetphys_core.workspace.scenarios import bring_scenario, save_scenario
from streetphys_core.workspace.store import Workspace
from streetphys_core.writers import table_bytes

_MOST_PILLS = 5

_MAP_PX = 376


@dataclass(frozen=True)
class Stage:
    """The places on the page that a slider move redraws, from top to bottom."""

    headline: DeltaGenerator
    frame: DeltaGenerator
    curves: DeltaGenerator
    sun: DeltaGenerator
    tables: DeltaGenerator


@dataclass(frozen=True)
class Lens:
    """How a scenario is looked at. None of it is saved with the scenario."""

    target: str
    view: View
    three_d: bool
    years: float
    at: datetime | None
    """The local time for shade."""

    def compare(self, draft: Draft, only: Sequence[str] | None = None) -> Comparison:
        outlook, aged = draft.outlook, replace(draft.judged, years=self.years)
        return compare(outlook.street, aged, outlook.model, today=outlook.prediction, at=self.at, only=only)


def manage_scenarios(workspace: Workspace, draft: Draft, lens: Lens) -> None:
    """Which scenario is open, Undo and Revert, and the ways to keep it or hand it on."""
    saved = by_id(workspace.listing(SavedScenario, draft.outlook.route.id))
    head = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False)
    _open(workspace, draft, saved)
    with head:
        heading("Scenario")
        if draft.opened and draft.unsaved:
            st.badge("edited", color="orange")
            st.button("Revert", type="tertiary", on_click=draft.revert, help="Back to what was saved")
        st.button(
            "Undo", icon=":material/undo:", type="tertiary", on_click=draft.undo, disabled=not draft.history
        )
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Save", type="primary"):
            _save_dialog(workspace, draft)
        with st.popover("Download"):
            _downloads(draft, lens)
            if st.button("Bring a scenario", icon=":material/upload:", type="tertiary"):
                _bring_dialog(workspace, draft)
        offer_report(workspace, draft.outlook)
    if draft.title == PRESET and model_in_use(workspace) != PAPER:
        st.button(
            "Use the paper's model too",
            type="tertiary",
            icon=":material/science:",
            on_click=explained()(use_model),
            args=(workspace, PAPER),
            help="Its effects are far larger than trials find. Switch back under Model.",
        )
    st.session_state["managed"] = _standing(draft)


def pick_stretch(draft: Draft, zones: Sequence[RiskZone]) -> None:
    """Which of the scenario's stretches is active, and where it lies: by zone, by street or in metres."""
    _pick_active(draft)
    if clicked := st.session_state.pop("clicked-place", None):
        _click_dialog(draft, *clicked)
    if draft.current.drawing:
        quiet(f"{draft.current.stretch}, as drawn. Measures and sliders add to the drawing.")
        return
    _pick_place(draft, zones)
    ask_metres(
        draft.current.stretch,
        draft.outlook.shape.length_m,
        lambda stretch: draft.edit(stretch=stretch, place=""),
        key="metres",
    )


def pick_group() -> str:
    """Which of the levers are shown."""
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        heading("What changes")
        return str(_ask_among("Levers", GROUPS, key="group"))


def pick_measures(workspace: Workspace, draft: Draft) -> None:
    """What is built on the active stretch: measures from the catalogue, or a drawing."""
    known = {measure.name: measure for measure in (*draft.current.measures, *draft.catalogue.measures)}
    st.session_state["built"] = [measure.name for measure in draft.current.measures]

    def unseen(measure: Measure) -> bool:
        return not measure.effects.keys() & set(draft.outlook.model.inputs)

    def chosen() -> None:
        draft.edit(measures=tuple(known[name] for name in st.session_state["built"]))

    with st.container(horizontal=True, gap="xsmall", wrap=False):
        st.multiselect(
            "Measures",
            known,
            format_func=lambda name: name + (" (not in this model)" if unseen(known[name]) else ""),
            key="built",
            on_change=chosen,
            placeholder="Add measures",
            label_visibility="collapsed",
        )
        if st.button("Load a design", help="Trees, planting and barriers from a GIS or DXF file"):
            load_design_dialog(workspace, draft.outlook, partial(open_saved, draft.outlook))


def make_stage() -> Stage:
    headline, frame, below = st.container(), st.container(key="map-frame"), st.container()
    return Stage(headline, frame, below.container(), below.container(), below.container())


def pick_lens(draft: Draft, stage: Stage) -> Lens:
    """The controls that lie on the map, and the time for shade beside its figures."""
    outlook, years = draft.outlook, draft.outbound.years
    with stage.frame, st.container(key="map-controls", horizontal=True, gap="xsmall"):
        target = ask_outcome(outlook, "Colour by", key="colouring")
        view = _ask_among("Show", VIEWS, default="After", key="view")
        three_d = ask_three_d()
        if draft.today.has_trees:
            ages = sorted({*AGES, years})
            years = _ask_among(
                "Age of the trees",
                ages,
                default=years,
                format_func=age_words,
                key="years",
                of=outlook.route.id,
            )
    with stage.sun:
        return Lens(target, view, three_d, years, _ask_sun(outlook))


def _ask_among(label: str, options: Sequence[Any], **more: Any) -> Any:
    return remembered(
        st.segmented_control, label, options, required=True, label_visibility="collapsed", **more
    )


def _ask_sun(outlook: Outlook) -> datetime | None:
    route = outlook.route.id
    st.session_state["sun"] = outlook.sun
    with st.container(horizontal=True, vertical_alignment="center"):
        heading("What a walker meets on this stretch")
        st.html('<div class="quiet">Shade at another local date and hour</div>', width="content")
        return st.datetime_input(
            "Date and hour for shade",
            None,
            key="sun",
            on_change=lambda: keep("sun", st.session_state["sun"], of=route),
            format="YYYY-MM-DD",
            step=timedelta(minutes=30),
            disabled=outlook.street.extract is None,
            label_visibility="collapsed",
            width=230,
        )


@st.fragment
def follow_sliders(draft: Draft, lens: Lens, group: str, rule: RiskRule, stage: Stage) -> None:
    """Re-run the model on the draft, redraw the stage, and show a group of levers here."""
    if st.session_state.pop("map-clicked", False) or st.session_state["managed"] != _standing(draft):
        st.rerun()  # The scenario's name, Undo and the stretch picker lie outside this fragment.
    outlook = draft.outlook

    def clicked(distance_m: float) -> None:
        _stretch_clicked(draft, distance_m)
        st.session_state["map-clicked"] = True

    shown = outlook.model.targets[0], lens.target
    with stopping():
        comparison, rows = lens.compare(draft, shown), draft.current.stretch.rows(outlook.walk)
    scenario = comparison.scenario
    with stage.curves:  # First: with no graphics card, a browser does nothing else while it paints a map.
        shaded = [
            (one.stretch, rgba(ACCENT, 0.07 if index == draft.active else 0.03))
            for index, one in enumerate(scenario.interventions)
        ]
        figure = scenario_curves(comparison, outlook.shape.pieces, lens.target, shaded=shaded)
        show_chart(figure, "Response and environment before and after", key="curves")
    with stage.frame:
        show_route_map(
            outlook.backdrop,
            scenario_map(outlook.shape, comparison, lens.target, lens.view, rule),
            height_px=_MAP_PX,
            three_d=lens.three_d,
            notes=model_notes(outlook, [lens.target]),
            on_click=clicked,
        )
    stage.headline.html(headline_html(comparison, rows, str(draft.current.stretch)))
    with stage.tables, stopping():
        st.html(street_html(comparison, rows, str(draft.current.stretch)) + ages_html(comparison, rows))
        costs = draft.costs
        note = scenario_note(outlook.street, scenario, costs)
        st.html(summary_html(comparison, shown) + looks_html(comparison, rows) + costs_html(costs, note))
    scope = f"{outlook.route.id}-{draft.edits}-{id(outlook.model)}"
    show_levers(group, outlook.street, outlook.model, draft.current, draft.edit, key="levers", scope=scope)
    keep_draft(draft)
    unsaved = "Not saved yet." if draft.keeper.problem else "Not saved yet; kept as a draft."
    notes = [
        cost_words(costs),
        *doubt_words(draft.today, outlook.model.card),
        outside_words(outlook.walk, comparison.proposed),
        unsaved if draft.unsaved else "",
    ]
    quiet(" ".join(filter(None, notes)))


def _standing(draft: Draft) -> tuple[bool, bool]:
    """What a slider's move can change in `manage_scenarios`."""
    return draft.unsaved, bool(draft.history)


def _pick_active(draft: Draft) -> None:
    """Buttons while they fit on one line, and a list for a plan of many stretches."""
    stretches = draft.today.interventions
    count = len(stretches)
    key = "active" if count <= _MOST_PILLS else "active-of-many"
    st.session_state[key] = draft.active
    shared: dict[str, Any] = {
        "key": key,
        "on_change": lambda: draft.select(st.session_state[key]),
        "label_visibility": "collapsed",
    }
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        if count <= _MOST_PILLS:
            labels = [f"Stretch {number}" if count < 3 else str(number) for number in range(1, count + 1)]
            st.pills("Stretch", range(count), format_func=labels.__getitem__, required=True, **shared)
            st.space("stretch")
        else:
            labels = [f"{number} of {count}: {one.description}" for number, one in enumerate(stretches, 1)]
            st.selectbox("Stretch", range(count), format_func=labels.__getitem__, **shared)
        fresh = Intervention(free_stretch(draft.scenario, int(draft.outlook.shape.length_m) + 1))
        st.button("Add", icon=":material/add:", type="tertiary", on_click=draft.add, args=(fresh,))
        st.button(
            "Remove", icon=":material/close:", type="tertiary", on_click=draft.remove, disabled=count < 2
        )


def _pick_place(draft: Draft, zones: Sequence[RiskZone]) -> None:
    outlook, current = draft.outlook, draft.current
    places: dict[str, dict[str, Any]] = {}
    for number, stretch in enumerate((zone.origin for zone in zones), 1):
        places[f"Risk zone {number} · {stretch}"] = {"place": place_of(outlook, stretch), "stretch": stretch}
    for name, stretch in named_places(outlook):
        places[f"{name} · {stretch}"] = {"place": name, "stretch": stretch}
    st.session_state["where"] = next(
        (k for k, at in places.items() if at["stretch"] == current.stretch), None
    )
    st.selectbox(
        "Where",
        list(places),
        None,
        key="where",
        on_change=lambda: draft.edit(**places.get(st.session_state["where"], {})),
        placeholder=current.place or "Choose a zone or street, or click the map",
        label_visibility="collapsed",
    )


def _stretch_clicked(draft: Draft, distance_m: float) -> None:
    """A click selects one of the scenario's stretches. Elsewhere it moves the active one, or asks first."""
    stretches = [one.stretch for one in draft.today.interventions]
    hit = [index for index, one in enumerate(stretches) if one.start <= distance_m < one.end]
    place, stretch = place_around(distance_m, draft.outlook.named_stretches)
    if others := [index for index in hit if index != draft.active]:
        draft.select(others[0])
    elif draft.loose:
        draft.edit(stretch=stretch, place=place)
        draft.loose = True
    elif stretch != draft.current.stretch:
        st.session_state["clicked-place"] = place, stretch


@st.dialog("Work on this stretch?")
def _click_dialog(draft: Draft, place: str, stretch: Stretch) -> None:
    st.write(plain(f"{place}, {stretch}" if place else stretch))
    with st.container(horizontal=True):
        if adding := st.button("Add a stretch here", type="primary"):
            draft.add(Intervention(stretch, place=place))
        if moving := not draft.current.drawing and st.button(f"Move stretch {draft.active + 1} here"):
            draft.edit(stretch=stretch, place=place)
        if st.button("Cancel") or adding or moving:
            st.rerun()


def _open(workspace: Workspace, draft: Draft, saved: dict[str, SavedScenario]) -> None:
    kept = by_id(workspace.listing(SavedDraft, draft.outlook.route.id))
    own = draft.keeper.file.id, draft.keeper.source and draft.keeper.source.id
    labels = {id: one.name for id, one in saved.items()}
    labels |= {id: draft_label(one) for id, one in kept.items() if id not in own}
    labels |= {NEW: NEW, PRESET: PRESET}

    def switch(choice: str, *, keep: bool = False) -> None:
        draft.leave(keep=keep)
        if choice in saved:
            draft.open(saved[choice])
        elif choice in kept:
            draft.resume(kept[choice])
        else:
            start_afresh(workspace, draft, choice)

    def leave_for(choice: str) -> None:
        if draft.unsaved:
            st.session_state["leaving-for"] = choice
        else:
            switch(choice)

    st.session_state["scenario"] = draft.opened.id if draft.opened and not draft.unsaved else None
    st.selectbox(
        "Scenario",
        labels,
        None,
        labels.__getitem__,
        key="scenario",
        on_change=lambda: leave_for(st.session_state["scenario"] or NEW),
        placeholder=draft.title,
        label_visibility="collapsed",
    )
    if choice := st.session_state.pop("leaving-for", None):
        _leave_dialog(partial(switch, choice))


@st.dialog("Leave without saving?")
def _leave_dialog(leave: Callable[..., None]) -> None:
    st.write("The scenario on screen has changes that are not saved.")
    with st.container(horizontal=True):
        keep, discard = st.button("Keep as a draft", type="primary"), st.button("Discard them")
        if keep or discard:
            leave(keep=keep)
        if st.button("Go on editing") or keep or discard:
            st.rerun()


@st.dialog("Save scenario")
def _save_dialog(workspace: Workspace, draft: Draft) -> None:
    route, opened = draft.outlook.route, draft.opened
    with st.form("save", border=False):
        name = st.text_input("Name", opened.name if opened else "", help="A new name saves a copy.")
        if st.form_submit_button("Save scenario", type="primary"):
            with explained():
                draft.opened = save_scenario(workspace, route, name, draft.outbound, opened=opened)
                st.rerun()
    if opened:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(opened.name, width="stretch")
            offer_changes(workspace, opened, route.id)


@st.dialog("Bring a scenario")
def _bring_dialog(workspace: Workspace, draft: Draft) -> None:
    label = "Its JSON file, or a plan's table of costs, measured in the direction on screen"
    upload = st.file_uploader(label, sorted({".json", *TABLE_SUFFIXES}))
    if upload and (scenario := read_upload(upload, read_scenario, catalogue=draft.catalogue)):
        with explained():
            outlook = draft.outlook
            open_saved(
                outlook, bring_scenario(workspace, outlook.route, outlook.street, upload.name, scenario)
            )
            st.rerun()


def _downloads(draft: Draft, lens: Lens) -> None:
    """Files are made when asked for, from the sliders as they then stand."""
    outlook, title = draft.outlook, draft.title
    name = title if draft.opened else f"{outlook.route.name}: {title}"

    comparison = partial(lens.compare, draft)

    def web_map() -> bytes:
        made = scenario_web_map(comparison(), lens.target, name=name, extract=outlook.backdrop.extract)
        return made.html.encode()

    def csv(table: pd.DataFrame) -> bytes:
        return table_bytes(table.assign(scenario=title), ".csv")

    stem = file_stem(name) or "scenario"
    offer_layer(
        lambda: comparison_table(comparison()).assign(scenario=title), stem, csv_label="Every second (CSV)"
    )
    offer_file("Mean changes (CSV)", f"{stem}-summary.csv", lambda: csv(summary_table(comparison())))
    offer_file("Costs (CSV)", f"{stem}-costs.csv", lambda: csv(draft.costs))
    offer_file("Web map (HTML)", f"{stem}.html", web_map)
    offer_file("Scenario (JSON)", f"{stem}.json", lambda: scenario_json(outlook.street.turned(draft.today)))
