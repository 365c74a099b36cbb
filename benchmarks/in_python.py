"""Each feature in Python. A function loads what a session would already hold, and returns the job."""

import pickle
from pathlib import Path

ROUTE, MAP = Path("route.kml"), Path("map.osm.pbf")


def _loaded(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def route():
    from streetphys_core.recordings.track import read_walk

    return lambda: read_walk(ROUTE)


def exposure():
    from streetphys_core.recordings.build import with_exposure_from

    walk = route()()
    return lambda: with_exposure_from(walk, MAP)


def _street():
    from streetphys_core.response.model import load_model

    walk, extract = _loaded("street")
    return walk, load_model(), extract


def predict():
    from streetphys_core.scenarios.compare import compare
    from streetphys_core.scenarios.interventions import Scenario

    walk, model, _ = _street()
    return lambda: compare(walk, Scenario.single(greenery_points=10), model)


def plan():
    from streetphys_core.scenarios.planning.brief import Brief
    from streetphys_core.scenarios.planning.plan import plan_budget

    walk, model, _ = _street()
    return lambda: plan_budget(walk, model, Brief(100_000))


def design():
    from streetphys_core.scenarios.design import load_design

    walk, _, extract = _street()
    return lambda: load_design(Path("design.dxf"), walk, extract, crs="EPSG:3879")


def report():
    from streetphys_core.scenarios.interventions import Scenario, paper_scenario
    from streetphys_core.views.report.document import report_html
    from streetphys_core.views.report.dossier import Dossier

    walk, model, extract = _street()
    scenarios = [
        ("Greener", Scenario.single(greenery_points=10)),
        ("Quieter", Scenario.single(spl_db=-5)),
        ("Paper", paper_scenario(walk)),
    ]
    return lambda: report_html(Dossier(walk, model, name="Route", extract=extract, scenarios=scenarios))


def stream(file, kind):
    from streetphys_core.recordings.process import read_stream

    return lambda: read_stream(Path(file), kind).per_second


def field_walk():
    from streetphys_core.recordings.field_walk import StreamFile, synchronise
    from streetphys_core.recordings.track import read_walk

    named = {"ecg": "ecg.edf", "eeg": "eeg.edf", "sound": "meter.csv"}
    files = [StreamFile(kind, Path(name)) for kind, name in named.items()]
    return lambda: synchronise(read_walk(Path("track.gpx")), files, timezone="Europe/Helsinki")


def analyse():
    from streetphys_core.analysis.report import analyse_walks

    walks = _loaded("walks")
    return lambda: analyse_walks(walks)


def train():
    from streetphys_core.response.train import train_model

    walks = _loaded("walks")
    return lambda: train_model(walks, targets=["rmssd"])


def score():
    from streetphys_core.perception.batch import score_table
    from streetphys_core.perception.pipeline import load_analyser

    analyser = load_analyser()
    return lambda: score_table(Path("photos"), analyser=analyser)


def city():
    from streetphys_core.city.build import analyse_city
    from streetphys_core.city.data import City
    from streetphys_core.readers import city_layers
    from streetphys_core.readers.scored_points import read_scored_points

    place = City(
        read_scored_points(Path("points.csv")),
        city_layers.read_streets(Path("streets.gpkg")),
        city_layers.read_pois(Path("pois.csv")),
        city_layers.read_districts(Path("districts.gpkg")),
        city_layers.read_prices(Path("prices.csv")),
    )
    return lambda: analyse_city(place)
