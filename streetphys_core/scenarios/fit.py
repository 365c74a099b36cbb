"""Where a measure fits: the words in which a catalogue says so, and why a place is ruled out."""

import re

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError

FEATURES = {
    "steps": ("it is not on steps", "it is on steps"),
    "tunnel": ("it is not in a tunnel", "it is in a tunnel or under a bridge"),
    "bridge": ("it is not on a bridge", "it is on a bridge"),
    "wood": ("it is not in a wood", "it is in a wood"),
    "park": ("it is not in a park", "it is in a park"),
    "road": ("no road with traffic runs beside it", "a road runs beside it"),
    "busy road": ("no busy road runs beside it", "the road is busy"),
    "fast road": ("no fast road runs beside it", "the road is a fast one"),
    "setts": ("the road has no setts", "the road is paved with setts"),
    "trees": ("no trees stand there", "trees stand there already"),
    "hedge": ("no hedge stands there", "a hedge stands there already"),
    "green view": ("the view is not green", "the view is green already"),
    "shops": ("it has no shops", "shops front on it"),
    "building": ("no building stands beside it", "buildings front on it"),
}
"""What a place can have, with the reason if it is needed but missing, and if it is unwanted but there.

The first reason that holds is the one given.
"""
NO_ROOM = "there is too little room"

_NEVER = ("no steps", "no tunnel")
_NOT_A_METRE = ("steps", "tunnel", "bridge")
_SLACK = 0.35
"""Any other condition may fail on this share of a length, as it does at junctions and gateways."""


def tidy_fit(typed: str, owner: str) -> str:
    """Conditions such as "Road; no bridges", in the catalogue's own spelling."""
    known = {name.removesuffix("s"): name for name in FEATURES}
    conditions = []
    for part in filter(None, (" ".join(part.lower().split()) for part in re.split("[,;\n]", typed))):
        feature = part.removeprefix("no ")
        if feature.removesuffix("s") not in known:
            raise InputError(
                f"{owner}: '{part}' does not say where it fits. List any of {', '.join(FEATURES)}, "
                "with commas between them and 'no' before those that rule a place out."
            )
        conditions.append(part.removesuffix(feature) + known[feature.removesuffix("s")])
    return ", ".join(dict.fromkeys(conditions))


def summed_up(stations: pd.DataFrame, groups: np.ndarray) -> pd.DataFrame:
    """For each group of described stations, the share that has each feature, and the room that most have."""
    grouped = stations.groupby(groups)
    return grouped[list(FEATURES)].mean().assign(room_m=grouped["room_m"].quantile(_SLACK))


def summed_around(stations: pd.DataFrame, count: int) -> pd.DataFrame:
    """`summed_up` for so many stations of a line around each one."""
    around = stations[[*FEATURES, "room_m"]].astype(float).rolling(count, min_periods=1, center=True)
    return around.mean().round(9).assign(room_m=around["room_m"].quantile(_SLACK))


def ruled_out(fit: str, room_m: float, places: pd.DataFrame) -> np.ndarray:
    """For each of `summed_up`'s places, why a measure does not fit there; empty where it does."""
    conditions, reasons = {*_NEVER, *fit.split(", ")}, {}
    for name, (missing, there) in FEATURES.items():
        if name in conditions:
            reasons[missing] = places[name] < 1 - _SLACK
        if f"no {name}" in conditions:
            reasons[there] = places[name] > (0 if name in _NOT_A_METRE else _SLACK)
    reasons[NO_ROOM] = places["room_m"] < room_m
    return np.select(list(reasons.values()), list(reasons), "").astype(object)
