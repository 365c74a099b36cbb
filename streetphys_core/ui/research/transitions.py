"""One walk's transitions (paper A's Figure 10): showing and editing them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.transitions import (
    SHORTEST_S,
    SIDE_S,
    Marks,
    StudyTransitions,
    change_times,
    kind_name,
    study_transitions,
    with_mark,
    without_mark,
)
from streetphys_core.errors import InputError
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import confirmed, show_chart, show_table
from streetphys_core.ui.maps import show_route_map
from streetphys_core.ui.page import explained, quiet
from streetphys_core.ui.research.statistics import lags_of
from streetphys_core.ui.street import any_backdrop
from streetphys_core.ui.study_picker import Selection
from streetphys_core.views.deck import line_layer
from streetphys_core.views.route_map import Stroke
from streetphys_core.views.statistics import (
    CHOSEN,
    changes_words,
    in_words,
    response_figure,
    sequence_figure,
    sequence_unit_words,
    transition_map,
)
from streetphys_core.views.study_tables import walk_names
from streetphys_core.walk import Stretch, has_values, metres
from streetphys_core.workspace.kinds import TransitionEdits
from streetphys_core.workspace.store import MAX_NAME_LENGTH, Workspace
from streetphys_core.workspace.studies import save_edits

_NEAR_SHARE = 0.012
"""A click within this share of the chart's width hits a transition."""


@dataclass(frozen=True, eq=False)
class _Editor:
    """One walk's transitions as this run saw them. These and sequence units go by their first second."""

    workspace: Workspace
    study_id: str
    walk_id: str
    seconds: int
    edits: TransitionEdits
    marks: Marks

    @property
    def key(self) -> str:
        return f"transition-{self.study_id}-{self.walk_id}"

    @property
    def choices(self) -> list[tuple[str, int]]:
        return [("unit", 0), *((kind, t) for t in sorted(self.marks) for kind in ("transition", "unit"))]

    @property
    def chosen(self) -> tuple[str, int]:
        wish = recall(f"transition-{self.walk_id}", tuple[str, int], ("", 0), of=self.study_id)
        return wish if wish in self.choices else self.choices[bool(self.marks)]

    def choose(self, kind: str, t: int) -> None:
        keep(f"transition-{self.walk_id}", (kind, t), of=self.study_id)

    def choose_at(self, second: float) -> None:
        nearest = min(self.marks, key=lambda t: abs(t - second), default=None)
        if nearest is not None and abs(nearest - second) <= _NEAR_SHARE * self.seconds:
            self.choose("transition", nearest)
        else:
            self.choose("unit", max((t for t in self.marks if t <= second), default=0))

    def put(self, second: float, name: str = "", instead_of: int | None = None) -> None:
        t = int(np.clip(round(second), 1, self.seconds - 1))
        with explained():
            self._save(with_mark(self.marks, t, name, instead_of=instead_of))
            self.choose("transition", t)

    def replace_all(self, marks: Marks | None) -> None:
        with explained():
            self._save(marks)
            st.rerun()

    def _save(self, marks: Marks | None) -> None:
        save_edits(self.workspace, self.study_id, self.walk_id, self.edits, marks)


def show_transitions(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    study, factors, targets = selection.study, selection.factors, selection.targets
    with panel:
        index, detected = _pick_walk(selection), _detect(selection)
    edits = [workspace.load(TransitionEdits, study.id, walk_id) for walk_id in study.walk_ids]
    marks = [found if own.marks is None else own.marks for found, own in zip(detected, edits, strict=True)]
    tables, lags = _tables(selection.key, selection, marks), _lags(selection)
    walk = selection.walks[index]
    editor = _Editor(workspace, study.id, study.walk_ids[index], len(walk), edits[index], marks[index])
    transitions, units = (table[table["walk"] == index + 1] for table in (tables.transitions, tables.units))
    with panel:
        on_click = _pick_click(editor)

    kind, t = editor.chosen
    unit = units[units["start_s"] == t].iloc[0]
    entry = transitions[transitions["t"] == t].iloc[0] if t else None
    lead = "" if entry is None else entry["factor"]
    start, end = (t, unit["end_s"]) if kind == "unit" else (max(t - SIDE_S, 0), min(t + SIDE_S, len(walk)))
    chosen = Stretch(int(start), int(end), "s")
    present = [factor for factor in factors if has_values(walk, factor)]
    usual = [factor for factor in present if factor in ("greenery", "spl")] or present[:2]
    drawn = list(dict.fromkeys(filter(None, [*usual, lead])))
    figure = sequence_figure(walk, drawn, targets, transitions, lags, chosen=chosen)
    show_chart(figure, "Surroundings and responses over time", key="sequence", on_click=on_click)

    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        _pick_part(editor, transitions)
        _edit_buttons(editor)
    if not len(transitions):
        quiet(
            "No transition was found. If this walk has the chosen factors, raise the sensitivity or add one."
        )
    quiet(
        f"Means: {sequence_unit_words(unit, [*factors, *targets])}"
        if kind == "unit"
        else changes_words(entry, factors)
    )
    placed = has_values(walk, "lat") and bool(drawn)
    left, right = st.columns(2) if placed else (None, st.container())
    if left is not None:
        with left:
            _show_map(workspace, editor, walk, lead or drawn[0], transitions, chosen)
    with right:
        _show_response(walk, selection, entry, tables.responses, lags)
    _show_tables(tables)


def _pick_part(editor: _Editor, transitions: pd.DataFrame) -> None:
    edges = [0, *transitions["t"].tolist(), editor.seconds]
    labels = {("unit", t): f"Sequence unit {n + 1} · {t}–{edges[n + 1]} s" for n, t in enumerate(edges[:-1])}
    for n, (t, name) in enumerate(transitions[["t", "name"]].to_numpy().tolist(), 1):
        labels["transition", t] = f"{n}. {name} · {t} s"
    by_label = {labels[choice]: choice for choice in editor.choices}
    st.session_state["transition-part"] = labels[editor.chosen]
    st.selectbox(
        "Transition or sequence unit",
        list(by_label),
        key="transition-part",
        on_change=lambda: editor.choose(*by_label[st.session_state["transition-part"]]),
        label_visibility="collapsed",
    )


def _edit_buttons(editor: _Editor) -> None:
    kind, t = editor.chosen
    with st.popover("Edit", icon=":material/edit:", disabled=kind != "transition"):
        if kind == "transition":
            _ask_mark(editor, "Save", t, t)
    key = f"{editor.key}-{t}-{editor.edits.revision}"
    if kind == "transition" and confirmed("Delete", f"Delete the transition at {t} s?", key=f"delete-{key}"):
        editor.replace_all(without_mark(editor.marks, t))
    with st.popover("Add", icon=":material/add:", disabled=editor.seconds < 2):
        end = min((later for later in editor.marks if later > t), default=editor.seconds)
        _ask_mark(editor, "Add transition", max((t + end) // 2, 1), None)
    if editor.edits.marks is not None:
        with st.popover("Edited", icon=":material/undo:", type="tertiary"):
            quiet("This walk keeps your transitions, whatever the factors and the detection settings.")
            quiet("Discard your edits to it, and detect them again? This cannot be undone.")
            if st.button("Yes, discard my edits"):
                editor.replace_all(None)


def _pick_click(editor: _Editor) -> Callable[[float], None]:
    """What a click on the chart does with its second."""
    action = st.segmented_control(
        "A click on the chart", ["Choose", "Add", "Move"], default="Choose", required=True, key="chart-click"
    )
    kind, t = editor.chosen
    if action == "Add":
        return editor.put
    if action == "Move" and kind == "transition":
        return lambda second: editor.put(second, editor.marks[t], t)
    return editor.choose_at


def _ask_mark(editor: _Editor, verb: str, t: int, instead_of: int | None) -> None:
    key = f"{editor.key}-{verb}-{t}-{editor.edits.revision}"
    with st.form(key, border=False):
        name = "" if instead_of is None else editor.marks[instead_of]
        st.text_input("Name", name, MAX_NAME_LENGTH, f"{key}-name", placeholder="Named after what changes")
        st.number_input("Second", 1, max(editor.seconds - 1, 1), t, key=f"{key}-second")
        st.form_submit_button(
            verb,
            type="primary",
            on_click=lambda: editor.put(
                st.session_state[f"{key}-second"], st.session_state[f"{key}-name"], instead_of
            ),
        )


def _pick_walk(selection: Selection) -> int:
    names = dict(zip(selection.study.walk_ids, walk_names(selection.walks), strict=True))
    chosen = remembered(
        st.selectbox, "Walk", list(names), format_func=names.__getitem__, key="walk", of=selection.study.id
    )
    return selection.study.walk_ids.index(chosen)


def _detect(selection: Selection) -> list[Marks]:
    with st.popover("Detection", icon=":material/tune:"):
        sensitivity = remembered(
            st.slider,
            "Sensitivity",
            0.25,
            3.0,
            step=0.25,
            help="At 2, half the change is enough.",
            key="sensitivity",
            of=selection.study.id,
            default=1.0,
        )
        shortest_s = remembered(
            st.slider,
            "Shortest sequence unit",
            10,
            180,
            step=5,
            format="%d s",
            key="shortest",
            of=selection.study.id,
            default=SHORTEST_S,
        )
    return _detected(selection.key, selection, sensitivity, shortest_s)


def _show_map(
    workspace: Workspace,
    editor: _Editor,
    walk: pd.DataFrame,
    column: str,
    transitions: pd.DataFrame,
    chosen: Stretch,
) -> None:
    backdrop, rows = any_backdrop(workspace, walk), chosen.rows(walk)
    route_map = transition_map(backdrop.shape_of(walk), column, transitions, rows)
    with st.container(key="map-frame"):
        show_route_map(
            backdrop,
            route_map,
            height_px=300,
            focus=rows,
            extra=[line_layer("chosen", [Stroke(route_map.marks[CHOSEN], CHOSEN.colour, 3)])],
            on_click=lambda distance_m: editor.choose_at(float(metres(walk).searchsorted(distance_m))),
        )


def _show_response(
    walk: pd.DataFrame,
    selection: Selection,
    entry: pd.Series | None,
    responses: pd.DataFrame,
    lags: pd.DataFrame,
) -> None:
    if entry is None:
        quiet("The first sequence unit starts with the walk. Choose a later one, or a transition.")
        return
    factor, direction = entry["factor"], entry["direction"]
    like = responses[(responses["factor"] == factor) & (responses["direction"] == direction)]
    figure = response_figure(walk, selection.targets, int(entry["t"]), like, lags[lags["factor"] == factor])
    show_chart(figure, "The response around this transition and like ones", key="transition-response")
    if len(like):
        count, walks = like[["transitions", "walks"]].max()
        quiet(f"Like ones: {kind_name(factor, direction)}. Transitions: {count}, walks: {walks}.")


def _show_tables(tables: StudyTransitions) -> None:
    named = {
        "Transitions": tables.transitions,
        "Sequence units": tables.units,
        "Like transitions": tables.responses,
    }
    for tab, (name, table) in zip(st.tabs(list(named)), named.items(), strict=True):
        with tab:
            show_table(table, key=name.lower().replace(" ", "-"), shown=in_words(table))


@st.cache_resource(max_entries=8, show_spinner="Looking for transitions…")
def _detected(key: str, _selection: Selection, sensitivity: float, shortest_s: int) -> list[Marks]:
    return [
        dict.fromkeys(
            change_times(walk, _selection.factors, sensitivity=sensitivity, shortest_s=shortest_s), ""
        )
        for walk in _selection.walks
    ]


@st.cache_resource(max_entries=4, show_spinner="Averaging like transitions…")
def _tables(key: str, _selection: Selection, marks: list[Marks]) -> StudyTransitions:
    return study_transitions(_selection.walks, _selection.factors, _selection.targets, marks=marks)


def _lags(selection: Selection) -> pd.DataFrame:
    try:
        return lags_of(selection.key, selection)[0].peaks
    except InputError:  # The Lags part says why; transitions do without.
        return pd.DataFrame(columns=["factor", "target", "lag_s"])
