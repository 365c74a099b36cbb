"""Forecast mode at the size of paper A's Table 1, scored as in its Table 3.

python -m benchmarks.forecast [FOLDER --target heart_rate] [--gates mi none] [--epochs 1]

Without a folder of walks it takes the simulated study. All 40 epochs take many minutes for each gate.
"""

import argparse
import time

import streetphys_core as sp
from streetphys_core.sample.cohort import simulate_cohort


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--target", default="rmssd")
    parser.add_argument("--gates", nargs="+", default=["pearson", "kendall", "mi", "none"])
    parser.add_argument("--epochs", type=int, default=40)
    given = parser.parse_args()
    walks = sp.exclude(
        sp.read_walks(given.folder) if given.folder else simulate_cohort(), [given.target]
    ).walks
    options = sp.make_options(mode="forecast", split="paper", epochs=given.epochs)
    began = time.process_time()
    scores = sp.vary(walks, "gate", given.gates, targets=[given.target], options=options).scores
    print(f"{scores['data_label'][0]}; {options.size}; {time.process_time() - began:.0f} CPU s")
    print(scores[["model", "mae", "rmse", "r2"]].round(4).to_string(index=False))
    errors = scores.set_index("model")["mae"]
    assert (errors.filter(like="gate=") < errors["constant"]).all(), (
        "a forecaster is no better than a constant"
    )


if __name__ == "__main__":
    main()
