"""Paper A's input gate (section 2.3.2 and Table 1)."""

import numpy as np
from sklearn.feature_selection import mutual_info_regression

from streetphys_core.geo import Floats
from streetphys_core.response.series import Windows

LEAST_WEIGHT = 0.05
MOST_SAMPLES = 5000
NEIGHBOURS = 3


def mutual_information_gate(windows: Windows, rng: np.random.Generator) -> Floats:
    """A weight for each input: its mutual information with the target, as a share of the largest."""
    inputs = np.stack([windows.block_means(values) for values in np.moveaxis(windows.standard, 2, 0)], 2)
    inputs, target = inputs[windows.known], windows.target[windows.known]
    rows = rng.permutation(len(target))[:MOST_SAMPLES]
    information = mutual_info_regression(
        inputs[rows], target[rows], n_neighbors=NEIGHBOURS, random_state=int(rng.integers(2**32))
    )
    if not information.any():
        return np.ones(len(information))
    return np.asarray(np.maximum(information / information.max(), LEAST_WEIGHT))
