"""Sound and video files: their samples, their frames, and the track that a camera recorded."""

import math
import struct
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
import pandas as pd
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.readers import files
from streetphys_core.readers.track import Track, without_jumps

# Only containers that hold their own content: a playlist could name other files or addresses.
_SELF_CONTAINED = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,ogg,mov,matroska,avi,mpegts",
    "protocol_whitelist": "none",
}
_HEAD_BYTES = 256
_HEADER_BYTES = 48
"""Some writers count a header twice in the size that they state."""

BLOCK_SAMPLES = 2**16

# The GPS in a GoPro's metadata stream (GPMF).
_GPMF_ENTRY = struct.Struct(">4scBH")
_GPS9 = np.dtype([("values", ">i4", 7), ("dilution", ">u2"), ("fix", ">u2")])
_YEAR_2000_S = 946_684_800
_MIN_FIX = 2
_MAX_DILUTION = 1000
"""Dilution of precision times 100. Above 10, a position can be a street or more away."""

MAX_VIDEO_HOURS = 24
FRAME_SIDE_PX = 720
"""Larger frames are shrunk to this shorter side."""

_SEEK_PAST_S = 5
_CLOCK_SLACK_S = 0.002


@dataclass(frozen=True)
class Payload:
    """About a second of metadata, and its place in the video."""

    start_s: float
    duration_s: float
    content: bytes


def audio_blocks(path: Path) -> tuple[float, Iterator[NDArray[np.floating]]]:
    """The rate in Hz, and the first channel in blocks, with full scale at ±1.

    Channels are not mixed, since a mix is up to 6 dB quieter than the microphone that was calibrated.
    Damage further into the file raises InputError when its block is reached.
    """
    with _with_sound(path) as container:
        rate_hz = next(container.decode(audio=0)).sample_rate
    return float(rate_hz), _blocks(path, rate_hz)


@contextmanager
def open_media(path: Path, kind: str) -> Iterator[InputContainer]:
    files.check_file(path)
    with (
        files.parsing(path, kind),
        path.open("rb") as file,
        av.open(file, "r", container_options=_SELF_CONTAINED, metadata_errors="ignore") as container,
    ):
        yield container


def check_whole(path: Path) -> None:
    """Refuse a file that is smaller than it says it is. FFmpeg would play what is there without a word.

    Frames need no such check, since scoring lists each second that it could not read.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        stated = _stated_size(file, head, size)
    if stated <= size + _HEADER_BYTES:
        return
    if head[8:16] == b"WAVEfmt " and (per_s := int.from_bytes(head[28:32], "little")):
        raise files.cut_short(
            path, f"it has {size / per_s:.1f} of the {round(stated / per_s, 1):g} s that it states"
        )
    raise files.cut_short(path, f"it has {size:,} of the {stated:,} bytes that it states")


def gopro_track(name: str, payloads: Iterable[Payload]) -> Track | None:
    """Positions by second of video, NaN without a fix. UTC is the satellites', never the camera's clock."""
    parts = []
    for payload in payloads:
        # One damaged second is a dropout.
        with suppress(KeyError, ValueError):
            samples = _samples(payload.content)
            seconds = payload.start_s + np.linspace(0, payload.duration_s, len(samples), endpoint=False)
            parts.append(np.column_stack([seconds, samples]))
    if not parts:
        return None
    t, lat, lon, unix_s = np.concatenate(parts).T
    if not np.isfinite(lat).any():
        return None
    points = pd.DataFrame({"t": t, "lat": lat, "lon": lon})
    if (stamped := np.isfinite(unix_s)).any():
        ahead_s = unix_s[stamped] - t[stamped]
        # Stamps jitter by tenths of a second. In a time lapse they run away from the video's clock.
        steady = np.subtract(*np.percentile(ahead_s, [90, 10])) < 2
        unix_s = t + (np.median(ahead_s) if steady else np.interp(t, t[stamped], ahead_s))
        points["time"] = pd.to_datetime(np.round(unix_s * 1000).astype(np.int64), unit="ms", utc=True)
    return Track(name, points)


def video_seconds(path: Path) -> int:
    """How many whole seconds, counting from 0, have a frame."""
    with _with_picture(path) as container:
        seconds = max(1, math.ceil(_duration_s(container) - _CLOCK_SLACK_S))
    files.check_limit(path, math.ceil(seconds / 3600), MAX_VIDEO_HOURS, "hours")
    return seconds


def frame_at(path: Path, t_s: float) -> Image.Image:
    """The frame on show `t_s` seconds into the video."""
    with closing(frames_at(path, [t_s])) as frames:
        return next(frames)


def frames_at(path: Path, times_s: Iterable[float]) -> Generator[Image.Image, None, None]:
    """The frame on show at each of these rising times. Past the end, or at damage, it raises InputError."""
    with _with_picture(path) as container:
        stream = container.streams.video[0]
        stream.thread_type = "AUTO"
        start_s, tick_s = _clock(container)
        aspect = float(stream.sample_aspect_ratio or 1)
        frames = container.decode(stream)
        shown = coming = next(frames)
        ended = False
        for t_s in times_s:
            due_s = start_s + t_s + _CLOCK_SLACK_S
            back_s = 0
            # Some containers land on the key frame after the one asked for, so go back until it is before.
            while not ended and (due_s - coming.time > _SEEK_PAST_S or back_s):
                container.seek(int(max(start_s, due_s - back_s) / tick_s), stream=stream)
                frames = container.decode(stream)
                landed = next(frames, None)
                if landed is not None and (landed.time <= due_s or back_s > t_s):
                    shown = coming = landed
                    break
                if back_s > t_s:
                    ended = True
                back_s = 2 * back_s + 2
            while not ended and coming.time <= due_s:
                shown = coming
                coming = next(frames, shown)
                ended = coming is shown
            if t_s < 0 or (ended and due_s > shown.time + ((shown.duration or 0) * tick_s or 1)):
                raise InputError(
                    f"{path.name} has no frame at {t_s:g} s. If it should be that long, copy it again."
                )
            yield _upright(shown, aspect)


def video_track(path: Path) -> Track | None:
    """The positions that a GoPro recorded, with `t` as the second of the video; None if there are none."""
    with _with_picture(path) as container:
        streams = [
            one for one in container.streams.data if "GoPro MET" in one.metadata.get("handler_name", "")
        ]
        if not streams:
            return None
        start_s, _ = _clock(container)
        tick_s = float(streams[0].time_base or 0)
        payloads = (
            Payload((packet.pts or 0) * tick_s - start_s, (packet.duration or 0) * tick_s, bytes(packet))
            for packet in container.demux(streams[0])
        )
        track = gopro_track(path.stem, payloads)
    return without_jumps(track) if track else None


@contextmanager
def _with_sound(path: Path) -> Iterator[InputContainer]:
    files.check_file(path)
    with files.parsing(path, "audio or video"):
        check_whole(path)
    with open_media(path, "audio or video") as container:
        if not container.streams.audio:
            raise InputError(f"{path.name} has no sound track. Use a recording that was made with sound.")
        yield container


def _blocks(path: Path, rate_hz: int) -> Iterator[NDArray[np.floating]]:
    with _with_sound(path) as container:
        resampler = av.AudioResampler("flt", rate=rate_hz, frame_size=BLOCK_SAMPLES)
        samples = 0
        for frame in chain(container.decode(audio=0), [None]):
            for block in resampler.resample(frame):
                samples += block.samples
                yield np.asarray(block.to_ndarray()[0, :: block.layout.nb_channels], dtype=np.float32)
        stated_s = (container.duration or 0) / av.time_base
        # FLAC states its samples. Other formats state their bytes, which are checked on opening.
        if container.format.name == "flac" and samples / rate_hz < stated_s - 0.1:
            raise files.cut_short(
                path, f"it has {samples / rate_hz:.1f} of the {stated_s:.1f} s that it states"
            )


def _stated_size(file: BinaryIO, head: bytes, size: int) -> int:
    """The bytes that a file should have by its own account, or 0 if it gives none."""
    if head[:4] in (b"RIFF", b"FORM"):  # WAV and AVI, or AIFF.
        stated = int.from_bytes(head[4:8], "little" if head[:4] == b"RIFF" else "big")
        # A recorder that cannot seek back writes about 2 or 4 GB for "unknown".
        return 0 if min(abs(stated - 2**31), 2**32 - stated) < 2**16 else stated + 8
    if head[:4] in (b"RF64", b"BW64"):
        return int.from_bytes(head[20:28], "little", signed=True) + 8
    if head[:4] == b"riff":  # Wave64.
        return int.from_bytes(head[16:24], "little", signed=True)
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide"):
        return _mp4_size(file, size)
    if head[:4] == b"\x1a\x45\xdf\xa3" and (at := head.find(b"\x18\x53\x80\x67") + 4) > 4:
        # A Matroska segment's size: leading zeros count its bytes, and all ones mean "unknown".
        width = 9 - head[at].bit_length()
        unknown = 2 ** (7 * width) - 1
        stated = int.from_bytes(head[at : at + width]) & unknown
        return 0 if stated == unknown else at + width + stated
    if head[:4] == b"OggS":
        return _ogg_size(file, size)
    return _mp3_size(file, head)


def _mp4_size(file: BinaryIO, size: int) -> int:
    """Where the last box of media ends. Cameras append trailers that are no boxes."""
    at = end = 0
    while at < size:
        file.seek(at)
        box = file.read(16)
        length = int.from_bytes(box[:4])
        length = int.from_bytes(box[8:]) if length == 1 else length
        if length < 8 or not box[4:8].isalnum():
            break
        at += length
        end = at if box[4:8] in (b"mdat", b"moov", b"moof") else end
    return end


def _ogg_size(file: BinaryIO, size: int) -> int:
    """Where the last page ends, by its table of segment lengths. A page is under 64 kB."""
    file.seek(max(size - 2**16, 0))
    tail = file.read()
    if (at := tail.rfind(b"OggS\0")) < 0:
        return 0
    segments = int.from_bytes(tail[at + 26 : at + 27])
    return size - len(tail) + at + 27 + segments + sum(tail[at + 27 : at + 27 + segments])


def _mp3_size(file: BinaryIO, head: bytes) -> int:
    """From the Xing header in the first frame, which follows any ID3 tag."""
    start = 10 + sum(byte << 7 * (3 - n) for n, byte in enumerate(head[6:10])) if head[:3] == b"ID3" else 0
    file.seek(start)
    frame = file.read(64)
    at = max(frame.find(b"Xing"), frame.find(b"Info"))
    has_frames_and_bytes = at > 0 and frame[0] == 0xFF and int.from_bytes(frame[at + 4 : at + 8]) & 3 == 3
    # Encoders differ on whether the tag counts, so it is left out.
    return int.from_bytes(frame[at + 12 : at + 16]) if has_frames_and_bytes else 0


def _samples(content: bytes) -> Floats:
    """Latitude, longitude and Unix time, a row for each sample."""
    devices = (body for key, body in _entries(content) if key == b"DEVC")
    streams = [dict(_entries(body)) for device in devices for key, body in _entries(device) if key == b"STRM"]
    by_kind = {kind: stream for stream in streams for kind in (b"GPS5", b"GPS9") if kind in stream}
    stream = by_kind.get(b"GPS9") or by_kind[b"GPS5"]
    scale = np.frombuffer(stream[b"SCAL"], ">i4").clip(1)
    if b"GPS9" in stream:
        records = np.frombuffer(stream[b"GPS9"], _GPS9)
        values = records["values"] / scale[:7]
        unix_s = _YEAR_2000_S + values[:, 5] * 86_400 + values[:, 6]
        fix, dilution = records["fix"], records["dilution"]
    else:
        values = np.frombuffer(stream[b"GPS5"], ">i4").reshape(-1, 5) / scale
        unix_s = np.full(len(values), np.nan)
        stamp = datetime.strptime(stream[b"GPSU"].decode(), "%y%m%d%H%M%S.%f").replace(tzinfo=UTC)
        unix_s[:1] = stamp.timestamp()
        fix, dilution = np.frombuffer(stream[b"GPSF"], ">u4"), np.frombuffer(stream[b"GPSP"], ">u2")
    on_earth = (np.abs(values[:, :2]) <= (90, 180)).all(axis=1) & values[:, :2].any(axis=1)
    fixed = (fix >= _MIN_FIX) & (dilution <= _MAX_DILUTION) & on_earth
    return np.where(fixed[:, None], np.column_stack([values[:, :2], unix_s]), np.nan)


def _entries(content: bytes) -> Iterator[tuple[bytes, bytes]]:
    at = 0
    while at + _GPMF_ENTRY.size <= len(content):
        key, _, size, count = _GPMF_ENTRY.unpack_from(content, at)
        at += _GPMF_ENTRY.size
        yield key, content[at : at + size * count]
        at += -(-size * count // 4) * 4


@contextmanager
def _with_picture(path: Path) -> Iterator[InputContainer]:
    with open_media(path, "video") as container:
        if not container.streams.video:
            raise InputError(f"{path.name} has sound but no picture. Use the video itself.")
        picture = container.streams.video[0]
        files.check_pixels(path.name, picture.width, picture.height)
        yield container


def _duration_s(container: InputContainer) -> float:
    stream = container.streams.video[0]
    start_s, tick_s = _clock(container)
    if stream.duration:
        return stream.duration * tick_s
    # Matroska states only the length of its longest stream, and a recorder that was cut off states none.
    ends = ((packet.pts or 0) + (packet.duration or 0) for packet in container.demux(stream))
    return max(ends) * tick_s - start_s


def _clock(container: InputContainer) -> tuple[float, float]:
    """The picture's start and its unit of time, in seconds."""
    stream = container.streams.video[0]
    tick_s = float(stream.time_base or 0)
    return (stream.start_time or 0) * tick_s, tick_s


def _upright(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    width = frame.width * pixel_aspect
    scale = min(1, FRAME_SIDE_PX / min(width, frame.height))
    rgb = frame.reformat(round(width * scale), round(frame.height * scale), "rgb24", interpolation="AREA")
    return Image.fromarray(rgb.to_ndarray()).rotate(frame.rotation, expand=True)
