"""The frozen networks that images pass through: DINOv2 (Oquab and others, 2023), and paper B's InceptionV3.

DINOv2 runs straight from its weights, since importing transformers takes longer than scoring a short walk.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from streetphys_core.errors import InputError, true_cause
from streetphys_core.gpu import best_device
from streetphys_core.vision.hub import DEFAULT_BACKBONE, INCEPTION, download_failure, model_file
from streetphys_core.vision.images import PATCH_PX, Pixels

LAYERS = (6, 9, 12)

_FILES = ("config.json", "model.safetensors")
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True, eq=False)
class Features:
    """What the backbone sees in one image, at each of LAYERS."""

    patches: NDArray[np.float32]
    """(rows, columns, layers, width)."""
    summary: NDArray[np.float32]
    """(layers, width): the class token."""


@dataclass(frozen=True, eq=False)
class Backbone:
    weights: Mapping[str, Tensor]
    """Under the names in Hugging Face's Dinov2Model files."""
    heads: int
    epsilon: float
    _places: dict[tuple[int, int], Tensor] = field(default_factory=dict)
    """The position embeddings, stretched to each grid that has been met."""

    @property
    def device(self) -> torch.device:
        return self.weights["layernorm.weight"].device

    def to(self, device: str) -> "Backbone":
        moved = {name: values.to(device, torch.float32) for name, values in self.weights.items()}
        return Backbone(moved, self.heads, self.epsilon)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> list[Features]:
        """The features of images that all have one size."""
        batch = torch.from_numpy(np.stack(images)).to(self.device) / 255
        grid = batch.shape[1] // PATCH_PX, batch.shape[2] // PATCH_PX
        state = self._embedded((batch - batch.new_tensor(_MEAN)) / batch.new_tensor(_SPREAD), grid)
        kept = []
        for layer in range(max(LAYERS)):
            self._advance(state, f"encoder.layer.{layer}")
            if layer + 1 in LAYERS:
                kept.append(self._normed(state, "layernorm"))
        tokens = torch.stack(kept, dim=2).cpu().numpy()
        return [Features(one[1:].reshape(*grid, *one.shape[1:]), one[0]) for one in tokens]

    def _embedded(self, batch: Tensor, grid: tuple[int, int]) -> Tensor:
        patches = batch.unfold(1, PATCH_PX, PATCH_PX).unfold(2, PATCH_PX, PATCH_PX).flatten(3).flatten(1, 2)
        places = self.weights["embeddings.position_embeddings"]
        if grid not in self._places:
            side = math.isqrt(places.shape[1] - 1)
            square = places[:, 1:].reshape(1, side, side, -1).permute(0, 3, 1, 2)
            self._places[grid] = (
                functional.interpolate(square, grid, mode="bicubic").flatten(2).transpose(1, 2)
            )
        first = (self.weights["embeddings.cls_token"] + places[:, :1]).expand(len(batch), -1, -1)
        rest = self._linear(patches, "embeddings.patch_embeddings.projection") + self._places[grid]
        return torch.cat([first, rest], dim=1)

    def _advance(self, state: Tensor, layer: str) -> None:
        """Apply one transformer layer in place."""
        normed = self._normed(state, f"{layer}.norm1")
        query, key, value = (
            self._linear(normed, f"{layer}.attention.attention.{part}")
            .view(*state.shape[:2], self.heads, -1)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        change = self._linear(attended, f"{layer}.attention.output.dense")
        state.addcmul_(change, self.weights[f"{layer}.layer_scale1.lambda1"])
        wide = functional.gelu(self._linear(self._normed(state, f"{layer}.norm2"), f"{layer}.mlp.fc1"))
        state.addcmul_(self._linear(wide, f"{layer}.mlp.fc2"), self.weights[f"{layer}.layer_scale2.lambda1"])

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"].flatten(1), self.weights[f"{name}.bias"])

    def _normed(self, x: Tensor, name: str) -> Tensor:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(x, scale.shape, scale, shift, self.epsilon)


@dataclass(frozen=True, eq=False)
class Inception:
    network: Any

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> list[Features]:
        """The last feature map of images that all have one size. Its maximum stands in for a class token."""
        config = self.network.pretrained_cfg
        batch = torch.from_numpy(np.stack(images)).to(next(self.network.parameters()).device) / 255
        scaled = (batch - batch.new_tensor(config["mean"])) / batch.new_tensor(config["std"])
        square = torch.nn.functional.interpolate(
            scaled.permute(0, 3, 1, 2), tuple(config["input_size"][1:]), mode="bicubic"
        )
        maps = self.network.forward_features(square).permute(0, 2, 3, 1)[:, :, :, None].cpu().numpy()
        return [Features(one, one.max((0, 1))) for one in maps]


def load_backbone(source: str = DEFAULT_BACKBONE) -> Backbone:
    """From a folder, or from the model hub on first use. It runs on a GPU when there is one."""
    remedy = f"copy its {' and '.join(_FILES)} to a folder and give that folder as the backbone"
    config, weights = (model_file(source, name, remedy=remedy) for name in _FILES)
    try:
        settings = json.loads(config.read_bytes())
        if (settings["model_type"], settings["patch_size"]) != ("dinov2", PATCH_PX):
            raise ValueError("another architecture")
        backbone = Backbone(
            safetensors.torch.load_file(weights), settings["num_attention_heads"], settings["layer_norm_eps"]
        ).to(best_device())
        backbone([np.zeros((PATCH_PX, PATCH_PX, 3), np.uint8)])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        if not isinstance(error, FileNotFoundError) and (cause := true_cause(error, config.parent)):
            raise cause from error
        raise InputError(
            f"{config.parent} holds no complete DINOv2 backbone. "
            f"Use a folder with the {' and '.join(_FILES)} of {DEFAULT_BACKBONE}."
        ) from error
    return backbone


def load_inception() -> Inception:
    """From the model hub on first use. It runs on a GPU when there is one."""
    try:
        import timm
    except ImportError as error:
        raise InputError(
            "InceptionV3 needs the timm package. Run pip install timm, or keep the default backbone."
        ) from error
    try:
        network = timm.create_model(f"hf-hub:{INCEPTION}", pretrained=True)
    except OSError as error:
        raise download_failure(error, INCEPTION, "Check the connection.") from error
    return Inception(network.eval().to(best_device()))


def load_named_backbone(name: str) -> Callable[[Sequence[Pixels]], list[Features]]:
    """The backbone that a scorer's card names."""
    return load_inception() if name == INCEPTION else load_backbone(name)
