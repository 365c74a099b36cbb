"""From what the backbone sees in an image to perception scores, and the folder that holds a scorer.

Fitted heads are plain arrays, so that a forest or an SVM is stored and loaded without pickle.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field, ValidationError
from safetensors import SafetensorError

from streetphys_core.atomic import replacing, together
from streetphys_core.cards import Record
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import ERROR, may_be_score
from streetphys_core.resources import ASSETS
from streetphys_core.vision.hub import DEFAULT_BACKBONE, INCEPTION, SIGLIP

if TYPE_CHECKING:
    from streetphys_core.vision.backbone import Features


Arrays = Mapping[str, NDArray[np.generic]]
Kind = Literal["linear", "svm", "forest"]

TOP_SCORE = 10.0
FOREST_DEPTH = 6

SHIPPED_SCORER = ASSETS / "perception"
SCORER_FORMAT = 2
_CARD, _WEIGHTS = "card.json", "weights.safetensors"

PLACE_COLUMNS = ("t", "time", "lat", "lon", "heading", "view")
UNCHECKED = "model-labelled, unchecked"
UNPROVEN = "not shown to beat chance"


@dataclass(frozen=True, eq=False)
class Projection:
    """From an image's descriptor to the few numbers that every criterion's head reads."""

    mean: NDArray[np.float32]
    basis: NDArray[np.float32]

    def __call__(self, descriptors: NDArray[np.floating]) -> Floats:
        return ((descriptors.astype(np.float32) - self.mean) @ self.basis).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Head:
    """Scores one criterion."""

    kind: Kind
    arrays: Arrays

    def __call__(self, x: Floats) -> Floats:
        """A score from 0 to 10 for each row."""
        if self.kind == "linear":
            scores = self._linear(x)
        elif self.kind == "svm":
            scores = TOP_SCORE * self.probabilities(x)[:, 1]
        else:
            scores = self._forest(self.probabilities(x))
        return np.clip(scores, 0, TOP_SCORE)

    def probabilities(self, x: Floats) -> Floats:
        """Equation 4: a classifier's confidence in each level. An SVM has two."""
        if self.kind == "svm":
            vectors = self._floats("vectors")
            squared = (x**2).sum(1)[:, None] - 2 * x @ vectors.T + (vectors**2).sum(1)
            x = np.exp(-self._floats("gamma") * squared)
        logits = self._linear(x)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))

    def levels(self, scores: Floats) -> NDArray[np.intp]:
        """The classifier's level that each true score falls in."""
        return np.digitize(scores, self._floats("edges"))

    def _floats(self, name: str) -> Floats:
        return np.asarray(self.arrays[name], np.float64)

    def _linear(self, x: Floats) -> Floats:
        return x @ self._floats("weights") + self._floats("bias")

    def _forest(self, probabilities: Floats) -> Floats:
        """Equation 8. All trees descend together; a leaf is its own child."""
        roots, feature, children = (
            np.asarray(self.arrays[name], np.int32) for name in ("roots", "feature", "children")
        )
        # The thresholds were found on single-precision inputs.
        inputs = probabilities.astype(np.float32)
        nodes = np.tile(roots, (len(inputs), 1))
        for _ in range(FOREST_DEPTH):
            above = np.take_along_axis(inputs, feature[nodes], 1) > self._floats("threshold")[nodes]
            nodes = children[nodes, above.astype(int)]
        return np.asarray(self._floats("value")[nodes].mean(1))


class Agreement(Record):
    """How often a scorer prefers the photo that won, among votes that were not ties."""

    share: float
    low: float
    high: float
    """A 95% interval, which allows for votes that share a photo."""
    votes: int

    @property
    def beats_chance(self) -> bool:
        return self.low > 0.5

    def __str__(self) -> str:
        votes = f"{self.votes:,} vote{'' if self.votes == 1 else 's'}"
        return f"{self.share:.0%} of {votes} (95% interval {100 * self.low:.0f} to {self.high:.0%})"


class _Versioned(Record):
    format: int = SCORER_FORMAT


class ScorerCard(_Versioned):
    label: str
    """The one short label that every view and export of these scores carries."""
    data: str
    terms: str
    backbone: str
    embedding: bool = False
    """Whether it reads SigLIP's embedding. If that is all that it reads, its backbone is SigLIP."""
    head: str
    criteria: dict[str, Kind] = Field(min_length=1)
    shares: tuple[str, ...] = ()
    """The shares of the view that it reads beside the features."""
    held_out: str
    """How the photos behind `spearman` were kept out of training."""
    spearman: dict[str, float | None]
    error: dict[str, float] = Field(default_factory=dict)
    """The root mean square error of one held-out photo's score, in points. It includes the ratings' noise."""
    words: dict[str, str] = Field(default_factory=dict)
    """The opposite of each criterion that was made from words."""
    agreement: dict[str, Agreement] = Field(default_factory=dict)
    """Of the words alone with people's votes."""
    refined: dict[str, Agreement] = Field(default_factory=dict)
    """Of the refined scores with the same votes, each predicted without any vote on its two photos."""
    weights_sha256: str = ""

    def caveat(self, criterion: str) -> str:
        return caveat_in(self.label, criterion)


@dataclass(frozen=True, eq=False)
class Scorer:
    card: ScorerCard
    projection: Projection
    heads: Mapping[str, Head]

    @property
    def backbone(self) -> str:
        return self.card.backbone

    @property
    def has_usual_backbone(self) -> bool:
        """Any other would be fetched or read from wherever the card says."""
        return self.backbone in (DEFAULT_BACKBONE, INCEPTION, SIGLIP)

    @property
    def errors(self) -> dict[str, float]:
        """The card's errors, under the names of their columns in a table of scores."""
        return {criterion + ERROR: error for criterion, error in self.card.error.items()}

    def __call__(
        self, features: "Features", shares: Mapping[str, float], embedding: NDArray[np.float32] | None = None
    ) -> dict[str, float]:
        """Each criterion from 0 to 10. A share that is not given counts as typical of the training photos."""
        parts = [] if self.backbone == SIGLIP else [describe(features)]
        if self.card.embedding and embedding is not None:
            parts.append(embedding)
        inputs = np.concatenate([*parts, share_inputs(shares, self.card.shares)])
        if inputs.shape != self.projection.mean.shape:
            raise InputError(
                f"This scorer was trained on the features of {self.backbone}, and was given another "
                "backbone's. Use that backbone, or train again."
            )
        x = self.projection(np.where(np.isnan(inputs), self.projection.mean, inputs)[None])
        return {criterion: float(head(x)[0]) for criterion, head in self.heads.items()}


def caveat_in(label: str, criterion: str) -> str:
    """UNPROVEN, UNCHECKED or nothing. A table of scores has only its label to say this with."""
    name = re.escape(criterion)
    of_words = " ".join(re.findall(f"“{name}” against “.*?” is ([^“]*)", label))
    listed = re.search(f"{UNPROVEN} on ([^.;]*, )?{name}([,.;]|$)", label, re.IGNORECASE)
    if listed or f"so it is {UNPROVEN}" in of_words:
        return UNPROVEN
    return UNCHECKED if UNCHECKED in of_words else ""


def linear_head(weights: Floats, bias: float) -> Head:
    return Head("linear", {"weights": weights, "bias": np.array([bias])})


def linear_scorer(card: ScorerCard, mean: Floats, weights: Floats, levels: Iterable[float]) -> Scorer:
    """Each criterion is its level at `mean`, plus its column of `weights` times the departure from `mean`."""
    rows = zip(card.criteria, np.eye(len(card.criteria)), levels, strict=True)
    heads = {criterion: linear_head(row, level) for criterion, row, level in rows}
    return Scorer(card, Projection(mean.astype(np.float32), weights.astype(np.float32)), heads)


def criteria_in(columns: Iterable[str]) -> list[str]:
    """The columns of a table of scored photos that hold scores."""
    return list(filter(may_be_score, columns))


def score_embeddings(scorer: Scorer, embeddings: NDArray[np.floating]) -> pd.DataFrame:
    """A column for each criterion of a scorer that was made from words, and a row for each embedding."""
    if scorer.backbone != SIGLIP:
        raise InputError("This scorer needs the photos themselves. Use one that was made from words.")
    x = scorer.projection(embeddings)
    return pd.DataFrame({criterion: head(x) for criterion, head in scorer.heads.items()})


def add_scores(table: pd.DataFrame, scorer: Scorer, embeddings: NDArray[np.floating]) -> pd.DataFrame:
    """A table of scored photos with the criteria of a scorer from words too. Each row has an embedding."""
    if taken := [criterion for criterion in scorer.heads if criterion in table]:
        raise InputError(
            f"These photos already have scores for “{taken[0]}”. Use other words, such as “very {taken[0]}”."
        )
    scores = score_embeddings(scorer, embeddings).assign(**scorer.errors).set_axis(table.index)
    after = max(map(table.columns.get_loc, criteria_in(table.columns) or table.columns[:-1])) + 1
    joined = pd.concat([table.iloc[:, :after], scores, table.iloc[:, after:]], axis=1)
    return joined.assign(model_label=table["model_label"] + f". {scorer.card.label}")


def load_scorer(folder: str | Path | None = None) -> Scorer:
    """The scorer in `folder`, or the shipped one."""
    folder = Path(folder or SHIPPED_SCORER)
    try:
        card = _parse_card((folder / _CARD).read_bytes(), folder)
        weights = (folder / _WEIGHTS).read_bytes()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} lacks a readable {_CARD} or {_WEIGHTS}. Choose a folder that `streetphys rate` wrote."
        ) from error
    try:
        if hashlib.sha256(weights).hexdigest() != card.weights_sha256:
            raise ValueError("the checksum differs")
        arrays = safetensors.numpy.load(weights)
        projection = Projection(arrays["mean"], arrays["basis"])
        heads = {}
        for number, (criterion, kind) in enumerate(card.criteria.items()):
            prefix = f"{number}."
            own = {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
            heads[criterion] = Head(kind, own)
            heads[criterion](projection(projection.mean[None]))
    except (SafetensorError, LookupError, ValueError) as error:
        raise InputError(
            f"{folder / _WEIGHTS} is damaged or does not match its card. Restore the folder or train again."
        ) from error
    return Scorer(card, projection, heads)


def save_scorer(scorer: Scorer, folder: str | Path) -> None:
    check_destination(folder := Path(folder))
    arrays = {
        f"{number}.{name}": array
        for number, criterion in enumerate(scorer.card.criteria)
        for name, array in scorer.heads[criterion].arrays.items()
    } | vars(scorer.projection)
    weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    stamp = {"format": scorer.card.format, "weights_sha256": hashlib.sha256(weights).hexdigest()}
    # Without the fields that were never set, an older card is saved again as it was.
    card = scorer.card.model_copy(update=stamp).model_dump_json(indent=2, exclude_unset=True)
    try:
        with together(), replacing(folder / _CARD) as new_card, replacing(folder / _WEIGHTS) as new_weights:
            new_weights.write_bytes(weights)
            new_card.write_text(card + "\n", encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot take the scorer ({error.strerror}). Choose another.") from error


def describe(features: "Features") -> NDArray[np.float32]:
    """One vector for an image of any shape: each layer's summary, then each layer's mean patch."""
    return np.concatenate([features.summary.ravel(), features.patches.mean((0, 1)).ravel()], dtype=np.float32)


def share_inputs(shares: Mapping[str, float], names: Sequence[str]) -> NDArray[np.float32]:
    """Square roots, since the first few trees or people change a street most. NaN for one not given."""
    return np.sqrt(np.array([shares.get(name, np.nan) for name in names], np.float32))


def check_destination(folder: Path) -> None:
    """Refuse to replace another kind of model, whose files have the same names."""
    if (folder / _CARD).exists():
        try:
            _parse_card((folder / _CARD).read_bytes(), folder)
        except InputError as error:
            raise InputError(f"{folder} already holds another model. Choose another folder.") from error


def _parse_card(content: bytes, folder: Path) -> ScorerCard:
    try:
        if _Versioned.model_validate_json(content).format <= SCORER_FORMAT:
            return ScorerCard.model_validate_json(content)
    except ValidationError as error:
        raise InputError(
            f"{folder / _CARD} is not the card of a scorer. Choose a folder that `streetphys rate` wrote."
        ) from error
    raise InputError(f"{folder / _CARD} comes from a newer StreetPhys. Update StreetPhys to use this scorer.")
