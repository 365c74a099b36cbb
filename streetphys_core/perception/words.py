"""A scorer for any criterion, made from its words and their opposite with no rated photo."""

import io
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from PIL import Image

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.perception.descriptors import Progress, describe_images, matched_photos
from streetphys_core.perception.refine import next_pairs, refine_scorer, words_label
from streetphys_core.perception.scorer import (
    SHIPPED_SCORER,
    TOP_SCORE,
    Scorer,
    ScorerCard,
    linear_scorer,
)
from streetphys_core.quantities import may_be_score
from streetphys_core.readers.photos import find_photos
from streetphys_core.readers.votes import CRITERION_WORDS, MAX_CRITERIA, SIDES
from streetphys_core.vision.hub import SIGLIP
from streetphys_core.vision.siglip import TextEncoder, load_text_encoder, siglip_source

TEMPLATES = (
    "a {} street",
    "a photo of a {} neighborhood",
    "a street that is {}",
    "this place looks {}",
    "street view of an area that is {}",
)
"""SigLIP learnt from captions, so the words are set in several, and the embeddings averaged."""

WORDS_SCALE = SHIPPED_SCORER / "words.safetensors"
"""How ordinary street photos spread among embeddings, and how far words were found to predict ratings."""
TERMS = (
    "May be used in paid work. The scorer is under CC BY-SA 4.0: credit SPECS (Quintana et al. 2025), "
    "Mapillary contributors and Place Pulse 1.0 (Salesses, Schechtner and Hidalgo 2013)."
)

MAX_LETTERS = 80
_RESERVED = ("image", "street", "fid", "geom", "group")
_UNVOTED_PHOTOS = 200


@dataclass(frozen=True, eq=False)
class RatedWords:
    scorer: Scorer
    next_pairs: pd.DataFrame
    left_out: list[str]
    """The images that were voted on, but are missing or cannot be read."""


def scorer_from_words(words: Mapping[str, str], *, backbone: str | Path | None = None) -> Scorer:
    """A scorer for each criterion in `words`, which gives its opposite: `{"walkable": "unwalkable"}`.

    An ordinary street scores 5. English works best. `backbone` is as in `load_analyser`.
    """
    opposites = _checked(words)
    encoder = load_text_encoder(siglip_source(backbone))
    if unread := [text for pair in opposites.items() for text in pair if not encoder.can_read(text)]:
        raise InputError(f"The model cannot read “{unread[0]}”. Write it in English words.")
    scale = safetensors.numpy.load_file(WORDS_SCALE)
    directions = np.column_stack([direction(encoder, [name], [other]) for name, other in opposites.items()])
    spread = np.sqrt(((scale["axes"] @ directions) ** 2).sum(0) + scale["rest"] * (directions**2).sum(0))
    if not spread.all():
        raise InputError("The model reads a criterion and its opposite as the same words. Change one.")
    card = ScorerCard(
        label=words_label(opposites, {}),
        data="No photo was rated on these words. Street photos of SPECS and Mapillary set only the scale.",
        terms=TERMS,
        backbone=SIGLIP,
        embedding=True,
        head="Words against their opposite",
        criteria=dict.fromkeys(opposites, "linear"),
        held_out="no test: the error is assumed from four other criteria, which people rated",
        spearman=dict.fromkeys(opposites),
        error=dict.fromkeys(opposites, round(scale["error"].item(), 2)),
        words=opposites,
    )
    weights = directions * scale["slope"] / spread
    return linear_scorer(card, scale["mean"], weights, [TOP_SCORE / 2] * len(opposites))


def direction(encoder: TextEncoder, words: Sequence[str], opposites: Sequence[str]) -> Floats:
    """The way in which a photo's embedding moves as the words fit it better and the opposites worse."""
    towards, away = (
        encoder([template.format(text) for text in side for template in TEMPLATES]).mean(0, dtype=float)
        for side in (words, opposites)
    )
    return np.asarray(towards - away)


def embed_images(
    images: Mapping[str, bytes], *, backbone: str | Path | None = None, progress: Progress | None = None
) -> pd.DataFrame:
    """A row for each readable image, under its name, from the contents of its file."""
    return _embedded(
        {name: partial(Image.open, io.BytesIO(one)) for name, one in images.items()}, backbone, progress
    )


def rate_words(
    photos: str | Path,
    words: Mapping[str, str],
    votes: pd.DataFrame | None = None,
    *,
    backbone: str | Path | None = None,
    progress: Progress | None = None,
) -> RatedWords:
    """A scorer from words, tested and refined by any votes on the photos, and the pairs to vote on next.

    The pairs are chosen among the photos that have votes and up to 200 others.
    """
    voted = [] if votes is None else list(pd.concat([votes[side] for side in SIDES]).unique())
    found = matched_photos(Path(photos), voted)
    taken = {photo.name for photo in found.values()}
    others = [photo for photo in find_photos(Path(photos)) if photo.name not in taken]
    found |= {photo.name: photo for photo in others[:: len(others) // _UNVOTED_PHOTOS + 1]}
    scorer = scorer_from_words(words, backbone=backbone)
    embeddings = _embedded({name: photo.open for name, photo in found.items()}, backbone, progress)
    return RatedWords(
        scorer if votes is None else refine_scorer(scorer, embeddings, votes),
        pd.concat([next_pairs(scorer, name, embeddings, votes) for name in scorer.heads], ignore_index=True),
        [name for name in voted if name not in embeddings.index],
    )


def criterion_name(words: str) -> str:
    """The column of a criterion that was typed, as `read_votes` would spell it."""
    name = _tidy(words)
    return next((ours for ours, spellings in CRITERION_WORDS.items() if name in spellings), name)


def _tidy(words: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", words).lower().split()).rstrip(". ")


def _checked(words: Mapping[str, str]) -> dict[str, str]:
    if not 0 < len(words) <= MAX_CRITERIA:
        raise InputError(f"Give between 1 and {MAX_CRITERIA} criteria, each with its opposite.")
    opposites: dict[str, str] = {}
    for typed, other in words.items():
        name, opposite = criterion_name(typed), _tidy(other)
        if not name or not opposite or name == criterion_name(other):
            raise InputError("Give a criterion and a different opposite, such as walkable and unwalkable.")
        if max(len(name), len(opposite)) > MAX_LETTERS:
            raise InputError(f"A criterion or its opposite has over {MAX_LETTERS} letters. Use a few words.")
        if name in _RESERVED or name in opposites or not may_be_score(name):
            raise InputError(
                f"“{name}” is the name of another column. Use other words, such as “more {name}”."
            )
        opposites[name] = opposite
    return opposites


def _embedded(
    images: Mapping[str, Callable[[], Image.Image]], backbone: str | Path | None, progress: Progress | None
) -> pd.DataFrame:
    found = describe_images(images, siglip_source(backbone), embedding=True, progress=progress)
    return pd.DataFrame(np.array(list(found.values())), list(found))
