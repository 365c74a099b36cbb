"""What a walk is judged on: one table of outcomes, and a change in any of them.

An outcome is a model's target, how pleasant the street sounds, or a figure of the street itself. All but the
targets are worked out here from plain rows of inputs, with no network.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.places.accuracy import band
from streetphys_core.places.pleasantness import SOURCES, pleasantness, pleasantness_draws
from streetphys_core.quantities import TARGETS, quantity, to_decibels, to_energy
from streetphys_core.walk import Mask, Source, source_of

FROM_MAP = "estimated from the map"
RATINGS = "people's ratings"
STUDIES = "simulated from published studies"
RECORDINGS = "your recordings"
SIMULATION = "simulated walks"

TOO_SMALL_PERCENT = 1.0
"""About a fifteenth of what published trials find between a main road and a park."""
_SPAN_IN_LEASTS = 5
_SDS_IN_A_LEVEL = 2
"""RMSSD differs between people by about half its level, so this many standard deviations stand for 100%."""
_NOISE = 1e-9
_SOURCE_WORDS = {Source.ESTIMATED: FROM_MAP, Source.MEASURED: RECORDINGS}

Range = tuple[float, float]
_UNKNOWN = (np.nan, np.nan)


@dataclass(frozen=True)
class Outcome:
    """One thing to judge a walk on. It has a value at each row, and one figure for any set of rows."""

    name: str
    column: str
    """The quantity of its values along the walk. The metres above 55 dB are counted on `spl`."""
    inputs: tuple[str, ...]
    least: float
    """A smaller change is too small to matter. It is in percent if `in_percent`, and otherwise in `unit`."""
    limit: float = np.nan
    """A row on the worse side of this value is at risk. A target's limit follows the risk rule instead."""
    total: Literal["mean", "metres", "minutes", "share"] = "mean"
    """The figure is the mean, or else how much of the way lies past `limit`."""
    rests_on: str = ""
    """Empty for a figure of the street, which rests on whatever its inputs do."""
    law: Callable[[pd.DataFrame], Floats] | None = None
    draws: Callable[[pd.DataFrame], Floats] | None = None
    """The law's values under each draw from its uncertainty."""
    is_target: bool = False
    in_percent: bool = False
    """Whether a change is stated in percent. That needs a true zero, which a centred target lacks."""
    whole: float = np.inf
    """For a count of metres or minutes, all that there are. No figure is rounded to more, or away from it."""

    @property
    def better(self) -> int:
        return quantity(self.name).better

    @property
    def unit(self) -> str:
        """As a table states it."""
        meaning = quantity(self.name)
        if self.law is pleasantness:
            return "ISO scale, -1 to 1"
        if meaning.is_share:
            return "share, 0 to 1"
        return meaning.unit or ("ratio" if self.name in TARGETS else "as recorded")

    @property
    def error_points(self) -> int:
        """At how many errors of an input to try it. A count can change most anywhere between the ends."""
        return 2 if self.total == "mean" else 24

    def bounds(self, column: str) -> Range:
        """The lowest and highest that its figure, or its `column`, can be."""
        return (-1, 1) if self.law is pleasantness else (quantity(column).low, quantity(column).high)

    def along(self, rows: pd.DataFrame) -> Floats:
        """The value at each row of inputs, NaN where one is missing. A target needs `predict` instead."""
        if self.law is not None:
            return self.law(rows)
        return np.asarray(rows.reindex(columns=[self.column]).to_numpy(float, na_value=np.nan)[:, 0])

    def members(self, rows: pd.DataFrame) -> Floats:
        """`along` under each draw from the law's uncertainty: (draws, rows)."""
        return self.along(rows)[None] if self.draws is None else self.draws(rows)

    def scores(self, values: Floats) -> Floats:
        """What each row adds to the figure: its value, its sound energy, or 1 if it is past the limit."""
        if self.total != "mean":
            return np.asarray(self.excess(values, self.limit) > 0, dtype=float)
        return to_energy(values) if quantity(self.column).by_energy else values

    def figure(self, values: Floats, metres: Floats) -> Floats:
        """The one figure for gapless values along the last axis. A row is a second, and covers `metres`."""
        scores = self.scores(values)
        if self.total == "minutes":
            return np.asarray(scores.sum(axis=-1) / 60)
        if self.total == "metres":
            return np.asarray(scores @ metres)
        if self.total == "share" and metres.sum() > 0:
            return np.asarray(np.minimum(scores @ metres / metres.sum(), 1))
        mean = np.asarray(scores.mean(axis=-1))
        return to_decibels(mean) if quantity(self.name).by_energy else mean

    def over(self, metres: Floats) -> "Outcome":
        """For the rows that cover these metres."""
        wholes = {"metres": float(metres.sum()), "minutes": len(metres) / 60}
        return replace(self, whole=wholes.get(self.total, np.inf))

    def excess(self, values: Floats, limit: float) -> Floats:
        """How far each value lies on the worse side of a limit; NaN if neither side is known to be worse."""
        return (quantity(self.column).better or np.nan) * (limit - values)

    def size(self, before: Floats, after: Floats) -> Floats:
        """A change as it is stated: in percent, or in the outcome's unit."""
        return 100 * (after - before) / before if self.in_percent else after - before

    def percent_of(self, level: float) -> float:
        """What counts as 1% of a target at this level. A centred one goes by its spread instead."""
        return abs(level) / 100 if self.in_percent else self.least / TOO_SMALL_PERCENT

    def span(self, level: float) -> float:
        """The least that a colour scale runs either side of its middle, so that a trifle stays pale."""
        least = self.least if self.total == "mean" else STREET_OUTCOMES[self.column].least
        return _SPAN_IN_LEASTS * (least * self.percent_of(level) if self.in_percent else least)

    def basis(self, walk: pd.DataFrame, rows: Mask | None = None) -> str:
        """What its figure for these rows rests on, as one short label."""
        if self.column == "shade" and not self.is_target:
            return FROM_MAP
        found = source_of([walk if rows is None or not rows.any() else walk[rows]], self.inputs)
        if self.rests_on and found == Source.ASSUMED:
            return f"{self.rests_on}, on assumed inputs"
        return self.rests_on or " and ".join(
            _SOURCE_WORDS.get(source, source.value) for source in Source if source in found
        )

    def text(self, value: float, error: float = np.nan) -> str:
        """A figure with its unit, and with the digits that an error of this size leaves."""
        return self._written([value], error, change=False)

    def change_text(self, size: float, error: float = np.nan) -> str:
        return self._written([size], error, change=True)

    def range_text(self, low: float, high: float, *, change: bool = False, error: float = 0) -> str:
        """Empty where both ends read the same. A larger `error` than its own leaves it fewer digits."""
        return self._written([low, high], max((high - low) / 2, error), change=change) if high > low else ""

    def _written(self, numbers: list[float], error: float, *, change: bool) -> str:
        if not all(map(math.isfinite, numbers)):
            return "–"
        meaning = quantity(self.name)
        if change and self.in_percent:
            times, unit, finest = 1, "%", 1
        elif meaning.is_share:
            times, unit, finest = 100, " points" if change else "%", 0
        else:
            level = self.least * 100 if change else max(map(abs, numbers))
            three_figures = int(np.clip(2 - np.floor(np.log10(level or 1)), 0, 4))
            times, unit = 1, f" {meaning.unit}".rstrip()
            finest = three_figures if meaning.digits is None else meaning.digits
        if change and meaning.by_energy and (error > 0 or round(numbers[0], 1) % 1):
            finest = 1  # A change in level is known better than the level.
        # The last digit is worth between a thirtieth and a third of the error.
        allowed = max(-math.floor(math.log10(times * error / 3)), -1) if error > 0 else finest
        texts = []
        for number in (times * one for one in numbers):
            digits = min(allowed, finest)
            if max(abs(number), abs(round(number, digits))) > self.whole - _NOISE:
                digits = finest
            rounded = round(number, digits)
            texts.append(f"{rounded:{'+' if change and rounded else ''}z,.{max(digits, 0)}f}")
        return "" if texts[1:] == texts[:1] else " to ".join(texts).replace("-", "−") + unit


def _past(name: str, column: str, limit: float, total: Literal["metres", "minutes", "share"]) -> Outcome:
    return Outcome(
        name, column, (column,), {"metres": 10, "minutes": 0.1, "share": 0.02}[total], limit, total
    )


STREET_OUTCOMES = {
    one.name: one
    for one in (
        Outcome(
            "pleasantness",
            "pleasantness",
            SOURCES,
            least=0.02,
            limit=0,
            rests_on=RATINGS,
            law=pleasantness,
            draws=pleasantness_draws,
        ),
        Outcome("spl", "spl", ("spl",), least=1, limit=65),
        _past("metres_above_55", "spl", 55, "metres"),
        _past("minutes_above_55", "spl", 55, "minutes"),
        _past("metres_above_65", "spl", 65, "metres"),
        _past("minutes_above_65", "spl", 65, "minutes"),
        Outcome("greenery", "greenery", ("greenery",), least=0.02, limit=0.1),
        _past("bare_share", "greenery", 0.1, "share"),
        Outcome("shade", "shade", ("shade",), least=0.05, limit=0.5),
    )
}
"""The outcomes that need no model of the body."""


def outcomes(card: ModelCard) -> dict[str, Outcome]:
    """Every outcome: the model's targets first. A target keeps its name where the street has the same."""
    targets = {name: _target(name, card) for name in card.targets}
    return targets | {name: one for name, one in STREET_OUTCOMES.items() if name not in targets}


def outcome(name: str, card: ModelCard) -> Outcome:
    known = outcomes(card)
    if name not in known:
        raise InputError(f"The model does not predict {name}. Choose from {', '.join(known)}.")
    return known[name]


def _target(name: str, card: ModelCard) -> Outcome:
    target, least = card.targets[name], TOO_SMALL_PERCENT
    if target.change != "ratio":
        scores = target.held_out.constant
        sd = scores.mae / scores.mae_normalised if scores.mae_normalised else 1.0
        least *= _SDS_IN_A_LEVEL * sd / 100
    rests_on = STUDIES if card.teacher == "law" else SIMULATION if card.simulated else RECORDINGS
    return Outcome(
        name, name, target.used, least, rests_on=rests_on, is_target=True, in_percent=target.change == "ratio"
    )


@dataclass(frozen=True)
class Change:
    """An outcome's figure for some rows, before and after. Each range is a 90% interval."""

    outcome: Outcome
    before: float = np.nan
    after: float = np.nan
    low: float = np.nan
    high: float = np.nan
    """With `low`, the range of `change`."""
    low_percent: float = np.nan
    high_percent: float = np.nan
    before_range: Range = _UNKNOWN
    after_range: Range = _UNKNOWN
    basis: str = ""

    @classmethod
    def between(cls, outcome: Outcome, before: Floats, after: Floats, basis: str) -> "Change":
        """From the figure under each case of the inputs' errors and each member: (cases, members).

        Both sides share their cases and members, so that an error which they have in common cancels.
        """

        def ends(cases: Floats) -> Range:
            low, high = band(cases[0], cases[1:], outcome.error_points).tolist()
            return (low, high) if high - low > _NOISE else (float(cases[0].mean()),) * 2

        was, now = (
            tuple(np.clip(ends(one), *outcome.bounds(outcome.name)).tolist()) for one in (before, after)
        )
        percents = ends(outcome.size(before, after)) if outcome.in_percent else _UNKNOWN
        means = float(before[0].mean()), float(after[0].mean())
        return cls(outcome, *means, *ends(after - before), *percents, was, now, basis)

    @property
    def target(self) -> str:
        return self.outcome.name

    @property
    def change(self) -> float:
        """After minus before, in the outcome's unit."""
        return self.low if self.low == self.high else self.after - self.before

    @property
    def percent(self) -> float:
        """NaN for an outcome that changes in its own unit."""
        return 100 * self.change / self.before if self.outcome.in_percent else np.nan

    @property
    def size(self) -> float:
        """The change as it is stated: `percent` where there is one."""
        return self.percent if self.outcome.in_percent else self.change

    @property
    def benefit(self) -> float:
        """`size`, positive if better; NaN where neither direction is known to be."""
        return self.size * (self.outcome.better or np.nan)

    @property
    def unclear(self) -> bool:
        """Whether its range spans zero."""
        low, high = self._size_range
        return bool(low < -_NOISE and high > _NOISE)

    @property
    def verdict(self) -> int:
        """+1 for better, -1 for worse, 0 where the change is too small, unclear or has no good direction."""
        return int(np.sign(self.size)) * self.outcome.better if self._matters and not self.unclear else 0

    @property
    def words(self) -> str:
        if np.isnan(self.size):
            return "not known"
        if self.unclear:
            return "unclear"
        meaning, (least, most) = quantity(self.target), sorted(self._size_range, key=abs)
        # A count past a limit has a sure direction, but does not move if the street is far from that limit.
        if abs(least) < _NOISE and abs(most) >= self.outcome.least:
            hedge = "probably" if self._matters else "perhaps"
            return f"{hedge} {meaning.when_higher if most > 0 else meaning.when_lower}"
        if not self._matters:
            return "no change" if abs(self.size) < _NOISE else "too small to matter"
        return meaning.when_higher if self.size > 0 else meaning.when_lower

    @property
    def text(self) -> str:
        return self.outcome.change_text(self.size, _half(self._size_range))

    @property
    def range_text(self) -> str:
        return self.outcome.range_text(*self._size_range, change=True)

    @property
    def before_text(self) -> str:
        return self.outcome.text(self.before, self._level_error)

    @property
    def after_text(self) -> str:
        return self.outcome.text(self.after, self._level_error)

    @property
    def before_range_text(self) -> str:
        return self.outcome.range_text(*self.before_range, error=self._level_error)

    @property
    def after_range_text(self) -> str:
        return self.outcome.range_text(*self.after_range, error=self._level_error)

    @property
    def _size_range(self) -> Range:
        return (self.low_percent, self.high_percent) if self.outcome.in_percent else (self.low, self.high)

    @property
    def _level_error(self) -> float:
        """The same for both sides, so that they are written with the same digits."""
        return max(_half(self.before_range), _half(self.after_range))

    @property
    def _matters(self) -> bool:
        return abs(self.size) >= self.outcome.least - _NOISE


def _half(ends: Range) -> float:
    return (ends[1] - ends[0]) / 2


@dataclass(frozen=True)
class Verdict:
    """Whether a scenario helps, judged on its own stretches by a target and by the street's outcomes."""

    here: Change
    """The target on the scenario's stretches."""
    route: Change
    """The target over the whole route, which credits a longer scheme and its carry-over."""
    street: tuple[Change, ...]

    @property
    def gains(self) -> tuple[Change, ...]:
        return tuple(one for one in (self.here, *self.street) if one.verdict > 0)

    @property
    def losses(self) -> tuple[Change, ...]:
        return tuple(one for one in (self.here, *self.street) if one.verdict < 0)

    @property
    def helps(self) -> bool:
        return bool(self.gains) and not self.losses

    @property
    def words(self) -> str:
        if self.gains:
            return "mixed" if self.losses else "helps"
        return "harms" if self.losses else "no clear effect"

    @property
    def reasons(self) -> str:
        """Each clear change, such as "calmer (+2.1%), quieter (−5 dB)"."""
        return ", ".join(f"{one.words} ({one.text})" for one in (*self.gains, *self.losses))

    @property
    def rank(self) -> tuple[int, float, int]:
        """Larger is better: what helps comes before what harms, and then the benefit to the route decides."""
        benefit = float(np.nan_to_num(self.route.benefit))
        return bool(self.gains) - bool(self.losses), benefit, len(self.gains)
