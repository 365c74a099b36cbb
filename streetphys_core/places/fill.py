"""Give a walk all nine inputs, from its own measurements, photos, the map, or stated defaults."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.completeness import SEEN, lacking
from streetphys_core.places.corrections import Layer, Override, noise_map_levels, readings_near, with_readings
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.places.scene import keep_scenes
from streetphys_core.places.surroundings import positions
from streetphys_core.quantities import INPUTS, SHARES, quantity
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import (
    Source,
    has_values,
    source_column,
    sources,
    value_columns,
    with_share,
    with_values,
)

DEFAULTS = {name: quantity(name).default for name in INPUTS}
"""An ordinary city street by day."""

_PHOTO_REACH_M = 20.0

_RECORDED = (Source.MEASURED.value, Source.SIMULATED.value)


def with_exposure(
    walk: pd.DataFrame,
    extract: Extract | None,
    *,
    layers: Sequence[Layer] = (),
    views: pd.DataFrame | None = None,
    overrides: Sequence[Override] = (),
) -> pd.DataFrame:
    """The walk with every input and its `<column>_source`.

    Measured and simulated values are kept, and so are the gaps in their columns. Any other cell keeps the
    user's own entry, or else takes the map's estimate, an earlier estimate or the default, in that order.
    Where the map is too thin to show the view, its shares take the default.
    The shares of a photo in `views` then replace those not measured, and `overrides` have the last word.
    """
    placed = np.isfinite(positions(walk)[0])
    present = placed | walk[value_columns(walk)].notna().any(axis=1).to_numpy()
    present |= not present.any()
    estimates = pd.DataFrame(np.nan, walk.index, list(INPUTS))
    unseen = pd.DataFrame(False, walk.index, list(INPUTS))
    if extract is not None and placed.any():
        unseen.loc[lacking(walk, extract).any(axis=1).to_numpy(), list(SEEN)] = True
        keep_scenes(extract)
        estimates = estimate_exposure(walk, extract, layers=layers)
        if estimates["spl"].isna().all():
            raise InputError("The map extract covers none of this route. Use an extract of the route's area.")
    off_map = estimates["spl"].isna()
    if layers and off_map.any():
        estimates.loc[off_map, "spl"] = noise_map_levels(walk[off_map], layers)

    complete = walk.assign(**{name: np.nan for name in INPUTS if name not in walk})
    values = complete[list(INPUTS)].astype(float)
    origin = pd.DataFrame({name: sources(complete, name) for name in INPUTS})
    recorded, own = origin.isin(_RECORDED), origin == Source.ASSUMED.value
    if set(INPUTS) <= set(walk):
        own &= ~_are_defaults(values, origin)
    free = ~recorded & ~own & (values.notna() | ~recorded.any())
    fresh = free & estimates.notna() & ~unseen
    blank = free & ~fresh & (values.isna() | unseen) & present[:, None]
    values = values.mask(fresh, estimates).mask(blank, pd.Series(DEFAULTS), axis=1)
    origin = origin.mask(fresh, Source.ESTIMATED.value).mask(blank, Source.ASSUMED.value)
    if len(spots := readings_near(walk[off_map], layers)):
        heard = with_readings(walk, values["spl"].to_numpy(), spots, noise_map_levels(spots, layers))
        values["spl"] = values["spl"].mask(free["spl"] & off_map, heard)
    values[list(SHARES)] = _fitted_shares(values, [recorded, own, free])
    walk = walk.assign(**values, **origin.rename(columns=source_column))
    return _apply_overrides(walk if views is None else _with_view_shares(walk, views), overrides)


def placed_views(views: pd.DataFrame, walk: pd.DataFrame, *, start_s: float = 0) -> pd.DataFrame:
    """The views that have a position. A video with none is played along the walk from `start_s`."""
    if not has_values(views, "lat") and has_values(views, "t"):
        rows = walk.reindex((views["t"] + start_s).round().astype(int), columns=["lat", "lon"])
        views = views.assign(lat=rows["lat"].to_numpy(), lon=rows["lon"].to_numpy())
    return views.dropna(subset="lat").reset_index(drop=True)


def nearest_views(walk: pd.DataFrame, views: pd.DataFrame) -> np.ndarray:
    """For each row of the walk, the row of the nearest placed view within _PHOTO_REACH_M, or -1."""
    nearest = np.full(len(walk), -1)
    if has_values(walk, "lat") and len(views):
        plane, placed = LocalPlane.around(walk["lat"], walk["lon"]), walk["lat"].notna().to_numpy()
        tree = KDTree(np.nan_to_num(plane.to_metres(views["lat"], views["lon"]), nan=1e12))
        away_m, found = tree.query(plane.to_metres(walk["lat"], walk["lon"])[placed])
        nearest[placed] = np.where(away_m <= _PHOTO_REACH_M, found, -1)
    return nearest


def check_views(views: pd.DataFrame, walk: pd.DataFrame) -> None:
    """Refuse placed views that would give the walk nothing."""
    if lacking := [name for name in SHARES if len(views) and views[name].isna().all()]:
        raise InputError(
            f"These images have no class for {lacking[0]}. Use a segmenter or table that has one."
        )
    points = _by_place(views)
    if (nearest_views(walk, points) >= 0).any():
        return
    if (nearest_views(walk, points.assign(lat=points["lon"], lon=points["lat"])) >= 0).any():
        raise InputError(
            "The photos lie on this route only with latitude and longitude swapped. Swap them back."
        )
    raise InputError(
        f"No photo lies within {_PHOTO_REACH_M:g} m of this route. "
        "Check that they have GPS positions along it."
    )


def _apply_overrides(walk: pd.DataFrame, overrides: Sequence[Override]) -> pd.DataFrame:
    """Set each override's stretch of a filled walk to its value, as assumed. Later ones win; gaps stay."""
    for override in overrides:
        column = override.column
        rows = override.stretch.rows(walk) & walk[column].notna().to_numpy()
        if column in SHARES:
            before, walk = walk, with_share(walk, column, np.where(rows, override.value, walk[column]))
            for name in SHARES:
                # A measured share that had to make room is no longer a measurement.
                moved = rows & (sources(walk, name).isin(_RECORDED) & (walk[name] != before[name])).to_numpy()
                walk = with_values(walk, name, walk[name], Source.ASSUMED, rows=moved)
        walk = with_values(walk, column, override.value, Source.ASSUMED, rows=rows)
    return walk


def _by_place(views: pd.DataFrame) -> pd.DataFrame:
    """Several headings at one point are averaged."""
    return views.groupby(["lat", "lon"], as_index=False)[list(SHARES)].mean().dropna()


def _with_view_shares(walk: pd.DataFrame, views: pd.DataFrame) -> pd.DataFrame:
    points = _by_place(views)
    nearest = nearest_views(walk, points)
    measured = np.any([sources(walk, name) == Source.MEASURED.value for name in SHARES], axis=0)
    for name in SHARES:
        shares = points[name].reset_index(drop=True).reindex(nearest).to_numpy()
        walk = with_values(walk, name, shares, Source.MEASURED, rows=(nearest >= 0) & ~measured)
    return walk


def _are_defaults(values: pd.DataFrame, origin: pd.DataFrame) -> pd.DataFrame:
    """Cells that an earlier fill with no map, or a thin one, left behind, as against the user's entries."""
    recorded = origin.isin(_RECORDED)
    usual = values.mask(origin == Source.ASSUMED.value, pd.Series(DEFAULTS), axis=1)
    usual[list(SHARES)] = _fitted_shares(usual, [recorded, ~recorded])
    unmapped = origin.drop(columns="spl") != Source.ESTIMATED.value
    left = pd.DataFrame(
        {name: (unmapped[list(SEEN)] if name in SEEN else unmapped).all(axis=1) for name in INPUTS}
    )
    return ((values - usual).abs() < 1e-3) & left


def _fitted_shares(values: pd.DataFrame, ranks: Sequence[pd.DataFrame]) -> Floats:
    """Keep the first rank of cells, and shrink each later rank into the room that is left."""
    shares: Floats = values[list(SHARES)].to_numpy(float, copy=True)
    first, *later = (rank[list(SHARES)].to_numpy(bool) for rank in ranks)
    room = 1 - np.nansum(shares * first, axis=1)
    for cells in later:
        total, room = np.nansum(shares * cells, axis=1), room.clip(0)
        scale = np.divide(room, total, out=np.ones(len(room)), where=total > room + 1e-12)
        shares = np.where(cells, shares * scale[:, None], shares)
        room = room - total * scale
    return shares
