"""Commands load only what they need, which is most of the time that they take."""

import os
import shlex
import subprocess
import sys

import geopandas as gpd
import pandas as pd
import typer.main

from streetphys_core.cli import app
from streetphys_core.readers.osm import sample_extract_path
from streetphys_core.recordings.track import read_walk
from streetphys_core.sample.field_day import write_field_day
from streetphys_core.workspace.routes import add_route

COMMANDS = set(typer.main.get_command(app).commands)
MAY_NEED_TORCH = {"app", "train", "compare", "score", "rate"}
SHAPES = {
    "streets": "LINESTRING (24.94 60.17, 24.95 60.17)",
    "short": "LINESTRING (24.944 60.1688, 24.947 60.1689)",
    "trees": "POINT (24.945 60.16885)",
    "block": "POLYGON ((24.942 60.168, 24.946 60.168, 24.946 60.17, 24.942 60.168))",
}
ONE_AFTER_ANOTHER = """
import shlex, sys
from streetphys_core.cli import app
for line in sys.argv[1:]:
    assert not app(shlex.split(line), standalone_mode=False), line
"""


def run_without(module, lines, folder):
    """Run commands in one new process. Importing the module ends it, or any process that it starts."""
    (folder / "barred").mkdir()
    (folder / "barred" / f"{module}.py").write_text(f"raise SystemExit('{module} was imported')")
    path = os.pathsep.join([str(folder / "barred"), os.environ["PYTHONPATH"]])
    places = {"PYTHONPATH": path, "STREETPHYS_WORKSPACE": str(folder / "workspace")}
    words = [sys.executable, "-c", ONE_AFTER_ANOTHER, *lines]
    return subprocess.run(words, cwd=folder, env=os.environ | places, capture_output=True, text=True)


def test_no_help_imports_numpy(tmp_path):
    done = run_without("numpy", ["--help", *(f"{name} --help" for name in COMMANDS)], tmp_path)
    assert (done.stderr, done.stdout.count("Usage:")) == ("", 1 + len(COMMANDS))


def test_a_barred_import_is_noticed(tmp_path):
    assert run_without("numpy", ["measures -o out.csv"], tmp_path).stderr == "numpy was imported\n"


def test_only_training_and_photos_import_torch(tmp_path, workspace):
    day, osm = write_field_day(tmp_path), shlex.quote(str(sample_extract_path()))
    track, body, meter = day.track.name, day.physiology.name, day.sound.name
    (tmp_path / "manifest.csv").write_text(f"walker,track,sound\nP01,{track},{meter}\n")
    (tmp_path / "votes.csv").write_text("left,right,winner\na,b,left\nb,c,left\na,c,right\n")
    points = pd.DataFrame({"lat": 60.17, "lon": [24.941, 24.942, 24.943], "safe": [2.5, 5.5, 8.5]})
    points.to_csv(tmp_path / "points.csv", index=False)
    for name, shape in SHAPES.items():
        gpd.GeoSeries.from_wkt([shape], crs=4326).to_file(tmp_path / f"{name}.geojson")
    add_route(workspace, "Saved", read_walk(day.track))
    lines = [
        f"walk --track {track} --osm {osm} --ecg {body} --timezone {day.timezone} -o walk.csv",
        f"exposure points.csv --osm {osm} -o out.csv",
        "measures -o out.csv",
        f"hrv {body} -o out.csv",
        f"eeg {body} -o out.csv",
        f"sound {meter} -o out.csv",
        f"study manifest.csv --timezone {day.timezone} -o study",
        "combine walk.csv --value rmssd -o out.csv",
        "analyse walk.csv --input greenery -o tables",
        "power --target rmssd --effect 3 --minutes 120 --walkers 5 -o out.csv",
        "votes votes.csv -o out.csv",
        "city points.csv --streets streets.geojson --tables city -o out.gpkg",
        "city-points --streets streets.geojson -o out.csv",
        "export -o workspace.zip",
        "import workspace.zip",
        "sample -o sample",
        "predict walk.csv --greenery 10 -o out.csv",
        f"plan short.geojson --osm {osm} --budget 20000 -o out.csv",
        f"design short.geojson trees.geojson --osm {osm} -o out.csv",
        "report short.geojson -o out.html",
        f"area --osm {osm} --within block.geojson -o out.gpkg",
        f"route --osm {osm} --from 60.1680,24.9420 --to 60.1685,24.9430 -o out.csv",
    ]
    assert {line.split()[0] for line in lines} == COMMANDS - MAY_NEED_TORCH
    done = run_without("torch", lines, tmp_path)
    assert done.returncode == 0, done.stderr
