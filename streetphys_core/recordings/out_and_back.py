"""One route walked both ways. The ground is the same, so what differs is what came before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from streetphys_core.analysis.blocks import walker_ids
from streetphys_core.errors import InputError
from streetphys_core.notebook import tables_html
from streetphys_core.recordings.combine import STRETCH_M, along_reference, common_line, stretch_means
from streetphys_core.walk import has_values, refuse_assumed, source_of, without_assumed

_STRAIGHT_THROUGH = 0.5
"""How well a walk's place on the route must correlate with its time for it to have a direction."""


@dataclass(frozen=True, eq=False)
class OutAndBack:
    """`stretches` has `start_m`, `end_m`, `out`, `back`, `difference` (out less back), its 95% interval from
    `low` to `high`, `out_walkers`, `back_walkers`, `target` and `source`. Out is the first walk's way."""

    stretches: pd.DataFrame
    paired: bool
    """Whether each walker is compared with themselves."""

    def _repr_html_(self) -> str:
        return tables_html({"Out and back": self.stretches})


def out_and_back(walks: Sequence[pd.DataFrame], target: str, *, stretch_m: float = STRETCH_M) -> OutAndBack:
    """The two directions' mean response over each stretch of one route.

    Each walk is first moved to the common mean, since the way back is usually also the later and more tired
    walk. If two walkers or more went both ways, only they count, each against themselves.
    """
    refuse_assumed(walks, [target])
    usable = [walk for walk in without_assumed(walks) if has_values(walk, "lat") and has_values(walk, target)]
    if not usable:
        raise InputError(f"None of these walks has both positions and {target}. Choose another target.")
    reference = common_line(usable)
    places = [along_reference(walk, reference) for walk in usable]
    heading = np.array([_heading(along) for along in places])
    heading *= next((way for way in heading if way), 0)
    if not (heading < 0).any():
        raise InputError(
            "No walk of this route goes the other way, so there is nothing to compare. Record it in the "
            "opposite direction too, and add each direction as a walk of its own."
        )
    flipped = _heading(places[int(np.argmax(heading > 0))]) < 0
    length = float(np.nanmax(np.concatenate(places)))
    count = int(length // stretch_m) + 1
    cells = pd.DataFrame(
        [
            stretch_means(walk[target], length - along if flipped else along, stretch_m, count).to_numpy()
            for walk, along in zip(usable, places, strict=True)
        ],
        index=walker_ids(usable),
    )
    levels = cells.mean(axis=1).to_numpy()
    cells = cells - levels[:, None] + np.nanmean(levels)
    out, back = (cells[heading == way].groupby(level=0).mean() for way in (1, -1))
    paired = len(out.index.intersection(back.index)) >= 2
    if paired:
        gaps = out - back
        out, back = out.reindex(gaps.index).where(gaps.notna()), back.reindex(gaps.index).where(gaps.notna())
        variance, freedom = gaps.var() / gaps.count(), gaps.count() - 1
    else:
        # The smaller side's degrees of freedom: cautious where Welch's formula is shaky, with few walkers.
        variance = out.var() / out.count() + back.var() / back.count()
        freedom = np.minimum(out.count(), back.count()) - 1
    difference, margin = out.mean() - back.mean(), stdtrit(freedom, 0.975) * np.sqrt(variance)
    start_m = np.arange(count) * stretch_m
    stretches = pd.DataFrame({"start_m": start_m, "end_m": np.minimum(start_m + stretch_m, length // 1 + 1)})
    stretches = stretches.assign(
        out=out.mean(),
        back=back.mean(),
        difference=difference,
        low=difference - margin,
        high=difference + margin,
        out_walkers=out.count(),
        back_walkers=back.count(),
        target=target,
        source=source_of(usable, [target]),
    )
    return OutAndBack(stretches, paired)


def _heading(along: np.ndarray) -> int:
    """1 with the reference, -1 against it, and 0 for a walk that turns round or hardly meets it."""
    seconds = np.flatnonzero(np.isfinite(along))
    if len(seconds) < 2 or np.ptp(along[seconds]) == 0:
        return 0
    agreement = np.corrcoef(seconds, along[seconds])[0, 1]
    return int(np.sign(agreement)) if abs(agreement) >= _STRAIGHT_THROUGH else 0
