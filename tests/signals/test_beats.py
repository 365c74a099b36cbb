import bioread
import edfio
import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from streetphys_core.errors import InputError
from streetphys_core.signals.beats import detect_beats
from streetphys_core.signals.hrv import rolling_hrv
from tests.heart import annotated_record, ecg, motion, rmssd_of, sinus_times

DURATION_S = 250
TIMES = sinus_times(DURATION_S)


def rmssd(beats):
    return rolling_hrv(beats.intervals())["rmssd"]


def assert_finds(beats, times, *, within_ms=1.0):
    assert len(beats.time_s) == len(times)
    assert np.abs(beats.time_s - times).max() < 0.01
    assert np.abs(np.diff(beats.time_s - times)).max() < within_ms / 1000


@pytest.mark.parametrize("rate_hz", [100, 130, 256, 360, 499.7, 2000, 4096])
def test_beats_are_timed_to_a_millisecond_at_any_rate(rate_hz):
    beats = detect_beats(ecg(TIMES, DURATION_S, rate_hz), rate_hz)
    assert_finds(beats, TIMES, within_ms=1.5)
    assert beats.normal.all()
    assert beats.usable_share == 1
    assert not beats.inverted


@pytest.mark.parametrize(("scale", "offset"), [(-1, 0), (1e-3, 0), (-1000, 61_000)])
def test_unit_offset_and_polarity_do_not_matter(scale, offset):
    beats = detect_beats((scale * ecg(TIMES, DURATION_S, 500) + offset).astype(np.float32), 500)
    assert_finds(beats, TIMES)
    assert beats.inverted == (scale < 0)


@pytest.mark.parametrize("t_wave", [1, 2, -2])
def test_tall_t_waves_are_not_beats(t_wave):
    intervals = detect_beats(ecg(TIMES, DURATION_S, 500, t_wave=t_wave), 500).intervals()
    assert intervals.rr_ms == pytest.approx(1000 * np.diff(TIMES), abs=1)


@pytest.mark.parametrize(("bpm", "rmssd_ms"), [(45, 60), (60, 120), (75, 100), (85, 80), (150, 6), (180, 4)])
def test_healthy_variability_is_not_masked(bpm, rmssd_ms):
    times = sinus_times(DURATION_S, bpm=bpm, rmssd_ms=rmssd_ms, seed=bpm)
    beats = detect_beats(ecg(times, DURATION_S, 500), 500)
    assert beats.normal.all()
    assert (rmssd(beats) - rmssd_of(times, DURATION_S)).abs().mean() < 0.5


@pytest.mark.parametrize("every", [2, 3, 10])
def test_ventricular_beats_are_not_normal(every):
    ectopic = np.arange(5, len(TIMES) - 2, every)
    times = TIMES.copy()
    times[ectopic] -= 0.3
    beats = detect_beats(ecg(times, DURATION_S, 500, ventricular=set(ectopic)), 500)
    assert list(np.flatnonzero(~beats.normal)) == list(ectopic)


@pytest.mark.parametrize("every", [5, 20])
def test_atrial_beats_too_mild_for_the_quotient_filter_are_not_normal(every):
    ectopic = np.arange(5, len(TIMES) - 2, every)
    rr_s = np.diff(TIMES, prepend=0)
    rr_s[ectopic] -= 0.2
    rr_s[ectopic + 1] += 0.1
    beats = detect_beats(ecg(rr_s.cumsum(), rr_s.sum() + 0.5, 500), 500)
    assert list(np.flatnonzero(~beats.normal)) == list(ectopic)


def test_small_beats_are_found():
    assert_finds(detect_beats(ecg(TIMES, DURATION_S, 500, sizes={40: 0.3, 41: 0.3}), 500), TIMES, within_ms=2)


@pytest.mark.parametrize("fault", ["missing", "flat", "saturated", "noisy"])
def test_a_bad_stretch_is_a_gap_and_the_rest_is_unharmed(fault):
    samples = ecg(TIMES, DURATION_S, 500)
    noisy = samples[50_000:70_000] + motion(20_000, 500)
    samples[50_000:70_000] = {"missing": np.nan, "flat": 0.1, "saturated": 50, "noisy": noisy}[fault]
    given = samples.copy()
    beats = detect_beats(samples, 500)
    assert beats.rejected_s == pytest.approx(np.array([[100, 140]]), abs=2.5)
    outside = (TIMES < 100) | (TIMES > 140)
    assert (rmssd(beats) - rmssd_of(TIMES, DURATION_S, outside)).abs().mean() < 1
    assert rmssd(beats).loc[120:160].isna().all()
    np.testing.assert_array_equal(samples, given)


def test_lost_samples_here_and_there_cost_nothing():
    samples = ecg(TIMES, DURATION_S, 2000)
    samples[::997] = np.nan
    beats = detect_beats(samples, 2000)
    assert_finds(beats, TIMES, within_ms=1.5)
    assert beats.usable_share == 1


def test_a_lead_that_is_reversed_midway_adds_no_false_interval():
    samples = ecg(TIMES, DURATION_S, 500)
    samples[62_500:] *= -1
    assert (rmssd(detect_beats(samples, 500)) - rmssd_of(TIMES, DURATION_S)).abs().max() < 2


@pytest.mark.parametrize(
    "samples",
    [
        np.random.default_rng(0).normal(size=60_000),
        motion(60_000, 250),
        np.sin(np.arange(60_000) / 160),
        np.ones(60_000),
        np.full(60_000, np.nan),
        np.r_[np.full(60_000, np.nan), 1.0, 2.0],
        np.arange(10.0),
        np.empty(0),
    ],
    ids=["noise", "motion", "breathing", "flat", "missing", "two samples", "short", "empty"],
)
def test_what_is_no_ecg_is_unusable(samples):
    beats = detect_beats(samples, 250)
    assert beats.usable_share < 0.02
    assert rmssd(beats).isna().all()


@pytest.mark.parametrize("rate_hz", [50, 0, -250, np.nan, np.inf])
def test_an_unfit_rate_is_refused(rate_hz):
    with pytest.raises(InputError, match="100 Hz or more"):
        detect_beats(np.zeros(1000), rate_hz)


def test_the_papers_detector_finds_clean_beats_but_not_small_ones():
    beats = detect_beats(ecg(TIMES, DURATION_S, 2000, sizes={40: 0.4}), 2000, detector="paper")
    assert_finds(beats, np.delete(TIMES, 40), within_ms=5)


def test_accuracy_floor_on_annotated_records(real_data):
    errors, kept = {}, {}
    for path in (real_data / "ecg" / "annotated").glob("*.edf"):
        samples, rate_hz, reference = annotated_record(path)
        series = rmssd(detect_beats(samples, rate_hz))
        errors[path.stem], kept[path.stem] = (series - reference).abs().mean(), series.notna().mean()
    assert len(errors) == 13
    assert pd.Series(errors).mean(skipna=False) <= 2
    assert pd.Series(kept).mean() >= 0.85
    assert pd.Series(kept)[["100", "101", "103", "112", "116", "118"]].min() >= 0.95


def smart_shirt(real_data, walk):
    rate_hz, samples = wavfile.read(real_data / "ecg" / "walking" / walk / "ECG_I.wav")
    return detect_beats(samples.astype(float), rate_hz)


def test_the_saturated_walk_is_unusable(real_data):
    beats = smart_shirt(real_data, "005")
    assert beats.usable_share < 0.02
    assert rmssd(beats).isna().all()


@pytest.mark.parametrize("walk", ["011", "012"])
def test_footsteps_are_not_taken_for_the_pulse_of_a_brisk_walk(real_data, walk):
    beats = smart_shirt(real_data, walk)
    assert beats.usable_share > 0.55
    assert rolling_hrv(beats.intervals())["heart_rate"].dropna().between(90, 170).all()


def test_the_two_small_beats_of_the_biopac_file_are_found(real_data):
    lead = bioread.read_file(str(real_data / "devices/physio/biopac_nojournal-3.8.1.acq")).channels[0]
    beats = detect_beats(lead.data, lead.samples_per_second)
    assert beats.normal.sum() == 68
    assert rmssd(beats).loc[61] == pytest.approx(51.7, abs=1)


def test_of_a_joint_recording_only_the_ecg_is_usable(real_data):
    for lead in edfio.read_edf(real_data / "eeg" / "eeg_and_ecg_arithmetic.edf").signals:
        share = detect_beats(lead.data, lead.sampling_frequency).usable_share
        assert share == pytest.approx(float("ECG" in lead.label), abs=0.05)


def test_an_irregular_sinus_rhythm_keeps_its_variability():
    times = np.cumsum(np.random.default_rng(1).normal(0.9, 0.07, 1000))
    duration_s = int(times[-1]) + 2
    measured = rmssd(detect_beats(ecg(times, duration_s, 250), 250))
    assert measured.mean() == pytest.approx(rmssd_of(times, duration_s).mean(), rel=0.02)
