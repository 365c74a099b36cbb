"""How a model answers a sudden change of one input."""

import numpy as np
import pandas as pd

from streetphys_core.geo import Floats
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import START_S, predict

_FOLLOWED_S = 300


def step_response(model: ResponseModel, factor: str, target: str) -> Floats:
    """The change in `target` for each second after `factor` rises by a quarter of its training range."""
    street = pd.DataFrame(
        {name: seen.reference for name, seen in model.card.inputs.items()}, range(START_S + _FOLLOWED_S)
    )
    seen = model.card.inputs[factor]
    street.loc[START_S:, factor] += (seen.high - seen.low) / 4
    values = predict(street, model).mean[target].to_numpy()
    return np.asarray(values[START_S:] - values[0])


def half_effect_s(model: ResponseModel, factor: str, target: str) -> int:
    """Seconds until a step in `factor` has had half of its largest effect."""
    size = np.abs(step_response(model, factor, target))
    return int(np.argmax(size >= size.max() / 2))
