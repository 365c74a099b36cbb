import json
import re

import geopandas as gpd
import lxml.etree
import lxml.html
import numpy as np
import pandas as pd
import pytest
import shapely

from streetphys_core.city.data import City
from streetphys_core.errors import InputError
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.street import Street
from streetphys_core.views.city_map import Classes
from streetphys_core.views.route_map import column_map
from streetphys_core.views.shape import RouteShape
from streetphys_core.views.show import show_curves, show_map
from streetphys_core.views.statistics import transition_map
from streetphys_core.views.web_map import city_web_map
from tests.reports import loud_street

TYPED = "</script><b>{{ 7 * 7 }}"


def sent(page):
    return json.loads(re.search(r"^const \{ bounds.*? = (\{\".*\});$", page.html, re.M)[1])


def test_a_streets_map_marks_its_risk_zone_and_keeps_its_name_as_text(model, tmp_path):
    page = show_map(Street.from_walk(loud_street(), name=TYPED), model=model)
    (view,) = sent(page)["views"]
    assert [label["text"] for label in view["labels"]] == ["Start", "End", "1"]
    assert "Trained on simulated walks" in page.html
    assert TYPED not in page.html
    assert lxml.html.fromstring(page.html).findtext(".//title") == TYPED
    page.save(str(tmp_path / "map.html"))
    assert lxml.html.fromstring(page._repr_html_()).get("srcdoc") == (tmp_path / "map.html").read_text(
        "utf-8"
    )


def test_a_comparison_shows_before_and_after(model, tmp_path):
    result = compare(loud_street(), Scenario.single(spl_db=-10), model)
    before, after, _ = sent(show_map(result))["views"]
    assert (before["name"], after["name"]) == ("Before", "After")
    assert before["colours"] != after["colours"]
    show_curves(result).save(tmp_path / "curves.svg")
    assert {"Before", "After"} <= set(lxml.etree.parse(tmp_path / "curves.svg").getroot().itertext())


def test_a_walk_needs_no_model_and_what_it_lacks_is_named(tmp_path):
    walk = loud_street(heart_rate=80.0)
    assert "75 dB" in sent(show_map(walk, "spl"))["views"][0]["tips"][75]
    assert "Heart rate, measured" in show_curves(walk)._repr_svg_()
    with pytest.raises(InputError, match="no values of rmssd"):
        show_map(walk, "rmssd")
    with pytest.raises(InputError, match="no positions"):
        show_curves(walk.drop(columns=["lat", "lon"]))
    with pytest.raises(InputError, match=r"End the name in \.svg"):
        show_curves(walk).save(tmp_path / "curves.png")


def test_start_and_end_of_a_loop_stand_apart():
    turn = np.linspace(0, 2 * np.pi, 600)
    walk = loud_street().assign(lat=60 + 0.001 * np.cos(turn), lon=25 + 0.002 * np.sin(turn))
    start, end = column_map(RouteShape(walk), "spl").labels
    assert start.at == end.at
    assert (np.abs(np.subtract(start.shift_px, end.shift_px)) > [36, 18]).any()


def test_a_transitions_number_stands_where_it_happens():
    walk = loud_street()
    route_map = transition_map(
        RouteShape(walk), "spl", pd.DataFrame({"distance": [200.0]}), np.zeros(600, bool)
    )
    label = route_map.labels[-1]
    assert (label.text, label.at) == ("1", pytest.approx(walk.loc[200, ["lon", "lat"]].tolist(), abs=1e-6))


def test_a_citys_file_gives_each_street_its_own_scores():
    lines = [shapely.LineString([(25, 60 + row / 1000), (25.001, 60)]) for row in range(3)]
    columns = {"name": [TYPED, "Low Road", None], "n": [5, 2, 0], "safe": [7.125, 3.0, np.nan]}
    ends = {"estimate": [7, 3.5, np.nan], "low": [6, 2, np.nan], "high": [8, 5, np.nan]}
    columns |= {f"safe_{name}": values for name, values in ends.items()}
    table = gpd.GeoDataFrame(columns, geometry=lines, crs=4326)
    page = city_web_map(table, Classes.of(table, City(table, table), "safe"), ["safe"], name="Town", notes=[])
    blank, low, high = (place["properties"] for place in sent(page)["places"]["features"])
    assert re.fullmatch(r"Unnamed\n.*: –\nPoints: 0", blank["tip"])
    assert re.fullmatch(r"Low Road\n.*: 3.5 \(2.0 to 5.0\)\nPoints: 2", low["tip"])
    assert high["tip"].startswith(TYPED)
    assert len({blank["color"], low["color"], high["color"]}) == 3
