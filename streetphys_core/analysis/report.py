"""Every analysis of a study, as named tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from streetphys_core.analysis.associations import associations, sound_type_groups
from streetphys_core.analysis.lags import find_lags
from streetphys_core.analysis.transitions import study_transitions
from streetphys_core.errors import InputError
from streetphys_core.notebook import Tables
from streetphys_core.quantities import CIRCUMSTANCES, SOUND_TYPES, TARGETS
from streetphys_core.walk import (
    Source,
    any_simulated,
    columns_in,
    has_values,
    metres,
    usual_factors,
    with_values,
    without_assumed,
)

_SPEED_OVER_S = 10
_SLOPE_OVER_M = 30.0
_STEEPEST_PERCENT = 40.0

SOUND_TABLES = ("sound_groups", "sound_group_tests")
"""Only walks with sound types give these."""

_OTHER_PHYSIOLOGY = ("heart_rate", "sdnn", "eda")


def analyse_walks(
    walks: Sequence[pd.DataFrame], *, factors: Sequence[str] = (), targets: Sequence[str] = ()
) -> Tables:
    """Associations, lags with their curves, transitions and the groups of any sound types."""
    targets = list(dict.fromkeys(targets)) or [name for name in usual_targets(walks) if name not in factors]
    factors = list(dict.fromkeys(factors)) or [name for name in usual_factors(walks) if name not in targets]
    present = columns_in(walks)
    unknown = [name for name in (*factors, *targets) if name not in present]
    if unknown or not factors or not targets:
        lacking = ", ".join(unknown) or ("a target" if factors else "a factor that varies and is not assumed")
        raise InputError(
            f"These walks have no numbers for {lacking}. Their columns are: {', '.join(present)}."
        )
    walks = without_assumed(walks)
    lags, scenes = find_lags(walks, factors, targets), study_transitions(walks, factors, targets)
    tables = {
        "associations": associations(walks, factors, targets),
        "lags": lags.peaks,
        "lag_curves": lags.curves,
        "dose_response": lags.dose_response,
        "build_up": lags.build_up,
        "transitions": scenes.transitions,
        "units": scenes.units,
        "transition_responses": scenes.responses,
    }
    if set(SOUND_TYPES) & set(columns_in(walks)):
        sounds = sound_type_groups(walks, targets)
        tables |= dict(zip(SOUND_TABLES, (sounds.groups, sounds.pairs), strict=True))
    simulated = any_simulated(walks, [*factors, *targets])
    data = "simulated" if simulated else "recorded"
    return Tables({name: table.assign(data=data) for name, table in tables.items()})


def with_effort(walk: pd.DataFrame) -> pd.DataFrame:
    """Add `speed` in m/s over the last 10 s and, given `elevation`, `slope` in percent over the last 30 m.

    Both look back only, so they cannot lead the body's response. A walk's own columns are kept.

    Effort moves heart rate variability more than scenery does.
    """
    if not has_values(walk, "distance"):
        return walk
    if not has_values(walk, "speed"):
        steps = walk["distance"].diff().bfill(limit=1)
        speed = steps.rolling(_SPEED_OVER_S, min_periods=1).mean().where(walk["distance"].notna())
        steady = not steps.iloc[:-1].std() > 1e-3
        walk = with_values(walk, "speed", speed.round(3), Source.ASSUMED if steady else Source.MEASURED)
    if has_values(walk, "elevation") and not has_values(walk, "slope"):
        known = (walk["elevation"].notna() & walk["distance"].notna()).to_numpy()
        along, height = metres(walk)[known], walk["elevation"].to_numpy(float)[known]
        ends = np.maximum(along, _SLOPE_OVER_M)
        rise = np.interp(ends, along, height) - np.interp(ends - _SLOPE_OVER_M, along, height)
        slope = np.full(len(walk), np.nan)
        slope[known] = (100 * rise / _SLOPE_OVER_M).clip(-_STEEPEST_PERCENT, _STEEPEST_PERCENT)
        walk = with_values(walk, "slope", slope, Source.MEASURED)
    return walk


def usual_targets(walks: Sequence[pd.DataFrame]) -> list[str]:
    """Paper A's targets, or else other physiology that we know by name, or else all other columns."""
    own = [name for name in columns_in(without_assumed(walks)) if name not in CIRCUMSTANCES]
    known = [name for name in TARGETS if name in own]
    return known or [name for name in own if name.casefold() in _OTHER_PHYSIOLOGY] or own
