"""A vector for each photo that people have rated, kept on disk so that the networks see a photo once."""

import functools
import hashlib
import io
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import platformdirs
from numpy.typing import NDArray
from PIL import Image

from streetphys_core.atomic import write_bytes
from streetphys_core.errors import InputError
from streetphys_core.perception.scorer import describe
from streetphys_core.perception.workers import one_core_each
from streetphys_core.readers.cells import listing
from streetphys_core.readers.photos import Photo, find_photos
from streetphys_core.vision.backbone import load_named_backbone
from streetphys_core.vision.images import Pixels, fitted
from streetphys_core.vision.siglip import load_image_encoder

Progress = Callable[[str, int, int], None]
"""Told the stage, how many of its steps are done, and how many it has."""

_CACHE_FORMAT = 1


def matched_photos(source: Path, names: Sequence[str]) -> dict[str, Photo]:
    """The photo that each name means. A name may lack the photo's folders, its suffix or its letter case."""

    def spellings(name: str) -> list[str]:
        path = PurePosixPath(name.replace("\\", "/").casefold())
        return [name, *("/".join(path.parts[start:]) for start in range(len(path.parts)))]

    known: dict[str, dict[str, Photo]] = defaultdict(dict)
    bare: dict[str, dict[str, Photo]] = defaultdict(dict)
    for photo in find_photos(source):
        for spelling in spellings(photo.name):
            known[spelling][photo.name] = photo
            bare[spelling.rpartition(".")[0]][photo.name] = photo
    found: dict[str, Photo] = {}
    meant_by: dict[str, str] = {}
    for name in names:
        fits = next((fits for key in spellings(name) if (fits := known.get(key) or bare.get(key))), {})
        if len(fits) > 1 and name not in fits:
            raise InputError(
                f"'{name}' could be any of {listing(fits)} in {source.name}. "
                "Write it with its folder and suffix in the ratings."
            )
        if fits:
            found[name] = fits.get(name) or next(iter(fits.values()))
            if (other := meant_by.setdefault(found[name].name, name)) != name:
                raise InputError(
                    f"'{other}' and '{name}' both mean {found[name].name} in {source.name}. "
                    "Write each photo's name one way in the ratings."
                )
    return found


def describe_images(
    images: Mapping[str, Callable[[], Image.Image]],
    source: str,
    *,
    embedding: bool = False,
    progress: Progress | None = None,
) -> dict[str, NDArray[np.float32]]:
    """For each image that can be opened, the features of a backbone or, with `embedding`, of SigLIP.

    The cache is keyed by the pixels, so a renamed photo is found again and an edited one is not.
    """
    edited = sorted(file.stat().st_mtime_ns for file in Path(source).glob("*"))
    folder = platformdirs.user_cache_path("streetphys", appauthor=False) / "features"
    loading = threading.Lock()

    @functools.cache
    def network() -> Callable[[Pixels], NDArray[np.float32]]:
        if embedding:
            encoder = load_image_encoder(source)
            return lambda pixels: encoder([pixels])[0]
        backbone = load_named_backbone(source)
        return lambda pixels: describe(backbone([pixels])[0])

    def descriptor(open_image: Callable[[], Image.Image]) -> NDArray[np.float32] | None:
        try:
            with open_image() as image:
                pixels = fitted(image)
        except (InputError, OSError):
            return None
        key = hashlib.sha256(repr((_CACHE_FORMAT, source, edited, pixels.shape)).encode() + pixels.tobytes())
        kept = folder / f"{key.hexdigest()}.npy"
        try:
            return np.asarray(np.load(kept, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            with loading:
                run = network()
        fresh = run(pixels)
        content = io.BytesIO()
        np.save(content, fresh)
        write_bytes(kept, content.getvalue())
        return fresh

    found = {}
    with one_core_each() as pool:
        for number, (name, values) in enumerate(
            zip(images, pool.map(descriptor, images.values()), strict=True)
        ):
            if values is not None:
                found[name] = values
            if progress:
                progress("Reading photos", number + 1, len(images))
    return found
