from streamlit.testing.v1 import AppTest

from streetphys_core.errors import WorkspaceError
from streetphys_core.resources import APP_SCRIPT
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.walk import Stretch
from streetphys_core.workspace.kinds import THIS_MACHINE, Choices, remember
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.scenarios import save_scenario
from streetphys_core.workspace.store import Workspace
from tests.places.town import walk_along


def widgets():
    import streamlit as st

    from streetphys_core.ui.choices import remembered

    route, offered = st.session_state.get("of", "a"), st.session_state.get("offered", ["x", "y", "z"])
    remembered(st.selectbox, "One", offered, key="one")
    remembered(st.multiselect, "Some", offered, key="some", default=["x"])
    remembered(st.number_input, "Budget", 1, 100 * len(offered), key="budget", of=route, default=50)
    remembered(st.number_input, "Level", 1.0, key="level", default=None)
    remembered(st.slider, "Span", 0, 10, key="span", default=(0, 10))
    remembered(st.toggle, "On", key="on", default=True)


def new_tab(**state):
    tab = AppTest.from_function(widgets, default_timeout=60)
    for key, value in state.items():
        tab.session_state[key] = value
    return tab.run()


def shown(tab):
    assert not tab.exception
    kinds = tab.selectbox, tab.multiselect, tab.number_input, tab.slider, tab.toggle
    return [one.value for kind in kinds for one in kind]


def choose_all(tab):
    tab.selectbox[0].select("z")
    tab.multiselect[0].set_value(["z", "y"])
    tab.number_input[0].set_value(250)
    tab.number_input[1].set_value(42.5)
    tab.slider[0].set_range(2, 4)
    tab.toggle[0].set_value(False)
    return tab.run()


CHOSEN = ["z", ["z", "y"], 250, 42.5, (2, 4), False]


def test_a_new_tab_finds_the_choices_and_another_route_has_its_own(workspace):
    assert shown(tab := new_tab()) == ["x", ["x"], 50, None, (0, 10), True]
    assert not workspace.path(Choices).exists()
    assert shown(choose_all(tab)) == shown(new_tab()) == CHOSEN
    assert shown(new_tab(of="b"))[2] == 50


def test_what_is_no_longer_offered_falls_back_until_it_is_offered_again():
    choose_all(new_tab())
    assert shown(new_tab(offered=["x", "y"]))[:3] == ["x", ["y"], 50]
    assert shown(new_tab()) == CHOSEN


def test_two_tabs_keep_their_own_and_a_third_gets_the_last_of_each():
    first, second = new_tab(), new_tab()
    choose_all(first)
    assert shown(second.selectbox[0].select("y").run())[:3] == ["y", ["x"], 50]
    assert shown(first.run()) == CHOSEN
    assert shown(new_tab()) == ["y", *CHOSEN[1:]]


def test_where_nothing_can_be_saved_choices_hold_for_the_tab(monkeypatch):
    def refuse(self):
        raise WorkspaceError("read-only")

    monkeypatch.setattr(Workspace, "writing", refuse)
    assert shown(choose_all(new_tab()).run()) == CHOSEN


def test_an_export_leaves_out_the_choices_of_this_machine():
    choices = Choices().choosing("", "study", "0a").choosing(THIS_MACHINE, "folder", "/home/me")
    assert choices.portable().made == {"": {"study": "0a"}}


def test_a_scenario_that_another_page_opens_offers_the_age_of_its_trees_at_once(workspace):
    route = add_route(workspace, "High Street", walk_along((-100, 0), (100, 0)), pace_m_s=1.25)
    trees = Intervention(Stretch(20, 180), measures=(DEFAULT_CATALOGUE.named("Street trees"),))
    saved = save_scenario(workspace, route, "Trees", Scenario((trees,), years=30))
    remember(workspace, route=route.id)
    tab = AppTest.from_file(APP_SCRIPT, default_timeout=60).switch_page("pages/Scenarios.py")
    tab.session_state[f"opening-{route.id}"] = saved.id
    assert not tab.run().exception
    assert [one.value for one in tab.button_group if one.label == "Age of the trees"] == [30]


def test_scenarios_side_by_side_have_trees_of_the_age_that_the_report_has(workspace):
    route = add_route(workspace, "High Street", walk_along((-100, 0), (100, 0)), pace_m_s=1.25)
    trees = Intervention(Stretch(20, 180), measures=(DEFAULT_CATALOGUE.named("Street trees"),))
    save_scenario(workspace, route, "Trees", Scenario((trees,)))
    remember(workspace, route=route.id)

    def compared(years):
        choices = workspace.load(Choices).choosing("", "plan-tab", "Scenarios side by side")
        workspace.save(choices.choosing(route.id, "years", years))
        tab = AppTest.from_file(APP_SCRIPT, default_timeout=60).switch_page("pages/Plan.py").run()
        assert not tab.exception
        return tab.dataframe[0].value

    usual = compared(None)
    assert compared(10).equals(usual)
    assert not compared(0).equals(usual)
