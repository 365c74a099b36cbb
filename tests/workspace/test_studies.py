import pandas as pd
import pytest

from streetphys_core.analysis.exclusions import Exclusions, exclude
from streetphys_core.errors import InputError, WorkspaceError
from streetphys_core.workspace.archive import export_workspace, import_workspace
from streetphys_core.workspace.kinds import SavedStudy, TransitionEdits
from streetphys_core.workspace.store import SAMPLE_ID, Workspace
from streetphys_core.workspace.studies import add_walks, remove_walks, repeated_walks, save_edits, study_walks
from tests.streets import straight_street


def test_edits_stay_with_their_walk_and_go_with_the_study(workspace):
    study = add_walks(workspace, "Mine", [pd.DataFrame({"t": range(90)})])
    save_edits(workspace, study.id, study.walks[0], TransitionEdits(), {40: " Park  gate "})
    study = add_walks(workspace, "Mine", [pd.DataFrame({"t": range(80)})])
    assert [workspace.load(TransitionEdits, study.id, walk).marks for walk in study.walks] == [
        {40: "Park gate"},
        None,
    ]
    workspace.delete(study)
    with pytest.raises(WorkspaceError, match="deleted in another tab"):
        save_edits(workspace, study.id, study.walks[1], TransitionEdits(), {})
    assert not list((workspace.root / "studies").iterdir())


def test_a_stale_tab_cannot_overwrite_the_samples_edits(workspace):
    save_edits(workspace, SAMPLE_ID, "0", TransitionEdits(), {})
    with pytest.raises(WorkspaceError, match="another tab"):
        save_edits(workspace, SAMPLE_ID, "0", TransitionEdits(), None)
    assert workspace.load(TransitionEdits, SAMPLE_ID, "0").marks == {}
    assert workspace.listing(SavedStudy) == ([], [])


def outing(spl, day=4, walker="P01", route="park"):
    time = pd.date_range(f"2026-05-0{day}", periods=100, freq="s", tz="UTC")
    return straight_street(100, spl=spl, time=time, walker=walker, route=route)


def test_a_corrected_walk_replaces_its_own_outing_and_keeps_its_edits(workspace):
    first = add_walks(workspace, "Mine", [outing(60.0), outing(61.0, 5), outing(62.0, 5, "P02")])
    save_edits(workspace, first.id, first.walks[1], TransitionEdits(), {40: "Gate"})
    study = add_walks(workspace, "Mine", [outing(70.0, 5)], replace=True)
    assert [walk["spl"][0] for walk in study_walks(workspace, study)] == [60, 70, 62]
    assert workspace.load(TransitionEdits, study.id, study.walks[1]).marks == {40: "Gate"}
    assert len(list(workspace.root.glob("studies/*/*.parquet"))) == 3


def test_only_the_same_walker_and_route_with_other_values_is_a_repeat(workspace):
    add_walks(workspace, "Mine", [outing(60.0)])
    others = [outing(60.0), outing(61.0, walker="P02"), outing(61.0, 5, route="park, back")]
    assert [repeated_walks(workspace, "Mine", [walk]) for walk in others] == [[], [], []]
    for walk in (outing(61.0), outing(61.0, 5), outing(61.0, walker="p01", route="prak")):
        assert len(repeated_walks(workspace, "Mine", [walk])) == 1


def test_a_copy_of_a_file_is_not_another_walk(workspace):
    walks = [straight_street(100, spl=60.0, file_name=name) for name in ("a.csv", "a (1).csv")]
    assert len(add_walks(workspace, "Mine", walks).walks) == 1


@pytest.mark.parametrize("order", [1, -1])
def test_simulated_and_recorded_walks_never_share_a_study(workspace, order):
    first, second = [outing(60.0), outing(61.0, walker="P02").assign(spl_source="simulated")][::order]
    add_walks(workspace, "Mine", [first])
    with pytest.raises(InputError, match="both simulated and recorded"):
        add_walks(workspace, "Mine", [second])


def test_an_exclusion_follows_its_walk_through_a_removal_and_an_export(workspace, tmp_path):
    study = add_walks(workspace, "Mine", [outing(60.0, walker=name) for name in "ABC"])
    by_hand = [{"walk": 1, "reason": "Ill"}, {"walk": 3, "reason": "Loose strap", "target": "spl"}]
    study = workspace.save(study.changed(exclusions=Exclusions(rules={"flat_s": None}, by_hand=by_hand)))
    remove_walks(workspace, study, study.walks[:1])
    export_workspace(workspace, tmp_path / "all.streetphys")
    import_workspace(other := Workspace(tmp_path / "other"), tmp_path / "all.streetphys")
    (study,) = other.all(SavedStudy)
    screened = exclude(study_walks(other, study), ["spl"], study.exclusions)
    assert screened.by_walk[["walker", "reason"]].to_numpy().tolist() == [["C", "Loose strap"]]
    assert study.exclusions.rules == {"flat_s": None}
