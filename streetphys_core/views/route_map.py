"""What the Route and Scenarios maps show, whether deck.gl or folium draws it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import pydeck as pdk

from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.views import route_layers
from streetphys_core.views.legend import Key, legend_html
from streetphys_core.views.palette import ACCENT, INK, RISK, SOUND, Scale, format_percent, format_value, title
from streetphys_core.views.pieces import Path, paths_of
from streetphys_core.views.route_layers import Ribbon
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import source_words
from streetphys_core.walk import Mask, Stretch, quantity

View = Literal["Before", "After", "Difference"]
VIEWS: tuple[View, ...] = ("Before", "After", "Difference")

RISK_ZONE = Key("Risk zone", RISK)
ORIGIN = Key("Its cause: build here", "#f3d08e")
CHANGED = Key("Changed stretch", "#93cdcb")
OUTSIDE = Key("Beyond the model's data", INK, dashed=True)

_DRAWN = {
    "planting": Key("New planting", "#8fb82e", width_px=2),
    "hedge": Key("New hedge", "#16502a", width_px=2),
    "barrier": Key("New barrier", SOUND, width_px=2),
    "trees": Key("New trees", "#2f9e55", width_px=4.5),
}

_STROKES = (
    (ORIGIN, ORIGIN.colour, 30),
    (CHANGED, CHANGED.colour, 32),
    (RISK_ZONE, RISK, 21),
    (RISK_ZONE, "#ffffff", 16),
)


@dataclass(frozen=True, eq=False)
class RouteMap:
    """A coloured route with its tooltips, marked stretches and numbered badges."""

    shape: RouteShape
    ribbons: list[Ribbon]
    tips: list[str]
    marks: dict[Key, list[Path]]
    badges: list[tuple[str, list[float], str]]

    @property
    def keys(self) -> list[Key]:
        return [key for key, paths in self.marks.items() if paths]

    @property
    def drawn(self) -> list[route_layers.Stroke]:
        """The features of imported designs, each on a white rim so that it shows against any ribbon."""
        things = [(paths, key.colour, key.width_px) for key, paths in self.marks.items() if key.width_px]
        return [*((paths, "#ffffff", px + 1) for paths, _, px in things), *things]

    @property
    def labels(self) -> list[tuple[str, list[float], str]]:
        start, end = self.shape.place_at(0), self.shape.place_at(self.shape.length_m)
        return [("End", end, INK), ("Start", start, INK), *self.badges]

    @property
    def legend(self) -> str:
        return legend_html([ribbon.scale for ribbon in self.ribbons], self.keys)

    def layers(self, *, click_id: str) -> list[pdk.Layer]:
        """The deck.gl layers, bottom first."""
        marks, wider = self.marks, 6 * (len(self.ribbons) - 1)
        return [
            route_layers.line_layer(
                "marks", [(marks.get(key, []), colour, px + wider) for key, colour, px in _STROKES]
            ),
            *route_layers.ribbon_layers(
                self.shape.pieces, self.shape.outline, self.ribbons, self.tips, click_id=click_id
            ),
            route_layers.line_layer("outside", [(marks.get(OUTSIDE, []), INK, 2.5)], dashed=True),
            route_layers.line_layer("drawn", self.drawn),
            route_layers.direction_layer(self.shape.arrows),
            route_layers.badge_layer(self.labels),
        ]


def response_map(
    shape: RouteShape, prediction: Prediction, targets: Sequence[str], zones: Sequence[RiskZone]
) -> RouteMap:
    """One predicted target, or two side by side as in paper A's dual map, with risk zones."""
    ribbons = []
    for index, target in enumerate(targets):
        scale = Scale.of_response(
            target, prediction.mean[target], prediction.typical[target], second=index > 0
        )
        side = ("Left: ", "Right: ")[index] if len(targets) > 1 else "Predicted: "
        ribbons.append(
            Ribbon(shape.pieces.mean(prediction.mean[target]), replace(scale, title=side + scale.title))
        )
    lines = [
        _tip_line(title(t), t, ribbon.values, "predicted") for t, ribbon in zip(targets, ribbons, strict=True)
    ]
    marks = {
        RISK_ZONE: _covering(shape, *(zone.stretch for zone in zones)),
        ORIGIN: _covering(shape, *(zone.origin for zone in zones)),
        OUTSIDE: paths_of(shape.walk, _outside(prediction)),
    }
    tips = _tips(shape, [*lines, *(_column_line(shape, column) for column in ("greenery", "spl"))])
    return RouteMap(shape, ribbons, tips, marks, _numbered(shape, [zone.stretch for zone in zones], RISK))


def column_map(shape: RouteShape, column: str) -> RouteMap:
    """An input, or physiology that was recorded."""
    scale = Scale.of_column(column, shape.walk[column])
    scale = replace(scale, title=f"{scale.title}, {source_words(shape.walk, column)}")
    ribbon = Ribbon(shape.pieces.mean(shape.walk[column], column=column), scale)
    return RouteMap(shape, [ribbon], _tips(shape, [_column_line(shape, column)]), {}, [])


def scenario_map(
    shape: RouteShape, comparison: Comparison, target: str, view: View, zones: Sequence[RiskZone] = ()
) -> RouteMap:
    """A target before, after or as their difference. The scale and the zones are those of "before"."""
    before, after = shape.pieces.mean(comparison.before[target]), shape.pieces.mean(comparison.after[target])
    fixed_by = target, comparison.before[target], comparison.today.typical[target]
    if view == "Difference":
        ribbon = Ribbon(after - before, Scale.of_difference(*fixed_by))
    else:
        ribbon = Ribbon(before if view == "Before" else after, Scale.of_response(*fixed_by))
    with np.errstate(divide="ignore", invalid="ignore"):
        percents = 100 * (after - before) / np.abs(before)
    line = [
        f"{quantity(target).label}, predicted: {format_value(target, old)} → {format_value(target, new)} "
        f"({format_percent(percent)})"
        for old, new, percent in zip(before.tolist(), after.tolist(), percents.tolist(), strict=True)
    ]
    stretches = [intervention.stretch for intervention in comparison.scenario.interventions]
    marks = {
        CHANGED: _covering(shape, *stretches),
        RISK_ZONE: _covering(shape, *(zone.stretch for zone in zones)),
        OUTSIDE: paths_of(
            shape.walk, _outside(comparison.today if view == "Before" else comparison.proposed)
        ),
        **(drawn_marks(comparison.scenario) if view != "Before" else {}),
    }
    return RouteMap(shape, [ribbon], _tips(shape, [line]), marks, _numbered(shape, stretches, ACCENT))


def drawn_marks(scenario: Scenario) -> dict[Key, list[Path]]:
    """The features of a scenario's drawings. A tree is a line so short that its round ends make a dot."""
    marks: dict[Key, list[Path]] = {key: [] for key in _DRAWN.values()}
    for one in scenario.interventions:
        for outline in one.drawing.outlines if one.drawing else ():
            path = [list(point) for point in outline.points]
            stub = [[round(path[0][0] + 1e-6, 6), path[0][1]]] * (len(path) == 1)
            marks[_DRAWN[outline.kind]].append(path + stub)
    return {key: paths for key, paths in marks.items() if paths}


def _outside(prediction: Prediction) -> Mask:
    return np.asarray(prediction.outside.to_numpy().any(axis=1))


@lru_cache(maxsize=8)  # A slider move changes no stretch.
def _covering(shape: RouteShape, *stretches: Stretch) -> list[Path]:
    return paths_of(shape.walk, np.any([s.rows(shape.walk) for s in stretches], axis=0)) if stretches else []


def _numbered(
    shape: RouteShape, stretches: Sequence[Stretch], colour: str
) -> list[tuple[str, list[float], str]]:
    covered = [shape.walk["distance"][stretch.rows(shape.walk)].dropna() for stretch in stretches]
    return [
        (str(index + 1), shape.place_at((along.iloc[0] + along.iloc[-1]) / 2), colour)
        for index, along in enumerate(covered)
        if len(along)
    ]


def _tip_line(label: str, column: str, values: np.ndarray, source: str) -> list[str]:
    return [f"{label}: {format_value(column, value)}, {source}" for value in values.tolist()]


def _column_line(shape: RouteShape, column: str) -> list[str]:
    values = shape.pieces.mean(shape.walk[column], column=column)
    return _tip_line(quantity(column).label, column, values, source_words(shape.walk, column))


def _tips(shape: RouteShape, lines: Sequence[Sequence[str]]) -> list[str]:
    return ["\n".join(parts) for parts in zip(shape.piece_labels, *lines, strict=True)]
