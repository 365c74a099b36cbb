"""Many walks, read together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.readers.columns import name_key
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.tracks import read_tracks
from streetphys_core.readers.walk_values import VALUE_COLUMNS
from streetphys_core.recordings.track import walk_from_track


def column_called(name: str) -> str:
    """What the reader calls a column: HR becomes heart_rate, and a name of the user's own stays."""
    return next((column.name for column in VALUE_COLUMNS if name_key(name) in column.keys), name)


def read_walks(paths: Sequence[Path], *, names: Sequence[str] = (), **reading: Any) -> list[pd.DataFrame]:
    """Every walk in these files and folders, with the options of `read_tracks`.

    Columns of the user's own are spelled alike in all: as in `names`, or else as in the first walk with them.
    """
    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    walks = [
        walk_from_track(track) for file in dict.fromkeys(files) for track in read_tracks(file, **reading)
    ]
    spelling: dict[str, str] = {}
    for name in (*names, *(column for walk in walks for column in walk)):
        spelling.setdefault(name.casefold(), name)
    return [
        walk.rename(columns={old: new for old in walk if (new := spelling[old.casefold()]) not in walk})
        for walk in walks
    ]


def _tables_in(folder: Path) -> list[Path]:
    """Hidden files and the lock files of spreadsheets are left out."""
    found = [p for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~"]
    if not found:
        raise InputError(f"{folder} holds no walk table. Give CSV, Parquet or xlsx files.")
    return sorted(found)
