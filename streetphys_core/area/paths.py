"""Lines through the network: between two points, within a detour, or along one street."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from shapely.ops import substring

from streetphys_core.area.network import STEEP_PERCENT, Network
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.corrections import Layer
from streetphys_core.places.graph import Graph
from streetphys_core.places.paths import MAX_SNAP_M
from streetphys_core.places.surroundings import Indices, as_xy
from streetphys_core.readers.osm import Extract
from streetphys_core.readers.track import Track
from streetphys_core.recordings.track import walk_from_track
from streetphys_core.street import Street
from streetphys_core.walk import Mask

Place = tuple[float, float]
"""Latitude and longitude, in WGS 84."""

_START, _END = -1, -2
"""The nodes at which a walk joins and leaves the network."""
_EXAMPLE_M = 500
_SCRAP_M = 300
_PAST_SCRAP_M = 50
"""A scrap of path that joins nothing is a gap in the map. An end skips it for a street this much further."""
_OFF_STREET_COST, _PAVEMENT_COST = 6.0, 1.5


class NotJoined(InputError):
    """No way on the map, or on the part of it that was read, joins two points."""


class _Spot(NamedTuple):
    segment: int
    along_m: float


@dataclass(frozen=True, eq=False)
class Reach:
    """The ground that a walk between two points can cover without going past `limit_m`."""

    legs: pd.DataFrame
    """A `segment`, or a piece of one, `from_m` and `to_m` along it, between the nodes `start` and `end`."""
    shortest_m: float
    limit_m: float

    @cached_property
    def length_m(self) -> Floats:
        return np.asarray(self.legs["to_m"] - self.legs["from_m"])

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.legs["start"], self.legs["end"])

    def search(self, per_metre: Floats | float = 1.0) -> Indices:
        """The legs of the cheapest walk, in order, when a metre of each leg costs this much."""
        return self.graph.priced(self.length_m * per_metre).path(_START, _END)

    def walked(self, path: Indices) -> pd.DataFrame:
        """Those legs as they are walked: `from_m` is greater than `to_m` against a segment's direction."""
        return _as_walked(self.legs.iloc[path], _START)


def reach_between(
    network: Network, start: Place, end: Place, *, detour_percent: float = 0, step_free: bool = False
) -> Reach:
    """Join two points to the nearest segments, and keep what lies within the detour."""
    allowed = network.step_free if step_free else np.ones(len(network.segments), dtype=bool)
    spots = _spots(network, {"start": start, "end": end}, allowed)
    legs = _legs(network, spots)
    legs = legs[allowed[legs["segment"]]]
    graph, length_m = Graph(legs["start"], legs["end"]), np.asarray(legs["to_m"] - legs["from_m"])
    by_length = graph.priced(length_m)
    from_start = by_length.distances(_START)
    shortest_m = float(from_start[np.searchsorted(graph.nodes, _END)])
    if np.isinf(shortest_m):
        raise NotJoined(
            "There is no step-free way between these points: each has stairs, a stretch that is closed to "
            f"wheelchairs, or an incline of over {STEEP_PERCENT:g}%. Move a point, or allow steps."
        )
    if shortest_m < 1:
        raise InputError("The start and the end are the same place on the nearest street. Move one of them.")
    limit_m = shortest_m * (1 + detour_percent / 100)
    to_end = by_length.distances(_END, limit=limit_m + 1)
    through = np.minimum(
        from_start[graph.start] + to_end[graph.end], from_start[graph.end] + to_end[graph.start]
    )
    return Reach(legs[through + length_m <= limit_m + 1e-6].reset_index(drop=True), shortest_m, limit_m)


def example_ends(network: Network) -> list[Place]:
    """Two places to start from: on the largest part of the network, either side of its middle."""
    points, parts = network.points, network.parts
    usable = (parts == np.bincount(parts, network.segments["length_m"]).argmax()) & network.step_free
    at = points["at"].to_numpy()[usable[points["segment"]]] if usable.any() else points["at"].to_numpy()
    reach = complex(*np.minimum([at.real.std(), at.imag.std()], _EXAMPLE_M))
    ends = np.array([at[np.abs(at - at.mean() - side * reach).argmin()] for side in (-1, 1)])
    return list(zip(*np.array(network.plane.to_degrees(as_xy(ends))).tolist(), strict=True))


def line_of(network: Network, walked: pd.DataFrame) -> shapely.LineString:
    """The line of (lon, lat) along the legs that `Reach.walked` gives."""
    corners = []
    for segment, from_m, to_m in walked[["segment", "from_m", "to_m"]].itertuples(index=False):
        line = network.lines[segment]
        if abs(to_m - from_m) < line.length - 1e-6:
            corners.append(shapely.get_coordinates(substring(line, from_m, to_m)))
        else:
            corners.append(shapely.get_coordinates(line)[:: 1 if to_m > from_m else -1])
    xy = np.vstack([corners[0][:1], *(each[1:] for each in corners)])
    return shapely.LineString(np.column_stack(network.plane.to_degrees(xy)[::-1]))


def along_street(network: Network, street: int) -> shapely.LineString:
    """A line of (lon, lat) between a street's furthest ends, which leaves it only where it is broken."""
    segments, graph = network.segments, network.graph
    length_m, own = segments["length_m"].to_numpy(), (segments["street"] == street).to_numpy()
    own = own & (network.parts == np.bincount(network.parts, length_m * own).argmax())
    road = own & (segments["role"] == "road").to_numpy()
    costs = length_m * np.select([road, own], [1, _PAVEMENT_COST], _OFF_STREET_COST)
    # Where the road itself may mostly not be walked, its pavements show how far it runs.
    spine = road if length_m[road].sum() >= length_m[own].sum() / 4 else own
    tips = np.append(graph.start[spine], graph.end[spine])
    by_length = graph.priced(length_m)
    first = tips[by_length.distances(graph.nodes[tips[0]])[tips].argmax()]
    last = tips[by_length.distances(graph.nodes[first])[tips].argmax()]
    path = graph.priced(costs).path(graph.nodes[first], graph.nodes[last])
    if length_m[path].sum() <= length_m[spine].max():  # A loop, or little else.
        return segments.geometry[spine].iloc[length_m[spine].argmax()]
    return line_of(network, _as_walked(_whole_legs(network).iloc[path], graph.nodes[first]))


def walk_on(line: shapely.LineString) -> pd.DataFrame:
    """A row for each second along a line of (lon, lat), at the usual pace."""
    return walk_from_track(Track.from_line("", line))


def street_on(
    line: shapely.LineString, name: str, osm: Extract | Path | str, layers: tuple[Layer, ...] = ()
) -> Street:
    """A line as a route on a map. The `layers` go with a map that has been read."""
    if isinstance(osm, Extract):
        return Street.make(walk_on(line), name=name, extract=osm, layers=layers)
    return Street.from_walk(walk_on(line), name=name, osm=osm)


def _as_walked(legs: pd.DataFrame, node: int) -> pd.DataFrame:
    forward = []
    for start, end in zip(legs["start"].tolist(), legs["end"].tolist(), strict=True):
        forward.append(start == node)
        node = end if start == node else start
    ends_m = np.array([legs["from_m"], legs["to_m"]])
    from_m, to_m = np.where(forward, ends_m, ends_m[::-1])
    walked = {"segment": legs["segment"].to_numpy(), "from_m": from_m, "to_m": to_m}
    return pd.DataFrame({name: values[from_m != to_m] for name, values in walked.items()})


def _spots(network: Network, places: dict[str, Place], allowed: Mask) -> list[_Spot]:
    """For each end, the nearest point of a segment in the open from which the other can be reached."""
    usable, near = allowed & ~network.segments["tunnel"].to_numpy(), []
    for which, (lat, lon) in places.items():
        point = shapely.Point(np.nan_to_num(network.plane.to_metres([lat], [lon])[0], nan=1e9))
        found = network.index.query(point, "dwithin", MAX_SNAP_M)
        found = found[usable[found]]
        if not len(found):
            raise InputError(
                f"The {which} ({lat:.5f}, {lon:.5f}) is off the map, or more than {MAX_SNAP_M} m from any "
                f"{'walkable' if allowed.all() else 'step-free'} street on it. Move it onto one, or "
                "use a map that covers it. If you typed it, its latitude comes first."
            )
        away_m = pd.Series(shapely.distance(network.lines[found], point), found).sort_values(kind="stable")
        near.append((point, away_m.index[away_m <= away_m.iloc[0] + _PAST_SCRAP_M].to_numpy()))

    parts, chosen = network.parts, [found[0] for _, found in near]
    if parts[chosen[0]] != parts[chosen[1]]:
        is_scrap = np.bincount(parts, network.segments["length_m"])[parts] < _SCRAP_M
        chosen = [found[is_scrap[found].argmin()] for _, found in near]
    if parts[chosen[0]] != parts[chosen[1]]:
        raise NotJoined(
            "No walkable way here connects the start and the end. Move one of them, or use a larger area."
        )
    return [
        _Spot(one, network.lines[one].project(point)) for one, (point, _) in zip(chosen, near, strict=True)
    ]


def _whole_legs(network: Network) -> pd.DataFrame:
    legs = pd.DataFrame({name: network.segments[name] for name in ("start", "end")})
    return legs.assign(segment=legs.index, from_m=0.0, to_m=network.segments["length_m"])


def _legs(network: Network, spots: list[_Spot]) -> pd.DataFrame:
    """All segments, with those that the walk joins or leaves cut there."""
    whole = _whole_legs(network)
    pieces, cut = [], sorted({spot.segment for spot in spots})
    for segment in cut:
        first, last, length_m = (whole.at[segment, name] for name in ("start", "end", "to_m"))
        stops = sorted(
            (spot.along_m, node)
            for spot, node in zip(spots, (_START, _END), strict=True)
            if spot.segment == segment
        )
        for (from_m, start), (to_m, end) in pairwise([(0.0, first), *stops, (length_m, last)]):
            pieces.append((start, end, segment, from_m, max(from_m, to_m)))
    return pd.concat([whole.drop(index=cut), pd.DataFrame(pieces, columns=whole.columns)], ignore_index=True)
