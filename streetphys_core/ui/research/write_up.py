"""A study's methods and results, and the one download that holds all of it."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from streetphys_core.analysis.report import Analysis, analyse_walks
from streetphys_core.names import file_stem
from streetphys_core.ui.page import quiet
from streetphys_core.ui.research.effects import primary_of
from streetphys_core.ui.study_picker import Selection
from streetphys_core.views.methods import methods_markdown
from streetphys_core.views.write_up import write_up_files, zipped
from streetphys_core.workspace.store import Workspace


def show_write_up(workspace: Workspace, selection: Selection, panel: DeltaGenerator) -> None:
    analysis, methods = _analysed(selection.key, primary_of(selection), selection)
    row = st.container(horizontal=True, vertical_alignment="center")
    button = row.container(width="content")
    # The sample has no files for the script to read, and nobody's track.
    with_walks = row.checkbox(
        "Add the walk tables, with their GPS tracks",
        selection.study.saved is None,
        key=f"with-walks-{selection.study.id}",
    )
    button.download_button(
        "Download the write-up",
        lambda: zipped(write_up_files(analysis, with_walks=with_walks)),
        f"{file_stem(f'{selection.study.name} write-up')}.zip",
        on_click="ignore",
        type="primary",
    )
    quiet(
        "It holds the text below, the tables, the figures as SVG, and a script that makes them again. "
        "Its transitions are the detected ones, without your edits."
    )
    with st.container(border=True):
        st.markdown(methods.partition("\n")[2].replace("\n## ", "\n##### "))


@st.cache_resource(max_entries=3, show_spinner="Running every analysis…")
def _analysed(key: str, primary: tuple[str, str] | None, _selection: Selection) -> tuple[Analysis, str]:
    study, factors, targets = _selection.study, _selection.factors, _selection.targets
    analysis = analyse_walks(
        study.walks, factors=factors, targets=targets, primary=primary, exclusions=study.exclusions
    )
    return analysis, methods_markdown(analysis)
