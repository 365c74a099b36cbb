"""Fetch the map of a named place, or around a route without telling anyone where the route is.

Finding and fetching are two steps, so that the user sees a region's size and chooses it in between.
"""

import re
import ssl
import time
import urllib.request
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pyrosm
import truststore
from pyrosm.exceptions import ExtractDownloadError, RequestRefusedError
from pyrosm.utils.download import download, download_dir

from streetphys_core.atomic import replacing
from streetphys_core.errors import DownloadError, InputError, saving_remedy, true_cause
from streetphys_core.geo import ELLIPSOID
from streetphys_core.readers.osm import Bounds

_CELLS_PER_DEGREE = 20
_KEEP_S = 30 * 24 * 3600
_LOOKUP_TIMEOUT_S = 10
_WIDEST_PLACE_KM = 300
_UPLOAD = "upload the area's map, as the Export button of openstreetmap.org gives it"


@dataclass(frozen=True)
class Region:
    """One file that a provider serves."""

    name: str
    provider: str
    url: str
    size_bytes: int | None

    @property
    def path(self) -> Path:
        """Where it is kept once it is fetched."""
        return _region_folder() / re.sub(r"[^\w.]+", "-", self.url.partition("://")[2])

    @property
    def size(self) -> str:
        if self.size_bytes is None:
            return "a file of unknown size"
        megabytes = max(self.size_bytes / 1e6, 1)
        return f"{megabytes / 1000:.1f} GB" if megabytes >= 1000 else f"{megabytes:.0f} MB"

    def __str__(self) -> str:
        cost = "already on this machine" if self.path.exists() else self.size
        return f"{self.name} ({self.provider}): {cost}"


@dataclass(frozen=True)
class Offer:
    """The regions that hold all of `bounds`: those on this machine first, then the smallest."""

    bounds: Bounds
    regions: list[Region]
    warnings: list[str]
    """What could not be looked up, so that a size may be old or a smaller region missing."""


def find_regions(bounds: Bounds) -> Offer:
    """Look up the providers' lists and sizes. No map is fetched, and no request carries a coordinate.

    The regions are those of a box widened to a grid of 0.05 degrees, so they give away no more than that.
    """
    with _saving(), warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        _prepare_folders()
        for kept in _region_folder().glob("*.pbf*"):
            if time.time() - kept.stat().st_mtime >= _KEEP_S:
                kept.unlink(missing_ok=True)
        found = pyrosm.find_extracts(
            _coarse(bounds),
            contains_only=True,
            directory=_region_folder(),
            opener=_opener(),
            timeout=_LOOKUP_TIMEOUT_S,
            progress=False,
        )
    if found.empty:
        raise DownloadError(f"No provider has one map of this whole area. Please {_UPLOAD}.")
    regions = [
        Region(row.name, row.provider, row.url, None if pd.isna(row.bytes) else int(row.bytes))
        for row in found.itertuples()
    ]
    regions.sort(key=lambda region: not region.path.exists())
    return Offer(bounds, regions, [str(warning.message) for warning in caught or []])


def find_place(name: str) -> Offer:
    """The regions that hold the box around a named place. The name is sent to Nominatim."""
    name = name.strip()
    if not name:
        raise InputError("The place has no name. Type a town or district, such as Kallio, Helsinki.")
    with _saving():
        _prepare_folders()
    try:
        west, south, east, north = pyrosm.geocode(name, user_agent="StreetPhys", opener=_opener()).bounds
    except (ValueError, OSError) as error:
        # pyrosm raises the same error for an unknown name as for a service that does not answer.
        if str(error).startswith("Could not geocode"):
            raise InputError(
                f"No place called '{name}' was found. Check the spelling or add the country."
            ) from error
        raise DownloadError(
            f"'{name}' could not be looked up. Check the internet connection and try again, or {_UPLOAD}."
        ) from error
    across_km = ELLIPSOID.line_length(np.linspace(west, east, 4), np.linspace(south, north, 4)) / 1000
    if across_km > _WIDEST_PLACE_KM:
        raise InputError(
            f"'{name}' is {across_km:,.0f} km from corner to corner, and the limit is {_WIDEST_PLACE_KM} km. "
            f"Name a town or district, or {_UPLOAD}."
        )
    return find_regions((west, south, east, north))


def download_extract(
    bounds: Bounds,
    destination: Path,
    *,
    region: Region,
    progress: Callable[[int, int | None], None] | None = None,
) -> Path:
    """Fetch `region`, unless it is on this machine, and write its part within `bounds` to `destination`.

    No other region is tried. `progress` gets the bytes that have come and their total.
    """
    with _saving():
        _prepare_folders()
        whole = _fetched(region, progress)
        try:
            # pyrosm's own crop would leave out the far sides of parks and lakes, and they would not close.
            part = pyrosm.OSM(whole, bounding_box=bounds, complete_relations=True, progress=False)
            with replacing(destination) as scratch:
                part.to_pbf(str(scratch), repack=True)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # Damage surfaces as zlib, protobuf, struct or pyrosm errors.
            if cause := true_cause(error, whole):
                raise cause from error
            whole.unlink()
            raise DownloadError(
                f"What arrived is not a map; the network may want you to sign in. Try again, or {_UPLOAD}."
            ) from error
    return destination


def _fetched(region: Region, progress: Callable[[int, int | None], None] | None) -> Path:
    try:
        name, folder = region.path.name, region.path.parent
        return Path(download(region.url, name, False, folder, opener=_opener(), progress=progress or False))
    except RequestRefusedError as error:
        raise DownloadError(
            f"{region.name} was downloaded three times today, which is the limit. Try tomorrow, or {_UPLOAD}."
        ) from error
    except ExtractDownloadError as error:
        raise DownloadError(
            f"{region.name} did not arrive from {region.provider} ({error.__cause__}). Check the internet "
            f"connection and try again, choose another region, or {_UPLOAD}."
        ) from error


def _opener() -> urllib.request.OpenerDirector:
    """Trusts the certificates that the system does, such as an employer's; pyrosm's own opener does not."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return urllib.request.build_opener(urllib.request.HTTPSHandler(context=context))


@contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = saving_remedy(error, "Free some disk space, or check the folder, then try again.")
        raise DownloadError(f"The map could not be saved ({error.strerror}). {remedy}") from error


def _coarse(bounds: Bounds) -> list[float]:
    cells = np.multiply(bounds, _CELLS_PER_DEGREE)
    return [float(edge) / _CELLS_PER_DEGREE for edge in (*np.floor(cells[:2]), *np.floor(cells[2:]) + 1)]


def _region_folder() -> Path:
    """Where regions are kept for a month, so that the next route in the same city needs no download."""
    return platformdirs.user_cache_path("streetphys", appauthor=False) / "regions"


def _prepare_folders() -> None:
    # pyrosm keeps the names of places and regions in its own folder.
    for private in (_region_folder(), download_dir()):
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
