"""The parts that all SVG pictures share. They need no model, map or browser."""

import os
import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import numpy as np

from streetphys_core.atomic import saving
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.views.palette import INK, MUTED, Key

PAGE_PX = 720
"""The width of the text on a page, which is 180 mm in print."""
MARGIN_PX = 10
GRID = "#e3e6e4"
_TITLE_PX = 26
_NOTE_SIZE = 9
_LETTER_WIDTH = 0.53
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
ToPixels = Callable[[Floats], Floats]


@dataclass(frozen=True, repr=False)
class Picture:
    """A map or a chart. A notebook shows it."""

    svg: str

    def save(self, path: str | os.PathLike[str]) -> None:
        path = Path(path)
        if path.suffix.lower() != ".svg":
            raise InputError(f"A chart is saved as SVG, so it cannot be {path.name}. End the name in .svg.")
        with saving(path) as scratch:
            scratch.write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str:
        return self.svg


def scale(ends: Sequence[float], ends_px: Sequence[float]) -> ToPixels:
    return lambda values: np.asarray(np.interp(values, ends, ends_px))


def ticks(low: float, high: float, at_least: float) -> Floats:
    step = round_number((high - low) / at_least)
    return np.asarray(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0)


def fill(colour: str) -> dict[str, str]:
    """Drawing programs do not all read `rgba`."""
    if not colour.startswith("rgba"):
        return {"fill": colour}
    channels, opacity = colour.removeprefix("rgba(").removesuffix(")").rsplit(",", 1)
    return {"fill": f"rgb({channels})", "fill_opacity": opacity}


def picture(title: str, width: float, body: str, body_px: float, notes: Sequence[str]) -> Picture:
    """A title, a drawing that is `body_px` high, and under it the labels, which are never cut short."""
    room = width - 2 * MARGIN_PX
    lines = textwrap.wrap(" · ".join(filter(None, notes)), int(room / (_NOTE_SIZE * 0.48)))
    top = _TITLE_PX + body_px + 11
    height = round(top + 12 * len(lines) - 4)
    drawing = tag(
        "svg",
        tag("rect", width=width, height=height, fill="#fff"),
        text(fitted(title, room / 1.06, 12), MARGIN_PX, 17, size=12, fill=INK, font_weight=700),
        tag("g", body, transform=f"translate(0 {_TITLE_PX})"),
        *(text(line, MARGIN_PX, top + 12 * row, size=_NOTE_SIZE) for row, line in enumerate(lines)),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width} {height}",
        role="img",
        aria_label=title,
        font_family="Helvetica, Arial, sans-serif",
    )
    return Picture(drawing)


def tag(name: str, /, *children: str, **attributes: object) -> str:
    """An element. Its children are markup; `font_size` is written `font-size`."""
    written = "".join(
        f' {key.replace("_", "-")}="{f"{round(value, 2):g}" if isinstance(value, float) else as_xml(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return f"<{name}{written}>{''.join(children)}</{name}>" if children else f"<{name}{written}/>"


def as_xml(words: object) -> str:
    return escape(_NOT_IN_XML.sub("", str(words)))


def text(
    words: str,
    x: float,
    y: float,
    *,
    size: float = 10,
    fill: str = MUTED,
    anchor: str | None = None,
    **more: object,
) -> str:
    return tag("text", as_xml(words), x=x, y=y, font_size=size, fill=fill, text_anchor=anchor, **more)


def text_px(words: str, size: float) -> float:
    """About how wide words are set. Chinese and Japanese letters are square."""
    return size * sum(
        1 if unicodedata.east_asian_width(letter) in "WF" else _LETTER_WIDTH for letter in words
    )


def fitted(words: str, room_px: float, size: float) -> str:
    """The words, shortened in the middle if they would not fit."""
    if text_px(words, size) <= room_px:
        return words
    half = max(int(len(words) * room_px / text_px(words, size)) // 2 - 1, 1)
    return f"{words[:half]}…{words[-half:]}"


def key_rows(keys: Sequence[Key], x: float, y: float, right: float, *, stroke_px: float) -> tuple[str, float]:
    """Keys from left to right, in as many rows as they need, and the baseline of the last row."""
    drawn, at = [], x
    for key in keys:
        label = fitted(key.label, right - x - 20, 9.5)
        if at > x and at + 20 + text_px(label, 9.5) > right:
            at, y = x, y + 14
        style = (
            {"stroke_width": 1.8, "stroke_dasharray": "3 2"} if key.dashed else {"stroke_width": stroke_px}
        )
        d = f"M{at:.0f} {y - 3:.0f}h15"
        if key.side:
            d, style = f"M{at:.0f} {y:.0f}v-5h15v5", {"stroke_width": 1.6, "fill": "none"}
        drawn += [
            tag("path", d=d, stroke=key.colour, **style),
            text(label, at + 20, y, size=9.5, fill=INK),
        ]
        at += 26 + text_px(label, 9.5)
    return "".join(drawn), y


def round_number(at_most: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is no more than this."""
    power = 10.0 ** np.floor(np.log10(at_most))
    return float(max(step * power for step in (1, 2, 5) if step == 1 or step * power <= at_most))
