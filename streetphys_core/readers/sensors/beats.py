"""RR intervals from chest straps, watches and wristbands."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers import files
from streetphys_core.readers.columns import Column, unit_of
from streetphys_core.readers.devices import fit_messages
from streetphys_core.readers.sensors.channels import cut_short
from streetphys_core.readers.sensors.device_file import DeviceFile
from streetphys_core.readers.sensors.log import Log
from streetphys_core.readers.sensors.timing import check_forward, lost_time, start_in_name
from streetphys_core.streams import Event, Intervals

RR = Column(
    "rr",
    (
        "rr interval",
        "rr intervals",
        "rri",
        "rrms",
        "ibi",
        "interbeat interval",
        "nn",
        "nn interval",
        "ppinterval",
    ),
)
E4_IBI = re.compile(r"\A\W*(\d{9,10}(?:\.\d*)?), *IBI")

_TYPICAL_MS = (250, 2500)
_UNSTATED_MS = (330, 2500)  # Below this, a list is more likely in 1/256 s than from a pulse of over 180.
_LONGEST_LIST_BYTES = 4 * files.MB
_OFFSET_MS = 10_000
_EXACT_S = 0.02
_RR_INTERVAL_CODE = "238"


def _intervals(end_s: Floats, rr_ms: Floats, broken: np.typing.NDArray[np.bool_]) -> Intervals:
    """Without the zeros and blanks that stand for lost beats."""
    kept = rr_ms > 0
    follows = np.r_[False, kept[:-1]] & ~broken
    return Intervals(end_s[kept], rr_ms[kept], follows[kept], float(end_s[-1]))


def _counted(rr_ms: Floats, stamps_s: Floats | None = None, *, slack_s: float = 1.5) -> Intervals:
    """Beats placed by adding up intervals. Stamps, which arrive late, only show where beats were lost."""
    end_s = np.cumsum(np.nan_to_num(rr_ms).clip(0)) / 1000
    lost = (
        np.zeros(len(rr_ms)) if stamps_s is None else lost_time(stamps_s - end_s, window=30, least_s=slack_s)
    )
    return _intervals(end_s + np.cumsum(lost), rr_ms, lost > 0)


def _stamped(path: Path, rr_ms: Floats, stamps_s: Floats) -> Intervals:
    check_forward(path, stamps_s)
    steps_ms = np.diff(stamps_s) * 1000
    as_ends, as_starts = ((np.abs(steps_ms - rr) < 3).sum() for rr in (rr_ms[1:], rr_ms[:-1]))
    if as_starts > max(as_ends, len(steps_ms) / 2):  # Polar Sensor Logger stamps the beat that opens each.
        stamps_s = stamps_s + rr_ms / 1000
    counted = _counted(rr_ms, stamps_s, slack_s=0.25 if max(as_ends, as_starts) > len(steps_ms) / 2 else 1.5)
    shift = stamps_s[rr_ms > 0][0] - counted.end_s[0]
    return replace(counted, end_s=counted.end_s + shift, duration_s=counted.duration_s + shift)


def _typical(values: Floats) -> float:
    return float(np.median(values[values > 0])) if (values > 0).any() else 0.0


def _unstated_scale(values: Floats) -> int | None:
    return next((k for k in (1, 1000) if _UNSTATED_MS[0] <= _typical(values) * k <= _UNSTATED_MS[1]), None)


def looks_like_rr(values: Floats) -> bool:
    return _unstated_scale(values) is not None and not (values < 0).any()


def as_column(content: bytes) -> bytes:
    """A bare list typed on one line, or in seconds with decimal commas, as a column that is plainly one."""
    if len(content) < _LONGEST_LIST_BYTES:
        if re.fullmatch(rb"[\d.]+(?:[,; \t]+[\d.]+){2,}+[,;]?", content.strip()):
            separator = rb"[; \t]+" if re.search(rb";|,\d+[ \t]", content) else rb"[, \t]+"
            content = re.sub(separator, b"\n", content.strip())
        if re.fullmatch(rb"(?:[0-2](?:,\d+)?[\r\n]+){3,}+", content.strip() + b"\n"):
            content = content.replace(b",", b".")
    return content


def _in_ms(path: Path, header: str, values: Floats) -> Floats:
    unit = unit_of(header).replace(" ", "")
    ticks = re.fullmatch(r"s/([1-9]\d*)|1/([1-9]\d*)s?", unit)
    scale = 1000 / int(ticks[1] or ticks[2]) if ticks else {"ms": 1, "s": 1000, "us": 1e-3}.get(unit)
    scale = scale if unit else _unstated_scale(values)
    if scale is None or not _TYPICAL_MS[0] <= _typical(values) * scale <= _TYPICAL_MS[1]:
        raise InputError(
            f"{path.name} has values of about {f'{_typical(values):g} {unit}'.strip()}, which are not RR "
            "intervals in a unit that we know. Put the unit in a header, as in 'RR (ms)' or 'RR (s/256)'."
        )
    return values * scale


def read_rr(log: Log, header: str) -> DeviceFile:
    path, values = log.path, log.numbers([header])[:, 0]
    rr_ms = _in_ms(path, header, values)
    notes = log.notes
    if not unit_of(header):
        unit = "milliseconds" if _unstated_scale(values) == 1 else "seconds"
        notes += (f"It states no unit; its values were taken as RR intervals in {unit}.",)
    # A headless first column of whole numbers counts beats.
    if log.time_header and not (log.headless and log.cells[log.time_header].str.fullmatch(r"\d{1,6}").all()):
        clock = log.clock()
        # Logs of several measures leave the RR cell empty in rows without a beat.
        rows = np.isfinite(rr_ms)
        stamps = pd.Series(clock.seconds).ffill().bfill().to_numpy()[rows]
        rr_ms = rr_ms[rows]
        if len(stamps) > 1 and 0.5 < np.median(np.diff(stamps)) / _typical(rr_ms) < 2:
            stamps, notes = stamps / 1000, (*notes, "Its intervals show that its times are in milliseconds.")
        if not unit_of(header) and (np.abs(np.diff(stamps) * 1024 - rr_ms[1:]) < 2).sum() > 0.6 * len(rr_ms):
            rr_ms, notes = rr_ms / 1.024, (*log.notes, "Its times show that the intervals are in 1/1024 s.")
        intervals = _stamped(path, rr_ms, stamps)
        return DeviceFile(
            path.name, log.vendor.name, clock.start, intervals=intervals, notes=notes + clock.notes
        )
    intervals = _counted(rr_ms)
    if rr_ms[0] > _OFFSET_MS:
        intervals = _intervals(np.cumsum(np.nan_to_num(rr_ms)) / 1000, np.r_[0, rr_ms[1:]], rr_ms < 0)
        notes += (f"Its first value, {rr_ms[0] / 1000:g} s, was taken as the time of the first beat.",)
    start = start_in_name(path)
    notes += ("The start comes from the file's name.",) if start else ()
    name = "Elite HRV" if start and log.headless else "RR list"
    return DeviceFile(path.name, name, start, intervals=intervals, notes=notes)


def read_hrm(path: Path, text: str) -> DeviceFile:
    with files.parsing(path, "Polar HRM"):
        about = dict(re.findall(r"(?m)^(Date|StartTime|Length|Interval)=(\S+)", text))
        if about["Interval"] != _RR_INTERVAL_CODE:
            raise InputError(
                f"{path.name} holds a heart rate every {about['Interval']} s, not RR intervals. "
                "Record with the watch's R-R setting on."
            )
        rr_ms = np.array(re.findall(r"(?m)^\d+", text.split("[HRData]")[1].split("[")[0]), float)
        if rr_ms.sum() / 1000 < 0.9 * pd.Timedelta(about["Length"]).total_seconds() - 10:
            raise cut_short(path)
        start = pd.Timestamp(about["Date"]) + pd.Timedelta(about["StartTime"])
        return DeviceFile(path.name, "Polar HRM", start, intervals=_counted(_in_ms(path, "RR (ms)", rr_ms)))


def read_e4(path: Path, ibi: str, tags: str = "") -> DeviceFile:
    """IBI.csv opens with the Unix start, and then lists only the beats that the wristband was sure of."""
    opening, rows = E4_IBI.match(ibi), ibi.split()[1:]
    rows = [row for row in rows if row != "IBI"]
    if not opening or not rows:
        raise InputError(
            f"{path.name} holds no beats: the wristband found no clean pulse. Use another session."
        )
    with files.parsing(path, "Empatica E4"):
        unix_s = float(opening[1])
        end_s, rr_s = np.loadtxt(rows, delimiter=",", ndmin=2).T
        events = tuple(Event("tag", float(tag) - unix_s, float(tag) - unix_s) for tag in tags.split())
    check_forward(path, end_s)
    broken = np.r_[False, np.abs(np.diff(end_s) - rr_s[1:]) > _EXACT_S]
    return DeviceFile(
        path.name,
        "Empatica E4",
        pd.Timestamp(unix_s, unit="s", tz="UTC"),
        intervals=_intervals(end_s, _in_ms(path, "IBI (s)", rr_s), broken),
        events=events,
        notes=("Intervals come from the pulse at the wrist, which loses beats when the arm moves.",),
    )


def fit_intervals(path: Path) -> tuple[pd.Timestamp | None, Intervals | None]:
    """The first record's time, and the intervals from then. They have no stamps but the next record's."""
    rr_s: list[float] = []
    stamps: list[pd.Timestamp] = []
    start = None
    for name, found in fit_messages(path, "record", "hrv"):
        if name == "hrv":
            times = found.get("time")
            rr_s += [time for time in (times if isinstance(times, tuple) else (times,)) if time]
        elif hasattr(stamp := found.get("timestamp"), "tzinfo"):
            start = start or pd.Timestamp(stamp)
            stamps += [pd.Timestamp(stamp)] * (len(rr_s) - len(stamps))
    if not rr_s:
        return start, None
    seconds = [(stamp - start).total_seconds() for stamp in stamps] or [0.0]
    stamps_s = np.pad(seconds, (0, len(rr_s) - len(seconds)), "edge")
    return start, _counted(np.array(rr_s) * 1000, stamps_s, slack_s=5)
