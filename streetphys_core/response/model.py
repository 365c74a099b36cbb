"""A trained model, and its folder: safetensors weights beside a JSON card."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Final

import numpy as np
import pandas as pd
import safetensors.numpy
from safetensors import SafetensorError

from streetphys_core.atomic import replacing, together
from streetphys_core.cards import ModelCard, TargetCard, parse_card
from streetphys_core.errors import InputError, true_cause
from streetphys_core.notebook import tables_html
from streetphys_core.resources import ASSETS
from streetphys_core.response.network import Array, Ensemble
from streetphys_core.response.options import make_options

if TYPE_CHECKING:
    from streetphys_core.response.forecaster import Forecaster

SHIPPED_MODEL = ASSETS / "response"
PAPER_MODEL = ASSETS / "response_paper"
PAPER: Final = "paper"
CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
_CHECKSUM = "weights_sha256"


@dataclass(frozen=True, eq=False)
class ResponseModel:
    """One network for each target, of the kind that the mode takes, with the card that describes them."""

    card: ModelCard
    networks: Mapping[str, "Ensemble | Forecaster"]

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.card.inputs)

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.card.targets)

    def _repr_html_(self) -> str:
        rows = [
            {"target": name, "typical": one.typical, "responds_to": ", ".join(one.used), "caveat": one.caveat}
            for name, one in self.card.targets.items()
        ]
        return tables_html({self.card.name: pd.DataFrame(rows)}, self.card.label)


def save_model(model: ResponseModel, folder: str | Path) -> None:
    """Write the model's two files and touch nothing else. The card holds the checksum of its weights."""
    folder = Path(folder)
    weights = safetensors.numpy.save(
        {
            f"{number}.{key}": np.ascontiguousarray(tensor)
            for number, target in enumerate(model.targets)
            for key, tensor in model.networks[target].state_dict().items()
        }
    )
    card = model.card.model_dump(mode="json") | {_CHECKSUM: hashlib.sha256(weights).hexdigest()}
    try:
        with (
            together(),
            replacing(folder / CARD_FILE) as new_card,
            replacing(folder / WEIGHTS_FILE) as new_weights,
        ):
            new_card.write_text(json.dumps(card, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
            new_weights.write_bytes(weights)
    except OSError as error:
        raise InputError(
            f"The model could not be saved in {folder} ({error.strerror}). Choose another folder."
        ) from error


def load_model(folder: str | Path | None = None) -> ResponseModel:
    """The model in `folder`, or the default one, which follows the published evidence.

    "paper" names the shipped model of paper A, unless you have saved a model in a folder of that name.
    """
    if folder == PAPER and not any(Path(PAPER, file).exists() for file in (CARD_FILE, WEIGHTS_FILE)):
        folder = PAPER_MODEL
    folder = Path(folder or SHIPPED_MODEL)
    try:
        content, weights = (folder / CARD_FILE).read_bytes(), (folder / WEIGHTS_FILE).read_bytes()
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(
            f"{folder} does not hold a readable {CARD_FILE} and {WEIGHTS_FILE}. "
            f"Give the folder that `streetphys train` wrote, or {PAPER} for the model of paper A."
        ) from error
    card = parse_card(content, str(folder / CARD_FILE))
    mismatch = InputError(
        f"{folder / WEIGHTS_FILE} is damaged or does not belong to the {CARD_FILE} beside it. "
        "Restore both files or train again."
    )
    if json.loads(content).get(_CHECKSUM) != hashlib.sha256(weights).hexdigest():
        raise mismatch
    try:
        tensors = safetensors.numpy.load(weights)
        networks = {
            name: _network(tensors, f"{number}.", card, target)
            for number, (name, target) in enumerate(card.targets.items())
        }
    except (SafetensorError, KeyError, ValueError, IndexError, RuntimeError) as error:
        raise true_cause(error, folder) or mismatch from error
    return ResponseModel(card, networks)


def _network(
    tensors: Mapping[str, Array], prefix: str, card: ModelCard, target: TargetCard
) -> "Ensemble | Forecaster":
    state = {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
    if card.mode == "forecast":
        from streetphys_core.response.forecaster import saved_forecaster  # Loads torch.

        return saved_forecaster(state, len(card.inputs), make_options(**card.options))
    if state["project"].ndim == 3:
        state = _with_one_projection(state, [list(card.inputs).index(name) for name in target.used], card)
    members, _, cells, units = state["feed"].shape
    network = Ensemble.blank(members=members, inputs=len(card.inputs), units=units, cells=cells)
    network.load_state_dict({"bounds": network.bounds} | state)
    return network


def _with_one_projection(state: dict[str, Array], used: list[int], card: ModelCard) -> dict[str, Array]:
    """The same network from weights of format 1, where each member projects only the `used` inputs."""

    def for_all_inputs(values: Array, otherwise: float) -> Array:
        full = np.full((*values.shape[:-1], len(card.inputs)), otherwise)
        full[..., used] = values
        return full

    members, parts, cells, units = state["feed"].shape
    own_units = np.einsum("mpcu,mn->mpcnu", state["feed"], np.eye(members))
    return state | {
        "centre": for_all_inputs(state["centre"], 0.0),
        "spread": for_all_inputs(state["spread"], 1.0),
        "gate": for_all_inputs(state["gate"], 1.0),
        "project": for_all_inputs(np.concatenate(state["project"]), 0.0),
        "project_bias": state["project_bias"].ravel(),
        "feed": own_units.reshape(members, parts, cells, members * units),
    }
