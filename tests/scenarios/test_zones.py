import pytest

from streetphys_core.response.predict import predict
from streetphys_core.sample.routes import sample_walk
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import margin_of, risk_zones, rows_at_risk
from streetphys_core.walk import Stretch
from tests.streets import between, straight_street, with_gap


def zones_of(walk, model, target="rmssd", **options):
    return risk_zones(walk, predict(walk, model), model, target, rule=RiskRule(**options))


def test_a_pleasant_route_has_no_zone(model):
    assert zones_of(straight_street(greenery=between(200, 400, 0.3, 0.5), spl=52.0), model) == []


def test_a_loud_stretch_is_blamed_for_the_later_zone_that_it_causes(model):
    (zone,) = zones_of(straight_street(spl=between(200, 400, 76, 60)), model)
    assert zone.causes[0].column == "spl"
    assert zone.causes[0].value > 74
    assert 215 < zone.stretch.start < 280
    assert abs(zone.origin.start - 200) < 25
    assert abs(zone.origin.end - 400) < 25


def test_the_samples_loud_street_is_a_zone_and_its_parks_are_not(model):
    walk = sample_walk()
    at_risk, _ = rows_at_risk(compare(walk, Scenario(), model), "rmssd")
    assert at_risk[(walk["spl"] > 70) & (walk["greenery"] < 0.05)].mean() > 0.95
    assert not at_risk[walk["greenery"] > 0.5].any()


def test_the_margin_suits_the_model_and_a_guess_marks_no_zone(model, paper):
    assert [margin_of(RiskRule(), one, "rmssd") for one in (model, paper)] == [2, 10]
    assert zones_of(straight_street(spl=64.0), model) == []
    worst = straight_street(spl=85.0, greenery=0.0)
    assert zones_of(worst, model, "theta_beta") == zones_of(worst, model, "beta_alpha") == []


@pytest.mark.parametrize(
    ("name", "columns", "cause"),
    [
        ("spl", {"spl": between(200, 400, 66, 64)}, "spl"),
        ("minutes_above_55", {"spl": between(200, 400, 56, 54)}, "spl"),
        ("bare_share", {"greenery": between(200, 400, 0.09, 0.11)}, "greenery"),
        ("pleasantness", {"traffic": between(200, 400, 1, 0.2)}, "traffic"),
    ],
)
def test_an_outcome_of_the_street_marks_its_zone_with_no_lag(model, name, columns, cause):
    (zone,) = zones_of(straight_street(**columns), model, name)
    assert (zone.stretch, zone.origin, zone.causes[0].column) == (Stretch(200, 400), Stretch(200, 400), cause)


def test_high_theta_beta_is_the_worse_side(paper):
    (zone,) = zones_of(straight_street(greenery=between(200, 400, 0.0, 0.4)), paper, "theta_beta")
    assert zone.causes[0].column == "greenery"
    assert 200 <= zone.stretch.start < 240


def test_margin_and_length_are_adjustable(model):
    walk = straight_street(spl=between(200, 400, 76, 60))
    assert zones_of(walk, model, margin_percent=60) == zones_of(walk, model, min_length_m=350) == []


def test_a_zone_is_not_drawn_across_a_gap(model):
    assert len(zones_of(with_gap(straight_street(spl=76.0), 300, 305), model)) == 2


def test_one_loud_moment_at_the_start_makes_no_zone(model):
    assert zones_of(straight_street(spl=between(0, 3, 85, 62)), model, min_length_m=10) == []
