import pytest

from streetphys_core.errors import InputError
from streetphys_core.scenarios.compare import (
    compare,
    comparison_table,
    outcome_table,
    summarise,
    summary_table,
)
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.walk import Stretch
from tests.streets import straight_street, with_gap

WALK = straight_street(spl=70.0)
QUIETER = Scenario.single(start_s=300, end_s=400, spl_db=-10)


def test_quieter_stretch_changes_nothing_before_it(model):
    result = compare(WALK, QUIETER, model)
    assert result.after.loc[:299].equals(result.before.loc[:299])
    assert result.after["rmssd"][399] > 1.02 * result.before["rmssd"][399]


def test_calm_carries_over_past_the_stretch_and_counts_for_the_route(model):
    stretch, carry_over, route = summarise(compare(WALK, QUIETER, model))
    assert (stretch.seconds, carry_over.seconds, route.seconds) == (100, 120, 600)
    on, past, overall = (
        part.changes[model.targets.index("rmssd")].percent for part in (stretch, carry_over, route)
    )
    assert past > 1
    assert overall == pytest.approx((100 * on + 120 * past) / 600, rel=0.1)


def test_a_reused_prediction_gives_each_scenario_its_own_figures(model):
    walk = WALK.assign(spl_source=["measured"] * 350 + ["estimated"] * 250)
    today = compare(walk, QUIETER, model).today
    for scenario in (QUIETER, Scenario.single(end_s=200, spl_db=3)):
        reused, fresh = compare(walk, scenario, model, today=today), compare(walk, scenario, model)
        assert outcome_table(reused).equals(outcome_table(fresh))


def test_carry_over_stops_where_the_next_stretch_starts(model):
    two = Scenario((Intervention(Stretch(0, 100), 10), Intervention(Stretch(130, 600), 10)))
    assert [(p.kind, p.seconds) for p in summarise(compare(WALK, two, model))][:2] == [
        ("stretch", 100),
        ("carry-over", 30),
    ]


def test_exports_keep_gaps_and_carry_the_label(model):
    result = compare(with_gap(WALK, 100, 130), QUIETER, model)
    table = comparison_table(result)
    assert table.loc[100:129, ["rmssd_before", "rmssd_after"]].isna().all().all()
    assert table.loc[350, ["spl", "spl_after"]].tolist() == [70, 60]
    assert (
        set(table["model_label"])
        == set(summary_table(result)["model_label"])
        == {"Trained on simulated walks"}
    )


def test_a_stretch_past_the_end_is_refused(model):
    with pytest.raises(InputError, match="after the walk's end at 599"):
        compare(WALK, Scenario.single(start_s=700, spl_db=-5), model)


def test_a_short_street_shows_its_full_effect_but_a_short_stretch_at_the_start_does_not(paper):
    street = straight_street(150)
    whole, brief, later = (
        compare(street, Scenario.single(start_s=start, end_s=end, greenery_points=10), paper).change("rmssd")
        for start, end in ((0, 150), (0, 30), (1, 31))
    )
    assert whole.percent == pytest.approx(11.4, abs=1)
    assert brief.percent == pytest.approx(later.percent, rel=0.02)
