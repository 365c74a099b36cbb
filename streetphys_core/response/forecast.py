"""A recorded walk's next seconds, from its surroundings and its own past."""

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.response.forecaster import Forecaster, forecast_series, one_thread
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import hold_through_gaps, input_values, numbers
from streetphys_core.response.series import Series


def forecast(walk: pd.DataFrame, model: ResponseModel) -> pd.DataFrame:
    """A column for each target that the walk has, on its index, forecast from earlier seconds only.

    The first window, gaps, and a last part that is shorter than the horizon give NaN.
    """
    networks = {name: network for name, network in model.networks.items() if isinstance(network, Forecaster)}
    if not networks:
        raise InputError(
            f"{model.card.name} is a response model, which does not read a walker's past. "
            "Predict with it instead, or train a model in forecast mode."
        )
    values = input_values(walk, model.inputs)
    complete = np.isfinite(values).all(axis=1)
    columns = {}
    with one_thread():
        for name, network in networks.items():
            target = np.where(complete, numbers(walk, name), np.nan)
            ahead = forecast_series(network, [Series(name, 0, 0, hold_through_gaps(values), target)])
            if np.isfinite(ahead).any():
                columns[name] = np.where(np.isfinite(target), ahead, np.nan)
    if not columns:
        raise InputError(
            f"A forecast needs more than {network.window_s + network.horizon_s - 1} s of "
            f"{' or '.join(networks)}, which this walk lacks. Choose a longer recorded walk."
        )
    return pd.DataFrame(columns, walk.index)
