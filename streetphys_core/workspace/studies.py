"""Studies: named sets of recorded walks, their edited transitions, and the job that reads them in."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from streetphys_core.analysis.routes import route_ids
from streetphys_core.atomic import write_bytes
from streetphys_core.errors import InputError
from streetphys_core.recordings.field_walk import Placed
from streetphys_core.recordings.manifest import DRAFT, process_study
from streetphys_core.recordings.process import ViewStream
from streetphys_core.recordings.track import read_walks
from streetphys_core.walk import FILE_NAME, any_simulated, has_values, label_of, value_columns, walker_name
from streetphys_core.workspace.jobs import Tell, list_jobs, run_job, start_job
from streetphys_core.workspace.kinds import Job, SavedRoute, SavedStudy, TransitionEdits
from streetphys_core.workspace.maps import map_path
from streetphys_core.workspace.routes import add_route, route_holding
from streetphys_core.workspace.store import (
    MAX_NAME_LENGTH,
    Workspace,
    clean_name,
    new_id,
)

INTAKE = "intake"


def add_walks(
    workspace: Workspace, name: str, walks: Sequence[pd.DataFrame], *, replace: bool = False
) -> SavedStudy:
    """Add walks to the study of this name, which is made if need be. One that it already has is skipped.

    With `replace`, each of the `repeated_walks` takes the place of its earlier version.
    """
    with workspace.writing():
        study = study_named(workspace, name)
        folder, stored, ids = workspace.folder(study), study_walks(workspace, study), list(study.walks)
        new = _not_yet_in(stored, walks)
        _check_alike(study, stored, new)
        earlier = _earlier_versions(stored, new, walks) if replace else {}
        with workspace.adding(folder):
            for number, walk in enumerate(new):
                write_bytes(folder / f"{(id := new_id())}.parquet", walk.to_parquet())
                if (place := earlier.get(number)) is None:
                    ids.append(id)
                    continue
                edits = workspace.path(TransitionEdits, study.id, ids[place])
                if edits.exists() and len(walk) == len(stored[place]):
                    write_bytes(workspace.path(TransitionEdits, study.id, id), edits.read_bytes())
                ids[place] = id
            saved = workspace.save(study.changed(walks=tuple(ids)))
        _delete_walks(workspace, study, set(study.walks) - set(ids))
        return saved


def save_edits(
    workspace: Workspace,
    study_id: str,
    walk_id: str,
    opened: TransitionEdits,
    marks: Mapping[int, str] | None,
) -> TransitionEdits:
    """Replace the edits that were `opened`. With no `marks`, the detected transitions return."""
    tidy = (
        None if marks is None else {t: " ".join(name.split())[:MAX_NAME_LENGTH] for t, name in marks.items()}
    )
    return workspace.save(opened.changed(marks=tidy), study_id, walk_id)


def repeated_walks(workspace: Workspace, name: str, walks: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    """Those of the walks whose walker and route the study of this name already has, with other values."""
    stored = study_walks(workspace, study_named(workspace, name))
    new = _not_yet_in(stored, walks)
    return [new[number] for number in sorted(_earlier_versions(stored, new, walks))]


def remove_walks(workspace: Workspace, study: SavedStudy, walk_ids: Sequence[str]) -> SavedStudy:
    """Take walks out of a study, with their edited transitions and their exclusions."""
    leaving = set(walk_ids) & set(study.walks)
    with workspace.writing():
        kept = tuple(id for id in study.walks if id not in leaving)
        numbers = [number for number, id in enumerate(study.walks, 1) if id in leaving]
        study = workspace.save(study.changed(walks=kept, exclusions=study.exclusions.without_walks(numbers)))
        _delete_walks(workspace, study, leaving)
    return study


def with_labels(walk: pd.DataFrame, *, walker: str, route: str) -> pd.DataFrame:
    if not (walker.strip() and route.strip()):
        raise InputError("Give the walker and the route a label each. Splits and mean maps go by them.")
    return walk.assign(walker=clean_name(walker), route=clean_name(route))


def save_recorded_walk(
    workspace: Workspace,
    walk: pd.DataFrame,
    *,
    study: str,
    placed: Sequence[Placed] = (),
    replace: bool = False,
) -> SavedRoute | None:
    """Add a labelled walk to a study. If it has positions, it becomes a route to predict along too."""
    add_walks(workspace, study, [walk], replace=replace)
    if not has_values(walk, "lat"):
        return None
    name = f"{label_of(walk, 'route')}, {label_of(walk, 'walker')}"
    saved = route_holding(workspace, walk) or add_route(workspace, name, walk)
    for one in placed:
        if isinstance(one.stream, ViewStream):
            return workspace.save(saved.changed(album=one.stream.album, album_start_s=one.start_s))
    return saved


def study_walks(workspace: Workspace, study: SavedStudy) -> list[pd.DataFrame]:
    walks = []
    for id in study.walks:
        with workspace.opening(path := workspace.folder(study) / f"{id}.parquet"):
            walks.append(pd.read_parquet(path))
    return walks


def start_intake(workspace: Workspace, folder: Path, *, timezone: str | None, map_id: str | None) -> Job:
    """Start `process_study` on a folder, in place of any earlier result."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist on this machine. Check the path.")
    for old in list_jobs(workspace, INTAKE):
        if old.state != "running":
            workspace.delete(old)
    arguments = {"folder": str(folder.resolve()), "timezone": timezone, "map": map_id}
    return start_job(workspace, Job(name=folder.resolve().name, kind=INTAKE, arguments=arguments), __name__)


def intake_checks(workspace: Workspace, job: Job) -> pd.DataFrame:
    """What `process_study` gave: a row for each walk, with its `file` unless it failed."""
    with workspace.opening(path := workspace.folder(job) / "report.parquet"):
        return pd.read_parquet(path)


def drafted_manifest(workspace: Workspace, job: Job) -> bytes | None:
    """Which file was taken for what, if the folder had no manifest of its own."""
    path = workspace.folder(job) / "walks" / DRAFT
    return path.read_bytes() if path.exists() else None


def intake_walks(workspace: Workspace, job: Job) -> list[pd.DataFrame]:
    """The walks that a finished job could put together."""
    folder = workspace.folder(job) / "walks"
    files = [folder / Path(name).name for name in intake_checks(workspace, job)["file"].dropna()]
    return read_walks(files)


def study_named(workspace: Workspace, name: str) -> SavedStudy:
    name = clean_name(name)
    return next((study for study in workspace.all(SavedStudy) if study.name == name), SavedStudy(name=name))


def _same(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    """A copy of a file under another name is still the same walk."""
    if len(one) != len(other):
        return False
    one, other = (walk.drop(columns=FILE_NAME, errors="ignore") for walk in (one, other))
    return bool(one.equals(other))


def _not_yet_in(stored: Sequence[pd.DataFrame], walks: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    known = list(stored)
    for walk in walks:
        if not any(_same(walk, other) for other in known):
            known.append(walk)
    return known[len(stored) :]


def _check_alike(study: SavedStudy, stored: Sequence[pd.DataFrame], new: Sequence[pd.DataFrame]) -> None:
    has, gets = ({any_simulated([walk], value_columns(walk)) for walk in walks} for walks in (stored, new))
    if has | gets == {True, False} and (True in gets or has == {True}):
        raise InputError(
            f"{study.name} would hold both simulated and recorded walks, and its statistics would mix them. "
            "Give the simulated ones a study of their own."
        )


def _earlier_versions(
    stored: Sequence[pd.DataFrame], new: Sequence[pd.DataFrame], given: Sequence[pd.DataFrame]
) -> dict[int, int]:
    """For new walks, the stored one of the same walker and route that is nearest in time. Each goes once."""
    pairs = [
        (number, place)
        for number, walk in enumerate(new)
        for place, old in enumerate(stored)
        if (walker := walker_name(walk).casefold()) and walker == walker_name(old).casefold()
        if not any(_same(old, again) for again in given)
    ]
    if not pairs:
        return {}
    routes = route_ids([*stored, *new])
    found: dict[int, int] = {}
    for apart_s, number, place in sorted((_apart_s(new[n], stored[p]), n, p) for n, p in pairs):
        labels = {label_of(walk, "route").casefold() for walk in (new[number], stored[place])}
        # The way back has its own label and its own time, on the same ground.
        same_outing = len(labels - {""}) < 2 or apart_s < len(stored[place]) / 2
        free = number not in found and place not in found.values()
        if free and same_outing and routes[place] == routes[len(stored) + number]:
            found[number] = place
    return found


def _apart_s(one: pd.DataFrame, other: pd.DataFrame) -> float:
    if not (has_values(one, "time") and has_values(other, "time")):
        return math.inf
    return float(abs(one["time"].min().timestamp() - other["time"].min().timestamp()))


def _delete_walks(workspace: Workspace, study: SavedStudy, ids: set[str]) -> None:
    for id in ids:
        workspace.remove(workspace.folder(study) / f"{id}.parquet")
        workspace.remove(workspace.path(TransitionEdits, study.id, id))


def _process(workspace: Workspace, job: Job, tell: Tell) -> None:
    given, home = job.arguments, workspace.folder(job)
    tell({"done": 0.0, "label": "Reading the files"})
    result = process_study(
        Path(given["folder"]),
        home / "walks",
        osm=map_path(workspace, given["map"]) if given["map"] else None,
        timezone=given["timezone"],
        progress=lambda done, total: tell({"done": done / total, "label": f"{done} of {total} walks"}),
    )
    result.assign(file=result.get("file")).to_parquet(home / "report.parquet")


if __name__ == "__main__":
    run_job(_process)
