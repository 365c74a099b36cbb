"""Photos as small upright arrays."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

Pixels = NDArray[np.uint8]
"""(height, width, 3) RGB."""

PATCH_PX = 14
_GRIDS = ((13, 26), (14, 24), (16, 21), (18, 18), (21, 16), (24, 14))
"""Rows and columns of patches. All cost about the same, and few shapes let a GPU take them in batches."""


def fitted(image: Image.Image) -> Pixels:
    """The whole image, upright, at the backbone's size that is nearest to its own proportions."""
    # A JPEG can be decoded at an eighth of its size, which is most of the saving on a phone photo.
    image.draft("RGB", (PATCH_PX * _GRIDS[0][1],) * 2)
    upright = ImageOps.exif_transpose(image).convert("RGB")
    rows, columns = min(
        _GRIDS, key=lambda grid: abs(np.log(grid[0] / grid[1] * upright.width / upright.height))
    )
    return np.asarray(
        upright.resize((columns * PATCH_PX, rows * PATCH_PX), Image.Resampling.BICUBIC, reducing_gap=3)
    )
