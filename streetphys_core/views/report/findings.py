"""A report's findings, in plain words and in tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from streetphys_core.places.accuracy import error_of, error_words
from streetphys_core.places.completeness import lack_words
from streetphys_core.places.names import street_stretches
from streetphys_core.places.surroundings import off_map_m
from streetphys_core.quantities import mean_of, quantity
from streetphys_core.scenarios.interventions import Intervention
from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.options import PER
from streetphys_core.scenarios.zones import risk_is_known
from streetphys_core.views import words
from streetphys_core.views.palette import format_estimate, format_value, title
from streetphys_core.views.plans import cost_words, format_money
from streetphys_core.views.profile import profile_of
from streetphys_core.views.report.dossier import Dossier, Option
from streetphys_core.views.words import source_words, with_range
from streetphys_core.walk import Source, Stretch, runs, source_of, sources

Finding = tuple[str, str]
"""A statement, and what backs it."""

_MAX_STREETS = 10
_SHORTEST_STREET_M = 25
_MAX_LISTED_STRETCHES = 3


def duration(seconds: float) -> str:
    if np.isnan(seconds):
        return "not known"
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    if seconds < 60:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if minutes < 10 else f"{minutes} min"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def findings(dossier: Dossier) -> list[Finding]:
    return [*_today(dossier), *_zones(dossier), *_options(dossier), *_room(dossier)]


def all_assumed(dossier: Dossier) -> bool:
    return words.all_assumed(dossier.walk, dossier.model.card, dossier.targets[0])


def risk_known(dossier: Dossier, target: str) -> bool:
    """Whether to find no zone says something of this street."""
    return risk_is_known(dossier.walk, dossier.model.card, target, 0)


def limits(dossier: Dossier) -> list[str]:
    """What a reader must know before relying on the figures."""
    card = dossier.model.card
    target = next(name for name in dossier.targets if name in card.targets)
    missing_s = int(dossier.today.mean[target].isna().sum())
    off_m = 0 if dossier.extract is None else off_map_m(dossier.walk, dossier.extract)
    own = dossier.today.typical[target] != card.targets[target].typical
    walker = "a walker whose usual level was given" if own else "a typical walker"
    sentences = [
        f"The body's figures are predicted for {walker}, by a model {card.label.lower()}.",
        f"{card.targets[target].caveat}." if card.targets[target].caveat else "",
        f"The inputs are {source_of([dossier.walk], dossier.model.inputs)}.",
        error_words(dossier.walk),
        f"{off_m:,.0f} m lie off the map, where unmeasured inputs are assumed." if off_m else "",
        lack_words(dossier.walk, dossier.extract),
        (
            f"For {duration(missing_s)} of the walk there are no data, and nothing is predicted."
            if missing_s
            else ""
        ),
        words.outside_words(dossier.walk, dossier.today),
        (
            f"{counted(dossier.unreadable, 'saved scenario')} could not be opened for this report."
            if dossier.unreadable
            else ""
        ),
    ]
    return list(filter(None, sentences))


def doubts(dossier: Dossier, option: Option) -> list[str]:
    """What one scenario's figures rest on that the others' may not."""
    scenario = option.scenario.in_catalogue(dossier.catalogue)
    sentences = [
        *words.doubt_words(scenario, dossier.model.card),
        (
            "Some of its measures have placeholder effects and prices."
            if any(measure.placeholder for one in scenario.interventions for measure in one.measures)
            else ""
        ),
        words.outside_words(dossier.walk, option.comparison.proposed),
    ]
    return list(filter(None, sentences))


@dataclass(frozen=True)
class InputRow:
    """An input's mean on the route, and for each source a phrase on how much of the route it covers."""

    column: str
    mean: str
    sources: list[tuple[str, str]]


def street_table(dossier: Dossier) -> pd.DataFrame:
    """The route's longest visits to a street, in walking order, with the means on each."""
    walk, names, today = dossier.walk, dossier.shape.names, dossier.baseline
    visits = [] if names is None else street_stretches(walk, names)
    longest = sorted(visits, key=lambda visit: visit[1].start - visit[1].end)[:_MAX_STREETS]
    shown = [v for v in visits if v in longest and v[1].end - v[1].start >= _SHORTEST_STREET_M]
    headings = {name: f"{quantity(name).label}, {source_words(walk, name)}" for name in ("greenery", "spl")}
    headings["pleasantness"] = quantity("pleasantness").label
    headings.setdefault(dossier.targets[0], title(dossier.targets[0]))
    return pd.DataFrame(
        {"Street": name, "Stretch": str(stretch)}
        | {
            heading: format_value(one, today.change(one, stretch.rows(walk)).before)
            for one, heading in headings.items()
        }
        for name, stretch in [*shown, ("Whole route", Stretch(0, dossier.shape.length_m + 1e-6))]
    )


def input_rows(dossier: Dossier) -> list[InputRow]:
    walk, rows = dossier.walk, []
    for column in dict.fromkeys(("greenery", "spl", *dossier.model.inputs)):
        origin = sources(walk, column).fillna("gap")
        covered = [
            (name, _extent(walk, origin == name))
            for name in (*map(str, Source), "gap")
            if (origin == name).any()
        ]
        rows.append(
            InputRow(column, format_estimate(column, mean_of(walk[column]), error_of(walk, column)), covered)
        )
    return rows


def priced_measures(dossier: Dossier) -> list[Measure]:
    """The catalogue's entries that some scenario's or proposal's cost rests on."""
    used = {name for one in (*dossier.options, *dossier.proposals) for name in one.costs["measure"]}
    return [measure for measure in dossier.catalogue.measures if measure.name in used]


def effect_words(measure: Measure) -> str:
    """A measure's typed effects, in the words of a slider's, and where it fits."""
    sliders = Intervention(Stretch(), measure.greenery_points, measure.spl_db, measure.birdsong_share)
    typed = sliders.description if measure.effects else "none"
    acts = f"On a map: {measure.action}. With none: {typed}." if measure.action else f"{typed}."
    needs = ", ".join(filter(None, [measure.fit, f"{measure.room_m:g} m of room" if measure.room_m else ""]))
    return f"{acts} Needs {needs}." if needs else acts


def rate_words(option: Option) -> str:
    """The change over the whole route for each `PER` of money."""
    route, rate = option.verdict.route, option.figures["benefit_per_100k"]
    if route.unclear and np.isfinite(rate):
        return "unclear"
    return route.outcome.change_text(rate * route.outcome.better)


def by_statement(statements: Mapping[str, str]) -> dict[str, str]:
    """Each statement once, with the names of the columns that it is about."""
    return {
        said: ", ".join(quantity(column).label for column in statements if statements[column] == said)
        for said in filter(None, statements.values())
    }


def _today(dossier: Dossier) -> Iterator[Finding]:
    shape, profile = dossier.shape, profile_of(dossier.baseline, dossier.targets[0])
    one, pieces = profile.outcome, profile.by_piece(shape.pieces)
    target, meaning, values = one.column, quantity(one.column), np.array([piece.before for piece in pieces])
    typical = format_value(target, profile.middle)
    if all_assumed(dossier):
        yield (
            "Today's street is assumed, not known.",
            "Nothing that the model responds to was measured or estimated from a map, so what follows rests "
            "on assumed values. A map or measurements would show where the route needs work.",
        )
    elif not one.inputs:
        yield "The model found no effect of the street.", f"No input moves {title(target)} in its data."
    elif np.isnan(values).all():
        yield "Nothing can be predicted on the map.", "No second has both a position and all the inputs."
    elif one.is_target and not profile.is_clear("before"):
        low, high = (format_value(target, float(end(values))) for end in (np.nanmin, np.nanmax))
        yield (
            "No part of the walk is predicted to differ clearly from a typical street.",
            f"{title(target)} lies between {low} and {high}; typical is {typical}.",
        )
    elif abs(one.size(np.nanmin(values), np.nanmax(values))) < one.least:
        mean = format_value(target, float(np.nanmean(values)))
        yield "The walk is much the same all along.", f"{title(target)} stays near {mean}."
    else:
        worst, best = np.nanargmin(values), np.nanargmax(values)
        worse = meaning.when_higher if meaning.better < 0 else meaning.when_lower
        if meaning.better < 0:
            worst, best = best, worst
        here, there = (shape.piece_labels[at].replace(" · ", ", on ") for at in (worst, best))
        subject = "The walk is predicted to feel" if meaning.better else f"{meaning.label} is predicted to be"
        least, most = (
            with_range(pieces[at].before_text, pieces[at].before_range_text) for at in (worst, best)
        )
        yield (
            f"{subject if one.is_target else 'The route is'} {worse} at {here}{',' * (', on ' in here)} "
            "than anywhere else.",
            f"{title(target)} is {least} there, and {most} at {there}.",
        )


def _zones(dossier: Dossier) -> Iterator[Finding]:
    target, rule = dossier.targets[0], dossier.rule
    if zones := dossier.zones[target]:
        share = min(sum(zone.stretch.end - zone.stretch.start for zone in zones) / dossier.shape.length_m, 1)
        worst, which = zones[0], "The worst" if zones[1:] else "It"
        yield (
            f"{max(share, 0.01):.0%} of the route lies in {counted(len(zones), 'risk zone')}.",
            f"{which} is at {dossier.shape.place(worst.stretch)}. "
            f"{words.zone_words(worst, dossier.baseline)}. "
            f"Likely cause: {words.causes_words(worst)}. The place to build is {worst.origin}.",
        )
    elif dossier.outcome.better and dossier.outcome.inputs and not all_assumed(dossier):
        if risk_known(dossier, target):
            yield "There is no risk zone.", words.no_zone_words(dossier.baseline, target, rule)
        else:
            lacks = lack_words(dossier.walk, dossier.extract)
            yield "Risk is not known.", lacks or "The view along this route is only assumed."


def _options(dossier: Dossier) -> Iterator[Finding]:
    options = dossier.options
    if not options:
        return
    best = max(options, key=lambda one: one.verdict.rank)
    if not best.verdict.helps:
        yield "No scenario clearly helps.", f"The best is “{best.name}”. {_outcome(best)}"
        return
    measured = best.verdict.route.benefit > 0 and not best.verdict.route.unclear
    rank = f"would help most, of {len(options)} scenarios" if measured and options[1:] else "would help"
    yield f"“{best.name}” {rank}.", _outcome(best)
    helping = [one for one in options if one.verdict.helps and not one.verdict.route.unclear]
    priced = [one for one in helping if one.figures["benefit_per_100k"] > 0]
    if len(priced) > 1:
        value = max(priced, key=lambda one: one.figures["benefit_per_100k"])
        among = ", of those with a price" if len(priced) < len(helping) else ""
        worth = f"It gives {rate_words(value)} per {format_money(PER, dossier.catalogue.currency)}."
        yield (
            f"“{value.name}” gives the most for the money{among}.",
            worth if value is best else f"{worth} {_outcome(value)}",
        )


def _room(dossier: Dossier) -> Iterator[Finding]:
    if dossier.room is None:
        return
    made, photos = dossier.proposals, dossier.room.scores["photo"].nunique()
    deeds = {
        f"made {counted(len(made), 'proposal')}": len(made),
        f"voted on {counted(photos, 'photo')}": photos,
    }
    done = [deed for deed, number in deeds.items() if number]
    leads = made and made[0].verdict.helps
    if done:
        yield (
            f"The room {' and '.join(done)}.",
            f"“{made[0].name}” ranks first. {_outcome(made[0])}" if leads else "",
        )


def _outcome(option: Option) -> str:
    row, verdict = option.figures, option.verdict
    clear = [
        f"{one.words} {with_range(one.text, one.range_text)}" for one in (*verdict.gains, *verdict.losses)
    ]
    here = f"Where it acts: {', '.join(clear) or 'no clear effect'}."
    same = verdict.route.words == "no change"
    moves = "stays the same" if same else f"changes by {words.change_words(verdict.route)}"
    change = f"{title(row['target'])} {moves}"
    before, after = duration(row["risk_s_before"]), duration(row["risk_s_after"])
    risk = f", and time in risk zones goes from {before} to {after}" if before != after else ""
    outcome = f"{here} Over the whole route, {change}{risk}. {cost_words(option.costs)}"
    return f"{outcome} {words.trees_words(option.scenario)}".strip()


def _extent(walk: pd.DataFrame, rows: pd.Series) -> str:
    if rows.all():
        return "all along"
    spans, share = runs(rows), f"{np.clip(rows.mean(), 0.01, 0.99):.0%} of the time"
    if len(spans) > _MAX_LISTED_STRETCHES or walk["distance"][rows].isna().any():
        return share
    return f"{share}: {', '.join(str(Stretch.of_rows(walk, *span)) for span in spans)}"
