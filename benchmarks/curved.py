"""Simulated studies whose laws are curved, and a judge of what a model learns from them, street by street.

Greenery saturates, sound acts above a threshold, and loud streets take away part of greenery's effect. The
seed draws the sizes, the lags, the noise and how much walkers differ. There are two sets of forms, so that a
method can be developed on the first and reported on the second.

python -m benchmarks.curved [--forms second] [--walkers 32 8 3] [--seeds 500 520]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

from streetphys_core.analysis.additive import fit_additive
from streetphys_core.quantities import SHARES
from streetphys_core.walk import with_share

SECONDS, ROUTES = 600, 8
MOVES = {"greenery": 0.10, "spl": -5.0, "birdsong": 0.5}
TOLERANCE, SMALL = 0.30, 0.015
LEAFINESS = (-1.2, -0.4, 0.4, 1.2)
"""Of the unseen streets, from bare and loud to leafy and quiet."""

_AFTER_S = np.arange(300)
# Greenery's curves take the share over a scale, and sound's the decibels above a threshold, in tens.
FORMS = {
    "first": {
        "greenery": (lambda g: 1 - np.exp(-g), lambda g: np.tanh(0.8 * g)),
        "spl": (lambda s: s.clip(0), lambda s: np.logaddexp(0, 4 * s) / 4),
        "lag": (
            lambda half: np.exp(-_AFTER_S * np.log(2) / half),
            lambda half: (half / 2 <= _AFTER_S) * np.exp(-_AFTER_S * np.log(4) / half),
        ),
    },
    "second": {
        "greenery": (lambda g: 1.3 * g / (1 + g), lambda g: 0.6 * g.clip(max=1.5), lambda g: np.sqrt(g / 2)),
        "spl": (lambda s: 1.2 * expit(4 * s - 1.5), lambda s: s.clip(0) ** 1.5, lambda s: s.clip(0, 1.2)),
        "lag": (
            lambda half: _AFTER_S**2 * np.exp(-_AFTER_S * 2.67 / half),
            lambda half: 1.0 * (2 * half > _AFTER_S),
            lambda half: np.exp(-_AFTER_S * 1.4 / half) + 0.2 * np.exp(-_AFTER_S * 0.4 / half),
        ),
    },
}


@dataclass(frozen=True)
class Study:
    walks: list[pd.DataFrame]
    streets: list[pd.DataFrame]
    """Routes that nobody walked."""
    factors: list[str]
    law: Callable[[pd.DataFrame], np.ndarray]
    """The average walker's change in log RMSSD along a walk."""
    half_s: dict[str, int]
    """When half of each factor's effect has arrived."""


def slow(rng: np.random.Generator, time_scale_s: float) -> np.ndarray:
    """Unit-variance noise that forgets over `time_scale_s`."""
    keep = np.exp(-1 / time_scale_s)
    shocks = rng.normal(size=SECONDS) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return lfilter([1], [1, -keep], shocks)


def make_route(rng: np.random.Generator, leafiness: float | None = None, decoys: int = 0) -> pd.DataFrame:
    """All inputs follow one hidden leafiness, so greenery and sound level correlate at about -0.5."""
    if leafiness is None:
        leafy = 0.5 * rng.normal() + 0.87 * slow(rng, 80)
    else:
        leafy = leafiness + 0.4 * slow(rng, 80)

    def factor(loading: float) -> np.ndarray:
        return loading * leafy + np.sqrt(1 - loading**2) * slow(rng, 40)

    view = np.exp([0.7 * factor(0.7), 0.3 * factor(0), 0.3 * factor(-0.4), 0.5 * factor(-0.6)])
    spl = factor(-0.7)
    return pd.DataFrame(
        {
            "t": np.arange(SECONDS),
            **dict(zip(SHARES, view / (view.sum(axis=0) + 0.3), strict=True)),
            "spl": 62 + 6 * spl,
            "traffic": (0.5 + 0.25 * spl + 0.2 * factor(0)).clip(0, 1),
            "birdsong": (0.25 + 0.3 * factor(0.6)).clip(0, 1),
            "talk": (0.2 + 0.2 * factor(0)).clip(0, 1),
            **{f"decoy_{number}": factor(0.7 * (number % 2)) for number in range(decoys)},
        }
    )


def moved(walk: pd.DataFrame, slider: str) -> pd.DataFrame:
    values = walk[slider] + MOVES[slider]
    if slider == "greenery":
        return with_share(walk, slider, values)
    return walk.assign(**{slider: values.clip(0, 1) if slider == "birdsong" else values})


def curved_study(seed: int, *, walkers: int = 32, decoys: int = 0, forms: str = "first") -> Study:
    """Ten minutes from each walker, on one of 8 routes. Birdsong and the decoys have no effect."""
    rng = np.random.default_rng(seed)
    green_curve, sound_curve = (rng.choice(FORMS[forms][name]) for name in ("greenery", "spl"))
    kernels = {
        name: rng.choice(FORMS[forms]["lag"])(rng.uniform(*half_s))
        for name, half_s in (("greenery", (15, 40)), ("spl", (10, 30)))
    }
    green_size, green_scale = rng.uniform(0.35, 0.6), rng.uniform(0.15, 0.3)
    sound_size, threshold_db = rng.uniform(0.15, 0.3), rng.uniform(57, 65)
    spoilt, spread, noise_s = rng.choice([0, 0.4, 0.6]), rng.uniform(0.1, 0.4), rng.uniform(30, 120)

    def parts(walk: pd.DataFrame) -> np.ndarray:
        greenery, spl = walk["greenery"].to_numpy(), walk["spl"].to_numpy()
        doses = (
            green_size * green_curve(greenery / green_scale) * (1 - spoilt * expit((spl - 65) / 4)),
            -sound_size * sound_curve((spl - threshold_db) / 10),
        )
        lagged = zip(doses, kernels.values(), strict=True)
        return np.array([dose[0] + lfilter(kernel, kernel.sum(), dose - dose[0]) for dose, kernel in lagged])

    routes = [make_route(rng, decoys=decoys) for _ in range(ROUTES)]
    streets = [make_route(rng, leafiness, decoys) for leafiness in LEAFINESS]
    walks = []
    for number in range(walkers):
        walk = routes[number % ROUTES]
        if number // ROUTES % 2:
            walk = walk[::-1].reset_index(drop=True).assign(t=walk["t"])
        gains = 1 + spread * (rng.normal() + rng.normal(size=2)) / np.sqrt(2)
        drift = slow(rng, noise_s) if forms == "first" else 0.9 * slow(rng, 2 * noise_s) + 0.4 * slow(rng, 15)
        noise = 0.35 * rng.normal() + 0.12 * drift + 0.03 * rng.normal(size=SECONDS)
        rmssd = 30 * np.exp(gains @ parts(walk) + noise)
        walks.append(walk.assign(rmssd=rmssd, walker=f"P{number}", route=f"R{number % ROUTES}"))
    half_s = {name: int(np.argmax(each.cumsum() >= each.sum() / 2)) for name, each in kernels.items()}
    return Study(walks, streets, list(routes[0].columns[1:]), lambda walk: parts(walk).sum(axis=0), half_s)


def judge(study: Study, members: Callable[[pd.DataFrame], np.ndarray]) -> pd.DataFrame:
    """Each slider's true and predicted effect on each unseen street's mean RMSSD, as shares.

    `members` predicts RMSSD along a walk, as (members, seconds). An effect is met within 30% or 1.5 points.
    """
    rows = []
    for number, street in enumerate(study.streets):
        before = members(street).mean(axis=1)
        for slider in MOVES:
            after = moved(street, slider)
            true = np.exp(study.law(after)).mean() / np.exp(study.law(street)).mean() - 1
            found = members(after).mean(axis=1) / before - 1
            rows.append((number, slider, true, found.mean(), found.std()))
    table = pd.DataFrame(rows, columns=["street", "slider", "true", "found", "sd"])
    error = (table["found"] - table["true"]).abs()
    return table.assign(
        met=error < np.maximum(TOLERANCE * table["true"].abs(), SMALL), in_band=error <= 1.645 * table["sd"]
    )


def summary(table: pd.DataFrame) -> str:
    real, null = table[table["slider"] != "birdsong"], table[table["slider"] == "birdsong"]
    return (
        f"Of {len(real)} effects, {real['met'].mean():.0%} are met and {real['in_band'].mean():.0%} are "
        f"in the 90% band. Of {len(null)} null effects, {null['met'].mean():.0%} are met."
    )


def judge_the_fit(study: Study) -> pd.DataFrame:
    draws = fit_additive(study.walks, study.factors, "rmssd").draws(8)
    return judge(study, lambda walk: np.exp(draws.change(walk[study.factors].to_numpy())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--forms", choices=FORMS, default="second")
    parser.add_argument("--walkers", nargs="+", type=int, default=(32, 8, 3))
    parser.add_argument("--seeds", nargs=2, type=int, default=(500, 520))
    given = parser.parse_args()
    for walkers in given.walkers:
        studies = (curved_study(seed, walkers=walkers, forms=given.forms) for seed in range(*given.seeds))
        print(f"{walkers} walkers.", summary(pd.concat(map(judge_the_fit, studies))), flush=True)
