import json
import random
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

from streetphys_core.errors import ColumnsNeeded, InputError
from streetphys_core.readers.tracks import TRACK_SUFFIXES, read_tracks
from streetphys_core.recordings.track import read_walk

# Points, metres, first position, first time, span in seconds and mean heart rate, from the data's own README.
RECORDED = {
    "apple_health_walk.gpx": (44, 68, 32.06500, -81.09722, "2019-12-15T20:19:55Z", 43, None),
    "garmin_connect_run_hr.gpx": (206, 3101, 38.92747, -77.02016, "2012-10-24T23:29:40Z", 948, 190.0),
    "garmin_oregon_3seg_partial_hr.gpx": (16, 62, 47.87290, 13.81538, "2017-05-27T04:00:00Z", 122, 110.7),
    "garmin_fenix5_walk_rr.fit": (17, 68, 38.23052, -122.63332, "2017-06-11T14:32:51Z", 46, 75.4),
    "garmin_walk_hr.tcx": (660, 3985, 46.53376, 15.59904, "2018-10-01T15:00:44Z", 4495, None),
    "tz_offset_hr.tcx": (465, 1369, 47.38894, 8.46775, "2020-12-27T15:59:36+01:00", 463, None),
    "gx_track.kml": (451, 7776, None, None, "2014-05-25T18:30:59Z", 6130, None),
}


@pytest.fixture
def routes(real_data):
    return real_data / "devices" / "routes"


@pytest.fixture
def table(tmp_path):
    def read(cells, **options):
        pd.DataFrame(cells).to_csv(tmp_path / "walk.csv", index=False)
        return read_tracks(tmp_path / "walk.csv", **options)

    return read


@pytest.fixture
def drawn(tmp_path):
    def read(*lines, names=None):
        features = [
            {
                "type": "Feature",
                "properties": {"name": name},
                "geometry": {"type": "LineString", "coordinates": line},
            }
            for name, line in zip(names or [None] * len(lines), lines, strict=True)
        ]
        (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return read_tracks(tmp_path / "a.geojson")

    return read


@pytest.mark.parametrize("name", RECORDED)
def test_recorded_routes_give_their_right_answers(routes, name):
    count, length_m, lat, lon, start, span_s, pulse = RECORDED[name]
    (track,) = read_tracks(routes / name)
    walk = read_walk(routes / name)
    assert (len(track.points), round(track.length_m)) == (count, length_m)
    assert (walk["time"][0], len(walk), round(walk["distance"].iloc[-1])) == (
        pd.Timestamp(start),
        span_s + 1,
        length_m,
    )
    assert lat is None or (walk["lat"][0], walk["lon"][0]) == pytest.approx((lat, lon), abs=1e-5)
    assert pulse is None or track.points["heart_rate"].mean() == pytest.approx(pulse, abs=0.05)


@pytest.mark.parametrize(
    ("name", "total_m"),
    [
        ("route_only_no_times.gpx", 5031),
        ("city_map_tbilisi.kml", 9480),
        ("campus_trails_shapefile.zip", 109981),
    ],
)
def test_drawn_routes_keep_their_total_length(routes, name, total_m):
    tracks = read_tracks(routes / name)
    lengths = [track.length_m for track in tracks]
    assert sum(lengths) == pytest.approx(total_m, rel=2e-4)
    assert lengths == sorted(lengths, reverse=True)
    assert not any(track.timed for track in tracks)
    assert len({track.name for track in tracks}) == len(tracks)


def test_tracks_from_different_days_stay_apart(routes):
    tracks = read_tracks(routes / "garmin_multitrack_days_apart.gpx")
    assert [len(track.points) for track in tracks] == [65, 38, 14]
    assert round(sum(track.length_m for track in tracks)) == 1748


def test_a_network_link_is_refused_with_the_cause(routes):
    with pytest.raises(InputError, match="only a network link"):
        read_tracks(routes / "networklink_only.kmz")


def test_every_zurich_walk_loads_with_its_dropouts_as_gaps(real_data):
    paths = sorted((real_data / "walks-zurich").glob("*.csv"))
    assert len(paths) == 31
    for path in paths:
        raw, walk = pd.read_csv(path), read_walk(path)
        assert walk["lat"].isna().equals(raw["lat"] == 0)
        pd.testing.assert_frame_equal(walk[["spl", "eda"]], raw[["spl", "eda"]], check_dtype=False)


def test_fragments_merge_in_any_order_and_direction(drawn):
    (track,) = drawn([[8, 47], [8, 47.001]], [[8, 47.003], [8, 47.002]], [[8.00001, 47.001], [8, 47.002]])
    assert track.points["lat"].iloc[[0, -1]].tolist() == [47, 47.003]
    assert track.length_m == pytest.approx(333.5, abs=1)


def test_lines_at_a_fork_and_named_alternatives_are_left_to_the_user(drawn):
    assert len(drawn([[8, 47], [8, 47.001]], [[8, 47], [8.001, 47]], [[8, 47], [7.999, 47]])) == 3
    straight, round_about = [[8, 47], [8, 47.002]], [[8, 47], [8.001, 47.001], [8, 47.002]]
    assert [track.name for track in drawn(straight, round_about, names=["A", "B"])] == ["B", "A"]


def test_each_walker_and_each_restart_of_the_clock_is_a_track(table):
    tracks = table(
        {"t": [0, 0, 1, 1, 2], "spl": [50, 60, 51, 61, 52], "Walker": ["01", "Bo", "01", "bo", "01"]}
    )
    assert {track.name: track.points["spl"].tolist() for track in tracks} == {
        "01": [50, 51, 52],
        "Bo": [60, 61],
    }
    assert len(table({"t": [*range(60), *range(60)], "spl": 50})) == 2


def test_naive_times_give_seconds_but_no_utc(table):
    columns = {"time": ["07/04/2016 14:00:00", "07/04/2016 14:00:01"], "spl": 60}
    assert table(columns)[0].points.to_dict("list") == {"spl": [60, 60], "t": [0, 1]}
    zoned = table(columns, timezone="Europe/Zurich", day_first=True)[0]
    assert zoned.points["time"][0] == pd.Timestamp("2016-04-07T12:00Z")


@pytest.mark.parametrize(
    "shares",
    [
        {"greenery": [0.2, 0.35]},
        {"greenery": [20, 35]},
        {"Greenery (%)": [20, 35]},
        {"greenery": ["20%", "35%"]},
        {"greenery": [0.2, 0.35], "sky (%)": [10, 20]},
    ],
)
def test_shares_arrive_as_fractions(table, shares):
    assert table({"t": [0, 1], **shares})[0].points["greenery"].tolist() == pytest.approx([0.2, 0.35])


def test_a_namesake_in_another_unit_is_not_taken_for_ours(table):
    points = table({"t": [0, 1], "road_m": [12, 14], "spl_min": [40, 41]})[0].points
    assert set(points) == {"t", "road_m", "spl_min"}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"t": [0, 60, 120], "spl": 60}, "one row every 60 s, but a walk needs one every 2 s or faster"),
        ({"t": [0, 1000, 2000], "lat": [47, 47.00001, 47.00002], "lon": 8}, "milliseconds"),
        ({"t": [0, 1], "lat": 114.4, "lon": 30.5}, "swapped"),
        ({"t": [0, 1], "lat": 1248100, "lon": 2683200}, "not degrees"),
        ({"t": range(6), "greenery": [0.2] * 5 + [35]}, "'35.0' in row 7"),
        ({"t": [0, 1], "greenery (%)": [0.2, 0.4]}, "percent or in fractions"),
        ({"t": [0, 1], "greenery": [0.2, 0.4], "sky": [20, 30]}, "percent or in fractions"),
        ({"t": [0, 1], "spl": [60, -999]}, "spl must be 0 to 140 dB"),
        ({"t": [0, 1], "rmssd": 0.04}, "too small for milliseconds"),
        ({"t": [0, 1], "spl": 60, "spl_source": "guessed"}, "a source is one of"),
        ({"t": [0, 1, 2], "spl": 60, "walker": ["Bo", "Bo", "Bp"]}, "'Bp' in row 4"),
    ],
)
def test_what_could_be_misread_is_refused_with_the_cause(table, columns, cause):
    with pytest.raises(InputError, match=cause):
        table(columns)


def test_unknown_names_lead_to_the_column_picker(table):
    columns = {"north": [47, 47.001], "east": 8}
    with pytest.raises(ColumnsNeeded) as needed:
        table(columns)
    assert needed.value.available == ("north", "east")
    assert table(columns, columns={"lat": "north", "lon": "east"})[0].length_m == pytest.approx(
        111.2, abs=0.1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('<!DOCTYPE gpx [<!ENTITY a "aaaa">]><gpx>&a;</gpx>', "entities"),
        ("<gpx>" + "<a>" * 300 + "</a>" * 300 + "</gpx>", "not a readable GPX"),
        ("<kml/>", "starts with <kml>"),
        ("<gpx><wpt lat='1' lon='1'/></gpx>", "no line or track"),
    ],
)
def test_unusable_xml_is_refused(tmp_path, text, cause):
    (tmp_path / "a.gpx").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_tracks(tmp_path / "a.gpx")


@pytest.mark.parametrize("suffix", TRACK_SUFFIXES)
@pytest.mark.parametrize("content", [b"", b"hello", b"PK\x03\x04", b"[]", b"\x1f\x8b\x08", b"\xff\x00" * 9])
def test_empty_and_mislabelled_files_are_refused(tmp_path, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a{suffix}"):
        read_tracks(tmp_path / f"a{suffix}")


def test_cut_files_are_refused_and_damaged_ones_never_crash(routes, tmp_path):
    dice = random.Random(0)
    for source in sorted(routes.iterdir()):
        content, path = source.read_bytes(), tmp_path / source.name
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(InputError):
            read_walk(path)
        for _ in range(3):
            at = dice.randrange(len(content))
            path.write_bytes(content[:at] + dice.choice([b"9", b"-", b"x"]) + content[at + 1 :])
            with suppress(InputError):
                read_walk(path)


def test_reading_a_gpx_or_csv_loads_no_gis_stack(tmp_path):
    (tmp_path / "a.gpx").write_text(
        "<gpx><rte><rtept lat='47' lon='8'/><rtept lat='47.1' lon='8'/></rte></gpx>"
    )
    (tmp_path / "a.csv").write_text("lat,lon\n47,8\n47.1,8\n")
    script = (
        "import sys, pathlib; from streetphys_core.recordings.track import read_walk;"
        "[read_walk(path) for path in pathlib.Path(sys.argv[1]).iterdir()];"
        "print(sorted({'geopandas', 'pyogrio', 'scipy', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"
