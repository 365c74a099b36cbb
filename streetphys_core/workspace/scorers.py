"""Perception scorers that the user has trained."""

from pathlib import Path

from streetphys_core.perception.scorer import Scorer, save_scorer
from streetphys_core.workspace.store import Named, Workspace, clean_name


class SavedScorer(Named):
    """Its card and weights lie in the folder `model` beside it."""


def list_scorers(workspace: Workspace) -> list[SavedScorer]:
    return workspace.load_all("scorers/*/scorer.json", SavedScorer)[0]


def scorer_folder(workspace: Workspace, scorer_id: str) -> Path:
    return workspace.root / "scorers" / scorer_id / "model"


def add_scorer(workspace: Workspace, name: str, scorer: Scorer) -> SavedScorer:
    saved = SavedScorer(name=clean_name(name))
    folder = scorer_folder(workspace, saved.id)
    with workspace.adding(folder.parent):
        save_scorer(scorer, folder)
        return workspace.save_listed(folder.with_name("scorer.json"), saved)
