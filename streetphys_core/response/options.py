"""What a user can choose about training, and how it reports back. Importing this does not load torch."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from streetphys_core.cards import Mode
from streetphys_core.errors import InputError

Gate = Literal["pearson", "kendall", "mi", "none"]
SplitChoice = Literal["auto", "walker", "route", "paper"]

# A response network takes its size from its inputs, and sees whole walks.
FORECAST_ONLY = (
    "window_s",
    "horizon_s",
    "hidden",
    "layers",
    "dropout",
    "batch",
    "epochs",
    "weight_decay",
    "patience",
    "plateau_factor",
    "plateau_patience",
    "least_learning_rate",
)
QUIET_S = 0.2


class TrainingOptions(BaseModel):
    """The defaults are paper A's Table 1. A dump holds the options that apply, and reads back."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mode: Mode = Field(
        default="response", description="Predict from the street alone, or forecast from the past as well"
    )
    gate: Gate = Field(default="mi", description="The measure of association that scales each input")
    split: SplitChoice = Field(default="auto", description="What held-out walks do not share with the rest")
    seed: int = Field(default=42, ge=0, lt=2**32, description="Decides the split and every random draw")
    window_s: int = Field(default=128, ge=1, le=1024, description="Seconds of the past in each window")
    horizon_s: int = Field(default=1, ge=1, le=300, description="Seconds ahead, and between windows")
    hidden: int = Field(default=128, ge=1, le=512, description="Cells in each LSTM layer")
    layers: int = Field(default=1, ge=1, le=4, description="Stacked LSTM layers")
    dropout: float = Field(default=0.1, ge=0, lt=1, description="Share of the LSTM's inputs dropped")
    batch: int = Field(default=64, ge=1, le=1024, description="Windows in each step")
    epochs: int = Field(default=40, ge=1, le=1000, description="Most passes over the training windows")
    learning_rate: float = Field(default=1e-3, gt=0, le=1, description="Adam's learning rate at the start")
    weight_decay: float = Field(default=5e-4, ge=0, le=1, description="Adam's L2 penalty")
    loss: Literal["huber", "mae"] = Field(default="huber", description="The error that training lowers")
    huber_delta: float = Field(default=1.0, gt=0, description="Where the Huber loss turns straight")
    clip_norm: float = Field(default=1.0, gt=0, description="Largest norm of a step's gradient")
    patience: int = Field(
        default=10, ge=1, description="Epochs with no better validation MAE before stopping"
    )
    plateau_factor: float = Field(default=0.5, gt=0, lt=1, description="Cuts the learning rate on a plateau")
    plateau_patience: int = Field(default=5, ge=0, description="Epochs of a plateau that pass without a cut")
    least_learning_rate: float = Field(default=1e-6, ge=0, le=1, description="Where the cuts end")
    winsorise: float = Field(
        default=0.5, ge=0, le=25, description="Per cent of the target clipped at each end"
    )
    gate_power: float = Field(default=1.0, gt=0, le=10, description="Exponent of the gate's weights")
    gate_floor: float = Field(default=0.05, ge=0.001, le=1, description="Least weight that a gate gives")

    @model_validator(mode="after")
    def _all_apply(self) -> Self:
        if idle := [name for name in FORECAST_ONLY if name in self.model_fields_set and not self.takes(name)]:
            raise ValueError(
                f"Response mode has no use for {', '.join(idle)}. "
                f"Choose forecast mode, or leave {'it' if len(idle) == 1 else 'them'} out."
            )
        return self

    @model_serializer(mode="wrap")
    def _those_that_apply(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in dump(self).items() if self.takes(name)}

    @property
    def size(self) -> str:
        """The mode and the network's size, in words."""
        if self.mode == "response":
            return "response mode, sized by its inputs"
        cells = f"{self.hidden} cells" if self.layers == 1 else f"{self.layers} layers of {self.hidden} cells"
        epochs = "1 epoch" if self.epochs == 1 else f"up to {self.epochs} epochs"
        return f"forecast mode, {self.window_s} s window, {cells}, {epochs}"

    def takes(self, name: str) -> bool:
        """Whether this mode uses the option."""
        return self.mode == "forecast" or name not in FORECAST_ONLY


@dataclass(frozen=True)
class Progress:
    """One report from training. Those with a `step` are points of the loss curves of the fit `label`."""

    done: float
    """From 0 to 1, over the whole job. It jumps when a fit stops early."""
    label: str
    step: int | None = None
    """Optimiser steps that this fit has taken."""
    training_loss: float | None = None
    validation_loss: float | None = None


Listener = Callable[[Progress], None]


@dataclass
class FitProgress:
    """Reports on fit `number`, counted from 0, out of `fits`."""

    listener: Listener | None
    label: str
    number: int
    fits: int
    _share: float = 0.0
    _last_s: float = -QUIET_S

    def alive(self) -> None:
        """Give the listener a chance to cancel. Cheap enough for an inner loop."""
        if time.monotonic() - self._last_s >= QUIET_S:
            self.reached(self._share)

    def reached(
        self,
        share: float,
        step: int | None = None,
        training_loss: float | None = None,
        validation_loss: float | None = None,
    ) -> None:
        self._share, self._last_s = share, time.monotonic()
        if self.listener:
            done = (self.number + share) / self.fits
            self.listener(Progress(done, self.label, step, training_loss, validation_loss))


def make_options(**typed: object) -> TrainingOptions:
    """Options from values or from their text, as typed on a command line."""
    tidy = {
        name.strip().lower().replace("-", "_"): value.strip().lower() if isinstance(value, str) else value
        for name, value in typed.items()
    }
    for name, field in TrainingOptions.model_fields.items():
        if field.annotation is int and re.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+", str(tidy.get(name))):
            tidy[name] = re.sub("[.,]", "", str(tidy[name]))  # Or else 1.000 would be read as 1.
    try:
        return TrainingOptions.model_validate(tidy)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            message = str(first["ctx"]["error"])
        elif first["type"] == "extra_forbidden":
            known = ", ".join(TrainingOptions.model_fields)
            message = f"There is no training option called {first['loc'][0]}. Choose from: {known}."
        else:
            rule = first["msg"].replace("Input should", "It should").split(", unable")[0]
            message = f"The option {first['loc'][0]} cannot be {first['input']!r}. {rule}."
        raise InputError(message) from error


DEFAULT_OPTIONS = TrainingOptions()
