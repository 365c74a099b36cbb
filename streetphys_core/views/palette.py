"""Colours, colour scales and their legends.

Every ramp can be told apart with the common kinds of colour blindness.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streetphys_core.quantities import CIRCUMSTANCES, quantity

INK = "#1d2a30"
MUTED = "#66737a"
ACCENT = "#0f6b74"
RISK = "#b3261e"
CAUSE = "#b9770e"
NO_DATA = "#9aa3a7"
GREEN = "#3f8f4f"
SOUND = "#7a5195"
Ramp = tuple[str, ...]
WORSE_TO_BETTER: Ramp = ("#b2371a", "#ef9454", "#f7f0d2", "#6db0d6", "#17549b")

_WORSE_TO_GREEN: Ramp = ("#6d2380", "#b98fcb", "#f4f0ea", "#79c285", "#166b35")
LOWER_TO_HIGHER: Ramp = ("#75560f", "#d4b568", "#f4f0ea", "#cb8ab5", "#741a58")
"""For a target with no known better side. It has none of the blue or green that mean better."""
_LOW_TO_HIGH: Ramp = ("#fbeea0", "#f5a05c", "#d9506b", "#86308a", "#2c1458")
_BARE_TO_GREEN: Ramp = ("#fbf7c8", "#c2e094", "#6cbb70", "#23834a", "#04462b")
_RAMPS = {"heat": _LOW_TO_HIGH, "green": _BARE_TO_GREEN}
_COLOURS = {"amber": CAUSE, "green": GREEN, "purple": SOUND}


def colour_of(column: str) -> str:
    return _COLOURS[quantity(column).colour]


def rgb(colour: str, alpha: int = 255) -> list[int]:
    return [*bytes.fromhex(colour[1:]), alpha]


def rgba(colour: str, opacity: float) -> str:
    return "rgba({},{},{},{})".format(*rgb(colour)[:3], opacity)


def format_value(column: str, value: float) -> str:
    """A value with its unit, to the precision that a reader can use."""
    if not np.isfinite(value):
        return "no data"
    meaning = quantity(column)
    if meaning.is_share:
        return f"{value:.0%}"
    three_figures = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    digits = three_figures if meaning.digits is None else meaning.digits
    return f"{value:z.{digits}f} {meaning.unit}".strip().replace("-", "−")


def format_estimate(column: str, value: float, error: float) -> str:
    """A value with its typical error, as in "68 ± 3 dB" or "20 ± 6%"; without it if that is NaN."""
    if not np.isfinite(value + error):
        return format_value(column, value)
    number = format_value(column, value).removesuffix(quantity(column).unit).rstrip("% ")
    return f"{number} ± {format_value(column, error)}"


def title(column: str) -> str:
    """The plain name with the technical one beside it."""
    meaning = quantity(column)
    return f"{meaning.label} ({meaning.technical})" if meaning.technical else meaning.label


@dataclass(frozen=True)
class Scale:
    """A ramp over a fixed range, with the words and numbers of its legend."""

    title: str
    levels: tuple[float, float, float]
    """The values at the ramp's start, middle and end."""
    ramp: Ramp
    ticks: tuple[str, str, str]
    ends: tuple[str, str] = ("", "")

    def colours(self, values: ArrayLike) -> NDArray[np.int64]:
        """An (n, 3) array of RGB; values past an end take its colour, and NaN is grey."""
        values = np.asarray(values, dtype=float)
        stops = np.interp(np.linspace(0, 2, len(self.ramp)), [0, 1, 2], self.levels)
        channels = np.array([rgb(colour)[:3] for colour in self.ramp]).T
        mixed = np.column_stack([np.interp(values, stops, channel) for channel in channels])
        return np.where(np.isnan(mixed), rgb(NO_DATA)[:3], mixed).round().astype(np.int64)

    def hex_colours(self, values: ArrayLike) -> list[str]:
        return [f"#{bytes(colour).hex()}" for colour in self.colours(values).tolist()]

    @classmethod
    def of_column(cls, column: str, values: ArrayLike, *, directed: bool = True) -> Self:
        """For an input or a recording: from its 2nd to its 98th percentile. A spread is not `directed`."""
        known = np.asarray(values, dtype=float)
        known = known[np.isfinite(known)]
        low, high = np.percentile(known, [2, 98]).tolist() if len(known) else (0.0, 1.0)
        high = high if high > low else low + (quantity(column).least_change or max(abs(low) / 10, 0.01))
        levels = low, (low + high) / 2, high
        first, middle, last = (format_value(column, level) for level in levels)
        ramp = _RAMPS[quantity(column).ramp]
        if quantity(column).better and directed and column not in CIRCUMSTANCES:
            ends = quantity(column).when_lower, quantity(column).when_higher
            return cls(title(column), levels, diverging(column), (first, middle, last), ends)
        return cls(title(column), levels, ramp, (first, middle, last))


@dataclass(frozen=True)
class Key:
    """What one kind of line on the map means."""

    label: str
    colour: str
    dashed: bool = False
    width_px: float = 0
    """For a thing beside the route, which is drawn on top; 0 for a marked stretch of the route itself."""
    side: int = 0
    """Where a marked stretch has its bracket: 1 on the walker's left, -1 on the right."""


def legend_html(scales: Sequence[Scale], keys: Sequence[Key] = (), *, title: str = "", note: str = "") -> str:
    lines = "".join(
        f'<span><i class="{"dashed" if key.dashed else "bracket" if key.side else ""}" '
        f'style="border-color:{key.colour}"></i>{escape(key.label)}</span>'
        for key in keys
    )
    under = f"<b>{escape(title)}</b>" * bool(title) + f'<div class="keys">{lines}</div>' * bool(keys)
    if note:
        under += f'<div class="ends">{escape(note)}</div>'
    return f'<div class="legend">{"".join(map(_ramp, scales))}{under}</div>'


def diverging(column: str, *, second: bool = False) -> Ramp:
    """Blue is better. So is green, for greenery and shade and for the `second` of two ribbons."""
    meaning = quantity(column)
    if not meaning.better:
        return LOWER_TO_HIGHER
    ramp = _WORSE_TO_GREEN if second or meaning.ramp == "green" else WORSE_TO_BETTER
    return ramp[::-1] if meaning.better < 0 else ramp


def _ramp(scale: Scale) -> str:
    def spread(words: Sequence[str], kind: str) -> str:
        return f'<div class="spread {kind}">{"".join(f"<span>{escape(word)}</span>" for word in words)}</div>'

    return (
        f"<div><b>{escape(scale.title)}</b>{spread(scale.ends, 'ends')}"
        f'<div class="ramp" style="background:linear-gradient(90deg,{",".join(scale.ramp)})"></div>'
        f"{spread(scale.ticks, 'ticks')}</div>"
    )
