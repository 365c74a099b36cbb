"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.sample.field_day import write_field_day
from tests.streets import gpx

ROOT = Path(__file__).parents[1]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "commands.md").read_text("utf-8"), re.S)


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("route.gpx").write_text(gpx())
    trees = gpd.points_from_xy([24.9450, 24.9452], [60.16735, 60.16736], crs=4326)
    gpd.GeoDataFrame({"type": ["tree", "tree"]}, geometry=trees).to_file("trees.geojson")
    shutil.copy(sample_extract_path(), "city.osm.pbf")
    day = write_field_day(tmp_path)
    for path, name in (
        (day.track, "track.gpx"),
        (day.physiology, "physiology.edf"),
        (day.sound, "meter.csv"),
    ):
        path.rename(name)


def test_the_commands_run(users_files):
    for line in "".join(blocks("sh")).splitlines():
        words = shlex.split(line)[1:]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0, line
        assert Path(words[-1]).exists()


def test_the_python_examples_run(users_files):
    exec("".join(blocks("python")), {})
    after = pd.read_csv("after.csv")
    assert after["rmssd_after"].mean() > after["rmssd_before"].mean()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
