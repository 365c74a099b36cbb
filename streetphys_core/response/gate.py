"""Paper A's input gate (section 2.3.2 and Table 1)."""

import numpy as np
from scipy.stats import kendalltau
from sklearn.feature_selection import mutual_info_regression, r_regression

from streetphys_core.geo import Floats
from streetphys_core.response.options import TrainingOptions

MOST_SAMPLES = 5000
NEIGHBOURS = 3


def gate_weights(inputs: Floats, target: Floats, options: TrainingOptions) -> Floats:
    """For each column of (samples, inputs), its association with the target as a share of the largest."""
    rows = np.random.default_rng(options.seed).permutation(len(target))[:MOST_SAMPLES]
    inputs, target = inputs[rows], target[rows]
    varies = np.ptp(inputs, axis=0) > 0
    strength = np.zeros(len(varies))
    if varies.any() and np.ptp(target) > 0 and len(target) > NEIGHBOURS:
        strength[varies] = abs(_association(inputs[:, varies], target, options))
    if not strength.any():
        return np.ones(len(strength))
    return np.asarray(np.maximum((strength / strength.max()) ** options.gate_power, options.gate_floor))


def _association(inputs: Floats, target: Floats, options: TrainingOptions) -> Floats:
    match options.gate:
        case "pearson":
            return np.asarray(r_regression(inputs, target))
        case "kendall":
            return np.array([kendalltau(column, target).statistic for column in inputs.T])
        case "mi":
            information = mutual_info_regression(
                inputs, target, n_neighbors=NEIGHBOURS, random_state=options.seed
            )
            return np.asarray(information)
        case "none":
            return np.zeros(inputs.shape[1])
