import numpy as np
import pytest

from streetphys_core.signals.filters import notch_and_band_pass


@pytest.mark.parametrize(("rate", "mains"), [(100, 50), (100, 60), (250, 50), (2000, 60), (2000, None)])
def test_a_rhythm_keeps_its_size_and_timing_under_offset_and_hum(rate, mains):
    t = np.arange(30 * rate) / rate
    rhythm = np.sin(2 * np.pi * 10 * t)
    hum = 100 * np.sin(2 * np.pi * mains * t) if mains and mains < rate / 2 else 0
    filtered = notch_and_band_pass(1e9 + rhythm + hum, rate, low_hz=0.5, high_hz=45, mains_hz=mains)
    assert np.abs(filtered - rhythm)[5 * rate : -5 * rate].max() < 0.01


@pytest.mark.parametrize("count", [0, 1, 20])
def test_a_few_samples_can_be_filtered(count):
    filtered = notch_and_band_pass(np.full(count, 7), 60, low_hz=0.5, high_hz=35, mains_hz=50)
    assert filtered.tolist() == [0] * count
