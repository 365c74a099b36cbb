"""ECG whose beat times are known: simulated, or annotated by cardiologists."""

import edfio
import numpy as np
import pandas as pd
from scipy import signal

from streetphys_core.signals.beats import Beats
from streetphys_core.signals.hrv import rolling_hrv

# Each wave is (seconds after R, width in seconds, millivolts).
QRS = [(-0.028, 0.009, -0.12), (0.0, 0.011, 1.0), (0.03, 0.011, -0.25)]
VENTRICULAR = [(0.0, 0.028, -1.5), (0.07, 0.03, 0.4), (0.28, 0.06, 0.6)]


def sinus_times(duration_s, *, bpm=70, rmssd_ms=35, seed=0):
    """Beats paced by uneven breathing, with some scatter."""
    rng = np.random.default_rng(seed)
    count = int(duration_s * bpm / 60 * 1.2)
    phase = np.cumsum(rng.normal(2 * np.pi / 5, 0.25, count))
    swing = np.sin(phase) + 0.3 * np.sin(2 * phase) + rng.normal(0, 0.25, count)
    times = 0.5 + np.cumsum(60 / bpm + swing * rmssd_ms / 1000 / np.std(np.diff(swing)))
    return times[times < duration_s - 0.5]


def ecg(times, duration_s, rate_hz, *, t_wave=0.3, noise=0.01, ventricular=(), sizes=None, seed=0):
    """Millivolts, with baseline wander and mains hum."""
    t = np.arange(round(duration_s * rate_hz)) / rate_hz
    samples = 0.3 * np.sin(2 * np.pi * 0.23 * t) + 0.03 * np.sin(2 * np.pi * 50 * t)
    pace = np.sqrt(np.median(np.diff(times)))
    usual = [(-0.16 * pace, 0.022, 0.12), *QRS, (0.27 * pace, 0.04 * pace, t_wave)]
    for number, time in enumerate(times):
        near = slice(max(0, int((time - 0.4) * rate_hz)), int((time + 0.7) * rate_hz))
        size = (sizes or {}).get(number, 1.0)
        for delay, width, height in VENTRICULAR if number in ventricular else usual:
            samples[near] += size * height * np.exp(-0.5 * ((t[near] - time - delay) / width) ** 2)
    return samples + np.random.default_rng(seed).normal(0, noise, len(t))


def motion(length, rate_hz, *, seed=1):
    """Noise of unit size in the band that electrode movement shares with the QRS."""
    band = signal.butter(2, (1, 15), "bandpass", fs=rate_hz, output="sos")
    noise = signal.sosfilt(band, np.random.default_rng(seed).normal(size=length))
    return noise / noise.std()


def rmssd_of(times, duration_s, normal=None):
    """The RMSSD series of given beats, under the paper's RR rules."""
    normal = np.ones(len(times), bool) if normal is None else normal
    return rolling_hrv(Beats(times, normal, np.empty((0, 2)), False, duration_s).intervals())["rmssd"]


def annotated_record(path):
    """Samples, rate and the RMSSD series of the reference's normal-to-normal intervals."""
    lead = edfio.read_edf(path).signals[0]
    rate_hz = lead.sampling_frequency
    beats = pd.read_csv(path.with_name(f"{path.stem}_beats.csv"))
    normal = beats["symbol"].isin(list("NLRej")).to_numpy()
    return (
        lead.data,
        rate_hz,
        rmssd_of(beats["sample"].to_numpy() / rate_hz, len(lead.data) / rate_hz, normal),
    )
