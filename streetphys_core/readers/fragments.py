"""Joining the pieces of a drawn route that touch."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.readers.columns import listing
from streetphys_core.readers.track import Track

TOUCHING_M = 3.0
_SNAPPED_M = 0.05

Chain = tuple[list[str], Floats]


def merge_touching(lines: Sequence[tuple[str, Floats]]) -> list[Track]:
    """Tracks from named (n, 2) arrays of longitude and latitude, joined wherever exactly two ends meet.

    Where three meet, the way on is the user's choice. A joined line runs the way its first piece was drawn.
    """
    chains = [([name], line) for name, line in lines]
    # Snapped ends go first, so that pieces shorter than the tolerance do not pass for junctions.
    for tolerance_m in (_SNAPPED_M, TOUCHING_M):
        chains = _joined(chains, tolerance_m) if len(chains) > 1 else chains
    columns = pd.Index(["lat", "lon"])
    return [
        Track(listing(dict.fromkeys(filter(None, names)), 3), pd.DataFrame(line[:, ::-1], columns=columns))
        for names, line in chains
    ]


def _partners(chains: Sequence[Chain], tolerance_m: float) -> dict[int, int]:
    """The ends that meet one another and no third. Line i has ends 2i and 2i + 1."""
    from scipy.spatial import KDTree  # Slow to import, and most files hold one line.

    lon, lat = np.radians(np.concatenate([line[[0, -1]] for _, line in chains])).T
    ends = ELLIPSOID.a * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    apart, nearest = KDTree(ends).query(ends, k=3, distance_upper_bound=tolerance_m)
    paired = np.flatnonzero(np.isfinite(apart).sum(axis=1) == 2)
    other = dict(zip(paired.tolist(), (nearest[paired, :2].sum(axis=1) - paired).tolist(), strict=True))

    def is_alternative(end: int, partner: int) -> bool:
        """Two named ways from the same start to the same goal are options to compare, not a loop."""
        parallel = end % 2 == partner % 2 and other.get(end ^ 1) == partner ^ 1
        return parallel and chains[end // 2][0] != chains[partner // 2][0]

    return {a: b for a, b in other.items() if other.get(b) == a and not is_alternative(a, b)}


def _joined(chains: Sequence[Chain], tolerance_m: float) -> list[Chain]:
    partners = _partners(chains, tolerance_m)
    used: set[int] = set()

    def onward(end: int) -> list[int]:
        """The end by which each further line is entered."""
        entries = []
        while (entry := partners.get(end)) is not None and entry // 2 not in used:
            used.add(entry // 2)
            entries.append(entry)
            end = entry ^ 1
        return entries

    joined = []
    for first in range(len(chains)):
        if first not in used:
            used.add(first)
            after = onward(2 * first + 1)
            entries = [*(entry ^ 1 for entry in reversed(onward(2 * first))), 2 * first, *after]
            line = np.concatenate([chains[entry // 2][1][:: -1 if entry % 2 else 1] for entry in entries])
            moves = np.r_[True, np.diff(line, axis=0).any(axis=1)]
            joined.append(([name for entry in entries for name in chains[entry // 2][0]], line[moves]))
    return joined
