"""How proposed trees, hedges, planting and barriers change what a walker sees and hears."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.geo import WGS84, Floats
from streetphys_core.places.scene import SIGHT_M, Scene, Screens, build_scene, keep_scenes
from streetphys_core.places.sound import BACKGROUND_DB, EARSHOT_M, build_soundscape
from streetphys_core.places.surroundings import (
    LANE_M,
    Indices,
    Tile,
    as_xy,
    bounds_around,
    covered,
    on_each,
    once_per_map,
    passing,
    positions,
    roads_of,
    tiles,
)
from streetphys_core.places.trees import AGE_AT_PLANTING, tree_size
from streetphys_core.places.view import BATCH, Added, Leafiness, cast_rays, view_shares
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import metres

GROWN = tree_size(AGE_AT_PLANTING + 30)
"""A tree is drawn as it stands 30 years after planting, and at this size unless it states another."""
_HEADING_OVER_M = 5.0
_SIDESTEPS_M = np.arange(0, 30, 0.25)
_ELBOW_ROOM_M = 1.0
SAME_WAY = np.cos(np.radians(35))
_TRACK_M = 3.0
_TOUCHING_M = 1e-6
"""A barrier that is drawn on the route itself stands on neither side of it."""
_HALF_WIDTHS = ("carriageway_m", "pavement_m")


def at_age(features: gpd.GeoDataFrame, years: float) -> gpd.GeoDataFrame:
    """With each tree on its way from a nursery's size to the drawn one, at the pace of a usual tree."""
    trees, sizes = features["kind"] == "trees", {}
    young, now = tree_size(AGE_AT_PLANTING), tree_size(AGE_AT_PLANTING + years)
    for name, young_m, now_m, grown_m in zip(GROWN._fields, young, now, GROWN, strict=True):
        first_m = features[name].clip(upper=young_m)
        grown = (now_m - young_m) / (grown_m - young_m)
        sizes[name] = features[name].mask(trees, first_m + grown * (features[name] - first_m))
    return features.assign(**sizes)


def exposure_changes(walk: pd.DataFrame, extract: Extract | None, features: gpd.GeoDataFrame) -> pd.DataFrame:
    """For each row of a filled walk, the estimate with the features in place minus the one without.

    `features` is in WGS 84, with `kind` (trees, hedge, planting or barrier), `height_m` and `crown_m`.
    Beside the changes of `greenery` and `spl`, `kept_off` is the share of the noise above the background
    that barriers stop, `sidestepped` marks the rows that were moved from the carriageway to a pavement
    behind one, and `unmapped` those where the street is assumed.
    """
    return changes_by_each(walk, extract, [features])[0]


def changes_by_age(
    walk: pd.DataFrame, extract: Extract | None, features: gpd.GeoDataFrame, ages: Sequence[float]
) -> dict[float, pd.DataFrame]:
    """`exposure_changes` at several years after planting, for little more than the work of one."""
    design = _Design.of([at_age(features, years) for years in ages])
    return dict(zip(ages, _estimated(walk, extract, [design], EARSHOT_M), strict=True))


def changes_by_each(
    points: pd.DataFrame,
    extract: Extract | None,
    designs: Sequence[gpd.GeoDataFrame],
    reach_m: float = EARSHOT_M,
) -> list[pd.DataFrame]:
    """`exposure_changes` for several designs, one at a time, at the points within reach of each.

    Points that are no walk need a `heading`.
    """
    return _estimated(points, extract, [_Design.of([one]) for one in designs], reach_m)


@dataclass(frozen=True, eq=False)
class _Design:
    features: gpd.GeoDataFrame
    kind: np.ndarray
    sizes_m: Floats
    """By age: the features' heights, then their crowns. Only trees change with age."""

    @classmethod
    def of(cls, aged: Sequence[gpd.GeoDataFrame]) -> "_Design":
        sizes_m = np.array([[one[name].to_numpy(float) for name in GROWN._fields] for one in aged])
        return cls(aged[0], aged[0]["kind"].to_numpy(str), sizes_m)


def _estimated(
    points: pd.DataFrame, extract: Extract | None, designs: Sequence[_Design], reach_m: float
) -> list[pd.DataFrame]:
    """A table for each design and each of its ages."""
    lat, lon = positions(points)
    mapped = np.zeros(len(points), dtype=bool) if extract is None else covered(points, extract)
    unmapped = np.isfinite(lat) & ~mapped
    found = [np.zeros((len(one.sizes_m), 3, len(points))) for one in designs]
    reaches_m = [min(reach_m, EARSHOT_M if "barrier" in one.kind else SIGHT_M) for one in designs]

    def estimate(town: Extract, tile: Tile) -> None:
        nears = [
            tile.near(one.features, max(own_m, SIGHT_M))
            for one, own_m in zip(designs, reaches_m, strict=True)
        ]
        reached = np.zeros((len(designs), len(tile.rows)), dtype=bool)
        for own, (_, shapes), own_m in zip(reached, nears, reaches_m, strict=True):
            own[shapely.STRtree(shapes).query_nearest(shapely.points(tile.xy), own_m)[0]] = True
        if not (needed := reached.any(axis=0)).any():
            return
        scene, today = build_scene(tile, town), np.zeros(len(tile.rows))
        today[needed] = _greenery(scene, scene.outdoors(tile.xy[needed]))
        for own, one, (near, shapes), changes in zip(reached, designs, nears, found, strict=True):
            if own.any():
                part = replace(tile, rows=tile.rows[own], xy=tile.xy[own])
                added = _added(part, scene, shapes, one.kind[near], one.sizes_m[..., near])
                changes[..., part.rows] = _changes(points, part, town, scene, today[own], added)

    if extract is not None:
        keep_scenes(extract)
        on_each(partial(estimate, extract), tiles(lat, lon, rows=mapped))
    if unmapped.any():
        on_each(partial(estimate, _bare_street(points)), tiles(lat, lon, rows=unmapped))
    # Today's level may be measured. A barrier takes its share of what lies above the city's background.
    return [
        pd.DataFrame(
            {
                "greenery": greenery,
                "spl": to_decibels(1 - kept_off * above_background(points)),
                "kept_off": kept_off,
                "sidestepped": sidestepped > 0,
                "unmapped": unmapped,
            },
            index=points.index,
        )
        for by_age in found
        for greenery, kept_off, sidestepped in by_age
    ]


def above_background(walk: pd.DataFrame) -> Floats:
    """The share of each row's sound energy that is more than the city's background."""
    return np.asarray(np.nan_to_num(1 - to_energy(BACKGROUND_DB - walk["spl"])).clip(0))


def _added(tile: Tile, scene: Scene, shapes: np.ndarray, kind: np.ndarray, sizes_m: Floats) -> Added:
    """Features in a tile's metres as the rays from its points meet them."""
    barriers, plants, trees = kind == "barrier", np.isin(kind, ["hedge", "planting"]), kind == "trees"
    walked = shapely.box(*tile.xy.min(axis=0), *tile.xy.max(axis=0))
    plants[plants] = shapely.dwithin(walked, shapes[plants], SIGHT_M)
    beds = shapely.union_all(shapes[plants & (shapely.get_dimensions(shapes) == 2)])
    shapely.prepare(beds)
    trunks, height_m = shapely.get_coordinates(shapes[trees]), sizes_m[0, 0]
    return Added(
        Screens.of(shapes[barriers], height_m[barriers]),
        Screens.of(shapes[plants], height_m[plants]),
        beds,
        [scene.crowns.with_trees(trunks, *aged) for aged in sizes_m[..., trees]],
    )


def _changes(
    points: pd.DataFrame, tile: Tile, extract: Extract, scene: Scene, today: Floats, added: Added
) -> Floats:
    """By age and at each point: the change in greenery, the share of sound kept off, and the sidestep."""
    walled, kept_off = len(added.walls.start) > 0, np.zeros(len(today))
    sidestep = _to_pavement(tile, extract, added.walls, _headings(points, tile)) if walled else 0 * kept_off
    standpoints = scene.outdoors(tile.xy + as_xy(sidestep))
    if walled:
        soundscape, leafiness = build_soundscape(tile, extract), Leafiness.shipped()
        for start in range(0, len(standpoints), BATCH):
            batch = slice(start, start + BATCH)
            rays = cast_rays(scene, xy := standpoints[batch])
            today[batch] = view_shares(rays, leafiness)["greenery"]
            before, after = (
                np.sum([*soundscape.energies(xy, rays.wall_m, rays.wall_top_m, screens).values()], axis=0)
                for screens in (None, added.walls)
            )
            kept_off[batch] = (before - after) / np.maximum(before - to_energy(BACKGROUND_DB), 1e-9)
    return np.array(
        [[now - today, kept_off, np.abs(sidestep)] for now in _greenery(scene, standpoints, added)]
    )


def _greenery(scene: Scene, xy: Floats, added: Added | None = None) -> Floats:
    batches, leafiness = np.split(xy, range(BATCH, len(xy), BATCH)), Leafiness.shipped()
    return np.hstack([view_shares(cast_rays(scene, one, added), leafiness)["greenery"] for one in batches])


def _headings(walk: pd.DataFrame, tile: Tile) -> np.ndarray:
    """The direction of travel at a tile's rows, as complex numbers of length 1."""
    if "heading" in walk and walk["heading"].dtype == complex:
        return np.asarray(walk["heading"].to_numpy()[tile.rows])
    lat, lon = positions(walk)
    along, placed = metres(walk), np.isfinite(lat)
    track = tile.plane.to_metres(lat[placed], lon[placed]) @ [1, 1j]
    behind, ahead = (np.interp(along[tile.rows] + s * _HEADING_OVER_M, along[placed], track) for s in (-1, 1))
    return np.asarray(np.exp(1j * np.angle(ahead - behind)))


def _to_pavement(tile: Tile, extract: Extract, barriers: Screens, headings: np.ndarray) -> np.ndarray:
    """The step, as a complex number, from a route along a carriageway to a pavement that a barrier shelters.

    Such a route does not say which pavement is walked. Everywhere else the step is 0.
    """
    point, left_m, carriageway_m, pavement_m = _ways_alongside(tile, extract, headings)
    on_road, count = np.unique(point[np.abs(left_m) < carriageway_m]), len(tile.xy)
    steps = np.zeros(count, dtype=complex)
    if not len(on_road):
        return steps
    for side in (1, -1):
        blocked = [
            np.bincount(point, np.abs(side * m - left_m) < pavement_m, count) > 0 for m in _SIDESTEPS_M
        ]
        off_m, outward = _SIDESTEPS_M[np.argmin(blocked, axis=0)[on_road]], side * 1j * headings[on_road]
        barrier_m = _last_crossed_m(barriers, tile.xy[on_road] @ [1, 1j], outward, off_m)
        step, other = outward * np.maximum(off_m, barrier_m + _ELBOW_ROOM_M), steps[on_road]
        nearer = (barrier_m > _TOUCHING_M) & ((other == 0) | (np.abs(step) < np.abs(other)))
        steps[on_road[nearer]] = step[nearer]
    return steps


def _last_crossed_m(screens: Screens, at: np.ndarray, toward: np.ndarray, length_m: Floats) -> Floats:
    """How far along each step of `length_m` the last screen is crossed; 0 if none is."""
    pieces, steps = (
        shapely.linestrings(as_xy(np.column_stack(ends)))
        for ends in ((screens.start, screens.end), (at, at + toward * length_m))
    )
    step, piece = shapely.STRtree(pieces).query(steps, "intersects")
    start, end = ((ends[piece] - at[step]) / toward[step] for ends in (screens.start, screens.end))
    across = start.imag != end.imag
    start, along, found = start[across], (end - start)[across], np.zeros(len(at))
    np.maximum.at(found, step[across], start.real - start.imag * along.real / along.imag)
    return found


def _ways_alongside(
    tile: Tile, extract: Extract, headings: np.ndarray
) -> tuple[Indices, Floats, Floats, Floats]:
    """Each point and road or track that runs beside it: how far to its left, and the two half-widths."""
    ways, reach_m = _ways(extract), _SIDESTEPS_M[-1]
    rows, lines = tile.near(ways, reach_m)
    point, way, step, direction = passing(tile.xy, lines, reach_m)
    offset = step / headings[point]
    same_way = np.abs(np.cos(np.angle(direction / headings[point]))) > SAME_WAY
    beside = same_way & (np.abs(offset.real) <= 1 + 0.7 * np.abs(offset.imag))
    carriageway_m, pavement_m = (ways[name].to_numpy()[rows[way[beside]]] for name in _HALF_WIDTHS)
    return point[beside], offset.imag[beside], carriageway_m, pavement_m


@once_per_map
def _ways(extract: Extract) -> gpd.GeoDataFrame:
    """Roads with traffic, and tracks, with the metres from their middle to the kerb and to a walker."""
    roads = roads_of(extract).query("vehicles_h > 0")
    roads = roads.assign(
        carriageway_m=roads["lanes"] * LANE_M / 2, pavement_m=roads["width_m"] / 2 - _ELBOW_ROOM_M
    )
    tracks = extract.rails.assign(carriageway_m=_TRACK_M / 2, pavement_m=_TRACK_M)
    return pd.concat([one[["geometry", *_HALF_WIDTHS]] for one in (roads, tracks)])


def _bare_street(walk: pd.DataFrame) -> Extract:
    """What stands in for a map: a two-lane road along the route, on paved ground with nothing on it."""

    def layer(*shapes: shapely.Geometry, **columns: object) -> gpd.GeoDataFrame:
        return gpd.GeoDataFrame(pd.DataFrame(columns, range(len(shapes))), geometry=list(shapes), crs=WGS84)

    lon_lat = np.column_stack(positions(walk)[::-1])
    line = shapely.LineString(lon_lat[np.isfinite(lon_lat[:, 0])]).simplify(1e-5)
    bounds = bounds_around(walk, 2 * SIGHT_M)
    tags = dict.fromkeys(("enclosed", "cutting", "oneway", "roundabout"), False) | {"name": ""}
    return Extract(
        buildings=layer(height_m=0.0, base_m=0.0),
        streets=layer(line, highway="secondary", lanes=2.0, speed_km_h=np.nan, motor=1.0, surface="", **tags),
        green=layer(kind="", order=0),
        water=layer(order=0),
        trees=layer(height_m=0.0, crown_m=0.0),
        rails=layer(kind=""),
        grounds=layer(shapely.box(*bounds), kind="paved", order=0),
        venues=layer(),
        walls=layer(height_m=0.0, kind=""),
        signals=layer(),
        bounds=bounds,
    )
