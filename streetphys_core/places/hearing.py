"""The paths from each piece of road to some points, kept so that a changed road is heard at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import block_diag, csr_array, vstack

from streetphys_core.geo import Floats
from streetphys_core.places.cnossos import road_power
from streetphys_core.places.exposure import look_around
from streetphys_core.places.scene import keep_scenes
from streetphys_core.places.sound import BACKGROUND_DB, HEARD, build_soundscape, sound_types, total_db
from streetphys_core.places.sources import sources_of
from streetphys_core.places.surroundings import Indices, Tile, covered, on_each, positions, tiles
from streetphys_core.readers.osm import Extract


@dataclass(frozen=True, eq=False)
class Hearing:
    pieces: pd.DataFrame
    """The pieces of road in earshot: `street`, `lat`, `lon`, `heading`, `length_m` and their traffic."""
    today: pd.DataFrame
    """The energy of each of HEARD at each point; NaN off the map."""
    rows: Indices
    paths: csr_array
    """From each source to each of `rows`."""
    members: csr_array
    """Which of `pieces` make up each source."""

    def energies(self, pieces: pd.DataFrame | None = None) -> pd.DataFrame:
        """`today`, with the traffic of a changed copy of `pieces`."""
        if pieces is None:
            return self.today
        change = (road_power(pieces) - road_power(self.pieces)) * self.pieces["length_m"].to_numpy()
        traffic = self.today["traffic"].to_numpy(copy=True)
        traffic[self.rows] += self.paths @ (self.members @ change)
        return self.today.assign(traffic=traffic.clip(0))


def sound_changes(today: pd.DataFrame, proposed: pd.DataFrame, points: pd.DataFrame) -> dict[str, Floats]:
    """What is added to the points' level and sound types when the energies go from `today` to `proposed`.

    Today's level may be measured. It is not taken below the city's background by the modelled change.
    """
    spl, greenery = (points[name].to_numpy(float) for name in ("spl", "greenery"))
    new_spl = np.maximum(spl + total_db(proposed) - total_db(today), np.minimum(spl, BACKGROUND_DB))
    before = sound_types(today, spl, greenery) | {"spl": spl}
    after = sound_types(proposed, new_spl, greenery) | {"spl": new_spl}
    return {name: np.nan_to_num(after[name] - before[name]) for name in before}


def listen(points: pd.DataFrame, extract: Extract) -> Hearing:
    """What is heard at each row's `lat` and `lon`, and by which paths."""
    keep_scenes(extract)
    roads, today = sources_of(extract).roads, np.full((len(points), len(HEARD)), np.nan)

    def trace(tile: Tile) -> tuple[Indices, csr_array, csr_array]:
        soundscape, rows, batches = build_soundscape(tile, extract), [], []
        for batch, xy, rays in look_around(tile, extract):
            batches.append(soundscape.paths(xy, rays.wall_m, rays.wall_top_m))
            today[batch] = np.column_stack([*soundscape.by_kind(xy, batches[-1]).values()])
            rows.append(batch)
        found = vstack(batches, format="csr")
        heard = np.flatnonzero(np.bincount(found.indices))
        return np.concatenate(rows), found[:, heard], soundscape.members(len(roads))[heard]

    silence = np.empty(0, np.intp), csr_array((0, 0)), csr_array((0, len(roads)))
    traced = on_each(trace, tiles(*positions(points), rows=covered(points, extract)))
    rows, paths, members = zip(silence, *traced, strict=True)
    joined = vstack(members, format="csr")
    in_earshot = np.unique(joined.indices)
    return Hearing(
        pieces=roads.iloc[in_earshot].reset_index(drop=True),
        today=pd.DataFrame(today, index=points.index, columns=list(HEARD)),
        rows=np.concatenate(rows),
        paths=block_diag(paths, format="csr"),
        members=joined[:, in_earshot],
    )
