"""Where a map is too thin to say what a walker sees.

A town's streets imply that something stands or grows beside them. Where the map shows nothing there, the
ground is not open country: nobody has mapped it yet.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.surroundings import in_metres, once_per_map, positions, within
from streetphys_core.quantities import SHARES, SOUND_TYPES
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Mask, Source, assumed_rows, sources

SEEN = (*SHARES, "birdsong")
"""The inputs that a thin map cannot give. Birdsong follows from greenery."""

_TOWN_STREETS = ("primary", "secondary", "tertiary", "unclassified", "residential", "living_street")
_STEP_M = 25
_BESIDE_M = 40
"""A street is bare where no building and no land cover is this near."""
_NEAR_M = 200
_AROUND_M = 270
"""Within the margin that is read around a route, so that the answer does not depend on the route."""
_TOWN_M = 1200
"""This much street within _AROUND_M makes a town, where one road or a crossroads does not."""
_FAR_M = 700
_HAMLET = 10
"""Outside a town, this many buildings within _FAR_M show that somebody has mapped the land."""
_CELL_DEGREES = 0.0004


class _Survey(NamedTuple):
    """What an extract shows, in metres on `plane`."""

    plane: LocalPlane
    streets: KDTree
    bare_streets: KDTree
    walls: KDTree
    buildings: KDTree
    plants: KDTree
    green: np.ndarray
    cover: np.ndarray


def lacking(points: pd.DataFrame, extract: Extract) -> pd.DataFrame:
    """For each row, whether the map around it lacks `buildings` or `land cover`. Off the map, neither.

    A town lacks buildings where most of its streets are bare, and land cover where it has no plant at all.
    Other land lacks both where the map shows only roads.
    """
    lat, lon = positions(points)
    rows = within(extract.bounds, lat, lon)
    cell, cells = pd.factorize(np.round((lat + 1j * lon)[rows] / _CELL_DEGREES) * _CELL_DEGREES)
    survey = _survey(extract)
    xy = survey.plane.to_metres(cells.real, cells.imag)

    def street_m(streets: KDTree, reach_m: float) -> Floats:
        return np.asarray(_STEP_M * streets.query_ball_point(xy, reach_m, return_length=True))

    town = street_m(survey.streets, _AROUND_M) >= _TOWN_M
    bare = street_m(survey.bare_streets, _NEAR_M) > np.maximum(street_m(survey.streets, _NEAR_M), _TOWN_M) / 2
    unplanted = _none_near(xy, survey.plants, _AROUND_M)
    unplanted[unplanted] = ~_by_any(xy[unplanted], survey.green, _BESIDE_M)
    unsettled = town | _none_near(xy, survey.buildings, _FAR_M, count=_HAMLET)
    blank = unplanted & unsettled & _none_near(xy, survey.walls, _NEAR_M)
    blank[blank] = ~_by_any(xy[blank], survey.cover, _BESIDE_M)

    found = np.zeros((len(points), 2), dtype=bool)
    found[rows] = np.column_stack([blank | (town & bare), blank | (town & unplanted)])[cell]
    return pd.DataFrame(found, points.index, ["buildings", "land cover"])


def lack_words(points: pd.DataFrame, extract: Extract | None, *, of: str = "this route") -> str:
    """What the map lacks and what follows from that; empty if it lacks nothing."""
    if extract is None:
        return ""
    shares = lacking(points, extract)[np.isfinite(positions(points)[0])].mean()
    by_amount: dict[str, list[str]] = {}
    for what, share in shares[shares > 0].items():
        by_amount.setdefault("all" if share == 1 else f"{np.clip(share, 0.01, 0.99):.0%}", []).append(what)
    parts = [f"{' and '.join(what)} for {amount} of {of}" for amount, what in by_amount.items()]
    if not parts:
        return ""
    shade = " Shade leaves out the missing buildings." if shares["buildings"] else ""
    return (
        f"The map lacks {', and '.join(parts)}. "
        f"Unless the view is measured there, its shares are assumed and risk is not known.{shade}"
    )


def thin_rows(walk: pd.DataFrame) -> Mask:
    """The rows of a filled walk where a map gave the sounds but could not give the view."""
    unseen = np.ones(len(walk), dtype=bool)
    for name in SHARES:
        unseen &= assumed_rows(walk, name)
        if not unseen.any():  # The usual case, and it is asked at every slider move.
            return unseen
    heard = [sources(walk, name) == Source.ESTIMATED for name in SOUND_TYPES if name in walk]
    return np.asarray(unseen & np.any(heard, axis=0))


@once_per_map
def _survey(extract: Extract) -> _Survey:
    west, south, east, north = extract.bounds
    plane = LocalPlane.around([south, north], [west, east])
    ways = extract.streets[extract.streets["highway"].isin(_TOWN_STREETS) & ~extract.streets["enclosed"]]
    layers = (ways, extract.buildings, extract.green, extract.grounds, extract.water, extract.trees)
    lines, buildings, green, grounds, water, trees = (in_metres(layer, plane) for layer in layers)
    streets = _along(lines)
    # Long ways reach out of a cut extract, to where it holds nothing else.
    streets = streets[within(extract.bounds, *plane.to_degrees(streets))]
    walls, cover = _outlines(buildings), np.concatenate([green, grounds, water])
    bare = streets[_none_near(streets, walls, _BESIDE_M)]
    beyond = plane.to_metres(*extract.buildings_beyond.T[::-1])
    return _Survey(
        plane,
        streets=KDTree(streets),
        bare_streets=KDTree(bare[~_by_any(bare, cover, _BESIDE_M)]),
        walls=walls,
        buildings=KDTree(np.vstack([shapely.bounds(buildings)[:, :2], beyond])),
        plants=_outlines(np.concatenate([green, trees])),
        green=green,
        cover=cover,
    )


def _along(lines: np.ndarray) -> Floats:
    """One position for each _STEP_M of the lines."""
    counts = np.round(shapely.length(lines) / _STEP_M).astype(int)
    line = np.repeat(np.arange(len(lines)), counts)
    shares = (np.arange(len(line)) - (counts.cumsum() - counts)[line] + 0.5) / counts[line]
    return np.asarray(
        shapely.get_coordinates(shapely.line_interpolate_point(lines[line], shares, normalized=True))
    )


def _outlines(shapes: np.ndarray) -> KDTree:
    return KDTree(shapely.get_coordinates(shapely.segmentize(shapes, _STEP_M)), balanced_tree=False)


def _none_near(xy: Floats, things: KDTree, reach_m: float, *, count: int = 1) -> Mask:
    """Where fewer than `count` of the things lie within reach."""
    return np.asarray(np.isinf(things.query(xy, [count], distance_upper_bound=reach_m)[0][:, 0]))


def _by_any(xy: Floats, areas: np.ndarray, reach_m: float) -> Mask:
    _, found = shapely.STRtree(shapely.points(xy)).query(areas, "dwithin", reach_m)
    return np.isin(np.arange(len(xy)), found)
