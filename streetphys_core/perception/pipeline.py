"""From an image to its shares and scores, in one pass through each network."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from streetphys_core.errors import InputError
from streetphys_core.perception.journal import packed
from streetphys_core.perception.scorer import Scorer, load_scorer
from streetphys_core.quantities import ELEMENT_PREFIX
from streetphys_core.readers.photos import SIDE_PX
from streetphys_core.vision.backbone import (
    LAYERS,
    Backbone,
    Features,
    Inception,
    load_backbone,
    load_named_backbone,
)
from streetphys_core.vision.hub import SIGLIP
from streetphys_core.vision.images import Pixels, fitted
from streetphys_core.vision.named_model import NamedSegmenter, load_named_segmenter
from streetphys_core.vision.shares import Segmentation, ShareHead, load_share_head
from streetphys_core.vision.siglip import ImageEncoder, load_image_encoder, siglip_source

_SEGMENTER_SIDE_PX = 640
_SEGMENTER_LONG_SIDE_PX = 1280


@dataclass(frozen=True, eq=False)
class Analysis:
    segmentation: Segmentation
    values: dict[str, float]
    """The four shares, the scores and their errors, then the elements."""
    embedding: NDArray[np.float32] | None = None


@dataclass(frozen=True, eq=False)
class View:
    """All that the models need of an image: small, upright, and without its name or tags."""

    pixels: Pixels
    larger: Image.Image | None
    """For a named segmenter."""


@dataclass(frozen=True, eq=False)
class Analyser:
    backbone: Backbone
    share_head: ShareHead
    scorer: Scorer | None
    label: str
    segmenter: NamedSegmenter | None = None
    scorer_backbone: Callable[[Sequence[Pixels]], list[Features]] | None = None
    """For a scorer that was trained on another backbone than the share head's."""
    encoder: ImageEncoder | None = None

    @property
    def side_px(self) -> int:
        """An image with sides this long has all the detail that the models take in."""
        return _SEGMENTER_SIDE_PX if self.segmenter else SIDE_PX

    def analyse(self, image: Image.Image) -> Analysis:
        return self.analyse_views([self.view_of(image)])[0]

    def view_of(self, image: Image.Image) -> View:
        if self.segmenter is None:
            return View(fitted(image), None)
        larger = ImageOps.exif_transpose(image).convert("RGB")
        larger.thumbnail((_SEGMENTER_LONG_SIDE_PX,) * 2)
        larger.info = {}
        return View(fitted(image), larger)

    def analyse_views(self, views: Sequence[View]) -> list[Analysis]:
        """Views of one size pass through the backbone together."""
        by_size = defaultdict(list)
        for at, view in enumerate(views):
            by_size[view.pixels.shape].append(at)
        analyses = {}
        for group in by_size.values():
            pixels = [views[at].pixels for at in group]
            features = self.backbone(pixels)
            for_scores = self.scorer_backbone(pixels) if self.scorer_backbone else features
            embeddings = list(self.encoder(pixels)) if self.encoder else [None] * len(group)
            for at, own, scored, embedding in zip(group, features, for_scores, embeddings, strict=True):
                analyses[at] = self._analysis(views[at], own, scored, embedding)
        return [analyses[at] for at in range(len(views))]

    def values_of(self, views: Sequence[View]) -> list[dict[str, Any]]:
        """Each view's values and any `embedding`, as text that a job's journal can keep."""
        rows: list[dict[str, Any]] = []
        for analysis in self.analyse_views(views):
            rows.append(dict(analysis.values))
            if analysis.embedding is not None:
                rows[-1]["embedding"] = packed(analysis.embedding)
        return rows

    def to(self, device: str) -> "Analyser":
        """A copy on another device, fit to be sent to a cluster."""
        segmenter, second = self.segmenter, self.scorer_backbone
        if segmenter:
            # A transformers model that has been run holds hooks that cannot be sent, so it is built anew.
            network = type(segmenter.network)(segmenter.network.config)
            network.load_state_dict(segmenter.network.state_dict())
            segmenter = replace(segmenter, network=network.eval().to(device))
        if isinstance(second, Inception):
            second = Inception(copy.deepcopy(second.network).to(device))
        elif isinstance(second, Backbone):
            second = second.to(device)
        backbone, encoder = self.backbone.to(device), self.encoder and self.encoder.to(device)
        return replace(self, backbone=backbone, segmenter=segmenter, scorer_backbone=second, encoder=encoder)

    def _analysis(
        self, view: View, features: Features, for_scores: Features, embedding: NDArray[np.float32] | None
    ) -> Analysis:
        segmentation = self.share_head(features)
        scores = {}
        if self.scorer:
            # A scorer that reads shares learnt from this head's, whichever segmenter fills the table.
            scores = self.scorer(for_scores, segmentation.shares(), embedding) | self.scorer.errors
        if self.segmenter and view.larger:
            segmentation = self.segmenter(view.larger)
        shares = segmentation.shares()
        main = {name: share for name, share in shares.items() if not name.startswith(ELEMENT_PREFIX)}
        return Analysis(segmentation, main | scores | shares, embedding)


def load_analyser(
    *,
    backbone: str | Path | None = None,
    scorer: str | Path | Scorer | None = None,
    segmenter: str | None = None,
    scores: bool = True,
    embed: bool = False,
) -> Analyser:
    """The shipped models, or a user's own scorer or a named segmenter in their place.

    `backbone` is a folder with a copy of the shipped heads' backbone, for a machine that is offline.
    Without `scores` it finds only the shares. With `embed` it runs SigLIP whatever the scorer.
    """
    head, scoring = load_share_head(), scorer if isinstance(scorer, Scorer) else load_scorer(scorer)
    shares_label = f"Shares come from {Path(segmenter).name}" if segmenter else head.card.label
    source = str(backbone or head.card.backbone)
    loaded = load_backbone(source)
    if len(loaded.weights["layernorm.weight"]) * len(LAYERS) != head.network.patch.in_features:
        raise InputError(
            f"{source} is not the backbone that the heads need. Use a copy of {head.card.backbone}."
        )
    named = load_named_segmenter(segmenter) if segmenter else None
    if not scores:
        return Analyser(loaded, head, None, shares_label.rstrip("."), named)
    return Analyser(
        loaded,
        head,
        scoring,
        f"{shares_label.rstrip('.')}. {scoring.card.label.rstrip('.')}",
        named,
        None
        if scoring.backbone in (head.card.backbone, source, SIGLIP)
        else load_named_backbone(scoring.backbone),
        load_image_encoder(siglip_source(backbone)) if embed or scoring.card.embedding else None,
    )
