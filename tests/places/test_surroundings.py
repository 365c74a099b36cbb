import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID
from streetphys_core.places.surroundings import bounds_around


@pytest.mark.parametrize("lat", [0, -34, 70])
def test_the_margin_is_in_metres_at_any_latitude(lat):
    west, south, east, north = bounds_around(pd.DataFrame({"lat": [lat, None], "lon": [20, 0]}), 300)
    assert ELLIPSOID.line_length([west, east], [lat, lat]) == pytest.approx(600, rel=0.01)
    assert ELLIPSOID.line_length([20, 20], [south, north]) == pytest.approx(600, rel=0.01)


def test_a_walk_with_no_positions_has_no_bounds():
    with pytest.raises(InputError, match="no positions"):
        bounds_around(pd.DataFrame({"t": [0, 1]}))
