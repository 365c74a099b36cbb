"""Heatmaps of associations, a pair's scatter plot, and the sound-type groups."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.views.figures import AXIS, FONT, Figure, as_text, line, listed, titled_axis, value_axis
from streetphys_core.views.palette import ACCENT, INK, NO_DATA, RISK, rgba, title
from streetphys_core.views.statistic_words import p_words
from streetphys_core.walk import Source, quantity

METHOD_NAMES = {"pearson": "Pearson’s r", "kendall": "Kendall’s tau-b", "mi": "Mutual information (nats)"}
MOST_POINTS = 3000

_SIGNED = [[0, "#c9803a"], [0.5, "#f8f8f5"], [1, "#3d97a1"]]
_UNSIGNED = [[0, "#f8f8f5"], [1, "#a47fbd"]]


def labelled(table: pd.DataFrame, *, simulated: bool) -> pd.DataFrame:
    """The table with a column that keeps simulated data recognisable once it is downloaded."""
    return table.assign(data=Source.SIMULATED.value) if simulated else table


def heatmaps(table: pd.DataFrame, *, simulated: bool) -> Figure:
    """One heatmap a method, side by side, with * for p < 0.05 and ** if q is under 0.05 too."""
    factors, targets = list(table["factor"].unique()), list(table["target"].unique())
    layout = _layout("Within walkers. * p < 0.05; ** also at a false discovery rate of 5%", simulated)
    layout |= {"height": 110 + 30 * len(factors), "annotations": []}
    layout["margin"] |= {"t": 52}
    layout["yaxis"] = _named_axis([quantity(name).label for name in factors]) | {"autorange": "reversed"}
    traces = []
    for number, (method, name) in enumerate(METHOD_NAMES.items()):
        rows = table[table["method"] == method]
        values = rows["value"].to_numpy().reshape(len(factors), -1)
        reach = float(np.nanmax(np.abs(values), initial=0.2 if method == "mi" else 0.5))
        cells = [(_cell(row), _hover(row)) for _, row in rows.iterrows()]
        text, hover = np.reshape(cells, (*values.shape, 2)).transpose(2, 0, 1).tolist()
        traces.append(
            {"type": "heatmap", "z": [listed(row) for row in np.nan_to_num(values)], "xgap": 2, "ygap": 2}
            | {"text": text, "texttemplate": "%{text}", "textfont": {"color": INK, "size": 13}}
            | {"hovertext": hover, "hoverinfo": "text", "showscale": False, "xaxis": f"x{number + 2}"}
            | {"zmin": 0 if method == "mi" else -reach, "zmax": reach}
            | {"colorscale": _UNSIGNED if method == "mi" else _SIGNED}
        )
        left = number * 0.34
        ticks = _named_axis([quantity(target).technical or quantity(target).label for target in targets])
        layout[f"xaxis{number + 2}"] = ticks | {"domain": [left, left + 0.32], "anchor": "y"}
        layout["annotations"].append(
            {"text": f"<b>{name}</b>", "x": left + 0.16, "y": 1, "xref": "paper", "yref": "paper"}
            | {"xanchor": "center", "yanchor": "bottom", "showarrow": False}
        )
    return {"data": traces, "layout": layout}


def scatter(x: Floats, y: Floats, fit: pd.Series, *, simulated: bool) -> Figure:
    """An even sample of the seconds, with the line of the Pearson row `fit`, which uses them all."""
    step, ends = len(x) // MOST_POINTS + 1, np.array([x.min(), x.max()])
    dots = line(x[::step], y[::step], "Seconds", ACCENT)
    dots |= {"mode": "markers", "marker": {"size": 4, "color": rgba(ACCENT, 0.3)}, "hoverinfo": "skip"}
    words = f"Slope {fit['slope']:.3g}, adjusted R² {fit['adjusted_r2']:.3f}, {p_words(fit['p'])}"
    layout = _layout(f"{words}. Walkers moved to the common mean", simulated) | {"height": 320}
    for axis, column in (("xaxis", fit["factor"]), ("yaxis", fit["target"])):
        layout[axis] = _measured_axis(column)
    fitted = line(ends, fit["intercept"] + fit["slope"] * ends, "Linear fit", RISK, width=2.5)
    return {"data": [dots, fitted], "layout": layout}


def group_means(groups: pd.DataFrame, *, simulated: bool) -> Figure:
    """One target's mean in each sound-type group, with its interval; rare groups are grey."""
    layout = _layout("Mean and 95% interval, walkers moved to the common mean. Grey: not tested", simulated)
    names = [f"{row.group.capitalize()} ({row.seconds:,} s)" for row in groups.itertuples()]
    layout |= {"height": 90 + 21 * len(groups), "xaxis": _measured_axis(groups["target"].iloc[0])}
    layout["yaxis"] = _named_axis(names) | {"range": [len(groups) - 0.5, -0.5], "showgrid": True}
    dots = {
        "mode": "markers",
        "x": listed(groups["mean"], 9),
        "y": list(range(len(groups))),
        "marker": {"size": 8, "color": [ACCENT if tested else NO_DATA for tested in groups["tested"]]},
        "error_x": {"array": listed(groups["high"] - groups["mean"], 9), "color": ACCENT, "width": 0},
        "hoverinfo": "x+y",
    }
    return {"data": [dots], "layout": layout}


def _layout(note: str, simulated: bool) -> Figure:
    text = as_text(f"Simulated data. {note}." if simulated else f"{note}.")
    return {
        "title": {"text": text, "font": FONT, "x": 0, "y": 1, "yanchor": "top", "pad": {"t": 8, "l": 2}},
        "margin": {"l": 50, "r": 10, "t": 30, "b": 36},
        "font": FONT,
        "showlegend": False,
        "dragmode": False,
    }


def _named_axis(names: Sequence[str]) -> Figure:
    ticks = {"tickvals": list(range(len(names))), "ticktext": [as_text(name) for name in names]}
    return AXIS | ticks | {"showgrid": False, "automargin": True, "ticks": "", "ticklabelstandoff": 4}


def _measured_axis(column: str) -> Figure:
    name = ", ".join(filter(None, (title(column), quantity(column).unit)))
    return AXIS | value_axis(column) | titled_axis(name) | {"automargin": True}


def _cell(row: pd.Series) -> str:
    if np.isnan(row["value"]):
        return "–"
    marks = "**" if row["q"] < 0.05 else "*" if row["p"] < 0.05 else ""
    return f"{round(row['value'], 2) + 0.0:.2f}{marks}".replace("-", "−")


def _hover(row: pd.Series) -> str:
    found = row["reason"] or f"95% interval {row['low']:.2f} to {row['high']:.2f}, {p_words(row['p'])}"
    return f"{as_text(quantity(row['factor']).label)} and {as_text(title(row['target']))}<br>{as_text(found)}"
