import numpy as np
import pytest

from streetphys_core.errors import InputError
from streetphys_core.signals.hrv import rolling_hrv
from streetphys_core.streams import Intervals


def strap(rr_ms, *, lost=(), duration_s=None):
    rr_ms = np.asarray(rr_ms, float)
    end_s = np.cumsum(rr_ms) / 1000
    kept = ~np.isin(np.arange(len(rr_ms)), lost)
    return Intervals(end_s[kept], rr_ms[kept], np.r_[False, kept][:-1][kept], duration_s or end_s[-1])


@pytest.mark.parametrize("end_s", [20, 60, 137.25])
def test_a_window_matches_the_definitions_from_the_cumulative_start_on(end_s):
    intervals = strap(np.random.default_rng(0).normal(800, 30, 300))
    rr_ms = intervals.rr_ms[(intervals.end_s > end_s - 60) & (intervals.end_s <= end_s)]
    # The first interval of a full window is differenced with the one that ended just before it.
    chain = intervals.rr_ms[intervals.end_s <= end_s][-len(rr_ms) - 1 :]
    row = rolling_hrv(intervals, ends_s=[end_s]).loc[end_s]
    assert row["rmssd"] == pytest.approx(np.sqrt(np.mean(np.diff(chain) ** 2)))
    assert row["sdnn"] == pytest.approx(rr_ms.std(ddof=1))
    assert row["heart_rate"] == pytest.approx(60_000 / rr_ms.mean())


def test_the_default_ends_are_whole_seconds():
    table = rolling_hrv(strap([850] * 30))
    assert table.index.name == "t"
    assert list(table.index) == list(range(26))


@pytest.mark.parametrize("fault", [[1600], [250, 550], [500, 1100], [1400]])
def test_missed_extra_and_ectopic_beats_are_removed(fault):
    table = rolling_hrv(strap([790, 810] * 50 + fault + [790, 810] * 50))
    assert table["rmssd"].loc[10:].to_numpy() == pytest.approx(20)


def test_intervals_either_side_of_a_gap_are_not_differenced():
    table = rolling_hrv(strap([800] * 80 + [950] * 80, lost=[79, 80]))
    assert (table["rmssd"].loc[10:] == 0).all()


def test_a_value_ends_soon_after_its_data():
    rmssd = rolling_hrv(strap([990, 1010] * 50, duration_s=200))["rmssd"]
    assert 100 <= rmssd.last_valid_index() <= 115


def test_a_window_that_is_mostly_lost_is_a_gap():
    rmssd = rolling_hrv(strap([990, 1010] * 100, lost=range(60, 100)))["rmssd"]
    assert rmssd.loc[100:120].isna().all()
    assert rmssd.loc[135:].notna().all()


def test_ends_outside_the_recording_and_empty_recordings_give_nan():
    assert rolling_hrv(strap([1000] * 100), ends_s=[-5, 100.5, np.nan]).isna().all(axis=None)
    assert rolling_hrv(strap([], duration_s=30)).isna().all(axis=None)


def test_a_window_of_no_length_is_refused():
    with pytest.raises(InputError, match="longer than 0 s"):
        rolling_hrv(strap([1000] * 9), window_s=0)


def test_a_day_of_intervals_stays_exact_to_its_end(real_data):
    intervals = strap(1000 * np.loadtxt(real_data / "ecg" / "day_long_rr_seconds.txt")[1:])
    table = rolling_hrv(intervals)
    assert table["rmssd"].notna().mean() > 0.98
    tail = strap(intervals.rr_ms[-500:])
    whole, alone = (rolling_hrv(part, ends_s=[part.duration_s - 30.001]) for part in (intervals, tail))
    assert whole.to_numpy() == pytest.approx(alone.to_numpy())
