"""Whether streets' estimates and intervals hold: python -m benchmarks.street_intervals DATA_FOLDER"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.city import simulated_city
from streetphys_core.city.build import analyse_streets, read_city
from streetphys_core.city.data import City
from streetphys_core.city.join import score_streets
from streetphys_core.city.places import street_table
from tests.planted_city import rated_city

FOLDS = 10


def held_out_points(city: City) -> None:
    """Each tenth of the points is predicted from the others on its street."""
    street = score_streets(city.points, city.streets).street_of_point
    fold = np.random.default_rng(0).permutation(len(street)) % FOLDS
    parts = []
    for number in range(FOLDS):
        rest = replace(city, points=city.points[fold != number].reset_index(drop=True))
        tested = np.flatnonzero((fold == number) & (street >= 0))
        streets = analyse_streets(rest).scored.streets.iloc[street[tested]].set_axis(tested)
        for name in city.criteria:
            guesses = {"mean": streets[name], "estimate": streets[f"{name}_estimate"]}
            errors = pd.DataFrame(guesses | {"city": rest.points[name].mean()}).sub(city.points[name], axis=0)
            parts.append(errors.dropna().assign(criterion=name))
    squares = pd.concat(parts).set_index("criterion") ** 2
    print(f"New York, RMS error on {len(squares) // len(city.criteria):,} held-out points a criterion")
    print(np.sqrt(squares.groupby("criterion").mean().T.assign(all=squares.mean())).round(2))


def planted(**law: float) -> dict[str, float]:
    runs = []
    for seed in range(20):
        city, truth = rated_city(seed, **law)
        streets = analyse_streets(city).scored.streets
        errors = streets[["walkable", "walkable_estimate"]].sub(truth, axis=0) ** 2
        held = truth.between(streets["walkable_low"], streets["walkable_high"])
        runs.append(
            [*errors.mean(), held.mean(), held[streets["n"] == 1].mean(), held[streets["n"] > 5].mean()]
        )
    mean, estimate, *held = np.nanmean(runs, axis=0)
    return {"mean": mean**0.5, "estimate": estimate**0.5} | dict(
        zip(("held", "1 photo", "over 5"), held, strict=True)
    )


def timing() -> None:
    city = simulated_city(1)
    start = time.process_time()
    scored = score_streets(city.points, city.streets)
    joined = time.process_time()
    street_table(city, scored)
    intervals_s = time.process_time() - joined
    print(f"{len(city.points):,} points: join {joined - start:.2f} s, intervals {intervals_s:.2f} s")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "new-york"
    held_out_points(read_city(folder / "perception_points.csv", folder / "streets.geojson"))
    laws = {"no scorer's error": {"error": 0}} | {
        f"{one:.0%} shared": {"shared": one} for one in (0.1, 0.25, 0.5)
    }
    print(pd.DataFrame({name: planted(**law) for name, law in laws.items()}).T.round(3))
    timing()
