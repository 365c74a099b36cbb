"""How pleasant a street sounds, on the scale of ISO 12913-3 (-1 to 1), as people rated it on the spot.

It is a straight line in the sound level and in how much traffic and natural sound is heard, which
`scripts/fit_pleasantness.py` fits to the International Soundscape Database.
"""

from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from streetphys_core.cards import Record
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.accuracy import band
from streetphys_core.quantities import rated_share
from streetphys_core.resources import ASSETS

PLEASANTNESS_CARD = ASSETS / "sound" / "pleasantness.json"
SOURCES = ("spl", "traffic", "birdsong")


class PleasantnessCard(Record):
    """The fitted line, its uncertainty, and what it rests on."""

    model: str
    data: str
    credit: str
    source: str
    terms: str
    assumed: str
    coefficients: dict[str, float]
    """One for each column of `line_terms`."""
    covariance: tuple[tuple[float, ...], ...]
    """Of the coefficients that hold at a site which was not surveyed."""
    slopes_within_sites: dict[str, float]
    scores: dict[str, dict[str, float]]


def pleasantness(inputs: pd.DataFrame) -> Floats:
    """The mean rating expected for each row's `spl`, `traffic` and `birdsong`; NaN where one is unknown."""
    return np.asarray((line_terms(inputs) @ _coefficients()).clip(-1, 1))


def pleasantness_draws(inputs: pd.DataFrame) -> Floats:
    """Pleasantness under each of eight lines that the survey allows, with a column for each row.

    Their spread is the uncertainty of a level. A draw is the same line in every call, so the spread of the
    differences between two calls is the uncertainty of a change. The inputs are taken as exact.
    """
    return np.asarray((_drawn_coefficients() @ line_terms(inputs).T).clip(-1, 1))


def rate_sound(spl: ArrayLike, traffic: ArrayLike, natural: ArrayLike) -> pd.DataFrame:
    """The `pleasantness` expected at each place of a survey, with the `low` and `high` of its 90% interval.

    `spl` is the LAeq in dB. People rated how much `traffic` and `natural` sound they heard from 1 (not at
    all) to 5 (it dominates). The interval is that of a place's mean rating, not of one person's.
    """
    try:
        columns = np.broadcast_arrays(*(np.atleast_1d(one).astype(float) for one in (spl, traffic, natural)))
    except (TypeError, ValueError) as error:
        raise InputError("Give spl, traffic and natural as numbers, with as many of each.") from error
    for name, ratings in zip(("traffic", "natural"), columns[1:], strict=True):
        if len(outside := ratings[(ratings < 1) | (ratings > 5)]):
            raise InputError(
                f"Ratings of {name} sound run from 1 to 5, but one is {outside[0]:g}. "
                "For a share of the time, give 1 + 4 × share."
            )
    inputs = pd.DataFrame(dict(zip(SOURCES, (columns[0], *map(rated_share, columns[1:])), strict=True)))
    low, high = band(pleasantness_draws(inputs)).clip(-1, 1)
    index = spl.index if isinstance(spl, pd.Series) else None
    return pd.DataFrame({"pleasantness": pleasantness(inputs), "low": low, "high": high}, index)


def line_terms(inputs: pd.DataFrame) -> Floats:
    """What the coefficients multiply: 1, the level in dB, and traffic and natural sound rated from 1 to 5."""
    spl, traffic, birdsong = inputs.reindex(columns=SOURCES).to_numpy(float, na_value=np.nan).T
    return np.column_stack([np.ones(len(inputs)), spl, 1 + 4 * traffic, 1 + 4 * birdsong])


@cache
def pleasantness_card() -> PleasantnessCard:
    return PleasantnessCard.model_validate_json(PLEASANTNESS_CARD.read_bytes())


def _coefficients() -> Floats:
    return np.array(list(pleasantness_card().coefficients.values()))


@cache
def _drawn_coefficients() -> Floats:
    """A mirrored pair for each coefficient: the fewest draws whose mean and covariance are the card's."""
    half = np.sqrt(len(_coefficients())) * np.linalg.cholesky(pleasantness_card().covariance).T
    return np.asarray(_coefficients() + np.vstack([half, -half]))
