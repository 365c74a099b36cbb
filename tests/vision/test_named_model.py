"""Tiny models built here stand in for published ones."""

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from streetphys_core.errors import InputError
from streetphys_core.vision.named_model import load_named_segmenter

PHOTO = Image.new("RGB", (80, 40), "green")
ADE20K = ["building;edifice", "sky", "tree", "road, route", "sidewalk", "screen", "screen", "traffic light"]


def config_for(labels):
    return hf.SegformerConfig(
        hidden_sizes=[4] * 4,
        depths=[1] * 4,
        num_attention_heads=[1] * 4,
        decoder_hidden_size=4,
        id2label=dict(enumerate(labels)),
    )


def save_model(folder, labels, sees=0):
    """A segmenter that finds class `sees` everywhere."""
    network = hf.SegformerForSemanticSegmentation(config_for(labels))
    with torch.no_grad():
        network.decode_head.classifier.bias[sees] = 100
    network.save_pretrained(folder)
    hf.SegformerImageProcessorPil(size={"height": 64, "width": 64}).save_pretrained(folder)
    return network


@pytest.mark.parametrize(
    ("labels", "sees", "share", "element"),
    [
        (ADE20K, 0, "building", "building"),
        (ADE20K, 4, "road", "sidewalk"),
        (["road", "building", "vegetation", "sky"], 2, "greenery", "vegetation"),
    ],
)
def test_classes_count_towards_shares_by_name(tmp_path, labels, sees, share, element):
    save_model(tmp_path, labels, sees)
    found = load_named_segmenter(str(tmp_path))(PHOTO)
    assert found.fractions.shape[:2] == (64, 128)
    assert {name: value for name, value in found.shares().items() if value} == {
        share: 1,
        f"element_{element}": 1,
    }


def test_two_outputs_with_one_name_are_one_element(tmp_path):
    save_model(tmp_path, ADE20K, sees=6)
    found = load_named_segmenter(str(tmp_path))(PHOTO)
    assert found.classes.count("screen") == 1
    assert found.shares()["element_screen"] == 1


def test_a_model_that_predicts_masks_works_too(tmp_path):
    backbone = hf.SwinConfig(
        embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[1, 2, 3, 4]
    )
    config = hf.Mask2FormerConfig(
        backbone_config=backbone,
        **dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 32),
        **dict.fromkeys(["encoder_feedforward_dim", "dim_feedforward", "num_queries"], 4),
        encoder_layers=1,
        decoder_layers=2,
        id2label=dict(enumerate(ADE20K)),
    )
    network = hf.Mask2FormerForUniversalSegmentation(config)
    with torch.no_grad():
        network.class_predictor.bias[2] = 100
    network.save_pretrained(tmp_path)
    hf.Mask2FormerImageProcessorPil(size={"height": 64, "width": 64}).save_pretrained(tmp_path)
    assert load_named_segmenter(str(tmp_path))(PHOTO).shares()["greenery"] == 1


def test_a_share_without_a_class_is_unknown(tmp_path):
    save_model(tmp_path, ["sky", "other"])
    assert np.isnan(load_named_segmenter(str(tmp_path))(PHOTO).shares()["road"])


def test_a_model_without_street_classes_is_refused(tmp_path):
    save_model(tmp_path, ["hat", "hair"])
    with pytest.raises(InputError, match="only hat, hair"):
        load_named_segmenter(str(tmp_path))


def test_an_encoder_without_its_segmenter_is_refused(tmp_path):
    save_model(tmp_path, ADE20K).segformer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="would be random"):
        load_named_segmenter(str(tmp_path))


def test_pickled_weights_are_not_read(tmp_path):
    torch.save(save_model(tmp_path, ADE20K).state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match="could not be loaded"):
        load_named_segmenter(str(tmp_path))


@pytest.mark.parametrize("name", ["", "absent"])
def test_an_empty_or_absent_folder_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="could not be loaded"):
        load_named_segmenter(str(tmp_path / name))
