"""A photo tinted by what the segmenter saw in it."""

import colorsys
import zlib
from collections.abc import Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps

if TYPE_CHECKING:
    from streetphys_core.vision.shares import Segmentation  # Loads torch.

MAX_SIDE_PX = 1024
_OPACITY = 0.6

# The classes that fill most of a street differ in lightness as well as in hue, for colour-blind readers.
_COLOURS = MappingProxyType(
    {
        "#117733": ("tree", "vegetation", "palm"),
        "#b5e06a": ("grass", "terrain", "field", "plant"),
        "#88ccee": ("sky",),
        "#332288": ("road",),
        "#a68fe0": ("pavement", "sidewalk", "path"),
        "#e69f00": ("building", "house", "skyscraper"),
        "#f3dfc1": ("wall",),
        "#5c2e0e": ("fence",),
        "#cc3377": ("vehicle", "car"),
        "#ffff00": ("person",),
        "#ff4a1c": ("cyclist", "rider"),
        "#ffffff": ("pole",),
        "#00ffe1": ("sign", "signboard", "traffic_sign"),
        "#ff9ecf": ("traffic_light",),
        "#0072e6": ("water", "sea", "river", "lake"),
        "#8a8a8a": ("mountain", "hill"),
        "#111111": ("other",),
    }
)


def class_colours(classes: Sequence[str]) -> dict[str, str]:
    """Each class's colour as #rrggbb. It depends on the name alone, so it is the same in every overlay."""
    chosen = {name: colour for colour, names in _COLOURS.items() for name in names}
    return {name: chosen.get(name) or _colour_from_name(name) for name in classes}


def _colour_from_name(name: str) -> str:
    hue, lightness, *_ = zlib.crc32(name.encode()).to_bytes(4)
    return (
        "#" + bytes(round(255 * c) for c in colorsys.hls_to_rgb(hue / 255, 0.3 + lightness / 510, 0.7)).hex()
    )


def overlay(image: Image.Image, segmentation: "Segmentation") -> Image.Image:
    """The upright photo, at most MAX_SIDE_PX long, with each pixel in the colour of its likeliest class."""
    photo = ImageOps.exif_transpose(image).convert("RGB")
    photo.thumbnail((MAX_SIDE_PX, MAX_SIDE_PX))
    best = np.full((photo.height, photo.width), -1, np.float32)
    labels = np.zeros(best.shape, np.intp)
    # Enlarging the fractions and not the labels gives smooth outlines.
    for index in np.unique(segmentation.fractions.argmax(axis=2)):
        plane = Image.fromarray(segmentation.fractions[..., index].astype(np.float32))
        enlarged = np.asarray(plane.resize(photo.size, Image.Resampling.BICUBIC))
        labels[enlarged > best] = index
        np.maximum(best, enlarged, out=best)
    colours = class_colours(segmentation.classes)
    palette = np.array([list(bytes.fromhex(colours[name][1:])) for name in segmentation.classes], np.uint8)
    # On grey, the photo's own colours cannot pass for a class.
    return Image.blend(photo.convert("L").convert("RGB"), Image.fromarray(palette[labels]), _OPACITY)
