"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from typer.testing import CliRunner

from streetphys_core.cli import app
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.recordings.track import reverse_walk
from streetphys_core.sample.cohort import simulate_cohort
from streetphys_core.sample.field_day import write_field_day
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.workspace.routes import add_route
from streetphys_core.workspace.store import Workspace
from tests.heart import ecg, sinus_times
from tests.pictures import numbered_photos, save_photo
from tests.planted_city import planted_city
from tests.streets import gpx

ROOT = Path(__file__).parents[1]


def blocks(language, page=ROOT / "docs" / "commands.md"):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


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


@pytest.fixture(scope="module")
def users_objects(tmp_path_factory, model):
    """A folder with the files that the reference pages name, and the variables that they take as given."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(sample_extract_path(), folder / "city.osm.pbf")
    lines = [shapely.LineString([(25 + n / 100, 60), (25 + n / 100, 60.002)]) for n in range(3)]
    gpd.GeoDataFrame(geometry=lines, crs=4326).to_file(folder / "trails.gpkg")
    (folder / "photos").mkdir()
    numbered_photos(folder / "photos", 20)
    save_photo(folder / "street.jpg")
    rated = {"file": sorted(path.name for path in (folder / "photos").iterdir()), "safe": np.arange(20) / 2}
    pd.DataFrame(rated).to_csv(folder / "scores.csv", index=False)
    walks = [walk[:400] for walk in simulate_cohort()[:18:8]]
    walks += [reverse_walk(walks[0], keep=["rmssd"])]
    add_route(Workspace(folder / "workspace"), "High Street", walks[0])
    given = {"walk": walks[0], "walks": walks, "model": model, "extract": None, "city": planted_city()}
    given |= {"walks_of_one_route": walks}
    given |= {"scenario": Scenario.single(greenery_points=5), "samples": ecg(sinus_times(90), 90, 2000)}
    return folder, given


@pytest.mark.parametrize(
    "page",
    [page for page in sorted(ROOT.glob("docs/*.md")) if blocks("python", page) and page.stem != "commands"],
    ids=lambda page: page.name,
)
def test_the_reference_pages_examples_run(page, users_objects, monkeypatch):
    folder, given = users_objects
    monkeypatch.chdir(folder)
    monkeypatch.setenv("STREETPHYS_WORKSPACE", str(folder / "workspace"))
    names = dict(given)
    exec("".join(block for block in blocks("python", page) if "models/my-segformer" not in block), names)
    assert names.keys() > given.keys()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
