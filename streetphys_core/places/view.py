"""The shares of a walker's view, from rays cast through a scene as a level camera would see it.

A ray ends on the ground, a wall, a hedge or the sky. On its way, foliage stops it with a probability that
grows with the metres it travels among plants. More plants therefore never mean less greenery.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import shapely

from streetphys_core.geo import Floats
from streetphys_core.places.scene import SIGHT_M, STEP_M, Bytes, Cover, Crowns, Grid, Scene, Screens
from streetphys_core.places.surroundings import Indices
from streetphys_core.resources import ASSETS
from streetphys_core.walk import Mask

GREENERY_CARD = ASSETS / "exposure" / "greenery.json"

BATCH = 256
"""How many points to cast rays from at once, which bounds the memory."""
_BEARINGS = 36
_TURNS = np.linspace(0, 2 * np.pi, _BEARINGS, endpoint=False)
_EYE_M = 1.8
_ROWS = 12
_SLOPES = np.tan(np.radians(30)) * np.linspace(-1, 1, 2 * _ROWS + 1)[1::2]
"""The rows of pixels in a frame that is 60 degrees high, from the lowest."""
_DOWN = _ROWS // 2
_LANDING_M = _EYE_M / -_SLOPES[:_DOWN]
_EDGES_M = np.geomspace(5, SIGHT_M + 4, 37) - 4
_RANGES_M = (_EDGES_M[1:] + _EDGES_M[:-1]) / 2
_STEPS_M = np.diff(_EDGES_M).astype(np.float32)
_HEIGHTS_M = _EYE_M + _SLOPES[:, None] * _RANGES_M
_ALOFT = (_HEIGHTS_M > 0).sum(axis=1)
"""For each row, how many ranges it passes before it lands."""
_ROWS_BELOW = (_HEIGHTS_M[..., None] <= np.arange(256) * STEP_M).sum(axis=0).astype(np.uint8)
"""For each range and each height of a scene, how many rows pass no higher."""
_OFFSETS = Scene.cells(*(0.5 + np.outer(_RANGES_M, way(_TURNS)) for way in (np.cos, np.sin))) - Scene.cells(
    *np.zeros((2, 1))
)
_PLANTS_UP_TO_M = 14
"""How high the trees reach that are not mapped one by one."""
_AMONG_PLANTS = (_ALOFT - (_HEIGHTS_M >= _PLANTS_UP_TO_M).sum(axis=1)).tolist()
_GREEN_GROUND = 0.5
"""The share of the ground in parks, lawns and woods that looks green."""
_STRAY = 0.035
"""The greenery in a street of stone: balconies, climbers and weeds."""
_WALL, _LEAF, _SKY = range(len(Cover), len(Cover) + 3)
_CLUTTER = 0.1
"""Vehicles, people, poles and signs hide this much of the road and the walls."""


@dataclass(frozen=True)
class Leafiness:
    """The fitted part of the model: the rates at which foliage stops rays.

    Each cover adds to the barer one before it, so no fit can make planting less green than what it replaces.
    """

    open_per_m: float
    green_adds_per_m: float
    """In parks and on lawns."""
    wood_adds_per_m: float
    """In scrub and woods."""
    crown_per_m: float
    unmapped: float
    """Street trees and front gardens that no map shows. They go with the mapped green that is in sight."""

    @classmethod
    def shipped(cls) -> Self:
        return cls(**json.loads(GREENERY_CARD.read_bytes())["coefficients"])


@cache
def greenery_error() -> float:
    """The mean absolute error of the greenery, as a share, on ground apart from what was fitted."""
    return (
        float(json.loads(GREENERY_CARD.read_bytes())["held_out"]["all"]["model"]["mean_error_points"]) / 100
    )


@dataclass(frozen=True, eq=False)
class Rays:
    """What the rays from some points meet. A fan is the rows on one bearing, and fans go point by point."""

    cover: Bytes
    """By range and fan: what is on the ground."""
    hidden: Bytes
    """By range and fan: how many rows, from the lowest, have ended by then."""
    end: Bytes
    """By row and fan: the cover, wall, leaf or sky that the ray ends on."""
    crown_m: Grid
    """By row and fan: the metres through mapped crowns. With a design, first by the age of its trees."""
    green_in_sight: Grid
    """By point: the share of the ground before the first buildings that is mapped as green."""
    wall_m: Grid
    """By point and bearing, anticlockwise from east: metres to the first building; infinite if none."""
    wall_top_m: Grid
    """The height of that building."""


@dataclass(frozen=True, eq=False)
class Added:
    """What a design puts in a scene: walls, the sides of dense plants, planted ground, and trees."""

    walls: Screens
    plants: Screens
    beds: shapely.Geometry
    crowns: Sequence[Crowns]
    """Those of the scene and the design together, for each age of the design's trees."""


def cast_rays(scene: Scene, xy: Floats, added: Added | None = None) -> Rays:
    cells = (scene.cells(*xy.T)[:, None] + _OFFSETS[:, None]).reshape(len(_RANGES_M), -1)
    cover, roof = scene.cover.take(cells), scene.roof.take(cells)
    hidden, unbuilt = np.empty_like(roof), np.zeros(cells.shape[1], np.uint8)
    so_far, open_air = np.zeros_like(unbuilt), np.ones(len(unbuilt), dtype=bool)
    for step, heights in enumerate(roof):
        so_far = hidden[step] = np.maximum(so_far, _ROWS_BELOW[step].take(heights))
        open_air &= heights == 0
        unbuilt += open_air
    wall_m = np.append(_RANGES_M, np.inf).astype(np.float32)[unbuilt]
    wall_top_m = roof[unbuilt.clip(max=len(roof) - 1), np.arange(len(unbuilt))] * np.float32(STEP_M)

    end = np.full((_ROWS, len(unbuilt)), _SKY, np.uint8)
    end[:_DOWN] = cover[_ALOFT[:_DOWN]]
    walls, hedges = scene.walls, scene.hedges
    if added is not None:
        walls, hedges = walls.joined(added.walls), hedges.joined(added.plants)
        row, point = np.nonzero(shapely.dwithin(added.beds, shapely.points(xy), _LANDING_M[:, None]))
        landing = (xy @ [1, 1j])[point, None] + np.exp(1j * _TURNS) * _LANDING_M[row, None]
        ring, bearing = np.nonzero(shapely.contains_xy(added.beds, landing.real, landing.imag))
        end[row[ring], point[ring] * _BEARINGS + bearing] = _LEAF
    np.putmask(end, hidden[_ALOFT - 1] > np.arange(_ROWS, dtype=np.uint8)[:, None], _WALL)
    _meet_screens(xy, walls, hedges, hidden, end)
    if added is None:
        crown_m = _through_crowns(scene.crowns, cells, hidden)
    else:
        crown_m = np.stack([_through_crowns(crowns, cells, hidden) for crowns in added.crowns])

    green_m = _STEPS_M @ (
        (cover >= Cover.PARK.value) & (np.arange(len(roof), dtype=np.uint8)[:, None] < unbuilt)
    )
    by_point = np.reshape([green_m, _EDGES_M[unbuilt] - _EDGES_M[0], wall_m, wall_top_m], (4, len(xy), -1))
    green_m, sight_m, wall_m, wall_top_m = by_point.astype(np.float32)
    green_in_sight = green_m.sum(axis=1) / sight_m.sum(axis=1).clip(1)
    return Rays(cover, hidden, end, crown_m, green_in_sight, wall_m, wall_top_m)


def view_shares(rays: Rays, leafiness: Leafiness) -> dict[str, Floats]:
    """Greenery, sky, road and building. Water, soil and clutter are the rest."""
    per_m = np.zeros(len(Cover), np.float32)
    per_m[Cover.OPEN :] += leafiness.open_per_m
    per_m[Cover.PARK :] += leafiness.green_adds_per_m
    per_m[Cover.SCRUB :] += leafiness.wood_adds_per_m
    foliage, depth = per_m.take(rays.cover), rays.crown_m * np.float32(leafiness.crown_per_m)
    for row, steps in enumerate(_AMONG_PLANTS):
        depth[..., row, :] += _STEPS_M[:steps] @ (foliage[:steps] * (rays.hidden[:steps] <= row))

    end, points = rays.end, len(rays.wall_m)
    planted = (end >= Cover.PARK.value) & (end <= Cover.WOOD.value)
    bare = np.exp(-depth) * (end != _LEAF) * (1 - planted * np.float32(_GREEN_GROUND))
    unhidden = (1 - _STRAY) * np.exp(-leafiness.unmapped * np.sqrt(rays.green_in_sight, dtype=float))

    def share(seen: Grid) -> Floats:
        by_bearing = seen.mean(axis=-2).reshape(*seen.shape[:-2], points, -1)
        return np.asarray(by_bearing.mean(axis=-1, dtype=float) * unhidden)

    trodden = (end >= Cover.PAVED.value) & (end <= Cover.PARK.value)
    return {
        "greenery": 1 - share(bare),
        "sky": share(bare * (end == _SKY)),
        "road": share(bare * trodden) * (1 - _CLUTTER),
        "building": share(bare * (end == _WALL)) * (1 - _CLUTTER),
    }


def _meet_screens(xy: Floats, walls: Screens, hedges: Screens, hidden: Bytes, end: Bytes) -> None:
    """End the rays that meet a wall or a hedge, and hide what lies behind a wall."""
    row, fan, away_m, standing = _hits(xy, walls)
    end[row, fan] = _WALL
    first_m = np.full(end.shape, np.inf)
    np.minimum.at(first_m, (row, fan), away_m)

    leaf_row, leaf_fan, leaf_m, _ = _hits(xy, hedges)
    before = hidden[(np.searchsorted(_RANGES_M, leaf_m) - 1).clip(0), leaf_fan]
    seen = (leaf_m < first_m[leaf_row, leaf_fan]) & (leaf_row >= before)
    end[leaf_row[seen], leaf_fan[seen]] = _LEAF

    if standing.any():
        beyond = np.searchsorted(_RANGES_M, away_m[standing])
        np.maximum.at(hidden, (beyond, fan[standing]), row[standing].astype(np.uint8) + 1)
        for step in range(1, len(hidden)):
            np.maximum(hidden[step], hidden[step - 1], out=hidden[step])


def _hits(xy: Floats, screens: Screens) -> tuple[Indices, Indices, Floats, Mask]:
    """For each ray that meets a screen: its row and fan, the metres, and if the screen is on the ground."""
    # Farther off than this, every ray has landed or passes overhead.
    reach_m = (np.maximum(screens.height_m - _EYE_M, _EYE_M) / _SLOPES[_DOWN]).clip(max=_RANGES_M[-1])
    fan, away_m, piece = screens.crossed(xy, _TURNS, reach_m)
    height_m = _EYE_M + _SLOPES[:, None] * away_m
    row, hit = np.nonzero((height_m > screens.base_m[piece]) & (height_m < screens.height_m[piece]))
    return row, fan[hit], away_m[hit], screens.base_m[piece[hit]] == 0


def _through_crowns(crowns: Crowns, cells: Indices, hidden: Bytes) -> Grid:
    """A step in a crown counts for a run of rows: it is added at the first and taken off after the last."""
    top, fans = crowns.top.take(cells), cells.shape[1]
    leafy = np.flatnonzero((top > 0) & (hidden < _ROWS))
    step, fan = np.divmod(leafy, fans)
    base = crowns.base.take(cells.take(leafy))
    low = np.maximum(_ROWS_BELOW.take(step * 256 + base), hidden.take(leafy)).astype(np.intp)
    high = np.maximum(_ROWS_BELOW.take(step * 256 + top.take(leafy)), low)
    added, taken = (np.bincount(row * fans + fan, _STEPS_M[step], (_ROWS + 1) * fans) for row in (low, high))
    changes = (added - taken).reshape(_ROWS + 1, fans).astype(np.float32)
    return np.asarray(np.tri(_ROWS, _ROWS + 1, dtype=np.float32) @ changes).clip(0)
