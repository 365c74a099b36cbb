"""Each factor's effect on a target with the other factors, effort and time held fixed.

This lays a study out for the mixed model, with the lags of the additive fit, and gives the result in natural
units. docs/methods/statistics.md has the measured error rates.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import helmert
from scipy.special import ndtri

from streetphys_core.analysis.additive import Doses, Fitting
from streetphys_core.analysis.blocks import count, false_discovery_rates
from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.analysis.lags import doses_with_effort
from streetphys_core.analysis.mixed import ORDER, STEP_S, Design, Solution, fit_mixed, without_levels
from streetphys_core.analysis.routes import places
from streetphys_core.analysis.timeline import LEAD_S, LONGEST_LAG_S, SHAPES, Timeline, additive, smoothed
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import EFFORT, quantity
from streetphys_core.walk import Mask

LEVEL = 0.05
TANGLED_VIF = 5.0
CLEAR_ERRORS = 4
"""A factor takes its own lag from so many standard errors. Below that, the search would flatter its test."""
USUAL_LAGS_S = {10: (1, 9), 20: (21, 3), 28: (1, 27), 45: (35, 30)}
"""A factor with no lag of its own is spread evenly over these, each with its shape."""
SETTLING_S = 90
EFFORT_LAGS_S = (0, 15, 60)
TIME = "time"
REFERENCES = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. Journal of the Royal Statistical Society B 57, 289-300.",
    "Fieller EC (1954). Some problems in interval estimation. Journal of the Royal Statistical Society B 16, "
    "175-185.",
    "Kenward MG, Roger JH (1997). Small sample inference for fixed effects from restricted maximum "
    "likelihood. Biometrics 53, 983-997.",
    "Satterthwaite FE (1946). An approximate distribution of estimates of variance components. "
    "Biometrics Bulletin 2, 110-114.",
)

_BRIDGED_S = 15
_KNOWN_SHARE = 0.7
_FULL_SHARE = 0.7
_TOO_FEW = "Too few seconds have a varying target and all the factors."
_LEAST_FREE_STEPS = 12
_ALIASED = 1e-6
_FIGURES = ("estimate", "low", "high", "p")
_CRUDE = ("crude", "crude_low", "crude_high", "crude_p")
_WORDS = ("unit", "per", "lag", "tangled_with", "adjusted_for", "reason")
_COLUMNS = (
    *("factor", "target", *_FIGURES, "q", "role", "unit", "per", *_CRUDE, "freedom", "lag_s", "lag", "vif"),
    *("tangled_with", "adjusted_for", "walkers", "walks", "seconds", "reason"),
)

Row = dict[str, float | str]


def adjusted_effects(
    walks: Sequence[pd.DataFrame],
    factors: Sequence[str],
    targets: Sequence[str],
    *,
    primary: tuple[str, str] | None = None,
    fits: Mapping[str, AdditiveFit] | None = None,
    crude: bool = True,
) -> pd.DataFrame:
    """One row for each factor and target: the settled change, in `unit`, for a rise of `per`.

    `primary` is the factor and target of the one test that was planned. Its `q` is its `p`, and the others'
    is their false discovery rate. `fits` are the targets' additive fits, if they are at hand. Speed and slope
    are covariates where the walks have them. Where a figure is NaN, `reason` says why.
    """
    check_primary(primary, factors, targets)
    study = Study(Doses.of(Timeline.of(walks), factors))
    if fits is None:
        doses = doses_with_effort(study.line, factors, targets)
        fits = {target: Fitting.of(doses, target).result() for target in targets}
    found = {target: _rows(study, Model.of(study, fits[target], target), crude=crude) for target in targets}
    blank: Row = dict.fromkeys(_WORDS, "")
    rows = [blank | {"factor": f, "target": target} | found[target][f] for f in factors for target in targets]
    return study.line.walks.with_source(with_primary(pd.DataFrame(rows, columns=_COLUMNS), primary))


def check_primary(primary: tuple[str, str] | None, factors: Sequence[str], targets: Sequence[str]) -> None:
    if primary and not (len(primary) == 2 and primary[0] in factors and primary[1] in targets):
        raise InputError(
            f"The primary test must name one of the factors ({', '.join(factors)}) and then one of the "
            f"targets ({', '.join(targets)}), such as {factors[0]}:{targets[0]}."
        )


def with_primary(table: pd.DataFrame, primary: tuple[str, str] | None) -> pd.DataFrame:
    """The table with each row's `role`, and the `q` that follows from it."""
    planned = np.array(
        [pair == tuple(primary or ()) for pair in zip(table["factor"], table["target"], strict=True)]
    )
    q, others = table["p"].to_numpy(float, copy=True), ~planned & table["p"].notna().to_numpy()
    q[others] = false_discovery_rates(q[others])
    return table.assign(q=q, role=np.where(planned, "primary", "exploratory"))


def natural_step(factor: str, values: Floats) -> tuple[float, str]:
    """The rise that an effect is given for, and its words. An unknown column gets a power of ten."""
    meaning = quantity(factor)
    if meaning.is_share:
        return 0.1, "10 points"
    step = meaning.least_change or 10.0 ** np.round(np.log10(np.nanstd(values)))
    return float(step), f"{step:g} {meaning.unit}".strip()


@dataclass(frozen=True, eq=False)
class Study:
    """What the models of all targets share. Series have a value for each second of the walks, end to end."""

    doses: Doses

    @property
    def line(self) -> Timeline:
        return self.doses.line

    @cached_property
    def steps(self) -> dict[str, tuple[float, str]]:
        return {name: natural_step(name, self.line.column(name)) for name in self.doses.values}

    @cached_property
    def route_places(self) -> tuple[Floats, Floats]:
        """Each second's place on its route, and the seconds that each route takes."""
        blocks = self.line.blocks
        place, route_s = np.zeros(len(blocks.route)), np.zeros(blocks.route.max() + 1)
        for route in np.unique(blocks.route):
            rows = blocks.route == route
            along, route_s[route] = places([self.line.walks[walk] for walk in np.unique(blocks.walk[rows])])
            place[rows] = np.concatenate(along)
        return place, route_s

    @cached_property
    def effort(self) -> dict[str, list[Floats]]:
        """Speed and slope at several fixed lags, where they vary."""
        found = {}
        for name in EFFORT:
            values = self.line.column(name)
            if self.line.varies(values).any():
                # A jump of the GPS would otherwise decide the whole coefficient.
                values = values.clip(*np.nanpercentile(values, [1, 99]))
                values = self.line.bridged(values - np.nanmean(values))
                found[name] = [smoothed(values, s)[self.line.rows] for s in EFFORT_LAGS_S]
        return found

    @cached_property
    def usual_kernels(self) -> Floats:
        """The mean of the usual lags, and then ways to differ from it that have their covariance."""
        timings = [(SHAPES.index(shape), lag_s) for lag_s, shape in USUAL_LAGS_S.items()]
        kernels = np.array([self.line.shapes.kernel(timing) for timing in timings])
        return np.asarray(helmert(len(kernels), full=True) @ kernels / np.sqrt(len(kernels)))

    def lagged(self, factor: str, kernels: Floats) -> Floats:
        """(kernels, seconds), in natural steps."""
        values = self.doses.values[factor]
        return self.line.followed((values - values.mean()) / self.steps[factor][0], kernels)[
            :, self.line.rows
        ]

    @cached_property
    def usually_lagged(self) -> dict[str, Floats]:
        return {name: self.lagged(name, self.usual_kernels) for name in self.doses.values}

    @cached_property
    def recorded(self) -> dict[str, Mask]:
        """Where most of a factor's recent past has values, or some near enough to bridge to."""
        bridge = np.ones(_BRIDGED_S)
        near = {
            name: np.convolve(known, bridge, "same").clip(max=1) for name, known in self.doses.known.items()
        }
        rows, kernel = self.line.rows, self.usual_kernels[0]
        return {name: self.line.followed(each, kernel)[rows] > _KNOWN_SHARE for name, each in near.items()}


@dataclass(frozen=True, eq=False)
class Model:
    """One target, laid out in steps. The factors are the design's first columns, in natural units."""

    fit: AdditiveFit
    target: str
    values: Floats
    design: Design | None
    names: list[str]
    """Of the fixed columns."""
    left_out: dict[str, str]
    """Factors, with the reason."""
    usable: Mask
    kernels: dict[str, Floats]
    """Of the factors that have a lag of their own."""

    @classmethod
    def of(cls, study: Study, fit: AdditiveFit, target: str) -> Self:
        line = study.line
        values = additive(line.column(target), fit.change_kind)
        usable, left_out = _usable(study, target, (np.isfinite(values) & line.varies(values))[line.rows])
        factors = [name for name in study.doses.factors if name not in left_out]
        if not factors or usable.sum() < _LEAST_FREE_STEPS * STEP_S:
            return cls(fit, target, values, None, [], left_out | dict.fromkeys(factors, _TOO_FEW), usable, {})
        lagged = {name: study.usually_lagged[name] for name in factors}
        own = {name: fit.effects[name,] for name in factors if clarity(fit, name) > CLEAR_ERRORS}
        for name, effect in own.items():
            lagged[name] = study.lagged(name, np.vstack([effect.kernel, effect.corrections]))
        seconds, steps = line.blocks.second, Steps(study, usable)
        columns = [(name, series[0]) for name, series in lagged.items()]
        columns += [(TIME, seconds / 600), (TIME, np.exp(-seconds / SETTLING_S))]
        effort = [name for name in study.effort if name not in (*factors, target)]
        columns += [(name, series) for name in effort for series in study.effort[name]]
        loose = [(owner, error) for owner, series in enumerate(lagged.values()) for error in series[1:]]
        loose += [(-1, bend) for bend in _bends(study, fit, {name: lagged[name] for name in own}, usable)]
        design = steps.design([series for _, series in columns], len(factors) + 1, loose)
        means = steps.means([values[line.rows]])[:, 0]
        kernels = {name: effect.kernel for name, effect in own.items()}
        return cls(fit, target, means, design, [name for name, _ in columns], left_out, usable, kernels)


def clarity(fit: AdditiveFit, factor: str) -> float:
    """An effect in the additive fit, in standard errors. It is 0 if none was detected."""
    if factor not in fit.found:
        return 0.0
    rise = fit.build_up(factor, LONGEST_LAG_S).iloc[-1]
    return float(abs(rise["change"]) * ndtri(0.975) / max(rise["high"] - rise["change"], 1e-12))


def _usable(study: Study, target: str, seen: Mask) -> tuple[Mask, dict[str, str]]:
    """The seconds that have the target and the factors, and why any factor is left out."""
    line = study.line
    known = {
        name: seen & study.recorded[name]
        for name, series in study.doses.values.items()
        if name != target and (line.varies(series)[line.rows] & seen).any()
    }
    flat = "The factor does not vary within the walks that have this target." if seen.any() else _TOO_FEW
    left_out = {name: flat for name in study.doses.factors if name not in known}
    most = max((seconds.sum() for seconds in known.values()), default=0)
    rare = [name for name, seconds in known.items() if seconds.sum() < most / 2]
    left_out |= dict.fromkeys(rare, "Recorded for under half as long as the others. Choose it alone.")
    return np.logical_and.reduce([seen, *(known[name] for name in known if name not in rare)]), left_out


class Steps:
    """The usable seconds, in steps. One that is half empty is dropped, as it stands for another place."""

    def __init__(self, study: Study, usable: Mask) -> None:
        self.study, self.rows = study, np.flatnonzero(usable)
        blocks = study.line.blocks.only(usable)
        self.first = np.flatnonzero(np.diff([blocks.walk, blocks.second // STEP_S], prepend=-1).any(axis=0))
        self.counts = np.diff(self.first, append=len(self.rows))
        self.full = self.counts >= _FULL_SHARE * np.median(self.counts)

    def means(self, series: Sequence[Floats]) -> Floats:
        """(steps, series)."""
        seconds = np.reshape([each[self.rows] for each in series], (len(series), len(self.rows)))
        return np.asarray(
            (np.add.reduceat(seconds, self.first, axis=1, dtype=float) / self.counts).T[self.full]
        )

    def design(self, columns: Sequence[Floats], sloped: int, loose: Sequence[tuple[int, Floats]]) -> Design:
        blocks, at = self.study.line.blocks, self.rows[self.first[self.full]]
        walk, walker = (np.unique(ids[at], return_inverse=True)[1] for ids in (blocks.walk, blocks.walker))
        place, route_s = self.study.route_places
        shared = np.bincount(blocks.route[at][np.diff(walk, prepend=-1) > 0], minlength=len(route_s)) > 1
        along = (
            blocks.second[at] // STEP_S,
            blocks.route[at],
            self.means([place])[:, 0],
            route_s * shared,
        )
        owners, errors = np.array([owner for owner, _ in loose]), self.means([each for _, each in loose])
        return Design(walk, walker, *along, self.means(columns), sloped, errors, owners)


def _bends(study: Study, fit: AdditiveFit, lagged: dict[str, Floats], usable: Mask) -> Iterator[Floats]:
    """How each detected effect departs from a straight line, lest a correlated factor get the credit."""
    for names, effect in fit.effects.items():
        if effect.found and set(names) <= set(lagged):
            dose = effect.slopes @ effect.curve.basis(study.doses.values)
            fitted = fit.spread * study.line.followed(dose, effect.kernel)[study.line.rows]
            straight = np.array([np.ones(len(fitted)), *(lagged[name][0] for name in names)])
            yield fitted - np.linalg.lstsq(straight.T[usable], fitted[usable])[0] @ straight


def separable(design: Design) -> tuple[Design, list[int]]:
    """The design without columns that others add up to, and those that stay. Covariates stay first."""
    within = without_levels(design, [design.fixed])
    gram, floor = within.T @ within, 1e-12 * (design.fixed**2).sum(axis=0)
    whole, kept = gram.diagonal().copy(), []
    for column in np.roll(np.arange(len(gram)), 1 - design.sloped):
        if gram[column, column] > max(_ALIASED * whole[column], floor[column]):
            kept.append(int(column))
            gram = gram - np.outer(gram[column], gram[column]) / gram[column, column]
    kept.sort()
    sloped = sum(column < design.sloped for column in kept)
    owners = np.array([kept.index(owner) if owner in kept else -1 for owner in design.owners])
    loose = design.loose * np.isin(design.owners, [-1, *kept])
    return replace(design, fixed=design.fixed[:, kept], sloped=sloped, loose=loose, owners=owners), kept


def has_enough(design: Design) -> bool:
    """Whether enough neighbouring steps are left to judge the noise by."""
    return bool(np.count_nonzero(design.age) - design.fixed.shape[1] >= _LEAST_FREE_STEPS)


def _rows(study: Study, model: Model, *, crude: bool) -> dict[str, Row]:
    rows: dict[str, Row] = {name: {"reason": why} for name, why in model.left_out.items()}
    if model.design is None:
        return rows
    factors, fit = model.names[: model.design.sloped - 1], model.fit
    design, kept = separable(model.design)
    if not has_enough(design):
        why = "Too few unbroken seconds for so many factors. Add walks, or choose fewer factors."
        return rows | {name: {"reason": why} for name in factors}
    solution, _, sizes = fit_mixed(design, model.values)
    tangles = _tangles(model.design, model.names)
    for column, factor in enumerate(factors):
        rows[factor] = row = tangles[column] | {
            "unit": "%" if fit.change_kind == "ratio" else quantity(model.target).unit,
            "per": study.steps[factor][1],
            "lag_s": _half_s(model.kernels.get(factor, study.usual_kernels[0])),
            "lag": "own" if factor in model.kernels else "assumed",
            "adjusted_for": ", ".join(dict.fromkeys(model.names[c] for c in kept if c != column)),
            "walkers": count(design.walker),
            "walks": count(design.walk),
            "seconds": int(model.usable.sum()),
        }
        if column not in kept:
            row["reason"] = "Other columns add up to it exactly, so it has no effect of its own."
            continue
        at = kept.index(column)
        row |= dict(zip(_FIGURES, _in_units(solution, at, sizes[at], fit), strict=True))
        row["freedom"] = solution.estimate.freedom[at]
        if crude:
            alone = Solution.best(solution.sums.alone(at))
            row |= dict(zip(_CRUDE, _in_units(alone, 0, sizes[at], fit), strict=True))
    return rows


def _in_units(solution: Solution, column: int, size: float, fit: AdditiveFit) -> list[float]:
    ends, p = solution.interval(column, size), solution.estimate.p[column]
    return [*(100 * np.expm1(ends.clip(max=100)) if fit.change_kind == "ratio" else ends), p]


def _tangles(design: Design, names: Sequence[str]) -> list[Row]:
    """Each factor's variance inflation within walks and, if it is high, the columns that mimic it."""
    within = without_levels(design, [design.fixed])
    within /= np.linalg.norm(within, axis=0).clip(1e-9)
    inverse = np.linalg.inv(within.T @ within + _ALIASED * np.eye(len(names)))
    rows: list[Row] = []
    for column in range(design.sloped - 1):
        vif = inverse[column, column]
        partial = abs(inverse[column]) / np.sqrt(vif * inverse.diagonal()) * (np.arange(len(names)) != column)
        others = [names[other] for other in np.argsort(-partial) if partial[other] >= 0.7 * partial.max()]
        rows.append(
            {"vif": vif, "tangled_with": ", ".join(dict.fromkeys(others)) if vif >= TANGLED_VIF else ""}
        )
    return rows


def _half_s(kernel: Floats) -> int:
    return max(int(np.argmax(kernel.cumsum() >= kernel.sum() / 2)) - LEAD_S, 0)


def methods_of(table: pd.DataFrame) -> str:
    """How a table of effects was made, as paragraphs for a paper. `REFERENCES` has their sources."""
    tested = table.dropna(subset="p")
    held = {name for names in tested["adjusted_for"] for name in names.split(", ")}
    effort = [quantity(name).label.lower() for name in EFFORT if name in held - set(table["factor"])]
    lacking = [quantity(name).label.lower() for name in EFFORT if name not in {*held, *table["factor"]}]
    in_logs = [quantity(name).label.lower() for name in tested.loc[tested["unit"] == "%", "target"].unique()]
    primary, lags = tested[tested["role"] == "primary"], set(tested["lag"])
    others, usual = len(tested) - len(primary), ", ".join(map(str, USUAL_LAGS_S))
    if tested.empty:
        return "The walks were too short or too even for a model of adjusted effects."
    model = [
        f"For each target we fitted one linear mixed model to {STEP_S} s means,",
        "by restricted maximum likelihood.",
        "That step was fixed beforehand. The effects rest on changes that outlast it, and shorter or longer",
        "means can give other sizes.",
        f"We took logarithms of {' and '.join(in_logs)}, and give those effects in percent."
        if in_logs
        else "",
        "The model had all factors at their lags, a level for each walk, and the time since the start",
        f"(a trend and a {SETTLING_S} s settling term).",
        f"It adjusted for {' and '.join(effort)}, smoothed over 0, 15 and 60 s." if effort else "",
        f"It could not adjust for {' or '.join(lacking)}, for want of data." if lacking else "",
        "Each walker had a random slope for each factor and for time."
        if (tested["walkers"] > 1).any()
        else "",
        "Any route that several walks shared had a smooth random effect of place."
        if (tested["walks"] > 1).any()
        else "",
        f"Errors were autoregressive of order {ORDER}, with a variance for each walk.",
    ]
    tests = [
        f"A factor whose effect in the distributed-lag fit exceeded {CLEAR_ERRORS} standard errors took "
        "its own lag, and a term for its curvature."
        if "own" in lags
        else "",
        f"A factor with no clear lag of its own was spread evenly over fixed lags ({usual} s)."
        if "assumed" in lags
        else "",
        "Two-sided tests used Kenward and Roger's (1997) standard errors and Satterthwaite's (1946) degrees",
        "of freedom.",
        "Error in a lag was a random effect in proportion to the factor's effect, so 95% intervals came from",
        "inverting the test, as in Fieller's (1954) method.",
        "Crude estimates came from the same model with that factor alone and no covariates.",
        *(
            f"The primary test was of {quantity(factor).label.lower()} on {quantity(target).label.lower()}."
            for factor, target in zip(primary["factor"], primary["target"], strict=True)
        ),
        "" if len(primary) else "No primary test was named.",
        f"Exploratory tests ({others} in all) were corrected for the false discovery rate "
        "(Benjamini and Hochberg 1995)."
        if others
        else "",
        f"We flagged factors with a variance inflation factor of {TANGLED_VIF:g} or more.",
    ]
    return "\n\n".join(" ".join(filter(None, sentences)) for sentences in (model, tests))


def effect_figure(row: pd.Series, *, crude: bool = False) -> str:
    """Such as "+4.1% (+1.2 to +7.0)", with the digits that the interval allows."""
    value, low, high = (row[name] for name in (_CRUDE if crude else _FIGURES)[:3])
    if np.isnan(value):
        return "not tested"
    digits = int(np.clip(1 - np.floor(np.log10(max(high - low, 1e-12))), 0, 12))
    value, low, high = (
        f"{round(each, digits) + 0.0:+.{digits}f}".replace("-", "−") for each in (value, low, high)
    )
    unit = row["unit"] if row["unit"] in ("%", "") else f" {row['unit']}"
    return f"{value}{unit} ({low} to {high})"


def effect_words(row: pd.Series) -> str:
    """One row as a sentence."""
    factor, target = quantity(row["factor"]).label, quantity(row["target"])
    pair = f"{factor} on {target.technical or target.label.lower()}"
    if np.isnan(row["estimate"]):
        return f"{pair}: not tested. {row['reason']}"
    chance = "p" if row["role"] == "primary" else "q"
    size = f"= {row[chance]:.3f}" if row[chance] >= 0.001 else "< 0.001"
    tangle = f" It is hard to tell from {names_in_words(row['tangled_with'])}." if row["tangled_with"] else ""
    return f"{pair}: {effect_figure(row)} per {row['per']}, {chance} {size}, {row['role']}.{tangle}"


def findings(table: pd.DataFrame) -> list[str]:
    """The primary test, whatever it shows, and then the exploratory ones that stand after correction."""
    primary, others = table[table["role"] == "primary"], table[table["role"] != "primary"].dropna(subset="p")
    clear = others[others["q"] < LEVEL]
    lines = [effect_words(row) for rows in (primary, clear) for _, row in rows.iterrows()]
    if len(others) and clear.empty:
        lines.append(f"No exploratory effect stands after correction ({len(others)} tested).")
    return lines or ["No effect could be tested."]


def names_in_words(names: str) -> str:
    """For `tangled_with` and `adjusted_for`."""
    return ", ".join(quantity(name).label.lower() for name in names.split(", "))
