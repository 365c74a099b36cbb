import bz2
import gzip
import os
import tempfile

import osmium
import pytest
import shapely

from streetphys_core.errors import InputError
from streetphys_core.readers.city_layers import read_streets
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.workspace.maps import add_map, map_path
from tests.places.town import area, at, street, town, way, write_town


def test_sample_has_the_streets_and_parks_of_central_helsinki():
    extract = read_extract(sample_extract_path())
    assert {"Mannerheimintie", "Aleksanterinkatu"} <= set(extract.streets["name"])
    esplanadi = shapely.Point(24.9465, 60.1675)
    assert "park" in set(extract.green[extract.green.contains(esplanadi)]["kind"])
    assert extract.buildings.is_valid.all()
    assert extract.buildings["height_m"].between(2, 100).all()


def test_bounds_crop_the_map_and_its_coverage():
    window = (24.94, 60.166, 24.945, 60.169)
    part = read_extract(sample_extract_path(), bounds=window)
    assert part.bounds == window
    assert 0 < len(part.buildings) < 100


def test_a_crop_keeps_the_wood_and_the_road_that_have_no_corner_in_it(tmp_path):
    path = write_town(tmp_path / "wood.osm.pbf", area(-700, -700, 700, 700, natural="wood"), street())
    west_south, east_north = at((100, -50), (200, 50))[["lon", "lat"]].to_numpy()
    part = read_extract(path, bounds=(*west_south, *east_north))
    assert (len(part.green), len(part.streets)) == (1, 1)


@pytest.mark.parametrize(
    ("tags", "layer"), [({"landuse": "forest"}, "green"), ({"natural": "water"}, "water")]
)
@pytest.mark.parametrize("south", [-6000, 20])
def test_a_crop_keeps_a_vast_area_whose_corners_are_kilometres_off(tmp_path, tags, layer, south):
    things = area(-6000, south, 6000, 6000, **tags), area(0, -40, 30, -10, **tags), street()
    path = write_town(tmp_path / "wild.osm.pbf", *things, half_size=7000)
    west_south, east_north = at((-300, -300), (300, 300))[["lon", "lat"]].to_numpy()
    assert len(getattr(read_extract(path, bounds=(*west_south, *east_north)), layer)) == 2


def test_bounds_elsewhere_are_refused():
    with pytest.raises(InputError, match="no streets or buildings around this route"):
        read_extract(sample_extract_path(), bounds=(8.5, 47.3, 8.6, 47.4))


@pytest.mark.parametrize(
    ("tags", "height_m"),
    [
        ({"height": "12,5 m"}, 12.5),
        ({"height": "100 ft"}, 30.48),
        ({"building:levels": "5"}, 17),
        ({"height": "tall"}, 12),
    ],
)
def test_heights_are_read_as_mappers_write_them(tags, height_m):
    assert town(area(0, 0, 30, 30, building="yes", **tags)).buildings["height_m"].item() == pytest.approx(
        height_m
    )


def test_canopies_and_cellars_are_not_walls():
    extract = town(
        area(0, 0, 9, 9, building="roof"), area(20, 0, 29, 9, building="yes", location="underground")
    )
    assert extract.buildings.empty


def test_a_tree_row_becomes_trees():
    trees = town(way((0, 0), (79, 0), natural="tree_row", height="9"), way((0, 50), natural="tree")).trees
    assert sorted(trees["height_m"]) == [9] * 10 + [12]


def test_motorways_and_private_ways_are_not_walkable():
    ways = [street("motorway"), street(y=20, access="private"), street(y=40, access="no", foot="yes")]
    assert town(*ways).streets["walkable"].tolist() == [False, False, True]


def test_the_sea_lies_right_of_a_coastline_that_stops_short_of_the_edge():
    water = town(way((-480, 0), (0, 10), (480, 0), natural="coastline")).water.union_all()
    sea, land = shapely.points(at((0, -200), (0, 200))[["lon", "lat"]])
    assert water.contains(sea)
    assert not water.contains(land)


@pytest.mark.parametrize(
    ("shores", "houses_y", "wet", "dry"),
    [
        ([[(-480, 0), (0, 10)], [(480, 0), (0, 10)]], [200], (0, -200), (0, 100)),
        ([[(-480, 0), (480, 0)]], [-200], (0, 200), (0, -100)),
        ([[(-480, 0), (300, 0)], [(-480, 40), (300, 40)]], [200], (0, 20), (0, -200)),
        ([[(-480, 0), (480, 0)]], [-200, 200], None, (0, 100)),
    ],
    ids=["lake", "lake on the other side", "river", "no telling"],
)
def test_water_that_the_extract_cuts_lies_away_from_the_houses(tmp_path, shores, houses_y, wet, dry):
    houses = [area(x, y, x + 9, y + 9, building="yes") for x in range(-300, 300, 50) for y in houses_y]
    parts = write_town(tmp_path / "parts.osm.pbf", *(way(*shore) for shore in shores), *houses)
    objects = osmium.FileProcessor(parts)
    with osmium.SimpleWriter(path := tmp_path / "cut.osm.pbf", header=objects.header) as writer:
        for one in objects:
            writer.add(one)
        members = [("w", number, "outer") for number in (*range(1, len(shores) + 1), 999)]
        tags = {"type": "multipolygon", "natural": "water"}
        writer.add_relation(osmium.osm.mutable.Relation(id=1, members=members, tags=tags))
    water = read_extract(path).water.union_all()
    assert water.contains(shapely.Point(at(wet).iloc[0, ::-1])) if wet else water.is_empty
    assert not water.contains(shapely.Point(at(dry).iloc[0, ::-1]))


def test_a_long_way_does_not_stretch_a_file_that_states_no_bounds():
    trees = [way((x, y), natural="tree") for x in range(0, 110, 10) for y in range(0, 110, 10)]
    extract = town(*trees, way((5, 5), (9000, 5), highway="primary"), half_size=None)
    assert extract.bounds[2] == pytest.approx(at((100, 0))["lon"].item(), abs=1e-5)


@pytest.mark.parametrize("keep", [0, 3, 200, 300_000])
def test_a_cut_off_file_is_refused(tmp_path, keep):
    path = tmp_path / "half.osm.pbf"
    path.write_bytes(sample_extract_path().read_bytes()[:keep])
    with pytest.raises(InputError, match=r"half\.osm\.pbf is damaged"):
        read_extract(path)


def exported(path):
    """The sample as XML."""
    objects = osmium.FileProcessor(sample_extract_path())
    with osmium.SimpleWriter(path, header=objects.header) as writer:
        for one in objects:
            writer.add(one)
    return path


def test_xml_gives_the_same_map_as_pbf(tmp_path):
    expected, found = read_extract(sample_extract_path()), read_extract(exported(tmp_path / "map (1).osm"))
    assert found.bounds == pytest.approx(expected.bounds)
    for layer in ("buildings", "streets", "green", "water", "trees"):
        ours, theirs = getattr(found, layer), getattr(expected, layer)
        assert ours.drop(columns="geometry").equals(theirs.drop(columns="geometry"))
        # XML states its bounds, which cut the sea, to seven decimals.
        assert ours.geom_equals_exact(theirs, 2e-7).all()


NODES = """<node id="1" visible="true" version="2" user="Åsa" uid="7" lat="60.1700" lon="24.9400"/>
<node id="2" lat="60.1700" lon="24.9420"/>
<node id="3" lat="60.1701" lon="24.9410"><tag k="natural" v="tree"/></node>"""
WAY = """<way id="5"><nd ref="1"/><nd ref="2"/>
<tag k="highway" v="primary"/><tag k="name" v="Töölö &amp; Co"/></way>"""
BOUNDS = '<bounds minlat="60.169" minlon="24.939" maxlat="60.171" maxlon="24.943"/>'
EXPORT = f'<?xml version="1.0" encoding="UTF-8"?><osm version="0.6">{BOUNDS}{NODES}{WAY}</osm>'.encode()
FELLED = b"<node id='4' action='delete' lat='60.17' lon='24.941'><tag k='natural' v='tree'/></node>"
OVERPASS = f'<osm version="0.6"><note>ODbL</note><meta osm_base="x"/>{WAY}{NODES}</osm>'.encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("MAP.OSM", EXPORT),
        ("map.osm.gz", gzip.compress(EXPORT)),
        ("map.osm.bz2", bz2.compress(EXPORT)),
        ("ways first.osm", OVERPASS),
        ("new objects.osm", EXPORT.replace(b' id="', b' id="-').replace(b'ref="', b'ref="-')),
        ("felled.osm", EXPORT.replace(b"<way", FELLED + b"<way")),
    ],
    ids=["export", "gzip", "bzip2", "overpass", "added", "deleted"],
)
def test_xml_is_read_as_a_map_and_a_city_layer_and_is_stored_as_pbf(tmp_path, workspace, name, content):
    (tmp_path / name).write_bytes(content)
    stored = read_extract(map_path(workspace, add_map(workspace, tmp_path / name, "Map").id))
    assert (stored.streets["name"].item(), len(stored.trees)) == ("Töölö & Co", 1)
    assert read_streets(tmp_path / name)["name"].item() == "Töölö & Co"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("map.osm", EXPORT[:-40], "map.osm could not be read as OpenStreetMap XML"),
        ("map.osm", b"You requested too many nodes (limit is 50000).", "over 50,000 nodes"),
        ("map.osm", b'<osm version="0.6"></osm>', "map.osm holds no streets"),
        ("map.osm.pbf", EXPORT, "end its name in .osm"),
    ],
    ids=["cut", "refused", "empty", "misnamed"],
)
def test_unusable_xml_is_refused_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_extract(tmp_path / name)


@pytest.mark.parametrize("name", ["town.osm (1).pbf", "Töölö.pbf"])
def test_a_renamed_download_is_read(tmp_path, name):
    assert len(read_extract(write_town(tmp_path / name, street())).streets) == 1


def test_a_replaced_file_is_read_afresh_and_nothing_is_left_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for name in ("Old Street", "New Street"):
        path = write_town(tmp_path / "town.osm.pbf", street(name=name))
        os.utime(path, (0, 0))
        assert read_extract(path).streets["name"].item() == name
    assert not list(scratch.iterdir())
