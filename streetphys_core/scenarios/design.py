"""From a designer's drawing to a scenario."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.geo import Datum, Floats, LocalPlane, in_degrees
from streetphys_core.places.corrections import stated_sizes
from streetphys_core.places.kerbside import TREE_SPACING_M
from streetphys_core.places.proposal import GROWN
from streetphys_core.places.scene import SIGHT_M
from streetphys_core.places.surroundings import bounds_around, in_metres, positions
from streetphys_core.readers import files
from streetphys_core.readers.cells import listing
from streetphys_core.readers.design import NEAR_M, Placement, placements, read_design
from streetphys_core.readers.osm import Extract, sized_trees
from streetphys_core.scenarios.changed import NOTICED, on_street, street_remarks
from streetphys_core.scenarios.interventions import Drawing, Intervention, Item, Outline, Scenario
from streetphys_core.scenarios.measures import DRAWN_AS, USUAL_HEIGHT_M, USUAL_YEARS, DrawnAs
from streetphys_core.street import Street
from streetphys_core.walk import Stretch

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
_ANNOTATION = (
    r"texts?|txt|labels?|tags?|anno\w*|iden|dims?|dimensions?|leaders?|callouts?|arrows?|legend|schedule"
)
_NOT_PROPOSED = (
    rf"exist\w*|exst|extg|ex|retain\w*|remov\w*|demo\w*|fell\w*|hidden|bestand|survey\w*|{_ANNOTATION}"
    r"|pits?|grates?|grilles?|roots?|rpa|guards?|crash|(?<= )[ed]$|现状"
)
_TYPE_FIELDS = ("kind", "type", "category", "class", "feature", "natural", "barrier", "landuse")
_NAME_FIELDS = ("block", "name")
_SYMBOLS = " (symbols)"
"""Marks the points and blocks among planting, which may be trees as well as shrubs."""
_SHAPES = (" (points)", " (lines)", " (areas)")
"""Mark, by dimension, the parts of a GIS layer that mixes shapes and does not say what each is."""
_USUAL_DIMENSION: dict[DrawnAs | None, int] = {"trees": 0, "hedge": 1, "barrier": 1}
_CROWNS_M = (2.0, 30.0)
"""A smaller circle is a trunk or a mark, and a larger shape is a grove."""
_ROUND = 0.4
"""A crown fills this much of the circle around it."""
_SAME_TREE_M = 0.75
_STRIP_M = 3.0
"""A closed shape that is thinner than this is the outline of one hedge or wall; a wider one is enclosed."""
_GAP_M = 0.1
_ROW_M, _CLEAR_M = 50.0, 5.0
"""Among a CAD layer's tree symbols, a line is a row only if it is this long and this far from them."""
_FACES_M = 1.5
"""Parallel lines this close are the faces of one hedge or wall."""
_PARALLEL = np.cos(np.radians(15))

_MAX_BUILT = 20_000
_MAX_CORNERS = 50_000
_MAX_OUTLINES = 1500
_DETAIL_M = 0.01


@dataclass(frozen=True, eq=False)
class Design:
    """The rows of `read_design`, each with the `layer` by which the user says what it is."""

    path: Path
    features: pd.DataFrame

    @classmethod
    def read(cls, path: Path, *, datum: Datum = "wgs84") -> Self:
        features = read_design(path, datum=datum)
        return cls(path, features.assign(layer=_layer_labels(features, cad=files.suffix_of(path) == ".dxf")))

    @cached_property
    def suggested(self) -> dict[str, DrawnAs | None]:
        """Every layer with the kind that its name suggests; those with one come first."""
        kinds = {label: suggested_kind(label) for label in self.features["layer"].unique()}
        return dict(sorted(kinds.items(), key=lambda layer: (layer[1] is None, layer[0].casefold())))

    @property
    def placed(self) -> bool:
        return bool(self.features["placed"].all())

    def placements(self, walk: pd.DataFrame, crs: str | None = None) -> list[Placement]:
        """The coordinate systems that put the drawing on the walk, the likeliest first; at least one."""
        loose = self.features[~self.features["placed"]]
        named = loose[loose["layer"].map(self.suggested).notna()]
        shapes = (named if len(named) else loose)["geometry"].to_numpy()
        if found := placements(shapes, _lon_lat(walk), crs=crs):
            return found
        x, y = np.median(shapely.get_coordinates(shapes), axis=0)
        raise InputError(
            f"{self.path.name} lies around x = {x:,.0f}, y = {y:,.0f}, which is not on this route in "
            f"{crs or 'any coordinate system of the area'}, whatever its unit. It is of another place, or "
            "drawn from a site origin: export it in map coordinates (in CAD, world coordinates)."
        )

    def at(self, placement: Placement) -> Self:
        return replace(self, features=placement.applied(self.features))


@dataclass(frozen=True, eq=False)
class Assessed:
    scenario: Scenario
    summary: str
    """The largest changes, in a sentence."""
    notes: list[str]
    """What was assumed or left out, in sentences."""


def load_design(
    path: Path | str,
    street: Street | pd.DataFrame,
    extract: Extract | None = None,
    *,
    kinds: Mapping[str, DrawnAs | None] | None = None,
    heights_m: Mapping[str, float] | None = None,
    crs: str | None = None,
    datum: Datum = "wgs84",
    years: float = USUAL_YEARS,
) -> Assessed:
    """Read, place and assess a drawing. `kinds` corrects the suggested ones, and None leaves a layer out.

    A street has its own map; `extract` is the map for a walk table.
    """
    if not isinstance(street, Street):
        street = Street(street, extract=extract)
    design = Design.read(Path(path), datum=datum)
    if not design.placed:
        likely = design.placements(street.outbound, crs)[0]
        if crs is None:
            raise OptionNeeded(
                f"{design.path.name} names no coordinate system. It lands on the route as {likely}.",
                "crs",
                likely.crs,
            )
        design = design.at(likely)
    return assess(design, street, design.suggested | dict(kinds or {}), heights_m or {}, years)


def assess(
    design: Design,
    street: Street,
    kinds: Mapping[str, DrawnAs | None],
    heights_m: Mapping[str, float],
    years: float = USUAL_YEARS,
) -> Assessed:
    """A placed design as one intervention on the street as walked. Heights are for features with none."""
    walk = street.outbound
    plane = LocalPlane.around(*positions(walk))
    built, notes = _built(design, kinds, heights_m, plane)
    route = shapely.LineString(plane.to_metres(*_lon_lat(walk).T[::-1])).simplify(0.5)
    away_m = built.distance(route)
    if not away_m.min() <= NEAR_M:
        raise InputError(_why_far(design, walk, away_m.min()))
    near = built[away_m <= NEAR_M].iloc[np.argsort(away_m[away_m <= NEAR_M])]
    outlines = tuple(_outlines(near.head(_MAX_OUTLINES), plane))
    drawing = Drawing(_items(built), outlines=outlines, features=_geojson(near, plane))
    if unseen := _items(built[away_m > SIGHT_M]):
        notes.append(
            f"Too far from the route to be seen (over {SIGHT_M} m), yet counted and priced: "
            f"{', '.join(map(str, unseen))}."
        )
    drawn = Intervention(Stretch(), place=files.stem_of(design.path), drawing=drawing)
    scenario = on_street(street, Scenario((drawn,), note=" ".join(notes), years=years))
    summary = _summary(scenario.interventions[0].drawing or drawing)
    if scenario.has_trees:
        summary += f" That is {years:g} years after planting."
    return Assessed(scenario, summary, [*notes, *street_remarks(street, scenario)])


def suggested_kind(label: str) -> DrawnAs | None:
    """What a layer's type, or else its name, says that it holds. Shapes are never taken as proof."""
    parts = label.split(": ")
    if label.endswith((_SYMBOLS, *_SHAPES)) or any(_says(_NOT_PROPOSED, part) for part in parts):
        return None
    named = _named(parts[-1])
    # "Planting" also heads the layers of trees and hedges, but "trees and hedges" could be either.
    return named[0] if named and len(set(named) - {"planting"}) < 2 else None


@dataclass(frozen=True, eq=False)
class _Built:
    """One layer as things to build, in metres on a plane, with `kind`, `height_m` and `crown_m`."""

    features: gpd.GeoDataFrame
    unsized: int
    """How many have no height of their own, or an impossible one."""
    unused: int
    """How many of the layer's shapes cannot be of this kind."""
    pointers: int
    """How many lines among tree symbols were taken as leaders or dimensions."""


def _says(words: str, text: str) -> bool:
    spaced = re.sub(r"[\W\d_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)).strip().lower()
    return bool(re.search(rf"(?<![a-z])(?:{words})(?![a-z])", spaced))


def _named(text: str) -> list[DrawnAs]:
    return [kind for kind, words in _WORDS.items() if _says(words, text)]


def _layer_labels(features: pd.DataFrame, *, cad: bool) -> pd.Series:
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
        parts = [layer, *telling[:1]]
        if _says(_NOT_PROPOSED, status):
            parts.append(status)
        if _says(_ANNOTATION, block := values[len(_TYPE_FIELDS)]):
            parts.append(block)
        labels[rows] = ": ".join(dict.fromkeys(parts))
    if not cad:
        for label, shapes in features["geometry"][labels == fields["layer"]].groupby(labels):
            labels[shapes.index] = _by_shape(label, shapes.to_numpy())
    symbol = (fields["block"] != "") | (shapely.get_dimensions(features["geometry"].to_numpy()) == 0)
    planting = [label for label in labels.unique() if suggested_kind(label) == "planting"]
    return labels.mask(symbol & labels.isin(planting), labels + _SYMBOLS)


def _by_shape(label: str, shapes: np.ndarray) -> list[str]:
    """A layer's name speaks only for the shapes that are usual for its kind, if it has others too."""
    kind, dimensions = suggested_kind(label), shapely.get_dimensions(shapes)
    if kind == "trees":
        # A crown drawn as a circle stands for a point. Degrees stretch it, but not its share of its box.
        box = shapely.area(shapely.envelope(shapes))
        dimensions[np.abs(shapely.area(shapes) - box * np.pi / 4) < 0.03 * box] = 0
    if kind == "planting" or len(set(dimensions)) == 1:
        return [label] * len(shapes)
    return [label if one == _USUAL_DIMENSION.get(kind) else label + _SHAPES[one] for one in dimensions]


def _as_built(
    path: Path, rows: pd.DataFrame, kind: DrawnAs, height_m: float | None, plane: LocalPlane
) -> _Built:
    """Rows in WGS 84 as one kind. `height_m` is for those that state none; the default is the usual one."""
    sizes = stated_sizes(path, rows.drop(columns="geometry").dropna(axis=1, how="all"))
    sizes["height_m"] = sizes["height_m"].where(sizes["height_m"].between(*HEIGHTS_M[kind]))
    drawn = gpd.GeoDataFrame(sizes, geometry=in_metres(gpd.GeoSeries(rows["geometry"]), plane))
    drawn = drawn[np.isfinite(drawn.bounds).all(axis=1)].explode().explode(ignore_index=True)
    drawn = drawn.set_geometry(_closed(drawn.geometry.to_numpy())).explode(ignore_index=True)
    pointers = 0
    if kind == "trees" and files.suffix_of(path) == ".dxf":
        drawn, pointers = _without_annotation(_measured(_joined(drawn)))
    elif kind == "trees":
        drawn = _measured(drawn)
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
        usual = heights.isna() & found["crown_m"].isna()
        crowns = found["crown_m"].mask(usual, GROWN.crown_m)
        found = sized_trees(found.geometry, heights.mask(usual, GROWN.height_m), crowns)
    found = found.fillna({"height_m": height_m or USUAL_HEIGHT_M[kind]})
    return _Built(found.assign(kind=kind), unsized, unused, pointers)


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


def _joined(drawn: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Strokes that meet end to end become one line, and the arcs of a crown one area."""
    strokes = drawn.geom_type == "LineString"
    if not strokes.any():
        return drawn
    snapped = shapely.set_precision(drawn.geometry[strokes].to_numpy(), 0.01)
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(shapely.get_parts(snapped))))
    joined = gpd.GeoDataFrame(geometry=_closed(lines), crs=drawn.crs)
    return pd.concat([drawn[~strokes], joined]).explode(ignore_index=True)


def _without_annotation(drawn: gpd.GeoDataFrame) -> tuple[gpd.GeoDataFrame, int]:
    """A CAD layer of trees without its leaders, dimension lines, arrowheads and frames, and their count."""
    single = drawn["single"]
    angular = single & drawn.count_coordinates().between(4, 5)
    trees = drawn.geometry[single & ~angular]
    if trees.empty:
        return drawn, 0
    lines = drawn.geom_type == "LineString"
    beside = trees.sindex.query(drawn.geometry.where(lines), "dwithin", distance=_CLEAR_M)[0]
    marks = angular | (lines & (drawn.index.isin(beside) | (drawn.length < _ROW_M)))
    # The strokes and the pit of a symbol are not worth a note.
    of_symbol = np.unique(trees.sindex.query(drawn[marks].centroid, "dwithin", distance=_GAP_M)[0])
    return drawn[~marks].reset_index(drop=True), int(marks.sum()) - len(of_symbol)


def _measured(drawn: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """With each shape's `across_m`, and whether it is a `single` tree: a point or a crown."""
    radius_m = _radius_m(drawn.geometry.to_numpy())
    crown = (drawn.area > _ROUND * np.pi * radius_m**2) & (2 * radius_m <= _CROWNS_M[1])
    return drawn.assign(across_m=2 * radius_m, single=(drawn.geom_type == "Point") | crown)


def _radius_m(shapes: np.ndarray) -> Floats:
    """Of the smallest circle around each shape. Searching for it is slow, and needless for a drawn circle."""
    xy, shape = shapely.get_coordinates(shapes, return_index=True)
    corners, counts = np.append(xy @ [1, 1j], 0), shapely.get_num_coordinates(shapes)
    starts = counts.cumsum() - counts
    first, opposite = corners[starts], corners[starts + counts // 2]
    radius_m = np.abs(opposite - first) / 2
    outside = np.abs(corners[:-1] - ((first + opposite) / 2)[shape]) > radius_m[shape] + 1e-5
    others = (np.bincount(shape, outside, len(shapes)) > 0) | (counts == 0)
    radius_m[others] = shapely.minimum_bounding_radius(shapes[others])
    return np.asarray(radius_m)


def _trees(drawn: gpd.GeoDataFrame, dimensions: np.ndarray) -> tuple[gpd.GeoDataFrame, int]:
    """A point or a crown is one tree, a line a row, and a large area a grove."""
    single, across_m = drawn["single"], drawn["across_m"]
    crown_m = across_m.where(single & (across_m >= _CROWNS_M[0] - _GAP_M)).round(1)
    # The strokes of a symbol lie in its crown, and a line through drawn trees only sets them out.
    centres, small = drawn.centroid, (dimensions > 0) & crown_m.isna() & (across_m <= _CROWNS_M[1])
    detail = drawn.index.isin(drawn[crown_m.notna()].sindex.query(centres.where(small), "within")[0])
    trees = drawn.assign(crown_m=drawn["crown_m"].fillna(crown_m)).set_geometry(centres)[single & ~detail]
    several = drawn[~single & ~detail]
    touching = drawn[single].sindex.query(several.geometry, "dwithin", distance=0.5)[0]
    several = several[np.bincount(touching, minlength=len(several)) < 2]
    spread = several.set_geometry([_spread(shape) for shape in several.geometry])
    trees = pd.concat([trees, spread[~spread.is_empty].explode()], ignore_index=True)
    return _merged_trees(trees), int(spread.is_empty.sum())


def _merged_trees(trees: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """One tree for a trunk, a crown and a hatch on one spot, with the largest sizes among them."""
    xy = shapely.get_coordinates(trees.geometry)
    first = np.array([min(near) for near in KDTree(xy).query_ball_point(xy, _SAME_TREE_M)], dtype=int)
    sizes = trees[["height_m", "crown_m"]].groupby(first).transform("max")
    return trees.assign(**sizes)[first == np.arange(len(trees))]


def _doubled_m(lines: shapely.Geometry) -> float:
    """How much of these lines only draws the second face of a hedge or wall, or closes its end."""
    parts = shapely.get_parts(shapely.line_merge(lines))
    corners, part = shapely.get_coordinates(parts[np.argsort(-shapely.length(parts))], return_index=True)
    ends = np.stack([corners[:-1], corners[1:]], axis=1)[part[:-1] == part[1:]]
    if not len(ends):
        return 0.0
    strokes = shapely.linestrings(ends)
    length_m = shapely.length(strokes)
    heading = (ends[:, 1] - ends[:, 0]) / length_m[:, None]
    first, second = shapely.STRtree(strokes).query(strokes, "dwithin", _FACES_M + _GAP_M)
    parallel = (first < second) & (np.abs((heading[first] * heading[second]).sum(axis=1)) > _PARALLEL)
    first, second = first[parallel], second[parallel]
    along_m = ((ends[first] - ends[second, :1]) * heading[second, None]).sum(axis=2)
    start_m, end_m = np.sort(along_m).clip(0, length_m[second, None]).T
    middle = shapely.line_interpolate_point(strokes[second], (start_m + end_m) / 2)
    facing = (end_m - start_m > 0.01) & shapely.dwithin(middle, strokes[first], _FACES_M + _GAP_M)
    if not facing.any():
        return 0.0
    # With the strokes laid end to end, what several others face is one span and counts once.
    spans = (np.column_stack([start_m, end_m]) + (length_m.cumsum() - length_m)[second, None])[facing]
    start_m, end_m = spans[np.argsort(spans[:, 0])].T
    reached_m = np.maximum.accumulate(np.r_[0, end_m[:-1]])
    faces = np.isin(np.arange(len(strokes)), [first[facing], second[facing]])
    on_face = shapely.STRtree(strokes[faces]).query(shapely.points(ends.reshape(-1, 2)), "dwithin", _GAP_M)[0]
    across = np.bincount(np.unique(on_face) // 2, minlength=len(strokes)) == 2
    caps = across & ~faces & (length_m <= _FACES_M + _GAP_M)
    return float((end_m - np.maximum(start_m, reached_m)).clip(0).sum() + length_m[caps].sum())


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


def _summary(drawing: Drawing) -> str:
    largest = {column: max(profile, key=abs) for column, profile in drawing.changes.items()}
    words = [
        wording.format(largest[column] * scale).replace("-", "−")
        for column, wording, scale in (
            ("greenery", "greenery by up to {:+.1f} points", 100),
            ("spl", "sound by up to {:+.1f} dB", 1),
        )
        if abs(largest.get(column, 0)) >= NOTICED[column]
    ]
    return f"It is estimated to change {' and '.join(words) or 'nothing that a walker sees or hears'}."


def _lon_lat(walk: pd.DataFrame) -> Floats:
    bounds_around(walk)  # Refuses a walk with no positions.
    lat, lon = positions(walk)
    return np.column_stack([lon, lat])[np.isfinite(lat)]


def _built(
    design: Design, kinds: Mapping[str, DrawnAs | None], heights_m: Mapping[str, float], plane: LocalPlane
) -> tuple[gpd.GeoDataFrame, list[str]]:
    name, layers, notes = design.path.name, [], []
    if unknown := [label for label in (*kinds, *heights_m) if label not in design.suggested]:
        raise InputError(f"{name} has no layer {unknown[0]}. Choose among {listing(design.suggested)}.")
    chosen = {label: kind for label, kind in kinds.items() if kind}
    if not chosen:
        raise InputError(
            f"No layer of {name} is marked as trees, hedge, planting or barrier. "
            f"Say what they are: {listing(design.suggested)}."
        )
    if left := [label for label in design.suggested if label not in chosen]:
        notes.append(f"Layers left out: {listing(left, 6)}.")
    rows = design.features[design.features["layer"].isin(list(chosen))]
    files.check_limit(design.path, len(rows), _MAX_BUILT, "features to build")
    for label, kind in chosen.items():
        if kind not in DRAWN_AS:
            raise InputError(f"{label} cannot be {kind}. Choose among {', '.join(DRAWN_AS)} and none.")
        height_m, (low, high) = heights_m.get(label), HEIGHTS_M[kind]
        if height_m is not None and not low <= height_m <= high:
            raise InputError(f"The height for {label} must be {low:g} to {high:g} m, but is {height_m:g}.")
        layer = _as_built(design.path, rows[rows["layer"] == label], kind, height_m, plane)
        layers.append(layer.features)
        if layer.unsized:
            taken = f"{height_m or USUAL_HEIGHT_M[kind]:g} m is assumed"
            if kind == "trees" and height_m is None:
                taken = f"it is taken as 1.5 crown widths, or {USUAL_HEIGHT_M[kind]:g} m with no crown"
            total = len(layer.features)
            some = f" on {layer.unsized:,} of {total:,}" if layer.unsized < total else ""
            notes.append(f"{label}: no usable height{some}, so {taken}.")
        if layer.pointers:
            notes.append(
                f"{label}: left out {layer.pointers:,} of its lines, as leaders or other marks beside the "
                "trees. If they are rows of trees, put them on a layer of their own."
            )
        if layer.unused:
            notes.append(f"{label}: left out {layer.unused:,} whose shape does not suit {kind}.")
    built = pd.concat(layers, ignore_index=True)
    if built.empty:
        raise InputError(
            f"No shape in {name} suits its layer's kind. Hedges and barriers are lines, planting is closed "
            "areas, and trees are points, circles or rows."
        )
    trees = built["kind"] == "trees"
    built = pd.concat([_merged_trees(built[trees]), built[~trees]], ignore_index=True)
    built = built.set_geometry(built.simplify(_DETAIL_M))
    files.check_limit(
        design.path, built.count_coordinates().sum(), _MAX_CORNERS, "trees and corners to build"
    )
    for kind in ("hedge", "barrier"):
        if twice_m := round(_doubled_m(_lines(built.geometry[built["kind"] == kind].to_numpy()))):
            notes.append(
                f"{twice_m:,} m of {kind} is drawn with lines up to {_FACES_M:g} m apart, and counts once."
            )
    return built, notes


def _items(built: gpd.GeoDataFrame) -> tuple[Item, ...]:
    """What is drawn twice, as an outline and its hatch or the faces of a wall are, counts once."""
    items = []
    for kind in DRAWN_AS:
        shapes = built.geometry[built["kind"] == kind].to_numpy()
        if not len(shapes):
            continue
        areas = shapely.union_all(shapes[shapely.area(shapes) > 0])
        if kind == "trees":
            items.append(Item(kind, len(shapes), "each"))
        elif kind == "planting":
            items.append(Item(kind, round(areas.area, 1), "m²"))
        else:
            lines = _lines(shapes)
            length_m = lines.length - _doubled_m(lines) + sum(map(_strip_m, shapely.get_parts(areas)))
            items.append(Item(kind, round(length_m, 1), "m"))
    return tuple(items)


def _lines(shapes: np.ndarray) -> shapely.Geometry:
    """The lines among these shapes, without those that outline one of the areas or run inside it."""
    areas = shapely.union_all(shapes[shapely.area(shapes) > 0]).buffer(2 * _DETAIL_M)
    return shapely.union_all(shapes[shapely.area(shapes) == 0]).difference(areas)


def _strip_m(strip: shapely.Polygon) -> float:
    """The length of the rectangle that has this area and this perimeter."""
    return float(strip.length / 4 + np.sqrt(max(strip.length**2 / 16 - strip.area, 0)))


def _outlines(built: gpd.GeoDataFrame, plane: LocalPlane) -> Iterator[Outline]:
    shapes = in_degrees(built.simplify(0.3).to_numpy(), plane)
    shapes = np.where(shapely.area(shapes) > 0, shapely.boundary(shapes), shapes)
    parts, shape = shapely.get_parts(shapes, return_index=True)
    for kind, part in zip(built["kind"].to_numpy()[shape], parts, strict=True):
        yield Outline(kind, tuple(map(tuple, shapely.get_coordinates(part).round(6).tolist())))


def _geojson(built: gpd.GeoDataFrame, plane: LocalPlane) -> str:
    """As `GeoDataFrame.to_json` gives it in WGS 84, in a fifth of the time."""
    fields = built[["kind", "height_m", "crown_m"]].to_json(orient="records", lines=True, double_precision=15)
    shapes = shapely.to_geojson(in_degrees(built.geometry.to_numpy(), plane))
    features = (
        f'{{"type":"Feature","properties":{own},"geometry":{shape}}}'
        for own, shape in zip(fields.splitlines(), shapes, strict=True)
    )
    return f'{{"type":"FeatureCollection","features":[{",".join(features)}]}}'


def _why_far(design: Design, walk: pd.DataFrame, away_m: float) -> str:
    swapped = shapely.get_coordinates(design.features["geometry"].to_numpy())[:, ::-1]
    if shapely.contains_xy(shapely.box(*bounds_around(walk, NEAR_M)), swapped).any():
        return f"{design.path.name} has latitude and longitude swapped. Export it with longitude first."
    return (
        f"The nearest feature of {design.path.name} is {away_m / 1000:,.1f} km from this route, and the "
        f"limit is {NEAR_M} m. It is for another route, or names the wrong coordinate system."
    )
