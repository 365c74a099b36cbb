"""A scenario on today's street: what its designs, trees and roads do there, and the walk that it leaves."""

import json
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.cards import ModelCard
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats, LocalPlane
from streetphys_core.places.proposal import above_background, at_age, changes_by_age
from streetphys_core.places.shade import midsummer_afternoon, shade
from streetphys_core.places.surroundings import positions
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.scenarios.interventions import Intervention, Scenario, apply_scenario, with_added
from streetphys_core.scenarios.roadworks import Roadworks
from streetphys_core.scenarios.siting import Siting, ages_at_once
from streetphys_core.street import Street, has_map, walk_of
from streetphys_core.walk import Source, Stretch, has_values, metres, source_of

NOTICED = {"greenery": 0.002, "spl": 0.1}
"""The least change that counts as part of a design's stretch."""
_BRUSHED_S = 3
"""A stretch that follows a street for no longer than this only touches its corner."""


@dataclass(frozen=True)
class _Effect:
    """What a design's features do along the outbound walk, with profiles as in a `Drawing`."""

    stretch: Stretch
    greenery: tuple[float, ...]
    spl: tuple[float, ...]
    remarks: tuple[str, ...]


_Found = TypeVar("_Found")
_KNOWN: WeakKeyDictionary[Street, dict[Hashable, Any]] = WeakKeyDictionary()
"""The latest effects and shades of each street, which never changes."""
_MOST_KNOWN = 64


def changed_walk(
    street: Street | pd.DataFrame, scenario: Scenario, card: ModelCard | None = None
) -> pd.DataFrame:
    """The street's walk with all of a scenario in place. `card` adds that model's further inputs.

    The roads change first, so that a measure or a barrier acts on the noise that they leave.
    """
    walk, scenario = walk_of(street, card), on_street(street, scenario)
    measures = [measure for one in scenario.interventions for measure in one.measures]
    if scenario.map_levers or (has_map(street) and any(measure.lever for measure in measures)):
        today, walk = walk, with_added(walk, _roadworks(street, scenario).changes(scenario))
        scenario = scenario.each(lambda one: _screening_less(one, today, walk))
    if measures and has_values(walk, "lat") and has_values(walk, "distance"):
        siting = Siting.of(street)
        if has_map(street) and (changes := siting.changes(scenario)) is not None:
            walk = with_laid(walk, changes)
        scenario = siting.typed(scenario)
    return apply_scenario(walk, scenario)


def with_laid(points: pd.DataFrame, changes: pd.DataFrame) -> pd.DataFrame:
    """With the `exposure_changes` of planting and barriers, which act on the noise that is there now."""
    quieter = to_decibels(1 - changes["kept_off"].to_numpy() * above_background(points))
    return with_added(points, {"greenery": changes["greenery"].to_numpy(), "spl": quieter})


def on_street(street: Street | pd.DataFrame, scenario: Scenario) -> Scenario:
    """With each design's effect and extent, and each stretch's streets, as today's map has them.

    A bare walk table says nothing of its map, so there the scenario stays as it is.
    """
    if not isinstance(street, Street):
        return scenario
    return scenario.each(
        lambda one: _drawn(street, one, scenario.years) if one.drawing else _named(street, one)
    )


def shade_along(street: Street | pd.DataFrame, scenario: Scenario, at: datetime | None) -> Floats:
    """The shade at each row with the scenario's designs and measures in place; NaN where there is no map.

    With no time, it is a midsummer afternoon.
    """
    if not isinstance(street, Street) or (extract := street.extract) is None:
        return np.full(len(walk_of(street)), np.nan)
    siting, ones = Siting.of(street), scenario.interventions
    drawn = tuple((one.drawing.features, one.place) for one in ones if one.drawing and one.drawing.features)
    rows = siting.planted(scenario, for_shade=True)

    def work() -> Floats:
        layers = [_parsed(*one) for one in drawn]
        layers += siting.features(rows) if rows else []
        features = at_age(pd.concat(layers, ignore_index=True), scenario.years) if layers else None
        when = at or midsummer_afternoon(siting.plane.lat, siting.plane.lon)
        return np.asarray(shade(street.walk, extract, when, features=features))

    return _recalled(street, ("shade", drawn, rows, scenario.years if scenario.has_trees else None, at), work)


def planted_m2(street: Street | pd.DataFrame, scenario: Scenario) -> list[float]:
    """For each intervention, the area of lanes and car parks that it turns into planting."""
    if has_map(street) and any(lever.plants for lever in scenario.map_levers):
        return _roadworks(street, scenario).planted_m2(scenario)
    return [0.0] * len(scenario.interventions)


def street_remarks(street: Street, scenario: Scenario) -> list[str]:
    """What had to be assumed or left out to put the scenario in this street, in sentences."""
    remarks: list[str] = []
    for one in scenario.interventions:
        if effect := _effect_of(street, one, scenario.years):
            remarks += effect.remarks
        elif one.drawing and any(item.kind == "trees" for item in one.drawing.items) and one.drawing.features:
            remarks.append("Without its map, the design keeps its saved effect, so its trees do not grow.")
    if street.extract is None:
        remarks += [f"{one.label} is off. {one.why_off((), mapped=False)}" for one in scenario.map_levers]
        return list(dict.fromkeys(remarks))
    named = on_street(street, scenario)
    if scenario.map_levers:
        remarks += Roadworks.of(street).remarks(named)
    for one in named.interventions:
        for measure, why in Siting.of(street).misfits(one):
            remarks.append(f"{measure.name} may not suit {one.place or 'its stretch'}: {why}.")
    return list(dict.fromkeys(remarks))


def _recalled(street: Street, key: Hashable, work: Callable[[], _Found]) -> _Found:
    known = _KNOWN.setdefault(street, {})
    found: _Found | None = known.pop(key, None)
    known[key] = found = work() if found is None else found
    for stale in list(known)[:-_MOST_KNOWN]:
        known.pop(stale, None)
    return found


def _roadworks(street: Street | pd.DataFrame, scenario: Scenario) -> Roadworks:
    if not isinstance(street, Street) or street.extract is None:
        lever = scenario.map_levers[0]
        raise InputError(
            f"{lever.label} is off. {lever.why_off((), mapped=False)} "
            "Give it one with --osm, or in Python with Street.read(path, osm=...)."
        )
    return Roadworks.of(street)


def _screening_less(one: Intervention, today: pd.DataFrame, changed: pd.DataFrame) -> Intervention:
    """A drawn barrier keeps off the same share of the noise as today, of however much the roads now make."""
    if one.drawing is None or not any(one.drawing.spl):
        return one
    steps = np.linspace(one.stretch.start, one.stretch.end, len(one.drawing.spl))
    was, now = (np.interp(steps, metres(walk), above_background(walk)) for walk in (today, changed))
    kept_off = (1 - to_energy(one.drawing.spl)) / np.maximum(was, 1e-9)
    spl = to_decibels(1 - kept_off.clip(max=1) * now)
    return replace(one, drawing=replace(one.drawing, spl=tuple(spl.tolist())))


def _named(street: Street, one: Intervention) -> Intervention:
    """A place in the user's own words stays."""
    if one.stretch.unit != "m" or street.names is None:
        return one
    names = street.names.to_numpy(object, na_value="")
    if one.place and one.place not in names:
        return one
    along = [name for name in names[one.stretch.rows(street.walk)] if name]
    visited = list(dict.fromkeys(along))
    streets = [name for name in visited if along.count(name) > _BRUSHED_S] or visited
    return replace(one, place=", ".join(streets))


def _drawn(street: Street, one: Intervention, years: float) -> Intervention:
    if one.drawing is None or (effect := _effect_of(street, one, years)) is None:
        return one
    drawing = replace(
        one.drawing, greenery=effect.greenery, spl=effect.spl, mapped=street.extract is not None
    )
    return replace(
        one, stretch=street.turned(effect.stretch), drawing=drawing.flipped() if street.reverse else drawing
    )


def _effect_of(street: Street, one: Intervention, years: float) -> _Effect | None:
    if one.drawing is None or not one.drawing.features or not has_values(street.outbound, "lat"):
        return None
    if one.drawing.mapped and _map_left_behind(street):
        return None
    text, (years, ages) = one.drawing.features, ages_at_once(years, one.has_trees)

    def work() -> dict[float, _Effect]:
        features = _parsed(text, one.place)
        by_age = changes_by_age(street.outbound, street.extract, features, ages)
        return {age: _effect(street.outbound, features, changes) for age, changes in by_age.items()}

    return _recalled(street, ("effects", text, ages), work)[years]


def _map_left_behind(street: Street) -> bool:
    """Whether it is a table that was estimated from a map, which a design's saved effect suits best."""
    described = street.extract is not None or street.layers or street.overrides
    return not described and Source.ESTIMATED in source_of([street.outbound], list(NOTICED))


@lru_cache(maxsize=4)
def _parsed(features: str, name: str) -> gpd.GeoDataFrame:
    try:
        fields = pd.DataFrame(one["properties"] for one in json.loads(features)["features"])
        return gpd.GeoDataFrame(
            fields[["kind", "height_m", "crown_m"]].astype({"height_m": float, "crown_m": float}),
            geometry=shapely.get_parts(shapely.from_geojson(features)),
            crs=WGS84,
        )
    except (ValueError, KeyError, TypeError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"The features of the design {name} are damaged. Load its file again.") from error


def _effect(walk: pd.DataFrame, features: gpd.GeoDataFrame, changes: pd.DataFrame) -> _Effect:
    rows = np.flatnonzero((changes[list(NOTICED)].abs() >= pd.Series(NOTICED)).any(axis=1))
    if not len(rows):  # A design that changes nothing still has a price, so it needs a place.
        plane = LocalPlane.around(*positions(walk))
        walked = shapely.points(plane.to_metres(*positions(walk)))
        away_m = shapely.distance(walked, features.geometry.head(1).to_crs(plane.crs).iloc[0])
        rows = np.array([np.nanargmin(away_m)])
    stretch = Stretch.of_rows(walk, rows[0], rows[-1] + 1)
    steps = np.arange(stretch.start, stretch.end + 1)
    greenery, spl = (
        tuple(np.interp(steps, metres(walk), changes[column]).round(digits).tolist())
        for column, digits in (("greenery", 4), ("spl", 2))
    )
    remarks = _remarks(walk, changes[stretch.rows(walk)], barriers="barrier" in set(features["kind"]))
    return _Effect(stretch, greenery, spl, tuple(remarks))


def _remarks(walk: pd.DataFrame, changes: pd.DataFrame, *, barriers: bool) -> Iterator[str]:
    steps_m = pd.Series(np.diff(metres(walk), prepend=0), walk.index)[changes.index]
    if changes["unmapped"].any():
        yield (
            "With no map here, the route is assumed to be the middle of a bare two-lane street. "
            "A map gives a better estimate."
        )
    if moved_m := round(steps_m[changes["sidestepped"]].sum()):
        yield (
            f"For {moved_m:,} m the route runs on the carriageway, "
            "so the walker is assumed to take the pavement behind the barrier."
        )
    if barriers and changes["spl"].min() > -1:
        yield (
            "The barriers take less than 1 dB off: they are too low, or do not stand between the walker and "
            "the traffic. Check that the route is drawn on the side that they shelter."
        )
