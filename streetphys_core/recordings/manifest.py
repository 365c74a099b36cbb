"""A study's folder and its manifest: one row for each walk, processed in parallel."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from os.path import normpath
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from streetphys_core.atomic import discard, saving, together
from streetphys_core.errors import InputError, OptionNeeded, StreetPhysError
from streetphys_core.names import file_stem
from streetphys_core.readers.cells import Column, listing, name_key
from streetphys_core.readers.files import is_hidden, stem_of, suffix_of
from streetphys_core.readers.sensors.log import AUDIO, DeviceFile
from streetphys_core.readers.sensors.read import DEVICE_SUFFIXES, read_device
from streetphys_core.readers.table import TABLE_SUFFIXES, read_table
from streetphys_core.recordings.build import with_exposure_from
from streetphys_core.recordings.field_walk import OPTIONS, stream_files, streams_beside, synchronise
from streetphys_core.recordings.process import KINDS, kinds_in
from streetphys_core.recordings.track import read_walk
from streetphys_core.walk import LABELS, observed_columns
from streetphys_core.writers import write_table

REPORT = "_report.csv"

_STREAM_WORDS = {
    *("rr", "rri", "ibi", "hr", "hrv", "heart", "beats", "polar", "ecg", "ekg", "eeg"),
    *("sound", "noise", "meter", "slm", "spl", "laeq", "leq", "db", "gps", "track", "lat", "latitude"),
}
_NOTE_WORDS = {"note", "notes", "readme", "consent", "questionnaire", "survey"}
_HEAD_BYTES = 4096

DRAFT = "_manifest.csv"
ONLY_A_TRACK = "This walk has only a track. Add what was recorded along it."

_COLUMNS = (
    Column("walker", ("participant", "subject"), "text", required=True),
    Column("track", ("gps", "gpx"), "text", required=True),
    *(Column(name, (), "text") for name in ("route", "timezone", "log", *KINDS)),
    *(Column(f"{kind}_{option}", (), "text") for kind in KINDS for option in OPTIONS),
)


@dataclass(frozen=True)
class Draft:
    row: dict[str, str]
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each file that might have been a recording was not used."""
    problems: tuple[str, ...] = ()


def process_study(
    study: Path,
    output: Path,
    *,
    osm: Path | None = None,
    timezone: str | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    **reading: Any,
) -> pd.DataFrame:
    """Write a walk table for each row of a manifest, and return the report that is written beside them.

    `study` is the manifest or its folder. Without a manifest, one is drafted from the folders and written as
    DRAFT. A row that fails has its `problem` in the report; the rest go on. The result takes the place of an
    earlier one whole, or not at all.
    """
    manifest, folder = (_manifest_in(study), study) if study.is_dir() else (study, study.parent)
    if output.resolve() == folder.resolve():
        raise InputError(
            f"{output} is the study's own folder, whose files could be overwritten. Choose another."
        )
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(1) if jobs == 1 else ProcessPoolExecutor(jobs, get_context("spawn")) as pool,
    ):
        made = Path(scratch)
        if manifest:
            drafts = list(map(Draft, read_manifest(manifest)))
        else:
            drafts = _drafted(folder, output, pool, reading)
            write_table(pd.DataFrame(draft.row for draft in drafts), made / DRAFT)
        futures = [
            pool.submit(
                _process,
                {"timezone": timezone or ""} | draft.row,
                folder,
                made / _file_name(number, draft.row),
                osm,
                reading,
            )
            for number, draft in enumerate(drafts)
        ]
        for done, _ in enumerate(as_completed(futures), 1):
            progress(done, len(futures))
        report = pd.DataFrame(map(_reported, drafts, futures))
        report = report.reindex(columns=[*report.columns.drop("problem"), "problem"])
        write_table(report, made / REPORT)
        _take_over(made, output, report)
    return report


def is_meant_as_recording(path: Path) -> bool:
    """Whether a file that gave no stream is a broken recording, as against a note or a form."""
    if suffix_of(path) not in TABLE_SUFFIXES:
        return suffix_of(path) in DEVICE_SUFFIXES
    if (named := _words(stem_of(path))) & (_STREAM_WORDS | _NOTE_WORDS):
        return not named & _NOTE_WORDS
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").decode(errors="replace")
    except OSError:
        return True
    if suffix_of(path) != ".txt" and _words(head.partition("\n")[0]) & _STREAM_WORDS:
        return True
    # A note is mostly letters. A recording is numbers, or once it is broken, nothing or noise.
    mostly_letters = 2 * sum(map(str.isalpha, head)) > len("".join(head.split()))
    return not mostly_letters and not head.startswith("PK")


def check_channels(device: DeviceFile) -> None:
    """Refuse signals that no name tells us what to make of."""
    if device.channels and not kinds_in(device) and not device.track and device.format != AUDIO:
        names = listing(channel.name for channel in device.channels)
        raise InputError(f"No channel of {device.name} is named as an ECG or EEG: {names}.")


def read_manifest(path: Path) -> list[dict[str, str]]:
    """The filled cells of each row, under our names."""
    table = read_table(path, wanted=_COLUMNS)
    for name in table.columns.difference([column.name for column in _COLUMNS]):
        if name_key(name).startswith(tuple(map(name_key, KINDS))):
            raise InputError(
                f"{path.name} has a column {name}, which is no option. "
                f"Use a stream's name and one of {', '.join(OPTIONS)}."
            )
    return [{name: str(cell) for name, cell in row.dropna().items()} for _, row in table.iterrows()]


def _manifest_in(folder: Path) -> Path | None:
    named = (path for path in sorted(folder.iterdir()) if path.stem.casefold() == "manifest")
    return next((path for path in named if path.suffix.lower() in TABLE_SUFFIXES), None)


def _drafted(folder: Path, output: Path, pool: Executor, reading: dict[str, Any]) -> list[Draft]:
    found = _walk_folders(folder, skip=output)
    if not any(found.values()):
        raise InputError(
            f"{folder.resolve().name} has no manifest.csv and no folders of device files. Put each walker's "
            "files in a folder, or add a manifest with the columns walker and track, and one per stream."
        )
    drafts = pool.map(partial(_draft_row, folder, reading=reading), found, found.values())
    return _walks_among(_by_device(dict(zip(found, drafts, strict=True))))


def _walk_folders(study: Path, *, skip: Path) -> dict[Path, list[Path]]:
    """Every folder below a study's, with its files of a format that devices write.

    Hidden folders, `skip` and the results of earlier runs are passed over.
    """
    results = [skip.resolve(), *(report.parent.resolve() for report in study.glob(f"*/**/{REPORT}"))]
    found: dict[Path, list[Path]] = {}
    for path in sorted(study.rglob("*")):
        if any(map(is_hidden, path.relative_to(study).parts)) or any(
            map(path.resolve().is_relative_to, results)
        ):
            continue
        if path.is_dir():
            found[path] = []
        elif path.parent in found and suffix_of(path) in DEVICE_SUFFIXES:
            found[path.parent].append(path)
    # A folder that only leads to results is no walker's.
    return {
        folder: files
        for folder, files in found.items()
        if files or not any(result.is_relative_to(folder.resolve()) for result in results)
    }


def _draft_row(study: Path, folder: Path, paths: list[Path], reading: dict[str, Any]) -> Draft:
    """The first folder names the walker, and any below it the route. Nothing is chosen among rivals."""
    walker, *route = folder.relative_to(study).parts
    offers, left_out, problems = defaultdict[str, list[Path]](list), {}, []
    for path in paths:
        try:
            device = read_device(path, **reading)
            check_channels(device)
        except InputError as error:
            left_out[path.name] = str(error)
            if isinstance(error, OptionNeeded) or is_meant_as_recording(path):
                problems.append(str(error))
            continue
        kinds: list[str] = [] if device.format == AUDIO else [*kinds_in(device)]
        if device.track and device.track.located:
            kinds.append("spare track" if device.levels else "track")
        if not kinds:
            why = (
                "is audio, which needs a calibration"
                if device.format == AUDIO
                else "holds no stream or track"
            )
            left_out[path.name] = f"{path.name} {why}. To use it, name it in a manifest."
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
    return Draft(row, left_out, tuple(problems))


def _by_device(drafts: dict[Path, Draft]) -> dict[Path, Draft]:
    """The drafts, with a folder's subfolders joined to it where they hold one walk's devices, not routes."""
    drafts = dict(drafts)
    for folder in sorted(drafts, key=lambda folder: -len(folder.parts)):
        parts = [path for path in drafts if path.is_relative_to(folder)]
        if len(parts) > 1 and (files := _one_walk([drafts[path].row for path in parts])):
            labels = {name: label for name, label in drafts[folder].row.items() if name in LABELS}
            joined = [drafts.pop(path) if path != folder else drafts[path] for path in parts]
            left_out = {name: why for draft in joined for name, why in draft.left_out.items()}
            problems = tuple(problem for draft in joined for problem in draft.problems)
            drafts[folder] = Draft(labels | files, left_out, problems)
    return drafts


def _one_walk(rows: list[dict[str, str]]) -> dict[str, str]:
    """The files of several folders if they make one walk: one track, and no kind of recording twice."""
    held = [files for row in rows if (files := {kind: row[kind] for kind in row if kind not in LABELS})]
    tracked = [files for files in held if "track" in files]
    if len(tracked) == 2 and all(len(set(files.values())) == 1 for files in tracked):
        # A phone's sound meter brings a track of its own, which yields to the GPS's.
        tracked = [files for files in tracked if "sound" not in files]
    if len(held) < 2 or len(tracked) != 1:
        return {}
    track = tracked[0]["track"]
    others = [
        (kind, path) for files in held for kind, path in files.items() if kind != "track" and path != track
    ]
    return dict(others) | {"track": track} if len(dict(others)) == len(others) else {}


def _walks_among(drafts: dict[Path, Draft]) -> list[Draft]:
    """The folders that are walks: those with recordings, empty ones, and at least one of each walker."""
    walks = {
        folder
        for folder, draft in drafts.items()
        if draft.problems
        or draft.row.keys() - set(LABELS)
        or all(is_hidden(p.name) for p in folder.iterdir())
    }
    walkers = {drafts[folder].row["walker"] for folder in walks}
    return [
        draft
        for folder, draft in drafts.items()
        if folder in walks or ("route" not in draft.row and draft.row["walker"] not in walkers)
    ]


def _process(
    row: dict[str, str], folder: Path, target: Path, osm: Path | None, reading: dict[str, Any]
) -> dict[str, object]:
    paths = {name: _below(folder, row[name]) for name in ("track", "log", *KINDS) if name in row}
    if missing := [name for name in ("walker", "track") if name not in row]:
        raise InputError(
            f"This walk has no {missing[0]}. Add it to its folder, or to its row of the manifest."
        )
    given = {kind: paths[kind] for kind in KINDS if kind in paths}
    options: dict[str, dict[str, str]] = {
        option: {kind: row[f"{kind}_{option}"] for kind in KINDS if f"{kind}_{option}" in row}
        for option in OPTIONS
    }
    files = stream_files(given | streams_beside(paths["track"], list(given)), options)
    timezone = row["timezone"] or None
    notes: list[str] = []
    try:
        walk = read_walk(paths["track"], timezone=timezone, note=notes.append, **reading)
        walk, shares = synchronise(walk, files, timezone=timezone, log=paths.get("log"), **reading)
    except OptionNeeded as need:
        kind, _, likely = need.likely.rpartition("=")
        if not (kind or need.option == "timezone"):
            raise
        column = f"{kind}_{need.option}" if kind else need.option
        example = f", such as '{likely}'" if likely not in ("", "VALUE") else ""
        raise InputError(f"{need} In a manifest, that goes in the column {column}{example}.") from need
    write_table(
        with_exposure_from(walk, osm).assign(**{name: row[name] for name in LABELS if name in row}), target
    )
    usable = {
        f"{file.kind}_usable": round(share, 3)
        for file, share in zip(files, shares["usable_share"], strict=True)
    }
    unusable = [f"{name} is unusable." for name in shares.loc[shares["usable_share"] == 0, "stream"]]
    if not files and not observed_columns(walk):
        unusable.append(ONLY_A_TRACK)
    mended = {"mended": " ".join(notes)} if notes else {}
    return {
        "file": target.name,
        "seconds": len(walk),
        **usable,
        **mended,
        "problem": " ".join(unusable) or None,
    }


def _below(folder: Path, name: str) -> Path:
    """A manifest may come from someone else, so it names only files of its own study."""
    path = Path(normpath(folder.absolute() / PureWindowsPath(name).as_posix()))
    if not path.is_relative_to(normpath(folder.absolute())):
        raise InputError(f"{name} lies outside the manifest's folder. Move the manifest above all its files.")
    return path


def _file_name(number: int, row: dict[str, str]) -> str:
    words = file_stem(" ".join(row.get(label, "") for label in LABELS))[:80]
    return f"{number + 1:03d}-{words}.csv"


def _reported(draft: Draft, outcome: Future[dict[str, object]]) -> dict[str, object]:
    error = outcome.exception()
    found = {} if error else outcome.result()
    failure = error if error is None or isinstance(error, StreetPhysError) else f"Failed: {error!r}"
    problems = filter(None, [*draft.problems, failure, found.get("problem")])
    left_out = {"left_out": ", ".join(draft.left_out), "left_out_because": " ".join(draft.left_out.values())}
    return {
        **{label: draft.row.get(label) for label in LABELS},
        **found,
        **(left_out if draft.left_out else {}),
        "problem": " ".join(map(str, problems)) or None,
    }


def _take_over(made: Path, output: Path, report: pd.DataFrame) -> None:
    """Move a result in. The walks of an earlier one go, or they would be counted beside the new ones."""
    earlier = read_table(output / REPORT) if (output / REPORT).is_file() else pd.DataFrame()
    if "file" in earlier and "file" not in report:
        raise InputError(
            f"No walk could be put together, so the earlier result in {output} is kept. "
            f"{report['walker'].iloc[0]}: {report['problem'].iloc[0]}"
        )
    with together():
        for name in earlier["file"].dropna() if "file" in earlier else ():
            discard(output / Path(str(name)).name)
        for file in sorted(made.iterdir()):
            with saving(output / file.name) as scratch:
                scratch.write_bytes(file.read_bytes())


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))
