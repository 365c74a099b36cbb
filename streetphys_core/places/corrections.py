"""What a user knows better than the map: a value on a stretch, or a layer of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.places.surroundings import bounds_around, on_globe, positions, tiles
from streetphys_core.quantities import INPUTS, quantity
from streetphys_core.readers.cells import MISSING, Column, cell_error, columns_needed, match_columns, unit_of
from streetphys_core.readers.counts import read_counts
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.osm import TREE_HEIGHT_M, Extract, sized_trees
from streetphys_core.walk import Stretch

LayerKind = Literal["spot_db", "noise_map", "trees", "traffic"]
LAYER_KINDS: dict[LayerKind, str] = {
    "spot_db": "Spot dB readings",
    "noise_map": "Noise map",
    "trees": "Tree inventory",
    "traffic": "Traffic counts",
}

_LEVELS = (
    Column(
        "spl",
        (
            *("laeq", "leq", "lday", "ld", "lden", "db", "dba", "db a", "decibels", "decibel", "sound level"),
            *("noise level", "noise", "sound", "level", "reading", "noise class", "band", "isolabel"),
            *("db range", "range", "category", "value"),
        ),
    ),
    Column("low", ("db lo", "db low", "db min", "db from", "min db", "lo", "lower", "min", "from")),
    Column("high", ("db hi", "db high", "db max", "db to", "max db", "hi", "upper", "max", "to")),
)
_TREE_SIZES = (
    Column(
        "height_m",
        (
            "tree height",
            "height ft",
            "height cm",
            "height mm",
            "height class",
            "h",
            "höhe",
            "baumhoehe",
            "hauteur",
        ),
    ),
    Column(
        "crown_m",
        (
            "crown diameter",
            "diameter crown",
            "crown width",
            "crown spread",
            "spread",
            "canopy",
            "diameter c",
            "crown diam",
            "crown dia",
        ),
    ),
    Column("radius", ("crown radius",)),
)
_METRES_PER = {"ft": 0.3048, "feet": 0.3048, "'": 0.3048, "cm": 0.01, "mm": 0.001}
_HALF_BAND_DB = 2.5
_QUIETEST_DB = 10

_READING_REACH_M = 100.0
_SAME_TREE_M = 4.0
_MAP_REACH_M = 100.0
_BESIDE_CONTOUR_M = 25.0


@dataclass(frozen=True)
class Override:
    """The user's own value for one input on one stretch of today's street."""

    stretch: Stretch
    column: str
    value: float

    def __post_init__(self) -> None:
        if self.column not in INPUTS:
            raise InputError(f"{self.column} is not an input. Choose one of {', '.join(INPUTS)}.")
        meaning = quantity(self.column)
        if not meaning.low <= self.value <= meaning.high:
            raise InputError(
                f"{meaning.label} runs from {meaning.low:g} to {meaning.high:g} "
                f"({meaning.unit or meaning.technical}), but {self.value:g} was given. Correct the value."
            )


@dataclass(frozen=True, eq=False)
class Layer:
    """The user's own map data in WGS 84: `spl` for sound, `height_m` and `crown_m` for trees, or counts."""

    kind: LayerKind
    name: str
    features: gpd.GeoDataFrame


def load_layer(
    path: Path, *, kind: LayerKind, columns: Mapping[str, str] | None = None, **reading: Any
) -> Layer:
    """The layer in a file. `columns` maps our names to the file's, and `reading` has `datum` or `decimal`."""
    if kind == "traffic":
        return Layer(kind, path.name, read_counts(path, columns=columns, **reading))
    place = {ours: theirs for ours, theirs in (columns or {}).items() if ours in ("lat", "lon")}
    level = next((theirs for ours, theirs in (columns or {}).items() if ours not in place), None)
    return make_layer(kind, read_layer(path, columns=place, **reading), name=path.name, column=level)


def make_layer(kind: LayerKind, features: gpd.GeoDataFrame, *, name: str, column: str | None = None) -> Layer:
    """A layer from features with their own column names. `column` names the level, or a tree's height."""
    features = features.to_crs(WGS84).reset_index(drop=True)
    features = features.set_axis(features.index + 1)[features.geometry.notna().to_numpy()]
    features = features.set_geometry(features.force_2d())[~features.is_empty].explode()
    if kind != "noise_map" and (features.geom_type != "Point").any():
        raise InputError(f"{name} has lines or areas where points belong. Export one point for each.")
    found = _trees(features, Path(name), column) if kind == "trees" else _levels(features, Path(name), column)
    if found.empty:
        raise InputError(
            f"{name} has no row with both a position and a value. Export it again with its data."
        )
    if kind == "spot_db":
        spot = found.geometry.to_wkb().to_numpy()
        spl = quantity("spl").average(
            found["spl"], lambda each: pd.Series(each).groupby(spot).transform("mean")
        )
        found = found.assign(spl=spl).drop_duplicates("geometry")
    return Layer(kind, name, found.reset_index(drop=True))


def stated_sizes(path: Path, fields: pd.DataFrame, *, height_column: str | None = None) -> pd.DataFrame:
    """`height_m` and the diameter `crown_m`, under their usual names and in any stated unit; else NaN."""
    found = match_columns(
        path, list(fields), _TREE_SIZES, {"height_m": height_column} if height_column else None
    )
    sizes = pd.DataFrame(np.nan, fields.index, [size.name for size in _TREE_SIZES])
    for size, header in found.items():
        unit = unit_of(header) or header.lower().rpartition("_")[2]
        own_unit = fields[header].astype("str").str.lower().str.extract(r"\d\s*([a-z']+)\W*$", expand=False)
        sizes[size] = _middles(path, fields[header]) * own_unit.fillna(unit).map(_METRES_PER).fillna(1)
    return sizes[["height_m"]].assign(crown_m=sizes["crown_m"].fillna(2 * sizes["radius"]))


def check_reach(layer: Layer, walk: pd.DataFrame, *, of: str = "this route") -> None:
    """Refuse a layer that lies nowhere near a walk, which would otherwise change nothing without a word."""
    near = layer.features.sindex.query(shapely.box(*bounds_around(walk, 200)))
    if not len(near) and layer.kind != "traffic":  # Counts are checked against the map's roads.
        raise InputError(
            f"{layer.name} has nothing within 200 m of {of}. "
            "Check that it covers the area, and that latitude and longitude are not swapped."
        )


def with_inventories(extract: Extract, layers: Sequence[Layer]) -> Extract:
    """Add inventory trees. One that the map already has lends it its size instead."""
    trees = extract.trees
    for inventory in _features_of(layers, "trees"):
        apart_m, nearest = KDTree(_points_on_globe(trees)).query(_points_on_globe(inventory))
        pairs = pd.Series(nearest).iloc[np.argsort(apart_m, kind="stable")]
        twins = pairs[apart_m[pairs.index] <= _SAME_TREE_M].drop_duplicates()
        sized = twins[inventory["height_m"].to_numpy()[twins.index] != TREE_HEIGHT_M]
        sizes = trees[["height_m", "crown_m"]].to_numpy(copy=True)
        sizes[sized] = inventory[["height_m", "crown_m"]].to_numpy()[sized.index]
        new = inventory.iloc[pairs.index.difference(twins.index)]
        trees = pd.concat([trees.assign(height_m=sizes[:, 0], crown_m=sizes[:, 1]), new], ignore_index=True)
    # What is worked out once for a map is kept under that very object.
    return extract if trees is extract.trees else replace(extract, trees=trees)


def readings_near(points: pd.DataFrame, layers: Sequence[Layer]) -> pd.DataFrame:
    """`lat`, `lon` and `spl` of the spot readings that bear on any of the points."""
    if not (found := _features_of(layers, "spot_db")):
        return pd.DataFrame(columns=["lat", "lon", "spl"])
    spots = pd.concat(found, ignore_index=True)
    places = on_globe(*positions(points))
    away_m, _ = KDTree(places[np.isfinite(places[:, 0])]).query(_points_on_globe(spots))
    spots = spots[away_m < _READING_REACH_M]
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
    fade = (1 - np.minimum(away_m / _READING_REACH_M, 1) ** 2) ** 3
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
    for features in _features_of(layers, "noise_map"):
        for tile in tiles(*positions(points)):
            rows, shapes = tile.near(features, _MAP_REACH_M)
            spl, dimensions = features["spl"].to_numpy()[rows], shapely.get_dimensions(shapes)
            for dimension, read in enumerate((_from_grid, _from_contours, _from_areas)):
                if (own := dimensions == dimension).any():
                    found = read(shapes[own], spl[own], tile.xy)
                    levels[tile.rows] = np.where(np.isnan(found), levels[tile.rows], found)
    return levels


def _headers(features: gpd.GeoDataFrame) -> list[str]:
    return [name for name in features if name not in (features.geometry.name, "lat", "lon")]


def _levels(features: gpd.GeoDataFrame, path: Path, column: str | None) -> gpd.GeoDataFrame:
    found = match_columns(path, _headers(features), _LEVELS, {"spl": column} if column else None)
    if "spl" in found:
        header, spl = found["spl"], _middles(path, features[found["spl"]], open_ended=_HALF_BAND_DB)
    elif "low" in found:
        header, low = found["low"], _middles(path, features[found["low"]])
        high = _middles(path, features[found["high"]]) if "high" in found else low * np.nan
        # The outermost bands end in a blank, or in a stand-in such as 0 or 999.
        open_ended = (low + _HALF_BAND_DB).where(low > 0, high - _HALF_BAND_DB)
        spl = ((low + high) / 2).where((high - low).between(0, 20), open_ended)
    else:
        raise columns_needed(path, "has no column for the sound level in dB", ["spl"], _headers(features))
    spl = spl.where(spl > 0)  # Noise models write 0 or -99 inside buildings.
    if (wrong := (spl < _QUIETEST_DB) | (spl > quantity("spl").high)).any():
        raise cell_error(path, features[header], wrong, "where a sound level of 10 to 140 dB belongs")
    shapes = shapely.make_valid(features.geometry.to_numpy(), method="structure")
    levels = gpd.GeoDataFrame({"spl": spl.to_numpy()}, geometry=shapes, crs=WGS84)
    return levels.dropna().explode(ignore_index=True)


def _trees(features: gpd.GeoDataFrame, path: Path, column: str | None) -> gpd.GeoDataFrame:
    features = features[~features.geometry.to_wkb().duplicated()].reset_index(drop=True)
    sizes = stated_sizes(path, features[_headers(features)], height_column=column)
    return sized_trees(features.geometry.rename("geometry"), sizes["height_m"], sizes["crown_m"])


def _middles(path: Path, cells: pd.Series, *, open_ended: float = 0.0) -> pd.Series:
    """Numbers as they are; the middle of a band such as "55-60" or "Lden5559"; ">75" plus `open_ended`."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    text = cells.astype("str").str.strip()
    text = text.mask(text.isin([*MISSING, ""])).str.lower().str.replace(",", ".")
    text = text.str.replace(r"^(l[a-z]+\d\d)(\d\d)$", r"\1-\2", regex=True)
    ends = text.str.extract(r"^[^0-9]*?(-?[0-9]+\.?[0-9]*)(?:[^0-9]+([0-9]+\.?[0-9]*))?[^0-9]*$").astype(
        float
    )
    if (unread := text.notna() & ends[0].isna()).any():
        raise cell_error(path, cells, unread, "where a number or a range such as 55-60 belongs")
    above = text.str.contains(r"[>≥+]|over|above|greater|more").astype(float)
    below = text.str.contains(r"[<≤]|under|below|lower|less").astype(float)
    return ends.mean(axis=1) + open_ended * (above - below) * ends[1].isna()


def _features_of(layers: Sequence[Layer], kind: LayerKind) -> list[gpd.GeoDataFrame]:
    return [layer.features for layer in layers if layer.kind == kind]


def _points_on_globe(layer: gpd.GeoDataFrame) -> Floats:
    return on_globe(*shapely.get_coordinates(layer.geometry).T[::-1])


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
    weights = 1 / (away_m**2 + 1e-4)
    levels = quantity("spl").average(spl[node], lambda each: np.average(each, axis=1, weights=weights))
    return np.where(away_m[:, 0] <= max(step_m, 5), levels, np.nan)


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
