"""Scenarios: what is changed along a walk, and the walk with those changes made."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, make_dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.quantities import INPUTS, SHARES, quantity
from streetphys_core.scenarios.levers import LEVERS, Changes, Lever
from streetphys_core.scenarios.measures import (
    USUAL_YEARS,
    Catalogue,
    DrawnAs,
    Measure,
    check_years,
    stacked,
    with_effect,
)
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.walk import Mask, Stretch, metres, runs, with_share

Unit = Literal["each", "m", "m²"]
OUTDATED = "load again to update"
AGES = (0, USUAL_YEARS, 30)
"""The years after planting at which a scenario with trees is shown."""


@dataclass(frozen=True)
class Item:
    """How much of one kind of feature a drawing holds."""

    kind: DrawnAs
    amount: float
    unit: Unit

    def __str__(self) -> str:
        if self.unit == "each":
            return "1 tree" if self.amount == 1 else f"{self.amount:,.0f} trees"
        return f"{self.amount:,.0f} {self.unit} of {self.kind}"


@dataclass(frozen=True)
class Outline:
    """A feature as maps draw it: one (lon, lat) for a tree, and a line of them for anything else."""

    kind: DrawnAs
    points: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Drawing:
    """A design: how much it builds, its features, and their effect on the street that it last met.

    Each profile is a change in its column's unit, at even steps from a stretch's start to its end. On a
    `Street`, both are worked out anew from the features.
    """

    items: tuple[Item, ...]
    greenery: tuple[float, ...] = ()
    spl: tuple[float, ...] = ()
    outlines: tuple[Outline, ...] = ()
    features: str = ""
    """GeoJSON of what is near the route, with `kind`, `height_m` and `crown_m`. Format 1 did not keep it."""
    mapped: bool = False
    """Whether the profiles were worked out on a map."""

    @property
    def changes(self) -> dict[str, tuple[float, ...]]:
        profiles = {"greenery": self.greenery, "spl": self.spl}
        return {column: profile for column, profile in profiles.items() if any(profile)}

    def along(self, walk: pd.DataFrame, stretch: Stretch) -> dict[str, Floats]:
        """Each change at every row of the walk, when the drawing lies on this stretch of metres."""
        return {
            column: np.interp(metres(walk), np.linspace(stretch.start, stretch.end, len(profile)), profile)
            for column, profile in self.changes.items()
        }

    def flipped(self) -> Self:
        return replace(self, greenery=self.greenery[::-1], spl=self.spl[::-1])


_Levers: Any = make_dataclass(
    "_Levers",
    [
        ("stretch", Stretch),
        *(
            (name, one.setting.type, field(default=one.setting.unchanged, kw_only=one.needs_map))
            for name, one in LEVERS.items()
        ),
    ],
    frozen=True,
)


@dataclass(frozen=True)
class Intervention(_Levers):  # type: ignore[misc]
    """A stretch, and a field for each of `LEVERS`: `Intervention(Stretch(100, 300), greenery_points=10)`.

    The levers' changes come on top of any measures that are built along the stretch, and of any drawing.
    """

    stretch: Stretch
    place: str = ""
    measures: tuple[Measure, ...] = ()
    drawing: Drawing | None = None

    def __post_init__(self) -> None:
        for lever, value in self.moved.items():
            lever.setting.check(value, lever.label)

    @property
    def moved(self) -> dict[Lever, Any]:
        """The levers that are not left unchanged, with their values."""
        values = {lever: getattr(self, name) for name, lever in LEVERS.items()}
        return {lever: value for lever, value in values.items() if value != lever.setting.unchanged}

    def changes(self, today: Mapping[str, Floats]) -> Changes:
        """What its sliders together add to each input, on a street with these values."""
        totals: dict[str, Floats | float] = {}
        for lever, value in self.moved.items():
            for column, step in (lever.effect(value, today) if lever.effect else {}).items():
                totals[column] = totals.get(column, 0.0) + step
        return totals

    def without(self, levers: Iterable[str]) -> Self:
        """With the levers of these names unchanged."""
        unchanged: dict[str, Any] = {name: LEVERS[name].setting.unchanged for name in levers}
        return replace(self, **unchanged)

    @property
    def columns(self) -> set[str]:
        """The walk columns that it changes in any way."""
        by_levers = (column for lever in self.moved for column in lever.inputs)
        built = (column for measure in self.measures for column in measure.columns)
        return {*by_levers, *built, *(self.drawing.changes if self.drawing else ())}

    @property
    def has_trees(self) -> bool:
        """Whether it plants trees that grow. A design of format 1 has only its stored effect."""
        drawn = self.drawing.items if self.drawing and self.drawing.features else ()
        return any(item.kind == "trees" for item in drawn) or any(one.grows for one in self.measures)

    @property
    def description(self) -> str:
        parts = ["as drawn"] if self.drawing else []
        parts += [measure.name for measure in self.measures]
        parts += [lever.words.format(value) for lever, value in self.moved.items()]
        return ", ".join(parts) or "no change yet"


@dataclass(frozen=True)
class Scenario:
    """Several interventions. Where they overlap, changes add up, and a measure is built only once."""

    interventions: tuple[Intervention, ...] = ()
    note: str = ""
    """How it came about. It does not outlast an edit."""
    brief: Brief | None = None
    """What the planner was asked for, if this is its plan."""
    years: float = USUAL_YEARS
    """How long ago its trees were planted."""

    def __post_init__(self) -> None:
        check_years(self.years)

    @property
    def has_trees(self) -> bool:
        return any(one.has_trees for one in self.interventions)

    @property
    def outdated(self) -> bool:
        """Whether it holds a design whose effect cannot follow the street, as its features were not kept."""
        return any(one.drawing and not one.drawing.features for one in self.interventions)

    @classmethod
    def single(
        cls, *, start_s: float = 0.0, end_s: float = np.inf, years: float = USUAL_YEARS, **levers: Any
    ) -> Self:
        """One intervention, from `start_s` up to `end_s`; by default on the whole walk.

        Each other keyword names one of `LEVERS`, such as `greenery_points=10` or `speed_limit_km_h=30`.
        """
        return cls((Intervention(Stretch(start_s, end_s, "s"), **levers),), years=years)

    @property
    def map_levers(self) -> list[Lever]:
        """Those of its moved levers that act on the map."""
        return [lever for one in self.interventions for lever in one.moved if lever.needs_map]

    def limited_to(self, inputs: Collection[str], *, mapped: bool = True) -> Self:
        """Without the levers that a model with these inputs cannot judge, or that lack their map."""
        off = [name for name, lever in LEVERS.items() if lever.why_off(inputs, mapped=mapped)]
        return self.each(lambda one: one.without(off))

    def flipped(self, length_m: float) -> Self:
        """The same design as the return walk meets it."""
        brief = self.brief and replace(
            self.brief, keep=tuple(one.flipped(length_m) for one in self.brief.keep)
        )
        return replace(self, brief=brief).each(
            lambda one: replace(
                one, stretch=one.stretch.flipped(length_m), drawing=one.drawing and one.drawing.flipped()
            )
        )

    def in_catalogue(self, catalogue: Catalogue) -> Self:
        """With each measure as the catalogue now describes it."""
        return self.each(lambda one: replace(one, measures=tuple(map(catalogue.current, one.measures))))

    def each(self, change: Callable[[Intervention], Intervention]) -> Self:
        return replace(self, interventions=tuple(map(change, self.interventions)))


def dated_note(note: str) -> str:
    """A note of format 1, where a plan kept its figures as words and had no brief to work them out from."""
    is_plan = " of a budget of " in note
    return f"As planned, with the prices, map and direction of that day: {note}" if is_plan else note


def paper_scenario(walk: pd.DataFrame) -> Scenario:
    """The three stretches of paper A's section 3.5, scaled from its 765 s route to this one.

    The paper adds birdsong without saying how much; 30% of the time is our choice.
    """
    a, b, c, d = np.round(np.array([128, 434, 616, 760]) / 765 * metres(walk)[-1]).tolist()
    steps = (
        Intervention(Stretch(a, b), greenery_points=10, place="More greenery"),
        Intervention(
            Stretch(b, c),
            greenery_points=20,
            spl_db=-10,
            birdsong_share=0.3,
            place="Less traffic, more nature",
        ),
        Intervention(Stretch(c, d), greenery_points=10, place="More greenery"),
    )
    return Scenario(steps)


def free_stretch(scenario: Scenario, length_m: int) -> Stretch:
    """Up to 200 m in the middle of the longest part that the scenario leaves alone."""
    along = np.arange(length_m)
    taken = [(along >= one.stretch.start) & (along < one.stretch.end) for one in scenario.interventions]
    free = runs(~np.any([along < 0, *taken], axis=0)) or [(0, length_m)]
    start, end = max(free, key=lambda run: run[1] - run[0])
    spare = max(end - start - 200, 0) // 2
    return Stretch(start + spare, end - spare)


def apply_scenario(walk: pd.DataFrame, scenario: Scenario) -> pd.DataFrame:
    """The walk with each change added to what is there and clipped to its range.

    More of one share of the view hides the others in proportion. Levers that need the map are left to
    `changed_walk`.
    """
    today = street_values(walk)
    totals: dict[str, Floats] = {}
    built: dict[Measure, Floats] = {}
    for one in scenario.interventions:
        rows = one.stretch.rows(walk)
        drawn = one.drawing.along(walk, one.stretch) if one.drawing else {}
        for column, step in (*one.changes(today).items(), *drawn.items()):
            totals[column] = totals.get(column, 0.0) + np.where(rows, step, 0.0)
        for measure in (typed.aged(scenario.years) for typed in one.measures):
            built[measure] = np.maximum(built.get(measure, 0.0), rows)
    return with_added(with_typed(walk, built), totals)


def with_typed(walk: pd.DataFrame, built: Mapping[Measure, Floats | Mask]) -> pd.DataFrame:
    """The walk with each measure's typed effects on the rows where it stands."""
    if not built:
        return walk
    today, effects = street_values(walk), stacked(list(built), np.column_stack(list(built.values())))
    return _with_columns(
        walk, {name: with_effect(name, effects[name], today) for name in effects if name in today}
    )


def with_added(walk: pd.DataFrame, steps: Mapping[str, Floats]) -> pd.DataFrame:
    """The walk with a step added to each of these columns, within the column's range."""
    return _with_columns(
        walk, {name: walk[name].to_numpy(float) + steps[name] for name in steps if name in walk}
    )


def street_values(walk: pd.DataFrame) -> dict[str, Floats]:
    """The standard inputs that the walk has."""
    return {name: walk[name].to_numpy(float) for name in INPUTS if name in walk}


def _with_columns(walk: pd.DataFrame, columns: Mapping[str, Floats]) -> pd.DataFrame:
    for column, wanted in columns.items():
        values = np.clip(wanted, quantity(column).low, quantity(column).high)
        walk = with_share(walk, column, values) if column in SHARES else walk.assign(**{column: values})
    return walk
