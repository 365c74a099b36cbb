"""How well a trained network recovers planted laws on routes that it has not seen.

python -m benchmarks.recovery [--seeds 2000 2010] [--laws delayed fast] [--walks 32] [--teacher]
python -m benchmarks.recovery --curves [--seeds 2000 2010] [--walks 3 8 32] [--decoys 10] [--gates mi none]
"""

import argparse
import time
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.curved import (
    MOVES,
    ROUTES,
    SECONDS,
    SMALL,
    TOLERANCE,
    curved_study,
    judge,
    make_route,
    moved,
    slow,
    summary,
)
from streetphys_core.analysis.additive import fit_additive
from streetphys_core.places.accuracy import band
from streetphys_core.response.fit import MEMBERS
from streetphys_core.response.options import make_options
from streetphys_core.response.predict import predict
from streetphys_core.response.train import train_model

WALKS = 32
LEVEL_SPREAD, SLOW_NOISE, FAST_NOISE = 0.35, 0.12, 0.03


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


def recover(law: Law, seed: int, walkers: int = WALKS, *, teacher: bool = False) -> pd.DataFrame:
    """For each slider, its true and its predicted effect on the unseen route's mean, as shares."""
    walks, route = make_study(law, seed, walkers)
    streets = [route, *(moved(route, slider) for slider in MOVES)]
    if teacher:
        factors = list(route.columns[1:])
        fit = fit_additive(walks, factors, "rmssd")
        used, draws = fit.found, fit.draws(MEMBERS)
        predicted = [np.exp(draws.change(street[factors].to_numpy())) for street in streets]
    else:
        model = train_model(walks, targets=["rmssd"])
        used = model.card.targets["rmssd"].used
        predicted = [predict(street, model).members["rmssd"] for street in streets]
    before, *means = np.mean(predicted, axis=2)
    needless = len(set(used) - set(law.effects))
    rows = []
    for slider, after, mean in zip(MOVES, streets[1:], means, strict=True):
        true = np.exp(true_change(after, law)).mean() / np.exp(true_change(route, law)).mean() - 1
        members = mean / before - 1
        found = members.mean()
        met = abs(found - true) < (TOLERANCE * abs(true) if true else SMALL)
        low, high = band(members)
        rows.append((slider, true, found, met, low <= true <= high, needless))
    return pd.DataFrame(rows, columns=["slider", "true", "found", "met", "in_band", "needless"])


def recover_curves(seed: int, walkers: int, decoys: int, gate: str) -> pd.DataFrame:
    """`judge` of a network, with the R² of its mean against the law along each street."""
    study = curved_study(seed, walkers=walkers, decoys=decoys, forms="second")
    model = train_model(study.walks, targets=["rmssd"], inputs=study.factors, options=make_options(gate=gate))
    law = np.concatenate([study.law(street) for street in study.streets])
    found = np.log(np.concatenate([predict(street, model).mean["rmssd"] for street in study.streets]))
    table = judge(study, lambda street: predict(street, model).members["rmssd"])
    return table.assign(r2=1 - np.var(found - law) / np.var(law))


def report_curves(seeds: range, walkers: int, decoys: int, gate: str) -> None:
    table = pd.concat(recover_curves(seed, walkers, decoys, gate) for seed in seeds)
    error = (table["found"] - table["true"]).abs().mean()
    print(f"{walkers} walkers, {decoys} decoys, gate {gate}. {summary(table)}")
    print(
        f"The band holds {table['in_band'].mean():.0%} of all. Mean error {100 * error:.2f} points; "
        f"R² against the law {table['r2'].mean():.3f}."
    )


def report_laws(seeds: range, walkers: int, laws: list[str], *, teacher: bool) -> None:
    # Each law gets its own routes and noise, so that the laws are separate tries.
    table = pd.concat(
        recover(LAWS[name], 100 * seed + list(LAWS).index(name), walkers, teacher=teacher).assign(law=name)
        for name, seed in product(laws, seeds)
    ).reset_index(drop=True)
    table[["true", "found"]] *= 100
    table["error"] = (table["found"] - table["true"]).abs()
    by_law = table.groupby(["law", "slider"], sort=False).agg(
        true=("true", "mean"),
        found=("found", "mean"),
        worst_error=("error", "max"),
        met=("met", "sum"),
        in_band=("in_band", "sum"),
    )
    print(by_law.round(1).to_string())
    real, null = table[table["true"] != 0], table[table["true"] == 0]
    print(f"Effects within {TOLERANCE:.0%}: {real['met'].sum()} of {len(real)}")
    print(f"Effects inside the band: {real['in_band'].sum()} of {len(real)}")
    print(f"Factors with no effect under {SMALL:.1%}: {null['met'].sum()} of {len(null)}")
    inputs = table.query("slider == 'spl'").groupby("law", sort=False)["needless"].sum()
    print(f"Inputs chosen that have no effect: {inputs.to_dict()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(2000, 2010), metavar=("FIRST", "STOP"))
    parser.add_argument("--laws", nargs="+", choices=LAWS, default=list(LAWS))
    parser.add_argument("--walks", nargs="+", type=int, default=[WALKS])
    parser.add_argument("--teacher", action="store_true", help="judge the lag fit alone, which is quicker")
    parser.add_argument("--curves", action="store_true", help="the laws of curved.py, street by street")
    parser.add_argument("--decoys", type=int, default=0)
    parser.add_argument("--gates", nargs="+", default=["mi"])
    options = parser.parse_args()
    seeds = range(*options.seeds)
    for walkers, gate in product(options.walks, options.gates if options.curves else ["mi"]):
        start = time.process_time()
        if options.curves:
            report_curves(seeds, walkers, options.decoys, gate)
        else:
            report_laws(seeds, walkers, options.laws, teacher=options.teacher)
        studies = len(seeds) * (1 if options.curves else len(options.laws))
        print(f"{(time.process_time() - start) / studies:.1f} CPU s a study")


if __name__ == "__main__":
    main()
