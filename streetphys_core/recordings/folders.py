"""A study's manifest, drafted from its folders: each folder of device files is one walk."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.readers.columns import listing
from streetphys_core.readers.files import is_hidden, suffix_of
from streetphys_core.readers.sensors.device_file import AUDIO
from streetphys_core.readers.sensors.read import DEVICE_SUFFIXES, read_device
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.recordings.process import kinds_in


@dataclass(frozen=True)
class Draft:
    row: dict[str, str]
    left_out: tuple[str, ...] = ()
    """Files that might have been recordings."""
    problems: tuple[str, ...] = ()


def walk_folders(study: Path, *, skip: Path) -> dict[Path, list[Path]]:
    """The folders below a study's, each with its files of a format that devices write."""
    found = defaultdict(list)
    for path in sorted(study.rglob("*")):
        parts = path.relative_to(study).parts
        ours = path.resolve().is_relative_to(skip.resolve())
        if (
            len(parts) > 1
            and suffix_of(path) in DEVICE_SUFFIXES
            and not ours
            and not any(map(is_hidden, parts))
        ):
            found[path.parent].append(path)
    return found


def draft_row(study: Path, paths: list[Path], reading: dict[str, Any]) -> Draft:
    """The first folder names the walker, and any below it the route. Nothing is chosen among rivals."""
    walker, *route = paths[0].parent.relative_to(study).parts
    offers, left_out, problems = defaultdict[str, list[Path]](list), [], []
    for path in paths:
        kinds: list[str] = []
        try:
            device = read_device(path, **reading)
        except InputError as error:
            # Any note or spreadsheet is an unreadable table, but other formats are surely recordings.
            if isinstance(error, OptionNeeded) or suffix_of(path) not in TABLE_SUFFIXES:
                problems.append(str(error))
        else:
            kinds += kinds_in(device) if device.format != AUDIO else []  # Audio needs a calibration.
            if device.track and device.track.located:
                kinds.append("spare track" if device.levels else "track")
        left_out += [] if kinds else [path.name]
        for kind in kinds:
            offers[kind].append(path)
    if spare := offers.pop("spare track", None):
        offers.setdefault("track", spare)
    row = {"walker": walker} | ({"route": " ".join(route)} if route else {})
    for kind, rivals in offers.items():
        if len(rivals) == 1:
            row[kind] = rivals[0].relative_to(study).as_posix()
        else:
            problems.append(
                f"Several files could be its {kind}: {listing(path.name for path in rivals)}. "
                "Give each walk a folder of its own, or name the file in a manifest."
            )
    return Draft(row, tuple(left_out), tuple(problems))
