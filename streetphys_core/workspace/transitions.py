"""The transitions that the user has edited, kept in the study's folder under the id of their walk."""

from collections.abc import Mapping
from pathlib import Path

from streetphys_core.errors import WorkspaceError
from streetphys_core.workspace.store import MAX_NAME_LENGTH, Document, Workspace

SAMPLE_STUDY = "sample"
"""The id of the sample study, which has no study.json. No saved study's id can equal it."""


class TransitionEdits(Document):
    marks: dict[int, str] | None = None
    """Names by second. They replace the detected transitions, unless this is None."""


def load_edits(workspace: Workspace, study_id: str, walk_id: str) -> TransitionEdits:
    return workspace.load_or_new(edits_path(workspace, study_id, walk_id), TransitionEdits)


def save_edits(
    workspace: Workspace,
    study_id: str,
    walk_id: str,
    opened: TransitionEdits,
    marks: Mapping[int, str] | None,
) -> TransitionEdits:
    """Replace the edits that were `opened`. With no `marks`, the detected transitions return."""
    path = edits_path(workspace, study_id, walk_id)
    tidy = (
        None if marks is None else {t: " ".join(name.split())[:MAX_NAME_LENGTH] for t, name in marks.items()}
    )
    with workspace.writing():
        if study_id != SAMPLE_STUDY and not path.parents[1].is_dir():
            raise WorkspaceError("This study was deleted in another tab. Add its walks again to edit them.")
        return workspace.save(path, opened.changed(marks=tidy))


def edits_path(workspace: Workspace, study_id: str, walk_id: str) -> Path:
    return workspace.root / "studies" / study_id / "transitions" / f"{walk_id}.json"
