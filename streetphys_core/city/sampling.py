"""Where to take photos: at even steps along every street, facing four ways (paper B, 3.2)."""

import geopandas as gpd
import numpy as np
import pandas as pd

from streetphys_core.city.join import segments
from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID

TURNS_DEG = (0, 90, 180, 270)
MAX_PLACES = 2_500_000


def sample_points(streets: gpd.GeoDataFrame, *, spacing_m: float = 100) -> pd.DataFrame:
    """Four rows for each place: `street` (its row number), `lat`, `lon` and `heading`, clockwise from north.

    The headings are ahead, right, back and left along the street. A street's places are centred on it, which
    keeps them off the junctions at its ends, and a short street gets one.
    """
    if not 0 < spacing_m < np.inf:
        raise InputError(f"A spacing of {spacing_m:g} m is impossible. Choose more than 0, such as 100.")
    start, end, owner = segments(streets)
    azimuth, _, length_m = ELLIPSOID.inv(start[:, 1], start[:, 0], end[:, 1], end[:, 0])
    street_m = np.bincount(owner, length_m, len(streets))
    places = np.where(street_m > 0, np.maximum(np.round(street_m / spacing_m), 1), 0)
    if places.sum() > MAX_PLACES:
        raise InputError(
            f"A spacing of {spacing_m:g} m gives {places.sum():,.0f} places; the limit is {MAX_PLACES:,}. "
            "Choose a wider spacing or fewer streets."
        )
    street = np.repeat(np.arange(len(streets)), places.astype(int))
    steps = np.arange(len(street)) - (np.cumsum(places) - (places + 1) / 2)[street]
    # Metres along all streets laid end to end.
    along_m = (np.cumsum(street_m) - street_m / 2)[street] + steps * spacing_m
    starts_m = np.cumsum(length_m) - length_m
    segment = np.searchsorted(starts_m, along_m, side="right") - 1
    lon, lat, back = ELLIPSOID.fwd(
        start[segment, 1], start[segment, 0], azimuth[segment], along_m - starts_m[segment]
    )
    rows = {"street": street, "lat": lat, "lon": lon}
    heading = np.add.outer(back + 180, TURNS_DEG).ravel().round(1) % 360
    return pd.DataFrame({name: np.repeat(values, len(TURNS_DEG)) for name, values in rows.items()}).assign(
        heading=heading
    )
