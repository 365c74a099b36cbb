"""Scenarios that are not saved yet, kept so that a reload or a restart does not lose them.

Each tab writes a file of its own, so no tab overwrites another's. A tab that goes on with an earlier draft
removes that one's file, unless its tab has changed it meanwhile.
"""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, Field

from streetphys_core.errors import WorkspaceError
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.workspace.routes import SavedRoute, route_folder
from streetphys_core.workspace.scenarios import SavedScenario
from streetphys_core.workspace.store import Named, Workspace, new_id


class SavedDraft(Named):
    """`scenario` lies along the outbound walk. `opened` is the saved scenario that it began as."""

    name: str = "Unsaved draft"
    scenario: Scenario
    opened: SavedScenario | None = None
    active: int = 0
    kept_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))


def list_drafts(workspace: Workspace, route: SavedRoute) -> tuple[list[SavedDraft], list[str]]:
    """The route's drafts, the newest first, and a message for each one that cannot be opened."""
    drafts, problems = workspace.load_all(f"routes/{route.id}/drafts/*.json", SavedDraft)
    return sorted(drafts, key=lambda draft: draft.kept_at, reverse=True), problems


@dataclass
class DraftFile:
    """Where one tab keeps its draft for a route."""

    workspace: Workspace
    route: SavedRoute
    id: str = field(default_factory=new_id)

    def keep(self, draft: SavedDraft | None, *, replacing: SavedDraft | None = None) -> None:
        """Write the draft, or with None remove it. Then remove the earlier draft that it continues."""
        workspace = self.workspace
        with workspace.writing():
            if draft is None:
                workspace.delete(self._path(self.id))
            elif route_folder(workspace, self.route).is_dir():
                own = self._stored(self.id)
                workspace.save(
                    self._path(self.id), draft.changed(id=self.id, revision=own.revision if own else 0)
                )
            else:
                raise WorkspaceError("This route was deleted in another tab, so the draft cannot be kept.")
            if replacing is not None and self._stored(replacing.id) == replacing:
                workspace.delete(self._path(replacing.id))

    def _stored(self, id: str) -> SavedDraft | None:
        return self.workspace.load(self._path(id), SavedDraft) if self._path(id).exists() else None

    def _path(self, id: str) -> Path:
        return route_folder(self.workspace, self.route) / "drafts" / f"{id}.json"
