"""Which roads of the map a user's traffic counts belong to.

Roads are looked at in short pieces, so that a count can end in the middle of one of the map's ways.
Positions and directions are complex numbers: metres east and north.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.corrections import Layer
from streetphys_core.places.surroundings import ROAD_CLASSES
from streetphys_core.readers.cells import listing
from streetphys_core.readers.osm import DEGREE_M, Extract

_PIECE_M = 20
_SNAP_M = 30
"""A counting point or line may lie this far from its road."""
_MINOR_M = 15
"""A slip road, a driveway or a road closed to cars must be this much nearer than a main road."""
_POINT_REACH_M = 500
_CARRIAGEWAYS_M = 45
"""One-way roads of one name that run side by side within this distance share its traffic."""
_ALONGSIDE = np.cos(np.radians(35))
_GIVEN = {"vehicles_h": "flow", "heavy_share": "heavy share", "speed_km_h": "speed"}
_SHORT_FORMS = {"st": "street", "rd": "road", "ave": "avenue", "av": "avenue", "blvd": "boulevard"}


def with_counts(extract: Extract, layers: Sequence[Layer]) -> Extract:
    """The map with the counted flow, heavy share and speed on its streets. A later layer wins."""
    for layer in layers:
        if layer.kind == "traffic":
            pieces = _counted_pieces(extract, layer.features)
            extract = replace(extract, streets=_with_pieces(extract.streets, pieces))
    return extract


def check_counts(layer: Layer, extract: Extract | None) -> str:
    """Say which of a layer's counts match a road of the map, and refuse the layer if none does."""
    if extract is None:
        raise InputError(f"{layer.name} has traffic counts, which need a map of the roads. Add a map.")
    pieces = _counted_pieces(extract, layer.features)
    counts = layer.features
    left = counts[~counts.index.isin(pieces["count"])]
    named = listing(left["street"].dropna().unique(), 8)
    if len(left) == len(counts):
        remedy = (
            f"Spell the names as the map does: {named}."
            if counts.geometry.isna().all()
            else f"They must lie within {_SNAP_M} m of one, and latitude and longitude must not be swapped."
        )
        raise InputError(f"No count in {layer.name} matches a road on this part of the map. {remedy}")
    matched = f"{len(counts) - len(left):,} of {len(counts):,}"
    given = ", ".join(label for column, label in _GIVEN.items() if counts[column].notna().any())
    words = f"{layer.name}: {matched} counts ({given}) match a road on this part of the map."
    return f"{words} Not matched: {named}." if named else words


def name_keys(names: pd.Series) -> pd.Series:
    """Names without their case, accents, spacing and punctuation, and with "Rd" or "Str." written out."""

    def key(name: str) -> str:
        letters = unicodedata.normalize("NFKD", name.casefold())
        *words, last = re.findall(r"\w+", re.sub("[\u0300-\u036f]", "", letters)) or [""]
        return re.sub("str$", "strasse", "".join([*words, _SHORT_FORMS.get(last, last)]))

    return names.map({name: key(name) for name in names.dropna().unique()}).astype("str")


def _cut(lines: np.ndarray, plane: LocalPlane) -> pd.DataFrame:
    """Each line's pieces in order: its number, their ends in degrees, and `at`, `heading` and `length_m`."""
    corners, line = shapely.get_coordinates(shapely.segmentize(lines, _PIECE_M / DEGREE_M), return_index=True)
    degrees, at = corners @ [1, 1j], plane.to_metres(*corners.T[::-1]) @ [1, 1j]
    first = np.flatnonzero((np.diff(line) == 0) & (np.abs(np.diff(at)) > 0))
    step = at[first + 1] - at[first]
    ends = {"line": line[first], "start": degrees[first], "end": degrees[first + 1]}
    return pd.DataFrame(ends).assign(at=at[first] + step / 2, heading=step / abs(step), length_m=abs(step))


def _pairs(these: pd.DataFrame, those: pd.DataFrame, reach_m: float) -> pd.DataFrame:
    """Rows of two tables within reach of each other, and where `that` lies as seen from `this`."""
    here, there = these["at"].to_numpy(), those["at"].to_numpy()
    tree = shapely.STRtree(shapely.points(there.real, there.imag))
    this, that = tree.query(shapely.points(here.real, here.imag), "dwithin", reach_m)
    facing = these["heading"].to_numpy()[this].conj()
    offset, turn = (there[that] - here[this]) * facing, those["heading"].to_numpy()[that] * facing
    return pd.DataFrame(
        {
            "this": these.index[this],
            "that": those.index[that],
            "beyond_m": (np.abs(offset.real) - these["length_m"].to_numpy()[this] / 2).clip(0),
            "aside_m": np.abs(offset.imag),
            "parallel": (turn == 0) | (np.abs(turn.real) > _ALONGSIDE),
            "same_road": these["road"].to_numpy()[this] == those["road"].to_numpy()[that],
        }
    ).eval("away_m = sqrt(beyond_m ** 2 + aside_m ** 2)", engine="python")


def _counted_pieces(extract: Extract, counts: gpd.GeoDataFrame) -> pd.DataFrame:
    """The pieces of the roads that have a count, each with its `count`'s row and its own flow."""
    west, south, east, north = extract.bounds
    plane = LocalPlane((south + north) / 2, (west + east) / 2)
    streets = extract.streets.reset_index(drop=True)
    highway, keys = streets["highway"], name_keys(streets["name"])
    closed = (highway == "pedestrian") | (streets["motor"] == 0)
    minor = highway.str.endswith("_link") | highway.isin(["service", "busway"]) | (streets["motor"] < 1)
    roads = pd.DataFrame({"road": keys.fillna(" " + highway), "rank": np.where(closed, 2, minor)})
    roads = roads.join(streets[["oneway", "roundabout"]])
    roads = roads[highway.str.removesuffix("_link").isin(list(ROAD_CLASSES))]
    counts = counts.assign(road=name_keys(counts["street"]))
    by_name = counts[counts.geometry.isna()].drop_duplicates("road", keep="last")
    if len(by_name) == len(counts):
        roads = roads[roads["road"].isin(by_name["road"])]
    pieces = _cut(streets.geometry.to_numpy()[roads.index], plane)
    pieces = pieces.assign(way=roads.index[pieces["line"]]).join(roads, on="way")

    main = pieces[pieces["rank"] == pieces.groupby("road")["rank"].transform("min")]
    named = main["road"].map(pd.Series(by_name.index, by_name["road"])).dropna()
    stations = _stations(counts, pieces, plane)
    pieces["count"] = _nearest_counts(pieces, stations).combine_first(named)
    pieces = pieces[pieces["way"].isin(pieces["way"][pieces["count"].notna()])]

    own = counts.reindex(pieces["count"]).set_axis(pieces.index)
    one_way = own["one_way"].eq(True) | pieces["count"].isin(_one_for_each_carriageway(stations))
    share = np.where(one_way, np.where(pieces["oneway"], 1, 2), 1 / _carriageways(pieces))
    return pieces.assign(vehicles_h=own["vehicles_h"] * share, **own[["heavy_share", "speed_km_h"]])


def _stations(counts: gpd.GeoDataFrame, pieces: pd.DataFrame, plane: LocalPlane) -> pd.DataFrame:
    """Each counting point, and each piece of a counted line, with the road that it fits best."""
    shapes = counts.geometry.dropna().explode()
    points, lines = shapes[shapes.geom_type == "Point"], shapes[shapes.geom_type != "Point"]
    along = _cut(lines.to_numpy(), plane)
    at = plane.to_metres(points.y, points.x) @ [1, 1j]
    spots = pd.DataFrame({"at": at, "heading": 0j, "length_m": 0.0, "count": points.index})
    stations = pd.concat([spots, along.assign(count=lines.index[along["line"]])[list(spots)]])
    stations = stations[np.isfinite(stations["at"])].join(counts["road"], on="count").reset_index(drop=True)
    near = _pairs(pieces, stations, _SNAP_M + _PIECE_M).query(f"parallel and away_m <= {_SNAP_M}")
    misfit = near["away_m"] + _MINOR_M * near["this"].map(pieces["rank"]) - _SNAP_M * near["same_road"]
    best = near.loc[misfit.groupby(near["that"]).idxmin()]
    on = pieces.loc[best["this"], ["road", "rank", "way", "oneway", "heading"]].set_axis(best["that"])
    return stations.loc[on.index].assign(**on)


def _nearest_counts(pieces: pd.DataFrame, stations: pd.DataFrame) -> pd.Series:
    """A line's count holds beside the line, and a point's along its street as far as the next one's."""
    found = []
    for road, on_road in pieces[pieces["road"].isin(stations["road"])].groupby("road"):
        own = stations[stations["road"] == road]
        points = own["length_m"] == 0
        near = _pairs(on_road, own, _POINT_REACH_M if points.any() else _CARRIAGEWAYS_M + _PIECE_M)
        piece, station = on_road.loc[near["this"]], own.loc[near["that"]]
        beside = near["parallel"] & (near["aside_m"] <= _CARRIAGEWAYS_M)
        beside &= near["beyond_m"] <= station["length_m"].to_numpy() / 2
        # Roads with no name are told apart only by their class, so a point there keeps to its own way.
        same_way = piece["way"].to_numpy() == station["way"].to_numpy()
        reached = points[near["that"]].to_numpy() & (same_way | (not str(road).startswith(" ")))
        fits = (beside | reached) & (piece["rank"].to_numpy() <= station["rank"].to_numpy())
        found.append(near.assign(count=station["count"].to_numpy())[fits])
    if not found:
        return pd.Series(dtype=float)
    return pd.concat(found).sort_values("away_m").groupby("this")["count"].first()


def _one_for_each_carriageway(stations: pd.DataFrame) -> pd.Index:
    """The counts that mostly have another abreast of them on the road's other carriageway."""
    one_way = stations[stations["oneway"]]
    near = _pairs(one_way, one_way, _CARRIAGEWAYS_M).query("same_road and parallel and aside_m > 3")
    this, that = (stations.loc[near[side], ["count", "way"]].to_numpy() for side in ("this", "that"))
    twinned = stations.index.isin(near["this"][(this != that).all(axis=1)])
    mostly = pd.Series(twinned, stations["count"]).groupby(level=0).mean() > 0.5
    return mostly.index[mostly]


def _carriageways(pieces: pd.DataFrame) -> Floats:
    """2 on a roundabout or where a one-way road has another of its name beside it, and otherwise 1."""
    one_way = pieces[pieces["oneway"] & pieces["count"].notna()]
    near = _pairs(one_way, one_way, _CARRIAGEWAYS_M + _PIECE_M)
    abreast = near.query(f"same_road and parallel and beyond_m < 2 and 3 < aside_m <= {_CARRIAGEWAYS_M}")
    return np.where(pieces.index.isin(abreast["that"]) | pieces["roundabout"], 2.0, 1.0)


def _with_pieces(streets: gpd.GeoDataFrame, pieces: pd.DataFrame) -> gpd.GeoDataFrame:
    """The streets with their pieces' values. A way is cut where those change."""
    columns = list(_GIVEN)
    streets = streets.reset_index(drop=True).assign(
        **{name: np.nan for name in columns if name not in streets}
    )
    if pieces.empty:
        return streets
    values = pieces[["way", *columns]].fillna(-1)
    starts = (values != values.shift()).any(axis=1).to_numpy()
    firsts, run = pieces[starts], np.cumsum(starts) - 1
    corners = np.insert(pieces["end"].to_numpy(), np.flatnonzero(starts), firsts["start"].to_numpy())
    runs = np.insert(run, np.flatnonzero(starts), run[starts])
    lines = shapely.linestrings(corners.real, corners.imag, indices=runs)
    parts = streets.loc[firsts["way"]].reset_index(drop=True)
    whole = ~firsts["way"].duplicated(keep=False).to_numpy()
    parts = parts.set_geometry(np.where(whole, parts.geometry.to_numpy(), lines), crs=streets.crs)
    parts[columns] = firsts[columns].reset_index(drop=True).fillna(parts[columns])
    return pd.concat([streets.drop(index=firsts["way"]), parts], ignore_index=True)
