"""Each outcome's figure on streets where it can be counted, and how a change is worded and judged."""

from dataclasses import replace

import numpy as np
import pytest

from streetphys_core.quantities import INPUTS
from streetphys_core.scenarios.compare import compare, comparison_table, outcome_table
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Measure
from streetphys_core.scenarios.options import options_table
from streetphys_core.scenarios.outcomes import STREET_OUTCOMES, Change, outcome
from streetphys_core.views.plans import tidy_options
from tests.streets import between, straight_street, with_gap

ROAD = straight_street(greenery=0.05, spl=71.0, traffic=0.9, birdsong=0.0)
ESTIMATED = ROAD.assign(spl_source="estimated", greenery_source="estimated")


def changed(model, walk=ESTIMATED, **levers):
    return compare(walk, Scenario.single(**levers), model)


def table(result):
    return outcome_table(result).set_index("outcome")


def with_card(model, **changes):
    return replace(model, card=model.card.model_copy(update=changes))


def test_the_streets_figures_are_those_counted_by_hand(model):
    """Two minutes each at 70, 60 and 50 dB. The first is bare, and walked at 2 m/s in place of 1."""
    walk = straight_street(360, spl=np.repeat([70.0, 60, 50], 120), greenery=between(0, 120, 0.04, 0.4, 360))
    walk["distance"] += np.minimum(walk["t"], 120)
    figures = table(changed(model, walk, spl_db=-6, greenery_points=10))
    counted = {
        "metres_above_55": (360, 240),
        "minutes_above_55": (4, 2),
        "metres_above_65": (240, 0),
        "minutes_above_65": (2, 0),
        "spl": (65.68, 59.68),
        "greenery": (0.28, 0.38),
        "bare_share": (0.5, 0),
    }
    for name, pair in counted.items():
        assert tuple(figures.loc[name, ["before", "after"]]) == pytest.approx(pair, abs=0.005), name
        assert figures.loc[name, "change_low"] == figures.loc[name, "change_high"]


def test_the_summary_gives_the_stretch_and_the_route_and_counts_no_gap(model):
    minutes = table(changed(model, with_gap(ROAD, 0, 60), start_s=120, end_s=240, spl_db=-10)).loc[
        "minutes_above_65"
    ]
    assert minutes[["before", "after", "route_before", "route_after"]].tolist() == [2, 0, 9, 7]
    assert minutes["stretch"] == "120–240 s"


def test_what_a_walk_cannot_tell_is_left_out(model):
    result = changed(model, ROAD.drop(columns=["lat", "lon", "distance"]), spl_db=-3)
    assert set(STREET_OUTCOMES) - set(table(result).index) == {"metres_above_55", "metres_above_65", "shade"}
    assert result.change("shade").words == "not known"


def test_the_sound_sliders_change_pleasantness_at_once_by_the_surveys_slopes(model):
    """-0.0114 for a decibel, and 0.089 for a step of natural sound, which is a quarter of the time."""
    rows = comparison_table(changed(model, start_s=100, end_s=200, spl_db=-10, birdsong_share=0.25))
    gain = rows["pleasantness_after"] - rows["pleasantness_before"]
    np.testing.assert_allclose(gain, between(100, 200, 0.114 + 0.089, 0), atol=0.002)
    assert (rows["pleasantness_after_low"] < rows["pleasantness_after"]).all()


def test_a_count_is_as_unsure_as_the_estimate_that_it_is_made_from(model):
    """The estimate's 90% interval is about 6 dB either way, so 66 dB may be under 65 and 80 dB is not."""
    near, far = (changed(model, ESTIMATED.assign(spl=db), spl_db=-25) for db in (66.0, 80.0))
    assert near.change("minutes_above_65").before_range == (0, 10)
    assert near.change("minutes_above_65").words == "probably less noise"
    assert far.change("minutes_above_65").before_range == (10, 10)
    assert far.change("minutes_above_65").words == "less noise"
    maybe = changed(model, ESTIMATED.assign(spl=69.0), spl_db=-3).change("minutes_above_65")
    assert (maybe.size, maybe.low, maybe.high, maybe.words) == (0, -10, 0, "perhaps less noise")
    assert maybe.verdict == 0


@pytest.mark.parametrize("length_m", [396, 394])
def test_no_count_is_rounded_to_more_than_its_stretch_or_away_from_all_of_it(model, length_m):
    result = changed(model, ESTIMATED.assign(spl=68.0), end_s=length_m, spl_db=-5)
    lower, upper = (result.change(f"metres_above_{db}", result.stretch_rows) for db in (55, 65))
    assert lower.before_text == upper.before_text == f"{length_m} m"
    assert (upper.before_range_text, upper.text) == (f"0 to {length_m} m", f"−{length_m} m")


def test_works_may_do_half_as_much_or_half_as_much_again_and_a_slider_is_exact(model):
    walk, wall = ROAD.assign(greenery=0.0), Measure("Wall", 100, greenery_points=10)
    built = changed(model, walk, start_s=100, measures=(wall,), spl_db=-3)
    slid = changed(model, walk, start_s=100, greenery_points=10, spl_db=-3)
    green = built.change("greenery", built.stretch_rows)
    assert (green.low, green.high, *green.before_range) == pytest.approx((0.05, 0.15, 0, 0))
    assert built.change("spl").range_text == slid.change("greenery").range_text == ""
    sure, unsure = slid.change("rmssd"), built.change("rmssd")
    assert unsure.size == pytest.approx(sure.size, abs=0.01)
    assert unsure.high > sure.high


@pytest.mark.parametrize("name", ["spl", "greenery", "pleasantness", "rmssd"])
def test_the_less_is_known_of_a_street_the_wider_its_range(model, name):
    def width(source):
        walk = straight_street().assign(**{f"{column}_source": source for column in INPUTS})
        return np.ptp(changed(model, walk).change(name).before_range)

    assert width("measured") < width("estimated") < width("assumed")


def test_pleasantness_allows_for_sources_that_were_only_estimated(model):
    walk = straight_street(spl=62.0, traffic=0.5, birdsong=0.5)
    guessed = walk.assign(traffic_source="estimated", birdsong_source="estimated")
    sure, unsure = (
        np.ptp(changed(model, one).change("pleasantness").before_range) for one in (walk, guessed)
    )
    # A mean error of 0.16 is 0.33 at 90%, which the survey's slopes turn into 0.15 and 0.12.
    assert unsure / 2 == pytest.approx(np.linalg.norm([sure / 2, 0.15, 0.12]), rel=0.15)


@pytest.mark.parametrize(
    "levers", [{"greenery_points": 40, "spl_db": -20}, {"spl_db": 10}, {"greenery_points": 5, "spl_db": 2}]
)
def test_a_change_in_eeg_is_unclear_however_large(model, levers):
    result = changed(model, **levers)
    for name in ("beta_alpha", "theta_beta"):
        assert (result.change(name).words, result.change(name).verdict) == ("unclear", 0)


def test_birdsong_pleases_and_does_nothing_clear_to_the_body(model):
    result = changed(model, birdsong_share=0.5)
    assert [result.change(name).words for name in ("pleasantness", "rmssd")] == ["more pleasant", "unclear"]


@pytest.mark.parametrize(
    ("levers", "words"),
    [
        ({"greenery_points": 15, "spl_db": -3}, "helps"),
        ({"spl_db": -1.6}, "helps"),
        ({"spl_db": -0.5}, "no clear effect"),
        ({"spl_db": 3}, "harms"),
        ({"greenery_points": 15, "spl_db": 3}, "mixed"),
    ],
)
def test_a_short_scheme_is_judged_on_its_own_stretch_and_by_the_street(model, levers, words):
    verdict = changed(model, start_s=200, end_s=300, **levers).verdict("rmssd")
    assert verdict.words == words
    assert verdict.route.words in ("too small to matter", "unclear")


def test_a_target_that_is_centred_on_zero_changes_in_its_own_unit(paper):
    centred = paper.card.targets["rmssd"].model_copy(update={"change": "difference", "typical": 0.0})
    model = replace(with_card(paper, targets={"mood": centred}), networks={"mood": paper.networks["rmssd"]})
    result = changed(model, ROAD, greenery_points=10)
    change = result.change("mood")
    assert change.before < 0
    assert change.size == pytest.approx(np.log(1.114), abs=0.003)
    assert "%" not in change.text + change.range_text
    assert np.isnan(table(result).loc["mood", "percent"])
    options = options_table(ROAD, {"Greener": result.scenario}, model, DEFAULT_CATALOGUE, "mood")
    assert tidy_options(options, change.outcome).iloc[0, 2].startswith("+0.1")


def test_each_figure_says_what_it_rests_on(model):
    def labels(model, walk):
        return table(changed(model, walk))["rests_on"][["spl", "pleasantness", "rmssd"]].tolist()

    studies = "simulated from published studies"
    assert labels(model, ESTIMATED) == ["estimated from the map", "people's ratings", studies]
    assert labels(model, straight_street(spl=60.0))[:2] == ["your recordings", "people's ratings"]
    assert labels(model, straight_street())[2] == f"{studies}, on assumed inputs"
    assert labels(with_card(model, teacher="lag fit"), ROAD)[2] == "simulated walks"
    assert labels(with_card(model, teacher="lag fit", simulated=False), ROAD)[2] == "your recordings"


@pytest.mark.parametrize(
    ("percents", "written"),
    [((16.6, 3.5, 30.4), ("+17%", "+4 to +30%")), ((-1.42, -2.8, -0.23), ("−1.4%", "−2.8 to −0.2%"))],
)
def test_digits_follow_the_error(model, percents, written):
    size, low, high = percents
    change = Change(outcome("rmssd", model.card), 100, 100 + size, low, high, low, high)
    assert (change.text, change.range_text) == written


def test_a_range_whose_ends_read_the_same_is_left_out():
    assert STREET_OUTCOMES["pleasantness"].range_text(0.001, 0.003, change=True) == ""
