"""From a table of points to tracks: one clock, the value columns, and a track for each outing."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.geo import Datum, Floats
from streetphys_core.quantities import QUANTITIES, SHARES, SOUND_TYPES, rated_share, to_decibels, to_energy
from streetphys_core.readers import files
from streetphys_core.readers.cells import (
    Column,
    DecimalMark,
    cell_error,
    columns_missing,
    columns_needed,
    listing,
    name_key,
    parse_times,
    seconds_from_start,
    unit_of,
)
from streetphys_core.readers.degrees import distance_evidence, zone_evidence
from streetphys_core.readers.table import LAT, LON, header_of, headers, swapped, with_positions
from streetphys_core.readers.track import SEGMENT, Track, clock_never_ran, with_clock_unstuck, without_jumps
from streetphys_core.walk import LABELS, Source, has_values, source_column, sources, value_columns

# Patterns for the headers of sound levels, in lower case, with a space for each run of punctuation.
_OTHER_WEIGHTING = (
    r"\bl ?[czb][fsi]?(?: ?eq|\b)|\bdb ?[czb]\b|\b(?:leq|spl) [czb]\b|\blin(?:ear)?\b|dbfs|unweighted"
)
_EXTREME = (
    r"max|(?<![\d])(?<!\d )min|peak|spitze|pk\b|\bl[acz]?[fsi]?m[xn]\b|\b(?:high|low)(?:est)?\b|loudest"
    r"|\bl ?aft(?:eq|m)|最大|最小|峰值"
)
_PERCENTILE = (
    r"\b(?:l ?[acz]?[fsi]?n? ?|[pq])\d\d?\b(?! ?(?:m?s|secs?)\b)(?<!\bp[1-3])|\bl[acz]?[fs]?n\b"
    r"|percentile|quantile|median|background"
)
_DOSE = r"\bla?e\b|\bsel\b|\bl ?(?:den|dn|ex|epd?)\b|\btwa\b|\bdose\b|\blimit\b|threshold|source"
_BAND = r"hz|eq \d{2,}(?! ?(?:m?s|min))\b"
_RUNNING = r"running|cumul|\bcum\b|\bkum|overall|since|so far|moving|rolling|sliding|gliding|gleitend|累计"
_LONG_WINDOW = r"(?<![\d.])(?<!\d )(?<!\d\d)(?:[3-9]|\d\d+) ?s(?:ecs?)?\b|\d ?(?:min|m\b|h\b|hours?\b)"
_NOT_A_STEP = "|".join((_OTHER_WEIGHTING, _EXTREME, _PERCENTILE, _DOSE, _BAND, _RUNNING, _LONG_WINDOW))
_MAYBE_RUNNING = r"eq t\b|\btotal\b|\bavg\b|average|\bmean\b"
A_WEIGHTED = r"\bl ?a[fsi]?(?: ?eq|\b)|\bdb ?a\b|\b(?:leq|spl) ?a\b|\blpa\b|\ba (?:weighted|fast|slow)"
EQUIVALENT = r"\bl ?[acz]?[fs]? ?eq"
_LEVEL = r"\bspl\b|\bdb\b|decibel|^(?:sound|noise)?(?: ?pressure)? ?(?:level)?$|pegel"
ANY_LEVEL = "|".join((_LEVEL, EQUIVALENT, A_WEIGHTED, r"\bl[acz][fsi]?(?:max|min|peak|pk|eq|\d\d)"))

_ROUNDING_DB = 0.11
_FEWEST_ROWS = 10

VALUE_COLUMNS = tuple(
    Column(name, meaning.headers, "number", not_in=meaning.not_in) for name, meaning in QUANTITIES.items()
)

_LARGEST_RMSSD_S = 0.5
_ROUNDING = 0.05
"""How far outside 0 to 1 a share may lie before it is a mistake rather than noise."""

_TIME_NAMES = (
    *("timestamp", "datetime", "date and time", "utc", "gps time", "local time", "unix time", "epoch"),
    *("phone timestamp", "timestamps", "unix", "zeit", "uhrzeit", "时间"),
)
WALK_COLUMNS = (
    LAT,
    LON,
    Column("time", _TIME_NAMES),
    Column("date", ("datum", "日期")),
    Column("t", ("elapsed", "elapsed time", "seconds elapsed", "seconds", "second", "secs", "sec", "ms")),
    Column("distance", ("dist",), "number"),
    Column("walker", ("walker id", "participant", "participant id", "subject", "subject id"), "text"),
    Column("route", ("route id", "route name", "track fid"), "text"),
    *VALUE_COLUMNS,
)

COARSEST_STEP_S = 2.0
NEW_OUTING_S = 6 * 3600
_CLOCK_RESET_S = 10
_MAX_TRACKS = 2_000
_METRES_IN = {"km": 1000.0, "mi": 1609.344, "ft": 0.3048}
_OF_A_GPS_LOG = re.compile(
    r"^(?:ele|alt|height|speed|course|bearing|heading|sat|[hvp]dop|heartrate)|accuracy"
    r"|^(?:id|fid|index|no|column1|trackfid|tracksegid|tracksegpointid)$"
)
"""Columns that change slowly enough to be interpolated between sparse fixes, or that only count rows."""


@dataclass(frozen=True)
class Reading:
    """What the user tells us about a file that it does not say itself."""

    datum: Datum = "wgs84"
    timezone: str | None = None
    day_first: bool | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    decimal: DecimalMark | None = None
    sheet: str | None = None


def table_tracks(path: Path, table: pd.DataFrame, reading: Reading) -> list[Track]:
    """The walks in a table that was read with WALK_COLUMNS and has the file's row numbers as its index."""
    points = checked_points(path, table.rename(columns={SEGMENT: f"{SEGMENT} label"}), reading)
    missing = [name for name in ("lat", "lon", "time") if not has_values(points, name)]
    placed = "lat" not in missing or has_values(points, "distance")
    if not ("t" in points or placed) or not (placed or value_columns(points)):
        cause = "has neither positions nor times with values"
        raise columns_needed(path, cause, missing, headers(table))
    tracks = []
    labels = [name for name in LABELS if has_values(points, name)]
    points = points.assign(**{name: _labels(path, points[name]) for name in labels})
    groups = points.groupby(labels, sort=False) if labels else [((), points)]
    if len(groups) > _MAX_TRACKS:
        raise InputError(f"{path.name} holds more than {_MAX_TRACKS:,} walks. Split it, or check its labels.")
    for label, rows in groups:
        tracks += outings(", ".join(label), _without_dead_clock(_finest_clock(rows)))
    tracks = [_with_step_checked(path, track) if track.timed else track for track in tracks]
    seconds = sum(track.points["t"].iloc[-1] for track in tracks if track.timed)
    files.check_limit(path, int(seconds), files.MAX_ROWS, "seconds of walking")
    return tracks


def says(header: str, pattern: str) -> bool:
    words = re.sub(r"[\W_]+", " ", header.lower()).strip()
    return bool(words and re.search(pattern, words))


def step_level(headers: Sequence[str], values_of: Callable[[str], Floats]) -> str | None:
    """Of these columns of levels, the nearest to the LAeq of each row's own step; None if none is one.

    Meters give a running average the same name as a step's, so the values have a say too.
    """
    named = [name for name in headers if not says(name, _NOT_A_STEP)]
    values = {}
    for name in named:
        with suppress(InputError):  # Its bad cell is reported if the column is chosen.
            level_db = values_of(name)
            values[name] = level_db[level_db > 0]
    movement = {
        name: np.abs(np.diff(level_db)).mean()
        for name, level_db in values.items()
        if len(level_db) >= _FEWEST_ROWS
    }

    def is_average(name: str) -> bool:
        """A sliding average, or one that is reset now and then, moves far less than the level beside it."""
        rivals = [
            moved for other, moved in movement.items() if says(other, A_WEIGHTED) >= says(name, A_WEIGHTED)
        ]
        return name in movement and (_is_cumulative(values[name]) or 3 * movement[name] < max(rivals))

    def rank(name: str) -> tuple[bool, ...]:
        return says(name, A_WEIGHTED), says(name, EQUIVALENT), not says(name, _MAYBE_RUNNING)

    return max((name for name in named if not is_average(name)), key=rank, default=None)


def no_step_level(path: Path, headers: Sequence[str]) -> ColumnsNeeded:
    cause = (
        "has no A-weighted level for each step (such as LAeq), only other measures, "
        "such as a running average, a maximum or a percentile"
    )
    return columns_needed(path, cause, ["spl"], headers)


def truer_level(path: Path, table: pd.DataFrame) -> str | None:
    """The header to use for `spl`, where the one that its name found is a running average or the like."""
    found = header_of(table, "spl")
    if not has_values(table, "spl") or found == "spl":
        return None
    numbers = table.select_dtypes("number")
    levels = {found: "spl"} | {name: name for name in numbers if name != "spl" and says(name, ANY_LEVEL)}
    best = step_level(list(levels), lambda header: table[levels[header]].to_numpy(float))
    if best is None:
        raise no_step_level(path, headers(table))
    return None if best == found else best


def checked_points(path: Path, table: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """Positions in WGS 84, values in our units, `t` in seconds if there is a clock, and `time` if in UTC."""
    if ("lat" in table) != ("lon" in table):
        missing = "lon" if "lat" in table else "lat"
        raise columns_missing(path, [missing], headers(table))
    points = _with_checked_values(path, table)
    if "lat" in table:
        points = with_positions(path, points, reading.datum)
    if "distance" in table:
        points["distance"] = table["distance"] * _METRES_IN.get(unit_of(header_of(table, "distance")), 1.0)
    if has_values(points, "lat"):
        lat, lon, stated_m = points.reindex(columns=["lat", "lon", "distance"]).to_numpy(float).T
        if cause := zone_evidence(lat, lon, reading.timezone) or distance_evidence(lat, lon, stated_m):
            raise swapped(path, table, cause)

    def parsed(name: str, dates: pd.Series | None = None) -> pd.Series:
        cells = _as_written(table, name)
        return parse_times(
            path, cells, dates=dates, timezone=reading.timezone, day_first=reading.day_first, need_dates=False
        )

    dates = table["date"] if has_values(table, "date") else None
    clocks = [parsed(name, dates) for name in ("time", "t") if has_values(table, name)]
    if not clocks and dates is not None and dates.nunique() > len(table) / 100 + 1:
        clocks = [parsed("date")]
    points = points.drop(columns=["time", "date", "t"], errors="ignore")
    if clocks:
        points["t"] = seconds_from_start(clocks[0])
        if len(clocks) > 1:
            points["elapsed"] = seconds_from_start(clocks[1])
        elif (points["t"].isna() & has_values(points, "lat")).mean() > 0.5 and SEGMENT not in points:
            raise cell_error(
                path, clocks[0].astype("str").fillna(""), points["t"].isna(), "where a time belongs"
            )
        if isinstance(clocks[0].dtype, pd.DatetimeTZDtype):
            points["time"] = clocks[0]
    return points.drop(columns=["lat", "lon"]) if "lat" in points and points["lat"].isna().all() else points


def outings(name: str, points: pd.DataFrame) -> list[Track]:
    """Tracks in time order, parted where the clock starts again or rests for hours, and mended."""
    if not has_values(points, "t"):
        return [Track(name, points.drop(columns=["t", "time"], errors="ignore").reset_index(drop=True))]
    points, retimed = with_clock_unstuck(points.dropna(subset="t"))
    steps = points["t"].diff()
    resets = steps < -_CLOCK_RESET_S
    # Where most steps go back, the rows are merely shuffled or newest first.
    run = resets.cumsum() if (steps < 0).mean() < 0.1 else pd.Series(0, points.index)
    order = np.lexsort((points["t"], run))
    points, run, retimed = points.iloc[order], run.iloc[order], retimed[order]
    outing = ((run.diff() > 0) | (points["t"].diff() > NEW_OUTING_S)).cumsum().to_numpy()
    lasting = np.flatnonzero(np.bincount(outing) > 1)
    tracks = []
    for rows in [outing == n for n in lasting] if 0 < len(lasting) <= _MAX_TRACKS else [outing >= 0]:
        part = points[rows].reset_index(drop=True)
        stuck = int(retimed[rows].sum())
        notes = (f"The clock stood still for {stuck:,} rows, which were timed at the usual step.",)
        track = Track(name, part.assign(t=part["t"] - part["t"].min()), notes if stuck else ())
        tracks.append(without_jumps(track))
    return tracks


def too_coarse(path: Path, step_s: float, *, maybe_ms: bool) -> InputError:
    return InputError(
        f"{path.name} has one row every {step_s:g} s, but a walk needs one every {COARSEST_STEP_S:g} s or "
        "faster. Export the time history, not the summary."
        + (" If its times are milliseconds, name their column 't (ms)'." if maybe_ms else "")
    )


def _labels(path: Path, cells: pd.Series) -> pd.Series:
    """One spelling for each label. Written once, it holds for the rows below, as in merged cells."""
    labels = cells.ffill().bfill()
    if labels.nunique() == 1:
        return labels
    alike = labels.str.replace("[\\s\u00a0]+", " ", regex=True).str.lower()
    labels = labels.groupby(alike).transform("first")
    if (lone := ~labels.duplicated(keep=False)).any() and len(labels) > 1:
        raise cell_error(path, labels, lone, "a label that no other row has")
    return labels


def _without_dead_clock(points: pd.DataFrame) -> pd.DataFrame:
    """A GPS log whose clock never ran is a drawn route. Rising seconds may just be in another unit."""
    if not clock_never_ran(points) or _measurements(points):
        return points
    in_another_unit = "time" not in points and (points["t"].diff() > 0).mean() > 0.6
    return points if in_another_unit else points.drop(columns=["t", "time"], errors="ignore")


def _measurements(points: pd.DataFrame) -> list[str]:
    """The measured columns that make a table more than a GPS log, whatever else its logger writes."""
    return [name for name in _measured(points) if name in QUANTITIES or not has_values(points, "lat")]


def _measured(points: pd.DataFrame) -> list[str]:
    return [
        name
        for name in value_columns(points)
        if name != SEGMENT
        and not _OF_A_GPS_LOG.search(name_key(name))
        and (sources(points, name) == Source.MEASURED).any()
    ]


def _finest_clock(points: pd.DataFrame) -> pd.DataFrame:
    """Of two clocks, the one that tells more rows apart: spreadsheets drop the seconds from a date."""
    if "elapsed" not in points:
        return points
    elapsed = points["elapsed"]
    points = points.drop(columns="elapsed")
    if elapsed.nunique() <= points["t"].nunique():
        return points
    if has_values(points, "time"):
        since = pd.to_timedelta(elapsed, unit="s")
        points["time"] = (points["time"] - since).max() + since
    return points.assign(t=elapsed)


def _with_step_checked(path: Path, track: Track) -> Track:
    """Sparse measurements are refused. A sparse GPS log loses the columns that may not be interpolated."""
    points = track.points
    if len(points) < 2:
        return track
    steps, duration_s = np.diff(points["t"].unique()), points["t"].iloc[-1]
    if not len(steps):
        raise InputError(f"{path.name} gives all rows of a walk the same time. Export times with seconds.")
    step = float(np.median(steps))
    sparse = step > 1.05 * COARSEST_STEP_S
    crawling = step >= (60 if "time" in points else 10) and track.length_m < 0.04 * duration_s
    if sparse and (crawling or _measurements(points)):
        raise too_coarse(path, step, maybe_ms=step >= 10 and "time" not in points)
    if track.length_m > 100 * duration_s and track.length_m > 10:
        raise InputError(
            f"{path.name} covers {track.length_m:,.0f} m in {duration_s:g} s. Check its clock and "
            "positions, give each walker a label, or put the unit of time in the header, as in 't (min)'."
        )
    if not sparse or not (names := _measured(points)):
        return track
    note = f"One row every {step:g} s is too few for a value each second. Left out: {listing(names)}."
    points = points.drop(columns=[*names, *map(source_column, names)], errors="ignore")
    return replace(track, points=points, notes=(*track.notes, note))


def _is_cumulative(level_db: Floats) -> bool:
    """Whether the level falls at times, but never faster than a mean since the first row can."""
    total_db = to_decibels(to_energy(level_db) * np.arange(1, len(level_db) + 1))
    never_loses = (np.maximum.accumulate(total_db) - total_db).max() <= _ROUNDING_DB
    return bool(never_loses and (np.diff(level_db) < 0).sum() >= 3 and np.ptp(level_db) >= 0.5)


def _with_checked_values(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """The table with shares as fractions, RMSSD in ms, every value in range and its source understood."""
    rated = _rated_sounds(path, table)
    timed = tuple(name for name in SOUND_TYPES if name not in rated)
    fractions = {**_as_fractions(path, table, SHARES), **_as_fractions(path, table, timed), **rated}
    checked = {name: table[name].to_numpy(float) for name in QUANTITIES if name in table} | fractions
    if "heart_rate" in checked:  # Straps write 0 when they lose contact.
        checked["heart_rate"] = np.where(checked["heart_rate"] == 0, np.nan, checked["heart_rate"])
    if has_values(table, "rmssd"):
        checked["rmssd"] = _rmssd_ms(path, _as_written(table, "rmssd")).to_numpy(float)
    for name, values in checked.items():
        meaning, slack = QUANTITIES[name], _ROUNDING if name in fractions else 0
        if (outside := (values < meaning.low - slack) | (values > meaning.high + slack)).any():
            span = f"{meaning.low:g} to {meaning.high:g} {meaning.unit}".replace("to inf", "or more")
            cause = f"but {name} must be {span.strip()}"
            raise cell_error(path, _as_written(table, name), pd.Series(outside), cause)
        checked[name] = values.clip(meaning.low, meaning.high)
    return _with_sources(path, table.assign(**checked))


def _rated_sounds(path: Path, table: pd.DataFrame) -> dict[str, Floats]:
    """As shares, the sounds whose header says that people rated them from 1 to 5."""
    heard = _above_zero(table, SOUND_TYPES)
    units = {name: unit_of(header_of(table, name)) for name in heard}
    rated = [name for name in heard if re.fullmatch(r"1\s*(?:[-–−]|to)\s*5|rating", units[name])]
    unstated = {name: values[~np.isnan(values)] for name, values in heard.items() if not units[name]}
    whole = all(np.isin(values, range(1, 6)).all() for values in unstated.values())
    if whole and (highest := {name: values.max() for name, values in unstated.items() if values.max() > 1}):
        header = header_of(table, max(highest, key=highest.__getitem__))
        raise InputError(
            f"{path.name} has only whole numbers from 1 to 5 in column '{header}'. If they are ratings, name "
            f"it '{header} (1-5)', and if they are percent of the time, '{header} (%)'."
        )
    for name in rated:
        if (outside := (table[name] < 1) | (table[name] > 5)).any():
            raise cell_error(path, _as_written(table, name), outside, "but a rating must be 1 to 5")
    return {name: rated_share(table[name]) for name in rated}


def _above_zero(table: pd.DataFrame, names: Sequence[str]) -> dict[str, Floats]:
    """Those of these columns that have a value above zero."""
    columns = {name: table[name].to_numpy(float) for name in names if name in table}
    return {name: values for name, values in columns.items() if (values > 0).any()}


def _as_fractions(path: Path, table: pd.DataFrame, group: tuple[str, ...]) -> dict[str, Floats]:
    present = _above_zero(table, group)
    # One large value among fractions is a slip, which the range check names; percentages have many.
    large = {name for name, values in present.items() if (values[values > 0] > 1 + _ROUNDING).mean() > 0.2}
    stated = {name for name in present if unit_of(header_of(table, name)) == "%"}
    percent = large | {name for name in stated if large or np.nanmax(present[name]) > 1}
    for name in sorted(present.keys() - percent):
        if name in stated or (large - stated and unit_of(header_of(table, name)) not in ("fraction", "0-1")):
            total = sum(
                np.nan_to_num(values) / (100 if other in percent else 1) for other, values in present.items()
            )
            if np.nanmax(present[name]) > 1 + _ROUNDING or (
                percent and group == SHARES and np.max(total) > 1.2
            ):
                percent.add(name)
                continue
            raise InputError(
                f"{path.name} has no value above 1 in column '{header_of(table, name)}', so it could be in "
                f"percent or in fractions. Write it as fractions and name it '{name} (fraction)'."
            )
    return {name: values / 100 if name in percent else values for name, values in present.items()}


def _rmssd_ms(path: Path, written: pd.Series) -> pd.Series:
    in_seconds = unit_of(str(written.name)) == "s"
    typical = written.median()
    if typical > 0 and in_seconds != (typical < _LARGEST_RMSSD_S):
        wrong, right = ("large for seconds", "ms") if in_seconds else ("small for milliseconds", "s")
        raise InputError(
            f"{path.name} has RMSSD around {typical:.2g}, too {wrong}. "
            f"If its unit is {right}, name the column 'rmssd ({right})'."
        )
    return written * 1000 if in_seconds else written


def _as_written(table: pd.DataFrame, name: str) -> pd.Series:
    return table[name].rename(header_of(table, name))


def _with_sources(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    owners = {
        name_key(source_column(spelling)): name
        for name in table.select_dtypes("number")
        for spelling in (name, name_key(header_of(table, name)))
    }
    found = {header: owners[key] for header in table if (key := name_key(header)) in owners}
    written = {source_column(owner): table[header] for header, owner in found.items()}
    stated = {name: _sources(path, cells) for name, cells in written.items()}
    changed = {
        name: cells for name, cells in stated.items() if cells is not written[name] or cells.name != name
    }
    return table.assign(**changed)[[*(name for name in table if name not in found), *stated]]


def _sources(path: Path, cells: pd.Series) -> pd.Series:
    known = {source.value for source in Source}
    if set(cells.unique()) <= known:
        return cells
    stated = cells.astype("str").str.strip(" .").str.lower()
    if (unknown := stated.notna() & ~stated.isin(known)).any():
        raise cell_error(path, cells, unknown, f"but a source is one of {', '.join(Source)}")
    return stated
