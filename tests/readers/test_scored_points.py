import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.readers.scored_points import read_scored_points
from streetphys_core.writers import write_table


@pytest.fixture
def read(tmp_path):
    def saved_and_read(cells, suffix=".csv", **options):
        path = tmp_path / f"points{suffix}"
        write_table(pd.DataFrame({"lat": 60.1, "lon": 24.9} | cells), path)
        return read_scored_points(path, **options)

    return saved_and_read


@pytest.mark.parametrize("suffix", [".csv", ".gpkg", ".parquet"])
def test_our_own_scores_come_back_unchanged(read, suffix):
    ours = {"safe": [2.5, 7], "greenery": [0.1, 0.2], "element_tree": [0.1, 0.15], "file": ["a.jpg", "b.jpg"]}
    ours["model_label"] = ["Rough"] * 2
    points = read(ours | {"heading": 90}, suffix)
    assert points.drop(columns=["lat", "lon"]).to_dict("list") == ours
    assert points.attrs == {"rescaling": "Scores from 0 to 10 were kept as they are.", "label": "Rough"}


def test_other_tools_names_are_known(read):
    points = read({"safer": [1, 2], "More Beautiful": [3, 4], "livelier": [5, 6], "score_wealthy": [7, 8]})
    assert points.iloc[0, 2:].to_dict() == {"beautiful": 3, "lively": 5, "safe": 1, "wealthy": 7}


def test_one_outlier_does_not_set_the_scale(read):
    elo = np.linspace(900, 1100, 21)
    usual, wild = read({"safety": elo})["safe"], read({"safety": [*elo[:-1], 1e6]})["safe"]
    assert usual.equals(wild)
    assert usual.is_monotonic_increasing
    assert usual[[0, 10, 20]].tolist() == pytest.approx([0, 5, 10])


def test_a_code_for_missing_among_scores_from_0_to_10_is_left_out(read):
    points = read({"safe": [*range(11), -999]})
    assert points["safe"].tolist() == list(range(11))
    assert "leaving out 1" in points.attrs["rescaling"]


@pytest.mark.parametrize(
    ("given", "scale", "expected"),
    [
        ([0.1, 0.9], None, [1, 9]),
        ([0.1, 0.9], "0-10", [0.1, 0.9]),
        ([1, 4], "1-5", [0, 7.5]),
        ([-1, 0], "-2 to 2", [2.5, 5]),
        ([3, 4], "percentiles", [0, 10]),
        ([1000, 1000], None, [5, 5]),
    ],
)
def test_scales(read, given, scale, expected):
    assert read({"safe": given}, scale=scale)["safe"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scale", "cause"), [("1-5", "do not fit"), ("5-1", "not a scale"), ("elo", "not a scale")]
)
def test_a_wrong_scale_is_refused(read, scale, cause):
    with pytest.raises(InputError, match=cause):
        read({"safe": [990, 1010]}, scale=scale)


def test_unknown_columns_can_be_chosen(read):
    with pytest.raises(ColumnsNeeded) as error:
        read({"Q1": [3, 4]})
    assert "safe" in error.value.missing
    assert error.value.available == ("lat", "lon", "Q1")
    assert read({"Q1": [3, 4]}, columns={"safe": "Q1"})["safe"].tolist() == [3, 4]


@pytest.mark.parametrize(("times", "more"), [(1, {}), (100, {}), (5000, {"Total": 5000})])
def test_another_segmenters_classes_become_shares(read, times, more):
    classes = {"Sky": 0.3, "Vegetation": 0.2, "Road": 0.25, "Sidewalk": 0.15, "Car": 0.1}
    points = read({"Safe": [3, 4]} | {name: share * times for name, share in classes.items()} | more)
    assert points.loc[0, ["greenery", "sky", "road", "element_car"]].tolist() == pytest.approx(
        [0.2, 0.3, 0.4, 0.1]
    )


def test_other_scores_are_taken_and_other_numbers_are_named(read):
    cells = {"safe": [2.5, 7], "Good for children": [3.5, 8], "lanes": [2, 4], "year": [2020, 2021]}
    points = read(cells | {"green_view_index": [0.1, 0.4]})
    assert points.iloc[0, 2:].to_dict() == {"safe": 2.5, "good for children": 3.5}
    assert points.attrs["rescaling"].endswith(
        "Also taken as scores: good for children. Not taken as scores: lanes, year, green_view_index."
    )
    assert read(cells, columns={"wide": "lanes"})["wide"].tolist() == [2, 4]


def test_what_a_camera_or_gps_records_is_no_score_unless_it_is_chosen(read):
    recorded = ["pitch", "Speed", "BearingAccuracyDegrees", "gps_accuracy", "HDOP", "Shape_Leng"]
    cells = dict.fromkeys(["safe", "good to stroll", *recorded], (2.5, 7))
    points = read(cells)
    assert (list(points)[2:], points.attrs["unused"]) == (["safe", "good to stroll"], recorded)
    assert read(cells, columns={"speed": "Speed"})["speed"].tolist() == [2.5, 7]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ({"walkable": [2.5, 7]}, {}, {"walkable": 2.5}),
        ({"Safety": [2.5, 7], "SAFETY ERROR": 1.5}, {}, {"safe": 2.5, "safe_error": 1.5}),
        ({"walkable": [2, 5], "id": [1, 2]}, {"scale": "1-5"}, {"walkable": 2.5}),
        ({"safe": [990, 1010], "quiet": [1005, 995]}, {}, {"safe": 0, "quiet": 10}),
        ({"light": [0.2, 0.7], "light_error": 0.1, "light_wins": [1, 2]}, {}, {"light": 2, "light_error": 1}),
    ],
)
def test_any_criterion_is_put_on_our_scale_with_its_error(read, cells, options, expected):
    assert read(cells, **options).iloc[0, 2:].to_dict() == pytest.approx(expected)
