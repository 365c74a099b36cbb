"""Killed processes, full disks and two tabs."""

import errno
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil
import pytest
from shapely import Point

from streetphys_core.atomic import room_to_write
from streetphys_core.errors import StreetPhysError, WorkspaceError
from streetphys_core.perception.scorer import load_scorer
from streetphys_core.places.corrections import make_layer
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.response.model import load_model
from streetphys_core.response.options import make_options
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.workspace import albums, jobs, maps, models, routes, studies
from streetphys_core.workspace.archive import export_workspace
from streetphys_core.workspace.jobs import tidy
from streetphys_core.workspace.kinds import (
    Job,
    SavedCatalogue,
    SavedCity,
    SavedDraft,
    SavedMap,
    SavedRoute,
    TransitionEdits,
    remember,
)
from streetphys_core.workspace.models import start_training
from streetphys_core.workspace.scenarios import DraftFile
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import save_edits
from streetphys_core.workspace.things import deleted_things, erase
from streetphys_core.workspace.workshops import route_room
from streetphys_core.writers import write_table
from tests.pictures import numbered_photos
from tests.places.town import features
from tests.streets import straight_street
from tests.workspace.kills import CHANGES, WALK
from tests.workspace.stored import FIXTURES, check_everything, files, only
from tests.workspace.waiting import wait_for

resource = pytest.importorskip("resource", reason="needs the signals and limits of Unix")
ROOT = Path(__file__).parents[2]


def export_other(folder):
    other = Workspace(folder / "other")
    routes.add_route(other, "Far", straight_street(40))
    studies.add_walks(other, "Far", [WALK])
    export_workspace(other, folder / "other.streetphys")


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kills")
    shutil.copytree(FIXTURES[-1], folder / "start")
    export_other(folder)
    subprocess.run([sys.executable, "-m", "tests.workspace.kills", folder], cwd=ROOT, check=True)
    return folder


def without_ids(workspace):
    """Each run of a change draws ids of its own."""
    found = {name.encode(): content for name, content in files(workspace).items()}
    return sorted(
        (re.sub(b"[0-9a-f]{12}", b"", name + b":" + (content or b"")) for name, content in found.items())
    )


@pytest.mark.parametrize("change", CHANGES)
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new_and_no_leftovers(killed, change):
    *copies, finished = map(Workspace, sorted((killed / change).iterdir()))
    old, new = without_ids(Workspace(killed / "start")), without_ids(finished)
    assert old != new
    assert any(without_ids(copy) not in (old, new) for copy in copies)
    for copy in copies:
        tidy(copy)
        assert without_ids(copy) in (old, new), copy.root.name


def test_a_killed_training_leaves_no_model_and_harms_nothing(filled):
    before = files(filled)
    options = make_options(mode="forecast", epochs=1000, patience=1000)
    walks = [straight_street(300, spl=62.0, strain=range(n, n + 300)) for n in range(6)]
    job = start_training(
        filled, "training", "Cut", walks, targets=["strain"], inputs=["spl"], options=options
    )
    (worker,) = (child for child in psutil.Process().children() if job.id in child.cmdline())
    try:
        wait_for(lambda: jobs.job_progress(filled, job))
    finally:
        worker.kill()
    wait_for(lambda: "interrupted" in jobs.list_jobs(filled, "training")[0].message)
    tidy(filled)
    assert {name: content for name, content in files(filled).items() if job.id not in name} == before
    check_everything(filled)


def test_a_killed_image_batch_leaves_no_half_table_and_resumes(filled, tmp_path, monkeypatch):
    def ended():
        return wait_for(lambda: (job := albums.scoring_job(filled, album)).state != "running" and job)

    before = files(filled)
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(
        albums, "start_job", lambda *job: jobs.start_job(*job[:2], "tests.workspace.colour_scoring")
    )
    monkeypatch.setenv("DIE", "1")
    album = albums.add_album(filled, "Cut", {}, folder=numbered_photos(tmp_path / "photos", 20))
    assert "interrupted" in ended().message
    assert albums.album_scores(filled, album) is None
    assert list(filled.root.rglob(".saving-*"))
    tidy(filled)
    assert not list(filled.root.rglob(".saving-*"))
    assert files(filled).items() >= before.items()

    monkeypatch.delenv("DIE")
    albums.start_scoring(filled, album)
    assert ended().state == "done"
    assert albums.album_scores(filled, album)["red"].tolist() == list(range(20))


@pytest.mark.parametrize("document", [None, '{"format": 1, "name"', '{"format": 99, "name": "Later"}'])
def test_tidying_keeps_the_tables_beside_a_missing_damaged_or_newer_document(filled, document):
    for path in [*filled.root.glob("*/*/route.json"), *filled.root.glob("*/*/study.json")]:
        path.unlink() if document is None else path.write_text(document)
    before = files(filled)
    tidy(filled)
    assert files(filled) == before


@pytest.mark.parametrize(("state", "kept"), [("running", 2), ("done", 1), ("cancelled", 0)])
def test_tidying_spares_what_a_job_is_writing_or_has_made(workspace, state, kept):
    job = Job(name="Study", kind="intake", arguments={}, state=state)
    folder = workspace.folder(workspace.save(job))
    (folder / "walks" / ".saving-now").mkdir(parents=True)
    (folder / "walks" / "first.csv").touch()
    tidy(workspace)
    assert len(list(folder.glob("walks/*"))) == kept


@contextmanager
def full_disk():
    """No file can grow past 50 bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, limits[1]))
    try:
        # Python 3.11 would keep the cut-off bytecode of a module first imported here, which breaks it.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def first_route(workspace):
    return only(workspace.listing(SavedRoute))


WRITES = {name: change for name, change in CHANGES.items() if name != "erase"} | {
    "settings": lambda w: remember(w, online_basemap=True),
    "catalogue": lambda w: w.save(w.load(SavedCatalogue).changed(catalogue=DEFAULT_CATALOGUE)),
    "draft": lambda w: DraftFile(w, first_route(w)).keep(SavedDraft(scenario=Scenario.single(spl_db=-3))),
    "layer": lambda w: routes.add_layer(
        w, first_route(w), make_layer("trees", features([Point(0, 5)]), name="Oak")
    ),
    "map": lambda w: maps.store_map(w, sample_extract_path(), SavedMap(name="Map", bounds=(0, 0, 1, 1))),
    "study": lambda w: studies.add_walks(w, "New", [WALK]),
    "transitions": lambda w: save_edits(
        w, "sample", "3", w.load(TransitionEdits, "sample", "3"), {5: "Gate"}
    ),
    "model": lambda w: models.add_model(w, load_model()),
    "scorer": lambda w: albums.add_scorer(w, "Copy", load_scorer()),
    "album": lambda w: albums.add_album(w, "New", {"a.jpg": b"small", "b.jpg": bytes(100)}),
    "job": lambda w: start_training(
        w, "training", "New", [WALK], targets=["t"], inputs=["spl"], options=make_options()
    ),
    "proposal": lambda w: route_room(w, first_route(w)).propose("new", "Trees", Scenario.single(spl_db=-3)),
    "export": lambda w: export_workspace(w, w.root.parents[1] / "other.streetphys"),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_full_disk_gives_a_message_and_changes_nothing(tmp_path, write):
    workspace = Workspace(shutil.copytree(FIXTURES[-1], tmp_path / "own" / "workspace"))
    export_other(tmp_path)
    before = files(Workspace(tmp_path))
    with pytest.raises(StreetPhysError, match=r"too large|Free some space"), full_disk():
        write(workspace)
    assert files(Workspace(tmp_path)) == before


@pytest.mark.parametrize("suffix", [".csv", ".geojson", ".gpkg"])
def test_a_full_disk_keeps_an_earlier_export(tmp_path, suffix):
    (path := tmp_path / f"walk{suffix}").write_text("earlier")
    with pytest.raises(WorkspaceError, match="could not be saved"), full_disk():
        write_table(WALK.head(2), path)
    assert path.read_text() == "earlier"


def test_a_full_disk_can_still_be_freed(filled):
    with full_disk():
        filled.delete(only(filled.listing(SavedCity)))
        erase(filled, *deleted_things(filled))
    assert not [name for name in files(filled) if name.endswith("city.json")]


def test_a_full_disk_under_a_temporary_file_gives_a_message_and_other_faults_stay_faults(tmp_path):
    with pytest.raises(WorkspaceError, match="Free some disk space"), room_to_write(), full_disk():
        (tmp_path / "upload").write_bytes(bytes(100))
    with pytest.raises(FileNotFoundError), room_to_write():
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))


def test_a_job_that_could_not_say_why_it_stopped_names_the_full_disk(workspace, monkeypatch):
    job = Job(name="Lost", kind="training", arguments={}, started=0)
    workspace.save(job)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "disk is full" in jobs.list_jobs(workspace)[0].message


def test_of_tabs_that_save_at_once_one_wins_and_the_others_are_told(filled):
    route = first_route(filled)

    def rename(name):
        with suppress(WorkspaceError):
            return filled.save(route.changed(name=name)).name

    with ThreadPoolExecutor(8) as tabs:
        assert list(filter(None, tabs.map(rename, "ABCDEFGH"))) == [first_route(filled).name]


@pytest.mark.parametrize("write", ["layer", "draft", "proposal"])
def test_a_tab_cannot_revive_what_another_has_deleted(filled, monkeypatch, write):
    route = first_route(filled)
    filled.delete(route)
    monkeypatch.setattr(sys.modules[__name__], "first_route", lambda _: route)
    with pytest.raises(WorkspaceError):
        WRITES[write](filled)
    assert not filled.folder(route).exists()
