"""The map and the curves of a walk, a street or a comparison, for a notebook or a file."""

from typing import TypeAlias

import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.readers.osm import Extract
from streetphys_core.response.model import ResponseModel
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.zones import risk_zones, worst_first
from streetphys_core.street import Street, walk_of
from streetphys_core.views.figures import curve_keys, route_curves, scenario_curves
from streetphys_core.views.palette import title
from streetphys_core.views.printed import curves_picture
from streetphys_core.views.route_map import column_map, response_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.svg import Picture
from streetphys_core.views.web_map import Page, route_web_map, scenario_web_map
from streetphys_core.views.words import prediction_notes
from streetphys_core.walk import has_values

Subject: TypeAlias = pd.DataFrame | Street | Comparison


def show_map(
    subject: Subject,
    column: str | None = None,
    *,
    model: ResponseModel | None = None,
    extract: Extract | None = None,
) -> Page:
    """A map to pan and zoom, over `extract` or a street's own.

    It shows a `column` of the walk, by default greenery. Given a `model`, it shows that outcome, by default
    the first target, with its risk zones. A comparison shows one before, after and as a difference.
    """
    if isinstance(subject, Comparison):
        _shape(subject.walk)
        return scenario_web_map(subject, _target(subject.model, column), name="Scenario", extract=extract)
    shape, name, notes = _shape(subject, model), "Walk", []
    if isinstance(subject, Street):
        name, extract = subject.name, extract or subject.extract
    if model is None:
        route_map = column_map(shape, _column(shape.walk, column or "greenery"))
    else:
        target, today = _target(model, column), compare(subject, Scenario(), model)
        zones = worst_first(risk_zones(subject, today.today, model, target))
        route_map = response_map(shape, today, [target], zones)
        notes = prediction_notes(shape.walk, model, target)
    return route_web_map({name: route_map}, name=name, notes=notes, extract=extract)


def show_curves(
    subject: Subject, column: str | None = None, *, model: ResponseModel | None = None
) -> Picture:
    """Greenery and sound along the route, under what `show_map` would show."""
    if isinstance(subject, Comparison):
        shape, model, comparison = _shape(subject.walk), subject.model, subject
        target = _target(model, column)
        chart = scenario_curves(subject, shape.pieces, target)
    elif model is not None:
        shape, target = _shape(subject, model), _target(model, column)
        comparison = compare(subject, Scenario(), model)
        chart = route_curves(shape.walk, shape.pieces, comparison, [target])
    else:
        shape = _shape(subject)
        chart = route_curves(shape.walk, shape.pieces, other=column and _column(shape.walk, column))
        return curves_picture("Along the route", chart, [])
    notes = prediction_notes(shape.walk, model, target)
    return curves_picture(title(target), chart, notes, shades=curve_keys(comparison, target))


def _shape(subject: pd.DataFrame | Street, model: ResponseModel | None = None) -> RouteShape:
    walk = walk_of(subject, None if model is None else model.card)
    if not has_values(walk, "lat") or not walk["distance"].max() > 0:
        raise InputError("This walk has no positions, or never moves, so it has no route. Add lat and lon.")
    return RouteShape(walk, subject.names if isinstance(subject, Street) else None)


def _column(walk: pd.DataFrame, column: str) -> str:
    shown = [name for name in walk.select_dtypes("number") if has_values(walk, name)]
    if column not in shown:
        raise InputError(
            f"This walk has no values of {column}. "
            f"Give a model to predict it, or choose from {', '.join(shown)}."
        )
    return column


def _target(model: ResponseModel, target: str | None) -> str:
    return outcome(target or model.targets[0], model.card).name
