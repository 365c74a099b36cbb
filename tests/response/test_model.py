import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.response.model import load_model, save_model
from streetphys_core.response.predict import predict


@pytest.fixture
def folder(shipped, tmp_path):
    save_model(shipped, tmp_path)
    return tmp_path


def edit_card(folder, **changes):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def test_saved_model_predicts_the_same_and_spares_other_files(shipped, street, folder):
    (folder / "notes.txt").write_text("mine")
    save_model(shipped, folder)
    loaded = load_model(folder)
    assert loaded.card == shipped.card
    assert predict(street, loaded).mean.equals(predict(street, shipped).mean)
    assert sorted(path.name for path in folder.iterdir()) == ["card.json", "notes.txt", "weights.safetensors"]


def test_model_of_format_1_gives_the_numbers_that_it_gave_then():
    model = load_model(Path(__file__).parents[1] / "fixtures/workspace-1/models/37cb73a20c96")
    street = pd.DataFrame({"spl": np.repeat([50, 74, model.card.inputs["spl"].reference], 40)})
    members = predict(street, model).members["strain"]
    then = [[50.27028, 74.123794, 63.883179], [50.155513, 73.770298, 63.883179]]
    np.testing.assert_allclose(members[[0, -1]][:, [0, 55, 90]], then, rtol=1e-6)


def test_save_cut_short_between_the_files_keeps_the_earlier_model(shipped, folder, monkeypatch):
    card = shipped.card.model_copy(update={"targets": {"rmssd": shipped.card.targets["rmssd"]}})
    rename = Path.replace

    def die_at_the_card(path, target):
        if path.name == "card.json":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", die_at_the_card)
    with pytest.raises(KeyboardInterrupt):
        save_model(replace(shipped, card=card), folder)
    assert load_model(folder).card == shipped.card


def test_weights_of_another_model_are_noticed(shipped, folder, tmp_path_factory):
    card = shipped.card.model_copy(update={"targets": {"rmssd": shipped.card.targets["rmssd"]}})
    other = tmp_path_factory.mktemp("other")
    save_model(replace(shipped, card=card), other)
    (other / "weights.safetensors").replace(folder / "weights.safetensors")
    with pytest.raises(InputError, match="does not belong"):
        load_model(folder)


@pytest.mark.parametrize("name", ["card.json", "weights.safetensors"])
def test_truncated_or_missing_file_is_named(folder, name):
    path = folder / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=name):
        load_model(folder)
    path.unlink()
    with pytest.raises(InputError, match=name):
        load_model(folder)


def test_newer_format_asks_for_an_update(folder):
    edit_card(folder, format=99, targets="laid out differently")
    with pytest.raises(InputError, match=r"format 99.*Update"):
        load_model(folder)


def test_card_edited_to_disagree_with_its_weights_is_refused(shipped, folder):
    target = shipped.card.targets["rmssd"].model_dump(mode="json")
    inputs = {"spl": shipped.card.inputs["spl"].model_dump()}
    edit_card(folder, inputs=inputs, targets={"rmssd": target | {"used": ["spl"]}})
    with pytest.raises(InputError, match="does not belong"):
        load_model(folder)
    edit_card(folder, targets={"rmssd": target | {"used": ["wind"]}})
    with pytest.raises(InputError, match="not a model card"):
        load_model(folder)


def test_saving_onto_a_file_is_refused(shipped, tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match="could not be saved"):
        save_model(shipped, tmp_path / "taken")
    assert (tmp_path / "taken").read_text() == "mine"
