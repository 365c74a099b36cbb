"""Real measures with their prices, fit and action, and what their typed effects do on one stretch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.cnossos import road_power
from streetphys_core.places.proposal import GROWN
from streetphys_core.places.sound import BACKGROUND_DB
from streetphys_core.places.trees import AGE_AT_PLANTING, tree_size
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.scenarios.fit import ruled_out, tidy_fit
from streetphys_core.scenarios.levers import LEVERS, Lever, Switch

DrawnAs = Literal["trees", "hedge", "planting", "barrier"]
DRAWN_AS: tuple[DrawnAs, ...] = get_args(DrawnAs)
USUAL_HEIGHT_M: dict[DrawnAs, float] = {
    "trees": round(GROWN.height_m),
    "hedge": 1.5,
    "planting": 0.5,
    "barrier": 3.0,
}
ROAD_ACTIONS = {lever.option[2:].replace("-", " "): lever for lever in LEVERS.values() if lever.on_road}
UNSTATED = "unstated"
"""The action of a measure from a catalogue that has no such column."""

USUAL_YEARS = 10
"""Trees are judged this long after planting, and a catalogue gives their effects at that age."""
_MAX_YEARS = 100
MAX_MEASURES = 30
MAX_REDUCTION_DB = 20.0
"""Sound bends over any barrier, so measures together take no more than this off a road."""
_TRAFFIC_DOMINATES = 0.5


@dataclass(frozen=True)
class Measure:
    """Something to build along a street. Its typed effects are those on a bare street, loud with traffic.

    On a map its `action` takes their place. With none stated, a default's name and effects bring that
    default's action, fit, room and upkeep.
    """

    name: str
    cost_per_m: float
    currency: str = "USD"
    greenery_points: float = 0.0
    spl_db: float = 0.0
    birdsong_share: float = 0.0
    drawn_as: DrawnAs | None = None
    """The kind of feature in a drawing that this measure prices."""
    placeholder: bool = False
    note: str = ""
    id: str = ""
    """By which saved scenarios find it after a rename. By default, its first name."""
    action: str = UNSTATED
    """A kind of feature to lay at the kerb, a road lever such as "speed limit 30", or empty."""
    fit: str = ""
    """What a place must and must not have, such as "road, no bridge"."""
    room_m: float = 0.0
    """The least width from the kerb to the buildings."""
    upkeep_per_m: float | None = None
    """For a year; None if it is not known."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or self.name)
        if not self.name.strip() or not self.currency.strip():
            raise InputError("Every measure needs a name and a currency. Fill them in, or remove the row.")
        if self.action == UNSTATED:
            for name, value in self._as_its_default().items():
                object.__setattr__(self, name, value)
        object.__setattr__(self, "action", _tidy_action(self.action, self.name))
        object.__setattr__(self, "fit", tidy_fit(self.fit, self.name))
        for what, value, low, high in (
            ("cost per metre", self.cost_per_m, 0.01, 1e12),
            ("greenery in percentage points", self.greenery_points, 0, 100),
            ("change of sound in dB (negative is quieter)", self.spl_db, -MAX_REDUCTION_DB, 0),
            ("birdsong as a share of the time", self.birdsong_share, 0, 1),
            ("room in metres", self.room_m, 0, 15),
            ("yearly upkeep per metre", self.upkeep_per_m or 0, 0, 1e12),
        ):
            if not low <= value <= high:
                raise InputError(
                    f"{self.name}: the {what} must lie between {low:g} and {high:,.0f}, but is {value:g}."
                )

    def _as_its_default(self) -> dict[str, Any]:
        for default in DEFAULT_CATALOGUE.measures:
            if (default.name.casefold(), default.effects) == (self.name.casefold(), self.effects):
                usual = self.upkeep_per_m is None and self.currency == default.currency
                return {
                    "action": default.action,
                    "fit": self.fit or default.fit,
                    "room_m": self.room_m or default.room_m,
                    "upkeep_per_m": default.upkeep_per_m if usual else self.upkeep_per_m,
                }
        return {"action": ""}

    @property
    def effects(self) -> dict[str, float]:
        """The effects that are not zero, by walk column and in that column's unit."""
        steps = {"greenery": self.greenery_points / 100, "spl": self.spl_db, "birdsong": self.birdsong_share}
        return {column: step for column, step in steps.items() if step}

    @property
    def modelled(self) -> tuple[str, ...]:
        """The columns that the street model works out for it on a map."""
        if self.action == "barrier":
            return "greenery", "spl"
        return ("greenery",) if self.action in DRAWN_AS else ("spl",) if self.action else ()

    @property
    def columns(self) -> set[str]:
        """The columns that it may improve."""
        return {*self.effects, *self.modelled[-1:]}

    @property
    def grows(self) -> bool:
        return "trees" in (self.drawn_as, self.action)

    @property
    def lever(self) -> tuple[Lever, Any] | None:
        """The lever that it sets on the road, and the value."""
        return _road_setting(self.action)

    def beyond_the_map(self) -> Self:
        """With only those typed effects that the street model does not replace."""
        return replace(
            self,
            greenery_points=0 if "greenery" in self.modelled else self.greenery_points,
            spl_db=0 if "spl" in self.modelled else self.spl_db,
        )

    def ruled_out(self, places: pd.DataFrame) -> np.ndarray:
        """For each of `fit.summed_up`'s places, why it does not fit there; empty where it does."""
        return ruled_out(f"{self.fit}, road" if self.lever else self.fit, self.room_m, places)

    def on_road(self, pieces: pd.DataFrame) -> dict[str, Any]:
        """As `Lever.on_road`, but it makes no piece louder: calming to 30 km/h leaves a limit of 20."""
        assert self.lever is not None
        lever, value = self.lever
        assert lever.on_road is not None
        changed = pieces.assign(**(columns := lever.on_road(value, pieces)))
        quieter = road_power(changed) < road_power(pieces)
        return {name: changed[name].where(quieter, pieces[name]) for name in columns}

    def aged(self, years: float) -> Self:
        """With the effects that it has this long after planting. Those of trees go with the crown's width.

        Leaves hide other leaves, so a share of the view or of the time nears the whole and never passes it.
        """
        if not self.grows or years == USUAL_YEARS:
            return self
        now, usual = (tree_size(AGE_AT_PLANTING + age).crown_m for age in (years, USUAL_YEARS))
        return replace(
            self,
            greenery_points=100 * (1 - (1 - self.greenery_points / 100) ** (now / usual)),
            spl_db=max(self.spl_db * now / usual, -MAX_REDUCTION_DB),
            birdsong_share=1 - (1 - self.birdsong_share) ** (now / usual),
        )


def _road_setting(action: str) -> tuple[Lever, Any] | None:
    for words, lever in ROAD_ACTIONS.items():
        if action.startswith(words):
            value = action.removeprefix(words).strip()
            if isinstance(lever.setting, Switch):
                return None if value else (lever, True)
            return lever, float(value) if re.fullmatch(r"[-+]?\d+(\.\d+)?", value) else value
    return None


def _tidy_action(typed: str, owner: str) -> str:
    """From an action as it may be typed, such as "Speed-limit 30 km/h"."""
    spaced = re.sub(r"(?<=[a-z])-(?=[a-z])|[_=:]|km/h|%", " ", typed.lower().replace("−", "-"))
    action = " ".join(spaced.split())
    if not action or action in DRAWN_AS:
        return action
    try:
        if setting := _road_setting(action):
            setting[0].setting.check(setting[1], setting[0].label)
            return action
    except InputError as error:
        raise InputError(f"{owner}: {error}") from error
    except TypeError:  # A word, or nothing, where the lever needs a number.
        pass
    raise InputError(
        f"{owner} has the action '{typed}'. Leave it empty to use the typed effects, or write one such as "
        f"{', '.join(DRAWN_AS)}, speed limit 30, surface quiet, traffic change -20 or close to cars."
    )


@dataclass(frozen=True)
class Catalogue:
    """The measures to choose from, priced in one currency."""

    measures: tuple[Measure, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.measures) <= MAX_MEASURES:
            raise InputError(f"A catalogue holds 1 to {MAX_MEASURES} measures, not {len(self.measures)}.")
        names = [measure.name.casefold() for measure in self.measures]
        for measure in self.measures:
            if names.count(measure.name.casefold()) > 1:
                raise InputError(f"Two measures are called {measure.name}. Rename one.")
            if measure.currency != self.currency:
                raise InputError(
                    f"{measure.name} is priced in {measure.currency} and {self.measures[0].name} in "
                    f"{self.currency}, so they cannot be added up. Convert them to one currency."
                )

    @property
    def currency(self) -> str:
        return self.measures[0].currency

    def entry(self, measure: Measure) -> Measure | None:
        """Today's entry for a measure, by its id or else its name. None if it has left the catalogue."""

        def likeness(entry: Measure) -> tuple[bool, bool]:
            return entry.id == measure.id, entry.name.casefold() == measure.name.casefold()

        best = max(self.measures, key=likeness)
        return best if any(likeness(best)) else None

    def named(self, name: str) -> Measure:
        for measure in self.measures:
            if measure.name.casefold() == name.strip().casefold():
                return measure
        names = ", ".join(measure.name for measure in self.measures)
        raise InputError(f"The catalogue has no measure called '{name}'. Choose from {names}.")

    def current(self, measure: Measure) -> Measure:
        """Today's entry; the measure as it was saved if there is none."""
        return self.entry(measure) or measure

    def succeeding(self, earlier: Self) -> Self:
        """With the ids that measures of the same names had, so that a table with no ids keeps them."""
        taken = {one.id for one in self.measures}
        ids = {one.name: one.id for one in earlier.measures if one.id not in taken}
        return type(self)(tuple(replace(one, id=ids.get(one.id, one.id)) for one in self.measures))


def check_years(years: float) -> None:
    if not 0 <= years <= _MAX_YEARS:
        raise InputError(f"The years since planting must lie between 0 and {_MAX_YEARS}, not {years:g}.")


def reworded_note(note: str) -> str:
    """A default's note as format 1 had it, without what is untrue of the user's own price."""
    for old in ("Price and effect are guesses.", "All guessed."):
        note = note.replace(old, "The effect is assumed.")
    note = note.replace("One grown tree every 10 m.", "One tree every 10 m, after 10 years.")
    return note.replace(" The price is a guess.", "")


def _placeholder(name: str, cost: float, upkeep: float, note: str, action: str, **rest: Any) -> Measure:
    drawn_as = next((kind for kind in DRAWN_AS if kind == action), None)
    return Measure(
        name, cost, drawn_as=drawn_as, placeholder=True, note=note, action=action, upkeep_per_m=upkeep, **rest
    )


_BARE_GROUND = "no bridge, no wood, no park, no green view"
DEFAULT_CATALOGUE = Catalogue(
    (
        _placeholder(
            "Street trees",
            150,
            4,
            "One tree every 10 m, after 10 years. Published prices run from US$270 to 3,300 a tree.",
            "trees",
            greenery_points=15,
            fit=f"no trees, {_BARE_GROUND}",
            room_m=3.5,
        ),
        _placeholder(
            "Hedge",
            80,
            6,
            "1.5 m high. The effect is assumed.",
            "hedge",
            greenery_points=5,
            fit=f"busy road, no building, no shops, no hedge, {_BARE_GROUND}",
            room_m=4,
        ),
        _placeholder(
            "Planting bed",
            120,
            12,
            "2 m wide. The effect is assumed.",
            "planting",
            greenery_points=4,
            fit=f"no shops, no hedge, {_BARE_GROUND}",
            room_m=5,
        ),
        _placeholder(
            "Green wall",
            1500,
            120,
            "3 m high. The effect is assumed.",
            "",
            greenery_points=10,
            fit=f"building, no shops, {_BARE_GROUND}",
        ),
        _placeholder(
            "Quiet paving", 250, 10, "Published: 3 to 7 dB.", "surface quiet", spl_db=-4, fit="busy road"
        ),
        _placeholder(
            "Noise barrier",
            800,
            8,
            "Published: US$600 to 1,000 a metre for 3 to 20 dB.",
            "barrier",
            spl_db=-8,
            fit="fast road, no building, no shops, no bridge",
            room_m=3,
        ),
        _placeholder(
            "Traffic calming",
            120,
            2,
            "Published: about 3 dB.",
            "speed limit 30",
            spl_db=-3,
            fit="road, no fast road",
        ),
        _placeholder(
            "Bird habitat",
            30,
            2,
            "Nest boxes and shrubs. The effect is assumed.",
            "",
            birdsong_share=0.4,
            fit="no busy road, no shops, no bridge",
            room_m=4.5,
        ),
    )
)


def stacked(measures: Sequence[Measure], built: ArrayLike) -> dict[str, Floats]:
    """The joint effect per column, where `built` is (..., measures) and says which of them stand.

    Greenery and birdsong fill what the other measures leave, and decibels add up to a limit.
    """
    stands = np.asarray(built, dtype=float)
    joint = {}
    for column in dict.fromkeys(column for measure in measures for column in measure.effects):
        each = stands * [measure.effects.get(column, 0.0) for measure in measures]
        joint[column] = (
            np.maximum(each.sum(axis=-1), -MAX_REDUCTION_DB) if column == "spl" else 1 - (1 - each).prod(-1)
        )
    return joint


def with_effect(column: str, effect: Floats, today: Mapping[str, Floats]) -> Floats:
    """A column's values once a `stacked` effect meets today's street.

    Only what is not green yet can turn green. Measures against noise leave the city's background as it is,
    and fade out where traffic is heard less than half of the time, so that they do nothing in a quiet park.
    """
    values = today[column]
    if column != "spl":
        return np.asarray(values + (1 - values) * effect)
    energy = to_energy(values)
    road = np.nan_to_num(np.minimum(today.get("traffic", np.array(1.0)) / _TRAFFIC_DOMINATES, 1), nan=1)
    removed = np.maximum(energy - to_energy(BACKGROUND_DB), 0) * road * (1 - to_energy(effect))
    return np.asarray(values + to_decibels(1 - removed / energy))
