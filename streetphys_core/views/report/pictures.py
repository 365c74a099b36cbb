"""Which maps and charts a report shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from streetphys_core.quantities import quantity
from streetphys_core.scenarios.costs import CATALOGUE, UNPRICED
from streetphys_core.scenarios.options import PER
from streetphys_core.views.figures import curve_keys, route_curves, scenario_curves
from streetphys_core.views.palette import (
    ACCENT,
    CAUSE,
    RISK,
    Key,
    rgba,
    title,
)
from streetphys_core.views.plans import format_cost, format_money
from streetphys_core.views.printed import Atlas, Frame, bars_picture, curves_picture
from streetphys_core.views.report.dossier import Dossier, Option
from streetphys_core.views.report.findings import rate_words
from streetphys_core.views.route_map import (
    CHANGED,
    ORIGIN,
    RISK_ZONE,
    VIEWS,
    column_map,
    response_map,
    scenario_map,
)
from streetphys_core.views.svg import Picture
from streetphys_core.views.words import prediction_notes, source_words

_PALE = "#a9b1b5"
"""Before and after must differ in a grey print too."""


@dataclass(frozen=True, eq=False)
class Pictures:
    dossier: Dossier

    @cached_property
    def atlas(self) -> Atlas:
        return Atlas(self.dossier.shape, self.dossier.extract)

    def input_map(self, column: str) -> Picture:
        shape = self.dossier.shape
        name = f"{quantity(column).label}, {source_words(shape.walk, column)}"
        return self.atlas.map(name, column_map(shape, column), self.atlas.paired, [title(column)])

    def main_response(self) -> Picture:
        return self._response(self.dossier.targets[0], self.atlas.large)

    def other_responses(self) -> list[Picture]:
        return [self._response(target, self.atlas.paired) for target in self.dossier.targets[1:]]

    def route_curves(self) -> Picture:
        dossier, target = self.dossier, self.dossier.targets[0]
        zones = dossier.zones[target]
        shaded = [(zone.origin, rgba(CAUSE, 0.14)) for zone in zones]
        shaded += [(zone.stretch, rgba(RISK, 0.12)) for zone in zones]
        figure = route_curves(
            dossier.shape.walk, dossier.shape.pieces, dossier.baseline, [target], shaded=shaded
        )
        shades = [Key(RISK_ZONE.label, "#f0d4d2"), Key(ORIGIN.label, "#f3e7d2")] if zones else []
        return curves_picture(
            "Today, along the route",
            figure,
            self._notes(target),
            shades=[*curve_keys(dossier.baseline, target), *shades],
        )

    def before_and_after(self, option: Option) -> list[Picture]:
        dossier, target = self.dossier, self.dossier.targets[0]
        return [
            self.atlas.map(
                f"{view}: {option.name}",
                scenario_map(dossier.shape, option.comparison, target, view, dossier.rule),
                self.atlas.paired,
                [title(dossier.outcome.column), *self._notes(target)],
            )
            for view in VIEWS[:2]
        ]

    def option_curves(self, option: Option) -> Picture:
        target = self.dossier.targets[0]
        shaded = [
            (one.stretch, rgba(ACCENT, 0.08))
            for one in option.scenario.interventions
            if one.stretch.unit == "m"
        ]
        figure = scenario_curves(option.comparison, self.dossier.shape.pieces, target, shaded=shaded)
        before = next(trace for trace in figure["data"] if trace.get("name") == "Before")
        before["line"]["color"] = _PALE
        shades = [*curve_keys(option.comparison, target), Key(CHANGED.label, "#dfebec")]
        notes = ["Dotted lines are today's inputs", *self._notes(target)]
        return curves_picture(
            f"{title(self.dossier.outcome.column)}: {option.name}", figure, notes, shades=shades, plot_px=160
        )

    def side_by_side(self, name: str, options: Sequence[Option]) -> Picture:
        target, currency = self.dossier.targets[0], self.dossier.catalogue.currency
        rows = [option.figures for option in options]
        sign, routes = quantity(target).better or 1, [option.verdict.route for option in options]
        columns = {
            title(target): [
                (0.0, "unclear") if one.unclear else (sign * one.size, one.text) for one in routes
            ],
            f"Cost in {currency}": [(row["cost"], format_cost(row["cost"])) for row in rows],
            f"Change per {format_money(PER, currency)}": [
                (0.0 if one.verdict.route.unclear else one.figures["benefit_per_100k"], rate_words(one))
                for one in options
            ],
        }
        bases = sorted({row["cost_basis"] for row in rows} - {CATALOGUE, UNPRICED})
        notes = ["Change over the whole route", f"Prices: {', '.join(bases)}" * bool(bases)]
        return bars_picture(
            name,
            [option.name for option in options],
            columns,
            [*notes, *self._notes(target)],
            below_zero=RISK if quantity(target).better else ACCENT,
        )

    def _response(self, target: str, frame: Frame) -> Picture:
        dossier = self.dossier
        route_map = response_map(dossier.shape, dossier.baseline, [target], dossier.zones[target])
        return self.atlas.map(
            f"{route_map.ribbons[0].scale.title} today", route_map, frame, self._notes(target)
        )

    def _notes(self, target: str) -> list[str]:
        return prediction_notes(self.dossier.walk, self.dossier.model, target)
