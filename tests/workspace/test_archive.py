import errno
import json
import os
import shutil
import sqlite3
import stat
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.workspace import albums, archive
from streetphys_core.workspace.archive import export_workspace, import_workspace
from streetphys_core.workspace.kinds import (
    Album,
    Choices,
    Job,
    SavedCatalogue,
    SavedCity,
    SavedRoute,
    SavedScenario,
    SavedStudy,
    Settings,
    remember,
)
from streetphys_core.workspace.scenarios import save_scenario
from streetphys_core.workspace.workshops import route_room
from tests.workspace.stored import check_design, check_everything, files, only


@pytest.fixture
def packed(filled, tmp_path):
    export_workspace(filled, path := tmp_path / "all.streetphys")
    return path


def members(path):
    with zipfile.ZipFile(path) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w") as opened:
        for name, content in contents.items():
            opened.writestr(name, content)


def edit(path, ending, **fields):
    contents = members(path)
    (name,) = (name for name in contents if name.endswith(ending))
    repack(path, contents | {name: json.dumps(json.loads(contents[name]) | fields)})


def test_the_commands_carry_everything_to_another_machine(filled, workspace, tmp_path):
    def run(on, *words):
        return CliRunner().invoke(app, words, env={"STREETPHYS_WORKSPACE": str(on.root)}).stderr

    path = tmp_path / "all.streetphys"
    assert "personal data" in run(filled, "export", "-o", str(path))
    if os.name == "posix":
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "1 route" in run(workspace, "import", str(path))
    assert files(workspace) == files(filled)
    check_everything(workspace)


def test_no_path_lock_or_running_job_leaves_the_machine(filled, workspace, tmp_path):
    album = only(filled.listing(Album))
    folder = filled.folder(album)
    (folder / "files").rename(tmp_path / "home")
    filled.save(album.changed(source=str(tmp_path / "home"), segmenter=str(tmp_path)))
    job = Job(name="Lost", kind="training", arguments={}, state="failed", message=f"In {tmp_path}")
    filled.save(job)
    (filled.folder(job) / "running").touch()
    remember(filled, online_basemap=True)

    (note,) = export_workspace(filled, path := tmp_path / "all.streetphys").notes
    assert "only their scores" in note
    assert [name for name, content in members(path).items() if str(tmp_path).encode() in content] == []
    assert [name for name in members(path) if "lock" in name or job.id in name] == []
    import_workspace(workspace, path)
    assert not workspace.load(Settings).online_basemap
    scores = albums.album_scores(workspace, album := only(workspace.listing(Album)))
    with pytest.raises(InputError, match="on another machine"):
        albums.album_image(workspace, album, scores.iloc[0])


def test_a_vote_that_is_half_written_is_not_in_the_copy(filled, workspace, tmp_path):
    room = route_room(filled, only(filled.listing(SavedRoute)))
    with closing(sqlite3.connect(room.path, isolation_level=None)) as guest:
        guest.executescript("BEGIN IMMEDIATE; DELETE FROM votes;")
        assert room.path.with_name("room.sqlite-journal").exists()
        export_workspace(filled, tmp_path / "all.streetphys")
    import_workspace(workspace, tmp_path / "all.streetphys")
    check_design(workspace)


def test_importing_what_is_already_there_adds_nothing(filled, packed):
    save_scenario(filled, only(filled.listing(SavedRoute)), "Later", Scenario.single(spl_db=-3))
    before = files(filled)
    done = import_workspace(filled, packed)
    assert (done.counts, files(filled)) == ({}, before)
    assert [note[:12] for note in done.notes] == ["Already here"]


def test_what_differs_comes_once_as_a_copy_that_keeps_its_links(filled, packed):
    album = only(filled.listing(Album))
    (filled.folder(album) / "files" / "dull.png").write_bytes(b"mine")
    filled.save(filled.load(SavedCatalogue).changed(catalogue=DEFAULT_CATALOGUE))
    before = files(filled)
    del before["choices.json"]

    done = import_workspace(filled, packed)
    assert done.counts == {"album": 1, "route": 1, "city": 1}
    assert "Your own measures and prices were kept" in done.notes[-1]
    assert files(filled).items() >= before.items()
    (_, copy), (own, route) = filled.all(Album), filled.all(SavedRoute)
    assert (route.name, route.map, route.album) == ("High Street (2)", own.map, copy.id)
    assert filled.all(SavedCity)[1].album == copy.id != album.id
    assert filled.listing(SavedScenario, route.id) == filled.listing(SavedScenario, own.id)
    assert filled.load(Choices).made == {own.id: {"return": True}, route.id: {"return": True}}
    assert import_workspace(filled, packed).counts == {}


def test_an_imported_route_brings_its_choices_and_leaves_the_users_own(filled, workspace, packed):
    workspace.save(Choices().choosing("", "colouring", "spl"))
    assert import_workspace(workspace, packed).notes == ()
    route = only(workspace.listing(SavedRoute))
    assert workspace.load(Choices).made == {"": {"colouring": "spl"}, route.id: {"return": True}}


@pytest.mark.parametrize("by_id", [True, False])
def test_a_comparison_follows_its_study_to_the_copy(filled, tmp_path, by_id):
    study, job = only(filled.listing(SavedStudy)), only(filled.listing(Job))
    filled.save(job.changed(name=f"{study.name}, response", study=study.id if by_id else None))
    export_workspace(filled, path := tmp_path / "all.streetphys")
    filled.save(study.changed(walks=study.walks[:1]))

    assert import_workspace(filled, path).counts == {"study": 1, "comparison": 1}
    _, copy = filled.all(SavedStudy)
    assert [one.study for one in filled.all(Job) if one.id != job.id] == [copy.id]
    assert import_workspace(filled, path).counts == {}


def refused(workspace, path, cause):
    remember(workspace)
    before, around = files(workspace), sorted(path.parent.iterdir())
    with pytest.raises(InputError, match=cause):
        import_workspace(workspace, path)
    assert (files(workspace), sorted(path.parent.iterdir())) == (before, around)


@pytest.mark.parametrize(
    "name",
    [
        "../escaped.json",
        "albums/0a/files/../../../../escaped.jpg",
        r"albums/0a/files/x\..\..\..\..\..\escaped.jpg",
        "/settings.json",
        ".adding-0a",
        "routes/0a/room.sqlite-journal",
    ],
)
def test_a_member_that_is_no_part_of_a_workspace_is_refused(workspace, packed, name):
    repack(packed, members(packed) | {name: b"x"})
    refused(workspace, packed, "no part of a workspace")


@pytest.mark.parametrize(
    ("ending", "fields", "cause"),
    [
        ("streetphys.json", {"format": 99}, "exported by a newer"),
        ("route.json", {"format": 99}, "newer"),
        ("transitions/3.json", {"format": 99}, "newer"),
        ("model/card.json", {"format": 99}, "newer"),
        ("route.json", {"map": "../../other"}, "damaged"),
        ("city.json", {"parts": {"points": "../../../other"}}, "damaged"),
        ("study.json", {"walks": ["../../../other"]}, "damaged"),
        ("album.json", {"source": "../../.."}, "damaged"),
        ("album.json", {"places": "/other.csv"}, "damaged"),
        ("album.json", {"scorer": "../../other"}, "damaged"),
        ("model/card.json", {"backbone": "../other"}, "damaged"),
        ("job.json", {"kind": "scoring", "state": "running"}, "unfinished job"),
    ],
)
def test_a_newer_document_or_one_that_leads_outside_is_refused(workspace, packed, ending, fields, cause):
    edit(packed, ending, **fields)
    refused(workspace, packed, cause)


def test_an_imported_album_cannot_show_this_machines_photos(filled, workspace, packed, tmp_path):
    private = next(filled.root.glob("albums/*/files"))
    edit(packed, "album.json", source=str(private), segmenter="someone/model")
    import_workspace(workspace, packed)
    album = only(workspace.listing(Album))
    assert (album.source, album.segmenter) == ("files", None)
    row = albums.album_scores(workspace, album).iloc[0].copy()
    row["file"] = str(private / "dull.png")
    with pytest.raises(WorkspaceError, match="damaged"):
        albums.album_image(workspace, album, row)


@pytest.mark.parametrize(("limit", "value"), [("MAX_FILES", 20), ("MAX_GB", 1e-4), ("MAX_JSON_MB", 1e-3)])
def test_a_limit_holds_both_ways(filled, workspace, packed, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    refused(workspace, packed, "past the limit")
    with pytest.raises(InputError, match="past the limit"):
        export_workspace(filled, packed)


def test_a_file_that_is_cut_short_spoilt_or_something_else_is_refused(workspace, packed):
    whole, contents = packed.read_bytes(), members(packed)
    middle = len(whole) // 2
    for broken in (whole[:middle], whole[:middle] + bytes(2000) + whole[middle + 2000 :]):
        packed.write_bytes(broken)
        refused(workspace, packed, "damaged, cut short")
    repack(packed, {name: content for name, content in contents.items() if not name.endswith("route.json")})
    refused(workspace, packed, "lacks the document")
    repack(packed, {"photo.jpg": b"x"})
    refused(workspace, packed, "not an exported workspace")


def test_a_file_too_large_for_the_disk_is_refused_before_unpacking(workspace, packed, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    refused(workspace, packed, "more than is free")


def test_an_export_cannot_replace_a_stored_file(filled, workspace, tmp_path):
    with pytest.raises(InputError, match="inside the workspace"):
        export_workspace(filled, filled.root / "settings.json")
    with pytest.raises(InputError, match="Nothing is saved"):
        export_workspace(workspace, tmp_path / "empty.streetphys")


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES])
def test_a_read_only_workspace_is_exported_whole(filled, packed, tmp_path, monkeypatch, code):
    real_open = os.open

    def read_only(path, flags, *args, **options):  # Permission bits would not hold back root.
        if flags & (os.O_WRONLY | os.O_RDWR) and Path(path).is_relative_to(filled.root):
            raise OSError(code, os.strerror(code), str(path))
        return real_open(path, flags, *args, **options)

    monkeypatch.setattr(os, "open", read_only)
    with pytest.raises(WorkspaceError, match="Could not save"):
        remember(filled, online_basemap=True)
    export_workspace(filled, tmp_path / "again.streetphys")
    assert members(tmp_path / "again.streetphys") == members(packed)


def test_a_folder_that_may_not_be_listed_leaves_no_gap_in_an_export(filled, tmp_path, monkeypatch):
    real_scandir = os.scandir

    def guarded(path):
        if str(path) == str(filled.root / "routes"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return real_scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(InputError, match="routes cannot be opened: permission is denied"):
        export_workspace(filled, tmp_path / "all.streetphys")
