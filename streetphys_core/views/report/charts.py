"""Charts as pictures. Plotly's own renderer would add 5 MB of script to a report."""

from collections.abc import Callable, Mapping, Sequence
from html import unescape

import numpy as np

from streetphys_core.geo import Floats
from streetphys_core.views.figures import Figure
from streetphys_core.views.legend import Key
from streetphys_core.views.palette import ACCENT, INK, MUTED, RISK
from streetphys_core.views.report.svg import (
    MARGIN_PX,
    PAGE_PX,
    Picture,
    fitted,
    key_rows,
    picture,
    round_number,
    tag,
    text,
)
from streetphys_core.walk import runs

_LEFT, _RIGHT = 52, PAGE_PX - 48
_GRID = "#e3e6e4"
_DASHES = {"dash": "5 4", "dot": "1.5 2.5"}
_NAMES_PX, _ROW_PX = 190, 22

ToPixels = Callable[[Floats], Floats]


def curves_picture(
    title: str, figure: Figure, notes: Sequence[str], *, shades: Sequence[Key] = (), plot_px: int = 200
) -> Picture:
    """A figure of `views.figures.stacked`. `shades` says what its shaded stretches mean."""
    layout, traces = figure["layout"], figure["data"]
    named = [trace for trace in traces if trace.get("showlegend", True)]
    keys = [Key(unescape(trace["name"]), trace["line"]["color"]) for trace in named]
    legend, top = key_rows(keys, _LEFT, 7, _RIGHT, stroke_px=2)
    top, bottom = top + 10, top + 10 + plot_px
    start, end = layout["xaxis"]["range"]
    across = _scale([start, end], [_LEFT, _RIGHT])
    drawn = [legend]
    for shape in layout["shapes"]:
        left, right = across(np.array([shape["x0"], shape["x1"]]))
        drawn.append(
            tag("rect", x=left, y=top, width=right - left, height=plot_px, **_fill(shape["fillcolor"]))
        )
    for name in dict.fromkeys(trace["yaxis"] for trace in traces):
        axis = layout[f"yaxis{name[1:]}"]
        domain = layout[f"yaxis{axis.get('overlaying', name)[1:]}"]["domain"]
        own = [trace for trace in traces if trace["yaxis"] == name]
        drawn.append(_panel(own, axis, across, bottom - plot_px * np.array(domain)))
    ticks = _ticks(start, end, 5)
    for tick, x in zip(ticks, across(ticks), strict=True):
        drawn.append(
            text(f"{tick:,g}{layout['xaxis']['ticksuffix']}", x, bottom + 14, size=9.5, anchor="middle")
        )
    explained, last = key_rows(shades, _LEFT, bottom + 30, _RIGHT, stroke_px=8)
    return picture(title, PAGE_PX, "".join(drawn) + explained, (last if shades else bottom + 14) + 5, notes)


def bars_picture(
    title: str, names: Sequence[str], columns: Mapping[str, Sequence[tuple[float, str]]], notes: Sequence[str]
) -> Picture:
    """A row for each name, and under each heading a bar for each value, with its words beside it."""
    column_px = (PAGE_PX - _NAMES_PX - MARGIN_PX) / len(columns)
    drawn = [
        text(
            fitted(name, _NAMES_PX - 2 * MARGIN_PX, 10.5), MARGIN_PX, 29 + _ROW_PX * row, size=10.5, fill=INK
        )
        for row, name in enumerate(names)
    ]
    for index, (heading, cells) in enumerate(columns.items()):
        left = _NAMES_PX + index * column_px
        values = np.nan_to_num([value for value, _ in cells])
        low, high = min(values.min(), 0), max(values.max(), 0)
        zero, *ends = left + (np.r_[0, values] - low) / (high - low or 1) * (column_px - 85)
        drawn.append(text(fitted(heading, column_px, 9.5), left, 9, size=9.5))
        drawn.append(tag("path", d=f"M{zero:.1f} 15v{_ROW_PX * len(names)}", stroke=MUTED, stroke_width=0.6))
        for row, (end, (_, words)) in enumerate(zip(ends, cells, strict=True)):
            y, colour = 19 + _ROW_PX * row, RISK if end < zero else ACCENT
            drawn.append(tag("rect", x=min(zero, end), y=y, width=abs(end - zero), height=13, fill=colour))
            drawn.append(text(words, max(zero, end) + 5, y + 10, fill=INK))
    return picture(title, PAGE_PX, "".join(drawn), 19 + _ROW_PX * len(names), notes)


def _panel(traces: Sequence[Figure], axis: Figure, across: ToPixels, span_px: Floats) -> str:
    values = np.array([value for trace in traces for value in trace["y"] if value is not None])
    if not len(values):
        return ""
    from_zero = axis.get("rangemode") == "tozero"
    # An axis spans a tenth of its level at least, so that a flat curve looks flat.
    spare = max(0.06 * np.ptp(values), (0.1 * np.abs(values).max() - np.ptp(values)) / 2) or 1
    low, high = 0 if from_zero else values.min() - spare, values.max() + spare
    down = _scale([low, high], span_px.tolist())
    drawn, ticks, right = [], _ticks(low, high, max(np.ptp(span_px) // 28, 2)), axis.get("side") == "right"
    x, anchor = (_RIGHT + 5, "start") if right else (_LEFT - 5, "end")
    for tick, y in zip(ticks, down(ticks), strict=True):
        words = f"{100 * tick:g}%" if "tickformat" in axis else f"{tick:g}{axis.get('ticksuffix', '')}"
        drawn.append(text(words, x, y + 3, size=9.5, fill=axis.get("color", MUTED), anchor=anchor))
        if not right:
            drawn.append(tag("path", d=f"M{_LEFT} {y:.1f}H{_RIGHT}", stroke=_GRID, stroke_width=0.7))
    if "title" in axis:
        upright = f"translate(17 {span_px.mean():.0f}) rotate(-90)"
        drawn.append(
            text(unescape(axis["title"]["text"]), 0, 0, size=9.5, anchor="middle", transform=upright)
        )
    return "".join([*drawn, *(_trace(trace, across, down) for trace in traces)])


def _trace(trace: Figure, across: ToPixels, down: ToPixels) -> str:
    xy = np.column_stack([across(np.array(trace["x"], float)), down(np.array(trace["y"], float))])
    d = "".join(
        "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in xy[start:stop].tolist())
        for start, stop in runs(np.isfinite(xy).all(axis=1))
    )
    if "fill" in trace:
        return tag("path", d=d, **_fill(trace["fillcolor"]))
    line = trace["line"]
    if not line["width"]:
        return ""
    dashes = _DASHES.get(line.get("dash"))
    return tag(
        "path",
        d=d,
        fill="none",
        stroke=line["color"],
        stroke_width=line["width"],
        stroke_dasharray=dashes,
        stroke_linejoin="round",
    )


def _scale(ends: Sequence[float], ends_px: Sequence[float]) -> ToPixels:
    return lambda values: np.asarray(np.interp(values, ends, ends_px))


def _ticks(low: float, high: float, at_least: float) -> Floats:
    step = round_number((high - low) / at_least)
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0)


def _fill(colour: str) -> dict[str, str]:
    """Drawing programs do not all read `rgba`."""
    if not colour.startswith("rgba"):
        return {"fill": colour}
    channels, opacity = colour.removeprefix("rgba(").removesuffix(")").rsplit(",", 1)
    return {"fill": f"rgb({channels})", "fill_opacity": opacity}
