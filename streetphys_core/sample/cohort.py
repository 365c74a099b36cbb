"""Simulated walkers on the sample routes.

The sample study follows paper A's law, whose effects are large enough for a small study to find.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

from streetphys_core.geo import Floats
from streetphys_core.quantities import SHARES, SOUND_TYPES
from streetphys_core.readers.osm import Extract
from streetphys_core.recordings.track import reverse_walk
from streetphys_core.sample.laws import ORDINARY_STREET, PAPER, Law
from streetphys_core.sample.routes import route_walks
from streetphys_core.walk import Source, with_share, with_values

# Assumed: the spread of the walkers' log levels, and how long their wandering lasts.
WALKER_SPREAD = 0.25
WANDER_S = 60

WALKERS = 16
STRETCH_S = 70
QUIETEST_DB, LOUDEST_DB = 30, 90


def simulate_cohort(
    law: Law = PAPER, *, seed: int = 42, extract: Extract | None = None
) -> list[pd.DataFrame]:
    """32 walks: each of 16 walkers takes one sample route there and back, all marked as simulated."""
    rng = np.random.default_rng(seed)
    routes = [walk.assign(route=name) for name, walk in route_walks(extract)]
    # Even quantiles, so that the median walker has the law's level whatever the seed.
    factors = np.exp(WALKER_SPREAD * norm.ppf((np.arange(WALKERS) + 0.5) / WALKERS))
    levels = pd.DataFrame(
        {target: one.level * rng.permutation(factors) for target, one in law.responses.items()}
    )
    walks = []
    for number in range(WALKERS):
        there = routes[number % len(routes)].assign(walker=f"Simulated walker {number + 1}")
        for walk in (there, reverse_walk(there)):
            walks.append(with_physiology(_another_day(walk, rng), law, levels.loc[number], rng))
    return walks


def sample_walks() -> list[pd.DataFrame]:
    """A small simulated study: three walkers of the cohort, each along the showcase route and back."""
    walks = simulate_cohort()
    return [walk for walk in walks if walk["route"].iloc[0] == walks[0]["route"].iloc[0]][:6]


def with_physiology(
    walk: pd.DataFrame, law: Law, levels: pd.Series, rng: np.random.Generator
) -> pd.DataFrame:
    """The gapless walk with every target as the law has it, for a walker with these levels."""
    inputs = walk[list(ORDINARY_STREET)].to_numpy(float)
    for target, response in law.responses.items():
        noise = response.wander * wander(len(walk), rng) + response.jitter * rng.normal(size=len(walk))
        values = levels[target] * np.exp(law.felt(target, inputs) @ response.effects + noise)
        walk = with_values(walk, target, values, Source.SIMULATED)
    return walk


def wander(seconds: int, rng: np.random.Generator) -> Floats:
    """Slow random changes, one value a second, with a standard deviation of 1."""
    keep = np.exp(-1 / WANDER_S)
    shocks = rng.normal(size=seconds) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return np.asarray(lfilter([1], [1, -keep], shocks))


def _another_day(street: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The street with each input changed on its own, stretch by stretch.

    On the map, green streets are also the quiet ones. These changes go far beyond real days, so that
    the effects can be told apart, and so that scenarios and other cities stay inside the training range.
    """

    def by_stretch(spread: float) -> Floats:
        stretch = np.cumsum(rng.random(len(street)) < 1 / STRETCH_S)
        return np.asarray(rng.normal(0, spread, stretch[-1] + 1)[stretch])

    day = street
    for share in reversed(SHARES):
        day = with_share(day, share, day[share] + by_stretch(0.2))
    changed = {share: day[share] for share in SHARES}
    changed["spl"] = (street["spl"] + by_stretch(10)).clip(QUIETEST_DB, LOUDEST_DB)
    changed |= {sound: (street[sound] + by_stretch(0.7)).clip(0, 1) for sound in SOUND_TYPES}
    for column, values in changed.items():
        day = with_values(day, column, values, Source.SIMULATED)
    return day
