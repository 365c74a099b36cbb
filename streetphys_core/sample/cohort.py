"""Simulated walkers on the sample routes."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import norm

from streetphys_core.geo import Floats
from streetphys_core.places.fill import with_exposure
from streetphys_core.readers.osm import Extract
from streetphys_core.readers.tracks import Track
from streetphys_core.recordings.track import reverse_walk, walk_from_track
from streetphys_core.sample.law import LAW, WALKER_SPREAD, WANDER_S, street_effect
from streetphys_core.sample.routes import sample_extract, sample_routes
from streetphys_core.walk import SHARES, SOUND_TYPES, Source, with_share, with_values

WALKERS = 16
STRETCH_S = 70
QUIETEST_DB, LOUDEST_DB = 30, 90


def simulate_cohort(*, seed: int = 42, extract: Extract | None = None) -> list[pd.DataFrame]:
    """32 walks: each of 16 walkers takes one sample route there and back, all marked as simulated."""
    rng = np.random.default_rng(seed)
    routes = [
        with_exposure(walk_from_track(Track.from_line(name, line)), extract or sample_extract()).assign(
            route=name
        )
        for name, line in sample_routes(extract).items()
    ]
    # Even quantiles, so that the median walker has the law's level whatever the seed.
    factors = np.exp(WALKER_SPREAD * norm.ppf((np.arange(WALKERS) + 0.5) / WALKERS))
    levels = pd.DataFrame({target: law.level * rng.permutation(factors) for target, law in LAW.items()})
    walks = []
    for number in range(WALKERS):
        there = routes[number % len(routes)].assign(walker=f"Simulated walker {number + 1}")
        walks += [_simulate_walk(street, levels.loc[number], rng) for street in (there, reverse_walk(there))]
    return walks


def _simulate_walk(street: pd.DataFrame, levels: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """One day's walk along a street with every input, by a walker with these levels."""
    return with_physiology(_another_day(street, rng), levels, rng)


def with_physiology(walk: pd.DataFrame, levels: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """The walk with every target as the law has it, for a walker with these levels."""
    for target, response in LAW.items():
        noise = response.wander * wander(len(walk), rng) + response.jitter * rng.normal(size=len(walk))
        values = levels[target] * np.exp(street_effect(walk, response) + noise)
        walk = with_values(walk, target, values, Source.SIMULATED)
    return walk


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


def wander(seconds: int, rng: np.random.Generator) -> Floats:
    """Slow random changes, one value a second, with a standard deviation of 1."""
    keep = np.exp(-1 / WANDER_S)
    shocks = rng.normal(size=seconds) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return np.asarray(lfilter([1], [1, -keep], shocks))
