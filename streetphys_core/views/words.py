"""Figures put into plain words."""

import numpy as np
import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import Cause, RiskZone
from streetphys_core.views.palette import format_percent, format_value, title
from streetphys_core.walk import Mask, Source, metres, quantity, source_of, sources

_TOO_MUCH = {"spl": "loud", "building": "hemmed in by buildings", "road": "much paving", "sky": "very open"}


def source_words(walk: pd.DataFrame, column: str) -> str:
    """Where a column's values come from, such as "estimated" or "estimated and assumed"."""
    return source_of([walk], [column]) or "no data"


def inputs_words(walk: pd.DataFrame, inputs: tuple[str, ...]) -> str:
    """Where all the inputs come from, in one phrase."""
    return f"Inputs {source_of([walk], inputs)}"


def assumed_rows(walk: pd.DataFrame, card: ModelCard, target: str) -> Mask:
    """Where nothing that moves the target's prediction was measured or estimated."""
    origins = [sources(walk, name) for name in card.targets[target].used]
    assumed = np.any([origin == Source.ASSUMED for origin in origins], axis=0)
    known = np.any([origin.notna() & (origin != Source.ASSUMED) for origin in origins], axis=0)
    return np.asarray(np.broadcast_to(assumed & ~known, len(walk)))


def all_assumed(walk: pd.DataFrame, card: ModelCard, target: str) -> bool:
    """Whether nothing that moves the target's prediction was measured or estimated on this street."""
    return source_of([walk], card.targets[target].used) == Source.ASSUMED


def no_zone_words(rule: RiskRule) -> str:
    return f"No stretch of {rule.min_length_m:g} m is {rule.margin_percent:g}% worse than typical."


def zone_words(zone: RiskZone) -> str:
    meaning = quantity(zone.target)
    worse = meaning.when_lower if meaning.better > 0 else meaning.when_higher
    side = "below" if meaning.better > 0 else "above"
    return f"{worse.capitalize()}: {meaning.technical} {zone.worse_percent:.0f}% {side} typical"


def causes_words(zone: RiskZone) -> str:
    return " and ".join(map(_cause, zone.causes)) or "no single input stands out"


def _cause(cause: Cause) -> str:
    label = quantity(cause.column).label.lower()
    words = (
        _TOO_MUCH.get(cause.column, f"much {label}") if cause.value > cause.ordinary else f"little {label}"
    )
    return f"{words} ({format_value(cause.column, cause.value)})"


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
    return [
        sentence.format(" and ".join(quantity(name).label.lower() for name in changed if name in columns))
        for sentence, columns in doubts.items()
        if columns
    ]


def comparison_words(comparison: Comparison) -> str:
    """The whole route's change for each target, with the labels that go with it."""
    lines = [
        f"{title(change.target)}: {format_value(change.target, change.before)} before, "
        f"{format_value(change.target, change.after)} after "
        f"({format_percent(change.percent)}, {change.words})"
        for change in map(comparison.change, comparison.model.targets)
    ]
    lines.append(f"{inputs_words(comparison.walk, comparison.model.inputs)}. {comparison.model.card.label}.")
    lines += [f"{title(name)}: {t.caveat}." for name, t in comparison.model.card.targets.items() if t.caveat]
    if seconds := int(comparison.proposed.outside.any(axis=1).sum()):
        lines.append(f"For {seconds} s the inputs are beyond the model's data.")
    return "\n".join(lines)
