"""What an earlier version stored still opens. A fixture is never changed to make this pass."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from streetphys_core.scenarios.changed import changed_walk
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import Measure
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.workspace.archive import import_workspace
from streetphys_core.workspace.jobs import tidy
from streetphys_core.workspace.kinds import (
    SavedCatalogue,
    SavedCity,
    SavedDraft,
    SavedRoute,
    SavedScenario,
    SavedStudy,
    Settings,
    remember,
)
from streetphys_core.workspace.migrations import FORMAT
from streetphys_core.workspace.routes import saved_street
from streetphys_core.workspace.store import Workspace
from tests.workspace.stored import FIXTURES, check_everything, files


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_every_stored_thing_opens_with_its_values(fixture, tmp_path):
    tidy(workspace := Workspace(shutil.copytree(fixture, tmp_path / "copy")))
    assert files(workspace) == files(Workspace(fixture))
    check_everything(workspace)


def test_what_the_second_format_added_opens_with_its_values(tmp_path):
    workspace = Workspace(shutil.copytree(FIXTURES[1], tmp_path / "copy"))
    (route,) = workspace.all(SavedRoute)
    (draft,) = workspace.all(SavedDraft, route.id)
    planted, slower, drawn = draft.scenario.interventions
    assert (draft.scenario.brief.budget, draft.scenario.years, slower.speed_limit_km_h) == (50_000, 30, 20)
    assert [layer.kind for layer in route.layers] == ["spot_db", "traffic"]
    limes = planted.measures[1]
    assert (limes.action, limes.fit, limes.room_m, limes.upkeep_per_m) == ("trees", "no bridge", 3, 5)
    (study,), (city,) = workspace.all(SavedStudy), workspace.all(SavedCity)
    (cough,) = study.exclusions.by_hand
    assert (study.exclusions.rules, cough.reason, cough.seconds) == ({"settle_s": 5}, "Coughing", (10, 20))
    assert city.categories == {"9": "Shops"}

    street = saved_street(workspace, route)
    without_profiles = replace(drawn, drawing=replace(drawn.drawing, greenery=(), spl=()))
    after = changed_walk(street, Scenario((slower, without_profiles)))
    assert (after["spl"] - street.walk["spl"])[120] < -0.3
    assert (after["greenery"] - street.walk["greenery"]).max() > 0.02


def test_an_export_of_the_first_format_imports(workspace, tmp_path):
    packed = shutil.make_archive(tmp_path / "old", "zip", FIXTURES[0])
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("streetphys.json", '{"format": 1}')
    import_workspace(workspace, tmp_path / "old.zip")
    check_everything(workspace)


def test_a_plan_of_the_first_format_dates_its_figures_once(tmp_path):
    workspace = Workspace(shutil.copytree(FIXTURES[0], tmp_path / "copy"))
    note = "Gain in RMSSD: +4.0% for 119,950 USD of a budget of 120,000."
    for path in (*workspace.root.glob("routes/*/scenarios/*"), *workspace.root.glob("routes/*/drafts/*")):
        path.write_text(path.read_text().replace('"note": ""', f'"note": "{note}"'))
    (route,) = workspace.all(SavedRoute)
    (saved,), (draft,) = workspace.all(SavedScenario, route.id), workspace.all(SavedDraft, route.id)
    assert saved.scenario.note == f"As planned, with the prices, map and direction of that day: {note}"
    assert draft.opened == saved

    again = workspace.save(saved, route.id)
    assert json.loads(workspace.path(SavedScenario, route.id, saved.id).read_text())["format"] == FORMAT
    assert workspace.all(SavedScenario, route.id) == [again]


def test_the_first_formats_default_margin_follows_the_model_and_a_chosen_length_stays(tmp_path):
    workspace = Workspace(shutil.copytree(FIXTURES[0], tmp_path / "copy"))
    path = workspace.path(Settings)
    path.write_text(path.read_text().replace('"margin_percent": 15.0', '"margin_percent": 10.0'))
    assert workspace.load(Settings).risk == RiskRule(None, 60)
    remember(workspace, risk=RiskRule(10, 60))
    assert workspace.load(Settings).risk == RiskRule(10, 60)


def test_a_measure_that_was_renamed_in_the_first_format_still_prices_earlier_plans(workspace):
    note = "One grown tree every 10 m. Published prices run from US$270 to 3,300 a tree."
    measures = [{"name": "Limes", "cost_per_m": 300, "greenery_points": 15, "note": note}]
    workspace.root.mkdir(parents=True, exist_ok=True)
    workspace.path(SavedCatalogue).write_text(json.dumps({"format": 1, "catalogue": {"measures": measures}}))
    catalogue = workspace.load(SavedCatalogue).catalogue
    assert catalogue.current(Measure("Street trees", 150)).cost_per_m == 300
    assert catalogue.current(Measure("Limes", 200)).cost_per_m == 300
    assert catalogue.entry(Measure("Hedge", 80)) is None


def test_the_present_format_has_a_fixture_in_which_everything_states_its_format(filled):
    assert FIXTURES[-1].name == f"workspace-{FORMAT}"
    assert {type(json.loads(path.read_bytes())["format"]) for path in filled.root.rglob("*.json")} == {int}
    with closing(sqlite3.connect(next(filled.root.rglob("room.sqlite")))) as room:
        assert room.execute("PRAGMA user_version").fetchone()[0] >= 1
