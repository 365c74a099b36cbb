"""What stands beside a scored photo."""

from collections.abc import Mapping
from html import escape

import pandas as pd

from streetphys_core.elements import ELEMENT_PREFIX
from streetphys_core.vision.overlay import class_colours
from streetphys_core.walk import SHARES, quantity

_PLACING = ("file", "t", "time", "lat", "lon", "heading", "view", "model_label")


def classes_html(shares: Mapping[str, float]) -> str:
    """The overlay's legend: each class that fills at least 1% of the view, largest first."""
    seen = {
        name.removeprefix(ELEMENT_PREFIX): share
        for name, share in shares.items()
        if name.startswith(ELEMENT_PREFIX)
    }
    colours = class_colours(tuple(seen))
    keys = "".join(
        f'<span><i style="background:{colours[name]}"></i>{escape(name)} {share:.0%}</span>'
        for name, share in sorted(seen.items(), key=lambda item: -item[1])
        if share >= 0.01
    )
    return f'<div class="classes">{keys}</div>'


def scores_html(row: pd.Series) -> str:
    """One tile for each of an image's scores."""
    tiles = "".join(
        f'<div class="tile"><b>{format(row[name], ".1f").replace("nan", "–")}</b>'
        f'<div class="quiet">{escape(quantity(name).label)}</div></div>'
        for name in row.index
        if name not in (*_PLACING, *SHARES) and not name.startswith(ELEMENT_PREFIX)
    )
    return f'<div class="tiles">{tiles}</div>'


def tidy_photo_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the elements, the label and empty columns."""
    kept = scores.drop(columns=[name for name in scores if name.startswith((ELEMENT_PREFIX, "model_label"))])
    return kept.dropna(axis=1, how="all").round(dict.fromkeys(kept.columns.difference(_PLACING), 2))
