"""An OpenStreetMap extract as the few layers that a walker sees and hears."""

import warnings
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyrosm
import shapely
from pyrosm.utils import get_bounding_box

from streetphys_core.errors import InputError
from streetphys_core.readers import osm_features

Bounds = tuple[float, float, float, float]
"""West, south, east and north, in degrees."""

CREDIT = "© OpenStreetMap contributors"
DEGREE_M = 111_200
_LOOK_BEYOND_M = 800
"""pyrosm keeps only features with a corner in its box, and would miss the park that a route lies in."""
_REMEDY = "Download the area again as .osm.pbf; unpack a .zip and convert an .osm file first."


@dataclass(frozen=True, eq=False)
class Extract:
    """Map layers in WGS 84. Any of them may be empty, and long features may reach past `bounds`."""

    buildings: gpd.GeoDataFrame
    """Polygons with `height_m`, which is a guess where the map gives neither height nor storeys."""
    streets: gpd.GeoDataFrame
    """Lines with `name`, `highway`, `walkable`, `enclosed`, `oneway`, `cobbled`, `lanes`, `speed_km_h`."""
    green: gpd.GeoDataFrame
    """Polygons with `kind`: wood, park, scrub or grass."""
    water: gpd.GeoDataFrame
    """Polygons, the sea among them."""
    trees: gpd.GeoDataFrame
    """Points with `height_m` and the diameter `crown_m`."""
    rails: gpd.GeoDataFrame
    """Lines above ground with `kind`: tram or train."""
    grounds: gpd.GeoDataFrame
    """Polygons of bare ground with `kind`: square, paved or construction."""
    venues: gpd.GeoDataFrame
    """Points where people gather: shops, cafés, playgrounds."""
    bounds: Bounds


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


def read_extract(path: Path | str, *, bounds: Bounds | None = None) -> Extract:
    """Read an .osm.pbf file, or only the part of it within `bounds`. Nothing is written to disk."""
    path = Path(path)
    stated, found = _read_features(path, widened(bounds, _LOOK_BEYOND_M) if bounds else None)
    features = found.reindex(columns=[*osm_features.TAGS, "geometry"])
    features = features[features.intersects(shapely.box(*bounds or (-180, -90, 180, 90)))]
    if features.empty:
        raise InputError(
            f"{path.name} holds no streets or buildings{' around this route' if bounds else ''}. "
            "Use an extract that covers the route."
        )
    features = features.astype(dict.fromkeys(osm_features.TAGS, "str"))
    covered = _overlap(stated or _extent(found), bounds)
    return Extract(
        buildings=osm_features.buildings(features),
        streets=osm_features.streets(features),
        green=osm_features.green(features),
        water=osm_features.water(features, shapely.box(*covered)),
        trees=osm_features.trees(features),
        rails=osm_features.rails(features),
        grounds=osm_features.grounds(features),
        venues=osm_features.venues(features),
        bounds=covered,
    )


def _read_features(path: Path, bounds: Bounds | None) -> tuple[Bounds | None, gpd.GeoDataFrame]:
    """The area that the file says it covers, and every feature that we use, in one pass."""
    if not path.is_file():
        raise InputError(f"{path.name} does not exist. Check the folder and the name.")
    if path.suffix != ".pbf":
        raise InputError(
            f"{path.name} does not end in .pbf. Rename it, unpack a .zip or convert an .osm file."
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # pyrosm warns of an empty result.
            # The default engine would leave the route's surroundings in the shared temporary folder.
            reader = pyrosm.OSM(
                path,
                bounding_box=bounds,
                engine="in_memory",
                complete_relations=True,
                keep_metadata=False,
                progress=False,
            )
            found = reader.get_data_by_custom_criteria(
                osm_features.WANTED, tags_as_columns=list(osm_features.TAGS)
            )
        stated = get_bounding_box(str(path))
    except Exception as error:  # Damage surfaces as zlib, protobuf, struct or pyrosm errors.
        raise InputError(f"{path.name} is damaged or is not an OpenStreetMap PBF file. {_REMEDY}") from error
    return (stated.bounds if stated else None), gpd.GeoDataFrame(geometry=[]) if found is None else found


def _extent(features: gpd.GeoDataFrame) -> Bounds:
    """The area of a file that states none. Long ways reach far out of a cut, so small features decide."""
    boxes = features.bounds
    size = np.hypot(boxes["maxx"] - boxes["minx"], boxes["maxy"] - boxes["miny"])
    small = features[size < 0.002]
    west, south, east, north = (small if len(small) >= 100 else features).total_bounds.tolist()
    return west, south, east, north


def _overlap(first: Bounds, second: Bounds | None) -> Bounds:
    if second is None:
        return first
    west, south = np.maximum(first[:2], second[:2]).tolist()
    east, north = np.minimum(first[2:], second[2:]).tolist()
    return west, south, max(west, east), max(south, north)
