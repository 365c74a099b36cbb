import numpy as np
import pytest

from streetphys_core.errors import InputError
from streetphys_core.signals.sound import a_weighted_levels, level_per_second, sound_type_shares
from streetphys_core.streams import Event, Levels

# IEC 61672-1, by the exponent of the exact frequency: 1000 Hz times 10 ** (n / 10).
A_WEIGHTING_DB = {-17: -50.5, -15: -39.4, -12: -26.2, -9: -16.1, -6: -8.6, -3: -3.2, 0: 0}
A_WEIGHTING_DB |= {3: 1.2, 5: 1.2, 6: 1.0, 8: -0.1, 9: -1.1, 10: -2.5, 12: -6.6, 13: -9.3}


def log_of(level_db, step_s=1):
    edges = np.arange(len(level_db) + 1) * float(step_s)
    return Levels(edges[:-1], edges[1:], np.array(level_db, dtype=float))


def tone(hz, rate, seconds=2):
    return np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate)


def measured(samples, rate=48_000):
    return level_per_second(a_weighted_levels([samples], rate, full_scale_db=100))


@pytest.mark.parametrize("tenths", [1, 5, 10, 11, 20])
@pytest.mark.parametrize("shift", [0, 3])
def test_each_second_is_the_energy_mean_of_its_tenths(tenths, shift):
    level_db = np.random.default_rng(0).uniform(30, 100, 100)
    fine = np.repeat(10 ** (level_db / 10), tenths)
    ends = np.arange(10 + shift, len(fine) + 1, 10)
    spl = level_per_second(log_of(level_db, tenths / 10), ends_s=ends / 10)
    assert spl.tolist() == pytest.approx([10 * np.log10(fine[end - 10 : end].mean()) for end in ends])


def test_a_second_less_than_half_covered_is_a_gap():
    spl = level_per_second(log_of([60] * 5 + [np.nan] * 11 + [70] * 14, 0.1))
    assert (spl.name, spl.index.name) == ("spl", "t")
    assert spl.tolist() == pytest.approx([np.nan, 60, np.nan, 70], nan_ok=True)
    assert level_per_second(log_of([]), ends_s=[1, 2]).isna().all()


def test_a_quiet_second_after_loud_hours_is_exact():
    assert level_per_second(log_of([135] * 50_000 + [20])).iloc[-1] == pytest.approx(20)


@pytest.mark.parametrize("rate", [8000, 16_000, 22_050, 44_100, 48_000, 96_000])
def test_tones_follow_the_standards_a_weighting(rate):
    for exponent, weight_db in A_WEIGHTING_DB.items():
        if (hz := 1000 * 10 ** (exponent / 10)) < 0.46 * rate:
            assert measured(tone(hz, rate), rate)[2] == pytest.approx(100 + weight_db, abs=0.2), hz


def test_the_length_of_the_blocks_does_not_matter():
    noise = np.random.default_rng(0).normal(0.2, 0.05, 50_001)
    whole = a_weighted_levels([noise], 16_000, full_scale_db=120)
    pieces = a_weighted_levels(np.split(noise, [0, 1, 700, 700, 31_000]), 16_000, full_scale_db=120)
    assert pieces.level_db == pytest.approx(whole.level_db, nan_ok=True)
    assert pieces.end_s[-1] == 50_001 / 16_000


def test_silence_and_heavy_clipping_are_gaps():
    second = tone(1000, 48_000, 1)
    spl = measured(np.concatenate([second / 10, second * 0, (second * 3).clip(-1, 1), second]))
    assert spl.tolist() == pytest.approx([np.nan, 80, np.nan, np.nan, 100], abs=0.05, nan_ok=True)


@pytest.mark.parametrize(("rate", "full_scale", "cause"), [(256, 120, "256 samples"), (8000, -20, "-20 dB")])
def test_an_impossible_rate_or_calibration_is_refused(rate, full_scale, cause):
    with pytest.raises(InputError, match=cause):
        a_weighted_levels([], rate, full_scale_db=full_scale)


def test_overlapping_labels_count_once():
    events = [
        Event("talk", 1.2, 1.4),
        Event("talk", 0.5, 2),
        Event("talk", 1.9, 2.25),
        Event("traffic", 1, 1),
    ]
    shares = sound_type_shares([*events, Event("birdsong", 3.25, 3.5)], ends_s=range(5))
    assert shares.to_dict("list") == {
        "traffic": [0] * 5,
        "birdsong": [0, 0, 0, 0, 0.25],
        "talk": [0, 0.5, 1, 0.25, 0],
        "construction": [0] * 5,
    }
