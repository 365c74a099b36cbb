import numpy as np
import pytest

from streetphys_core.analysis.effort import with_effort
from streetphys_core.recordings.track import read_walk, reverse_walk
from tests.streets import straight_street, with_gap


def test_a_planted_hill_and_pace_come_back_and_turn_round_with_the_walk():
    hill = with_gap(straight_street(elevation=np.clip(np.arange(600) - 200, 0, 200) * 0.05), 500, 510)
    there, back = with_effort(hill), with_effort(reverse_walk(with_effort(hill)))
    assert there["slope"][[100, 300, 450]].tolist() == pytest.approx([0, 5, 0])
    assert back["slope"][300] == pytest.approx(-5)
    assert there["speed"].dropna().tolist() == pytest.approx([1] * 590)
    assert there.loc[500:509, ["speed", "slope"]].isna().all().all()


def test_a_watch_gives_speed_and_slope(real_data):
    walk = with_effort(read_walk(real_data / "devices" / "routes" / "tz_offset_hr.tcx"))
    assert walk["speed"].mean() == pytest.approx(2.96, rel=0.03)
    assert walk["slope"].notna().mean() > 0.95
