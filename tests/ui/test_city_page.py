import io
import runpy
import shutil
import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd
import shapely
from streamlit.testing.v1 import AppTest

from streetphys_core.perception import batch
from streetphys_core.readers.city_layers import read_streets
from streetphys_core.resources import APP_SCRIPT
from streetphys_core.ui.city import photos, street_map
from streetphys_core.workspace import albums
from streetphys_core.workspace.cities import load_city, save_city
from streetphys_core.workspace.kinds import SavedCity
from streetphys_core.writers import table_bytes
from tests.pictures import ColourMeter, numbered_photos
from tests.planted_city import planted_city


def test_the_sample_city_fills_every_part_and_says_that_it_is_rough(workspace, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py").run()
    said = " ".join(html.proto.body for html in app.get("html"))
    assert "Rough estimate from the map" in said
    assert "none is named best or worst" in said
    assert "All pale" in said
    assert {"See greenery and noise on Area", "Add photos"} <= {
        link.proto.label for link in app.get("page_link")
    }
    for part in ("All six", "Distributions", "Drivers", "Districts"):
        app.segmented_control(key="part").set_value(part).run()
        assert (list(app.exception), list(app.error)) == ([], []), part
        assert app.get("bidi_component") or len(app.get("imgs") or app.get("image")) == 6, part


def test_a_city_with_only_its_own_criterion_fills_every_part(workspace):
    city, label = (
        planted_city(),
        "Trained on 30 rated photos of your own, and not shown to beat chance on a <b>",
    )
    points = city.points.drop(columns=["beautiful", "boring"]).rename(columns={"lively": "a <b>"})
    pois = city.pois.replace({"cafe": "9", "garage": "10"})
    city.prices.attrs = {"price": "median_per_sqft"}
    parts = {"streets": city.streets, "pois": pois, "districts": city.districts, "prices": city.prices}
    save_city(workspace, SavedCity(name="Town"), parts | {"points": points.assign(model_label=label)})
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py").run()
    assert "Not shown to beat chance." in " ".join(html.proto.body for html in app.get("html"))
    for part in ("All six", "Distributions", "Districts", "Drivers"):
        app.segmented_control(key="part").set_value(part).run()
        assert (list(app.exception), list(app.error), list(app.info)) == ([], [], []), part
        assert "<b></" not in " ".join(html.proto.body for html in app.get("html")), part
        if part == "Districts":
            assert "Price: median_per_sqft" in app.dataframe[0].value
    assert "Category 9" in app.dataframe[1].value["Factor"].tolist()
    workspace.save(workspace.all(SavedCity)[0].changed(categories={"9": "Cafés"}))
    assert app.run().dataframe[1].value["Factor"].iloc[0] == "Cafés"


STREETS = gpd.GeoDataFrame(
    {"name": ["Main"], "LINKID": ["007"]}, geometry=[shapely.LineString([(25, 60), (25, 60.01)])], crs=4326
)


def test_trying_again_keeps_every_position_and_mends_the_city(workspace, tmp_path, monkeypatch):
    def run_here(workspace, job, module):
        workspace.save(job)
        monkeypatch.setattr(sys, "argv", [module, str(workspace.root), job.id])
        monkeypatch.delitem(sys.modules, module, raising=False)
        runpy.run_module(module, run_name="__main__")

    def positions(numbers, lon):
        return "file,lat,lon\n" + "".join(f"{number:03}.png,60.{number:04},{lon}\n" for number in numbers)

    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    monkeypatch.setattr(albums, "start_job", run_here)
    monkeypatch.setattr(batch, "load_analyser", lambda **_: ColourMeter())
    monkeypatch.setattr(photos, "_show_image", lambda *_: None)
    folder = numbered_photos(tmp_path / "photos", 40)
    whole = (folder / "039.png").read_bytes()
    (folder / "039.png").write_bytes(whole[:50])
    album = albums.add_album(workspace, "A", {"all.csv": positions(range(40), 25).encode()}, folder=folder)
    (tmp_path / "five.csv").write_text(positions(range(5), 25.0001))
    album = albums.place_album(workspace, album, tmp_path / "five.csv", datum="wgs84")
    parts = {"points": albums.album_points(workspace, album), "streets": STREETS}
    save_city(workspace, SavedCity(name="Town", album=album.id), parts)
    (folder / "039.png").write_bytes(whole)

    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py")
    app.query_params["part"] = "Photos"
    next(button for button in app.run().button if button.label == "Try those again").click().run()
    assert (list(app.exception), list(app.error), list(app.warning)) == ([], [], [])
    assert "40 have a position" in " ".join(html.proto.body for html in app.get("html"))
    points = load_city(workspace, workspace.all(SavedCity)[0]).points
    assert points["lon"].tolist() == [25.0001] * 5 + [25] * 35


def test_the_download_of_the_streets_has_their_own_columns(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(workspace.root))
    offered = []
    monkeypatch.setattr(street_map, "offer_layer", lambda make, stem: offered.append(make()))
    STREETS.to_file(tmp_path / "streets.gpkg")
    points = pd.DataFrame({"lat": [60.001, 60.002], "lon": 25.0, "safe": [4.0, 6.0]})
    parts = {"points": points, "streets": read_streets(tmp_path / "streets.gpkg")}
    save_city(workspace, SavedCity(name="Town"), parts)
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py").run()
    assert not app.exception
    table = pd.read_csv(io.BytesIO(table_bytes(offered[0], ".csv")), dtype=str)
    assert table.loc[0, ["LINKID", "n", "safe"]].tolist() == ["007", "2", "5.0"]


def test_a_city_of_the_first_format_and_one_with_no_streets_fill_every_part(workspace):
    shutil.copytree(
        Path(__file__).parents[1] / "fixtures" / "workspace-1", workspace.root, dirs_exist_ok=True
    )
    city = planted_city()
    parts = {"points": city.points, "pois": city.pois, "districts": city.districts}
    save_city(workspace, SavedCity(name="No streets"), parts)
    app = AppTest.from_file(APP_SCRIPT, default_timeout=120).switch_page("pages/City.py").run()
    for saved in workspace.all(SavedCity):
        app.selectbox(key="city").set_value(saved.id)
        for part in ("Map", "All six", "Distributions", "Drivers", "Districts"):
            app.segmented_control(key="part").set_value(part).run()
            assert (list(app.exception), list(app.error)) == ([], []), (saved.name, part)
