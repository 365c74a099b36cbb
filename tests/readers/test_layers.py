import json
import zipfile

import geopandas as gpd
import pytest
import shapely

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.readers.layers import read_layer

# Zurich main station, in the Swiss grid and in degrees (swisstopo's approximate formulas).
SWISS = gpd.GeoDataFrame({"db": [61.5]}, geometry=[shapely.Point(2683200, 1248100)], crs=2056)
LON_LAT = pytest.approx((8.5404, 47.3784), abs=2e-4)


def zipped_shapefile(folder, *, without=()):
    SWISS.to_file(folder / "spots.shp")
    with zipfile.ZipFile(folder / "spots.zip", "w") as archive:
        for suffix in {".shp", ".shx", ".dbf", ".prj"} - set(without):
            archive.write(folder / f"spots{suffix}", f"data/SPOTS{suffix.upper()}")
    return folder / "spots.zip"


def test_a_projected_shapefile_arrives_in_degrees(tmp_path):
    layer = read_layer(zipped_shapefile(tmp_path))
    assert (layer.crs.to_epsg(), layer.geometry[0].coords[0], layer["db"][0]) == (4326, LON_LAT, 61.5)


def test_metres_with_no_crs_are_refused(tmp_path):
    with pytest.raises(InputError, match="names no coordinate system"):
        read_layer(zipped_shapefile(tmp_path, without=[".prj"]))


def test_every_layer_of_a_geopackage_is_read_in_its_own_crs(tmp_path):
    SWISS.to_file(tmp_path / "a.gpkg", layer="one")
    SWISS.to_crs(3857).to_file(tmp_path / "a.gpkg", layer="two")
    layer = read_layer(tmp_path / "a.gpkg")
    assert layer["layer"].tolist() == ["one", "two"]
    assert [point.coords[0] for point in layer.geometry] == [LON_LAT, LON_LAT]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Latitude;Longitude;db\n47,3784;8,5404;61,5\n0;0;70\n"),
        ("a.csv", "WKT,db\nPOINT (8.5404 47.3784),61.5\n"),
        ("a.geojson", SWISS.to_json()),
        (
            "a.kml",
            "<kml><Placemark><ExtendedData><Data name='db'><value>61.5</value></Data></ExtendedData>"
            "<Point><coordinates>8.5404, 47.3784,0</coordinates></Point></Placemark></kml>",
        ),
    ],
)
def test_one_reading_in_each_text_format(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    layer = read_layer(tmp_path / name)
    assert ([point.coords[0] for point in layer.geometry], layer["db"].tolist()) == ([LON_LAT], [61.5])


def test_a_table_without_positions_asks_for_them(tmp_path):
    (tmp_path / "a.csv").write_text("north,east\n47.1,8.5\n")
    with pytest.raises(ColumnsNeeded, match="lat or lon"):
        read_layer(tmp_path / "a.csv")
    assert read_layer(tmp_path / "a.csv", columns={"lat": "north", "lon": "east"}).geometry[0].y == 47.1


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.kml", "a.zip"])
def test_a_file_that_points_to_another_is_not_followed(tmp_path, name):
    SWISS.to_file(tmp_path / "other.gpkg")
    pointer = (
        f"<OGRVRTDataSource><OGRVRTLayer name='other'><SrcDataSource>{tmp_path / 'other.gpkg'}"
        "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>"
    )
    if name.endswith("zip"):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("a.shp", pointer)
            archive.writestr("a.shx", pointer)
    else:
        (tmp_path / name).write_text(pointer)
    with pytest.raises(InputError, match=f"{name} is not a"):
        read_layer(tmp_path / name)


def test_a_linked_crs_is_not_looked_up(tmp_path):
    (tmp_path / "swiss.wkt").write_text(SWISS.crs.to_wkt())
    link = {"type": "link", "properties": {"href": (tmp_path / "swiss.wkt").as_uri(), "type": "ogcwkt"}}
    (tmp_path / "a.geojson").write_text(json.dumps(json.loads(SWISS.to_json()) | {"crs": link}))
    with pytest.raises(InputError, match="by a link"):
        read_layer(tmp_path / "a.geojson")
