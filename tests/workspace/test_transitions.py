import pandas as pd
import pytest

from streetphys_core.errors import WorkspaceError
from streetphys_core.workspace.studies import add_walks, delete_study, list_studies
from streetphys_core.workspace.transitions import SAMPLE_STUDY, TransitionEdits, load_edits, save_edits


def test_edits_stay_with_their_walk_and_go_with_the_study(workspace):
    study = add_walks(workspace, "Mine", [pd.DataFrame({"t": range(90)})])
    save_edits(workspace, study.id, study.walks[0], TransitionEdits(), {40: " Park  gate "})
    study = add_walks(workspace, "Mine", [pd.DataFrame({"t": range(80)})])
    assert [load_edits(workspace, study.id, walk).marks for walk in study.walks] == [{40: "Park gate"}, None]
    delete_study(workspace, study)
    with pytest.raises(WorkspaceError, match="deleted in another tab"):
        save_edits(workspace, study.id, study.walks[1], TransitionEdits(), {})
    assert not list((workspace.root / "studies").iterdir())


def test_a_stale_tab_cannot_overwrite_the_samples_edits(workspace):
    save_edits(workspace, SAMPLE_STUDY, "0", TransitionEdits(), {})
    with pytest.raises(WorkspaceError, match="another tab"):
        save_edits(workspace, SAMPLE_STUDY, "0", TransitionEdits(), None)
    assert load_edits(workspace, SAMPLE_STUDY, "0").marks == {}
    assert list_studies(workspace) == ([], [])
