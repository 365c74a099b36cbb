"""A study's walks and exclusions as tables for reading, on the page and in its methods."""

from collections.abc import Sequence

import pandas as pd

from streetphys_core.analysis.adjusted import effect_figure
from streetphys_core.analysis.exclusions import ANALYSED, RECORDED
from streetphys_core.quantities import quantity
from streetphys_core.views.palette import title
from streetphys_core.walk import label_of, walker_name


def walk_names(walks: Sequence[pd.DataFrame]) -> list[str]:
    """Numbered as in every table and card."""
    return [
        " · ".join(filter(None, [f"Walk {number}", walker_name(walk), label_of(walk, "route")]))
        for number, walk in enumerate(walks, 1)
    ]


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}" + ("" if number == 1 else "s")


def tidy_flow(flow: pd.DataFrame) -> pd.DataFrame:
    """The first and last count for each target, and between them the steps that took something out."""
    rows = flow[flow["step"].isin([RECORDED, ANALYSED]) | (flow["seconds_out"] > 0)]

    def counts(column: str) -> list[str]:
        pairs = zip(rows[column], rows[f"{column}_out"], strict=True)
        return [f"{left:,} (−{out:,})" if out else f"{left:,}" for left, out in pairs]

    steps = [f"Less {row.rule}" if row.rule else row.step.capitalize() for row in rows.itertuples()]
    columns = {"Target": list(map(title, rows["target"])), "Step": steps}
    return pd.DataFrame(
        columns | {name.capitalize(): counts(name) for name in ("walkers", "walks", "seconds")}
    )


def with_and_without(effects: pd.DataFrame, unscreened: pd.DataFrame) -> pd.DataFrame:
    """The adjusted effects beside those with nothing excluded. The last two columns are the latter's."""

    def figures(table: pd.DataFrame) -> list[str]:
        return [effect_figure(row) for _, row in table.iterrows()]

    def chances(values: pd.Series) -> list[str]:
        return ["" if pd.isna(p) else f"{p:.3f}" if p >= 0.001 else "< 0.001" for p in values]

    factors = [
        quantity(row.factor).label
        + (f", per {row.per}" if row.per else "")
        + (" (primary)" if row.role == "primary" else "")
        for row in effects.itertuples()
    ]
    columns = {"Target": list(map(title, effects["target"])), "Factor": factors, "Adjusted": figures(effects)}
    columns |= {"p": chances(effects["p"]), "q": chances(effects["q"])}
    return pd.DataFrame(
        columns | {"With nothing excluded": figures(unscreened), "Its q": chances(unscreened["q"])}
    )
