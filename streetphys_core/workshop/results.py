"""What a room leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from streetphys_core.perception.votes import q_scores
from streetphys_core.scenarios.interventions import Scenario

SCORE_COLUMNS = ["photo", "criterion", "q_score", "votes"]


@dataclass(frozen=True)
class Proposal:
    """A guest's design, with its stretches along the outbound walk. The name is whatever the guest typed."""

    name: str
    scenario: Scenario


@dataclass(frozen=True, eq=False)
class RoomResults:
    proposals: tuple[Proposal, ...]
    scores: pd.DataFrame
    """As `photo_scores` gives them."""
    photos: Mapping[str, bytes]
    """Each photo's name, and a small JPEG of it with no metadata."""


def photo_scores(votes: pd.DataFrame) -> pd.DataFrame:
    """`photo`, `criterion`, `q_score` (0 to 10) and the `votes` that it rests on, highest score first."""
    if votes.empty:
        return pd.DataFrame(columns=SCORE_COLUMNS)
    wide = q_scores(votes)
    scores = pd.concat(
        pd.DataFrame(
            {
                "photo": wide["image"],
                "criterion": criterion,
                "q_score": wide[criterion],
                "votes": wide[f"{criterion}_comparisons"],
            }
        )
        for criterion in votes["criterion"].unique()
    )
    return scores.dropna().sort_values(["criterion", "q_score"], ascending=[True, False], ignore_index=True)
