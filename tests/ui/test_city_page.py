from streamlit.testing.v1 import AppTest

from streetphys_core.resources import APP_SCRIPT


def test_the_sample_city_fills_every_part_and_says_that_it_is_rough(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py").run()
    said = " ".join(html.proto.body for html in app.get("html"))
    assert "Rough estimate from the map" in said
    assert "too rough to name the best and worst" in said
    for part in ("All six", "Distributions", "Drivers", "Districts"):
        app.segmented_control(key="part").set_value(part).run()
        assert (list(app.exception), list(app.error)) == ([], []), part
        assert app.get("bidi_component") or len(app.get("imgs") or app.get("image")) == 6, part
