"""Inputs for a walk or for scattered points, from files: a map, the user's layers and photos."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.geo import Datum
from streetphys_core.places.completeness import SEEN, lack_words, lacking
from streetphys_core.places.corrections import LAYER_KINDS, Layer, LayerKind, check_reach, load_layer
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.places.fill import DEFAULTS, check_views, placed_views, with_exposure
from streetphys_core.places.shade import read_moment, shade
from streetphys_core.places.surroundings import bounds_around
from streetphys_core.places.traffic import check_counts, with_counts
from streetphys_core.readers.osm import Extract, read_extract
from streetphys_core.readers.share_table import read_shares
from streetphys_core.readers.table import PLACE, TABLE_SUFFIXES, read_table, typed_table, with_positions
from streetphys_core.walk import Source, has_values, sources, with_values

Note = Callable[[str], None]
"""What is told which traffic counts matched a road, and what the map lacks."""


def with_exposure_from(
    walk: pd.DataFrame,
    osm: Path | str | None = None,
    *,
    layers: Mapping[LayerKind, Path | str] | None = None,
    photos: Path | str | None = None,
    note: Note | None = None,
) -> pd.DataFrame:
    """The walk with every input that it lacks taken from photos, an .osm.pbf file and layers, or assumed."""
    extract, own, views = read_sources(walk, osm, layers, photos, note=note)
    return with_exposure(walk, extract and with_counts(extract, own), layers=own, views=views)


def read_sources(
    walk: pd.DataFrame,
    osm: Path | str | None,
    layers: Mapping[LayerKind, Path | str] | None,
    photos: Path | str | None,
    *,
    margin_m: float = 300,
    note: Note | None = None,
) -> tuple[Extract | None, tuple[Layer, ...], pd.DataFrame | None]:
    """The map around a walk, the user's layers and the photos' view shares. Each must lie along the walk."""
    extract = None if osm is None else read_extract(osm, bounds=bounds_around(walk, margin_m))
    if note is not None and (lacks := lack_words(walk, extract)):
        note(lacks)
    own = tuple(layer_in(Path(path), kind) for kind, path in (layers or {}).items())
    for layer in own:
        check_reach(layer, walk)
        if layer.kind == "traffic":
            matched = check_counts(layer, extract)
            if note is not None:
                note(matched)
    if photos is None:
        return extract, own, None
    views = placed_views(_views_in(Path(photos)), walk)
    check_views(views, walk)
    return extract, own, views


def layer_in(path: Path, kind: LayerKind) -> Layer:
    if kind not in LAYER_KINDS:
        raise InputError(f"{kind} is not a kind of layer. Choose among {', '.join(LAYER_KINDS)}.")
    try:
        return load_layer(path, kind=kind)
    except (ColumnsNeeded, OptionNeeded) as need:
        # `columns` and the other options describe the route's file, so they cannot be the remedy.
        raise InputError(str(need)) from need


def _views_in(photos: Path) -> pd.DataFrame:
    """The shares of photos, or of a table that some segmenter has already made of them."""
    if photos.suffix.lower() not in TABLE_SUFFIXES:
        from streetphys_core.perception.batch import find_shares  # Loads torch.

        return find_shares(photos)
    return with_positions(photos, typed_table(photos, read_shares(photos), wanted=PLACE), "wgs84")


def exposure_at_points(
    points: str | Path,
    osm: str | Path,
    *,
    traffic: Path | str | None = None,
    at: datetime | str | None = None,
    datum: Datum = "wgs84",
    note: Note | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """A table's rows in order, with the inputs estimated at each. Rows that are off the map stay empty.

    An input that the table already has is kept. `traffic` is a file of counts. `at` adds the `shade` at
    that date and hour, which is local time at the points unless it has an offset.
    """
    points, osm = Path(points), Path(osm)
    at = read_moment(at) if isinstance(at, str) else at
    table = with_positions(points, read_table(points, wanted=PLACE, row_numbers=True, **reading), datum)
    extract = read_extract(osm, bounds=bounds_around(table))
    if traffic is not None:
        counts = layer_in(Path(traffic), "traffic")
        matched = check_counts(counts, extract)
        if note is not None:
            note(matched)
        extract = with_counts(extract, [counts])
    estimates = estimate_exposure(table, extract)
    if estimates["spl"].isna().all():
        raise InputError(f"{osm.name} covers none of {points.name}. Use an extract of the points' area.")
    thin = (lacking(table, extract).any(axis=1) & estimates["spl"].notna()).to_numpy()
    if note is not None and thin.any():
        note(lack_words(table, extract, of="these points"))
    for name in estimates:
        if not has_values(table, name):
            table = with_values(table, name, estimates[name], Source.ESTIMATED)
            if name in SEEN and thin.any():
                table = with_values(table, name, np.array(DEFAULTS[name]), Source.ASSUMED, rows=thin)
    if at is not None:
        found, free = shade(table, extract, at), np.ones(len(table), dtype=bool)
        if "shade" in table:
            free = (sources(table, "shade") != Source.MEASURED.value).to_numpy()
        table = with_values(table, "shade", found, Source.ESTIMATED, rows=free & ~thin)
        table = with_values(table, "shade", found, Source.ASSUMED, rows=free & thin)
    return table.reset_index(drop=True)
