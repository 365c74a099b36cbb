"""What a report is about, and the figures that follow from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.names import free_name
from streetphys_core.readers.osm import Extract
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction, predict
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.scenarios.options import judge, option_row
from streetphys_core.scenarios.outcomes import Verdict, outcome, outcomes
from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.scenarios.zones import RiskZone, risk_zones, worst_first
from streetphys_core.street import Street, has_map, walk_of
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import has_values, recorded_columns
from streetphys_core.workshop.room import RoomResults
from streetphys_core.workspace.kinds import (
    Choices,
    ReportContents,
    SavedCatalogue,
    SavedDraft,
    SavedRoute,
    SavedScenario,
    Settings,
)
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.workshops import room_results


@dataclass(frozen=True, eq=False)
class Option:
    """A scenario or a proposal, judged. `figures` is its row of `options_table`."""

    name: str
    scenario: Scenario
    comparison: Comparison
    costs: pd.DataFrame
    figures: pd.Series
    verdict: Verdict


class Dossier:
    """A street that has positions, and the work that was done on it.

    A street has its own name and map; `name` and `extract` replace them. Scenarios and the proposals of
    `room` are measured along the street as walked, and judged on `target`, which is any outcome.
    `unreadable` counts further scenarios that could not be opened, and `at` is the time for shade.
    """

    def __init__(
        self,
        street: Street | pd.DataFrame,
        model: ResponseModel,
        *,
        name: str | None = None,
        extract: Extract | None = None,
        levels: Mapping[str, float] | None = None,
        target: str | None = None,
        scenarios: Iterable[tuple[str, Scenario]] = (),
        unreadable: int = 0,
        catalogue: Catalogue = DEFAULT_CATALOGUE,
        rule: RiskRule = USUAL_RULE,
        room: RoomResults | None = None,
        at: datetime | None = None,
    ) -> None:
        street = street if isinstance(street, Street) else Street(street)
        self.name, self.extract = name or street.name, extract or street.extract
        if not has_values(street.walk, "lat") or not street.walk["distance"].max() > 0:
            raise InputError(
                f"{self.name} has no positions, or never moves, so it cannot be shown on a map. "
                "Add lat and lon columns, or use `streetphys predict` for a table."
            )
        self.outcome = outcome(target or model.targets[0], model.card)
        # A report is handed on, so it holds nothing that was recorded of the walker's body.
        private = [column for column in recorded_columns(street.outbound) if column not in model.inputs]
        self.street = replace(street, outbound=street.outbound.drop(columns=private), extract=self.extract)
        self.walk, self.reverse, self.origins = (
            walk_of(self.street, model.card),
            street.reverse,
            street.origins,
        )
        self.shape = RouteShape(self.walk, self.street.names)
        self.model, self.levels, self.catalogue, self.rule = model, levels, catalogue, rule
        self.targets = list(dict.fromkeys([self.outcome.name, *model.targets]))
        self.scenarios, self.unreadable, self.room = list(scenarios), unreadable, room
        self.at = at
        if self.outcome.name not in self.baseline.outcomes:
            raise InputError(
                f"{self.name} has no {target} to judge on. Add a map, or choose another outcome."
            )

    @cached_property
    def today(self) -> Prediction:
        return predict(self.street, self.model, levels=self.levels)

    @cached_property
    def baseline(self) -> Comparison:
        """The street with no scenario, which gives each outcome as it is."""
        return compare(self.street, Scenario(), self.model, today=self.today, at=self.at)

    @cached_property
    def zones(self) -> dict[str, list[RiskZone]]:
        return {
            name: worst_first(
                risk_zones(self.street, self.today, self.model, name, rule=self.rule, at=self.at)
            )
            for name in self.targets
        }

    @cached_property
    def options(self) -> list[Option]:
        return self._judged(self.scenarios)

    @cached_property
    def proposals(self) -> list[Option]:
        """The room's, the best first."""
        judged = self._judged((one.name, one.scenario) for one in (self.room.proposals if self.room else ()))
        return sorted(judged, key=lambda one: one.verdict.rank, reverse=True)

    def _judged(self, given: Iterable[tuple[str, Scenario]]) -> list[Option]:
        catalogue = self.catalogue
        options: dict[str, Option] = {}
        for typed, scenario in given:
            name = free_name(typed, options)
            try:
                comparison = judge(self.street, scenario, self.model, catalogue, today=self.today, at=self.at)
            except InputError as error:
                raise InputError(f"{name} does not fit {self.name}. {error}") from error
            costs = cost_table(self.street, scenario, catalogue)
            figures = option_row(name, comparison, costs, self.targets[0], catalogue.currency, self.rule)
            verdict = comparison.verdict(self.targets[0])
            options[name] = Option(name, scenario, comparison, costs, pd.Series(figures), verdict)
        return list(options.values())


def saved_dossier(
    workspace: Workspace,
    route: SavedRoute,
    street: Street,
    model: ResponseModel,
    *,
    target: str | None = None,
) -> Dossier:
    """With the scenarios, drafts, workshop, walker's levels, trees' age and sun that the user chose."""
    contents = workspace.load(ReportContents, route.id)
    choices = workspace.load(Choices)
    levels = choices.value("", "levels", dict[str, float]) or {}
    years = choices.value(route.id, "years", float)
    saved, problems = workspace.listing(SavedScenario, route.id)
    named = [(one.name, one.scenario) for one in saved if contents.holds(one)]
    named += [(one.title, one.scenario) for one in workspace.all(SavedDraft, route.id) if contents.holds(one)]
    named = [(name, one if years is None else replace(one, years=years)) for name, one in named]
    if room := room_results(workspace, route) if contents.room else None:
        proposals = tuple(replace(one, scenario=street.turned(one.scenario)) for one in room.proposals)
        room = replace(room, proposals=proposals)
    known = [name for name in outcomes(model.card) if name != "shade" or has_map(street)]
    return Dossier(
        street,
        model,
        levels={name: level for name, level in levels.items() if name in model.targets},
        target=target or contents.target_among(known),
        scenarios=[(name, street.turned(scenario)) for name, scenario in named],
        unreadable=len(problems),
        catalogue=workspace.load(SavedCatalogue).catalogue,
        rule=workspace.load(Settings).risk,
        room=room,
        at=choices.value(route.id, "sun", datetime),
    )
