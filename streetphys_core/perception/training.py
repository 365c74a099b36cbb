"""Training a scorer of one's own from photos and their ratings, and comparing its heads.

The heads are paper B's (section 4.2), its two baselines and ridge, on the features of a frozen backbone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import MappingProxyType

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.perception.descriptors import Progress, describe_images, matched_photos
from streetphys_core.perception.scorer import (
    FOREST_DEPTH,
    TOP_SCORE,
    UNPROVEN,
    Head,
    Projection,
    Scorer,
    ScorerCard,
    linear_head,
)
from streetphys_core.perception.votes import score_votes
from streetphys_core.vision.hub import DEFAULT_BACKBONE, INCEPTION, SIGLIP

_COMPONENTS = 256
_TREES = 156
_NEVER = -1e4
"""The logit of a level that no training photo has."""
_LIGHT_PENALTY = 0.1
"""Stands in for the paper's stop after 3,000 steps. Projected features have a total variance of 1 at most."""

MIN_PHOTOS = 20
_MIN_TRAINING = 10
_FOLDS = 10
_SHORT_NAMES = {"inception": INCEPTION, "siglip": SIGLIP}


@dataclass(frozen=True)
class Method:
    title: str
    fit: Callable[[Floats, Floats], Head]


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
    skipped: tuple[str, ...] = ()
    """The criteria that are not here, since too few photos were rated on them."""

    @property
    def held_out(self) -> str:
        if self.groups is None:
            return f"{_FOLDS} random folds"
        return f"each of {self.groups.nunique()} groups held out whole"


@dataclass(frozen=True, eq=False)
class Training:
    scorer: Scorer
    tables: dict[str, pd.DataFrame]
    """As `paper_tables` gives them, for the heads that were tested."""


def rated_set(
    photos: Path,
    scores: pd.DataFrame,
    *,
    backbone: str = DEFAULT_BACKBONE,
    progress: Progress | None = None,
) -> RatedSet:
    """The features of the rated photos in a folder or zip. `scores` is as `read_scores` gives it."""
    if backbone.lower() in _SHORT_NAMES:
        backbone = _SHORT_NAMES[backbone.lower()]
    elif Path(backbone).is_dir():
        backbone = str(Path(backbone).resolve())
    criteria = [name for name in scores if name != "group"]
    scores = scores.dropna(how="all", subset=criteria)
    found = matched_photos(photos, list(scores.index))
    left_out = [f"{name} is not among the photos." for name in scores.index if name not in found]
    scores = scores.loc[list(found)]
    scores = scores.dropna(how="all", subset=_learnable(photos, scores[criteria], left_out))
    images = {name: found[name].open for name in scores.index}
    descriptors = describe_images(images, backbone, embedding=backbone == SIGLIP, progress=progress)
    left_out += [f"{name} cannot be read." for name in images if name not in descriptors]
    scores = scores.loc[list(descriptors)]
    learnt = _learnable(photos, scores[criteria], left_out)
    groups = scores["group"].fillna("") if "group" in scores and scores["group"].nunique() > 1 else None
    skipped = tuple(name for name in criteria if name not in learnt)
    stacked = np.stack(list(descriptors.values()))
    return RatedSet(stacked, scores[learnt], backbone, groups, tuple(left_out), skipped)


def train_scorer(
    rated: RatedSet, *, head: str = "ridge", compare: bool = False, progress: Progress | None = None
) -> Training:
    """Test `head` on held-out photos, or with `compare` every head, then fit `head` to all of them."""
    if head not in METHODS:
        raise InputError(f"'{head}' is not a head that we know. Choose among {', '.join(METHODS)}.")
    predictions = held_out_predictions(rated, list(METHODS) if compare else [head], progress=progress)
    projection = fit_projection(rated.descriptors)
    x = projection(rated.descriptors)
    heads = {
        str(criterion): METHODS[head].fit(x[scores.notna()], scores.dropna().to_numpy(float))
        for criterion, scores in rated.scores.items()
    }
    agreement = spearman(predictions).loc[head]
    unproven = [name for name in heads if not agreement[name] > _luck(rated.scores[name].count())]
    caveat = f", and {UNPROVEN} on {', '.join(unproven)}" if unproven else ""
    skipped = f" (too few to learn {', '.join(rated.skipped)})" if rated.skipped else ""
    own = predictions[predictions["head"] == head]
    squared = ((own["predicted"] - own["truth"]) ** 2).groupby(own["criterion"]).mean()
    card = ScorerCard(
        label=f"Trained on {len(x):,} rated photos of your own{skipped}{caveat}",
        data=", ".join(f"{count:,} photos rated on {name}" for name, count in rated.scores.count().items()),
        terms=f"Those of your photos and ratings, and of the backbone {rated.backbone}.",
        backbone=rated.backbone,
        embedding=rated.backbone == SIGLIP,
        head=METHODS[head].title,
        criteria={criterion: fitted_head.kind for criterion, fitted_head in heads.items()},
        held_out=rated.held_out,
        spearman={
            criterion: None if np.isnan(value) else round(value, 3) for criterion, value in agreement.items()
        },
        error={criterion: round(squared[criterion] ** 0.5, 2) for criterion in heads},
    )
    return Training(Scorer(card, projection, heads), paper_tables(rated, predictions))


def fit_projection(descriptors: NDArray[np.float32]) -> Projection:
    """The principal components of standardised descriptors. Up to 256 photos lose nothing."""
    scaler = StandardScaler().fit(descriptors)
    scale = scaler.scale_ * np.sqrt(descriptors.shape[1])
    pca = PCA(min(_COMPONENTS, *descriptors.shape), random_state=0).fit((descriptors - scaler.mean_) / scale)
    return Projection(scaler.mean_.astype(np.float32), (pca.components_ / scale).T.astype(np.float32))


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


def scores_from_votes(votes: pd.DataFrame) -> pd.DataFrame:
    """Bradley-Terry scores in the form that `read_scores` gives."""
    return score_votes(votes).set_index("image").filter(list(votes["criterion"].unique()))


def _learnable(photos: Path, scores: pd.DataFrame, left_out: Sequence[str]) -> list[str]:
    """The criteria that have enough rated photos. There must be one."""
    counts = scores.count()
    if counts.max() < MIN_PHOTOS:
        raise InputError(
            f"{photos.name} has {counts.max()} photos rated on {counts.idxmax()}, and training needs "
            f"{MIN_PHOTOS}. " + (f"Check the names: {left_out[0]}" if left_out else "Rate more photos.")
        )
    return list(counts.index[counts >= MIN_PHOTOS])


def _svm(x: Floats, scores: Floats) -> Head:
    """Ten times the confidence that a photo is in the upper half, calibrated on held-out margins."""
    ordered = np.unique(scores)
    # Above the lowest score, so that there are two classes however many photos tie.
    edge = max(np.median(scores), ordered[:2].mean())
    upper = scores >= edge
    if min(upper.sum(), (~upper).sum()) < 2:
        return linear_head(np.zeros(x.shape[1]), TOP_SCORE * upper.mean())
    gamma = 1 / (x.var(0).sum() or 1)
    svm = SVC(gamma=gamma).fit(x, upper)
    folds = min(5, upper.sum(), (~upper).sum())
    margins = cross_val_predict(SVC(gamma=gamma), x, upper, cv=folds, method="decision_function")
    platt = LogisticRegression().fit(margins[:, None], upper)
    slope = np.array([0, platt.coef_.item()])
    arrays = {
        "edges": np.array([edge]),
        "vectors": svm.support_vectors_,
        "gamma": np.array([gamma]),
        "weights": np.outer(svm.dual_coef_, slope),
        "bias": svm.intercept_ * slope + [0, platt.intercept_.item()],
    }
    return Head("svm", arrays)


def _direct(x: Floats, scores: Floats) -> Head:
    model = Ridge(_LIGHT_PENALTY).fit(x, scores)
    return linear_head(model.coef_, model.intercept_)


def _ridge(x: Floats, scores: Floats) -> Head:
    model = RidgeCV(np.logspace(-2, 2, 13)).fit(x, scores)
    return linear_head(model.coef_, model.intercept_)


def _paper(x: Floats, scores: Floats, *, levels: int) -> Head:
    """Levels of equal width, and a forest on the probabilities of the photos that the classifier learnt."""
    classifier = _classifier(x, scores, TOP_SCORE * np.arange(1, levels) / levels)
    return _with_forest(classifier, classifier.probabilities(x), scores, bootstrap=False)


def _out_of_fold(x: Floats, scores: Floats, *, levels: int) -> Head:
    """Levels of equal count, and a forest on probabilities as uncertain as a new photo's will be."""
    edges = np.quantile(scores, np.arange(1, levels) / levels)
    probabilities = np.empty((len(x), levels))
    for train, test in KFold(5, shuffle=True, random_state=0).split(x):
        probabilities[test] = _classifier(x[train], scores[train], edges).probabilities(x[test])
    return _with_forest(_classifier(x, scores, edges), probabilities, scores, bootstrap=True)


METHODS: Mapping[str, Method] = MappingProxyType(
    {
        "svm": Method("SVM confidence", _svm),
        "direct": Method("Direct regression", _direct),
        **{
            f"{name}-{levels}": Method(f"{levels} levels + forest, {form}", partial(fit, levels=levels))
            for name, form, fit in (
                ("paper", "paper's form", _paper),
                ("forest", "out of fold", _out_of_fold),
            )
            for levels in (2, 5, 10)
        },
        "ridge": Method("Ridge", _ridge),
    }
)


def _classifier(x: Floats, scores: Floats, edges: Floats) -> Head:
    """A softmax layer, as the last layer of the paper's network is."""
    levels = np.digitize(scores, edges)
    seen = np.unique(levels)
    weights, bias = np.zeros((x.shape[1], len(edges) + 1)), np.full(len(edges) + 1, _NEVER)
    bias[seen] = 0
    if len(seen) > 1:
        model = LogisticRegression(C=1 / _LIGHT_PENALTY, max_iter=1000).fit(x, levels)
        # Of two classes, only the second has coefficients.
        fitted = seen[-len(model.coef_) :]
        weights[:, fitted], bias[fitted] = model.coef_.T, model.intercept_
    return Head("forest", {"edges": edges, "weights": weights, "bias": bias})


def _with_forest(classifier: Head, probabilities: Floats, scores: Floats, *, bootstrap: bool) -> Head:
    """Table 3's forest, with the nodes of all trees in one list."""
    forest = RandomForestRegressor(_TREES, max_depth=FOREST_DEPTH, bootstrap=bootstrap, random_state=0)
    trees = [estimator.tree_ for estimator in forest.fit(probabilities, scores).estimators_]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
    own = np.arange(len(children))[:, None]
    arrays = {
        "roots": roots.astype(np.int32),
        "children": np.where(children < 0, own, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
        "feature": np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value.ravel() for tree in trees]),
    }
    return Head("forest", {**classifier.arrays, **arrays})


def _in_order(table: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    return table.reindex(index=predictions["head"].unique(), columns=predictions["criterion"].unique())


def _luck(photos: int) -> float:
    """The Spearman that random ratings pass about one time in twenty.

    Each pair of photos helps to predict each other, which doubles the usual variance.
    """
    return float(1.645 * np.sqrt(2 / photos))
