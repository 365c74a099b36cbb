"""One simulated walker's raw files, as the devices of a field day would leave them."""

from dataclasses import dataclass
from pathlib import Path

import edfio
import numpy as np
import pandas as pd

from streetphys_core.atomic import replacing, write_bytes
from streetphys_core.geo import Floats
from streetphys_core.quantities import SOUND_TYPES
from streetphys_core.readers.osm import Extract
from streetphys_core.sample.cohort import wander, with_physiology
from streetphys_core.sample.laws import PAPER
from streetphys_core.sample.routes import route_walks
from streetphys_core.walk import runs

WALKING_BPM = 95
ALPHA_UV2 = 60
BREATH_S = 3.3

# The P, Q, R, S and T waves as bells: seconds from the R peak, width in seconds, height in mV.
_WAVES = (
    (-0.15, 0.02, 0.12),
    (-0.028, 0.008, -0.12),
    (0, 0.009, 1.1),
    (0.028, 0.008, -0.22),
    (0.22, 0.04, 0.28),
)
# The middle of each rhythm and how far it sways, which keeps it clear of its band's edges.
_RHYTHMS_HZ = {"theta": (6, 0.7), "alpha": (10.5, 1), "beta": (20, 4)}

TIMEZONE = "Europe/Helsinki"
TRACK_START = pd.Timestamp("2026-06-17 10:00", tz=TIMEZONE)
PHYSIOLOGY_LEAD_S, SOUND_LEAD_S = 70, 20
"""How long before the track each device was switched on."""
RUN_ON_S = 10
ECG_NOISE_S = (300, 320)
"""When motion swamps the ECG, in seconds of the track."""
ECG_RATE_HZ, EEG_RATE_HZ = 500, 250
HRV_WINDOW_S = 60
SOUND_BOUT_S = 8


@dataclass(frozen=True, eq=False)
class FieldDay:
    track: Path
    physiology: Path
    sound: Path
    labels: Path
    timezone: str
    """The zone of the wall clocks in `physiology` and `sound`, which do not state it."""
    truth: pd.DataFrame
    """What was planted, for each second of the track. A value covers the window that ends at its `time`."""


def write_field_day(folder: Path, *, seed: int = 42, extract: Extract | None = None) -> FieldDay:
    """Write a GPS track, ECG and EEG, a sound meter's log and sound labels for the showcase route."""
    _, walk = next(route_walks(extract))
    return write_day_along(walk, folder, seed=seed)


def write_day_along(street: pd.DataFrame, folder: Path, *, seed: int = 42) -> FieldDay:
    """The same files for any walk that has every input."""
    rng = np.random.default_rng(seed)
    sound = _sound(street, rng)
    levels = pd.Series({target: response.level for target, response in PAPER.responses.items()})
    walk = with_physiology(street.assign(**sound), PAPER, levels, rng)
    walk["time"] = TRACK_START.tz_convert("UTC") + pd.to_timedelta(walk["t"], unit="s")

    # The law speaks of windows by their ends, so the signal carries each value half a window earlier.
    seconds = np.arange(PHYSIOLOGY_LEAD_S + len(walk) + RUN_ON_S)
    on_track = seconds - PHYSIOLOGY_LEAD_S
    beats_s = _beat_times(np.interp(on_track + HRV_WINDOW_S / 2, walk["t"], walk["rmssd"]), rng)
    ratios = walk[["beta_alpha", "theta_beta"]].reindex(on_track + 1, method="nearest").set_axis(seconds)

    heart = _heart(beats_s - PHYSIOLOGY_LEAD_S, len(walk))
    day = FieldDay(
        track=folder / "simulated_track.gpx",
        physiology=folder / "simulated_ecg_eeg.edf",
        sound=folder / "simulated_sound_meter.csv",
        labels=folder / "simulated_sound_labels.txt",
        timezone=TIMEZONE,
        truth=pd.concat([walk["time"], heart, walk[[*ratios, *sound]]], axis=1),
    )
    write_bytes(day.track, gpx(walk, "Simulated field day"))
    with replacing(day.physiology) as scratch:
        _edf(beats_s, ratios, rng).write(scratch)
    write_bytes(day.sound, _meter_log(sound).encode())
    write_bytes(day.labels, _audacity_labels(sound).encode())
    return day


def gpx(walk: pd.DataFrame, name: str) -> bytes:
    """The walk's positions as a GPX track, with its times if it has any."""
    points = []
    for row in walk.itertuples():
        time = f"<time>{row.time:%Y-%m-%dT%H:%M:%SZ}</time>" if "time" in walk else ""
        points.append(f'<trkpt lat="{row.lat:.7f}" lon="{row.lon:.7f}">{time}</trkpt>\n')
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<gpx version="1.1" creator="StreetPhys" xmlns="http://www.topografix.com/GPX/1/1">\n'
        f"<trk><name>{name}</name><trkseg>\n{''.join(points)}</trkseg></trk>\n</gpx>\n"
    ).encode()


def _sound(street: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The level and the types heard in the second that ends at each `t`, for as long as the meter ran."""
    seconds = np.arange(1 - SOUND_LEAD_S, len(street) + RUN_ON_S)
    usual = street[["spl", *SOUND_TYPES]].reindex(seconds, method="nearest")
    heard = {"spl": (usual["spl"] + rng.normal(0, 1.5, len(seconds))).round(1)}
    for name in SOUND_TYPES:
        bout = np.cumsum(rng.random(len(seconds)) < 1 / SOUND_BOUT_S)
        heard[name] = (rng.random(bout[-1] + 1)[bout] < usual[name]).astype(float)
    return pd.DataFrame(heard)


def _beat_times(rmssd_ms: Floats, rng: np.random.Generator) -> Floats:
    """R peaks in seconds, whose intervals vary by the RMSSD given for each second."""
    seconds = np.arange(len(rmssd_ms))
    bpm = WALKING_BPM + 2.5 * wander(len(seconds), rng)
    beats_so_far = np.append(0, np.cumsum(bpm[:-1] / 60))
    steady = np.interp(np.arange(0.5, beats_so_far[-1] - 1), beats_so_far, seconds)
    sway = np.sin(2 * np.pi * steady / BREATH_S) + 0.3 * rng.normal(size=len(steady))
    # Differences between intervals are second differences of the beats' times.
    sway /= np.sqrt(np.mean(np.diff(sway, 2) ** 2))
    return np.asarray(steady + sway * np.interp(steady, seconds, rmssd_ms) / 1000)


def _heart(beats_s: Floats, seconds: int) -> pd.DataFrame:
    """RMSSD and heart rate from the intervals that end in the window before each second."""
    rr_ms, ends_s = 1000 * np.diff(beats_s), beats_s[1:]
    windows = [rr_ms[(ends_s > t - HRV_WINDOW_S) & (ends_s <= t)] for t in range(seconds)]
    rows = [(np.sqrt(np.mean(np.diff(window) ** 2)), 60_000 / window.mean()) for window in windows]
    return pd.DataFrame(rows, columns=["rmssd", "heart_rate"])


def _edf(beats_s: Floats, ratios: pd.DataFrame, rng: np.random.Generator) -> edfio.Edf:
    ecg_clock, eeg_clock = (np.arange(len(ratios) * rate) / rate for rate in (ECG_RATE_HZ, EEG_RATE_HZ))
    noisy_s = (PHYSIOLOGY_LEAD_S + ECG_NOISE_S[0], PHYSIOLOGY_LEAD_S + ECG_NOISE_S[1])
    ecg, eeg = _ecg_mv(beats_s, ecg_clock, noisy_s, rng), _eeg_uv(ratios, eeg_clock, rng)
    start = _wall_clock(PHYSIOLOGY_LEAD_S)
    return edfio.Edf(
        [
            edfio.EdfSignal(ecg, ECG_RATE_HZ, label="ECG", physical_dimension="mV"),
            edfio.EdfSignal(eeg, EEG_RATE_HZ, label="EEG Fp1", physical_dimension="uV"),
        ],
        recording=edfio.Recording(startdate=start.date(), equipment_code="simulated"),
        starttime=start.time(),
        annotations=[edfio.EdfAnnotation(PHYSIOLOGY_LEAD_S, None, "start")],
    )


def _ecg_mv(
    beats_s: Floats, clock_s: Floats, noisy_s: tuple[float, float], rng: np.random.Generator
) -> Floats:
    """A chest lead with drift and hum, swamped by motion noise between the two times of `noisy_s`."""
    # A beat's waves lie between 0.25 s before its R peak and as long before the next one.
    since = clock_s - beats_s[(np.searchsorted(beats_s, clock_s + 0.25) - 1).clip(0)]
    ecg = 0.1 * np.sin(2 * np.pi * clock_s / BREATH_S) + 0.02 * np.sin(2 * np.pi * 50 * clock_s)
    for at, width, height in _WAVES:
        ecg += height * np.exp(-0.5 * ((since - at) / width).clip(-10, 10) ** 2)
    knots = np.arange(*noisy_s, 0.03)
    motion = np.interp(clock_s, knots, rng.normal(0, 1, len(knots)), left=0, right=0)
    return np.asarray(ecg + motion + rng.normal(0, 0.01, len(clock_s)))


def _eeg_uv(ratios: pd.DataFrame, clock_s: Floats, rng: np.random.Generator) -> Floats:
    """Three rhythms with the `beta_alpha` and `theta_beta` of each second in the index, and artefacts."""
    beta = ALPHA_UV2 * ratios["beta_alpha"].to_numpy()
    powers = {"theta": beta * ratios["theta_beta"].to_numpy(), "alpha": np.full(len(beta), ALPHA_UV2)}
    powers["beta"] = beta
    eeg = 300 + 20 * np.sin(2 * np.pi * 50 * clock_s) + rng.normal(0, 1.5, len(clock_s))
    for band, (middle_hz, sway_hz) in _RHYTHMS_HZ.items():
        hz = np.interp(clock_s, ratios.index, middle_hz + sway_hz * rng.uniform(-1, 1, len(ratios)))
        phase = 2 * np.pi * np.cumsum(hz) * (clock_s[1] - clock_s[0])
        eeg += np.sqrt(2 * np.interp(clock_s, ratios.index, powers[band])) * np.sin(phase)
    for blink_s in rng.uniform(0, clock_s[-1], 8):
        eeg += 300 * np.exp(-0.5 * ((clock_s - blink_s) / 0.07).clip(-10, 10) ** 2)
    eeg[rng.integers(len(eeg), size=3)] += 2000
    return np.asarray(eeg)


def _wall_clock(lead_s: int) -> pd.Timestamp:
    return TRACK_START.tz_localize(None) - pd.Timedelta(seconds=lead_s)


def _meter_log(sound: pd.DataFrame) -> str:
    """Each row is stamped with the start of its second."""
    stamps = pd.date_range(_wall_clock(SOUND_LEAD_S), periods=len(sound), freq="s")
    log = pd.DataFrame({"Date & time": stamps, "LAeq (TH) [dB]": sound["spl"].to_numpy()})
    return str(log.to_csv(index=False, lineterminator="\n"))


def _audacity_labels(sound: pd.DataFrame) -> str:
    spans = sorted((*span, name) for name in SOUND_TYPES for span in runs(sound[name]))
    return "".join(f"{start:.6f}\t{end:.6f}\t{name}\n" for start, end, name in spans)
