"""What a user can set on a stretch: one row of `LEVERS` for each lever, with its effect.

A new row is all that a new lever needs. Its key becomes a field of `Intervention`, and so of all that stores
a scenario; the sliders, `streetphys predict`, the tables and the report read the rest. The command's help
imports this module, so it loads neither NumPy nor pandas.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from streetphys_core.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

    from streetphys_core.geo import Floats

Changes = Mapping[str, "Floats | float"]
"""What is added to each input, in that input's unit: one number, or one for each second of the walk."""


@dataclass(frozen=True)
class Amount:
    """A signed number. Its slider runs from `low` to `high`, and anything up to ±`limit` may be typed."""

    low: float
    high: float
    step: float
    limit: float
    unit: str
    slider_unit: str
    slider_factor: float = 1
    """What the slider multiplies the number by, to show it in `slider_unit`."""
    floor: float = -math.inf
    """The least that may be typed, where that is more than minus `limit`."""

    type: ClassVar = float
    unchanged: ClassVar = 0.0

    def check(self, value: float, label: str) -> None:
        least = max(self.floor, -self.limit)
        if not least <= value <= self.limit:
            raise InputError(
                f"A change of {label.lower()} must lie between {least:g} and {self.limit:g} "
                f"({self.unit}), but is {value:g}."
            )


@dataclass(frozen=True, eq=False)
class Choice:
    """One of `options`, each of which has a label; None leaves things as they are."""

    options: Mapping[Any, str]

    type: ClassVar[Any] = str | None
    unchanged: ClassVar = None

    def check(self, value: Any, label: str) -> None:
        if value not in self.options:
            raise InputError(
                f"The {label.lower()} cannot be '{value}'. Choose from {', '.join(self.options)}."
            )


class Speed(Choice):
    """In km/h. The usual ones are offered, and any other may be typed."""

    type = float | None

    def check(self, value: Any, label: str) -> None:
        if not 5 <= value <= 130:
            raise InputError(f"The {label.lower()} must lie between 5 and 130 km/h, but is {value:g}.")


@dataclass(frozen=True)
class Switch:
    """On or off."""

    type: ClassVar = bool
    unchanged: ClassVar = False

    def check(self, value: bool, label: str) -> None:
        if value not in (True, False):
            raise InputError(f"'{label}' is either True or False, but is {value!r}.")


@dataclass(frozen=True)
class Lever:
    """Something that the user sets. It has an `effect` on the inputs, or else it changes the map.

    Where stretches overlap, effects add up, percentages compound, and the later limit or surface holds.
    """

    label: str
    option: str
    """Of `streetphys predict`."""
    setting: Amount | Choice | Switch
    """What is set. Other code asks it for its `type`, its `unchanged` value and to `check` a value."""
    words: str
    """A format string that describes a value."""
    inputs: tuple[str, ...]
    """The columns that it changes first of all."""
    effect: Callable[[float, Mapping[str, "Floats"]], Changes] | None = None
    """From a value and today's inputs along the walk."""
    on_road: Callable[[Any, "DataFrame"], Mapping[str, Any]] | None = None
    """From a value and the roads beside the stretch, as `Hearing.pieces` has them, to their new columns."""
    plants: Literal["lane", "car park"] | None = None
    """What it turns into planting."""
    works: str = ""
    """What it takes on the road, which has a price only if a measure of the catalogue sets it so."""
    help: str = ""

    @property
    def needs_map(self) -> bool:
        return self.effect is None

    def why_off(self, model_inputs: Collection[str], *, mapped: bool = True) -> str:
        """Why it cannot be used with a model of these inputs, or on a street with no map; empty if it can."""
        if self.needs_map and not mapped:
            return "It acts on the map's roads, and this route has no map."
        if any(column in model_inputs for column in self.inputs):
            return ""
        return "This model never saw it vary, so it cannot judge it."


_SURFACES = {
    "quiet": "Quiet asphalt",
    "asphalt": "Ordinary asphalt",
    "blocks": "Paving blocks",
    "setts": "Setts",
}
"""Those of `cnossos.PAVINGS` that a designer would lay."""
_SLOW_BY_DESIGN = ("service", "living_street", "pedestrian")


def _limited(km_h: float, roads: "DataFrame") -> Mapping[str, Any]:
    """A street's limit does not speed up the service lanes beside it."""
    keeps_pace = roads["highway"].isin(_SLOW_BY_DESIGN) & (roads["speed_km_h"] < km_h)
    return {"speed_km_h": roads["speed_km_h"].where(keeps_pace, km_h)}


LEVERS = {
    "greenery_points": Lever(
        label="Greenery",
        option="--greenery",
        setting=Amount(-30, 40, 1, limit=100, unit="percentage points", slider_unit=" points of the view"),
        words="greenery {:+g} points",
        inputs=("greenery",),
        effect=lambda points, _today: {"greenery": points / 100},
    ),
    "spl_db": Lever(
        label="Sound level",
        option="--spl",
        setting=Amount(-20, 10, 0.5, limit=100, unit="dB", slider_unit=" dB"),
        words="sound {:+g} dB",
        inputs=("spl",),
        effect=lambda decibels, _today: {"spl": decibels},
    ),
    "birdsong_share": Lever(
        label="Birdsong",
        option="--birdsong",
        setting=Amount(
            -0.5, 1, 0.05, limit=1, unit="share of the time", slider_unit="% of the time", slider_factor=100
        ),
        words="birdsong {:+.0%}",
        inputs=("birdsong",),
        effect=lambda share, _today: {"birdsong": share},
    ),
    "speed_limit_km_h": Lever(
        label="Speed limit",
        option="--speed-limit",
        setting=Speed({float(km_h): f"{km_h} km/h" for km_h in (20, 30, 40, 50, 60, 70, 80)}),
        words="speed limit {:g} km/h",
        inputs=("spl",),
        on_road=_limited,
        works="New speed limit",
        help="The new limit in km/h. Drivers are taken to keep to it.",
    ),
    "traffic_percent": Lever(
        label="Traffic",
        option="--traffic-change",
        setting=Amount(-100, 100, 5, limit=1000, floor=-100, unit="percent", slider_unit="% vehicles"),
        words="traffic {:+g}%",
        inputs=("spl",),
        on_road=lambda percent, roads: {"vehicles_h": roads["vehicles_h"] * (1 + percent / 100)},
        works="Traffic management",
        help="The change in the number of vehicles, in percent. Diverted traffic is not modelled.",
    ),
    "surface": Lever(
        label="Road surface",
        option="--surface",
        setting=Choice(_SURFACES),
        words="road surface: {}",
        inputs=("spl",),
        on_road=lambda name, _roads: {"paving": name},
        works="Resurfacing",
        help=f"A new road surface: {', '.join(_SURFACES)}.",
    ),
    "closed": Lever(
        label="Close to cars",
        option="--close-to-cars",
        setting=Switch(),
        words="closed to cars",
        inputs=("spl",),
        on_road=lambda _on, _roads: {"vehicles_h": 0.0},
        works="Closing the road",
        help="No motor vehicles drive here, though trams still run. Diverted traffic is not modelled.",
    ),
    "lane_planted": Lever(
        label="Plant a lane",
        option="--plant-lane",
        setting=Switch(),
        words="a lane planted",
        inputs=("greenery",),
        plants="lane",
        works="Breaking up the lane",
        help="The lane nearest to the walker becomes a planted bed. The other lanes take its traffic.",
    ),
    "parking_planted": Lever(
        label="Plant the car parks",
        option="--plant-car-parks",
        setting=Switch(),
        words="car parks planted",
        inputs=("greenery",),
        plants="car park",
        works="Breaking up the car parks",
        help="The mapped car parks beside the stretch become planted beds.",
    ),
}
