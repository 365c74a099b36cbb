"""Studies: named sets of recorded walks."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import InputError
from streetphys_core.recordings.align import Placed
from streetphys_core.recordings.measures import ViewStream
from streetphys_core.walk import has_values
from streetphys_core.workspace.routes import SavedRoute, add_route, route_holding, save_route
from streetphys_core.workspace.store import Id, Named, Workspace, clean_name, new_id
from streetphys_core.workspace.transitions import edits_path


class SavedStudy(Named):
    walks: tuple[Id, ...] = ()
    """The ids of its walk tables. One that is not listed here was never wholly added."""


def list_studies(workspace: Workspace) -> tuple[list[SavedStudy], list[str]]:
    """The saved studies, and a message for each one that cannot be opened."""
    return workspace.load_all("studies/*/study.json", SavedStudy)


def add_walks(workspace: Workspace, name: str, walks: Sequence[pd.DataFrame]) -> SavedStudy:
    """Add walks to the study of this name, which is made if need be. One that it already has is skipped."""
    name = clean_name(name)
    with workspace.writing():
        study = next((s for s in list_studies(workspace)[0] if s.name == name), None) or SavedStudy(name=name)
        folder, ids = _folder(workspace, study), list(study.walks)
        stored = {(folder / f"{id}.parquet").read_bytes() for id in ids}
        with workspace.adding(folder):
            for content in dict.fromkeys(walk.to_parquet() for walk in walks):
                if content not in stored:
                    ids.append(new_id())
                    write_bytes(folder / f"{ids[-1]}.parquet", content)
            return workspace.save(folder / "study.json", study.changed(walks=tuple(ids)))


def remove_walks(workspace: Workspace, study: SavedStudy, walk_ids: Sequence[str]) -> SavedStudy:
    """Take walks out of a study, with the transitions that were edited on them."""
    folder, leaving = _folder(workspace, study), set(walk_ids) & set(study.walks)
    with workspace.writing():
        kept = tuple(id for id in study.walks if id not in leaving)
        study = workspace.save(folder / "study.json", study.changed(walks=kept))
        for id in leaving:
            workspace.delete(folder / f"{id}.parquet")
            workspace.delete(edits_path(workspace, study.id, id))
    return study


def save_recorded_walk(
    workspace: Workspace,
    walk: pd.DataFrame,
    *,
    study: str,
    walker: str,
    route: str,
    placed: Sequence[Placed] = (),
) -> SavedRoute | None:
    """Label a walk and add it to a study. If it has positions, it becomes a route to predict along too."""
    if not (walker.strip() and route.strip()):
        raise InputError("Give the walker and the route a label each. Splits and mean maps go by them.")
    labelled = walk.assign(walker=clean_name(walker), route=clean_name(route))
    add_walks(workspace, study, [labelled])
    if not has_values(walk, "lat"):
        return None
    saved = route_holding(workspace, labelled) or add_route(workspace, f"{route}, {walker}", labelled)
    for one in placed:
        if isinstance(one.stream, ViewStream):
            return save_route(workspace, saved.changed(album=one.stream.album, album_start_s=one.start_s))
    return saved


def study_walks(workspace: Workspace, study: SavedStudy) -> list[pd.DataFrame]:
    walks = []
    for id in study.walks:
        with workspace.opening(path := _folder(workspace, study) / f"{id}.parquet"):
            walks.append(pd.read_parquet(path))
    return walks


def delete_study(workspace: Workspace, study: SavedStudy) -> None:
    workspace.delete(_folder(workspace, study))


def _folder(workspace: Workspace, study: SavedStudy) -> Path:
    return workspace.root / "studies" / study.id
