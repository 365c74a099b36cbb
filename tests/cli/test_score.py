"""The real backbone and the shipped heads on real device files."""

import pickle

import pandas as pd
import pytest
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.perception.pipeline import load_analyser
from streetphys_core.readers.photos import find_photos
from tests.vision.test_named_model import ADE20K, save_model

SHARES = ["greenery", "sky", "road", "building"]
SCORES = ["beautiful", "boring", "depressing", "lively", "safe", "wealthy"]


def score(source, output):
    assert (
        CliRunner().invoke(app, ["score", str(source), "-o", str(output)], catch_exceptions=False).exit_code
        == 0
    )
    return pd.read_csv(output, index_col="file")


def test_device_photos_get_their_places_shares_and_scores(real_data, tmp_path):
    table = score(real_data / "devices/photos", tmp_path / "out.csv")
    assert len(table) == 13
    assert table[SCORES].stack().between(0, 10).all()
    first = table.loc["arezzo_DSCN0010.jpg"]
    assert first["time"] == "2008-10-23T14:27:07.240Z"
    assert first[["lat", "lon"]].tolist() == pytest.approx([43.467448, 11.885127], abs=1e-6)
    assert table["sky"].idxmax() == "nokia_phone_gps.jpg"
    turned = table.filter(like="orientation", axis=0)[SHARES]
    assert (turned.max() - turned.min() < 0.05).all()

    analyser = load_analyser()
    (photo,) = find_photos(real_data / "devices/photos/nokia_phone_gps.jpg")
    values = analyser.analyse(photo.open()).values
    assert table.loc[photo.name, list(values)].to_dict() == pytest.approx(values, abs=1e-3)


def test_a_gopro_video_places_itself(real_data, tmp_path):
    table = score(real_data / "devices/video/gopro_max_sidewalk_walk.mp4", tmp_path / "out.csv")
    assert table["t"].tolist() == list(range(11))
    assert table[["lat", "lon"]].iloc[0].tolist() == pytest.approx([33.12677, -117.3273436], abs=1e-7)
    assert table["time"].str.startswith("2019-11-18T23:45:").all()
    assert (table[SHARES] > 0.02).all(axis=None)


def test_a_named_segmenter_leaves_the_scores_alone_and_can_go_to_a_cluster(real_data, tmp_path):
    save_model(tmp_path, ADE20K)
    image = find_photos(real_data / "devices/photos")[0].open()
    shipped, named = load_analyser(), load_analyser(segmenter=str(tmp_path))
    before, after = shipped.analyse(image).values, named.analyse(image).values
    assert [after[name] for name in SCORES] == pytest.approx([before[name] for name in SCORES])
    assert after["greenery"] != before["greenery"]
    assert tmp_path.name in named.label
    assert pickle.loads(pickle.dumps(named.to("cpu"))).analyse(image).values == pytest.approx(after)
