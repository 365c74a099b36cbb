"""Each feature in Python. A function loads what a session would already hold, and returns the job."""

import pickle
from functools import partial
from pathlib import Path

import streetphys_core as sp

ROUTE, MAP = Path("route.kml"), Path("map.osm.pbf")


def _loaded(name):
    return pickle.loads(Path(f"{name}.pickle").read_bytes())


def route():
    return partial(sp.read_walk, ROUTE)


def exposure():
    return partial(sp.add_exposure, route()(), MAP)


def _street():
    walk, extract = _loaded("street")
    return sp.Street(walk, extract=extract)


def predict():
    return partial(sp.compare, _street(), sp.Scenario.single(greenery_points=10), sp.load_model())


def plan():
    return partial(sp.plan_budget, _street(), sp.load_model(), sp.Brief(100_000))


def design():
    return partial(sp.load_design, "design.dxf", _street(), crs="EPSG:3879")


def report():
    from streetphys_core.scenarios.interventions import paper_scenario

    street = _street()
    scenarios = {
        "Greener": sp.Scenario.single(greenery_points=10),
        "Quieter": sp.Scenario.single(spl_db=-5),
        "Paper": paper_scenario(street.walk),
    }
    return partial(sp.write_report, street, "out.html", scenarios=scenarios, model=sp.load_model())


def area(osm=MAP):
    screen, model = sp.screen_area, sp.load_model()
    return lambda: screen(osm, model=model).streets


def area_plan():
    return partial(sp.plan_area, sp.screen_area(MAP), MAP, 300_000)


def way():
    screened = sp.screen_area(MAP)
    return partial(sp.find_routes, screened.survey, *_loaded("ends"), model=screened.model)


def stream(file, kind):
    read = sp.read_stream
    return lambda: read(file, kind).per_second


def field_walk():
    named = {"ecg": "ecg.edf", "eeg": "eeg.edf", "sound": "meter.csv"}
    files = [sp.StreamFile(kind, Path(name)) for kind, name in named.items()]
    read, join = sp.read_walk, sp.synchronise
    return lambda: join(read("track.gpx"), files, timezone="Europe/Helsinki")


def analyse():
    return partial(sp.analyse_walks, _loaded("walks"))


def power():
    return partial(sp.study_power, _loaded("walks"), target="rmssd", effect=3)


def train():
    return partial(sp.train_model, _loaded("walks"), targets=["rmssd"])


def score():
    from streetphys_core.perception.batch import score_table
    from streetphys_core.perception.pipeline import load_analyser

    return partial(score_table, Path("photos"), analyser=load_analyser())


def words():
    return partial(sp.rate_words, "photos", {"shady": "bare"})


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
