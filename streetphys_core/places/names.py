"""Which street a walk follows at each second."""

import geopandas as gpd
import numpy as np
import pandas as pd

from streetphys_core.geo import Floats, path_distance
from streetphys_core.places.surroundings import Tile, passing, positions, tiles
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import Stretch, runs

_REACH_M = 25.0
"""A street further off than this is not the one being walked."""
_CROSSWISE_M = 25.0
"""A street at right angles to the walk counts as this much further off."""
_CHANGE_COST = 120.0
"""In metres off, summed over metres walked: another name must fit better by this much to take over."""
_HEADING_OVER_M = 8.0
_NO_NAME = ""


def street_names(walk: pd.DataFrame, extract: Extract) -> pd.Series:
    """The street walked along at each row, also from its pavement; NaN where there is none.

    The names are the sequence that best fits distance and direction with few changes, so a side street
    that is only crossed does not appear.
    """
    lat, lon = positions(walk)
    placed = np.flatnonzero(np.isfinite(lat))
    names = pd.Series(np.nan, walk.index, dtype="str", name="street")
    if not len(placed):
        return names
    lat, lon = lat[placed], lon[placed]
    along = path_distance(lat, lon)
    behind = np.searchsorted(along, along - _HEADING_OVER_M)
    ahead = np.searchsorted(along, along + _HEADING_OVER_M, side="right") - 1
    streets = extract.streets
    named = streets.loc[streets["name"].notna() & ~streets["enclosed"], ["name", "geometry"]]
    options: list[dict[str, float]] = [{_NO_NAME: _REACH_M} for _ in placed]
    for tile in tiles(lat, lon):
        start, end = (tile.plane.to_metres(lat[at[tile.rows]], lon[at[tile.rows]]) for at in (behind, ahead))
        for (row, name), misfit in _misfits(tile, named, end - start).items():
            options[row][name] = misfit
    names.iloc[placed] = _best_sequence(options, np.diff(along, prepend=-1).clip(0.05, 10))
    return names.mask(names == _NO_NAME)


def _misfits(tile: Tile, named: gpd.GeoDataFrame, headings: Floats) -> pd.Series:
    """For each row and each name near it, the metres off the street, plus more for crossing it."""
    rows, lines = tile.near(named, _REACH_M)
    point, line, step, direction = passing(tile.xy, lines, _REACH_M)
    angle = np.angle(direction) - np.angle(headings[point] @ [1, 1j])
    crosswise = np.sin(angle) ** 2 * headings[point].any(axis=1)
    misfit = pd.Series(np.abs(step) + _CROSSWISE_M * crosswise)
    return misfit.groupby([tile.rows[point], named["name"].array[rows[line]]]).min()


def _best_sequence(options: list[dict[str, float]], steps_m: Floats) -> list[str]:
    """The Viterbi path through each row's names."""
    totals: dict[str, float] = dict.fromkeys(options[0], 0.0)
    came_from = []
    for misfits, step in zip(options, steps_m.tolist(), strict=True):
        leader = min(totals, key=totals.__getitem__)
        changed = totals[leader] + _CHANGE_COST
        came_from.append({name: name if totals.get(name, np.inf) <= changed else leader for name in misfits})
        totals = {name: min(totals.get(name, np.inf), changed) + off * step for name, off in misfits.items()}
    sequence = [min(totals, key=totals.__getitem__)]
    for earlier in came_from[:0:-1]:
        sequence.append(earlier[sequence[-1]])
    return sequence[::-1]


def street_stretches(walk: pd.DataFrame, names: pd.Series) -> list[tuple[str, Stretch]]:
    """Each visit to a street, in walking order. A GPS dropout on one street does not split it."""
    unplaced = np.isnan(positions(walk)[0])
    before, after = names.ffill(), names.bfill()
    names = names.mask(unplaced & (before == after), before)
    visits = sorted((*run, name) for name in names.dropna().unique() for run in runs(names == name))
    return [(name, Stretch.of_rows(walk, start, stop)) for start, stop, name in visits]
