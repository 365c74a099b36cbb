"""All that the map alone says about an area. It takes seconds to work out, so it can be saved."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO, Self
from zipfile import ZipFile

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from streetphys_core.area.network import Network, segment_means, walkable_network
from streetphys_core.area.walkers import REACH_M, estimate_walkers
from streetphys_core.errors import InputError, OffTheMap
from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.completeness import SEEN, lacking
from streetphys_core.places.corrections import Layer, LayerKind, check_reach, with_inventories
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.places.fill import DEFAULTS
from streetphys_core.places.shade import midsummer_afternoon, shade
from streetphys_core.places.surroundings import Progress, as_xy, in_metres
from streetphys_core.places.traffic import check_counts, with_counts
from streetphys_core.quantities import INPUTS, quantity
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.osm import Bounds, Extract, read_extract, widened
from streetphys_core.recordings.build import Note, layer_in

DESCRIBED = (*INPUTS, "shade")
MOST_WHOLE_MB = 50
CHILDREN_M = 100
"""A segment this near to a school or a playground is by it."""
_OPEN_SHARE = 0.1
"""An outline that was drawn by hand may stop this share of its length short of its start."""


@dataclass(frozen=True, eq=False)
class Survey:
    """A network with what a walker sees and hears along it. `survey_area` makes one."""

    network: Network
    """Its segments also have the mean of each of `DESCRIBED`, and `thin` where the map cannot show the view.

    In an area they have `walkers` a day on the whole width of their street, `by_school` and `by_playground`.
    """
    points: pd.DataFrame
    """The network's sample points: `segment`, `along_m`, `length_m`, `lat`, `lon`, `thin` and `DESCRIBED`.

    In an area they have a `share`: 1/3 on a road and each of its two pavements, so that a street counts once.
    """
    boundary: shapely.Geometry
    """In WGS 84."""

    @property
    def segments(self) -> gpd.GeoDataFrame:
        return self.network.segments

    def mean(self, values: ArrayLike) -> Floats:
        """From a value at each point to the mean of each segment."""
        return segment_means(values, self.points)

    def save(self, file: Path | BinaryIO) -> None:
        """For `Survey.open` of this same version of StreetPhys. It is a cache, not a format."""
        tables = {"segments": self.segments, "main_roads": self.network.main_roads, "points": self.points}
        plane = self.network.plane
        with ZipFile(file, "w") as archive:
            archive.writestr("plane", json.dumps([plane.lat, plane.lon]))
            archive.writestr("boundary", self.boundary.wkb)
            for name, table in tables.items():
                table.to_parquet(content := BytesIO())
                archive.writestr(name, content.getvalue())

    @classmethod
    def open(cls, file: Path | BinaryIO) -> Self:
        with ZipFile(file) as archive:
            parts = {name: BytesIO(archive.read(name)) for name in archive.namelist()}
        segments, roads = gpd.read_parquet(parts["segments"]), gpd.read_parquet(parts["main_roads"])
        network = Network(segments, roads, LocalPlane(*json.load(parts["plane"])))
        return cls(network, pd.read_parquet(parts["points"]), shapely.from_wkb(parts["boundary"].read()))


def read_boundary(path: Path, **reading: Any) -> shapely.Geometry:
    """All the polygons of a file as one, in WGS 84. A line that closes, or nearly, is the outline of one."""
    shapes = shapely.get_parts(shapely.get_parts(read_layer(path, **reading).geometry.to_numpy()))
    areas = shapes[shapely.get_dimensions(shapes) == 2]
    if not len(areas):
        lines = shapely.get_parts(shapely.line_merge(shapely.union_all(shapes)))
        gaps = shapely.shortest_line(shapely.get_point(lines, 0), shapely.get_point(lines, -1))
        nearly = shapely.length(gaps) < _OPEN_SHARE * shapely.length(lines)
        areas = shapely.get_parts(shapely.polygonize([shapely.union_all([*lines, *gaps[nearly]])]))
    boundary = shapely.union_all(shapely.make_valid(areas, method="structure", keep_collapsed=False))
    if not boundary.area:
        raise InputError(f"{path.name} holds no polygon or closed line. Draw the area's boundary as one.")
    return boundary


def drawn_boundary(corners: Sequence[tuple[float, float]]) -> shapely.Geometry | None:
    """The ground within (lat, lon) corners, even if the outline crosses itself. None until there is some."""
    if len(corners) < 3:
        return None
    outline = shapely.Polygon([(lon, lat) for lat, lon in corners])
    boundary = shapely.make_valid(outline, method="structure", keep_collapsed=False)
    return boundary if boundary.area else None


def check_boundary(boundary: shapely.Geometry, bounds: Bounds) -> None:
    if not boundary.intersection(shapely.box(*bounds)).area:
        raise OffTheMap("The boundary lies off the map. Move it, or use a map that covers it.")


def read_area_map(
    osm: Path,
    bounds: Bounds | None = None,
    layers: Mapping[LayerKind, Path | str] | None = None,
    *,
    subject: str = "The boundary",
    note: Note | None = None,
) -> tuple[Extract, tuple[Layer, ...]]:
    """The map in and around some bounds, with any traffic counts on its roads, and the user's layers."""
    if bounds is None and osm.suffix == ".pbf" and osm.is_file() and osm.stat().st_size > MOST_WHOLE_MB * 1e6:
        raise InputError(
            f"{osm.name} is over {MOST_WHOLE_MB} MB, too large to screen whole. Give a boundary within it."
        )
    try:
        extract = read_extract(osm, bounds=bounds and widened(bounds, REACH_M))
    except OffTheMap as error:
        raise OffTheMap(f"{subject} lies off the map {osm.name}. Use a map that covers it.") from error
    own = tuple(layer_in(Path(path), kind) for kind, path in (layers or {}).items())
    for layer in own:
        if (matched := check_layer(layer, extract)) and note is not None:
            note(matched)
    return with_counts(extract, own), own


def check_layer(layer: Layer, extract: Extract) -> str:
    """Refuse a layer that is not of this map. For traffic counts, say what matched."""
    west, south, east, north = extract.bounds
    check_reach(layer, pd.DataFrame({"lat": [south, north], "lon": [west, east]}), of="this area")
    return check_counts(layer, extract) if layer.kind == "traffic" else ""


def survey_area(
    extract: Extract,
    boundary: shapely.Geometry | None = None,
    *,
    layers: Sequence[Layer] = (),
    at: datetime | None = None,
    progress: Progress | None = None,
) -> Survey:
    """Every walkable segment within a boundary, or on the whole map. `at` is the time for shade.

    Traffic counts must be on the extract already, as `with_counts` puts them.
    """
    frame = shapely.box(*extract.bounds)
    if boundary is not None:
        check_boundary(boundary, extract.bounds)
    whole = walkable_network(extract, cut_at=boundary)
    boundary = frame if boundary is None else boundary.intersection(frame)
    middles = shapely.get_coordinates(shapely.line_interpolate_point(whole.lines, 0.5, normalized=True))
    # The hair's breadth takes in a street that the boundary was drawn along.
    inside = shapely.intersects_xy(boundary.buffer(1e-7), *whole.plane.to_degrees(middles)[::-1])
    if not inside.any():
        raise InputError("The map has no walkable street within the boundary. Widen it, or use another map.")

    # Walks from outside pass through, so walkers are worked out before the network is cut down.
    point, met = whole.abreast()
    walkers = whole.mean(np.bincount(point, estimate_walkers(whole, extract)[met]))
    share = 1 / np.bincount(point, inside[met])[inside[whole.points["segment"]]]
    children = {f"by_{kind}": _by(whole, extract, kind) for kind in ("school", "playground")}
    network = replace(whole, segments=whole.segments.assign(walkers=walkers, **children)).only(inside)
    survey = survey_network(network, extract, layers=layers, at=at, progress=progress)
    return Survey(survey.network, survey.points.assign(share=share), boundary)


def survey_network(
    network: Network,
    extract: Extract,
    *,
    layers: Sequence[Layer] = (),
    at: datetime | None = None,
    progress: Progress | None = None,
) -> Survey:
    """The inputs and the shade along a network, from the street model that a route's come from."""
    lat, lon = network.plane.to_degrees(as_xy(network.points["at"].to_numpy()))
    points = network.points[["segment", "along_m", "length_m"]].assign(lat=lat, lon=lon)
    found = estimate_exposure(points, extract, layers=layers, progress=progress)
    thin = lacking(points, extract).any(axis=1) | found["spl"].isna()
    found.loc[thin, list(SEEN)] = np.nan
    moment = at or midsummer_afternoon(network.plane.lat, network.plane.lon)
    shaded = shade(points, with_inventories(extract, layers), moment).fillna(0)
    points = points.assign(thin=thin, **found.fillna(DEFAULTS), shade=shaded)
    means = {name: quantity(name).average(points[name], network.mean) for name in DESCRIBED}
    segments = network.segments.assign(**means, thin=network.mean(thin.to_numpy(float)) >= 0.5)
    return Survey(replace(network, segments=segments), points, shapely.box(*extract.bounds))


def _by(network: Network, extract: Extract, kind: str) -> np.ndarray:
    places = in_metres(extract.destinations[extract.destinations["kind"] == kind], network.plane)
    spots = shapely.points(as_xy(network.points["at"].to_numpy()))
    _, near = shapely.STRtree(spots).query(places, "dwithin", CHILDREN_M)
    return np.isin(np.arange(len(network.lines)), network.points["segment"].to_numpy()[near])
