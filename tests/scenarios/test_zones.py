from streetphys_core.response.predict import predict
from streetphys_core.scenarios.risk_rule import RiskRule
from streetphys_core.scenarios.zones import risk_zones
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


def test_high_theta_beta_is_the_worse_side(model):
    (zone,) = zones_of(
        straight_street(greenery=between(200, 400, 0.0, 0.4)), model, "theta_beta", margin_percent=5
    )
    assert zone.causes[0].column == "greenery"
    assert 200 <= zone.stretch.start < 230


def test_margin_and_length_are_adjustable(model):
    walk = straight_street(spl=between(200, 400, 76, 60))
    assert zones_of(walk, model, margin_percent=60) == zones_of(walk, model, min_length_m=350) == []


def test_a_zone_is_not_drawn_across_a_gap(model):
    assert len(zones_of(with_gap(straight_street(spl=76.0), 300, 305), model)) == 2


def test_one_loud_moment_at_the_start_makes_no_zone(model):
    assert zones_of(straight_street(spl=between(0, 3, 85, 62)), model, min_length_m=10) == []
