import errno
from pathlib import Path

import pandas as pd
import pytest

from streetphys_core.atomic import discard, together
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.workspace.kinds import Settings
from streetphys_core.writers import write_table, write_tables

TABLE = pd.DataFrame({"a": [1]})


def held(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("names", ["old new blocked", "old blocked new", "blocked new old"])
def test_a_file_that_cannot_take_its_place_leaves_the_earlier_result(tmp_path, names):
    (tmp_path / "old.csv").write_text("earlier")
    (tmp_path / "blocked.csv").mkdir()
    with pytest.raises(WorkspaceError, match=r"blocked\.csv could not be saved"):
        write_tables({tmp_path / f"{name}.csv": TABLE for name in names.split()})
    assert held(tmp_path) == {"old.csv": "earlier", "blocked.csv": False}


def test_a_table_that_cannot_be_written_leaves_no_folder(tmp_path):
    with pytest.raises(InputError, match="needs positions"):
        write_tables({tmp_path / "a" / "b" / name: TABLE for name in ("one.csv", "two.gpkg")})
    assert held(tmp_path) == {}


def test_what_is_discarded_goes_unless_it_is_written_anew(tmp_path):
    for name in ("stale.csv", "both.csv", "notes.txt"):
        (tmp_path / name).write_text("earlier")
    with together():
        write_table(TABLE, tmp_path / "both.csv")
        discard(tmp_path / "both.csv")
        discard(tmp_path / "stale.csv")
    assert held(tmp_path) == {"both.csv": "a\n1\n", "notes.txt": "earlier"}


def hold_open(monkeypatch, winerror, times):
    """Refuse so many renames as Windows does while a file is open."""
    refusals, real_replace = iter(range(times)), Path.replace

    def replace(self, target):
        if next(refusals, None) is None:
            return real_replace(self, target)
        error = PermissionError(errno.EACCES, "Refused")
        error.winerror = winerror
        raise error

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr("streetphys_core.atomic._WAITS_S", (0, 0, 0))


def test_a_save_outlasts_a_brief_reader_on_windows(tmp_path, monkeypatch):
    hold_open(monkeypatch, 5, times=2)
    write_table(TABLE, tmp_path / "a.csv")
    assert held(tmp_path) == {"a.csv": "a\n1\n"}


@pytest.mark.parametrize(
    ("winerror", "cause"), [(5, "is open in another program"), (32, "has the file open")]
)
def test_a_file_that_stays_open_on_windows_is_called_so(tmp_path, workspace, monkeypatch, winerror, cause):
    (tmp_path / "a.csv").write_text("earlier")
    hold_open(monkeypatch, winerror, times=100)
    for save in (lambda: write_table(TABLE, tmp_path / "a.csv"), lambda: workspace.save(Settings())):
        with pytest.raises(WorkspaceError, match=cause) as refusal:
            save()
        assert "some space" not in str(refusal.value)
    assert (tmp_path / "a.csv").read_text() == "earlier"
