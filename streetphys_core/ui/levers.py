"""The three sliders of an intervention."""

from streetphys_core.response.model import ResponseModel
from streetphys_core.scenarios.interventions import LEVERS, Intervention
from streetphys_core.ui.components import Slider
from streetphys_core.walk import quantity

_RANGES = {
    "greenery_points": (-30, 40, 1, " points of the view", 1),
    "spl_db": (-20, 10, 0.5, " dB", 1),
    "birdsong_share": (-0.5, 1, 0.05, "% of the time", 100),
}


def lever_sliders(model: ResponseModel, intervention: Intervention) -> list[Slider]:
    """Each says what its effect rests on, and is disabled if the model cannot judge it."""
    sliders = []
    for name, (low, high, step, unit, factor) in _RANGES.items():
        column, value = LEVERS[name].column, getattr(intervention, name)
        known = column in model.inputs
        reason = (
            model.card.evidence.get(column, "")
            if known
            else "This model never saw it vary, so it cannot judge it."
        )
        label = quantity(column).label + ("" if known else " (not in this model)")
        sliders.append(
            Slider(name, label, low, high, step, value, unit, factor, help=reason, disabled=not known)
        )
    return sliders
