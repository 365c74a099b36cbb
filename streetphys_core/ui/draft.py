"""The scenario that a tab is editing. It lives in the session until the user saves it."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
import streamlit as st

from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.ui.page import stopping
from streetphys_core.ui.street import Street
from streetphys_core.walk import Stretch
from streetphys_core.workspace.catalogue import load_catalogue
from streetphys_core.workspace.scenarios import SavedScenario, list_scenarios
from streetphys_core.workspace.settings import load_settings
from streetphys_core.workspace.store import Workspace

_FIRST_STEP_POINTS = 10.0


@dataclass
class Draft:
    """Stretches are kept along the outbound walk, and shown and edited in the direction of `street`."""

    street: Street
    outbound: Scenario
    opened: SavedScenario | None = None
    active: int = 0
    edits: int = 0
    """Counts changes other than slider moves, so that a late move cannot land on another stretch."""
    touched: bool = False
    catalogue: Catalogue = DEFAULT_CATALOGUE

    @property
    def scenario(self) -> Scenario:
        return self.street.turned(self.outbound)

    @property
    def judged(self) -> Scenario:
        """The part of the scenario that the model in use can judge, with measures as they now stand."""
        return self.scenario.in_catalogue(self.catalogue).limited_to(self.street.model.inputs)

    @property
    def costs(self) -> pd.DataFrame:
        return cost_table(self.street.walk, self.scenario, self.catalogue)

    @property
    def current(self) -> Intervention:
        return self.scenario.interventions[self.active]

    @property
    def unsaved(self) -> bool:
        return self.touched and (self.opened is None or self.opened.scenario != self.outbound)

    def set(self, scenario: Scenario, *, active: int = 0) -> None:
        self.outbound, self.touched = self.street.turned(scenario), True
        self.select(active)

    def open(self, saved: SavedScenario) -> None:
        self.outbound, self.opened, self.touched = saved.scenario, saved, False
        self.select(0)

    def select(self, index: int) -> None:
        self.active, self.edits = index, self.edits + 1

    def edit(self, **fields: Any) -> None:
        """Change the active intervention."""
        if "stretch" in fields and self.street.reverse:
            fields["stretch"] = fields["stretch"].flipped(self.street.shape.length_m)
        interventions = list(self.outbound.interventions)
        interventions[self.active] = replace(interventions[self.active], **fields)
        self.outbound, self.touched = Scenario(tuple(interventions)), True

    def add(self, intervention: Intervention) -> None:
        self.set(
            Scenario((*self.scenario.interventions, intervention)), active=len(self.outbound.interventions)
        )

    def remove(self) -> None:
        kept = tuple(one for index, one in enumerate(self.scenario.interventions) if index != self.active)
        self.set(Scenario(kept), active=max(self.active - 1, 0))


def current_draft(workspace: Workspace, street: Street) -> Draft:
    """This tab's draft for the route: the one in progress, the saved one in the address, or a suggestion."""
    key = f"draft-{street.route.id}"
    if key not in st.session_state:
        draft = st.session_state[key] = Draft(street, Scenario())
        saved = {one.id: one for one in list_scenarios(workspace, street.route)[0]}
        if opened := saved.get(st.query_params.get("scenario", "")):
            draft.open(opened)
        else:
            start_afresh(workspace, draft)
    draft = st.session_state[key]
    with stopping():
        draft.street, draft.catalogue = street, load_catalogue(workspace).catalogue
    return draft  # type: ignore[no-any-return]


def open_saved(street: Street, saved: SavedScenario) -> None:
    """Have the Scenarios page open this when it is next drawn. It asks first if edits are unsaved."""
    st.session_state[f"opening-{street.route.id}"] = saved.id


def start_afresh(workspace: Workspace, draft: Draft) -> None:
    """Begin with some greenery on the first risk zone's cause, so that the page opens on a result."""
    street = draft.street
    zones = street.zones(street.model.targets[0], load_settings(workspace))
    third = round(street.shape.length_m / 3)
    stretch, place = (
        (zones[0].origin, place_of(street, zones[0].origin)) if zones else (Stretch(third, 2 * third), "")
    )
    draft.set(Scenario((_suggestion(street, stretch, place),)))
    draft.opened, draft.touched = None, False


def work_on(workspace: Workspace, street: Street, stretch: Stretch) -> None:
    """Make this stretch the active one, keeping whatever the user has already drafted."""
    draft, place = current_draft(workspace, street), place_of(street, stretch)
    stretches = [one.stretch for one in draft.scenario.interventions]
    if stretch in stretches:
        draft.select(stretches.index(stretch))
    elif draft.touched or draft.opened:
        draft.add(_suggestion(street, stretch, place))
    else:
        draft.edit(stretch=stretch, place=place)


def place_of(street: Street, stretch: Stretch) -> str:
    """The street that most of a stretch lies on. Unlike a zone's number, it holds in both directions."""
    names = (
        [] if street.shape.names is None else street.shape.names[stretch.rows(street.walk)].mode().tolist()
    )
    return str(names[0]) if names else ""


def _suggestion(street: Street, stretch: Stretch, place: str) -> Intervention:
    return Intervention(stretch, _FIRST_STEP_POINTS * ("greenery" in street.model.inputs), place=place)
