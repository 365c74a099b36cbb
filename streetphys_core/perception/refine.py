"""People's votes test a scorer that was made from words, and refine it.

A photo's strength in a Bradley-Terry model is its score from the words, times a trust in them, plus a linear
correction on its embedding, plus a part of its own that no other photo shares. A point is about one logit.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.perception.scorer import (
    UNCHECKED,
    UNPROVEN,
    Agreement,
    Scorer,
    linear_scorer,
    score_embeddings,
)
from streetphys_core.readers.votes import SIDES, UNNAMED_CRITERION

_TRUST_SPREAD = 0.7
"""The standard deviation of the prior on the trust, about 1. Enough votes can turn the words round."""
_CORRECTION_LOGITS = _OWN_LOGITS = 0.6
"""Those of the other two parts among photos. All three together spread about as real ratings do."""

_FOLDS = 5
_MOST_CANDIDATES = 1000
_Z = 1.96


@dataclass(frozen=True, eq=False)
class _Votes:
    left: NDArray[np.intp]
    right: NDArray[np.intp]
    left_won: Floats
    """1, 0, or a half for a tie."""

    def among(self, kept: NDArray[np.bool_]) -> "_Votes":
        return _Votes(self.left[kept], self.right[kept], self.left_won[kept])

    def margins(self, strengths: Floats) -> Floats:
        return strengths[self.left] - strengths[self.right]


@dataclass(frozen=True, eq=False)
class _Prior:
    """The strengths are `words + terms @ u` and each photo's own part, for standard normal `u`."""

    words: Floats
    terms: Floats
    to_weights: float
    """What the embeddings were multiplied by, to give all terms but the first."""

    @classmethod
    def of(cls, scorer: Scorer, criterion: str, embeddings: pd.DataFrame) -> "_Prior":
        x = embeddings.to_numpy(float)
        words = score_embeddings(scorer, x)[criterion].to_numpy()
        words, x = words - words.mean(), x - x.mean(0)
        scale = _CORRECTION_LOGITS / max(np.sqrt(x.var(0).sum()), 1e-6)
        return cls(words, np.column_stack([_TRUST_SPREAD * words, scale * x]), scale)

    def likeliest(self, votes: _Votes) -> tuple[Floats, Floats]:
        """`u` and the strengths at the mode of the posterior."""
        photos, shared = self.terms.shape

        def strengths(both: Floats) -> Floats:
            return self.words + self.terms @ both[:shared] + _OWN_LOGITS * both[shared:]

        def cost_and_gradient(both: Floats) -> tuple[float, Floats]:
            margins = votes.margins(strengths(both))
            fit = votes.left_won @ log_expit(margins) + (1 - votes.left_won) @ log_expit(-margins)
            surprise = votes.left_won - expit(margins)
            pull = np.bincount(votes.left, surprise, photos) - np.bincount(votes.right, surprise, photos)
            return both @ both / 2 - fit, both - np.r_[pull @ self.terms, _OWN_LOGITS * pull]

        both = scipy.optimize.minimize(
            cost_and_gradient, np.zeros(shared + photos), jac=True, method="L-BFGS-B"
        ).x
        return both[:shared], strengths(both)


def check_scorer(scorer: Scorer, embeddings: pd.DataFrame, votes: pd.DataFrame) -> dict[str, Agreement]:
    """For each criterion with a vote that is no tie, how often the scorer prefers the photo that won.

    `embeddings` has a row for each photo, under its name in `votes`. Votes on other photos are left out.
    """
    found = {}
    for criterion in scorer.heads:
        cast = _cast(scorer, criterion, embeddings, votes)
        if (cast.left_won != 0.5).any():
            scores = score_embeddings(scorer, embeddings.to_numpy())[criterion].to_numpy()
            found[criterion] = _agreement(cast, cast.margins(scores))
    return found


def refine_scorer(scorer: Scorer, embeddings: pd.DataFrame, votes: pd.DataFrame) -> Scorer:
    """The scorer from words, moved as far as the votes warrant. Its card has both agreements."""
    if not scorer.card.words or scorer.card.refined:
        raise InputError(
            "Votes refine a scorer that was made from words alone. Give that, with all the votes."
        )
    agreement = check_scorer(scorer, embeddings, votes)
    if not agreement:
        raise InputError(
            f"No vote on {', '.join(scorer.heads)} has a winner between two of these photos. "
            "Check the photos' names and the votes' column of criteria."
        )
    mean, weights = scorer.projection.mean.astype(float), scorer.projection.basis.astype(float)
    levels = score_embeddings(scorer, mean[None]).iloc[0].to_dict()
    held_out = {}
    for column, criterion in enumerate(scorer.heads):
        if criterion in agreement:
            prior, cast = (
                _Prior.of(scorer, criterion, embeddings),
                _cast(scorer, criterion, embeddings, votes),
            )
            u = prior.likeliest(cast)[0]
            change = _TRUST_SPREAD * u[0] * weights[:, column] + prior.to_weights * u[1:]
            weights[:, column] += change
            # Votes say nothing of how these photos compare with other streets, so their mean score stays.
            levels[criterion] -= (embeddings.to_numpy(float).mean(0) - mean) @ change
            held_out[criterion] = _agreement(cast, _held_out_margins(prior, cast))
    card = scorer.card.model_copy(
        update={
            "label": words_label(scorer.card.words, held_out),
            "data": "Words, and votes of your own. Street photos of SPECS and Mapillary set only the scale.",
            "head": "Words against their opposite, refined by votes",
            "held_out": "no vote on either photo of a tested pair; the error is that of words alone",
            "agreement": agreement,
            "refined": held_out,
        }
    )
    return linear_scorer(card, mean, weights, levels.values())


def pair_worth(
    scorer: Scorer, criterion: str, embeddings: pd.DataFrame, votes: pd.DataFrame | None
) -> pd.DataFrame:
    """Photos by photos: how far one more vote on that pair would cut the variance of the refined scores."""
    if len(embeddings) < 2:
        return pd.DataFrame(0.0, embeddings.index, embeddings.index)
    doubt = _Doubt(_Prior.of(scorer, criterion, embeddings), _cast(scorer, criterion, embeddings, votes))
    return pd.DataFrame(doubt.worth(), embeddings.index, embeddings.index)


def next_pairs(
    scorer: Scorer, criterion: str, embeddings: pd.DataFrame, votes: pd.DataFrame | None, count: int = 20
) -> pd.DataFrame:
    """`left`, `right` and `criterion` of the pairs that teach the most, each given those before it.

    Of over 1,000 photos, an even sample is considered.
    """
    embeddings = embeddings.iloc[:: len(embeddings) // (_MOST_CANDIDATES + 1) + 1]
    if len(embeddings) < 2:
        raise InputError("A pair needs two photos that can be read. Add more photos.")
    doubt = _Doubt(_Prior.of(scorer, criterion, embeddings), _cast(scorer, criterion, embeddings, votes))
    still_open = ~np.tri(len(embeddings), dtype=bool)
    chosen: list[tuple[str, str]] = []
    while len(chosen) < count and still_open.any():
        left, right = divmod(int(np.where(still_open, doubt.worth(), -1).argmax()), len(embeddings))
        still_open[left, right] = False
        doubt.expect_vote(left, right)
        chosen.append((embeddings.index[left], embeddings.index[right]))
    return pd.DataFrame(chosen, columns=SIDES).assign(criterion=criterion)


def words_label(opposites: Mapping[str, str], held_out: Mapping[str, Agreement]) -> str:
    def one(name: str) -> str:
        start = f"“{name}” against “{opposites[name]}” is"
        if name not in held_out:
            return f"{start} {UNCHECKED}"
        caveat = "" if held_out[name].beats_chance else f", so it is {UNPROVEN}"
        return (
            f"{start} model-labelled and refined by votes; held out, it agrees with {held_out[name]}{caveat}"
        )

    return ". ".join(map(one, opposites))


class _Doubt:
    """What the votes leave unknown, by Laplace's approximation."""

    def __init__(self, prior: _Prior, votes: _Votes) -> None:
        strengths, photos = prior.likeliest(votes)[1], len(prior.words)
        chance = expit(strengths[:, None] - strengths)
        self.information = chance * (1 - chance)
        met = np.zeros((photos, photos))
        np.add.at(met, (votes.left, votes.right), 1)
        met = (met + met.T) * self.information
        precision = np.diag(met.sum(0)) - met
        shared = prior.terms @ prior.terms.T
        whole = shared + _OWN_LOGITS**2 * np.eye(photos)
        left_over = np.linalg.inv(np.eye(photos) + precision @ whole)
        self.among_strengths = whole @ left_over
        self.with_scores = shared @ left_over
        """The covariance of each photo's refined score with each strength."""

    def worth(self) -> Floats:
        told = _of_differences(self.with_scores.T @ self.with_scores) / len(self.with_scores)
        return np.asarray(told / (1 / self.information + _of_differences(self.among_strengths)))

    def expect_vote(self, left: int, right: int) -> None:
        """Shrink the doubt as a vote will, whichever way it goes."""
        strengths, scores = (one[:, left] - one[:, right] for one in (self.among_strengths, self.with_scores))
        information = self.information[left, right]
        gain = strengths * information / (1 + information * (strengths[left] - strengths[right]))
        self.among_strengths -= np.outer(strengths, gain)
        self.with_scores -= np.outer(scores, gain)


def _of_differences(covariance: Floats) -> Floats:
    """The variance of the difference within each pair."""
    return covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance


def _cast(scorer: Scorer, criterion: str, embeddings: pd.DataFrame, votes: pd.DataFrame | None) -> _Votes:
    """The votes on a criterion. Those that name no criterion count if the scorer has only one."""
    if votes is None or votes.empty:
        return _Votes(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))
    names = [criterion, UNNAMED_CRITERION] if len(scorer.heads) == 1 else [criterion]
    own = votes[votes["criterion"].isin(names)]
    left, right = (embeddings.index.get_indexer(own[side]) for side in SIDES)
    left_won = np.select([own["winner"] == side for side in SIDES], [1.0, 0.0], 0.5)
    return _Votes(left, right, left_won).among((left >= 0) & (right >= 0) & (left != right))


def _held_out_margins(prior: _Prior, votes: _Votes) -> Floats:
    """Each vote's margin by a fit that saw no vote on either of its photos."""
    fold = np.random.default_rng(0).permutation(len(prior.words)) % _FOLDS
    ends = np.sort([fold[votes.left], fold[votes.right]], axis=0)
    margins = np.zeros(len(votes.left))
    for folds in itertools.combinations_with_replacement(range(_FOLDS), 2):
        if (tested := (ends[0] == folds[0]) & (ends[1] == folds[1])).any():
            u = prior.likeliest(votes.among(~np.isin(ends[0], folds) & ~np.isin(ends[1], folds)))[0]
            margins[tested] = votes.among(tested).margins(prior.words + prior.terms @ u)
    return margins


def _agreement(votes: _Votes, margins: Floats) -> Agreement:
    """Wilson's interval, for as many independent votes as leaving out each photo in turn suggests."""
    decided = votes.left_won != 0.5
    right = (1 + np.sign(margins) * (2 * votes.left_won - 1))[decided] / 2
    ends = np.sort([votes.left[decided], votes.right[decided]], axis=0)
    share = right.mean()
    hits, counts = np.bincount(ends.ravel(), np.tile(right, 2)), np.bincount(ends.ravel())
    without = ((right.sum() - hits) / (len(right) - counts).clip(1))[counts > 0]
    variance = (len(without) - 1) * without.var()
    # Many hands on one pair tell about that pair alone.
    count = float(np.unique(ends, axis=1).shape[1])
    if variance > 0:
        count = min(count, max(share * (1 - share) / variance, 1))
    middle = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    reach = _Z * np.sqrt(share * (1 - share) / count + (_Z / count / 2) ** 2) / (1 + _Z**2 / count)
    low, high = (round(float(end), 3) for end in np.clip([middle - reach, middle + reach], 0, 1))
    return Agreement(share=round(float(share), 3), low=low, high=high, votes=len(right))
