"""What a road of each class is taken to be like where the map does not say."""

from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd


class RoadClass(NamedTuple):
    lanes_each_way: float
    speed_km_h: float
    vehicles_per_lane_h: float
    """A daytime flow, assumed."""
    verge_m: float
    """Parking and pavement on each side."""


ROAD_CLASSES = {
    "motorway": RoadClass(2, 100, 1000, 3),
    "trunk": RoadClass(2, 70, 700, 3),
    "primary": RoadClass(1.5, 50, 400, 4),
    "secondary": RoadClass(1, 50, 300, 4),
    "tertiary": RoadClass(1, 40, 150, 4),
    "unclassified": RoadClass(1, 40, 50, 3),
    "residential": RoadClass(1, 30, 30, 3),
    "busway": RoadClass(1, 40, 60, 2),
    "living_street": RoadClass(0.5, 15, 15, 2),
    "service": RoadClass(0.5, 15, 4, 1),
    "pedestrian": RoadClass(1, 15, 0, 2),
}
LANE_M = 3.2
_PATH_M = 3.0


def open_roads(streets: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The ways under the open sky, with `lanes`, `width_m`, `vehicles_h` and `speed_km_h` filled in."""
    ways = streets[~streets["enclosed"]]
    classes = pd.DataFrame(ROAD_CLASSES.values(), index=list(ROAD_CLASSES))
    typical = classes.reindex(ways["highway"].str.removesuffix("_link")).set_axis(ways.index)
    link = ways["highway"].str.endswith("_link")
    lanes = ways["lanes"].fillna(typical["lanes_each_way"].mask(link, 1) * np.where(ways["oneway"], 1, 2))
    return ways.assign(
        lanes=lanes,
        width_m=(lanes * LANE_M + 2 * typical["verge_m"]).fillna(_PATH_M),
        vehicles_h=(lanes * typical["vehicles_per_lane_h"] * np.where(link, 0.5, 1)).fillna(0),
        speed_km_h=ways["speed_km_h"].fillna(typical["speed_km_h"]),
    )
