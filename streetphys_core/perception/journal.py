"""A scoring job's results, kept in SQLite as they arrive so that it can resume, and their table."""

import base64
import codecs
import hashlib
import json
import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from streetphys_core.atomic import replacing
from streetphys_core.errors import WorkspaceError
from streetphys_core.perception.scorer import PLACE_COLUMNS
from streetphys_core.perception.sources import Source
from streetphys_core.writers import table_bytes, write_table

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

PART_IMAGES = 5_000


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
            known = database.execute("SELECT id, probe FROM models").fetchall()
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


def key_of(identity: str) -> int:
    """64 bits, so that the keys of a whole city fit in a few megabytes."""
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=8).digest(), signed=True)


def packed(embedding: NDArray[np.float32]) -> str:
    return base64.b64encode(embedding.astype("<f2").tobytes()).decode()


def result_parts(
    source: Source, keys: NDArray[np.int64], journal: Journal, *, values: Sequence[str], label: str
) -> Iterator[tuple[pd.DataFrame, NDArray[np.float16]]]:
    """The rows of every image that has been scored, in input order, with their embeddings if any."""
    for start in range(0, len(source), PART_IMAGES):
        numbers = range(start, min(start + PART_IMAGES, len(source)))
        rows = [row | {"number": number} for number in numbers for row in journal.get(int(keys[number]))]
        if not rows:
            continue
        numbered = [row["number"] for row in rows]
        own = pd.DataFrame(rows, columns=PLACE_COLUMNS, dtype=float)
        stated = source.places.reindex(index=numbered, columns=PLACE_COLUMNS).reset_index(drop=True)
        part = stated.astype(float).fillna(own)
        part["heading"] = (part["heading"] + part["view"].fillna(0)) % 360
        part["time"] = pd.to_datetime((part["time"] * 1000).round(), unit="ms", utc=True).dt.as_unit("us")
        part.insert(0, "file", [printable(source.name(number)) for number in numbered])
        scores = pd.DataFrame(np.array([row["values"] for row in rows], float), columns=values)
        embeddings = np.array(
            [np.frombuffer(base64.b64decode(str(row.get("embedding", ""))), "<f2") for row in rows]
        )
        yield pd.concat([part, scores, pd.Series(label, part.index, name="model_label")], axis=1), embeddings


def printable(text: str) -> str:
    """Without the bytes of a file's name that are not UTF-8, which no table can hold."""
    return text.encode(errors="replace").decode()


def write_parts(parts: Iterable[pd.DataFrame], path: Path, *, ascii_only: bool) -> None:
    """What `write_table` saves. CSV and Parquet are never held whole."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        tables = (pa.Table.from_pandas(part, preserve_index=False) for part in parts)
        first = next(tables)
        with replacing(path) as scratch, pyarrow.parquet.ParquetWriter(scratch, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
    elif suffix in (".csv", ".tsv"):
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.write(b"" if ascii_only else codecs.BOM_UTF8)
            for number, part in enumerate(parts):
                text = table_bytes(part, suffix).removeprefix(codecs.BOM_UTF8)
                file.write(text.partition(b"\r\n")[2] if number else text)
    else:
        write_table(pd.concat(parts), path)


def _alike(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    return list(one) == list(other) and all(
        abs(one[name] - value) < _ROUNDING or (math.isnan(value) and math.isnan(one[name]))
        for name, value in other.items()
    )
