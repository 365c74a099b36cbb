"""What the levers that need a map do to a street: its roads changed, and its lanes and car parks planted."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import shapely

from streetphys_core.geo import Floats
from streetphys_core.places.hearing import sound_changes
from streetphys_core.places.kerbside import REACH_M
from streetphys_core.places.proposal import exposure_changes
from streetphys_core.places.roadside import CAR_PARK_REACH_M, Roadside
from streetphys_core.places.surroundings import LANE_M
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.levers import Lever
from streetphys_core.scenarios.measures import Measure
from streetphys_core.street import Street

_HEARD_DB = 0.1
_NEAR_LIGHTS_M = 50
_KEPT = 16

_Beds = tuple[tuple[str, range], ...]
"""What is planted, and along which rows of the outbound walk."""
_Settings = tuple[tuple[Lever | Measure, Any, range], ...]
"""Each measure or lever that acts on a road, with the lever's value and the rows."""


class Roadworks:
    """Work on one street's roads. `of` gives the same one each time, so that nothing is traced twice.

    Stretches are given, and changes returned, along the street as it is walked.
    """

    def __init__(self, street: Street) -> None:
        assert street.extract is not None
        self.roadside = Roadside(street.outbound, street.extract)
        self._walk, self._order = street.walk, slice(None, None, -1 if street.reverse else 1)
        self._heard = lru_cache(_KEPT)(self._sound_of)
        self._ground = lru_cache(_KEPT)(self._ground_of)
        self._greener = lru_cache(_KEPT)(self._greenery_of)

    @classmethod
    def of(cls, street: Street) -> "Roadworks":
        if street not in _KNOWN:
            _KNOWN[street] = cls(street)
        return _KNOWN[street]

    def rows(self, one: Intervention) -> range:
        """The rows of the outbound walk that an intervention lies on."""
        rows = np.flatnonzero(one.stretch.rows(self._walk)[self._order])
        return range(rows[0], rows[-1] + 1) if len(rows) else range(0)

    def changes(self, scenario: Scenario) -> dict[str, Floats]:
        """What is added to each input along the whole walk."""
        ones = scenario.interventions
        changes = self._heard(self._settings(ones))
        if beds := self._beds(ones):
            changes = changes | {"greenery": self._greener(beds)}
        return {column: steps[self._order] for column, steps in changes.items()}

    def planted_m2(self, scenario: Scenario) -> list[float]:
        """For each intervention, the ground that it plants and no earlier one does."""
        firsts = (scenario.interventions[:count] for count in range(len(scenario.interventions) + 1))
        return list(np.diff([round(self._ground(self._beds(some)).area) for some in firsts]).tolist())

    def remarks(self, scenario: Scenario) -> Iterator[str]:
        """What a reader has to know of the result, in sentences."""
        for one in scenario.interventions:
            where = one.place or ("the route" if len(self.rows(one)) == len(self._walk) else str(one.stretch))
            if any(lever.on_road for lever in one.moved):
                yield from self._road_remarks(one, where)
            for kind, rows in self._beds((one,)):
                if not self._ground(((kind, rows),)).area:
                    reach_m = REACH_M if kind == "lane" else CAR_PARK_REACH_M
                    yield f"The map has no {kind} within {reach_m:g} m beside {where}, so none is planted."
                elif kind == "lane":
                    yield f"A planted lane is {LANE_M:g} m wide, and the other lanes take all of its traffic."

    def _road_remarks(self, one: Intervention, where: str) -> Iterator[str]:
        roads = self.roadside.beside(self.rows(one))
        if roads.empty:
            yield f"No road with traffic runs beside {where}, so the road's levers do nothing there."
            return
        flows = roads["vehicles_h"].to_numpy()
        busiest = flows >= flows.max() / 5
        speeds = roads["speed_km_h"].to_numpy()[busiest].round()
        span = " to ".join(dict.fromkeys(f"{km_h:g}" for km_h in (speeds.min(), speeds.max())))
        yield f"Today's traffic beside {where} is taken to drive at {span} km/h."
        if np.abs(self._heard(self._settings((one,)))["spl"]).max() < _HEARD_DB:
            yield (
                f"The change to the road is not heard along {where}: the road is like that already, "
                "the change is too small, or other sounds cover it."
            )
        elif one.speed_limit_km_h and np.median(roads["signals_m"].to_numpy()[busiest]) < _NEAR_LIGHTS_M:
            yield f"A speed limit does less along {where}: near traffic lights, engines drown out tyres."
        yield "Diverted traffic is not modelled: every other street keeps today's traffic."

    def _settings(self, interventions: tuple[Intervention, ...]) -> _Settings:
        """Measures come first, so that a lever on the same stretch has the last word."""
        built = [(m, None, self.rows(one)) for one in interventions for m in one.measures if m.lever]
        moved = [(*setting, self.rows(one)) for one in interventions for setting in one.moved.items()]
        return (*built, *(setting for setting in moved if setting[0].on_road))

    def _sound_of(self, settings: _Settings) -> dict[str, Floats]:
        if not settings:
            return {}
        hearing = self.roadside.hearing
        pieces = hearing.pieces.copy()
        for work, value, rows in settings:
            if work.on_road and len(beside := pieces.loc[self.roadside.beside(rows).index]):
                new = work.on_road(beside) if isinstance(work, Measure) else work.on_road(value, beside)
                for column, values in new.items():
                    pieces.loc[beside.index, column] = values
        return sound_changes(hearing.today, hearing.energies(pieces), self.roadside.walk)

    def _beds(self, interventions: tuple[Intervention, ...]) -> _Beds:
        return tuple(
            (lever.plants, self.rows(one)) for one in interventions for lever in one.moved if lever.plants
        )

    def _ground_of(self, beds: _Beds) -> shapely.Geometry:
        find = {"lane": self.roadside.lane, "car park": self.roadside.car_parks}
        return shapely.union_all([find[kind](rows) for kind, rows in beds])

    def _greenery_of(self, beds: _Beds) -> Floats:
        if not self._ground(beds).area:
            return np.zeros(len(self._walk))
        features = self.roadside.beds(self._ground(beds))
        return np.asarray(exposure_changes(self.roadside.walk, self.roadside.extract, features)["greenery"])


_KNOWN: WeakKeyDictionary[Street, Roadworks] = WeakKeyDictionary()
