"""Photos and videos as one kind of thing: a numbered run of images, each with its place."""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from streetphys_core.errors import InputError
from streetphys_core.geo import Datum, Floats
from streetphys_core.readers.files import VIDEO_SUFFIXES
from streetphys_core.readers.media import frame_at, frames_at, video_seconds, video_track
from streetphys_core.readers.photos import Photo, file_version, find_photos, photo_positions
from streetphys_core.readers.track import SEGMENT, Track
from streetphys_core.readers.tracks import read_tracks
from streetphys_core.vision.images import (
    PANORAMA_WIDTH_PX,
    VIEWS_DEG,
    cut_views,
    is_two_to_one,
    looks_like_panorama,
)
from streetphys_core.walk import has_values

_MAX_GAP_S = 30

Shot = tuple[dict[str, Any], Image.Image]
"""An image, with the cells of its row that the file itself gives."""
Reader = Callable[[], list[Shot]]
"""Gives one shot, or four of a panorama, or raises InputError. It can run on any thread."""


@dataclass(frozen=True, eq=False)
class PhotoSource:
    photos: Sequence[Photo]
    places: pd.DataFrame
    """By number, whatever a table states. It goes before the files' own tags."""
    panoramas: bool | None

    def __len__(self) -> int:
        return len(self.photos)

    def name(self, number: int) -> str:
        return self.photos[number].name

    def identity(self, number: int) -> str:
        """Differs whenever the images would."""
        return f"{self.name(number)!a} {self.photos[number].version()} {self.panoramas}"

    def readers(self, numbers: Iterable[int], side_px: int) -> Generator[tuple[int, Reader], None, None]:
        for number in numbers:
            yield number, partial(self._read, self.photos[number], side_px)

    def _read(self, photo: Photo, side_px: int) -> list[Shot]:
        image, tags = photo.read(side_px=side_px)
        time = tags.time.timestamp() if tags.time else math.nan
        cells = {"time": time, "lat": tags.lat, "lon": tags.lon, "heading": tags.heading}
        if self.panoramas is False or not (tags.horizon or _is_sphere(image, self.panoramas)):
            return [(cells, image)]
        if image.width < PANORAMA_WIDTH_PX:
            image = photo.open(side_px=PANORAMA_WIDTH_PX // 2)
        return _views(cells, image, tags.horizon or 0.5)


@dataclass(frozen=True, eq=False)
class VideoSource:
    path: Path
    places: pd.DataFrame
    """A row for each second."""
    panoramic: bool
    version: str

    def __len__(self) -> int:
        return len(self.places)

    def name(self, number: int) -> str:
        return self.path.name

    def identity(self, number: int) -> str:
        return f"{self.path.name!a} {self.version} {number} {self.panoramic}"

    def readers(self, numbers: Iterable[int], side_px: int) -> Generator[tuple[int, Reader], None, None]:
        """Frames are decoded here, in order. After damage, decoding starts again at the next second."""
        waiting = iter(numbers)
        while True:
            ours, decoders = tee(waiting)
            with closing(frames_at(self.path, decoders)) as frames:
                for second in ours:
                    try:
                        yield second, partial(self._shots, next(frames))
                    except InputError as error:
                        yield second, partial(_fail, error)
                        break
                else:
                    return

    def _shots(self, frame: Image.Image) -> list[Shot]:
        return _views({}, frame, 0.5) if self.panoramic else [({}, frame)]


Source = PhotoSource | VideoSource


def open_source(
    source: str | Path,
    *,
    positions: str | Path | None = None,
    track: str | Path | Track | None = None,
    offset_s: float = 0,
    datum: Datum = "wgs84",
    panoramas: bool | None = None,
) -> Source:
    """List a folder, zip, photo or video, and check the file that places it. `datum` is that file's."""
    source = Path(source)
    if offset_s and not track:
        raise InputError("An offset is a second of a track. Give the track as well, or leave the offset out.")
    if source.suffix.lower() not in VIDEO_SUFFIXES or source.is_dir():
        photos = find_photos(source)
        if track:
            raise InputError(
                "A track places a video. For photos, give positions: a table of file, lat and lon."
            )
        names = [photo.name for photo in photos]
        places = photo_positions(Path(positions), names, datum=datum) if positions else pd.DataFrame()
        return PhotoSource(photos, places, panoramas)
    if positions:
        raise InputError(f"A table of positions places photos. For {source.name}, give a track with times.")
    seconds = np.arange(video_seconds(source), dtype=np.float64)
    places = pd.DataFrame({"t": seconds})
    if track:
        track = Path(track) if isinstance(track, str) else track
        route = read_tracks(track, datum=datum)[0] if isinstance(track, Path) else track
        if not (route.timed and route.located):
            raise InputError(
                f"{track.name} lacks times or positions, so it cannot place a video. Use a recorded track."
            )
        places = places.join(_along(route, seconds + offset_s))
        if places["lat"].isna().all():
            raise InputError(f"{track.name} covers no second of {source.name}. Check the offset.")
    elif own := video_track(source):
        places = places.join(_along(own, seconds))
    panoramic = panoramas is not False and _is_sphere(frame_at(source, 0), panoramas)
    return VideoSource(source, places, panoramic, file_version(source))


def _along(track: Track, t_s: Floats) -> pd.DataFrame:
    """Position and Unix time at these seconds of a track. There is no position in a pause or a dropout."""
    points = track.points
    clock = points["t"] if "t" in points else (points["time"] - points["time"].min()).dt.total_seconds()
    fixes = points.assign(t=clock).dropna(subset=["t", "lat"]).drop_duplicates("t").sort_values("t")
    t = fixes["t"].to_numpy(float)
    before = (np.searchsorted(t, t_s, "right") - 1).clip(0)
    after = np.searchsorted(t, t_s).clip(max=len(t) - 1)
    segment = fixes[SEGMENT].to_numpy() if SEGMENT in fixes else np.zeros(len(t))
    longest_s = max(_MAX_GAP_S, 4 * np.median(np.diff(t))) if len(t) > 1 else 0
    known = (t[after] - t[before] <= longest_s) & (segment[before] == segment[after])
    known &= (t_s > t[0] - 0.5) & (t_s < t[-1] + 0.5)
    lon = np.interp(t_s, t, np.unwrap(fixes["lon"], period=360))
    places = pd.DataFrame({"lat": np.interp(t_s, t, fixes["lat"]), "lon": lon - 360 * np.round(lon / 360)})
    places.loc[~known] = np.nan
    if has_values(fixes, "time"):
        ahead_s = (fixes["time"] - pd.Timestamp(0, tz="UTC")).dt.total_seconds() - t
        places["time"] = t_s + np.interp(t_s, t, ahead_s)
    return places


def _is_sphere(image: Image.Image, said_so: bool | None) -> bool:
    return is_two_to_one(image) if said_so else looks_like_panorama(image)


def _views(cells: dict[str, Any], panorama: Image.Image, horizon: float) -> list[Shot]:
    views = zip(VIEWS_DEG, cut_views(panorama, horizon=horizon), strict=True)
    return [(cells | {"view": degrees}, view) for degrees, view in views]


def _fail(error: InputError) -> list[Shot]:
    raise error
