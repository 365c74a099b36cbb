"""Daytime sound level and sound types from the roads, tracks, people and building sites on the map.

Sources are cut into short pieces. A listener hears the near ones singly and the far ones in groups. On the
way, sound spreads over the ground, bends over whatever stands between, and gains from the walls around the
listener. An energy of 1 is 0 dB(A), and a position in a tile is a complex number: metres east and north.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from streetphys_core.geo import Floats
from streetphys_core.places.scene import Grid, Screens, spread
from streetphys_core.places.sources import EMITTED, sources_of
from streetphys_core.places.surroundings import Indices, Tile, as_xy, within
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.readers.osm import Extract, widened

HEARD = (*EMITTED, "background")
BACKGROUND_DB = 45.0
"""The least that is heard anywhere by day."""
_CENTRE_DB = 55.0
"""The hum of a town's centre: distant traffic, fans, deliveries and people."""
ERROR_DB = 3.0
"""The mean absolute error of an estimated level, rounded up from benchmarks/street_sound.py."""
EARSHOT_M = 300

_CELL_M = 40
"""Pieces in a listener's own cell and the eight around it are heard singly, and the rest cell by cell."""
_CELLS_OUT = 9
"""Cells reach this far from a tile's centre, to take in a listener who stepped out of a building."""
_KNOTS_OUT = 4
_FAINTEST_DB = 22.0
"""A far group that could give no more than this is left out."""
_SOURCE_M = 0.5
_EAR_M = 1.5
_WAVELENGTH_M = 343 / 500
"""One frequency stands in for the A-weighted spectrum of traffic."""
_AIR_DB_PER_M = 0.005
_MOST_SCREENED_DB = 20.0
_CUTTING_M = 5.0
_MOST_IN_CUTTING_DB = 8.0
"""The far side of a cutting throws sound back over the near one."""
_GARDEN_WALL_M = 2.5
_GARDEN_WALL_REACH_M = 30
"""A standing wall that is lower than _GARDEN_WALL_M shelters only listeners this near."""


@dataclass(frozen=True, eq=False)
class Soundscape:
    """What can be heard around a tile's points. Its sources are single pieces, then groups of them."""

    pieces: Indices
    """Which of the map's pieces are its single sources."""
    group: Indices
    """The group that each of them is in."""
    cells: Grid
    """Each group's cell, east and north."""
    carries: Floats
    """How many cells far each group is heard."""
    at: np.ndarray
    heading: np.ndarray
    nearest_m: Grid
    cutting: np.ndarray
    power: Floats
    """In pW, with a column for each of EMITTED."""
    walls: Screens
    background_db: Floats
    """On a coarse lattice over the cells."""

    def members(self, count: int) -> csr_array:
        """Which of the map's first `count` pieces make up each source."""
        single = np.flatnonzero(self.pieces < count)
        sources = np.append(single, len(self.pieces) + self.group[single])
        return csr_array(
            (np.ones(len(sources)), (sources, np.tile(self.pieces[single], 2))), (len(self.at), count)
        )

    def energies(
        self, xy: Floats, wall_m: Grid, wall_top_m: Grid, barriers: Screens | None = None
    ) -> dict[str, Floats]:
        """The energy of each of HEARD at each listener. The arguments are those of `paths`."""
        return self.by_kind(xy, self.paths(xy, wall_m, wall_top_m, barriers))

    def by_kind(self, xy: Floats, paths: csr_array) -> dict[str, Floats]:
        knots = (xy.T / (_CELLS_OUT * _CELL_M) + 1) * _KNOTS_OUT
        east, north = (1 - np.abs(knots[..., None] - np.arange(len(self.background_db)))).clip(0)
        background_db = (east @ self.background_db * north).sum(axis=1)
        return dict(zip(HEARD, [*(paths @ self.power).T, to_energy(background_db)], strict=True))

    def paths(self, xy: Floats, wall_m: Grid, wall_top_m: Grid, barriers: Screens | None = None) -> csr_array:
        """The energy at each listener from 1 pW at each source.

        `wall_m` and `wall_top_m` are the distance and height of the first building on each bearing.
        """
        ears = (xy @ [1, 1j]).astype(np.complex64)
        audible = self._audible(xy)
        starts, source = audible.indptr, audible.indices.astype(np.intp)
        counts = np.diff(starts)
        ear = np.repeat(np.arange(len(ears)), counts)
        toward = self.at[source] - np.repeat(ears, counts)
        on_road = toward * self.heading[source].conj()
        beside_m, nearest_m = np.abs(on_road.imag), self.nearest_m[source]
        squared = on_road.real**2 + np.maximum(beside_m, nearest_m) ** 2
        away_m, turns = np.sqrt(on_road.real**2 + beside_m**2) + np.float32(0.01), np.angle(toward)

        bearings = wall_m.shape[1]
        ray = ear * bearings + np.rint(turns * np.float32(bearings / (2 * np.pi))).astype(np.intp) % bearings
        edge_m = wall_m.ravel()[ray]
        hidden = np.flatnonzero(away_m > edge_m + nearest_m)
        passed = np.ones_like(away_m)
        passed[hidden] = over_edge(away_m[hidden], edge_m[hidden], wall_top_m.ravel()[ray[hidden]])
        sunk = np.flatnonzero(self.cutting[source] & (beside_m > nearest_m + _CUTTING_M))
        rim_m = away_m[sunk] * (1 - (nearest_m[sunk] + _CUTTING_M) / beside_m[sunk])
        over_rim = over_edge(away_m[sunk], rim_m, np.zeros_like(rim_m), source_m=_SOURCE_M - _CUTTING_M)
        passed[sunk] = np.minimum(passed[sunk], np.maximum(over_rim, to_energy(-_MOST_IN_CUTTING_DB)))
        # Sound that already comes over one edge is not hindered a second time.
        for screens, low_reach_m in ((self.walls, _GARDEN_WALL_REACH_M), (barriers, EARSHOT_M)):
            if screens is not None and len(screens.start):
                path, near_m, top_m = _crossings(screens, low_reach_m, ears, ear, turns, away_m)
                np.minimum.at(passed, path, over_edge(away_m[path], near_m, top_m))

        # Façades that stand as high as they are far, all around, double the energy.
        reflected = 1 + np.minimum(wall_top_m / wall_m, 1).mean(axis=1)
        gain = _spread(squared) * passed * np.repeat(reflected, counts)
        return csr_array((gain, source, starts), shape=(len(ears), len(self.at)))

    def _audible(self, xy: Floats) -> csr_array:
        """Which sources are heard from each position."""
        cells, cell = np.unique(np.floor(xy / _CELL_M) @ [1, 1j], return_inverse=True)
        east, north = as_xy(cells).astype(np.float32).T[..., None] - self.cells[:, None]
        squared = east**2 + north**2
        near = squared <= 2
        heard = np.hstack([near.take(self.group, axis=1), ~near & (squared <= self.carries**2)])
        starts = np.append(0, np.count_nonzero(heard, axis=1).cumsum())
        sources = np.flatnonzero(heard) % len(self.at)
        return csr_array((np.ones(len(sources), bool), sources, starts), heard.shape)[cell]


def build_soundscape(tile: Tile, extract: Extract) -> Soundscape:
    sources = sources_of(extract)
    centre = (tile.plane.lon, tile.plane.lat)
    box = widened((*centre, *centre), _CELLS_OUT * _CELL_M + EARSHOT_M)
    rows = np.flatnonzero(within(box, sources.pieces["lat"], sources.pieces["lon"]))
    pieces = {name: column[rows] for name, column in sources.pieces.items()}
    at, power = tile.plane.to_metres(pieces["lat"], pieces["lon"]) @ [1, 1j], pieces["power"]

    # A group is one kind of sound in one cell. It sounds from the piece that is nearest to its middle.
    east, north = np.floor([at.real / _CELL_M, at.imag / _CELL_M])
    group, _ = pd.factorize((east * 1000 + north) * 10 + 2 * pieces["kind"] + pieces["cutting"])
    in_group = csr_array(
        (np.ones(len(at)), (group, np.arange(len(at)))), (group.max(initial=-1) + 1, len(at))
    )
    group_power = in_group @ power
    off_m = np.abs(at - ((in_group @ (at * power)) / group_power)[group])
    lead = np.lexsort((off_m**2 / power, group))[in_group.indptr[:-1]]

    carries_m = np.sqrt(group_power / (2 * np.pi * to_energy(_FAINTEST_DB))).clip(max=EARSHOT_M)
    each = np.append(np.arange(len(at)), lead)
    knots_m = np.linspace(-1, 1, 2 * _KNOTS_OUT + 1) * _CELLS_OUT * _CELL_M
    knots = np.stack(np.meshgrid(knots_m, knots_m, indexing="ij"), axis=-1).reshape(-1, 2)
    centrality = sources.town.centrality(*tile.plane.to_degrees(knots))
    return Soundscape(
        pieces=rows,
        group=group,
        cells=np.array([east[lead], north[lead]], np.float32),
        carries=carries_m / _CELL_M,
        at=at[each].astype(np.complex64),
        heading=pieces["heading"][each].astype(np.complex64),
        nearest_m=pieces["nearest_m"][each].astype(np.float32),
        cutting=pieces["cutting"][each].astype(bool),
        power=np.append(power, group_power)[:, None] * np.eye(len(EMITTED))[pieces["kind"][each]],
        walls=sources.walls.near(tile, EARSHOT_M),
        background_db=BACKGROUND_DB + (_CENTRE_DB - BACKGROUND_DB) * centrality.reshape(len(knots_m), -1),
    )


def _spread(squared_m: Grid) -> Grid:
    """Spreading over hard ground, less what the air and softer ground take (ISO 9613-2, equation 10)."""
    away_m = np.sqrt(squared_m)
    ground_db = np.maximum(4.8 - (_SOURCE_M + _EAR_M) / away_m * (17 + 300 / away_m), 0)
    loss_db = ground_db + _AIR_DB_PER_M * away_m
    return np.asarray(np.exp(loss_db * np.float32(-np.log(10) / 10)) / (np.float32(2 * np.pi) * squared_m))


def over_edge(away_m: Grid, edge_m: Grid, top_m: Grid, *, source_m: float = _SOURCE_M) -> Grid:
    """The share of the energy from a source `away_m` off that passes an edge `edge_m` off and `top_m` high.

    This is CNOSSOS-EU's pure diffraction. An edge that does not break the line of sight takes nothing.
    """
    over_m = np.sqrt(edge_m**2 + (top_m - _EAR_M) ** 2) + np.sqrt(
        (away_m - edge_m) ** 2 + (top_m - source_m) ** 2
    )
    detour_m = over_m - np.sqrt(away_m**2 + (_EAR_M - source_m) ** 2)
    passed = np.maximum(1 / (3 + 40 / _WAVELENGTH_M * detour_m), 10 ** (-_MOST_SCREENED_DB / 10))
    return np.where((top_m - _EAR_M) * away_m > (source_m - _EAR_M) * edge_m, passed, np.float32(1))


def _crossings(
    screens: Screens, low_reach_m: float, ears: np.ndarray, ear: Indices, turns: Grid, away_m: Grid
) -> tuple[Indices, Grid, Grid]:
    """Each crossing of a path and a screen: the path, the metres from its `ear`, and the screen's height."""
    reach_m = np.where(screens.height_m < _GARDEN_WALL_M, low_reach_m, EARSHOT_M)
    reach_m = reach_m + np.abs(screens.end - screens.start) / 2
    middles, spread_m = (screens.start + screens.end) / 2, np.abs(ears - ears[0]).max()
    close = np.flatnonzero(np.abs(middles - ears[0]) < reach_m + spread_m)
    listener, which = np.nonzero(np.abs(middles[close] - ears[:, None]) < reach_m[close])
    screen = close[which]
    a, b = screens.start[screen] - ears[listener], screens.end[screen] - ears[listener]
    sweep = np.angle(b * a.conj())
    low = np.where(sweep > 0, np.angle(a), np.angle(b))
    high = np.where(sweep > 0, np.angle(b), np.angle(a))
    # With paths in order of listener and bearing, a screen covers one run, or two if it lies due west.
    walled = np.flatnonzero(np.bincount(listener, minlength=len(ears))[ear])
    keys = ear[walled] * 8.0 + turns[walled]
    order = np.argsort(keys)
    first, last, west, east = np.searchsorted(
        keys[order], listener * 8.0 + [low, high, np.full_like(low, -4), np.full_like(low, 4)]
    )
    wraps = high - low < -np.pi
    counts = np.append(np.where(wraps, east, last) - first, (last - west) * wraps).clip(0)
    run, place = spread(np.append(first, west), counts)
    pair, path = run % max(len(a), 1), walled[order[place]]
    along, turn = (b - a)[pair], turns[path]
    facing = np.sin(turn) * along.real - np.cos(turn) * along.imag
    near_m = (a * (b - a).conj()).imag[pair] / np.where(facing == 0, np.nan, facing)
    between = (near_m >= 0) & (near_m < away_m[path])
    top_m = screens.height_m[screen[pair[between]]]
    return path[between], near_m[between].astype(np.float32), top_m.astype(np.float32)


def total_db(energies: pd.DataFrame) -> Floats:
    return to_decibels(energies[list(HEARD)].to_numpy().sum(axis=1))


def sound_types(energies: pd.DataFrame, spl: Floats, greenery: Floats) -> dict[str, Floats]:
    """The share of the time that each sound is noticed.

    A sound is noticed when it is loud in itself and not drowned by the others. Birds need plants and
    quiet. Where `spl` was corrected, all sources are taken to be off by the same amount.
    """
    total = total_db(energies)
    noticed = {}
    for name, energy in energies[list(EMITTED)].items():
        below_total = total - to_decibels(energy + 1e-9)
        noticed[name] = expit((spl - below_total - 53) / 5) * expit((10 - below_total) / 3)
    return {**noticed, "birdsong": 0.8 * (1 - np.exp(-greenery / 0.3)) * expit((60 - spl) / 5)}
