"""Scores from pairwise votes: a Bradley-Terry fit, with paper B's Q-score beside it."""

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from scipy.special import expit

from streetphys_core.geo import Floats
from streetphys_core.readers.votes import OUTCOMES, SIDES

PRIOR_LOGITS = 1.5
"""The standard deviation of the prior on an image's strength. It keeps an unbeaten image below 10."""

_MOST_FOR_EXACT_ERRORS = 1000
_ROUNDS = 6

Codes = NDArray[np.intp]


def score_votes(votes: pd.DataFrame) -> pd.DataFrame:
    """A row for each image: `image`, its position if known, and for each criterion its score and
    `<criterion>_error`, `_q_score`, `_comparisons`, `_wins`, `_losses` and `_ties`.

    The score is ten times the chance of beating an average image, and the error is its standard error.
    An image that was not compared on a criterion has no score. Votes on an image against itself are left out.
    """
    votes = votes[votes["left"] != votes["right"]]
    codes, images = pd.factorize(pd.concat([votes[side] for side in SIDES]), sort=True)
    left, right = np.split(codes, 2)
    columns = {"image": images}
    if all(f"{side}_lat" in votes for side in SIDES):
        for axis in ("lat", "lon"):
            given = pd.concat([votes[f"{side}_{axis}"] for side in SIDES])
            columns[axis] = given.groupby(codes).first().to_numpy()
    outcome = pd.Categorical(votes["winner"], OUTCOMES).codes
    asked, criteria = pd.factorize(votes["criterion"])
    for number, criterion in enumerate(criteria):
        own = asked == number
        found = _one_criterion(left[own], right[own], outcome[own], len(images))
        columns |= {f"{criterion}{suffix}": values for suffix, values in found.items()}
    return pd.DataFrame(columns)


def _one_criterion(
    left: Codes, right: Codes, outcome: NDArray[np.int8], images: int
) -> dict[str, NDArray[np.number]]:
    tied, left_won = outcome == OUTCOMES.index("equal"), outcome == OUTCOMES.index("left")
    winner, loser = np.where(left_won, left, right), np.where(left_won, right, left)
    wins, losses, ties = (
        np.bincount(which, minlength=images)
        for which in (winner[~tied], loser[~tied], np.r_[left[tied], right[tied]])
    )
    comparisons = wins + losses + ties
    compared = comparisons > 0
    among_compared = compared.cumsum() - 1
    strength, error = np.full((2, images), np.nan)
    strength[compared], error[compared] = _bradley_terry(
        among_compared[winner], among_compared[loser], tied, compared.sum()
    )
    return {
        "": 10 * expit(strength),
        "_error": 10 * (expit(strength + error) - expit(strength - error)) / 2,
        "_q_score": np.where(compared, _q_score(winner[~tied], loser[~tied], comparisons), np.nan),
        "_comparisons": comparisons,
        "_wins": wins,
        "_losses": losses,
        "_ties": ties,
    }


def _bradley_terry(
    winner: Codes, loser: Codes, tied: NDArray[np.bool_], images: int
) -> tuple[Floats, Floats]:
    """Each image's strength in logits above the mean, and its standard error. A tie is half a win."""
    credit = np.r_[np.where(tied, 0.5, 1.0), np.full(tied.sum(), 0.5)]
    sides = np.r_[winner, loser[tied]], np.r_[loser, winner[tied]]
    wins = sparse.csr_array((credit, sides), shape=(images, images))
    strength = _likeliest_strengths(wins)

    met = sparse.triu(wins + wins.T, format="coo")
    chance = expit(strength[met.row] - strength[met.col])
    information = met.data * chance * (1 - chance)
    if images > _MOST_FOR_EXACT_ERRORS:
        return strength, np.sqrt(_propagated_variance(met.row, met.col, information, images))
    between = sparse.coo_array((information, met.coords), shape=met.shape).toarray()
    return strength, np.sqrt(strength_covariance(between).diagonal())


def _likeliest_strengths(wins: sparse.csr_array) -> Floats:
    """The mode of the posterior, where `wins[i, j]` counts the wins of one image over another."""
    images = wins.shape[0]
    winner, loser = np.array(wins.tocoo().coords, dtype=np.intp)

    def cost_and_gradient(strength: Floats) -> tuple[float, Floats]:
        chance = expit(strength[winner] - strength[loser]).clip(min=1e-300)
        pull, prior = wins.data * (1 - chance), strength / PRIOR_LOGITS**2
        gradient = prior + np.bincount(loser, pull, images) - np.bincount(winner, pull, images)
        return float(strength @ prior / 2 - wins.data @ np.log(chance)), gradient

    def hessian(strength: Floats) -> LinearOperator:
        chance = expit(strength[winner] - strength[loser])
        between = sparse.csr_array((wins.data * chance * (1 - chance), wins.indices, wins.indptr), wins.shape)
        own = PRIOR_LOGITS**-2 + between.sum(axis=0) + between.sum(axis=1)
        return LinearOperator(
            wins.shape, lambda step: own * step - between @ step - step @ between, dtype=float
        )

    fit = scipy.optimize.minimize(
        cost_and_gradient, np.zeros(images), jac=True, hess=hessian, method="Newton-CG", tol=1e-6
    )
    return np.asarray(fit.x - fit.x.mean())


def strength_covariance(information: Floats) -> Floats:
    """The covariance of the strengths about their mean, by Laplace's approximation.

    `information[i, j]` is the number of votes between two images times p(1 - p), with each vote entered on
    one side of the diagonal.
    """
    both_ways = information + information.T
    precision = np.diag(both_ways.sum(axis=0) + PRIOR_LOGITS**-2) - both_ways
    return np.linalg.inv(precision) - PRIOR_LOGITS**2 / len(information)


def _propagated_variance(first: Codes, second: Codes, information: Floats, images: int) -> Floats:
    """The diagonal of that covariance by Gaussian belief propagation, where the matrix is too large.

    An opponent tells no more about an image than the prior and its other opponents tell about itself.
    """
    ends = np.array([first, second], dtype=np.intp)
    told = np.array([information, information])
    for _ in range(_ROUNDS):
        precision = PRIOR_LOGITS**-2 + np.bincount(ends.ravel(), told.ravel(), images)
        opponent = (precision[ends] - told)[::-1]
        told = information * opponent / (information + opponent)
    return 1 / precision


def _q_score(winner: Codes, loser: Codes, comparisons: Codes) -> Floats:
    """Equations 1 to 3 of paper B, which leave a mean over no opponents undefined. Here it is 0."""
    images = len(comparisons)
    wins, losses = np.bincount(winner, minlength=images), np.bincount(loser, minlength=images)
    won, lost = wins / comparisons.clip(1), losses / comparisons.clip(1)
    of_the_beaten = np.bincount(winner, won[loser], images) / wins.clip(1)
    of_the_victors = np.bincount(loser, lost[winner], images) / losses.clip(1)
    return np.asarray(10 / 3 * (won + of_the_beaten - of_the_victors + 1))
