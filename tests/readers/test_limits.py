"""Input past a limit is refused quickly, and no file makes us read or write another."""

import json
import re
import stat
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import ezdxf
import ezdxf.xref
import pytest

from streetphys_core.errors import InputError
from streetphys_core.readers.design import read_design
from streetphys_core.readers.files import safe_name
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.sensors.read import read_device
from streetphys_core.recordings.track import read_walk
from tests.file_kinds import kml, read_audio, read_photos, read_video, write_files, zipped
from tests.readers.past_limits import CASES


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's caps on memory")
def test_each_limit_is_a_refusal_under_a_cap_on_memory_and_time(tmp_path):
    command = [sys.executable, "-m", "tests.readers.past_limits", str(tmp_path)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stdout + run.stderr
    messages = {name: message for name, message, _ in map(json.loads, run.stdout.splitlines())}
    assert {
        name: messages[name] for name, (_, _, cause) in CASES.items() if cause not in messages[name]
    } == {}


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """Readable files, so that a link that was followed would give a result."""
    return write_files(tmp_path_factory.mktemp("others"))


VRT = (
    '<OGRVRTDataSource><OGRVRTLayer name="line"><SrcDataSource>{0}/line.geojson</SrcDataSource>'
    "</OGRVRTLayer></OGRVRTDataSource>"
)
NETWORK_LINK = kml("<NetworkLink><Link><href>{0}/line.kml</href></Link></NetworkLink>")
PLAYLISTS = (
    "ffconcat version 1.0\nfile {1}\n",
    "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{0}/{1}\n#EXT-X-ENDLIST\n",
)
LINKS = [
    ("link.kml", NETWORK_LINK, read_layer),
    ("link.kml", '<!DOCTYPE kml [<!ENTITY e SYSTEM "{0}/line.kml">]><kml>&e;</kml>', read_layer),
    ("link.gpx", '<!DOCTYPE gpx [<!ENTITY e SYSTEM "{0}/walk.gpx">]><gpx>&e;</gpx>', read_walk),
    (
        "link.kml",
        '<kml><include xmlns="http://www.w3.org/2001/XInclude" href="{0}/line.kml"/></kml>',
        read_layer,
    ),
    *((f"link.{suffix}", VRT, read_layer) for suffix in ("gpkg", "geojson", "json", "kml", "zip", "csv")),
    ("link.gpkg", VRT, read_design),
    *(("link.mp4", playlist.replace("{1}", "walk.mp4"), read_video) for playlist in PLAYLISTS),
    *(
        ("link.wav", playlist.replace("{1}", "street.wav"), read)
        for playlist in PLAYLISTS
        for read in (read_audio, read_device)
    ),
]


@pytest.mark.parametrize(("name", "text", "read"), LINKS)
def test_a_link_is_not_followed(others, monkeypatch, name, text, read):
    monkeypatch.chdir(others)
    (others / name).write_text(text.format(others))
    with pytest.raises(InputError):
        read(others / name)


def test_a_link_among_a_shapefiles_parts_is_not_followed(others):
    parts = {part.name: part.read_bytes() for part in others.glob("part.*")}
    zipped(others / "link.zip", parts | {"part.shp": VRT.format(others)})
    with pytest.raises(InputError, match="not a readable"):
        read_layer(others / "link.zip")


def test_a_drawings_external_reference_is_not_loaded(others):
    drawing = ezdxf.new()
    ezdxf.xref.attach(drawing, block_name="site", filename=str(others / "design.dxf"))
    drawing.saveas(others / "link.dxf")
    assert read_design(others / "link.dxf")["geometry"].map(str).tolist() == ["POINT (0 0)"]


@pytest.mark.parametrize(
    ("member", "target", "read"), [("doc.kml", "line.kml", read_layer), ("a.jpg", "photo.jpg", read_photos)]
)
def test_a_symbolic_link_in_an_archive_is_only_its_text(others, member, target, read):
    link = zipfile.ZipInfo(member)
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    path = others / ("link.kmz" if read is read_layer else "link.zip")
    zipped(path, {link: str(others / target)})
    with pytest.raises(InputError, match=r"not a (readable|JPEG)"):
        read(path)


def test_an_archives_member_is_never_written_under_its_own_name(others, tmp_path, monkeypatch):
    scratch = tmp_path / "a" / "b"
    scratch.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for above in ("../../", f"{tmp_path}/"):
        zipped(others / "up.zip", {above + part.name: part.read_bytes() for part in others.glob("part.*")})
        assert len(read_layer(others / "up.zip")) == 1
    assert set(tmp_path.rglob("*")) == {scratch, scratch.parent}


@pytest.mark.parametrize(
    "name", ["../../a.csv", "..\\..\\a.csv", "/a.csv", "C:a.csv", "..", "", "a/..", "a\0.csv"]
)
def test_an_uploads_name_stays_in_its_folder(name):
    assert re.fullmatch(r"\w[\w.]*", safe_name(name))
