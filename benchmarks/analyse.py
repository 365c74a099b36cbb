"""How the analysis of a study grows with its size: python -m benchmarks.analyse"""

import time

from streetphys_core.analysis.report import analyse_walks
from streetphys_core.sample.cohort import simulate_cohort


def main():
    cohorts = [simulate_cohort(seed=seed) for seed in range(10)]
    walks = [
        walk.assign(walker=walk["walker"] + f"/{n}") for n, cohort in enumerate(cohorts) for walk in cohort
    ]
    seconds = {}
    for count in (32, 320):
        start = time.perf_counter()
        analyse_walks(walks[:count])
        seconds[count] = time.perf_counter() - start
        print(f"{count} walks: {seconds[count]:.1f} s ({seconds[count] / seconds[32]:.1f} times)")


if __name__ == "__main__":
    main()
