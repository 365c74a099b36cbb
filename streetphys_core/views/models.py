"""A model's card as tables, and its training as charts."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import pandas as pd

from streetphys_core.cards import NOT_ABOVE_CONSTANT, ModelCard, TargetCard
from streetphys_core.quantities import quantity
from streetphys_core.views.figures import Figure, Panel, chart_heading, line, stacked, titled_axis, value_axis
from streetphys_core.views.palette import ACCENT, CAUSE, GREEN, INK, MUTED, RISK, SOUND, format_value, title
from streetphys_core.walk import Stretch

_SCORE_HEADINGS = {
    "target": "Target",
    "model": "Model",
    "mae": "MAE",
    "mae_normalised": "MAE, normalised",
    "rmse": "RMSE",
    "r2": "R²",
    "split": "Split by",
}
_GATES = {
    "mi": "inputs gated by mutual information",
    "pearson": "inputs gated by Pearson's correlation",
    "kendall": "inputs gated by Kendall's correlation",
    "none": "no gate on its inputs",
}
GATE_MEANING = (
    "The gate scales each input by its association with the target before training. "
    "Training can make up for it, so it does not tell how much an input matters."
)
_BASELINES = ("constant", "persistence", "ridge")


def score_table(card: ModelCard) -> pd.DataFrame:
    """Held-out scores per target, with a row for each baseline."""
    return pd.DataFrame(
        {
            "target": name,
            "model": model,
            **scores.model_dump(),
            "split": target.held_out.split,
            "data_label": card.label,
        }
        for name, target in card.targets.items()
        for model, scores in (
            ("LSTM", target.held_out.model),
            ("constant", target.held_out.constant),
            ("persistence", target.held_out.persistence),
            ("lagged ridge", target.held_out.ridge),
        )
        if scores is not None
    )


def tidy_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """A table of scores as it is shown to a reader. Gates that cannot differ share a row."""
    if "note" in scores:
        alike = scores["note"].astype(bool) & scores["model"].isin(_GATES)
        scores = scores.assign(model=scores["model"].mask(alike, "any gate")).drop_duplicates(
            ["target", "model"]
        )
    return (
        scores.assign(target=scores["target"].map(title))[list(_SCORE_HEADINGS)]
        .round(3)
        .rename(columns=_SCORE_HEADINGS)
    )


def run_words(scores: pd.DataFrame) -> str:
    """What a comparison was run on, and at what size."""
    first = scores.iloc[0]
    inputs = ", ".join(quantity(name).label.lower() for name in first["inputs"].split(", "))
    size = f"; {first['size']}" if scores["size"].nunique() == 1 else ""
    said = [f"{first['data_label']}, from {inputs}{size}.", first.get("data_note"), first.get("note")]
    return " ".join(filter(None, said))


def verdicts(card: ModelCard) -> list[str]:
    """For each target, whether the model beats the constant, and its other caveats."""
    lines = []
    for name, target in card.targets.items():
        scores, beats = target.held_out, "beats" if target.beats_constant else "is not shown to beat"
        said = [f"{title(name)}: {beats} the constant on held-out walks (split by {scores.split})"]
        promising = target.used and scores.model.mae < scores.constant.mae and card.teacher != "law"
        if promising and not target.beats_constant:
            said.append("More held-out walks might settle it")
        said += [caveat for caveat in target.caveat.split(". ") if caveat not in ("", NOT_ABOVE_CONSTANT)]
        lines.append(". ".join(said) + ".")
    return lines


def how_it_works(card: ModelCard) -> str:
    """What the network is and how it got its weights, for a reader of its card."""
    counts = sorted({target.tuning_steps for target in card.targets.values()})
    steps = f"{counts[0]:,}" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,}"
    if card.mode == "response" and card.teacher is None:
        tuned = f"then tuned by {steps} steps" if counts[-1] else "with no step"
        return (
            f"An LSTM that was set to compute a lagged regression on the street, {tuned} of gradient "
            "descent. Its gate is cancelled by the next layer. Train again for a model that learns curves."
        )
    gate = _GATES[str(card.options.get("gate", "mi"))]
    if card.mode == "forecast":
        task = "forecast each target from the street and its own past"
    elif card.teacher == "law":
        task = "predict from the street alone, following the law that its simulated walks come from"
    else:
        task = "predict from the street alone, following smooth curves and lags that were fitted to the walks"
    kind = "An LSTM" if card.mode == "forecast" else "An ensemble of small LSTMs"
    return f"{kind} with {gate}, trained by {steps} steps of gradient descent to {task}."


def input_table(card: ModelCard) -> pd.DataFrame:
    """Each input's training range, and the targets that it moves."""

    def effect(column: str, target: TargetCard) -> str:
        if column not in target.used:
            return "is given none" if card.teacher == "law" else "no effect found"
        if card.mode == "forecast":
            return "is read"
        return "has an effect" if target.beats_constant and column not in card.assumed else "may have one"

    return pd.DataFrame(
        {
            "Input": quantity(column).label,
            "Range": f"{format_value(column, seen.low)} to {format_value(column, seen.high)}",
        }
        | {title(name): effect(column, target) for name, target in card.targets.items()}
        for column, seen in card.inputs.items()
    )


def gate_table(card: ModelCard) -> pd.DataFrame:
    """What each input is multiplied by on its way into each target's network."""
    return pd.DataFrame(
        {"Input": quantity(column).label}
        | {title(name): round(target.gate[column], 2) for name, target in card.targets.items()}
        for column in card.inputs
    )


def split_table(card: ModelCard) -> pd.DataFrame:
    """Which side of the split each walk was on."""
    return pd.DataFrame(
        {"target": name, "side": side, "walk": walk}
        for name, target in card.targets.items()
        for side, walks in (
            ("held out", target.held_out.walks),
            ("validation", target.held_out.validation),
            ("training", target.held_out.training),
            ("unused", (*target.held_out.unused, *card.data.left_out)),
        )
        for walk in walks
    )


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
    axis = titled_axis("loss") | {"type": "log", "exponentformat": "none"}
    figure = stacked([Panel(traces, axis)], Stretch(0, max(steps["step"].max(), 1)), height_px=200)
    figure["layout"]["xaxis"] |= {"ticksuffix": "", "tickprefix": "step "}
    return figure


def held_out_figure(curves: pd.DataFrame, target: str, walk: str, label: str) -> Figure:
    """Paper A's Figure 6. Baselines start hidden; a click on the legend shows them."""
    rows = curves[(curves["target"] == target) & (curves["walk"] == walk)]
    gates = rows["model"].isin(_GATES)
    if gates.any() and rows[gates].groupby("t")["predicted"].nunique().max() == 1:
        rows = rows.assign(model=rows["model"].mask(gates, "any gate")).drop_duplicates(["model", "t"])
    models = rows.groupby("model", sort=False)
    first = next(iter(models))[1]
    traces = [line(first["t"], first["observed"], "Observed", INK, width=1)]
    for (name, fit), colour in zip(models, cycle((CAUSE, GREEN, ACCENT, SOUND, MUTED, RISK))):
        hidden = {"visible": "legendonly"} if any(word in name.lower() for word in _BASELINES) else {}
        traces.append(line(fit["t"], fit["predicted"], name, colour, width=1.8) | hidden)
    span = Stretch(rows["t"].min(), rows["t"].max() + 1, "s")
    unit = quantity(target).unit
    axis = value_axis(target) | titled_axis(", ".join(filter(None, (title(target), unit))))
    figure = stacked([Panel(traces, axis)], span, height_px=320)
    layout = figure["layout"]
    layout["title"] = chart_heading(f"{title(target)} on held-out {walk} · {label}")
    layout["xaxis"] |= titled_axis("Time since the walk began")
    # Beside the plot, a legend of any length covers nothing.
    layout["legend"] = {"x": 1.01, "y": 1, "itemdoubleclick": False}
    layout["margin"] |= {"t": 32, "b": 44, "autoexpand": True}
    return figure
