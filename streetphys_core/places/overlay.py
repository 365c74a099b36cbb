"""Lay the user's trees, noise maps and spot readings over the map's estimate."""

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.geo import Floats
from streetphys_core.places.corrections import Layer, features_of
from streetphys_core.places.surroundings import on_globe, positions, tiles
from streetphys_core.readers.osm import Extract
from streetphys_core.readers.osm_features import TREE_HEIGHT_M
from streetphys_core.walk import to_decibels, to_energy

READING_REACH_M = 100.0
_SAME_TREE_M = 4.0
_MAP_REACH_M = 100.0
_BESIDE_CONTOUR_M = 25.0


def with_inventories(extract: Extract, layers: Sequence[Layer]) -> Extract:
    """Add inventory trees. One that the map already has lends it its size instead."""
    trees = extract.trees
    for inventory in features_of(layers, "trees"):
        apart_m, nearest = KDTree(_points_on_globe(trees)).query(_points_on_globe(inventory))
        pairs = pd.Series(nearest).iloc[np.argsort(apart_m, kind="stable")]
        twins = pairs[apart_m[pairs.index] <= _SAME_TREE_M].drop_duplicates()
        sized = twins[inventory["height_m"].to_numpy()[twins.index] != TREE_HEIGHT_M]
        sizes = trees[["height_m", "crown_m"]].to_numpy(copy=True)
        sizes[sized] = inventory[["height_m", "crown_m"]].to_numpy()[sized.index]
        new = inventory.iloc[pairs.index.difference(twins.index)]
        trees = pd.concat([trees.assign(height_m=sizes[:, 0], crown_m=sizes[:, 1]), new], ignore_index=True)
    return replace(extract, trees=trees)


def _points_on_globe(layer: gpd.GeoDataFrame) -> Floats:
    return on_globe(*shapely.get_coordinates(layer.geometry).T[::-1])


def readings_near(points: pd.DataFrame, layers: Sequence[Layer]) -> pd.DataFrame:
    """`lat`, `lon` and `spl` of the spot readings that bear on any of the points."""
    if not (found := features_of(layers, "spot_db")):
        return pd.DataFrame(columns=["lat", "lon", "spl"])
    spots = pd.concat(found, ignore_index=True)
    places = on_globe(*positions(points))
    away_m, _ = KDTree(places[np.isfinite(places[:, 0])]).query(_points_on_globe(spots))
    spots = spots[away_m < READING_REACH_M]
    return pd.DataFrame({"lat": spots.geometry.y, "lon": spots.geometry.x, "spl": spots["spl"]})


def with_readings(points: pd.DataFrame, spl: Floats, spots: pd.DataFrame, at_spots: Floats) -> Floats:
    """Shift `spl` by each reading's difference from `at_spots`, in full at the spot and fading to nothing.

    Where there is no estimate at a spot, the level moves toward the reading itself.
    """
    places = on_globe(*positions(points))
    rows = np.flatnonzero(np.isfinite(places[:, 0]))
    away_m, spot = KDTree(on_globe(*positions(spots))).query(
        places[rows], k=range(1, min(len(spots), 16) + 1)
    )
    expected = np.where(np.isnan(at_spots[spot]), spl[rows, None], at_spots[spot])
    fade = (1 - np.minimum(away_m / READING_REACH_M, 1) ** 2) ** 3
    weight = fade / (away_m**2 + 1)
    error_db = ((spots["spl"].to_numpy()[spot] - expected) * weight).sum(axis=1) / (
        weight.sum(axis=1) + 1e-30
    )
    corrected = spl.copy()
    corrected[rows] += error_db * fade[:, 0]
    return corrected.clip(0, 140)


def with_noise_maps(points: pd.DataFrame, spl: Floats, layers: Sequence[Layer]) -> Floats:
    """`spl`, replaced wherever a noise map gives a level. Gaps stay gaps."""
    mapped = noise_map_levels(points, layers)
    return np.where(np.isnan(mapped) | np.isnan(spl), spl, mapped)


def noise_map_levels(points: pd.DataFrame, layers: Sequence[Layer]) -> Floats:
    """The level that the noise maps give at each point, the last map first; NaN where none does."""
    levels = np.full(len(points), np.nan)
    for features in features_of(layers, "noise_map"):
        for tile in tiles(*positions(points)):
            near = tile.near(features, _MAP_REACH_M)
            dimensions = shapely.get_dimensions(near.geometry.to_numpy())
            for dimension, read in enumerate((_from_grid, _from_contours, _from_areas)):
                if len(shapes := near[dimensions == dimension]):
                    found = read(shapes.geometry.to_numpy(), shapes["spl"].to_numpy(), tile.xy)
                    levels[tile.rows] = np.where(np.isnan(found), levels[tile.rows], found)
    return levels


def _from_areas(areas: np.ndarray, spl: Floats, xy: Floats) -> Floats:
    """The loudest area at each point, since bands are often drawn one on top of another."""
    area, point = shapely.STRtree(shapely.points(xy)).query(areas, "intersects")
    levels = np.full(len(xy), np.nan)
    np.fmax.at(levels, point, spl[area])
    return levels


def _from_grid(nodes: np.ndarray, spl: Floats, xy: Floats) -> Floats:
    """The four nearest nodes, weighted by distance, as far as one step beyond the grid."""
    grid = KDTree(shapely.get_coordinates(nodes))
    step_m = min(np.median(grid.query(grid.data, k=2)[0][:, 1]), _MAP_REACH_M)
    away_m, node = grid.query(xy, k=range(1, min(len(nodes), 4) + 1))
    energy = np.average(to_energy(spl)[node], axis=1, weights=1 / (away_m**2 + 1e-4))
    return np.where(away_m[:, 0] <= max(step_m, 5), to_decibels(energy), np.nan)


def _from_contours(lines: np.ndarray, spl: Floats, xy: Floats) -> Floats:
    """Between the nearest contour and the nearest one of another level on the far side."""
    levels, points, row = np.unique(spl), shapely.points(xy), np.arange(len(xy))
    toward = np.empty((len(xy), len(levels)), complex)
    for index, level in enumerate(levels):
        contours = lines[spl == level]
        links = shapely.shortest_line(points, contours[shapely.STRtree(contours).nearest(points)])
        toward[:, index] = (shapely.get_coordinates(links)[1::2] - xy) @ [1, 1j]
    first = np.abs(toward).argmin(axis=1)
    opposite = (toward * toward[row, first, None].conj()).real < 0
    beyond_m = np.where(opposite, np.abs(toward), np.inf)
    near_m, far_m = np.abs(toward[row, first]), beyond_m.min(axis=1)
    between = levels[first] + (levels[beyond_m.argmin(axis=1)] - levels[first]) * near_m / (near_m + far_m)
    return np.where(near_m <= np.where(np.isfinite(far_m), _MAP_REACH_M, _BESIDE_CONTOUR_M), between, np.nan)
