"""The table of scores, built and saved a part at a time."""

import codecs
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from numpy.typing import NDArray

from streetphys_core.atomic import replacing
from streetphys_core.errors import WorkspaceError
from streetphys_core.perception.journal import Journal
from streetphys_core.perception.sources import Source
from streetphys_core.writers import table_bytes, write_table

PLACE_COLUMNS = ("t", "time", "lat", "lon", "heading", "view")
PART_IMAGES = 5_000


def result_parts(
    source: Source, keys: NDArray[np.int64], journal: Journal, *, values: Sequence[str], label: str
) -> Iterator[pd.DataFrame]:
    """The rows of every image that has been scored, in input order."""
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
        yield pd.concat([part, scores, pd.Series(label, part.index, name="model_label")], axis=1)


def printable(text: str) -> str:
    """Without the bytes of a file's name that are not UTF-8, which no table can hold."""
    return text.encode(errors="replace").decode()


def write_parts(parts: Iterable[pd.DataFrame], path: Path, *, ascii_only: bool) -> None:
    """What `write_table` saves. CSV and Parquet are never held whole."""
    try:
        _write_parts(parts, path, ascii_only)
    except OSError as error:
        raise WorkspaceError(
            f"{path.name} could not be saved ({error.strerror or error}). The scores are kept: "
            "free some space or close the file, and run the same job again."
        ) from error


def _write_parts(parts: Iterable[pd.DataFrame], path: Path, ascii_only: bool) -> None:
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
