"""What is left of a target once the street is accounted for, and how to weigh errors against it.

Physiology wanders slowly on its own. A loss that took each second as fresh evidence would
credit that wandering to whichever input happened to move with it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import nnls
from torch import Tensor

from streetphys_core.geo import Floats
from streetphys_core.response.series import BLOCK_S, Windows

TIME_SCALES_S = (10, 20, 40, 80, 160, 320)
# Trusting the fastest wiggles of a smooth target would reward the exact shape of a lag over its size.
LEAST_WHITE_SHARE = 0.02
LEAST_VARIANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Whitener:
    """Turns errors of block means into independent ones of unit size, with each walker's level removed."""

    matrices: Tensor
    walker: Tensor

    def __call__(self, errors: Tensor) -> Tensor:
        """`errors` is (windows, blocks, anything)."""
        return self.without_levels(self.matrices @ errors)

    def array(self, errors: NDArray[np.floating]) -> NDArray[np.float32]:
        return self(torch.as_tensor(errors, dtype=torch.float32)).numpy()

    def without_levels(self, white: Tensor) -> Tensor:
        # The level is fitted along with the street's effect. Centring a walker on their own mean
        # beforehand would take the effect of their route for part of their level.
        level = self.matrices.sum(2, keepdim=True)
        same_walker = (self.walker[:, None] == self.walker).float()
        fitted = same_walker @ (level * white).sum(1) / (same_walker @ level.square().sum(1))
        return white - level * fitted[:, None]

    def of(self, windows: Tensor) -> Self:
        return type(self)(self.matrices[windows], self.walker[windows])


def fit_whitener(windows: Windows, residuals: Floats) -> Whitener:
    """Fit the noise to (windows, blocks) of residuals. Gaps are left out exactly."""
    known = windows.known
    blocks = np.arange(known.shape[1])
    covariance = _autocovariance(np.where(known, residuals, np.nan))[abs(blocks[:, None] - blocks)]
    pairs = torch.tensor(known[:, :, None] & known[:, None])
    identity = torch.eye(len(blocks), dtype=torch.float64)
    factors = torch.linalg.cholesky(torch.where(pairs, torch.tensor(covariance), identity))
    matrices = torch.linalg.solve_triangular(factors, identity, upper=False) * pairs
    return Whitener(matrices.float(), torch.tensor(windows.walker))


def _autocovariance(residuals: Floats) -> Floats:
    """A mix of white, rough and smooth noise, fitted to the variogram, which no walker's level affects."""
    lags = np.arange(residuals.shape[1])
    scaled = lags[:, None] * BLOCK_S / np.array(TIME_SCALES_S)
    shapes = np.column_stack([lags == 0, np.exp(-scaled), (1 + 2 * scaled) * np.exp(-2 * scaled)])
    rows = []
    for lag in lags[1 : len(lags) // 2]:
        steps = residuals[:, lag:] - residuals[:, :-lag]
        if pairs := np.isfinite(steps).sum():
            half_square = np.nanmean(steps**2) / 2 + LEAST_VARIANCE
            rows.append(np.sqrt(pairs) / lag * np.append((1 - shapes[lag]) / half_square, 1))
    if not rows:
        return np.asarray(shapes[:, 0] * (np.nanvar(residuals) + LEAST_VARIANCE))
    system = np.array(rows)
    variances = nnls(system[:, :-1], system[:, -1], maxiter=1000)[0]
    variances[0] = max(variances[0], LEAST_WHITE_SHARE * variances.sum())
    return np.asarray(shapes @ variances)
