"""Figures put into plain words."""

import numpy as np
import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.places.accuracy import error_of, error_words, format_error
from streetphys_core.places.completeness import thin_rows
from streetphys_core.quantities import quantity
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.interventions import OUTDATED, Scenario
from streetphys_core.scenarios.outcomes import Change, Outcome, outcome
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import Cause, RiskZone, limit_of, margin_of
from streetphys_core.views.palette import format_value, title
from streetphys_core.walk import Mask, Source, metres, source_of, sources


def with_range(figure: str, ends: str) -> str:
    return f"{figure} ({ends})" if ends else figure


def change_words(change: Change) -> str:
    """Such as "+6% (+1 to +11%), calmer"."""
    return f"{with_range(change.text, change.range_text)}, {change.words}"


def source_words(walk: pd.DataFrame, column: str) -> str:
    """Where a column's values come from, such as "measured" or "estimated ±3 dB and assumed"."""
    words, error = source_of([walk], [column]) or "no data", error_of(walk, column)
    if np.isnan(error):
        return words
    return words.replace(Source.ESTIMATED, f"{Source.ESTIMATED} {format_error(column, error)}")


def prediction_notes(walk: pd.DataFrame, model: ResponseModel, target: str) -> list[str]:
    """The labels under a prediction: where its inputs come from, and how far to trust the model."""
    if target in model.targets:
        return [inputs_words(walk, model.inputs), model.card.label, model.card.targets[target].caveat]
    one = outcome(target, model.card)
    return [inputs_words(walk, one.inputs) if one.rests_on else "", one.basis(walk).capitalize()]


def inputs_words(walk: pd.DataFrame, inputs: tuple[str, ...]) -> str:
    """Where all the inputs come from, in one phrase."""
    return f"Inputs {source_of([walk], inputs)}"


def assumed_rows(walk: pd.DataFrame, card: ModelCard, target: str) -> Mask:
    """Where nothing that moves the target's prediction was measured or estimated, or the map is too thin."""
    origins = [sources(walk, name) for name in outcome(target, card).inputs if name in walk]
    assumed = np.any([origin == Source.ASSUMED for origin in origins], axis=0)
    known = np.any([origin.notna() & (origin != Source.ASSUMED) for origin in origins], axis=0)
    return np.asarray(np.broadcast_to(assumed & ~known, len(walk)) | thin_rows(walk))


def all_assumed(walk: pd.DataFrame, card: ModelCard, target: str) -> bool:
    """Whether nothing that moves the target's prediction was measured or estimated on this street."""
    return source_of([walk], outcome(target, card).inputs) == Source.ASSUMED


def limit_words(today: Comparison, name: str, rule: RiskRule) -> str:
    """What puts a place at risk, such as "sound level above 65 dB"."""
    one = outcome(name, today.model.card)
    side = _worse_side(one)
    if one.in_percent:
        return f"{_short_name(one)} at least {margin_of(rule, today.model, name):g}% {side} typical"
    limit = limit_of(rule, today.model, name, today.today)
    return f"{_short_name(one)} {side} {format_value(one.column, limit)}"


def no_zone_words(today: Comparison, name: str, rule: RiskRule) -> str:
    return f"No stretch of {rule.min_length_m:g} m has {limit_words(today, name, rule)}."


def zone_words(zone: RiskZone, today: Comparison) -> str:
    """A target's zone is called unclear if its range holds the typical level."""
    one = outcome(zone.target, today.model.card)
    name, side = _short_name(one), _worse_side(one)
    value = format_value(one.column, zone.value)
    meaning = quantity(one.column)
    worse = meaning.when_lower if meaning.better > 0 else meaning.when_higher
    if not one.is_target:
        return f"{worse.capitalize()}: {value}, {side} the limit of {format_value(one.column, zone.limit)}"
    typical = today.today.typical[one.name]
    low, high = today.change(one.name, zone.stretch.rows(today.walk)).before_range
    size = f"{zone.worse_percent:.0f}%" if one.in_percent else f"{value},"
    return f"{'Unclear' if low <= typical <= high else worse.capitalize()}: {name} {size} {side} typical"


def causes_words(zone: RiskZone) -> str:
    if zone.target == "shade":
        return "open to the sun"
    return " and ".join(map(_cause, zone.causes)) or "no single input stands out"


def outside_words(walk: pd.DataFrame, prediction: Prediction) -> str:
    """Which inputs leave the model's training range and for how far; empty if none does."""
    outside = prediction.outside
    names = [quantity(name).label.lower() for name in outside.columns[outside.to_numpy().any(axis=0)]]
    length = np.diff(metres(walk), prepend=0)[outside.to_numpy().any(axis=1)].sum()
    return f"Beyond the model's data on {length:,.0f} m (dashed): {', '.join(names)}." if names else ""


def doubt_words(scenario: Scenario, card: ModelCard) -> list[str]:
    """Which of a scenario's changes the model cannot judge, and which it only assumes an effect of."""
    changed = sorted({column for one in scenario.interventions for column in one.columns})
    doubts = {
        "The model cannot judge {}: it is priced, but has no effect here.": set(changed) - set(card.inputs),
        "The effect of {} is an assumption.": set(changed) & set(card.assumed),
    }
    outdated = [f"The design keeps the effect that it had when it was saved: {OUTDATED}."]
    return (outdated if scenario.outdated else []) + [
        sentence.format(" and ".join(quantity(name).label.lower() for name in changed if name in columns))
        for sentence, columns in doubts.items()
        if columns
    ]


def comparison_words(comparison: Comparison) -> str:
    """Each outcome's change on the scenario's stretches, with its range and the labels that go with it."""
    lines = [f"On {comparison.stretch_words}, with 90% ranges in brackets:"]
    acts = any(one.columns for one in comparison.scenario.interventions)
    for name, one in comparison.outcomes.items():
        if name == "shade" and not (one.is_target or comparison.shows_street):
            continue
        change = comparison.change(name, comparison.stretch_rows)
        before = with_range(change.before_text, change.before_range_text)
        size = with_range(change.text, change.range_text)
        moved = f" before, {change.after_text} after: {size}, {change.words}"
        figures = before + ("" if not acts else ", no change" if change.words == "no change" else moved)
        lines.append(f"  {title(name)}: {figures}" + (f"; {change.basis}" if change.basis else ""))
    if acts:
        verdict = comparison.verdict(comparison.model.targets[0])
        if not comparison.stretch_rows.all():
            size = with_range(verdict.route.text, verdict.route.range_text)
            lines.append(f"Over the whole route, {title(verdict.route.target)}: {size}.")
        lines.append(f"Verdict on the stretch: {verdict.words}.")
    lines.append(f"{inputs_words(comparison.walk, comparison.model.inputs)}. {comparison.model.card.label}.")
    lines += filter(None, [error_words(comparison.walk)])
    lines += [f"{title(name)}: {t.caveat}." for name, t in comparison.model.card.targets.items() if t.caveat]
    if seconds := int(comparison.proposed.outside.any(axis=1).sum()):
        lines.append(f"For {seconds} s the inputs are beyond the model's data.")
    return "\n".join(lines)


def trees_words(scenario: Scenario) -> str:
    """The age at which a scenario's trees are judged; empty if it has none."""
    age = f"{scenario.years:g} years after planting" if scenario.years else "as planted"
    return f"The trees are judged {age}." if scenario.has_trees else ""


def ages_words(comparison: Comparison) -> list[str]:
    """The changed stretches today and at each age, a line each. Sliders alone need none."""
    if not comparison.shows_street:
        return []
    table = comparison.by_age()

    def figures(row: pd.Series, when: str) -> str:
        spl, greenery, shade = (row[f"{name}_{when}"] for name in ("spl", "greenery", "shade"))
        shaded = f"{shade:.0%}" if np.isfinite(shade) else "not known without a map"
        return f"{spl:.1f} dB, green view {format_value('greenery', greenery)}, shade {shaded}"

    lines = [f"On the stretch, with shade for {comparison.sun_words}:"]
    lines.append(f"  Today: {figures(table.iloc[0], 'before')}")
    for _, row in table.iterrows():
        age = f" {row['years']:g} years" if comparison.scenario.has_trees else ""
        lines.append(f"  After{age}: {figures(row, 'after')}")
    return lines


def p_words(p: float) -> str:
    if np.isnan(p):
        return "not tested"
    return f"p = {p:.3f}" if p >= 0.001 else "p under 0.001"


def signed(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}".replace("-", "−") if np.isfinite(value) else "–"


def interval_words(low: float, high: float) -> str:
    return f"{signed(low)} to {signed(high)}" if np.isfinite(low) else "no interval"


def _worse_side(one: Outcome) -> str:
    """Of its values along the walk: a bare way has too little greenery."""
    return "below" if quantity(one.column).better > 0 else "above"


def _short_name(one: Outcome) -> str:
    meaning = quantity(one.column)
    return meaning.technical if one.is_target and meaning.technical else meaning.label.lower()


def _cause(cause: Cause) -> str:
    label = quantity(cause.column).label.lower()
    words = (
        (quantity(cause.column).too_much or f"much {label}")
        if cause.value > cause.ordinary
        else f"little {label}"
    )
    return f"{words} ({format_value(cause.column, cause.value)})"
