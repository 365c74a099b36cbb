"""Measures along a route: the ground that they take, where it is passed twice, and what is planted there.

A route has a station in the middle of each metre, and a part of it is a mask of those.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import pandas as pd
import scipy

from streetphys_core.errors import InputError
from streetphys_core.geo import LocalPlane
from streetphys_core.places.kerbside import (
    REACH_M,
    TREE_SPACING_M,
    abreast,
    describe,
    lay,
    ways_walked,
    with_ways,
)
from streetphys_core.places.proposal import changes_by_age
from streetphys_core.places.surroundings import Indices, positions
from streetphys_core.scenarios.fit import summed_up
from streetphys_core.scenarios.interventions import AGES, Intervention, Scenario
from streetphys_core.scenarios.measures import DRAWN_AS, USUAL_HEIGHT_M, DrawnAs, Measure
from streetphys_core.street import Street
from streetphys_core.walk import Mask, Stretch, has_values, metres, runs

_HEADING_OVER_M = 6
_SAME_PATH_M = 5.0
_EVERY_M = 4
"""Passes are compared at this spacing."""
_BRUSHED_M = 25
"""Passes that run together or apart for less than this only meet, or only part, at a junction."""
_KEPT = 16

_Planted = tuple[tuple[DrawnAs, tuple[Stretch, ...]], ...]


class Siting:
    """One street's stations, in the order in which it is walked. `of` gives the same one each time."""

    def __init__(self, street: Street) -> None:
        self._walk, self._outbound, self._extract = street.walk, street.outbound, street.extract
        self._order = slice(None, None, -1 if street.reverse else 1)
        self.along = np.arange(int(street.length_m) + 1) + 0.5
        self.placed = has_values(street.walk, "lat")
        self._changes = lru_cache(_KEPT)(self._changes_of)

    @classmethod
    def of(cls, street: Street | pd.DataFrame) -> "Siting":
        street = street if isinstance(street, Street) else Street(street)
        if street not in _KNOWN:
            _KNOWN[street] = cls(street)
        return _KNOWN[street]

    @cached_property
    def plane(self) -> LocalPlane:
        return LocalPlane.around(*positions(self._outbound))

    @cached_property
    def stations(self) -> pd.DataFrame:
        """Described where there is a map. They are laid out along the outbound walk, in either case."""
        walk, track = self._outbound, self.plane.to_metres(*positions(self._outbound)) @ [1, 1j]
        known = np.isfinite(track)
        behind, at, ahead = (
            np.interp(self.along + shift, metres(walk)[known], track[known])
            for shift in (-_HEADING_OVER_M, 0, _HEADING_OVER_M)
        )
        spot = self.along // 1 % TREE_SPACING_M == TREE_SPACING_M // 2
        found = pd.DataFrame({"at": at, "heading": np.exp(1j * np.angle(ahead - behind)), "spot": spot})
        if self._extract is not None:
            found["greenery"] = np.interp(self.along, metres(walk), walk["greenery"])
            found = describe(found, self._extract, self.plane)
            found = with_ways(found, ways_walked(found, self._extract, self.plane))
            found["road_name"] = found["road_name"].ffill().where(_closed(found["road_name"].notna()))
        return found.iloc[self._order].reset_index(drop=True)

    def mask(self, *stretches: Stretch) -> Mask:
        found = np.zeros(len(self.along), dtype=bool)
        for part in filter(None, (in_metres(self._walk, one) for one in stretches)):
            found |= (self.along >= part.start) & (self.along < part.end)
        return found

    def usable(self, *, road: bool = False) -> Mask:
        """Nothing goes on steps or in a tunnel, and no work on a road where there is none."""
        if self._extract is None:
            return np.ones(len(self.along), dtype=bool)
        barred = self.stations["steps"].to_numpy() | self.stations["tunnel"].to_numpy()
        return np.asarray(~barred & self.stations["road_name"].notna() if road else ~barred)

    def taken(self, part: Mask, *, road: bool = False) -> Mask:
        """Where work on this part is built and paid for: once on each piece of ground, or of road."""
        (first, second), part = self._passes(road), part & self.usable(road=road)
        return np.asarray(part & ~self._spread(second[part[first] & part[second]]))

    def reached(self, part: Mask, *, road: bool = False) -> Mask:
        """A part with every other pass over the same ground."""
        first, second = self._passes(road)
        others = self._spread(np.append(second[part[first]], first[part[second]]))
        return np.asarray((part | others) & self.usable())

    def typed(self, scenario: Scenario) -> Scenario:
        """With what the street model leaves to each measure's typed effects, on every pass of its ground."""
        ones = []
        for one in scenario.interventions:
            mapped = self._extract is not None
            measures = tuple(measure.beyond_the_map() if mapped else measure for measure in one.measures)
            own = self.mask(one.stretch)
            if not measures or ((reached := self.reached(own)) == own).all():
                ones.append(replace(one, measures=measures))
            else:
                ones.append(replace(one, measures=()))
                ones += [Intervention(Stretch(*run), measures=measures) for run in runs(reached)]
        return replace(scenario, interventions=tuple(ones))

    def planted(self, scenario: Scenario, *, for_shade: bool = False) -> _Planted:
        """What a scenario's measures lay out, and where. Trees with typed effects still throw a shadow."""
        built = [(measure, one.stretch) for one in scenario.interventions for measure in one.measures]
        kinds = [("trees" if for_shade and measure.grows else measure.action, on) for measure, on in built]
        found = {kind: tuple(on for laid, on in kinds if laid == kind) for kind in DRAWN_AS}
        return tuple((kind, stretches) for kind, stretches in found.items() if stretches)

    def features(self, planted: _Planted) -> list[gpd.GeoDataFrame]:
        """Each kind as a design, with its trees grown."""
        stations = self.stations
        spots = ((kind, self.taken(self.mask(*on)) & stations["spot"]) for kind, on in planted)
        return [lay(kind, USUAL_HEIGHT_M[kind], stations[rows], self.plane) for kind, rows in spots]

    def changes(self, scenario: Scenario) -> pd.DataFrame | None:
        """The `exposure_changes` of all that a scenario's measures lay out; None if that is nothing."""
        if not (planted := self.planted(scenario)):
            return None
        years, ages = ages_at_once(scenario.years, scenario.has_trees)
        return self._changes(planted, ages)[years].iloc[self._order]

    def misfits(self, one: Intervention) -> Iterator[tuple[Measure, str]]:
        """Each of its measures that does not suit its stretch as a whole, and why."""
        if one.measures and (part := self.mask(one.stretch)).any():
            place = summed_up(self.stations[part], np.zeros(part.sum()))
            yield from ((measure, why) for measure in one.measures if (why := measure.ruled_out(place)[0]))

    def _changes_of(self, planted: _Planted, ages: tuple[float, ...]) -> dict[float, pd.DataFrame]:
        features = pd.concat(self.features(planted), ignore_index=True)
        return changes_by_age(self._outbound, self._extract, features, ages)

    def _passes(self, road: bool) -> tuple[Indices, Indices]:
        return self._same_road if road and self._extract is not None else self._same_ground

    @cached_property
    def _same_ground(self) -> tuple[Indices, Indices]:
        none = np.empty(0, np.intp)
        return self._side_by_side(_SAME_PATH_M) if self.placed else (none, none)

    @cached_property
    def _same_road(self) -> tuple[Indices, Indices]:
        first, second = self._side_by_side(REACH_M)
        names, _ = pd.factorize(self.stations["road_name"])
        same = (names[first] == names[second]) & (names[first] >= 0)
        return first[same], second[same]

    def _side_by_side(self, reach_m: float) -> tuple[Indices, Indices]:
        first, second = abreast(self.stations.iloc[::_EVERY_M], reach_m, _EVERY_M)
        apart = second - first > 2
        return first[apart] * _EVERY_M, second[apart] * _EVERY_M

    def _spread(self, stations: Indices) -> Mask:
        """From the stations at which passes are compared to unbroken lengths."""
        found = np.isin(np.arange(len(self.along)) // _EVERY_M, stations // _EVERY_M)
        return np.asarray(scipy.ndimage.grey_opening(_closed(found), _BRUSHED_M))


_KNOWN: WeakKeyDictionary[Street, Siting] = WeakKeyDictionary()


def ages_at_once(years: float, has_trees: bool) -> tuple[float, tuple[float, ...]]:
    """The age to look up, and all that are worked out with it, since the usual ones are shown together."""
    if not has_trees:
        return 0, (0,)
    return years, AGES if years in AGES else (years,)


def in_metres(walk: pd.DataFrame, stretch: Stretch) -> Stretch | None:
    """The part of a stretch that lies on the walk; None if there is none."""
    along = metres(walk)
    ends = np.array([stretch.start, stretch.end])
    whole = Stretch.of_rows(walk, 0, len(walk))
    start, end = ends.clip(0, whole.end) if stretch.unit == "m" else np.interp(ends, walk["t"], along)
    return Stretch(float(start), float(end)) if start < end else None


def on_route(walk: pd.DataFrame, stretch: Stretch) -> Stretch:
    """`in_metres`, for a stretch that the user has typed."""
    if (placed := in_metres(walk, stretch)) is None:
        raise InputError(f"{stretch} is not on this route of {metres(walk)[-1]:,.0f} m. Correct its ends.")
    return placed


def _closed(part: Mask | pd.Series) -> Mask:
    """Without its short gaps."""
    return np.asarray(scipy.ndimage.grey_closing(np.asarray(part), _BRUSHED_M))
