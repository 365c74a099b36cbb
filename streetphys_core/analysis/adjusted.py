"""Each factor's effect on a target with the other factors, effort and time held fixed.

This lays a study out for the mixed model, with the lags of the additive fit, and gives the result in natural
units. docs/methods/statistics.md has the measured error rates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.ndimage import maximum_filter1d
from scipy.signal import lfilter
from scipy.stats import false_discovery_control

from streetphys_core.analysis.additive import USUAL_TIMING, Doses, Fitting
from streetphys_core.analysis.blocks import Estimate, count, with_source
from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.analysis.lags import doses_with_effort
from streetphys_core.analysis.mixed import (
    Design,
    Solution,
    fit_mixed,
    memory_steps,
    rough_noise,
    rough_sizes,
    without_levels,
)
from streetphys_core.analysis.routes import places
from streetphys_core.analysis.timeline import LEAD_S, Timeline, additive
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import EFFORT, quantity
from streetphys_core.walk import Mask

LEVEL = 0.05
TANGLED_VIF = 5.0
STEPS_S = (10, 20, 30)
SETTLING_S = 90
EFFORT_LAGS_S = (0, 15, 60)
TIME = "time"
REFERENCES = (
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful approach "
    "to multiple testing. Journal of the Royal Statistical Society B 57, 289-300.",
    "Burg JP (1975). Maximum entropy spectral analysis. PhD thesis, Stanford University.",
    "Satterthwaite FE (1946). An approximate distribution of estimates of variance components. "
    "Biometrics Bulletin 2, 110-114.",
)

_BRIDGED_S = 15
_KNOWN_SHARE = 0.7
_FULL_SHARE = 0.7
# The correlation of the noise from one step to the next.
_SMOOTHEST = 0.75
_TOO_FEW = "Too few seconds have a varying target and all the factors."
_LEAST_FREE_STEPS = 12
# A wrong lag can only hide part of an effect. So without its own, an interval reaches this much further out.
_HIDDEN_SHARE = 0.3
_ALIASED = 1e-6
_FIGURES = ("estimate", "low", "high", "p")
_CRUDE = ("crude", "crude_low", "crude_high", "crude_p")
_WORDS = ("unit", "per", "lag", "tangled_with", "adjusted_for", "reason")
_COLUMNS = (
    *("factor", "target", *_FIGURES, "q", "role", "unit", "per", *_CRUDE, "freedom", "lag_s", "lag", "vif"),
    *("tangled_with", "adjusted_for", "walkers", "walks", "seconds", "step_s", "reason"),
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
    return with_source(with_primary(pd.DataFrame(rows, columns=_COLUMNS), primary), walks)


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
    q[others] = false_discovery_control(q[others])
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
                found[name] = [lfilter([1], [s + 1, -s], values)[self.line.rows] for s in EFFORT_LAGS_S]
        return found

    def recorded(self, factor: str) -> Mask:
        """Along the timeline: where the factor has a value, or one near enough to bridge to."""
        return np.asarray(maximum_filter1d(self.doses.known[factor], _BRIDGED_S))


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
    seconds: int

    @classmethod
    def of(cls, study: Study, fit: AdditiveFit, target: str, steps_s: Sequence[int] = STEPS_S) -> Self:
        """In the shortest steps at which the noise is not too smooth.

        Filtering a smooth noise leaves the quickest changes to decide, and those tell least about the settled
        effect, since a small error in a lag's shape is a large one there.
        """
        line = study.line
        if set(EFFORT) & set(fit.found):
            # The body answers effort sooner than it does the street, so effort lends no lag.
            kernels = (fit.effects[name,].kernel for name in _lenders(fit))
            fit = replace(fit, usual_kernel=next(kernels, line.shapes.kernel(USUAL_TIMING)))
        values = additive(line.column(target), fit.change_kind)
        usable, left_out = _usable(study, fit, target, (np.isfinite(values) & line.varies(values))[line.rows])
        factors = [name for name in study.doses.factors if name not in left_out]
        if not factors or usable.sum() < _LEAST_FREE_STEPS * steps_s[0]:
            return cls(fit, target, values, None, [], left_out | dict.fromkeys(factors, _TOO_FEW), 0)
        seconds = line.blocks.second
        lagged = {
            name: fit.lagged(name, study.doses.values[name])[line.rows] / study.steps[name][0]
            for name in factors
        }
        columns = [*lagged.items(), (TIME, seconds / 600), (TIME, np.exp(-seconds / SETTLING_S))]
        effort = [name for name in study.effort if name not in (*factors, target)]
        columns += [(name, series) for name in effort for series in study.effort[name]]
        for step_s in steps_s:
            steps = _Steps(study, usable, step_s)
            design = steps.design([series for _, series in columns], len(factors) + 1)
            means = steps.means([values[line.rows]])[:, 0]
            if rough_noise(design, means).reflections[0] <= _SMOOTHEST:
                break
        sizes = dict(zip(factors, rough_sizes(design, means), strict=False))
        design = replace(design, loose=steps.means(_departures(study, fit, lagged, sizes, usable)))
        return cls(fit, target, means, design, [name for name, _ in columns], left_out, int(usable.sum()))


def _lenders(fit: AdditiveFit) -> list[str]:
    return [name for name in fit.found if name not in EFFORT]


def _usable(study: Study, fit: AdditiveFit, target: str, seen: Mask) -> tuple[Mask, dict[str, str]]:
    """The seconds that have the target and the factors, and why any factor is left out."""
    line = study.line
    known = {
        name: seen & (fit.lagged(name, study.recorded(name).astype(float))[line.rows] > _KNOWN_SHARE)
        for name, series in study.doses.values.items()
        if name != target and (line.varies(series)[line.rows] & seen).any()
    }
    flat = "The factor does not vary within the walks that have this target." if seen.any() else _TOO_FEW
    left_out = {name: flat for name in study.doses.factors if name not in known}
    most = max((seconds.sum() for seconds in known.values()), default=0)
    rare = [name for name, seconds in known.items() if seconds.sum() < most / 2]
    left_out |= dict.fromkeys(rare, "Recorded for under half as long as the others. Choose it alone.")
    return np.logical_and.reduce([seen, *(known[name] for name in known if name not in rare)]), left_out


class _Steps:
    """The usable seconds, in steps. One that is half empty is dropped, as it stands for another place."""

    def __init__(self, study: Study, usable: Mask, step_s: int) -> None:
        self.study, self.step_s, self.rows = study, step_s, np.flatnonzero(usable)
        blocks = study.line.blocks.only(usable)
        self.first = np.flatnonzero(np.diff([blocks.walk, blocks.second // step_s], prepend=-1).any(axis=0))
        self.counts = np.diff(self.first, append=len(self.rows))
        self.full = self.counts >= _FULL_SHARE * np.median(self.counts)

    def means(self, series: Sequence[Floats]) -> Floats:
        """(steps, series)."""
        seconds = np.reshape([each[self.rows] for each in series], (len(series), len(self.rows)))
        return np.asarray((np.add.reduceat(seconds, self.first, axis=1) / self.counts).T[self.full])

    def design(self, columns: Sequence[Floats], sloped: int) -> Design:
        blocks, at = self.study.line.blocks, self.rows[self.first[self.full]]
        walk, walker = (np.unique(ids[at], return_inverse=True)[1] for ids in (blocks.walk, blocks.walker))
        place, route_s = self.study.route_places
        shared = np.bincount(blocks.route[at][np.diff(walk, prepend=-1) > 0], minlength=len(route_s)) > 1
        along = (
            blocks.second[at] // self.step_s,
            blocks.route[at],
            self.means([place])[:, 0],
            route_s * shared,
        )
        return Design(self.step_s, walk, walker, *along, self.means(columns), sloped, self.means([]))


def _departures(
    study: Study, fit: AdditiveFit, lagged: dict[str, Floats], sizes: dict[str, float], usable: Mask
) -> list[Floats]:
    """How a detected effect may differ from a straight line at its lag: by its curve, and by its timing.

    Left out, they would be credited to whatever correlates with the factor.
    """
    columns, rows, inputs = [], study.line.rows, study.doses.values
    for names, effect in fit.effects.items():
        if not effect.found or not set(names) <= set(lagged):
            continue
        unchanged = np.zeros((1, len(effect.slopes) + len(effect.corrections)))
        fitted = fit.spread * effect.change(inputs, unchanged)[0, rows]
        straight = np.array([np.ones(len(rows)), *(lagged[name] for name in names)])
        columns.append(fitted - np.linalg.lstsq(straight.T[usable], fitted[usable])[0] @ straight)
        if len(names) == 1:
            dose = inputs[names[0]] * sizes[names[0]] / study.steps[names[0]][0]
            columns += [study.line.followed(dose - dose.mean(), each)[rows] for each in effect.corrections]
    return columns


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
    return replace(design, fixed=design.fixed[:, kept], sloped=sloped), kept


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
    solution, _ = fit_mixed(design, model.values)
    estimate, tangles = solution.estimate, _tangles(model.design, model.names)
    for column, factor in enumerate(factors):
        own = factor in fit.found
        rows[factor] = row = tangles[column] | {
            "unit": "%" if fit.change_kind == "ratio" else quantity(model.target).unit,
            "per": study.steps[factor][1],
            "lag_s": _half_s(fit.effects[factor,].kernel if own else fit.usual_kernel),
            "lag": "own" if own else "borrowed" if _lenders(fit) else "assumed",
            "adjusted_for": ", ".join(dict.fromkeys(model.names[c] for c in kept if c != column)),
            "walkers": count(design.walker),
            "walks": count(design.walk),
            "seconds": model.seconds,
            "step_s": design.step_s,
        }
        if column not in kept:
            row["reason"] = "Other columns add up to it exactly, so it has no effect of its own."
            continue
        at = kept.index(column)
        row |= dict(zip(_FIGURES, _in_units(estimate, at, fit, own_lag=own), strict=True)) | {
            "freedom": estimate.freedom[at]
        }
        if crude:
            alone = Solution.best(solution.sums.alone(at)).estimate
            row |= dict(zip(_CRUDE, _in_units(alone, 0, fit, own_lag=own), strict=True))
    return rows


def _in_units(estimate: Estimate, column: int, fit: AdditiveFit, *, own_lag: bool) -> list[float]:
    ends = np.array([estimate.value, estimate.low, estimate.high])[:, column]
    if not own_lag:
        ends[2 if ends[0] > 0 else 1] += _HIDDEN_SHARE * ends[0]
    return [*(100 * np.expm1(ends.clip(max=100)) if fit.change_kind == "ratio" else ends), estimate.p[column]]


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
    others, steps_s = len(tested) - len(primary), sorted({int(each) for each in tested["step_s"]})
    if tested.empty:
        return "The walks were too short or too even for a model of adjusted effects."
    means = " or ".join(f"{step_s} s" for step_s in steps_s)
    orders = " or ".join(dict.fromkeys(str(memory_steps(step_s)) for step_s in steps_s))
    model = [
        f"For each target we fitted one linear mixed model to {means} means,",
        "by restricted maximum likelihood.",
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
        "Walks of one route shared a smooth random effect of place.",
        f"Errors were autoregressive of order {orders} (Burg 1975), with a variance for each walk.",
    ]
    tests = [
        "A factor that the distributed-lag fit detected took its own lag, with further terms for the "
        "curvature of its effect and for error in its timing."
        if "own" in lags
        else "",
        "An undetected factor took the lag of a detected one, other than speed and slope."
        if "borrowed" in lags
        else "",
        f"Where no effect of the street was detected, we assumed a lag of {USUAL_TIMING[1]} s."
        if "assumed" in lags
        else "",
        "Two-sided tests and 95% intervals used Satterthwaite's (1946) degrees of freedom.",
        f"Without a lag of its own, a factor's interval was stretched away from zero by {_HIDDEN_SHARE:.0%} "
        "of the estimate, which a wrong lag could hide."
        if lags - {"own"}
        else "",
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
    value, low, high = row[list(_CRUDE if crude else _FIGURES)[:3]]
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
