"""What makes sound on a map, in short pieces: roads, tracks, people and building sites."""

from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from streetphys_core.geo import Floats
from streetphys_core.places.cnossos import JUNCTION_REACH_M, road_power
from streetphys_core.places.scene import Outlines, spread
from streetphys_core.places.surroundings import ROAD_CLASSES, on_globe, once_per_map, roads_of
from streetphys_core.quantities import to_energy
from streetphys_core.readers.osm import DEGREE_M, Extract

EMITTED = ("traffic", "talk", "construction")

_TRAFFIC, _TALK, _CONSTRUCTION = range(len(EMITTED))
_PIECE_M = 10.0
_AT_JUNCTION_M = 25.0
"""A street that comes this near to traffic lights meets them, since many are mapped at their stop lines."""
_CENTRE_STREETS_M_PER_M2 = 0.02
_CENTRE_BUILT_M3_PER_M2 = 4.0
_NEIGHBOURHOOD_M = 120
_TOWN_CELL_M = 80
_LOCAL_STREETS = ("unclassified", "residential", "living_street")
_BUSIER_IN_CENTRE = 3.0
"""A local street has this many times its class's traffic in a centre, and as many times less in a suburb."""

# Assumed sound power: in dB(A) for each metre of line, or for one venue.
_RAIL_DB = {"tram": 73.0, "train": 77.0}
_PEDESTRIAN_STREET_DB = 66.0
_SITE_EDGE_DB = 74.0
_VENUE_DB = 77.0


@dataclass(frozen=True, eq=False)
class Town:
    """How built-up the ground is, by its streets or by its buildings, since a map may lack either."""

    cells: KDTree
    worth_m2: Floats
    """For each cell, the m² of town centre that its streets, then its buildings, are worth."""

    @classmethod
    def of(cls, ways: gpd.GeoDataFrame, buildings: gpd.GeoDataFrame) -> Self:
        streets = _cut(ways.geometry[ways["highway"].isin(ROAD_CLASSES.keys() - {"service", "pedestrian"})])
        # A building's volume is spread along its outline, since some are longer than a neighbourhood.
        fronts = _cut(buildings.geometry.exterior, _TOWN_CELL_M)
        area_m2 = shapely.area(buildings.geometry.to_numpy())[fronts["line"]] * DEGREE_M**2
        height_m = (buildings["height_m"] - buildings["base_m"]).to_numpy(float)[fronts["line"]]
        shared_by = np.bincount(fronts["line"])[fronts["line"]]
        volume_m3 = area_m2 * np.cos(np.radians(fronts["lat"])) * height_m.clip(0, 30) / shared_by
        lat, lon = (np.append(streets[axis], fronts[axis]) for axis in ("lat", "lon"))
        worth_m2 = np.zeros((len(lat), 2))
        worth_m2[: len(streets), 0] = streets["length_m"] / _CENTRE_STREETS_M_PER_M2
        worth_m2[len(streets) :, 1] = volume_m3 / _CENTRE_BUILT_M3_PER_M2
        cells = np.rint(on_globe(lat, lon) / _TOWN_CELL_M) * _TOWN_CELL_M
        sums = pd.DataFrame(worth_m2).groupby(list(cells.T)).sum()
        return cls(KDTree(sums.index.to_frame().to_numpy()), sums.to_numpy())

    def centrality(self, lat: Floats, lon: Floats) -> Floats:
        """From 0 where the neighbourhood is half as dense as a centre, or less, to 1 in a centre."""
        near = KDTree(on_globe(lat, lon)).sparse_distance_matrix(
            self.cells, 2.5 * _NEIGHBOURHOOD_M, output_type="ndarray"
        )
        weight = np.exp(-0.5 * (near["v"] / _NEIGHBOURHOOD_M) ** 2) / (2 * np.pi * _NEIGHBOURHOOD_M**2)
        dense = [np.bincount(near["i"], weight * worth[near["j"]], len(lat)) for worth in self.worth_m2.T]
        return np.asarray(np.interp(np.max(dense, axis=0), [0.5, 1], [0, 1]))


@dataclass(frozen=True, eq=False)
class Sources:
    """All that sounds on a map. The first rows of `pieces` are those of `roads`."""

    roads: pd.DataFrame
    """Pieces of road, with what `road_power` reads."""
    pieces: dict[str, np.ndarray]
    """`lat`, `lon`, `heading`, `power` in pW, `kind` (an index of EMITTED), `nearest_m` and `cutting`."""
    walls: Outlines
    town: Town


@once_per_map
def sources_of(extract: Extract) -> Sources:
    ways = roads_of(extract).copy()
    town = Town.of(ways, extract.buildings)
    counted = extract.streets.reindex(index=ways.index, columns=["vehicles_h"])["vehicles_h"].notna()
    local = ways["highway"].isin(_LOCAL_STREETS) & ~counted
    lon, lat = shapely.get_coordinates(shapely.centroid(ways.geometry[local].to_numpy())).T
    ways["vehicles_h"] = ways["vehicles_h"].astype(float)
    ways.loc[local, "vehicles_h"] *= _BUSIER_IN_CENTRE ** (2 * town.centrality(lat, lon) - 1)
    roads = _road_pieces(ways[ways["vehicles_h"] > 0], extract.signals)
    sites = extract.grounds[extract.grounds["kind"] == "construction"].exterior
    venues = shapely.get_coordinates(extract.venues.geometry)
    parts = [
        # A walker is on the pavement, even where the route was drawn along the middle of the road.
        roads.assign(
            kind=_TRAFFIC, power=road_power(roads) * roads["length_m"], nearest_m=roads["width_m"] / 2
        ),
        _along(extract.rails.geometry, _TRAFFIC, extract.rails["kind"].map(_RAIL_DB)),
        _along(ways.geometry[ways["highway"] == "pedestrian"], _TALK, _PEDESTRIAN_STREET_DB),
        _along(sites, _CONSTRUCTION, _SITE_EDGE_DB),
        pd.DataFrame(venues, columns=["lon", "lat"]).assign(kind=_TALK, power=to_energy(_VENUE_DB)),
    ]
    usual = {"lat": 0.0, "lon": 0.0, "heading": 1, "power": 0, "kind": 0, "nearest_m": 6.0, "cutting": False}
    pieces = {
        name: np.concatenate([part.get(name, np.full(len(part), value)) for part in parts])
        for name, value in usual.items()
    }
    walls = extract.walls[(extract.walls["kind"] == "wall") & (extract.walls["height_m"] > 1)]
    return Sources(roads, pieces, Outlines(walls), town)


def _cut(lines: gpd.GeoSeries, piece_m: float = _PIECE_M) -> pd.DataFrame:
    """WGS 84 lines in short, even pieces: the `line`'s place, `lat`, `lon`, `heading` and `length_m`."""
    lon_lat, line = shapely.get_coordinates(lines.to_numpy(), return_index=True)
    steps = np.diff(lon_lat, axis=0, prepend=lon_lat[:1]) * DEGREE_M
    steps = steps[:, 0] * np.cos(np.radians(lon_lat[:, 1])) + 1j * steps[:, 1]
    step_m = np.abs(steps) * (np.diff(line, prepend=-1) == 0)
    lengths = np.bincount(line, step_m, len(lines))
    counts = np.ceil(lengths / piece_m).astype(int)
    owner, place = spread(np.zeros_like(counts), counts)
    length_m = lengths[owner] / counts[owner]
    along_m, corners_m = (lengths.cumsum() - lengths)[owner] + (place + 0.5) * length_m, step_m.cumsum()
    ahead = np.searchsorted(corners_m, along_m)
    short = ((corners_m[ahead] - along_m) / step_m[ahead])[:, None]
    lon, lat = (lon_lat[ahead] * (1 - short) + lon_lat[ahead - 1] * short).T
    heading = steps[ahead] / step_m[ahead]
    return pd.DataFrame({"line": owner, "lat": lat, "lon": lon, "heading": heading, "length_m": length_m})


def _along(lines: gpd.GeoSeries, kind: int, per_metre_db: ArrayLike) -> pd.DataFrame:
    pieces = _cut(lines)
    per_metre = np.broadcast_to(to_energy(per_metre_db), len(lines))[pieces["line"]]
    return pieces.assign(kind=kind, power=per_metre * pieces["length_m"])


def _road_pieces(roads: gpd.GeoDataFrame, signals: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each piece with its road's columns, and the metres to its street's nearest lights and roundabout."""
    pieces = _cut(roads.geometry)
    line = pieces.pop("line").to_numpy()
    wanted = ["highway", "lanes", "width_m", "vehicles_h", "heavy_share", "speed_km_h", "paving", "cutting"]
    pieces = pieces.join(roads[wanted].iloc[line].reset_index(names="street"))
    places = on_globe(pieces["lat"].to_numpy(), pieces["lon"].to_numpy())
    junctions = {
        "signals_m": on_globe(*shapely.get_coordinates(signals.geometry).T[::-1]),
        "roundabout_m": places[roads["roundabout"].to_numpy(bool)[line]],
    }
    # A motorway passes over or under the junctions beside it.
    flowing = pieces["highway"].eq("motorway").to_numpy()
    # A junction slows only the streets that meet it. A fourth axis puts each street out of the others' reach.
    street, _ = pd.factorize(roads["name"].astype("str").fillna(roads["highway"]))
    apart_m = 2.0 * JUNCTION_REACH_M * street[line, None]
    on_streets, tree = np.hstack([places, apart_m]), KDTree(places)
    for name, spots in junctions.items():
        met = tree.sparse_distance_matrix(KDTree(spots), _AT_JUNCTION_M, output_type="ndarray")
        stops = np.unique(np.hstack([spots[met["j"]], apart_m[met["i"]]]), axis=0)
        away_m, _ = KDTree(stops).query(on_streets, distance_upper_bound=JUNCTION_REACH_M)
        pieces[name] = np.where(flowing, np.inf, away_m)
    return pieces
