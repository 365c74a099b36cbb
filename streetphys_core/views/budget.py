"""A plan for a budget in words, tables, charts and lines on a map."""

from collections.abc import Sequence
from html import escape
from itertools import cycle

import numpy as np
import pandas as pd
import shapely

from streetphys_core.cards import ModelCard
from streetphys_core.geo import LocalPlane, in_degrees
from streetphys_core.places.surroundings import in_metres
from streetphys_core.quantities import quantity
from streetphys_core.scenarios.planning.result import FIRM, Plan
from streetphys_core.views.area_map import paths_in
from streetphys_core.views.figures import AXIS, Figure, as_text, line, titled_axis
from streetphys_core.views.palette import ACCENT, CAUSE, MUTED, SOUND, Key, rgba
from streetphys_core.views.plans import (
    CATEGORIES,
    LAYOUT,
    basis_words,
    format_cost,
    format_money,
    format_price,
    goal_words,
    kept_words,
    risk_words,
    upkeep_words,
)
from streetphys_core.views.route_map import Stroke
from streetphys_core.views.shape import Path
from streetphys_core.views.words import assumed_rows
from streetphys_core.walk import Stretch

UNCHECKED = "With no map, measures have their typed effects, and whether they fit is unchecked."

_NOTABLE_SHARE = 0.1
_HEIGHT_PX = 205
_NAMED = 4
_COLOURS = {
    "trees": "#12a05c",
    "hedge": "#143d2b",
    "planting": "#e3b505",
    "barrier": SOUND,
    "speed": "#d55e00",
    "surface": "#0072b2",
}
"""By the first word of a measure's action."""
_OTHER_COLOURS = ("#cc79a7", "#56b4e9", "#8c613c", MUTED)
_LANE_PX, _FIRST_LANE_PX = 5.5, 11
_WIDEST_PX, _THINNEST_PX = 9, 3


def benefit_text(plan: Plan, benefit: float) -> str:
    """As a change in the outcome. An area's mean moves little, so it always has two digits."""
    if plan.brief.goal == "risk":
        return f"{benefit:,.0f} s"
    one, (low, high) = plan.outcome, plan.judged.range
    change = benefit * _sign(plan)
    if not _is_area(plan):
        return one.change_text(change, (high - low) / 2)
    times, unit = _unit(plan)
    digits = np.format_float_positional(
        times * change, 2, unique=False, fractional=False, trim="-", sign=True
    )
    return f"{digits}{unit}".replace("-", "−")


def plan_words(plan: Plan) -> str:
    """The whole plan in a few sentences."""
    if plan.works.empty:
        return " ".join(filter(None, [nothing_words(plan), notes_words(plan)]))
    ((rule, gain),) = plan.rivals.items()
    sentences = [
        f"{_title(plan)}: {benefit_text(plan, plan.benefit)} for {_spent(plan)} of a budget of "
        f"{format_money(plan.brief.budget, plan.currency)} ({rule.lower()}: {benefit_text(plan, gain)}).",
        "That is too small to matter." if _too_small(plan) else "",
        f"{_reached_words(plan)}." if _is_area(plan) else "",
        notes_words(plan),
    ]
    return " ".join(filter(None, sentences))


def nothing_words(plan: Plan) -> str:
    """Why a plan builds nothing."""
    if plan.brief.goal == "risk" and np.isnan(plan.seconds_at_risk[0]):
        return "Today's street is only assumed, so its risk zones are not known and nothing is built."
    if plan.brief.goal == "risk" and not plan.seconds_at_risk[0]:
        return "This route has no risk zone, so nothing is built."
    if np.isinf(plan.least_cost):
        return "No measure fits anywhere here, so nothing is built."
    if plan.least_cost > plan.brief.budget:
        least = format_money(plan.least_cost, plan.currency)
        return f"The cheapest work that fits costs {least}, so nothing is built."
    return "Nothing that this budget buys helps, so nothing is built."


def notes_words(plan: Plan) -> str:
    """How its trees grow, how firm its works are, and what it leaves out."""
    ages = [f"{benefit_text(plan, gain)} {_age(years)}" for years, gain in plan.by_age.items()]
    reasons: dict[str, list[str]] = {}
    for measure, reason in plan.left_out.items():
        reasons.setdefault(reason, []).append(measure.name)
    sentences = [
        f"As the trees grow: {', '.join(ages)}." if ages else "",
        _firmness_words(plan),
        "" if plan.fit_checked else UNCHECKED,
        kept_words(plan.brief.keep),
        *(f"Left out, as {reason}: {', '.join(names)}." for reason, names in reasons.items()),
    ]
    return " ".join(filter(None, sentences))


def ruled_out_lines(plan: Plan) -> list[str]:
    """For each measure, the metres that each reason rules out."""
    lengths = plan.ruled_out.groupby(["measure", "reason"])["length_m"].sum().sort_values(ascending=False)
    return [
        f"{measure}: ruled out where " + "; ".join(f"{why} ({m:,.0f} m)" for (_, why), m in own.items()) + "."
        for measure, own in lengths.groupby("measure")
    ]


def unknown_ground_words(plan: Plan, walk: pd.DataFrame, card: ModelCard) -> str:
    """How much of a plan lies where the street is only assumed; empty if next to none does."""
    built = np.any([one.stretch.rows(walk) for one in plan.scenario.interventions], axis=0)
    gaps = walk.reindex(columns=[*plan.outcome.inputs, "spl"]).isna().all(axis=1).to_numpy()
    share = ((assumed_rows(walk, card, plan.brief.target) | gaps) & built).sum() / max(built.sum(), 1)
    if share < _NOTABLE_SHARE:
        return ""
    part = "All" if share == 1 else f"{min(share, 0.99):.0%}"
    return f"{part} of this plan lies where today's street is only assumed, so its place is a guess."


def plan_tiles(plan: Plan) -> str:
    """For a plan that builds something."""
    bill, under = plan.bill(lines=False), f"In risk zones: {risk_words(*plan.seconds_at_risk)}"
    if _is_area(plan) or _too_small(plan):
        under = _reached_words(plan) if _is_area(plan) else "Too small to matter"
    low, high = (benefit_text(plan, end) for end in sorted(plan.judged.range, key=lambda x: x * _sign(plan)))
    tiles = [
        (
            _title(plan),
            benefit_text(plan, plan.benefit),
            "" if _too_small(plan) else "better",
            f"Range {low} to {high}. {under}" if low != high else under,
        ),
        (
            "Cost to build",
            format_cost(plan.cost, plan.currency),
            "",
            f"{_spent(plan)} of {plan.brief.budget:,.0f}, {basis_words(bill)}. {upkeep_words(bill)}",
        ),
    ]
    if plan.draws:
        firm = int((bill["choice"] == FIRM).sum())
        others = f"{len(bill) - firm} marginal: see the bill" if firm < len(bill) else "None is marginal"
        tiles.append(
            ("Chosen under most draws from the evidence", f"{firm} of {len(bill)} works", "", others)
        )
    cells = "".join(
        f'<div class="tile"><div class="quiet">{escape(label)}</div>'
        f'<div><b class="{tone}">{escape(value)}</b></div><div class="quiet">{escape(under)}</div></div>'
        for label, value, tone, under in tiles
    )
    return f'<div class="tiles">{cells}</div>'


def tidy_bill(plan: Plan) -> pd.DataFrame:
    """The bill of quantities as it is shown to a reader."""
    bill = plan.bill(lines=False)
    columns = {
        "Street": bill["street"],
        "Measure": bill["measure"],
        "Amount": [f"{amount:,.0f} m" for amount in bill["amount"]],
        "A metre": [format_price(price) for price in bill["unit_cost"]],
        f"Cost, {plan.currency}": [format_money(cost, "").strip() for cost in bill["cost"]],
        "Upkeep a year": [format_money(cost, "").strip() for cost in bill["upkeep"]],
    }
    if plan.draws:
        columns["Draws"] = [f"{row.chosen_share:.0%}, {row.choice}" for row in bill.itertuples()]
    return pd.DataFrame(columns)


def tidy_ruled_out(plan: Plan) -> pd.DataFrame:
    table = plan.ruled_out.assign(length_m=[f"{length_m:,.0f} m" for length_m in plan.ruled_out["length_m"]])
    return table.set_axis(["Street", "Measure", "Ruled out because", "Length"], axis=1)


def work_marks(plan: Plan, pixel_m: float = 0) -> dict[Key, list[Path]]:
    """A kind of line for each measure, road works first.

    Given a route map's scale, they run side by side: road works on the right, and the rest on the left.
    Otherwise each lies where it is built, and is thinner than those under it.
    """
    colours, marks, lanes = _colours(plan), {}, {1: 0, -1: 0}
    built = [
        one
        for one in plan.catalogue.measures
        if one.name in set(plan.works.dropna(subset="geometry")["measure"])
    ]
    built.sort(key=lambda one: (one.lever is None, one.grows))
    widths = np.linspace(_THINNEST_PX, min(_WIDEST_PX, 1.5 * (len(built) + 1)), len(built))[::-1]
    for measure, width_px in zip(built, widths.tolist(), strict=True):
        works = plan.works[plan.works["measure"] == measure.name]
        lines = works.geometry.to_numpy()
        if pixel_m:
            side, plane = (
                -1 if measure.lever else 1,
                LocalPlane.around(*shapely.get_coordinates(lines).T[::-1]),
            )
            joined = shapely.line_merge(shapely.multilinestrings(in_metres(works, plane)), directed=True)
            away_m = side * (_FIRST_LANE_PX + _LANE_PX * lanes[side]) * pixel_m
            beside = shapely.offset_curve(shapely.simplify(shapely.get_parts(joined), 4 * pixel_m), away_m)
            lines, width_px, lanes[side] = in_degrees(beside, plane), _LANE_PX - 1.5, lanes[side] + 1
        marks[Key(measure.name, colours[measure.name], width_px=width_px)] = paths_in(lines)
    return marks


def work_strokes(marks: dict[Key, list[Path]]) -> list[Stroke]:
    return [Stroke(paths, key.colour, key.width_px) for key, paths in marks.items()]


def budget_figure(plan: Plan) -> Figure:
    """Benefit against budget, with the plan and the rule of thumb at its budget."""
    times, unit = _unit(plan)
    curve = line(plan.curve["budget"], times * plan.curve["benefit"], "Best plan", ACCENT, width=2.2)
    curve["y"] = [float(f"{times * gain:.3g}") for gain in plan.curve["benefit"]]
    marks = [(name, gain, CAUSE, "x-thin-open") for name, gain in plan.rivals.items()]
    points = [
        {"name": name, "mode": "markers", "x": [plan.brief.budget], "y": [float(f"{times * gain:.3g}")]}
        | {"marker": {"color": colour, "symbol": symbol, "size": 9, "line": {"width": 2, "color": colour}}}
        for name, gain, colour, symbol in [("This plan", plan.benefit, ACCENT, "circle"), *marks]
    ]
    label = "Seconds at risk saved" if plan.brief.goal == "risk" else f"Gain, {unit.strip()}".rstrip(", ")
    layout = {
        "height": _HEIGHT_PX,
        "margin": {"l": 52, "r": 12, "t": 24, "b": 38},
        "hovermode": "x unified",
        "xaxis": AXIS | titled_axis(f"Budget, {plan.currency}") | {"hoverformat": ",.0f"},
        "yaxis": AXIS | titled_axis(label) | {"rangemode": "tozero"},
    }
    return {"data": [curve | {"showlegend": False}, *points], "layout": LAYOUT | layout}


def layout_figure(plan: Plan, whole: Stretch) -> Figure:
    """What is built where along a route: one row for each measure."""
    colours = _colours(plan)
    bars = [
        (measure.name, one.stretch, colours[measure.name])
        for one in plan.scenario.interventions
        for measure in one.measures
    ] + [("Not touched", stretch, rgba(MUTED, 0.45)) for stretch in plan.brief.keep]
    where = {
        "base": [stretch.start for _, stretch, _ in bars],
        "x": [min(stretch.end, whole.end) - stretch.start for _, stretch, _ in bars],
    }
    axis = titled_axis("Along the route") | {"range": [0, whole.end], "ticksuffix": " m"}
    names, tips = [name for name, _, _ in bars], [f"{name}, {stretch}" for name, stretch, _ in bars]
    return _bars(names, [colour for _, _, colour in bars], tips, where, axis)


def spending_figure(plan: Plan) -> Figure:
    """What is spent on each measure."""
    sums, colours = (
        plan.works.groupby("measure")[["cost", "amount"]].sum().sort_values("cost")[::-1],
        _colours(plan),
    )
    tips = [f"{row.amount:,.0f} m, {format_money(row.cost, plan.currency)}" for row in sums.itertuples()]
    axis = titled_axis(f"Spent, {plan.currency}")
    return _bars(
        list(sums.index), [colours[name] for name in sums.index], tips, {"x": sums["cost"].tolist()}, axis
    )


def _bars(
    names: Sequence[str], colours: Sequence[str], tips: Sequence[str], where: Figure, axis: Figure
) -> Figure:
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(map(as_text, names)),
        "marker": {"color": colours},
        "hovertext": list(map(as_text, tips)),
        "hoverinfo": "text",
        "width": min(0.6, 0.15 * len(set(names))),
    }
    layout = {
        "height": _HEIGHT_PX,
        "margin": {"l": 10, "r": 12, "t": 24, "b": 38},
        "barmode": "overlay",
        "xaxis": AXIS | axis,
        "yaxis": CATEGORIES,
    }
    return {"data": [trace | where], "layout": LAYOUT | layout}


def _colours(plan: Plan) -> dict[str, str]:
    """By each measure's name. The first of a kind has that kind's colour."""
    free, others = dict(_COLOURS), cycle(_OTHER_COLOURS)
    return {
        one.name: free.pop(one.action.partition(" ")[0], "") or next(others)
        for one in plan.catalogue.measures
    }


def _firmness_words(plan: Plan) -> str:
    if plan.works.empty or not plan.draws:
        return ""
    bill = plan.bill(lines=False)
    marginal = [f"{row.measure} on {row.street}" for row in bill.itertuples() if row.choice != FIRM]
    most = f"chosen under most of {plan.draws} draws from the evidence's range"
    if not marginal:
        return f"Every work is {most}."
    more = f" and {len(marginal) - _NAMED} more" if len(marginal) > _NAMED else ""
    named = "; ".join(marginal[:_NAMED])
    return f"{len(bill) - len(marginal)} of {len(bill)} works are {most}. Marginal: {named}{more}."


def _reached_words(plan: Plan) -> str:
    share, benefit = plan.judged.reached
    part = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"Beside the works {benefit_text(plan, benefit)}, for {part} of the walking"


def _title(plan: Plan) -> str:
    return goal_words(plan.brief) + (", on the area's average walk" if _is_area(plan) else "")


def _age(years: float) -> str:
    return f"after {years:g} years" if years else "at planting"


def _unit(plan: Plan) -> tuple[int, str]:
    """What a benefit is multiplied by to be shown, and its unit."""
    meaning = quantity(plan.outcome.name)
    if plan.brief.goal == "risk" or plan.outcome.in_percent:
        return 1, "%"
    return (100, " points") if meaning.is_share else (1, f" {meaning.unit}".rstrip())


def _sign(plan: Plan) -> int:
    return plan.outcome.better or (1 if plan.brief.better == "higher" else -1)


def _is_area(plan: Plan) -> bool:
    return not np.isnan(plan.judged.reached[0])


def _too_small(plan: Plan) -> bool:
    return plan.brief.goal == "mean" and not _is_area(plan) and 0 < plan.benefit < plan.outcome.least


def _spent(plan: Plan) -> str:
    return f"{plan.cost / plan.brief.budget:.0%}"
