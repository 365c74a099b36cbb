"""SigLIP and criteria in words, on a tiny random model. tests/cli/test_city.py runs the published one."""

import numpy as np
import pandas as pd
import platformdirs
import pytest
import torch
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import InputError
from streetphys_core.perception.batch import score_source
from streetphys_core.perception.pipeline import Analyser
from streetphys_core.perception.scorer import add_scores, load_scorer, save_scorer, score_embeddings
from streetphys_core.perception.words import embed_images, scorer_from_words
from streetphys_core.vision import siglip
from streetphys_core.vision.backbone import Features
from streetphys_core.vision.shares import Segmentation
from streetphys_core.vision.siglip import load_image_encoder, load_text_encoder
from tests.pictures import numbered_photos, tiny_siglip


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    return folder, tiny_siglip(folder)


@pytest.fixture(scope="module")
def walkable(tiny):
    return scorer_from_words({" Walkable. ": "hostile"}, backbone=tiny[0])


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache")


@pytest.mark.parametrize("processor", [torch.backends.cpu.get_cpu_capability(), "without integer products"])
def test_embeddings_are_those_of_transformers(tiny, processor, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: processor)
    source = str(tiny[0] / "siglip")
    images = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    reader = load_text_encoder(source)
    tokens = torch.tensor([[2 + ord(letter) - 33 for letter in "alane"] + [0] * 59])
    with torch.no_grad():
        expected = tiny[1](tokens, torch.tensor(images).permute(0, 3, 1, 2) / 127.5 - 1)
    np.testing.assert_allclose(reader(["a lane"]), expected.text_embeds, atol=1e-4)
    np.testing.assert_allclose(load_image_encoder(source).to("cpu")(images), expected.image_embeds, atol=3e-3)


def test_merging_tokens_that_are_the_same_changes_nothing(tiny, monkeypatch):
    encoder = load_image_encoder(str(tiny[0] / "siglip")).to("cpu")
    encoder.weights["embeddings.position_embedding.weight"] = torch.zeros(4, 768)
    left = np.random.default_rng(0).integers(0, 256, (2, 32, 16, 3), np.uint8)
    whole = encoder(images := np.concatenate([left, left], axis=2))
    monkeypatch.setattr(siglip, "_MERGES", {0: 1})
    np.testing.assert_allclose(encoder(images), whole, atol=3e-4)


def test_words_score_the_reverse_of_their_opposite_and_say_that_they_are_unchecked(tiny, walkable, tmp_path):
    save_scorer(scorer_from_words({"hostile": "walkable"}, backbone=tiny[0]), tmp_path)
    embeddings = np.random.default_rng(0).normal(size=(5, 768)) / 28
    one, other = (score_embeddings(scorer, embeddings) for scorer in (walkable, load_scorer(tmp_path)))
    assert one["walkable"].std() > 0.05
    assert (one["walkable"] + other["hostile"]).tolist() == pytest.approx([10] * 5)
    assert walkable.card.caveat("walkable") == "model-labelled, unchecked"
    assert "model-labelled, unchecked" in walkable.card.label


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ({"calm": " "}, "different opposite"),
        ({"Calm": "calm"}, "different opposite"),
        ({"sky": "roof"}, "another column"),
        ({"calm " * 20: "loud"}, "a few words"),
        ({"安静": "loud"}, "cannot read"),
    ],
)
def test_words_that_cannot_work_are_refused(tiny, words, cause):
    with pytest.raises(InputError, match=cause):
        scorer_from_words(words, backbone=tiny[0])


def test_other_words_need_no_second_pass_over_the_photos(tiny, walkable, tmp_path):
    seen = []

    def backbone(images):
        seen.extend(images)
        return [Features(None, None)] * len(images)

    def shares(_):
        return Segmentation(("sky",), np.ones((1, 1, 1)))

    analyser = Analyser(backbone, shares, None, "Shares", encoder=load_image_encoder(str(tiny[0] / "siglip")))
    photos, out, kept = numbered_photos(tmp_path / "photos", 3), tmp_path / "out.csv", tmp_path / "kept.npy"
    score_source(photos, out, analyser=analyser, embeddings=kept, keep=True)
    later = add_scores(pd.read_csv(out), walkable, np.load(kept))
    seen.clear()
    assert score_source(photos, out, analyser=analyser, words=walkable).resumed == 3
    assert len(seen) == 1  # The image by which a job tells its model.
    pd.testing.assert_frame_equal(pd.read_csv(out), later)
    alone = embed_images({"one": (photos / "001.png").read_bytes(), "torn": b"?"}, backbone=tiny[0])
    assert score_embeddings(walkable, alone.to_numpy())["walkable"].tolist() == pytest.approx(
        [later["walkable"][1]], abs=0.01
    )
    assert later["model_label"][0] == f"Shares. {walkable.card.label}"
    with pytest.raises(InputError, match="already have scores"):
        add_scores(later, walkable, np.load(kept))


def test_rate_tests_words_on_votes_and_offers_pairs(tiny, tmp_path):
    photos = numbered_photos(tmp_path / "photos", 6)
    (tmp_path / "votes.csv").write_text("left,right,winner\n000,001,left\n001,002,right\n001,lost,left\n")
    words = ["--criterion", "calm", "--opposite", "loud", "--backbone", tiny[0]]
    arguments = ["rate", photos, *words, "--votes", tmp_path / "votes.csv", "-o", tmp_path / "own"]
    said = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output
    assert "of 2 votes" in said
    assert "such as lost" in said
    assert load_scorer(tmp_path / "own").card.caveat("calm") == "not shown to beat chance"
    assert len(pd.read_csv(tmp_path / "own" / "next_pairs.csv").drop_duplicates()) == 15
