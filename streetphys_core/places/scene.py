"""The map as a solid model: one-metre grids for ground, roofs and crowns, and thin upright screens."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.surroundings import TILE_M, Indices, Tile, once_per_map, roads_of
from streetphys_core.places.trees import CROWN_HALF_DEPTH, CROWN_MIDDLE
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Mask

Grid = NDArray[np.float32]
Bytes = NDArray[np.uint8]

SIGHT_M = 120
_STEP_OUT_M = 50
STEP_M = 0.5
_WAYS_OUT = np.exp(2j * np.pi * np.arange(24) / 24).view(float).reshape(-1, 2)
_REACH_M = SIGHT_M + _STEP_OUT_M + 10
_HALF_M = TILE_M // 2 + _REACH_M
_SIZE = 2 * _HALF_M
_ADJOINING = np.add.outer([-_SIZE, 0, _SIZE], [-1, 0, 1]).ravel()
"""From a cell to itself and the eight around it."""
_APRON_M = 3
_FRONTAGE_M = 10
_TOWN_HOUSE_M = 10
"""Blank ground between a way and a building this high is pavement; before a lower one it is a garden."""
_TRACK_M = 6
_NARROWEST_M = 3
_VERGE, _WAY = 1, 2
_HEADROOM_M = 3
"""Walkers and their view pass below a building that starts higher than this."""

_SEAM = 1e-9
"""In radians, so that no ray slips between two pieces of one line."""


class Cover(IntEnum):
    """What is on the ground. Open ground is whatever the map leaves blank: yards, verges, waste land."""

    WATER = 0
    PAVED = 1
    OPEN = 2
    PARK = 3
    GRASS = 4
    SCRUB = 5
    WOOD = 6


class Crowns(NamedTuple):
    """The underside and the top of the foliage, on a scene's grid."""

    base: Bytes
    top: Bytes

    def with_trees(self, xy: Floats, height_m: Floats, crown_m: Floats) -> "Crowns":
        """With more trees, given in the tile's metres."""
        base, top, widths = self.base.copy(), self.top.copy(), np.ceil(crown_m).astype(np.intp) + 1
        for across in np.unique(widths).tolist():
            own = widths == across
            trunk, radius_m = xy[own].T[..., None], crown_m[own, None, None] / 2
            middles = np.floor(trunk - radius_m[:, 0]) + np.arange(across) + 0.5
            east, north = np.where(np.abs(middles) < _HALF_M, (middles - trunk) ** 2, np.inf)
            depth = 1 - (east[:, :, None] + north[:, None]) / radius_m**2
            leafy = depth > 0
            cells = Scene.cells(middles[0, :, :, None], middles[1, :, None])[leafy]
            tall_m = np.repeat(height_m[own], np.count_nonzero(leafy, axis=(1, 2)))
            bulge = CROWN_HALF_DEPTH * np.sqrt(depth[leafy])
            np.minimum.at(base, cells, _in_steps(tall_m * (CROWN_MIDDLE - bulge)))
            np.maximum.at(top, cells, _in_steps(tall_m * (CROWN_MIDDLE + bulge)))
        return Crowns(base, top)


_TREELESS = Crowns(np.broadcast_to(np.uint8(255), _SIZE**2), np.broadcast_to(np.uint8(0), _SIZE**2))


@dataclass(frozen=True, eq=False)
class Scene:
    """Flattened grids, where `cells` gives the index of a position, and what is too thin for a grid.

    Heights are above level ground, in steps of STEP_M.
    """

    cover: Bytes
    roof: Bytes
    crowns: Crowns
    walls: "Screens"
    """Free-standing walls, and the sides of buildings that have clear air below them."""
    hedges: "Screens"
    box: shapely.Polygon
    """The part of the map that it holds, in WGS 84."""

    @staticmethod
    def cells(x: Floats, y: Floats) -> Indices:
        return (y + _HALF_M).astype(np.intp) * _SIZE + (x + _HALF_M).astype(np.intp)

    def outdoors(self, xy: Floats) -> Floats:
        """Move each position that GPS put in or against a building to the nearest open air."""
        moved = xy.copy()
        stuck = np.flatnonzero(self._by_wall(xy))
        for radius in range(1, _STEP_OUT_M):
            if not len(stuck):
                break
            ring = xy[stuck, None] + radius * _WAYS_OUT
            free = ~self._by_wall(ring)
            out = free.any(axis=1)
            moved[stuck[out]] = ring[out, free[out].argmax(axis=1)]
            stuck = stuck[~out]
        return moved

    def _by_wall(self, xy: Floats) -> Mask:
        return np.asarray(self.roof[np.add.outer(_ADJOINING, self.cells(xy[..., 0], xy[..., 1]))].any(axis=0))


class Shapes:
    """A WGS 84 layer as plain arrays, since each step on a GeoDataFrame costs a millisecond for each tile."""

    def __init__(self, shapes: ArrayLike, *values: ArrayLike) -> None:
        self.shapes = np.asarray(shapes)
        self.values = [np.asarray(column, dtype=float) for column in values]
        self.index = shapely.STRtree(self.shapes)

    def within(self, box: shapely.Polygon) -> list[np.ndarray]:
        """The shapes that may reach into a box, in their order, and then each of their values."""
        rows = np.sort(self.index.query(box))
        return [column[rows] for column in (self.shapes, *self.values)]


class Outlines(Shapes):
    """The lines of a WGS 84 layer and the rims of its areas, with `height_m` and perhaps `base_m`."""

    def __init__(self, layer: gpd.GeoDataFrame) -> None:
        sizes = layer.reindex(columns=["height_m", "base_m"]).fillna({"base_m": 0}).to_numpy(float)
        lines, feature = _outlines(layer.geometry.to_numpy())
        super().__init__(lines, *sizes[feature].T)

    def near(self, tile: Tile, reach_m: float) -> "Screens":
        """Each outline that may come within reach of a tile's points, whole and in the tile's metres."""
        lines, height_m, base_m = self.within(tile.box(reach_m))
        return Screens.along(lines, in_plane(lines, tile.plane), height_m, base_m)


class _Plan:
    """An extract's layers, in the order in which they are painted."""

    def __init__(self, extract: Extract) -> None:
        buildings = extract.buildings.sort_values("height_m", kind="stable")
        aloft = (buildings["base_m"] > _HEADROOM_M).to_numpy(copy=True)
        podiums = shapely.STRtree(buildings.geometry[~aloft])
        on_podium, _ = podiums.query(shapely.point_on_surface(buildings.geometry[aloft].to_numpy()), "within")
        aloft[np.flatnonzero(aloft)[on_podium]] = False
        self.buildings = Shapes(buildings.geometry[~aloft], _in_steps(buildings["height_m"][~aloft]))

        hedge = extract.walls["kind"] == "hedge"
        self.walls = Outlines(pd.concat([extract.walls[~hedge], buildings[aloft]]))
        self.hedges = Outlines(extract.walls[hedge])

        green = extract.green.assign(cover=[Cover[kind.upper()] for kind in extract.green["kind"]])
        bare, water = extract.grounds.assign(cover=Cover.PAVED), extract.water.assign(cover=Cover.WATER)
        areas = pd.concat([green, bare, water]).sort_values("order", kind="stable")
        self.areas = Shapes(areas.geometry, areas["cover"])

        ways = pd.concat([roads_of(extract)[["geometry", "width_m"]], extract.rails.assign(width_m=_TRACK_M)])
        self.ways = Shapes(ways.geometry, ways["width_m"])
        self.trees = Shapes(extract.trees.geometry, extract.trees["height_m"], extract.trees["crown_m"])


_plan_of = once_per_map(_Plan)

_KEPT: WeakKeyDictionary[Extract, dict[LocalPlane, Scene]] = WeakKeyDictionary()
_MOST_KEPT = 80
"""A scene takes 3 MB."""


def keep_scenes(extract: Extract) -> None:
    """Keep this map's scenes, in place of any other's, for work that goes over the same ground again."""
    if extract not in _KEPT:
        _KEPT.clear()
        _KEPT[extract] = {}


def build_scene(tile: Tile, extract: Extract) -> Scene:
    """The model of everything that can be seen from a tile's points."""
    kept, box = _KEPT.get(extract, {}), tile.box(_REACH_M)
    if (scene := kept.get(tile.plane)) is None or not scene.box.covers(box):
        scene = _built(tile, _plan_of(extract), box)
        if tile.plane in kept or len(kept) < _MOST_KEPT:
            kept[tile.plane] = scene
    return scene


def _built(tile: Tile, plan: _Plan, box: shapely.Polygon) -> Scene:
    plane = tile.plane
    roofs, ground, paving = (Image.new("L", (_SIZE, _SIZE), blank) for blank in (0, Cover.OPEN, 0))
    _fill(roofs, plane, *plan.buildings.within(box))
    _fill(ground, plane, *plan.areas.within(box))
    _pave(paving, plane, *plan.ways.within(box))
    roof, cover, paved = (np.array(image).ravel() for image in (roofs, ground, paving))

    # A mapped lawn beats a road's guessed width, but no lawn or wood grows on the way itself.
    built = roof > 0
    cover[(paved == _WAY) | ((paved == _VERGE) & (cover < Cover.GRASS.value)) | built] = Cover.PAVED
    frontage = _around(roof >= int(_TOWN_HOUSE_M / STEP_M), _FRONTAGE_M)
    frontage &= _around(cover == Cover.PAVED.value, _FRONTAGE_M)
    cover[(_around(built, _APRON_M) | frontage) & (cover == Cover.OPEN.value)] = Cover.PAVED

    trunks, height_m, crown_m = plan.trees.within(box)
    crowns = _TREELESS.with_trees(in_plane(trunks, plane), height_m, crown_m)
    walls, hedges = plan.walls.near(tile, _REACH_M), plan.hedges.near(tile, _REACH_M)
    return Scene(cover, roof, crowns, walls, hedges, box)


@dataclass(frozen=True, eq=False)
class Screens:
    """Thin upright pieces, too fine for a scene's grid: what they hide, and the sound that they keep off.

    A position is a complex number: metres east and north.
    """

    start: NDArray[np.complex128]
    end: NDArray[np.complex128]
    height_m: Floats
    base_m: Floats

    @classmethod
    def of(cls, shapes: np.ndarray, height_m: Floats) -> Self:
        """From lines, or the rims of areas, that are in metres and stand on the ground."""
        lines, feature = _outlines(shapes)
        return cls.along(lines, shapely.get_coordinates(lines), height_m[feature], np.zeros(len(lines)))

    @classmethod
    def along(cls, lines: np.ndarray, xy: Floats, height_m: Floats, base_m: Floats) -> Self:
        """From single lines, whose corners lie at `xy`."""
        line = np.repeat(np.arange(len(lines)), shapely.get_num_coordinates(lines))
        corners, first = xy[:, 0] + 1j * xy[:, 1], np.flatnonzero(np.diff(line) == 0)
        return cls(corners[first], corners[first + 1], height_m[line[first]], base_m[line[first]])

    def joined(self, other: Self) -> Self:
        return type(self)(*map(np.append, vars(self).values(), vars(other).values()))

    def crossed(
        self, at: Floats, bearings: ArrayLike, reach_m: ArrayLike = np.inf
    ) -> tuple[Indices, Floats, Indices]:
        """Each crossing of a ray from one position or many: the ray, the metres along it, and the piece.

        Bearings are in radians, anticlockwise from east. Rays are counted by position, then by bearing.
        `reach_m` may differ by piece.
        """
        spots, turns = np.atleast_2d(at) @ [1, 1j], np.asarray(bearings, dtype=float) % (2 * np.pi)
        reach_m = np.broadcast_to(reach_m, len(self.start))
        middle, radius_m = (self.start + self.end) / 2, np.abs(self.end - self.start) / 2 + reach_m
        near = np.flatnonzero(np.abs(middle - spots[0]) < radius_m + np.abs(spots - spots[0]).max())
        apart = middle[near].astype(np.complex64) - spots[:, None].astype(np.complex64)
        spot, piece = np.nonzero(np.abs(apart) < radius_m[near].astype(np.float32))
        piece = near[piece]

        order = np.argsort(turns)
        twice_round = np.append(turns[order], turns[order] + 2 * np.pi)
        a, b = self.start[piece] - spots[spot], self.end[piece] - spots[spot]
        sweep = np.angle(b * a.conj())
        low = (np.angle(a) + np.minimum(sweep, 0) - _SEAM) % (2 * np.pi)
        first, last = np.searchsorted(twice_round, [low, low + np.abs(sweep) + 2 * _SEAM])
        edge_on = np.abs(np.abs(sweep) - np.pi / 2) > np.pi / 2 - 1e-6
        pair, place = spread(first, np.where(edge_on, 0, last - first))
        bearing, across = np.tile(order, 2)[place], (b - a)[pair].conj()
        away_m = (a[pair] * across).imag / (np.exp(1j * turns)[bearing] * across).imag
        met = away_m < reach_m[piece[pair]]
        return (spot[pair] * len(turns) + bearing)[met], away_m[met], piece[pair][met]


def spread(first: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """Runs of whole numbers, laid end to end: the run that each belongs to, and the number."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (first - counts.cumsum() + counts)[run]


def in_plane(shapes: np.ndarray, plane: LocalPlane) -> Floats:
    """The corners of WGS 84 shapes, in metres."""
    return plane.to_metres(*shapely.get_coordinates(shapes).T[::-1])


def _outlines(shapes: np.ndarray) -> tuple[np.ndarray, Indices]:
    """Single lines, and the shape that each is from. An area lies to the left of its rim."""
    shapes, areas = shapes.copy(), shapely.get_dimensions(shapes) == 2
    shapes[areas] = shapely.boundary(shapely.orient_polygons(shapes[areas]))
    lines, feature = shapely.get_parts(shapes, return_index=True)
    return lines, feature


def _in_steps(height_m: ArrayLike) -> Bytes:
    return np.asarray(np.rint(np.asarray(height_m, dtype=float) / STEP_M).clip(0, 255), dtype=np.uint8)


def _around(cells: Mask, reach_m: int) -> Mask:
    """The cells within a square's reach of these, far more quickly than by a maximum filter."""
    grown = cells.copy()
    for stride in (1, _SIZE):
        reached_m = 0
        while step := min(reached_m + 1, reach_m - reached_m):
            grown[step * stride :] |= grown[: -step * stride]
            grown[: -step * stride] |= grown[step * stride :]
            reached_m += step
    return grown


def _pixels(shapes: np.ndarray, plane: LocalPlane) -> list[list[float]]:
    xy = np.floor(in_plane(shapes, plane) + _HALF_M).ravel().tolist()
    ends = (2 * shapely.get_num_coordinates(shapes).cumsum()).tolist()
    return [xy[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _fill(image: Image.Image, plane: LocalPlane, polygons: np.ndarray, values: Floats) -> None:
    pen, holes = ImageDraw.Draw(image), shapely.get_num_interior_rings(polygons)
    rings = iter(_pixels(shapely.get_rings(polygons), plane))
    for count, value in zip(holes.tolist(), values.astype(int).tolist(), strict=True):
        outline = next(rings)
        if not count:
            pen.polygon(outline, fill=value)
            continue
        corners = np.reshape(outline, (-1, 2)).clip(0, _SIZE - 1).astype(int)
        corner = corners.min(axis=0)
        stencil = Image.new("1", tuple(np.ptp(corners, axis=0) + 1))
        for index, ring in enumerate([outline, *islice(rings, count)]):
            ImageDraw.Draw(stencil).polygon(
                (np.reshape(ring, (-1, 2)) - corner).ravel().tolist(), int(not index)
            )
        pen.bitmap(tuple(corner), stencil, fill=value)


def _pave(image: Image.Image, plane: LocalPlane, ways: np.ndarray, widths_m: Floats) -> None:
    pen, lines = ImageDraw.Draw(image), _pixels(ways, plane)
    for road in np.flatnonzero(widths_m > _NARROWEST_M):
        pen.line(lines[road], fill=_VERGE, width=round(widths_m[road]))
    for line, width in zip(lines, (widths_m / 2).clip(_NARROWEST_M).tolist(), strict=True):
        pen.line(line, fill=_WAY, width=round(width))
