"""Parts of Plotly figures. A figure is a plain dictionary, which `plotly.io.show` opens.

Building `go.Figure` objects instead would take longer than a model run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streetphys_core.geo import Floats
from streetphys_core.views.palette import MUTED, rgba
from streetphys_core.walk import Stretch, quantity, runs

Figure = dict[str, Any]

FONT = {"family": '"Source Sans", sans-serif', "size": 12, "color": MUTED}
AXIS = {"gridcolor": "#eceeec", "zeroline": False, "fixedrange": True}

_MARGIN_PX = 60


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
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemdoubleclick": False},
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
    if meaning.high == 1:
        return {"tickformat": ".0%"}
    return titled_axis(meaning.unit or meaning.technical)


def titled_axis(text: str) -> Figure:
    return {"title": {"text": as_text(text), "standoff": 6}, "hoverformat": ".3~r"}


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


def _digits(values: ArrayLike) -> int:
    """Enough decimals for four significant ones, also for a signal in volts."""
    largest = np.nanmax(np.abs(np.asarray(values, dtype=float)), initial=0.0)
    return 4 - int(min(np.log10(largest), 0)) if largest > 0 else 0
