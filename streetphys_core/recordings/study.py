"""Many walks, read together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.tracks import read_tracks
from streetphys_core.recordings.track import walk_from_track


def read_walks(paths: Sequence[Path], **reading: Any) -> list[pd.DataFrame]:
    """Every walk in these files and folders, with the options of `read_tracks`."""
    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    return [walk_from_track(track) for file in dict.fromkeys(files) for track in read_tracks(file, **reading)]


def _tables_in(folder: Path) -> list[Path]:
    """Hidden files and the lock files of spreadsheets are left out."""
    found = [p for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~"]
    if not found:
        raise InputError(f"{folder} holds no walk table. Give CSV, Parquet or xlsx files.")
    return sorted(found)
