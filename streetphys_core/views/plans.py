"""Costs, scenarios side by side and designs in words, tables and charts."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
import pydeck as pdk

from streetphys_core.places.surroundings import bounds_around
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import Bounds
from streetphys_core.scenarios.changed import street_remarks
from streetphys_core.scenarios.costs import CATALOGUE, GONE, PLACEHOLDER, SLIDERS, cost_basis, total_cost
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.options import PER
from streetphys_core.scenarios.outcomes import Outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.street import Street
from streetphys_core.views.deck import line_layer
from streetphys_core.views.figures import AXIS, FONT, LEGEND, Figure, as_text, listed, titled_axis
from streetphys_core.views.palette import (
    ACCENT,
    GREEN,
    INK,
    MUTED,
    Key,
    legend_html,
    title,
)
from streetphys_core.views.panels import table_html
from streetphys_core.views.route_map import Stroke, drawn_marks
from streetphys_core.views.shape import RouteShape
from streetphys_core.walk import Stretch

_BASES = {
    CATALOGUE: "at your prices",
    PLACEHOLDER: "at placeholder prices",
    SLIDERS: "guessed from the sliders",
    GONE: "partly at old prices",
}
LAYOUT = {"font": FONT, "dragmode": False, "legend": LEGEND}
CATEGORIES = AXIS | {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "}
_ROUTE = Key("Route", INK)


def format_money(amount: float, currency: str) -> str:
    return f"{amount:,.0f} {currency}" if np.isfinite(amount) else "no price"


def format_cost(amount: float, currency: str = "") -> str:
    """A total. Prices for a metre of street are rough, so it has two digits: "about 160,000 USD"."""
    if not amount > 0:
        return format_money(amount, currency).strip()
    rounded = float(f"{np.nextafter(amount, np.inf):.2g}")  # A half goes up, as it does in the charts.
    return f"about {format_money(rounded, currency)}".strip()


def format_line_cost(amount: float, basis: str, currency: str = "") -> str:
    """A quantity times its price is exact, but not where the quantity itself is a guess."""
    return format_cost(amount, currency) if basis == SLIDERS else format_money(amount, currency).strip()


def format_upkeep(amount: float, basis: str) -> str:
    return format_line_cost(amount, basis) if np.isfinite(amount) else "–"


def risk_words(before_s: float, after_s: float) -> str:
    return f"{before_s:,.0f} → {after_s:,.0f} s" if np.isfinite(before_s) else "not known"


def format_price(amount: float, currency: str = "") -> str:
    """A unit price keeps its cents, so that a reader's multiplication gives the cost."""
    return f"{amount:,.2f} {currency}".replace(".00 ", " ").strip() if np.isfinite(amount) else "–"


def cost_words(costs: pd.DataFrame) -> str:
    """The sum of a `cost_table`, with what it rests on."""
    if costs.empty:
        return "Nothing to build."
    if np.isfinite(total := total_cost(costs)):
        cost = format_cost(total, costs["currency"].iloc[0])
        words = f"{cost[0].upper()}{cost[1:]}: {basis_words(costs)}. {upkeep_words(costs)}".strip()
    else:
        words = f"No price for {', '.join(costs['measure'][costs['cost'].isna()].unique())}, so no total."
    if gone := ", ".join(costs["measure"][costs["basis"] == GONE].unique()):
        words += f" No longer in the catalogue, so priced and judged as saved: {gone}."
    return words


def upkeep_words(costs: pd.DataFrame) -> str:
    """Empty if that of any part is not known."""
    if np.isnan(upkeep := costs["upkeep"].sum(skipna=False)):
        return ""
    basis = " (placeholder)" if PLACEHOLDER in set(costs["upkeep_basis"]) else ""
    return f"Upkeep{basis}: {format_cost(upkeep, costs['currency'].iloc[0])} a year."


def scenario_note(street: Street, scenario: Scenario, costs: pd.DataFrame) -> str:
    """How a scenario came about, with the figures of today's prices, map and direction."""
    sentences = [scenario.note, *street_remarks(street, scenario)]
    if brief := scenario.brief:
        sentences.append(f"{goal_words(brief)}: planned for a budget of {brief.budget:,.0f}.")
        if (over := total_cost(costs) - brief.budget) >= 1:
            sentences.append(f"It now costs {format_cost(over, costs['currency'].iloc[0])} more than that.")
        built = [one.stretch for one in scenario.interventions]
        kept = [one for one in brief.keep if all(one.end <= at.start or at.end <= one.start for at in built)]
        sentences.append(kept_words(kept))
    return " ".join(filter(None, sentences))


def tidy_costs(costs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(_cost_columns(costs))


def tidy_options(options: pd.DataFrame, one: Outcome) -> pd.DataFrame:
    """An `options_table` as it is shown to a reader."""
    rows = list(options.itertuples())

    def stated(benefit: float) -> str:
        return one.change_text(benefit * one.better)

    return pd.DataFrame(
        {
            "Scenario": options["scenario"],
            "Verdict": [r.verdict + (f" ({r.design})" if r.design else "") for r in rows],
            f"{quantity(one.name).label}, whole route": [
                f"{one.change_text(r.change_percent if one.in_percent else r.change)}, {r.words}"
                for r in rows
            ],
            "Time in risk zones": [risk_words(row.risk_s_before, row.risk_s_after) for row in rows],
            "Cost": [format_cost(row.cost, row.currency) for row in rows],
            f"For each {format_money(PER, rows[0].currency)}": options["benefit_per_100k"].map(stated),
            "Price": options["cost_basis"],
        }
    )


def costs_html(costs: pd.DataFrame, note: str = "") -> str:
    """A `cost_table` under a scenario's note."""
    table = table_html(_cost_columns(costs))
    heading = '<div class="heading">Quantities and costs</div>' if table else ""
    return f'{heading}{table}<p class="quiet">{escape(note)}</p>'


def options_figure(options: pd.DataFrame, one: Outcome) -> Figure:
    """An `options_table` as three bar charts with one row for each scenario."""
    currency = options["currency"].iloc[0]
    unit = "%" if one.in_percent else one.unit
    panels = (
        ("benefit", f"Benefit, {unit}", ACCENT, "%{x:+.2r}"),
        ("cost", f"Cost, {currency}", MUTED, "%{x:,.2r}"),
        ("benefit_per_100k", f"Benefit per {format_money(PER, currency)}, {unit}", GREEN, "%{x:+.2r}"),
    )
    layout: Figure = {
        "height": 70 + 42 * len(options),
        "margin": {"l": 10, "r": 12, "t": 40, "b": 10},
        "showlegend": False,
        "hovermode": False,
        "yaxis": CATEGORIES,
    }
    traces = []
    for number, (column, label, colour, text) in enumerate(panels, 1):
        axis = "" if number == 1 else number
        place = {"domain": [(number - 1) / 3, number / 3 - 0.03], "side": "top", "showticklabels": False}
        layout[f"xaxis{axis}"] = AXIS | titled_axis(label) | place | {"showgrid": False}
        bars = {"type": "bar", "orientation": "h", "width": 0.6, "marker": {"color": colour}}
        values = {"x": listed(options[column]), "y": options["scenario"].map(as_text).tolist()}
        traces.append(bars | values | {"xaxis": f"x{axis}", "texttemplate": text})
    return {"data": traces, "layout": LAYOUT | layout}


def preview(shape: RouteShape, scenario: Scenario) -> tuple[list[pdk.Layer], Bounds, str]:
    """The layers, the box around the design, and the legend."""
    marks = drawn_marks(scenario)
    strokes = [Stroke(paths, key.colour, 1.6 * key.width_px) for key, paths in marks.items()]
    points = pd.DataFrame(
        np.vstack([path for paths in marks.values() for path in paths]), columns=["lon", "lat"]
    )
    layer = line_layer("design", [Stroke(shape.outline, _ROUTE.colour, 1.5), *strokes])
    west, south, east, north = bounds_around(points, 20)
    clear_of_legend = west - 0.7 * (east - west), south, east, north
    return [layer], clear_of_legend, legend_html([], [_ROUTE, *marks])


def quantities_html(costs: pd.DataFrame) -> str:
    return table_html({name: cells for name, cells in _cost_columns(costs).items() if name != "Where"})


def basis_words(costs: pd.DataFrame) -> str:
    """For a `cost_table` whose every row has a price."""
    return _BASES[cost_basis(costs)]


def kept_words(keep: Sequence[Stretch]) -> str:
    return f"Not touched: {', '.join(map(str, keep))}." if keep else ""


def goal_words(brief: Brief) -> str:
    """What a plan's benefit measures."""
    name = title(brief.target)
    words = f"Less time in risk zones for {name}" if brief.goal == "risk" else f"Change in {name}"
    return f"{words}, both ways" if brief.both_ways else words


def _cost_columns(costs: pd.DataFrame) -> dict[str, list[str]]:
    """A `cost_table` as it is shown to a reader."""
    rows = [dict(zip(costs.columns, row, strict=True)) for row in costs.to_numpy(object).tolist()]
    return {
        "Measure": [row["measure"] for row in rows],
        "Where": ["{from_m:,.0f}–{to_m:,.0f} m {place}".format(**row).strip() for row in rows],
        "Amount": ["{amount:,.0f} {unit}".format(**row) for row in rows],
        "Unit cost": [format_price(row["unit_cost"], row["currency"]) for row in rows],
        "Cost": [format_line_cost(row["cost"], row["basis"], row["currency"]) for row in rows],
        "Upkeep a year": [format_upkeep(row["upkeep"], row["basis"]) for row in rows],
        "Price": [row["basis"] for row in rows],
    }
