"""Shares from any Hugging Face semantic segmentation model, such as one with ADE20K's 150 classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps

from streetphys_core.errors import InputError, true_cause
from streetphys_core.gpu import best_device
from streetphys_core.quantities import element_name, share_members
from streetphys_core.readers.cells import listing
from streetphys_core.vision.shares import Segmentation

_LONG_SIDE_CELLS = 128


@dataclass(frozen=True, eq=False)
class NamedSegmenter:
    network: Any
    processor: Any
    labels: tuple[str, ...]
    """The element for each of the network's outputs. Two outputs may have one name."""

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.labels))

    @torch.inference_mode()
    def __call__(self, image: Image.Image) -> Segmentation:
        """Each cell goes to its likeliest class, as in the papers."""
        upright = ImageOps.exif_transpose(image).convert("RGB")
        # Some processors crop by default, and the shares would then be those of the middle alone.
        whole = {"do_center_crop": False} if getattr(self.processor, "do_center_crop", False) else {}
        inputs = self.processor(images=upright, return_tensors="pt", **whole).to(self.network.device)
        size = [max(1, round(side * _LONG_SIDE_CELLS / max(upright.size))) for side in upright.size[::-1]]
        (winners,) = self.processor.post_process_semantic_segmentation(
            self.network(**inputs), target_sizes=[tuple(size)]
        )
        is_class = np.equal.outer(self.labels, self.classes).astype(np.float32)
        return Segmentation(self.classes, is_class[winners.cpu().numpy()])


def load_named_segmenter(name_or_folder: str) -> NamedSegmenter:
    """From the model hub or a folder. Only safetensors weights are read, and none of the model's own code."""
    import transformers as hf

    try:
        config = hf.AutoConfig.from_pretrained(name_or_folder, trust_remote_code=False)
        by_pixel = type(config) in hf.MODEL_FOR_SEMANTIC_SEGMENTATION_MAPPING
        loader = hf.AutoModelForSemanticSegmentation if by_pixel else hf.AutoModelForUniversalSegmentation
        network, loading = loader.from_pretrained(
            name_or_folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            output_loading_info=True,
        )
        processor = hf.AutoImageProcessor.from_pretrained(
            name_or_folder, trust_remote_code=False, backend="pil"
        )
    except Exception as error:  # The hub client, safetensors and transformers share no narrower type.
        cause = str(error).strip().partition("\n")[0][:160].rstrip(".")
        raise true_cause(error) or InputError(
            f"{name_or_folder} could not be loaded as a segmentation model ({cause}). Give a Hugging Face "
            "name, or a folder with config.json, preprocessor_config.json and model.safetensors."
        ) from error
    if loading["missing_keys"]:
        raise InputError(
            f"{name_or_folder} lacks some of a segmenter's weights, so its shares would be random. "
            "Choose a model that was trained for semantic segmentation."
        )
    labels = tuple(element_name(config.id2label[index]) for index in sorted(config.id2label))
    if not any(share_members(labels).values()):
        raise InputError(
            f"{name_or_folder} has no class for greenery, sky, road or building, only {listing(labels, 5)}. "
            "Choose a model with ADE20K, Cityscapes or Vistas names under id2label in its config.json."
        )
    return NamedSegmenter(network.eval().to(best_device()), processor, labels)
