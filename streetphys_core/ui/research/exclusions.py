"""What is left out of a study: the count at each step, the rules, and exclusions by hand."""

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.adjusted import adjusted_effects, with_primary
from streetphys_core.analysis.exclusions import RULES, ByHand, Exclusions, parse_limit
from streetphys_core.quantities import quantity
from streetphys_core.ui.components import show_table
from streetphys_core.ui.page import explained, heading, plain, quiet
from streetphys_core.ui.research.effects import effects_of, primary_of
from streetphys_core.ui.research.statistics import lags_of
from streetphys_core.ui.study_picker import Selection
from streetphys_core.views.palette import title
from streetphys_core.views.statistics import in_words
from streetphys_core.views.study_tables import tidy_flow, walk_names, with_and_without
from streetphys_core.workspace.store import Workspace

_ALL = "All targets"


def show_exclusions(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    if selection.fault:
        st.error(plain(selection.fault))
    quiet("Nothing is deleted. What is left out here is left out of this page's analyses and of training.")
    if (screened := selection.screened) and selection.targets:
        show_table(screened.flow, key="exclusions", shown=tidy_flow(screened.flow), whole=True)
        with st.expander("What each walk lost"):
            show_table(screened.by_walk, key="exclusions_by_walk", shown=in_words(screened.by_walk))
    result = st.container()
    rules, by_hand = st.columns([3, 2], gap="medium")
    with rules:
        _edit_rules(workspace, selection)
    with by_hand:
        _edit_by_hand(workspace, selection)
    if screened and screened.summary() and not selection.missing:
        with result:
            heading("The adjusted effects, with and without the exclusions")
            unscreened = with_primary(_unscreened(selection.key, selection), primary_of(selection))
            st.dataframe(with_and_without(effects_of(selection), unscreened), hide_index=True)


@st.cache_resource(max_entries=8, show_spinner="Fitting with nothing excluded…")
def _unscreened(key: str, _selection: Selection) -> pd.DataFrame:
    fits = lags_of(key, _selection)[0].fits
    return adjusted_effects(
        _selection.all_walks, _selection.factors, _selection.targets, fits=fits, crude=False
    )


def _edit_rules(workspace: Workspace, selection: Selection) -> None:
    heading("Rules")
    chosen = selection.study.exclusions
    others = [key.rpartition(":")[0] for key in chosen.rules if ":" in key]
    targets = list(dict.fromkeys([*selection.targets, *others]))
    target = st.selectbox("Rules for", ["", *targets], format_func=_target_words)
    limits = selection.screened.limits if selection.screened else {}
    applied = [own for name, own in limits.items() if target in ("", name)]
    # The keys follow what is stored, so that the boxes show it after any change.
    with st.form(f"rules-{selection.study.id}-{target}-{chosen.model_dump_json()}", border=False):
        typed, places = {}, st.columns(3)
        offered = {name: rule for name, rule in RULES.items() if target or rule.unit or name in chosen.rules}
        for number, (name, rule) in enumerate(offered.items()):
            key, unit = f"{target}:{name}" if target else name, rule.unit or quantity(target).unit
            typed[key] = places[number % 3].text_input(
                f"{rule.label} ({unit})" if unit else rule.label,
                _limit_words(chosen.rules[key]) if key in chosen.rules else "",
                placeholder=" / ".join(dict.fromkeys(_limit_words(own[name]) for own in applied)),
                help=f"Leaves out {rule.words.format('this')}. Type a number, or off.",
            )
        defaults = st.checkbox("An empty box takes the default, shown in grey", chosen.defaults)
        if st.form_submit_button("Apply the rules"):
            with explained():
                rules = {key: limit for key, limit in chosen.rules.items() if key not in typed}
                rules |= {key: parse_limit(words) for key, words in typed.items() if words.strip()}
                _save(
                    workspace, selection, Exclusions(rules=rules, by_hand=chosen.by_hand, defaults=defaults)
                )


def _edit_by_hand(workspace: Workspace, selection: Selection) -> None:
    heading("By hand")
    chosen, names = selection.study.exclusions, walk_names(selection.walks)
    with st.form(f"by-hand-{selection.study.id}-{len(chosen.by_hand)}", border=False):
        at = st.selectbox("Walk", range(len(names)), format_func=names.__getitem__)
        with st.container(horizontal=True):
            target = st.selectbox("For", ["", *selection.targets], format_func=_target_words)
            start = st.number_input("From second", 0, value=None, placeholder="start", width=95)
            end = st.number_input("To second", 0, value=None, placeholder="end", width=95)
        reason = st.text_input("Reason", max_chars=300, placeholder="The chest strap slipped")
        if st.form_submit_button("Leave it out"):
            whole = start is None and end is None
            seconds = None if whole else (start or 0, len(selection.walks[at]) if end is None else end)
            added = ByHand(walk=at + 1, reason=reason, target=target or None, seconds=seconds)
            with explained():
                Exclusions(by_hand=(added,)).check(selection.all_walks)
                _save(workspace, selection, chosen.model_copy(update={"by_hand": (*chosen.by_hand, added)}))
    for number, one in enumerate(chosen.by_hand):
        with st.container(horizontal=True, vertical_alignment="center"), explained():
            span = ", {} to {} s".format(*one.seconds) if one.seconds else ""
            quiet(f"{one.who.capitalize()}, {_target_words(one.target or '').lower()}{span}: {one.reason}")
            if st.button("Put back", key=f"put-back-{number}", type="tertiary"):
                rest = chosen.by_hand[:number] + chosen.by_hand[number + 1 :]
                _save(workspace, selection, chosen.model_copy(update={"by_hand": rest}))


def _save(workspace: Workspace, selection: Selection, exclusions: Exclusions) -> None:
    # What is already at fault must not stop the change that mends it.
    if not selection.fault:
        exclusions.check(selection.all_walks)
    selection.study.save_exclusions(workspace, exclusions)
    st.rerun()


def _target_words(target: str) -> str:
    return title(target) if target else _ALL


def _limit_words(limit: float | None) -> str:
    return "off" if limit is None else f"{limit:g}"
