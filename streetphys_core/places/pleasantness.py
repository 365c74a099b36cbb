"""How pleasant a street sounds, on the scale of ISO 12913-3 (-1 to 1), as people rated it on the spot.

It is a straight line in the sound level and in how much traffic and natural sound is heard, which
`scripts/fit_pleasantness.py` fits to the International Soundscape Database.
"""

from functools import cache

import numpy as np
import pandas as pd

from streetphys_core.cards import Record
from streetphys_core.geo import Floats
from streetphys_core.resources import ASSETS

PLEASANTNESS_CARD = ASSETS / "sound" / "pleasantness.json"
SOURCES = ("spl", "traffic", "birdsong")
DRAWS = 200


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
    """Pleasantness under each of `DRAWS` lines that the survey allows, with a column for each row.

    Their spread is the uncertainty of a level. A draw is the same line in every call, so the spread of the
    differences between two calls is the uncertainty of a change. The inputs are taken as exact.
    """
    return np.asarray((_drawn_coefficients() @ line_terms(inputs).T).clip(-1, 1))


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
    """Normal draws in mirrored pairs, rescaled so that their mean and covariance are exactly the card's."""
    half = np.random.default_rng(0).normal(size=(len(_coefficients()), DRAWS // 2))
    paired = np.hstack([half, -half])
    standard = np.linalg.solve(np.linalg.cholesky(np.cov(paired)), paired)
    return np.asarray(_coefficients() + (np.linalg.cholesky(pleasantness_card().covariance) @ standard).T)
