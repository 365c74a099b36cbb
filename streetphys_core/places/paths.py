"""The shortest walk through some stops, on a network with a node every few metres to click on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.graph import Graph, Priced
from streetphys_core.places.surroundings import Indices, in_metres, within
from streetphys_core.readers.osm import Extract

MAX_SNAP_M = 150
_NODE_EVERY_M = 5
_ENCLOSED_COST = 10
"""A tunnel or corridor is taken only where it saves a walk this many times its length."""
_ISLAND_M = 2000
"""A piece of the network that is shorter than this, and is not the largest, is a mapping gap."""


@dataclass(frozen=True, eq=False)
class _Network:
    plane: LocalPlane
    xy: Floats
    costs: Priced
    stops: Indices
    """The nodes where a route may start or end: outdoors, on the map and connected."""


def shortest_path(extract: Extract, stops: Sequence[tuple[float, float]]) -> shapely.LineString:
    """The shortest outdoor walk through (lat, lon) stops in order, as a line of (lon, lat)."""
    if len(stops) < 2:
        raise InputError("A route needs a start and an end. Pick at least two places.")
    network = _network(extract)
    wanted = np.nan_to_num(network.plane.to_metres(*np.transpose(stops)), nan=1e9)
    away_m, nearest = KDTree(network.xy[network.stops]).query(wanted)
    for number, (distance, (lat, lon)) in enumerate(zip(away_m, stops, strict=True), start=1):
        if distance > MAX_SNAP_M:
            raise InputError(
                f"Stop {number} ({lat:.5f}, {lon:.5f}) is more than {MAX_SNAP_M} m from any walkable street "
                "on this map. Move it onto a street, or use an extract that covers it."
            )
    nodes = [network.stops[nearest[0]]]
    for number, (start, end) in enumerate(pairwise(network.stops[nearest]), start=1):
        nodes.extend(network.costs.nodes_passed(start, end)[1:])
        if nodes[-1] != end:
            raise InputError(f"No walkable way joins stops {number} and {number + 1}. Move one of them.")
    if len(nodes) < 2:
        raise InputError("The start and the end are the same place. Move one, or add a stop between them.")
    return shapely.LineString(np.column_stack(network.plane.to_degrees(network.xy[nodes])[::-1]))


def network_points(extract: Extract, *, spacing_m: float) -> pd.DataFrame:
    """Places where a route can stop: one in each square of `spacing_m` that the network passes through."""
    network = _network(extract)
    xy = network.xy[network.stops]
    square, offset = np.divmod(xy, spacing_m)
    central_first = np.argsort(np.hypot(*(offset - spacing_m / 2).T))
    _, first = np.unique(square[central_first] @ [1, 1j], return_index=True)
    lat, lon = network.plane.to_degrees(xy[central_first[first]])
    return pd.DataFrame({"lat": lat, "lon": lon})


@lru_cache(maxsize=1)
def _network(extract: Extract) -> _Network:
    ways = extract.streets[extract.streets["walkable"]]
    west, south, east, north = extract.bounds
    plane = LocalPlane.around([south, north], [west, east])
    lines = shapely.segmentize(in_metres(ways, plane), _NODE_EVERY_M)
    vertices, way = shapely.get_coordinates(lines, return_index=True)
    enclosed = ways["enclosed"].to_numpy()[way]
    # Ways that meet share a node, and so its exact position.
    places, node = np.unique(vertices @ [1, 1j], return_inverse=True)
    xy = np.column_stack([places.real, places.imag])
    step = np.flatnonzero(np.diff(way) == 0)
    length = np.abs(places[node[step]] - places[node[step + 1]])

    usable = np.zeros(len(xy), dtype=bool)
    usable[node[~enclosed]] = True
    usable &= within(extract.bounds, *plane.to_degrees(xy))
    if not usable.any():
        raise InputError("This map has no walkable streets. Use another extract, or load a drawn route.")
    graph = Graph(node[step], node[step + 1])
    part = graph.parts()
    part_m = np.bincount(part, length * usable[node[step]])
    connected = step[part_m[part] >= min(_ISLAND_M, part_m.max())]
    usable &= np.isin(np.arange(len(xy)), node[[connected, connected + 1]])
    costs = graph.priced(length * np.where(enclosed[step], _ENCLOSED_COST, 1))
    return _Network(plane, xy, costs, np.flatnonzero(usable))
