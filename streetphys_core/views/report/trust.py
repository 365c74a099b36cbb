"""How far to trust a report: what each figure rests on, and how well that has been checked."""

import json
from collections.abc import Iterator

from streetphys_core.places.accuracy import SOURCE_ERROR, format_error, typical_errors
from streetphys_core.places.pleasantness import pleasantness_card
from streetphys_core.places.view import GREENERY_CARD
from streetphys_core.quantities import quantity
from streetphys_core.scenarios.outcomes import FROM_MAP, STREET_OUTCOMES
from streetphys_core.scenarios.zones import road_to_park
from streetphys_core.views.palette import title
from streetphys_core.views.report.dossier import Dossier
from streetphys_core.views.words import with_range
from streetphys_core.walk import Source, source_of

Ground = tuple[str, str, str]
"""A figure, the label of what it rests on, and what a sceptic should know of it."""

_UNCHECKED = {
    Source.MEASURED: "What was measured is taken as exact, and holds for the day and hour of the recording.",
    Source.ASSUMED: "What is assumed is a default or the designer's own entry. Its range is that of a "
    "guess, and it is no evidence of today's street.",
    Source.SIMULATED: "What is simulated was made up by a program, and says nothing of a real street.",
}
_OLD_RANGE = (
    "An earlier version trained this model, and its ranges can be far too narrow. "
    "Train it again before you quote them."
)


def grounds(dossier: Dossier) -> list[Ground]:
    """Only for the inputs and the model that this report used."""
    return [*_street(dossier), *_sound(dossier), _body(dossier)]


def _street(dossier: Dossier) -> Iterator[Ground]:
    walk, green = dossier.walk, json.loads(GREENERY_CARD.read_bytes())
    off = {name: format_error(name, error) for name, error in typical_errors().items()}
    estimates = {
        "spl": f"An estimate from the map was typically off by {off['spl']} where it was checked, and may be "
        "off by more here. Traffic that nobody counted is assumed from the class of road.",
        "greenery": f"An estimate from the map was typically off by {off['greenery']} (correlation "
        f"{green['held_out']['all']['model']['r']:.2f}), on ground that it was not fitted to. It was checked "
        f"on this alone: {green['data'][0].lower()}{green['data'][1:]}.",
    }
    if dossier.street.layers or "Photos or video" in dict(dossier.origins):
        own = " An estimate from an added layer or from photos is given the same error, unchecked."
        estimates = {name: words + own for name, words in estimates.items()}
    for name, label in (("spl", "Sound level"), ("greenery", "Green view")):
        said, found = {Source.ESTIMATED: estimates[name], **_UNCHECKED}, source_of([walk], [name])
        words = " ".join(sentence for source, sentence in said.items() if source in found)
        yield label, STREET_OUTCOMES[name].basis(walk), words or "This walk has no data on it."
    if "shade" in dossier.baseline.outcomes:
        yield (
            "Shade",
            FROM_MAP,
            f"Cast by the mapped buildings and trees under a clear sky, for {dossier.baseline.sun_words}. "
            "Today's shade has not been checked against measurements, so it has no range.",
        )


def _sound(dossier: Dossier) -> Iterator[Ground]:
    one = dossier.baseline.outcomes.get("pleasantness")
    if one is None or one.is_target:
        return
    card = pleasantness_card()
    held_out = card.scores["held-out sites"]
    yield (
        "How it sounds",
        one.basis(dossier.walk),
        f"Fitted to {card.data} ({card.credit}). At a site that it had not seen, it missed the mean rating "
        f"by {held_out['site_error']:.2f} on the scale of −1 to 1, and followed single people's ratings "
        f"with a rank correlation of {held_out['spearman']:.2f}. There, people rated the sources of sound "
        f"themselves. Here this is assumed: {card.assumed[0].lower()}{card.assumed[1:]} A share that was not "
        f"measured is taken to be off by {format_error('traffic', SOURCE_ERROR)}.",
    )


def _body(dossier: Dossier) -> Ground:
    card = dossier.model.card
    name = next(one for one in dossier.targets if one in card.targets)
    target, contrast = card.targets[name], road_to_park(dossier.model)[name]
    if card.simulated:
        learnt = "No real walker has been used to fit or to test this model."
    else:
        beats = "did" if target.beats_constant else "was not shown to do"
        learnt = (
            f"{card.label}. On walks that it had not seen (split by {target.held_out.split}), it {beats} "
            "better than a constant. What it found is an association, which does not prove a cause."
        )
    sentences = [
        learnt,
        f"From a bare main road to a quiet park it gives {with_range(contrast.text, contrast.range_text)}.",
        "" if card.teacher else _OLD_RANGE,
        *(
            f"{quantity(column).label}: {card.evidence[column]}"
            for column in target.used
            if card.simulated and column in card.evidence
        ),
        f"{target.caveat}." if target.caveat else "",
    ]
    basis = dossier.baseline.outcomes[name].basis(dossier.walk)
    return f"The body: {title(name)}", basis, " ".join(filter(None, sentences))
