"""One outcome along a route, with its band and the colours that maps give it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from streetphys_core.quantities import quantity
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.outcomes import STREET_OUTCOMES, Change, Outcome, outcome
from streetphys_core.views.palette import Scale, diverging, format_value, title
from streetphys_core.views.shape import Pieces

Side = Literal["before", "after", "change"]


@dataclass(frozen=True, eq=False)
class Profile:
    outcome: Outcome
    """What each row holds: for the metres above 55 dB, that is the sound level."""
    along: pd.DataFrame
    """As `Comparison.along` gives it."""
    middle: float
    """A target's typical level, or the limit of one of the street's outcomes."""

    def is_clear(self, side: Side) -> bool:
        """Whether it anywhere lies off the middle, or changes, by more than its range and than a trifle."""
        zero, one = 0 if side == "change" else self.middle, self.outcome
        value, low, high = (self.along[side + end].to_numpy() - zero for end in ("", "_low", "_high"))
        least = one.least * one.percent_of(self.middle) if one.in_percent else one.least
        return bool((((low > 0) | (high < 0)) & (np.abs(value) >= least)).any())

    def scale(self, side: Side, *, second: bool = False) -> Scale:
        """Its levels are fixed by "before", so that they hold while a scenario changes."""
        one, middle = self.outcome, self.middle
        below, above = self._reach()
        ramp, ends = diverging(one.column, second=second), self._ends(side)
        if side == "change":
            worse = above if one.better < 0 else below
            span = max(2 * one.span(middle), worse if one.is_target else 0)
            span = 100 * span / middle if one.in_percent else span
            low, high = (one.change_text(end, span) for end in (-span, span))
            ticks = f"≤ {low}", "no change", f"≥ {high}"
            return Scale(f"Change in {title(one.column)}", (-span, 0, span), ramp, ticks, ends)
        least, most = one.bounds(one.column)
        levels = max(middle - below, least), middle, min(middle + above, most)
        low, centre, high = (format_value(one.column, level) for level in levels)
        ticks = (
            low if levels[0] == least else f"≤ {low}",
            f"typical {centre}" if one.is_target else centre,
            high if levels[2] == most else f"≥ {high}",
        )
        return Scale(title(one.column), levels, ramp, ticks, ends)

    def by_piece(self, pieces: Pieces) -> list[Change]:
        one = self.outcome
        means = {
            name: pieces.mean(values, column="" if "change" in str(name) else one.column).tolist()
            for name, values in self.along.items()
        }
        changes = []
        for before, after, low, high, *today in zip(
            *(means[name] for name in ("before", "after", "change_low", "change_high")),
            means["before_low"],
            means["before_high"],
            strict=True,
        ):
            percent = 100 / before if one.in_percent and before else np.nan
            ends = low, high, low * percent, high * percent
            changes.append(Change(one, before, after, *ends, before_range=(today[0], today[1])))
        return changes

    def _reach(self) -> tuple[float, float]:
        """How far a scale runs below and above its middle.

        It is at least the width of the band, so a departure within its error gets half the colour at most.
        """
        departures = self.along["before"].to_numpy() - self.middle
        sides = 1.2 * np.array([np.nanmax(-departures, initial=0.0), np.nanmax(departures, initial=0.0)])
        width = np.nan_to_num((self.along["before_high"] - self.along["before_low"]).mean())
        least = max(0.35 * sides.max(), self.outcome.span(self.middle), width)
        sides[int(self.outcome.better >= 0)] = sides.max()  # Scenarios need room on the better side.
        below, above = np.maximum(sides, least).tolist()
        return below, above

    def _ends(self, side: Side) -> tuple[str, str]:
        meaning = quantity(self.outcome.column)
        if not self.outcome.is_target or self.is_clear(side):
            return meaning.when_lower, meaning.when_higher
        if (self.along[f"{side}_high"] > self.along[f"{side}_low"] + 1e-9).any():
            return "lower, but unclear", "higher, but unclear"
        return "lower", "higher"


@lru_cache(maxsize=4)  # The map and the curves ask for the same one.
def profile_of(comparison: Comparison, name: str) -> Profile:
    one = outcome(name, comparison.model.card)
    middle = comparison.today.typical[name] if one.is_target else one.limit
    return Profile(
        one if one.total == "mean" else STREET_OUTCOMES[one.column], comparison.along(name), middle
    )
