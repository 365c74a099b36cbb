"""Fetch the map of a named place, or around a route without telling anyone where the route is."""

import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import platformdirs
import pyrosm
from pyrosm.exceptions import (
    ExtractDownloadError,
    ExtractNotFoundError,
    PBFException,
    RequestRefusedError,
)
from pyrosm.utils import download

from streetphys_core.atomic import replacing
from streetphys_core.errors import DownloadError, InputError
from streetphys_core.geo import ELLIPSOID
from streetphys_core.readers.osm import Bounds

# pyrosm tries many addresses three times each. At its own pace, no network takes half a minute to show.
download._BACKOFF = 0.1

_CELLS_PER_DEGREE = 20
_KEEP_S = 30 * 24 * 3600
_WIDEST_PLACE_KM = 300
_UPLOAD = "upload an .osm.pbf file of the area"


def download_extract(
    bounds: Bounds, destination: Path, *, progress: Callable[[int, int | None], None] | None = None
) -> Path:
    """Write the map within `bounds` to `destination`. `progress` gets the work done and its total.

    The providers serve whole regions, which are cut here; no request carries a coordinate. The region is
    chosen for a box widened to a grid of 0.05 degrees, so the choice gives away no more than that.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # pyrosm warns each time it tries another provider.
            region = pyrosm.get_data_by_bbox(
                _coarse(bounds), crop=False, directory=_region_folder(), progress=progress or False
            )
        # pyrosm's own crop would leave out the far sides of parks and lakes, and they would not close.
        whole = pyrosm.OSM(region, bounding_box=bounds, complete_relations=True, progress=False)
        with replacing(destination) as scratch:
            whole.to_pbf(str(scratch), repack=True)
    except ExtractNotFoundError as error:
        raise DownloadError(f"No provider has one map of this whole area. Please {_UPLOAD}.") from error
    except RequestRefusedError as error:
        raise DownloadError(
            f"This region was downloaded three times today, which is the limit. Try tomorrow, or {_UPLOAD}."
        ) from error
    except ExtractDownloadError as error:
        raise DownloadError(
            f"The map could not be downloaded. Check the internet connection and try again, or {_UPLOAD}."
        ) from error
    except OSError as error:
        raise DownloadError(
            f"The map could not be saved ({error.strerror}). Free some disk space or check the folder's "
            "permissions, then try again."
        ) from error
    except (PBFException, zlib.error) as error:
        _region_folder(keep_s=0)
        raise DownloadError(
            f"What arrived is not a map; the network may want you to sign in. Try again, or {_UPLOAD}."
        ) from error
    return destination


def download_place(
    name: str, destination: Path, *, progress: Callable[[int, int | None], None] | None = None
) -> Path:
    """Write the map of the box around a named place to `destination`. The name is sent to Nominatim."""
    name = name.strip()
    if not name:
        raise InputError("The place has no name. Type a town or district, such as Kallio, Helsinki.")
    try:
        _region_folder()  # Makes private the folder in which pyrosm keeps the answer.
        west, south, east, north = pyrosm.geocode(name, user_agent="StreetPhys").bounds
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
    return download_extract((west, south, east, north), destination, progress=progress)


def _coarse(bounds: Bounds) -> list[float]:
    cells = np.multiply(bounds, _CELLS_PER_DEGREE)
    return [float(edge) / _CELLS_PER_DEGREE for edge in (*np.floor(cells[:2]), *np.floor(cells[2:]) + 1)]


def _region_folder(*, keep_s: float = _KEEP_S) -> Path:
    """Where regions are kept for a month, so that the next route in the same city needs no download."""
    folder = platformdirs.user_cache_path("streetphys", appauthor=False) / "regions"
    for private in (folder, download.download_dir()):  # pyrosm logs each region's name in its own folder.
        private.mkdir(mode=0o700, parents=True, exist_ok=True)
    for region in folder.glob("*.pbf*"):
        if time.time() - region.stat().st_mtime >= keep_s:
            region.unlink(missing_ok=True)
    return folder
