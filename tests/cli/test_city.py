import pickle
import shutil
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.errors import ColumnsNeeded, InputError, WorkspaceError
from streetphys_core.geo import to_wgs84
from streetphys_core.perception.batch import find_shares
from streetphys_core.perception.pipeline import load_analyser
from streetphys_core.readers.photos import find_photos
from tests.vision.test_named_model import ADE20K, save_model

# The real backbone and the shipped heads on real device files.


SHARES = ["greenery", "sky", "road", "building"]
SCORES = ["beautiful", "boring", "depressing", "lively", "safe", "wealthy"]


def score(source, output, *options):
    assert (
        CliRunner()
        .invoke(app, ["score", str(source), "-o", str(output), *options], catch_exceptions=False)
        .exit_code
        == 0
    )
    return pd.read_csv(output, index_col="file")


def test_device_photos_get_their_places_shares_and_scores(real_data, tmp_path):
    table = score(real_data / "devices/photos", tmp_path / "out.csv")
    assert len(table) == 13
    assert table[SCORES].stack().between(0, 10).all()
    first = table.loc["arezzo_DSCN0010.jpg"]
    assert first["time"] == "2008-10-23T14:27:07.240Z"
    assert first[["lat", "lon"]].tolist() == pytest.approx([43.467448, 11.885127], abs=1e-6)
    assert table["sky"].idxmax() == "nokia_phone_gps.jpg"
    turned = table.filter(like="orientation", axis=0)[SHARES]
    assert (turned.max() - turned.min() < 0.05).all()

    analyser = load_analyser()
    (photo,) = find_photos(real_data / "devices/photos/nokia_phone_gps.jpg")
    values = analyser.analyse(photo.open()).values
    assert table.loc[photo.name, list(values)].to_dict() == pytest.approx(values, abs=1e-3)


def test_scores_and_typed_words_follow_peoples_ratings(real_data, tmp_path):
    """The six were trained on these photos, so only the words are tested on photos that they never saw."""
    folder = real_data / "rated-photos/specs"
    rated = pd.read_csv(folder / "scores.csv", index_col="file").sort_values("green")
    rated = pd.concat([rated.head(3), rated.tail(3)])
    for name in rated.index:
        shutil.copy(folder / "images" / name, tmp_path)
    table = score(tmp_path, tmp_path / "out.csv", "--criterion", "Green", "--opposite", "barren")
    assert (table[["beautiful", "green"]].corrwith(rated).dropna() > 0.6).all()
    assert "model-labelled, unchecked" in table["model_label"].iloc[0]


def test_a_gopro_video_places_itself_and_its_shares_need_no_siglip(real_data, monkeypatch):
    monkeypatch.delattr("streetphys_core.perception.pipeline.load_image_encoder")
    table = find_shares(real_data / "devices/video/gopro_max_sidewalk_walk.mp4")
    assert table["t"].tolist() == list(range(11))
    assert table[["lat", "lon"]].iloc[0].tolist() == pytest.approx([33.12677, -117.3273436], abs=1e-7)
    assert (table["time"].dt.floor("min") == pd.Timestamp("2019-11-18T23:45Z")).all()
    assert (table[SHARES] > 0.02).all(axis=None)


def test_a_named_segmenter_leaves_the_scores_alone_and_can_go_to_a_cluster(real_data, tmp_path):
    save_model(tmp_path, ADE20K)
    image = find_photos(real_data / "devices/photos")[0].open()
    shipped, named = load_analyser(), load_analyser(segmenter=str(tmp_path))
    before, after = shipped.analyse(image).values, named.analyse(image).values
    assert [after[name] for name in SCORES] == pytest.approx([before[name] for name in SCORES])
    assert after["greenery"] != before["greenery"]
    assert tmp_path.name in named.label
    assert pickle.loads(pickle.dumps(named.to("cpu"))).analyse(image).values == pytest.approx(after)


CITY = ("city", "points.csv", "--streets", "streets.csv")


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def chengdu(tmp_path, monkeypatch):
    """Points in GCJ-02 on a street in WGS 84."""
    monkeypatch.chdir(tmp_path)
    lat, lon = to_wgs84(30.66, 104.06, "gcj02")
    Path("streets.csv").write_text(f'name,wkt\n=Main,"LINESTRING ({lon} {lat}, {lon} {lat + 0.002})"\n')
    Path("points.csv").write_text("lat,lon,safety\n30.66,104.06,4\n30.661,104.06,7\n30.7,104.06,1\n")


def test_new_york_gives_its_reference_figures(real_data, tmp_path):
    folder = real_data / "new-york"
    files = {
        "streets": "streets.geojson",
        "pois": "pois.csv",
        "districts": "zip_areas.geojson",
        "prices": "prices_by_zip.csv",
    }
    options = [f"--{role}={folder / name}" for role, name in files.items()]
    said = run(
        "city",
        folder / "perception_points.csv",
        *options,
        "--tables",
        tmp_path,
        "-o",
        tmp_path / "out.gpkg",
        "--category",
        "4=Recreation",
    )
    streets = gpd.read_file(tmp_path / "out.gpkg")
    assert (len(streets), streets["n"].sum()) == (19_091, 3053)
    assert (streets["n"] > 0).sum() == pytest.approx(2020, abs=5)
    assert "from any: 306" in said
    assert "1st percentile" in said
    r = pd.read_csv(tmp_path / "price_correlations.csv", index_col=["method", "criterion"])["r"]["spearman"]
    assert r[["wealthy", "boring"]].tolist() == pytest.approx([0.37, -0.34], abs=0.03)
    assert len(pd.read_csv(tmp_path / "districts.csv")) == 178
    assert pd.read_csv(tmp_path / "poi_drivers.csv")["criterion"].nunique() == 6
    assert "Recreation" in set(pd.read_csv(tmp_path / "poi_drivers.csv")["factor"])
    assert set(pd.read_csv(tmp_path / "districts.csv")["price_column"]) == {"median_price_per_sqft"}
    assert set(streets["model_label"]) == {"Scores from perception_points.csv"}
    assert streets["safe_estimate"].std() < streets["safe"].std() / 2


def test_the_datum_is_that_of_the_points(chengdu):
    with pytest.raises(InputError, match="their --datum"):
        run(*CITY, "-o", "out.gpkg")
    assert not Path("out.gpkg").exists()
    assert "streets.csv is read as WGS 84" in run(*CITY, "--datum", "gcj02", "-o", "out.gpkg")
    assert gpd.read_file("out.gpkg").loc[0, ["name", "n", "safe"]].tolist() == ["=Main", 2, 5.5]


def test_a_missing_column_is_asked_for_with_its_file(chengdu):
    Path("pois.csv").write_text("lat,lon,use\n30.66,104.06,shop\n")
    words = (*CITY, "--datum", "gcj02", "--pois", "pois.csv", "--tables", "tables", "-o", "out.csv")
    with pytest.raises(ColumnsNeeded) as error:
        run(*words)
    assert error.value.missing == ("pois.category",)
    assert "No poi_drivers table" in run(*words, "--column", "pois.category=use")


def test_no_table_overwrites_an_input(chengdu):
    text = 'name,wkt\nAll,"POLYGON ((104 30, 105 30, 105 31, 104 31, 104 30))"\n'
    Path("districts.csv").write_text(text)
    with pytest.raises(InputError, match="also an input"):
        run(*CITY, "--datum", "gcj02", "--districts", "districts.csv", "--tables", ".", "-o", "out.csv")
    assert Path("districts.csv").read_text() == text


def test_blank_district_scores_are_explained(chengdu):
    Path("wards.csv").write_text('name,wkt\nAll,"POLYGON ((104 30, 105 30, 105 31, 104 31, 104 30))"\n')
    said = run(*CITY, "--datum", "gcj02", "--districts", "wards.csv", "--tables", "tables", "-o", "out.csv")
    assert pd.read_csv("tables/districts.csv")["safe"].isna().all()
    assert "under 10 points, whose scores are left blank: 1 of 1" in said


def test_city_points_writes_four_headings_for_each_place(chengdu):
    run("city-points", "--streets", "streets.csv", "-o", "views.csv")
    assert pd.read_csv("views.csv")["heading"].tolist() == [0, 90, 180, 270] * 2


OWN = {
    "LINKID": ["007", "0120"],
    "section": ["1.10", "1.1"],
    "lanes": pd.array([2, None], "Int64"),
    "n": [41, 42],
    "Safe": ["yes", "no"],
}


@pytest.fixture
def own_layers(tmp_path, monkeypatch):
    """Two streets, the first in two parts, and a district in two polygons."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"60.{number:04},25,{number % 10},{number % 7}\n" for number in range(20))
    Path("points.csv").write_text(f"lat,lon,safe,lively\n{rows}")
    lines = ["MULTILINESTRING ((25 60, 25 60.001), (25 60.0012, 25 60.002))", "LINESTRING (26 60, 26 61)"]
    wards = {"name": ["A", "A", "B"], "code": ["01", "01", "02"], "part": [1, 2, 3], "price": ["x", "x", "y"]}
    boxes = [shapely.box(west, 59, west + 1, 61) for west in (24.5, 26, 28)]
    gpd.GeoDataFrame(wards, geometry=boxes, crs=4326).to_file("wards.geojson")
    return gpd.GeoDataFrame(OWN, geometry=shapely.from_wkt(lines), crs=4326)


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "shp.zip", "csv"])
def test_the_streets_keep_their_own_columns(own_layers, suffix):
    streets = f"streets.{suffix}"
    own_layers.to_csv(streets, index=False) if suffix == "csv" else own_layers.to_file(streets)
    for output in ("out.csv", "out.gpkg"):
        run("city", "points.csv", "--streets", streets, "--scale", "0-10", "-o", output)
    names = ["LINKID", "section", "lanes", "original_n", "original_Safe", "n", "safe"]
    assert pd.read_csv("out.csv", dtype=str, keep_default_na=False)[names].to_numpy().tolist() == [
        ["007", "1.10", "2", "41", "yes", "20", "4.5"],
        ["0120", "1.1", "", "42", "no", "0", ""],
    ]
    assert gpd.read_file("out.gpkg")[["LINKID", "original_n"]].to_numpy().tolist() == [
        ["007", 41],
        ["0120", 42],
    ]


def test_a_key_that_is_no_field_is_kept_too(own_layers):
    own_layers.assign(fid=[5, 9]).to_file("streets.gpkg")
    Path("streets.geojson").write_text(own_layers.set_axis(["way/5", "way/9"]).to_json())
    for streets, key, values in (
        ("streets.gpkg", "fid", [5, 9]),
        ("streets.geojson", "id", ["way/5", "way/9"]),
    ):
        run("city", "points.csv", "--streets", streets, "-o", "out.gpkg")
        assert gpd.read_file("out.gpkg")[key].tolist() == values


def test_the_districts_keep_their_own_columns(own_layers):
    own_layers.to_file("streets.gpkg")
    run(
        "city",
        "points.csv",
        "--streets=streets.gpkg",
        "--districts=wards.geojson",
        "--tables=t",
        "-o",
        "o.csv",
    )
    table = pd.read_csv("t/districts.csv", dtype=str)[["name", "code", "part", "original_price", "n"]]
    assert table.to_numpy().tolist() == [["A", "01", "1; 2", "x", "20"], ["B", "02", "3", "y", "0"]]


def test_a_table_that_cannot_be_saved_leaves_no_output(own_layers):
    own_layers.to_file("streets.gpkg")
    Path("t/fusion_weights.csv").mkdir(parents=True)
    with pytest.raises(WorkspaceError, match="fusion_weights"):
        run(
            "city",
            "points.csv",
            "--streets=streets.gpkg",
            "--districts=wards.geojson",
            "--tables=t",
            "-o",
            "o.csv",
        )
    assert not Path("o.csv").exists()
    assert not Path("t/districts.csv").exists()
