import geopandas as gpd
import numpy as np
import pytest
import shapely

from streetphys_core.city.sampling import sample_points
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, LocalPlane


def streets(plane, *lines):
    return gpd.GeoDataFrame(geometry=list(map(shapely.LineString, lines)), crs=plane.crs).to_crs(WGS84)


@pytest.mark.parametrize("plane", [LocalPlane(60, 25), LocalPlane(-17, 179.9999)])
def test_places_are_100_m_apart_and_face_along_and_across_the_street(plane):
    lines = streets(plane, [(0, 0), (0, 0), (0, 210), (210, 210)], [(5, 5), (5, 5)], [(0, 0), (-10, -10)])
    views = sample_points(lines)
    places = views[::4]
    assert places["street"].tolist() == [0, 0, 0, 0, 2]
    expected = [(0, 60), (0, 160), (50, 210), (150, 210), (-5, -5)]
    np.testing.assert_allclose(plane.to_metres(places["lat"], places["lon"]), expected, atol=0.01)
    assert places["heading"].tolist() == [0, 0, 90, 90, 225]
    assert views["heading"][-4:].tolist() == [225, 315, 45, 135]


@pytest.mark.parametrize(("spacing_m", "cause"), [(0, "impossible"), (1e-5, "the limit is")])
def test_an_unusable_spacing_is_refused(spacing_m, cause):
    with pytest.raises(InputError, match=cause):
        sample_points(streets(LocalPlane(60, 25), [(0, 0), (0, 500)]), spacing_m=spacing_m)
