"""From a device's file to a stream, which gives a value for any second of its own clock."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.geo import Floats
from streetphys_core.quantities import SHARES, SOUND_TYPES
from streetphys_core.readers.cells import listing, name_key
from streetphys_core.readers.files import VIDEO_SUFFIXES
from streetphys_core.readers.sensors.log import AUDIO, DeviceFile, OtherContent
from streetphys_core.readers.sensors.read import read_device
from streetphys_core.readers.sensors.sound import sound_type
from streetphys_core.signals.beats import Beats, detect_beats
from streetphys_core.signals.eeg import CleanEeg, band_powers, band_ratios, clean_eeg, to_microvolts
from streetphys_core.signals.hrv import mostly_noise, rolling_hrv
from streetphys_core.signals.sound import a_weighted_levels, level_per_second, sound_type_shares
from streetphys_core.streams import Channel, Event, Intervals, Levels
from streetphys_core.walk import Source, has_values

Kind = Literal["ecg", "rr", "eeg", "sound", "sound_types", "video"]
KINDS: dict[Kind, str] = {
    "ecg": "ECG",
    "rr": "RR intervals",
    "eeg": "EEG",
    "sound": "Sound level",
    "sound_types": "Sound types",
    "video": "Video",
}

MAX_RECORDING_DAYS = 100
_BAND_ROW_LASTS_S = 2.0

_SHORTEST_S: dict[Kind, float] = {"ecg": 30, "rr": 30, "eeg": 4, "sound": 1, "sound_types": 1, "video": 1}


@dataclass(frozen=True, eq=False)
class Stream(ABC):
    kind: Kind
    device: DeviceFile
    duration_s: float

    def __post_init__(self) -> None:
        if not self.duration_s <= MAX_RECORDING_DAYS * 86_400:
            raise InputError(
                f"{self.device.name} spans {self.duration_s / 86_400:,.0f} days, past the limit of "
                f"{MAX_RECORDING_DAYS}. Look for a wrong time or value in it, or export only the walk."
            )

    @abstractmethod
    def at(self, ends_s: Floats) -> pd.DataFrame:
        """One row of walk columns for the window that ends at each of these seconds; the main one first."""

    @cached_property
    def per_second(self) -> pd.DataFrame:
        """`t` and the values, on the stream's own clock."""
        seconds = np.arange(int(self.duration_s + 1e-6) + 1)
        return self.at(seconds.astype(float)).set_axis(pd.Index(seconds, name="t")).reset_index()

    @property
    def source(self) -> Source:
        return Source.SIMULATED if "simulated" in self.device.name.casefold() else Source.MEASURED


@dataclass(frozen=True, eq=False)
class HeartStream(Stream):
    intervals: Intervals

    def at(self, ends_s: Floats) -> pd.DataFrame:
        values = rolling_hrv(self.intervals, ends_s=ends_s)
        if self.kind == "rr":
            values.loc[mostly_noise(self.intervals, ends_s)] = np.nan
        return values


@dataclass(frozen=True, eq=False)
class EcgStream(HeartStream):
    channel: Channel
    beats: Beats


@dataclass(frozen=True, eq=False)
class EegStream(Stream):
    channels: tuple[Channel, ...]
    """In microvolts."""
    cleaned: tuple[CleanEeg, ...]

    def at(self, ends_s: Floats) -> pd.DataFrame:
        return band_ratios([band_powers(clean, ends_s=ends_s) for clean in self.cleaned])


@dataclass(frozen=True, eq=False)
class BandStream(Stream):
    """Band powers that the device worked out itself."""

    bands: pd.DataFrame

    def at(self, ends_s: Floats) -> pd.DataFrame:
        per_second = self.bands.groupby(np.ceil(self.bands["end_s"] - ends_s[0] % 1) + ends_s[0] % 1).mean()
        return band_ratios([per_second.reindex(ends_s, method="ffill", tolerance=_BAND_ROW_LASTS_S - 0.5)])


@dataclass(frozen=True, eq=False)
class SoundStream(Stream):
    levels: Levels

    def at(self, ends_s: Floats) -> pd.DataFrame:
        return level_per_second(self.levels, ends_s=ends_s).to_frame()

    @cached_property
    def per_second(self) -> pd.DataFrame:
        """With the last piece of a second, which may hold much of the energy."""
        return level_per_second(self.levels).reset_index()


@dataclass(frozen=True, eq=False)
class SoundTypeStream(Stream):
    """Between its marks nothing was heard; outside its span nobody listened."""

    marks: tuple[Event, ...]

    def at(self, ends_s: Floats) -> pd.DataFrame:
        shares = sound_type_shares(self.marks, ends_s=ends_s)
        shares.loc[(ends_s <= 0) | (ends_s > np.ceil(self.duration_s))] = np.nan
        return shares

    def lasting(self, duration_s: float) -> "SoundTypeStream":
        """Labels end with their last mark, but cover the whole recording that they were made from."""
        return replace(self, duration_s=max(self.duration_s, duration_s))


@dataclass(frozen=True, eq=False)
class ViewStream(Stream):
    """The view shares of a video's frames, by second."""

    shares: pd.DataFrame
    album: str | None = None
    """Where a workspace keeps the frames."""

    @classmethod
    def of(cls, name: str, scores: pd.DataFrame) -> "ViewStream":
        """From a video's scores. Its start is known only where the camera recorded GPS time."""
        timed = scores.dropna(subset="time") if has_values(scores, "time") else None
        start = None if timed is None else timed["time"].iloc[0] - pd.Timedelta(seconds=timed["t"].iloc[0])
        shares = scores.groupby("t")[list(SHARES)].mean()
        return cls("video", DeviceFile(name, "frames", start), float(shares.index[-1]), shares)

    def at(self, ends_s: Floats) -> pd.DataFrame:
        return self.shares.reindex(np.round(ends_s))


class Settings(BaseModel):
    """What the user adds to, or corrects in, what a file says about a stream."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    channels: tuple[str, ...] = ()
    """By default the first ECG channel, or all EEG channels."""
    rate_hz: float | None = Field(None, gt=0)
    unit: str | None = None
    detector: Literal["default", "paper"] = "default"
    full_scale_db: float | None = Field(None, gt=0, lt=200)
    """For audio: the level that a full-scale 1 kHz sine would have."""


def read_stream(path: str | Path, kind: Kind, settings: Settings | None = None, **reading: Any) -> Stream:
    """One stream of a file; `reading` holds the options of `read_device`."""
    path = Path(path)
    settings = settings or Settings()
    if kind == "video":
        from streetphys_core.perception.batch import find_shares  # Loads torch.

        if path.suffix.lower() not in VIDEO_SUFFIXES:
            raise InputError(f"{path.name} is not a video. Use {', '.join(VIDEO_SUFFIXES)}.")
        return ViewStream.of(path.name, find_shares(path))
    if settings.channels:
        reading["columns"] = {**(reading.get("columns") or {}), kind: ",".join(settings.channels)}
    device = read_device(path, expect="events" if kind == "sound_types" else kind, **reading)
    return make_stream(device, kind, settings.model_copy(update={"channels": ()}), audio=path)


def read_heart(path: Path, settings: Settings | None = None, **reading: Any) -> Stream:
    """The ECG of a file, or else its RR intervals. A refusal is about whichever of them it holds."""
    try:
        return read_stream(path, "ecg", settings, **reading)
    except InputError as no_ecg:
        if settings and settings.channels:
            raise
        try:
            return read_stream(path, "rr", **reading)
        except (ColumnsNeeded, OtherContent):
            raise no_ecg from None


def kinds_in(device: DeviceFile) -> list[Kind]:
    """The streams that a file offers under its own channel names."""
    named = {channel.kind for channel in device.channels}
    offers: dict[Kind, bool] = {
        "ecg": "ecg" in named,
        "rr": device.intervals is not None and "ecg" not in named,
        "eeg": "eeg" in named or device.bands is not None,
        "sound": device.levels is not None or device.format == AUDIO,
        "sound_types": any(e.end_s > e.start_s and sound_type(e.label) for e in device.events),
    }
    return [kind for kind, offered in offers.items() if offered]


def make_stream(device: DeviceFile, kind: Kind, settings: Settings, *, audio: Path | None = None) -> Stream:
    """Run a stream's signal chain. Audio is decoded from `audio` as it goes, since it may be long."""
    if kind == "ecg":
        channel, rate_hz = _channels(device, kind, settings)[0]
        beats = detect_beats(channel.samples, rate_hz, detector=settings.detector)
        return EcgStream(kind, device, beats.duration_s, beats.intervals(), channel, beats)
    if kind == "rr" and device.intervals is not None:
        return HeartStream(kind, device, device.intervals.duration_s, device.intervals)
    if kind == "eeg":
        return _eeg(device, settings)
    if kind == "sound" and (levels := device.levels or _audio_levels(audio, settings)):
        return SoundStream(kind, device, float(np.max(levels.end_s, initial=0)), levels)
    marks = tuple(replace(e, label=name) for e in device.events if (name := sound_type(e.label)))
    if kind == "sound_types" and marks:
        return SoundTypeStream(kind, device, max(event.end_s for event in device.events), marks)
    remedy = (
        f"Label its intervals {', '.join(SOUND_TYPES)}" if kind == "sound_types" else "Choose another file"
    )
    raise InputError(f"{device.name} holds no {KINDS[kind].lower()}. {remedy}.")


def usable_values(stream: Stream) -> pd.DataFrame:
    """A stream's values for each second, or an error that says why it has none."""
    table = stream.per_second
    if table.iloc[:, 1].notna().any():
        return table
    name, label = stream.device.name, KINDS[stream.kind]
    if stream.duration_s < _SHORTEST_S[stream.kind]:
        raise InputError(f"{name} lasts {stream.duration_s:.0f} s, too short for a value. Record for longer.")
    raise InputError(
        f"{name} is unusable as {label}: it is noisy, flat or saturated throughout. "
        "Check the channel, its rate and its unit, or record again."
    )


def stream_words(stream: Stream) -> str:
    """What a stream holds and how much of it can be used, in a line."""
    minutes, seconds = divmod(round(stream.duration_s), 60)
    facts = [f"{KINDS[stream.kind]} from {stream.device.format}", f"{minutes} min {seconds} s"]
    if isinstance(stream, EcgStream):
        facts.append(f"{stream.channel.name} at {stream.channel.rate_hz:g} Hz")
        inverted = ", lead inverted" if stream.beats.inverted else ""
        facts.append(f"{len(stream.beats.time_s):,} beats{inverted}")
    if isinstance(stream, EegStream):
        facts.append(f"{listing((c.name for c in stream.channels), 4)} at {stream.channels[0].rate_hz:g} Hz")
    facts.append(f"{stream.per_second.iloc[1:, 1].notna().mean():.0%} usable")
    if isinstance(stream, HeartStream) and stream.duration_s < 60:
        facts.append("too short for a full 60 s window")
    return " · ".join(facts)


def _channels(device: DeviceFile, kind: Kind, settings: Settings) -> list[tuple[Channel, float]]:
    """The chosen channels, each with its rate."""
    wanted = set(map(name_key, settings.channels))
    chosen = [c for c in device.channels if (name_key(c.name) in wanted if wanted else c.kind == kind)]
    if not chosen:
        names = listing(channel.name for channel in device.channels)
        raise OptionNeeded(
            f"Which channel of {device.name} is the {KINDS[kind]}? Choose among {names}.", "channels"
        )
    rated = []
    for channel in chosen:
        if (rate_hz := settings.rate_hz or channel.rate_hz) is None:
            raise OptionNeeded(f"{device.name} does not state its sampling rate. Give it in Hz.", "rate_hz")
        rated.append((replace(channel, rate_hz=rate_hz), rate_hz))
    return rated


def _eeg(device: DeviceFile, settings: Settings) -> Stream:
    if device.bands is not None and not settings.channels:
        return BandStream("eeg", device, float(np.ceil(device.bands["end_s"].max())), device.bands)
    channels, cleaned = [], []
    for channel, rate_hz in _channels(device, "eeg", settings):
        try:
            samples = to_microvolts(channel.samples, settings.unit or channel.unit)
        except OptionNeeded as need:
            raise OptionNeeded(f"{device.name}: {need}", need.option, "uV") from need
        channels.append(replace(channel, samples=samples, unit="µV"))
        cleaned.append(clean_eeg(samples, rate_hz))
    duration_s = max(len(clean.samples_uv) / clean.rate_hz for clean in cleaned)
    return EegStream("eeg", device, duration_s, tuple(channels), tuple(cleaned))


def _audio_levels(audio: Path | None, settings: Settings) -> Levels | None:
    if audio is None:
        return None
    if settings.full_scale_db is None:
        raise OptionNeeded(
            f"{audio.name} is audio, which has no level of its own. Give the dB that a full-scale "
            "1 kHz sine would have with this microphone.",
            "full_scale_db",
        )
    from streetphys_core.readers.media import audio_blocks  # Loads the decoders.

    rate_hz, blocks = audio_blocks(audio)
    return a_weighted_levels(blocks, rate_hz, full_scale_db=settings.full_scale_db)
