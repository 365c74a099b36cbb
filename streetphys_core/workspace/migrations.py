"""How a document that an earlier StreetPhys stored becomes one of today's format.

That happens as it is read, so a file stays as it was until it is next saved. A new field that has a default
needs no step.
"""

from collections.abc import Callable
from typing import Any

from streetphys_core.scenarios.interventions import dated_note
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, reworded_note

FORMAT = 2

Content = dict[str, Any]
"""A document's parsed JSON."""


def _date_note(content: Content) -> None:
    content["scenario"]["note"] = dated_note(content["scenario"].get("note", ""))
    if content.get("opened"):
        content["opened"] = migrated("scenario", content["opened"])


def _update_measures(content: Content) -> None:
    """A default that was renamed is known by its note. It gets the id by which earlier plans look for it."""
    measures = content["catalogue"]["measures"]
    for measure in measures:
        measure["note"] = reworded_note(measure.get("note", ""))
    names = {measure["name"].casefold() for measure in measures}
    for default in DEFAULT_CATALOGUE.measures:
        alike = [measure for measure in measures if measure["note"] == default.note]
        if len(alike) == 1 and default.name.casefold() not in names:
            alike[0]["id"] = default.id


def _free_margin(content: Content) -> None:
    """Format 1 stored its default margin as if it had been chosen. That one now follows the model."""
    if content.get("risk", {}).get("margin_percent") == 10:
        content["risk"]["margin_percent"] = None


_STEPS: dict[int, dict[str, Callable[[Content], None]]] = {
    2: {"scenario": _date_note, "draft": _date_note, "catalogue": _update_measures, "settings": _free_margin},
}
"""By the format that they lead to, and then by the noun of a kind. Each changes the content in place."""


def migrated(noun: str, content: Content) -> Content:
    for version, steps in _STEPS.items():
        if content["format"] < version and noun in steps:
            steps[noun](content)
    return content | {"format": FORMAT}
