"""Costs, plans and designs in words, tables and charts."""

from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd
import pydeck as pdk

from streetphys_core.cards import ModelCard
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.quantities import quantity
from streetphys_core.readers.osm import Bounds
from streetphys_core.scenarios.changed import street_remarks
from streetphys_core.scenarios.costs import CATALOGUE, GONE, PLACEHOLDER, SLIDERS, cost_basis, total_cost
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.options import PER
from streetphys_core.scenarios.outcomes import TOO_SMALL_PERCENT
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import SURVIVES, Plan
from streetphys_core.street import Street
from streetphys_core.views.deck import line_layer
from streetphys_core.views.figures import AXIS, FONT, LEGEND, Figure, as_text, line, listed, titled_axis
from streetphys_core.views.palette import (
    ACCENT,
    CAUSE,
    GREEN,
    INK,
    MUTED,
    SOUND,
    Key,
    format_percent,
    legend_html,
    rgba,
    title,
)
from streetphys_core.views.panels import table_html
from streetphys_core.views.route_map import Stroke, drawn_marks
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import assumed_rows
from streetphys_core.walk import Stretch

_NOTABLE_SHARE = 0.1
_BASES = {
    CATALOGUE: "at your prices",
    PLACEHOLDER: "at placeholder prices",
    SLIDERS: "guessed from the sliders",
    GONE: "partly at old prices",
}
_LAYOUT = {"font": FONT, "dragmode": False, "legend": LEGEND}
_CATEGORIES = AXIS | {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "}
_HEIGHT_PX = 205
_ROUTE = Key("Route", INK)


def format_money(amount: float, currency: str) -> str:
    return f"{amount:,.0f} {currency}" if np.isfinite(amount) else "no price"


def format_cost(amount: float, currency: str = "") -> str:
    """A total. Prices for a metre of street are rough, so it has two digits: "about 160,000 USD"."""
    if not amount > 0:
        return format_money(amount, currency).strip()
    rounded = float(f"{np.nextafter(amount, np.inf):.2g}")  # A half goes up, as it does in the charts.
    return f"about {format_money(rounded, currency)}".strip()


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
        words = f"{cost[0].upper()}{cost[1:]}: {_basis_words(costs)}."
    else:
        words = f"No price for {', '.join(costs['measure'][costs['cost'].isna()].unique())}, so no total."
    if gone := ", ".join(costs["measure"][costs["basis"] == GONE].unique()):
        words += f" No longer in the catalogue, so priced and judged as saved: {gone}."
    return words


def scenario_note(street: Street, scenario: Scenario, costs: pd.DataFrame) -> str:
    """How a scenario came about, with the figures of today's prices, map and direction."""
    sentences = [scenario.note, *street_remarks(street, scenario)]
    if brief := scenario.brief:
        sentences.append(f"{_goal_words(brief)}: planned for a budget of {brief.budget:,.0f}.")
        if (over := total_cost(costs) - brief.budget) >= 1:
            sentences.append(f"It now costs {format_cost(over, costs['currency'].iloc[0])} more than that.")
        built = [one.stretch for one in scenario.interventions]
        kept = [one for one in brief.keep if all(one.end <= at.start or at.end <= one.start for at in built)]
        sentences.append(_kept_words(kept))
    return " ".join(filter(None, sentences))


def unknown_ground_words(plan: Plan, walk: pd.DataFrame, card: ModelCard) -> str:
    """How much of a plan lies where the street is only assumed; empty if next to none does."""
    built = np.any([one.stretch.rows(walk) for one in plan.scenario.interventions], axis=0)
    gaps = walk[list(card.targets[plan.brief.target].used)].isna().all(axis=1).to_numpy()
    share = ((assumed_rows(walk, card, plan.brief.target) | gaps) & built).sum() / max(built.sum(), 1)
    if share < _NOTABLE_SHARE:
        return ""
    part = "All" if share == 1 else f"{min(share, 0.99):.0%}"
    return f"{part} of this plan lies where today's street is only assumed, so its place is a guess."


def sturdiness_words(plan: Plan) -> str:
    """Whether the plan survives halving each effect in turn."""
    if not plan.halvings:
        if plan.brief.goal == "risk" and np.isnan(plan.seconds_at_risk[0]):
            return "Today's street is only assumed, so its risk zones are not known and nothing is built."
        if plan.brief.goal == "risk" and not plan.seconds_at_risk[0]:
            return "This route has no risk zone, so nothing is built."
        return "Nothing that this budget buys helps, so nothing is built."
    least = _format_benefit(plan, min(one.benefit for one in plan.halvings))
    weak = [one.measure for one in plan.halvings if not one.survives]
    if not weak:
        return (
            f"It survives halving each effect in turn: it keeps at least {least}, "
            f"and {SURVIVES:.0%} or more of what a new plan would reach."
        )
    return (
        f"It does not survive halving the effect of {' or '.join(weak)}: another plan would then do clearly "
        f"better. At worst it keeps {least}."
    )


def left_out_words(plan: Plan) -> str:
    reasons: dict[str, list[str]] = {}
    for measure, reason in plan.left_out.items():
        reasons.setdefault(reason, []).append(measure.name)
    return " ".join(f"Left out, as {reason}: {', '.join(names)}." for reason, names in reasons.items())


def plan_words(plan: Plan) -> str:
    """The plan's outcome in a few sentences."""
    rivals = "; ".join(f"{name.lower()}: {_format_benefit(plan, gain)}" for name, gain in plan.rivals.items())
    sentences = [
        f"{_goal_words(plan.brief)}: {_format_benefit(plan, plan.benefit)} "
        f"for {_spent(plan)} of a budget of {format_money(plan.brief.budget, plan.currency)} ({rivals}).",
        "That is too small to matter." if _too_small(plan) else "",
        sturdiness_words(plan),
        _kept_words(plan.brief.keep),
        left_out_words(plan),
    ]
    return " ".join(filter(None, sentences))


def tidy_costs(costs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(_cost_columns(costs))


def tidy_options(options: pd.DataFrame) -> pd.DataFrame:
    """An `options_table` as it is shown to a reader."""
    rows = list(options.itertuples())
    return pd.DataFrame(
        {
            "Scenario": options["scenario"],
            quantity(rows[0].target).label: [
                f"{format_percent(r.change_percent)}, {r.words}" + (f" ({r.design})" if r.design else "")
                for r in rows
            ],
            "Time in risk zones": [risk_words(row.risk_s_before, row.risk_s_after) for row in rows],
            "Cost": [format_cost(row.cost, row.currency) for row in rows],
            f"Benefit per {format_money(PER, rows[0].currency)}": options["benefit_per_100k"].map(
                format_percent
            ),
            "Price": options["cost_basis"],
        }
    )


def plan_tiles(plan: Plan, costs: pd.DataFrame) -> str:
    """For a plan that builds something."""
    weak = [one.measure for one in plan.halvings if not one.survives]
    verdict = "It would change" if weak else "It holds"
    tiles = (
        (
            _goal_words(plan.brief),
            _format_benefit(plan, plan.benefit),
            "" if _too_small(plan) else "better",
            "Too small to matter"
            if _too_small(plan)
            else f"In risk zones: {risk_words(*plan.seconds_at_risk)}",
        ),
        (
            "Cost",
            format_cost(plan.cost, plan.currency),
            "",
            f"{_spent(plan)} of {plan.brief.budget:,.0f}, {_basis_words(costs)}",
        ),
        (
            "If one effect were half as strong",
            verdict,
            "worse" if weak else "",
            f"It hangs on {', '.join(weak)}" if weak else "No other plan does clearly better",
        ),
    )
    cells = "".join(
        f'<div class="tile"><div class="quiet">{escape(label)}</div>'
        f'<div><b class="{tone}">{escape(value)}</b></div><div class="quiet">{escape(under)}</div></div>'
        for label, value, tone, under in tiles
    )
    return f'<div class="tiles">{cells}</div>'


def costs_html(costs: pd.DataFrame, note: str = "") -> str:
    """A `cost_table` under a scenario's note."""
    table = table_html(_cost_columns(costs))
    heading = '<div class="heading">Quantities and costs</div>' if table else ""
    return f'{heading}{table}<p class="quiet">{escape(note)}</p>'


def budget_figure(plan: Plan) -> Figure:
    """Benefit against budget, with the plan and the two rules of thumb at its budget."""
    curve = line(plan.curve["budget"], plan.curve["benefit"], "Best plan", ACCENT, width=2.2)
    marks = [
        (name, gain, colour, "x-thin-open")
        for (name, gain), colour in zip(plan.rivals.items(), (MUTED, CAUSE), strict=True)
    ]
    points = [
        {"name": name, "mode": "markers", "x": [plan.brief.budget], "y": [round(gain, 2)]}
        | {"marker": {"color": colour, "symbol": symbol, "size": 9, "line": {"width": 2, "color": colour}}}
        for name, gain, colour, symbol in [("This plan", plan.benefit, ACCENT, "circle"), *marks]
    ]
    unit = "Seconds at risk saved" if plan.brief.goal == "risk" else "Gain, %"
    layout = {
        "height": _HEIGHT_PX,
        "margin": {"l": 48, "r": 12, "t": 24, "b": 38},
        "hovermode": "x unified",
        "xaxis": AXIS | titled_axis(f"Budget, {plan.currency}") | {"hoverformat": ",.0f"},
        "yaxis": AXIS | titled_axis(unit) | {"rangemode": "tozero"},
    }
    return {"data": [curve | {"showlegend": False}, *points], "layout": _LAYOUT | layout}


def layout_figure(scenario: Scenario, whole: Stretch, keep: Sequence[Stretch] = ()) -> Figure:
    """What is built where: one row for each measure, along the route."""
    bars = [
        (measure.name, one.stretch, GREEN if measure.greenery_points else SOUND if measure.spl_db else CAUSE)
        for one in scenario.interventions
        for measure in one.measures
    ] + [("Not touched", stretch, rgba(MUTED, 0.45)) for stretch in keep]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": [as_text(name) for name, _, _ in bars],
        "base": [stretch.start for _, stretch, _ in bars],
        "x": [min(stretch.end, whole.end) - stretch.start for _, stretch, _ in bars],
        "marker": {"color": [colour for _, _, colour in bars]},
        "hovertext": [as_text(f"{name}, {stretch}") for name, stretch, _ in bars],
        "hoverinfo": "text",
        "width": min(0.6, 0.15 * len({name for name, _, _ in bars})),
    }
    layout = {
        "height": _HEIGHT_PX,
        "margin": {"l": 10, "r": 12, "t": 24, "b": 38},
        "barmode": "overlay",
        "xaxis": AXIS | titled_axis("Along the route") | {"range": [0, whole.end], "ticksuffix": " m"},
        "yaxis": _CATEGORIES,
    }
    return {"data": [trace], "layout": _LAYOUT | layout}


def options_figure(options: pd.DataFrame) -> Figure:
    """An `options_table` as three bar charts with one row for each scenario."""
    currency = options["currency"].iloc[0]
    panels = (
        ("benefit", "Benefit, %", ACCENT, "%{x:+.1f}%"),
        ("cost", f"Cost, {currency}", MUTED, "%{x:,.2r}"),
        ("benefit_per_100k", f"Benefit per {format_money(PER, currency)}, %", GREEN, "%{x:+.1f}%"),
    )
    layout: Figure = {
        "height": 70 + 42 * len(options),
        "margin": {"l": 10, "r": 12, "t": 40, "b": 10},
        "showlegend": False,
        "hovermode": False,
        "yaxis": _CATEGORIES,
    }
    traces = []
    for number, (column, label, colour, text) in enumerate(panels, 1):
        axis = "" if number == 1 else number
        place = {"domain": [(number - 1) / 3, number / 3 - 0.03], "side": "top", "showticklabels": False}
        layout[f"xaxis{axis}"] = AXIS | titled_axis(label) | place | {"showgrid": False}
        bars = {"type": "bar", "orientation": "h", "width": 0.6, "marker": {"color": colour}}
        values = {"x": listed(options[column]), "y": options["scenario"].map(as_text).tolist()}
        traces.append(bars | values | {"xaxis": f"x{axis}", "texttemplate": text})
    return {"data": traces, "layout": _LAYOUT | layout}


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


def _basis_words(costs: pd.DataFrame) -> str:
    """For a `cost_table` whose every row has a price."""
    return _BASES[cost_basis(costs)]


def _format_benefit(plan: Plan, benefit: float) -> str:
    return f"{benefit:,.0f} s" if plan.brief.goal == "risk" else format_percent(benefit)


def _too_small(plan: Plan) -> bool:
    return plan.brief.goal == "mean" and 0 < plan.benefit < TOO_SMALL_PERCENT


def _spent(plan: Plan) -> str:
    return f"{plan.cost / plan.brief.budget:.0%}"


def _kept_words(keep: Sequence[Stretch]) -> str:
    return f"Not touched: {', '.join(map(str, keep))}." if keep else ""


def _goal_words(brief: Brief) -> str:
    """What a plan's benefit measures."""
    name = title(brief.target)
    words = f"Less time in risk zones for {name}" if brief.goal == "risk" else f"Gain in {name}"
    return f"{words}, both ways" if brief.both_ways else words


def _cost_columns(costs: pd.DataFrame) -> dict[str, list[str]]:
    """A `cost_table` as it is shown to a reader."""
    rows = [dict(zip(costs.columns, row, strict=True)) for row in costs.to_numpy(object).tolist()]
    return {
        "Measure": [row["measure"] for row in rows],
        "Where": ["{from_m:,.0f}–{to_m:,.0f} m {place}".format(**row).strip() for row in rows],
        "Amount": ["{amount:,.0f} {unit}".format(**row) for row in rows],
        "Unit cost": [format_price(row["unit_cost"], row["currency"]) for row in rows],
        "Cost": [format_money(row["cost"], row["currency"]) for row in rows],
        "Price": [row["basis"] for row in rows],
    }
