"""Every real device file gives values or a refusal with its cause."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import InputError
from streetphys_core.quantities import mean_of
from tests.streets import gpx


@pytest.fixture
def run(real_data, tmp_path):
    def command(name, file, *words):
        arguments = [name, str(real_data / file), *words, "-o", str(tmp_path / "out.csv")]
        if name == "walk":
            arguments.insert(1, "--track")
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
        return pd.read_csv(tmp_path / "out.csv")

    return command


@pytest.mark.parametrize(
    ("file", "rmssd_ms"),
    [
        ("biopac_physio-5.0.1-c.acq", 51.7),
        ("biopac_nojournal-3.8.1.acq", 51.7),
        ("rr_rest_plain.txt", 55.1),
        ("empatica_e4_1635148245_A00204.zip", 55.7),
    ],
)
def test_hrv_is_near_the_files_own(run, file, rmssd_ms):
    assert run("hrv", f"devices/physio/{file}")["rmssd"].median() == pytest.approx(rmssd_ms, rel=0.2)


@pytest.mark.parametrize(
    ("file", "mean_rr_ms"),
    [("polar_sensor_logger_RR.txt", 467), ("2017-06-29 13-11-53.txt", 735), ("polar_exercise.hrm", 622)],
)
def test_heart_rate_is_near_the_straps_own(run, file, mean_rr_ms):
    assert run("hrv", f"devices/physio/{file}")["heart_rate"].mean() == pytest.approx(
        60_000 / mean_rr_ms, rel=0.05
    )


@pytest.mark.parametrize(
    ("file", "seconds"),
    [
        ("sleep_edf_short.edf", 300),
        ("sleep_edf_short.bdf", 300),
        ("muse_lsl_raw.csv", 113),
        ("openbci_v6_blinks_alpha.txt", 90),
        ("mind_monitor_1hz.csv", 15),
    ],
)
def test_eeg_gives_both_ratios(run, file, seconds):
    table = run("eeg", f"devices/physio/{file}")
    assert table["t"].max() == pytest.approx(seconds, abs=1)
    assert (table[["beta_alpha", "theta_beta"]] > 0).all(axis=1).mean() > 0.5


def test_a_recording_too_short_for_a_value_says_so(run, tmp_path):
    (tmp_path / "rr.txt").write_text("812\n790\n805\n")
    with pytest.raises(InputError, match="too short for a value"):
        run("hrv", tmp_path / "rr.txt")


def test_a_strap_that_loses_contact_gives_a_gap(run, tmp_path):
    noise = np.random.default_rng(0).integers(350, 1400, 150)
    np.savetxt(tmp_path / "rr.txt", [*[800, 820] * 150, *noise, *[800, 820] * 150], "%d")
    rmssd = run("hrv", tmp_path / "rr.txt")["rmssd"]
    assert rmssd[310:370].isna().all()
    assert rmssd[[200, 550]].tolist() == pytest.approx([20, 20])


def test_closing_the_eyes_lowers_beta_alpha(run):
    opened, closed = (
        run("eeg", f"eeg/S001_eyes_{eyes}.edf", "--channels", "O1") for eyes in ("open", "closed")
    )
    assert closed["beta_alpha"].median() < opened["beta_alpha"].median() / 3


@pytest.mark.parametrize(
    ("file", "level_db"),
    [
        ("noisecapture_perugia_7min.zip", 71.26),
        ("noisecapture_road_2min.zip", 52.04),
        ("noisecapture_no_gps.zip", 73.70),
        ("xl2_2016-06-28_SLM_002_123_Log.txt", 31.80),
        ("monitor_1s_24h.csv", 49.74),
        ("norsonic_nor145.xlsx", 101.28),
        ("phyphox_Amplitudes.csv", 85.08),
    ],
)
def test_sound_keeps_its_energy(run, file, level_db):
    assert mean_of(run("sound", f"devices/sound/{file}")["spl"]) == pytest.approx(level_db, abs=0.35)


def test_a_track_brings_what_else_its_file_recorded(run):
    noise = run("walk", "devices/sound/noisecapture_road_2min.zip")
    assert noise["distance"].max() == pytest.approx(172, abs=2)
    assert set(noise["spl_source"].dropna()) == {"measured"}
    assert run("walk", "devices/routes/garmin_fenix5_walk_rr.fit")["rmssd"].iloc[-1] == pytest.approx(
        16.4, abs=2
    )


@pytest.mark.parametrize(
    ("command", "file", "cause"),
    [
        ("hrv", "devices/physio/biopac_iso_8859_1.acq", "Débit"),
        ("sound", "devices/sound/consultant_1min_dayfirst.csv", "every 60 s"),
        ("hrv", "ecg/walking/005/ECG_I.wav", "unusable"),
        ("eeg", "eeg/emotiv_spikes_128hz.csv", "sampling rate"),
    ],
)
def test_a_file_that_gives_nothing_says_why(run, command, file, cause):
    with pytest.raises(InputError, match=cause):
        run(command, file)


def test_analyse_writes_lags_and_curves_for_the_zurich_walks(real_data, tmp_path):
    words = ["analyse", *map(str, (real_data / "walks-zurich").glob("*.csv")), "-o", str(tmp_path)]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    lags = pd.read_csv(tmp_path / "lags.csv")
    assert lags[["factor", "target"]].to_numpy().tolist() == [["spl", "heart_rate"], ["spl", "eda"]]
    assert lags["lag_s"].isna().all()  # What looks like heart rate following sound is walking pace.
    assert set(pd.read_csv(tmp_path / "dose_response.csv")["target"]) == {"heart_rate", "eda"}
    assert pd.read_csv(tmp_path / "build_up.csv").empty


def test_a_gopro_video_gives_its_own_track_and_shares(run, real_data):
    video = "devices/video/gopro_max_sidewalk_walk.mp4"
    walk = run("walk", video, "--video", str(real_data / video))
    assert walk["distance"].max() == pytest.approx(13.6, abs=2)
    assert (walk["building_source"] == "measured").sum() >= 10
    assert walk["building"].mean() > 0.1


def test_photos_replace_the_assumed_shares_near_them(run, real_data, tmp_path):
    (tmp_path / "arezzo.gpx").write_text(gpx([(43.467448, 11.885127), (43.4690, 11.8875)]))
    walk = run("walk", tmp_path / "arezzo.gpx", "--photos", str(real_data / "devices" / "photos"))
    assert walk["greenery_source"].iloc[[0, 10, -1]].tolist() == ["measured", "measured", "assumed"]
