"""One budget across an area."""

from dataclasses import replace

import geopandas as gpd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.area.plan import plan_area
from streetphys_core.area.screen import screen_area
from streetphys_core.area.survey import survey_area
from streetphys_core.cli import app
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.readers.osm import read_extract
from streetphys_core.readers.table import read_table
from streetphys_core.views.budget import plan_words
from streetphys_core.views.report.area import AreaReport
from tests.places.town import PLANE, area, features, way, write_town
from tests.scenarios.small_plans import ON_THE_MAP, exhaustive_benefit, small_area

ALIKE = {"lanes": "2", "maxspeed": "50", "highway": "secondary"}
THINGS = [
    way((0, 0), (200, 0), name="<b>Paved</b>", **ALIKE),
    *(way((0, y), (200, y), highway="footway", footway="sidewalk") for y in (-7, 7)),
    way((0, 100), (200, 100), name="Plain", **ALIKE),
    way((0, 195), (200, 195), name="Dual", oneway="yes", **ALIKE),
    way((200, 205), (0, 205), name="Dual", oneway="yes", **ALIKE),
    way((50, 330), (150, 330), highway="residential", name="The Arches"),
    way((100, 300), (100, 400), railway="rail", bridge="yes"),
    way((0, 205), (0, 330), (50, 330), highway="service"),
    way((0, -7), (0, 0), (0, 7), (0, 100), (0, 195), (0, 205), highway="service", name="Back Lane"),
    way(
        (200, -7), (200, 0), (200, 7), (200, 100), (200, 195), (200, 205), highway="steps", name="The Stairs"
    ),
    *(area(x, y, x + 19, y + 60, building="yes") for x in range(10, 190, 20) for y in (-80, 20, 120, 220)),
]


@pytest.fixture(scope="module")
def osm(tmp_path_factory):
    return write_town(tmp_path_factory.mktemp("area") / "town.osm.pbf", *THINGS)


@pytest.fixture(scope="module")
def screened(osm, model):
    extract = read_extract(osm)
    return screen_area(survey_area(extract), model=model), extract


def test_within_two_percent_of_exhaustive_search(model):
    screened, extract, budget, sited = small_area(1, model)
    best, plan = exhaustive_benefit(sited, budget), plan_area(screened, extract, budget, ON_THE_MAP)
    assert 0 < 0.98 * best <= plan.benefit <= best + 1e-6
    assert plan.cost <= budget
    assert plan.rivals["Worst street first"] <= plan.benefit


def test_a_road_is_paid_for_once_and_a_row_of_trees_on_each_side(screened):
    plan = plan_area(*screened, 1e7, ON_THE_MAP)
    amounts = plan.bill().pivot_table("amount", "street", "measure")
    assert set(amounts.index) == {"<b>Paved</b>", "Plain", "Dual"}
    assert amounts["Traffic calming"].tolist() == pytest.approx([200] * 3, abs=2)
    assert amounts["Street trees"][["<b>Paved</b>", "Plain"]].tolist() == pytest.approx([400] * 2, abs=2)
    assert ["The Stairs", "it is on steps"] in plan.ruled_out[["street", "reason"]].to_numpy().tolist()
    assert "under a bridge" in " ".join(plan.ruled_out.query("street == 'The Arches'")["reason"])
    html = AreaReport(*screened, "Town", plan=plan).html().decode()
    assert "Bill of quantities" in html
    assert "<b>Paved" not in html


def test_the_money_follows_the_walkers(screened, tmp_path):
    for busy, other in (("Plain", "<b>Paved</b>"), ("<b>Paved</b>", "Plain")):
        (path := tmp_path / "counts.csv").write_text(f"street,walkers\n{busy},9000\n{other},90\nDual,90\n")
        counted = replace(screened[0], counts=read_walker_counts(path))
        assert set(plan_area(counted, screened[1], 61_000, ON_THE_MAP).works["street"]) == {busy}


def test_a_budget_that_buys_nothing_says_what_would(screened):
    plan = plan_area(*screened, 100, ON_THE_MAP)
    assert plan.bill().empty
    assert plan_words(plan).startswith("The cheapest work that fits costs 24,000 USD")


def test_the_command_writes_lines_within_the_boundary_and_a_spreadsheet(osm, tmp_path):
    features([box := shapely.box(-20, 50, 150, 150)]).to_file(within := tmp_path / "within.geojson")
    out, bill = tmp_path / "plan.gpkg", tmp_path / "bill.xlsx"
    command = [
        "plan",
        "--osm",
        str(osm),
        "--within",
        str(within),
        "-o",
        str(out),
        "--bill",
        str(bill),
        "--budget",
    ]
    assert (
        "The budget is 0"
        in str((refused := CliRunner().invoke(app, [*command, "0"])).exception) + refused.output
    )
    assert CliRunner().invoke(app, [*command, "70.000"]).exit_code == 0
    lines = gpd.read_file(out).to_crs(PLANE.crs)
    assert lines.within(box.buffer(10)).all()
    assert lines["amount"].tolist() == pytest.approx(lines.length.tolist(), abs=1)
    assert 0 < lines["cost"].sum() == read_table(bill)["cost"].sum() <= 70_000
