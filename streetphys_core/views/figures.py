"""The parts that all charts share, and curves along a route.

A figure is a plain dictionary for Plotly. Building `go.Figure` objects would take longer than a model run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.views.palette import ACCENT, CAUSE, GREEN, INK, MUTED, NO_DATA, SOUND, Key, rgba, title
from streetphys_core.views.profile import Profile, profile_of
from streetphys_core.views.shape import Pieces
from streetphys_core.views.words import source_words
from streetphys_core.walk import Stretch, has_values, metres, recorded_columns, runs

Figure = dict[str, Any]
FONT = {"family": '"Source Sans", sans-serif', "size": 12, "color": MUTED}
LEGEND = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}
AXIS = {"gridcolor": "#eceeec", "zeroline": False, "fixedrange": True}
CHANGE_BAND = Key("Range of the change", "#c4d9db")

_MARGIN_PX = 60
_ENVIRONMENT = (("greenery", GREEN, 100, "%"), ("spl", SOUND, 1, " dB"))


@dataclass
class Panel:
    """One row of a figure. The traces in `right` are read against a second axis."""

    traces: list[Figure]
    axis: Figure
    weight: float = 1.0
    right: list[Figure] = field(default_factory=list)
    right_axis: Figure = field(default_factory=dict)


def stacked(
    panels: Sequence[Panel],
    span: Stretch,
    *,
    shaded: Sequence[tuple[Stretch, str]] = (),
    cursor: float | None = None,
    height_px: int = 230,
) -> Figure:
    """Panels from top to bottom over one axis of metres or seconds, with shaded stretches and a cursor."""
    full_height = {"yref": "paper", "y0": 0, "y1": 1}
    shapes = [
        {"type": "rect", "x0": s.start, "x1": min(s.end, span.end), "fillcolor": colour, "layer": "below"}
        | {"line": {"width": 0}, **full_height}
        for s, colour in shaded
    ]
    if cursor is not None:
        shapes.append({"type": "line", "x0": cursor, "x1": cursor, "line": {"width": 1.5}, **full_height})
    along = {"range": [span.start, span.end], "ticksuffix": f" {span.unit}", "hoverformat": ",.0f"}
    layout: Figure = {
        "height": height_px,
        "margin": {"l": _MARGIN_PX, "r": _MARGIN_PX, "t": 24, "b": 20, "autoexpand": False},
        "font": FONT,
        "legend": LEGEND | {"itemdoubleclick": False},
        "showlegend": True,
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "dragmode": False,
        "shapes": shapes,
        "xaxis": AXIS | along | {"anchor": "free", "showgrid": False},
    }
    edges = np.cumsum([0, *(panel.weight for panel in panels[::-1])]) / sum(panel.weight for panel in panels)
    traces = []
    for index, panel in enumerate(panels):
        left, right = str(2 * index + 2), str(2 * index + 3)
        domain = [edges[-index - 2] + 16 / height_px * (index < len(panels) - 1), edges[-index - 1]]
        layout[f"yaxis{left}"] = AXIS | {"nticks": 4, "domain": domain} | panel.axis
        traces += [trace | {"yaxis": f"y{left}"} for trace in panel.traces]
        if panel.right:
            beside = {"overlaying": f"y{left}", "side": "right", "showgrid": False, "tickmode": "auto"}
            layout[f"yaxis{right}"] = AXIS | {"nticks": 4} | panel.right_axis | beside
            traces += [trace | {"yaxis": f"y{right}"} for trace in panel.right]
    return {"data": traces, "layout": layout}


def value_axis(column: str) -> Figure:
    meaning = quantity(column)
    if meaning.is_share:
        return {"tickformat": ".0%"}
    return titled_axis(meaning.unit or meaning.technical.removesuffix(" pleasantness"))


def titled_axis(text: str) -> Figure:
    return {"title": {"text": as_text(text), "standoff": 6}, "hoverformat": ".3~r"}


def chart_heading(words: str) -> Figure:
    return {"text": as_text(words), "font": FONT, "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 7, "l": 2}}


def named_axis(names: Sequence[str]) -> Figure:
    """For values 0, 1, 2 and so on, each of which stands for a name."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [as_text(name) for name in names]}
    return AXIS | ticks | {"showgrid": False, "automargin": True, "ticks": "", "ticklabelstandoff": 4}


def row_axis(names: Sequence[str]) -> Figure:
    """A `named_axis` that runs from the top down."""
    return named_axis(names) | {"range": [len(names) - 0.5, -0.5]}


def as_text(words: str) -> str:
    """Plotly reads some HTML tags in every label."""
    return escape(words, quote=False)


def line(x: ArrayLike, y: ArrayLike, name: str, colour: str, *, width: float = 1.5) -> Figure:
    style = {"color": colour, "width": width}
    return {
        "name": as_text(name),
        "mode": "lines",
        "x": listed(x, 3),
        "y": listed(y, _digits(y)),
        "line": style,
    }


def band(x: Floats, low: Floats, high: Floats, colour: str) -> Figure:
    """The area between two curves, as one closed shape for each unbroken run."""
    loops = [
        np.column_stack([np.r_[x[a:b], x[a:b][::-1], np.nan], np.r_[low[a:b], high[a:b][::-1], np.nan]])
        for a, b in runs(np.isfinite(low))
    ]
    outline = np.vstack([np.empty((0, 2)), *loops])
    filled = {"mode": "none", "fill": "toself", "fillcolor": rgba(colour, 0.18)}
    return {
        "x": listed(outline[:, 0], 1),
        "y": listed(outline[:, 1]),
        "hoverinfo": "skip",
        "showlegend": False,
    } | filled


def listed(values: ArrayLike, digits: int = 4) -> list[float | None]:
    """JSON has no NaN; Plotly breaks a line at null."""
    rounded = np.round(np.asarray(values, dtype=float), digits)
    return [None if value != value else value for value in rounded.tolist()]


def route_curves(
    walk: pd.DataFrame,
    pieces: Pieces,
    today: Comparison | None = None,
    targets: Sequence[str] = (),
    *,
    other: str | None = None,
    shaded: Sequence[tuple[Stretch, str]] = (),
    position_m: float | None = None,
    height_px: int = 230,
) -> Figure:
    """Each outcome with its band and any recording of it, then one more column, then the environment.

    The further column is `other`, or else the first recording that the model does not predict.
    """
    panels, drawn = [], [column for column, *_ in _ENVIRONMENT]
    for name, colour in zip(targets, cycle((ACCENT, CAUSE))):
        assert today is not None
        profile = profile_of(today, name)
        one, along = profile.outcome, profile.along
        predicted = one.is_target or bool(one.rests_on)
        label = f"{title(one.column)}, predicted" if predicted else title(one.column)
        traces = [
            _band(pieces, along["before_low"], along["before_high"], one.column, colour),
            _line(pieces, along["before"].rename(one.column), label, colour, width=2.2),
            *_middle(walk, profile),
        ]
        if predicted and has_values(walk, name):
            traces.append(_line(pieces, walk[name], _sourced(walk, name), INK, width=1))
        panels.append(Panel(traces, value_axis(one.column), 1.3))
        drawn.append(one.column)
    unpredicted = [name for name in recorded_columns(walk) if today is None or name not in today.before]
    further = [
        name for name in (other, *unpredicted) if name and name not in drawn and has_values(walk, name)
    ]
    for column in further[:1]:
        trace = _line(pieces, walk[column], _sourced(walk, column), INK, width=1.2)
        panels.append(Panel([trace], value_axis(column)))
    panels.append(_environment(walk, pieces))
    return stacked(
        panels, Stretch(0, metres(walk)[-1]), shaded=shaded, cursor=position_m, height_px=height_px
    )


def scenario_curves(
    comparison: Comparison,
    pieces: Pieces,
    target: str,
    *,
    shaded: Sequence[tuple[Stretch, str]] = (),
) -> Figure:
    """An outcome before and after, above the environment.

    The band about "After" is the range of the change, so a change is clear where it leaves "Before".
    """
    profile = profile_of(comparison, target)
    column, along = profile.outcome.column, profile.along
    low, high = (along["before"] + along[f"change_{end}"] for end in ("low", "high"))
    traces = [
        _band(pieces, along["before_low"], along["before_high"], column, NO_DATA),
        _line(pieces, along["before"].rename(column), "Before", MUTED, width=2.2),
        _line(pieces, along["after"].rename(column), "After", ACCENT, width=2.2),
        _band(pieces, low, high, column, ACCENT) | {"name": CHANGE_BAND.label, "showlegend": True},
        *_middle(comparison.walk, profile),
    ]
    panels = [
        Panel(traces, value_axis(column), 1.7),
        _environment(comparison.walk, pieces, comparison.changed_walk),
    ]
    return stacked(panels, Stretch(0, metres(comparison.walk)[-1]), shaded=shaded)


def curve_keys(comparison: Comparison, name: str) -> list[Key]:
    """What the dashed line and the bands mean, for a chart on paper."""
    middle = Key("Typical level" if name in comparison.model.targets else "Limit", MUTED, dashed=True)
    if comparison.scenario.interventions:
        return [middle, Key("90% range today", "#edeeef"), CHANGE_BAND]
    return [middle, Key("90% range", CHANGE_BAND.colour)]


def _digits(values: ArrayLike) -> int:
    """Enough decimals for four significant ones, also for a signal in volts."""
    largest = np.nanmax(np.abs(np.asarray(values, dtype=float)), initial=0.0)
    return 4 - int(min(np.log10(largest), 0)) if largest > 0 else 0


def _environment(walk: pd.DataFrame, pieces: Pieces, changed: pd.DataFrame | None = None) -> Panel:
    """Greenery on the left axis and sound on the right. Beside a scenario's values, today's are dotted."""
    sides = []
    for column, colour, factor, unit in _ENVIRONMENT:
        name = f"{quantity(column).label}, {source_words(walk, column)}"
        now = _line(pieces, (walk if changed is None else changed)[column] * factor, name, colour, width=1.5)
        traces = [now]
        if changed is not None and not changed[column].equals(walk[column]):
            then = _line(pieces, walk[column] * factor, f"{quantity(column).label} before", colour, width=1)
            traces.append(then | {"line": then["line"] | {"dash": "dot"}, "showlegend": False})
        sides.append((traces, {"ticksuffix": unit, "color": colour, "hoverformat": ".0f"}))
    return Panel(sides[0][0], sides[0][1] | {"rangemode": "tozero"}, 1, *sides[1])


def _sourced(walk: pd.DataFrame, column: str) -> str:
    return f"{title(column)}, {source_words(walk, column)}"


def _middle(walk: pd.DataFrame, profile: Profile) -> list[Figure]:
    """A dashed line, and an unseen one that keeps the axis from magnifying a change too small to matter."""
    level, reach = profile.middle, profile.outcome.span(profile.middle)
    silent = {"hoverinfo": "skip", "showlegend": False}
    trace = line([0, metres(walk)[-1]], [level, level], "", MUTED, width=1)
    room = line([0, 0], [level - reach, level + reach], "", MUTED, width=0)
    return [trace | {"line": trace["line"] | {"dash": "dash"}} | silent, room | silent]


def _line(pieces: Pieces, values: pd.Series, name: str, colour: str, *, width: float) -> Figure:
    return line(*pieces.curve(values, column=str(values.name)), name, colour, width=width)


def _band(pieces: Pieces, low: pd.Series, high: pd.Series, column: str, colour: str) -> Figure:
    (x, under), (_, over) = pieces.curve(low, column=column), pieces.curve(high, column=column)
    return band(x, under, over, colour)
