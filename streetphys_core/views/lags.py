"""A study's lags and dose-response curves, and a model's answer to a step, as tables and charts."""

import numpy as np
import pandas as pd

from streetphys_core.analysis.lags import FOUND
from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.response.predict import HELD_S, NO_EFFECT
from streetphys_core.views.figures import (
    Figure,
    Panel,
    as_text,
    band,
    chart_heading,
    line,
    stacked,
    titled_axis,
)
from streetphys_core.views.palette import ACCENT, CAUSE, MUTED, NO_DATA, SOUND, format_value, rgba, title
from streetphys_core.walk import Stretch


def peak_grid(peaks: pd.DataFrame) -> pd.DataFrame:
    """A row for each factor, those with a lag first, and a column for each target."""
    cells = peaks.assign(words=[_peak_words(peak) for _, peak in peaks.iterrows()])
    factors = pd.concat([peaks.dropna(subset="lag_s"), peaks])["factor"].unique()
    grid = cells.pivot(index="factor", columns="target", values="words").loc[
        factors, peaks["target"].unique()
    ]
    grid = grid.rename(index=lambda name: quantity(name).label, columns=title)
    return grid.rename_axis(index="When this rises", columns=None).reset_index()


def dose_response_figure(curve: pd.DataFrame, *, simulated: bool) -> Figure:
    """One pair's rows of `Lags.dose_response`, grey unless detected. `curves_picture` can draw it as SVG."""
    factor, target, detected, reference = curve.iloc[0][["factor", "target", "detected", "reference"]]
    meaning = quantity(factor)
    doses = curve["dose"].to_numpy(float) * (100 if meaning.is_share else 1)
    figure = _change_figure(doses, curve, ACCENT if detected else MUTED)
    suffix = "%" if meaning.is_share else f" {meaning.unit}".rstrip()
    along = f"{title(factor)}. Change from {format_value(factor, reference)}, the mean"
    figure["layout"]["xaxis"] |= titled_axis(along) | {"ticksuffix": as_text(suffix)}
    note = f"{title(target)} by {meaning.label.lower()}" + ("" if detected else ": not detected")
    return _headed(figure, note, simulated=simulated)


def build_up_figure(curve: pd.DataFrame, *, simulated: bool) -> Figure:
    """One pair's rows of `Lags.build_up`. `curves_picture` can draw it as SVG."""
    factor, target, *step = curve.iloc[0][["factor", "target", "from_dose", "to_dose"]]
    figure = _change_figure(curve["second"].to_numpy(float), curve, ACCENT)
    before, after = (format_value(factor, dose) for dose in step)
    figure["layout"]["xaxis"] |= titled_axis("Time since the step")
    note = f"{title(target)} after {quantity(factor).label.lower()} goes from {before} to {after}"
    return _headed(figure, note, simulated=simulated)


def lag_curve(curve: pd.DataFrame, peak: pd.Series, *, simulated: bool) -> Figure:
    """The curve with its 95% band, and the peak's interval shaded where there is one."""
    lags, r, low, high = (curve[name].to_numpy(float) for name in ("lag_s", "r", "low", "high"))
    traces = [_zero(lags[-1]), band(lags, low, high, ACCENT), line(lags, r, "Partial r", ACCENT, width=2)]
    found = peak["verdict"] == FOUND
    interval = [Stretch(peak["low_s"] - 0.5, peak["high_s"] + 0.5, "s")] if found else []
    figure = stacked(
        [Panel(traces, titled_axis("Partial r"))],
        Stretch(0, lags[-1], "s"),
        shaded=[(stretch, rgba(CAUSE, 0.25)) for stretch in interval],
        cursor=peak["lag_s"] if found else None,
    )
    note = f"{title(peak['target'])} after {quantity(peak['factor']).label.lower()}: {_peak_words(peak)}"
    return _headed(figure, note, simulated=simulated)


def step_curve(change: pd.Series, timing: pd.Series, label: str) -> Figure:
    """The target's change while the factor is raised (shaded) and afterwards; `label` is the model's."""
    meaning = quantity(timing["target"])
    traces = [_zero(2 * HELD_S), line(change.index, change, "Change", SOUND, width=2)]
    figure = stacked(
        [Panel(traces, titled_axis(f"Change, {meaning.unit}" if meaning.unit else "Change"))],
        Stretch(0, 2 * HELD_S, "s"),
        shaded=[(Stretch(0, HELD_S, "s"), rgba(NO_DATA, 0.15))],
        cursor=None if timing["verdict"] == NO_EFFECT else timing["half_effect_s"],
    )
    step = f"{quantity(timing['factor']).label.lower()} {_step_words(timing)} while shaded"
    return _headed(figure, f"{label}. {title(timing['target'])}, {step}")


def step_words(table: pd.DataFrame) -> pd.DataFrame:
    """The step table for reading, with the inputs that have an effect first."""
    table = table.sort_values("verdict", key=lambda verdict: verdict == NO_EFFECT, kind="stable")
    columns = {
        "Input": [f"{quantity(row['factor']).label} {_step_words(row)}" for _, row in table.iterrows()],
        "Target": table["target"].map(title),
        "Effect": [
            NO_EFFECT
            if row["verdict"] == NO_EFFECT
            else f"{row['effect']:+.3g} {quantity(row['target']).unit}"
            for _, row in table.iterrows()
        ],
        "Delay": table["delay_s"].map(_seconds),
        "Half effect": table["half_effect_s"].map(_seconds),
        "Recovery": np.where(
            table["recovery_s"].isna() & table["delay_s"].notna(),
            f"over {HELD_S} s",
            table["recovery_s"].map(_seconds),
        ),
    }
    return pd.DataFrame(columns)


def _change_figure(x: Floats, curve: pd.DataFrame, colour: str) -> Figure:
    change, low, high = (curve[name].to_numpy(float) for name in ("change", "low", "high"))
    # Unrounded, since a user's own columns can be of any size.
    traces = [
        _zero(x[-1]) | {"x": [x[0], x[-1]], "showlegend": False},
        band(x, low, high, colour) | {"x": [*x, *x[::-1]], "y": [*low, *high[::-1]]},
        line(x, change, "Change, with its 95% band", colour, width=2.2) | {"x": list(x)},
    ]
    axis = titled_axis(", ".join(filter(None, ("Change", curve["unit"].iloc[0]))))
    figure = stacked([Panel(traces, axis | {"nticks": 6})], Stretch(0, 1, "s"), height_px=260)
    figure["layout"]["xaxis"]["range"] = [x[0], x[-1]]
    figure["layout"]["margin"]["b"] = 44
    return figure


def _peak_words(peak: pd.Series) -> str:
    if peak["verdict"] != FOUND:
        return str(peak["verdict"])
    direction = "rises" if peak["r"] > 0 else "falls"
    return f"{direction} at {peak['lag_s']:.0f} s ({peak['low_s']:.0f} to {peak['high_s']:.0f})"


def _step_words(timing: pd.Series) -> str:
    return "+" + format_value(timing["factor"], timing["step"]).replace("%", " points")


def _seconds(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.0f} s"


def _zero(end_s: float) -> Figure:
    return line([0, end_s], [0, 0], "", NO_DATA, width=1) | {"hoverinfo": "skip"}


def _headed(figure: Figure, words: str, *, simulated: bool = False) -> Figure:
    words = f"Simulated data. {words}" if simulated else words
    margin = figure["layout"]["margin"] | {"t": 30, "r": 20}
    return figure | {
        "layout": figure["layout"] | {"title": chart_heading(words), "margin": margin, "showlegend": False}
    }
