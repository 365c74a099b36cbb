import numpy as np
import pandas as pd
import pytest

from streetphys_core.analysis.cumulative import exposure_response


def through_a_park(level=20.0):
    """Green from 100 to 340 s, where RMSSD gains 1 ms a minute."""
    t = np.arange(500)
    greenery = np.where((t >= 100) & (t < 340), 0.5, 0.1)
    return pd.DataFrame({"t": t, "greenery": greenery, "rmssd": level + (t - 100).clip(0, 240) / 60})


def test_a_planted_build_up_comes_back_whatever_the_walkers_level():
    table = exposure_response([through_a_park(level) for level in (10, 20, 40)], "greenery", "rmssd")
    green, bare = (table[table["surroundings"] == side] for side in ("Green", "Bare"))
    assert green["mean"].tolist() == pytest.approx(((green["from_s"] + 7) / 60).tolist())
    assert green["to_s"].max() == 240
    assert bare["mean"].abs().max() < 0.15
    assert set(table["spells"]) == {3}, "the bare start of a walk has no known beginning"


def test_a_short_break_does_not_end_a_spell_but_a_gap_does():
    walk = through_a_park()
    walk.loc[150:154, "greenery"] = 0.0
    walk.loc[220:259, "greenery"] = np.nan
    green = exposure_response([walk], "greenery", "rmssd", threshold=0.3).query("surroundings == 'Green'")
    assert (green["to_s"].max(), green["spells"].max()) == (120, 1)
    assert green["low"].isna().all()


def test_a_uniform_street_has_no_spells():
    assert exposure_response([through_a_park().assign(greenery=0.2)], "greenery", "rmssd").empty
