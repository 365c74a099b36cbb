import numpy as np
import pandas as pd
import pytest
import shapely

from streetphys_core.errors import InputError
from streetphys_core.readers.track import Track
from streetphys_core.recordings.track import at_pace, read_walks, reverse_walk, walk_from_track

DEGREES_PER_M = 1 / 110_574.3  # Of latitude, at the equator.


def northward(t, **columns):
    """A walk at 1 m/s."""
    t = np.asarray(t, dtype=float)
    return walk_from_track(Track("", pd.DataFrame({"t": t, "lat": t * DEGREES_PER_M, "lon": 10.0} | columns)))


def gaps(column):
    return np.flatnonzero(column.isna()).tolist()


def test_a_drawn_line_is_walked_at_the_pace_and_has_no_time():
    line = shapely.LineString([(10, 0), (10, 101 * DEGREES_PER_M)])
    walk = walk_from_track(Track.from_line("", line), pace_m_s=2)
    assert list(walk) == ["t", "distance", "lat", "lon"]
    assert walk["t"].tolist() == list(walk.index) == list(range(52))
    assert walk["distance"].tolist() == pytest.approx([*range(0, 101, 2), 101], abs=1e-3)


def test_smart_recording_is_interpolated_but_a_pause_is_not():
    walk = northward([0, 4, 11, 16, 25, 125, 130], heart_rate=[80, 84, 91, 96, 105, 90, 90])
    assert gaps(walk["lat"]) == gaps(walk["distance"]) == gaps(walk["heart_rate"]) == list(range(26, 125))
    assert (walk["distance"][7], walk["heart_rate"][7]) == pytest.approx((7, 87), abs=1e-3)


def test_rows_missing_from_a_steady_logger_are_gaps():
    walk = northward([*range(30), *range(40, 60), *range(61, 80)], spl=60.0)
    assert gaps(walk["lat"]) == list(range(30, 40))
    assert gaps(walk["spl"]) == [*range(30, 40), 60]


def test_a_jittering_clock_leaves_no_holes():
    assert not northward(np.arange(100) * 1.1, spl=60.0).isna().any(axis=None)


def test_a_break_between_segments_is_a_gap_with_no_length():
    walk = northward([0, 1, 4, 5], segment=[0, 0, 1, 1])
    assert gaps(walk["lat"]) == [2, 3]
    assert walk["distance"].iloc[-1] == pytest.approx(2, abs=1e-3)


def test_values_outlive_a_gps_dropout():
    walk = northward(range(5), lat=[0, 1e-5, np.nan, 3e-5, 4e-5], spl=[60, 61, 62, np.nan, 64])
    assert (gaps(walk["lat"]), gaps(walk["lon"]), gaps(walk["spl"]), walk["spl"][2]) == ([2], [2], [3], 62)


def test_sound_within_a_second_is_averaged_by_energy():
    walk = northward([0, 0.5, 1, 1.5], spl=[60, 70, 50, 50], eda=[1, 2, 3, 5])
    assert walk["spl"].tolist() == pytest.approx([67.40, 50], abs=0.01)
    assert walk["eda"].tolist() == [1.5, 4]


def test_a_line_crosses_the_antimeridian_the_short_way():
    walk = walk_from_track(Track.from_line("", shapely.LineString([(179.9995, -17), (-179.9995, -17)])))
    assert walk["lon"].abs().between(179.999, 180).all()


def test_the_return_walk_keeps_the_street_and_drops_the_body():
    time = pd.date_range("2024-05-01", periods=3, freq="s", tz="UTC")
    sources = ["measured", "estimated", "assumed"]
    back = reverse_walk(northward(range(3), time=time, spl=[50, 60, 70], spl_source=sources, rmssd=40, eda=1))
    assert list(back) == ["t", "distance", "lat", "lon", "spl", "spl_source"]
    assert (back["spl"].tolist(), back["spl_source"].tolist()) == ([70, 60, 50], sources[::-1])
    assert back["distance"].tolist() == pytest.approx([0, 1, 2], abs=1e-3)


def test_a_new_pace_leaves_values_where_they_are_on_the_street():
    slow = at_pace(northward(range(101), greenery=np.arange(101) / 100, greenery_source="assumed"), 0.5)
    assert len(slow) in (201, 202)
    assert slow["greenery"].tolist() == pytest.approx((slow["distance"] / 100).tolist(), abs=1e-4)
    assert set(slow["greenery_source"]) == {"assumed"}


def test_walks_past_the_limit_and_impossible_paces_are_refused():
    with pytest.raises(InputError, match="past the limit of 48"):
        northward([0, 1e11], lat=[0, 0.01])
    with pytest.raises(InputError, match="A pace must be"):
        at_pace(northward(range(3)), 0)


def test_walks_read_together_tell_what_was_mended(tmp_path):
    rows = [f"{t},{51.5 + t * 1.2e-5 + (0.01 if t == 30 else 0):.6f},-0.127" for t in range(60)]
    (tmp_path / "a.csv").write_text("\n".join(["t,lat,lon", *rows]))
    notes = []
    read_walks([tmp_path], note=notes.append)
    assert notes == ["a.csv: 1 GPS fix was left out for jumping away from the track."]


@pytest.mark.parametrize("scatter_m", [0.5, 3])
def test_gps_jitter_adds_no_length_to_corners_a_wait_and_a_turn(scatter_m):
    corners = np.array([0, 200, 200 + 100j, 300 + 100j, 300 + 250j, 300 + 200j, 700 + 200j])
    metres = np.r_[np.arange(0, 400, 1.25), np.full(120, 400), np.arange(400, 1001, 1.25)]
    places = np.interp(metres, np.r_[0, np.abs(np.diff(corners)).cumsum()], corners)
    places += scatter_m * np.random.default_rng(0).normal(size=(len(places), 2)) @ [1, 1j]
    fixes = {"t": np.arange(len(places)), "lat": places.real / 110_574, "lon": places.imag / 111_320}
    walk = walk_from_track(Track("", pd.DataFrame(fixes)))
    assert walk["distance"].to_numpy() == pytest.approx(metres, abs=25)
    assert walk["distance"].is_monotonic_increasing
