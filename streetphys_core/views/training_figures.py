"""Loss curves, and predicted against observed on held-out walks."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd

from streetphys_core.views.figures import Figure, Panel, line, stacked, titled_axis, value_axis
from streetphys_core.views.palette import ACCENT, CAUSE, GREEN, INK, MUTED, RISK, SOUND
from streetphys_core.walk import Stretch

_BASELINES = ("constant", "persistence", "ridge")


def loss_figure(reports: Sequence[Mapping[str, Any]]) -> Figure | None:
    """The losses of the fit that reported last; None until one has."""
    steps = pd.DataFrame([report for report in reports if report["step"] is not None])
    if steps.empty:
        return None
    label = steps["label"].iloc[-1]
    steps = steps[steps["label"] == label]
    traces = []
    for side, colour in (("training", MUTED), ("validation", ACCENT)):
        known = steps.dropna(subset=f"{side}_loss")
        traces.append(
            line(known["step"], known[f"{side}_loss"], f"{label}: {side}", colour) | {"mode": "lines+markers"}
        )
    figure = stacked(
        [Panel(traces, titled_axis("loss"))], Stretch(0, max(steps["step"].max(), 1)), height_px=200
    )
    figure["layout"]["xaxis"] |= {"ticksuffix": "", "tickprefix": "step "}
    return figure


def held_out_figure(curves: pd.DataFrame, target: str, walk: str, label: str) -> Figure:
    """Paper A's Figure 6. Baselines start hidden; a click on the legend shows them."""
    rows = curves[(curves["target"] == target) & (curves["walk"] == walk)]
    models = rows.groupby("model", sort=False)
    first = next(iter(models))[1]
    traces = [line(first["t"], first["observed"], f"Observed · {label}", INK, width=1)]
    for (name, fit), colour in zip(models, cycle((CAUSE, GREEN, ACCENT, SOUND, MUTED, RISK))):
        hidden = {"visible": "legendonly"} if any(word in name.lower() for word in _BASELINES) else {}
        traces.append(line(fit["t"], fit["predicted"], name, colour, width=1.8) | hidden)
    span = Stretch(rows["t"].min(), rows["t"].max() + 1, "s")
    return stacked([Panel(traces, value_axis(target))], span, height_px=260)
