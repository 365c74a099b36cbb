"""A model card as tables."""

import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.views.palette import format_value, title
from streetphys_core.walk import quantity

SCORE_HEADINGS = {
    "target": "Target",
    "model": "Model",
    "mae": "MAE",
    "mae_normalised": "MAE, normalised",
    "rmse": "RMSE",
    "r2": "R²",
    "split": "Split by",
}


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
    """A table of scores as it is shown to a reader."""
    return (
        scores.assign(target=scores["target"].map(title))[list(SCORE_HEADINGS)]
        .round(3)
        .rename(columns=SCORE_HEADINGS)
    )


def verdicts(card: ModelCard) -> list[str]:
    """For each target, whether the model beats the constant."""
    return [
        f"{title(name)}: {'beats' if target.beats_constant else 'is not shown to beat'} the constant "
        f"on held-out walks (split by {target.held_out.split})."
        + " More held-out walks might settle it."
        * (not target.beats_constant and target.held_out.model.mae < target.held_out.constant.mae)
        + f" {target.caveat}." * bool(target.caveat and target.beats_constant)
        for name, target in card.targets.items()
    ]


def gate_table(card: ModelCard) -> pd.DataFrame:
    """Each input's training range, and its gate weight for each target on which it has an effect."""
    return pd.DataFrame(
        {
            "Input": quantity(column).label,
            "Range": f"{format_value(column, seen.low)} to {format_value(column, seen.high)}",
        }
        | {
            title(name): f"{target.gate[column]:.2f}" if column in target.used else "no effect found"
            for name, target in card.targets.items()
        }
        for column, seen in card.inputs.items()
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
