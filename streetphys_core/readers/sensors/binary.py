"""Device files that are not tables: EDF, BDF, BIOPAC, XDF and audio.

Each library is slow to load, and waits until its format is read.
"""

import logging
import warnings
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers import files
from streetphys_core.readers.sensors.log import (
    AUDIO,
    MAX_SIGNAL_BYTES,
    DeviceFile,
    Request,
    check_samples,
    kind_of,
    pick_channels,
    sample_slots,
    spread,
    stated_start,
)
from streetphys_core.streams import Channel, ChannelKind, Event

_BLOCK_BYTES = 16 * files.MB
_NO_DATE = b"01.01.85"

_SLOWEST_AUDIO_HZ = 8000


@dataclass(frozen=True)
class _Records:
    """Where the data records lie. edfio decodes them, but keeps to itself when each one starts."""

    header: bytes
    size: int
    count: int
    annotations: slice | None

    @classmethod
    def of(cls, path: Path, file: BinaryIO) -> Self:
        fixed = file.read(256)
        signals = range(int(fixed[252:256]))
        about = file.read(256 * len(signals))
        width = 3 if fixed.startswith(b"\xff") else 2
        counts = about[216 * len(signals) :]
        edges = [0, *accumulate(width * int(counts[8 * at : 8 * at + 8]) for at in signals)]
        notes = [slice(*edges[at : at + 2]) for at in signals if about[16 * at + 1 :].startswith(b"DF Annot")]
        stated = int(fixed[236:244])
        present = (path.stat().st_size - len(fixed + about)) // edges[-1]
        if present < max(stated, 1):
            raise files.cut_short(path)
        return cls(fixed + about, edges[-1], stated if stated > 0 else present, next(iter(notes), None))

    def onsets(self, file: BinaryIO) -> Floats:
        """Seconds from the header's start time to each record."""

        def stamp(record: int) -> float:
            if self.annotations is None:
                return 0.0
            file.seek(len(self.header) + record * self.size + self.annotations.start)
            return float(file.read(self.annotations.stop - self.annotations.start).partition(b"\x14")[0])

        if self.annotations and self.header[193:197] == b"DF+D":
            return np.array([stamp(record) for record in range(self.count)])
        return stamp(0) + np.arange(self.count) * float(self.header[244:252])

    def decoded(self, file: BinaryIO, first: int, count: int) -> Any:
        import edfio

        file.seek(len(self.header) + first * self.size)
        header = self.header[:236] + b"%-8d" % count + self.header[244:]
        read = edfio.read_bdf if header.startswith(b"\xff") else edfio.read_edf
        return read(header + file.read(count * self.size), header_encoding="latin-1")


def read_edf(path: Path, request: Request) -> DeviceFile:
    """Read a block at a time, so that a day's recording stays cheap."""
    with files.parsing(path, "EDF or BDF"), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        records = _Records.of(path, file)
        opening = records.decoded(file, 0, 1)
        signals = opening.signals
        picked = pick_channels(path, [signal.label for signal in signals], request)
        onsets = records.onsets(file)
        onsets -= onsets[0]
        if (np.diff(onsets) < 0).any():
            raise InputError(f"{path.name} has records that go back in time. Export it again.")
        slots = {at: np.round(onsets * signals[at].sampling_frequency).astype(np.int64) for at in picked}
        lengths = {at: int(slots[at][-1]) + signals[at].samples_per_data_record for at in picked}
        check_samples(path, sum(lengths.values()))
        samples = {at: np.full(length, np.nan, np.float32) for at, length in lengths.items()}
        events = []
        per_block = max(1, _BLOCK_BYTES // records.size)
        for first in range(0, records.count, per_block):
            count = min(per_block, records.count - first)
            block = records.decoded(file, first, count)
            for at in picked:
                rows = block.signals[at].data.reshape(count, -1)
                samples[at][slots[at][first : first + count, None] + np.arange(rows.shape[1])] = rows
            for mark in block.annotations:  # edfio counts them from the block's first record.
                start_s = float(onsets[first] + mark.onset)
                events.append(Event(mark.text, start_s, start_s + (mark.duration or 0)))
        channels = tuple(
            Channel(
                signals[at].label.rstrip("."),
                kind,
                signals[at].physical_dimension,
                signals[at].sampling_frequency,
                samples[at],
            )
            for at, kind in picked.items()
        )
        name = "BDF" if records.header.startswith(b"\xff") else "EDF"
        return DeviceFile(path.name, name, _start(opening, records.header), channels, events=tuple(events))


def read_acq(path: Path, request: Request) -> DeviceFile:
    import bioread

    logging.getLogger("bioread").setLevel(logging.CRITICAL)
    with files.parsing(path, "BIOPAC"), path.open("rb") as file:
        about = bioread.read_headers(file).channels
        if not about:
            raise files.cut_short(path)
        picked = pick_channels(path, [channel.name for channel in about], request)
        check_samples(path, sum(about[at].point_count for at in picked))
        file.seek(0)
        reader = bioread.reader.Reader.read(file, list(picked) or [0])
        if reader.read_errors:
            raise files.cut_short(path)
        recording, channels = reader.datafile, []
        for at, kind in picked.items():
            channel = recording.channels[at]
            samples = channel.raw_data.astype(np.float32)
            if channel.dtype.kind != "f":
                samples *= channel.raw_scale_factor
                samples += channel.raw_offset
            channels.append(Channel(channel.name, kind, channel.units, channel.samples_per_second, samples))
        marks = recording.event_markers or []
        segments = [mark for mark in marks if mark.type_code == "apnd" or mark.text.startswith("Segment ")]
        # Some versions count markers from a point other than the first sample, in 32 bits that wrap.
        origin = segments[0].sample_index if segments and segments[0].sample_index >= 2**31 else 0
        seconds = [(mark.sample_index - origin) % 2**32 / recording.samples_per_second for mark in marks]
        events = tuple(Event(mark.text or mark.type, at, at) for mark, at in zip(marks, seconds, strict=True))
        created = recording.earliest_marker_created_at
    note = f"It joins {len(segments)} segments end to end; any pause between them is not counted."
    return DeviceFile(
        path.name,
        "BIOPAC",
        pd.Timestamp(created) if created else None,
        tuple(channels),
        events=events,
        notes=(note,) if len(segments) > 1 else (),
    )


def read_xdf(path: Path, request: Request) -> DeviceFile:
    import pyxdf

    logging.getLogger("pyxdf").setLevel(logging.CRITICAL)  # It logs a traceback for a damaged chunk.
    files.read_head(path, 1, limit=files.MAX_FILE_BYTES)  # pyxdf loads a whole file.
    with files.parsing(path, "XDF"), path.open("rb") as file:
        streams, header = pyxdf.load_xdf(file)
        if not streams or not all(stream.get("footer") for stream in streams):
            raise files.cut_short(path)
        streams = [stream for stream in streams if len(stream["time_stamps"])]
        zero = min(stream["time_stamps"][0] for stream in streams)
        regular = [
            stream
            for stream in streams
            if float(_field(stream["info"], "nominal_srate")) > 0
            and isinstance(stream["time_series"], np.ndarray)
            and len(stream["time_stamps"]) > 1
        ]
        described = [entry for stream in regular for entry in _described(stream)]
        picked = pick_channels(
            path, [entry[0] for entry in described], request, [entry[2] for entry in described]
        )
        channels, first = [], 0
        for stream in regular:
            values, seconds = stream["time_series"], stream["time_stamps"] - zero
            if wanted := [at for at in picked if first <= at < first + values.shape[1]]:
                slots, rate_hz = sample_slots(path, seconds)
                signals = spread(
                    path, values[:, np.array(wanted) - first], slots + round(seconds[0] * rate_hz)
                )
                for at, samples in zip(wanted, signals, strict=True):
                    channels.append(Channel(described[at][0], picked[at], described[at][1], rate_hz, samples))
            first += values.shape[1]
        events = [
            Event(" ".join(map(str, row)), float(at - zero), float(at - zero))
            for stream in streams
            if _field(stream["info"], "channel_format") == "string"
            or ("marker" in _field(stream["info"], "type").lower() and not any(stream is s for s in regular))
            for row, at in zip(stream["time_series"], stream["time_stamps"], strict=True)
        ]
        start = stated_start(_field(header["info"], "datetime"))
    events.sort(key=lambda event: event.start_s)
    notes = ("The start is when the recorder opened the file, which can be seconds off.",) if start else ()
    return DeviceFile(path.name, "XDF", start, tuple(channels), events=tuple(events), notes=notes)


def read_audio(path: Path, request: Request) -> DeviceFile:
    """Only that it is audio: levels need a calibration, and cameras stamp local time as if it were UTC."""
    from streetphys_core.readers.media import audio_blocks

    audio_blocks(path)
    return DeviceFile(path.name, AUDIO, None)


def read_wav(path: Path, request: Request) -> DeviceFile:
    from scipy.io import wavfile

    from streetphys_core.readers.media import audio_blocks, check_whole

    signal = request.expect in ("ecg", "eeg") or {"ecg", "eeg"} & request.columns.keys()
    if not signal and audio_blocks(path)[0] >= _SLOWEST_AUDIO_HZ:
        return DeviceFile(path.name, AUDIO, None)
    with files.parsing(path, "WAV"), warnings.catch_warnings(action="ignore"):
        files.read_head(path, 1, limit=MAX_SIGNAL_BYTES)
        check_whole(path)
        try:
            rate_hz, values = wavfile.read(path, mmap=True)
        except ValueError:  # Samples of 24 bits cannot be mapped.
            rate_hz, values = wavfile.read(path)
        values = values.reshape(len(values), -1)
    named = kind_of(path.stem)
    if request.expect is None and not signal and named != "other":
        request = replace(request, expect=named)
    names = [f"Channel {at + 1}" for at in range(values.shape[1])]
    channels = []
    try:
        picked = pick_channels(path, names, request)
        check_samples(path, len(values) * len(picked))
        for at, kind in picked.items():
            channels.append(Channel(names[at], kind, "", float(rate_hz), np.array(values[:, at], np.float32)))
    finally:
        del values  # A refusal's traceback would keep the file mapped, and Windows could not delete it.
    return DeviceFile(path.name, "WAV", None, tuple(channels))


def _start(edf: Any, header: bytes) -> pd.Timestamp | None:
    try:
        return None if header[168:176] == _NO_DATE else pd.Timestamp.combine(edf.startdate, edf.starttime)
    except ValueError:  # Anonymised, or not a date.
        return None


def _field(node: Any, *names: str) -> Any:
    """A value in pyxdf's nested lists of XML elements, or ''."""
    for name in names:
        node = (node.get(name) or [""])[0] if isinstance(node, dict) else ""
    return node or ""


def _described(stream: Any) -> list[tuple[str, str, ChannelKind]]:
    """The name, unit and kind of each channel of an XDF stream."""
    info = stream["info"]
    listed = dict(enumerate((_field(info, "desc", "channels") or {}).get("channel", [])))
    described = []
    for at in range(stream["time_series"].shape[1]):
        label, unit, stated = (_field(listed.get(at), name) for name in ("label", "unit", "type"))
        # The stream's type holds for channels that say nothing themselves; AUX in an EEG stream is not EEG.
        silent = not label or label.lower().removeprefix("ch").strip("anel_ ").isdigit()
        kind = kind_of(label)
        if kind == "other" and (silent or stated) and "aux" not in label.lower():
            kind = kind_of(stated or _field(info, "type"))
        described.append((label or f"{_field(info, 'name')} {at + 1}", unit, kind))
    return described
