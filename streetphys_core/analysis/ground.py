"""Which walks cover the same ground, and where on it each second lies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.walk import label_of

Ids = NDArray[np.int64]

SAME_STREET_M = 30
SAME_ROUTE_SHARE = 0.6
_LANDMARKS = 400
_REVISIT_S = 90


def route_ids(walks: Sequence[pd.DataFrame]) -> Ids:
    """A number for each walk, shared by walks with one route label or on mostly the same ground.

    Walks with neither label nor positions may well be of one route, so they count as one.
    """
    first_with: dict[str, int] = {}
    grounds: dict[int, KDTree] = {}
    links = []
    for number, walk in enumerate(walks):
        label, points = label_of(walk, "route"), _points(walk)
        points = points[np.isfinite(points[:, 0])]
        if label or not len(points):
            links.append((number, first_with.setdefault(label, number)))
        if len(points):
            ground = KDTree(points[:: len(points) // _LANDMARKS + 1])
            match = next((other for other, known in grounds.items() if _overlap(ground, known)), number)
            grounds.setdefault(match, ground)
            links.append((number, match))
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(walks), len(walks)))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.int64)


def places(walks: Sequence[pd.DataFrame]) -> tuple[list[Floats], float]:
    """How far along one route each second lies, from 0 to 1, and the seconds that its ground takes to walk.

    Ground that is passed twice has one place. Without positions, the place is the share of the walk's time.
    """
    along = [np.linspace(0, 1, len(walk)) for walk in walks]
    duration_s = float(np.median([len(walk) for walk in walks]))
    points = [_points(walk) for walk in walks]
    fixes = [np.flatnonzero(np.isfinite(xyz[:, 0])) for xyz in points]
    fullest = int(np.argmax([len(seconds) for seconds in fixes]))
    seconds = fixes[fullest][:: len(fixes[fullest]) // _LANDMARKS + 1]
    landmarks = points[fullest][seconds]
    if not len(seconds) or np.ptp(landmarks, axis=0).max() < 2 * SAME_STREET_M:
        return along, duration_s
    first_visit = seconds[(cdist(landmarks, landmarks) < SAME_STREET_M / 2).argmax(axis=1)]
    again = seconds - first_visit > _REVISIT_S
    place = np.where(again, first_visit, seconds) / len(walks[fullest])
    tree = KDTree(landmarks)
    for number, (xyz, known) in enumerate(zip(points, fixes, strict=True)):
        if len(known) > len(xyz) / 2:
            along[number] = np.interp(np.arange(len(xyz)), known, place[tree.query(xyz[known])[1]])
    return along, duration_s * float(1 - again.mean())


def _points(walk: pd.DataFrame) -> Floats:
    """Metres from the Earth's centre, in which walks anywhere can be compared; NaN without a position."""
    if "lat" not in walk or "lon" not in walk:
        return np.full((len(walk), 3), np.nan)
    lat, lon = (np.radians(walk[axis].to_numpy(float)) for axis in ("lat", "lon"))
    directions = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    return np.asarray(ELLIPSOID.a * directions)


def _overlap(one: KDTree, other: KDTree) -> bool:
    """Whether most of either lies along the other."""
    if np.maximum(one.mins - other.maxes, other.mins - one.maxes).max() > SAME_STREET_M:
        return False
    return any(
        np.isfinite(a.query(b.data, distance_upper_bound=SAME_STREET_M)[0]).mean() >= SAME_ROUTE_SHARE
        for a, b in ((one, other), (other, one))
    )
