"""The three sets of pixel labels in one vocabulary, split by place."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

CLASSES = (
    *("tree", "grass", "sky", "road", "pavement", "building", "wall", "fence", "vehicle", "person"),
    *("cyclist", "pole", "sign", "traffic_light", "water", "mountain", "other"),
)

SETS = {
    "camvid": {"credit": "CamVid: Brostow, Fauqueur and Cipolla", "terms": "Research use"},
    "labelmefacade": {
        "credit": "LabelMeFacade: Fröhlich, Rodner and Denzler 2010; LabelMe",
        "terms": "Non-commercial research",
    },
    "stanford": {"credit": "Stanford Background: Gould, Fulton and Koller 2009", "terms": "None stated"},
}

# For each set, the classes that a label may stand for, then the labels. Labels left out cover nothing.
# Classes after a slash pass unpunished in training, since the set has no label of their own for them,
# but count as errors when the head is measured.
_MEANINGS = {
    "camvid/classes.csv": {
        **{name: name for name in ("sky", "pole", "road", "pavement", "fence")},
        "building wall": "building",
        "tree grass": "tree",
        "sign traffic_light": "sign_symbol",
        "vehicle / other": "car",
        "person / other": "pedestrian",
        "cyclist": "bicyclist",
    },
    "camvid/classes32.csv": {
        **{name.lower(): name for name in ("Sky", "Tree", "Wall", "Fence")},
        "tree grass": "VegetationMisc",
        "road": "Road LaneMkgsDriv LaneMkgsNonDriv",
        "pavement": "Sidewalk ParkingBlock",
        "road pavement": "RoadShoulder",
        "building": "Building Archway",
        "vehicle": "Car SUVPickupTruck Truck_Bus Train",
        "person": "Pedestrian Child",
        "cyclist": "Bicyclist MotorcycleScooter",
        "pole": "Column_Pole",
        "sign": "SignSymbol Misc_Text",
        "traffic_light": "TrafficLight",
        "other": "Animal CartLuggagePram TrafficCone",
        "other vehicle": "OtherMoving",
    },
    "labelmefacade/classes.csv": {
        **{name: name for name in ("sky", "road", "pavement")},
        "building": "building door window",
        "vehicle": "car",
        "tree grass": "vegetation",
    },
    "stanford/classes.csv": {
        **{name: name for name in ("sky", "tree", "grass", "water", "mountain")},
        "road pavement": "road",
        "building / wall fence": "building",
        "vehicle person cyclist pole sign traffic_light fence other": "foreground_object",
    },
}
_KINDS = sorted({kind for meanings in _MEANINGS.values() for kind in meanings})

MEANT = np.array([[name in kind.split("/")[0].split() for name in CLASSES] for kind in _KINDS])
"""(kinds of label, classes)."""
ALLOWED = np.array([[name in kind.split() for name in CLASSES] for kind in _KINDS])

# Matched against the part of a name that tells the drive, the place or the source collection.
_HELD_OUT = {
    "test": {
        "camvid": "Seq05V",
        "labelmefacade": "spain|barcelona|madrid|palma|valladolid",
        "stanford": "000|001|010|300",
    },
    "validation": {
        "camvid": "0006R0",
        "labelmefacade": "_uk|paris|italy",
        "stanford": "200|500|800",
    },
}
_PREFIX = {"camvid": "[^_]+", "labelmefacade": ".+?(?=__)", "stanford": "..."}


@dataclass(frozen=True)
class Photo:
    path: Path
    source: str
    side: str
    """training, validation or test."""


def _side(source: str, name: str) -> str:
    prefix = re.findall(_PREFIX[source], name)[0]
    return next((side for side, held in _HELD_OUT.items() if re.search(held[source], prefix)), "training")


def list_photos(data_folder: Path) -> list[Photo]:
    root = data_folder / "pixel-labels"
    sides = {
        f"{source}/{path.name}": _side(source, path.name)
        for source in SETS
        for path in sorted((root / source / "images").glob("*.jpg"))
    }
    pairs = [pair for pair in pd.read_csv(root / "same_photo.csv").to_numpy() if set(pair) <= sides.keys()]
    while apart := [(a, b) for a, b in pairs if sides[a] != sides[b]]:
        a, b = apart[0]
        sides[a] = sides[b] = "test" if "test" in (sides[a], sides[b]) else "validation"
    return [
        Photo(root / key.replace("/", "/images/"), key.split("/")[0], side) for key, side in sides.items()
    ]


def label_cover(photo: Photo, height: int, width: int) -> NDArray[np.float32]:
    """(kinds of label, height, width): how much of each cell each kind of label covers."""
    folder, name = photo.path.parents[1], photo.path.stem + ".png"
    detail = "32" if (folder / "masks32" / name).exists() else ""
    meanings = _MEANINGS[f"{photo.source}/classes{detail}.csv"]
    index = pd.read_csv(folder / f"classes{detail}.csv", index_col="name")["index"].to_dict()
    kinds = np.full(256, len(_KINDS))
    for kind, labels in meanings.items():
        kinds[[index[label] for label in labels.split()]] = _KINDS.index(kind)
    with Image.open(folder / f"masks{detail}" / name) as mask:
        pixels = np.asarray(mask.resize((width * 7, height * 7), Image.Resampling.NEAREST))
    cells = np.arange(height * width).reshape(height, width).repeat(7, 0).repeat(7, 1)
    counts = np.bincount(
        (kinds[pixels] * height * width + cells).ravel(), minlength=len(_KINDS) * height * width
    )
    return (counts[: len(_KINDS) * height * width].reshape(-1, height, width) / 49).astype(np.float32)
