"""The sample city: central Helsinki's real map, with scores estimated from it and simulated prices."""

from string import ascii_uppercase

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.city.data import City
from streetphys_core.city.estimate import estimated_points
from streetphys_core.geo import WGS84
from streetphys_core.perception.from_shares import FROM_MAP_LABEL
from streetphys_core.readers.city_layers import read_pois, streets_of
from streetphys_core.readers.osm import Bounds, Extract, sample_extract_path
from streetphys_core.sample.routes import sample_extract

_COLUMNS, _ROWS = 3, 5
TYPICAL_PRICE = 8000
"""Euros per square metre."""
PRICE_PER_SD = 0.10
PRICE_NOISE = 0.08


def sample_city(extract: Extract | None = None) -> City:
    """`extract` is the sample extract, for a caller that has already read it."""
    extract = extract or sample_extract()
    streets = streets_of(extract)
    points = estimated_points(streets, extract)
    districts = _blocks(extract.bounds)
    return City(
        points=points,
        streets=streets,
        pois=read_pois(sample_extract_path()),
        districts=districts,
        prices=_simulated_prices(points, districts),
        label=FROM_MAP_LABEL,
        from_map=True,
        simulated_prices=True,
    )


def _blocks(bounds: Bounds) -> gpd.GeoDataFrame:
    """A grid from Block A1 in the north-west, since the extract holds no whole district."""
    west, south, east, north = bounds
    lon, lat = np.linspace(west, east, _COLUMNS + 1), np.linspace(north, south, _ROWS + 1)
    boxes = {
        f"Block {ascii_uppercase[x]}{y + 1}": shapely.box(lon[x], lat[y + 1], lon[x + 1], lat[y])
        for x in range(_COLUMNS)
        for y in range(_ROWS)
    }
    return gpd.GeoDataFrame({"name": list(boxes)}, geometry=list(boxes.values()), crs=WGS84)


def _simulated_prices(points: pd.DataFrame, districts: gpd.GeoDataFrame) -> pd.DataFrame:
    """The log of the price rises with a district's mean `wealthy`, in standard deviations, plus noise."""
    inside = [shapely.intersects_xy(block, points["lon"], points["lat"]) for block in districts.geometry]
    wealthy = np.array([points.loc[rows, "wealthy"].mean() for rows in inside])
    standard = (wealthy - wealthy.mean()) / wealthy.std()
    noise = np.random.default_rng(0).normal(0, PRICE_NOISE, len(districts))
    price = TYPICAL_PRICE * np.exp(PRICE_PER_SD * standard + noise)
    return pd.DataFrame({"district": districts["name"], "price": price.round(-1)})
