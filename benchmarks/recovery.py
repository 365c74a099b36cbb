"""How well training recovers planted laws on a route that it has not seen.

python benchmarks/recovery.py [--seeds 2000 2010] [--laws delayed curved] [--walks 32]
"""

import argparse
import time
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from streetphys_core.places.accuracy import band
from streetphys_core.quantities import SHARES
from streetphys_core.response.predict import predict
from streetphys_core.response.train import train_model
from streetphys_core.walk import with_share

SECONDS, ROUTES, WALKS = 600, 8, 32
LEVEL_SPREAD, SLOW_NOISE, FAST_NOISE = 0.35, 0.12, 0.03
TOLERANCE, NO_EFFECT_LIMIT = 0.30, 0.015


@dataclass(frozen=True)
class Effect:
    size: float
    """Change in the log target for one move of the slider."""
    delay_s: int = 0
    build_up_s: float = 0
    window_s: int = 1


@dataclass(frozen=True)
class Law:
    effects: dict[str, Effect]
    noise_s: float = 60
    curved: bool = False
    spread: float = 0
    """The standard deviation of walkers' sensitivity, half of its variance shared by all inputs."""


MOVES = {"greenery": 0.10, "spl": -5.0, "birdsong": 0.5}
LAWS = {
    "building-up": Law({"greenery": Effect(0.06, 0, 35), "spl": Effect(0.06, 0, 35)}),
    "delayed": Law({"greenery": Effect(0.10, 33), "birdsong": Effect(0.08, 33)}, noise_s=30),
    "windowed": Law({"spl": Effect(0.08, 5, 0, 60), "birdsong": Effect(0.10, 5, 0, 60)}, noise_s=120),
    "fast": Law(
        {"greenery": Effect(-0.05, 5, 3), "spl": Effect(-0.04, 5, 3), "birdsong": Effect(-0.04, 5, 3)}
    ),
    "two-speed": Law({"greenery": Effect(0.08, 20, 30), "spl": Effect(0.05, 2, 8)}),
    "curved": Law({"greenery": Effect(0.10, 15, 20), "spl": Effect(0.07, 15, 20)}, curved=True),
    "none": Law({}),
    "uneven": Law({"greenery": Effect(0.10, 20, 20), "spl": Effect(0.08, 20, 20)}, spread=0.5),
    "strong-uneven": Law({"greenery": Effect(0.30, 20, 20), "spl": Effect(0.25, 20, 20)}, spread=0.25),
}


def slow(rng: np.random.Generator, time_scale_s: float) -> np.ndarray:
    """Unit-variance noise that forgets over `time_scale_s`."""
    keep = np.exp(-1 / time_scale_s)
    shocks = rng.normal(size=SECONDS) * np.sqrt(1 - keep**2)
    shocks[0] = rng.normal()
    return lfilter([1], [1, -keep], shocks)


def make_route(rng: np.random.Generator) -> pd.DataFrame:
    """All inputs follow one hidden leafiness, so greenery and sound level correlate at about -0.5."""
    leafy = 0.5 * rng.normal() + 0.87 * slow(rng, 80)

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
        }
    )


def true_change(walk: pd.DataFrame, law: Law) -> np.ndarray:
    total = np.zeros(len(walk))
    for name, effect in law.effects.items():
        dose = walk[name].to_numpy() / MOVES[name]
        if law.curved:
            # Greenery saturates, and sound matters only above 58 dB.
            dose = 6 * np.tanh(dose / 4) if name == "greenery" else np.minimum(dose, 58 / MOVES[name])
        kernel = np.r_[np.zeros(effect.delay_s), np.full(effect.window_s, 1 / effect.window_s)]
        total += effect.size * (
            dose[0] + lfilter(kernel, [effect.build_up_s + 1, -effect.build_up_s], dose - dose[0])
        )
    return total


def one_walkers(law: Law, rng: np.random.Generator) -> Law:
    if not law.spread:
        return law
    gains = 1 + law.spread * (rng.normal() + rng.normal(size=len(law.effects))) / np.sqrt(2)
    effects = zip(law.effects.items(), gains, strict=True)
    return replace(law, effects={name: replace(one, size=one.size * gain) for (name, one), gain in effects})


def make_study(law: Law, seed: int, walkers: int = WALKS) -> tuple[list[pd.DataFrame], pd.DataFrame]:
    """Walkers, each on one of 8 routes in one direction, and a ninth route. A route never changes."""
    rng = np.random.default_rng(seed)
    *routes, unseen = (make_route(rng) for _ in range(ROUTES + 1))
    walks = []
    for number in range(walkers):
        walk = routes[number % ROUTES]
        if number // ROUTES % 2:
            walk = walk[::-1].reset_index(drop=True).assign(t=walk["t"])
        noise = SLOW_NOISE * slow(rng, law.noise_s) + FAST_NOISE * rng.normal(size=SECONDS)
        own = one_walkers(law, rng)
        change = true_change(walk, own) - true_change(unseen, own).mean()
        rmssd = 30 * np.exp(LEVEL_SPREAD * rng.normal() + change + noise)
        walks.append(walk.assign(rmssd=rmssd, walker=f"P{number}", route=f"R{number % ROUTES}"))
    return walks, unseen


def moved(walk: pd.DataFrame, slider: str) -> pd.DataFrame:
    values = walk[slider] + MOVES[slider]
    if slider == "greenery":
        return with_share(walk, slider, values)
    return walk.assign(**{slider: values.clip(0, 1) if slider == "birdsong" else values})


def recover(law: Law, seed: int, walkers: int = WALKS) -> pd.DataFrame:
    """For each slider, its true and its predicted effect on the unseen route's mean, as shares."""
    walks, route = make_study(law, seed, walkers)
    model = train_model(walks, targets=["rmssd"])
    before = predict(route, model).members["rmssd"].mean(axis=1)
    needless = len(set(model.card.targets["rmssd"].used) - set(law.effects))
    rows = []
    for slider in MOVES:
        after = moved(route, slider)
        true = np.exp(true_change(after, law)).mean() / np.exp(true_change(route, law)).mean() - 1
        members = predict(after, model).members["rmssd"].mean(axis=1) / before - 1
        found = members.mean()
        met = abs(found - true) < (TOLERANCE * abs(true) if true else NO_EFFECT_LIMIT)
        low, high = band(members)
        rows.append((slider, true, found, met, low <= true <= high, needless))
    return pd.DataFrame(rows, columns=["slider", "true", "found", "met", "in_band", "needless"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(2000, 2010), metavar=("FIRST", "STOP"))
    parser.add_argument("--laws", nargs="+", choices=LAWS, default=list(LAWS))
    parser.add_argument("--walks", type=int, default=WALKS)
    options = parser.parse_args()
    start = time.perf_counter()
    # Each law gets its own routes and noise, so that the laws are separate tries.
    runs = [
        recover(LAWS[name], 100 * seed + list(LAWS).index(name), options.walks).assign(law=name)
        for name in options.laws
        for seed in range(*options.seeds)
    ]
    table = pd.concat(runs, ignore_index=True)
    table[["true", "found"]] *= 100
    table["error"] = (table["found"] - table["true"]).abs()
    summary = table.groupby(["law", "slider"], sort=False).agg(
        true=("true", "mean"),
        found=("found", "mean"),
        worst_error=("error", "max"),
        met=("met", "sum"),
        in_band=("in_band", "sum"),
    )
    print(summary.round(1).to_string())
    real, null = table[table["true"] != 0], table[table["true"] == 0]
    print(f"Effects within {TOLERANCE:.0%}: {real['met'].sum()} of {len(real)}")
    print(f"Effects inside the band: {real['in_band'].sum()} of {len(real)}")
    print(f"Factors with no effect under {NO_EFFECT_LIMIT:.1%}: {null['met'].sum()} of {len(null)}")
    inputs = table.query("slider == 'spl'").groupby("law", sort=False)["needless"].sum()
    print(f"Inputs chosen that have no effect: {inputs.to_dict()}")
    print(f"{(time.perf_counter() - start) / len(runs):.1f} s a study")


if __name__ == "__main__":
    main()
