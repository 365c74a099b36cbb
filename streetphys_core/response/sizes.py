"""The sizes of lagged effects, given that each walker feels each input more or less than the others do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from streetphys_core.geo import Floats
from streetphys_core.response.noise import Whitener, fit_whitener
from streetphys_core.response.predict import BAND_HOLDS
from streetphys_core.response.series import Windows

# Assumed: the standard deviation of a walker's sensitivity, as a share of the mean. It decides only how
# readily a walker's own effect is believed: the band takes the real spread from the walks.
SENSITIVITY_SPREAD = 0.3
LEAST_WALKERS_TO_RESAMPLE = 4
_ROUNDS = 4
_LEAST_SHARE_OF_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class Sizes:
    mean: Floats
    """For each column, its effect on the average walker."""
    personal: Floats
    """(windows, blocks): what the walkers' own sensitivities add to that."""
    residuals: Floats
    """(windows, blocks): the noise that is left."""
    whitener: Whitener
    prior: Floats
    """(columns, columns): the covariance of one walker's sizes about the mean."""


def fit_sizes(windows: Windows, columns: Floats, inputs: NDArray[np.intp]) -> Sizes:
    """A mixed model of the target on (windows, blocks, columns), each of which comes from one of `inputs`.

    The noise, the mean sizes and the walkers' own sizes depend on each other, so they are fitted in turn.
    """
    walker = np.unique(windows.walker, return_inverse=True)[1]
    residuals, prior = windows.target, np.zeros((len(inputs), len(inputs)))
    for _ in range(_ROUNDS):
        whitener = fit_whitener(windows, residuals)
        information, moments = _discounted(_products(windows, whitener, columns), prior)
        mean = _inverse(information.sum(axis=0)) @ moments.sum(axis=0)
        own = (moments - information @ mean) @ prior
        personal = np.einsum("wbc,wc->wb", columns, own[walker])
        residuals = windows.target - columns @ mean - personal
        prior = SENSITIVITY_SPREAD**2 * np.outer(mean, mean) * (inputs[:, None] == inputs)
    return Sizes(mean, personal, residuals, whitener, prior)


def band_covariance(windows: Windows, sizes: Sizes, columns: Floats, rivals: Floats) -> Floats:
    """The covariance of the mean sizes, times the square of Student's t for the band.

    `rivals` are further columns that could take over some of the effect. The covariance comes from leaving
    out one walker at a time or, with too few for that, from the fitted noise and the assumed spread.
    """
    count = columns.shape[2]
    products = _products(windows, sizes.whitener, np.dstack([columns, rivals]))
    information, moments = _discounted(products, np.pad(sizes.prior, (0, rivals.shape[2])))
    walkers, total = len(moments), information.sum(axis=0)
    covariance, freedom = _inverse(total), np.inf
    if walkers >= LEAST_WALKERS_TO_RESAMPLE:
        unexplained = moments - information @ covariance @ moments.sum(axis=0)
        shifts = np.einsum("wij,wj->wi", _inverse(total - information), unexplained)
        covariance, freedom = shifts.T @ shifts * (walkers - 1) / walkers, walkers - 1
        # Nobody can disagree about an input that only one walker met, but the noise still leaves doubt.
        least = _inverse(products[..., :-1].sum(axis=0)).diagonal() * _LEAST_SHARE_OF_NOISE
        covariance += np.diag((least - covariance.diagonal()).clip(min=0))
    return np.asarray(covariance[:count, :count] * stdtrit(freedom, (1 + BAND_HOLDS) / 2) ** 2)


def _products(windows: Windows, whitener: Whitener, columns: Floats) -> Floats:
    """(walkers, columns, columns and the target): both sides of each walker's normal equations."""
    white = whitener.array(np.dstack([columns, windows.target])).astype(float)
    walker = np.unique(windows.walker, return_inverse=True)[1]
    products = np.zeros((walker.max() + 1, columns.shape[2], columns.shape[2] + 1))
    np.add.at(products, walker, white[..., :-1].mT @ white)
    return products


def _discounted(products: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The two sides apart, each walker's counting for less the further their own sizes may stray."""
    discounted = np.asarray(np.linalg.solve(np.eye(len(prior)) + products[..., :-1] @ prior, products))
    return discounted[..., :-1], discounted[..., -1]


def _inverse(information: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(information, 1e-9))
