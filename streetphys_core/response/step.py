"""How a model answers a sudden change of one input."""

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import START_S, predict

HELD_S = 300
NO_EFFECT = "no effect"
_NOTICED = 0.1


def step_responses(model: ResponseModel, factor: str) -> pd.DataFrame:
    """The change in each target, by second, when `factor` rises for `HELD_S` and then falls back.

    It rises from the card's reference street by a quarter of its training range.
    """
    street = pd.DataFrame(
        {name: seen.reference for name, seen in model.card.inputs.items()}, range(START_S + 2 * HELD_S)
    )
    street.loc[START_S : START_S + HELD_S - 1, factor] += step_size(model, factor)
    values = predict(street, model).mean
    return (values.iloc[START_S:] - values.iloc[0]).reset_index(drop=True)


def step_size(model: ResponseModel, factor: str) -> float:
    seen = model.card.inputs[factor]
    return (seen.high - seen.low) / 4


def half_effect_s(model: ResponseModel, factor: str, target: str) -> int:
    """Seconds until a step in `factor` has had half of its largest effect."""
    return _reaches(step_responses(model, factor)[target].to_numpy(), 0.5)


def step_table(model: ResponseModel) -> pd.DataFrame:
    """For each input and target, the step's largest `effect` in the target's units, and its timing.

    `delay_s` and `half_effect_s` run from the rise until a tenth and a half of that effect, and `recovery_s`
    from the fall until less than a tenth is left for good.
    """
    rows = [
        {"factor": factor, "target": target, "step": step_size(model, factor)} | _timing(change.to_numpy())
        for factor in model.inputs
        for target, change in step_responses(model, factor).items()
    ]
    columns = ["factor", "target", "step", "effect", "delay_s", "half_effect_s", "recovery_s", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def _timing(change: Floats) -> dict[str, object]:
    effect = change[np.abs(change[:HELD_S]).argmax()]
    if effect == 0:
        return {"effect": 0.0, "verdict": NO_EFFECT}
    lingering = np.abs(change[HELD_S:]) >= _NOTICED * abs(effect)
    return {
        "effect": effect,
        "delay_s": _reaches(change, _NOTICED),
        "half_effect_s": _reaches(change, 0.5),
        "recovery_s": np.nan if lingering[-1] else np.flatnonzero(lingering).max(initial=-1) + 1,
        "verdict": f"no recovery within {HELD_S} s" if lingering[-1] else "recovers",
    }


def _reaches(change: Floats, share: float) -> int:
    size = np.abs(change[:HELD_S])
    return int(np.argmax(size >= share * size.max()))
