import gzip

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import ColumnsNeeded, InputError, OptionNeeded
from streetphys_core.quantities import SHARES
from streetphys_core.readers.share_table import read_shares


@pytest.fixture
def read(tmp_path):
    def reading(text, **options):
        (tmp_path / "shares.csv").write_text(text)
        return read_shares(tmp_path / "shares.csv", **options)

    return reading


@pytest.mark.parametrize(
    "text",
    [
        "id,tree,grass,sky,road,sidewalk,building,car\na,20,5,30,15,5,15,10\n",
        "id,tree,grass,sky,road,sidewalk,building,car\na,.2,.05,.3,.15,.05,.15,.1\n",
        "id,tree,grass,sky,road,sidewalk,building,car\na,20%,5%,30%,15%,5%,15%,10%\n",
        "id;Vegetation;Terrain;Sky;Road;Sidewalk;Building;Car\na;0,2;0,05;0,3;0,15;0,05;0,15;0,1\n",
        "id,Tree (%),Sky (%),Road (%),House (%),car_pct\na,25,30,20,15,10\n",
        'id,tree,sky,"road, route",building;edifice,"car, auto"\na,25,30,20,15,10\n',
        "id,tree (%),sky,road,building,car\na,25,.3,.2,.15,.1\n",
        "id,greenery,sky,road,building,car\na,25,30,20,15,10\n",
        "id,tree,grass,sky,road,building,car\na,25,,30,20,15,10\n",
    ],
)
def test_every_way_of_writing_one_view_gives_the_same_shares(read, text):
    row = read(text).iloc[0]
    assert row["id"] == "a"
    assert list(row[[*SHARES, "element_car"]]) == pytest.approx([0.25, 0.3, 0.2, 0.15, 0.1])


def test_our_own_export_reads_back_unchanged(read):
    first = read("tree,grass,sky,road,sidewalk,building,car\n20,5,30,15,5,15,10\n")
    pd.testing.assert_frame_equal(read(first.to_csv(index=False))[first.columns], first)


def test_namesakes_of_classes_stay_as_they_are(read):
    table = read("path,road (m),tree,sky\nimg/a.jpg,12,40,50\n")
    assert table.loc[0, ["path", "road (m)", "greenery"]].tolist() == ["img/a.jpg", 12, 0.4]


def test_what_the_table_does_not_tell_is_not_zero(read):
    table = read("tree,sky,road\n30,30,20\n,40,20\n")
    assert table["building"].isna().all()
    assert table["greenery"].isna().tolist() == [False, True]


def test_small_values_need_their_unit(read):
    text = "id,tree,sky\na,0.2,0.1\nb,0.1,0.1\n"
    with pytest.raises(OptionNeeded, match="percent from fractions"):
        read(text)
    assert read(text, unit="percent")["greenery"][0] == pytest.approx(0.002)
    assert read(text, unit="fraction")["greenery"][0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tree,sky,road\n50000,30000,20000\n", "from 0 to 100"),
        ("tree,sky,road\n60,-5,40\n", "'-5' in row 2"),
        ("tree,sky,road\n60,50,40\n", "150%"),
        ("tree,sky,road,person\n.4,.3,.3,61\n.4,.3,.3,62\n", "column 'person'"),
        ("tree,sky,road\n40,30,30\n40,30,30\n.4,.3,.3\n", "row 4"),
        ("tree,sky,road\n40,30,30\n40,30,30\nlots,30,30\n", "'lots' in row 4"),
    ],
)
def test_values_that_are_not_shares_are_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_columns_with_other_names_can_be_pointed_out(read):
    text = "id,Baum,Himmel\na,40,50\n"
    with pytest.raises(ColumnsNeeded):
        read(text)
    assert read(text, columns={"tree": "Baum", "sky": "Himmel"})["greenery"][0] == 0.4


def test_place_pulse_shares_keep_their_scores(real_data):
    path = real_data / "place-pulse" / "shares_with_scores.csv.gz"
    with gzip.open(path) as file:
        raw = pd.read_csv(file)
    table = read_shares(path)
    assert table.filter(like="element_").shape == (8246, 135)
    assert np.allclose(table["road"], raw[["road", "sidewalk", "path"]].sum(axis=1) / 100)
    assert np.allclose(table["score_safety"], raw["score_safety"], equal_nan=True)


VISTAS = {"Road": 0.27, "Sidewalk": 0.1, "Lane Marking - General": 0.04, "Lane Marking - Crosswalk": 0.03}
VISTAS |= {"Crosswalk - Plain": 0.02, "Curb": 0.02, "Bike Lane": 0.01, "Curb Cut": 0.01, "Parking": 0.01}
VISTAS |= {"Pedestrian Area": 0.01, "Service Lane": 0.01, "Manhole": 0.01, "Catch Basin": 0.005}
VISTAS |= {"Pothole": 0.005, "Sky": 0.2, "Vegetation": 0.1, "Building": 0.1, "Traffic Sign (Back)": 0.01}
VISTAS |= {"Traffic Sign (Front)": 0.02, "Rail Track": 0.01, "Ego Vehicle": 0.01}
ZENSVI_LONG = pd.DataFrame(
    {"filename_key": "a", "label_name": VISTAS.keys(), "pixel_ratios": VISTAS.values()}
)
STREETSCAPES = {name.replace(" ", "-"): round(share * 2e6) for name, share in VISTAS.items()}


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([{"filename_key": "a"} | VISTAS]),
        pd.DataFrame([{f"{name} (%)": 100 * share for name, share in VISTAS.items()}]),
        pd.DataFrame([{"uuid": "a"} | STREETSCAPES | {"Total": 2_000_000, "green_view_index": 0.1}]),
        ZENSVI_LONG,
    ],
)
def test_every_paved_class_of_vistas_is_road(read, table):
    (row,) = read(table.to_csv(index=False)).to_dict("records")
    assert [row[name] for name in SHARES] == pytest.approx([0.1, 0.2, 0.55, 0.1])
    assert sum(share for name, share in row.items() if name.startswith("element_")) == pytest.approx(1)
    assert row["element_traffic_sign_front"] == pytest.approx(0.02)


@pytest.mark.parametrize(
    "header",
    [
        "construction--flat--road,marking--discrete--arrow--left,construction--barrier--curb,nature--sky",
        "Road,Lane Marking - Arrow (Left),Road Shoulder,Sky",
    ],
)
def test_the_second_version_of_vistas_and_its_own_names_are_known(read, header):
    assert read(f"{header}\n.4,.1,.05,.45\n").loc[0, ["road", "sky"]].tolist() == pytest.approx([0.55, 0.45])


def test_a_class_that_zensvi_did_not_see_in_an_image_is_zero(read):
    table = read("filename_key,label_name,pixel_ratios\nb,sky,.4\nb,road,.6\na,vegetation,1\n")
    assert table[["filename_key", "greenery", "road"]].to_numpy().tolist() == [["b", 0, 0.6], ["a", 1, 0]]


def test_a_count_of_parking_places_is_no_class(read):
    assert read("tree,sky,road,parking\n40,30,30,12\n").loc[0, ["road", "parking"]].tolist() == [0.3, 12]
