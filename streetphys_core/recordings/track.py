"""From tracks to walks: one row a second, with gaps left as gaps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from streetphys_core.analysis.effort import with_effort
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import CIRCUMSTANCES, EFFORT, quantity
from streetphys_core.readers.cells import name_key
from streetphys_core.readers.table import TABLE_SUFFIXES
from streetphys_core.readers.track import SEGMENT, Track
from streetphys_core.readers.tracks import read_tracks
from streetphys_core.readers.walk_table import VALUE_COLUMNS
from streetphys_core.walk import (
    AXES,
    DEFAULT_PACE_M_S,
    FILE_NAME,
    LABELS,
    MAX_WALK_S,
    Mask,
    columns_in,
    has_values,
    label_of,
    recorded_columns,
    source_column,
    usual_factors,
    value_columns,
    walker_name,
    without_assumed,
)

Note = Callable[[str], None]
"""Is told what was mended in a file, or left out of it."""
Listed = tuple[str, str, int, float]
"""A walk's walker, route and seconds, and a check sum that tells two such walks apart."""

PACE_RANGE_M_S = (0.1, 10.0)
TRACKS_WITH_STREAMS = (".fit", ".zip")


@dataclass(frozen=True)
class _Seconds:
    """Where each second of a walk lies among the readings of a track."""

    before: NDArray[np.intp]
    after: NDArray[np.intp]
    share: Floats
    """How far it is from the reading before to the one after; NaN in a gap."""

    @classmethod
    def among(cls, at_s: Floats, bridged: Mask, second: Floats) -> Self:
        """`at_s` increases. `bridged` says of each step between readings whether to interpolate across it."""
        before = np.maximum(np.searchsorted(at_s, second, side="right") - 1, 0)
        after = np.minimum(np.searchsorted(at_s, second), len(at_s) - 1)
        span = at_s[after] - at_s[before]
        share = np.divide(second - at_s[before], span, out=np.zeros(len(second)), where=span > 0)
        covered = (at_s[before] == second) | (np.append(bridged, False)[before] & (span > 0))
        return cls(before, after, np.where(covered, share, np.nan))

    def interpolate(self, values: Floats) -> Floats:
        return values[self.before] + self.share * (values[self.after] - values[self.before])

    def nearest(self, values: pd.Series) -> pd.Series:
        chosen = values.take(np.where(self.share > 0.5, self.after, self.before))
        return _only(chosen.reset_index(drop=True), np.isfinite(self.share))


def read_walk(
    path: str | Path,
    *,
    line: int = 0,
    pace_m_s: float = DEFAULT_PACE_M_S,
    note: Note | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """One route of a file as a walk. `line` counts from 0, longest first; see `read_tracks` for the rest."""
    path = Path(path)
    return _walk_of(path, choose_track(path, tracks_in(path, **reading), line), pace_m_s, note)


def read_walks(
    paths: str | Path | Iterable[str | Path],
    *,
    names: Sequence[str] = (),
    listed: Sequence[Listed] | None = None,
    note: Note | None = None,
    **reading: Any,
) -> list[pd.DataFrame]:
    """Every walk in these files and folders, with the options of `read_tracks` and `spelled_alike`.

    A walk with no `walker` keeps the name of its file, as `file_name`. With `listed`, as a write-up's script
    has it, only those walks are returned, in that order.
    """
    paths = [paths] if isinstance(paths, str | Path) else paths
    files = [file for path in map(Path, paths) for file in (_tables_in(path) if path.is_dir() else [path])]
    walks = []
    for file in dict.fromkeys(files):
        for track in read_tracks(file, **reading):
            walk = _walk_of(file, track, DEFAULT_PACE_M_S, note)
            walks.append(walk if walker_name(walk) else walk.assign(**{FILE_NAME: file.name}))
    return spelled_alike(walks if listed is None else _in_order(walks, listed), names)


def listed_as(walk: pd.DataFrame) -> Listed:
    check = sum(float(walk[name].mean()) for name in recorded_columns(walk))
    return walker_name(walk), label_of(walk, "route"), len(walk), float(f"{check:.6g}")


def tracks_in(path: Path, **reading: Any) -> list[Track]:
    """`read_tracks`, which also takes a NoiseCapture export or a GoPro video for the track in it."""
    if path.suffix.lower() == ".zip":
        from streetphys_core.readers.sensors.read import read_device  # Loads SciPy.

        with suppress(InputError):
            if track := read_device(path).track:
                return [track]
    if path.suffix.lower() in (".mp4", ".mov"):
        from streetphys_core.readers.media import video_track  # Loads the video decoders.

        if track := video_track(path):
            return [track]
        raise InputError(f"{path.name} has no GPS of its own. Give the track that was recorded with it.")
    return read_tracks(path, **reading)


def choose_track(path: Path, tracks: Sequence[Track], line: int) -> Track:
    if not 0 <= line < len(tracks):
        raise InputError(f"{path.name} has no such line: it holds {len(tracks)}. Choose one of those.")
    return tracks[line]


def walk_from_track(track: Track, *, pace_m_s: float = DEFAULT_PACE_M_S) -> pd.DataFrame:
    """The walk along a track. One with no times is walked at `pace_m_s` and has no `time`.

    Readings within a second are averaged and sparse ones interpolated, sound level by energy. Nothing
    is interpolated across a pause, a break between segments or an empty cell.
    """
    points = track.points.reset_index(drop=True)
    clock = _recorded_clock(points) if track.timed else _paced_clock(track, pace_m_s)
    if not clock[-1] <= MAX_WALK_S:
        remedy = "Split it into shorter walks" if track.timed else "Shorten it or raise the pace"
        raise InputError(
            f"The walk would last {clock[-1] / 3600:,.0f} hours, past the limit of {MAX_WALK_S // 3600}. "
            f"{remedy}."
        )
    steps = np.diff(np.unique(clock))
    if track.timed:
        # Faster readings belong to the second that they fall in; slower ones, which jitter, to the nearest.
        second = np.floor(clock + (1e-4 if len(steps) and np.median(steps) < 0.75 else 0.5))
    else:
        second = clock
    count = int(np.ceil(second[-1] - 1e-6)) + 1
    # A drawn line seldom takes a whole number of seconds: its last step is short.
    ticks = np.append(np.arange(count - 1), second[-1])
    segment = points[SEGMENT].to_numpy() if SEGMENT in points else np.zeros(len(points))

    walk: dict[str, object] = {}
    if has_values(points, "time"):
        walk["time"] = pd.date_range(points["time"].iloc[0], periods=count, freq="s", unit="us")
    walk["t"] = np.arange(count)
    walk |= _places(track, second, segment, ticks)
    longest_s = _pause_s(steps, regular_s=1.5 * np.median(steps)) if track.timed and len(steps) else np.inf
    unbroken = (segment[1:] == segment[:-1]) & (np.diff(clock) <= longest_s)
    rest = points.drop(columns=[*AXES, SEGMENT], errors="ignore")
    return pd.DataFrame(walk | _values(rest, second, unbroken, ticks, timed=track.timed))


def at_pace(walk: pd.DataFrame, pace_m_s: float, *, keep: Collection[str] = ()) -> pd.DataFrame:
    """The same street walked steadily at another pace. It keeps the columns that `reverse_walk` keeps."""
    return walk_from_track(Track("", _street(walk, keep).drop(columns="t")), pace_m_s=pace_m_s)


def reverse_walk(walk: pd.DataFrame, *, keep: Collection[str] = ()) -> pd.DataFrame:
    """The return walk, with the environment, its sources and the labels.

    Time and physiology were not measured that way round, so they go, as do the user's own numeric columns
    unless `keep` names them.
    """
    back = _street(walk, keep).iloc[::-1].reset_index(drop=True)
    if "distance" in back:
        back["distance"] = back["distance"].max() - back["distance"]
    return back.assign(t=np.arange(len(back)))


def column_called(name: str) -> str:
    """What the reader calls a column: HR becomes heart_rate, and a name of the user's own stays."""
    return next((column.name for column in VALUE_COLUMNS if name_key(name) in column.keys), name)


def with_effort_inputs(
    walks: Sequence[pd.DataFrame], inputs: Sequence[str], *, add: bool
) -> tuple[list[pd.DataFrame], list[str]]:
    """The walks with speed and slope if `inputs` names them. `add` joins them to the (usual) inputs."""
    if not (add or set(EFFORT) & set(inputs)):
        return list(walks), list(inputs)
    walks = list(map(with_effort, walks))
    observed = columns_in(without_assumed(walks))
    found = [name for name in EFFORT if add and all(has_values(walk, name) for walk in walks)]
    if add and not found:
        raise InputError(
            "Speed and slope come from positions, and not all these walks have them. Drop --effort."
        )
    return walks, list(
        dict.fromkeys([*(inputs or usual_factors(walks)), *(name for name in found if name in observed)])
    )


def spelled_alike(walks: Sequence[pd.DataFrame], names: Sequence[str] = ()) -> list[pd.DataFrame]:
    """The walks with each column in one letter case: as in `names`, or else as in the first walk with it."""
    spelling: dict[str, str] = {}
    for name in (*names, *(column for walk in walks for column in walk)):
        spelling.setdefault(name.casefold(), name)
    alike = []
    for walk in walks:
        names_now = {old: new for old in walk if (new := spelling[old.casefold()]) not in walk}
        # A column's sources must follow it, or its assumed values would pass for measured.
        follow = {source_column(old): source_column(names_now.get(old, old)) for old in walk}
        alike.append(walk.rename(columns=names_now | follow))
    return alike


def _walk_of(path: Path, track: Track, pace_m_s: float, note: Note | None) -> pd.DataFrame:
    if note and track.notes:
        note(f"{path.name}: {' '.join(track.notes)}")
    try:
        return walk_from_track(track, pace_m_s=pace_m_s)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _in_order(walks: Sequence[pd.DataFrame], listed: Sequence[Listed]) -> list[pd.DataFrame]:
    free, found = dict(enumerate(map(listed_as, walks))), []
    for number, (walker, route, seconds, check) in enumerate(listed, 1):
        alike = [at for at, one in free.items() if one[:3] == (walker, route, seconds)]
        if not alike:
            raise InputError(
                f"Walk {number} ({walker or 'unnamed'}, {seconds:,} s) is not among these files. "
                "Give all the files of the study, under the names that they had."
            )
        found.append(min(alike, key=lambda at: abs(free[at][3] - check)))
        del free[found[-1]]
    return [walks[at] for at in found]


def _tables_in(folder: Path) -> list[Path]:
    """Hidden files, the lock files of spreadsheets and a study's _report.csv are left out."""
    found = [p for p in folder.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~_"]
    if not found:
        raise InputError(f"{folder} holds no walk table. Give CSV, Parquet or xlsx files.")
    return sorted(found)


def _recorded_clock(points: pd.DataFrame) -> Floats:
    clock = points["t"] if "t" in points else (points["time"] - points["time"].iloc[0]).dt.total_seconds()
    if not clock.is_monotonic_increasing:
        raise InputError("The track's times are missing or out of order. Sort its points by time.")
    return np.asarray(clock - clock.iloc[0], dtype=float)


def _paced_clock(track: Track, pace_m_s: float) -> Floats:
    slowest, fastest = PACE_RANGE_M_S
    if not slowest <= pace_m_s <= fastest:
        raise InputError(
            f"A pace must be {slowest:g} to {fastest:g} m/s, not {pace_m_s:g}. Walking is about 1.35."
        )
    if not track.length_m > 0:
        raise InputError(
            "The route has no length to walk at a pace. Give a line with two different positions."
        )
    along = pd.Series(track.distance_m).interpolate(limit_direction="both").cummax()
    return np.asarray((along - along.iloc[0]) / pace_m_s, dtype=float)


def _places(track: Track, second: Floats, segment: NDArray[np.generic], ticks: Floats) -> dict[str, Floats]:
    fixes = np.flatnonzero(np.isfinite(track.distance_m))
    if not len(fixes):
        return {}
    # Of several fixes in a second the first stands, but the walk ends at the very last.
    at_s, first = np.unique(second[fixes], return_index=True)
    last = fixes[np.append(first[1:], len(fixes)) - 1]
    rows = np.append(fixes[first[:-1]], fixes[-1] if len(at_s) > 1 else fixes[0])
    bridged = segment[last[:-1]] == segment[rows[1:]]
    if len(at_s) > 1:
        # An empty position is a dropout, unless the GPS is simply slower than the table's other columns.
        unfixed = fixes[first[1:]] - last[:-1] - 1
        bridged &= (unfixed == 0) | (np.median(unfixed) > 0)
        if track.timed:
            bridged &= np.diff(at_s) <= _pause_s(np.diff(at_s), regular_s=5)
    seconds = _Seconds.among(at_s, bridged, ticks)
    places = {"distance": seconds.interpolate(track.distance_m[rows])}
    if track.located:
        places["lat"] = seconds.interpolate(track.points["lat"].to_numpy(float)[rows])
        lon = seconds.interpolate(np.unwrap(track.points["lon"].to_numpy(float)[rows], period=360))
        places["lon"] = lon - 360 * np.round(lon / 360)
    return places


def _pause_s(steps: Floats, *, regular_s: float) -> float:
    """The longest step that is no pause. A watch's "smart recording" leaves long ones on purpose."""
    usual_s = float(np.quantile(steps, 0.9, method="lower"))
    if usual_s <= 2.1:
        return max(regular_s, 1.5, usual_s)
    return max(30.0, 4 * float(np.median(steps)))


def _values(
    points: pd.DataFrame, second: Floats, unbroken: Mask, ticks: Floats, *, timed: bool
) -> dict[str, Floats | pd.Series]:
    at_s, first = np.unique(second, return_index=True)
    seconds = _Seconds.among(at_s, unbroken[first[1:] - 1], ticks)
    numeric = value_columns(points)
    values: dict[str, Floats | pd.Series] = {}
    for name, cells in points.items():
        if name in numeric:
            meaning, readings = quantity(str(name)), cells.to_numpy(float)
            if len(at_s) < len(second):
                readings = meaning.average(readings, lambda each: pd.Series(each).groupby(second).mean())
            values[name] = seconds.interpolate(readings)
            if meaning.by_energy and timed:
                by_energy = meaning.average(readings, seconds.interpolate)
                values[name] = np.where(seconds.share > 0, by_energy, values[name])
        else:
            nearest = seconds.nearest(cells.groupby(second).first() if len(at_s) < len(second) else cells)
            values[name] = nearest.ffill() if name in LABELS else nearest
    for name in numeric:
        if source_column(name) in values:
            values[source_column(name)] = _only(
                pd.Series(values[source_column(name)]), np.isfinite(values[name])
            )
    return values


def _only(cells: pd.Series, known: Mask) -> pd.Series:
    return cells if known.all() else cells.where(known)


def _street(walk: pd.DataFrame, keep: Collection[str]) -> pd.DataFrame:
    """The walk without what belongs to one particular outing: its time, physiology and predictions."""
    dropped = [name for name in value_columns(walk) if name in EFFORT or name not in (*CIRCUMSTANCES, *keep)]
    return walk.drop(columns=["time", *dropped, *map(source_column, dropped)], errors="ignore")
