"""Which walks took the same route, in either direction."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction import DictVectorizer

from streetphys_core.geo import Floats
from streetphys_core.response.predict import numbers

CELL_DEGREES = 0.0002  # About 22 m, so that touching cells absorb GPS error and the far pavement.
SHARED_GROUND, SHARED_GROUND_DESPITE_LABELS = 0.5, 0.9


def route_numbers(walks: Sequence[pd.DataFrame], labels: Sequence[str | None]) -> list[int]:
    """A number for each walk, shared by those with one label or on the same ground.

    Walks with neither a label nor positions count as one route, since nothing shows that they differ.
    """
    cells = [_cells(walk) for walk in walks]
    label = pd.factorize(pd.Series(labels, dtype=object))[0]
    labelled, unknown = label >= 0, (label < 0) & [not own for own in cells]
    covered = _covered(cells)
    same = np.where(
        np.outer(labelled, labelled),
        (label[:, None] == label) | (np.minimum(covered, covered.T) > SHARED_GROUND_DESPITE_LABELS),
        (covered > SHARED_GROUND) | np.outer(unknown, unknown),
    )
    return list(map(int, connected_components(same, directed=False)[1]))


def _cells(walk: pd.DataFrame) -> set[complex]:
    lat, lon = numbers(walk, "lat"), numbers(walk, "lon")
    cells = np.round((lon * np.cos(np.radians(lat.round())) + 1j * lat) / CELL_DEGREES)
    return set(cells[np.isfinite(cells)].tolist())


def _covered(cells: Sequence[set[complex]]) -> Floats:
    """(walks, walks): the share of the first's ground that the second passes over or next to."""
    if not any(cells):
        return np.zeros((len(cells), len(cells)))
    steps = [complex(east, north) for east, north in product((-1, 0, 1), repeat=2)]
    vectoriser = DictVectorizer(sort=False)
    near = vectoriser.fit_transform({cell + step: 1 for cell in own for step in steps} for own in cells)
    own = vectoriser.transform({cell: 1 / len(own) for cell in own} for own in cells)
    return np.asarray((own @ near.T).toarray())
