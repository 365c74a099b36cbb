"""Charts and tiles for plans and for scenarios side by side."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.options import PER
from streetphys_core.scenarios.planning.plan import Plan
from streetphys_core.views.figures import AXIS, FONT, Figure, as_text, line, listed, titled_axis
from streetphys_core.views.palette import ACCENT, CAUSE, GREEN, MUTED, SOUND, rgba
from streetphys_core.views.panels import table_html
from streetphys_core.views.plan_words import (
    basis_words,
    cost_columns,
    format_benefit,
    format_money,
    goal_words,
    too_small,
)
from streetphys_core.walk import Stretch

_LAYOUT = {
    "font": FONT,
    "dragmode": False,
    "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
}
_HEIGHT_PX = 205


def plan_tiles(plan: Plan, costs: pd.DataFrame) -> str:
    """For a plan that builds something."""
    before, after = plan.seconds_at_risk
    weak = [one.measure for one in plan.halvings if not one.survives]
    verdict = "It would change" if weak else "It holds"
    tiles = (
        (
            goal_words(plan),
            format_benefit(plan, plan.benefit),
            "better" * (not too_small(plan)),
            "Too small to matter" if too_small(plan) else f"In risk zones: {before:,.0f} → {after:,.0f} s",
        ),
        (
            "Cost",
            format_money(plan.cost, plan.currency),
            "",
            f"of {plan.brief.budget:,.0f}, {basis_words(costs)}",
        ),
        (
            "If one effect were half as strong",
            verdict,
            "worse" * bool(weak),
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
    table = table_html(cost_columns(costs))
    heading = '<div class="heading">Quantities and costs</div>' * bool(table)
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
        "yaxis": AXIS | {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "},
    }
    return {"data": [trace], "layout": _LAYOUT | layout}


def options_figure(options: pd.DataFrame) -> Figure:
    """An `options_table` as three bar charts with one row for each scenario."""
    currency = options["currency"].iloc[0]
    panels = (
        ("benefit_percent", "Benefit, %", ACCENT, "%{x:+.1f}%"),
        ("cost", f"Cost, {currency}", MUTED, "%{x:,.0f}"),
        ("benefit_per_100k", f"Benefit per {format_money(PER, currency)}, %", GREEN, "%{x:+.1f}%"),
    )
    layout: Figure = {
        "height": 70 + 42 * len(options),
        "margin": {"l": 10, "r": 12, "t": 40, "b": 10},
        "showlegend": False,
        "hovermode": False,
        "yaxis": AXIS | {"type": "category", "autorange": "reversed", "automargin": True, "ticksuffix": " "},
    }
    traces = []
    for number, (column, label, colour, text) in enumerate(panels, 1):
        axis = "" if number == 1 else number
        place = {"domain": [(number - 1) / 3, number / 3 - 0.03], "side": "top", "showticklabels": False}
        layout[f"xaxis{axis}"] = AXIS | titled_axis(label) | place | {"showgrid": False}
        traces.append(
            {
                "type": "bar",
                "orientation": "h",
                "xaxis": f"x{axis}",
                "marker": {"color": colour},
                "width": 0.6,
            }
            | {
                "y": options["scenario"].map(as_text).tolist(),
                "x": listed(options[column]),
                "texttemplate": text,
            }
        )
    return {"data": traces, "layout": _LAYOUT | layout}
