"""A study's exclusions as tables for reading, on the page and in its methods."""

import pandas as pd

from streetphys_core.analysis.exclusions import ANALYSED, RECORDED
from streetphys_core.views.palette import title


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
