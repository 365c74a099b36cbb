import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from scripts.feature_cache import cached_features
from scripts.pixel_labels import CLASSES, MEANT, Photo, label_cover, list_photos
from scripts.train_segmentation import Example, fit, predict, set_loss, share_errors


def labelled(*cells):
    """The cover of a row of cells, each with the label that stands for the classes named, or with none."""
    meant = [{name for name, held in zip(CLASSES, kind, strict=True) if held} for kind in MEANT]
    cover = torch.zeros(len(MEANT), 1, len(cells))
    for column, names in enumerate(cells):
        if names:
            cover[meant.index(set(names.split())), 0, column] = 1
    return cover


def seen(*names):
    return torch.eye(len(CLASSES))[[CLASSES.index(name) for name in names]].T[:, None]


def test_a_loose_label_accepts_any_of_its_classes_and_no_other():
    cover = labelled("road pavement")[None]
    losses = [set_loss(30 * seen(name)[None], cover).item() for name in ("road", "pavement", "sky")]
    assert losses[:2] == pytest.approx([0, 0], abs=1e-4)
    assert losses[2] > 10


def test_errors_count_labelled_pixels_and_only_shares_that_the_labels_tell():
    errors = share_errors(
        seen("sky", "tree", "pavement", "building", "sky"),
        labelled("sky", "sky", "road", "building wall", ""),
    )
    assert errors == pytest.approx({"greenery": 25, "sky": 25, "road": 0, "building": np.nan}, nan_ok=True)


def test_training_learns_a_planted_rule_from_features_of_any_scale():
    torch.manual_seed(1)
    examples = []
    for _ in range(60):
        patches = torch.randn(1, 8, 6)
        patches[..., 0] = patches[..., 0].sign()
        cover = labelled(*("sky" if value > 0 else "tree" for value in patches[0, :, 0]))
        cover = cover.repeat_interleave(2, 1).repeat_interleave(2, 2)
        examples.append(Example(None, 50 + 9 * patches, 20 + torch.randn(6), cover))
    network = fit(examples[:50], epochs=20)
    assert max(share_errors(predict(network, one), one.cover)["sky"] for one in examples[50:]) < 2


def test_a_drive_and_each_pair_of_copies_stay_on_one_side(real_data):
    sides = pd.Series({f"{one.source}/{one.path.name}": one.side for one in list_photos(real_data)})
    pairs = pd.read_csv(real_data / "pixel-labels" / "same_photo.csv").map(sides.get).dropna()
    assert len(pairs) > 80
    assert pairs["a"].tolist() == pairs["b"].tolist()
    assert (sides.filter(like="camvid").groupby(lambda name: name.split("_")[0]).nunique() == 1).all()


def test_labels_keep_their_area(real_data):
    folder = real_data / "pixel-labels" / "stanford"
    cover = label_cover(Photo(folder / "images" / "0000047.jpg", "stanford", "test"), 32, 42)
    with Image.open(folder / "masks" / "0000047.png") as mask:
        sky = (np.asarray(mask) == 0).mean()
    assert cover[MEANT[:, CLASSES.index("sky")]].mean() == pytest.approx(sky, abs=0.005)


def test_cached_features_need_neither_the_photo_nor_the_backbone(tmp_path):
    (tmp_path / "cache" / "set").mkdir(parents=True)
    np.savez(tmp_path / "cache/set/a.npz", patches=np.float16([[[[1.5]]]]), summary=np.float16([[2]]))
    (features,) = cached_features(tmp_path, [tmp_path / "set" / "a.jpg"], tmp_path / "cache")
    assert (features.patches.dtype, features.patches.item(), features.summary.item()) == (np.float32, 1.5, 2)
