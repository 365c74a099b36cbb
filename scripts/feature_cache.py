"""Backbone features of image files, kept in a folder so that a second training run takes seconds."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from streetphys_core.atomic import replacing
from streetphys_core.vision.backbone import Features, load_backbone
from streetphys_core.vision.images import fitted
from streetphys_core.vision.siglip import Embeddings, load_image_encoder


def cached_features(data_folder: Path, image_paths: Iterable[Path], cache: Path | None) -> Iterator[Features]:
    """The features of each image, in order. Those of data_folder/a/b.jpg are kept as cache/a/b.npz."""
    backbone = None
    for path in image_paths:
        kept = cache / path.relative_to(data_folder).with_suffix(".npz") if cache else None
        if kept and kept.exists():
            with np.load(kept) as stored:
                arrays = dict(stored)
        else:
            backbone = backbone or load_backbone()
            with Image.open(path) as image:
                fresh = backbone([fitted(image)])[0]
            # Rounded with or without a cache, so that the first run and the second train on the same numbers.
            arrays = {name: values.astype(np.float16) for name, values in vars(fresh).items()}
            if kept:
                with replacing(kept) as scratch:
                    np.savez(scratch, patches=arrays["patches"], summary=arrays["summary"])
        yield Features(arrays["patches"].astype(np.float32), arrays["summary"].astype(np.float32))


def cached_embeddings(
    data_folder: Path, image_paths: Iterable[Path], cache: Path | None
) -> Iterator[Embeddings]:
    """SigLIP's embedding of each image, in order, kept as cache/a/b.npy."""
    for path in image_paths:
        kept = cache / path.relative_to(data_folder).with_suffix(".npy") if cache else None
        if kept and kept.exists():
            yield np.load(kept)
            continue
        with Image.open(path) as image:
            fresh = load_image_encoder()([fitted(image)])[0]
        if kept:
            with replacing(kept) as scratch, scratch.open("wb") as file:
                np.save(file, fresh)
        yield fresh
