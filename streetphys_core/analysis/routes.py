"""Which walks took the same route, and where on it each second lies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.walk import Mask, has_values, label_of

Ids = NDArray[np.int64]

SAME_STREET_M = 30
SAME_ROUTE_SHARE = 0.6
SAME_DESPITE_LABELS_SHARE = 0.9
_CELL_M = 10
_LANDMARKS = 400
_REVISIT_S = 90
FEWEST_FOR_A_ROUTE = 5
_STRAYING_SHARE = 0.05


def route_ids(walks: Sequence[pd.DataFrame]) -> Ids:
    """A number for each walk, shared by the walks of one route, in either direction.

    Walks are of one route if they have one `route` label, or if most of either lies along the other. Two
    different labels are overruled only where each walk covers nearly all of the other. Walks with neither
    label nor positions may well be of one route, so they count as one.
    """
    labels, traces = [label_of(walk, "route") for walk in walks], list(map(_trace, walks))
    first_with: dict[str, int] = {}
    leaders: dict[int, KDTree] = {}
    links = np.eye(len(walks), dtype=bool)
    # Labelled and long walks lead, so that a short one on a shared street cannot tie two routes together.
    for number in sorted(range(len(walks)), key=lambda number: (not labels[number], -len(traces[number]))):
        label = labels[number]
        if label or not len(traces[number]):
            links[number, first_with.setdefault(label, number)] = True
        if len(traces[number]):
            trace = KDTree(traces[number])
            alike = (
                leader
                for leader, known in leaders.items()
                if _same_route(trace, known, despite_labels=label not in ("", labels[leader]))
            )
            match = next(alike, number)
            leaders.setdefault(match, trace)
            links[number, match] = True
    return np.asarray(connected_components(links, directed=False)[1], dtype=np.int64)


def shared_routes(walks: Sequence[pd.DataFrame]) -> dict[str, list[pd.DataFrame]]:
    """The walks that have positions, route by route, under their route labels."""
    ids, routes = route_ids(walks), dict[str, list[pd.DataFrame]]()
    for route in np.unique(ids):
        placed = (
            walk for walk, id in zip(walks, ids, strict=True) if id == route and has_values(walk, "lat")
        )
        if members := list(placed):
            labels = dict.fromkeys(filter(None, (label_of(walk, "route") for walk in members)))
            routes[" / ".join(labels) or f"Unlabelled route {len(routes) + 1}"] = members
    return routes


def off_route(walks: Sequence[pd.DataFrame], within_m: float) -> list[Mask]:
    """For each walk, the seconds at which no other walk of its route came that near, to about 10 m.

    Only a route that five walks or more keep to has a line to stray from. An unlabelled walk that is mostly
    elsewhere took a route of its own.
    """
    ids, astray = route_ids(walks), [np.zeros(len(walk), dtype=bool) for walk in walks]
    for route in np.unique(ids):
        members = [at for at in np.flatnonzero(ids == route).tolist() if has_values(walks[at], "lat")]
        if len(members) < FEWEST_FOR_A_ROUTE:
            continue
        points = np.concatenate([_points(walks[at]) for at in members])
        owner = np.repeat(members, [len(walks[at]) for at in members])
        fixes = np.flatnonzero(np.isfinite(points).all(axis=1))
        _, first, cell = np.unique(_cells(points[fixes]), return_index=True, return_inverse=True)
        # Each cell's only visitor, or -1 if it has several.
        visitor = owner[fixes[first]]
        visitor[cell[visitor[cell] != owner[fixes]]] = -1
        tree, lonely = KDTree(points[fixes[first]]), visitor >= 0
        for spot in np.flatnonzero(lonely):
            lonely[spot] = (visitor[tree.query_ball_point(tree.data[spot], within_m)] == visitor[spot]).all()
        alone = np.zeros(len(points), dtype=bool)
        alone[fixes] = lonely[cell]
        found = {at: alone[owner == at] for at in members}
        if np.median([rows.mean() for rows in found.values()]) <= _STRAYING_SHARE:
            for at, rows in found.items():
                astray[at] = rows & bool(label_of(walks[at], "route") or rows.mean() < 0.5)
    return astray


def places(walks: Sequence[pd.DataFrame]) -> tuple[list[Floats], float]:
    """How far along one route each second lies, from 0 to 1, and the seconds that the route takes to walk.

    A spot that is passed twice has one place. Without positions, the place is the share of the walk's time.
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


def _trace(walk: pd.DataFrame) -> Floats:
    """One point for each 10 m cell that the walk enters, so that standing still adds nothing."""
    points = _points(walk)
    points = points[np.isfinite(points).all(axis=1)]
    return np.asarray(points[np.sort(np.unique(_cells(points), return_index=True)[1])])


def _cells(points: Floats) -> Ids:
    return np.asarray((points // _CELL_M).astype(np.int64) @ [1 << 42, 1 << 21, 1])


def _same_route(one: KDTree, other: KDTree, *, despite_labels: bool) -> bool:
    if np.maximum(one.mins - other.maxes, other.mins - one.maxes).max() > SAME_STREET_M:
        return False
    shares = [
        np.isfinite(a.query(b.data[:: b.n // _LANDMARKS + 1], distance_upper_bound=SAME_STREET_M)[0]).mean()
        for a, b in ((one, other), (other, one))
    ]
    return bool(
        min(shares) >= SAME_DESPITE_LABELS_SHARE if despite_labels else max(shares) >= SAME_ROUTE_SHARE
    )
