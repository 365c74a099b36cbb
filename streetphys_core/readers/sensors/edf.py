"""EDF and BDF, with or without the plus, read a block at a time so that a day's recording stays cheap."""

import warnings
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, Self

import edfio
import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers import files
from streetphys_core.readers.sensors.channels import check_samples, cut_short, pick_channels
from streetphys_core.readers.sensors.device_file import DeviceFile, Request
from streetphys_core.streams import Channel, Event

_BLOCK_BYTES = 16 * files.MB
_NO_DATE = b"01.01.85"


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
            raise cut_short(path)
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

    def decoded(self, file: BinaryIO, first: int, count: int) -> edfio.Edf | edfio.Bdf:
        file.seek(len(self.header) + first * self.size)
        header = self.header[:236] + b"%-8d" % count + self.header[244:]
        read = edfio.read_bdf if header.startswith(b"\xff") else edfio.read_edf
        return read(header + file.read(count * self.size), header_encoding="latin-1")


def _start(edf: edfio.Edf | edfio.Bdf, header: bytes) -> pd.Timestamp | None:
    try:
        return None if header[168:176] == _NO_DATE else pd.Timestamp.combine(edf.startdate, edf.starttime)
    except ValueError:  # Anonymised, or not a date.
        return None


def read_edf(path: Path, request: Request) -> DeviceFile:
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
