"""Simulated ECG and EEG waveforms that carry given values."""

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.sample.cohort import wander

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


def beat_times(rmssd_ms: Floats, rng: np.random.Generator) -> Floats:
    """R peaks in seconds, whose intervals vary by the RMSSD given for each second."""
    seconds = np.arange(len(rmssd_ms))
    bpm = WALKING_BPM + 2.5 * wander(len(seconds), rng)
    beats_so_far = np.append(0, np.cumsum(bpm[:-1] / 60))
    steady = np.interp(np.arange(0.5, beats_so_far[-1] - 1), beats_so_far, seconds)
    sway = np.sin(2 * np.pi * steady / BREATH_S) + 0.3 * rng.normal(size=len(steady))
    # Differences between intervals are second differences of the beats' times.
    sway /= np.sqrt(np.mean(np.diff(sway, 2) ** 2))
    return np.asarray(steady + sway * np.interp(steady, seconds, rmssd_ms) / 1000)


def ecg_mv(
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


def eeg_uv(ratios: pd.DataFrame, clock_s: Floats, rng: np.random.Generator) -> Floats:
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
