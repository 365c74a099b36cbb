"""Results as they arrive, kept in SQLite so that a job can stop at any moment and go on later."""

import hashlib
import json
import math
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streetphys_core.errors import WorkspaceError

Rows = list[dict[str, Any]]

FORMAT = 1

_TABLES = f"""
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS models (id INTEGER PRIMARY KEY, label TEXT, probe TEXT);
    CREATE TABLE IF NOT EXISTS results (model INTEGER, key INTEGER, rows TEXT, PRIMARY KEY (model, key));
    PRAGMA user_version = {FORMAT};
"""
_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Journal:
    """One model's results. Those of any other model in the file are left alone and never read."""

    database: sqlite3.Connection
    model: int

    def get(self, key: int) -> Rows:
        """Empty for an image that has not been scored."""
        query = "SELECT rows FROM results WHERE model = ? AND key = ?"
        found = self.database.execute(query, (self.model, key)).fetchone()
        return json.loads(found[0]) if found else []

    def add(self, key: int, rows: Rows) -> None:
        self.database.execute("REPLACE INTO results VALUES (?, ?, ?)", (self.model, key, json.dumps(rows)))


def key_of(identity: str) -> int:
    """64 bits, so that the keys of a whole city fit in a few megabytes."""
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=8).digest(), signed=True)


@contextmanager
def open_journal(path: Path | None, label: str, probe: Mapping[str, float]) -> Iterator[Journal]:
    """The journal at `path`, or one in memory, for the model that gives the values `probe` on a set image.

    Telling models by what they do catches a change of weights, settings or code under the same name.
    """
    if path:
        with suppress(OSError):  # Connecting then fails, and says so.
            path.parent.mkdir(parents=True, exist_ok=True)
    empty = False
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=0, isolation_level=None)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise WorkspaceError(f"{path} was saved by a newer StreetPhys. Update, or delete that file.")
            database.executescript(_TABLES)
            known = database.execute("SELECT id, probe FROM models WHERE label = ?", (label,)).fetchall()
            same = [model for model, values in known if _alike(json.loads(values), probe)]
            insert = "INSERT INTO models (label, probe) VALUES (?, ?)"
            model = same[0] if same else database.execute(insert, (label, json.dumps(probe))).lastrowid
            try:
                yield Journal(database, model or 0)
            finally:
                empty = not database.execute("SELECT 1 FROM results LIMIT 1").fetchone()
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise WorkspaceError(
                f"Another job is using {path}. Wait for it, or choose another output."
            ) from error
        raise WorkspaceError(
            f"Progress cannot be kept in {path} ({error}). Free some space or save elsewhere; "
            "if that file is damaged, delete it."
        ) from error
    finally:
        if path and empty:
            path.unlink()


def _alike(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    return list(one) == list(other) and all(
        abs(one[name] - value) < _ROUNDING or (math.isnan(value) and math.isnan(one[name]))
        for name, value in other.items()
    )
