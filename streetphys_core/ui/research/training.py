"""Training a model and comparing gates, as jobs that the page follows."""

import time
from functools import partial
from typing import Any, get_args

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.cards import R2_MEANING
from streetphys_core.quantities import quantity
from streetphys_core.response.options import TrainingOptions, make_options
from streetphys_core.ui.choices import keep, remembered
from streetphys_core.ui.components import show_chart, show_table
from streetphys_core.ui.model_card import model_choices, name_among, show_card
from streetphys_core.ui.page import PAGES, explained, follow_job, plain, quiet
from streetphys_core.ui.street import open_saved_model
from streetphys_core.ui.study_picker import SAMPLE_STUDY, Selection
from streetphys_core.ui.things import offer_changes
from streetphys_core.ui.uploads import offer_packed
from streetphys_core.views.models import held_out_figure, loss_figure, run_words, tidy_scores
from streetphys_core.views.palette import title
from streetphys_core.workspace.jobs import job_progress, list_jobs
from streetphys_core.workspace.kinds import SavedModel
from streetphys_core.workspace.models import (
    ModelChoice,
    TrainingKind,
    comparison_of,
    import_model,
    model_files,
    model_in_use,
    runs_by_study,
    start_training,
    use_model,
)
from streetphys_core.workspace.store import Workspace

_CHOICES = {
    "mode": {"response": "Response: from the street alone", "forecast": "Forecast: the paper's Table 1"},
    "gate": {"mi": "Mutual information", "pearson": "Pearson", "kendall": "Kendall", "none": "None"},
    "split": {
        "auto": "The strictest possible",
        "walker": "By walker",
        "route": "By route",
        "paper": "The paper's",
    },
}
_SMALL = {"window_s": 32, "hidden": 32, "epochs": 3}
_SMALL_HELP = (
    "A 32 s window, 32 cells and 3 epochs. Table 1's own size takes up to 20 minutes a fit without a GPU."
)
_ALIKE = (
    "In response mode every gate's network is taught by the same lag fit, so they score much alike; "
    "the paper compares them in forecast mode."
)
_LOSSES = (
    "A response network's loss is its distance from the lag fit that teaches it. "
    "A forecast's is its distance from the recordings."
)


def show_training(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    with panel:
        _offer_start(workspace, selection, "training", "Train a model")
    models = workspace.all(SavedModel)
    if _show_job(workspace, selection, "training"):
        return
    if selection.missing or not models:
        st.info(
            selection.missing
            or "**Train a model** fits one to this study. Until then, this is the shipped one."
        )
    with st.container(horizontal=True, vertical_alignment="center"), explained():
        choices = model_choices(workspace)
        shown = remembered(
            st.selectbox,
            "Model",
            list(choices),
            format_func=name_among(choices),
            key="shown-model",
            label_visibility="collapsed",
        )
        chosen = choices[shown]
        saved = chosen if isinstance(chosen, SavedModel) else None
        _offer_use(workspace, chosen)
        with st.popover("Files"), explained():
            _offer_files(workspace, saved)
        if saved is not None:
            offer_changes(workspace, saved)
    show_card(open_saved_model(workspace, chosen).card)


def show_gate_comparison(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    with panel:
        _offer_start(workspace, selection, "comparison", "Compare the gates")
    if _show_job(workspace, selection, "comparison"):
        return
    study = selection.study.id
    runs = runs_by_study(workspace, "comparison", sample=SAMPLE_STUDY)
    orphans = runs[None] and st.toggle("Show the runs whose study is gone")
    jobs = {job.id: job for job in runs[None if orphans else study] if job.state == "done"}
    if not jobs:
        st.info(
            "**Compare the gates** trains with Pearson, Kendall, mutual information and no gate on one "
            "split, and scores each beside the baselines on held-out walks."
        )
        return
    names = {
        id: f"{job.name} · {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(job.started))} · "
        + ", ".join(quantity(name).label.lower() for name in job.arguments["inputs"])
        for id, job in jobs.items()
    }
    row = st.container(horizontal=True, vertical_alignment="bottom")
    job = jobs[
        remembered(row.selectbox, "Run", list(jobs), format_func=names.__getitem__, key="run", of=study)
    ]
    with row:
        offer_changes(workspace, job)
    scores, curves = comparison_of(workspace, job)
    target = remembered(
        row.selectbox,
        "Target",
        scores["target"].unique().tolist(),
        format_func=title,
        key="shown-target",
        of=study,
    )
    held_out = curves.loc[curves["target"] == target, "walk"].unique().tolist()
    walk = remembered(row.selectbox, "Held-out walk", held_out, key="held-out-walk", of=study)
    label = scores["data_label"].iloc[0]
    show_chart(held_out_figure(curves, target, walk, label), "Predicted against observed", key="held-out")
    mode = job.arguments["options"].get("mode", "response")
    alike = f" {_ALIKE}" if mode == "response" and len(job.arguments["inputs"]) > 1 else ""
    quiet(f"{run_words(scores)} {R2_MEANING[mode]}{alike}")
    show_table(scores, key="gate-comparison", shown=tidy_scores(scores[scores["target"] == target]))


def _offer_start(workspace: Workspace, selection: Selection, kind: TrainingKind, label: str) -> None:
    """The options, and the button that starts a job on the selected walks, targets and factors."""
    study = selection.study.id
    typed = {"mode": _ask_choice("mode", study)}
    with st.popover("More options", type="tertiary"):
        typed |= {
            name: _ask_choice(name, study)
            for name in ("gate", "split")
            if name != "gate" or kind == "training"
        }
        typed |= _hyperparameters(make_options(mode=typed["mode"]), study)
    if typed["mode"] == "forecast" and remembered(
        st.toggle, "Small and quick", key="small", of=study, default=True, help=_SMALL_HELP
    ):
        typed = _SMALL | typed
    name = f"{selection.study.name}, {typed['mode']}"
    if kind == "training":
        name = remembered(st.text_input, "Name", key=f"name-{typed['mode']}", of=study, default=name)
    busy = any(job.state == "running" for job in list_jobs(workspace, kind))
    if st.button(label, type="primary", disabled=busy or bool(selection.missing)):
        with explained():
            if selection.screened:
                selection.screened.refuse_empty(each=True)
            columns = {"targets": selection.targets, "inputs": selection.factors}
            start_training(
                workspace, kind, name, selection.walks, **columns, options=make_options(**typed), study=study
            )
            if kind == "training":  # The newest is then shown.
                keep("shown-model", None)
            else:
                keep("run", None, of=study)
            st.rerun()
    if typed["mode"] == "forecast":
        quiet("A forecast model needs the walker's own past, so it cannot drive a map.")


def _ask_choice(name: str, study: str) -> Any:
    choices = _CHOICES[name]
    return remembered(
        st.selectbox,
        name.capitalize(),
        list(choices),
        format_func=choices.__getitem__,
        key=f"option-{name}",
        of=study,
    )


def _hyperparameters(usual: TrainingOptions, study: str) -> dict[str, Any]:
    """Those that the user has changed from Table 1."""
    typed = {}
    columns = st.columns(3)
    names = [name for name in TrainingOptions.model_fields if name not in _CHOICES and usual.takes(name)]
    for index, name in enumerate(names):
        field, place = TrainingOptions.model_fields[name], columns[index % 3]
        ask: dict[str, Any] = {
            "label": name.replace("_", " ").capitalize(),
            "help": field.description,
            "key": f"option-{name}",
            "of": study,
        }
        if choices := get_args(field.annotation):
            value = remembered(place.selectbox, options=choices, **ask)
        else:
            value = remembered(place.text_input, default="", placeholder=str(field.default), **ask)
        if value and value != field.default:
            typed[name] = value
    return typed


def _show_job(workspace: Workspace, selection: Selection, kind: TrainingKind) -> bool:
    """The study's newest job: its progress while it runs, or how it ended. True while it runs."""
    jobs = runs_by_study(workspace, kind, sample=SAMPLE_STUDY)[selection.study.id]
    for other in list_jobs(workspace, kind):
        if other.state == "running" and other.id not in {job.id for job in jobs}:
            quiet(f"{other.name} is running on another study. One runs at a time.")
            follow_job(workspace, other)
    if not jobs:
        return False
    job = jobs[0]
    if job.state == "running":
        follow_job(workspace, job, _show_losses)
        quiet("It goes on if you leave this page.")
    elif job.state == "failed":
        st.error(plain(f"{job.name}: {job.message}"))
    elif job.state == "cancelled":
        quiet(f"{job.name} was cancelled.")
    else:
        with st.expander(f"Losses of {plain(job.name)}", type="compact"):
            _show_losses(job_progress(workspace, job))
    return job.state == "running"


def _show_losses(steps: list[dict[str, Any]]) -> None:
    if figure := loss_figure(steps):
        show_chart(figure, "Training and validation loss", key="losses")
        quiet(_LOSSES)


def _offer_use(workspace: Workspace, chosen: ModelChoice) -> None:
    forecasts = isinstance(chosen, SavedModel) and not chosen.for_maps
    if chosen == model_in_use(workspace):
        st.page_link(PAGES["Route"], label="In use: see it on a route", icon=":material/route:")
    elif st.button("Use on the maps", type="primary", disabled=forecasts):
        use_model(workspace, chosen)
        st.rerun()


def _offer_files(workspace: Workspace, saved: SavedModel | None) -> None:
    if saved is not None:
        st.download_button("Download", partial(model_files, workspace, saved), "model.zip", on_click="ignore")
    if offer_packed("model", partial(import_model, workspace)):
        keep("shown-model", None)
        st.rerun()
