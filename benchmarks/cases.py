"""What is timed: each feature's input, and how each interface does it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from benchmarks import in_python as py
from benchmarks import on_page as ui
from benchmarks.inputs import ENDS, GRID, MINUTES, PHOTOS, POINTS, TREES, WALKS


@dataclass(frozen=True)
class Case:
    feature: str
    usual: tuple[int, str] | None
    """How much of what the usual input holds. None for a case that has only one size."""
    needs: str
    """The properties of `Inputs` that write its files."""
    page: Callable | None
    command: str | None
    python: Callable | None


def _signal(feature, file, kind):
    page, python = (lambda app: ui.recordings(app, file)), partial(py.stream, file, kind)
    return Case(feature, LENGTH, "day", page, f"{feature} {file} -o out.csv", python)


LENGTH, STUDY, ALBUM = (MINUTES, "min"), (WALKS, "walks"), (PHOTOS, "photos")
MAPS, MAP = (1, "× the sample's map"), "--osm map.osm.pbf"
STREET = f"route.kml {MAP}"
START, END = (f"{lat},{lon}" for lat, lon in ENDS)

CASES = [
    Case("help", None, "", None, "--help", None),
    Case("route", LENGTH, "route", ui.route, "walk --track route.kml -o out.csv", py.route),
    Case("exposure", LENGTH, "route map", ui.exposure, f"walk --track {STREET} -o out.csv", py.exposure),
    Case("predict", LENGTH, "walk", ui.predict, f"predict {STREET} --greenery 10 -o out.csv", py.predict),
    Case("plan", LENGTH, "walk", ui.plan, f"plan {STREET} --budget 100000 -o out.csv", py.plan),
    Case(
        "design",
        (TREES, "trees"),
        "walk drawing",
        ui.design,
        f"design {STREET} design.dxf --crs {GRID} -o out.csv",
        py.design,
    ),
    Case("report", LENGTH, "walk", ui.report, f"report {STREET} -o out.html", py.report),
    Case("area", MAPS, "map", ui.area, f"area {MAP} -o out.gpkg", py.area),
    Case("area-plan", MAPS, "map", ui.area_plan, f"plan {MAP} --budget 300000 -o out.gpkg", py.area_plan),
    Case("way", MAPS, "map", ui.way, f"route {MAP} --from {START} --to {END} -o out.csv", py.way),
    _signal("hrv", "ecg.edf", "ecg"),
    _signal("eeg", "eeg.edf", "eeg"),
    _signal("sound", "meter.csv", "sound"),
    Case(
        "field-walk",
        LENGTH,
        "day",
        lambda app: ui.recordings(app, "ecg.edf", "eeg.edf", "meter.csv"),
        "walk --track track.gpx --ecg ecg.edf --eeg eeg.edf --sound meter.csv "
        "--timezone Europe/Helsinki -o out.csv",
        py.field_walk,
    ),
    Case("analyse", STUDY, "study", ui.analyse, "analyse walks -o tables", py.analyse),
    Case("power", STUDY, "study", ui.power, "power walks --target rmssd --effect 3 -o out.csv", py.power),
    Case("train", STUDY, "study", ui.train, "train walks --target rmssd -o model", py.train),
    Case("score", ALBUM, "photos", ui.score, "score photos -o scores.csv", py.score),
    Case("words", ALBUM, "photos", None, "rate photos --criterion shady --opposite bare -o shady", py.words),
    Case(
        "city",
        (POINTS, "points"),
        "city",
        ui.city,
        "city points.csv --streets streets.gpkg --pois pois.csv --districts districts.gpkg "
        "--prices prices.csv --tables tables -o out.gpkg",
        py.city,
    ),
]
