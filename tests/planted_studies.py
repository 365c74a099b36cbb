"""Simulated studies with known effects, on shared routes, with several kinds of slow noise.

Greenery and sound level move `rmssd`. Road and birdsong only correlate with them. Nothing moves `null`.
"""

from dataclasses import astuple, dataclass
from zlib import crc32

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from tests.null_studies import slow

FACTORS = ("greenery", "spl", "road", "birdsong")
PER = {"greenery": 0.1, "spl": 5.0}
BEFORE_S = 100


@dataclass(frozen=True)
class Recipe:
    walkers: int
    routes: int = 1
    seconds: int = 600
    noise: str = "slow"
    places: float = 0.0
    """The standard deviation of what unmeasured places do to everyone."""
    spread: float = 0.3
    """Of the walkers' sensitivity, as a share of the effect."""
    lag_s: int = 30
    twice: bool = False
    gaps: bool = False
    effort: bool = False
    """People walk faster along roads, which lowers both targets."""


def noise_of(kind, rng, seconds, memory_s):
    if kind == "window":
        beats = np.exp(0.08 * slow(rng, seconds + 60, memory_s)) * rng.normal(size=seconds + 60)
        return np.log(lfilter(np.ones(60), 60, beats**2)[60:]) / 2
    if kind == "smooth":
        return 0.12 * lfilter([1], [16, -15], slow(rng, seconds, memory_s))
    if kind == "spiky":
        return 0.06 * slow(rng, seconds, memory_s) + 0.2 * rng.standard_t(3, seconds)
    if kind == "drift":
        return 0.01 * rng.normal(size=seconds).cumsum() + 0.05 * slow(rng, seconds, 10)
    return 0.12 * slow(rng, seconds, memory_s) + 0.02 * rng.normal(size=seconds)


def followed(values, half_s, delay_share):
    """A delay and then an exponential rise, so that half of a step has arrived after `half_s`."""
    delay_s = round(half_s * delay_share)
    rise_s = (half_s - delay_s) / np.log(2)
    delayed = values[(np.arange(len(values)) - delay_s).clip(0)] - values[0]
    return values[0] + lfilter([1], [rise_s + 1, -rise_s], delayed)


def planted_study(recipe, seed):
    """The walks, and each factor's true effect on `rmssd` in percent, per 10 points or 5 dB."""
    rng, seconds = np.random.default_rng([seed, crc32(repr(astuple(recipe)).encode())]), recipe.seconds
    memory_s, place_s, delay_share = rng.uniform(30, 120), rng.uniform(20, 90), rng.uniform(0, 0.8)
    sizes = {"greenery": rng.uniform(0.03, 0.1), "spl": -rng.uniform(0.02, 0.08)}
    lags_s = {name: recipe.lag_s * rng.uniform(0.7, 1.3) for name in sizes}
    late_s = rng.choice([0, recipe.lag_s])
    memories = (60, 30, 40, 30, place_s, place_s)
    streets = [np.array([slow(rng, seconds, memory) for memory in memories]) for _ in range(recipe.routes)]
    walks = []
    for walker in range(recipe.walkers):
        gains = {name: 1 + recipe.spread * rng.normal() for name in sizes}
        level, loudness, route = rng.normal(3.4, 0.3), rng.lognormal(0, 0.25), walker % recipe.routes
        for way in (1, -1)[: 1 + recipe.twice]:
            green, loud, paved, birds, *hidden = streets[route][:, ::way]
            walk = {
                "greenery": 0.35 + 0.1 * green,
                "spl": 62 - 2.5 * green + 3.5 * loud + 2 * slow(rng, seconds, 15),
                "road": 0.3 - 0.06 * green + 0.05 * paved,
                "birdsong": 0.4 + 0.05 * green + 0.08 * birds + 0.05 * slow(rng, seconds, 20),
            }
            common = level + rng.normal(0, 0.1) - rng.normal(0.1, 0.05) * np.arange(seconds) / 600
            if recipe.effort:
                walk["speed"] = 1.35 + 0.1 * paved + 0.1 * slow(rng, seconds, 30)
                common = common - 0.5 * followed(walk["speed"] - 1.35, 20, 0.2)
            doses = {name: (walk[name] - walk[name].mean()) / PER[name] for name in sizes}
            effect = sum(sizes[f] * gains[f] * followed(doses[f], lags_s[f], delay_share) for f in sizes)
            for target, moved, place in zip(("rmssd", "null"), (effect, 0), hidden, strict=True):
                noise = noise_of(recipe.noise, rng, seconds + BEFORE_S, memory_s)[BEFORE_S:]
                shared = recipe.places * followed(place, late_s, delay_share)
                walk[target] = np.exp(common + moved + loudness * noise + shared)
            if recipe.gaps:
                for values in walk.values():
                    start = rng.integers(seconds)
                    values[start : start + rng.integers(60)] = np.nan
                    values[rng.random(seconds) < 0.02] = np.nan
            where = {"lat": 60 + route / 10, "lon": 25 + np.arange(seconds)[::way] * 2.4e-5}
            walks.append(pd.DataFrame({"t": np.arange(seconds), "walker": f"W{walker}"} | where | walk))
    return walks, dict.fromkeys(FACTORS, 0.0) | {name: 100 * np.expm1(size) for name, size in sizes.items()}
