"""Give a walk all nine inputs, from its own measurements, the map, or stated defaults."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.places.corrections import Layer, Override, apply_overrides
from streetphys_core.places.exposure import estimate_exposure
from streetphys_core.places.surroundings import positions
from streetphys_core.readers.osm import Extract
from streetphys_core.walk import INPUTS, SHARES, Source, source_column, sources, value_columns

__all__ = ["DEFAULTS", "apply_overrides", "with_exposure"]

DEFAULTS = {
    "greenery": 0.15,
    "sky": 0.18,
    "road": 0.35,
    "building": 0.25,
    "spl": 62.0,
    "traffic": 0.7,
    "birdsong": 0.1,
    "talk": 0.2,
    "construction": 0.0,
}
"""An ordinary city street by day."""

_RECORDED = (Source.MEASURED.value, Source.SIMULATED.value)


def with_exposure(
    walk: pd.DataFrame,
    extract: Extract | None,
    *,
    layers: Sequence[Layer] = (),
    overrides: Sequence[Override] = (),
) -> pd.DataFrame:
    """The walk with every input and its `<column>_source`.

    A measured or simulated column is kept as it is, gaps and all. In any other, a row keeps the user's own
    entry, or else takes the map's estimate, an earlier estimate or the default, in that order.
    """
    placed = np.isfinite(positions(walk)[0])
    present = placed | walk[value_columns(walk)].notna().any(axis=1).to_numpy()
    present |= not present.any()
    estimates = pd.DataFrame(np.nan, walk.index, list(INPUTS))
    if extract is not None and placed.any():
        estimates = estimate_exposure(walk, extract, layers=layers)
        if estimates["spl"].isna().all():
            raise InputError("The map extract covers none of this route. Use an extract of the route's area.")
    walk = walk.assign(**{name: np.nan for name in INPUTS if name not in walk})
    for name in INPUTS:
        walk = walk.assign(**_filled(walk, name, estimates[name], present))
    return apply_overrides(_shares_fitted(walk), overrides)


def _filled(walk: pd.DataFrame, name: str, estimate: pd.Series, present: np.ndarray) -> dict[str, pd.Series]:
    values, origin = walk[name].astype(float), sources(walk, name)
    if not origin.isin(_RECORDED).any():
        own = (origin == Source.ASSUMED.value) & ~np.isclose(values, DEFAULTS[name])
        fresh = estimate.notna() & ~own
        values, origin = values.mask(fresh, estimate), origin.mask(fresh, Source.ESTIMATED.value)
        blank = values.isna() & present
        values, origin = values.mask(blank, DEFAULTS[name]), origin.mask(blank, Source.ASSUMED.value)
    return {name: values, source_column(name): origin}


def _shares_fitted(walk: pd.DataFrame) -> pd.DataFrame:
    """Shrink the estimated shares, and then the assumed ones, into the room that firmer ones leave."""
    shares = walk[list(SHARES)].to_numpy(float, copy=True)
    origin = walk[[source_column(name) for name in SHARES]]
    room = 1 - np.nansum(shares * origin.isin(_RECORDED).to_numpy(), axis=1)
    for source in (Source.ASSUMED, Source.ESTIMATED):
        soft = (origin == source.value).to_numpy()
        total = np.nansum(shares * soft, axis=1)
        scale = np.divide(room.clip(0), total, out=np.ones(len(walk)), where=total > room.clip(0) + 1e-12)
        shares = np.where(soft, shares * scale[:, None], shares)
        room -= total * scale
    return walk.assign(**dict(zip(SHARES, shares.T, strict=True)))
