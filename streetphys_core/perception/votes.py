"""Q-scores from pairwise votes: equations 1 to 3 of paper B."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from streetphys_core.readers.votes import OUTCOMES, SIDES


def q_scores(votes: pd.DataFrame) -> pd.DataFrame:
    """A row for each image: `image`, its position if known, and for each criterion its score from 0 to 10
    and `<criterion>_comparisons`, `_wins`, `_losses` and `_ties`.

    The paper leaves a mean over no opponents undefined; for an image that never won or never lost, that
    term is 0. An image that was not compared on a criterion has no score. Votes on an image against
    itself are left out.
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
    left: NDArray[np.intp], right: NDArray[np.intp], outcome: NDArray[np.int8], images: int
) -> dict[str, NDArray[np.number]]:
    tied, left_won = outcome == OUTCOMES.index("equal"), outcome == OUTCOMES.index("left")
    winner, loser = np.where(left_won, left, right)[~tied], np.where(left_won, right, left)[~tied]
    wins, losses, ties = (
        np.bincount(which, minlength=images) for which in (winner, loser, np.r_[left[tied], right[tied]])
    )
    comparisons = wins + losses + ties
    won, lost = wins / comparisons.clip(1), losses / comparisons.clip(1)
    of_the_beaten = np.bincount(winner, won[loser], images) / wins.clip(1)
    of_the_victors = np.bincount(loser, lost[winner], images) / losses.clip(1)
    score = np.where(comparisons > 0, 10 / 3 * (won + of_the_beaten - of_the_victors + 1), np.nan)
    return {"": score, "_comparisons": comparisons, "_wins": wins, "_losses": losses, "_ties": ties}
