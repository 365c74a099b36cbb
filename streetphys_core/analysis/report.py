"""Every analysis of a study, as named tables."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from streetphys_core.analysis.adjusted import adjusted_effects, check_primary
from streetphys_core.analysis.associations import SoundGroups, associations, sound_type_groups
from streetphys_core.analysis.blocks import Walks
from streetphys_core.analysis.effort import with_effort
from streetphys_core.analysis.exclusions import USUAL_EXCLUSIONS, Exclusions, Screened, exclude
from streetphys_core.analysis.lags import find_lags
from streetphys_core.analysis.mixed import one_blas_thread
from streetphys_core.analysis.transitions import StudyTransitions, study_transitions
from streetphys_core.errors import InputError
from streetphys_core.notebook import Tables
from streetphys_core.quantities import CIRCUMSTANCES, SOUND_TYPES, TARGETS
from streetphys_core.walk import Source, columns_in, has_evidence, usual_factors

SOUND_TABLES = ("sound_groups", "sound_group_tests")
"""Only walks with sound types give these."""

_OTHER_PHYSIOLOGY = ("heart_rate", "sdnn", "eda")


class Analysis(Tables):
    """A study's tables by name, with what they were made from."""

    walks: Sequence[pd.DataFrame]
    """As they were given."""
    screened: Screened
    analysed: Walks
    """As they were screened."""
    factors: Sequence[str]
    targets: Sequence[str]
    effort: Sequence[str]
    """What the lag fit had beside the factors."""
    primary: tuple[str, str] | None
    exclusions: Exclusions


@one_blas_thread()
def analyse_walks(
    walks: Sequence[pd.DataFrame],
    *,
    factors: Sequence[str] = (),
    targets: Sequence[str] = (),
    primary: tuple[str, str] | None = None,
    exclusions: Exclusions = USUAL_EXCLUSIONS,
) -> Analysis:
    """Every analysis that the walks allow, of what the exclusions leave of them."""
    targets = list(dict.fromkeys(targets)) or [name for name in usual_targets(walks) if name not in factors]
    factors = list(dict.fromkeys(factors)) or [name for name in usual_factors(walks) if name not in targets]
    present = columns_in(walks)
    unknown = [name for name in (*factors, *targets) if name not in present]
    if unknown or not factors or not targets:
        lacking = ", ".join(unknown) or ("a target" if factors else "a factor that varies and is not assumed")
        raise InputError(
            f"These walks have no numbers for {lacking}. Their columns are: {', '.join(present)}."
        )
    check_primary(primary, factors, targets)
    screened = exclude(walks, targets, exclusions)
    screened.refuse_empty()
    given, walks = walks, Walks(screened.walks)
    with ThreadPoolExecutor(1) as beside:
        others = beside.submit(_apart_from_lags, walks, factors, targets)
        lags = find_lags(walks, factors, targets)
        effects = unscreened = adjusted_effects(walks, factors, targets, primary=primary, fits=lags.fits)
        if screened.summary():
            whole = list(map(with_effort, given))
            unscreened = adjusted_effects(
                whole, factors, targets, primary=primary, fits=lags.fits, crude=False
            )
        related, scenes, sounds = others.result()
    tables = {
        "exclusions": screened.flow,
        "exclusions_by_walk": screened.by_walk,
        "effects": effects,
        "effects_without_exclusions": unscreened.loc[:, ~unscreened.columns.str.startswith("crude")],
        "associations": related,
        "lags": lags.peaks,
        "lag_curves": lags.curves,
        "dose_response": lags.dose_response,
        "build_up": lags.build_up,
        "transitions": scenes.transitions,
        "units": scenes.units,
        "transition_responses": scenes.responses,
    }
    if sounds:
        tables |= dict(zip(SOUND_TABLES, (sounds.groups, sounds.pairs), strict=True))
    simulated = Source.SIMULATED in walks.source([*factors, *targets])
    data = "simulated" if simulated else "recorded"
    analysis = Analysis({name: table.assign(data=data) for name, table in tables.items()})
    analysis.walks, analysis.screened, analysis.exclusions = given, screened, exclusions
    analysis.analysed, analysis.factors, analysis.targets, analysis.primary = walks, factors, targets, primary
    analysis.effort = [name for name in lags.fits[targets[0]].factors if name not in factors]
    return analysis


def _apart_from_lags(
    walks: Walks, factors: Sequence[str], targets: Sequence[str]
) -> tuple[pd.DataFrame, StudyTransitions, SoundGroups | None]:
    heard = any(has_evidence(walks, name) for name in SOUND_TYPES)
    related, scenes = associations(walks, factors, targets), study_transitions(walks, factors, targets)
    return related, scenes, sound_type_groups(walks, targets) if heard else None


def usual_targets(walks: Sequence[pd.DataFrame]) -> list[str]:
    """Paper A's targets, or else other physiology that we know by name, or else all other columns."""
    own = [name for name in columns_in(walks) if name not in CIRCUMSTANCES and has_evidence(walks, name)]
    known = [name for name in TARGETS if name in own]
    return known or [name for name in own if name.casefold() in _OTHER_PHYSIOLOGY] or own
