"""What a walker would see and hear at any point, estimated from the map."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.places.corrections import Layer
from streetphys_core.places.scene import build_scene
from streetphys_core.places.sound import build_soundscape, sound_types, total_db
from streetphys_core.places.surroundings import Indices, Tile, covered, positions, tiles
from streetphys_core.places.view import Leafiness, Rays, cast_rays, view_shares
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import INPUTS

_BATCH = 64


def estimate_exposure(
    points: pd.DataFrame, extract: Extract, *, layers: Sequence[Layer] = ()
) -> pd.DataFrame:
    """The nine inputs at each row's `lat` and `lon`; NaN where there is no position or no map.

    The view is all around, so neither the order of the rows nor the direction of travel matters.
    """
    leafiness = Leafiness.shipped()
    values = np.full((len(points), len(INPUTS)), np.nan)
    for tile in tiles(*positions(points), rows=covered(points, extract)):
        soundscape = build_soundscape(tile, extract)
        for rows, xy, rays in look_around(tile, extract):
            shares, energies = view_shares(rays, leafiness), soundscape.levels(xy, rays.wall_m)
            spl = total_db(energies)
            found = {**shares, "spl": spl, **sound_types(energies, spl, shares["greenery"])}
            values[rows] = np.column_stack([found[name] for name in INPUTS])
    return pd.DataFrame(values, index=points.index, columns=list(INPUTS))


def look_around(tile: Tile, extract: Extract) -> Iterator[tuple[Indices, Floats, Rays]]:
    """The rows, standpoints and rays of a tile's points, a few at a time to bound the memory."""
    scene = build_scene(tile, extract)
    standpoints = scene.outdoors(tile.xy)
    for start in range(0, len(standpoints), _BATCH):
        batch = slice(start, start + _BATCH)
        yield tile.rows[batch], standpoints[batch], cast_rays(scene, standpoints[batch])
