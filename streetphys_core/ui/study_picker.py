"""Choosing a study, making one from walk tables, and choosing its factors and targets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.analysis.effort import with_effort
from streetphys_core.analysis.exclusions import USUAL_EXCLUSIONS, Exclusions, Screened, exclude
from streetphys_core.analysis.report import usual_targets
from streetphys_core.errors import InputError
from streetphys_core.quantities import CIRCUMSTANCES, INPUTS, quantity
from streetphys_core.readers.cells import listing
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.readers.tracks import TRACK_SUFFIXES
from streetphys_core.recordings.track import read_walks, spelled_alike
from streetphys_core.sample.cohort import simulate_cohort
from streetphys_core.ui.choices import keep, recall, remembered
from streetphys_core.ui.components import confirmed
from streetphys_core.ui.page import explained, pick_saved, plain, quiet, stopping
from streetphys_core.ui.street import open_extract
from streetphys_core.ui.things import offer_changes
from streetphys_core.ui.uploads import read_upload
from streetphys_core.views.palette import title
from streetphys_core.views.statistics import walk_list
from streetphys_core.views.study_tables import walk_names
from streetphys_core.walk import (
    columns_in,
    label_of,
    source_notes,
    usual_factors,
    walker_name,
    without_assumed,
)
from streetphys_core.workspace.kinds import SavedStudy
from streetphys_core.workspace.store import SAMPLE_ID, Workspace
from streetphys_core.workspace.studies import (
    add_walks,
    remove_walks,
    repeated_walks,
    study_named,
    study_walks,
)

SAMPLE_STUDY = "Sample: simulated walkers in Helsinki"


@dataclass(frozen=True, eq=False)
class OpenStudy:
    key: str
    """Changes whenever the walks do, so it can stand for them in a cache."""
    name: str
    walks: list[pd.DataFrame]
    id: str
    walk_ids: tuple[str, ...]
    """These and `id` stay the same when walks are added."""
    saved: SavedStudy | None = None
    """None for the sample."""

    @property
    def exclusions(self) -> Exclusions:
        """The sample has no document, so its own are kept among the pages' choices."""
        return (
            self.saved.exclusions
            if self.saved
            else recall("exclusions", Exclusions, USUAL_EXCLUSIONS, of=self.id)
        )

    def save_exclusions(self, workspace: Workspace, exclusions: Exclusions) -> None:
        if self.saved:
            workspace.save(self.saved.changed(exclusions=exclusions))
        else:
            keep("exclusions", exclusions, of=self.id)


@dataclass(frozen=True, eq=False)
class Selection:
    key: str
    """Changes whenever anything else here does, so it can stand for the selection in a cache."""
    study: OpenStudy
    walks: list[pd.DataFrame]
    """With speed and slope, and without assumed values or what is excluded."""
    factors: tuple[str, ...]
    targets: tuple[str, ...]
    all_walks: list[pd.DataFrame]
    """The same with nothing excluded."""
    screened: Screened | None
    fault: str
    """What is wrong with the exclusions, if anything."""

    @property
    def missing(self) -> str:
        """What to do if there is nothing to analyse; else empty."""
        if not self.targets:
            if any(name not in CIRCUMSTANCES for name in columns_in(self.walks)):
                return "Choose at least one target on the right."
            return "These walks hold no response. Add walks with ECG, RR or EEG on the Recordings page."
        if self.fault:
            return f"{plain(self.fault)} See Exclusions."
        if self.factors:
            return ""
        if usual_factors(self.walks):
            return "Choose at least one factor on the right."
        return (
            "Nothing in these walks' surroundings varies. Choose another factor on the right, such as speed, "
            "or bring the walks in again with a sound log, a video or a map."
        )


def pick_study(workspace: Workspace) -> OpenStudy:
    """The study picker with its buttons. The user's own studies come before the sample."""
    study = pick_saved(
        workspace,
        SavedStudy,
        "Study",
        shipped=SAMPLE_STUDY,
        key="study",
        remember=True,
        label_visibility="collapsed",
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if st.button("Add walks", icon=":material/add:"):
            _add_dialog(workspace, study)
        if study is not None and st.button("Its walks"):
            _walks_dialog(workspace, study)
    if study is None:
        quiet("These walkers follow paper A’s effects, which are far larger than trials have found.")
    with stopping():
        opened = _sample() if study is None else _open(workspace, study)
    if not opened.walks:
        st.info("This study has no walks left. Add some, or choose another.")
        st.stop()
    return opened


def pick_columns(study: OpenStudy) -> Selection:
    walks = _observed(study.key, study.walks)
    columns = columns_in(walks)
    others = [name for name in columns if name not in CIRCUMSTANCES]
    targets = remembered(
        st.multiselect,
        "Targets",
        others,
        format_func=title,
        key="targets",
        of=study.id,
        default=usual_targets(walks)[:3],
        wrap=True,
    )
    rest = [name for name in columns if name not in targets]
    usual = [name for name in usual_factors(walks) if name in rest]
    factors = remembered(
        st.multiselect,
        "Factors",
        rest,
        format_func=lambda name: quantity(name).label,
        key="factors",
        of=study.id,
        default=usual,
        help="Add speed and slope where you have them: effort moves HRV more than scenery does.",
    )
    only_assumed = [name for name in INPUTS if name not in columns]
    for line in _source_notes(study.key, study.walks, (*factors, *targets, *only_assumed)):
        quiet(line)
    key = f"{study.key}-{targets}-{study.exclusions.model_dump_json()}"
    screened, fault = _screened(key, walks, targets, study.exclusions)
    for line in screened.summary() if screened else ():
        quiet(line)
    kept = screened.walks if screened else walks
    return Selection(f"{key}-{factors}", study, kept, tuple(factors), tuple(targets), walks, screened, fault)


def ask_study_name(workspace: Workspace) -> str:
    """Which study walks go to: at first the one that was last added to, or else the one that is open."""
    ids = {study.name: study.id for study in workspace.all(SavedStudy)}
    last = (recall(key, str, "") for key in ("study-to-add-to", "study"))
    index = next((list(ids.values()).index(id) for id in last if id in ids.values()), 0)
    name = st.selectbox(
        "Study",
        list(ids) or ["My study"],
        index,
        accept_new_options=True,
        help="Type a name to start another.",
    )
    if name in ids and list(ids).index(name) != index:
        keep("study-to-add-to", ids[name])
    return name


def turn_to_study(workspace: Workspace, name: str) -> None:
    """After walks were added to it: have every page show this study, and further walks go to it."""
    for key in ("study-to-add-to", "study"):
        keep(key, study_named(workspace, name).id)


def ask_to_add(workspace: Workspace, study: str, walks: list[pd.DataFrame], label: str = "") -> bool | None:
    """The button that adds walks, or two if they repeat the study's. Once pressed, whether to replace."""
    repeated = repeated_walks(workspace, study, walks)
    if not repeated:
        label = label or f"Add {len(walks)} {'walk' if len(walks) == 1 else 'walks'}"
        return False if st.button(label, type="primary") else None
    names = (" on ".join(filter(None, [walker_name(walk), label_of(walk, "route")])) for walk in repeated)
    st.warning(
        plain(
            f"{study} already has {listing(names)}. Replace a walk that you have corrected. "
            "Keep both if it was walked again."
        )
    )
    with st.container(horizontal=True):
        replace, keep = st.button("Replace", type="primary"), st.button("Keep both")
    return replace if replace or keep else None


@st.cache_resource(show_spinner="Simulating 32 walks…")
def _sample() -> OpenStudy:
    walks = simulate_cohort(extract=open_extract(sample_extract_path(), None))
    return OpenStudy("sample", SAMPLE_STUDY, walks, SAMPLE_ID, tuple(map(str, range(len(walks)))))


def _open(workspace: Workspace, study: SavedStudy) -> OpenStudy:
    key = "-".join((study.id, *study.walks))
    return OpenStudy(key, study.name, _walks(key, workspace, study), study.id, study.walks, study)


@st.cache_resource(max_entries=3, show_spinner="Opening the walks…")
def _walks(key: str, workspace: Workspace, _study: SavedStudy) -> list[pd.DataFrame]:
    return spelled_alike(study_walks(workspace, _study))


@st.cache_resource(max_entries=3, show_spinner="Checking the walks…")
def _screened(
    key: str, _walks: list[pd.DataFrame], _targets: list[str], _exclusions: Exclusions
) -> tuple[Screened | None, str]:
    screened = None
    try:
        screened = exclude(_walks, _targets, _exclusions)
        screened.refuse_empty()
    except InputError as error:
        return screened, str(error)
    return screened, ""


@st.dialog("Add walks", width="medium")
def _add_dialog(workspace: Workspace, study: SavedStudy | None) -> None:
    name = st.text_input("Study", study.name if study else "My study", help="A new name starts a new study.")
    uploads = st.file_uploader(
        "Walk tables", list(TRACK_SUFFIXES), accept_multiple_files=True, max_upload_size=200
    )
    tables = sorted((one for one in uploads if one.name[0] not in ".~_"), key=lambda upload: upload.name)
    read = [found for upload in tables if (found := read_upload(upload, _walks_in))]
    walks = [walk for found, _ in read for walk in found]
    if mended := [words for _, notes in read for words in notes]:
        quiet(" ".join(mended))
    if not uploads:
        quiet("Tables with one row a second. Device files go through the Recordings page instead.")
    with explained():
        if walks and (replace := ask_to_add(workspace, name, walks)) is not None:
            add_walks(workspace, name, walks, replace=replace)
            turn_to_study(workspace, name)
            st.rerun()


@st.dialog("The study's walks", width="medium")
def _walks_dialog(workspace: Workspace, study: SavedStudy) -> None:
    chosen: list[int] = []
    with explained():
        walks = _open(workspace, study).walks
        st.dataframe(walk_list(walks), hide_index=True)
        names = walk_names(walks)
        chosen = st.multiselect("Walks to remove", range(len(names)), format_func=names.__getitem__)
    with explained(), st.container(horizontal=True):
        question = (
            f"Remove {len(chosen)} of {len(study.walks)} walks, with their edited transitions, for good?"
        )
        if chosen and confirmed("Remove them", question, key="remove-walks"):
            remove_walks(workspace, study, [study.walks[index] for index in chosen])
            st.rerun()
        offer_changes(workspace, study)


def _walks_in(path: Path, **reading: Any) -> tuple[list[pd.DataFrame], list[str]]:
    notes: list[str] = []
    return read_walks([path], note=notes.append, **reading), notes


@st.cache_resource(max_entries=3, show_spinner=False)
def _observed(study_key: str, _walks: list[pd.DataFrame]) -> list[pd.DataFrame]:
    return without_assumed(list(map(with_effort, _walks)))


@st.cache_resource(max_entries=8, show_spinner=False)
def _source_notes(study_key: str, _walks: list[pd.DataFrame], columns: tuple[str, ...]) -> list[str]:
    return source_notes(_walks, columns)
