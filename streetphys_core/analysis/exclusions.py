"""Which seconds of a study are left out of its analyses, by rule or by hand, and how many that is.

Nothing is deleted: `exclude` returns copies of the walks, with a gap in a target wherever it is left out.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import PurePath

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from streetphys_core.analysis.blocks import walker_ids
from streetphys_core.analysis.effort import with_effort
from streetphys_core.analysis.routes import Ids, off_route
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.quantities import CIRCUMSTANCES, quantity
from streetphys_core.readers.cells import listing
from streetphys_core.walk import (
    Mask,
    any_simulated,
    columns_in,
    evidence,
    label_of,
    value_columns,
    walker_name,
)

RECORDED, BY_HAND, ANALYSED = "recorded", "by hand", "analysed"
SETTLE_S, FLAT_S, FASTEST_M_S, OFF_ROUTE_M, USABLE_PERCENT = 60.0, 60.0, 3.0, 50.0, 50.0

Limits = dict[str, float | None]
"""By rule; None where it is off."""


@dataclass(frozen=True)
class Rule:
    step: str
    label: str
    words: str
    """What it leaves out, with {} for its limit."""
    unit: str | None = None
    """None for the target's own."""
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def said(self, limit: float, target: str) -> str:
        unit = quantity(target).unit if self.unit is None else self.unit
        return self.words.format(f"{limit:g}%" if unit == "%" else f"{limit:g} {unit}".strip())


RULES = {
    "least_median": Rule("no contact", "Least median", "walks whose median is under {}"),
    "lowest": Rule("too low", "Lowest value", "values under {}"),
    "highest": Rule("too high", "Highest value", "values over {}"),
    "flat_s": Rule(
        "flat", "Longest flat run", "a value that stays the same for {} or more", "s", (2, 86_400)
    ),
    "settle_s": Rule("settling", "Settling time", "the first {} of each walk", "s", (0, 86_400)),
    "fastest_m_s": Rule("too fast", "Top speed", "seconds at a speed over {}", "m/s", (0.1, 1000)),
    "off_route_m": Rule(
        "off the route",
        "Off the route",
        "seconds over {} from every other walk of the route",
        "m",
        (15, 1000),
    ),
    "usable_percent": Rule(
        "too little left", "Usable share", "walks with under {} of their seconds left", "%", (0, 100)
    ),
}
"""In the order in which they apply."""


class ByHand(BaseModel):
    """Something that the user leaves out, and why."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    walk: int | str
    """A walk's number, from 1, or the name of a walker or a file, for all of their walks."""
    reason: str
    target: str | None = None
    """None for all."""
    seconds: tuple[int, int] | None = None
    """From the first up to the second; None for the whole walk."""

    @classmethod
    def parse(cls, typed: str) -> "ByHand":
        """From WHO[:TARGET][:FROM-TO]=REASON, where WHO is a name or "walk 3"."""
        # A name may itself begin with "=".
        what, _, reason = typed[1:].partition("=")
        who, *rest = (part.strip() for part in (typed[:1] + what).split(":"))
        span = re.fullmatch(r"(\d+)\s*[-–]\s*(\d+)\s*s?", rest[-1]) if rest else None
        number = re.fullmatch(r"walk (\d+)", who, re.IGNORECASE)
        return cls(
            walk=int(number[1]) if number else who,
            reason=reason.strip(),
            target=":".join(rest[:-1] if span else rest) or None,
            seconds=(int(span[1]), int(span[2])) if span else None,
        )

    @property
    def who(self) -> str:
        return f"walk {self.walk}" if isinstance(self.walk, int) else self.walk

    def is_of(self, number: int, walk: pd.DataFrame) -> bool:
        if isinstance(self.walk, int):
            return self.walk == number
        name = walker_name(walk).casefold()
        return self.walk.casefold() in (name, name if label_of(walk, "walker") else PurePath(name).stem)


class Exclusions(BaseModel):
    """What the user chose. The defaults are derived from the walks."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rules: dict[str, float | None] = {}
    """Limits by "rule" for every target, or by "target:rule" for one. None switches a rule off."""
    by_hand: tuple[ByHand, ...] = ()
    defaults: bool = True
    """Whether a rule that is not in `rules` applies with its default."""

    def check(self, walks: Sequence[pd.DataFrame], targets: Sequence[str] = ()) -> None:
        """Refuse what names nothing in these walks, since it would silently leave the data in."""
        for key, limit in self.rules.items():
            if (name := key.rpartition(":")[2]) not in RULES:
                raise InputError(f"There is no rule called {name}. Choose from: {', '.join(RULES)}.")
            low, high = RULES[name].bounds
            if limit is not None and not (np.isfinite(limit) and low <= limit <= high):
                allowed = f"{low:g} to {high:g} {RULES[name].unit}" if np.isfinite(low) else "a number"
                raise InputError(f"{RULES[name].label} ({name}) cannot be {limit:g}. Give {allowed}, or off.")
        named = {*(key.rpartition(":")[0] for key in self.rules), *(one.target for one in self.by_hand)}
        if unknown := sorted(name for name in named if name and name not in columns_in(walks)):
            raise InputError(
                f"An exclusion is for {unknown[0]}, which these walks do not have. "
                f"Their columns are: {', '.join(columns_in(walks))}."
            )
        if around := [name for name in CIRCUMSTANCES if name in named and name not in targets]:
            raise InputError(
                f"An exclusion is for {around[0]}, but only targets are screened. "
                "Leave out those seconds by hand, for all targets."
            )
        for one in self.by_hand:
            lengths = [len(walk) for number, walk in enumerate(walks, 1) if one.is_of(number, walk)]
            if not lengths:
                names = listing(dict.fromkeys(filter(None, map(walker_name, walks))))
                raise InputError(
                    f"There is no {one.who} to leave out. Name walk 1 to walk {len(walks)}"
                    + (f", or one of {names}." if names else ".")
                )
            if not one.reason.strip():
                raise InputError(f"Give the reason for leaving out {one.who}. The methods will state it.")
            if one.seconds and not 0 <= one.seconds[0] < min(one.seconds[1], max(lengths)):
                raise InputError(
                    f"{one.seconds[0]} to {one.seconds[1]} s is no part of {one.who}, which lasts "
                    f"{max(lengths)} s. Give seconds from its start, the earlier first."
                )

    def without_walks(self, numbers: Sequence[int]) -> "Exclusions":
        """As it reads once these walks have left the study, and the later ones have moved up."""
        moved = [
            one.model_copy(update={"walk": one.walk - sum(gone < one.walk for gone in numbers)})
            if isinstance(one.walk, int)
            else one
            for one in self.by_hand
            if one.walk not in numbers
        ]
        return self.model_copy(update={"by_hand": tuple(moved)})


USUAL_EXCLUSIONS = Exclusions()


@dataclass(frozen=True, eq=False)
class Screened:
    walks: list[pd.DataFrame]
    """All the walks, in their order, with speed and slope, and with gaps for what is left out."""
    flow: pd.DataFrame
    """target, step, rule; the walkers, walks and seconds that it leaves; and those that it takes out."""
    by_walk: pd.DataFrame
    """target, walk, walker, route, step, reason, seconds_out, seconds_left: what each walk lost."""
    limits: dict[str, Limits]
    """By target, as they were applied."""

    def refuse_empty(self, *, each: bool = False) -> None:
        """Stop if nothing is left of any target. A model needs `each`; an analysis goes on with the rest."""
        emptied = self.flow[(self.flow["seconds"] == 0) & (self.flow["seconds_out"] > 0)]
        if len(emptied) and (each or not self.flow.loc[self.flow["step"] == ANALYSED, "seconds"].any()):
            target, rule = emptied.iloc[0][["target", "rule"]]
            raise InputError(
                f"Nothing is left of {target} after the exclusion of {rule}. "
                "Ease that exclusion, or choose another target."
            )

    def summary(self) -> list[str]:
        """A sentence for each target that lost something."""
        return [
            f"{quantity(str(target)).label}: exclusions leave {steps['walkers'].iloc[-1]} of "
            f"{steps['walkers'].iloc[0]} walkers and {steps['seconds'].iloc[-1]:,} of "
            f"{steps['seconds'].iloc[0]:,} seconds."
            for target, steps in self.flow.groupby("target", sort=False)
            if steps["seconds_out"].any()
        ]

    def _repr_html_(self) -> str:
        return tables_html({"Exclusions": self.flow})


def parse_limit(typed: str) -> float | None:
    """A rule's limit as a user types it."""
    if typed.strip().casefold() in ("off", "none"):
        return None
    if not re.fullmatch(r"\s*[-+]?(\d*[.,]?\d+(e[-+]?\d+)?)\s*", typed):
        raise InputError(f"'{typed}' is no limit for a rule. Give a number without its unit, or off.")
    return float(typed.replace(",", "."))


def exclude(
    walks: Sequence[pd.DataFrame], targets: Sequence[str], exclusions: Exclusions = USUAL_EXCLUSIONS
) -> Screened:
    """Apply the exclusions to each target on its own, so that one bad sensor costs no other signal."""
    if not walks:
        raise InputError("There are no walks to analyse. Add at least one.")
    exclusions.check(walks, targets)
    walks = list(map(with_effort, walks))
    walkers, speeds = walker_ids(walks), [evidence(walk, "speed") for walk in walks]
    running = [walk.filter([*value_columns(walk), "lat"]).notna().to_numpy().any(axis=1) for walk in walks]
    astray = cache(partial(off_route, walks))
    masked: list[dict[str, Floats]] = [{} for _ in walks]
    flow, by_walk, limits = [], [], {}
    for target in targets:
        values = [evidence(walk, target) for walk in walks]
        known = [np.isfinite(one) for one in values]
        sieve = _Sieve(walks, target, values, speeds, running, known, exclusions, {})
        before = counts = sieve.counts
        flow.append(_flow_row(target, RECORDED, "", walkers, before, counts))
        for step, rule, reasons in sieve.steps(astray):
            before, counts = counts, sieve.counts
            flow.append(_flow_row(target, step, rule, walkers, before, counts))
            for at in np.flatnonzero(counts < before).tolist():
                who = (at + 1, walker_name(walks[at]), label_of(walks[at], "route"))
                by_walk.append(
                    (target, *who, step, reasons.get(at, rule), before[at] - counts[at], counts[at])
                )
        flow.append(_flow_row(target, ANALYSED, "", walkers, counts, counts))
        limits[target] = sieve.limits
        for own, one, kept in zip(masked, values, sieve.kept, strict=True):
            if (np.isfinite(one) & ~kept).any():
                own[target] = np.where(kept, one, np.nan)
    # Speed is a covariate with a memory, so a GPS jump would also reach into the seconds that are kept.
    top_m_s = max((own["fastest_m_s"] or np.inf for own in limits.values()), default=np.inf)
    for own, speed in zip(masked, speeds, strict=True):
        if (speed > top_m_s).any():
            own.setdefault("speed", np.where(speed > top_m_s, np.nan, speed))
    counted = ["walkers", "walks", "seconds"]
    return Screened(
        [walk.assign(**own) for walk, own in zip(walks, masked, strict=True)],
        pd.DataFrame(flow, columns=["target", "step", "rule", *counted, *(f"{n}_out" for n in counted)]),
        pd.DataFrame(
            by_walk,
            columns=["target", "walk", "walker", "route", "step", "reason", "seconds_out", "seconds_left"],
        ),
        limits,
    )


def _flow_row(target: str, step: str, rule: str, walkers: Ids, before: Ids, after: Ids) -> tuple[object, ...]:
    had, has = (np.array([len(set(walkers[n > 0])), (n > 0).sum(), n.sum()]) for n in (before, after))
    return (target, step, rule, *has.tolist(), *(had - has).tolist())


@dataclass(frozen=True, eq=False)
class _Sieve:
    """One target on its way through the steps. The lists have an entry for each walk."""

    walks: Sequence[pd.DataFrame]
    target: str
    values: list[Floats]
    speeds: list[Floats]
    running: list[Mask]
    """Where anything was recorded, so that a pause does not count against a sensor."""
    kept: list[Mask]
    exclusions: Exclusions
    limits: Limits

    @property
    def counts(self) -> Ids:
        return np.array([kept.sum() for kept in self.kept])

    def steps(self, astray: Callable[[float], list[Mask]]) -> Iterator[tuple[str, str, dict[int, str]]]:
        """Take out what each step excludes, then give its name, its words and the walks' own reasons."""
        wanted = [own.copy() for own in self.running]
        reasons: dict[int, str] = {}
        for one in self.exclusions.by_hand:
            for at, walk in enumerate(self.walks):
                if one.target in (None, self.target) and one.is_of(at + 1, walk):
                    rows = slice(*one.seconds or (None,))
                    self.kept[at][rows] = wanted[at][rows] = False
                    span = " ({} to {} s)".format(*one.seconds) if one.seconds else ""
                    reasons[at] = "; ".join(filter(None, (reasons.get(at), one.reason + span)))
        if reasons:
            yield BY_HAND, "what was left out by hand", reasons
        for name, rule in RULES.items():
            shares = [
                100 * kept.sum() / max(own.sum(), 1) for kept, own in zip(self.kept, wanted, strict=True)
            ]
            limit = self.limits[name] = self._limit(name, shares)
            if limit is None:
                continue
            for at, (values, kept) in enumerate(zip(self.values, self.kept, strict=True)):
                match name:
                    case "least_median" if kept.any():
                        kept &= np.median(values[kept]) >= limit
                    case "lowest":
                        kept &= values >= limit
                    case "highest":
                        kept &= values <= limit
                    case "flat_s":
                        kept &= _run_lengths(values) < limit
                    case "settle_s":
                        kept[: round(limit)] = wanted[at][: round(limit)] = False
                    case "fastest_m_s":
                        kept &= ~(self.speeds[at] > limit)
                    case "off_route_m":
                        kept &= ~astray(limit)[at]
                    case "usable_percent":
                        kept &= shares[at] >= limit
            yield rule.step, rule.said(limit, self.target), {}

    def _limit(self, name: str, shares: Sequence[float]) -> float | None:
        for key in (f"{self.target}:{name}", name):
            if key in self.exclusions.rules:
                return self.exclusions.rules[key]
        recorded = [values[np.isfinite(values)] for values in self.values if np.isfinite(values).any()]
        return self._default(name, recorded, shares) if self.exclusions.defaults and recorded else None

    def _default(self, name: str, recorded: list[Floats], shares: Sequence[float]) -> float | None:
        """A rule is off where what it would take out is the nature of the data, and not a fault."""
        meaning = quantity(self.target)
        is_body, placed = meaning.plausible is not None, any("lat" in walk for walk in self.walks)
        match name:
            case "least_median" | "lowest" | "highest" if meaning.plausible:
                low, high = meaning.plausible
                middles = [np.percentile(one[one != 0], [25, 75]) for one in recorded if one.any()]
                within = sum(low <= first and third <= high for first, third in middles)
                above = sum(third > high for _, third in middles)
                # A loose sensor reads low, and can do so in most walks. More than that, or several walks that
                # read high, are of values that were centred or are in another unit, such as kΩ for µS.
                if within >= len(recorded) / 4 and above <= max(len(recorded) / 4, 1):
                    return {"least_median": meaning.contact, "lowest": low, "highest": high}[name]
            case "flat_s":
                # A rating or a count rests for minutes in most walks.
                resting = np.median([(_run_lengths(one) >= FLAT_S).mean() for one in recorded])
                return FLAT_S if resting <= (0.4 if is_body else 0) else None
            case "settle_s" if is_body and not any_simulated(self.walks, [self.target]):
                lasting = np.median([len(walk) for walk in self.walks]) > 10 * SETTLE_S
                return SETTLE_S if lasting else None
            case "fastest_m_s" if placed:
                # Twice the usual pace lets a study of runners through, and speeds in another unit.
                paces = [np.median(speed[speed > 0.3]) for speed in self.speeds if (speed > 0.3).any()]
                return max(FASTEST_M_S, float(np.ceil(2 * np.median(paces)))) if paces else None
            case "off_route_m" if placed:
                return OFF_ROUTE_M
            case "usable_percent":
                # A target that is sampled now and then fills a small share of every walk.
                left = [share for share in shares if share > 0]
                return USABLE_PERCENT if left and np.median(left) >= USABLE_PERCENT else None
        return None


def _run_lengths(values: Floats) -> Ids:
    """For each value, how many in a row are equal to it."""
    run = np.cumsum(np.diff(values, prepend=np.nan) != 0)
    return np.asarray(np.bincount(run)[run])
