"""Risk zones: where an outcome lies past its limit, and why."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from streetphys_core.cards import ModelCard
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.places.completeness import thin_rows
from streetphys_core.quantities import SHARES, mean_of, quantity
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction, half_effect_s, predict
from streetphys_core.scenarios.compare import Comparison, compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.outcomes import TOO_SMALL_PERCENT, Change, Outcome, outcome
from streetphys_core.scenarios.risk_rule import USUAL_RULE, RiskRule
from streetphys_core.street import Street
from streetphys_core.walk import (
    Mask,
    Source,
    Stretch,
    assumed_rows,
    has_values,
    metres,
    runs,
    source_of,
    with_share,
)

_ROAD_AND_PARK = {"greenery": (0.05, 0.5), "spl": (72.0, 50.0), "traffic": (1.0, 0.1), "birdsong": (0.0, 0.5)}
_MARGINS_IN_CONTRAST = 8
_WIDEST_MARGIN = 10.0
_CONTRASTS: WeakKeyDictionary[ResponseModel, dict[str, Change]] = WeakKeyDictionary()

_SECOND_CAUSE = 0.4
_THIN_SHARE = 0.1
"""With more of a route than this on too thin a map, to find no zone says nothing."""


@dataclass(frozen=True)
class Cause:
    """An input, its mean on the stretch that causes a zone, and its ordinary level in the model's data."""

    column: str
    value: float
    ordinary: float


@dataclass(frozen=True)
class RiskZone:
    """A stretch that lies past an outcome's limit. The body lags, so `origin`, where to build, is earlier."""

    target: str
    stretch: Stretch
    worse_percent: float
    """Than typical; NaN for an outcome that changes in its own unit."""
    causes: tuple[Cause, ...]
    origin: Stretch
    value: float = np.nan
    """The mean in the zone. Like `limit`, it is in the unit of the outcome's `column`."""
    limit: float = np.nan


class RiskZones(list[RiskZone]):
    """The zones in walking order, with the label of the model that found them."""

    def __init__(self, model_label: str) -> None:
        self.model_label = model_label

    def _repr_html_(self) -> str:
        rows = [
            (
                str(zone.stretch),
                round(zone.value, 2),
                np.round(zone.worse_percent, 1),
                ", ".join(cause.column for cause in zone.causes),
                str(zone.origin),
            )
            for zone in self
        ]
        table = pd.DataFrame(rows, columns=["stretch", "value", "worse_percent", "causes", "origin"])
        return tables_html({"Risk zones": table}, self.model_label)


def risk_zones(
    street: Street | pd.DataFrame,
    prediction: Prediction,
    model: ResponseModel,
    target: str,
    *,
    rule: RiskRule = USUAL_RULE,
    at: datetime | None = None,
) -> RiskZones:
    """The stretches where an outcome lies past its limit, in walking order. `at` is the time for shade.

    The likely cause is the input whose return to an ordinary level would help the zone most.
    """
    today = compare(street, Scenario(), model, today=prediction, at=at)
    walk, one, values = today.walk, outcome(target, model.card), today.values(target)[0]
    limit = limit_of(rule, model, target, prediction)
    spans = runs(rule.zone_rows(known_excess(walk, one, values, limit), metres(walk)))
    zones = RiskZones(model.card.label)
    if not spans or not one.inputs:
        return zones
    ordinary = _ordinary(one, model.card)

    def relieved(name: str) -> Floats:
        changed = _set(walk, name, ordinary[name])
        if one.is_target:
            return np.asarray(predict(changed, model, levels=prediction.typical).mean[target])
        return one.along(changed)

    better = quantity(one.column).better
    relief = pd.DataFrame(
        {name: better * (relieved(name) - values) for name in ordinary}, walk.index, dtype=float
    )
    for start, stop in spans:
        helps = relief.iloc[start:stop].mean().nlargest(2)
        names = helps.index[(helps > 0) & (helps >= _SECOND_CAUSE * helps.max())]
        lag_s = half_effect_s(model, names[0], target) if len(names) and one.is_target else 0
        first = max(start - lag_s, 0)
        last = max(stop - lag_s, min(first + lag_s, stop))
        causes = tuple(Cause(name, mean_of(walk[name].iloc[first:last]), ordinary[name]) for name in names)
        here, origin = Stretch.of_rows(walk, start, stop), Stretch.of_rows(walk, first, last)
        value = quantity(one.column).mean(values[start:stop])
        worse = better * 100 * (1 - value / prediction.typical[target]) if one.in_percent else np.nan
        zones.append(RiskZone(target, here, worse, causes, origin, value, limit))
    return zones


def margin_of(rule: RiskRule, model: ResponseModel, target: str) -> float:
    """The percent by which a target may be worse than typical: the rule's, or one that suits the model.

    That is an eighth of what the model finds between a main road and a quiet park, from 1 to 10%. Where
    even that contrast is unclear it is 10%, so that a guess marks no zones.
    """
    if rule.margin_percent is not None:
        return rule.margin_percent
    if target not in model.targets or (contrast := road_to_park(model)[target]).unclear:
        return _WIDEST_MARGIN
    percent = abs(contrast.change) / contrast.outcome.percent_of(model.card.targets[target].typical)
    return min(max(round(2 * percent / _MARGINS_IN_CONTRAST) / 2, TOO_SMALL_PERCENT), _WIDEST_MARGIN)


def road_to_park(model: ResponseModel) -> dict[str, Change]:
    """What the model finds for each target between a bare main road and a quiet park."""
    if model not in _CONTRASTS:
        street = pd.DataFrame({name: [seen.reference] for name, seen in model.card.inputs.items()})
        road, park = (
            predict(street.assign(**{name: ends[side] for name, ends in _ROAD_AND_PARK.items()}), model)
            for side in (0, 1)
        )
        _CONTRASTS[model] = {
            name: Change.between(outcome(name, model.card), road.members[name].T, park.members[name].T, "")
            for name in model.targets
        }
    return _CONTRASTS[model]


def limit_of(rule: RiskRule, model: ResponseModel, target: str, today: Prediction) -> float:
    """The value past which a row is at risk, in the unit of the outcome's `column`."""
    one = outcome(target, model.card)
    if not one.is_target:
        return one.limit
    level = today.typical[target]
    return level - one.better * margin_of(rule, model, target) * one.percent_of(level)


def unjudged_rows(walk: pd.DataFrame, one: Outcome) -> Mask:
    """Where no zone is drawn: the map is too thin for the view, or the street's own figure is assumed."""
    if one.is_target or one.name == "shade":
        return thin_rows(walk)
    return np.asarray(np.all([assumed_rows(walk, name) for name in one.inputs], axis=0))


def known_excess(walk: pd.DataFrame, one: Outcome, values: Floats, limit: float) -> Floats:
    return np.where(unjudged_rows(walk, one), np.nan, one.excess(values, limit))


def risk_is_known(walk: pd.DataFrame, card: ModelCard, target: str, seconds_today: float) -> bool:
    """To find no zone says nothing of a street that is only assumed, or a target with no good direction."""
    one = outcome(target, card)
    assumed = source_of([walk], one.inputs) == Source.ASSUMED
    thin = unjudged_rows(walk, one).mean() > _THIN_SHARE
    return seconds_today > 0 or (bool(one.better) and not assumed and not thin)


def worst_first(zones: Iterable[RiskZone]) -> list[RiskZone]:
    """The order in which pages, maps and reports number zones."""
    return sorted(zones, key=lambda zone: (-np.nan_to_num(zone.worse_percent), -abs(zone.value - zone.limit)))


def rows_at_risk(comparison: Comparison, target: str, rule: RiskRule = USUAL_RULE) -> tuple[Mask, Mask]:
    """The rows of today's zones, and of what the scenario leaves of them or adds."""
    (before, after), along = _excesses(comparison, target, rule), metres(comparison.walk)
    return rule.zone_rows(before, along), rule.rows_left(before, after, along)


def risk_columns(comparison: Comparison, target: str) -> dict[str, Mask]:
    """`rows_at_risk` for a table, where a column of False must not stand for "not known"."""
    walk, card = comparison.walk, comparison.model.card
    one = outcome(target, card)
    if not has_values(walk, "distance"):
        raise InputError("A risk zone is a length of street, and this walk has no positions. Add them.")
    if not one.better:
        raise InputError(f"Neither more nor less {target} is known to be worse. Choose another outcome.")
    before, after = rows_at_risk(comparison, target)
    if target not in comparison.outcomes or not risk_is_known(walk, card, target, before.sum()):
        raise InputError(
            f"Too little is known of this street to find risk zones by {target}. "
            "Give a map that covers it with --osm."
        )
    return {"at_risk_before": before, "at_risk_after": after}


def at_risk_words(comparison: Comparison, target: str) -> str:
    """Where `rows_at_risk` lie, such as "Risk zones, with sound level above 65 dB: 217–827 m before; ..."."""
    one = outcome(target, comparison.model.card)
    limit = limit_of(USUAL_RULE, comparison.model, target, comparison.today)
    meaning, along = quantity(one.column), outcome(one.column, comparison.model.card)
    before, after = (
        ", ".join(str(Stretch.of_rows(comparison.walk, *span)) for span in runs(rows)) or "none"
        for rows in rows_at_risk(comparison, target)
    )
    past = f"{meaning.label.lower()} {'below' if meaning.better > 0 else 'above'} {along.text(limit)}"
    return f"Risk zones, with {past}: {before} before; {after} after."


def seconds_at_risk(comparison: Comparison, target: str, rule: RiskRule = USUAL_RULE) -> tuple[int, int]:
    """The seconds at risk before and after, as `RiskRule.seconds` counts them."""
    (before, after), along = _excesses(comparison, target, rule), metres(comparison.walk)
    return rule.seconds(before, before, along), rule.seconds(before, after, along)


def _excesses(comparison: Comparison, target: str, rule: RiskRule) -> list[Floats]:
    one, limit = (
        outcome(target, comparison.model.card),
        limit_of(rule, comparison.model, target, comparison.today),
    )
    return [known_excess(comparison.walk, one, values, limit) for values in comparison.values(target)]


def _ordinary(one: Outcome, card: ModelCard) -> dict[str, float]:
    """The level that each input is returned to, in search of a zone's cause. Shade has no such input."""
    if one.is_target:
        return {name: card.inputs[name].reference for name in one.inputs}
    if one.law is None:
        return {} if one.name == "shade" else {one.column: one.limit}
    return {name: quantity(name).default or 0.0 for name in one.inputs}


def _set(walk: pd.DataFrame, column: str, level: float) -> pd.DataFrame:
    values = np.where(walk[column].notna(), level, np.nan)
    return with_share(walk, column, values) if column in SHARES else walk.assign(**{column: values})
