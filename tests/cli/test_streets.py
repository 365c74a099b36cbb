from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from shapely import to_geojson
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import InputError, OptionNeeded, WorkspaceError
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.sample.design import EXAMPLE_CRS, example_dxf
from streetphys_core.sample.routes import sample_routes
from streetphys_core.scenarios.costs import cost_table, read_scenario
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import remember
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.scenarios import save_scenario
from streetphys_core.workspace.workshops import route_room
from tests.reports import loud_street
from tests.streets import gpx, straight_street


def test_plan_writes_costed_interventions_as_a_table_and_as_lines(tmp_path):
    walk = straight_street(300)
    walk.to_csv(tmp_path / "walk.csv", index=False)
    for name in ("plan.csv", "plan.gpkg"):
        words = ["plan", tmp_path / "walk.csv", "--budget", 30_000, "--keep", "0-100", "-o", tmp_path / name]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert "draws from the evidence" in result.output
        assert "placeholder" in result.output
    table, layer = pd.read_csv(tmp_path / "plan.csv"), gpd.read_file(tmp_path / "plan.gpkg")
    assert 25_000 < table["cost"].sum() <= 30_000
    assert table["from_m"].min() >= 100
    assert set(table["model_label"]) == {"Trained on simulated walks"}
    assert list(layer.to_crs(layer.estimate_utm_crs()).length) == pytest.approx(
        list(table["amount"]), abs=1.5
    )
    again = cost_table(walk, read_scenario(tmp_path / "plan.csv", DEFAULT_CATALOGUE), DEFAULT_CATALOGUE)
    assert list(again["cost"]) == list(table["cost"])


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


@pytest.fixture(autouse=True)
def folder(tmp_path, workspace, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    Path("route.gpx").write_text(gpx())


def report(*words):
    result = CliRunner().invoke(app, ["report", "-o", "out.html", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return Path("out.html").read_text("utf-8")


def test_a_track_with_a_map_a_catalogue_and_two_plans():
    Path("prices.csv").write_text("measure;cost_per_m;currency;greenery_points\nLimes;12,5;CHF;20\n")
    Path("short.csv").write_text("measure,from_m,to_m\nLimes,0,100\n")
    Path("long.csv").write_text("measure,from_m,to_m\nLimes,100,500\n")
    plans = "--scenario", "short.csv", "--scenario", "long.csv"
    html = report("route.gpx", "--osm", sample_extract_path(), "--catalogue", "prices.csv", *plans)
    costs = "1,250", "about 1,300 CHF", "about 5,000 CHF", "12.50"
    for expected in (*costs, "“long” would help most", "Pohjoisesplanadi"):
        assert expected in html
    assert html.count('id="ground"') == 1
    assert str(sample_extract_path().parent) not in html


def test_a_saved_route_brings_its_rule_and_turns_its_scenarios_and_proposals_round(workspace):
    route = add_route(workspace, "High Street", loud_street())
    save_scenario(workspace, route, "Trees", Scenario((Intervention(Stretch(0, 100), 10),)))
    route_room(workspace, route).propose("guest", "Hedges", Scenario((Intervention(Stretch(50, 250), 5),)))
    (workspace.folder(route) / "scenarios" / "0.json").write_text("{")
    remember(workspace, risk=RiskRule(7, 60))
    out, back = report("--route", "High Street"), report("--route", "high", "--reverse")
    for stretch, turned in (("Stretch, 0–100 m", "Stretch, 500–600 m"), ("50–250 m: ", "350–550 m: ")):
        assert (stretch in out, turned in out, stretch in back, turned in back) == (True, False, False, True)
    assert "at least 60 m with RMSSD at least 7% below typical" in out
    assert "1 saved scenario could not be opened" in out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either a walk"),
        (["route.gpx", "--route", "High Street"], "either a walk"),
        (["--route", "High Street", "--osm", "city.osm.pbf"], "has its own map"),
        (["--route", "Broadway"], "No route is called Broadway. Choose from High Street, Low Street"),
        (["--route", "street"], "Several routes"),
        (["route.gpx", "-o", "report.pdf"], "should end in .html"),
        (["route.gpx", "-o", "route.gpx/report.html"], "could not be saved"),
    ],
)
def test_bad_requests_are_explained_and_write_nothing(workspace, words, message):
    for name in ("High Street", "Low Street"):
        add_route(workspace, name, loud_street())
    with pytest.raises((InputError, WorkspaceError), match=message):
        report(*words)
    assert not list(Path().glob("*.html"))
