"""The names of what a segmenter sees, and which of them make up each share of the view."""

import re
from collections.abc import Iterable
from types import MappingProxyType

ELEMENT_PREFIX = "element_"

SHARE_ELEMENTS = MappingProxyType(
    {
        "greenery": ("tree", "grass", "plant", "palm", "flower", "field", "vegetation", "terrain"),
        "sky": ("sky",),
        "road": ("road", "pavement", "sidewalk", "path"),
        "building": ("building", "house", "skyscraper", "tower", "hovel", "door", "windowpane", "window"),
    }
)


def element_name(label: str) -> str:
    """A class label as a word for a column: `Traffic Light` is traffic_light, `building;edifice` building."""
    return re.sub(r"[\W_]+", "_", re.split("[;,]", label)[0].casefold()).strip("_")


def share_members(classes: Iterable[str]) -> dict[str, list[str]]:
    """For each share, those of `classes` that count towards it."""
    names = list(classes)
    return {share: [name for name in names if name in members] for share, members in SHARE_ELEMENTS.items()}
