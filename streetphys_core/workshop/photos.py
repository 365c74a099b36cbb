"""Photos as a room gets them, and as they leave it for training."""

import io
import zipfile
from collections.abc import Mapping

from PIL import Image

SIDE_PX = 640


def bare_jpeg(image: Image.Image) -> bytes:
    """A small JPEG of the pixels alone: no position, time, camera or comment."""
    small = image.convert("RGB")
    small.thumbnail((SIDE_PX, SIDE_PX))
    Image.frombytes("RGB", small.size, small.tobytes()).save(file := io.BytesIO(), "JPEG", quality=82)
    return file.getvalue()


def photos_zip(photos: Mapping[str, bytes]) -> bytes:
    """The photos under the names that the votes use."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, jpeg in photos.items():
            archive.writestr(name, jpeg)
    return packed.getvalue()
