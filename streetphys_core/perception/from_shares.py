"""The six scores from nothing but the four shares of the view: a rough estimate that needs no photo."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from streetphys_core.cards import Record
from streetphys_core.geo import Floats
from streetphys_core.quantities import CRITERIA, SHARES
from streetphys_core.resources import ASSETS

SHARE_SCORES_CARD = ASSETS / "share_scores" / "card.json"
FROM_MAP_LABEL = (
    "Rough estimate from the map, with no photo: little more than greenery under six names. For research only"
)


def bent(shares: Floats, bend: float) -> Floats:
    """Shares on a rising curve from 0 to 1: straight at a bend of 0, else steepest at the start."""
    return shares * (1 + bend) / (1 + bend * shares)


class Curve(Record):
    """One criterion, as an intercept plus a weighted sum of the bent shares."""

    bend: float
    intercept: float
    weights: dict[str, float]

    def __call__(self, shares: Floats) -> Floats:
        """Scores for rows of SHARES."""
        weights = np.array([self.weights[name] for name in SHARES])
        return np.asarray(np.clip(self.intercept + bent(shares.clip(0, 1), self.bend) @ weights, 0, 10))


class HeldOut(Record):
    """Agreement with people's scores at places in cities that the fit had not seen."""

    places: int
    r2: float
    rmse: float
    spearman: float
    spearman_within_city: float


class ShareCard(Record):
    format: Literal[1]
    label: str
    data: str
    credit: str
    terms: str
    scale: str
    method: str
    held_out: dict[str, HeldOut]
    coefficients: dict[str, Curve]


@dataclass(frozen=True, eq=False)
class ShareScorer:
    card: ShareCard

    def __call__(self, shares: pd.DataFrame) -> pd.DataFrame:
        """CRITERIA from 0 to 10 for shares from 0 to 1. A row that lacks any share gets NaN."""
        return pd.DataFrame(self.as_array(shares), index=shares.index, columns=list(CRITERIA))

    def as_array(self, shares: pd.DataFrame) -> Floats:
        values = np.column_stack([shares[name].to_numpy(float, na_value=np.nan) for name in SHARES])
        return np.column_stack([self.card.coefficients[name](values) for name in CRITERIA])


@cache
def load_share_scorer() -> ShareScorer:
    """The shipped model, read once."""
    return ShareScorer(ShareCard.model_validate_json(SHARE_SCORES_CARD.read_bytes()))
