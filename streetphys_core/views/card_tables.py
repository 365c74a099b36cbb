"""A model card as tables."""

import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.views.palette import format_value, title
from streetphys_core.walk import quantity


def score_table(card: ModelCard) -> pd.DataFrame:
    """Held-out scores per target, beside those of the baselines."""
    return pd.DataFrame(
        {
            "Target": title(name),
            "R²": round(target.held_out.model.r2, 2),
            "R², lagged ridge": round(target.held_out.ridge.r2, 2),
            "MAE": round(target.held_out.model.mae, 3),
            "MAE, ridge": round(target.held_out.ridge.mae, 3),
            "MAE, constant": round(target.held_out.constant.mae, 3),
        }
        for name, target in card.targets.items()
    )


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
