"""A study's adjusted effects and its power, as charts and tables for reading."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.analysis.adjusted import LEVEL, effect_figure, names_in_words
from streetphys_core.analysis.power import WANTED
from streetphys_core.quantities import quantity
from streetphys_core.views.figures import (
    AXIS,
    FONT,
    Figure,
    as_text,
    chart_heading,
    line,
    listed,
    row_axis,
    titled_axis,
)
from streetphys_core.views.palette import ACCENT, CAUSE, INK, MUTED, NO_DATA, SOUND, title

_LEGEND = {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"}


def forest(rows: pd.DataFrame, *, simulated: bool) -> Figure:
    """One target's effects with their 95% intervals, crude under adjusted. Filled points have q < 0.05."""
    first, at = rows.dropna(subset="estimate").iloc[0], np.arange(len(rows))
    names = [
        quantity(factor).label + (f", per {per}" if per else "") + (" †" if tangled else "")
        for factor, per, tangled in rows[["factor", "per", "tangled_with"]].to_numpy().tolist()
    ]
    filled = np.where(rows["q"] < LEVEL, "square", "square-open").tolist()
    traces = [
        _intervals(rows[["estimate", "low", "high"]], at - 0.13, "Adjusted", ACCENT, filled),
        _intervals(rows[["crude", "crude_low", "crude_high"]], at + 0.17, "Crude", NO_DATA, "circle"),
    ]
    figures = [
        {"text": as_text(effect_figure(row)), "x": 1, "xref": "paper", "xanchor": "left", "y": number}
        | {"xshift": 8, "showarrow": False, "font": {"color": INK if row["q"] < LEVEL else MUTED}}
        for number, (_, row) in enumerate(rows.iterrows())
    ]
    change = f"Change in {title(first['target'])}" + (f", {first['unit']}" if first["unit"] else "")
    layout = _layout("95% intervals. A filled square has q < 0.05", simulated) | {
        "height": 110 + 36 * len(rows),
        "margin": {"l": 50, "r": 170, "t": 34, "b": 42},
        "annotations": figures,
        "xaxis": AXIS
        | titled_axis(change)
        | {"zeroline": True, "zerolinecolor": MUTED, "rangemode": "tozero"},
        "yaxis": row_axis(names),
    }
    return {"data": traces, "layout": layout}


def tidy_effects(rows: pd.DataFrame) -> pd.DataFrame:
    """One target's effects, with no column that is wholly empty."""
    shown = pd.DataFrame(
        {
            "Factor": [quantity(name).label for name in rows["factor"]],
            "Adjusted": [effect_figure(row) for _, row in rows.iterrows()],
            "Crude": [effect_figure(row, crude=True) for _, row in rows.iterrows()],
            "p": list(map(_chance, rows["p"])),
            "q": list(map(_chance, rows["q"])),
            "Test": rows["role"].to_numpy(),
            "Lag": [lag and f"{s:.0f} s, {lag}" for s, lag in zip(rows["lag_s"], rows["lag"], strict=True)],
            "† Hard to tell from": list(map(names_in_words, rows["tangled_with"])),
            "Why not tested": rows["reason"].to_numpy(),
        }
    )
    return shown.loc[:, (shown != "").any()]


def power_curves(table: pd.DataFrame) -> Figure:
    """Power against walkers, with a curve for each length of walk."""
    traces = [
        line(rows["walkers"], rows["power"], f"{minutes:g} minutes", colour, width=2.2)
        | {"mode": "lines+markers"}
        for (minutes, rows), colour in zip(table.groupby("minutes"), (CAUSE, ACCENT, SOUND), strict=False)
    ]
    wanted = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": WANTED, "y1": WANTED}
    layout = _layout("The chance of p < 0.05 in the primary test", simulated=True) | {
        "height": 360,
        "margin": {"l": 60, "r": 10, "t": 34, "b": 42},
        "hovermode": "x unified",
        "shapes": [wanted | {"line": {"color": MUTED, "width": 1, "dash": "dash"}}],
        "xaxis": AXIS | titled_axis("Walkers") | {"rangemode": "tozero"},
        "yaxis": AXIS
        | titled_axis("Power")
        | {"range": [0, 1.03], "tickformat": ".0%", "hoverformat": ".0%"},
    }
    return {"data": traces, "layout": layout}


def power_grid(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each length of walk, and a column for each number of walkers."""
    grid = table.pivot_table("power", index="minutes", columns="walkers").map("{:.0%}".format)
    return grid.rename(columns="{} walkers".format).rename_axis("Minutes").reset_index()


def _intervals(ends: pd.DataFrame, at: ArrayLike, name: str, colour: str, symbol: object) -> Figure:
    value, low, high = ends.to_numpy(float).T
    reach = {"array": listed(high - value, 9), "arrayminus": listed(value - low, 9), "width": 0}
    return {
        "name": name,
        "mode": "markers",
        "x": listed(value, 9),
        "y": listed(at),
        "marker": {"color": colour, "symbol": symbol, "size": 9 if colour == ACCENT else 6},
        "error_x": reach | {"color": colour, "thickness": 1.6},
        "hoverinfo": "x+name",
    }


def _layout(note: str, simulated: bool) -> Figure:
    heading = chart_heading(f"Simulated data. {note}." if simulated else f"{note}.")
    return {"title": heading, "font": FONT, "legend": _LEGEND, "showlegend": True, "dragmode": False}


def _chance(p: float) -> str:
    return "" if np.isnan(p) else f"{p:.3f}" if p >= 0.001 else "< 0.001"
