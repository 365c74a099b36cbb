import pandas as pd
import pytest
from shapely import to_geojson
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import OptionNeeded
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.sample.design import EXAMPLE_CRS, example_dxf
from streetphys_core.sample.routes import sample_routes


def test_the_example_is_priced_and_calms_its_route(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "route.geojson").write_text(to_geojson(next(iter(sample_routes().values()))))
    (tmp_path / "plan.dxf").write_bytes(example_dxf())
    command = ["design", "route.geojson", "plan.dxf", "-o", "costs.csv", "--response", "after.csv"]
    with pytest.raises(OptionNeeded) as asked:
        CliRunner().invoke(app, command, catch_exceptions=False)
    assert asked.value.likely == EXAMPLE_CRS
    assert not (tmp_path / "costs.csv").exists()

    command += ["--crs", EXAMPLE_CRS, "--osm", str(sample_extract_path()), "--layer", "Hedge=none"]
    result = CliRunner().invoke(app, [*command, "--height", "Noise barrier=2"], catch_exceptions=False)
    assert "left out: Hedge, Kerb" in result.stderr
    assert "2 m is assumed" in result.stderr
    amounts = pd.read_csv("costs.csv").set_index("measure")["amount"].to_dict()
    assert amounts == pytest.approx({"Street trees": 17, "Planting bed": 180, "Noise barrier": 90}, rel=0.03)
    after = pd.read_csv("after.csv")
    behind_barrier = after[after["distance"].between(335, 380)]
    assert (behind_barrier["spl_after"] < behind_barrier["spl"] - 5).all()
    assert after["rmssd_after"].mean() > after["rmssd_before"].mean()
