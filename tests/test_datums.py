import numpy as np
import pytest

from streetphys_core.geo import to_wgs84

CENTIMETRE = 1e-7


# The pairs are the reference point in Beijing that other implementations of these datums test against.
def test_gcj02_is_undone():
    shifted = (39.91640428150164, 116.41024449916938)
    assert to_wgs84(*shifted, "gcj02") == pytest.approx((39.915, 116.404), abs=CENTIMETRE)


def test_bd09_is_undone_by_way_of_gcj02():
    from_baidu = to_wgs84(39.92133699351021, 116.41036949371029, "bd09")
    assert from_baidu == pytest.approx(to_wgs84(39.915, 116.404, "gcj02"), abs=CENTIMETRE)


def test_gaps_and_places_outside_china_stay_as_they_are():
    np.testing.assert_equal(
        to_wgs84([60.17, np.nan], [24.94, np.nan], "gcj02"), ([60.17, np.nan], [24.94, np.nan])
    )
