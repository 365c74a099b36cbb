import geopandas as gpd
import pandas as pd
import pytest
import shapely

from streetphys_core.city import estimate
from streetphys_core.city.estimate import estimated_points
from streetphys_core.errors import InputError
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.sample.routes import sample_extract
from streetphys_core.walk import CRITERIA, SHARES
from tests.streets import METRES_PER_DEGREE


def northwards(*lengths_m, lat=60.167):
    lines = [
        shapely.LineString([(24.944 + step / 1000, lat), (24.944 + step / 1000, lat + m / METRES_PER_DEGREE)])
        for step, m in enumerate(lengths_m)
    ]
    return gpd.GeoDataFrame({"name": [None] * len(lines)}, geometry=lines, crs=4326)


def test_every_street_gets_the_shares_that_a_route_would():
    told = []
    points = estimated_points(northwards(200, 3), sample_extract(), progress=lambda *now: told.append(now))
    assert list(points) == ["lat", "lon", *SHARES, *CRITERIA]
    assert points["lon"].round(3).value_counts().to_dict() == {24.944: 8, 24.945: 1}
    as_route = estimate_exposure(points[["lat", "lon"]], sample_extract())
    pd.testing.assert_frame_equal(points[list(SHARES)], as_route[list(SHARES)])
    assert told[-1] == (9, 9)


def test_the_part_of_a_street_beyond_the_map_gets_no_points():
    points = estimated_points(northwards(1000, lat=60.178), sample_extract())
    assert 60.178 < points["lat"].max() < sample_extract().bounds[3]
    assert points.notna().all(axis=None)


def test_streets_off_the_map_are_refused():
    with pytest.raises(InputError, match="None of these streets lies on the map"):
        estimated_points(northwards(200, lat=48.0), sample_extract())


def test_points_thin_out_before_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(estimate, "MAX_POINTS", 4)
    assert len(estimated_points(northwards(200), sample_extract())) == 4
    with pytest.raises(InputError, match="need 6 points, even 100 m apart"):
        estimated_points(northwards(600), sample_extract())


def test_too_large_an_area_is_refused(monkeypatch):
    monkeypatch.setattr(estimate, "MAX_AREA_KM2", 0.3)
    with pytest.raises(InputError, match="spread over"):
        estimated_points(northwards(1100), sample_extract())
