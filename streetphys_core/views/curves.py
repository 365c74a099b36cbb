"""Curves along a route, as Plotly figure dictionaries: `plotly.io.show(figure)` opens one.

They are plain dictionaries because building `go.Figure` objects takes longer than a model run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.views.palette import ACCENT, GREEN, INK, MUTED, SOUND, rgba, title
from streetphys_core.views.pieces import Pieces
from streetphys_core.views.words import source_words
from streetphys_core.walk import INPUTS, Stretch, has_values, metres, quantity, runs, value_columns

Figure = dict[str, Any]

_MARGIN_PX = 60
_GRID = "#eceeec"
_ENVIRONMENT = (("greenery", GREEN, 100, "%"), ("spl", SOUND, 1, " dB"))


@dataclass
class Panel:
    """One row of a figure. Traces marked `right` are read against a second axis."""

    traces: list[Figure]
    axis: Figure
    weight: float = 1.0
    right: list[Figure] = field(default_factory=list)
    right_axis: Figure = field(default_factory=dict)


def route_curves(
    walk: pd.DataFrame,
    pieces: Pieces,
    prediction: Prediction,
    targets: Sequence[str],
    *,
    other: str | None = None,
    shaded: Sequence[tuple[Stretch, str]] = (),
    position_m: float | None = None,
    height_px: int = 230,
) -> Figure:
    """Each target with its band and any recording of it, then one more column, then the environment.

    The further column is `other`, or else the first recording that the model does not predict.
    """
    panels = []
    for target in targets:
        traces = _banded(pieces, prediction, target, f"{title(target)}, predicted", ACCENT)
        traces.append(_typical(walk, prediction.typical[target]))
        if has_values(walk, target):
            name = f"{title(target)}, {source_words(walk, target)}"
            traces.append(_line(pieces, walk[target], name, INK, width=1))
        panels.append(Panel(traces, _value_axis(target), 1.3))
    extra = [name for name in value_columns(walk) if name not in (*INPUTS, *prediction.mean)]
    drawn = (*targets, *(column for column, *_ in _ENVIRONMENT))
    for column in [name for name in (other, *extra) if name and name not in drawn and has_values(walk, name)][
        :1
    ]:
        name = f"{title(column)}, {source_words(walk, column)}"
        panels.append(Panel([_line(pieces, walk[column], name, INK, width=1.2)], _value_axis(column)))
    return stacked([*panels, _environment(walk, pieces)], metres(walk)[-1], shaded, position_m, height_px)


def scenario_curves(
    comparison: Comparison,
    pieces: Pieces,
    target: str,
    *,
    shaded: Sequence[tuple[Stretch, str]] = (),
    height_px: int = 230,
) -> Figure:
    """A target before and after, with bands, above the environment before and after."""
    traces = [
        *_banded(pieces, comparison.today, target, "Before", MUTED),
        *_banded(pieces, comparison.proposed, target, "After", ACCENT),
        _typical(comparison.walk, comparison.today.typical[target]),
    ]
    panels = [
        Panel(traces, _value_axis(target), 1.7),
        _environment(comparison.walk, pieces, comparison.changed_walk),
    ]
    return stacked(panels, metres(comparison.walk)[-1], shaded, None, height_px)


def stacked(
    panels: Sequence[Panel],
    length_m: float,
    shaded: Sequence[tuple[Stretch, str]],
    position_m: float | None,
    height_px: int,
) -> Figure:
    """Panels from top to bottom over one distance axis, with shaded stretches and a cursor."""
    full_height = {"yref": "paper", "y0": 0, "y1": 1}
    shapes = [
        {"type": "rect", "x0": s.start, "x1": min(s.end, length_m), "fillcolor": colour, "layer": "below"}
        | {"line": {"width": 0}, **full_height}
        for s, colour in shaded
    ]
    if position_m is not None:
        shapes.append(
            {"type": "line", "x0": position_m, "x1": position_m, "line": {"width": 1.5}, **full_height}
        )
    layout: Figure = {
        "height": height_px,
        "margin": {"l": _MARGIN_PX, "r": _MARGIN_PX, "t": 24, "b": 20, "autoexpand": False},
        "font": {"family": '"Source Sans", sans-serif', "size": 12, "color": MUTED},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "itemdoubleclick": False},
        "hovermode": "x unified",
        "hoversubplots": "axis",
        "dragmode": False,
        "shapes": shapes,
        "xaxis": {"range": [0, length_m], "ticksuffix": " m", "hoverformat": ",.0f", "anchor": "free"}
        | {"showgrid": False, "zeroline": False, "fixedrange": True},
    }
    plain = {"gridcolor": _GRID, "zeroline": False, "fixedrange": True, "nticks": 4}
    edges = np.cumsum([0, *(panel.weight for panel in panels[::-1])]) / sum(panel.weight for panel in panels)
    traces = []
    for index, panel in enumerate(panels):
        left, right = str(2 * index + 2), str(2 * index + 3)
        domain = [edges[-index - 2] + 0.07 * (index < len(panels) - 1), edges[-index - 1]]
        layout[f"yaxis{left}"] = plain | panel.axis | {"domain": domain}
        traces += [trace | {"yaxis": f"y{left}"} for trace in panel.traces]
        if panel.right:
            beside = {"overlaying": f"y{left}", "side": "right", "showgrid": False, "tickmode": "auto"}
            layout[f"yaxis{right}"] = plain | panel.right_axis | beside
            traces += [trace | {"yaxis": f"y{right}"} for trace in panel.right]
    return {"data": traces, "layout": layout}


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


def _value_axis(column: str) -> Figure:
    meaning = quantity(column)
    return {
        "title": {"text": escape(meaning.unit or meaning.technical), "standoff": 6},
        "hoverformat": ".3~r",
    }


def _typical(walk: pd.DataFrame, level: float) -> Figure:
    line = {"color": MUTED, "width": 1, "dash": "dash"}
    ends = {"x": [0, metres(walk)[-1]], "y": [level, level]}
    return {
        "name": "Typical",
        "mode": "lines",
        "line": line,
        "hoverinfo": "skip",
        "showlegend": False,
        **ends,
    }


def _line(pieces: Pieces, values: pd.Series, name: str, colour: str, *, width: float) -> Figure:
    x, y = pieces.curve(values, column=str(values.name))
    line = {"color": colour, "width": width}
    return {
        "name": escape(name, quote=False),
        "mode": "lines",
        "x": _listed(x, 1),
        "y": _listed(y),
        "line": line,
    }


def _banded(pieces: Pieces, prediction: Prediction, target: str, name: str, colour: str) -> list[Figure]:
    """A band, as one closed shape for each unbroken run, and the line on it."""
    (x, low), (_, high) = pieces.curve(prediction.low[target]), pieces.curve(prediction.high[target])
    loops = [
        np.column_stack([np.r_[x[a:b], x[a:b][::-1], np.nan], np.r_[low[a:b], high[a:b][::-1], np.nan]])
        for a, b in runs(np.isfinite(low))
    ]
    outline = np.vstack([np.empty((0, 2)), *loops])
    band: Figure = {
        "x": _listed(outline[:, 0], 1),
        "y": _listed(outline[:, 1]),
        "mode": "none",
        "fill": "toself",
    }
    band |= {"fillcolor": rgba(colour, 0.18), "hoverinfo": "skip", "showlegend": False}
    return [band, _line(pieces, prediction.mean[target], name, colour, width=2.2)]


def _listed(values: ArrayLike, digits: int = 4) -> list[float | None]:
    """JSON has no NaN; Plotly breaks a line at null."""
    rounded = np.round(np.asarray(values, dtype=float), digits)
    return [None if value != value else value for value in rounded.tolist()]
