"""Fitted heads as plain arrays, so that a forest or an SVM is stored and loaded without pickle."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from streetphys_core.geo import Floats

Arrays = Mapping[str, NDArray[np.generic]]
Kind = Literal["linear", "svm", "forest"]

TOP_SCORE = 10.0
FOREST_DEPTH = 6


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
