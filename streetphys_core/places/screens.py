"""Thin upright things, too fine for a scene's grid: what they hide, and the sound that they keep off."""

from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from streetphys_core.geo import Floats
from streetphys_core.places.surroundings import Indices

MAX_SCREENING_DB = 20.0
SOURCE_M = 0.5
EAR_M = 1.5
_WAVELENGTH_M = 343 / 500
"""One frequency stands in for the A-weighted spectrum of traffic."""
_SEAM = 1e-9
"""In radians, so that no ray slips between two pieces of one line."""


@dataclass(frozen=True, eq=False)
class Screens:
    """Straight pieces that stand on the ground. A position is a complex number: metres east and north."""

    start: NDArray[np.complex128]
    end: NDArray[np.complex128]
    height_m: Floats

    @classmethod
    def of(cls, layer: gpd.GeoDataFrame) -> Self:
        """From lines, or the rims of areas, in metres and with `height_m`."""
        shapes = layer.geometry.to_numpy()
        rims = np.where(shapely.get_dimensions(shapes) == 2, shapely.boundary(shapes), shapes)
        lines, feature = shapely.get_parts(rims, return_index=True)
        xy, line = shapely.get_coordinates(lines, return_index=True)
        corners, first = xy @ [1, 1j], np.flatnonzero(np.diff(line) == 0)
        return cls(
            corners[first], corners[first + 1], layer["height_m"].to_numpy(float)[feature[line[first]]]
        )

    def crossed(self, at: Floats, bearings: ArrayLike) -> tuple[Indices, Floats, Floats]:
        """Each crossing of a ray from `at`: the ray's index, the metres along it and the screen's height.

        Bearings are in radians, anticlockwise from east.
        """
        turns = np.asarray(bearings, dtype=float) % (2 * np.pi)
        order = np.argsort(turns)
        twice_round = np.append(turns[order], turns[order] + 2 * np.pi)
        a, b = self.start - complex(*at), self.end - complex(*at)
        sweep = np.angle(b * a.conj())
        low = (np.angle(a) + np.minimum(sweep, 0) - _SEAM) % (2 * np.pi)
        first, last = np.searchsorted(twice_round, [low, low + np.abs(sweep) + 2 * _SEAM])
        counts = (last - first) * (np.abs(np.sin(sweep)) > 1e-6)
        piece = np.repeat(np.arange(len(a)), counts)
        ray = np.tile(order, 2)[np.arange(len(piece)) + (first - counts.cumsum() + counts)[piece]]
        across = (b - a)[piece].conj()
        return ray, (a[piece] * across).imag / (np.exp(1j * turns[ray]) * across).imag, self.height_m[piece]

    def loss_db(self, listener: Floats, sources: Floats) -> Floats:
        """For each source, the loss over the screen that hinders it most; 0 if none stands between."""
        toward = (sources - listener) @ [1, 1j]
        source, near_m, top_m = self.crossed(listener, np.angle(toward))
        whole_m = np.abs(toward)[source]
        blocks = (near_m < whole_m) & (top_m * whole_m > EAR_M * whole_m + (SOURCE_M - EAR_M) * near_m)
        over_m = np.hypot(near_m, top_m - EAR_M) + np.hypot(whole_m - near_m, top_m - SOURCE_M)
        loss = np.zeros(len(sources))
        detour_m = over_m - np.hypot(whole_m, EAR_M - SOURCE_M)
        np.maximum.at(loss, source[blocks], screening_db(detour_m[blocks]))
        return loss


def screening_db(detour_m: ArrayLike) -> Floats:
    """Kurze and Anderson's loss for sound whose way over an edge is this much longer than the direct one."""
    fresnel = 2 * np.maximum(detour_m, 1e-12) / _WAVELENGTH_M
    root = np.sqrt(2 * np.pi * fresnel)
    return np.asarray(np.minimum(5 + 20 * np.log10(root / np.tanh(root)), MAX_SCREENING_DB))
