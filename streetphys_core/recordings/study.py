"""Many walks, read together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from streetphys_core.analysis.effort import with_effort
from streetphys_core.errors import InputError
from streetphys_core.readers.columns import name_key
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.tracks import read_tracks
from streetphys_core.readers.walk_values import VALUE_COLUMNS
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.walk import EFFORT, has_values, label_of, usual_factors


def column_called(name: str) -> str:
    """What the reader calls a column: HR becomes heart_rate, and a name of the user's own stays."""
    return next((column.name for column in VALUE_COLUMNS if name_key(name) in column.keys), name)


def read_walks(paths: Sequence[Path], *, names: Sequence[str] = (), **reading: Any) -> list[pd.DataFrame]:
    """Every walk in these files and folders, with the options of `read_tracks` and `spelled_alike`."""
    return spelled_alike([walk for _, walk in walks_by_file(paths, **reading)], names)


def walks_by_file(paths: Sequence[Path], **reading: Any) -> list[tuple[Path, pd.DataFrame]]:
    """Each walk with its file, in the order in which tables and cards number them."""
    files = [file for path in paths for file in (_tables_in(path) if path.is_dir() else [path])]
    return [
        (file, walk_from_track(track))
        for file in dict.fromkeys(files)
        for track in read_tracks(file, **reading)
    ]


def by_route(walks: Sequence[pd.DataFrame]) -> dict[str, list[pd.DataFrame]]:
    """The walks under each `route` label; those with none are under ""."""
    routes: dict[str, list[pd.DataFrame]] = {}
    for walk in walks:
        routes.setdefault(label_of(walk, "route"), []).append(walk)
    return routes


def with_effort_inputs(
    walks: Sequence[pd.DataFrame], inputs: Sequence[str], *, add: bool
) -> tuple[list[pd.DataFrame], list[str]]:
    """The walks with speed and slope if `inputs` names them. `add` joins them to the (usual) inputs."""
    if not (add or set(EFFORT) & set(inputs)):
        return list(walks), list(inputs)
    walks = list(map(with_effort, walks))
    found = [name for name in EFFORT if add and all(has_values(walk, name) for walk in walks)]
    if add and not found:
        raise InputError(
            "Speed and slope come from positions, and not all these walks have them. Drop --effort."
        )
    return walks, list(dict.fromkeys([*(inputs or usual_factors(walks)), *found]))


def spelled_alike(walks: Sequence[pd.DataFrame], names: Sequence[str] = ()) -> list[pd.DataFrame]:
    """The walks with each column in one letter case: as in `names`, or else as in the first walk with it."""
    spelling: dict[str, str] = {}
    for name in (*names, *(column for walk in walks for column in walk)):
        spelling.setdefault(name.casefold(), name)
    return [
        walk.rename(columns={old: new for old in walk if (new := spelling[old.casefold()]) not in walk})
        for walk in walks
    ]


def _tables_in(folder: Path) -> list[Path]:
    """Hidden files, the lock files of spreadsheets and a study's _report.csv are left out."""
    found = [p for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~_"]
    if not found:
        raise InputError(f"{folder} holds no walk table. Give CSV, Parquet or xlsx files.")
    return sorted(found)
