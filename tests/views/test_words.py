from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import plan_budget
from streetphys_core.scenarios.planning.result import Judged
from streetphys_core.views.budget import plan_tiles, plan_words, unknown_ground_words
from streetphys_core.views.plans import cost_words
from streetphys_core.views.words import doubt_words
from streetphys_core.walk import Stretch, source_column
from tests.streets import straight_street

TREES = Scenario((Intervention(Stretch(100, 300), measures=DEFAULT_CATALOGUE.measures[:1]),))


@pytest.fixture(scope="module")
def plan(model):
    return replace(
        plan_budget(
            straight_street(), model, Brief(30_000, step_m=200), Catalogue(TREES.interventions[0].measures)
        ),
        scenario=TREES,
    )


@pytest.mark.parametrize(("benefit", "small"), [(0.6, True), (5.0, False)])
def test_a_tiny_gain_is_not_shown_as_a_win(plan, benefit, small):
    plan = replace(plan, judged=Judged(benefit))
    tiles = plan_tiles(plan)
    assert ("too small to matter" in plan_words(plan), 'class="better"' not in tiles) == (small, small)


@pytest.mark.parametrize(("known_m", "start"), [(0, "All of"), (200, "50% of"), (300, "")])
def test_a_plan_says_how_much_of_it_lies_on_assumed_ground(plan, model, known_m, start):
    walk = straight_street()
    origin = np.where(walk["distance"] < known_m, "estimated", "assumed")
    walk = walk.assign(**{source_column(name): origin for name in model.inputs})
    walk.loc[250:280, list(model.inputs)] = np.nan if known_m < 300 else 0.1  # Nothing is known in a gap.
    assert unknown_ground_words(plan, walk, model.card).partition(" this")[0] == start


def test_a_measure_that_the_model_cannot_judge_says_so(model):
    deaf = model.card.model_copy(update={"inputs": {"spl": model.card.inputs["spl"]}})
    assert doubt_words(TREES, model.card) == []
    assert "cannot judge greenery" in doubt_words(TREES, deaf)[0]


def test_a_missing_price_is_named():
    costs = cost_table(straight_street(), Scenario.single(spl_db=5), DEFAULT_CATALOGUE)
    assert cost_words(costs).startswith("No price for Sound level")
