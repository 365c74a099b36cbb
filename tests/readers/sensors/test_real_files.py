"""Public files as devices wrote them, against figures worked out with other tools."""

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.readers.sensors.read import read_device


def stamp(text):
    return pd.Timestamp(text) if text else None


@pytest.mark.parametrize(
    ("name", "start", "kind", "count", "first", "unit", "rate_hz", "length"),
    [
        (
            "devices/physio/biopac_physio-5.0.1-c.acq",
            "2016-02-02 16:30:56.276Z",
            "ecg",
            1,
            "EKG - ERS100C",
            "mV",
            1000,
            61893,
        ),
        ("devices/physio/biopac_nojournal-3.8.1.acq", None, "ecg", 1, "EKG - ERS100C", "mV", 1000, 61893),
        ("devices/physio/biopac_r42_test.acq", None, "ecg", 1, "ECG (.05 - 150 Hz)", "mV", 1000, 7901),
        ("devices/physio/sleep_edf_short.edf", "1989-04-24 16:13", "eeg", 2, "EEG Fpz-Cz", "uV", 100, 30000),
        ("devices/physio/sleep_edf_short.bdf", "1989-04-24 16:13", "eeg", 2, "EEG Fpz-Cz", "uV", 100, 30000),
        ("devices/physio/muse_lsl_raw.csv", "2020-11-26 13:45:09.68Z", "eeg", 4, "TP9", "uV", 256, 28932),
        (
            "devices/physio/openbci_v6_blinks_alpha.txt",
            "2019-05-15 16:00:53.329Z",
            "eeg",
            8,
            "EXG Channel 0",
            "uV",
            250,
            22490,
        ),
        ("ecg/annotated/100.edf", None, "ecg", 1, "ECG", "mV", 360, 649800),
        ("ecg/walking/005/ECG_I.wav", None, "ecg", 1, "Channel 1", "", 256, 384608),
        ("eeg/S001_eyes_open.edf", "2009-08-12 16:15", "eeg", 64, "Fc5", "uV", 160, 9760),
        ("eeg/eeg_and_ecg_rest.edf", "2011-01-01", "ecg", 1, "ECG ECG", "mV", 500, 91000),
        ("eeg/emotiv_spikes_128hz.csv", None, "eeg", 13, "AF3", "", None, 14980),
    ],
)
def test_signals_are_found_with_their_unit_rate_and_start(
    real_data, name, start, kind, count, first, unit, rate_hz, length
):
    for expect in (None, kind):
        found = read_device(real_data / name, expect=expect)
        channels = [channel for channel in found.channels if channel.kind == kind]
        one = channels[0]
        assert found.start == stamp(start)
        assert (len(channels), one.name, one.unit, len(one.samples)) == (count, first, unit, length)
        assert one.rate_hz == pytest.approx(rate_hz, abs=0.005)
        assert one.samples.dtype == np.float32
        assert np.isfinite(one.samples).all()
    assert len(found.channels) == count


@pytest.mark.parametrize("suffix", ["edf", "bdf"])
def test_edf_samples_are_in_physical_units(real_data, suffix):
    channels = read_device(real_data / f"devices/physio/sleep_edf_short.{suffix}").channels
    assert [c.samples.std() for c in channels] == pytest.approx(
        [28.27, 8.05, 86.54, 554.28, 0.08, 0.02, 89.78], abs=0.01
    )


def test_biopac_versions_agree_and_a_marker_sits_on_its_peak(real_data):
    new, old = (
        read_device(real_data / f"devices/physio/biopac_{n}.acq")
        for n in ("physio-5.0.1-c", "nojournal-3.8.1")
    )
    # The two files differ in their last, partly filled block of 256 samples.
    np.testing.assert_allclose(new.channels[1].samples[:-256], old.channels[0].samples[:-256], atol=1e-3)
    peak_s = new.channels[3].samples[:30_000].argmax() / 2000
    assert next(e.start_s for e in new.events if e.label == "EDA Peak") == pytest.approx(peak_s, abs=0.3)


def test_a_file_without_the_signal_lists_its_channels_and_one_can_be_chosen(real_data):
    path = real_data / "devices/physio/biopac_iso_8859_1.acq"
    with pytest.raises(InputError, match=r"neither ECG nor EEG.*Débit, Poeso, Paw, Pgast"):
        read_device(path, expect="ecg")
    assert [c.name for c in read_device(path, expect="ecg", columns={"ecg": "Paw"}).channels] == ["Paw"]
    chosen = read_device(real_data / "eeg/eeg_and_ecg_rest.edf", expect="eeg", columns={"eeg": "O1, o2"})
    assert [c.name for c in chosen.channels] == ["EEG O1", "EEG O2"]


def test_xdf_keeps_time_true_across_a_clock_reset(real_data):
    found = read_device(real_data / "devices/physio/clock_resets.xdf")
    one = found.channels[0]
    assert (found.start, [c.kind for c in found.channels]) == (None, ["eeg"] * 8)
    assert np.isfinite(one.samples).sum() == 27815
    assert len(one.samples) / one.rate_hz == pytest.approx(1383.18 - 810.03, abs=0.05)
    assert (len(found.events), found.events[0].start_s) == (175, pytest.approx(812.93 - 810.03, abs=0.01))


def test_mind_monitor_gives_linear_powers_without_its_dead_channel(real_data):
    path = real_data / "devices/physio/mind_monitor_1hz.csv"
    found = read_device(path)
    assert (found.start, len(found.bands), len(found.events)) == (stamp("2019-08-14 12:18:58.083"), 15, 16)
    assert found.channels == ()
    assert np.log10(read_device(path, columns={"eeg": "AF7"}).bands["alpha"]).mean() == pytest.approx(
        0.6767, abs=1e-4
    )
    live = pd.read_csv(path)[["Beta_AF7", "Beta_AF8", "Beta_TP10"]].dropna()
    assert found.bands["beta"].iloc[0] == pytest.approx((10 ** live.iloc[0]).mean())


@pytest.mark.parametrize(
    ("name", "start", "count", "sum_s", "rmssd_ms", "gaps"),
    [
        ("physio/polar_sensor_logger_RR.txt", "2023-02-08 18:51:19.593", 738, 344.6, 22.12, 0),
        ("physio/2017-06-29 13-11-53.txt", "2017-06-29 13:11:53", 4201, 3089.5, 37.39, 0),
        ("physio/polar_exercise.hrm", "2008-02-08 08:50:31", 4117, 2561.8, 36.46, 0),
        ("physio/rr_rest_plain.txt", None, 910, 963.4, 55.14, 0),
        ("physio/empatica_e4_1635148245_A00204.zip", "2021-10-25 07:50:45Z", 2258, 2208.7, 55.7, 76),
        ("routes/garmin_fenix5_walk_rr.fit", "2017-06-11 14:32:51Z", 62, 49.6, 16.4, 0),
    ],
)
def test_rr_intervals(real_data, name, start, count, sum_s, rmssd_ms, gaps):
    found = read_device(real_data / "devices" / name)
    rr_ms, follows = found.intervals.rr_ms, found.intervals.follows[1:]
    assert (found.start, len(rr_ms), (~follows).sum()) == (stamp(start), count, gaps)
    assert rr_ms.sum() / 1000 == pytest.approx(sum_s, abs=0.06)
    assert np.sqrt(np.mean(np.diff(rr_ms)[follows] ** 2)) == pytest.approx(rmssd_ms, abs=0.05)


def test_an_offset_is_no_interval_and_ticks_are_no_milliseconds(real_data):
    day = read_device(real_data / "ecg/day_long_rr_seconds.txt").intervals
    assert (day.rr_ms[0], day.end_s[0]) == pytest.approx((695.3, 226.49), abs=0.02)
    assert read_device(real_data / "ecg/walking/005/RR_interval.csv").intervals.rr_ms[0] == 86 / 0.256


@pytest.mark.parametrize(
    ("name", "start", "count", "laeq_db", "length_m"),
    [
        ("noisecapture_perugia_7min.zip", "2016-10-12 06:33:50.383Z", 438, 71.26, 436),
        ("noisecapture_road_2min.zip", "2017-09-20 08:13:39.666Z", 115, 52.04, 172),
        ("noisecapture_no_gps.zip", "2016-06-13 13:57:34.845Z", 11, 73.70, None),
        ("xl2_2016-06-28_SLM_002_123_Log.txt", "2016-06-28 20:05:08", 186, 31.80, None),
        ("monitor_1s_24h.csv", "2025-03-22", 86401, 49.74, None),
        ("norsonic_nor145.xlsx", "2026-06-08 10:19:43.075", 118, 101.28, None),
        ("phyphox_Amplitudes.csv", None, 845, 85.08, None),
    ],
)
def test_sound_levels(real_data, name, start, count, laeq_db, length_m):
    found = read_device(real_data / "devices/sound" / name)
    level_db = found.levels.level_db
    assert (found.start, len(level_db), found.levels.start_s[0]) == (stamp(start), count, 0)
    assert 10 * np.log10(np.nanmean(10 ** (level_db / 10))) == pytest.approx(laeq_db, abs=0.006)
    assert (found.track and found.track.length_m) == pytest.approx(length_m, abs=1)
    assert any("A-weighted" in note for note in found.notes) == name.startswith("phyphox")


def test_a_log_by_the_minute_is_refused_for_its_step(real_data):
    with pytest.raises(InputError, match="one row every 60 s"):
        read_device(real_data / "devices/sound/consultant_1min_dayfirst.csv")


def test_routes_and_video_are_recognised(real_data):
    route = read_device(real_data / "devices/routes/apple_health_walk.gpx")
    assert (route.start, len(route.track.points)) == (stamp("2019-12-15 20:19:55Z"), 44)
    video = read_device(real_data / "devices/video/gopro_max_sidewalk_walk.mp4")
    assert (video.format, video.start, video.channels) == ("Audio", None, ())


@pytest.mark.parametrize(
    "name",
    [
        "devices/physio/biopac_physio-5.0.1-c.acq",
        "devices/physio/biopac_r42_test.acq",
        "devices/physio/sleep_edf_short.edf",
        "devices/physio/sleep_edf_short.bdf",
        "devices/physio/clock_resets.xdf",
        "devices/physio/polar_exercise.hrm",
        "devices/sound/noisecapture_road_2min.zip",
        "devices/routes/garmin_fenix5_walk_rr.fit",
        "ecg/walking/005/ECG_I.wav",
    ],
)
@pytest.mark.parametrize("share", [0.001, 0.6])
def test_a_file_cut_short_is_refused(real_data, tmp_path, name, share):
    content = (real_data / name).read_bytes()
    path = tmp_path / (real_data / name).name
    path.write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match=path.name):
        read_device(path)


@pytest.mark.parametrize("name", ["clock_resets.xdf", "biopac_r42_test.acq"])
def test_a_damaged_recording_gives_our_message_alone(real_data, tmp_path, caplog, name):
    (tmp_path / name).write_bytes(
        (real_data / "devices" / "physio" / name).read_bytes()[:20_000] + b"\7" * 99
    )
    with pytest.raises(InputError, match=name):
        read_device(tmp_path / name)
    assert not caplog.records
