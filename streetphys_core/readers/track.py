"""A route as its file gives it, with GPS jumps and jitter left out and a stuck clock mended."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from streetphys_core.geo import ELLIPSOID, Floats, path_distance
from streetphys_core.walk import Mask, has_values

SEGMENT = "segment"

_FASTEST_M_S = 50.0
"""Nothing in a street keeps this up."""
_SPRINT_M_S = 7.0
_SCATTER_M = 30.0
"""How far apart two fixes of one place may lie between buildings."""
_STANDING_M = 3.0
_SAME_STAMP_S = 0.02
_STRAY_S, _STRAY_FIXES = 120.0, 5
_BRIDGED_S = 30.0
_JITTER_M = 8.0
"""How far fixes sway to either side of a straight pavement."""
_STEADY_S = 5.0
_SMOOTH = 0.12
"""A drawn or filtered track's steps differ from one to the next by less than this share of a step."""
_FEWEST_FIXES = 120


@dataclass(frozen=True, eq=False)
class Track:
    """A named run of points, in order.

    `points` has `lat` and `lon` (NaN in a dropout), or a clock, or both. The clock is `t`, in seconds from
    the first point, with `time` beside it where UTC is known. `segment` changes where recording stopped and
    started again. Further columns are values, labels and sources, as in a walk.
    """

    name: str
    points: pd.DataFrame
    notes: tuple[str, ...] = ()
    """What was mended or left out, for the user."""

    @classmethod
    def from_line(cls, name: str, line: shapely.LineString) -> Self:
        """A drawn route, from a line in longitude and latitude."""
        lon, lat = shapely.get_coordinates(line).T
        return cls(name, pd.DataFrame({"lat": lat, "lon": lon}))

    @property
    def timed(self) -> bool:
        return has_values(self.points, "t") or has_values(self.points, "time")

    @property
    def located(self) -> bool:
        return has_values(self.points, "lat")

    @cached_property
    def length_m(self) -> float:
        """Geodesic length; 0 for a walk with no positions."""
        return float(np.nanmax(self.distance_m, initial=0))

    @cached_property
    def distance_m(self) -> Floats:
        """Metres from the start at each point. A dropout counts as straight; a break and jitter, as none."""
        points = self.points
        stated = points["distance"].to_numpy(float) if has_values(points, "distance") else None
        distance = np.full(len(points), np.nan)
        if "lat" in points:
            distance = path_distance(points["lat"].to_numpy(), points["lon"].to_numpy())
        known = np.isfinite(distance)
        if not known.any():
            return distance if stated is None else stated - np.nanmin(stated)
        steady = without_jitter(points)
        if stated is not None and _agrees(stated, distance if steady is None else steady):
            return np.where(known, stated - stated[known][0], np.nan)
        if steady is not None:
            return steady
        if SEGMENT in points:
            unbroken = np.diff(points[SEGMENT].to_numpy()[known]) == 0
            distance[known] = np.cumsum([0, *np.diff(distance[known]) * unbroken])
        return distance


def without_jitter(points: pd.DataFrame) -> Floats | None:
    """A recorded track's metres along its straight legs; None if it has no jitter worth taking out."""
    if not (has_values(points, "t") and has_values(points, "lat") and points["t"].is_monotonic_increasing):
        return None
    known = points[["lat", "lon"]].notna().all(axis=1).to_numpy()
    t, lat, lon = points[["t", "lat", "lon"]].to_numpy(float)[known].T
    bearing, _, steps_m = ELLIPSOID.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])
    if SEGMENT in points:
        steps_m = steps_m * (np.diff(points[SEGMENT].to_numpy()[known]) == 0)
    steps, moved = steps_m * np.exp(1j * np.radians(bearing)), steps_m > 0
    if moved.sum() < _FEWEST_FIXES:
        return None
    rough_m = np.median(np.abs(np.diff(steps[moved])))
    if rough_m < _SMOOTH * np.median(steps_m[moved]):
        return None
    # Sparse fixes differ mostly because the way bends between them, so they need a clearer case.
    dense = np.median(np.diff(t[1:][moved])) <= 2
    places = np.cumsum(np.r_[0, steps])
    # The window narrows towards the ends, where a lopsided one would shorten the track.
    half_s = np.minimum(t - t[0], t[-1] - t).clip(max=_STEADY_S / 2)
    first, last = np.searchsorted(t, t - half_s), np.searchsorted(t, t + half_s, "right")
    sums = np.cumsum(np.r_[0, places])
    along = along_legs((sums[last] - sums[first]) / (last - first), max(_JITTER_M, rough_m * dense))
    if not 0 < along[-1] < (0.97 if dense else 0.9) * steps_m.sum():
        return None
    distance = np.full(len(points), np.nan)
    distance[known] = along
    return distance


def along_legs(places: NDArray[np.complex128], tolerance_m: float = _JITTER_M) -> Floats:
    """Metres along the line that Douglas and Peucker's method leaves. Doubling back makes a corner too."""
    steps_m, legs = np.zeros(len(places)), [(0, len(places) - 1)]
    while legs:
        start, end = legs.pop()
        leg = places[start : end + 1] - places[start]
        length_m, turned = abs(leg[-1]), leg * np.exp(-1j * np.angle(leg[-1]))
        ahead = turned.real.clip(0, length_m)
        furthest = np.maximum.accumulate(ahead)
        # Jitter sways both forwards and back, so a true retreat is twice as long.
        off_m = np.maximum(np.abs(turned - ahead), (furthest - ahead) / 2)[1:-1]
        if off_m.max(initial=0) > tolerance_m:
            corner = start + 1 + int(off_m.argmax())
            legs += [(start, corner), (corner, end)]
        else:
            onward = (furthest + np.minimum.accumulate(ahead[::-1])[::-1]) / 2
            steps_m[start + 1 : end + 1] = np.diff(onward)
    return np.cumsum(steps_m)


def clock_never_ran(points: pd.DataFrame) -> bool:
    """Whether the times are too close for the ground covered, as when a planner stamps points on export."""
    if not (has_values(points, "t") and has_values(points, "lat")):
        return False
    steps_m = np.diff(path_distance(points["lat"], points["lon"])[points["lat"].notna()])
    # The median step leaves out jumps, which say nothing of the clock.
    covered_m = np.median(steps_m) * len(steps_m) if len(steps_m) else 0
    span_s = points["t"].max() - points["t"].min()
    return bool(covered_m > _FASTEST_M_S * span_s or (span_s < _SAME_STAMP_S and steps_m.sum() > 0))


def with_clock_unstuck(points: pd.DataFrame) -> tuple[pd.DataFrame, Mask]:
    """The points, in the file's order, with rows that move on under one stamp timed at the usual step.

    They fill the gap that the clock left beside them. If it left none, it lost that time, and later rows
    move on by as much. Also returns which rows were timed anew.
    """
    stated = points["t"].to_numpy(float)
    retimed = np.zeros(len(stated), bool)
    first = np.flatnonzero(np.abs(np.diff(stated, prepend=-np.inf)) > _SAME_STAMP_S)
    counts, gaps_s = np.diff(first, append=len(stated)), np.diff(stated[first])
    # Where every stamp is shared, the clock is merely coarser than the rows.
    if len(first) < 2 or not has_values(points, "lat") or np.median(counts) > 2:
        return points, retimed
    usual_s = float(np.median(gaps_s / counts[:-1]))
    along_m = pd.Series(path_distance(points["lat"], points["lon"])).ffill().bfill().to_numpy()
    t = stated.copy()
    for run in np.flatnonzero((counts > 2) & ((counts - 1) * usual_s >= 2)):
        start, stop = first[run], first[run] + counts[run]
        if along_m[stop - 1] - along_m[start] < _STANDING_M or np.ptp(stated[start:stop]) >= 1:
            continue
        needed_s = counts[run] * usual_s
        after_s = gaps_s[run] if run < len(gaps_s) else np.inf
        before_s = gaps_s[run - 1] if run else np.inf
        steps = np.arange(counts[run])
        # A run at either end of the file has room on its outer side, but a real gap comes first.
        fits_after, fits_before = after_s > 0.75 * needed_s, before_s > 0.75 * needed_s
        if fits_before and not (fits_after and np.isfinite(after_s)):
            t[start:stop] = t[start] - steps[::-1] * min(usual_s, before_s / counts[run])
        elif fits_after:
            t[start:stop] = t[start] + steps * min(usual_s, after_s / counts[run])
        else:
            t[start:stop] = t[start] + steps * usual_s
            t[stop:] += needed_s - usual_s
        retimed[start:stop] = True
    if retimed.any() and "time" in points:
        points = points.assign(time=points["time"] + pd.to_timedelta(t - stated, unit="s").as_unit("us"))
    return points.assign(t=t), retimed


def without_jumps(track: Track) -> Track:
    """The track without fixes that lie where it cannot have been, and with a note that counts them.

    A short run of them is bridged by a straight line; a longer one, or one at either end, is a dropout.
    A jump that never comes back starts a new segment, so that it adds no distance.
    """
    points = track.points
    if not (track.located and has_values(points, "t")) or points["lat"].count() < 3:
        return track
    rows = np.flatnonzero(points["lat"].notna())
    fixes = points[["t", "lat", "lon"]].to_numpy(float)[rows]
    steps_m, steps_s = _steps(fixes)
    speeds = steps_m / np.maximum(steps_s, 1)
    if not steps_m.any() or np.quantile(speeds, 0.25) > _FASTEST_M_S:
        return track  # All of it is too fast, so the fault is in its clock or its labels.
    top_m_s = float(
        np.clip(4 * np.quantile(speeds[speeds > 0], 0.5, method="lower"), _SPRINT_M_S, _FASTEST_M_S)
    )
    jumps = np.flatnonzero(steps_m > _SCATTER_M + top_m_s * steps_s)
    if not len(jumps):
        return track

    # The longest stretch with no jump is trusted, and the rest is judged outwards from it.
    edges = np.r_[0, jumps + 1, len(fixes)]
    longest = int(np.diff(edges).argmax())
    start, stop = edges[longest], edges[longest + 1]
    stray = np.zeros(len(fixes), bool)
    stray[start:] = _strays(fixes[start:], top_m_s)
    stray[:stop] |= _strays(fixes[:stop][::-1], top_m_s)[::-1]
    notes = []
    if count := int(stray.sum()):
        points = _bridged(points, rows, stray)
        fixes_word = "1 GPS fix was" if count == 1 else f"{count:,} GPS fixes were"
        notes.append(f"{fixes_word} left out for jumping away from the track.")
    if len(shifts := rows[~stray][_lasting_shifts(fixes[~stray]) + 1]):
        breaks = np.isin(np.arange(len(points)), shifts).cumsum()
        points = points.assign(**{SEGMENT: points.get(SEGMENT, 0) + breaks})
        places = "1 place" if len(shifts) == 1 else f"{len(shifts):,} places"
        notes.append(f"The GPS position jumps in {places} and stays there. Those jumps add no distance.")
    return replace(track, points=points, notes=(*track.notes, *notes))


def _steps(fixes: Floats) -> tuple[Floats, Floats]:
    """Metres and seconds from each row of `t`, `lat` and `lon` to the next."""
    return np.asarray(ELLIPSOID.line_lengths(fixes[:, 2], fixes[:, 1])), np.abs(np.diff(fixes[:, 0]))


def _strays(fixes: Floats, top_m_s: float) -> Mask:
    """Which fixes lie between a jump away and a jump back, or beyond a last jump. The first fix is sound."""
    steps_m, steps_s = _steps(fixes)
    jumps = np.flatnonzero(steps_m > _SCATTER_M + top_m_s * steps_s).tolist()
    moves = np.flatnonzero(steps_m > 0)
    stray = np.zeros(len(fixes), bool)

    def brief(away: int, last: int) -> bool:
        return last - away <= _STRAY_FIXES or abs(fixes[last, 0] - fixes[away + 1, 0]) <= _STRAY_S

    for number, away in enumerate(jumps):
        if stray[away]:
            continue
        jumped_m = steps_m[away]
        for back in jumps[number + 1 :]:
            if not brief(away, back):
                break
            jumped_m += steps_m[back]
            (direct_m,), (direct_s,) = _steps(fixes[[away, back + 1]])
            if direct_m <= min(_SCATTER_M + top_m_s * direct_s, jumped_m / 2):
                stray[away + 1 : back + 1] = True
                break
        if not stray[away + 1] and brief(away, len(fixes) - 1):
            # A phone that repeats its last fix through an underpass then catches up in one step.
            at = int(np.searchsorted(moves, away))
            since = moves[at - 1] + 1 if at else 0
            until = moves[at + 1] if at + 1 < len(moves) else away + 1
            if steps_m[away] <= _SCATTER_M + top_m_s * abs(fixes[until, 0] - fixes[since, 0]):
                continue
            # Fast steps in a row are a ride on a bus, unless they are too fast for that too.
            alone = not np.isin(jumps, (away - 1, away + 1)).any() and len(fixes) - away - 1 <= away
            stray[away + 1 :] = alone or steps_m[away] > _SCATTER_M + _FASTEST_M_S * steps_s[away]
    return stray


def _bridged(points: pd.DataFrame, rows: NDArray[np.intp], stray: Mask) -> pd.DataFrame:
    t, lat, lon = points[["t", "lat", "lon"]].to_numpy(float, copy=True).T
    good, bad = rows[~stray], rows[stray]
    around_s = np.diff(np.r_[-np.inf, t[good], np.inf])[np.searchsorted(good, bad)]
    at_s = np.where(around_s <= _BRIDGED_S, t[bad], np.nan)
    lat[bad] = np.interp(at_s, t[good], lat[good])
    lon[bad] = (np.interp(at_s, t[good], np.unwrap(lon[good], period=360)) + 180) % 360 - 180
    return points.assign(lat=lat, lon=lon)


def _lasting_shifts(fixes: Floats) -> NDArray[np.intp]:
    """The steps that nothing could make. A phone that repeats its last fix has had that long to move on."""
    steps_m, _ = _steps(fixes)
    moves = np.flatnonzero(steps_m > 0)
    waited_s = np.diff(fixes[np.r_[0, moves + 1], 0])
    return np.compress(steps_m[moves] > _SCATTER_M + _FASTEST_M_S * np.maximum(waited_s, 1), moves)


def _agrees(stated: Floats, measured: Floats) -> bool:
    """Whether a table's own metres can stay. Ours follow corners that its one-second positions cut."""
    known = np.isfinite(measured)
    if not np.isfinite(stated[known]).all() or (np.diff(stated[known]) < 0).any():
        return False
    steps = np.diff(measured)
    return bool(np.isclose(np.diff(stated)[np.isfinite(steps)].sum(), np.nansum(steps), rtol=0.05, atol=1))
