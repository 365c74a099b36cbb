"""The sizes of all of a target's effects, fitted together, when each walker feels them more or less."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from streetphys_core.analysis.curves import Curve, Mixture
from streetphys_core.analysis.routes import Ids
from streetphys_core.geo import Floats

# Assumed until the walks show otherwise: the standard deviation of walkers' sensitivity, as a share of the
# mean, to within a factor of two. Half of its variance is shared by all of a walker's effects.
_SPREADS = np.geomspace(0.03, 1.5, 18)
_SPREAD_BELIEFS = -((np.log(_SPREADS / 0.3) / np.log(2)) ** 2) / 2
_MIXTURE_DRAWS = 32
# The prior shapes a curve but must not shrink it, so the curve may as well be this many times as large.
_ANY_SIZE = 10
# A kernel is most likely nearly right. If it is not, its corrections may have their full size.
_CORRECTIONS = Mixture(np.multiply.outer([0.2**2, 1], np.eye(3)), np.array([0.75, 0.25]))


class Sensitivities:
    """How much walkers differ in feeling each of (terms, seconds) of white responses.

    The seconds come in the order of their walkers.
    """

    def __init__(self, responses: Floats, target: Floats, walker: Ids) -> None:
        self.responses, count = responses, len(responses)
        edges = np.flatnonzero(np.diff(walker, prepend=-1, append=-1))
        self.rows = {int(walker[start]): slice(start, stop) for start, stop in pairwise(edges)}
        both = np.vstack([responses, target])
        products = np.reshape(
            [responses[:, rows] @ both[:, rows].T for rows in self.rows.values()],
            (len(self.rows), count, count + 1),
        )
        self.own = products[..., :-1]
        shape = (np.eye(count) + 1) / 2
        scores = _SPREAD_BELIEFS + [_likelihood(products, spread**2 * shape) for spread in _SPREADS]
        self.prior = softmax(scores) @ _SPREADS**2 * shape

    def discounted(self, columns: Floats) -> Floats:
        """(columns, seconds) with errors that are white again, though each walker's responses stray."""
        result = columns.copy()
        for rows, strays in zip(self.rows.values(), self._strays, strict=True):
            result[:, rows] -= columns[:, rows] @ strays.T @ strays
        return result

    @cached_property
    def _strays(self) -> list[Floats]:
        root = np.linalg.cholesky(self.prior)
        sizes, axes = np.linalg.eigh(root.T @ self.own @ root)
        mixes = root @ axes / np.sqrt(1 + sizes + np.sqrt(1 + sizes))[:, None]
        return [mix.T @ self.responses[:, rows] for mix, rows in zip(mixes, self.rows.values(), strict=True)]

    def gains(self, residual: Floats, walkers: Ids) -> Floats:
        """(terms, walks) for the walker of each walk."""
        gains = np.zeros((len(self.prior), len(walkers)))
        for (number, rows), own in zip(self.rows.items(), self.own, strict=True):
            spread = np.eye(len(own)) + self.prior @ own
            gains[:, walkers == number] = np.linalg.solve(
                spread, self.prior @ self.responses[:, rows] @ residual[rows]
            )[:, None]
        return gains


def _likelihood(products: Floats, prior: Floats) -> float:
    """The restricted log likelihood of a covariance of gains, from each walker's normal equations."""
    spread = np.eye(len(prior)) + products[..., :-1] @ prior
    discounted = np.linalg.solve(spread, products)
    gram, moments = (
        discounted[..., :-1].sum(axis=0) + 1e-6 * np.eye(len(prior)),
        discounted[..., -1].sum(axis=0),
    )
    explained = (products[..., -1] @ prior * discounted[..., -1]).sum() + moments @ np.linalg.solve(
        gram, moments
    )
    return float(explained - np.linalg.slogdet(spread)[1].sum() - np.linalg.slogdet(gram)[1]) / 2


def joint_posterior(
    gram: Floats, moments: Floats, curves: Sequence[Curve], parts: Sequence[slice]
) -> tuple[Floats, Floats]:
    """The mean and covariance of all sizes, over their likely priors. The drift has a variance of 1."""
    identity = np.eye(len(gram))
    beliefs: list[tuple[Mixture, slice]] = []
    for curve, part in zip(curves, parts, strict=True):
        middle = part.start + curve.priors.shape[1]
        beliefs += [(curve, slice(part.start, middle)), (_CORRECTIONS, slice(middle, part.stop))]
    usual, priors = identity.copy(), np.tile(identity, (_MIXTURE_DRAWS, 1, 1))
    rng = np.random.default_rng(0)
    for belief, own in beliefs * 2:
        usual[own, own] = 0
        given = np.linalg.solve(identity + gram @ usual, np.column_stack([gram[:, own], moments]))[own]
        found = belief.posterior(given[:, :-1], given[:, -1])
        alone = isinstance(belief, Curve) and len(belief.ramps) == 1
        free = _ANY_SIZE**2 * np.outer(found.mean, found.mean) if alone else 0
        usual[own, own] = np.tensordot(found.weights, belief.priors, 1) + free
        quantiles = (rng.permutation(_MIXTURE_DRAWS) + 0.5) / _MIXTURE_DRAWS
        priors[:, own, own] = belief.priors[np.searchsorted(found.weights.cumsum(), quantiles)] + free
    covariances = np.linalg.solve(identity + priors @ gram, priors)
    means = covariances @ moments
    strays = means - means.mean(axis=0)
    return means.mean(axis=0), covariances.mean(axis=0) + strays.T @ strays / len(strays)
