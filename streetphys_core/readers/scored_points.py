"""Places with perception scores, from our own scoring or anyone else's, on one scale from 0 to 10."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Datum
from streetphys_core.quantities import CRITERIA, ELEMENT_PREFIX, ERROR, SHARES, may_be_score, share_members
from streetphys_core.readers.cells import Column, DecimalMark, columns_needed, listing, name_key, unit_of
from streetphys_core.readers.city_layers import positions_of
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.share_table import ShareUnit, as_fractions, class_columns
from streetphys_core.readers.table import header_of, headers
from streetphys_core.readers.votes import CRITERION_WORDS, MAX_CRITERIA, UNNAMED_CRITERION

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
_COUNTS = ("_q_score", "_comparisons", "_wins", "_losses", "_ties")
"""What follows each score in a table that was made from votes."""
_MEASUREMENT = re.compile(
    r"(^|[\W_])(id|fid|[xyz]|pitch|roll|tilt|yaw|fov|zoom|bearing|angle|azimuth|compass|speed|accuracy|"
    r"[hpv]dop|alt|altitude|ele|elevation|slope|distance|dist|length|leng|width|height|area)([\W_]|$)"
)
"""Words of what a camera, a GPS or a GIS records, whose values may happen to lie on the scores' scale."""
_RANGE = re.compile(r"\s*(-?\d+(?:\.\d+)?)\s*(?:-|to)\s*(-?\d+(?:\.\d+)?)\s*")
_MOST_LABELS = 10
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
    """`lat`, `lon` and the criteria found, with any of their errors, shares, elements, `file` and label.

    Beside paper B's six, a column is a criterion if it looks like one, or if `columns` names it, as in
    {"walkable": "Q7"}. `attrs["unused"]` lists the other columns of numbers.

    `scale` is the range that the file's scores use, such as "1-5", or "percentiles"; without it the values
    decide. `attrs["rescaling"]` tells the user what was done, and `attrs["label"]` which of our models gave
    the scores, if one did. `unit` is that of the shares. Rows with no position or no score are left out.
    """
    layer = read_layer(path, datum=datum, columns=columns, wanted=_WANTED, decimal=decimal)
    numbers = pd.DataFrame(layer.select_dtypes("number")).replace([np.inf, -np.inf], np.nan)
    errors_of = {name_key(header_of(layer, name) + ERROR): name + ERROR for name in numbers}
    numbers = numbers.rename(columns=lambda name: errors_of.get(name_key(name), name))
    numbers = numbers.loc[:, ~numbers.columns.duplicated()]
    own = [
        name for name in numbers if name not in CRITERIA and may_be_score(name) and name + ERROR in numbers
    ]
    view = _view_shares(path, numbers.drop(columns=own), unit)
    others = _candidates(path, numbers, own, with_classes=not view.columns.empty)
    own += [name for name in others if name in (columns or {})]
    found = [name for name in CRITERIA if name in layer] + own
    given = numbers[found].dropna(axis=1, how="all")
    if found and given.empty:
        raise InputError(
            f"{path.name} has only empty cells for {', '.join(found)}. Export it with its scores."
        )
    others = [name for name in others if name not in own]
    alike = [name for name in others if _is_like(numbers[name], given, scale, ours="model_label" in layer)]
    taken = {*given, *alike[: max(MAX_CRITERIA - len(found), 0)]}
    given = numbers[[name for name in dict.fromkeys([*CRITERIA, *numbers]) if name in taken]].astype(float)
    if given.columns.empty:
        cause = "has no column for a score such as safe or beautiful"
        available = [name for name in headers(layer) if name != "geometry"]
        raise columns_needed(path, cause, (*CRITERIA, UNNAMED_CRITERION), available)
    scores, stretch, rescaling = _rescaled(path, given, scale)
    errors = {
        name + ERROR: numbers[name + ERROR] * stretch[name] for name in given if name + ERROR in numbers
    }
    scores = scores.rename(columns=_plain_names(list(scores)))
    errors = pd.DataFrame(errors, layer.index).rename(columns=_plain_names(list(given), ERROR))
    parts = [positions_of(layer), scores, errors, view, layer.filter(["file", "model_label"])]
    points = pd.concat(parts, axis=1)[scores.notna().any(axis=1)].reset_index(drop=True)
    unused = [name for name in others if name not in given]
    if extra := [name for name in scores if name not in CRITERIA]:
        rescaling += f" Also taken as scores: {listing(extra)}."
    if unused:
        rescaling += f" Not taken as scores: {listing(unused)}."
    points.attrs = {"rescaling": rescaling} | ({"unused": unused} if unused else {})
    if label := label_of(points):
        points.attrs["label"] = label
    return points


def label_of(points: pd.DataFrame) -> str:
    """What our models said of themselves when they scored these points; empty if they did not."""
    return (
        "; ".join(points["model_label"].dropna().unique()[:_MOST_LABELS]) if "model_label" in points else ""
    )


def _candidates(path: Path, numbers: pd.DataFrame, own: list[str], *, with_classes: bool) -> list[str]:
    """The columns of numbers that have no other use."""
    used = {*CRITERIA, *own, *(name + suffix for name in (*CRITERIA, *own) for suffix in _COUNTS)}
    if with_classes:
        used |= {*class_columns(path, numbers), *(name for name in numbers if name_key(name) == "total")}
    return [
        name for name in numbers if name not in used and may_be_score(name) and numbers[name].notna().any()
    ]


def _is_like(column: pd.Series, known: pd.DataFrame, scale: str | None, *, ours: bool) -> bool:
    """Whether a column's values are on the scale of the `known` scores, and are nothing else that we know."""
    values, name = column.dropna(), str(column.name)
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    if values.empty or unit_of(name) or not may_be_score(name.casefold()) or _MEASUREMENT.search(words):
        return False
    low, high = _trimmed_ends(values)
    whole = (values % 1 == 0).all() and not ours
    if known.columns.empty:
        least, most = (_stated_range(scale) or (low, high)) if scale else (0, 10)
        return bool(least <= low and high <= most and (scale or not whole))
    if whole and (low == high or (known.fillna(0) % 1 > 0).any(axis=None)):
        return False
    if (span := _span(known, scale)) is None:
        return bool(known.min(axis=None) <= values.median() <= known.max(axis=None))
    return bool(span[0] <= low and high <= span[1] and (high > 1 or span[1] <= 1))


def _plain_names(criteria: list[str], suffix: str = "") -> dict[str, str]:
    """In lower case, as votes and typed words spell a criterion, unless another column is called that."""
    lower = [name.lower() for name in criteria]
    free = [(name, low) for name, low in zip(criteria, lower, strict=True) if lower.count(low) == 1]
    return {name + suffix: low + suffix for name, low in free if may_be_score(low)}


def _span(scores: pd.DataFrame, scale: str | None) -> tuple[float, float] | None:
    return _evident_range(scores, scores.apply(_trimmed_ends)) if scale is None else _stated_range(scale)


def _rescaled(path: Path, scores: pd.DataFrame, scale: str | None) -> tuple[pd.DataFrame, pd.Series, str]:
    """The scores from 0 to 10, what each column was multiplied by, and that in words."""
    if (span := _span(scores, scale)) is None:
        ends = scores.apply(_trimmed_ends)
        low, high = ends.iloc[0], ends.iloc[1]
        stretched = ((scores - low) / (high - low) * 10).clip(0, 10)
        done = (
            "Each score was stretched so that its 1st percentile in this file is 0 and its 99th is 10, "
            "and values beyond those count as 0 or 10."
        )
        return (
            stretched.mask(stretched.isna() & scores.notna(), 5.0),
            10 / (high - low).where(high > low),
            done,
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
    stretch = pd.Series(10 / (high - low), scores.columns)
    return scaled.mask(strays).clip(0, 10), stretch, f"Scores from {low:g} to {high:g} {done}{dropped}."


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


def _view_shares(path: Path, numbers: pd.DataFrame, unit: ShareUnit | None) -> pd.DataFrame:
    """The shares and elements of the view from 0 to 1, or no columns where the file has none."""
    numbers = numbers.dropna(axis=1, how="all")
    ours = numbers[[name for name in numbers if name in SHARES or name.startswith(ELEMENT_PREFIX)]]
    names = class_columns(path, numbers)
    if set(names) <= set(ours) and unit != "percent" and not ((ours < 0) | (ours > 1)).any(axis=None):
        return ours
    members = {share: found for share, found in share_members(set(names.values())).items() if found}
    if not members:
        return numbers[[]]
    fractions = as_fractions(path, numbers.set_axis(numbers.index + 1), list(names), unit).set_axis(
        numbers.index
    )
    elements = {
        element: fractions[[name for name in names if names[name] == element]].sum(axis=1, min_count=1)
        for element in names.values()
    }
    table = pd.DataFrame(elements)
    shares = {
        share: table[sorted(found)].sum(axis=1, min_count=1).clip(upper=1) for share, found in members.items()
    }
    return pd.concat([pd.DataFrame(shares), table.add_prefix(ELEMENT_PREFIX)], axis=1)
