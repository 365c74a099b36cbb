import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from streetphys_core.city.areas import extremes, hexagon_table, natural_breaks
from streetphys_core.city.data import City
from streetphys_core.views.city_map import NO_SCORE, Classes
from streetphys_core.views.palette import rgb


def test_natural_breaks_part_planted_clusters():
    values = np.repeat([2, 4, 6, 9], 2000) + np.random.default_rng(0).uniform(0, 0.5, 8000)
    assert natural_breaks(values)[1:4] == pytest.approx([2.5, 4.5, 6.5], abs=0.02)


def test_each_hexagon_holds_the_points_that_it_counts():
    rng = np.random.default_rng(0)
    points = pd.DataFrame(
        {
            "lat": rng.uniform(60, 60.01, 400),
            "lon": rng.uniform(25, 25.02, 400),
            "safe": rng.uniform(0, 10, 400),
        }
    )
    hexagons = hexagon_table(City(points, gpd.GeoDataFrame()), across_m=250)
    for hexagon in hexagons.itertuples():
        inside = points[shapely.contains_xy(hexagon.geometry, points["lon"], points["lat"])]
        assert (hexagon.n, hexagon.safe) == (len(inside), pytest.approx(inside["safe"].mean()))


def test_cold_is_good_and_no_data_is_neither():
    table = pd.DataFrame({"n": [3, 3, 3, 3, 1, 0], "safe": [1, 3, 6, 9, 9, np.nan]}).assign(
        boring=lambda t: t["safe"]
    )
    safe, boring = (Classes.of(table, name, least_points=2).colours_of(table) for name in ("safe", "boring"))
    assert rgb(safe[3])[2] > rgb(safe[3])[0]
    assert safe[:4] == boring[3::-1]
    assert safe[4:] == [NO_SCORE] * 2
    assert [list(side.index) for side in extremes(table, "safe", least_points=2, count=1)] == [[3], [0]]
