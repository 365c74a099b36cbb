"""The cumulative effect: response against duration of exposure, and a route walked out and back."""

import pandas as pd

from streetphys_core.analysis.cumulative import side_names
from streetphys_core.views.figures import (
    Figure,
    Panel,
    as_text,
    band,
    line,
    listed,
    stacked,
    titled_axis,
    value_axis,
)
from streetphys_core.views.palette import ACCENT, CAUSE, INK, title
from streetphys_core.walk import Stretch

_ZERO = {"zeroline": True, "zerolinecolor": "#9aa3a7"}


def duration_figure(table: pd.DataFrame) -> Figure:
    """A table from `exposure_response`: each side's change with its interval, above the number of spells."""
    factor, target, source = table[["factor", "target", "source"]].iloc[0]
    curves, counts = [], []
    colours = (CAUSE, ACCENT) if factor == "greenery" else (ACCENT, CAUSE)
    for name, colour in zip(side_names(factor), colours, strict=True):
        side = table.loc[table["surroundings"] == name, ["from_s", "to_s", "mean", "low", "high", "spells"]]
        start, end, mean, low, high, spells = side.to_numpy(float).T
        x, dotted = (start + end) / 2, {"mode": "lines+markers"}
        curves += [band(x, low, high, colour), line(x, mean, name, colour, width=2.2) | dotted]
        counts.append(line(x, spells, f"{name}: spells", colour) | {"showlegend": False})
    # The last few spells have intervals so wide that they would flatten the rest.
    reach = (table["high"] - table["low"]).fillna(0).quantile(0.7)
    span = [min(table["mean"].min(), 0) - reach, max(table["mean"].max(), 0) + reach]
    panels = [
        Panel(curves, value_axis(target) | _ZERO | ({"range": listed(span, 9)} if reach else {}), 3),
        Panel(counts, titled_axis("spells") | {"rangemode": "tozero"}),
    ]
    figure = stacked(panels, Stretch(0, float(table["to_s"].max()), "s"), height_px=260)
    return _headed(figure, f"Change in {title(target)} since entering, {source}")


def out_and_back_figure(stretches: pd.DataFrame) -> Figure:
    """The stretches of `out_and_back`: both directions over the same ground, above their difference."""
    target, source = stretches[["target", "source"]].iloc[0]
    x = ((stretches["start_m"] + stretches["end_m"]) / 2).to_numpy(float)
    out, back, difference, low, high = (
        stretches[["out", "back", "difference", "low", "high"]].to_numpy(float).T
    )
    ways = [line(x, out, "Out →", ACCENT, width=2.2), line(x, back, "← Back", CAUSE, width=2.2)]
    gap = [band(x, low, high, INK), line(x, difference, "Out less back", INK)]
    panels = [Panel(ways, value_axis(target), 1.4), Panel(gap, value_axis(target) | _ZERO)]
    figure = stacked(panels, Stretch(0, float(stretches["end_m"].max())), height_px=260)
    return _headed(figure, f"{title(target)}, {source}")


def _headed(figure: Figure, text: str) -> Figure:
    figure["layout"]["legend"]["title"] = {"text": as_text(f"{text}: ")}
    return figure
