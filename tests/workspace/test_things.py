import io
import json
import shutil
import zipfile
from dataclasses import replace

import pytest

from streetphys_core.errors import InputError
from streetphys_core.response.predict import predict
from streetphys_core.scenarios.costs import read_scenario, scenario_json
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE
from streetphys_core.walk import Stretch
from streetphys_core.workspace import albums, models, routes
from streetphys_core.workspace.archive import export_workspace, import_workspace
from streetphys_core.workspace.kinds import (
    Album,
    Choices,
    Job,
    SavedCity,
    SavedDraft,
    SavedMap,
    SavedModel,
    SavedRoute,
    SavedScenario,
    SavedScorer,
    SavedStudy,
)
from streetphys_core.workspace.scenarios import bring_scenario
from streetphys_core.workspace.store import KINDS
from streetphys_core.workspace.things import (
    before_deleting,
    delete_thing,
    deleted_things,
    erase,
    listed_kinds,
    rename_thing,
    restore,
    saved_things,
)
from tests.streets import between, straight_street
from tests.workspace.stored import check_everything, files, only


def one(workspace, kind):
    """The only thing of a kind, and then its owner's id if it has one."""
    ((thing, owner),) = saved_things(workspace, kind)
    return (thing, owner.id) if owner else (thing,)


def delete_all(workspace):
    for kind in reversed(listed_kinds()):
        delete_thing(workspace, *one(workspace, kind))


def deleted(workspace, kind):
    return next(one for one in deleted_things(workspace) if one.kind is kind)


def test_every_kind_is_renamed_deleted_and_restored(filled):
    nouns = {"map", "route", "scenario", "model", "scorer", "album", "city", "study", "comparison"}
    assert {KINDS[kind].noun for kind in listed_kinds()} >= nouns
    for kind in listed_kinds():
        thing, *ids = one(filled, kind)
        filled.rename(thing, "A+B/C", *ids)
        assert one(filled, kind)[0].name == "A+B/C"
    before = files(filled)
    delete_all(filled)
    assert not any(saved_things(filled, kind) for kind in listed_kinds())
    while things := deleted_things(filled):
        restore(filled, things[-1])
    assert files(filled) == before


@pytest.mark.parametrize("kind", [Job, SavedStudy])
def test_a_run_that_knows_its_study_only_by_name_stays_with_it_through_a_rename(filled, kind):
    (study,) = one(filled, SavedStudy)
    filled.save(one(filled, Job)[0].changed(name=f"{study.name}, response", study=None))
    rename_thing(filled, *one(filled, kind), "Other")
    assert list(models.runs_by_study(filled, "comparison", sample="Sample")) == [study.id]


def test_a_scenario_comes_back_with_all_that_it_needs(filled):
    delete_all(filled)
    said = restore(filled, deleted(filled, SavedScenario))
    assert all(f"“{name}”" in said for name in ("Hedges", "High Street", "Town map", "Two greens"))
    for thing in deleted_things(filled):
        restore(filled, thing)
    check_everything(filled)


def test_a_route_whose_map_was_erased_comes_back_without_one(filled):
    delete_all(filled)
    erase(filled, deleted(filled, SavedMap))
    assert "The map that High Street used was erased" in restore(filled, deleted(filled, SavedRoute))
    assert routes.saved_street(filled, only(filled.listing(SavedRoute))).extract is None


def test_erasing_a_route_leaves_nothing_of_it(filled):
    (route,) = one(filled, SavedRoute)
    delete_thing(filled, *one(filled, SavedScenario))
    delete_thing(filled, route)
    erase(filled, stale := deleted(filled, SavedRoute))
    assert not [name for name in files(filled) if route.id in name]
    with pytest.raises(InputError, match="Another tab"):
        restore(filled, stale)


def test_a_damaged_deleted_thing_can_still_be_erased(filled):
    delete_thing(filled, *one(filled, SavedCity))
    (deleted(filled, SavedCity).path / "city.json").write_text("{")
    erase(filled, deleted(filled, SavedCity))
    assert deleted_things(filled) == []


def test_the_apps_own_drafts_and_jobs_are_not_kept(filled):
    (route,) = one(filled, SavedRoute)
    filled.delete(only(filled.listing(SavedDraft, route.id)), route.id)
    job = filled.save(Job(name="Mine", kind="training", arguments={}, state="done"))
    assert len(saved_things(filled, Job)) == 1
    filled.delete(job)
    assert deleted_things(filled) == []


def test_an_export_leaves_deleted_things_out_and_restoring_overwrites_no_import(filled, tmp_path):
    export_workspace(filled, backup := tmp_path / "backup.streetphys")
    delete_thing(filled, *one(filled, SavedRoute))
    export_workspace(filled, later := tmp_path / "later.streetphys")
    with zipfile.ZipFile(later) as archive:
        assert not [name for name in archive.namelist() if "route" in name]
    import_workspace(filled, backup)
    assert "as High Street (2)" in restore(filled, deleted(filled, SavedRoute))
    assert [len(filled.all(SavedScenario, route.id)) for route in filled.all(SavedRoute)] == [1, 1]


def test_deleting_the_model_in_use_says_what_the_maps_will_use(filled):
    (model,) = one(filled, SavedModel)
    other = models.import_model(filled, {"model.zip": models.model_files(filled, model)})
    assert "maps" not in before_deleting(filled, other) + delete_thing(filled, other)
    assert "the maps will use the shipped model" in before_deleting(filled, model)
    assert "The maps now use the shipped model" in delete_thing(filled, model)
    assert models.model_in_use(filled) is None
    assert "The maps use it again" in restore(filled, deleted(filled, SavedModel))
    assert models.model_in_use(filled) == model


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(named):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in named.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_a_downloaded_model_is_accepted_zipped_unzipped_or_zipped_again_by_a_mac(filled, workspace):
    content = models.model_files(filled, filled.rename(*one(filled, SavedModel), "Final"))
    parts = unzipped(content)
    again = {f"model/{name}": data for name, data in parts.items()} | {"__MACOSX/model/._card.json": b"x"}
    walk = straight_street(100, greenery=between(20, 60, 0.4, 0.1, 100), spl=between(40, 80, 72, 55, 100))
    expected = predict(walk, models.load_saved(filled, *one(filled, SavedModel))).mean
    for given in ({"model (1).ZIP": content}, parts, {"model.zip": zipped(again)}):
        added = models.import_model(workspace, given)
        assert added.name.startswith("Final")
        assert predict(walk, models.load_saved(workspace, added)).mean.equals(expected)


def test_a_downloaded_scorer_is_accepted_and_other_files_are_not(filled, workspace):
    content = albums.scorer_files(filled, *one(filled, SavedScorer))
    parts = unzipped(content)
    foreign = json.dumps(json.loads(parts["card.json"]) | {"backbone": "someone/else"}).encode()
    for given, cause in (
        ({"model.zip": models.model_files(filled, *one(filled, SavedModel))}, "^card.json is not the card"),
        ({"cut.zip": content[:100]}, "not a readable zip"),
        ({"a.zip": content, "b.zip": content}, "Give one scorer"),
        (parts | {"card.json": foreign}, "backbone of its own"),
    ):
        with pytest.raises(InputError, match=cause):
            albums.import_scorer(workspace, given)
    added = albums.import_scorer(workspace, {"Ours.zip": content})
    assert (workspace.all(SavedScorer), added.name) == ([added], "Ours")
    assert unzipped(albums.scorer_files(workspace, added)) == parts


def test_a_downloaded_scenario_is_accepted_in_either_direction_but_not_on_a_shorter_route(filled, tmp_path):
    saved, _ = one(filled, SavedScenario)
    (route,) = one(filled, SavedRoute)
    (file := tmp_path / "Mine.json").write_bytes(scenario_json(saved.scenario))
    delete_thing(filled, saved, route.id)
    back = replace(routes.saved_street(filled, route), reverse=True)
    brought = bring_scenario(filled, route, back, file.name, read_scenario(file, DEFAULT_CATALOGUE))
    assert (brought.name, brought.scenario) == ("Mine", saved.scenario)
    far = Scenario((replace(saved.scenario.interventions[0], stretch=Stretch(300, 400)),))
    with pytest.raises(InputError, match="is only 200 m long"):
        bring_scenario(filled, route, back, "far.json", far)


def test_an_imported_album_is_pointed_at_its_folder_again(filled, workspace, tmp_path):
    (album,) = one(filled, Album)
    photos = shutil.move(filled.folder(album) / "files", tmp_path / "photos")
    filled.save(album.changed(source=str(photos)))
    export_workspace(filled, file := tmp_path / "all.streetphys")
    assert "“Two greens” came without its images" in import_workspace(workspace, file).notes[0]
    (album,) = one(workspace, Album)
    assert not albums.has_own_images(workspace, album)
    (tmp_path / "other").mkdir()
    shutil.copy(photos / "green.png", tmp_path / "other" / "cat.png")
    with pytest.raises(InputError, match=r"none of the images of Two greens, such as dull\.png"):
        albums.point_album(workspace, album, tmp_path / "other")
    assert "2 of the 2" in albums.point_album(workspace, album, photos)
    row = albums.album_scores(workspace, album).iloc[1]
    assert albums.album_image(workspace, *one(workspace, Album), row).getpixel((0, 0)) == (90, 210, 90)


def test_an_import_names_all_that_it_renames(filled, tmp_path):
    export_workspace(filled, file := tmp_path / "all.streetphys")
    (filled.folder(*one(filled, Album)) / "files" / "dull.png").write_bytes(b"mine")
    said = " ".join(import_workspace(filled, file).notes)
    for words in ("“High Street (2)”, with its workshop", "“Two greens (2)”", "“Town (2)”"):
        assert f"was added as {words}" in said
    assert "is already here as “High Street (2)”" in " ".join(import_workspace(filled, file).notes)


def test_a_routes_choices_wait_while_it_is_deleted_and_go_when_it_is_erased(filled):
    (route,) = filled.all(SavedRoute)
    delete_thing(filled, route)
    assert route.id in filled.load(Choices).made
    erase(filled, *deleted_things(filled))
    assert route.id not in filled.load(Choices).made
