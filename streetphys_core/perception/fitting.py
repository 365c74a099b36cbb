"""Fitting paper B's heads (section 4.2), its two baselines and ridge to the features of a frozen backbone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from streetphys_core.geo import Floats
from streetphys_core.perception.heads import FOREST_DEPTH, TOP_SCORE, Head, Projection

_COMPONENTS = 256
_TREES = 156
_NEVER = -1e4
"""The logit of a level that no training photo has."""
_LIGHT_PENALTY = 0.1
"""Stands in for the paper's stop after 3,000 steps. Projected features have a total variance of 1 at most."""


def fit_projection(descriptors: NDArray[np.float32]) -> Projection:
    """The principal components of standardised descriptors. Up to 256 photos lose nothing."""
    scaler = StandardScaler().fit(descriptors)
    scale = scaler.scale_ * np.sqrt(descriptors.shape[1])
    pca = PCA(min(_COMPONENTS, *descriptors.shape), random_state=0).fit((descriptors - scaler.mean_) / scale)
    return Projection(scaler.mean_.astype(np.float32), (pca.components_ / scale).T.astype(np.float32))


def linear_head(weights: Floats, bias: float) -> Head:
    return Head("linear", {"weights": weights, "bias": np.array([bias])})


def _ridge(x: Floats, scores: Floats) -> Head:
    model = RidgeCV(np.logspace(-2, 2, 13)).fit(x, scores)
    return linear_head(model.coef_, model.intercept_)


def _direct(x: Floats, scores: Floats) -> Head:
    model = Ridge(_LIGHT_PENALTY).fit(x, scores)
    return linear_head(model.coef_, model.intercept_)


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


@dataclass(frozen=True)
class Method:
    title: str
    fit: Callable[[Floats, Floats], Head]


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
