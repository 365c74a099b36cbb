"""A report's findings, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from streetphys_core.places.surroundings import off_map_m
from streetphys_core.scenarios.compare import TOO_SMALL_PERCENT
from streetphys_core.scenarios.costs import CATALOGUE, PLACEHOLDER, SLIDERS
from streetphys_core.scenarios.options import PER
from streetphys_core.views.palette import format_percent, format_value, title
from streetphys_core.views.report.dossier import Dossier, Option
from streetphys_core.views.words import causes_words, outside_words, zone_words
from streetphys_core.walk import Source, quantity, source_of

Finding = tuple[str, str]
"""A statement, and what backs it."""

_PRICES = {PLACEHOLDER: " at placeholder prices", SLIDERS: " (guessed from sliders)", CATALOGUE: ""}


def money(amount: float, currency: str) -> str:
    digits = 2 if amount < 100 and amount % 1 else 0
    return f"{amount:,.{digits}f} {currency}".strip() if np.isfinite(amount) else "no price"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return (
        f"{seconds:.0f} s"
        if seconds < 60
        else f"{seconds / 60:.1f} min"
        if minutes < 10
        else f"{minutes} min"
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def findings(dossier: Dossier) -> list[Finding]:
    return [*_today(dossier), *_zones(dossier), *_options(dossier), *_room(dossier)]


def all_assumed(dossier: Dossier) -> bool:
    """Whether nothing that moves the prediction was measured or estimated on this street."""
    used = dossier.model.card.targets[dossier.targets[0]].used
    return source_of([dossier.walk], used) == Source.ASSUMED


def limits(dossier: Dossier) -> list[str]:
    """What a reader must know before relying on the figures."""
    card, target = dossier.model.card, dossier.targets[0]
    missing_s = int(dossier.today.mean[target].isna().sum())
    off_m = 0 if dossier.extract is None else off_map_m(dossier.walk, dossier.extract)
    own = dossier.today.typical[target] != card.targets[target].typical
    sentences = [
        f"These are predictions for {'a walker whose usual level was given' if own else 'a typical walker'}, "
        "not measurements of people.",
        "The model was trained on simulated walks, so its figures are an illustration and not evidence."
        if card.simulated
        else f"The model was {card.label.lower()}.",
        f"{card.targets[target].caveat}." * bool(card.targets[target].caveat),
        f"Its inputs are {source_of([dossier.walk], dossier.model.inputs)}.",
        f"{off_m:,.0f} m lie off the map, where unmeasured inputs are assumed." * bool(off_m),
        f"For {duration(missing_s)} of the walk there are no data, and nothing is predicted."
        * bool(missing_s),
        outside_words(dossier.walk, dossier.today),
        f"{counted(dossier.unreadable, 'saved scenario')} could not be opened for this report."
        * bool(dossier.unreadable),
    ]
    return list(filter(None, sentences))


def doubts(dossier: Dossier, option: Option) -> list[str]:
    """What one scenario's figures rest on that the others' may not."""
    card, built = dossier.model.card, option.scenario.in_catalogue(dossier.catalogue).interventions
    changed = sorted({column for one in built for column in one.columns})

    def about(columns: Sequence[str], sentence: str) -> str:
        return sentence.format(" and ".join(quantity(name).label.lower() for name in columns)) * bool(columns)

    sentences = [
        about(
            [c for c in changed if c not in card.inputs],
            "The model cannot judge {}: it is priced, but has no effect here.",
        ),
        about([c for c in changed if c in card.assumed], "The effect of {} is an assumption."),
        "Some of its measures have placeholder effects and prices."
        * any(measure.placeholder for one in built for measure in one.measures),
        outside_words(dossier.walk, option.comparison.proposed),
    ]
    return list(filter(None, sentences))


def _today(dossier: Dossier) -> Iterator[Finding]:
    target, shape = dossier.targets[0], dossier.shape
    meaning, values = quantity(target), shape.pieces.mean(dossier.today.mean[target])
    typical = format_value(target, dossier.today.typical[target])
    if all_assumed(dossier):
        yield (
            "Today's street is assumed, not known.",
            "The route has no map and no measurements, so what follows rests on assumed values. "
            "Add a map to learn where it needs work.",
        )
    elif not dossier.model.card.targets[target].used:
        yield "The model found no effect of the street.", f"No input moves {title(target)} in its data."
    elif np.isnan(values).all():
        yield "Nothing can be predicted on the map.", "No second has both a position and all the inputs."
    elif np.nanmax(values) - np.nanmin(values) < TOO_SMALL_PERCENT / 100 * abs(np.nanmean(values)):
        mean = format_value(target, np.nanmean(values))
        yield (
            "The walk feels much the same all along.",
            f"{title(target)} stays near {mean}; typical is {typical}.",
        )
    else:
        high, low = (
            f"{format_value(target, values[at])} (at {shape.piece_labels[at].replace(' · ', ', ')})"
            for at in (np.nanargmax(values), np.nanargmin(values))
        )
        yield (
            f"{meaning.label} changes along the route.",
            f"{meaning.technical or meaning.label} is predicted to range from {low} to {high}. Typical is {typical}.",
        )


def _zones(dossier: Dossier) -> Iterator[Finding]:
    target, rule = dossier.targets[0], dossier.rule
    if zones := dossier.zones[target]:
        length = sum(zone.stretch.end - zone.stretch.start for zone in zones)
        worst = max(zones, key=lambda zone: zone.worse_percent)
        yield (
            f"{min(length / dossier.shape.length_m, 1):.0%} of the route lies in {counted(len(zones), 'risk zone')}.",
            f"{'The worst' if len(zones) > 1 else 'It'} is at {dossier.place(worst.stretch)}. {zone_words(worst)}. "
            f"Likely cause: {causes_words(worst)}. The body lags, so build on {worst.origin}.",
        )
    elif quantity(target).better and dossier.model.card.targets[target].used and not all_assumed(dossier):
        yield (
            "There is no risk zone.",
            f"No stretch of {rule.min_length_m:g} m is {rule.margin_percent:g}% worse than typical.",
        )


def _options(dossier: Dossier) -> Iterator[Finding]:
    options, target = dossier.options, dossier.targets[0]
    helping = [one for one in options if one.comparison.change(target).verdict > 0]
    if helping:
        best = max(helping, key=lambda one: one.figures["benefit_percent"])
        rank = f"does best of the {len(options)} scenarios" if len(options) > 1 else "improves the walk"
        yield f"“{best.name}” {rank}.", _outcome(dossier, best)
        priced = [one for one in helping if np.isfinite(one.figures["benefit_per_100k"])]
        if len(priced) > 1:
            value = max(priced, key=lambda one: one.figures["benefit_per_100k"])
            rate = f"{format_percent(value.figures['benefit_per_100k'])} per {money(PER, dossier.catalogue.currency)}"
            backing = f"That is {rate}." if value is best else f"{_outcome(dossier, value)} That is {rate}."
            yield f"“{value.name}” gives the most for the money.", backing
    elif options:
        most = max(options, key=lambda one: abs(one.figures["change_percent"]))
        claim = (
            "No scenario clearly improves the route as a whole."
            if quantity(target).better
            else "Scenarios were tried."
        )
        yield claim, f"“{most.name}” changes it most. {_outcome(dossier, most)}"


def _room(dossier: Dossier) -> Iterator[Finding]:
    if dossier.room is None:
        return
    made, photos = dossier.proposals, dossier.room.scores["photo"].nunique()
    done = [f"made {counted(len(made), 'proposal')}"] * bool(made) + [
        f"voted on {counted(photos, 'photo')}"
    ] * bool(photos)
    leads = made and made[0].comparison.change(dossier.targets[0]).verdict > 0
    if done:
        yield (
            f"The room {' and '.join(done)}.",
            f"“{made[0].name}” does best. {_outcome(dossier, made[0])}" if leads else "",
        )


def _outcome(dossier: Dossier, option: Option) -> str:
    row = option.figures
    words = f"Over the whole route, {title(row['target'])} changes by {format_percent(row['change_percent'])} ({row['words']})"
    if row["risk_s_before"] != row["risk_s_after"]:
        words += f" and time in risk zones goes from {duration(row['risk_s_before'])} to {duration(row['risk_s_after'])}"
    if np.isnan(row["cost"]):
        return f"{words}. Part of it has no price."
    return f"{words}, for {money(row['cost'], dossier.catalogue.currency)}{_PRICES[row['cost_basis']]}."
