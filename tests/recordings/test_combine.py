import numpy as np
import pytest

from streetphys_core.recordings.combine import combine_walks
from streetphys_core.recordings.track import read_walks, reverse_walk
from tests.streets import between, straight_street, with_gap

DIP = between(200, 300, -5, 0)


def test_a_shared_dip_shows_through_different_levels_and_directions():
    high, low = straight_street(rmssd=60 + DIP), straight_street(rmssd=20 + DIP)
    stretches = combine_walks([high, reverse_walk(low, keep=["rmssd"])], "rmssd").stretches.set_index(
        "start_m"
    )
    assert stretches.loc[[100, 225], "mean"].tolist() == pytest.approx([40, 35])
    assert stretches["sd"].max() == pytest.approx(0, abs=1e-9)


def test_a_gap_lowers_the_count_and_sound_is_averaged_by_energy():
    walks = [straight_street(spl=60.0), with_gap(straight_street(spl=70.0), 100, 200)]
    stretches = combine_walks(walks, "spl").stretches.set_index("start_m")
    assert stretches.loc[[50, 125], "walks"].tolist() == [2, 1]
    assert stretches.loc[[50, 125], "mean"].tolist() == pytest.approx([67.4, 60], abs=0.01)
    assert stretches.loc[50, "sd"] == pytest.approx(np.std([60, 70], ddof=1))


def test_a_walk_elsewhere_adds_nothing():
    here = straight_street(spl=60.0)
    assert combine_walks([here, here, here.assign(lon=25.01)], "spl").stretches["walks"].max() == 2


@pytest.mark.parametrize(("column", "published_r"), [("spl", 0.89), ("heart_rate", 0.68)])
def test_two_halves_of_the_zurich_walkers_agree(real_data, column, published_r):
    walks = read_walks([real_data / "walks-zurich"])
    reference = combine_walks(walks, column).reference
    assert reference["distance"].max() == pytest.approx(1300, rel=0.05)
    halves = [combine_walks(walks[half::2], column, reference=reference).stretches["mean"] for half in (0, 1)]
    assert halves[0].corr(halves[1]) > published_r - 0.1
