"""A map's legend, as HTML for the pages and for exports."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from streetphys_core.resources import ASSETS
from streetphys_core.views.palette import Scale

LEGEND_CSS = (ASSETS / "ui" / "legend.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Key:
    """What one kind of line on the map means."""

    label: str
    colour: str
    dashed: bool = False
    width_px: float = 0
    """For a thing beside the route, which is drawn on top; 0 for a marked stretch of the route itself."""


def legend_html(scales: Sequence[Scale], keys: Sequence[Key] = (), *, title: str = "") -> str:
    lines = "".join(
        f'<span><i style="border-color:{key.colour};{"border-top:2px dashed" * key.dashed}"></i>'
        f"{escape(key.label)}</span>"
        for key in keys
    )
    under = f"<b>{escape(title)}</b>" * bool(title) + f'<div class="keys">{lines}</div>' * bool(keys)
    return f'<div class="legend">{"".join(map(_ramp, scales))}{under}</div>'


def _ramp(scale: Scale) -> str:
    def spread(words: Sequence[str], kind: str) -> str:
        return f'<div class="spread {kind}">{"".join(f"<span>{escape(word)}</span>" for word in words)}</div>'

    return (
        f"<div><b>{escape(scale.title)}</b>{spread(scale.ends, 'ends')}"
        f'<div class="ramp" style="background:linear-gradient(90deg,{",".join(scale.ramp)})"></div>'
        f"{spread(scale.ticks, 'ticks')}</div>"
    )
