import geopandas as gpd
import pytest
import shapely

from streetphys_core.errors import InputError
from streetphys_core.workspace import areas
from streetphys_core.workspace.archive import export_workspace, import_workspace
from streetphys_core.workspace.kinds import SavedArea, SavedMap, SavedRoute
from streetphys_core.workspace.routes import saved_street
from tests.places.town import features
from tests.workspace.stored import files, only


def shape(geometry):
    return features([geometry]).geometry[0]


def test_a_screening_is_kept_until_something_that_it_depends_on_changes(filled, monkeypatch):
    saved, made = only(filled.listing(SavedArea)), []

    def times_screened(saved):
        assert areas.kept_screening(filled, saved, lambda: made.append(1) or {"map": b"x"}) == {"map": b"x"}
        return len(made)

    assert times_screened(saved) == 1
    saved = filled.rename(saved, "Other")
    saved = areas.remove_table(filled, saved, saved.walkers)
    assert times_screened(saved) == 1
    saved = areas.save_area(filled, saved, shape(shapely.box(0, -9, 50, 9)))
    assert times_screened(saved) == 2
    saved = areas.remove_table(filled, saved, saved.layers[0])
    assert times_screened(saved) == 3
    monkeypatch.setattr(areas, "_program", lambda: "a later version")
    assert times_screened(saved) == 4
    (kept,) = (filled.folder(saved) / "screened").iterdir()
    kept.write_bytes(kept.read_bytes()[:30])
    assert [times_screened(saved), times_screened(saved)] == [5, 5]


def test_an_export_takes_what_was_chosen_and_no_screening(filled, workspace, tmp_path):
    before = files(filled)
    areas.kept_screening(filled, only(filled.listing(SavedArea)), lambda: {"map": b"x"})
    export_workspace(filled, path := tmp_path / "all.streetphys")
    import_workspace(workspace, path)
    assert files(workspace) == before
    counts = areas.walker_counts(workspace, only(workspace.listing(SavedArea)))
    assert isinstance(counts, gpd.GeoDataFrame)
    assert counts[["street", "walkers"]].to_numpy().tolist() == [["High Street", 4000]]


def test_a_boundary_off_the_map_is_not_saved(filled):
    saved = SavedArea(name="Far", map=only(filled.listing(SavedMap)).id)
    with pytest.raises(InputError, match="boundary lies off the map"):
        areas.save_area(filled, saved, shape(shapely.box(2000, 0, 2100, 100)))
    assert len(filled.all(SavedArea)) == 1


def test_a_line_becomes_one_route_with_the_areas_counts(filled):
    saved, line = only(filled.listing(SavedArea)), shape(shapely.LineString([(0, 0), (60, 0)]))
    route = areas.save_as_route(filled, saved, "Short", line)
    assert areas.save_as_route(filled, saved, "Short", line) == route
    assert len(filled.all(SavedRoute)) == 2
    assert [layer.kind for layer in saved_street(filled, route).layers] == ["traffic"]
