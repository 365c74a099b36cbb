"""The walkable network of a map: segments between junctions, and the streets that they belong to.

A position is a complex number: metres east and north on the network's plane.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats, LocalPlane
from streetphys_core.places.graph import Graph
from streetphys_core.places.scene import spread
from streetphys_core.places.surroundings import (
    ROAD_CLASSES,
    Indices,
    as_xy,
    in_metres,
    on_lines,
    open_roads,
    passing,
)
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Mask

STEP_M = 25
"""A segment has a sample point for about this many metres, and at least one."""
STEEP_PERCENT = 8.0
"""A step-free route takes no incline that is tagged as steeper."""
ALONGSIDE = np.cos(np.radians(30))

_MAIN_ROADS = ("trunk", "primary", "secondary", "tertiary")
_TAGS = ["name", "highway", "footway", "bridge", "no_wheelchair", "incline_percent"]
_BESIDE_M = 8
"""A path is a road's pavement up to this far beyond the road's own width."""
_SIDEWALK_M = 20
"""The same, for a path that is tagged as a pavement."""
_ACROSS_M = 40
"""Lines of one street are abreast if they lie this near to each other."""
_GAP_M = 300
"""Roads of one name are one street unless they lie further apart than this."""
_MEDIAN_M = 30
"""Carriageways that are crossed within this distance are one crossing."""


@dataclass(frozen=True, eq=False)
class Network:
    """Where one can walk. `walkable_network` makes one."""

    segments: gpd.GeoDataFrame
    """Lines in WGS 84, numbered from 0.

    `start` and `end` are their junctions, and `way` is their row of `Extract.streets`. `role` is road,
    pavement, crossing or path. `street` is a number that a road shares with its pavements and namesakes.
    The rest are `name`, `highway`, `length_m`, `steps`, `tunnel`, `bridge`, `no_wheelchair`,
    `incline_percent` and `main_crossing`, which marks a path where it meets a main road.
    """
    main_roads: gpd.GeoDataFrame
    """Lines with `oneway`, walkable or not."""
    plane: LocalPlane

    @cached_property
    def lines(self) -> np.ndarray:
        """The segments in metres."""
        return in_metres(self.segments, self.plane)

    @cached_property
    def index(self) -> shapely.STRtree:
        return shapely.STRtree(self.lines)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.segments["start"], self.segments["end"])

    @cached_property
    def parts(self) -> Indices:
        """For each segment, a number that it shares with all that can be walked to from it."""
        return self.graph.parts()

    @cached_property
    def points(self) -> pd.DataFrame:
        """The sample points of the segments, as `sample_points` gives them."""
        return sample_points(self.lines)

    @cached_property
    def step_free(self) -> Mask:
        barred = self.segments["steps"] | self.segments["no_wheelchair"]
        return np.asarray(~barred & ~(self.segments["incline_percent"] > STEEP_PERCENT))

    def only(self, kept: Mask) -> Self:
        """The network of some of the segments, numbered anew."""
        return replace(self, segments=self.segments[kept].reset_index(drop=True))

    def nearest(self, lat: float, lon: float, *, within_m: float) -> int | None:
        """The segment nearest to a place, if one is that near."""
        found = self.index.query_nearest(shapely.points(self.plane.to_metres([lat], [lon])), within_m)[1]
        return int(found[0]) if len(found) else None

    def mean(self, values: ArrayLike) -> Floats:
        """From a value at each sample point to the mean of each segment."""
        return segment_means(values, self.points)

    def abreast(self) -> tuple[Indices, Indices]:
        """Each sample point with each segment of its street that a cut across the street there would meet.

        That is the point's own segment, and perhaps the pavements and the other carriageway.
        """
        own, at, heading = (self.points[name].to_numpy() for name in ("segment", "at", "heading"))
        street, role = self.segments["street"].to_numpy(), self.segments["role"].to_numpy()
        side_by_side = np.isin(role, ["road", "pavement"]) & self.segments["name"].notna().to_numpy()
        cut = np.flatnonzero(side_by_side[own])
        ends = at[cut, None] + 1j * heading[cut, None] * np.array([-_ACROSS_M, _ACROSS_M])
        cuts = shapely.linestrings(ends.real, ends.imag)
        which, met = self.index.query(cuts)
        kin = (street[met] == street[own[cut[which]]]) & (met != own[cut[which]]) & side_by_side[met]
        which, met = which[kin], met[kin]
        crossed = shapely.intersects(cuts[which], self.lines[met])
        return np.append(np.arange(len(own)), cut[which[crossed]]), np.append(own, met[crossed])

    def main_crossings(self, line: shapely.LineString) -> int:
        """How many main roads a walk along this line of (lon, lat) must cross.

        Wherever it meets or follows main roads, those that it does not take branch off to its left and
        right, and the walker keeps to the side with fewer. A one-way carriageway counts as half a road.
        """
        lon_lat = shapely.get_coordinates(shapely.remove_repeated_points(line))
        at = self.plane.to_metres(*lon_lat.T[::-1]) @ [1, 1j]
        corners = pd.DataFrame({"corner": np.arange(1, len(at) - 1), "place": _keys(lon_lat[1:-1])})
        arms = corners.merge(self._main_arms, on="place")
        if arms.empty:
            return 0
        corner = arms["corner"].to_numpy()
        ahead, behind = at[corner + 1] - at[corner], at[corner - 1] - at[corner]
        onward, back = (np.angle(arms["toward"].to_numpy() / way) for way in (ahead, behind))
        followed, came_by = np.abs(onward) < 1e-3, np.abs(back) < 1e-3
        left = onward % (2 * np.pi) < np.angle(behind / ahead) % (2 * np.pi)
        along_m = np.append(0, np.abs(np.diff(at)).cumsum())[corner]
        left_the_road = (np.diff(along_m, prepend=-np.inf) > _MEDIAN_M) & ~np.isin(corner, corner[came_by])
        meeting, weight = left_the_road.cumsum(), arms["weight"].to_numpy() * ~followed * ~came_by
        sides = np.bincount(meeting, weight * left), np.bincount(meeting, weight * ~left)
        return int(np.ceil(np.minimum(*sides)).sum())

    @cached_property
    def _main_arms(self) -> pd.DataFrame:
        """Each corner of a main road, with each direction in which the road leaves it."""
        lon_lat, road = shapely.get_coordinates(self.main_roads.geometry.to_numpy(), return_index=True)
        at, first = self.plane.to_metres(*lon_lat.T[::-1]) @ [1, 1j], np.flatnonzero(np.diff(road) == 0)
        here, there = np.append(first, first + 1), np.append(first + 1, first)
        weight = np.where(self.main_roads["oneway"], 0.5, 1)[road[here]]
        return pd.DataFrame({"place": _keys(lon_lat[here]), "toward": at[there] - at[here], "weight": weight})


def walkable_network(extract: Extract, *, cut_at: shapely.Geometry | None = None) -> Network:
    """All that may be walked outdoors or through a tunnel. Segments also end at the outline of `cut_at`."""
    west, south, east, north = extract.bounds
    plane, streets = LocalPlane.around([south, north], [west, east]), extract.streets
    garage = streets["enclosed"] & (streets["highway"] == "service")
    ways = streets[streets["walkable"] & ~streets["indoor"] & ~garage]
    lines, way = _divided(ways.geometry.to_numpy(), shapely.box(*extract.bounds), outside=False)
    if cut_at is not None:
        lines, part = _divided(lines, cut_at, outside=True)
        way = way[part]
    if not len(lines):
        raise InputError("This map has no walkable streets here. Use an extract with streets and paths.")

    lines, whole, start, end = _at_junctions(lines)
    tags = ways.iloc[way[whole]]
    table = pd.DataFrame(tags[_TAGS]).reset_index(names="way")
    segments = gpd.GeoDataFrame(table, geometry=lines, crs=WGS84).assign(
        start=start, end=end, steps=table["highway"] == "steps", tunnel=tags["enclosed"].to_numpy()
    )
    segments["length_m"] = shapely.length(in_metres(segments, plane))
    # A square's rim is often drawn over a path. The one with a name stands for both.
    twins = segments.assign(low=np.minimum(start, end), high=np.maximum(start, end))
    twins = twins.assign(middle=_keys(shapely.get_coordinates(shapely.centroid(lines))))
    twins = twins.sort_values("name", kind="stable").duplicated(["low", "high", "middle"])
    main = streets["highway"].str.removesuffix("_link").isin(_MAIN_ROADS) & ~streets["enclosed"]
    main_roads = streets.loc[main & (streets["motor"] > 0), ["oneway", "geometry"]]
    network = Network(segments, main_roads, plane).only(~twins.sort_index().to_numpy())
    return replace(network, segments=_as_streets(network, streets))


def sample_points(lines: np.ndarray, step_m: float = STEP_M) -> pd.DataFrame:
    """Evenly spaced points on lines in metres, each in the middle of the `length_m` that it stands for.

    `segment` is the line's number, `along_m` the distance from its start, and `heading` its direction.
    """
    length_m = shapely.length(lines)
    counts = np.rint(length_m / step_m).clip(1).astype(np.intp)
    line, place = spread(np.zeros_like(counts), counts)
    piece_m = (length_m / counts)[line]
    along_m = (place + 0.5) * piece_m
    at, heading = on_lines(lines, line, along_m)
    return pd.DataFrame(
        {"segment": line, "along_m": along_m, "length_m": piece_m, "at": at, "heading": heading}
    )


def segment_means(values: ArrayLike, points: pd.DataFrame) -> Floats:
    return np.asarray(
        np.bincount(points["segment"], np.asarray(values, float)) / np.bincount(points["segment"])
    )


def beside_lines(
    points: pd.DataFrame, lines: np.ndarray, reach_m: Floats | float
) -> tuple[Indices, Indices, Floats, Floats]:
    """Each point and line within its reach: the metres apart, and the cosine between their directions."""
    point, line, step, direction = passing(as_xy(points["at"].to_numpy()), lines, reach_m)
    return point, line, np.abs(step), np.abs((direction * points["heading"].to_numpy()[point].conj()).real)


def _keys(lon_lat: Floats) -> Indices:
    """One number for each position. Ways that meet share a node of the map, which is stored to 1e-7°."""
    east, north = np.rint(lon_lat * 1e7).astype(np.int64).T
    return np.asarray(east * 2**31 + north)


def _divided(lines: np.ndarray, area: shapely.Geometry, *, outside: bool) -> tuple[np.ndarray, Indices]:
    """The lines' parts in an area, and perhaps those outside it, with the line that each is part of."""
    shapely.prepare(area)
    inside, touching = shapely.covers(area, lines), shapely.intersects(area, lines)
    whole, cut = np.flatnonzero(inside | (outside & ~touching)), np.flatnonzero(touching & ~inside)
    shapes, owners = [lines[whole], shapely.intersection(lines[cut], area)], [whole, cut]
    if outside:
        shapes.append(shapely.difference(lines[cut], area))
        owners.append(cut)
    parts, shape = shapely.get_parts(np.concatenate(shapes), return_index=True)
    kept = shapely.length(parts) > 0
    return parts[kept], np.concatenate(owners)[shape[kept]]


def _at_junctions(lines: np.ndarray) -> tuple[np.ndarray, Indices, Indices, Indices]:
    """The lines cut wherever they meet: each piece, the line that it is from, and its two junctions."""
    lon_lat, line = shapely.get_coordinates(lines, return_index=True)
    _, node = np.unique(_keys(lon_lat), return_inverse=True)
    first = np.diff(line, prepend=-1) != 0
    moved = first | (np.diff(node, prepend=-1) != 0)
    lon_lat, line, node, first = lon_lat[moved], line[moved], node[moved], first[moved]
    cuts = np.flatnonzero(first | np.roll(first, -1) | (np.bincount(node)[node] > 1))
    same_line = np.diff(line[cuts]) == 0
    begins, ends = cuts[:-1][same_line], cuts[1:][same_line]
    piece, corner = spread(begins, ends - begins + 1)
    return shapely.linestrings(lon_lat[corner], indices=piece), line[begins], node[begins], node[ends]


def _as_streets(network: Network, streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The segments with their `role` and `street`. A pavement or crossing takes the name of its road."""
    segments, points = network.segments, network.points
    is_road = segments["highway"].str.removesuffix("_link").isin(list(ROAD_CLASSES))
    is_road &= (segments["highway"] != "pedestrian") | segments["name"].notna()
    on_main = _keys(shapely.get_coordinates(network.main_roads.geometry.to_numpy()))
    tips = [shapely.get_coordinates(shapely.get_point(segments.geometry.to_numpy(), end)) for end in (0, -1)]
    meets_main = ~is_road & np.any([np.isin(_keys(tip), on_main) for tip in tips], axis=0)
    crossing = ~is_road & (segments["footway"].isin(["crossing", "traffic_island"]))

    roads = open_roads(streets[streets["highway"].isin(list(ROAD_CLASSES)) & streets["name"].notna()])
    asked = points[(~is_road & ~segments["tunnel"]).to_numpy()[points["segment"]]]
    own = asked["segment"].to_numpy()
    margin_m = np.where(segments["footway"] == "sidewalk", _SIDEWALK_M, _BESIDE_M)[own]
    half_m, names = roads["width_m"].to_numpy() / 2, roads["name"].to_numpy()
    point, road, away_m, parallel = beside_lines(asked, in_metres(roads, network.plane), margin_m + 10)
    fits = (away_m <= half_m[road] + margin_m[point]) & (
        (parallel > ALONGSIDE) | crossing.to_numpy()[own[point]]
    )
    near = pd.DataFrame({"point": point, "segment": own[point], "name": names[road], "away_m": away_m})[fits]
    votes = near.sort_values("away_m").drop_duplicates("point").value_counts(["segment", "name"])
    votes = votes.reset_index().drop_duplicates("segment").set_index("segment").reindex(segments.index)
    road_name = votes["name"].where(votes["count"] > np.bincount(points["segment"]) / 2).astype("str")

    name = segments["name"].fillna(road_name)
    role = np.select([is_road, crossing, name == road_name], ["road", "crossing", "pavement"], "path")
    street = _street_numbers(name, segments["way"], points)
    found = segments.assign(name=name, role=role, street=street, main_crossing=meets_main)
    return found.drop(columns="footway")


def _street_numbers(name: pd.Series, way: pd.Series, points: pd.DataFrame) -> Indices:
    """A number for each run of segments with one name. A way with no name is a street by itself."""
    label, _ = pd.factorize(name.fillna("\0" + way.astype("str")))
    own, cell = (
        points["segment"].to_numpy(),
        np.rint(as_xy(points["at"].to_numpy()) / STEP_M / 2) * STEP_M * 2,
    )
    # A third axis puts each name out of the others' reach.
    spots, spot = np.unique(np.column_stack([cell, 2.0 * _GAP_M * label[own]]), axis=0, return_inverse=True)
    pairs = KDTree(spots).query_pairs(_GAP_M, output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(spots),) * 2)
    _, street = connected_components(links, directed=False)
    return np.asarray(street[spot[np.searchsorted(own, np.arange(len(name)))]])
