import numpy as np
import pytest

from streetphys_core.errors import InputError
from streetphys_core.quantities import SHARES
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Intervention, Scenario, apply_scenario
from streetphys_core.scenarios.measures import Catalogue, Measure
from streetphys_core.walk import Stretch
from tests.streets import straight_street


def after(walk, *measures):
    return apply_scenario(walk, Scenario(tuple(Intervention(Stretch(), measures=(one,)) for one in measures)))


def test_greenery_fills_only_what_is_not_green_yet():
    half, more = Measure("A", 1, greenery_points=50), Measure("B", 1, greenery_points=50)
    walk = after(straight_street(greenery=0.2), half, more)
    np.testing.assert_allclose(walk["greenery"], 1 - 0.8 * 0.5 * 0.5)
    assert (walk[list(SHARES)].sum(axis=1) <= 1 + 1e-9).all()


def test_a_measure_is_built_only_once():
    trees = Measure("Trees", 1, greenery_points=10)
    np.testing.assert_allclose(after(straight_street(greenery=0.0), trees, trees)["greenery"], 0.1)


@pytest.mark.parametrize(
    ("street", "level"),
    [
        ({"spl": 90.0}, 70.0),
        ({"spl": 50.0}, 45.1),
        ({"spl": 40.0}, 40.0),
        ({"spl": 70.0, "traffic": 0.0}, 70.0),
    ],
)
def test_noise_measures_stop_at_20_db_at_the_background_and_without_traffic(street, level):
    walk = after(straight_street(**street), Measure("A", 1, spl_db=-15), Measure("B", 1, spl_db=-15))
    np.testing.assert_allclose(walk["spl"], level, atol=0.05)


def test_a_measure_at_the_start_does_not_reach_back_before_it(paper):
    scenario = Scenario((Intervention(Stretch(0, 100), measures=(Measure("A", 1, greenery_points=20),)),))
    result = compare(straight_street(), scenario, paper)
    assert result.after["rmssd"][0] == pytest.approx(result.before["rmssd"][0], rel=1e-3)
    assert result.after["rmssd"][99] > 1.1 * result.before["rmssd"][99]


def test_currencies_are_never_mixed():
    with pytest.raises(InputError, match="one currency"):
        Catalogue((Measure("A", 1, "EUR"), Measure("B", 1, "USD")))
