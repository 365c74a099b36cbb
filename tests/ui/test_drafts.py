"""Unsaved work on the Scenarios and Plan pages is not lost."""

import re
import threading

import pytest
from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.street import Street
from streetphys_core.ui.draft import PRESET, DraftKeeper
from streetphys_core.views.report.dossier import saved_dossier
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import Choices, SavedCatalogue, SavedDraft
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.scenarios import DraftFile, change_report, put_in_report, save_scenario
from tests.streets import straight_street


@pytest.fixture
def route(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    return add_route(workspace, "Drawn", straight_street())


def tab(page="Scenarios", **address):
    app = AppTest.from_file(APP_SCRIPT, default_timeout=60).switch_page(f"pages/{page}.py")
    app.query_params.update(address)
    return app.run()


def written():
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.join()


def drag(app, start, end):
    app.slider(key="metres").set_range(start, end).run()
    written()


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()


def kept(workspace, route):
    return [draft.scenario.interventions[0].stretch for draft in workspace.all(SavedDraft, route.id)]


def test_two_tabs_each_find_their_own_draft_after_a_reload(workspace, route):
    first = tab()
    assert kept(workspace, route) == [], "a suggestion that nobody touched is not kept"
    drag(first, 10, 90)
    second = tab()
    assert second.slider(key="metres").value == (10, 90)
    drag(second, 20, 120)
    assert kept(workspace, route) == [Stretch(20, 120)], "going on with a draft leaves no copy"
    drag(first, 30, 150)
    for app, ends in ((first, (30, 150)), (second, (20, 120))):
        assert tab(**app.query_params).slider(key="metres").value == ends


def test_saving_ends_a_draft(workspace, route):
    app = tab()
    drag(app, 10, 90)
    draft = app.session_state[f"draft-{route.id}"]
    draft.opened = save_scenario(workspace, route, "Mine", draft.outbound)
    assert "draft" not in app.run().query_params
    assert kept(workspace, route) == []


def test_a_draft_that_its_tab_has_changed_is_not_removed_by_another(workspace, route):
    mine, theirs = DraftFile(workspace, route), DraftFile(workspace, route)
    mine.keep(SavedDraft(scenario=Scenario.single(spl_db=-1)))
    (seen,), _ = workspace.listing(SavedDraft, route.id)
    mine.keep(SavedDraft(scenario=Scenario.single(spl_db=-2)))
    theirs.keep(SavedDraft(scenario=Scenario.single(spl_db=-3)), replacing=seen)
    assert [one.scenario.interventions[0].spl_db for one in workspace.all(SavedDraft, route.id)] == [-3, -2]


def test_a_drag_is_not_written_move_by_move_and_a_failure_is_told(workspace, route):
    keeper = DraftKeeper(DraftFile(workspace, route))
    for step in range(1, 9):
        keeper.hold(SavedDraft(scenario=Scenario.single(spl_db=-step)))
    written()
    (draft,), _ = workspace.listing(SavedDraft, route.id)
    assert draft.scenario.interventions[0].spl_db == -8
    assert draft.revision < 8
    workspace.delete(route)
    keeper.hold(SavedDraft(scenario=Scenario.single(spl_db=3)))
    written()
    assert "deleted in another tab" in keeper.problem


def test_an_edit_is_marked_and_can_be_undone_or_reverted(workspace, route):
    saved = save_scenario(workspace, route, "Trees", Scenario((Intervention(Stretch(10, 90), 15),)))
    app = tab(scenario=saved.id)
    draft = app.session_state[f"draft-{route.id}"]
    assert (draft.title, [one for one in app.button if one.label == "Revert"]) == ("Trees", [])
    for points, gesture in ((16, "first"), (17, "first"), (18, "second"), (19, "second")):
        draft.edit(greenery_points=points, drag=gesture)
    assert app.run().selectbox(key="scenario").placeholder == "Trees (edited)"
    for label, points in (("Revert", 15), ("Undo", 19), ("Undo", 17), ("Undo", 15)):
        press(app, label)
        assert draft.current.greenery_points == points
    assert (draft.title, kept(workspace, route)) == ("Trees", [])
    assert next(one for one in app.button if one.label == "Undo").disabled


def test_a_new_tab_finds_the_scenario_stretch_and_view_that_were_last_shown(workspace, route):
    two = Scenario((Intervention(Stretch(10, 90), 15), Intervention(Stretch(100, 190), 5)))
    app = tab(scenario=save_scenario(workspace, route, "Trees", two).id)
    app.button_group(key="active").set_value(1).run().button_group(key="view").set_value("Before").run()
    again = tab()
    assert (again.slider(key="metres").value, again.button_group(key="view").value) == ((100, 190), "Before")


def test_the_preset_offers_the_papers_model_which_gives_the_papers_gain(workspace, route):
    app = tab().selectbox(key="scenario").select(PRESET).run()
    press(app, "Use the paper's model too")
    app.button_group(key="active").set_value(1).run()
    tiles = next(one.proto.body for one in app.get("html") if 'class="outcomes"' in one.proto.body)
    assert 35 < float(re.search(r"outcome body.*?<b>\+([\d.]+)%", tiles)[1]) < 55  # Section 3.5 has +48%.


def test_the_report_is_for_the_target_and_the_walker_that_were_chosen(workspace, route, model):
    change_report(workspace, route, target=model.targets[1])
    workspace.save(workspace.load(Choices).choosing("", "levels", {"rmssd": 40.0, "mood": 3.0}))
    dossier = saved_dossier(workspace, route, Street(straight_street()), model)
    assert (dossier.targets[0], dossier.today.typical["rmssd"]) == (model.targets[1], 40)


def test_the_report_holds_what_was_saved_until_the_user_chooses_otherwise(workspace, route, model):
    def reported():
        return [
            name for name, _ in saved_dossier(workspace, route, Street(straight_street()), model).scenarios
        ]

    tab()
    assert reported() == []
    saved = save_scenario(workspace, route, "Trees", Scenario((Intervention(Stretch(10, 90), 15),)))
    drag(tab(scenario=saved.id), 20, 120)
    assert reported() == ["Trees"]
    put_in_report(workspace, route, workspace.all(SavedDraft, route.id)[0], wanted=True)
    put_in_report(workspace, route, saved, wanted=False)
    drag(reloaded := tab(), 30, 150)
    assert reported() == ["Trees (edited)"]
    press(reloaded, "Revert")
    drag(reloaded, 40, 160)
    assert reported() == [], "a new draft is not chosen because an earlier one was"


def catalogue_tab(workspace):
    import streamlit as st

    from streetphys_core.ui.plan_page import edit_catalogue, mention_unsaved

    mention_unsaved() if st.toggle("Elsewhere") else edit_catalogue(workspace)


@pytest.mark.parametrize(("typed", "price"), [("199,5", 199.5), ("1 250.50", 1250.5), ("1,500", None)])
def test_a_typed_price_outlasts_a_reload(workspace, monkeypatch, typed, price):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    app = AppTest.from_function(catalogue_tab, args=(workspace,), default_timeout=60).run()
    *_, begun = app.session_state["sheet"]
    begun.rows[0]["cost_per_m"] = typed  # AppTest cannot type in a table.
    app.run()
    app = AppTest.from_function(catalogue_tab, args=(workspace,), default_timeout=60).run()
    assert "not saved" in app.toggle[0].set_value(True).run().warning[0].value
    press(app.toggle[0].set_value(False).run(), "Save measures")
    trees = workspace.load(SavedCatalogue).catalogue.measures[0]
    assert (trees.cost_per_m, trees.placeholder) == (price or 150, price is None)
    assert len(app.error) == (price is None)
