"""A trained model, and its folder: safetensors weights beside a JSON card."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import pandas as pd
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from streetphys_core.atomic import replacing, together
from streetphys_core.cards import ModelCard, TargetCard, parse_card
from streetphys_core.errors import InputError, true_cause
from streetphys_core.notebook import tables_html
from streetphys_core.resources import ASSETS
from streetphys_core.response.network import Ensemble, Forecaster
from streetphys_core.response.options import make_options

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
    networks: Mapping[str, Ensemble | Forecaster]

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
    weights = safetensors.torch.save(
        {
            f"{number}.{key}": tensor.contiguous()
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
        tensors = safetensors.torch.load(weights)
        networks = {
            name: _network(tensors, f"{number}.", card, target)
            for number, (name, target) in enumerate(card.targets.items())
        }
    except (SafetensorError, KeyError, ValueError, IndexError, RuntimeError) as error:
        raise true_cause(error, folder) or mismatch from error
    return ResponseModel(card, networks)


def _network(
    tensors: Mapping[str, Tensor], prefix: str, card: ModelCard, target: TargetCard
) -> Ensemble | Forecaster:
    state = {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}
    network: Ensemble | Forecaster
    if card.mode == "forecast":
        network = Forecaster(len(card.inputs), make_options(**card.options))
    else:
        if state["project"].ndim == 3:
            state = _with_one_projection(state, [list(card.inputs).index(name) for name in target.used], card)
        members, _, cells, units = state["feed"].shape
        network = Ensemble(members=members, inputs=len(card.inputs), units=units, cells=cells)
        state.setdefault("bounds", network.bounds)
    network.load_state_dict(state)
    return network


def _with_one_projection(state: dict[str, Tensor], used: list[int], card: ModelCard) -> dict[str, Tensor]:
    """The same network from weights of format 1, where each member projects only the `used` inputs."""

    def for_all_inputs(values: Tensor, otherwise: float) -> Tensor:
        full = values.new_full((*values.shape[:-1], len(card.inputs)), otherwise)
        return full.index_copy(-1, torch.tensor(used, dtype=torch.long), values)

    own_units = torch.einsum("mpcu,mn->mpcnu", state["feed"], torch.eye(len(state["feed"])))
    return state | {
        "centre": for_all_inputs(state["centre"], 0),
        "spread": for_all_inputs(state["spread"], 1),
        "gate": for_all_inputs(state["gate"], 1),
        "project": for_all_inputs(state["project"].flatten(0, 1), 0),
        "project_bias": state["project_bias"].flatten(),
        "feed": own_units.flatten(3),
    }
