"""The user's catalogue of measures, which all routes share."""

from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.workspace.store import Document, Workspace


class SavedCatalogue(Document):
    catalogue: Catalogue = DEFAULT_CATALOGUE


def load_catalogue(workspace: Workspace) -> SavedCatalogue:
    """The placeholders, until the user has saved measures of their own."""
    return workspace.load_or_new(workspace.root / "catalogue.json", SavedCatalogue)


def save_catalogue(workspace: Workspace, opened: SavedCatalogue, catalogue: Catalogue) -> SavedCatalogue:
    return workspace.save(workspace.root / "catalogue.json", opened.changed(catalogue=catalogue))
