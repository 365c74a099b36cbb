"""Dates, times of day and elapsed times, however they are spelled."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser as dateutil

from streetphys_core.errors import OptionNeeded
from streetphys_core.readers.columns import unit_of
from streetphys_core.readers.numbers import MISSING, cell_error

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
        text = cells.astype("str").str.strip()
        text = text.mask(text.isin(MISSING | {""}))
        if dates is not None and text.dropna().iloc[:1].str.match(r"\d\d?[:.]\d\d(?![.]\d{4})").all():
            text = dates.ffill().astype("str").str.replace(r"[ T]00:00:00$", "", regex=True) + " " + text
        times = _from_text(path, text.rename(cells.name), day_first, either_order)
    if times.dtype.kind == "m":
        return times
    if times.dt.tz is None and zone is not None:
        times = _localized(path, cells, times, zone)
    return (times if times.dt.tz is None else times.dt.tz_convert("UTC")).dt.as_unit("us")


def seconds_from_start(times: pd.Series) -> pd.Series:
    return (times - times.min()).dt.total_seconds()


def time_zone(name: str | None) -> ZoneInfo | None:
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise OptionNeeded(
            f"'{name}' is not a time zone. Give one like Europe/Zurich.", "timezone"
        ) from error


def _localized(path: Path, cells: pd.Series, times: pd.Series, zone: ZoneInfo) -> pd.Series:
    with suppress(ValueError):
        return times.dt.tz_localize(zone, ambiguous="infer")
    unsure = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna() & times.notna()
    raise cell_error(path, cells, unsure, f"a time that the clocks of {zone} skipped or repeated")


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
