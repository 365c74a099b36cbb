"""How long each target takes to follow each factor, by what curve, and how sure that is.

The effects are those of the additive fit. This adds the tables: each lag with its interval, a p-value that
allows for the search, and the curves in the target's own terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.fft import irfft
from scipy.special import chdtr, stdtr

from streetphys_core.analysis.additive import Doses, Fitting
from streetphys_core.analysis.blocks import Walks, sums_by
from streetphys_core.analysis.effects import AdditiveFit
from streetphys_core.analysis.timeline import (
    LONGEST_LAG_S,
    Profile,
    Rest,
    Timeline,
    Timing,
    best_timing,
    spectrum,
)
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.quantities import EFFORT, quantity

FOUND = "lag found"
NO_LAG = "no detectable lag"
TOO_LATE = "peak at the longest lag tried"
TOO_LITTLE = "too little data"
LEVEL = 0.05
LONGEST_ALLOWED_S = 600

# In units of chi-squared: what a build-up must explain beyond a pure delay.
_WORTH_A_BUILD_UP = 3
# A curve that was fitted to the target counts as the best of so many unrelated ones.
_CURVES_TRIED = 3
_DRAWS = 200
_SETTLING_S = 60
Columns = dict[str, Any]
_BAND = ["change", "low", "high"]
_COLUMNS = {
    "curves": ["lag_s", "r", "low", "high"],
    "peaks": ["lag_s", "low_s", "high_s", "r", "p", "verdict"],
    "dose_response": ["dose", "reference", *_BAND, "unit", "detected"],
    "build_up": ["from_dose", "to_dose", "second", *_BAND, "unit"],
}


@dataclass(frozen=True, eq=False)
class Lags:
    """Every table begins with `factor` and `target`, and ends with `source`. All intervals are of 95%."""

    curves: pd.DataFrame
    """lag_s, r, low, high: the whitened partial correlation."""
    peaks: pd.DataFrame
    """lag_s, low_s, high_s, r, p, verdict. The times are NaN unless a lag is found.

    `p` allows for the search over lags, shapes and curves, but not for the number of pairs.
    """
    dose_response: pd.DataFrame
    """dose, reference, change, low, high, unit, detected: the settled change from the factor's mean."""
    build_up: pd.DataFrame
    """from_dose, to_dose, second, change, low, high, unit: the change after a step, for detected effects."""
    fits: dict[str, AdditiveFit]
    """By target."""


def find_lags(
    walks: Sequence[pd.DataFrame],
    factors: Sequence[str],
    targets: Sequence[str],
    *,
    longest_s: int = LONGEST_LAG_S,
) -> Lags:
    """The lag and the curves of each factor and target, with the target's other causes held fixed.

    Speed and slope count among those where all the walks have them, since people hurry along loud streets.
    """
    if not 1 <= longest_s <= LONGEST_ALLOWED_S:
        raise InputError(f"The longest lag is {longest_s} s. Give one from 1 to {LONGEST_ALLOWED_S} s.")
    walks = Walks.of(walks)
    doses = doses_with_effort(Timeline.of(walks, longest_s), factors, targets)
    fits, found = {}, {}
    for target in targets:
        fitting = Fitting.of(doses, target)
        fits[target] = fitting.result()
        for factor in factors:
            found[factor, target] = _tables(fitting, fits[target], factor, target)
    pairs = walks.with_source(pd.DataFrame(list(product(factors, targets)), columns=["factor", "target"]))
    tables = {}
    for name, columns in _COLUMNS.items():
        parts = [
            {"factor": factor, "target": target, "source": source} | found[factor, target][name]
            for factor, target, source in pairs.to_numpy().tolist()
            if name in found[factor, target]
        ]
        tables[name] = _table(parts, ["factor", "target", *columns, "source"])
    return Lags(**tables, fits=fits)


def _table(parts: Sequence[Columns], names: Sequence[str]) -> pd.DataFrame:
    """The parts one below the other. A single value fills its column, and a missing column is NaN."""
    filled = [
        np.broadcast_arrays(*(np.atleast_1d(part.get(name, np.nan)) for name in names)) for part in parts
    ]
    return pd.DataFrame(
        dict(zip(names, map(np.concatenate, zip(*filled, strict=True)), strict=False)), columns=names
    )


def doses_with_effort(line: Timeline, factors: Sequence[str], targets: Sequence[str]) -> Doses:
    """The factors, and speed and slope where every walk has them, lest they lend a factor their lag."""
    effort = [
        name
        for name in EFFORT
        if name not in (*factors, *targets) and line.sums(np.isfinite(line.column(name))).all()
    ]
    return Doses.of(line, [*factors, *effort])


def _tables(fitting: Fitting, fit: AdditiveFit, factor: str, target: str) -> dict[str, Columns]:
    """One pair's columns in each of the tables that it has rows in."""
    doses, line = fitting.doses, fitting.line
    if (factor,) not in fitting.candidates:
        return {"peaks": {"verdict": TOO_LITTLE}}
    seen = doses.known[factor] & line.varies(doses.values[factor]) & (fitting.noise.weight > 0)
    if seen.sum() <= 2 * line.shapes.lags:
        return {"peaks": {"verdict": TOO_LITTLE}}
    dose = doses.probes[factor,][0]
    if term := fitting.terms.get((factor,)):
        # A rising curve, so that r has the sign of the effect.
        fitted = doses.dose((factor,), term.slopes)
        dose = fitted * np.copysign(1, np.cov(fitted[seen], dose[seen])[0, 1])
    detected, rest = factor in fit.found, fitting.rest((factor,), evened=False)
    curve, peak = _judge(rest, dose, term.timing if term else None, detected=detected)
    tables: dict[str, Columns] = {
        "peaks": peak,
        "dose_response": _in_units(fit.dose_response(factor), fit, target) | {"detected": detected},
    }
    if curve:
        tables["curves"] = curve
    if detected:
        tables["build_up"] = _in_units(fit.build_up(factor, line.shapes.lags + _SETTLING_S), fit, target)
    return tables


def _in_units(table: pd.DataFrame, fit: AdditiveFit, target: str) -> Columns:
    columns: Columns = {name: table[name].to_numpy() for name in table.columns}
    if fit.change_kind == "ratio":
        return columns | {name: 100 * np.expm1(columns[name]) for name in _BAND} | {"unit": "%"}
    return columns | {"unit": quantity(target).unit}


def _judge(rest: Rest, dose: Floats, fitted: Timing | None, *, detected: bool) -> tuple[Columns, Columns]:
    """The curve of r and its peak, for a straight dose or one that was `fitted` at a timing.

    Only an effect that the fit has `detected` can get a lag.
    """
    noise, line, cells = rest.noise, rest.noise.line, rest.noise.line.cells
    profile = rest.profile(dose)
    shape, lag_s = fitted or best_timing(_favoured(profile, profile.products))
    if not np.isfinite(profile.energy[shape, lag_s]):
        return {}, {"verdict": NO_LAG}
    response = rest.apart(noise.response(dose, line.shapes.kernel((shape, lag_s))))
    residual = rest.left - response * (response @ rest.left) / (response @ response)
    shares = cells.sums(response**2) / (response @ response)
    # What each cell's noise adds to the product of every candidate.
    filtered = noise.filtered(dose)
    filtered -= line.mean(np.where(noise.weight > 0, filtered, np.nan))
    by_delay = line.products_within(residual * noise.weight, filtered, cells.spans)
    by_cause = cells.sums(rest.held * residual)
    by_delay, by_cause = (sums - np.outer(shares, sums.sum(axis=0)) for sums in (by_delay, by_cause))
    errors = by_delay @ line.shapes.kernels(shape) - by_cause @ profile.overlap[:, shape]

    tested = cells.ratio(errors + np.outer(shares, profile.products[shape]), shares)
    scale = np.sqrt(profile.energy[shape] * (rest.left @ rest.left))
    r, low, high = (np.clip(sums / scale, -1, 1) for sums in (tested.value, tested.low, tested.high))
    curve: Columns = {"lag_s": np.arange(len(r)), "r": r, "low": low, "high": high}
    if np.isnan(tested.error[lag_s]):
        return curve, {"r": r[lag_s], "verdict": TOO_LITTLE}

    rng = np.random.default_rng(0)
    t, freedom = abs(tested.value[lag_s]) / max(tested.error[lag_s], 1e-12), float(tested.freedom[lag_s])
    largest = _largest_by_chance(line, filtered * noise.weight, _CURVES_TRIED if fitted else 1, rng)
    p = float(max(chdtr(freedom, freedom * largest / t**2).mean(), 2 * stdtr(freedom, -t)))
    peak: Columns = {"r": r[lag_s], "p": p}
    if not detected:
        return curve, peak | {"verdict": NO_LAG}
    if p >= LEVEL or lag_s == line.shapes.lags - 1:
        return curve, peak | {"verdict": TOO_LITTLE if p >= LEVEL else TOO_LATE}
    redrawn = []
    for clusters in cells.blocks.clusterings:
        held = np.tensordot(sums_by(clusters, by_cause), profile.overlap, 1)
        errors = line.shapes.combine(sums_by(clusters, by_delay)) - held
        redrawn.append(_redrawn_lags(profile, errors, freedom, rng))
    ends = np.quantile(redrawn, [0.025, 0.975], axis=1)
    central_s = float(_central_lag_s(profile, profile.products))
    low_s, high_s = min(np.floor(ends.min()), central_s), max(np.ceil(ends.max()), central_s)
    return curve, peak | {"lag_s": central_s, "low_s": low_s, "high_s": high_s, "verdict": FOUND}


def _largest_by_chance(line: Timeline, white: Floats, curves_tried: int, rng: np.random.Generator) -> Floats:
    """Draws of the chi-squared that noise gives at the best of all shapes, lags and curves.

    A slow dose offers noise few distinct lags to choose from, and a quick one many, so the noise has the
    spectrum of the `white` dose.
    """
    size = 2 ** int(np.ceil(np.log2(line.shapes.delays)))
    power = (abs(spectrum(np.pad(white, (0, -len(white) % size)).reshape(-1, size))) ** 2).mean(axis=0)
    shaped = spectrum(line.shapes.weights, size) * np.sqrt(power)
    shaped /= np.linalg.norm(shaped, axis=1, keepdims=True) / np.sqrt(size / 2)
    # One series of noise is long enough for several searches.
    searches = size // line.shapes.lags
    noise = irfft(spectrum(rng.normal(size=(curves_tried * (_DRAWS // searches + 1), 1, size))) * shaped)
    squares = (noise**2).max(axis=1)[:, : searches * line.shapes.lags]
    return np.asarray(squares.reshape(curves_tried, -1, line.shapes.lags).max(axis=(0, 2)), dtype=float)


def _redrawn_lags(profile: Profile, errors: Floats, freedom: float, rng: np.random.Generator) -> Floats:
    """The peak again and again, with each cluster's errors added at a random, t-distributed weight."""
    weights = rng.normal(size=(_DRAWS, len(errors))) * np.sqrt(freedom / rng.chisquare(freedom, (_DRAWS, 1)))
    weights *= np.sqrt((freedom + 1) / freedom)
    products = np.tensordot(weights.astype(np.float32), errors.astype(np.float32), 1)
    products += profile.products.astype(np.float32)
    return _central_lag_s(profile, cast(Floats, products))


def _central_lag_s(profile: Profile, products: Floats) -> Floats:
    """The likelihood's median lag, for each set of `products`. It is steadier than the best shape's."""
    gain = _favoured(profile, products)
    gain -= gain.max(axis=(-2, -1), keepdims=True)
    gain = gain.astype(np.float32, copy=False).clip(-100)
    below = np.exp(gain / 2, out=gain).sum(axis=-2).cumsum(axis=-1)
    return np.asarray((below < below[..., -1:] / 2).sum(axis=-1), dtype=float)


def _favoured(profile: Profile, products: Floats) -> Floats:
    gain = products**2 / profile.energy.astype(products.dtype)
    gain[..., 0, :] += _WORTH_A_BUILD_UP
    return np.asarray(gain)
