from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT
from streetphys_core.workspace.studies import add_walks
from tests.planted_studies import Recipe, planted_study


def test_the_primary_test_is_marked_and_outlasts_a_restart(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    add_walks(workspace, "Mine", planted_study(Recipe(walkers=2, routes=2, seconds=400), 0)[0])

    def opened():
        app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/Research.py")
        app.query_params["part"] = "Effects"
        return app.run()

    next(box for box in opened().selectbox if box.label == "Primary test").set_value(("spl", "rmssd")).run()
    app = opened()
    assert (list(app.exception), list(app.error)) == ([], [])
    shown = app.dataframe[0].value
    assert shown.loc[shown["Test"] == "primary", "Factor"].tolist() == ["Sound level"]
