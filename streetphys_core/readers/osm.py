"""An OpenStreetMap extract as the few layers that a walker sees and hears."""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pyarrow as pa
import pyarrow.json as pa_json
import pyrosm
import shapely
from pyrosm import engine
from pyrosm.utils import get_bounding_box
from scipy.spatial import KDTree

from streetphys_core.atomic import room_to_write
from streetphys_core.errors import InputError, OffTheMap, StreetPhysError, true_cause
from streetphys_core.geo import WGS84, Floats, LocalPlane, in_degrees, on_plane
from streetphys_core.readers import osm_tags
from streetphys_core.readers.files import check_file
from streetphys_core.readers.osm_shores import cut_waters, sea

TREE_HEIGHT_M = 12.0
CROWN_PER_HEIGHT = 2 / 3
_ROW_SPACING_M = 8.0

Bounds = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""

CREDIT = "© OpenStreetMap contributors"
DEGREE_M = 111_200
_LOOK_BEYOND_M = 800
"""pyrosm keeps only features with a corner in its box, and would miss the park that a route lies in."""
_VAST = {"natural": ["wood", "water", "wetland", "heath"], "landuse": ["forest", "reservoir"]}
_VAST_BEYOND_M = 20_000
_BLANK_M = 80
"""Ground this far from every mapped area may belong to a wood or lake whose corners are all far off."""
_XML_FORMATS = {".osm": "osm", ".osm.xml": "osm", ".osm.gz": "osm.gz", ".osm.bz2": "osm.bz2"}
EXTRACT_ENDINGS = (".pbf", *_XML_FORMATS)


@dataclass(frozen=True, eq=False)
class Extract:
    """Map layers in WGS 84. Any of them may be empty, and long features may reach past `bounds`."""

    buildings: gpd.GeoDataFrame
    """Polygons with `height_m`, a guess where the map gives no size, `base_m`, the clear height below, and
    `home`, whether people are taken to live there."""
    streets: gpd.GeoDataFrame
    """Lines with `name`, `highway`, `walkable`, `enclosed`, `cutting`, `oneway`, `roundabout`, `surface`,
    `lanes`, `speed_km_h`, and `motor`: the share of its class's usual traffic that may drive there. For
    walkers, also `footway`, `indoor`, `bridge`, `no_wheelchair` and `incline_percent`."""
    green: gpd.GeoDataFrame
    """Polygons with `kind`: wood, park, scrub or grass. Where green, water and grounds overlap, the one with
    the highest `order` is on top."""
    water: gpd.GeoDataFrame
    """Polygons, the sea among them."""
    trees: gpd.GeoDataFrame
    """Points with `height_m` and the diameter `crown_m`."""
    rails: gpd.GeoDataFrame
    """Lines above ground with `kind`: tram or train."""
    grounds: gpd.GeoDataFrame
    """Polygons of bare ground with `kind`: square, parking, paved or construction."""
    venues: gpd.GeoDataFrame
    """Points where people gather: shops, cafés, playgrounds."""
    walls: gpd.GeoDataFrame
    """Free-standing lines with `height_m` and `kind`: wall or hedge."""
    signals: gpd.GeoDataFrame
    """Points where traffic lights stop the traffic."""
    bounds: Bounds
    buildings_beyond: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Longitudes and latitudes of the buildings around a crop. They show that the land has been mapped."""
    destinations: gpd.GeoDataFrame = field(
        default_factory=lambda: gpd.GeoDataFrame({"kind": []}, geometry=[])
    )
    """Points and outlines of what people walk to, with `kind`: school, playground, station, stop or shop."""


def read_extract(path: Path | str, *, bounds: Bounds | None = None) -> Extract:
    """Read an .osm.pbf or .osm file, or only the part of it within `bounds`. Nothing is left on disk."""
    path = Path(path)
    looked_at = bounds and widened(bounds, _LOOK_BEYOND_M)
    stated, found = _read_features(path, looked_at, osm_tags.WANTED)
    read_whole = stated is not None and _overlap(stated, looked_at) == stated
    if bounds and not read_whole and _has_blank(found, _overlap(stated or bounds, bounds)):
        _, vast = _read_features(path, widened(bounds, _VAST_BEYOND_M), _VAST)
        if len(vast):
            found = pd.concat([found, vast], ignore_index=True).drop_duplicates(["osm_type", "id"])
    return _layers(path, found, stated, bounds)


def sized_trees(points: gpd.GeoSeries, height_m: pd.Series, crown_m: pd.Series) -> gpd.GeoDataFrame:
    """Trees with both sizes: one that is missing or impossible follows from the other, or is typical."""
    height_m, crown_m = height_m.where(height_m.between(1, 100)), crown_m.where(crown_m.between(0.5, 50))
    height_m = height_m.fillna(crown_m / CROWN_PER_HEIGHT).fillna(TREE_HEIGHT_M)
    sizes = {"height_m": height_m, "crown_m": crown_m.fillna((height_m * CROWN_PER_HEIGHT).clip(upper=16))}
    return gpd.GeoDataFrame(sizes, geometry=points).reset_index(drop=True)


def sample_extract_path() -> Path:
    """The extract of central Helsinki that comes with pyrosm."""
    return Path(str(files("pyrosm") / "data" / "Helsinki.osm.pbf"))


def widened(bounds: Bounds, margin_m: float) -> Bounds:
    """The box with a margin on every side."""
    up = margin_m / DEGREE_M
    across = up / np.cos(np.radians(min(max(abs(bounds[1]), abs(bounds[3])), 89)))
    wide = np.add(bounds, [-across, -up, across, up]).clip([-180, -90] * 2, [180, 90] * 2)
    west, south, east, north = wide.tolist()
    return west, south, east, north


def is_extract(path: Path) -> bool:
    return path.name.lower().endswith(EXTRACT_ENDINGS)


@contextmanager
def as_pbf(path: Path) -> Iterator[Path]:
    """The extract itself or, if it is XML, a copy as PBF that goes when the block ends."""
    check_file(path)
    if path.suffix == ".pbf":
        yield path
        return
    form = next((form for ending, form in _XML_FORMATS.items() if path.name.lower().endswith(ending)), None)
    if form is None:
        raise InputError(
            f"{path.name} does not end in .pbf or .osm. Rename it, or unpack it if it is a .zip."
        )
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "extract.osm.pbf"
        deleted = _deleted(path) if form == "osm" else set()
        try:
            objects = osmium.FileProcessor(osmium.io.File(str(path.absolute()), form))
            with osmium.SimpleWriter(
                osmium.io.File(str(copy), "pbf,add_metadata=false"), header=objects.header
            ) as writer:
                for one in objects:
                    if (one.type_str(), one.id) not in deleted:
                        writer.add(one)
        except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
            raise true_cause(error, path) or InputError(
                f"{path.name} could not be read as OpenStreetMap XML ({error}). Export the area again; "
                "openstreetmap.org refuses one with over 50,000 nodes."
            ) from error
        yield copy


@contextmanager
def opened(path: Path) -> Iterator[pyrosm.OSM]:
    """pyrosm's reader, with whatever damage makes it raise turned into an InputError."""
    try:
        with (
            room_to_write(),
            as_pbf(path) as pbf,
            warnings.catch_warnings(action="ignore", category=UserWarning),  # An empty result warns.
        ):
            # The default engine would leave the route's surroundings in the shared temporary folder.
            yield pyrosm.OSM(pbf, engine="in_memory", keep_metadata=False, progress=False)
    except StreetPhysError:
        raise
    except Exception as error:  # Damage surfaces as zlib, protobuf, struct or pyrosm errors.
        raise true_cause(error, path) or InputError(
            f"{path.name} is damaged or is not an OpenStreetMap PBF file. Download the area again; "
            "if it is XML, end its name in .osm."
        ) from error


def _read_features(
    path: Path, bounds: Bounds | None, wanted: Mapping[str, object]
) -> tuple[Bounds | None, gpd.GeoDataFrame]:
    """The area that the file says it covers, and the features with the wanted tags."""
    # The reader's own methods would keep the route's surroundings in a cache in the shared temporary folder.
    with TemporaryDirectory() as folder, opened(path) as reader:
        written = engine.get_data_by_custom_criteria(
            reader.filepath,
            wanted,
            tags_as_columns=["name"],
            bounding_box=bounds,
            complete_relations=True,
            keep_metadata=False,
            progress=False,
            output=Path(folder) / "features.parquet",
        )
        found = gpd.GeoDataFrame(geometry=[]) if written is None else _with_tags(gpd.read_parquet(written))
        stated = get_bounding_box(str(reader.filepath))
        if "building" in wanted and len(found):
            buildings = found.geometry[found["building"].notna()].to_numpy()
            waters = cut_waters(Path(reader.filepath), stated or shapely.box(*_extent(found)), buildings)
            found = pd.concat([waters, found], ignore_index=True) if len(waters) else found
    return (stated.bounds if stated else None), found


def _with_tags(found: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """With a column for each tag. Unpacking their JSON is much quicker than asking pyrosm for columns."""
    lines = "\n".join(found.reindex(columns=["tags"])["tags"].astype("str").fillna("{}").tolist())
    wanted = pa.schema([(key, pa.large_string()) for key in osm_tags.TAGS if key not in found])
    options = pa_json.ParseOptions(wanted, unexpected_field_behavior="ignore")
    tags = pa_json.read_json(BytesIO(lines.encode()), parse_options=options).combine_chunks().to_pandas()
    return pd.concat([found.drop(columns="tags", errors="ignore"), tags], axis=1)


def _has_blank(found: gpd.GeoDataFrame, bounds: Bounds) -> bool:
    areas = shapely.STRtree(found.geometry[found.geom_type.isin(["Polygon", "MultiPolygon"])])
    west, south, east, north = bounds
    spots = shapely.points(np.mgrid[west:east:30j, south:north:30j].reshape(2, -1).T)
    return len(np.unique(areas.query(spots, "dwithin", _BLANK_M / DEGREE_M)[0])) < len(spots)


def _overlap(first: Bounds, second: Bounds | None) -> Bounds:
    if second is None:
        return first
    west, south = np.maximum(first[:2], second[:2]).tolist()
    east, north = np.minimum(first[2:], second[2:]).tolist()
    return west, south, max(west, east), max(south, north)


def _layers(path: Path, found: gpd.GeoDataFrame, stated: Bounds | None, bounds: Bounds | None) -> Extract:
    # A plain table, since each step on a GeoDataFrame costs a millisecond.
    features = pd.DataFrame(found).reindex(columns=[*osm_tags.TAGS, "osm_type"])
    features["shape"] = found.geometry.to_numpy()
    inside = shapely.intersects(features["shape"], shapely.box(*bounds or (-180, -90, 180, 90)))
    beyond = shapely.bounds(features["shape"][~inside & features["building"].notna()].to_numpy())[:, :2]
    features = features[inside].reset_index(drop=True)
    if features.empty:
        if bounds and stated and shapely.box(*stated).intersects(shapely.box(*bounds[1::-1], *bounds[:1:-1])):
            raise InputError(
                f"These positions lie on {path.name} only with latitude and longitude swapped. Swap them."
            )
        raise (OffTheMap if bounds else InputError)(
            f"{path.name} holds no streets or buildings{' around this route' if bounds else ''}. "
            "Use an extract that covers the route."
        )
    covered = _overlap(stated or _extent(found), bounds)
    areas = _areas(features, shapely.box(*covered))
    rails = features[features["railway"].notna()]
    venues = features[osm_tags.is_venue(features)]
    sought = osm_tags.destination_kinds(features).dropna().to_frame("kind")
    return Extract(
        buildings=_buildings(features),
        streets=_streets(features),
        green=areas[areas["kind"].isin(osm_tags.GREEN)].reset_index(drop=True),
        water=areas[areas["kind"] == "water"].drop(columns="kind").reset_index(drop=True),
        trees=_trees(features),
        rails=_lines(osm_tags.rail_kinds(rails).dropna().to_frame("kind"), features),
        grounds=areas[areas["kind"].isin(osm_tags.GROUNDS)].reset_index(drop=True),
        venues=gpd.GeoDataFrame(
            geometry=shapely.point_on_surface(venues["shape"][~osm_tags.enclosed(venues)].to_numpy()),
            crs=WGS84,
        ),
        walls=_walls(features),
        signals=_parts(features.loc[features["highway"] == "traffic_signals", []], features["shape"], 0),
        bounds=covered,
        buildings_beyond=beyond,
        destinations=gpd.GeoDataFrame(sought, geometry=features["shape"][sought.index].to_numpy(), crs=WGS84),
    )


def _extent(features: gpd.GeoDataFrame) -> Bounds:
    """The area of a file that states none. Long ways reach far out of a cut, so small features decide."""
    boxes = features.bounds
    size = np.hypot(boxes["maxx"] - boxes["minx"], boxes["maxy"] - boxes["miny"])
    small = features[size < 0.002]
    west, south, east, north = (small if len(small) >= 100 else features).total_bounds.tolist()
    return west, south, east, north


def _parts(columns: pd.DataFrame, shapes: pd.Series, dimension: int) -> gpd.GeoDataFrame:
    """A row of `columns` for each single point (dimension 0), line (1) or polygon (2) of the row's shape."""
    parts, row = shapely.get_parts(shapes.loc[columns.index].to_numpy(), return_index=True)
    kept = (shapely.get_dimensions(parts) == dimension) & ((shapely.length(parts) > 0) | (dimension == 0))
    return gpd.GeoDataFrame(columns.iloc[row[kept]].reset_index(drop=True), geometry=parts[kept], crs=WGS84)


def _lines(columns: pd.DataFrame, features: pd.DataFrame) -> gpd.GeoDataFrame:
    """A line that closes, such as a hedge round a lawn, comes as a polygon, and is its rim."""
    shapes = features["shape"].loc[columns.index]
    closed = shapely.get_dimensions(shapes) == 2
    shapes[closed] = shapely.boundary(shapes[closed].to_numpy())
    return _parts(columns, shapes, 1)


def _polygons(columns: pd.DataFrame, features: pd.DataFrame) -> gpd.GeoDataFrame:
    shapes = features["shape"].loc[columns.index]
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken].to_numpy(), method="structure", keep_collapsed=False)
    return _parts(columns, shapes, 2)


def _buildings(features: pd.DataFrame) -> gpd.GeoDataFrame:
    """Buildings and their parts. One of unknown height goes by its size and its neighbours."""
    rows = features[features[["building", "building:part", "parking"]].notna().any(axis=1)]
    found = _polygons(osm_tags.building_sizes(rows), features)
    parts, whole = found[found["part"] & found["height_m"].notna()], found[~found["part"]]
    if len(whole):
        likely = pd.Series(_likely_heights(whole), whole.index)
        whole = whole.assign(height_m=whole["height_m"].fillna(likely), geometry=_left_by(parts, whole))
    found = pd.concat([whole, parts])
    height = found["height_m"].where(found["height_m"] > found["base_m"], found["base_m"] + osm_tags.STOREY_M)
    return _parts(found[["base_m", "home"]].assign(height_m=height), found.geometry, 2)


def _left_by(parts: gpd.GeoDataFrame, whole: gpd.GeoDataFrame) -> np.ndarray:
    """What stands of each outline beside its parts.

    A raised part leaves air below it only if the parts describe the whole building. Otherwise the
    outline is its podium.
    """
    outlines, shapes = whole.geometry.to_numpy().copy(), parts.geometry.to_numpy()
    part, owner = whole.sindex.query(shapely.point_on_surface(shapes), "within")
    base_m, height_m = parts["base_m"].to_numpy(), whole["height_m"].to_numpy()
    for row, members in pd.Series(part).groupby(owner).indices.items():
        own = part[members]
        left = outlines[row].difference(shapely.union_all(shapes[own[base_m[own] + 2 < height_m[row]]]))
        if left.area < 0.1 * outlines[row].area:
            outlines[row] = None
        else:
            outlines[row] = outlines[row].difference(shapely.union_all(shapes[own[base_m[own] == 0]]))
    return np.asarray(outlines)


def _likely_heights(found: gpd.GeoDataFrame) -> Floats:
    footprints = on_plane(found.geometry.to_numpy(), _plane(found))
    area_m2, centres = shapely.area(footprints), shapely.get_coordinates(shapely.centroid(footprints))
    known = found["height_m"].notna().to_numpy() & (area_m2 >= 200)
    _, nearest = KDTree(centres[known]).query(centres, k=5, distance_upper_bound=250)
    neighbours = np.append(found["height_m"].to_numpy()[known], 12.0)[nearest]
    return np.select([area_m2 < 50, area_m2 < 200], [3.0, 7.0], np.median(neighbours, axis=1).clip(max=30))


def _plane(rows: gpd.GeoDataFrame) -> LocalPlane:
    west, south, east, north = rows.total_bounds
    return LocalPlane.around([south, north], [west, east])


def _streets(features: pd.DataFrame) -> gpd.GeoDataFrame:
    """Roads and paths. The rim of a pedestrian square is one too, since paths end on it."""
    area = (shapely.get_dimensions(features["shape"]) == 2) & osm_tags.is_highway_area(features)
    rows = features[osm_tags.is_way(features) & (~area | features["highway"].isin(["pedestrian", "footway"]))]
    return _lines(osm_tags.way_columns(rows), features)


def _walls(features: pd.DataFrame) -> gpd.GeoDataFrame:
    rows = features[features[["barrier", "wall", "fence_type"]].notna().any(axis=1)]
    kind = np.where(rows["barrier"] == "hedge", "hedge", "wall")
    return _lines(pd.DataFrame({"height_m": osm_tags.wall_heights(rows), "kind": kind}).dropna(), features)


def _areas(features: pd.DataFrame, frame: shapely.Polygon) -> gpd.GeoDataFrame:
    """All that covers the ground, from the bottom up: by `layer`, and the smaller on the larger."""
    keys = ["natural", "landuse", "landcover", "leisure", "amenity", "waterway", "highway", "barrier"]
    closed = shapely.get_dimensions(features["shape"]) == 2
    rows = features[closed & features[keys].notna().any(axis=1)]
    columns = pd.DataFrame({"kind": osm_tags.area_kinds(rows), "layer": osm_tags.numbers(rows["layer"])})
    columns["zone"] = (columns["kind"] == "park") | ((columns["kind"] == "paved") & rows["landuse"].notna())
    coast = _lines(features.loc[features["natural"] == "coastline", []], features).geometry.to_numpy()
    seas = gpd.GeoDataFrame(geometry=sea(coast, frame), crs=WGS84).assign(kind="water", zone=False)
    areas = pd.concat([_polygons(columns.dropna(subset="kind"), features), seas], ignore_index=True)
    shapes, layer = areas.geometry.to_numpy().copy(), areas["layer"].fillna(0).to_numpy()
    is_zone = areas["zone"].to_numpy(bool)
    order = np.lexsort([~is_zone, -shapely.area(shapes), layer])
    # The boundary of a park or a port may take in a piece of a larger lake or of the sea, which stays water.
    zones, water = np.flatnonzero(is_zone & (layer <= 0)), shapes[areas["kind"] == "water"]
    for lake, zone in shapely.STRtree(shapes[zones]).query(water, "overlaps").T:
        shapes[zones[zone]] = shapes[zones[zone]].difference(water[lake])
    stacked = areas.iloc[order][["kind"]].assign(order=range(len(areas)))
    return _parts(stacked, pd.Series(shapes), 2)


def _trees(features: pd.DataFrame) -> gpd.GeoDataFrame:
    """Single trees, and trees at even steps along each tree row."""
    found = features[features["natural"].isin(["tree", "tree_row"])]
    found = found[osm_tags.at_street_level(found)]
    sizes = found[["height", "diameter_crown"]].apply(osm_tags.metres).astype(float)
    rows = _parts(sizes[found["natural"] == "tree"], features["shape"], 0)
    lines = _lines(sizes[found["natural"] == "tree_row"], features)
    if len(lines):
        shapes = on_plane(lines.geometry.to_numpy(), plane := _plane(lines))
        counts = (shapely.length(shapes) // _ROW_SPACING_M).astype(int) + 1
        line = np.repeat(np.arange(len(lines)), counts)
        along = (np.arange(len(line)) - (counts.cumsum() - counts)[line] + 0.5) / counts[line]
        trunks = shapely.line_interpolate_point(shapes[line], along, normalized=True)
        planted = lines.iloc[line].set_geometry(in_degrees(trunks, plane), crs=WGS84)
        rows = pd.concat([rows, planted], ignore_index=True)
    return sized_trees(rows.geometry, rows["height"], rows["diameter_crown"])


def _deleted(path: Path) -> set[tuple[str, int]]:
    """What an editor such as JOSM keeps in its file though the user deleted it. osmium ignores the mark."""
    marked = re.compile(rb"""<([nwr])\w+ id=['"](-?\d+)['"][^>]* action=['"]delete""")
    with path.open("rb") as lines:
        found = (one for line in lines if b"delete" in line for one in marked.findall(line))
        return {(kind.decode(), int(number)) for kind, number in found}
