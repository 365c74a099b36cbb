"""Write a small workspace with one of everything, from made-up data, for later versions to open.

Run `python -m scripts.write_workspace_fixture` after raising a format. An earlier fixture is never rewritten.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.analysis.exclusions import ByHand, Exclusions
from streetphys_core.perception.training import rated_set, train_scorer
from streetphys_core.places.corrections import Override, load_layer, make_layer
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.response.options import make_options
from streetphys_core.scenarios.design import load_design
from streetphys_core.scenarios.interventions import Drawing, Intervention, Item, Outline, Scenario
from streetphys_core.scenarios.measures import Catalogue, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.walk import Stretch
from streetphys_core.workshop.room import HANDS, Pair
from streetphys_core.workspace import areas, routes
from streetphys_core.workspace.albums import add_album, add_scorer
from streetphys_core.workspace.cities import save_city
from streetphys_core.workspace.jobs import list_jobs
from streetphys_core.workspace.kinds import (
    Choices,
    SavedArea,
    SavedCatalogue,
    SavedCity,
    SavedDraft,
    SavedModel,
    TransitionEdits,
    remember,
)
from streetphys_core.workspace.maps import add_map
from streetphys_core.workspace.migrations import FORMAT
from streetphys_core.workspace.models import start_training
from streetphys_core.workspace.scenarios import DraftFile, change_report, save_scenario
from streetphys_core.workspace.store import Workspace
from streetphys_core.workspace.studies import add_walks, save_edits
from streetphys_core.workspace.workshops import add_photos, route_room
from tests.pictures import save_photo
from tests.places.town import area, at, street, walk_along, write_town

FIXTURE = Path(__file__).parents[1] / "tests" / "fixtures" / f"workspace-{FORMAT}"
HEDGE = Measure("Hedge", 120.0, "EUR", greenery_points=6, spl_db=-1)
TREE = Drawing(
    (Item("trees", 1, "each"),), greenery=(0, 8, 0), outlines=(Outline("trees", ((-70.7, -33.9),)),)
)


def finish_jobs(workspace):
    while any(job.state == "running" for job in list_jobs(workspace)):
        time.sleep(0.2)
    assert {job.state for job in list_jobs(workspace)} == {"done"}


def add_research(workspace):
    """Six walks on which strain equals the sound level, give or take 1."""
    rng = np.random.default_rng(1)
    walks = []
    for number in range(6):
        spl = np.repeat(rng.integers(50, 75, 10), 20).astype(float)
        values = {"t": range(200), "spl": spl, "strain": (spl + rng.normal(size=200)).round(1)}
        sources = {"spl_source": "simulated", "strain_source": "simulated"}
        walks.append(pd.DataFrame(values | sources | {"walker": f"W{number}"}))
    study = add_walks(workspace, "Pilot", walks[:2])
    cough = ByHand(walk="W1", reason="Coughing", target="strain", seconds=(10, 20))
    workspace.save(study.changed(exclusions=Exclusions(rules={"settle_s": 5}, by_hand=(cough,))))
    save_edits(workspace, study.id, study.walks[0], TransitionEdits(), {40: "Into the park"})
    save_edits(workspace, "sample", "3", TransitionEdits(), {90: "At the station"})
    for kind, name in (("training", "Strain"), ("comparison", "Gates")):
        start_training(
            workspace, kind, name, walks, targets=["strain"], inputs=["spl"], options=make_options()
        )
        finish_jobs(workspace)
    return workspace.all(SavedModel)[0]


def add_images(workspace, scratch):
    """A scorer that has learnt that greener is safer, and an album of a dull and a green photo."""
    photos = [save_photo(scratch / "photos" / f"{n:02}.png", (90, 10 * n, 90)) for n in range(24)]
    scores = pd.DataFrame({"safe": np.arange(24) / 3}, [photo.name for photo in photos])
    scorer = add_scorer(workspace, "Greens", train_scorer(rated_set(scratch / "photos", scores)).scorer)
    places = at((-50, 0), (50, 0)).assign(file=["dull.png", "green.png"])
    files = {"dull.png": photos[2].read_bytes(), "green.png": photos[21].read_bytes(), "torn.png": b"torn"}
    files["places.csv"] = places.to_csv(index=False).encode()
    album = add_album(workspace, "Two greens", files, scorer=scorer.id)
    finish_jobs(workspace)
    return album, photos


def add_design(workspace, scratch, album, photos):
    route = routes.add_route(workspace, "High Street", walk_along((-100, 0), (100, 0)), pace_m_s=1.25)
    spot = gpd.points_from_xy(*at((0, 0))[["lon", "lat"]].to_numpy().T, crs=4326)
    reading = make_layer("spot_db", gpd.GeoDataFrame({"LAeq": [78.0]}, geometry=spot), name="Meter")
    route = routes.add_layer(workspace, route, reading)
    (scratch / "counts.csv").write_text("street,vehicles_h\nHigh Street,900\n")
    route = routes.add_layer(workspace, route, load_layer(scratch / "counts.csv", kind="traffic"))
    route = route.changed(album=album.id, overrides=(Override(Stretch(0, 20), "greenery", 0.5),))
    route = workspace.save(route)
    first = Intervention(Stretch(20, 80), greenery_points=10, place="By the school", measures=(HEDGE,))
    saved = save_scenario(
        workspace, route, "Hedges", Scenario((first, Intervention(Stretch(100, 140), drawing=TREE)))
    )
    trees = gpd.points_from_xy(*at((60, -4), (70, -4))[["lon", "lat"]].to_numpy().T, crs=4326)
    gpd.GeoDataFrame({"type": ["tree", "tree"]}, geometry=trees).to_file(scratch / "trees.geojson")
    drawn = load_design(scratch / "trees.geojson", routes.saved_street(workspace, route)).scenario
    limes = Measure("Limes", 200.0, "EUR", action="trees", fit="no bridge", room_m=3, upkeep_per_m=5)
    slower = Intervention(Stretch(100, 200), speed_limit_km_h=20)
    steps = (replace(first, greenery_points=15, measures=(HEDGE, limes)), slower, *drawn.interventions)
    draft = SavedDraft(scenario=Scenario(steps, brief=Brief(50_000), years=30), opened=saved)
    DraftFile(workspace, route).keep(draft)
    change_report(workspace, route, target="rmssd")
    room = route_room(workspace, route)
    for photo in (photos[2], photos[21]):
        add_photos(room, photo)
    room.ask("safe")
    room.vote(HANDS, Pair("safe", 1, 2), {"left": 1, "right": 4})
    room.propose("guest", "Fewer cars", Scenario.single(spl_db=-5))
    return route


def add_city(workspace, album, saved_map):
    corners = at((-100, 0), (100, 0), (100, 50), (-100, 50))[["lon", "lat"]].to_numpy()
    parts = {
        "points": at((-50, 0), (50, 0)).assign(safe=[3.0, 7.0]),
        "streets": gpd.GeoDataFrame(
            {"name": ["High Street"]}, geometry=[shapely.LineString(corners[:2])], crs=4326
        ),
        "pois": at((0, 10)).assign(category="food"),
        "districts": gpd.GeoDataFrame({"name": ["Centre"]}, geometry=[shapely.Polygon(corners)], crs=4326),
        "prices": pd.DataFrame({"district": ["Centre"], "price": [4200.0]}),
    }
    city = SavedCity(name="Town", label="Simulated scores", album=album.id, map=saved_map.id)
    save_city(workspace, city.changed(categories={"9": "Shops"}), parts)


def add_area(workspace, scratch, saved_map):
    corners = at((-100, -50), (100, -50), (100, 50), (-100, 50))[["lon", "lat"]].to_numpy()
    saved = areas.save_area(workspace, SavedArea(name="Centre", map=saved_map.id), shapely.Polygon(corners))
    (counts := scratch / "both.csv").write_text("street,vehicles_h,walkers\nHigh Street,900,4000\n")
    saved = areas.add_layer(workspace, saved, load_layer(counts, kind="traffic"))
    areas.add_walkers(workspace, saved, counts.name, read_walker_counts(counts))


def fill(workspace, scratch):
    town = write_town(
        scratch / "town.osm.pbf", street(name="High Street"), area(-80, 10, 80, 30, building="yes")
    )
    saved_map = add_map(workspace, town, "Town map")
    album, photos = add_images(workspace, scratch)
    route = add_design(workspace, scratch, album, photos)
    add_city(workspace, album, saved_map)
    add_area(workspace, scratch, saved_map)
    model = add_research(workspace)
    workspace.save(workspace.load(SavedCatalogue).changed(catalogue=Catalogue((HEDGE,))))
    workspace.save(Choices().choosing(route.id, "return", True))
    remember(workspace, route=route.id, model=model.id, risk=RiskRule(15, 60))
    for job in list_jobs(workspace):
        if job.kind != "comparison":
            workspace.delete(job)


if __name__ == "__main__":
    if FIXTURE.exists():
        raise SystemExit(f"{FIXTURE.name} exists, and later versions must open it as it is.")
    with tempfile.TemporaryDirectory() as folder:
        fill(workspace := Workspace(Path(folder, "workspace")), Path(folder))
        shutil.copytree(
            workspace.root, FIXTURE, ignore=shutil.ignore_patterns(".lock", "running", "*progress*")
        )
