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

_ADE20K = """
    wall building sky floor tree ceiling road bed windowpane grass cabinet sidewalk person earth door table
    mountain plant curtain chair car water painting sofa shelf house sea mirror rug field armchair seat fence
    desk rock wardrobe lamp bathtub railing cushion base box column signboard chest_of_drawers counter sand
    sink skyscraper fireplace refrigerator grandstand path stairs runway case pool_table pillow screen_door
    stairway river bridge bookcase blind coffee_table toilet flower book hill bench countertop stove palm
    kitchen_island computer swivel_chair boat bar arcade_machine hovel bus towel light truck tower chandelier
    awning streetlight booth television_receiver airplane dirt_track apparel pole land bannister escalator
    ottoman bottle buffet poster stage van ship fountain conveyer_belt canopy washer plaything swimming_pool
    stool barrel basket waterfall tent bag minibike cradle oven ball food step tank trade_name microwave pot
    animal bicycle lake dishwasher screen blanket sculpture hood sconce vase traffic_light tray ashcan fan
    pier crt_screen plate monitor bulletin_board shower radiator glass clock flag
"""
_CITYSCAPES_ALSO = "traffic_sign vegetation terrain rider train motorcycle"
_OTHERS = "pavement vehicle cyclist sign window other"
KNOWN_ELEMENTS = frozenset(f"{_ADE20K} {_CITYSCAPES_ALSO} {_OTHERS}".split())


def element_name(label: str) -> str:
    """A class label as a word for a column: `Traffic Light` is traffic_light, `building;edifice` building."""
    return re.sub(r"[\W_]+", "_", re.split("[;,]", label)[0].casefold()).strip("_")


def share_members(classes: Iterable[str]) -> dict[str, list[str]]:
    """For each share, those of `classes` that count towards it."""
    names = list(classes)
    return {share: [name for name in names if name in members] for share, members in SHARE_ELEMENTS.items()}
