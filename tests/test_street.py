import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.places.corrections import Override
from streetphys_core.quantities import INPUTS, SHARES
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import predict
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.street import Street, walk_of
from streetphys_core.views.report.document import write_report
from streetphys_core.walk import Stretch
from tests.streets import between, straight_street

GREEN_START = Scenario((Intervention(Stretch(0, 100), greenery_points=20),))


def also_taking(model, *names):
    """The model with further inputs, which reach its networks and have no weight there."""

    def widened(network):
        fill = {"bounds": [[-np.inf], [np.inf]], "centre": 0, "spread": 1, "gate": 1, "project": 0}
        wider = {
            name: np.insert(getattr(network, name), ends, value, axis=-1) for name, value in fill.items()
        }
        return replace(network, **wider)

    ends = [len(model.inputs)] * len(names)
    usual = model.card.inputs["spl"].model_copy(update={"reference": 7.0})
    card = model.card.model_copy(update={"inputs": model.card.inputs | dict.fromkeys(names, usual)})
    return ResponseModel(card, {name: widened(one) for name, one in model.networks.items()})


def test_a_file_with_one_measurement_gets_the_other_inputs_and_its_name(tmp_path):
    straight_street()[["t", "lat", "lon"]].assign(spl=71.0).to_csv(tmp_path / "High Street.csv", index=False)
    street = Street.read(str(tmp_path / "High Street.csv"))
    assert street.name == "High Street"
    assert street.walk[list(INPUTS)].notna().all(axis=None)
    assert street.walk.loc[0, ["spl", "spl_source", "sky_source"]].tolist() == [71, "measured", "assumed"]


def test_a_correction_outranks_a_photo_and_stays_in_place_on_the_return_walk():
    walk = straight_street()[["t", "distance", "lat", "lon"]]
    photo = walk.loc[[0], ["lat", "lon"]].assign(**dict.fromkeys(SHARES, 0.25))
    override = Override(Stretch(0, 5), "greenery", 0.1)
    back = Street.make(walk, name="Back", views=photo, overrides=(override,), reverse=True).walk
    assert back["greenery"].iloc[[0, -10, -1]].tolist() == pytest.approx([0.15, 0.25, 0.1])


def test_photos_from_elsewhere_are_refused(tmp_path):
    pd.DataFrame([{"lat": 1.0, "lon": 2.0, **dict.fromkeys(SHARES, 0.2)}]).to_csv(
        tmp_path / "far.csv", index=False
    )
    with pytest.raises(InputError, match="No photo lies within 20 m"):
        Street.from_walk(straight_street(), photos=tmp_path / "far.csv")


def test_a_turned_scenario_changes_the_same_ground(model):
    out = Street(straight_street())
    back = replace(out, reverse=True)
    there, home = (compare(one, one.turned(GREEN_START), model).changed_walk for one in (out, back))
    assert (there["greenery"].to_numpy() != home["greenery"].to_numpy()[::-1]).sum() <= 1
    assert home["greenery"].iloc[-1] - home["greenery"].iloc[0] == pytest.approx(0.2)
    assert back.turned(back.turned(GREEN_START)) == GREEN_START


def test_a_models_further_inputs_are_kept_worked_out_or_assumed(model):
    walk = straight_street().assign(wind=lambda rows: rows["t"] / 100)
    own = also_taking(model, "wind", "speed", "crowd")
    back = walk_of(Street(walk, reverse=True), own.card)
    assert back["wind"].tolist() == walk["wind"].tolist()[::-1]
    assert back["speed"].median() == pytest.approx(walk["distance"].diff().median(), abs=0.01)
    assert back.loc[0, ["crowd", "crowd_source"]].tolist() == [7, "assumed"]


def test_inputs_that_a_model_does_not_respond_to_leave_its_prediction_alone(model):
    walk = straight_street(spl=between(100, 300, 72, 58)).assign(wind=lambda rows: rows["t"] / 100)
    usual = predict(walk, model).mean
    assert usual["rmssd"].nunique() > 100
    assert predict(walk, also_taking(model, "wind", "speed", "crowd")).mean.equals(usual)


def test_a_report_takes_the_streets_name_and_only_an_html_file(model, tmp_path):
    street = Street(straight_street(), name="Mill Lane")
    write_report(street, str(tmp_path / "out.html"), scenarios={"Green start": GREEN_START}, model=model)
    html = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert "Mill Lane" in html
    assert "Green start" in html
    with pytest.raises(InputError, match="should end in"):
        write_report(street, tmp_path / "out.pdf", model=model)


def test_a_street_needs_no_torch():
    check = "import sys, streetphys_core.street; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
