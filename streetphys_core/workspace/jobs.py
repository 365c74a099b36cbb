"""Long jobs, and clearing away what a killed process or a full disk left behind.

Each job runs in a process of its own, so pages stay quick and a closed tab loses nothing.
"""

import json
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any

from filelock import FileLock, Timeout

from streetphys_core.atomic import SCRATCH_PREFIX, room_to_write
from streetphys_core.errors import StreetPhysError, WorkspaceError, true_causes
from streetphys_core.workspace.kinds import Job, SavedStudy
from streetphys_core.workspace.store import ID, KINDS, Named, Workspace

Tell = Callable[[dict[str, Any]], None]
"""Records a step of a job's progress, and raises if the job is to stop."""

_STARTING_S = 60
_FULL_BYTES = 2**20
_alive: set[str] = set()
"""The jobs whose process this one started and has not seen end. Loading PyTorch can outlast any set time."""


class _Cancelled(Exception):
    pass


def start_job(workspace: Workspace, job: Job, module: str) -> Job:
    """Save a job and start `python -m module`, which must call `run_job`."""
    job = workspace.save(job)
    worker = subprocess.Popen(
        [sys.executable, "-m", module, workspace.root, job.id], stdin=subprocess.DEVNULL
    )
    _alive.add(job.id)

    def watch() -> None:
        worker.wait()
        _alive.discard(job.id)

    Thread(target=watch, daemon=True).start()
    return job


def run_job(task: Callable[[Workspace, Job, Tell], None]) -> None:
    """In a job's own process: run its task, record what it reports, and stop it if asked to."""
    workspace = Workspace(Path(sys.argv[1]))
    job = workspace.load(Job, sys.argv[2])
    folder = workspace.folder(job)

    def tell(step: dict[str, Any]) -> None:
        if is_cancelling(workspace, job):
            raise _Cancelled
        with (folder / "progress.jsonl").open("a", encoding="utf-8") as log:
            print(json.dumps(step), file=log)

    with FileLock(folder / "running"):
        try:
            with true_causes(), room_to_write():
                (folder / "progress.jsonl").touch()
                task(workspace, job, tell)
            job = job.changed(state="done")
        except _Cancelled:
            job = job.changed(state="cancelled")
        except StreetPhysError as error:
            job = job.changed(state="failed", message=str(error))
        workspace.save(job)


def list_jobs(workspace: Workspace, kind: str | None = None) -> list[Job]:
    """The jobs, or those of a kind, newest first. One whose process has vanished counts as failed."""
    return [_checked(workspace, job) for job in workspace.all(Job) if kind in (None, job.kind)]


def tie_comparisons(workspace: Workspace, study: SavedStudy) -> None:
    """Before a study's name changes. A comparison of format 1 finds it by that name, so give it the id."""
    for job in workspace.all(Job):
        if job.travels and not job.study and job.study_name == study.name:
            workspace.save(job.changed(study=study.id))


def job_progress(workspace: Workspace, job: Job) -> list[dict[str, Any]]:
    """All that the job has reported. A line that is still being written is left out."""
    path = workspace.folder(job) / "progress.jsonl"
    return list(map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1])) if path.exists() else []


def cancel_job(workspace: Workspace, job: Job) -> None:
    with workspace.writing():
        (workspace.folder(job) / "cancel").touch()


def is_cancelling(workspace: Workspace, job: Job) -> bool:
    """Whether it was asked to stop. It does so at its next step, which waits for its libraries to load."""
    return (workspace.folder(job) / "cancel").exists()


def tidy(workspace: Workspace) -> None:
    """Remove half-written files. Whatever lies beside a damaged, newer or missing document is kept."""
    with workspace.writing():
        jobs = list_jobs(workspace)
        # A job writes to its own folder, or to its album's, without the workspace's lock.
        busy = {id for job in jobs if job.state == "running" for id in (job.id, job.arguments.get("album"))}
        leftovers = [
            *(path for path in workspace.root.rglob(f"{SCRATCH_PREFIX}*") if busy.isdisjoint(path.parts)),
            *(workspace.folder(job) / "walks" for job in jobs if job.state in ("failed", "cancelled")),
        ]
        for kind in KINDS.values():
            for document in workspace.root.glob(kind.path) if kind.tables else ():
                leftovers += _unlisted(workspace, document, kind.tables)
        for path in leftovers:
            workspace.remove(path)


def _checked(workspace: Workspace, job: Job) -> Job:
    folder = workspace.folder(job)
    starting = not (folder / "progress.jsonl").exists() and time.time() - job.started < _STARTING_S
    if job.state == "running" and not starting and job.id not in _alive:
        with suppress(Timeout), FileLock(folder / "running", timeout=0):
            job = workspace.load(Job, job.id)
            if job.state == "running":
                return job.changed(state="failed", message=_cause_of_silence(folder))
    return job


def _cause_of_silence(folder: Path) -> str:
    """On a full disk, a job cannot even save why it stopped."""
    if shutil.disk_usage(folder).free < _FULL_BYTES:
        return "The disk is full. Free some space, then start it again."
    return "It was interrupted. Start it again."


def _unlisted(workspace: Workspace, document: Path, tables: str) -> list[Path]:
    try:
        workspace.read(document, Named)
    except WorkspaceError:
        return []
    text = document.read_text(encoding="utf-8")
    own = (path for path in document.parent.glob(tables) if re.fullmatch(ID, path.stem))
    return [path for path in own if f'"{path.stem}"' not in text]
