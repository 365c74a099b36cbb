"""The HTML of the figures beside a map or a photo, or on a workshop's wall. All text in it is escaped."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
import pandas as pd
import segno

from streetphys_core.perception.scorer import UNCHECKED, UNPROVEN, Agreement, criteria_in
from streetphys_core.places.accuracy import error_of
from streetphys_core.quantities import ELEMENT_PREFIX, ERROR, quantity, score_quantity
from streetphys_core.response.predict import Prediction
from streetphys_core.scenarios.compare import Comparison
from streetphys_core.scenarios.looks import looks_change
from streetphys_core.scenarios.outcomes import Verdict
from streetphys_core.scenarios.zones import RiskZone
from streetphys_core.views.headline import TONES
from streetphys_core.views.palette import INK, format_estimate, format_value, title
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.words import causes_words, zone_words
from streetphys_core.vision.overlay import class_colours
from streetphys_core.walk import Mask, recorded_columns, source_column
from streetphys_core.workshop.room import Proposal

QUESTIONS = {
    "beautiful": "more beautiful",
    "safe": "safer",
    "lively": "livelier",
    "wealthy": "wealthier",
    "boring": "more boring",
    "depressing": "more depressing",
}

_SHOWN_INPUTS = ("greenery", "sky", "building", "spl", "birdsong")
_MAX_RECORDINGS = 4
_POOR_SHARE = 0.7
_PLACING = ("file", "t", "time", "lat", "lon", "heading", "view", "model_label")


def facts_html(walk: pd.DataFrame, prediction: Prediction, row: int) -> str:
    """The predictions, recordings and main inputs at one row, each with its source."""
    here = walk.iloc[row]
    facts = [
        (title(target), format_value(target, prediction.mean[target].iloc[row]), "predicted")
        for target in prediction.mean
    ]
    recorded = recorded_columns(walk)
    for column in (*recorded[:_MAX_RECORDINGS], *_SHOWN_INPUTS):
        stated = here.get(source_column(column))
        source = "gap" if np.isnan(here[column]) else stated if isinstance(stated, str) else "measured"
        value = format_estimate(column, here[column], error_of(walk, column, slice(row, row + 1)))
        facts.append((quantity(column).label, value, source))
    cells = "".join(
        f"<span>{escape(label)}</span><b>{escape(value)}</b>"
        f'<span class="chip {escape(source)}">{escape(source)}</span>'
        for label, value, source in facts
    )
    return f'<div class="facts">{cells}</div>'


def zone_html(number: int, zone: RiskZone, shape: RouteShape, today: Comparison) -> str:
    place = escape(shape.place(zone.stretch)).replace(str(zone.stretch), f"<nobr>{zone.stretch}</nobr>")
    return (
        f'<div class="zone"><span class="number">{number}</span><b>{place}</b><br>'
        f"{escape(zone_words(zone, today))}"
        f'<div class="quiet">Likely cause, on {zone.origin}: {escape(causes_words(zone))}</div></div>'
    )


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
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table class="listed"><thead><tr>{head}</tr></thead>{body}</table>' if rows else ""


def usable_html(quality: pd.DataFrame) -> str:
    """One tile per stream: the share of the walk for which it gives a value."""
    tiles = "".join(
        f'<div class="tile"><b class="{"worse" * (share < _POOR_SHARE)}">{share:.0%}</b>'
        f'<span class="quiet">{escape(stream)} usable</span></div>'
        for stream, share in zip(quality["stream"], quality["usable_share"], strict=True)
    )
    return f'<div class="tiles">{tiles}</div>'


def classes_html(shares: Mapping[str, float]) -> str:
    """The overlay's legend: each class that fills at least 1% of the view, largest first."""
    seen = {
        name.removeprefix(ELEMENT_PREFIX): share
        for name, share in shares.items()
        if name.startswith(ELEMENT_PREFIX)
    }
    colours = class_colours(tuple(seen))
    keys = "".join(
        f'<span><i style="background:{colours[name]}"></i>{escape(name)} {share:.0%}</span>'
        for name, share in sorted(seen.items(), key=lambda item: -item[1])
        if share >= 0.01
    )
    return f'<div class="classes">{keys}</div>'


def scores_html(row: pd.Series) -> str:
    """One tile for each of an image's scores, with its error if that is known."""

    def tile(name: str) -> str:
        score = format(row[name], ".1f").replace("nan", "–")
        error = f'<span class="quiet">± {row[name + ERROR]:.1f}</span>' if name + ERROR in row else ""
        label = escape(score_quantity(name).label)
        return f'<div class="tile"><b>{score}</b>{error}<div class="quiet">{label}</div></div>'

    return f'<div class="tiles scores">{"".join(map(tile, criteria_in(row.index)))}</div>'


def tidy_photo_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Without the elements, the errors, the label and empty columns."""
    hidden = [name for name in scores if name.startswith(ELEMENT_PREFIX) or name.endswith(ERROR)]
    kept = scores.drop(columns=[*hidden, "model_label"], errors="ignore")
    return kept.dropna(axis=1, how="all").round(dict.fromkeys(kept.columns.difference(_PLACING), 2))


def question_html(criterion: str) -> str:
    if criterion in QUESTIONS:
        return f'<div class="question">Which place looks <b>{QUESTIONS[criterion]}</b>?</div>'
    return f'<div class="question">Which place is better described as <b>{escape(criterion)}</b>?</div>'


def agreement_html(agreement: Agreement | None) -> str:
    """How often the model, going by the words alone, chose as the room did."""
    if agreement is None:
        words = f"The model’s scores for these words are {UNCHECKED}."
    else:
        verdict = "better than chance" if agreement.beats_chance else UNPROVEN
        words = (
            f"The model agrees with <b>{agreement.share:.0%}</b> of the votes "
            f"({100 * agreement.low:.0f} to {agreement.high:.0%}): {verdict}."
        )
    return f'<div class="agreement">{words}</div>'


def proposals_html(ranked: Mapping[int, tuple[Proposal, Verdict]], chosen: int) -> str:
    """A button for each proposal, with its verdict and a bar for its change over the whole route."""
    sizes = {
        id: 0 if one.route.unclear else abs(np.nan_to_num(one.route.size)) for id, (_, one) in ranked.items()
    }
    most = max(sizes.values(), default=0) or 1
    return "".join(
        f'<button class="entry {TONES[verdict.route.verdict]}" data-choice="{id}" '
        f'aria-pressed="{str(id == chosen).lower()}"><strong>{escape(proposal.name)}</strong>'
        f"{_bar(sizes[id] / most)}<b>{'unclear' if verdict.route.unclear else escape(verdict.route.text)}</b>"
        f"<small>{verdict.words.capitalize()} · {escape(_proposal_words(proposal))}</small>"
        f'<small class="range">{escape(verdict.route.range_text)}</small></button>'
        for id, (proposal, verdict) in ranked.items()
    )


def tallies_html(scores: pd.DataFrame, urls: Mapping[str, str]) -> str:
    """Each photo with its score, the score's error and the number of votes that it rests on."""
    rows = scores[["photo", "score", "error", "votes"]].itertuples(index=False)
    return "".join(
        f'<div class="tally"><img src="{urls[photo]}" alt="{escape(photo)}">{_bar(score / 10)}'
        f"<b>{score:.1f}</b><small>{votes:,} vote{'s' if votes != 1 else ''}</small>"
        f'<small class="error">± {max(error, 0.1):.1f}</small></div>'
        for photo, score, error, votes in rows
        if photo in urls
    )


def pair_html(urls: Sequence[str]) -> str:
    """Two photos side by side, lettered for a show of hands."""
    figures = "".join(
        f'<figure><img src="{url}" alt="Photo {letter}"><figcaption>{letter}</figcaption></figure>'
        for letter, url in zip("AB", urls, strict=True)
    )
    return f'<div class="pair">{figures}</div>'


def ballot_html(urls: Sequence[str]) -> str:
    """Two photos to tap, with a tie between them."""
    left, right = (
        f'<button class="photo" data-choice="{side}"><img src="{url}" alt="{name} photo"></button>'
        for side, name, url in zip(("left", "right"), ("First", "Second"), urls, strict=True)
    )
    return f'{left}<button class="same" data-choice="equal">About the same</button>{right}'


def link_html(link: str) -> str:
    """A QR code, over the link that it holds."""
    code = segno.make_qr(link).svg_data_uri(dark=INK, light="#fff", omitsize=True)
    return f'<div class="join"><img src="{code}" alt="QR code of the link"><code>{escape(link)}</code></div>'


def _proposal_words(proposal: Proposal) -> str:
    return "; ".join(
        f"{one.place or 'Stretch'}, {one.stretch}: {one.description}"
        for one in proposal.scenario.interventions
    )


def _bar(share: float) -> str:
    return f'<span class="bar"><i style="width:{share:.1%}"></i></span>'
