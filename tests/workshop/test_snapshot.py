import pandas as pd

from streetphys_core.quantities import INPUTS
from streetphys_core.response.model import ResponseModel
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.street import Street
from streetphys_core.walk import Stretch
from streetphys_core.workshop.snapshot import load_snapshot, save_snapshot, take_snapshot
from tests.streets import straight_street, with_gap

PLACES = (("All", Stretch()),)


def recorded_walk():
    times = pd.date_range("2026-05-04 09:00", periods=600, freq="s", tz="UTC")
    walk = straight_street(time=times, walker="Maija", route="To the clinic", rmssd=41.0, pulse=88.0)
    walk.attrs = {"file": "Maija.gpx"}
    return with_gap(walk, 100, 110)


def test_nothing_about_a_walker_is_in_the_files_and_predictions_are_the_same(model, tmp_path):
    card = model.card
    data = card.data.model_copy(update={"left_out": ("Maija on Monday",), "description": "Maija's walks"})
    named = ResponseModel(card.model_copy(update={"name": "Maija's model", "data": data}), model.networks)
    save_snapshot(
        take_snapshot(Street(recorded_walk()), named, places=PLACES, map_files={"ground": b"[]"}), tmp_path
    )

    held_out = card.targets["rmssd"].held_out
    everything = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    private = ("Maija", "clinic", *held_out.training, *held_out.walks, *held_out.unused)
    assert [word for word in private if word.encode() in everything] == []
    loaded = load_snapshot(tmp_path)
    assert {name.removesuffix("_source") for name in loaded.walk} == {"t", "distance", "lat", "lon", *INPUTS}
    assert (loaded.places, loaded.map_files, loaded.model.card.label) == (
        PLACES,
        {"ground": b"[]"},
        card.label,
    )
    scenario = Scenario.single(start_s=200, greenery_points=10)
    expected = compare(recorded_walk(), scenario, model).after[["rmssd", "theta_beta"]]
    assert loaded.compare(scenario, "theta_beta").after.equals(expected)


def test_physiology_stays_behind_even_if_the_model_takes_it_as_an_input(model):
    usual = model.card.inputs["spl"].model_copy(update={"reference": 70.0})
    card = model.card.model_copy(update={"inputs": model.card.inputs | {"pulse": usual}})
    walk = take_snapshot(Street(recorded_walk()), ResponseModel(card, model.networks), places=PLACES).walk
    assert walk[["pulse", "pulse_source"]].dropna().drop_duplicates().to_numpy().tolist() == [[70, "assumed"]]
