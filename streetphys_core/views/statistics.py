"""A study's associations, transitions and cumulative effects, as tables and charts.

The tables are for reading. Downloads keep the plain names and every digit.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from streetphys_core.analysis.cumulative import side_names
from streetphys_core.analysis.transitions import OFFSETS_S, responses_around
from streetphys_core.geo import Floats
from streetphys_core.quantities import TARGETS, quantity
from streetphys_core.recordings.process import KINDS
from streetphys_core.views.figures import (
    AXIS,
    FONT,
    Figure,
    Panel,
    as_text,
    band,
    chart_heading,
    line,
    listed,
    named_axis,
    row_axis,
    stacked,
    titled_axis,
    value_axis,
)
from streetphys_core.views.palette import (
    ACCENT,
    CAUSE,
    INK,
    MUTED,
    NO_DATA,
    RISK,
    Key,
    colour_of,
    format_value,
    rgba,
    title,
)
from streetphys_core.views.route_map import Badge, RouteMap, column_map
from streetphys_core.views.shape import RouteShape, paths_of
from streetphys_core.views.study_tables import walk_names
from streetphys_core.views.words import p_words
from streetphys_core.walk import (
    Mask,
    Source,
    Stretch,
    columns_in,
    has_values,
    source_of,
)

METHOD_NAMES = {"pearson": "Pearson’s r", "kendall": "Kendall’s tau-b", "mi": "Mutual information (nats)"}
CHOSEN = Key("Chosen stretch", INK)

_MOST_POINTS = 3000
_SIGNED = [[0, "#c9803a"], [0.5, "#f8f8f5"], [1, "#3d97a1"]]
_UNSIGNED = [[0, "#f8f8f5"], [1, "#a47fbd"]]
_ZERO = {"zeroline": True, "zerolinecolor": "#9aa3a7"}
_LAG = "#17549b"
_UNIT_SHADES = (rgba("#6db0d6", 0.13), rgba("#ef9454", 0.13))


def walk_list(walks: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each walk's start and length, and how much of it has each target."""
    targets = [name for name in columns_in(walks) if name in TARGETS]
    rows = [
        {
            "Walk": name,
            "Start, UTC": f"{walk['time'].min():%Y-%m-%d %H:%M}" if has_values(walk, "time") else "",
            "Minutes": round(len(walk) / 60),
            **{title(target): f"{walk[target].notna().mean():.0%}" for target in targets if target in walk},
        }
        for name, walk in zip(walk_names(walks), walks, strict=True)
    ]
    return pd.DataFrame(rows).fillna("")


def tidy_intake(report: pd.DataFrame) -> pd.DataFrame:
    """The report of `process_study`, with usable shares in percent."""
    shown = {"Walker": report["walker"], "Route": report["route"]}
    if "seconds" in report:
        shown["Minutes"] = (report["seconds"] / 60).map("{:.0f}".format, na_action="ignore")
    for kind, label in KINDS.items():
        if (column := f"{kind}_usable") in report:
            shown[f"{label} usable"] = report[column].map("{:.0%}".format, na_action="ignore")
    if "left_out" in report:
        shown["Files not used"] = report["left_out"]
        shown["Why not"] = report.get("left_out_because")
    return pd.DataFrame(shown).dropna(axis=1, how="all").astype("str").fillna("")


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """With factors and targets under the names that the page uses, and no column that is wholly empty."""
    named = {"factor": lambda name: name and quantity(name).label, "target": title}
    words = {column: table[column].map(name) for column, name in named.items() if column in table}
    shown = table.assign(**words)
    return shown.dropna(axis=1, how="all") if len(shown) else shown


def labelled(table: pd.DataFrame, *, simulated: bool) -> pd.DataFrame:
    """The table with a column that keeps simulated data recognisable once it is downloaded."""
    return table.assign(data=Source.SIMULATED.value) if simulated else table


def heatmaps(table: pd.DataFrame, *, simulated: bool) -> Figure:
    """One heatmap a method, side by side, with * for p < 0.05 and ** if q is under 0.05 too."""
    factors, targets = list(table["factor"].unique()), list(table["target"].unique())
    layout = _layout("Within walkers. * p < 0.05; ** also at a false discovery rate of 5%", simulated)
    layout |= {"height": 110 + 30 * len(factors), "annotations": []}
    layout["margin"] |= {"t": 52}
    layout["yaxis"] = row_axis([quantity(name).label for name in factors])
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
        ticks = named_axis([quantity(target).technical or quantity(target).label for target in targets])
        layout[f"xaxis{number + 2}"] = ticks | {"domain": [left, left + 0.32], "anchor": "y"}
        layout["annotations"].append(
            {"text": f"<b>{name}</b>", "x": left + 0.16, "y": 1, "xref": "paper", "yref": "paper"}
            | {"xanchor": "center", "yanchor": "bottom", "showarrow": False}
        )
    return {"data": traces, "layout": layout}


def scatter(x: Floats, y: Floats, fit: pd.Series, *, simulated: bool) -> Figure:
    """An even sample of the seconds, with the line of the Pearson row `fit`, which uses them all."""
    step, ends = len(x) // _MOST_POINTS + 1, np.array([x.min(), x.max()])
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
    layout["yaxis"] = row_axis(names) | {"showgrid": True}
    dots = {
        "mode": "markers",
        "x": listed(groups["mean"], 9),
        "y": list(range(len(groups))),
        "marker": {"size": 8, "color": [ACCENT if tested else NO_DATA for tested in groups["tested"]]},
        "error_x": {"array": listed(groups["high"] - groups["mean"], 9), "color": ACCENT, "width": 0},
        "hoverinfo": "x+y",
    }
    return {"data": [dots], "layout": layout}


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
    return _with_legend_title(figure, f"Change in {title(target)} since entering, {source}")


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
    return _with_legend_title(figure, f"{title(target)}, {source}")


def sequence_figure(
    walk: pd.DataFrame,
    factors: Sequence[str],
    targets: Sequence[str],
    transitions: pd.DataFrame,
    lags: pd.DataFrame,
    *,
    chosen: Stretch | None = None,
) -> Figure:
    """Factors above targets on one time axis, with units shaded and transitions numbered.

    `lags` has `factor`, `target` and `lag_s`. Each transition's lag is shaded in its target's row.
    """
    rows = [column for column in (*factors, *targets) if has_values(walk, column)]
    panels = []
    for column in rows:
        colour = ACCENT if column in targets else colour_of(column)
        panels.append(Panel([line(walk["t"], walk[column], title(column), colour)], value_axis(column)))
    edges = [0, *transitions["t"], len(walk)]
    shaded = [(Stretch(edges[i], edges[i + 1], "s"), _UNIT_SHADES[i % 2]) for i in range(len(edges) - 1)]
    figure = stacked(
        panels, Stretch(0, len(walk), "s"), shaded=shaded, height_px=max(70 + 52 * len(rows), 240)
    )
    layout = _with_row_titles(figure, [title(column) for column in rows])
    for number, t in enumerate(transitions["t"].tolist(), 1):
        layout["shapes"].append(_rule(t))
        layout["annotations"].append(_note(str(number), x=t, yanchor="bottom", font={"color": _LAG}))
    lagged = transitions[["t", "factor"]].merge(lags[lags["target"].isin(rows) & (lags["lag_s"] > 0)])
    for t, target, lag_s in lagged[["t", "target", "lag_s"]].to_numpy().tolist():
        layout["shapes"].append(_lag_shade(t, t + lag_s, rows.index(target)))
    if chosen is not None:
        frame = {"type": "rect", "x0": chosen.start, "x1": chosen.end, "line": {"color": INK, "width": 1.5}}
        layout["shapes"].append(frame | {"yref": "paper", "y0": 0, "y1": 1})
    _caption(layout, f"Dashed: transition · Dark blue: lag · Values: {source_of([walk], rows)}")
    return figure


def response_figure(
    walk: pd.DataFrame, targets: Sequence[str], t: int, like: pd.DataFrame, lags: pd.DataFrame
) -> Figure:
    """The change in each target around second `t`, beside `like`: the rows of `like_responses` for its kind.

    `lags` holds the rows for its factor.
    """
    panels = []
    for target in targets:
        x, mean, low, high = (
            like.loc[like["target"] == target, ["offset_s", "mean", "low", "high"]].to_numpy(float).T
        )
        own = line(OFFSETS_S, responses_around(walk, target, [t])[0], "This one", INK, width=1)
        traces = [band(x, low, high, ACCENT), own, line(x, mean, "Like ones", ACCENT, width=2.2)]
        panels.append(Panel(traces, value_axis(target) | {"zeroline": True, "zerolinecolor": "#c9cecf"}))
    figure = stacked(
        panels,
        Stretch(int(OFFSETS_S[0]), int(OFFSETS_S[-1]), "s"),
        height_px=max(70 + 70 * len(targets), 280),
    )
    layout = _with_row_titles(figure, [f"Change in {title(target)}" for target in targets])
    layout["shapes"].append(_rule(0))
    for target, lag_s in lags[["target", "lag_s"]].dropna().to_numpy().tolist():
        if target in targets:
            layout["shapes"].append(_lag_shade(0, lag_s, targets.index(target)))
    origin = like["source"].iloc[0] if len(like) else source_of([walk], targets)
    _caption(layout, f"Black: this one · Teal: like ones, 95% interval · {origin}")
    layout["margin"]["r"] = 10
    return figure


def transition_map(shape: RouteShape, column: str, transitions: pd.DataFrame, chosen: Mask) -> RouteMap:
    """The route coloured by a column, with numbered transitions and a key for the `chosen` rows."""
    badges = [Badge(str(n), at, _LAG) for n, at in enumerate(transitions["distance"].tolist(), 1)]
    return replace(column_map(shape, column), marks={CHOSEN: paths_of(shape.walk, chosen)}, badges=badges)


def changes_words(transition: pd.Series, factors: Sequence[str]) -> str:
    """The leading change from what to what, then the other factors' changes."""
    lead = transition["factor"]
    if not lead:
        return "None of the factors changes here."
    before, after = (format_value(lead, transition[side]) for side in ("before", "after"))
    changes = [f"{quantity(lead).label} {before} → {after}"]
    for factor in factors:
        change = transition[f"{factor}_change"]
        size = format_value(factor, abs(change))
        if factor != lead and np.isfinite(change) and any(digit in size for digit in "123456789"):
            changes.append(
                f"{quantity(factor).label} {'+' if change > 0 else '−'}{size.replace('%', ' points')}"
            )
    return " · ".join(changes)


def sequence_unit_words(unit: pd.Series, columns: Sequence[str]) -> str:
    return " · ".join(f"{quantity(column).label} {format_value(column, unit[column])}" for column in columns)


def _layout(note: str, simulated: bool) -> Figure:
    return {
        "title": chart_heading(f"Simulated data. {note}." if simulated else f"{note}."),
        "margin": {"l": 50, "r": 10, "t": 30, "b": 36},
        "font": FONT,
        "showlegend": False,
        "dragmode": False,
    }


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


def _with_legend_title(figure: Figure, text: str) -> Figure:
    figure["layout"]["legend"]["title"] = {"text": as_text(f"{text}: ")}
    return figure


def _with_row_titles(figure: Figure, titles: Sequence[str]) -> Figure:
    """Name each row where it is: a legend of this many lines would wrap over the plot."""
    layout: Figure = figure["layout"]
    style = {"xref": "paper", "x": 0, "xanchor": "left", "yanchor": "bottom", "borderpad": 0}
    notes = [_note(text, yref=f"y{2 * row + 2} domain", **style) for row, text in enumerate(titles)]
    for note in notes[:1]:
        note["yshift"] = 13  # Above the transitions' numbers.
    for note in notes[1:]:
        note["bgcolor"] = "rgba(255,255,255,0.7)"
    layout.update(showlegend=False, annotations=notes)
    layout["margin"].update(t=32, b=38)
    return layout


def _caption(layout: Figure, text: str) -> None:
    corner = {"xref": "paper", "x": 1, "xanchor": "right", "y": 0, "yanchor": "top", "yshift": -19}
    layout["annotations"].append(_note(text, **corner))


def _note(text: str, **place: object) -> Figure:
    style = {"showarrow": False, "yref": "paper", "y": 1, "font": {"size": 11, "color": MUTED}}
    return {"text": as_text(text)} | style | place


def _rule(t: float) -> Figure:
    dashed = {"color": _LAG, "width": 1.2, "dash": "dash"}
    return {"type": "line", "x0": t, "x1": t, "yref": "paper", "y0": 0, "y1": 1, "line": dashed}


def _lag_shade(start: float, end: float, row: int) -> Figure:
    area = {"x0": start, "x1": end, "yref": f"y{2 * row + 2} domain", "y0": 0, "y1": 1}
    return area | {"type": "rect", "fillcolor": rgba(_LAG, 0.25), "line": {"width": 0}, "layer": "below"}
