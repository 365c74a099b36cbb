"""How proposed trees, hedges, planting and barriers change what a walker sees and hears."""

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.geo import WGS84, Floats
from streetphys_core.places.scene import SIGHT_M, Scene, Screens, build_scene
from streetphys_core.places.sound import BACKGROUND_DB, EARSHOT_M, build_soundscape
from streetphys_core.places.surroundings import (
    LANE_M,
    Tile,
    bounds_around,
    covered,
    open_roads,
    positions,
    tiles,
)
from streetphys_core.places.trees import AGE_AT_PLANTING, tree_size
from streetphys_core.places.view import BATCH, Leafiness, Obstacles, cast_rays, view_shares
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Mask, metres

GROWN = tree_size(AGE_AT_PLANTING + 30)
"""A tree is drawn as it stands 30 years after planting, and at this size unless it states another."""
_HEADING_OVER_M = 5.0
_SIDESTEPS_M = np.arange(0, 30, 0.25)
_ELBOW_ROOM_M = 1.0
SAME_WAY = np.cos(np.radians(35))
_TRACK_M = 3.0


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


def changes_by_each(
    points: pd.DataFrame,
    extract: Extract | None,
    designs: Sequence[gpd.GeoDataFrame],
    reach_m: float = EARSHOT_M,
) -> list[pd.DataFrame]:
    """`exposure_changes` for several designs, one at a time, at the points within reach of each.

    Points that are no walk need a `heading`.
    """
    lat, lon = positions(points)
    placed = np.isfinite(lat)
    mapped = np.zeros(len(points), dtype=bool) if extract is None else covered(points, extract)
    unmapped, found = placed & ~mapped, np.zeros((len(designs), len(points), 3))
    reaches_m = [min(reach_m, EARSHOT_M if "barrier" in set(one["kind"]) else SIGHT_M) for one in designs]
    for rows, town in ((mapped, extract), (unmapped, _bare_street(points) if unmapped.any() else None)):
        for tile in tiles(lat, lon, rows=rows):
            nears = [
                tile.near(one, max(own_m, SIGHT_M)) for one, own_m in zip(designs, reaches_m, strict=True)
            ]
            reached = np.zeros((len(designs), len(tile.rows)), dtype=bool)
            for own, near, own_m in zip(reached, nears, reaches_m, strict=True):
                own[shapely.STRtree(near.geometry).query_nearest(shapely.points(tile.xy), own_m)[0]] = True
            if town is None or not (needed := reached.any(axis=0)).any():
                continue
            scene, today = build_scene(tile, town), np.zeros(len(tile.rows))
            today[needed] = _greenery(scene, scene.outdoors(tile.xy[needed]))
            for own, near, changes in zip(reached, nears, found, strict=True):
                if own.any():
                    part = replace(tile, rows=tile.rows[own], xy=tile.xy[own])
                    changes[part.rows] = _changes(
                        part, town, scene, today[own], near, _headings(points, part)
                    )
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
        for greenery, kept_off, sidestepped in found.transpose(0, 2, 1)
    ]


def above_background(walk: pd.DataFrame) -> Floats:
    """The share of each row's sound energy that is more than the city's background."""
    return np.asarray(np.nan_to_num(1 - to_energy(BACKGROUND_DB - walk["spl"])).clip(0))


def _changes(
    tile: Tile,
    extract: Extract,
    scene: Scene,
    today: Floats,
    features: gpd.GeoDataFrame,
    headings: np.ndarray,
) -> Floats:
    """At each point: the change in greenery, the share of sound kept off, and the sidestep in metres."""
    kind, shapes = features["kind"].to_numpy(), features.geometry.to_numpy()
    plants, trees = np.isin(kind, ["hedge", "planting"]), kind == "trees"
    plants &= shapely.dwithin(shapely.box(*tile.xy.min(axis=0), *tile.xy.max(axis=0)), shapes, SIGHT_M)
    beds = shapely.union_all(shapes[plants & (shapely.get_dimensions(shapes) == 2)])
    shapely.prepare(beds)
    obstacles = Obstacles(Screens.of(features[kind == "barrier"]), Screens.of(features[plants]), beds)
    planted = scene.with_trees(features[trees]) if trees.any() else scene
    sidestep = _to_pavement(tile, extract, obstacles.walls, headings)
    standpoints = scene.outdoors(tile.xy + np.column_stack([sidestep.real, sidestep.imag]))
    today, kept_off = _greenery(scene, standpoints) if sidestep.any() else today, np.zeros(len(today))
    if len(obstacles.walls.start):
        soundscape = build_soundscape(tile, extract)
        for start in range(0, len(standpoints), BATCH):
            rays = cast_rays(scene, xy := standpoints[start : start + BATCH])
            before, after = (
                np.sum([*soundscape.energies(xy, rays.wall_m, rays.wall_top_m, screens).values()], axis=0)
                for screens in (None, obstacles.walls)
            )
            kept_off[start : start + BATCH] = (before - after) / np.maximum(
                before - to_energy(BACKGROUND_DB), 1e-9
            )
    return np.column_stack([_greenery(planted, standpoints, obstacles) - today, kept_off, np.abs(sidestep)])


def _greenery(scene: Scene, xy: Floats, obstacles: Obstacles | None = None) -> Floats:
    batches, leafiness = np.split(xy, range(BATCH, len(xy), BATCH)), Leafiness.shipped()
    return np.concatenate(
        [view_shares(cast_rays(scene, one, obstacles), leafiness)["greenery"] for one in batches]
    )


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
    steps = np.zeros(len(tile.xy), dtype=complex)
    if not len(barriers.start):
        return steps
    ways = _ways_alongside(tile, extract, headings)
    sizes_m = ways[["left_m", "carriageway_m", "pavement_m"]].to_numpy()
    for point, beside in ways.groupby("point").indices.items():
        left_m, carriageway_m, pavement_m = sizes_m[beside].T
        if (np.abs(left_m) >= carriageway_m).all():
            continue
        sheltered = []
        for side in (1, -1):
            clear: Mask = (np.abs(side * _SIDESTEPS_M[:, None] - left_m) >= pavement_m).all(axis=1)
            off_m, outward = _SIDESTEPS_M[clear.argmax()], side * 1j * headings[point]
            _, away_m, _ = barriers.crossed(tile.xy[point], [np.angle(outward)])
            if (away_m < off_m).any():
                sheltered.append(outward * max(off_m, away_m[away_m < off_m].max() + _ELBOW_ROOM_M))
        steps[point] = min(sheltered, key=abs, default=0)
    return steps


def _ways_alongside(tile: Tile, extract: Extract, headings: np.ndarray) -> pd.DataFrame:
    """The roads and tracks that run beside each `point`: how far to its left, and their two half-widths."""
    reach_m = _SIDESTEPS_M[-1]
    roads, rails = open_roads(tile.near(extract.streets, reach_m)), tile.near(extract.rails, reach_m)
    roads = roads[roads["vehicles_h"] > 0]
    lines, track_m = (
        np.append(roads.geometry.to_numpy(), rails.geometry.to_numpy()),
        np.full(len(rails), _TRACK_M),
    )
    point, way, step, direction = tile.passing(lines, reach_m)
    offset = step / headings[point]
    same_way = np.abs(np.cos(np.angle(direction / headings[point]))) > SAME_WAY
    ways = {
        "point": point,
        "left_m": offset.imag,
        "carriageway_m": np.append(roads["lanes"] * LANE_M, track_m)[way] / 2,
        "pavement_m": np.append(roads["width_m"] / 2 - _ELBOW_ROOM_M, track_m)[way],
    }
    return pd.DataFrame(ways)[same_way & (np.abs(offset.real) <= 1 + 0.7 * np.abs(offset.imag))]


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
