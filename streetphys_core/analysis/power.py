"""How many walkers, for how long, a study needs to find an effect with the test of the adjusted effects.

Counting significant studies would take thousands of fits. But the estimate that a known noise would give has
a spread that follows from the design, and it is independent of the residuals. These decide the margin that it
must clear. So only the margins are simulated, by fitting the real model to made-up studies, and studies of
one length lend each other theirs. Other lengths cannot: how far places can mimic the factor depends on how
much of the route is walked, and whether both ways.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_toeplitz
from scipy.special import ndtr, ndtri

from streetphys_core.analysis.additive import PAIR, USUAL_TIMING, Doses, Fitting
from streetphys_core.analysis.adjusted import (
    TIME,
    Model,
    Steps,
    Study,
    clarity,
    has_enough,
    natural_step,
    separable,
)
from streetphys_core.analysis.blocks import Estimate, Walks
from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.analysis.effort import with_effort
from streetphys_core.analysis.lags import doses_with_effort
from streetphys_core.analysis.mixed import (
    ORDER,
    PLACE_MEMORIES_S,
    STEP_S,
    Design,
    Serial,
    Solution,
    Sums,
    fit_mixed,
    one_blas_thread,
)
from streetphys_core.analysis.timeline import Timeline, autoregression
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import quantity
from streetphys_core.walk import columns_in, has_values, usual_factors

WANTED = 0.8
WALKERS = (5, 8, 12, 16, 20, 30, 40, 60, 80, 100)
MOST_WALKERS, MOST_MINUTES = 500, 120
ASSUMED_NOISE = {
    "rmssd": (0.15, 60),
    "heart_rate": (0.05, 90),
    "beta_alpha": (0.15, 10),
    "theta_beta": (0.15, 10),
}
"""The standard deviation of a target's logarithm within a walk, and its memory in seconds."""
PLACE_SHARE = 1 / 3
"""Assumed where no two walks share a route: the standard deviation of places, as a share of the noise's."""
WALKERS_DIFFER = 0.3
"""Assumed: the standard deviation of the walkers' own effects is at least this share of the effect."""

# The margins of larger studies are like those of this many walkers.
_MOST_SIMULATED = 28
# Each length of walk is simulated until chance leaves this standard error in its powers, within these limits.
_ENOUGH_ERROR = 0.02
_FEWEST_RUNS, _MOST_RUNS, _MOST_ROWS = 36, 150, 50_000
# Studies count as similar within about this ratio of walkers.
_SIMILAR = np.log(3)
# A pilot's lag counts as much as the usual one if its effect is so many standard errors from zero.
_HALF_TRUSTED = 6
_MOST_TEMPLATES, _TURNS = 16, 8
_BURN_IN_STEPS = 60


@one_blas_thread()
def study_power(
    walks: Sequence[pd.DataFrame] = (),
    *,
    target: str,
    effect: float,
    factors: Sequence[str] = (),
    route: pd.DataFrame | None = None,
    walkers: Sequence[int] = (),
    minutes: Sequence[float] = (),
    progress: Callable[[float], None] = lambda done: None,
) -> pd.DataFrame:
    """The chance of p < 0.05 for each number of `walkers` and `minutes`, as the study's primary test.

    `effect` is the percent by which 10 points or 5 dB of the first factor move the target. The other factors
    are held fixed; on a given `route` they are by default greenery and sound level. `walks` are a pilot,
    which gives the noise and, unless there is a `route`, the route. Without them both are assumed, as the
    columns `noise` and `route` say. Each walker walks once, and turns back at the route's end.
    `walkers_needed` is for a power of 80%, and NaN if none listed reach it.
    """
    _check(effect, walkers, minutes)
    walks = [with_effort(walk) for walk in walks]
    pilot = [walk for walk in walks if has_values(walk, target)]
    if not pilot and target not in ASSUMED_NOISE:
        raise InputError(
            f"There is no pilot with {target}, and noise is assumed only for {', '.join(ASSUMED_NOISE)}. "
            "Choose one of those, or give walks that have it."
        )
    routes = [with_effort(route)] if route is not None else pilot or walks or [_usual_street()]
    usual = [name for name in usual_factors(routes) if name != target]
    if route is not None:
        # A map's other factors follow from these two, so holding them all fixed would leave nothing to test.
        usual = [name for name in usual if name in PAIR] or usual
    factors = list(dict.fromkeys(factors)) or usual
    if not factors or target in factors or set(factors) - set(columns_in(routes)):
        raise InputError(
            f"The route needs factors that vary, other than the target. "
            f"It has: {', '.join(columns_in(routes))}. "
            "Name some of these, or estimate the route's surroundings from a map."
        )
    noise = Noise.of_pilot(pilot, factors, target) if pilot else Noise.assumed(target)
    size = effect / 100 * noise.level if noise.level else np.log1p(effect / 100)
    noise = replace(noise, slopes=np.maximum(noise.slopes, [(WALKERS_DIFFER * size) ** 2, 0]))
    made_up = route is None and not walks
    whole = 20 if made_up else round(float(np.clip(np.median(list(map(len, routes))) / 60, 4, 40)))
    minutes, walkers = sorted(set(minutes or (whole // 2, whole, 2 * whole))), sorted(set(walkers or WALKERS))
    routes = [routes[at] for at in np.random.default_rng(0).permutation(len(routes))[:_MOST_TEMPLATES]]
    gaps_of = target if pilot and route is None else "t"
    plans = {
        each: Plan.of(
            [walk[: round(60 * each)] for walk in routes] if made_up else routes,
            each,
            factors,
            gaps_of,
            noise,
        )
        for each in minutes
    }
    table = _powers(plans, walkers, noise, abs(size), progress)
    needed = {each: _walkers_needed(rows) for each, rows in table.groupby("minutes")}
    return table.assign(
        walkers_needed=table["minutes"].map(needed),
        factor=factors[0],
        target=target,
        effect_percent=effect,
        per=natural_step(factors[0], Walks.of(routes).column(factors[0]))[1],
        adjusted_for=", ".join(plans[minutes[0]].held),
        noise=noise.words,
        route="assumed" if made_up else "given" if gaps_of == "t" else "the pilot's",
        data="simulated",
    )


def power_words(table: pd.DataFrame) -> list[str]:
    """How many walkers each length of walk needs."""
    return [
        f"{most['minutes']:g} minutes each: "
        + (
            f"{most['walkers_needed']:.0f} walkers give {WANTED:.0%} power or more."
            if pd.notna(most["walkers_needed"])
            else f"{most['walkers']} walkers give only {most['power']:.0%} power."
        )
        for _, most in table.drop_duplicates("minutes", keep="last").iterrows()
    ]


def _check(effect: float, walkers: Sequence[int], minutes: Sequence[float]) -> None:
    if not -100 < effect <= 1000 or effect == 0:
        raise InputError(f"The effect is {effect:g}%. Give one other than 0, above -100 and up to 1000.")
    if not all(2 <= number <= MOST_WALKERS for number in walkers):
        raise InputError(f"Give numbers of walkers from 2 to {MOST_WALKERS}.")
    if not all(2 <= each <= MOST_MINUTES for each in minutes):
        raise InputError(f"Give walks of 2 to {MOST_MINUTES} minutes.")


@dataclass(frozen=True, eq=False)
class Noise:
    """All that moves a target besides the effect."""

    serial: Serial
    """Of one walk."""
    slopes: Floats
    """The variances between walkers of the factor's effect and of the trend."""
    places: Floats
    """The variance at each of `PLACE_MEMORIES_S`."""
    words: str
    kernel: Floats | None = None
    """The lag, if it is not the usual one."""
    level: float = 0.0
    """The mean size of a target that is not modelled in logs."""

    @classmethod
    def assumed(cls, target: str) -> Self:
        spread, memory_s = ASSUMED_NOISE[target]
        # Means over a step are alike to their neighbours, and vary less than the seconds do.
        fading = np.exp(
            -abs(np.arange(ORDER + 1)[:, None, None] * STEP_S + np.subtract.outer(*[np.arange(STEP_S)] * 2))
            / memory_s
        )
        memory = fading.mean(axis=(1, 2))
        reflections = np.array(
            [solve_toeplitz(memory[:n], memory[1 : n + 1])[-1] for n in range(1, ORDER + 1)]
        )
        words = (
            f"assumed: {spread:.0%} within a walk, fading over {memory_s} s, "
            f"and {PLACE_SHARE * spread:.0%} from unmeasured places"
        )
        serial = Serial(reflections, spread * np.sqrt([memory[0] * np.prod(1 - reflections**2)]))
        return cls(serial, np.zeros(2), _assumed_places(spread), words)

    @classmethod
    def of_pilot(cls, walks: Sequence[pd.DataFrame], factors: Sequence[str], target: str) -> Self:
        study = Study(Doses.of(Timeline.of(walks), factors))
        fit = Fitting.of(doses_with_effort(study.line, factors, [target]), target).result()
        model = Model.of(study, fit, target)
        design, kept = _tested(model, factors[0])
        solution, serial, _ = fit_mixed(design, model.values)
        shock = np.exp(np.log(serial.shocks).mean())
        variances, spread = solution.scale * solution.variances, shock / serial.filters[0, 0]
        slopes, places = np.split(variances, [-len(PLACE_MEMORIES_S)])
        places = places if design.route_s.any() else _assumed_places(spread)
        slopes = slopes[[kept.index(factors[0]), -1]] if len(slopes) else np.zeros(2)
        level = float(abs(model.values).mean()) if fit.change_kind == "difference" else 0.0
        words = (
            f"from {len(design.starts)} pilot {'walks' if len(design.starts) > 1 else 'walk'}: "
            f"{spread / (level or 1):.1%} within a walk, and {np.sqrt(places.sum()) / (level or 1):.1%} "
            f"{'' if design.route_s.any() else 'assumed '}from unmeasured places"
        )
        trust = 1 - 1 / (1 + (clarity(fit, factors[0]) / _HALF_TRUSTED) ** 2)
        usual = study.line.shapes.kernel(USUAL_TIMING)
        kernel = usual + trust * (model.kernels.get(factors[0], usual) - usual)
        return cls(
            replace(serial, shocks=np.array([shock])),
            slopes,
            places,
            words,
            kernel,
            level,
        )

    def draw(self, design: Design, rng: np.random.Generator) -> Floats:
        shocks = rng.normal(size=(len(design.starts), _BURN_IN_STEPS + design.step.max() + 1))
        serial = autoregression(self.serial.shocks * shocks, self.serial.filters[-1])
        slopes = rng.normal(0, np.sqrt(self.slopes), (len(design.starts), 2))[design.walker]
        places = design.places(rng.normal(0, np.sqrt(self.places @ design.spectra)))
        own = serial[design.walk, _BURN_IN_STEPS + design.step] + (slopes * design.fixed[:, :2]).sum(axis=1)
        return np.asarray(own + places)


def _assumed_places(spread: float) -> Floats:
    return np.full(len(PLACE_MEMORIES_S), (PLACE_SHARE * spread) ** 2 / len(PLACE_MEMORIES_S))


def _tested(model: Model, factor: str) -> tuple[Design, list[str]]:
    """The design that the analysis would fit, and the names of its columns."""
    if model.design is None or factor in model.left_out:
        raise InputError(f"{quantity(factor).label} cannot be tested here. {model.left_out[factor]}")
    design, kept = separable(model.design)
    names = [model.names[column] for column in kept]
    if factor not in names or not has_enough(design):
        raise InputError(
            f"{quantity(factor).label} cannot be told from time and the other factors in walks this short. "
            "Choose fewer factors, or longer walks."
        )
    return design, names


@dataclass(frozen=True, eq=False)
class Plan:
    """Walks of one length, which the planned walkers take in turn. The tested factor and time come first."""

    templates: Design
    response: Floats
    """To an effect of 1 at the true lag, which the test does not know."""
    held: list[str]

    @classmethod
    def of(
        cls,
        routes: Sequence[pd.DataFrame],
        minutes: float,
        factors: Sequence[str],
        gaps_of: str,
        noise: Noise,
    ) -> Self:
        stretch, walks = 60 * minutes / np.median(list(map(len, routes))), []
        for walk in routes:
            seconds = np.arange(max(round(len(walk) * stretch), 1))
            there_and_back = np.pad(np.arange(len(walk)), (0, len(seconds)), "symmetric")[seconds]
            walks.append(walk.iloc[there_and_back].reset_index(drop=True).assign(t=seconds))
        # A second walk of a lone route makes it a shared one.
        study = Study(Doses.of(Timeline.of(walks * 2 if len(walks) == 1 else walks), factors))
        kernel = study.line.shapes.kernel(USUAL_TIMING) if noise.kernel is None else noise.kernel
        blind = AdditiveFit(tuple(factors), "difference", 1.0, {}, np.zeros((0, 0)))
        model = Model.of(study, blind, gaps_of)
        design, names = _tested(model, factors[0])
        first = [0, names.index(TIME)]
        order = first + [column for column in range(len(names)) if column not in first]
        fixed, owners = design.fixed[:, order], np.argsort(order)[design.owners]
        design = replace(design, fixed=fixed, sloped=2, owners=owners, route_s=study.route_places[1])
        response = Steps(study, model.usable).means(list(study.lagged(factors[0], kernel[None])))[:, 0]
        return cls(design, response, list(dict.fromkeys(names[1:])))

    def ideal(self, walkers: int, noise: Noise, size: float) -> Floats:
        """(`_TURNS`, 3): the margin, estimate and error with the noise known, as other walks come first."""
        count = len(self.templates.starts)
        turns = min(count, _TURNS) if walkers % count and walkers < 2 * count else 1
        studies = (self.study(walkers, turn * count // turns) for turn in range(turns))
        found = (_with_noise_known(design, noise, size * response) for design, response in studies)
        return np.resize([(one.margin[0], one.value[0], one.error[0]) for one in found], (_TURNS, 3))

    def study(self, walkers: int, first: int = 0) -> tuple[Design, Floats]:
        """The design for so many walkers, from the `first` walk on, and its `response`."""
        one = self.templates
        taken = (first + np.arange(walkers)) % len(one.starts)
        rows = np.concatenate([np.flatnonzero(one.walk == walk) for walk in taken])
        walk = np.repeat(np.arange(walkers), np.bincount(one.walk)[taken])
        walked = np.isin(np.arange(len(one.route_s)), one.route[rows])
        along = one.step[rows], one.route[rows], one.place[rows], one.route_s * walked
        design = Design(walk, walk, *along, one.fixed[rows], 2, one.loose[rows], one.owners)
        return separable(design)[0], self.response[rows]


def _powers(
    plans: dict[float, Plan],
    walkers: Sequence[int],
    noise: Noise,
    size: float,
    progress: Callable[[float], None],
) -> pd.DataFrame:
    rng, rows = np.random.default_rng(0), []
    capped = np.minimum(walkers, _MOST_SIMULATED)
    numbers = np.geomspace(capped[0], capped[-1], 3).round().astype(int)
    likeness = np.exp(-((np.log(capped[:, None] / numbers) / _SIMILAR) ** 2) / 2)
    for done, (minutes, plan) in enumerate(plans.items()):
        ideals = np.array([plan.ideal(number, noise, size) for number in walkers])
        margin, seen, error = ideals.transpose(2, 1, 0)[..., None, None]
        studies, ratios = list(map(plan.study, numbers)), []
        rounds = min(_MOST_RUNS // len(studies), _MOST_ROWS // sum(len(one) for _, one in studies) + 1)
        for turn in range(1, rounds + 1):
            progress((done + turn / rounds) / len(plans))
            studies = [plan.study(number, turn - 1) for number in numbers]
            ratios += [
                _margin_ratios(design, noise, size * one + noise.draw(design, rng)) for design, one in studies
            ]
            margins = margin * np.array(ratios)
            chances = (ndtr((seen - margins) / error) + ndtr((-seen - margins) / error)).mean(axis=(0, 3))
            shares = np.tile(likeness / likeness.sum(axis=1, keepdims=True), turn) / turn
            powers = (shares * chances).sum(axis=1)
            doubt = np.linalg.norm(shares * (chances - powers[:, None]), axis=1)
            if len(ratios) >= _FEWEST_RUNS and doubt.max() <= _ENOUGH_ERROR:
                break
        rows += [(number, minutes, power) for number, power in zip(walkers, powers, strict=True)]
    progress(1)
    return pd.DataFrame(rows, columns=["walkers", "minutes", "power"]).round({"power": 3})


def _margin_ratios(design: Design, noise: Noise, values: Floats) -> Floats:
    """The margin of the analysis's test, as a multiple of that with the noise known."""
    # Every route has its places, but the analysis can model them only where walks share it.
    shared = np.bincount(design.route[design.starts], minlength=len(design.route_s)) > 1
    test = fit_mixed(replace(design, route_s=design.route_s * shared), values)[0].estimate
    ideal = _with_noise_known(design, noise, values)
    # Not knowing the noise moves the estimate, as likely up as down, which is like moving the margin.
    moved = (test.value - ideal.value)[0] * np.array([1, -1])
    return np.asarray((test.margin[0] + moved) / ideal.margin[0])


def _with_noise_known(design: Design, noise: Noise, values: Floats) -> Estimate:
    """The best estimate at the assumed lag, with its true standard error."""
    serial = replace(noise.serial, shocks=noise.serial.shocks.repeat(len(design.starts)))
    plain = replace(design, loose=design.loose[:, :0], owners=design.owners[:0])
    known = Solution(Sums.of(plain, values, serial), np.r_[noise.slopes, noise.places])
    return replace(known.estimate, error=np.linalg.norm(known.roots, axis=0))


def _walkers_needed(rows: pd.DataFrame) -> float:
    """Between two listed numbers, the power's normal score grows about as the root of the walkers."""
    scores = np.maximum.accumulate(ndtri(rows["power"].to_numpy().clip(1e-3, 1 - 1e-3)))
    root = np.interp(ndtri(WANTED), scores, np.sqrt(rows["walkers"].to_numpy()), right=np.nan)
    return float(np.ceil(root**2 - 1e-6))


def _usual_street() -> pd.DataFrame:
    """Greenery varies by 10 points and sound by 5 dB, over about a minute. They correlate at -0.5."""
    keep, seconds = np.exp(-1 / 60), 60 * MOST_MINUTES
    shocks = np.random.default_rng(0).normal(0, np.sqrt(1 - keep**2), (2, seconds))
    green, other = autoregression(shocks, [1, -keep])
    loud = -0.5 * green + np.sqrt(0.75) * other
    return pd.DataFrame({"t": np.arange(seconds), "greenery": 0.35 + 0.1 * green, "spl": 62 + 5 * loud})
