"""Heads compared on held-out photos, in the form of paper B's Tables 4 to 7."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold

from streetphys_core.errors import InputError
from streetphys_core.perception.fitting import METHODS, fit_projection

Progress = Callable[[str, int, int], None]
"""Told the stage, how many of its steps are done, and how many it has."""

MIN_PHOTOS = 20
_MIN_TRAINING = 10
_FOLDS = 10


@dataclass(frozen=True, eq=False)
class RatedSet:
    descriptors: NDArray[np.float32]
    """A row for each photo."""
    scores: pd.DataFrame
    """The same rows, with a column for each criterion. NaN where a photo was not rated on it."""
    backbone: str
    groups: pd.Series | None = None
    """Cities or the like, at least two, which are held out whole."""
    left_out: tuple[str, ...] = ()
    """Why each rated image that is not here was left out."""

    @property
    def held_out(self) -> str:
        if self.groups is None:
            return f"{_FOLDS} random folds"
        return f"each of {self.groups.nunique()} groups held out whole"


def held_out_predictions(
    rated: RatedSet, heads: Sequence[str], *, progress: Progress | None = None
) -> pd.DataFrame:
    """A row for each head, criterion and photo: `truth`, `predicted`, and whether its level was `right`.

    `usual` is the head's mean prediction for the photos that it learnt from.
    """
    groups = np.zeros(len(rated.scores)) if rated.groups is None else pd.factorize(rated.groups)[0]
    if rated.groups is None:
        folds = list(KFold(_FOLDS, shuffle=True, random_state=0).split(groups))
    else:
        folds = list(GroupKFold(min(_FOLDS, groups.max() + 1)).split(groups, groups=groups))
    parts = []
    for number, (train, test) in enumerate(folds):
        x = fit_projection(rated.descriptors[train])(rated.descriptors)
        for criterion, column in rated.scores.items():
            scores = column.to_numpy(float)
            known, asked = (rows[np.isfinite(scores[rows])] for rows in (train, test))
            if len(known) < _MIN_TRAINING:
                raise InputError(
                    f"Only {len(known)} photos rated on {criterion} are left when one group is held out. "
                    "Rate more photos in other groups, or delete the column of groups."
                )
            for name in heads if len(asked) else ():
                head = METHODS[name].fit(x[known], scores[known])
                part = {"head": name, "criterion": criterion, "group": groups[asked], "right": np.nan}
                part["usual"] = head(x[known]).mean()
                if head.kind != "linear":
                    level = head.probabilities(x[asked]).argmax(1)
                    part["right"] = (level == head.levels(scores[asked])).astype(float)
                parts.append(pd.DataFrame(part | {"truth": scores[asked], "predicted": head(x[asked])}))
        if progress:
            progress("Testing on held-out photos", number + 1, len(folds))
    return pd.concat(parts, ignore_index=True)


def spearman(predictions: pd.DataFrame) -> pd.DataFrame:
    """Heads by criteria: Spearman within each group, averaged over the groups by their size.

    Predictions are ranked by their departure from `usual`, if given. A fold that holds out good photos learns
    a lower mean, so the predictions themselves would run against the truth even for random ratings.
    Where photos differ but a head gives them all one score, it counts as 0.
    """
    departure = (predictions["predicted"] - predictions.get("usual", 0)).round(9)
    keys = ["head", "criterion", "group"]
    ranks = predictions.assign(predicted=departure).groupby(keys)[["truth", "predicted"]].rank()
    by = [predictions[key] for key in keys]
    ranks -= ranks.groupby(by).transform("mean")
    sums = (ranks**2).assign(both=ranks.prod(axis=1), n=1).groupby(by).sum()
    sums["n"] *= sums["truth"] > 0
    sums["weighted"] = sums["n"] * (sums["both"] / np.sqrt(sums["truth"] * sums["predicted"])).fillna(0)
    totals = sums.groupby(level=keys[:2]).sum()
    return _in_order((totals["weighted"] / totals["n"]).unstack(), predictions)


def luck(photos: int) -> float:
    """The Spearman that random ratings pass about one time in twenty.

    Each pair of photos helps to predict each other, which doubles the usual variance.
    """
    return float(1.645 * np.sqrt(2 / photos))


def _in_order(table: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    return table.reindex(index=predictions["head"].unique(), columns=predictions["criterion"].unique())


def paper_tables(rated: RatedSet, predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`accuracy` in percent (Table 4), `mae`, `mse` and `rmse` (Tables 5 to 7), and `spearman`."""

    def mean(values: pd.Series) -> pd.DataFrame:
        means = values.groupby([predictions["head"], predictions["criterion"]]).mean()
        return _in_order(means.unstack(), predictions)

    error = predictions["predicted"] - predictions["truth"]
    tables = {
        "accuracy": 100 * mean(predictions["right"]).dropna(how="all"),
        "mae": mean(error.abs()),
        "mse": mean(error**2),
        "rmse": mean(error**2) ** 0.5,
        "spearman": spearman(predictions),
    }
    notes = {"backbone": f"{rated.backbone} (frozen)", "tested on": rated.held_out}
    return {
        name: table.rename(index=lambda head: METHODS[head].title)
        .rename_axis(index="method", columns=None)
        .reset_index()
        .assign(**notes)
        for name, table in tables.items()
    }
