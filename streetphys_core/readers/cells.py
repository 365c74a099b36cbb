"""What a table's text means: the names of its columns, its numbers and its times."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as dateutil

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.walk import Mask

_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
_BARE_UNIT = re.compile(
    r"[\s_/]+(?:in[\s_])?(%|percent|pct|ms|s|sec|seconds|minutes|m|km|db|dba|bpm|deg|degrees|utc|gmt"
    # After any other word, "min" is a minimum and "ns" a hemisphere.
    r"|(?:(?<=time.)|(?<=timestamp.)|(?<=^t.))(?:min|us|ns))$"
)
_UNIT_SPELLINGS = {
    **dict.fromkeys(("percent", "pct"), "%"),
    **dict.fromkeys(("sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("msec", "millis", "millisecond", "milliseconds"), "ms"),
    "minutes": "min",
    "gmt": "utc",
}

DecimalMark = Literal[".", ","]

_NO_VALUE = "na n/a n.a. nan null none - -- --- -.- – — #n/a inf -inf"
MISSING = frozenset(f"{_NO_VALUE} {_NO_VALUE.upper()} {_NO_VALUE.title()} NaN".split())
_MISSING = pa.array(MISSING, pa.large_string())

_SAMPLE = 1000
_LARGEST = 1e30
"""Loggers write 9.9e37 or 3.4e38 for no reading."""
_SPELLING = {
    ".": r"[+-]?(?:(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?",
    ",": r"[+-]?(?:(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d*)?|,\d+)(?:[eE][+-]?\d+)?",
}
_PLAIN = {".": None, ",": bytes.maketrans(b",.", b".?"), None: bytes.maketrans(b".", b"?")}
"""For each decimal mark, what makes its plain numbers readable at once, and spoils those that need care."""
EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_SPACE = " \u00a0\u202f\u2009"
_DRESSING = f"^'|[$€£¥][{_SPACE}]*|[{_SPACE}]*(?:[$€£¥%°]|(?i:db ?\\(?a?\\)?|bpm))$"

_SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}
_UNIX_S = (3e8, 5e9)  # 1979 to 2128
_SPREADSHEET_DAYS = (29_000, 73_000)
_CLOCK = (
    r"(?i)^(?P<day>.*?)(?:^|[T ,_]+|[ ,]+at )(?P<hour>\d{1,2})[:.h](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?[\s\x{202f}]*(?P<half>[ap])?(?:\.?m\.?)?\s*"
    r"(?P<utc>Z|UTC|GMT)?\s*(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?$"
)
_DEFAULTS = (datetime.fromisoformat("2001-01-01"), datetime.fromisoformat("2003-03-03"))
_NOT_A_TIME = "where a date or time belongs"


@dataclass(frozen=True)
class Column:
    """A column that a reader wants: our name for it, then other names in order of preference."""

    name: str
    aliases: tuple[str, ...] = ()
    kind: Literal["number", "text", "any"] = "any"
    required: bool = False
    not_in: tuple[str, ...] = ()
    """Units that make a namesake something else: `road (m)` is no share of the view."""

    @property
    def keys(self) -> list[str]:
        return [name_key(name) for name in (self.name, *self.aliases)]


def match_columns(
    path: Path, headers: Sequence[str], wanted: Sequence[Column], columns: Mapping[str, str] | None = None
) -> dict[str, str]:
    """Our name to the file's header, for each column found. `columns` holds the user's own choices."""
    keys = {header: name_key(header) for header in headers}
    units = {header: unit_of(header) for header in headers}
    found: dict[str, str] = {}

    def find(ours: str, names: Iterable[str], among: Sequence[str]) -> None:
        for name in names:
            key = name_key(name)
            matches = (
                [header for header in among if header == name]
                or [header for header in among if _plain(header) == _plain(name)]
                or [header for header in among if key and keys[header] == key]
            )
            if len(matches) > 1:
                raise columns_needed(
                    path, f"has several columns that could be {ours} ({listing(matches)})", [ours], headers
                )
            if matches:
                found[ours] = matches[0]
                return

    for ours, theirs in (columns or {}).items():
        find(ours, [theirs], [header for header in headers if header not in found.values()])
        if ours not in found:
            raise columns_needed(path, f"has no column '{theirs}' left to use as {ours}", [ours], headers)
    for column in wanted:
        if column.name not in found:
            free = [h for h in headers if h not in found.values() and units[h] not in column.not_in]
            find(column.name, (column.name, *column.aliases), free)
    if missing := [column.name for column in wanted if column.required and column.name not in found]:
        raise columns_missing(path, missing, headers)
    return found


def to_numbers(path: Path, cells: pd.Series, decimal: DecimalMark | None = None) -> pd.Series:
    """Floats from text. `decimal` settles cells like 1.234, where the column's other cells do not.

    `35%` is 0.35, unless the header says that the whole column is in percent.
    """
    with suppress(pa.ArrowInvalid):
        return _cast(cells, _PLAIN[decimal])

    known = cells.mask(cells.isin(MISSING))
    if (unit := unit_of(str(cells.name))).isalpha():
        known = known.str.removesuffix(unit).str.rstrip()
    bare = _undressed(known)
    point, comma = _spelled_with(bare)
    if (stray := known.notna() & ~point & ~comma).any():
        raise cell_error(path, cells, stray, "where a number belongs")
    proves_point, proves_comma = (point & ~comma).any(), (comma & ~point).any()
    if decimal is None and proves_point != proves_comma:
        decimal = "." if proves_point else ","
    if decimal is None and (unsure := bare.str.fullmatch(EITHER_WAY)).any():
        value, row = bare[unsure].iloc[0], bare.index[unsure][0]
        raise OptionNeeded(
            f"{path.name} has '{value}' in row {row} of column '{cells.name}', which could be "
            f"{value.replace(',', '.')} or {value.replace(',', '').replace('.', '')}. "
            "Say which decimal mark it uses, or save it as xlsx.",
            "decimal",
        )
    by_comma = comma if decimal == "," else comma & ~point
    numbers = _cast(bare.str.replace(",", "").mask(by_comma, bare.str.replace(".", "").str.replace(",", ".")))
    if unit == "%":
        return numbers
    return numbers.mask(known.str.endswith("%"), numbers / 100)


def parse_times(
    path: Path,
    cells: pd.Series,
    *,
    dates: pd.Series | None = None,
    timezone: str | None = None,
    day_first: bool | None = None,
    need_dates: bool = True,
) -> pd.Series:
    """Times in UTC if the file or `timezone` gives their zone, else naive; timedeltas if they have no date.

    Numbers are Unix time in any unit, spreadsheet days, or elapsed time in the unit of the series' name.
    `dates` is a separate date column. Without `need_dates` only the intervals between naive times matter,
    so 01/02/2024 needs no `day_first`.
    """
    zone = time_zone("UTC" if unit_of(str(cells.name)) == "utc" else timezone)
    either_order = not need_dates and zone is None
    if cells.dtype.kind in "iuf":
        times = _from_numbers(cells)
    elif cells.dtype.kind in "Mm":
        times = cells
    else:
        text = filled(cells)
        if dates is not None and text.dropna().iloc[:1].str.match(r"\d\d?[:.]\d\d(?![.]\d{4})").all():
            text = dates.ffill().astype("str").str.replace(r"[ T]00:00:00$", "", regex=True) + " " + text
        times = _from_text(path, text.rename(cells.name), day_first, either_order)
    if times.dtype.kind == "m":
        return times
    if times.dt.tz is None and zone is not None:
        times = _localized(path, cells, times, zone)
    return (times if times.dt.tz is None else times.dt.tz_convert("UTC")).dt.as_unit("us")


@lru_cache(maxsize=4096)
def name_key(header: str) -> str:
    """A header without its letter case, spacing, punctuation and unit."""
    return re.sub(r"[\W_]+", "", _BARE_UNIT.sub("", _BRACKETS.sub("", _plain(header)).strip()))


def unit_of(header: str) -> str:
    """The unit that a header states, as in `t (ms)` or `greenery_percent`, in lower case; else ''."""
    text = _plain(header)
    bracket, bare = _BRACKETS.search(text), _BARE_UNIT.search(text)
    unit = bracket[0][1:-1].strip() if bracket else bare[1] if bare else "%" if "%" in text else text
    return _UNIT_SPELLINGS.get(unit, unit if bracket or bare or unit in ("%", "ms", "utc") else "")


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = [name[:40] for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def columns_missing(path: Path, missing: Sequence[str], headers: Sequence[str]) -> ColumnsNeeded:
    return columns_needed(path, f"has no column for {' or '.join(missing)}", missing, headers)


def filled(cells: pd.Series) -> pd.Series:
    """Trimmed text, with NaN for an empty cell and for words such as n/a."""
    text = cells.astype("str").str.strip()
    return text.mask(text.isin(MISSING | {""}))


def columns_needed(path: Path, cause: str, missing: Sequence[str], headers: Sequence[str]) -> ColumnsNeeded:
    message = f"{path.name} {cause}. Rename or choose among its columns: {listing(headers)}."
    return ColumnsNeeded(message, missing, headers)


def cell_error(path: Path, cells: pd.Series, bad: pd.Series, cause: str) -> InputError:
    """The error for the first bad cell. The index of `cells` holds the file's row numbers."""
    first = int(bad.to_numpy(bool).argmax())
    return InputError(
        f"{path.name} has '{str(cells.iloc[first])[:40]}' in row {cells.index[first]} of column "
        f"'{cells.name}', {cause}. Correct or empty that cell."
    )


def survey(cells: pd.Series) -> tuple[float, set[DecimalMark]]:
    """From a sample: the share of filled cells that are numbers, and the decimal marks that they prove."""
    text = _sample(as_arrow(cells))
    if len(text) and not re.search("[0-9\uff10-\uff19]", "".join(text.unique().to_pylist())):
        return 0.0, set()
    sample = pd.Series(text, dtype="str")
    point, comma = _spelled_with(sample)
    if not (point | comma).all():
        point, comma = _spelled_with(_undressed(sample))
    alone: dict[DecimalMark, Mask] = {".": point & ~comma, ",": comma & ~point}
    share = float((point | comma).mean()) if len(sample) else 1.0
    return share, {mark for mark in alone if alone[mark].any()}


def as_arrow(cells: pd.Series) -> pa.ChunkedArray:
    """Text for Arrow's own functions. On a small file, pandas takes longer to call them than they run."""
    return pa.chunked_array(pa.array(cells.astype("str").array if cells.dtype != "str" else cells.array))


def seconds_from_start(times: pd.Series) -> pd.Series:
    return (times - times.min()).dt.total_seconds()


def time_zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise OptionNeeded(
            f"'{name}' is not a time zone. Give one like Europe/Zurich.", "timezone"
        ) from error


def _plain(header: str) -> str:
    return unicodedata.normalize("NFKC", header).casefold().strip()


def _cast(cells: pd.Series, marks: bytes | None = None) -> pd.Series:
    """`marks` translates the cells' bytes first, which is ten times quicker than replacing cell by cell."""
    text = as_arrow(cells)
    if marks:
        whole = text.combine_chunks()
        *frame, letters = whole.buffers()
        translated = pa.py_buffer(letters.to_pybytes().translate(marks))
        text = pa.Array.from_buffers(whole.type, len(whole), [*frame, translated], offset=whole.offset)
    values = text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    numbers = pd.Series(values, cells.index, name=cells.name, copy=False)
    return numbers.mask(endless) if (endless := np.abs(values) > _LARGEST).any() else numbers


def _undressed(cells: pd.Series) -> pd.Series:
    """Without currency signs, units, and the spaces or apostrophes that group thousands."""
    if cells.str.contains("[\uff10-\uff19]").any():  # Full-width digits, from East Asian keyboards.
        cells = cells.str.normalize("NFKC")
    bare = cells.str.replace(_DRESSING, "", regex=True).str.replace("−", "-")
    grouped = bare.str.fullmatch(f"[+-]?\\d{{1,3}}(?:[{_SPACE}'’]\\d{{3}})+(?:[.,]\\d*)?")
    return bare.mask(grouped, bare.str.replace(f"[{_SPACE}'’]", "", regex=True)) if grouped.any() else bare


def _spelled_with(cells: pd.Series) -> tuple[Mask, Mask]:
    """Which cells are numbers with a decimal point, and which with a decimal comma. Many are both."""
    point, comma = (cells.str.fullmatch(_SPELLING[mark]).to_numpy(bool) for mark in ".,")
    return point, comma


def _from_numbers(cells: pd.Series) -> pd.Series:
    numbers = cells.astype(float)
    known = numbers.dropna()
    typical = known.median() if len(known) else 0.0
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_S[0] < typical / per_second < _UNIX_S[1]:
            # Loggers write 0 until their clock is set.
            unix_s = (numbers / per_second).where(lambda s: s.between(*_UNIX_S))
            return _elapsed(unix_s) + pd.Timestamp(0, tz="UTC")
    if 1.9e13 < typical < 2.2e13:
        with suppress(ValueError):
            return pd.to_datetime(numbers.astype("Int64").astype("str"), format="%Y%m%d%H%M%S")
    unit = unit_of(str(cells.name))
    steps = known.diff().abs()
    if (
        not unit
        and _SPREADSHEET_DAYS[0] < typical < _SPREADSHEET_DAYS[1]
        and steps[steps > 0].median() < 2e-4
    ):
        return _elapsed((numbers * 86_400).round(3)) + pd.Timestamp("1899-12-30")
    return _elapsed(numbers * _SECONDS_IN.get(unit, 1.0))


def _elapsed(seconds: pd.Series) -> pd.Series:
    microseconds = (seconds.clip(-1e12, 1e12) * 1e6).round().to_numpy(float)
    return pd.Series(microseconds.astype("timedelta64[us]"), seconds.index, name=seconds.name)


def _from_text(path: Path, text: pd.Series, day_first: bool | None, either_order: bool) -> pd.Series:
    for iso in (pa.timestamp("us", "UTC"), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            pa.array(text.iloc[:10]).cast(iso)  # A failing cast still goes through every row.
            return pa.array(text).cast(iso).to_pandas().set_axis(text.index).rename(text.name)

    # Stopwatches and spreadsheets leave out the hour.
    stopwatch = r"^(\d\d:\d\d)$" if unit_of(str(text.name)) == "mm:ss" else r"^(\d\d:\d\d[.,]\d+)$"
    spelled = text.mask(text.str.match(stopwatch), "0:" + text)
    spelled = spelled.str.replace(r"^(\d{8})[T_ ](\d\d)(\d\d)(\d\d)", r"\1T\2:\3:\4", regex=True)
    found = pc.extract_regex(pa.chunked_array(pa.array(spelled)), _CLOCK)
    parts = pa.Table.from_struct_array(found).to_pandas().set_axis(text.index)
    timed = parts["hour"].notna()
    parts = parts.fillna("")

    def number(digits: pd.Series) -> pd.Series:
        return pd.Series(pa.array("0" + digits).cast(pa.float64()).to_numpy(), text.index)

    hour, minute, second = number(parts["hour"]), number(parts["minute"]), number(parts["second"])
    half = parts["half"].str.lower()
    hour = hour.mask(half != "", hour % 12 + 12 * (half == "p"))
    days = parts["day"].where(timed, text).replace("", np.nan)
    if (bad := (minute > 59) | (second > 60) | ((hour > 24) & days.notna())).any():
        raise cell_error(path, text, bad, _NOT_A_TIME)
    seconds = (hour * 3600 + minute * 60 + second + number("." + parts["fraction"] + "0")).where(text.notna())
    if days.count() <= text.count() / 2:
        if days.notna().any():
            raise cell_error(path, text, days.notna(), "where a time of day belongs")
        return _elapsed(_past_midnight(seconds.rename(text.name)))
    if (undated := days.isna() & text.notna()).any():
        raise cell_error(path, text, undated, "a time that lacks its date")

    zoned = (parts["utc"] != "") | (parts["sign"] != "")
    if zoned.any() and (naive := ~zoned & text.notna()).any():
        raise cell_error(path, text, naive, "a time that lacks the zone that the others have")
    offset = number(parts["zone_hour"]) * 3600 + number(parts["zone_minute"]) * 60
    clock = _elapsed(seconds - offset.mask(parts["sign"] == "-", -offset))
    times = _on_dates(path, text, days, clock, day_first, either_order and not zoned.any())
    return times.dt.tz_localize("UTC") if zoned.any() else times


def _past_midnight(seconds: pd.Series) -> pd.Series:
    return seconds + 86_400 * (seconds.ffill().diff() < -23 * 3600).cumsum()


def _on_dates(
    path: Path, text: pd.Series, days: pd.Series, clock: pd.Series, day_first: bool | None, either_order: bool
) -> pd.Series:
    codes, spellings = days.factorize()
    readings = []
    for order in (True, False) if day_first is None else (day_first,):
        dates = []
        for spelling in spellings:
            dates.append(_date(spelling, order))
            if dates[-1] is None:
                break
        midnights = np.array(dates + [None] * (len(spellings) + 1 - len(dates)), "datetime64[us]")
        readings.append(clock + midnights[codes])
    whole = [times for times in readings if times.count() == text.count()]
    if not whole:
        raise cell_error(path, text, max(readings, key=pd.Series.count).isna() & text.notna(), _NOT_A_TIME)
    # Nobody writes the month first with dots.
    if len(whole) == 1 or whole[0].equals(whole[1]) or spellings.str.contains(".", regex=False).all():
        return whole[0]
    longest_step = [times.dropna().diff().abs().max() for times in whole]
    # A log that runs through midnight is unbroken in one order only.
    if either_order or min(longest_step) < pd.Timedelta(hours=1) < pd.Timedelta(days=27) < max(longest_step):
        return whole[int(longest_step[1] < longest_step[0])]
    row = int(((whole[0] != whole[1]) & text.notna()).argmax())
    first, second = (f"{times.iloc[row].day} {times.iloc[row]:%B}" for times in whole)
    raise OptionNeeded(
        f"{path.name} has '{text.iloc[row]}' in row {text.index[row]}, which could be {first} or {second}. "
        "Say whether the day comes first, or write dates like 2024-12-31.",
        "day_first",
    )


def _date(spelling: str, day_first: bool) -> date | None:
    """The date in exactly this order, where the spelling leaves the order open."""
    numeric = re.fullmatch(r"(?:[^\W\d]+\.?,? )?(\d\d?)[./ -]+(\d\d?)[./ -]+(\d{4}|\d\d)\.?", spelling)
    with suppress(ValueError, OverflowError):
        if numeric:
            day, month = (numeric[1], numeric[2]) if day_first else (numeric[2], numeric[1])
            year = int(numeric[3]) + (0 if len(numeric[3]) == 4 else 2000 if numeric[3] < "69" else 1900)
            return date(year, int(month), int(day))
        # The parser fills what is missing from a default, so a whole date is one that two defaults agree on.
        plain = re.sub("[年月日]", " ", spelling)
        one, other = (dateutil.parse(plain, default=default, ignoretz=True) for default in _DEFAULTS)
        return one.date() if one == other and one.time() == time() else None
    return None


def _localized(path: Path, cells: pd.Series, times: pd.Series, zone: ZoneInfo) -> pd.Series:
    with suppress(ValueError):
        return times.dt.tz_localize(zone, ambiguous="infer")
    unsure = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna() & times.notna()
    raise cell_error(path, cells, unsure, f"a time that the clocks of {zone} skipped or repeated")


def _sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    spread = text[:: len(text) // _SAMPLE + 1].drop_null()
    spread = spread if len(spread) >= min(len(text), 20) else text.drop_null()[:_SAMPLE]
    return spread.filter(pc.invert(pc.is_in(spread, _MISSING)))
