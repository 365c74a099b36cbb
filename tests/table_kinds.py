"""A small clean table of every kind that users bring, and the call that reads it."""

import io
from dataclasses import asdict

import pandas as pd

from streetphys_core.readers.city_layers import read_pois, read_prices
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.photos import photo_positions
from streetphys_core.readers.scored_points import read_scored_points
from streetphys_core.readers.sensors.read import read_device
from streetphys_core.readers.share_table import read_shares
from streetphys_core.readers.votes import read_scores, read_votes
from streetphys_core.recordings.manifest import read_manifest
from streetphys_core.recordings.track import read_walk
from streetphys_core.scenarios.costs import catalogue_table, read_catalogue, read_scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE

_ROWS = range(12)
_TIMES = [f"2024-06-21 14:30:{second:02d}" for second in _ROWS]
_PLACES = {
    "lat": [round(60.16991 + 0.00001 * n, 5) for n in _ROWS],
    "lon": [round(24.93841 + 0.00001 * n, 5) for n in _ROWS],
}
_PHOTOS = [f"Töölö {n}.jpg" for n in _ROWS]


def _steps(first, step):
    return [round(first + step * (n * 5 % 12), 2) for n in _ROWS]


def _device(expect, part):
    def read(path):
        device = read_device(path, expect=expect)
        found = getattr(device, part)
        table = pd.DataFrame(map(asdict, found) if part == "events" else asdict(found))
        return table.assign(start=device.start)

    return read


def _plan(path):
    built = read_scenario(path, DEFAULT_CATALOGUE).interventions
    return pd.DataFrame([(*asdict(one.stretch).values(), one.place, one.measures[0].name) for one in built])


_MEASURES = [measure.name for measure in DEFAULT_CATALOGUE.measures]
_KINDS = {
    "walk": (
        {"time": _TIMES, **_PLACES, "greenery": _steps(0.11, 0.03), "spl": _steps(55.5, 1.1)}
        | {"rmssd": _steps(31.5, 0.7), "walker": "Zoë"},
        lambda path: read_walk(path, timezone="Europe/Helsinki"),
    ),
    "sound log": ({"time": _TIMES, "LAeq": _steps(55.5, 1.1)}, _device("sound", "levels")),
    "RR list": ({"RR (ms)": _steps(801.5, 7.1)}, _device("rr", "intervals")),
    "timed RR": ({"time": _TIMES, "RR": _steps(0.95, 0.01)}, _device("rr", "intervals")),
    "labels": (
        {"start": [1.5, 20.5, 41.0], "end": [9.5, 33.5, 50.5], "label": ["traffic", "café talk", "birds"]},
        _device("events", "events"),
    ),
    "scored points": (
        {**_PLACES, "safe": _steps(2.5, 0.6), "lively": _steps(7.5, -0.3), "file": _PHOTOS},
        read_scored_points,
    ),
    "scores": (
        {"image": _PHOTOS, "safe": _steps(2.5, 0.6), "city": "Zürich"},
        lambda path: read_scores(path).reset_index(),
    ),
    "votes": (
        {
            "left": _PHOTOS,
            "right": _PHOTOS[::-1],
            "winner": ["left", "right", "equal"] * 4,
            "category": "safe",
        },
        read_votes,
    ),
    "points of interest": ({**_PLACES, "category": ["Café", "Bäckerei", "School"] * 4}, read_pois),
    "sales": ({"sold": _TIMES, **_PLACES, "price": _steps(251000.5, 7300)}, read_prices),
    "district prices": (
        {"district": ["Töölö", "Kamppi", "Kallio"], "price": [7250.5, 8100, 6400]},
        read_prices,
    ),
    "counts of walkers": (
        {"street": ["Töölönkatu", "Bulevardi", "Esplanadi"], "walkers_per_day": [1250.5, 12400, 310]},
        lambda path: pd.DataFrame(read_walker_counts(path)),
    ),
    "catalogue": (
        {"measure": ["Allée", "Hedge", "Quiet asphalt"], "cost_per_m": [1250.5, 90, 310], "currency": "EUR"}
        | {"greenery_points": [12.5, 4, 0], "spl_db": [0, -1.5, -3], "birdsong_share": [0.15, 0.05, 0]},
        lambda path: catalogue_table(read_catalogue(path)),
    ),
    "plan": (
        {"measure": _MEASURES[:3], "from_m": [0, 120.5, 1100], "to_m": [100, 300.5, 1250]}
        | {"place": ["Töölönkatu", "Bulevardi", "Esplanadi"]},
        _plan,
    ),
    "manifest": (
        {"walker": ["Zoë", "José", "Ann"], "track": ["a.gpx", "b.gpx", "c.gpx"]}
        | {"ecg": ["a.edf", "b.edf", "c.edf"], "timezone": "Europe/Helsinki"},
        lambda path: pd.DataFrame(read_manifest(path)),
    ),
    "shares": (
        {
            "file": _PHOTOS,
            "tree": _steps(0.11, 0.02),
            "sky": _steps(0.35, -0.02),
            "road": 0.25,
            "building": 0.2,
        },
        lambda path: read_shares(path).rename(columns=str.lower),
    ),
    "layer": (
        {**_PLACES, "height": _steps(8.5, 0.7), "species": "Tilia × europaea"},
        lambda path: pd.DataFrame(read_layer(path).to_wkt()).rename(columns=str.lower),
    ),
    "photo positions": (
        {"file": _PHOTOS, **_PLACES, "heading": _steps(10.5, 25)},
        lambda path: photo_positions(path, _PHOTOS),
    ),
}
TABLES = {kind: pd.DataFrame(columns) for kind, (columns, _) in _KINDS.items()}
READERS = {kind: read for kind, (_, read) in _KINDS.items()}


def as_xlsx(table):
    file = io.BytesIO()
    table.to_excel(file, index=False, engine="xlsxwriter")
    return file.getvalue()
