"""What the layers of a drawing stand for, and their shapes as trees, hedges, planting and barriers."""

import re
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.geo import LocalPlane
from streetphys_core.places.corrections import stated_sizes
from streetphys_core.places.surroundings import in_metres
from streetphys_core.readers.osm_features import TREE_HEIGHT_M, sized_trees
from streetphys_core.scenarios.costs import TREE_SPACING_M
from streetphys_core.scenarios.measures import DrawnAs

USUAL_HEIGHT_M: dict[DrawnAs, float] = {"trees": TREE_HEIGHT_M, "hedge": 1.5, "planting": 0.5, "barrier": 3.0}
HEIGHTS_M: dict[DrawnAs, tuple[float, float]] = {
    "trees": (1, 60),
    "hedge": (0.2, 15),
    "planting": (0.01, 15),
    "barrier": (0.2, 20),
}

_WORDS: dict[DrawnAs, str] = {
    "hedge": r"hedges?|hedging|hedgerows?|hedg|\w*hecken?|haies?|setos?|hagen|haag|pensasai\w+|绿篱",
    "trees": r"(street)?trees?|\w*b(au|äu|aeu)me?|arbres?|[aá]rbol(es)?|bomen|puut?|träd|乔木|行道树",
    "barrier": r"(noise|sound)?barriers?|(noise|sound|acoustic) ?(wall|screen|fence)s?|l(ä|ae)rmschutz\w*"
    r"|geluidss?cherm\w*|melu(este|aita|seinä)\w*|声屏障",
    "planting": r"planting|planted|plants?|plnt|planters?|(flower)?beds?|shrubs?|shrb|lawns?|grass|turf"
    r"|meadows?|perennials?|ground ?covers?|rain ?gardens?"
    r"|\w*pflanzung\w*|rasen|plantations?|istutu\w+|绿地|灌木|草坪",
}
_NOT_PROPOSED = (
    r"exist\w*|exst|extg|ex|retain\w*|remov\w*|demo\w*|fell\w*|hidden|bestand|survey\w*|texts?|txt|labels?"
    r"|anno\w*|iden|dims?|legend|schedule|pits?|grates?|grilles?|roots?|rpa|guards?|crash|(?<= )[ed]$|现状"
)
_TYPE_FIELDS = ("kind", "type", "category", "class", "feature", "natural", "barrier", "landuse")
_NAME_FIELDS = ("block", "name")
_SYMBOLS = " (symbols)"
"""Marks the points and blocks among planting, which may be trees as well as shrubs."""
_CROWNS_M = (2.0, 30.0)
"""A smaller circle is a trunk or a mark, and a larger shape is a grove."""
_ROUND = 0.4
"""A crown fills this much of the circle around it."""
_SAME_TREE_M = 0.75
_STRIP_M = 3.0
"""A closed shape that is thinner than this is the outline of one hedge or wall; a wider one is enclosed."""
_GAP_M = 0.1


def _says(words: str, text: str) -> bool:
    spaced = re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)).strip().lower()
    return bool(re.search(rf"(?<![a-z])(?:{words})(?![a-z])", spaced))


def _named(text: str) -> list[DrawnAs]:
    return [kind for kind, words in _WORDS.items() if _says(words, text)]


def suggested_kind(label: str) -> DrawnAs | None:
    """What a layer's type, or else its name, says that it holds. Shapes are never taken as proof."""
    parts = label.split(": ")
    if label.endswith(_SYMBOLS) or any(_says(_NOT_PROPOSED, part) for part in parts):
        return None
    named = _named(parts[-1])
    # "Planting" also heads the layers of trees and hedges, but "trees and hedges" could be either.
    return named[0] if named and len(set(named) - {"planting"}) < 2 else None


def layer_labels(features: pd.DataFrame) -> pd.Series:
    """Each feature's layer, split as "layer: type" where a field tells different things apart."""
    fields = features.reindex(columns=["layer", "status", *_TYPE_FIELDS, *_NAME_FIELDS]).astype("str")
    fields = fields.fillna("").assign(
        name=lambda rows: rows["name"].str.replace(r"[\W\d_]+$", "", regex=True)
    )
    labels = pd.Series("", features.index)
    groups = fields.groupby(list(fields), sort=False).groups
    # A type that never names a kind, such as the species of a tree, tells nothing new of a named layer.
    typed = {layer for layer, _, *values in groups if _named(" / ".join(values[: len(_TYPE_FIELDS)]))}
    for (layer, status, *values), rows in groups.items():
        telling = [value for value in values if value and _named(value)]
        if layer in typed or not suggested_kind(layer):
            telling += filter(None, values[: len(_TYPE_FIELDS)])
        parts = [layer, *telling[:1], *[status] * _says(_NOT_PROPOSED, status)]
        labels[rows] = ": ".join(dict.fromkeys(parts))
    symbol = (fields["block"] != "") | (shapely.get_dimensions(features["geometry"].to_numpy()) == 0)
    planting = [label for label in labels.unique() if suggested_kind(label) == "planting"]
    return labels.mask(symbol & labels.isin(planting), labels + _SYMBOLS)


@dataclass(frozen=True, eq=False)
class Built:
    """One layer as things to build, in metres on a plane, with `kind`, `height_m` and `crown_m`."""

    features: gpd.GeoDataFrame
    unsized: int
    """How many have no height of their own, or an impossible one."""
    unused: int
    """How many of the layer's shapes cannot be of this kind."""


def as_built(
    path: Path, rows: pd.DataFrame, kind: DrawnAs, height_m: float | None, plane: LocalPlane
) -> Built:
    """Rows in WGS 84 as one kind. `height_m` is for those that state none; the default is the usual one."""
    sizes = stated_sizes(path, rows.drop(columns="geometry").dropna(axis=1, how="all"))
    sizes["height_m"] = sizes["height_m"].where(sizes["height_m"].between(*HEIGHTS_M[kind]))
    drawn = gpd.GeoDataFrame(sizes, geometry=in_metres(gpd.GeoSeries(rows["geometry"]), plane))
    drawn = drawn[np.isfinite(drawn.bounds).all(axis=1)].explode().explode(ignore_index=True)
    drawn = drawn.set_geometry(_closed(drawn.geometry.to_numpy())).explode(ignore_index=True)
    dimensions = shapely.get_dimensions(drawn.geometry.to_numpy())
    if kind == "trees":
        found, unused = _trees(drawn, dimensions)
    elif kind == "planting":
        found, unused = _beds(drawn, dimensions)
    else:
        found, unused = drawn[drawn.length > 0], int((drawn.length == 0).sum())
        ring = (found.area > 0) & (2 * found.area > _STRIP_M * found.length)
        found = found.set_geometry(found.geometry.mask(ring, found.boundary))
    unsized = int(found["height_m"].isna().sum())
    if kind == "trees":
        heights = found["height_m"] if height_m is None else found["height_m"].fillna(height_m)
        found = sized_trees(found.geometry, heights, found["crown_m"])
    found = found.fillna({"height_m": height_m or USUAL_HEIGHT_M[kind]})
    return Built(found.assign(kind=kind), unsized, unused)


def _closed(shapes: np.ndarray) -> np.ndarray:
    """CAD draws an area as a line that comes back to its start."""
    shapes, polygons = shapes.copy(), shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
    shapes[polygons] = shapely.make_valid(shapes[polygons], method="structure")
    gap_m = shapely.distance(shapely.get_point(shapes, 0), shapely.get_point(shapes, -1))
    loops = np.flatnonzero((shapely.get_num_points(shapes) > 3) & (gap_m < _GAP_M))
    corners, loop = shapely.get_coordinates(shapes[loops], return_index=True)
    areas = (
        shapely.make_valid(shapely.polygons(shapely.linearrings(corners, indices=loop)), method="structure")
        if len(loops)
        else shapes[loops]
    )
    shapes[loops] = np.where(shapely.area(areas) > 0, areas, shapes[loops])
    return shapes


def _beds(drawn: gpd.GeoDataFrame, dimensions: np.ndarray) -> tuple[gpd.GeoDataFrame, int]:
    """Areas, and what loose lines enclose."""
    lines = drawn.geometry[dimensions == 1].to_numpy()
    enclosed = shapely.get_parts(shapely.polygonize([shapely.union_all(lines, grid_size=0.01)]))
    beds = pd.concat([drawn[dimensions == 2], gpd.GeoDataFrame(geometry=enclosed)], ignore_index=True)
    loose = drawn.geometry[dimensions < 2]
    return beds, len(loose) - len(np.unique(beds.sindex.query(loose, "dwithin", distance=_GAP_M)[0]))


def _trees(drawn: gpd.GeoDataFrame, dimensions: np.ndarray) -> tuple[gpd.GeoDataFrame, int]:
    """A point or a crown is one tree, a line a row, and a large area a grove."""
    across_m = 2 * drawn.minimum_bounding_radius()
    rounded = drawn.area > _ROUND * np.pi * (across_m / 2) ** 2
    single = (dimensions == 0) | (rounded & (across_m <= _CROWNS_M[1]))
    crown_m = across_m.where(single & (across_m >= _CROWNS_M[0] - _GAP_M)).round(1)
    in_crown = drawn.index.isin(drawn[crown_m.notna()].sindex.query(drawn.centroid, "within")[0])
    # The strokes of a symbol lie in its crown, and a line through drawn trees only sets them out.
    detail = in_crown & (dimensions > 0) & crown_m.isna() & (across_m <= _CROWNS_M[1])
    trees = drawn.assign(crown_m=drawn["crown_m"].fillna(crown_m)).set_geometry(drawn.centroid)[
        single & ~detail
    ]
    several = drawn[~single & ~detail]
    touching = drawn[single].sindex.query(several.geometry, "dwithin", distance=0.5)[0]
    several = several[np.bincount(touching, minlength=len(several)) < 2]
    spread = several.set_geometry([_spread(shape) for shape in several.geometry])
    trees = pd.concat([trees, spread[~spread.is_empty].explode()], ignore_index=True)
    return merged_trees(trees), int(spread.is_empty.sum())


def merged_trees(trees: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One tree for a trunk, a crown and a hatch on one spot, with the largest sizes among them."""
    xy = shapely.get_coordinates(trees.geometry)
    first = np.array([min(near) for near in KDTree(xy).query_ball_point(xy, _SAME_TREE_M)], dtype=int)
    sizes = trees[["height_m", "crown_m"]].groupby(first).transform("max")
    return trees.assign(**sizes)[first == np.arange(len(trees))]


def _spread(shape: shapely.Geometry) -> shapely.MultiPoint:
    if not shape.area:
        count = round(shape.length / TREE_SPACING_M) if shape.length >= TREE_SPACING_M else 0
        return shapely.MultiPoint(
            shape.interpolate((np.arange(count) + 0.5) / max(count, 1), normalized=True)
        )
    west, south, east, north = shape.bounds
    if (east - west) * (north - south) > 4e6:  # The frame of a sheet, not a grove.
        return shapely.MultiPoint()
    half = TREE_SPACING_M / 2
    x, y = np.mgrid[west + half : east : TREE_SPACING_M, south + half : north : TREE_SPACING_M].reshape(2, -1)
    return shapely.MultiPoint(np.column_stack([x, y])[shapely.contains_xy(shape, x, y)])
