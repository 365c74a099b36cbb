import numpy as np
import pandas as pd
import pytest

from streetphys_core.response.options import make_options
from streetphys_core.workspace import jobs, models
from streetphys_core.workspace.kinds import Job, SavedModel, SavedStudy, remember
from streetphys_core.workspace.models import runs_by_study, start_training
from tests.workspace.waiting import wait_for


@pytest.fixture(scope="module")
def walks():
    rng = np.random.default_rng(1)
    levels = [np.repeat(rng.uniform(50, 75, 10), 30) for _ in range(6)]
    return [
        pd.DataFrame({"t": range(300), "spl": spl, "strain": spl + rng.normal(size=300)}) for spl in levels
    ]


def start(workspace, walks, **options):
    request = {"targets": ["strain"], "inputs": ["spl"], "options": make_options(**options)}
    return start_training(workspace, "training", "Mine", walks, **request)


def ended(workspace):
    return wait_for(
        lambda: next((j for j in jobs.list_jobs(workspace, "training") if j.state != "running"), None)
    )


def test_a_job_reports_its_losses_and_leaves_a_model_for_the_maps(workspace, walks):
    job = start(workspace, walks)
    assert ended(workspace).state == "done"
    assert any(step["validation_loss"] for step in jobs.job_progress(workspace, job))
    (saved,), _ = workspace.listing(SavedModel)
    assert models.model_in_use(workspace) is None
    remember(workspace, model=saved.id)
    assert models.load_saved(workspace, models.model_in_use(workspace)).card.targets["strain"].beats_constant


def test_a_cancelled_job_leaves_no_model(workspace, walks):
    job = start(workspace, walks, mode="forecast", epochs=1000, patience=1000)
    wait_for(lambda: jobs.job_progress(workspace, job))
    jobs.cancel_job(workspace, job)
    assert ended(workspace).state == "cancelled"
    assert workspace.listing(SavedModel) == ([], [])


def test_a_job_whose_process_has_gone_counts_as_failed(workspace):
    job = Job(name="Lost", kind="training", arguments={}, started=0)
    workspace.save(job)
    assert "interrupted" in ended(workspace).message


def test_a_job_that_is_slow_to_load_its_libraries_has_not_failed(workspace, tmp_path, monkeypatch):
    (tmp_path / "loading.py").write_text("import os, time\nwhile os.path.exists('hold'): time.sleep(0.02)")
    (hold := tmp_path / "hold").touch()
    monkeypatch.chdir(tmp_path)
    try:
        jobs.start_job(workspace, Job(name="Slow", kind="training", arguments={}, started=0), "loading")
        assert jobs.list_jobs(workspace)[0].state == "running"
    finally:
        hold.unlink()
    assert "interrupted" in ended(workspace).message


def test_a_run_belongs_to_its_study_and_an_old_one_goes_by_name(workspace):
    north, south = (workspace.save(SavedStudy(name=name)) for name in ("North, wet", "South"))
    runs = {
        "North, wet, response": None,
        "Before, response": south.id,
        "Sample, forecast": None,
        "Lost": "0a",
    }
    for name, study in runs.items():
        workspace.save(Job(name=name, kind="comparison", arguments={}, state="done", study=study))
    found = runs_by_study(workspace, "comparison", sample="Sample")
    assert {id: job.name for id, (job,) in found.items()} == dict(
        zip([north.id, south.id, "sample", None], runs, strict=True)
    )
