"""What the map of a route shows: its colours, marked stretches and labels.

`deck` draws it on the pages, `web_map` in the workshop and in exports, and `report.pictures` in the report.
They choose only how large. Sizes here are pixels on a laptop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import shapely

from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.outcomes import Change
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import RiskZone, rows_at_risk
from streetphys_core.views.palette import (
    ACCENT,
    CAUSE,
    INK,
    RISK,
    SOUND,
    Key,
    Scale,
    format_value,
    legend_html,
)
from streetphys_core.views.profile import Profile, Side, profile_of
from streetphys_core.views.shape import Path, RouteShape, paths_of
from streetphys_core.views.words import change_words, source_words, with_range
from streetphys_core.walk import Mask, Stretch, source_of

View = Literal["Before", "After", "Difference"]
VIEWS: tuple[View, ...] = ("Before", "After", "Difference")
_SHOWN: dict[View, Side] = {"Before": "before", "After": "after", "Difference": "change"}

RISK_ZONE = Key("Risk zone", RISK, side=1)
ORIGIN = Key("Its cause: build here", CAUSE, side=-1)
CHANGED = Key("Changed stretch", ACCENT, side=-1)
OUTSIDE = Key("Beyond the model's data", INK, dashed=True)

_DRAWN = {
    "planting": Key("New planting", "#8fb82e", width_px=2),
    "hedge": Key("New hedge", "#16502a", width_px=2),
    "barrier": Key("New barrier", SOUND, width_px=2),
    "trees": Key("New trees", "#2f9e55", width_px=4.5),
}

_BRACKET_PX = 15
"""How far from the middle of the route a bracket stands."""
_CASING = "#37454c"
_SIDES = np.array([[0, -1], [1, 0], [-1, 0], [0, 1], [0.8, -0.8], [-0.8, -0.8], [0.8, 0.8], [-0.8, 0.8]])
"""Where a label may stand from its place, right and down, the best first."""


class Stroke(NamedTuple):
    paths: list[Path]
    colour: str
    width_px: float
    dashed: bool = False


class Label(NamedTuple):
    """A few white letters on a colour, `shift_px` to the right of and below a [lon, lat]."""

    text: str
    at: list[float]
    colour: str = INK
    shift_px: Sequence[float] = (0, -22)


class Badge(NamedTuple):
    """A label that has yet to find its place, at a distance along the route."""

    text: str
    distance_m: float
    colour: str = INK
    side: int = 0
    """As a `Key`'s, so that a number stands by its bracket."""


@dataclass(frozen=True, eq=False)
class Ribbon:
    """One value per piece of a route, and the scale that colours it."""

    values: Floats
    scale: Scale

    @property
    def colours(self) -> list[str]:
        return self.scale.hex_colours(self.values)


@dataclass(frozen=True, eq=False)
class RouteMap:
    """Drawn in this order: `under`, the ribbons, `over`, the shape's arrows and the `labels`."""

    shape: RouteShape
    ribbons: list[Ribbon]
    """One, or two side by side with the first on the walker's left."""
    tips: list[str]
    marks: dict[Key, list[Path]]
    badges: list[Badge]

    @property
    def ribbon_px(self) -> float:
        return 9 if len(self.ribbons) == 1 else 7.2

    def under(self, pixel_m: float | None = None) -> list[Stroke]:
        """Brackets beside the marked stretches, and the route's outline. `pixel_m` is the map's scale."""
        away_m = _BRACKET_PX * (pixel_m or self.shape.pixel_m)
        brackets = [
            Stroke([_bracket(self.shape, path, key.side * away_m) for path in self.marks[key]], key.colour, 2)
            for key in self.keys
            if key.side
        ]
        return [*brackets, Stroke(self.shape.outline, _CASING, self.ribbon_px * len(self.ribbons) + 2.5)]

    @property
    def over(self) -> list[Stroke]:
        """Dashes along the route, and a design's features on white rims that show against any ribbon."""
        dashes = [Stroke(self.marks[key], key.colour, 2.5, dashed=True) for key in self.keys if key.dashed]
        things = [Stroke(self.marks[key], key.colour, key.width_px) for key in self.keys if key.width_px]
        rims = [Stroke(thing.paths, "#ffffff", thing.width_px + 1) for thing in things]
        return [*dashes, *rims, *things]

    @property
    def labels(self) -> list[Label]:
        return _placed(self.shape, Badge("Start", 0), Badge("End", self.shape.length_m), *self.badges)

    @property
    def keys(self) -> list[Key]:
        return [key for key, paths in self.marks.items() if paths]

    @property
    def legend(self) -> str:
        return legend_html([ribbon.scale for ribbon in self.ribbons], self.keys)


def response_map(
    shape: RouteShape, today: Comparison, names: Sequence[str], zones: Sequence[RiskZone]
) -> RouteMap:
    """One outcome as it is today, or two side by side as in paper A's dual map, with risk zones."""
    ribbons, lines, profiles = [], [], [profile_of(today, name) for name in names]
    for index, profile in enumerate(profiles):
        scale, pieces = profile.scale("before", second=index > 0), profile.by_piece(shape.pieces)
        side = ("Left: ", "Right: ")[index] if len(names) > 1 else ""
        values = np.array([piece.before for piece in pieces])
        ribbons.append(Ribbon(values, replace(scale, title=side + scale.title)))
        label, column = _tip_label(profile, today), profile.outcome.column
        lines.append(
            [
                f"{label}: {with_range(format_value(column, one.before), one.before_range_text)}"
                for one in pieces
            ]
        )
    marks = {
        RISK_ZONE: _covering(shape, *(zone.stretch for zone in zones)),
        ORIGIN: _covering(shape, *(zone.origin for zone in zones)),
        OUTSIDE: _outside(shape, profiles[0], today.today),
    }
    others = [column for column in ("greenery", "spl") if column != profiles[0].outcome.column]
    tips = _tips(shape, [*lines, *(_column_line(shape, column) for column in others)])
    return RouteMap(
        shape, ribbons, tips, marks, _numbered(shape, [zone.stretch for zone in zones], RISK_ZONE)
    )


def column_map(shape: RouteShape, column: str) -> RouteMap:
    """An input, or physiology that was recorded."""
    scale = Scale.of_column(column, shape.walk[column])
    scale = replace(scale, title=f"{scale.title}, {source_words(shape.walk, column)}")
    ribbon = Ribbon(shape.pieces.mean(shape.walk[column], column=column), scale)
    return RouteMap(shape, [ribbon], _tips(shape, [_column_line(shape, column)]), {}, [])


def scenario_map(
    shape: RouteShape, comparison: Comparison, target: str, view: View, rule: RiskRule | None = None
) -> RouteMap:
    """An outcome before, after or as their difference. The scale is that of "before".

    With a `rule`, risk zones are marked: today's on "Before", and otherwise what the scenario leaves of them.
    """
    profile, side = profile_of(comparison, target), _SHOWN[view]
    pieces, label = profile.by_piece(shape.pieces), _tip_label(profile, comparison)
    values = [getattr(piece, "size" if side == "change" else side) for piece in pieces]
    ribbon = Ribbon(np.array(values), profile.scale(side))
    line = [f"{label}: {_moved(piece)}" for piece in pieces]
    stretches = [intervention.stretch for intervention in comparison.scenario.interventions]
    marks = {
        CHANGED: _covering(shape, *stretches),
        RISK_ZONE: paths_of(shape.walk, _at_risk(comparison, target, view, rule)) if rule else [],
        OUTSIDE: _outside(shape, profile, comparison.today if view == "Before" else comparison.proposed),
        **(drawn_marks(comparison.scenario) if view != "Before" else {}),
    }
    return RouteMap(shape, [ribbon], _tips(shape, [line]), marks, _numbered(shape, stretches, CHANGED))


def drawn_marks(scenario: Scenario) -> dict[Key, list[Path]]:
    """The features of a scenario's drawings. A tree is a line so short that its round ends make a dot."""
    marks: dict[Key, list[Path]] = {key: [] for key in _DRAWN.values()}
    for one in scenario.interventions:
        for outline in one.drawing.outlines if one.drawing else ():
            path = [list(point) for point in outline.points]
            stub = [[round(path[0][0] + 1e-6, 6), path[0][1]]] * (len(path) == 1)
            marks[_DRAWN[outline.kind]].append(path + stub)
    return {key: paths for key, paths in marks.items() if paths}


def _at_risk(comparison: Comparison, target: str, view: View, rule: RiskRule) -> Mask:
    return rows_at_risk(comparison, target, rule)[view != "Before"]


def _bracket(shape: RouteShape, path: Path, left_m: float) -> Path:
    """A line that leaves the route where `path` starts, runs `left_m` to its left, and returns at its end."""
    lon, lat = np.transpose(path)
    line, away_m = shapely.LineString(shape.plane.to_metres(lat, lon)), abs(left_m)
    along = np.linspace(0, line.length, int(4 * line.length / away_m) + 2)
    behind, here, ahead = (
        shapely.get_coordinates(line.interpolate((along + step).clip(0))) for step in (-away_m, 0, away_m)
    )
    beside = here + left_m * _left_of(ahead - behind)
    clear = shapely.distance(shapely.points(beside), line) > 0.8 * away_m  # Not so inside a sharp bend.
    bracket = shapely.LineString([here[0], *beside[clear], here[-1]]).simplify(away_m / 25)
    lat, lon = shape.plane.to_degrees(shapely.get_coordinates(bracket))
    return list(np.column_stack([lon, lat]).round(6).tolist())


def _left_of(steps: Floats) -> Floats:
    """Unit vectors a quarter turn anticlockwise from (n, 2) steps east and north."""
    angle = np.arctan2(steps[:, 1], steps[:, 0])
    return np.column_stack([-np.sin(angle), np.cos(angle)])


def _outside(shape: RouteShape, profile: Profile, prediction: Prediction) -> list[Path]:
    if not profile.outcome.is_target:
        return []
    return paths_of(shape.walk, prediction.outside.to_numpy().any(axis=1))


@lru_cache(maxsize=8)  # A slider move changes no stretch.
def _covering(shape: RouteShape, *stretches: Stretch) -> list[Path]:
    return paths_of(shape.walk, np.any([s.rows(shape.walk) for s in stretches], axis=0)) if stretches else []


def _numbered(shape: RouteShape, stretches: Sequence[Stretch], key: Key) -> list[Badge]:
    covered = [shape.walk["distance"][stretch.rows(shape.walk)].dropna() for stretch in stretches]
    return [
        Badge(str(index + 1), (along.iloc[0] + along.iloc[-1]) / 2, key.colour, key.side)
        for index, along in enumerate(covered)
        if len(along)
    ]


@lru_cache(maxsize=8)
def _placed(shape: RouteShape, *badges: Badge) -> list[Label]:
    """Each badge on the side of its place that is clearest of the route and of the badges before it."""

    def pixels(lonlat: Path) -> Floats:
        lon, lat = np.transpose(lonlat)
        return shape.plane.to_metres(lat, lon) * [1, -1] / shape.pixel_m

    labels, taken = [], pixels([point for path in shape.pieces.paths for point in path])
    for text, distance_m, colour, side in badges:
        behind, at, ahead = (shape.place_at(distance_m + step * shape.pixel_m) for step in (-10, 0, 10))
        outward = -side * _left_of(pixels([ahead]) - pixels([behind]))[0]  # Pixels count downwards.
        half = np.array([3 * len(text) + 6, 9])
        shifts = (_SIDES * (half + 13)).round()
        places = pixels([at]) + shifts
        clearance = (np.abs(places[:, None] - taken) - half).max(axis=2).min(axis=1)
        best = (clearance.clip(max=8) + 4 * _SIDES @ outward).argmax()
        taken = np.vstack([taken, places[best], places[best] + _SIDES * half])
        labels.append(Label(text, at, colour, shifts[best].tolist()))
    return labels


def _tip_label(profile: Profile, comparison: Comparison) -> str:
    one = profile.outcome
    if one.is_target or one.rests_on:
        return f"{quantity(one.column).label}, predicted"
    source = comparison.sun_words if one.name == "shade" else source_of([comparison.walk], one.inputs)
    return f"{quantity(one.column).label}, {source}"


def _moved(change: Change) -> str:
    """The last traces of a carry-over are left out."""
    before, after = (format_value(change.outcome.column, value) for value in (change.before, change.after))
    if not abs(change.size) > change.outcome.least / 10:
        return after
    return f"{before} → {after}\n{change_words(change)}"


def _column_line(shape: RouteShape, column: str) -> list[str]:
    label, source = quantity(column).label, source_words(shape.walk, column)
    values = shape.pieces.mean(shape.walk[column], column=column)
    return [f"{label}: {format_value(column, value)}, {source}" for value in values.tolist()]


def _tips(shape: RouteShape, lines: Sequence[Sequence[str]]) -> list[str]:
    return ["\n".join(parts) for parts in zip(shape.piece_labels, *lines, strict=True)]
