from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT


def test_the_sample_shows_its_lags_and_the_model_its_steps(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    app = AppTest.from_file(APP_SCRIPT, default_timeout=60).switch_page("pages/Research.py")
    app.query_params["part"] = "Lags"
    app.run()
    assert (list(app.exception), list(app.error)) == ([], [])
    lags, doses, build_up, steps = (table.value for table in app.dataframe)
    calm = lags.set_index("When this rises")["Calm (RMSSD)"]
    assert calm["Greenery"].startswith("rises at 34 s")
    assert calm["Sound level"].startswith("falls at 34 s")
    assert set(build_up.query("target == 'rmssd'")["factor"]) >= {"greenery", "spl"}
    assert set(doses["data"]) == {"simulated"}
    assert (steps["Effect"].iloc[0][0], steps["Effect"].iloc[-1]) == ("+", "no effect")
