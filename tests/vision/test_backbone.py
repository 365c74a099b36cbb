import huggingface_hub
import numpy as np
import pytest
import torch

from streetphys_core.errors import DownloadError, InputError
from streetphys_core.gpu import best_device, card_notice
from streetphys_core.vision.backbone import LAYERS, load_backbone
from streetphys_core.vision.siglip import load_image_encoder


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    network = Dinov2Model(Dinov2Config(hidden_size=16, num_attention_heads=2, image_size=70)).eval()
    for weights in network.parameters():
        weights.data += 0.2 * torch.randn_like(weights)
    network.save_pretrained(folder := tmp_path_factory.mktemp("tiny"))
    return network, folder


@pytest.fixture
def hub_down(monkeypatch):
    def refuse(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("What the client raises with no connection.")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


def test_features_are_those_of_transformers(tiny):
    network, folder = tiny
    images = np.random.default_rng(0).integers(0, 256, (2, 42, 56, 3), np.uint8)
    scaled = torch.tensor((images / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
    with torch.no_grad():
        states = network(scaled.permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
        expected = np.stack([network.layernorm(states[layer][1]) for layer in LAYERS], axis=1)
    features = load_backbone(str(folder))(list(images))[1]
    np.testing.assert_allclose(features.summary, expected[0], atol=1e-4)
    np.testing.assert_allclose(features.patches, expected[1:].reshape(3, 4, 3, 16), atol=1e-4)


def test_a_cached_model_needs_no_request(tiny, hub_down, tmp_path, monkeypatch):
    cached = tmp_path / "models--someone--tiny"
    (cached / "refs").mkdir(parents=True)
    (cached / "refs" / "main").write_text("a" * 40)
    tiny[0].save_pretrained(cached / "snapshots" / ("a" * 40))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert load_backbone("someone/tiny").heads == 2


def test_a_failed_download_gives_the_remedy(hub_down):
    with pytest.raises(DownloadError, match="give that folder as the backbone"):
        load_backbone("someone/never-downloaded")
    with pytest.raises(DownloadError, match="folder named siglip"):
        load_image_encoder("someone/never-downloaded")


@pytest.fixture
def card(monkeypatch):
    """A card that works, with the memory that `free_gb` says."""
    free_gb, ones = [8], torch.ones
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (free_gb[0] * 2**30, 8 * 2**30))
    monkeypatch.setattr(torch, "ones", lambda *shape, device: ones(*shape))
    card_notice.cache_clear()
    yield free_gb
    card_notice.cache_clear()


def test_a_card_that_works_is_used(card, caplog):
    assert (best_device(), caplog.messages) == ("cuda", [])


def test_a_card_that_cannot_be_used_gives_way_to_the_cpu_and_says_so_once(tiny, card, caplog, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nAdvice for programmers")

    monkeypatch.setattr(torch, "ones", fail)
    assert [load_backbone(str(tiny[1])).device.type for _ in range(2)] == ["cpu", "cpu"]
    (said,) = caplog.messages
    assert "graphics card (CUDA error: no kernel image is available), so the CPU is used" in said


def test_a_card_that_is_nearly_full_gives_way_too(card):
    card[0] = 0.7
    assert best_device() == "cpu"
    assert "it has 0.7 GB free" in card_notice()


def test_a_folder_without_a_backbone_is_refused(tmp_path, hub_down):
    with pytest.raises(InputError, match="no complete DINOv2"):
        load_backbone(str(tmp_path))
    with pytest.raises(InputError, match="neither a folder nor"):
        load_backbone(str(tmp_path / "absent"))
