"""Train the share head on the pixel labels, measure it on held-out places, and write it with its card.

python -m scripts.train_segmentation DATA_FOLDER [--cache FOLDER] [--out FOLDER] [--validate]
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from scripts.feature_cache import cached_features
from scripts.pixel_labels import ALLOWED, CLASSES, MEANT, SETS, Photo, label_cover, list_photos
from streetphys_core.quantities import share_members
from streetphys_core.vision.hub import DEFAULT_BACKBONE
from streetphys_core.vision.shares import (
    CELLS,
    SHIPPED_HEAD,
    ShareCard,
    ShareHead,
    ShareNetwork,
    save_share_head,
)

HIDDEN = 128
EPOCHS = 5
BATCH = 4
LEARNING_RATE = 2e-3
DECAY = 0.1
SCENE_SCALE = 0.2
"""A photo has one class token and hundreds of patches, so the token is quicker to overfit."""
SHARE_WEIGHT = 5.0
SHARPNESS = 1.6
"""Multiplies the logits. Left as trained, a little of every class leaks into photos that have none of it."""
SMALL = ("wall", "fence", "person", "cyclist", "pole", "sign", "traffic_light", "other")
SMALL_WEIGHT = 4.0
"""Without it, things narrower than a patch lose to what is behind them."""

_SHARES = share_members(CLASSES)
_IN_SHARE = torch.tensor([[name in members for name in CLASSES] for members in _SHARES.values()]).float()
_MEANT, _ALLOWED = torch.tensor(MEANT).float(), torch.tensor(ALLOWED).float()
_INSIDE = _IN_SHARE @ _MEANT.T / _MEANT.sum(1)
"""(shares, kinds of label): 1 or 0 where the label tells whether a pixel counts towards the share."""
_WEIGHTS = torch.where(_MEANT[:, [name not in SMALL for name in CLASSES]].any(1), 1.0, SMALL_WEIGHT)


@dataclass(frozen=True, eq=False)
class Example:
    photo: Photo
    patches: Tensor
    summary: Tensor
    cover: Tensor


def load_examples(data_folder: Path, photos: Sequence[Photo], cache: Path | None) -> list[Example]:
    examples = []
    computed = cached_features(data_folder, [photo.path for photo in photos], cache)
    for photo, features in zip(photos, computed, strict=True):
        rows, columns = features.patches.shape[:2]
        arrays = (
            features.patches.reshape(rows, columns, -1),
            features.summary.ravel(),
            label_cover(photo, rows * CELLS, columns * CELLS),
        )
        examples.append(Example(photo, *(torch.from_numpy(array).half() for array in arrays)))
    return examples


def _batches(examples: Sequence[Example], random: np.random.Generator) -> list[list[Example]]:
    """One epoch, in batches of one shape."""
    shuffled = [examples[index] for index in random.permutation(len(examples))]
    batches = []
    for _, group in groupby(sorted(shuffled, key=lambda one: one.cover.shape), lambda one: one.cover.shape):
        alike = list(group)
        batches += [alike[start : start + BATCH] for start in range(0, len(alike), BATCH)]
    return [batches[index] for index in random.permutation(len(batches))]


def set_loss(logits: Tensor, cover: Tensor) -> Tensor:
    """Minus the log of the probability of all the classes that a pixel's label allows, per pixel."""
    allowed = _ALLOWED @ logits.softmax(1).flatten(2)
    return -(_WEIGHTS @ (cover.flatten(2) * (allowed + 1e-8).log())).mean()


def share_loss(logits: Tensor, cover: Tensor) -> Tensor:
    """The mean absolute error of the shares of each image, over the pixels whose label can tell them."""
    fractions = _IN_SHARE @ (SHARPNESS * logits).softmax(1).flatten(2)
    inside, outside = (_INSIDE.eq(part).float() @ cover.flatten(2) for part in (1, 0))
    return (fractions * (inside + outside) - inside).mean(2).abs().mean()


def fit(examples: Sequence[Example], *, epochs: int = EPOCHS) -> ShareNetwork:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = ShareNetwork(len(examples[0].summary), HIDDEN, len(CLASSES))
    patch_spread, patch_mean = torch.std_mean(
        torch.cat([one.patches.flatten(0, 1)[::23] for one in examples]).float(), 0
    )
    scene_spread, scene_mean = torch.std_mean(torch.stack([one.summary for one in examples]).float(), 0)
    scene_spread = scene_spread / SCENE_SCALE
    batches = [batch for _ in range(epochs) for batch in _batches(examples, random)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, len(batches), pct_start=0.1)
    for batch in batches:
        patches, summary, cover = (
            torch.stack([getattr(one, part) for one in batch]).float()
            for part in ("patches", "summary", "cover")
        )
        logits = network(patches.sub_(patch_mean).div_(patch_spread), (summary - scene_mean) / scene_spread)
        optimiser.zero_grad()
        torch.autograd.backward(set_loss(logits, cover) + SHARE_WEIGHT * share_loss(logits, cover))
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        # The scaling of the inputs goes into the first layer, so that the head takes features as they come.
        network.patch.weight.div_(patch_spread)
        network.scene.weight.div_(scene_spread)
        network.patch.bias.sub_(network.patch.weight @ patch_mean + network.scene.weight @ scene_mean)
        for values in network.label.parameters():
            values.mul_(SHARPNESS)
    # Rounded as it is stored, so that the figures are those of the file.
    return network.half().float().eval()


@torch.inference_mode()
def predict(network: ShareNetwork, example: Example) -> Tensor:
    logits: Tensor = network(example.patches[None].float(), example.summary[None].float())
    return logits[0].softmax(0)


def share_errors(fractions: Tensor, cover: Tensor) -> dict[str, float]:
    """Each share's absolute error in points of the labelled pixels; NaN where the labels cannot tell it."""
    area = cover.sum((1, 2))
    predicted = _IN_SHARE @ (fractions * cover.sum(0)).sum((1, 2))
    errors = 100 * (predicted - _INSIDE @ area).abs() / area.sum()
    errors[((_INSIDE > 0) & (_INSIDE < 1) & (area > 0)).any(1)] = torch.nan
    return dict(zip(_SHARES, errors.tolist(), strict=True))


def error_table(examples: Sequence[Example], predictions: Sequence[Tensor]) -> pd.DataFrame:
    errors = pd.DataFrame(
        [share_errors(found, one.cover.float()) for one, found in zip(examples, predictions, strict=True)],
        [one.photo.source for one in examples],
    )
    return pd.concat([errors.groupby(level=0).mean(), errors.mean().to_frame("all").T]).round(2)


def overlaps(examples: Sequence[Example], predictions: Sequence[Tensor]) -> dict[str, float]:
    """Intersection over union of each class, leaving out pixels whose label allows it among others."""
    confusion = torch.zeros_like(_MEANT)
    for one, found in zip(examples, predictions, strict=True):
        confusion += one.cover.float().flatten(1) @ torch.eye(len(CLASSES))[found.argmax(0).flatten()]
    exact = _MEANT * (_MEANT.sum(1, keepdim=True) == 1)
    union = exact.T @ confusion.sum(1) + (confusion * (1 - _ALLOWED)).sum(0)
    ratios = ((confusion * exact).sum(0) / union.clamp(min=1)).tolist()
    return {name: round(ratio, 2) for name, ratio in zip(CLASSES, ratios, strict=True)}


def make_head(training: Sequence[Example], held_out: Sequence[Example]) -> ShareHead:
    network = fit(training)
    predictions = [predict(network, example) for example in held_out]
    sides = {"training": training, "held_out": held_out}
    card = ShareCard(
        label="The columns greenery, sky, road, building and element_* come from a model for research only.",
        terms="The share model's training photos include sets for research use only; for paid work, name "
        "a segmentation model whose licence allows it or import your own table of shares.",
        backbone=DEFAULT_BACKBONE,
        classes=CLASSES,
        data={
            source: {
                **about,
                **{side: sum(one.photo.source == source for one in sides[side]) for side in sides},
            }
            for source, about in SETS.items()
        },
        error_points=error_table(held_out, predictions).to_dict("index"),
        overlap=overlaps(held_out, predictions),
    )
    return ShareHead(network, card)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--cache", type=Path, help="keep the backbone's features here between runs")
    parser.add_argument("--out", type=Path, default=SHIPPED_HEAD)
    parser.add_argument(
        "--validate", action="store_true", help="measure on the validation places, and write nothing"
    )
    options = parser.parse_args()
    photos = [
        one for one in list_photos(options.data_folder) if not (options.validate and one.side == "test")
    ]
    examples = load_examples(options.data_folder, photos, options.cache)
    held = "validation" if options.validate else "test"
    head = make_head(
        [one for one in examples if one.photo.side != held],
        [one for one in examples if one.photo.side == held],
    )
    print(head.card.model_dump_json(indent=2))
    if not options.validate:
        save_share_head(head, options.out)


if __name__ == "__main__":
    main()
