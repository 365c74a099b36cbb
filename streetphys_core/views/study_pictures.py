"""A study's figures as SVG, for a paper. Each names its target, its walks and its units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from streetphys_core.analysis.adjusted import effect_figure
from streetphys_core.analysis.report import Analysis
from streetphys_core.geo import Floats
from streetphys_core.names import file_stem, free_name
from streetphys_core.quantities import quantity
from streetphys_core.views import svg
from streetphys_core.views.palette import ACCENT, CAUSE, INK, MUTED, NO_DATA, RISK, Key, format_value, title
from streetphys_core.views.study_tables import counted, walk_names
from streetphys_core.views.svg import GRID, MARGIN_PX, PAGE_PX, Picture, ToPixels
from streetphys_core.walk import evidence, runs

KINDS = ("effects", "walks", "dose_response", "build_up")
"""Every figure's file name begins with one of these and a hyphen."""

_NAMES_PX, _ROW_PX, _MOST_POINTS = 215, 30, 240
_CURVE_PX = 420


def study_pictures(analysis: Analysis) -> dict[str, Picture]:
    """By file name, without its suffix."""
    pictures: dict[str, Picture] = {}

    def add(picture: Picture, kind: str, *columns: str) -> None:
        stem = "-".join([kind, *map(file_stem, columns)])
        pictures[free_name(stem, pictures)] = picture

    for target, steps in analysis["exclusions"].groupby("target", sort=False):
        left = steps.iloc[-1]
        effects, without, *curves = (
            analysis[name][analysis[name]["target"] == target]
            for name in ("effects", "effects_without_exclusions", "dose_response", "build_up")
        )
        if len(tested := effects.dropna(subset="estimate")):
            without = without if steps["seconds_out"].any() else None
            add(_forest(effects, without, _walks_in(tested.iloc[0])), "effects", target)
        add(_walks(analysis, target, left["data"]), "walks", target)
        for kind, draw, table in zip(KINDS[2:], (_dose_response, _build_up), curves, strict=True):
            for factor, curve in table.dropna(subset=["low", "high"]).groupby("factor", sort=False):
                add(draw(curve, _walks_in(left)), kind, target, factor)
    return pictures


def _walks_in(row: pd.Series) -> str:
    return f"{counted(row['walks'], row['data'] + ' walk')} of {counted(row['walkers'], 'walker')}"


def _forest(effects: pd.DataFrame, without: pd.DataFrame | None, data: str) -> Picture:
    ends = ["estimate", "low", "high"]
    series = {
        Key("Adjusted", ACCENT): effects[ends],
        Key("Crude", MUTED): effects[["crude", "crude_low", "crude_high"]],
    }
    if without is not None:
        series[Key("Adjusted, with nothing excluded", CAUSE)] = without[ends]
    values = np.array([table.to_numpy(float) for table in series.values()])
    span, right, bottom = _padded(values), PAGE_PX - 150, 18 + _ROW_PX * len(effects)
    across = svg.scale(span, [_NAMES_PX, right])
    target, unit = effects.dropna(subset="estimate").iloc[0][["target", "unit"]]
    drawn = [
        svg.key_rows(list(series), _NAMES_PX, 7, PAGE_PX, stroke_px=2)[0],
        _x_axis(span, across, 18, bottom, _with_unit(f"Change in {title(target)}", unit)),
        svg.tag("path", d=f"M{across(np.zeros(1))[0]:.1f} 18V{bottom}", stroke=INK, stroke_width=0.8),
    ]
    for number, row in enumerate(effects.itertuples()):
        y = 18 + _ROW_PX * (number + 0.5)
        name = quantity(row.factor).label + (f", per {row.per}" if row.per else "")
        name += (" (primary)" if row.role == "primary" else "") + (" †" if row.tangled_with else "")
        drawn.append(svg.text(svg.fitted(name, _NAMES_PX - 15, 10), MARGIN_PX, y + 3, fill=INK))
        drawn.append(svg.text(effect_figure(effects.iloc[number]), right + 8, y + 3, fill=INK))
        for place, (key, one) in enumerate(zip(series, values[:, number], strict=True)):
            if np.isfinite(one).all():
                (middle, low, high), at = across(one), y + 7 * (place - (len(series) - 1) / 2)
                drawn.append(
                    svg.tag("path", d=f"M{low:.1f} {at}H{high:.1f}", stroke=key.colour, stroke_width=1.5)
                )
                drawn.append(svg.tag("circle", cx=middle, cy=at, r=2.2 if place else 3.2, fill=key.colour))
    notes = [data, "95% intervals; the figures are the adjusted ones"]
    notes += ["† Cannot be told apart from another column"] * bool(effects["tangled_with"].any())
    return svg.picture(f"Effects on {title(target)}", PAGE_PX, "".join(drawn), bottom + 32, notes)


def _walks(analysis: Analysis, target: str, data: str) -> Picture:
    """A row for each walk that has the target, so that a reader can judge the exclusions."""
    pairs = zip(walk_names(analysis.walks), analysis.walks, analysis.screened.walks, strict=True)
    rows = [(name, evidence(walk, target), evidence(kept, target)) for name, walk, kept in pairs]
    rows = [row for row in rows if np.isfinite(row[1]).any()]
    span, right = (0, max(len(values) for _, values, _ in rows) / 60), PAGE_PX - 120
    across, bottom = svg.scale(span, [_NAMES_PX, right]), 18 + 22 * len(rows)
    drawn = [
        svg.key_rows([Key("Analysed", ACCENT), Key("Left out", RISK)], _NAMES_PX, 7, PAGE_PX, stroke_px=2)[0],
        _x_axis(span, across, 18, bottom, "Time since the walk began, minutes"),
    ]
    for number, (name, values, kept) in enumerate(rows):
        top, (low, high) = 18 + 22 * number, (np.nanmin(values), np.nanmax(values))
        down = svg.scale([low, high] if low < high else [low - 1, low + 1], [top + 20, top + 2])
        drawn.append(svg.text(svg.fitted(name, _NAMES_PX - 15, 9), MARGIN_PX, top + 14, size=9, fill=INK))
        drawn.append(
            svg.text(f"{low:.3g} to {high:.3g} {quantity(target).unit}", right + 8, top + 14, size=9)
        )
        for colour, shown in ((ACCENT, np.isfinite(kept)), (RISK, np.isfinite(values) & np.isnan(kept))):
            step = len(values) // _MOST_POINTS + 1
            parts = [np.r_[start:stop:step, stop - 1] for start, stop in runs(shown)]
            d = "".join(_line(across(part / 60), down(values[part])) for part in parts)
            drawn.append(
                svg.tag("path", d=d, fill="none", stroke=colour, stroke_width=0.8, stroke_linecap="round")
            )
    notes = [counted(len(rows), f"{data} walk"), "Each has its own scale, whose range is on the right"]
    return svg.picture(f"{title(target)} in each walk", PAGE_PX, "".join(drawn), bottom + 32, notes)


def _dose_response(curve: pd.DataFrame, data: str) -> Picture:
    factor, target, detected, reference = curve.iloc[0][["factor", "target", "detected", "reference"]]
    meaning = quantity(factor)
    return _curve(
        f"{title(target)} by {meaning.label.lower()}",
        curve["dose"].to_numpy(float) * (100 if meaning.is_share else 1),
        _with_unit(title(factor), "%" if meaning.is_share else meaning.unit),
        curve,
        [data, f"Settled change from {format_value(factor, reference)}, with its 95% band"]
        + ["No effect was detected"] * (not detected),
        ACCENT if detected else NO_DATA,
    )


def _build_up(curve: pd.DataFrame, data: str) -> Picture:
    factor, target, *step = curve.iloc[0][["factor", "target", "from_dose", "to_dose"]]
    label, (before, after) = quantity(factor).label, (format_value(factor, dose) for dose in step)
    notes = [data, f"{label} goes from {before} to {after}", "95% band"]
    heading = f"{title(target)} after a step in {label.lower()}"
    return _curve(heading, curve["second"].to_numpy(float), "Time since the step, s", curve, notes, ACCENT)


def _curve(
    heading: str, x: Floats, along: str, curve: pd.DataFrame, notes: list[str], colour: str
) -> Picture:
    values = change, low, high = curve[["change", "low", "high"]].to_numpy(float).T
    left, right, bottom = 58, _CURVE_PX - 20, 200
    span, reach = (x[0], x[-1]), _padded(values)
    across, down = svg.scale(span, [left, right]), svg.scale(reach, [bottom, 4])
    drawn = [_x_axis(span, across, 4, bottom, along)]
    for tick in svg.ticks(*reach, 4):
        y = down(tick)
        drawn.append(
            svg.tag("path", d=f"M{left} {y:.1f}H{right}", stroke=GRID if tick else INK, stroke_width=0.7)
        )
        drawn.append(svg.text(_tick_words(tick), left - 5, float(y) + 3, size=9.5, anchor="end"))
    upright = _with_unit(f"Change in {title(curve['target'].iloc[0])}", curve["unit"].iloc[0])
    turned = f"translate(17 {bottom / 2}) rotate(-90)"
    drawn += [
        svg.text(upright, 0, 0, size=9.5, fill=INK, anchor="middle", transform=turned),
        svg.tag(
            "path",
            d=_line(across(np.r_[x, x[::-1]]), down(np.r_[low, high[::-1]])),
            fill=colour,
            fill_opacity=0.2,
        ),
        svg.tag("path", d=_line(across(x), down(change)), fill="none", stroke=colour, stroke_width=2),
    ]
    return svg.picture(heading, _CURVE_PX, "".join(drawn), bottom + 32, notes)


def _x_axis(span: Sequence[float], across: ToPixels, top: float, bottom: float, words: str) -> str:
    ticks = svg.ticks(span[0], span[1], 4)
    drawn = [svg.text(words, across(np.array(span)).mean(), bottom + 27, size=9.5, fill=INK, anchor="middle")]
    for tick, x in zip(ticks, across(ticks), strict=True):
        drawn.append(svg.tag("path", d=f"M{x:.1f} {top}V{bottom}", stroke=GRID, stroke_width=0.7))
        drawn.append(svg.text(_tick_words(tick), x, bottom + 13, size=9.5, anchor="middle"))
    return "".join(drawn)


def _padded(values: Floats) -> tuple[float, float]:
    """A range that holds the values and zero."""
    known = values[np.isfinite(values)]
    low, high = known.min(initial=0), known.max(initial=0)
    spare = 0.05 * (high - low) or 1
    return low - spare, high + spare


def _line(x: Floats, y: Floats) -> str:
    return "M" + " ".join(f"{a:.1f} {b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True))


def _tick_words(tick: float) -> str:
    return f"{tick:g}".replace("-", "−")


def _with_unit(words: str, unit: str) -> str:
    return f"{words}, {unit}" if unit else words
