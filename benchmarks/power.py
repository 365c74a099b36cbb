"""The planned power against the share of simulated studies in which the real analysis finds the effect.

python -m benchmarks.power [--runs 500] [--seed 7000]

The studies are made second by second, with none of the planner's code, and their lags are searched for anew.
"""

import argparse
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from streetphys_core.analysis.adjusted import adjusted_effects
from streetphys_core.analysis.mixed import PLACE_MEMORIES_S
from streetphys_core.analysis.power import ASSUMED_NOISE, PLACE_SHARE, WALKERS_DIFFER, study_power
from tests.null_studies import slow
from tests.planted_studies import followed

# Walkers, minutes, the effect in percent, its lag, and whether the noise is learnt from a pilot.
CASES = {
    "assumed": (8, 10, 8, 28, False),
    "pilot": (12, 10, 2.5, 28, True),
    "pilot, quick": (12, 10, 2, 10, True),
}
# Large, so that the pilot's own luck is not counted as the planner's error.
PILOT_WALKERS = 100


def study(rng, greenery, walkers, percent, lag_s, *, as_assumed):
    """With the stated default noise, or else with quicker noise and no effect of place."""
    seconds, (spread, memory_s) = len(greenery), ASSUMED_NOISE["rmssd"]
    spread, memory_s, places = (spread, memory_s, PLACE_SHARE * spread) if as_assumed else (0.1, 30, 0)
    smoothed = [slow(rng, seconds + 400, first) for first, _ in PLACE_MEMORIES_S]
    for values, (first, second) in zip(smoothed, PLACE_MEMORIES_S, strict=True):
        values[:] = lfilter([np.sqrt(1 + second / first)], [second + 1, -second], values)
    shared = places * np.sum(smoothed, axis=0)[400:] / np.sqrt(len(smoothed))
    effect = np.log1p(percent / 100) * followed(greenery, lag_s, 0.3) / 0.1
    logs = (
        rng.normal(3, 0.3)
        + rng.normal(1, WALKERS_DIFFER) * effect
        + spread * slow(rng, seconds, memory_s)
        + shared
        for _ in range(walkers)
    )
    return [
        pd.DataFrame({"t": np.arange(seconds), "greenery": greenery, "rmssd": np.exp(log)}) for log in logs
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    given = parser.parse_args()
    for name in given.only:
        rng, (walkers, minutes, percent, lag_s, with_pilot) = np.random.default_rng(given.seed), CASES[name]
        greenery = 0.4 + 0.1 * slow(rng, 60 * minutes, 60)
        pilot = study(rng, greenery, PILOT_WALKERS, percent, lag_s, as_assumed=False) if with_pilot else []
        route = pd.DataFrame({"t": np.arange(len(greenery)), "greenery": greenery})
        start = time.process_time()
        table = study_power(pilot, target="rmssd", effect=percent, route=route)
        took_s = time.process_time() - start
        planned = table.set_index(["walkers", "minutes"])["power"][walkers, minutes]
        studies = (
            study(rng, greenery, walkers, percent, lag_s, as_assumed=not with_pilot)
            for _ in range(given.runs)
        )
        p = np.array(
            [adjusted_effects(each, ["greenery"], ["rmssd"], crude=False)["p"][0] for each in studies]
        )
        print(
            f"{name}: planned {planned:.1%} in {took_s:.1f} s, found in {(p < 0.05).mean():.1%}", flush=True
        )


if __name__ == "__main__":
    main()
