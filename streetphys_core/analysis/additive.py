"""The additive distributed-lag fit: which factors move a target, by what curve, and how soon.

Each factor passes through its dose-response curve and then through its lag, and the results add up. Greenery
and sound level may also act together. Each walk has its own level, and each walker feels each effect more or
less than the others do. The lags that `analyse` reports and the teacher of `train` are both this fit.

    fit = fit_additive(walks, ["greenery", "spl"], "rmssd")
    fit.change(inputs), fit.draws(8).change(inputs), fit.dose_response("spl")
"""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp, softmax

from streetphys_core.analysis.blocks import ENOUGH_ROUTES, count
from streetphys_core.analysis.curves import Curve
from streetphys_core.analysis.effects import AdditiveFit, Effect, Names
from streetphys_core.analysis.sizes import Sensitivities, joint_posterior
from streetphys_core.analysis.timeline import (
    LEAD_S,
    SHAPES,
    Change,
    Noise,
    Rest,
    Shapes,
    Spectrum,
    Timeline,
    Timing,
    additive,
    best_timing,
    kind_of_change,
    smoothed,
)
from streetphys_core.geo import Floats
from streetphys_core.walk import Mask

PAIR = ("greenery", "spl")

_MOST_PASSES = 4
# The fall in chi-squared of a probe that earns a proper try, and the handicaps of a curved probe and of a
# timing that is not the usual one.
_WORTH_A_TRY, _CURVED_PROBE, _OWN_TIMING = 4.0, 3.0, 7.0
# The log Bayes factors that earn a place for a factor, and for the pair once both have their own.
_ENOUGH_EVIDENCE = {1: 1.0, 2: 0.5}
# The belief that a term has the same timing as another of the target's.
_SHARED_TIMING = {1: 0.8, 2: 0.99}
USUAL_TIMING = (SHAPES.index((1, 27)), 28)
_PLACE_PROBES = 9
# A term counts as detected at so many standard errors, as leaving out blocks measures them.
# Where walks share a few routes, something unrecorded along them more easily passes for an effect.
_ENOUGH_ERRORS, _ENOUGH_ON_FEW_ROUTES = 1.5, 4.0
# The range of an undetected factor is centred on zero, so it must be wide to reach an effect that was missed.
# Its variance is up to so many times the effect's likely square, and half of that at this log Bayes factor.
_MOST_DOUBT, _HALF_DOUBT = 3.0, -0.5


def fit_additive(
    walks: Sequence[pd.DataFrame],
    factors: Sequence[str],
    target: str,
    *,
    change: Change | None = None,
    alive: Callable[[], None] = lambda: None,
) -> AdditiveFit:
    """Fit one target, in logs if it is positive unless `change` says otherwise. `alive` is called often."""
    return Fitting.of(Doses.of(Timeline.of(walks), factors), target, change, alive).result()


@dataclass(frozen=True, eq=False)
class Doses:
    """The factors along the timeline, which all targets share."""

    line: Timeline
    factors: Names
    values: dict[str, Floats]
    """Bridged. Only factors that vary are here."""
    known: dict[str, Mask]
    """Before and after a walk, as in its first and last second."""
    seen: dict[str, Floats]
    """Without gaps or padding."""

    @classmethod
    def of(cls, line: Timeline, factors: Sequence[str]) -> Self:
        columns = {name: line.column(name) for name in factors}
        seen = {name: column[np.isfinite(column)] for name, column in columns.items()}
        seen = {name: values for name, values in seen.items() if len(values) and np.ptp(values) > 0}
        bridged = {name: line.bridged(columns[name], values.mean()) for name, values in seen.items()}
        known = {
            name: line.bridged(line.laid_out(np.isfinite(columns[name][line.rows]))) > 0 for name in seen
        }
        return cls(line, tuple(factors), bridged, known, seen)

    @cached_property
    def curves(self) -> dict[Names, Curve]:
        curves: dict[Names, Curve] = {(name,): Curve.of_one(name, seen) for name, seen in self.seen.items()}
        if self.seen.keys() >= set(PAIR):
            curves[PAIR] = Curve.of_pair({name: self.seen[name] for name in PAIR})
        return curves

    def basis(self, names: Names) -> Floats:
        return self.curves[names].basis(self.values)

    def dose(self, names: Names, slopes: Floats) -> Floats:
        return slopes.astype(np.float32) @ self.basis(names)

    @cached_property
    def probes(self) -> dict[Names, Floats]:
        return {names: self.dose(names, curve.probes) for names, curve in self.curves.items()}


@dataclass(frozen=True, eq=False)
class Term:
    """A factor or the pair, as it stands in the search."""

    timing: Timing
    """The likeliest."""
    kernels: Floats
    """The mean over all timings, and then its corrections."""
    gain: Floats
    """(shapes, lags): the fall in chi-squared at each timing."""
    slopes: Floats
    evidence: float
    ramps: Floats
    """(slopes, seconds): the white response to each piece of the curve."""
    held: Floats
    """(kernels, seconds): the white response to the dose, and to each way in which its timing may be off."""


@dataclass(frozen=True, eq=False)
class Sizes:
    """The terms fitted together. Each has its slopes, then the sizes of its timing's corrections."""

    mean: Floats
    covariance: Floats
    parts: dict[Names, slice]
    columns: Floats
    """(sizes, seconds), white, and discounted for the walkers' own sensitivities; the last is the target."""
    discount: Callable[[Floats], Floats]
    gains: Floats
    """(terms, walks): how much more than the average each walk's walker feels each term."""


class Fitting:
    """The search for one target's terms. The noise and the terms are fitted in turn."""

    def __init__(self, doses: Doses, target: str, change: Change | None, alive: Callable[[], None]) -> None:
        self.doses, self.line, self.alive = doses, doses.line, alive
        self.candidates = [names for names in doses.curves if target not in names]
        values = self.line.column(target)
        self.change = change or kind_of_change(values)
        values = additive(values, self.change)
        values = np.where(self.line.varies(values), values, np.nan)
        within = (values - self.line.mean(values))[np.isfinite(values)]
        self.spread = float(within.std()) if len(within) else 1.0
        self.target = (values - np.nanmean(values)) / self.spread if len(within) else values
        self.terms: dict[Names, Term] = {}
        self._last_rest: dict[tuple[object, ...], Rest] = {}
        # Until the effects are fitted, they would themselves be taken for a likeness of places.
        self._fit_noise(np.zeros(len(self.line)), np.zeros(len(self.line)), probed=[])

    @classmethod
    def of(
        cls, doses: Doses, target: str, change: Change | None = None, alive: Callable[[], None] = lambda: None
    ) -> Self:
        self = cls(doses, target, change, alive)
        for _ in range(_MOST_PASSES):
            earlier = set(self.terms)
            self._choose()
            self._fit_together()
            if set(self.terms) == earlier:
                break
        return self

    def rest(self, without: Names = (), *, evened: bool = True) -> Rest:
        """What the other terms and the walks' common drift leave. Tests need sensitivities left in."""
        others = [term for names, term in self.terms.items() if names != without]
        # It is the same for every candidate that is not a term.
        key = (self.noise, evened, *others)
        if key not in self._last_rest:
            held = np.vstack([self.drift, *(term.held for term in others)])
            self._last_rest = {key: Rest.of(self.noise, self.evened if evened else self.white, held)}
        return self._last_rest[key]

    def _fit_noise(self, explained: Floats, personal: Floats, probed: Sequence[Names]) -> None:
        wanted = np.isfinite(self.target)
        for names, term in self.terms.items():
            # Where a cause was not recorded, whatever correlates with it would stand in for it.
            shared = wanted & np.roll(self.doses.known[names[0]], term.timing[1])
            wanted = shared if shared.sum() >= wanted.sum() / 4 else wanted
        noise = Noise.of(self.line, self.target - explained - personal, wanted)
        if single := [self.doses.probes[names] for names in probed if names != PAIR]:
            probes = np.array(list(chain(*zip(*single, strict=True)))[:_PLACE_PROBES])
            noise = noise.allowing_for_places(noise.response(probes, self._usual_kernel(self.terms)))
        self.noise = noise
        self.evened = noise.weighted(noise.residual + noise.filtered(explained))
        self.white = self.evened + noise.weighted(noise.filtered(personal))
        # Two things that merely drift over a walk would otherwise match at some lag.
        self.drift = noise.weighted(noise.filtered(self.line.laid_out(self.line.blocks.second, 0) / 100))

    def _usual_kernel(self, among: Iterable[Names]) -> Floats:
        """That of the surest of these terms."""
        surest = max((self.terms[names] for names in among), key=lambda term: term.evidence, default=None)
        shape, lag_s = USUAL_TIMING
        shapes = self.line.shapes
        return surest.kernels[0] if surest else shapes.kernel((shape, min(lag_s, shapes.lags - 1)))

    def _choose(self) -> None:
        """Refit the terms, then try the most promising candidate, for as long as one is worth a try."""
        for names in list(self.terms):
            self._refit(names, self.terms[names].slopes)
        untried = {names: self._probe(names) for names in self.candidates if names not in {PAIR, *self.terms}}
        gains = self._promise(untried)
        while untried:
            names = max(untried, key=lambda names: gains[names].max())
            if gains[names].max() < _WORTH_A_TRY:
                break
            self._refit(names, self.doses.curves[names].probes[gains[names].argmax()])
            del untried[names]
            if names in self.terms:
                gains = self._promise(untried)
        if not _has_both(self.terms):
            self.terms.pop(PAIR, None)
        elif PAIR not in self.terms:
            self._refit(PAIR, self.doses.curves[PAIR].probes[0])

    def _probe(self, names: Names) -> tuple[Spectrum, Floats]:
        """The white probes' spectra, and each shape's energy as if the walks had no ends and no gaps."""
        white = self.noise.response(self.doses.probes[names], np.eye(LEAD_S + 1)[-1])
        spectra = self.line.spectra(white)
        return spectra, self.line.shapes.energies(self.line.products(self.line.parts(white), spectra))

    def _promise(self, probes: dict[Names, tuple[Spectrum, Floats]]) -> dict[Names, Floats]:
        """Each probe's fall in chi-squared: exactly at the usual timing, or roughly at the best one."""
        rest, kernel, shapes = self.rest(), self._usual_kernel(self.terms), self.line.shapes
        left, gains = self.line.parts(rest.left), {}
        for names, (spectra, energy) in probes.items():
            products = shapes.combine(self.line.products(left, spectra))
            best = ((products**2).max(axis=2) / energy.clip(1e-6)).max(axis=1)
            gram, moments = rest.equations(self.noise.response(self.doses.probes[names], kernel))
            usual = moments**2 / gram.diagonal().clip(1e-6)
            gains[names] = np.maximum(usual, best - _OWN_TIMING) - _CURVED_PROBE * (np.arange(len(best)) > 0)
        return gains

    def _refit(self, names: Names, slopes: Floats) -> None:
        """Find the timing for this curve, then the curve for that timing. Keep it if it earns its place."""
        self.alive()
        rest, shapes = self.rest(without=names), self.line.shapes
        basis = self.doses.basis(names)
        gain = rest.profile(slopes.astype(np.float32) @ basis).gain
        others = [term.gain for key, term in self.terms.items() if key not in (names, PAIR)]
        score = gain / 2 + _timing_beliefs(shapes, others, _SHARED_TIMING[len(names)])
        timing = best_timing(score)
        if not gain[timing]:
            self.terms.pop(names, None)
            return
        kernels = _with_corrections(shapes.blend(softmax(score)), timing)
        ramps = self.noise.response(basis, kernels[0])
        gram, moments = rest.equations(ramps)
        curve = self.doses.curves[names].posterior(gram, moments)
        # The kernel was picked to fit. So its gain is exchanged for the mean over all timings.
        picked = float(slopes @ moments) ** 2 / max(float(slopes @ gram @ slopes), 1e-12)
        evidence = curve.evidence + float(logsumexp(score)) - picked / 2
        if evidence > _ENOUGH_EVIDENCE[len(names)]:
            held = self.noise.response(curve.mean.astype(np.float32) @ basis, kernels)
            self.terms[names] = Term(timing, kernels, gain, curve.mean, evidence, ramps, held)
        else:
            self.terms.pop(names, None)

    def _fit_together(self) -> None:
        """Fit all terms at once, then the noise to what they leave."""
        self.alive()
        sizes = self._sizes()
        explained, personal = np.zeros((2, len(self.line)))
        fitted = {}
        for names, gains in zip(self.terms, sizes.gains, strict=True):
            effect = self._effect(names, sizes)
            dose = self.doses.dose(names, effect.slopes)
            fitted[names] = effect.slopes, dose
            response = self.line.followed(dose, effect.kernel)
            explained += response
            level = self.line.mean(np.where(np.isfinite(self.target), response, np.nan))
            personal += (response - level) * self.line.each_second(gains)
        self._fit_noise(explained, personal, probed=self.candidates)
        for names, (slopes, dose) in fitted.items():
            held = self.noise.response(dose, self.terms[names].kernels)
            self.terms[names] = replace(self.terms[names], slopes=slopes, held=held)

    def _sizes(self) -> Sizes:
        rows, walker = np.flatnonzero(self.noise.weight), self.line.each_second(self.line.walker)
        rows = rows[np.argsort(walker[rows], kind="stable")]
        responses = np.reshape(
            [term.held[0, rows] for term in self.terms.values()], (len(self.terms), len(rows))
        )
        sensitivities = Sensitivities(responses, self.white[rows], walker[rows])
        blocks = [np.vstack([term.ramps, term.held[1:]]) for term in self.terms.values()]
        stops = np.cumsum([len(block) for block in blocks])
        parts = {
            names: slice(stop - len(block), stop)
            for names, block, stop in zip(self.terms, blocks, stops, strict=True)
        }
        raw = np.vstack([*blocks, self.drift, self.white]).take(rows, axis=1)
        columns = sensitivities.discounted(raw)
        products = columns @ columns.T
        curves = [self.doses.curves[names] for names in self.terms]
        mean, covariance = joint_posterior(
            products[:-1, :-1], products[:-1, -1], curves, list(parts.values())
        )
        gains = sensitivities.gains(raw[-1] - mean @ raw[:-1], self.line.walker)
        return Sizes(
            mean,
            covariance,
            parts,
            columns,
            lambda white: sensitivities.discounted(white.take(rows, axis=1)),
            gains,
        )

    def _effect(self, names: Names, sizes: Sizes) -> Effect:
        part = sizes.parts[names]
        kernel, *corrections = self.terms[names].kernels
        slopes, amounts = np.split(sizes.mean[part], [-len(corrections)])
        kernel, covariance = kernel + amounts @ corrections, sizes.covariance[part, part]
        return Effect(self.doses.curves[names], slopes, kernel, np.array(corrections), covariance, found=True)

    def _tested(self, names: Names, effect: Effect) -> Effect:
        """Leave out places and walkers in turn. If that gives the size a wider error, it stands."""
        rest, term, cells = self.rest(names, evened=False), self.terms[names], self.line.cells
        response = rest.apart(term.held[0])

        def size_and_error(left: Floats) -> tuple[float, float]:
            size = cells.ratio(cells.sums(response * left), cells.sums(response**2))
            return float(size.value[0]), float(np.nan_to_num(size.error[0]))

        size, error = size_and_error(rest.left)
        along = term.ramps @ response / (response @ response)
        covariance, own = effect.covariance.copy(), slice(len(along))
        further = max(error**2 - float(along @ covariance[own, own] @ along), 0)
        covariance[own, own] += further * np.outer(effect.slopes, effect.slopes)
        found = size > _ENOUGH_ERRORS * error
        if found and count(cells.blocks.route) < min(ENOUGH_ROUTES, len(self.line.walks)):
            # This asks whether places agree, so it does not count that walkers differ.
            size, error = size_and_error(self.rest(names).left)
            found = size > _ENOUGH_ON_FEW_ROUTES * error
        return replace(effect, covariance=covariance, found=found or names == PAIR)

    def result(self) -> AdditiveFit:
        """The terms, and the doubt about every candidate that is not detected."""
        for names, term in self.terms.items():
            ramps = self.noise.response(self.doses.basis(names), term.kernels[0])
            self.terms[names] = replace(term, ramps=ramps)
        sizes = self._sizes()
        effects = {names: self._tested(names, self._effect(names, sizes)) for names in self.terms}
        found = [names for names, effect in effects.items() if effect.found]
        if PAIR in effects and not _has_both(found):
            effects[PAIR] = replace(effects[PAIR], found=False)
            found.remove(PAIR)
        joint, kernel = sizes.covariance.copy(), self._usual_kernel(found)
        for names, part in sizes.parts.items():
            missed = sizes.mean[part] * (names not in found)
            joint[part, part] = effects[names].covariance + np.outer(missed, missed)
        doubts, offsets = [], []
        for names in (names for names in self.candidates if names not in self.terms):
            self.alive()
            curve = self.doses.curves[names]
            ramps = sizes.discount(self.noise.response(self.doses.basis(names), kernel))
            cross = ramps @ sizes.columns.T
            # Were this factor to act, the terms that correlate with it would give way by so much.
            offsets.append(-cross[:, :-1] @ sizes.covariance)
            gram = ramps @ ramps.T + offsets[-1] @ cross[:, :-1].T
            guess = curve.posterior(gram, cross[:, -1] - cross[:, :-1] @ sizes.mean)
            own = guess.covariance
            doubt = _MOST_DOUBT * expit(guess.evidence - _HALF_DOUBT)
            doubts.append(doubt * (own + np.outer(guess.mean, guess.mean)))
            effects[names] = Effect(curve, guess.mean, kernel, np.zeros((0, len(kernel))), own, found=False)
        covariance = block_diag(joint, *doubts)
        mixing = np.eye(len(covariance))
        mixing[len(joint) :, : len(joint)] = np.vstack([np.zeros((0, len(joint))), *offsets])
        # The last of the joint sizes is the drift, which no street brings about.
        mixing = np.delete(mixing, len(joint) - 1, axis=1)
        covariance = mixing.T @ covariance @ mixing
        return AdditiveFit(self.doses.factors, self.change, self.spread, effects, covariance)


def _has_both(terms: Container[Names]) -> bool:
    return all((name,) in terms for name in PAIR)


def _with_corrections(kernel: Floats, timing: Timing) -> Floats:
    """The kernel, then corrections that make it later, slower, or longer in the tail.

    The corrections add up to zero, and each is as large as is to be expected.
    """
    window_s, rise_s = SHAPES[timing[0]]
    width_s = rise_s + window_s / 3 + 2
    corrections = []
    for seconds, size in ((1, 1 + width_s / 8), (width_s, 0.4), (2 * width_s + 20, 0.2)):
        slower = smoothed(kernel, seconds)
        corrections.append(size * (slower / slower.sum() - kernel))
    return np.array([kernel, *corrections])


def _timing_beliefs(shapes: Shapes, others: Sequence[Floats], shared: float) -> Floats:
    """(shapes, lags) of log probabilities. Short lags are likelier, as are those that `others` gain by."""
    beliefs = softmax(-20.0 * shapes.early - np.arange(shapes.lags) / 60)
    theirs = [softmax(np.log(beliefs) + gain / 2) for gain in others] or [beliefs]
    return np.asarray(np.log((1 - shared) * beliefs + shared * np.mean(theirs, axis=0)))
