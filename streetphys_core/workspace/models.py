"""Models that the user has trained or brought, and the jobs that train and compare them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import pandas as pd

from streetphys_core.atomic import write_bytes
from streetphys_core.response.model import PAPER, PAPER_MODEL, ResponseModel, load_model, save_model
from streetphys_core.response.options import Progress, TrainingOptions
from streetphys_core.workspace.jobs import Tell, list_jobs, run_job, start_job
from streetphys_core.workspace.kinds import Job, SavedModel, SavedStudy, Settings, remember
from streetphys_core.workspace.packed import packed, unpacked
from streetphys_core.workspace.store import SAMPLE_ID, Workspace, clean_name

TrainingKind = Literal["training", "comparison"]
ModelChoice = SavedModel | Literal["paper"] | None
"""A saved model, the shipped one of paper A, or for None the default."""


def add_model(workspace: Workspace, model: ResponseModel) -> SavedModel:
    saved = SavedModel(name=clean_name(model.card.name), for_maps=model.card.mode == "response")
    with workspace.adding(folder := workspace.folder(saved)):
        save_model(model, folder)
        return workspace.save(saved)


def import_model(workspace: Workspace, files: Mapping[str, bytes]) -> SavedModel:
    """Add the model in a zip of `model_files`, or in a card and its weights."""
    with unpacked(files, "model") as folder:
        model = load_model(folder)
    return add_model(workspace, model)


def model_files(workspace: Workspace, saved: SavedModel) -> bytes:
    """A zip of the folder that `streetphys predict --model` takes, under the name that it has now."""
    return packed(workspace.folder(saved), name=saved.name)


def load_saved(workspace: Workspace, choice: ModelChoice) -> ResponseModel:
    if isinstance(choice, SavedModel):
        return load_model(workspace.folder(choice))
    return load_model(PAPER_MODEL if choice == PAPER else None)


def model_in_use(workspace: Workspace) -> ModelChoice:
    """The model that drives maps and scenarios."""
    if (chosen := workspace.load(Settings).model) == PAPER:
        return PAPER
    saved = workspace.find(SavedModel, chosen)
    return saved if saved and saved.for_maps else None


def use_model(workspace: Workspace, choice: ModelChoice) -> None:
    remember(workspace, model=choice.id if isinstance(choice, SavedModel) else choice)


def start_training(
    workspace: Workspace,
    kind: TrainingKind,
    name: str,
    walks: Sequence[pd.DataFrame],
    *,
    targets: Sequence[str],
    inputs: Sequence[str],
    options: TrainingOptions,
    study: str | None = None,
) -> Job:
    """Start a job that adds a model to the workspace, or one that leaves a comparison in its own folder."""
    arguments = {
        "targets": list(targets),
        "inputs": list(inputs),
        "options": options.model_dump(exclude_defaults=True),
    }
    job = Job(name=clean_name(name), kind=kind, arguments=arguments, study=study)
    with workspace.adding(workspace.folder(job)):
        for old in list_jobs(workspace, kind):
            if old.state != "running" and (kind == "training" or old.state != "done"):
                workspace.delete(old)
        for number, walk in enumerate(walks):
            write_bytes(workspace.folder(job) / "walks" / f"{number:06d}.parquet", walk.to_parquet())
        return start_job(workspace, job, __name__)


def runs_by_study(workspace: Workspace, kind: TrainingKind, *, sample: str) -> dict[str | None, list[Job]]:
    """The jobs of a kind by their study's id, or under None if that is gone. `sample` names the sample."""
    ids = {study.name: study.id for study in workspace.all(SavedStudy)} | {sample: SAMPLE_ID}
    runs: dict[str | None, list[Job]] = defaultdict(list)
    for job in list_jobs(workspace, kind):
        study = job.study or ids.get(job.study_name)
        runs[study if study in ids.values() else None].append(job)
    return runs


def comparison_of(workspace: Workspace, job: Job) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `scores` and `curves` of a finished comparison."""
    folder = workspace.folder(job)
    with workspace.opening(folder):
        scores, curves = (pd.read_parquet(folder / f"{name}.parquet") for name in ("scores", "curves"))
        # Format 1 kept these with the job alone.
        size = TrainingOptions.model_construct(**job.arguments["options"]).size
        asked = {"inputs": ", ".join(job.arguments["inputs"]), "size": size}
        return scores.assign(**{name: words for name, words in asked.items() if name not in scores}), curves


def _train(workspace: Workspace, job: Job, tell: Tell) -> None:
    # These load torch, which the pages that only list and open models need not wait for.
    from streetphys_core.response.experiments import compare_gates
    from streetphys_core.response.train import train_model

    folder = workspace.folder(job)
    walks = [pd.read_parquet(path) for path in sorted(folder.glob("walks/*.parquet"))]
    workspace.remove(folder / "walks")

    def progress(step: Progress) -> None:
        tell(asdict(step))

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
