"""How far off the map's estimates typically are, and the intervals that follow from it.

The errors were measured on ground that the estimates were not fitted to.
"""

from collections.abc import Collection, Mapping
from functools import cache
from statistics import NormalDist

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.places.sound import ERROR_DB
from streetphys_core.places.view import greenery_error
from streetphys_core.quantities import quantity
from streetphys_core.walk import Mask, Source, assumed_rows, error_column, rows_from

BAND_HOLDS = 0.9
BAND_SDS = NormalDist().inv_cdf((1 + BAND_HOLDS) / 2)
_SD_PER_MEAN_ERROR = np.sqrt(np.pi / 2)
"""Of a normal distribution."""

SOURCE_ERROR = 0.16
"""For the shares of traffic and birdsong, whose estimates are unchecked: how far a surveyed site's rating of
a source lies from a guess that knows only its level."""
_DEFAULT_ERRORS = {"spl": 6.4, "greenery": 0.094}
"""The mean absolute error of the best constant, which is all that a street with no map is given."""
WORKS_DOUBT = 0.5
"""Assumed: works may do this much less or more than the street model or the catalogue says."""

Shift = dict[str, Floats]
"""For some columns, what is added to each row."""


@cache
def typical_errors() -> dict[str, float]:
    """The mean absolute error of each input that has been checked, in that input's unit."""
    return {"spl": ERROR_DB, "greenery": greenery_error()}


def error_shifts(walk: pd.DataFrame, columns: Collection[str], points: int = 2) -> list[Shift]:
    """For each of these inputs that was not measured, the steps to even `points` across its 90% interval.

    The whole walk moves at once, since a road's assumed traffic is wrong for all its length. A gap is NaN.
    """
    shifts = []
    for column, error in (typical_errors() | dict.fromkeys(("traffic", "birdsong"), SOURCE_ERROR)).items():
        if column not in columns:
            continue
        assumed = assumed_rows(walk, column)
        if (unsure := assumed | rows_from(walk, column, Source.ESTIMATED)).any():
            values = walk[column].to_numpy(float)
            default = assumed & (values == quantity(column).default)
            errors = np.where(default, _DEFAULT_ERRORS.get(column, error), error) * unsure
            reach = BAND_SDS * _SD_PER_MEAN_ERROR * errors
            steps = np.linspace(-reach, reach, points)
            shifts += [{column: shifted(column, values, step) - values} for step in steps]
    return shifts


def works_shifts(works: Mapping[str, Floats], columns: Collection[str], points: int = 2) -> list[Shift]:
    """The same for what `works` add to these inputs. They do less, or more, in all of them at once."""
    steps = {column: step for column, step in works.items() if column in columns}
    shares = np.linspace(-WORKS_DOUBT, WORKS_DOUBT, points) if steps else ()
    return [{column: share * step for column, step in steps.items()} for share in shares]


def shifted(column: str, values: Floats, step: Floats) -> Floats:
    return np.asarray(np.clip(values + step, quantity(column).low, quantity(column).high))


def band(members: Floats, moved: Floats | None = None, points: int = 2) -> Floats:
    """The low and high ends of a 90% interval, for any value worked out from each member along axis 0.

    `moved` holds the members' values again under each shift, `points` to an error. How far an error pushes an
    end outward is added to that end in quadrature, as the errors are taken to be independent. So an error
    that only scales an effect cannot turn its sign.
    """
    mean, reach = members.mean(axis=0), BAND_SDS * members.std(axis=0)
    by_input = () if moved is None else moved.reshape(-1, points, *members.shape)
    pushes = [(one.mean(axis=1) - mean, BAND_SDS * one.std(axis=1)) for one in by_input]
    ends = []
    for side in (-1, 1):
        squares = reach**2
        for shift, moved_reach in pushes:
            outward = side * shift + moved_reach - reach
            squares = squares + outward.max(axis=0).clip(min=0) ** 2
        ends.append(mean + side * np.sqrt(squares))
    return np.array(ends)


def error_of(walk: pd.DataFrame, column: str, rows: Mask | slice = slice(None)) -> float:
    """A column's typical error if any of `rows` is an estimate whose error is known; otherwise NaN."""
    known = column in typical_errors() and rows_from(walk, column, Source.ESTIMATED)[rows].any()
    return typical_errors()[column] if known else np.nan


def with_errors(walk: pd.DataFrame) -> pd.DataFrame:
    """A table for handing on, with `spl_error` and `greenery_error` on the rows that are estimated."""
    for column, error in typical_errors().items():
        name, estimated = error_column(column), rows_from(walk, column, Source.ESTIMATED)
        if name in walk or estimated.any():
            # A meter's own stated error stays, and one that an earlier estimate left behind goes.
            stated = walk.get(name, pd.Series(np.nan, walk.index))
            walk = walk.assign(**{name: stated.mask(stated == error).mask(estimated, error)})
    return walk


def format_error(column: str, error: float) -> str:
    meaning = quantity(column)
    return f"±{100 * error:.0f} points" if meaning.is_share else f"±{error:.0f} {meaning.unit}"


def error_words(walk: pd.DataFrame) -> str:
    """How far off the walk's estimates typically are; empty if it has none."""
    errors = [
        f"{format_error(column, error)} in {quantity(column).label.lower()}"
        for column in typical_errors()
        if np.isfinite(error := error_of(walk, column))
    ]
    return f"The map's estimates are typically off by {' and '.join(errors)}." if errors else ""
