"""A simulated city in which trees make a street beautiful, cafés make it lively, and prices rise eastward."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.city.data import City
from streetphys_core.geo import WGS84


def planted_city():
    """400 streets of 110 m, 220 m or more apart, in five districts from west to east."""
    rng = np.random.default_rng(0)
    lon, lat = np.mgrid[0:20, 0:20].reshape(2, -1) * 0.003 + 0.001
    streets = shapely.linestrings(np.c_[lon, lon + 0.001], np.c_[lat, lat])
    kinds = rng.choice(["cafe", "<b>bank</b>", "garage"], (400, 6))
    pois = pd.DataFrame({"lat": lat.repeat(6) + 0.0003, "lon": lon.repeat(6), "category": kinds.ravel()})
    names = [f"element_{name}" for name in ("tree", "sky", "wall", "road")]
    points = pd.DataFrame(rng.dirichlet([2, 3, 1, 4], 1200), columns=names)
    points = points.assign(
        lat=lat.repeat(3),
        lon=lon.repeat(3) + 0.0005,
        beautiful=3 + 5 * points["element_tree"] + rng.normal(0, 0.3, 1200),
        lively=3 + 4 * (kinds == "cafe").mean(axis=1).repeat(3) + rng.normal(0, 0.3, 1200),
        boring=8 - 100 * lon.repeat(3),
    )
    west = np.arange(5) * 0.012
    districts = gpd.GeoDataFrame(
        {"name": list("ABCDE")}, geometry=shapely.box(west, 0, west + 0.012, 0.06), crs=WGS84
    )
    prices = pd.DataFrame({"district": list("ABCDE"), "price": [10.0, 20, 35, 40, 70]})
    streets = gpd.GeoDataFrame({"name": [None] * 400}, geometry=streets, crs=WGS84)
    return City(points, streets, pois, districts, prices, label="Planted scores")


def rated_city(seed=0, *, error=1.0, shared=0.25):
    """The same streets with 1 to 12 photos each, and what people would give each street for `walkable`.

    The model's scores follow a wave across the city, each street's own level, and each view. People differ
    from the model by `error` a photo, of whose variance the photos of a street share `shared`.
    """
    rng, streets = np.random.default_rng(seed), planted_city().streets
    lon, lat = shapely.get_coordinates(shapely.centroid(streets.geometry.array)).T
    n = rng.geometric(0.35, len(streets)).clip(max=12)
    level = 5 + np.sin(lon * 150) * np.cos(lat * 120) + rng.normal(0, 0.35, len(n))
    scores = (level.repeat(n) + rng.normal(0, 0.8, n.sum())).clip(0, 10)
    points = pd.DataFrame({"lat": lat.repeat(n), "lon": lon.repeat(n), "walkable": scores})
    truth = level + error * rng.normal(0, np.sqrt(shared + (1 - shared) / n))
    return City(points.assign(walkable_error=error), streets), pd.Series(truth)
