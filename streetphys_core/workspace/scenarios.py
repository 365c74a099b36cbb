"""Named scenarios, kept with their route. Stretches are measured along the outbound walk."""

from pathlib import Path

from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.workspace.routes import SavedRoute, route_folder
from streetphys_core.workspace.store import Named, Workspace, clean_name, free_name


class SavedScenario(Named):
    scenario: Scenario


def list_scenarios(workspace: Workspace, route: SavedRoute) -> tuple[list[SavedScenario], list[str]]:
    """The route's scenarios, and a message for each one that cannot be opened."""
    return workspace.load_all(f"routes/{route.id}/scenarios/*.json", SavedScenario)


def save_scenario(
    workspace: Workspace,
    route: SavedRoute,
    name: str,
    scenario: Scenario,
    *,
    opened: SavedScenario | None = None,
) -> SavedScenario:
    """Update the scenario that was `opened` if the name is still its own; otherwise save a new one."""
    name = clean_name(name)
    with workspace.writing():
        if not route_folder(workspace, route).is_dir():
            raise WorkspaceError("This route was deleted in another tab. Add it again to save scenarios.")
        if opened is not None and opened.name == name:
            document = opened.changed(scenario=scenario)
        elif any(other.name == name for other in list_scenarios(workspace, route)[0]):
            raise InputError(f"This route already has a scenario called {name}. Choose another name.")
        else:
            document = SavedScenario(name=name, scenario=scenario)
        return workspace.save(_path(workspace, route, document), document)


def save_as_new(workspace: Workspace, route: SavedRoute, name: str, scenario: Scenario) -> SavedScenario:
    """Save under this name, or a numbered one if it is taken; an identical scenario is not saved twice."""
    with workspace.writing():
        saved = list_scenarios(workspace, route)[0]
        same = next((one for one in saved if one.scenario == scenario), None)
        return same or save_scenario(workspace, route, free_name(name, {one.name for one in saved}), scenario)


def delete_scenario(workspace: Workspace, route: SavedRoute, scenario: SavedScenario) -> None:
    workspace.delete(_path(workspace, route, scenario))


def _path(workspace: Workspace, route: SavedRoute, scenario: SavedScenario) -> Path:
    return route_folder(workspace, route) / "scenarios" / f"{scenario.id}.json"
