"""The one frozen network that every image passes through."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from streetphys_core.vision.images import PATCH_PX, Pixels

DEFAULT_BACKBONE = "facebook/dinov2-small"
LAYERS = (6, 9, 12)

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
    network: Any

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> list[Features]:
        """The features of images that all have one size."""
        batch = torch.from_numpy(np.stack(images)).to(self.network.device)
        scaled = (batch / 255 - batch.new_tensor(_MEAN, dtype=torch.float32)) / batch.new_tensor(
            _SPREAD, dtype=torch.float32
        )
        states = self.network(scaled.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
        tokens = torch.stack([self.network.layernorm(states[layer]) for layer in LAYERS], dim=2).cpu().numpy()
        grid = batch.shape[1] // PATCH_PX, batch.shape[2] // PATCH_PX
        return [Features(one[1:].reshape(*grid, *one.shape[1:]), one[0]) for one in tokens]


def load_backbone(source: str = DEFAULT_BACKBONE) -> Backbone:
    """From a folder, or from the model hub on first use. It runs on a GPU when there is one."""
    from transformers import Dinov2Model

    network = Dinov2Model.from_pretrained(source, use_safetensors=True)
    return Backbone(network.eval().to("cuda" if torch.cuda.is_available() else "cpu"))
