"""Points to streets, in metres anywhere on Earth.

Positions are taken in three dimensions on the ellipsoid, so no projection has to suit the city, and neither
the antimeridian nor a table of several cities is a special case. Streets are cut into short pieces, a KD-tree
over the pieces' middles proposes candidates, and the exact distance to each candidate decides.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from streetphys_core.city.data import JOIN_WITHIN_M, StreetScores, criteria_of
from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.quantities import CRITERIA, ELEMENT_PREFIX, ESTIMATE, HIGH, LOW, SHARES

Indexes = NDArray[np.int64]

MAX_WITHIN_M = 1000.0
_PIECE_M = 40.0
_MOST_CUTS = 4_000_000
"""Past this, pieces get longer instead of more numerous, which bounds the memory."""
_TIE_M = 1e-6
_BATCH = 16_384
_STRIP_DEG = 0.004


def nearest_street(
    lat: ArrayLike, lon: ArrayLike, streets: gpd.GeoDataFrame, *, within_m: float
) -> tuple[Indexes, Floats]:
    """Each point's nearest street, by row number, and the metres to it; -1 and NaN if none is that near.

    Of streets equally near, the first is taken.
    """
    _check_distance(within_m)
    lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
    street, distance_m = np.full(len(lat), -1), np.full(len(lat), np.nan)
    pieces = _Pieces.of(streets)
    if not len(pieces.street):
        return street, distance_m
    for rows, places in _batches(lat, lon, _BATCH):
        street[rows], distance_m[rows] = _nearest(places, pieces, within_m, candidates=3)
    return street, distance_m


def streets_within(
    lat: ArrayLike, lon: ArrayLike, streets: gpd.GeoDataFrame, *, within_m: float
) -> tuple[Indexes, Indexes]:
    """The row numbers of every point and street at most `within_m` apart, sorted by point and then street."""
    _check_distance(within_m)
    pieces = _Pieces.of(streets)
    radius_m = within_m + pieces.reach_m
    size = int(_BATCH * min(1, (100 / radius_m) ** 2)) + 1
    pairs = [np.empty(0, np.int64)]
    for rows, places in _batches(np.asarray(lat, dtype=float), np.asarray(lon, dtype=float), size):
        near = _tree(places).sparse_distance_matrix(pieces.tree, radius_m, output_type="ndarray")
        point, piece = near["i"], near["j"]
        inside = pieces.distance_m(places.take(point, axis=0), piece) <= within_m
        keys = np.sort(rows[point[inside]] * len(streets) + pieces.street[piece[inside]])
        pairs.append(keys[np.diff(keys, prepend=-1) > 0])
    return np.divmod(np.sort(np.concatenate(pairs)), max(len(streets), 1))


def score_streets(
    points: pd.DataFrame, streets: gpd.GeoDataFrame, *, within_m: float = JOIN_WITHIN_M
) -> StreetScores:
    """Join each point to its nearest street, and average the criteria, shares and elements of each street."""
    street, _ = nearest_street(points["lat"], points["lon"], streets, within_m=within_m)

    def total(weights: Floats | None = None) -> NDArray[np.intp]:
        return np.bincount(street + 1, weights, len(streets) + 1)[1:]

    n, criteria = total(), criteria_of(points)
    summary: dict[str, ArrayLike] = {"n": n}
    for name in points:
        if name in (*CRITERIA, *criteria, *SHARES) or str(name).startswith(ELEMENT_PREFIX):
            values = points[name].to_numpy(float, na_value=np.nan)
            known = np.isfinite(values)
            count = n if known.all() else total(known.astype(float))
            summary[name] = total(np.where(known, values, 0)) / np.where(count > 0, count, np.nan)
    streets = set_aside(streets, criteria)
    # A layer that was scored before must not keep scores that these points do not have.
    stale = [name for name in streets if name in (*summary, *CRITERIA)]
    scored = pd.concat([streets.drop(columns=stale), pd.DataFrame(summary, streets.index)], axis=1)
    return StreetScores(scored, street)


def set_aside(layer: gpd.GeoDataFrame, criteria: list[str]) -> gpd.GeoDataFrame:
    """The layer, with a prefix on any column that is named like the results for a criterion of the user's."""
    ours = [name + end for name in criteria if name not in CRITERIA for end in ("", ESTIMATE, LOW, HIGH)]
    names = {}
    for name in (name for name in layer if str(name).casefold() in ours):
        names[name] = f"original_{name}"
        while names[name] in layer:
            names[name] = f"original_{names[name]}"
    return layer.rename(columns=names)


@dataclass(frozen=True, eq=False)
class _Pieces:
    """Straight pieces of street, each no further than `reach_m` from its middle."""

    middle: Floats
    half: Floats
    street: Indexes
    reach_m: float
    tree: KDTree

    @classmethod
    def of(cls, streets: gpd.GeoDataFrame) -> Self:
        start, end, street = legs(streets)
        start, end = in_space(*start.T), in_space(*end.T)
        step = end - start
        length_m = np.sqrt(_dot(step, step))
        piece_m = max(_PIECE_M, length_m.sum() / _MOST_CUTS)
        cuts = (length_m // piece_m).astype(np.int64) + 1
        leg = np.repeat(np.arange(len(cuts)), cuts)
        place = np.arange(len(leg)) - (np.cumsum(cuts) - cuts)[leg]
        step = (step / cuts[:, None]).take(leg, axis=0)
        first = start.take(leg, axis=0) + step * place[:, None]
        first, last = _raised(first), _raised(first + step)
        middle, half = (first + last) / 2, (last - first) / 2
        return cls(middle, half, street[leg], np.sqrt(_dot(half, half).max(initial=0)), _tree(middle))

    def distance_m(self, places: Floats, piece: Indexes) -> Floats:
        offset, half = places - self.middle.take(piece, axis=0), self.half.take(piece, axis=0)
        along = (_dot(offset, half) / np.maximum(_dot(half, half), _TIE_M**2)).clip(-1, 1)
        offset -= along[..., None] * half
        return np.sqrt(_dot(offset, offset))


def legs(streets: gpd.GeoDataFrame) -> tuple[Floats, Floats, Indexes]:
    """The start and end of every straight leg, as rows of latitude and longitude, and its street."""
    lines, street = shapely.get_parts(streets.geometry.to_numpy(), return_index=True)
    lon_lat, line = shapely.get_coordinates(lines, return_index=True)
    first = np.flatnonzero(line[1:] == line[:-1])
    return lon_lat[first, ::-1], lon_lat[first + 1, ::-1], street[line[first]]


def _nearest(places: Floats, pieces: _Pieces, within_m: float, *, candidates: int) -> tuple[Indexes, Floats]:
    slack_m = pieces.reach_m + _TIE_M
    to_middle_m, piece = pieces.tree.query(
        places, candidates, distance_upper_bound=within_m + slack_m, workers=-1
    )
    # The tree marks a missing candidate with an index past the end. Any real piece may stand in for it.
    piece = np.ascontiguousarray(piece.T).clip(max=len(pieces.street) - 1)
    to_piece_m = pieces.distance_m(places, piece)
    best_m = to_piece_m.min(axis=0)
    street = np.where(to_piece_m <= best_m + _TIE_M, pieces.street[piece], np.iinfo(np.int64).max).min(axis=0)
    # A piece that was not proposed has its middle beyond the last one that was, yet may reach nearer.
    unsure = np.flatnonzero(to_middle_m[:, -1] <= best_m + slack_m)
    size = max(1, 4 * _BATCH // candidates)
    for start in range(0, len(unsure), size):
        rows = unsure[start : start + size]
        street[rows], best_m[rows] = _nearest(places[rows], pieces, within_m, candidates=3 * candidates)
    near = best_m <= within_m
    return np.where(near, street, -1), np.where(near, best_m, np.nan)


def _batches(lat: Floats, lon: Floats, size: int) -> Iterator[tuple[Indexes, Floats]]:
    """The located points' rows and places. Neighbours come together, so the tree is read from the cache."""
    located = np.flatnonzero(np.isfinite(lat) & np.isfinite(lon))
    order = located[np.argsort(np.floor(lat[located] / _STRIP_DEG) * 360 + lon[located])]
    for start in range(0, len(order), size):
        rows = order[start : start + size]
        yield rows, in_space(lat[rows], lon[rows])


def in_space(lat: Floats, lon: Floats) -> Floats:
    """Metres from the Earth's centre, along three axes."""
    lat, lon = np.radians(lat), np.radians(lon)
    sine = np.sin(lat)
    normal_m = ELLIPSOID.a / np.sqrt(1 - ELLIPSOID.es * sine**2)
    across_m = normal_m * np.cos(lat)
    return np.column_stack(
        [across_m * np.cos(lon), across_m * np.sin(lon), normal_m * (1 - ELLIPSOID.es) * sine]
    )


def _raised(places: Floats) -> Floats:
    """Back on the surface: the straight line between the ends of a long leg runs under the ground."""
    scaled = places / [ELLIPSOID.a, ELLIPSOID.a, ELLIPSOID.b]
    return np.asarray(places / np.sqrt(_dot(scaled, scaled))[:, None])


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", first, second))


def _tree(places: Floats) -> KDTree:
    return KDTree(places, leafsize=24, balanced_tree=False)


def _check_distance(within_m: float) -> None:
    if not 0 < within_m <= MAX_WITHIN_M:
        raise InputError(
            f"A distance of {within_m:g} m to the street is out of range. "
            f"Choose more than 0 and at most {MAX_WITHIN_M:,.0f} m."
        )
