"""What a walker would see and hear at any point, estimated from the map."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.places.corrections import (
    Layer,
    readings_near,
    with_inventories,
    with_noise_maps,
    with_readings,
)
from streetphys_core.places.scene import build_scene
from streetphys_core.places.sound import HEARD, build_soundscape, sound_types, total_db
from streetphys_core.places.surroundings import Indices, Progress, Tile, covered, on_each, positions, tiles
from streetphys_core.places.view import BATCH, Leafiness, Rays, cast_rays, view_shares
from streetphys_core.quantities import INPUTS, SHARES
from streetphys_core.readers.osm import Extract

_STRIP_M = 125


def estimate_exposure(
    points: pd.DataFrame, extract: Extract, *, layers: Sequence[Layer] = (), progress: Progress | None = None
) -> pd.DataFrame:
    """The nine inputs at each row's `lat` and `lon`; NaN where there is no position or no map.

    The view is all around, so neither the order of the rows nor the direction of travel matters.
    """
    extract = with_inventories(extract, layers)
    found = _from_map(points, extract, progress)
    spl = with_noise_maps(points, found["spl"].to_numpy(), layers)
    if len(spots := readings_near(points, layers)):
        at_spots = with_noise_maps(spots, _from_map(spots, extract)["spl"].to_numpy(), layers)
        spl = with_readings(points, spl, spots, at_spots)
    types = sound_types(found[list(HEARD)], spl, found["greenery"].to_numpy())
    return found.assign(spl=spl, **types)[list(INPUTS)]


def estimate_shares(
    points: pd.DataFrame, extract: Extract, *, progress: Progress | None = None
) -> pd.DataFrame:
    """The four shares alone, without the cost of the sound."""
    leafiness, values = Leafiness.shipped(), np.full((len(points), len(SHARES)), np.nan)

    def estimate(tile: Tile) -> None:
        for rows, _, rays in look_around(tile, extract):
            shares = view_shares(rays, leafiness)
            values[rows] = np.column_stack([shares[name] for name in SHARES])

    on_each(estimate, tiles(*positions(points), rows=covered(points, extract)), progress)
    return pd.DataFrame(values, index=points.index, columns=list(SHARES))


def look_around(tile: Tile, extract: Extract) -> Iterator[tuple[Indices, Floats, Rays]]:
    """The rows, standpoints and rays of a tile's points, a few at a time to bound the memory."""
    scene = build_scene(tile, extract)
    standpoints = scene.outdoors(tile.xy)
    # Neighbours go together, since they have the same few walls around them.
    order = np.lexsort((standpoints[:, 0], standpoints[:, 1] // _STRIP_M))
    for start in range(0, len(order), BATCH):
        batch = order[start : start + BATCH]
        yield tile.rows[batch], standpoints[batch], cast_rays(scene, standpoints[batch])


def _from_map(points: pd.DataFrame, extract: Extract, progress: Progress | None = None) -> pd.DataFrame:
    """The shares, the sound level, and the energy of each emitted sound type."""
    leafiness, columns = Leafiness.shipped(), [*SHARES, *HEARD]
    values = np.full((len(points), len(columns)), np.nan)

    def estimate(tile: Tile) -> None:
        soundscape = build_soundscape(tile, extract)
        for rows, xy, rays in look_around(tile, extract):
            batch = view_shares(rays, leafiness) | soundscape.energies(xy, rays.wall_m, rays.wall_top_m)
            values[rows] = np.column_stack([batch[name] for name in columns])

    on_each(estimate, tiles(*positions(points), rows=covered(points, extract)), progress)
    found = pd.DataFrame(values, index=points.index, columns=columns)
    return found.assign(spl=total_db(found[list(HEARD)]))
