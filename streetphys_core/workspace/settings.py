"""Choices that the dashboard remembers."""

from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.workspace.store import Document, Workspace


class Settings(Document):
    online_basemap: bool = False
    route: str | None = None
    model: str | None = None
    risk: RiskRule = USUAL_RULE


def load_settings(workspace: Workspace) -> Settings:
    return workspace.load_or_new(workspace.root / "settings.json", Settings)


def remember(workspace: Workspace, **choices: object) -> Settings:
    """Store these choices and keep the others."""
    with workspace.writing():
        return workspace.save(workspace.root / "settings.json", load_settings(workspace).changed(**choices))
