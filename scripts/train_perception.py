"""Rebuild the shipped perception scorer, and print how it does in cities that it never saw.

Usage: python -m scripts.train_perception DATA_FOLDER [--cache FOLDER] [-o FOLDER]

The scorer is a blend of three linear parts: words, a ridge to Mapillary's weak labels, and a ridge to SPECS.
The words and the blend were fixed before any rating was compared with them. To keep the test fair, try other
values only inside the folds.
"""

import argparse
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.model_selection import LeaveOneGroupOut

from scripts.feature_cache import cached_embeddings, cached_features
from streetphys_core.atomic import write_bytes
from streetphys_core.geo import Floats
from streetphys_core.perception.scorer import (
    SHIPPED_SCORER,
    ScorerCard,
    describe,
    linear_scorer,
    save_scorer,
)
from streetphys_core.perception.words import TERMS, WORDS_SCALE, direction
from streetphys_core.quantities import CRITERIA
from streetphys_core.vision.hub import DEFAULT_BACKBONE
from streetphys_core.vision.siglip import load_text_encoder

WORDS = {
    "beautiful": (
        ("beautiful", "attractive", "picturesque", "pleasant and leafy"),
        ("ugly", "unattractive", "unsightly", "drab and shabby"),
    ),
    "boring": (
        ("boring", "dull", "monotonous", "empty and featureless"),
        ("interesting", "exciting", "full of character", "vibrant"),
    ),
    "depressing": (
        ("depressing", "bleak", "gloomy", "run-down and neglected"),
        ("cheerful", "uplifting", "inviting", "pleasant and well-kept"),
    ),
    "lively": (
        ("lively", "vibrant", "bustling", "full of people, shops and cafes"),
        ("lifeless", "deserted", "dull", "empty and desolate"),
    ),
    "safe": (
        ("safe", "secure", "friendly", "clean and well-kept"),
        ("dangerous", "unsafe", "threatening", "run-down and neglected"),
    ),
    "wealthy": (
        ("wealthy", "affluent", "upscale", "expensive and well-kept"),
        ("poor", "deprived", "low-income", "cheap and run-down"),
    ),
}
TYPED = {
    "walk": ("walkable", "unwalkable"),
    "cycle": ("good for cycling", "bad for cycling"),
    "green": ("green", "barren"),
    "live nearby": ("a good place to live", "a bad place to live"),
}
"""SPECS's other four questions, as a user might type them."""

WEAK_LABELS = ("QS_Safer", "QS_Unique", "QS_Upperclass")
_WEAK_LABELS_AS = {
    "beautiful": (1, 1, 1),
    "boring": (0, -1, 0),
    "depressing": (-1, -1, -1),
    "lively": (1, 1, 0),
    "safe": (1, 0, 0),
    "wealthy": (0, 0, 1),
}
"""Set from the meaning of the words, and not fitted."""

PARTS = ("words", "weak labels", "ratings")
_BLEND = np.array([(1, 2, 1) if name in ("safe", "wealthy") else (2, 1, 1) for name in CRITERIA]).T
"""Parts by criteria. The weak labels count double for the two criteria that they measure."""

_VARIANCES = (0.0, 0.1, 0.3, 1.0, 3.0)
"""What the photo or its city may explain of a rating, as a multiple of the noise."""
_AXES = 64


@dataclass(frozen=True)
class Photos:
    table: pd.DataFrame
    """`city` and the ratings."""
    inputs: Floats
    """DINOv2's descriptor, then SigLIP's embedding."""

    def __getitem__(self, kept: NDArray[np.bool_]) -> "Photos":
        return Photos(self.table[kept], self.inputs[kept])

    def within(self, values: Floats | pd.DataFrame) -> Floats:
        """Less the mean of each photo's city."""
        table = pd.DataFrame(np.asarray(values, float))
        return (table - table.groupby(self.table["city"].to_numpy()).transform("mean")).to_numpy()

    def spearman(self, predicted: Floats, columns: list[str]) -> pd.DataFrame:
        """Cities by columns."""
        scores = pd.DataFrame(predicted, self.table.index, columns)
        cities = self.table.groupby("city")
        return cities[columns].apply(lambda one: one.corrwith(scores.loc[one.index], method="spearman"))


def read_photos(folder: Path, name: str, cache: Path | None) -> Photos:
    home = folder / "rated-photos" / name
    table = pd.read_csv(home / "scores.csv").dropna().rename(columns={"City": "city"})
    paths = [home / "images" / file for file in table["file"]]
    descriptors = [describe(features) for features in cached_features(folder, paths, cache)]
    return Photos(table, np.hstack([descriptors, list(cached_embeddings(folder, paths, cache))], dtype=float))


def weak_label_weights(x: Floats, photos: Photos) -> Floats:
    """Ridge to Place Pulse 1.0's three scores. Near photos are alike, so whole cities set the penalty."""
    x, y = photos.within(x), photos.within(photos.table[list(WEAK_LABELS)])
    kernel = x @ x.T

    def dual(rows: NDArray[np.intp], penalty: float) -> Floats:
        return np.linalg.solve(kernel[np.ix_(rows, rows)] + penalty * np.eye(len(rows)), y[rows])

    def error(penalty: float) -> float:
        folds = LeaveOneGroupOut().split(x, groups=photos.table["city"])
        return float(sum(((kernel[np.ix_(b, a)] @ dual(a, penalty) - y[b]) ** 2).sum() for a, b in folds))

    return np.asarray(x.T @ dual(np.arange(len(x)), min((0.3, 1, 3, 10, 30), key=error)))


def rating_weights(x: Floats, photos: Photos) -> Floats:
    """Bayesian ridge on each principal component of the ten ratings, so that correlated ones share strength.

    The city is fitted and then dropped. How much it and the photo explain is averaged over a grid by the
    marginal likelihood.
    """
    scores = photos.table[[*CRITERIA, *TYPED]]
    x, y = x - x.mean(0), ((scores - scores.mean()) / scores.std()).to_numpy()
    cities = pd.get_dummies(photos.table["city"]).to_numpy(float)
    rotation = np.linalg.svd(y, full_matrices=False)[2]
    components = y @ rotation.T
    grid = np.array(list(itertools.product(_VARIANCES, repeat=2)))
    covariances = np.tensordot(grid, np.stack([x @ x.T, cities @ cities.T]), 1) + np.eye(len(x))
    duals = np.linalg.solve(covariances, components[None])
    evidence = (
        -(len(x) * np.log((components * duals).sum(1)) + np.linalg.slogdet(covariances)[1][:, None]) / 2
    )
    belief = np.exp(evidence - evidence.max(0))
    mixed = np.einsum("g,gc,gnc->nc", grid[:, 0], belief / belief.sum(0), duals)
    return np.asarray(x.T @ mixed @ rotation)[:, : len(CRITERIA)]


class Recipe:
    """The parts that need no rating from SPECS, fitted once."""

    def __init__(self, weak: Photos, words: Floats) -> None:
        self.reference = weak.within(weak.inputs)
        features, embeddings = np.split(weak.inputs.var(0), [-len(words)])
        # Each network gets half of the variance. SigLIP's own geometry is kept, which its words share.
        variances = np.r_[features * len(features), np.full(len(words), embeddings.sum())]
        self.scale = np.sqrt(2 * variances)
        self.words = self._unit(np.pad(words, ((len(features), 0), (0, 0))))
        labels = self._unit(weak_label_weights(weak.inputs / self.scale, weak) / self.scale[:, None])
        self.weak = self._unit(labels @ np.array([_WEAK_LABELS_AS[name] for name in CRITERIA]).T)

    def fit(self, rated: Photos) -> dict[str, Floats]:
        """The weights on the inputs, for each part and for their blend."""
        ratings = self._unit(rating_weights(rated.inputs / self.scale, rated) / self.scale[:, None])
        parts = np.stack([self.words, self.weak, ratings])
        return dict(zip(PARTS, parts, strict=True)) | {"blend": self._unit((parts * _BLEND[:, None]).sum(0))}

    def _unit(self, weights: Floats) -> Floats:
        return np.asarray(weights / (self.reference @ weights).std(0))


def held_out_specs(recipe: Recipe, specs: Photos) -> dict[str, Floats]:
    """Each city's predictions, about the mean of the other four, by a fit to those four."""
    predicted = {name: np.empty((len(specs.inputs), len(CRITERIA))) for name in (*PARTS, "blend")}
    for city in specs.table["city"].unique():
        test = (specs.table["city"] == city).to_numpy()
        for name, weights in recipe.fit(specs[~test]).items():
            predicted[name][test] = (specs.inputs[test] - specs.inputs[~test].mean(0)) @ weights
    return predicted


def held_out_mapillary(weak: Photos, specs: Photos, words: Floats) -> pd.DataFrame:
    """Safe, the opposite of boring, and wealthy against the weak labels, in each city that was left out."""
    predicted = np.empty((len(weak.inputs), len(WEAK_LABELS)))
    columns = [CRITERIA.index(name) for name in ("safe", "boring", "wealthy")]
    for city in weak.table["city"].unique():
        test = (weak.table["city"] == city).to_numpy()
        weights = Recipe(weak[~test], words).fit(specs)["blend"]
        predicted[test] = weak.inputs[test] @ weights[:, columns] * [1, -1, 1]
    return weak.spearman(predicted, list(WEAK_LABELS))


def calibration(specs: Photos, predicted: Floats, columns: list[str]) -> tuple[Floats, Floats]:
    """For each column, the points that a unit of held-out prediction is worth, and the error that is left.

    Twenty photos a city cannot give each criterion a slope of its own, so all share one correlation.
    """
    truth = specs.table[columns].to_numpy()
    x, y = specs.within(predicted), specs.within(truth)
    slopes = (x * y / x.std(0) / y.std(0)).mean() * y.std(0) / x.std(0)
    cities = specs.table["city"].to_numpy()
    levels = np.array([truth[cities != city].mean(0) for city in cities])
    return slopes, np.sqrt(((levels + slopes * predicted - truth) ** 2).mean(0))


def words_scale(specs: Photos, weak: Photos, typed: Floats) -> dict[str, NDArray[np.float32]]:
    """What `scorer_from_words` needs to turn a direction into points. SPECS and Mapillary weigh the same."""
    sets = [one.inputs[:, -len(typed) :] for one in (specs, weak)]
    mean = np.mean([one.mean(0) for one in sets], axis=0)
    covariance = np.mean([(one - mean).T @ (one - mean) / len(one) for one in sets], axis=0)
    variances, vectors = np.linalg.eigh(covariance)
    rest = variances[:-_AXES].mean()
    axes = (vectors[:, -_AXES:] * np.sqrt(variances[-_AXES:] - rest)).T
    predicted = (sets[0] - mean) @ typed / np.sqrt(((axes @ typed) ** 2).sum(0) + rest * (typed**2).sum(0))
    show("Typed words, on SPECS", specs.spearman(predicted, list(TYPED)))
    slopes, errors = calibration(specs, predicted - predicted.mean(0), list(TYPED))
    arrays = {"mean": mean, "axes": axes, "rest": rest, "slope": slopes.mean(), "error": errors.mean()}
    return {name: np.ascontiguousarray(values, np.float32) for name, values in arrays.items()}


def interval(specs: Photos, predicted: Floats) -> Floats:
    """95% for the mean Spearman, from drawing each city's photos again."""
    random, truth, means = np.random.default_rng(0), specs.table[list(CRITERIA)].to_numpy(), []
    for rows in specs.table.groupby("city").indices.values():
        drawn = random.choice(rows, (2000, len(rows)))
        a, b = (rankdata(one[drawn], axis=1) - (len(rows) + 1) / 2 for one in (truth, predicted))
        means.append(((a * b).sum(1) / np.sqrt((a**2).sum(1) * (b**2).sum(1))).mean(1))
    return np.quantile(np.mean(means, axis=0), [0.025, 0.975])


def show(title: str, table: pd.DataFrame) -> None:
    table = pd.concat([table, table.mean().to_frame("mean").T])
    print(f"{title}\n{table.assign(mean=table.mean(axis=1)).round(3).to_string()}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="Where the networks' features are kept between runs.")
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED_SCORER)
    arguments = parser.parse_args()
    specs, weak = (read_photos(arguments.data, name, arguments.cache) for name in ("specs", "mapillary"))
    encoder, six = load_text_encoder(), list(CRITERIA)
    words = np.column_stack([direction(encoder, *WORDS[name]) for name in CRITERIA])
    typed = np.column_stack([direction(encoder, [word], [other]) for word, other in TYPED.values()])
    recipe = Recipe(weak, words)
    predicted = held_out_specs(recipe, specs)
    for name, values in predicted.items():
        show(f"SPECS, {name}", specs.spearman(values, six))
    print(f"The blend's mean has the 95% interval {interval(specs, predicted['blend']).round(2)}\n")
    show("Mapillary", held_out_mapillary(weak, specs, words))
    slopes, errors = calibration(specs, predicted["blend"], six)
    card = ScorerCard(
        label="Scores are model-labelled, do not depend on the shares, and may be used in paid work "
        "(credit SPECS, Mapillary contributors and Place Pulse 1.0, CC BY-SA 4.0)",
        data=f"Words, and very few ratings. People rated only {len(specs.table)} of its photos on these six "
        f"criteria: {specs.table['city'].nunique()} cities, about 25 comparisons a photo (SPECS, Quintana et "
        f"al. 2025, CC BY-SA 4.0). Weak labels: {len(weak.table):,} photos by Mapillary contributors "
        "(CC BY-SA 4.0) near points rated in Place Pulse 1.0 (Salesses, Schechtner and Hidalgo 2013).",
        terms=TERMS,
        backbone=DEFAULT_BACKBONE,
        embedding=True,
        head="A blend of words and two ridges",
        criteria=dict.fromkeys(CRITERIA, "linear"),
        held_out="each of 5 cities held out whole, and the method fixed beforehand",
        spearman=specs.spearman(predicted["blend"], six).mean().round(3).to_dict(),
        error=dict(zip(CRITERIA, errors.round(2), strict=True)),
    )
    weights = recipe.fit(specs)["blend"] * slopes
    save_scorer(linear_scorer(card, specs.inputs.mean(0), weights, specs.table[six].mean()), arguments.output)
    scale = words_scale(specs, weak, typed)
    write_bytes(arguments.output / WORDS_SCALE.name, safetensors.numpy.save(scale))
    print(f"Points for a unit: {slopes.round(2)}, and {scale['slope'].round(2)} for typed words")
    print(f"Errors in points: {errors.round(2)}, and {scale['error'].round(2)} for typed words")
    print(f"The ratings' own spread: {specs.table[six].std().to_numpy().round(2)}")


if __name__ == "__main__":
    main()
