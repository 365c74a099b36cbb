from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.area.screen import screen_area
from streetphys_core.area.survey import drawn_boundary, read_boundary
from streetphys_core.cli import app
from streetphys_core.errors import InputError
from streetphys_core.quantities import INPUTS
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.response.predict import predict
from streetphys_core.views.area_map import UNRANKED, Colouring
from tests.area.planted import place
from tests.places.town import PLANE, features, way, write_town

BACK_LANE = "=Back <b>Lane</b>"


def by_name(area):
    return area.streets.set_index("name")


def counted(area, tmp_path, text):
    (tmp_path / "counts.csv").write_text(text)
    return screen_area(area.survey, model=area.model, walkers=tmp_path / "counts.csv")


def test_the_loud_bare_busy_street_leads_and_takes_in_its_pavements(screened):
    first = screened.streets.iloc[0]
    assert (first["name"], first["length_m"]) == ("High Street", pytest.approx(600, abs=5))
    assert first["reason"] == f"{first['spl']:.0f} dB, {first['greenery']:.0%} green, many walkers"
    assert first["spl"] > 68 > 58 > by_name(screened).loc[BACK_LANE, "spl"]
    own = screened.segments[screened.segments["street"] == first["street"]]
    assert own.groupby("role")["length_m"].sum()[["road", "pavement"]].tolist() == pytest.approx(
        [600, 1200], abs=1
    )
    assert not {"Park Walk", "Underpass"} & set(screened.streets["name"])


def test_a_segments_physiology_is_what_a_long_stay_there_gives(screened, model):
    point = screened.points.iloc[screened.points["spl"].argmax()]
    stay = pd.DataFrame({name: np.r_[0.2 if name != "spl" else 50, [point[name]] * 900] for name in INPUTS})
    assert predict(stay, model, start=stay.iloc[0].to_numpy()).mean["rmssd"].iloc[-1] == pytest.approx(
        point["rmssd"], rel=0.003
    )


def test_counts_replace_the_estimate_and_priority_follows_them(screened, tmp_path):
    few, many = (
        by_name(counted(screened, tmp_path, f"Street;Pedestrians per day\nHIGH ST;{count}\nNowhere;5\n"))
        for count in (10, 30)
    )
    assert many.loc["High Street", "priority"] == pytest.approx(3 * few.loc["High Street", "priority"])
    assert few.loc["High Street", "reason"].endswith("10 walkers a day counted")
    assert few.loc[BACK_LANE, ["rank", "walkers_source"]].tolist() == [1, "estimated"]
    with pytest.raises(InputError, match=r"Spell the names as the map does: .*Nowhere"):
        counted(screened, tmp_path, "street,walkers_per_day\nNowhere,5\n")
    # A saved area keeps its counts when its boundary moves away from them, and must still open.
    moved = replace(screened, counts=read_walker_counts(tmp_path / "counts.csv"))
    assert moved.streets.equals(screened.streets)
    assert "No count of walkers matches" in moved.notes[0]


def test_a_counting_point_speaks_for_its_own_street_only(screened, tmp_path):
    area = counted(screened, tmp_path, "lat,lon,walkers_per_hour\n{},{},60\n".format(*place((0, 9))))
    found = area.segments[area.segments["walkers_source"] == "counted"]
    assert (set(found["name"]), set(found["walkers"])) == ({"High Street"}, {1000})


def test_a_school_weighs_only_on_the_segments_near_it(screened):
    ratio = (replace(screened, school_weight=3).segments["priority"] / screened.segments["priority"]).dropna()
    names = screened.segments["name"]
    assert set(ratio.round(6)) == {1, 3}
    assert set(names[ratio.index[ratio > 2]].dropna()) == {BACK_LANE}


def test_a_long_street_is_judged_on_its_worst_part(screened, tmp_path):
    lat_lon = [place((x, 0)) for x in (-290, 290)]
    rows = "".join(f"{lat},{lon},{count}\n" for (lat, lon), count in zip(lat_lon, (9000, 0), strict=True))
    area = counted(screened, tmp_path, f"lat,lon,walkers\n{rows}")
    own = area.segments[(area.segments["name"] == "High Street") & (area.segments["role"] != "crossing")]
    # Nobody walks its east end, so all of its need lies in the worst 500 m of its road and two pavements.
    need = own["priority"] @ own["length_m"] / 3
    assert by_name(area).loc["High Street", "priority"] == pytest.approx(need / 500, rel=0.01)


def test_a_ranked_street_opens_as_a_route_from_end_to_end(screened, town_map):
    street = screened.street(1, town_map)
    assert (street.name, street.length_m) == ("High Street", pytest.approx(600, abs=3))
    assert street.walk["spl"].median() == pytest.approx(screened.streets["spl"][0], abs=2)


def test_a_map_of_roads_alone_is_grey_and_unranked(tmp_path, model):
    steps = range(-200, 201, 100)
    roads = [way(*((x, y)[::turn] for x in steps), highway="secondary") for y in steps for turn in (1, -1)]
    area = screen_area(write_town(tmp_path / "thin.osm.pbf", *roads), model=model)
    assert area.streets.empty
    assert area.table()["priority"].isna().all()
    assert "lacks buildings or land cover along all" in area.notes[-1]
    for name in ("priority", "spl"):
        colouring = Colouring.of(area, name)
        assert {colouring.colours[step] for step in colouring.steps} == {UNRANKED.colour}


def test_a_drawn_outline_may_cross_itself_but_needs_ground():
    assert drawn_boundary([(0, 0), (2, 2), (0, 2), (2, 0)]).area == 2
    assert drawn_boundary([(0, 0), (1, 1), (2, 2)]) is None


@pytest.mark.parametrize("last", [(0, 0), (0, 8), (5, -8)], ids=["closed", "stops short", "overshoots"])
def test_a_boundary_may_be_a_line_drawn_by_hand(tmp_path, last):
    corners = [(0, 0), (200, 0), (200, 200), (0, 200), last]
    features([shapely.LineString(corners)]).to_crs(32719).to_file(path := tmp_path / "line.gpkg")
    read = gpd.GeoSeries([read_boundary(path)], crs=4326).to_crs(PLANE.crs)
    assert read.area[0] == pytest.approx(200 * 200, rel=0.02)
    features([shapely.LineString(corners[:3])]).to_file(path)
    with pytest.raises(InputError, match="no polygon or closed line"):
        read_boundary(path)


def test_the_command_writes_the_segments_within_a_boundary(town_map, tmp_path):
    def run(*corners):
        features([shapely.box(*corners)]).to_crs(3857).to_file(within := tmp_path / "within.gpkg")
        words = ["area", "--osm", town_map, "--within", within, "-o", tmp_path / "out.gpkg"]
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)

    assert "1. High Street" in run(-150, -20, 150, 20).output
    table = gpd.read_file(tmp_path / "out.gpkg")
    assert {
        "name",
        "highway",
        "length_m",
        "greenery",
        "spl",
        "pleasantness",
        "rmssd",
        "walkers",
        "priority",
    } <= set(table)
    assert table.groupby("highway")["length_m"].sum().to_dict() == pytest.approx(
        {"primary": 300, "footway": 600}, abs=1
    )
    with pytest.raises(InputError, match="boundary lies off the map"):
        run(9000, 9000, 9500, 9500)


def test_a_countrys_map_is_refused_unread(tmp_path, model):
    with (tmp_path / "country.osm.pbf").open("wb") as file:
        file.truncate(60_000_000)
    with pytest.raises(InputError, match="too large to screen whole"):
        screen_area(tmp_path / "country.osm.pbf", model=model)
