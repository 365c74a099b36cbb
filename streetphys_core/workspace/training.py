"""Training, and the comparison of gates, as jobs."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from streetphys_core.atomic import write_bytes
from streetphys_core.response.experiments import compare_gates
from streetphys_core.response.options import Progress, TrainingOptions
from streetphys_core.response.train import train_model
from streetphys_core.workspace.jobs import Job, Report, delete_job, job_folder, list_jobs, run_job, start_job
from streetphys_core.workspace.models import add_model
from streetphys_core.workspace.store import Workspace, clean_name

Kind = Literal["training", "comparison"]


def start_training(
    workspace: Workspace,
    kind: Kind,
    name: str,
    walks: Sequence[pd.DataFrame],
    *,
    targets: Sequence[str],
    inputs: Sequence[str],
    options: TrainingOptions,
) -> Job:
    """Start a job that adds a model to the workspace, or one that leaves a comparison in its own folder."""
    arguments = {
        "targets": list(targets),
        "inputs": list(inputs),
        "options": options.model_dump(exclude_defaults=True),
    }
    job = Job(name=clean_name(name), kind=kind, arguments=arguments)
    with workspace.adding(job_folder(workspace, job)):
        for old in list_jobs(workspace, kind):
            if old.state != "running" and (kind == "training" or old.state != "done"):
                delete_job(workspace, old)
        for number, walk in enumerate(walks):
            write_bytes(job_folder(workspace, job) / "walks" / f"{number:06d}.parquet", walk.to_parquet())
        return start_job(workspace, job, __name__)


def comparison_of(workspace: Workspace, job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `scores` and `curves` of a finished comparison."""
    folder = job_folder(workspace, job)
    with workspace.opening(folder):
        return pd.read_parquet(folder / "scores.parquet"), pd.read_parquet(folder / "curves.parquet")


def _train(workspace: Workspace, job: Job, report: Report) -> None:
    folder = job_folder(workspace, job)
    walks = [pd.read_parquet(path) for path in sorted(folder.glob("walks/*.parquet"))]
    workspace.delete(folder / "walks")

    def progress(step: Progress) -> None:
        report(asdict(step))

    request: dict[str, Any] = job.arguments | {
        "options": TrainingOptions(**job.arguments["options"]),
        "progress": progress,
    }
    if job.kind == "training":
        add_model(workspace, train_model(walks, name=job.name, **request))
        return
    experiment = compare_gates(walks, **request)
    with workspace.writing():
        write_bytes(folder / "scores.parquet", experiment.scores.to_parquet())
        write_bytes(folder / "curves.parquet", experiment.curves.to_parquet())


if __name__ == "__main__":
    run_job(_train)
