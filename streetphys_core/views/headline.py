"""A walk's outcomes as HTML: the three tiles that head every page, and the tables behind them."""

import re
from collections.abc import Sequence
from html import escape

import numpy as np
import pandas as pd

from streetphys_core.quantities import quantity
from streetphys_core.scenarios.compare import Comparison, summarise
from streetphys_core.scenarios.outcomes import STREET_OUTCOMES, Change
from streetphys_core.views.palette import title
from streetphys_core.views.words import with_range
from streetphys_core.walk import Mask

TONES = {1: "better", -1: "worse", 0: "level"}

_LABELS = {"spl": "Sound level", "greenery": "Green view", "shade": "Shade"}
_NUMBER = re.compile(r"[^%a-zA-Z]*[\d–]%?")


def headline_html(comparison: Comparison, rows: Mask | None = None, where: str = "whole route") -> str:
    """The street, how it sounds and the body: each with its range, and one label for what it rests on.

    They give the change on `rows` or, with no scenario, today's figures.
    """
    body = comparison.model.targets[0]
    card = comparison.model.card.targets[body]
    tiles = (
        ("street", "The street", where, ("spl", "greenery")),
        ("sound", "How it sounds", "−1 to 1", ("pleasantness",)),
        ("body", "The body", quantity(body).technical or quantity(body).label, (body,)),
    )
    drawn = []
    for kind, name, aside, names in tiles:
        changes = [comparison.change(one, rows) for one in names]
        basis = " and ".join(dict.fromkeys(part for one in changes for part in one.basis.split(" and ")))
        if kind == "body" and not card.beats_constant:
            basis += ", unproven"
        caveat = card.caveat if kind == "body" else ""
        figures = "".join(
            _changed(one) if comparison.scenario.interventions else _today(one, comparison) for one in changes
        )
        drawn.append(
            f'<div class="outcome {kind}"><div class="name">{name} <span>{escape(aside)}</span></div>'
            f'<div class="figures">{figures}</div><div class="basis" title="{escape(caveat)}">'
            f"{escape(basis)}</div></div>"
        )
    return f'<div class="outcomes">{"".join(drawn)}</div>'


def street_html(comparison: Comparison, rows: Mask | None = None, heading: str = "Whole route") -> str:
    """A row for each outcome that needs no model of the body: today and, with a scenario, after it."""
    compared = bool(comparison.scenario.interventions)
    headings = [heading, "Today, with its 90% range", *(["After", "Change"] if compared else [])]
    by_basis: dict[str, list[str]] = {}
    for name in (name for name, one in comparison.outcomes.items() if not one.is_target):
        change = comparison.change(name, rows)
        aside = comparison.sun_words if name == "shade" else quantity(name).technical
        cells = [
            f"{_LABELS.get(name, quantity(name).label)} {_quiet(aside)}",
            f"{change.before_text} {_quiet(change.before_range_text)}",
        ]
        if compared:
            cells += [f"{change.after_text} {_quiet(change.after_range_text)}", change_html(change, "span")]
        by_basis.setdefault(change.basis, []).append(_row(cells))
    lines = [
        f'<tr class="basis"><td colspan="{len(headings)}">{escape(basis.capitalize())}</td></tr>'
        + "".join(group)
        for basis, group in by_basis.items()
    ]
    return _table("listed street-figures", headings, lines)


def ages_html(comparison: Comparison, rows: Mask | None = None) -> str:
    """Sound level, green view and shade as a scenario's trees grow; empty if it has none."""
    if not comparison.scenario.has_trees:
        return ""
    ages: pd.DataFrame = comparison.by_age(rows)
    lines = [
        _row(
            [
                label,
                *map(STREET_OUTCOMES[name].text, (ages[f"{name}_before"].iloc[0], *ages[f"{name}_after"])),
            ]
        )
        for name, label in _LABELS.items()
    ]
    return _table("listed ages", ["As the trees grow", "Today", *map(age_words, ages["years"])], lines)


def summary_html(comparison: Comparison, names: Sequence[str] = ()) -> str:
    """The change in each outcome on each stretch, in the seconds after it, and over the whole route."""
    lines, names = [], list(dict.fromkeys(names or comparison.model.targets))
    for part in summarise(comparison, names):
        name = f"<b>{escape(part.name)}</b>{_quiet(part.description, 'div')}"
        if part.kind == "carry-over":
            name = _quiet(f"Carry-over: the {part.seconds} s after it")
        lines.append(_row([name, *map(change_html, part.changes)], part.kind))
    table = _table("summary", ["Change, with its 90% range", *map(title, names)], lines)
    others = " or ".join(title(name) for name in comparison.model.targets if name not in names)
    return table + _quiet(f"Choose {others} in the list on the map to see its change." if others else "", "p")


def change_html(change: Change, range_in: str = "div") -> str:
    if change.words in ("no change", "not known"):
        return _quiet(change.words)
    words = (
        f'<span class="{TONES[change.verdict]}"><b>{escape(change.text)}</b> {escape(change.words)}</span>'
    )
    return f"{words} {_quiet(change.range_text, range_in)}"


def age_words(years: float) -> str:
    return f"{years:g} year{'' if years == 1 else 's'}" if years else "At planting"


def _today(change: Change, comparison: Comparison) -> str:
    one, (low, high) = change.outcome, change.before_range
    if np.isnan(change.before):
        words = "not known"
    elif one.is_target:
        typical, meaning = comparison.today.typical[one.name], quantity(one.name)
        gap = Change(one, typical, change.before)
        side = meaning.when_higher if gap.size > 0 else meaning.when_lower
        words = (
            "about typical" if low <= typical <= high or abs(gap.size) < one.least else f"{side} than typical"
        )
    elif one.name in _LABELS:
        words = _LABELS[one.name].lower()
    else:
        words = "pleasant" if change.before > 0 else "unpleasant"
        if low <= 0 <= high:
            words = "about neutral" if abs(change.before) < one.span(0) else f"leans {words}"
    ends = change.before_range_text
    return _figure("today", change.before_text, words, escape(f"likely {ends}" if ends else ""))


def _changed(change: Change) -> str:
    """A slider's own change is exact, so the range of what it leads to is given in its place."""
    if change.range_text:
        # The street's tile holds two figures, and has no room for bars.
        under = f"likely {escape(change.range_text)}{_bar(change) if change.outcome.rests_on else ''}"
    else:
        moved = change.after_text != change.before_text
        level = f"{_number(change.before_text)} → {change.after_text}" if moved else change.after_text
        under = escape(with_range(level, re.sub(r"\D+$", "", change.after_range_text)))
    return _figure(TONES[change.verdict], change.text, change.words, under)


def _figure(tone: str, text: str, words: str, under: str) -> str:
    number = _number(text)
    unit = text.removeprefix(number)
    return (
        f'<div class="figure {tone}"><b>{escape(number)}<small>{escape(unit)}</small></b> '
        f'<em>{escape(words)}</em><div class="range">{under}</div></div>'
    )


def _number(text: str) -> str:
    """A figure without its unit, unless that is a percent sign."""
    return found[0] if (found := _NUMBER.match(text)) else text


def _bar(change: Change) -> str:
    """The range as a band about a tick at zero, which shows at a glance whether it holds zero."""
    one = change.outcome
    low, high = (change.low_percent, change.high_percent) if one.in_percent else (change.low, change.high)
    reach = max(one.span(100), -low, high)
    start, middle, end = 50 + 50 * np.array([low, change.size, high]) / reach
    return (
        f'<span class="interval"><i style="left:{start:.0f}%;width:{end - start:.0f}%"></i>'
        f'<u style="left:{middle:.0f}%"></u></span>'
    )


def _quiet(text: str, tag: str = "span") -> str:
    return f'<{tag} class="quiet">{escape(text)}</{tag}>' if text else ""


def _row(cells: Sequence[str], kind: str = "") -> str:
    return f'<tr class="{kind}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'


def _table(kind: str, headings: Sequence[str], lines: Sequence[str]) -> str:
    head = "".join(f"<th>{escape(words)}</th>" for words in headings)
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead>{"".join(lines)}</table>'
