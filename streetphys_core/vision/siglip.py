"""SigLIP (Zhai and others, 2023), which gives a photo and the words that fit it nearly the same embedding.

Like DINOv2, it runs straight from its weights. For speed, its image half runs in 8-bit integers, and
its last layers merge tokens that are alike (Bolya and others, 2023).
"""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from streetphys_core.errors import InputError, true_cause
from streetphys_core.gpu import best_device
from streetphys_core.vision.hub import SIGLIP, model_file
from streetphys_core.vision.images import Pixels

Embeddings = NDArray[np.float32]
"""A row of length 1 for each image or text."""

_FOLDER = "siglip"
_FILES = ("config.json", "model.safetensors", "tokenizer.json")
_EPSILON = 1e-6
_LARGEST_WEIGHT = 63
"""Seven bits: without VNNI, a processor adds pairs of products in 16 bits, and eight would overflow."""
_MERGES = {8: 72, 9: 40, 10: 20}
"""How many of an image's 196 tokens join a like one in each layer. Merging earlier costs accuracy."""


@dataclass(frozen=True, eq=False)
class _Tower:
    weights: Mapping[str, Tensor]
    """Under the names in Hugging Face's SiglipModel files, less the tower's own."""
    heads: int

    def _encoded(self, state: Tensor, merges: Mapping[int, int]) -> tuple[Tensor, Tensor]:
        """The last layer's tokens, and how many of the first each stands for."""
        sizes = torch.ones_like(state[..., :1])
        for number in range(sum(name.endswith("layer_norm1.bias") for name in self.weights)):
            layer = f"encoder.layers.{number}"
            parts = self._linear(self._normed(state, f"{layer}.layer_norm1"), f"{layer}.self_attn.qkv")
            query, key, value = parts.view(*state.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(query, key, value, sizes.log().mT[:, None])
            state += self._linear(attended.transpose(1, 2).flatten(2), f"{layer}.self_attn.out_proj")
            if number in merges:
                state, sizes = _merged(state, sizes, parts.chunk(3, -1)[1], merges[number])
            state += self._mlp(self._normed(state, f"{layer}.layer_norm2"), f"{layer}.mlp")
        return state, sizes

    def _mlp(self, x: Tensor, name: str) -> Tensor:
        # SigLIP was trained with GELU's tanh form. The exact one is within 0.0005, and four times as quick.
        return self._linear(functional.gelu(self._linear(x, f"{name}.fc1")), f"{name}.fc2")

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"].flatten(1), self.weights[f"{name}.bias"])

    def _normed(self, x: Tensor, name: str) -> Tensor:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(x, scale.shape, scale, shift, _EPSILON)


@dataclass(frozen=True, eq=False)
class ImageEncoder(_Tower):
    """Its layers' weights are whole numbers, with a `step` for each row."""

    def to(self, device: str) -> "ImageEncoder":
        return ImageEncoder({name: values.to(device) for name, values in self.weights.items()}, self.heads)

    @torch.inference_mode()
    def __call__(self, images: Sequence[Pixels]) -> Embeddings:
        """Each image is squeezed to a square, as in SigLIP's training."""
        places = self.weights["embeddings.position_embedding.weight"]
        patch = self.weights["embeddings.patch_embedding.weight"].shape[-1]
        side = patch * round(len(places) ** 0.5)
        squares = [Image.fromarray(one).resize((side, side), Image.Resampling.BICUBIC) for one in images]
        batch = torch.from_numpy(np.array(squares)).to(places.device) / 127.5 - 1
        patches = batch.unfold(1, patch, patch).unfold(2, patch, patch).flatten(3).flatten(1, 2)
        state, sizes = self._encoded(self._linear(patches, "embeddings.patch_embedding") + places, _MERGES)
        state = self._normed(state, "post_layernorm")
        pooled = self._linear(self._pooled(state, sizes), "head.attention.out_proj")
        pooled += self._mlp(self._normed(pooled, "head.layernorm"), "head.mlp")
        return functional.normalize(pooled).cpu().numpy()

    def _pooled(self, state: Tensor, sizes: Tensor) -> Tensor:
        """Attention from one fixed query. Weighing the tokens first spares a key and value for each."""
        width = state.shape[-1]
        to_query, to_key, to_value = self.weights["head.attention.in_proj_weight"].view(
            3, self.heads, -1, width
        )
        query_bias, _, value_bias = self.weights["head.attention.in_proj_bias"].view(3, self.heads, -1)
        query = to_query @ self.weights["head.probe"].flatten() + query_bias
        sought = torch.einsum("hd,hdw->hw", query, to_key) / query.shape[-1] ** 0.5
        seen = (sought @ state.mT + sizes.log().mT).softmax(-1) @ state
        return torch.flatten(torch.einsum("bhw,hdw->bhd", seen, to_value) + value_bias, 1)

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return self._rounded[name](x) if name in self._rounded else super()._linear(x, name)

    @functools.cached_property
    def _rounded(self) -> dict[str, Callable[[Tensor], Tensor]]:
        names = [name.removesuffix(".step") for name in self.weights if name.endswith(".step")]
        return {
            name: _rounded_layer(*(self.weights[f"{name}.{part}"] for part in ("weight", "step", "bias")))
            for name in names
        }


@dataclass(frozen=True, eq=False)
class TextEncoder(_Tower):
    tokenizer: Tokenizer

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Embeddings:
        tokens = torch.tensor([one.ids for one in self.tokenizer.encode_batch(list(texts))])
        state = self.weights["embeddings.token_embedding.weight"][tokens]
        state, _ = self._encoded(state + self.weights["embeddings.position_embedding.weight"], {})
        last = self._normed(state[:, -1], "final_layer_norm")
        return functional.normalize(self._linear(last, "head")).numpy()

    def can_read(self, text: str) -> bool:
        """Whether the text has words, all in letters that the model knows."""
        tokens = set(self.tokenizer.encode(text).tokens) - {"</s>"}
        return bool(tokens) and not any(token.startswith(("<unk>", "<0x")) for token in tokens)


def siglip_source(backbone: str | Path | None) -> str:
    """The copy of SigLIP inside an offline machine's folder for the backbone, or else the hub's."""
    copy = Path(backbone or "").expanduser() / _FOLDER
    return str(copy) if backbone and copy.is_dir() else SIGLIP


def fetch_siglip() -> None:
    """Download whatever photos and words will need, for a day without a connection."""
    for name in _FILES:
        _file(SIGLIP, name)


@functools.lru_cache(maxsize=1)
def load_image_encoder(source: str = SIGLIP) -> ImageEncoder:
    """From a folder, or from the model hub on first use. It runs on a GPU when there is one."""
    weights, heads = _read_tower(source, "vision")
    for name in [name for name in weights if name.endswith(".weight")]:
        if name.startswith("encoder") and weights[name].ndim == 2:
            step = weights[name].abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
            weights[name] = (weights[name] / step[:, None]).round_().to(torch.int8)
            weights[name.removesuffix("weight") + "step"] = step
    return ImageEncoder(weights, heads).to(best_device())


def load_text_encoder(source: str = SIGLIP) -> TextEncoder:
    weights, heads = _read_tower(source, "text")
    path = _file(source, "tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # The tokenizers library raises nothing narrower.
        raise true_cause(error) or _incomplete(path.parent) from error
    # The embedding is read at the last place, so every text is padded as in training.
    length = len(weights["embeddings.position_embedding.weight"])
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id("</s>"), pad_token="</s>")
    return TextEncoder(weights, heads, tokenizer)


def _read_tower(source: str, half: str) -> tuple[dict[str, Tensor], int]:
    """The weights of one half, with each layer's query, key and value joined, and its number of heads."""
    config, stored = _file(source, "config.json"), _file(source, "model.safetensors")
    prefix = f"{half}_model."
    try:
        heads = json.loads(config.read_bytes())[f"{half}_config"].get("num_attention_heads", 12)
        with safe_open(stored, "pt") as file:
            names = [name for name in sorted(file.keys()) if name.startswith(prefix)]
            weights = {name.removeprefix(prefix): file.get_tensor(name).float() for name in names}
        for name in [name for name in weights if "q_proj" in name]:
            parts = [weights.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
            weights[name.replace("q_proj", "qkv")] = torch.cat(parts)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        if not isinstance(error, FileNotFoundError) and (cause := true_cause(error, config.parent)):
            raise cause from error
        raise _incomplete(config.parent) from error
    if "embeddings.position_embedding.weight" not in weights:
        raise _incomplete(config.parent)
    return weights, heads


def _merged(state: Tensor, sizes: Tensor, keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Of every other token, the `count` that are most like one of the rest are averaged into it."""
    keys = functional.normalize(keys, dim=-1)
    likeness, nearest = (keys[:, ::2] @ keys[:, 1::2].mT).max(-1, keepdim=True)
    order = likeness.argsort(dim=1, descending=True)
    sums = torch.cat([state * sizes, sizes], -1)
    joining, staying = sums[:, ::2].take_along_dim(order, 1).tensor_split([count], 1)
    into = nearest.gather(1, order[:, :count]).expand_as(joining)
    sums = torch.cat([staying, sums[:, 1::2].scatter_add(1, into, joining)], 1)
    return sums[..., :-1] / sums[..., -1:], sums[..., -1:]


def _rounded_layer(whole: Tensor, step: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    """A linear layer with the weights `whole` times `step`.

    The integer product is what PyTorch's compiler emits on x86. The layers of `torch.ao` are deprecated.
    """
    on_x86 = whole.is_cpu and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (on_x86 and torch.backends.mkldnn.is_available()):  # type: ignore[no-untyped-call]
        return functools.partial(functional.linear, weight=whole * step[:, None], bias=bias)
    packed = torch.ops.onednn.qlinear_prepack(whole, None)
    sums, zeros = whole.sum(1, dtype=torch.float32) * step, torch.zeros_like(step, dtype=torch.long)

    def layer(x: Tensor) -> Tensor:
        # Each token has a scale of its own, since a few hold values far larger than the rest.
        low = x.amin(-1, keepdim=True)
        scale = (x.amax(-1, keepdim=True) - low).clamp_(min=1e-12) / 254
        # Zero must fall on a level, or the many values near it would all be rounded the same way.
        zero = (-low / scale).ceil_()
        levels = torch.addcdiv(zero + 0.5, x, scale).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, packed, step, zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, product, scale, out=product).addcmul_(-zero * scale, sums)

    return layer


def _file(source: str, name: str) -> Path:
    remedy = f"copy its {', '.join(_FILES)} to a folder named {_FOLDER} inside the one given as the backbone"
    return model_file(source, name, remedy=remedy)


def _incomplete(folder: Path) -> InputError:
    return InputError(f"{folder} holds no complete SigLIP. It needs the {', '.join(_FILES)} of {SIGLIP}.")
