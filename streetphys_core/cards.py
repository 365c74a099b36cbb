"""What a model was trained on and how well it does."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from streetphys_core.errors import InputError

CARD_FORMAT = 2

Mode = Literal["response", "forecast"]
SplitKind = Literal["walker and route", "walker", "route", "walk", "time", "paper"]

NOT_ABOVE_CONSTANT = "Not shown to beat a constant on held-out walks"
R2_MEANING = {
    "response": "R² is the share of the variation about each held-out walker's own mean that is explained.",
    "forecast": "R² is the share of the variation about the mean of all held-out seconds that is explained.",
}


class Record(BaseModel):
    """A part of any model's card."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class DataCard(Record):
    """The walks that a model learnt from."""

    description: str = ""
    """Whatever the label and the counts do not say."""
    walks: int
    walkers: int
    routes: int
    seconds: int
    left_out: tuple[str, ...] = ()
    """Walks that were given but lack an input or every target."""


class InputCard(Record):
    """An input's range in training, and its value on the street for which levels are stated."""

    low: float
    high: float
    reference: float


class Scores(Record):
    """Errors in the target's units, and R² as `R2_MEANING` states it for the model's mode."""

    mae: float
    mae_normalised: float
    """In standard deviations of the target on the training walks."""
    rmse: float
    r2: float


class HeldOut(Record):
    """Scores on `walks` of a model that was fitted without them, beside baselines on the same seconds."""

    split: SplitKind
    training: tuple[str, ...]
    validation: tuple[str, ...]
    """Empty in response mode."""
    walks: tuple[str, ...]
    unused: tuple[str, ...]
    """Walks on no side, because they share a walker with one and a route with another."""
    model: Scores
    constant: Scores
    ridge: Scores
    persistence: Scores | None = None
    """In forecast mode, repeating the last known value."""


class TargetCard(Record):
    typical: float
    """The median walker's level on the reference street."""
    change: Literal["ratio", "difference"]
    """Whether the street multiplies a walker's level or adds to it."""
    gate: dict[str, float]
    """What each input is multiplied by on its way in. It says nothing about the size of an effect."""
    used: tuple[str, ...]
    """The inputs with a detectable effect. The others can widen an interval, but hardly move its middle."""
    tuning_steps: int
    """The steps of gradient descent behind the weights that were kept."""
    held_out: HeldOut
    beats_constant: bool
    """On held-out walks, by more than luck would give. Where it is false, `caveat` says so."""
    caveat: str = ""


class _Versioned(Record):
    format: int = CARD_FORMAT


class ModelCard(_Versioned):
    name: str
    mode: Mode
    teacher: Literal["lag fit", "law"] | None = None
    """What a response network was trained to follow. None for a forecast, and in format 1."""
    options: dict[str, str | int | float]
    """Every training option that applies to the mode."""
    data: DataCard
    simulated: bool
    inputs: dict[str, InputCard] = Field(min_length=1)
    targets: dict[str, TargetCard] = Field(min_length=1)
    evidence: dict[str, str]
    """For each input, what its effect rests on."""
    assumed: tuple[str, ...] = ()
    """The inputs whose effect rests on an assumption alone. A plan leaves them out unless asked."""

    @model_validator(mode="after")
    def _uses_only_its_inputs(self) -> Self:
        if any(name not in self.inputs for target in self.targets.values() for name in target.used):
            raise ValueError("a target uses an input that the card does not list")
        return self

    @property
    def label(self) -> str:
        """The one short label that every view and export from this model carries."""
        return data_label(self.data, simulated=self.simulated)

    @property
    def r2_meaning(self) -> str:
        return R2_MEANING[self.mode]


def data_label(data: DataCard, *, simulated: bool) -> str:
    if simulated:
        return "Trained on simulated walks"
    return f"Trained on {data.walks} recorded walk{'' if data.walks == 1 else 's'}"


def parse_card(content: bytes, file: str) -> ModelCard:
    """The card in the JSON `content`; `file` names it in messages."""
    try:
        version = _Versioned.model_validate_json(content).format
        if version > CARD_FORMAT:
            raise InputError(
                f"{file} has format {version}, but this StreetPhys reads up to {CARD_FORMAT}. "
                "Update StreetPhys to use this model."
            )
        return ModelCard.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        raise InputError(f"{file} is not a model card ({cause}). Restore it or train again.") from error
