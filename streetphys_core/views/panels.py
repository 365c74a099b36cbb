"""The HTML of the figures that stand beside a map. All text in it is escaped."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import pandas as pd

from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Change, Comparison, summarise
from streetphys_core.scenarios.looks import looks_change
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.views.palette import format_percent, format_value, title
from streetphys_core.views.words import causes_words, zone_words
from streetphys_core.walk import Mask, quantity, recorded_columns, source_column

_TONES = {1: "better", -1: "worse", 0: ""}
_SHOWN_INPUTS = ("greenery", "sky", "building", "spl", "birdsong")
_MAX_RECORDINGS = 4
_POOR_SHARE = 0.7


def facts_html(walk: pd.DataFrame, prediction: Prediction, row: int) -> str:
    """The predictions, recordings and main inputs at one row, each with its source."""
    here = walk.iloc[row]
    facts = [
        (title(target), target, prediction.mean[target].iloc[row], "predicted") for target in prediction.mean
    ]
    recorded = recorded_columns(walk)
    for column in (*recorded[:_MAX_RECORDINGS], *_SHOWN_INPUTS):
        stated = here.get(source_column(column))
        source = "gap" if np.isnan(here[column]) else stated if isinstance(stated, str) else "measured"
        facts.append((quantity(column).label, column, here[column], source))
    cells = "".join(
        f"<span>{escape(label)}</span><b>{format_value(column, value)}</b>"
        f'<span class="chip {escape(source)}">{escape(source)}</span>'
        for label, column, value, source in facts
    )
    return f'<div class="facts">{cells}</div>'


def zone_html(number: int, zone: RiskZone) -> str:
    return (
        f'<div class="zone"><span class="number">{number}</span><b>{zone.stretch}</b><br>'
        f"{escape(zone_words(zone))}"
        f'<div class="quiet">Likely cause, on {zone.origin}: {escape(causes_words(zone))}</div></div>'
    )


def headline_html(comparison: Comparison, rows: Mask) -> str:
    """One tile per target: the mean change on `rows`, and under it the whole route's."""
    tiles = []
    for target in comparison.model.targets:
        here, overall = comparison.change(target, rows), comparison.change(target)
        card = comparison.model.card.targets[target]
        doubt = f' <span class="chip assumed" title="{escape(card.caveat)}">unproven</span>'
        tiles.append(
            f'<div class="tile"><div class="quiet">{escape(title(target))} on this stretch'
            f"{doubt * (not card.beats_constant)}</div>"
            f"<div>{_change(here)}</div>"
            f'<div class="quiet">{format_value(target, here.before)} → {format_value(target, here.after)}'
            f" · whole route {format_percent(overall.percent)}</div></div>"
        )
    return f'<div class="tiles">{"".join(tiles)}</div>'


def summary_html(comparison: Comparison) -> str:
    """The mean change for each stretch, for the seconds after it, and for the whole route."""
    rows = []
    for part in summarise(comparison):
        name = f'<b>{escape(part.name)}</b><div class="quiet">{escape(part.description)}</div>'
        if part.kind == "carry-over":
            name = f'<span class="quiet">Carry-over: the {part.seconds} s after it</span>'
        cells = "".join(f"<td>{_change(change)}{_band(change)}</td>" for change in part.changes)
        rows.append(f'<tr class="{part.kind}"><td>{name}</td>{cells}</tr>')
    header = "".join(f"<th>{escape(title(target))}</th>" for target in comparison.model.targets)
    return f'<table class="summary"><tr><th>Mean predicted change</th>{header}</tr>{"".join(rows)}</table>'


def looks_html(comparison: Comparison, rows: Mask) -> str:
    """One quiet line with the change in the six perception scores on `rows`."""
    looks = looks_change(comparison, rows)
    changes = looks["change"].to_numpy()
    if np.isnan(changes).all():
        words = "cannot be judged without the shares of greenery, sky, road and building"
    elif not changes.any():
        words = "no change, since the view stays the same"
    else:
        words = " · ".join(
            f"{name} {change:+z.2f}".replace("-", "−")
            for name, change in zip(looks["criterion"], changes, strict=True)
        )
    label = escape(looks["label"].iloc[0])
    return f'<div class="quiet"><b>How this stretch looks</b>, out of 10: {words}. {label}.</div>'


def table_html(columns: Mapping[str, Sequence[str]]) -> str:
    """Columns of text under their headings; empty if they have no rows."""
    rows = [
        "".join(f"<td>{escape(cell)}</td>" for cell in row) for row in zip(*columns.values(), strict=True)
    ]
    head = "".join(f"<th>{escape(name)}</th>" for name in columns)
    return f'<table class="listed">{"".join(f"<tr>{row}</tr>" for row in (head, *rows))}</table>' * bool(rows)


def _change(change: Change) -> str:
    words = f"<b>{format_percent(change.percent)}</b> {change.words}"
    return f'<span class="{_TONES[change.verdict]}">{words}</span>'


def _band(change: Change) -> str:
    ends = f"{format_percent(change.low_percent)} to {format_percent(change.high_percent)}"
    return f'<div class="quiet">{ends}</div>' if change.percent else ""


def usable_html(quality: pd.DataFrame) -> str:
    """One tile per stream: the share of the walk for which it gives a value."""
    tiles = "".join(
        f'<div class="tile"><b class="{"worse" * (share < _POOR_SHARE)}">{share:.0%}</b>'
        f'<span class="quiet">{escape(stream)} usable</span></div>'
        for stream, share in zip(quality["stream"], quality["usable_share"], strict=True)
    )
    return f'<div class="tiles">{tiles}</div>'
