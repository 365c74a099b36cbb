import json

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.geo import path_distance
from streetphys_core.readers.layers import read_layer
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.readers.swaps import swap_evidence
from streetphys_core.recordings.track import read_walk
from tests.table_kinds import READERS, TABLES

SWAP = {"lat": "lon", "lon": "lat"}


@pytest.mark.parametrize("kind", [kind for kind, table in TABLES.items() if "lat" in table])
def test_helsinki_swapped_lies_in_the_sea(tmp_path, kind):
    TABLES[kind].rename(columns=SWAP).to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match=r"open sea .* swapped"):
        READERS[kind](tmp_path / "t.csv")


def test_new_york_swapped_lies_in_antarctica(tmp_path):
    (tmp_path / "t.geojson").write_text(json.dumps({"type": "Point", "coordinates": [40.75, -73.99]}))
    with pytest.raises(InputError, match=r"Antarctica .* swapped"):
        read_layer(tmp_path / "t.geojson")


@pytest.mark.parametrize(
    ("lat", "lon"),
    [(55.573, 12.83), (51.515, 0.722), (26.18, 50.32), (37.03, -76.08), (60.146, 24.988), (54.18, 7.89)],
    ids=["Øresund Bridge", "Southend Pier", "King Fahd Causeway", "Chesapeake", "Suomenlinna", "Heligoland"],
)
def test_bridges_piers_and_quays_pass(lat, lon):
    assert swap_evidence(np.array([lat]), np.array([lon])) == ""


def zurich(tmp_path, *, swap, metres=None):
    """Swapped, it lies in Somalia. `metres` scales a stated distance."""
    turn = np.linspace(0, 1.5, 300)
    walk = pd.DataFrame(
        {"t": range(300), "lat": 47.37 + 0.002 * np.sin(turn), "lon": 8.54 + 0.003 * np.cos(turn)}
    )
    if metres:
        walk["distance"] = metres * path_distance(walk["lat"], walk["lon"])
    walk.rename(columns=SWAP if swap else {}).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_a_swap_onto_land_is_shown_by_the_time_zone(tmp_path):
    with pytest.raises(InputError, match="not in Europe/Zurich, so latitude and longitude look swapped"):
        read_walk(zurich(tmp_path, swap=True), timezone="Europe/Zurich")
    assert len(read_walk(zurich(tmp_path, swap=False), timezone="America/New_York")) == 300


def test_a_swap_onto_land_is_shown_by_stated_distances(tmp_path):
    with pytest.raises(InputError, match=r"distances .* swapped"):
        read_walk(zurich(tmp_path, swap=True, metres=1))
    for pedometer in np.arange(0.7, 1.5, 0.05):
        assert len(read_walk(zurich(tmp_path, swap=False, metres=pedometer))) == 300


def test_the_map_shows_a_swap():
    with pytest.raises(InputError, match="swapped"):
        read_extract(sample_extract_path(), bounds=(60.168, 24.94, 60.172, 24.95))


def test_no_rated_place_of_56_cities_is_refused(real_data):
    places = pd.read_csv(real_data / "place-pulse" / "scores_by_location.csv.gz").iloc[::20]
    lat, lon = (places.filter(regex=f"(?i)^{name}").to_numpy(float) for name in ("lat", "lon|^lng"))
    assert not any(map(swap_evidence, lat, lon))
