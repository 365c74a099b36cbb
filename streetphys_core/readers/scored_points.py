"""Places with perception scores, from our own scoring or anyone else's, on one scale from 0 to 10."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Datum
from streetphys_core.quantities import CRITERIA, ELEMENT_PREFIX, SHARES, share_members
from streetphys_core.readers.cells import Column, DecimalMark, columns_needed
from streetphys_core.readers.city_layers import positions_of
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.share_table import ShareUnit, as_fractions, class_columns
from streetphys_core.readers.table import headers
from streetphys_core.readers.votes import CRITERION_WORDS

PERCENTILES = "percentiles"

_FORMS = ("{}", "{} score", "score {}", "qscore {}", "trueskill score {}", "pred {}")
_WANTED = (
    *(
        Column(name, tuple(form.format(word) for form in _FORMS for word in (name, *words)), "number")
        for name, words in CRITERION_WORDS.items()
    ),
    Column("file", ("filename", "file path", "filename key", "image", "photo", "panoid"), "text"),
    Column("model_label", kind="text"),
)
_RANGE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:-|to)\s*(-?\d+(?:\.\d+)?)\s*")
_OVERSHOOT = 0.1
"""How far past the end of its scale a model's prediction may land, as a share of the scale."""


def read_scored_points(
    path: Path,
    *,
    scale: str | None = None,
    unit: ShareUnit | None = None,
    datum: Datum = "wgs84",
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
) -> pd.DataFrame:
    """`lat`, `lon` and the criteria found, with any shares, elements and `file`.

    `scale` is the range that the file's scores use, such as "1-5", or "percentiles"; without it the values
    decide. `attrs["rescaling"]` tells the user what was done, and `attrs["label"]` which of our models gave
    the scores, if one did. `unit` is that of the shares. Rows with no position or no score are left out.
    """
    layer = read_layer(path, datum=datum, columns=columns, wanted=_WANTED, decimal=decimal)
    found = [name for name in CRITERIA if name in layer]
    if not found:
        cause = "has no column for a score such as safe or beautiful"
        raise columns_needed(path, cause, CRITERIA, [name for name in headers(layer) if name != "geometry"])
    given = layer[found].astype(float).replace([np.inf, -np.inf], np.nan).dropna(axis=1, how="all")
    if given.empty:
        raise InputError(
            f"{path.name} has only empty cells for {', '.join(found)}. Export it with its scores."
        )
    scores, rescaling = _rescaled(path, given, scale)
    parts = [positions_of(layer), scores, _view_shares(path, layer, unit), layer.filter(["file"])]
    points = pd.concat(parts, axis=1)[scores.notna().any(axis=1)].reset_index(drop=True)
    points.attrs = {"rescaling": rescaling}
    if "model_label" in layer:
        points.attrs["label"] = "; ".join(layer["model_label"].dropna().unique()[:3])
    return points


def _rescaled(path: Path, scores: pd.DataFrame, scale: str | None) -> tuple[pd.DataFrame, str]:
    ends = scores.apply(_trimmed_ends)
    span = _evident_range(scores, ends) if scale is None else _stated_range(scale)
    if span is None:
        low, high = ends.iloc[0], ends.iloc[1]
        stretched = ((scores - low) / (high - low) * 10).clip(0, 10)
        return stretched.mask(stretched.isna() & scores.notna(), 5.0), (
            "Each score was stretched so that its 1st percentile in this file is 0 and its 99th is 10, "
            "and values beyond those count as 0 or 10."
        )
    low, high = span
    scaled = (scores - low) * (10 / (high - low))
    strays = (scaled - 5).abs() > 5 + 10 * _OVERSHOOT
    count = int(strays.sum(axis=None))
    if scale and count > scores.count().sum() / 10:
        raise InputError(
            f"{path.name} has scores from {scores.min(axis=None):g} to {scores.max(axis=None):g}, which do "
            f"not fit a scale of {low:g} to {high:g}. Give their true scale, or choose {PERCENTILES}."
        )
    done = "were kept as they are" if span == (0, 10) else "were stretched evenly to run from 0 to 10"
    dropped = f", leaving out {count:,} far outside that range" if count else ""
    return scaled.mask(strays).clip(0, 10), f"Scores from {low:g} to {high:g} {done}{dropped}."


def _trimmed_ends(scores: pd.Series) -> pd.Series:
    """The 1st and 99th percentiles, which from ten values on are never the lowest and the highest."""
    values = np.sort(scores.dropna().to_numpy())
    skip = max(len(values) // 100, int(len(values) >= 10))
    ends = values[[skip, -1 - skip]]
    return pd.Series(ends if ends[0] < ends[1] else values[[0, -1]])


def _evident_range(scores: pd.DataFrame, ends: pd.DataFrame) -> tuple[float, float] | None:
    low, high = ends.min(axis=None), ends.max(axis=None)
    if low >= 0 and high <= 1 and not ((scores > 1 + _OVERSHOOT) & (scores <= 10)).any(axis=None):
        return 0, 1
    return (0, 10) if low >= 0 and high <= 10 else None


def _stated_range(scale: str) -> tuple[float, float] | None:
    if scale == PERCENTILES:
        return None
    ends = _RANGE.fullmatch(scale)
    if not ends or float(ends[1]) >= float(ends[2]):
        raise InputError(
            f"'{scale}' is not a scale. Give its low and high ends, as in 1-5, or {PERCENTILES}."
        )
    return float(ends[1]), float(ends[2])


def _view_shares(path: Path, layer: pd.DataFrame, unit: ShareUnit | None) -> pd.DataFrame:
    """The shares and elements of the view from 0 to 1, or no columns where the file has none."""
    numbers = pd.DataFrame(layer.select_dtypes("number")).dropna(axis=1, how="all")
    ours = numbers[[name for name in numbers if name in SHARES or name.startswith(ELEMENT_PREFIX)]]
    names = class_columns(path, numbers)
    if set(names) <= set(ours) and unit != "percent" and not ((ours < 0) | (ours > 1)).any(axis=None):
        return ours
    members = {share: found for share, found in share_members(set(names.values())).items() if found}
    if not members:
        return numbers[[]]
    numbers.index += 1
    fractions = as_fractions(path, numbers, list(names), unit).set_axis(layer.index)
    elements = {
        element: fractions[[name for name in names if names[name] == element]].sum(axis=1, min_count=1)
        for element in names.values()
    }
    table = pd.DataFrame(elements)
    shares = {
        share: table[sorted(found)].sum(axis=1, min_count=1).clip(upper=1) for share, found in members.items()
    }
    return pd.concat([pd.DataFrame(shares), table.add_prefix(ELEMENT_PREFIX)], axis=1)
