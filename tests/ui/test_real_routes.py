"""Each real route file opens on both pages."""

import json

import pytest
from streamlit.testing.v1 import AppTest

from streetphys_core.recordings.track import read_walk
from streetphys_core.resources import APP_SCRIPT
from streetphys_core.workspace.routes import add_route


def test_every_device_route_and_a_zurich_walk_give_a_map(real_data, workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    files = [path for path in (real_data / "devices" / "routes").iterdir() if "networklink" not in path.name]
    assert len(files) == 11
    for path in (*files, real_data / "walks-zurich" / "walker_05.csv"):
        walk = read_walk(path)
        route = add_route(workspace, path.name, walk)
        for page in ("Route", "Scenarios"):
            app = AppTest.from_file(APP_SCRIPT, default_timeout=60).switch_page(f"pages/{page}.py")
            app.query_params["route"] = route.id
            app.run()
            assert (list(app.exception), list(app.error)) == ([], []), path.name
            spec = json.loads(app.get("deck_gl_json_chart")[0].proto.json)
            (ribbon,) = (layer for layer in spec["layers"] if layer["id"].startswith("click"))
            start = walk[["lon", "lat"]].dropna().iloc[0].tolist()
            assert ribbon["data"][0]["path"][0] == pytest.approx(start, abs=1e-5), path.name
