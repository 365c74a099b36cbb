import pytest
from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT


@pytest.fixture
def app(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    return AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/Research.py")


def test_the_sample_shows_its_planted_effects_as_simulated(app):
    app.run()
    assert (list(app.exception), list(app.error)) == ([], [])
    table = app.dataframe[0].value
    calm = table[table["target"] == "Calm (RMSSD)"].set_index("factor")
    assert (calm.loc[["Greenery", "Sound level"], "q"] < 0.01).all()
    assert (calm.loc[["Talk", "Construction sound"], "p"] > 0.05).all()
    assert set(table["data"]) == {"simulated"}


def test_the_sample_has_sixteen_sound_type_groups(app):
    app.query_params["part"] = "Sound types"
    app.run()
    assert (list(app.exception), list(app.error)) == ([], [])
    assert app.dataframe[-1].value["group"].nunique() == 16
