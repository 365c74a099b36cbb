"""Where, when and which way a photo was taken, from its EXIF and XMP."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

_T = TypeVar("_T")
_GPANO = re.compile(rb"""GPano:(\w+)\s*(?:=\s*["']|>)\s*([\w.+-]+)""")


@dataclass(frozen=True)
class Tags:
    """What a file states. NaN or None stands for what it leaves out or states wrongly."""

    lat: float = math.nan
    lon: float = math.nan
    heading: float = math.nan
    """Degrees clockwise from north, at the middle of the image."""
    time: datetime | None = None
    """UTC, from GPS or from a clock with a stated offset. A camera's bare clock is never used."""
    horizon: float | None = None
    """For a stated all-round panorama, the horizon's distance from the top, as a share of the height."""


def tags_of(image: Image.Image) -> Tags:
    gps = _stated(lambda: image.getexif().get_ifd(IFD.GPSInfo)) or {}
    exif = _stated(lambda: image.getexif().get_ifd(IFD.Exif)) or {}
    xmp = image.info.get("xmp") or b""
    sphere = {name.decode(): value.decode() for name, value in _GPANO.findall(xmp)}
    lat, lon = _stated(lambda: _position(gps)) or (math.nan, math.nan)
    heading = _stated(lambda: float(sphere.get("PoseHeadingDegrees") or gps[GPS.GPSImgDirection]) % 360)
    return Tags(
        lat,
        lon,
        math.nan if heading is None else heading,
        _stated(lambda: _gps_time(gps)) or _stated(lambda: _clock_time(exif)),
        _stated(lambda: _horizon(sphere, image.width / image.height)),
    )


def _stated(read: Callable[[], _T | None]) -> _T | None:
    """A missing or malformed tag does not spoil the photo."""
    try:
        return read()
    except (ArithmeticError, AttributeError, LookupError, SyntaxError, TypeError, ValueError):
        return None


def _sixtieths(parts: Any) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(parts))


def _position(gps: Mapping[int, Any]) -> tuple[float, float] | None:
    lat = _sixtieths(gps[GPS.GPSLatitude]) * {"N": 1, "S": -1}[gps[GPS.GPSLatitudeRef][0].upper()]
    lon = _sixtieths(gps[GPS.GPSLongitude]) * {"E": 1, "W": -1}[gps[GPS.GPSLongitudeRef][0].upper()]
    fixed = gps.get(GPS.GPSStatus) != "V" and (lat, lon) != (0, 0)
    return (lat, lon) if fixed and abs(lat) <= 90 and abs(lon) <= 180 else None


def _gps_time(gps: Mapping[int, Any]) -> datetime | None:
    day = datetime.strptime(gps[GPS.GPSDateStamp][:10].replace("-", ":"), "%Y:%m:%d").replace(tzinfo=UTC)
    # A phone with no fix writes the start of its clock, 1970 or 1980.
    return day + timedelta(hours=_sixtieths(gps[GPS.GPSTimeStamp])) if day.year > 1980 else None


def _clock_time(exif: Mapping[int, Any]) -> datetime:
    stated = exif[Base.DateTimeOriginal][:19] + exif[Base.OffsetTimeOriginal][:6]
    return datetime.strptime(stated, "%Y:%m:%d %H:%M:%S%z").astimezone(UTC)


def _horizon(sphere: Mapping[str, str], aspect: float) -> float | None:
    """None unless the image goes all the way round and reaches well above and below the horizon."""
    if sphere["ProjectionType"] != "equirectangular":
        return None
    if "CroppedAreaTopPixels" not in sphere:
        return 0.5 if math.isclose(aspect, 2, rel_tol=0.01) else None
    width, height = (float(sphere[f"CroppedAreaImage{side}Pixels"]) for side in ("Width", "Height"))
    above = float(sphere["FullPanoHeightPixels"]) / 2 - float(sphere["CroppedAreaTopPixels"])
    all_round = width > 0.99 * float(sphere["FullPanoWidthPixels"])
    # An editor that crops a view out of a panorama leaves these tags as they were.
    uncut = math.isclose(aspect, width / height, rel_tol=0.01)
    return above / height if all_round and uncut and min(above, height - above) > width / 10 else None
