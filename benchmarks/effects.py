"""How often the adjusted effects find what is not there, and how often their intervals hold the truth.

python -m benchmarks.effects [--seeds 5000 5100] [--only NAME ...]
"""

import argparse
import time

import pandas as pd

from streetphys_core.analysis.adjusted import adjusted_effects
from tests.planted_studies import FACTORS, Recipe, planted_study

RECIPES = {
    "5 walkers": Recipe(walkers=5),
    "5 walkers, places": Recipe(walkers=5, places=0.06),
    "8 walkers twice, both ways": Recipe(walkers=8, routes=2, twice=True, places=0.06, noise="window"),
    "12 walkers, smooth noise": Recipe(walkers=12, routes=3, noise="smooth", gaps=True),
    "16 walkers, EEG": Recipe(walkers=16, routes=2, noise="spiky", places=0.04, lag_s=7, gaps=True),
    "20 walkers, drift": Recipe(walkers=20, routes=4, noise="drift", spread=0.0),
    "16 walkers, 8 routes": Recipe(walkers=16, routes=8, places=0.04, lag_s=15),
    "10 walkers, late": Recipe(walkers=10, routes=2, lag_s=50),
    "30 walkers, places": Recipe(walkers=30, places=0.06, gaps=True, effort=True),
    "100 walkers": Recipe(walkers=100, routes=4, places=0.03),
}


def trial(recipe, seed):
    walks, truth = planted_study(recipe, seed)
    table = adjusted_effects(walks, FACTORS, ["null", "rmssd"], crude=False)
    return table.assign(truth=table["factor"].map(truth).where(table["target"] == "rmssd", 0.0))


def rates(table):
    found, null, acts = table["p"] < 0.05, table["target"] == "null", table["truth"] != 0
    covered = table["truth"].between(table["low"], table["high"])
    shares = {"null": found[null], "bystander": found[~null & ~acts], "covered": covered[acts]}
    return {
        name: round(100 * float(each.mean()), 1) for name, each in (shares | {"found": found[acts]}).items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(5000, 5100))
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    given, tables = parser.parse_args(), []
    for name in given.only:
        start = time.process_time()
        tables.append(pd.concat(trial(RECIPES[name], seed) for seed in range(*given.seeds)))
        print(f"{name}: {rates(tables[-1])}, {time.process_time() - start:.0f} s", flush=True)
    print(f"All: {rates(pd.concat(tables))}")


if __name__ == "__main__":
    main()
