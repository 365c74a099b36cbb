"""What a user knows better than the map: a value on a stretch, or a layer of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.readers.columns import Column, columns_needed, match_columns, unit_of
from streetphys_core.readers.numbers import MISSING, cell_error
from streetphys_core.readers.osm_features import sized_trees
from streetphys_core.walk import INPUTS, Stretch, quantity, to_decibels, to_energy

LayerKind = Literal["spot_db", "noise_map", "trees"]

_LEVELS = (
    Column(
        "spl",
        (
            *("laeq", "leq", "lday", "ld", "lden", "db", "dba", "db a", "decibels", "decibel", "sound level"),
            *("noise level", "noise", "sound", "level", "reading", "noise class", "band", "isolabel"),
            *("db range", "range", "category", "value"),
        ),
    ),
    Column("low", ("db lo", "db low", "db min", "db from", "min db", "lo", "lower", "min", "from")),
    Column("high", ("db hi", "db high", "db max", "db to", "max db", "hi", "upper", "max", "to")),
)
_TREE_SIZES = (
    Column(
        "height_m",
        (
            "tree height",
            "height ft",
            "height cm",
            "height mm",
            "height class",
            "h",
            "höhe",
            "baumhoehe",
            "hauteur",
        ),
    ),
    Column(
        "crown_m",
        (
            "crown diameter",
            "diameter crown",
            "crown width",
            "crown spread",
            "spread",
            "canopy",
            "diameter c",
            "crown diam",
            "crown dia",
        ),
    ),
    Column("radius", ("crown radius",)),
)
_METRES_PER = {"ft": 0.3048, "feet": 0.3048, "'": 0.3048, "cm": 0.01, "mm": 0.001}
_HALF_BAND_DB = 2.5
_QUIETEST_DB = 10


@dataclass(frozen=True)
class Override:
    """The user's own value for one input on one stretch of today's street."""

    stretch: Stretch
    column: str
    value: float

    def __post_init__(self) -> None:
        if self.column not in INPUTS:
            raise InputError(f"{self.column} is not an input. Choose one of {', '.join(INPUTS)}.")
        meaning = quantity(self.column)
        if not meaning.low <= self.value <= meaning.high:
            raise InputError(
                f"{meaning.label} runs from {meaning.low:g} to {meaning.high:g} "
                f"({meaning.unit or meaning.technical}), but {self.value:g} was given. Correct the value."
            )


@dataclass(frozen=True, eq=False)
class Layer:
    """The user's own map data in WGS 84: `spl` for sound, `height_m` and `crown_m` for trees."""

    kind: LayerKind
    name: str
    features: gpd.GeoDataFrame


def make_layer(kind: LayerKind, features: gpd.GeoDataFrame, *, name: str, column: str | None = None) -> Layer:
    """A layer from features with their own column names. `column` names the level, or a tree's height."""
    features = features.to_crs(WGS84).reset_index(drop=True)
    features = features.set_axis(features.index + 1)[features.geometry.notna().to_numpy()]
    features = features.set_geometry(features.force_2d())[~features.is_empty].explode()
    if kind != "noise_map" and (features.geom_type != "Point").any():
        raise InputError(f"{name} has lines or areas where points belong. Export one point for each.")
    found = _trees(features, Path(name), column) if kind == "trees" else _levels(features, Path(name), column)
    if found.empty:
        raise InputError(
            f"{name} has no row with both a position and a value. Export it again with its data."
        )
    if kind == "spot_db":
        energy = pd.Series(to_energy(found["spl"])).groupby(found.geometry.to_wkb().to_numpy())
        found = found.assign(spl=to_decibels(energy.transform("mean"))).drop_duplicates("geometry")
    return Layer(kind, name, found.reset_index(drop=True))


def _headers(features: gpd.GeoDataFrame) -> list[str]:
    return [name for name in features if name not in (features.geometry.name, "lat", "lon")]


def _levels(features: gpd.GeoDataFrame, path: Path, column: str | None) -> gpd.GeoDataFrame:
    found = match_columns(path, _headers(features), _LEVELS, {"spl": column} if column else None)
    if "spl" in found:
        header, spl = found["spl"], _middles(path, features[found["spl"]], open_ended=_HALF_BAND_DB)
    elif "low" in found:
        header, low = found["low"], _middles(path, features[found["low"]])
        high = _middles(path, features[found["high"]]) if "high" in found else low * np.nan
        # The outermost bands end in a blank, or in a stand-in such as 0 or 999.
        open_ended = (low + _HALF_BAND_DB).where(low > 0, high - _HALF_BAND_DB)
        spl = ((low + high) / 2).where((high - low).between(0, 20), open_ended)
    else:
        raise columns_needed(path, "has no column for the sound level in dB", ["spl"], _headers(features))
    spl = spl.where(spl > 0)  # Noise models write 0 or -99 inside buildings.
    if (wrong := (spl < _QUIETEST_DB) | (spl > quantity("spl").high)).any():
        raise cell_error(path, features[header], wrong, "where a sound level of 10 to 140 dB belongs")
    shapes = shapely.make_valid(features.geometry.to_numpy(), method="structure")
    levels = gpd.GeoDataFrame({"spl": spl.to_numpy()}, geometry=shapes, crs=WGS84)
    return levels.dropna().explode(ignore_index=True)


def _trees(features: gpd.GeoDataFrame, path: Path, column: str | None) -> gpd.GeoDataFrame:
    features = features[~features.geometry.to_wkb().duplicated()].reset_index(drop=True)
    sizes = stated_sizes(path, features[_headers(features)], height_column=column)
    return sized_trees(features.geometry.rename("geometry"), sizes["height_m"], sizes["crown_m"])


def stated_sizes(path: Path, fields: pd.DataFrame, *, height_column: str | None = None) -> pd.DataFrame:
    """`height_m` and the diameter `crown_m`, under their usual names and in any stated unit; else NaN."""
    found = match_columns(
        path, list(fields), _TREE_SIZES, {"height_m": height_column} if height_column else None
    )
    sizes = pd.DataFrame(np.nan, fields.index, [size.name for size in _TREE_SIZES])
    for size, header in found.items():
        unit = unit_of(header) or header.lower().rpartition("_")[2]
        own_unit = fields[header].astype("str").str.lower().str.extract(r"\d\s*([a-z']+)\W*$", expand=False)
        sizes[size] = _middles(path, fields[header]) * own_unit.fillna(unit).map(_METRES_PER).fillna(1)
    return sizes[["height_m"]].assign(crown_m=sizes["crown_m"].fillna(2 * sizes["radius"]))


def _middles(path: Path, cells: pd.Series, *, open_ended: float = 0.0) -> pd.Series:
    """Numbers as they are; the middle of a band such as "55-60" or "Lden5559"; ">75" plus `open_ended`."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    text = cells.astype("str").str.strip()
    text = text.mask(text.isin([*MISSING, ""])).str.lower().str.replace(",", ".")
    text = text.str.replace(r"^(l[a-z]+\d\d)(\d\d)$", r"\1-\2", regex=True)
    ends = text.str.extract(r"^[^0-9]*?(-?[0-9]+\.?[0-9]*)(?:[^0-9]+([0-9]+\.?[0-9]*))?[^0-9]*$").astype(
        float
    )
    if (unread := text.notna() & ends[0].isna()).any():
        raise cell_error(path, cells, unread, "where a number or a range such as 55-60 belongs")
    above = text.str.contains(r"[>≥+]|over|above|greater|more").astype(float)
    below = text.str.contains(r"[<≤]|under|below|lower|less").astype(float)
    return ends.mean(axis=1) + open_ended * (above - below) * ends[1].isna()


def check_reach(layer: Layer, walk: pd.DataFrame) -> None:
    """Refuse a layer that lies nowhere near a walk, which would otherwise change nothing without a word."""
    if not len(layer.features.sindex.query(shapely.box(*bounds_around(walk, 200)))):
        raise InputError(
            f"{layer.name} has nothing within 200 m of this route. "
            "Check that it covers the area, and that latitude and longitude are not swapped."
        )


def features_of(layers: Sequence[Layer], kind: LayerKind) -> list[gpd.GeoDataFrame]:
    return [layer.features for layer in layers if layer.kind == kind]
