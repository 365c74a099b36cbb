"""What a model knows, which model is in use, and a walker's own levels."""

from collections.abc import Callable

import streamlit as st

from streetphys_core.cards import ModelCard
from streetphys_core.response.model import PAPER, ResponseModel
from streetphys_core.ui.choices import keep, recall
from streetphys_core.ui.components import show_table
from streetphys_core.ui.page import by_id, explained, heading, plain, quiet
from streetphys_core.views.models import (
    GATE_MEANING,
    gate_table,
    how_it_works,
    input_table,
    score_table,
    split_table,
    tidy_scores,
    verdicts,
)
from streetphys_core.views.palette import title
from streetphys_core.workspace.kinds import SavedModel
from streetphys_core.workspace.models import ModelChoice, model_in_use, use_model
from streetphys_core.workspace.store import Workspace

SHIPPED = "The default model (simulated from published studies)"
SHIPPED_PAPER = "Paper A’s far larger effects (simulated)"
_SHIPPED_CHOICES: dict[str, ModelChoice] = {SHIPPED: None, SHIPPED_PAPER: PAPER}


def model_choices(workspace: Workspace) -> dict[str, ModelChoice]:
    """The saved models by their ids, and then the shipped ones by their names."""
    return {**by_id(workspace.listing(SavedModel)), **_SHIPPED_CHOICES}


def name_among(choices: dict[str, ModelChoice]) -> Callable[[str], str]:
    """How a list shows each key of `model_choices`."""
    return lambda key: saved.name if isinstance(saved := choices[key], SavedModel) else key


def offer_model_card(workspace: Workspace, model: ResponseModel) -> None:
    own = " · your own levels" if recall("levels", dict[str, float], {}).keys() & model.targets else ""
    if st.button(f"Model: {plain(model.card.label.lower())}{own}", icon=":material/info:", type="tertiary"):
        _card_dialog(workspace, model)


def show_card(card: ModelCard) -> None:
    st.write(f"**{plain(card.label)}**, in {card.mode} mode. {plain(card.data.description)}")
    quiet(how_it_works(card))
    for verdict, target in zip(verdicts(card), card.targets.values(), strict=True):
        icon = ":blue[:material/check_circle:]" if target.beats_constant else ":red[:material/cancel:]"
        st.write(f"{icon} {plain(verdict)}")
    scores, inputs, gate, split = st.tabs(["Held-out scores", "Inputs", "Gate", "Split"])
    with scores:
        quiet(card.r2_meaning)
        show_table(score_table(card), key="scores", shown=tidy_scores(score_table(card)))
    with inputs:
        show_table(input_table(card), key="inputs")
    with gate:
        quiet(GATE_MEANING)
        show_table(gate_table(card), key="gate")
    with split:
        show_table(split_table(card), key="split")


@st.dialog("The model", width="medium")
def _card_dialog(workspace: Workspace, model: ResponseModel) -> None:
    in_use = model_in_use(workspace)
    choices = model_choices(workspace)
    usable = [id for id, one in choices.items() if not isinstance(one, SavedModel) or one.for_maps]
    current = next(id for id in usable if choices[id] == in_use)
    key = f"model-in-use-{current}"
    st.session_state.setdefault(key, current)
    chosen = choices[st.selectbox("Model in use", usable, format_func=name_among(choices), key=key)]
    if chosen != in_use:
        with explained():
            use_model(workspace, chosen)
            del st.session_state[key]
            st.rerun()
    show_card(model.card)
    heading("Predict for a walker whose usual levels are")
    levels: dict[str, float] = recall("levels", dict[str, float], {})
    with st.form("own-levels", border=False):
        with st.container(horizontal=True):
            given = {
                name: st.number_input(
                    plain(title(name)),
                    min_value=0.01 if target.change == "ratio" else None,
                    value=levels.get(name),
                    placeholder=f"typical: {target.typical:.3g}",
                )
                for name, target in model.card.targets.items()
            }
        if st.form_submit_button("Apply"):
            keep("levels", {name: level for name, level in (levels | given).items() if level is not None})
            st.rerun()
