"""Clearing away what a killed process or a full disk left behind."""

import re
from pathlib import Path

from streetphys_core.atomic import SCRATCH_PREFIX
from streetphys_core.errors import WorkspaceError
from streetphys_core.workspace.jobs import job_folder, list_jobs
from streetphys_core.workspace.store import ID, Named, Workspace

_TABLES = {
    "routes/*/route.json": "layers/*.parquet",
    "studies/*/study.json": "*.parquet",
    "cities/*/city.json": "*.parquet",
}
"""Tables that are named by id, and count only while the document beside them lists that id."""


def tidy(workspace: Workspace) -> None:
    """Remove half-written files. Whatever lies beside a damaged, newer or missing document is kept."""
    with workspace.writing():
        jobs = list_jobs(workspace)
        # A job writes to its own folder, or to its album's, without the workspace's lock.
        busy = {id for job in jobs if job.state == "running" for id in (job.id, job.arguments.get("album"))}
        leftovers = [
            *(path for path in workspace.root.rglob(f"{SCRATCH_PREFIX}*") if busy.isdisjoint(path.parts)),
            *(job_folder(workspace, job) / "walks" for job in jobs if job.state in ("failed", "cancelled")),
        ]
        for documents, tables in _TABLES.items():
            for document in workspace.root.glob(documents):
                leftovers += _unlisted(workspace, document, tables)
        for path in leftovers:
            workspace.delete(path)


def _unlisted(workspace: Workspace, document: Path, tables: str) -> list[Path]:
    try:
        workspace.load(document, Named)
    except WorkspaceError:
        return []
    text = document.read_text(encoding="utf-8")
    own = (path for path in document.parent.glob(tables) if re.fullmatch(ID, path.stem))
    return [path for path in own if f'"{path.stem}"' not in text]
