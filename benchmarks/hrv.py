"""RMSSD against reference beats, beside NeuroKit2 and sleepecg; then speed and memory.

python -m benchmarks.hrv {accuracy DATA_FOLDER | speed | memory}

Needs NeuroKit2, which StreetPhys does not install.
"""

import argparse
import resource
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
import sleepecg

from streetphys_core.signals.beats import detect_beats
from streetphys_core.signals.hrv import rolling_hrv
from tests.heart import annotated_record, ecg, rmssd_of, sinus_times


def neurokit_peaks(samples, rate_hz):
    import neurokit2

    clean = neurokit2.ecg_clean(samples, sampling_rate=rate_hz)
    return neurokit2.ecg_peaks(clean, sampling_rate=rate_hz)[1]["ECG_R_Peaks"]


def score(path):
    samples, rate_hz, reference = annotated_record(path)
    duration_s = len(samples) / rate_hz
    series = pd.DataFrame(
        {
            "StreetPhys": rolling_hrv(detect_beats(samples, rate_hz).intervals())["rmssd"],
            "NeuroKit2": rmssd_of(neurokit_peaks(samples, rate_hz) / rate_hz, duration_s),
            "sleepecg": rmssd_of(sleepecg.detect_heartbeats(samples, rate_hz) / rate_hz, duration_s),
        }
    )
    paper = rolling_hrv(detect_beats(samples, rate_hz, detector="paper").intervals())["rmssd"]
    errors = series.sub(reference, axis=0).abs().dropna()
    return {
        "kept %": 100 * series["StreetPhys"].notna().mean(),
        "reference kept %": 100 * reference.notna().mean(),
        **errors.mean(),
        "paper": (paper - reference).abs()[errors.index].mean(),
    }


def accuracy(folder):
    paths = sorted((folder / "ecg" / "annotated").glob("*.edf"))
    table = pd.DataFrame({path.stem: score(path) for path in paths}).T
    table.loc["mean"] = table.mean()
    print(table.round(2).to_string())


def ten_minutes():
    return ecg(sinus_times(600), 600, 2000)


def speed():
    samples = ten_minutes()
    for name, detect in [("StreetPhys", detect_beats), ("NeuroKit2", neurokit_peaks)]:
        runs = timeit.repeat(lambda detect=detect: detect(samples, 2000), number=1, repeat=15)
        print(f"{name}: {1000 * np.median(runs):.0f} ms for ten simulated minutes at 2000 Hz")


def memory():
    samples = np.tile(ten_minutes().astype(np.float32), 144)
    start = time.perf_counter()
    intervals = detect_beats(samples, 2000).intervals()
    detected = time.perf_counter()
    rolling_hrv(intervals)
    print(f"24 simulated hours: beats {detected - start:.1f} s, HRV {time.perf_counter() - detected:.3f} s")
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"peak {peak_gb:.2f} GB, of which the input is {samples.nbytes / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for command in (accuracy, speed, memory):
        commands.add_parser(command.__name__).set_defaults(run=command)
    commands.choices["accuracy"].add_argument("folder", type=Path)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
