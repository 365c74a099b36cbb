"""An area's report: the streets that most need work, and the maps behind them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import shapely

from streetphys_core.area.screen import WORST_PART_M, Area
from streetphys_core.area.survey import CHILDREN_M
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import Extract
from streetphys_core.scenarios.outcomes import STREET_OUTCOMES
from streetphys_core.scenarios.planning.result import Plan
from streetphys_core.views import budget
from streetphys_core.views.area_map import (
    PRIORITY,
    WALKABLE,
    Colouring,
    about,
    network_strokes,
    paths_in,
    rank_labels,
)
from streetphys_core.views.plans import format_money
from streetphys_core.views.printed import Atlas, Frame
from streetphys_core.views.report.document import rendered
from streetphys_core.views.route_map import Stroke
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.svg import Picture

_LISTED, _NUMBERED = 30, 10
_LOUD_DB, _BARE_SHARE = STREET_OUTCOMES["spl"].limit, STREET_OUTCOMES["greenery"].limit
_MOST_DRAWN_BUILDINGS = 2500


@dataclass(frozen=True, eq=False)
class AreaReport:
    area: Area
    extract: Extract
    name: str
    origins: tuple[tuple[str, str], ...] = ()
    """What each of the user's files is, with its name."""
    plan: Plan | None = None

    def html(self) -> bytes:
        return rendered(
            "area.html",
            report=self,
            area=self.area,
            plan=self.plan,
            budget=budget,
            name=self.name,
            card=self.area.model.card,
            WORST_PART_M=WORST_PART_M,
            CHILDREN_M=CHILDREN_M,
        )

    @cached_property
    def atlas(self) -> Atlas:
        """Its ground has no streets, trees or names, and buildings only where they can be told apart."""
        lon, lat = shapely.get_coordinates(shapely.box(*self.area.segments.total_bounds)).T
        left_out = ["streets", "trees"]
        if len(self.extract.buildings) > _MOST_DRAWN_BUILDINGS:
            left_out.append("buildings")
        bare = replace(self.extract, **{layer: getattr(self.extract, layer).iloc[:0] for layer in left_out})
        return Atlas(RouteShape(pd.DataFrame({"lat": lat, "lon": lon})), bare, large_px=560)

    def map(self, name: str, frame: Frame) -> Picture:
        colouring = Colouring.of(self.area, name)
        return self.atlas.lines_map(
            colouring.scale.title,
            network_strokes(self.area.survey, colouring, pixel_m=frame.pixel_m),
            frame,
            colouring.notes,
            scale=colouring.scale,
            keys=colouring.keys,
            labels=rank_labels(self.area, _NUMBERED) if name == PRIORITY else (),
        )

    def plan_map(self, plan: Plan) -> Picture:
        segments, marks = self.area.segments, budget.work_marks(plan)
        roads = Stroke(paths_in(segments.geometry[segments["role"] == "road"]), WALKABLE.colour, 0.8)
        works = [one._replace(width_px=0.7 * one.width_px) for one in budget.work_strokes(marks)]
        return self.atlas.lines_map(
            "The works", [roads, *works], self.atlas.large, [plan.model_label], keys=list(marks)
        )

    def budget_table(self, plan: Plan) -> pd.DataFrame:
        """Benefit against budget, across the page."""
        curve = plan.curve.iloc[1:]
        gains = {
            format_money(amount, "").strip(): [budget.benefit_text(plan, benefit)]
            for amount, benefit in zip(curve["budget"], curve["benefit"], strict=True)
        }
        return pd.DataFrame({f"Budget, {plan.currency}": ["The best plan found"]} | gains)

    @property
    def network_km(self) -> float:
        """A street counts once, however many pavements it has."""
        points = self.area.points
        return float(points["length_m"] @ points["share"] / 1000)

    @property
    def findings(self) -> list[tuple[str, str]]:
        """Each a statement and what backs it."""
        streets, points = self.area.streets, self.area.points
        if streets.empty:
            return [("No street is ranked.", "The map is too thin, or no street falls short of a good one.")]
        first, following = streets.iloc[0], ", ".join(streets["name"].iloc[1:4])
        loud, bare = (
            np.average(past, weights=points["walked_m"])
            for past in (points["spl"] > _LOUD_DB, points["greenery"] < _BARE_SHARE)
        )
        return [
            (
                f"{first['name']} most needs work.",
                f"{first['reason']}." + (f" Next: {following}." if following else ""),
            ),
            (
                f"About {loud:.0%} of the walking here is done in more than {_LOUD_DB} dB.",
                f"About {bare:.0%} is done with under {_BARE_SHARE:.0%} green in view.",
            ),
        ]

    @property
    def street_table(self) -> pd.DataFrame:
        streets, outcome = self.area.streets.head(_LISTED), self.area.outcomes[self.area.outcome]
        counted = streets["walkers_source"] == "counted"
        return pd.DataFrame(
            {
                "Rank": streets["rank"],
                "Street": streets["name"],
                "Why": streets["reason"],
                "Length": [f"{round(metres, -1):,.0f} m" for metres in streets["length_m"]],
                quantity(outcome.name).label: [outcome.text(value) for value in streets[outcome.name]],
                "Walkers a day": [
                    f"{walkers:,.0f}" if exact else f"about {about(walkers)}"
                    for walkers, exact in zip(streets["walkers"], counted, strict=True)
                ],
            }
        )
