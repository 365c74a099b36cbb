import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestPower
from threadpoolctl import threadpool_info, threadpool_limits

from streetphys_core.analysis.power import WALKERS_DIFFER, study_power
from streetphys_core.errors import InputError
from streetphys_core.quantities import INPUTS
from streetphys_core.sample.routes import sample_walk
from tests.null_studies import slow


def test_with_hardly_any_noise_power_is_that_of_a_t_test_of_the_walkers_effects(monkeypatch):
    monkeypatch.setattr("streetphys_core.analysis.power.ASSUMED_NOISE", {"rmssd": (0.002, 60)})
    table = study_power(target="rmssd", effect=10, factors=["greenery"], walkers=[3], minutes=[30])
    assert table["power"][0] == pytest.approx(TTestPower().power(1 / WALKERS_DIFFER, 3, 0.05), abs=0.08)
    assert (table["route"][0], table["noise"][0][:7]) == ("assumed", "assumed")


def test_power_does_not_hang_on_which_of_a_pilots_routes_come_first():
    rng = np.random.default_rng(0)
    pilot = [
        pd.DataFrame({"t": range(600), "route": f"R{number}", "spl": 60 + db * slow(rng, 600, 40)}).assign(
            pulse=70 * np.exp(0.1 * slow(rng, 600, 60))
        )
        for number, db in enumerate([12, 1, 1, 1, 1, 1, 1, 1])
    ]
    first, later = (
        study_power(pilot[at:] + pilot[:at], target="pulse", effect=10, walkers=[5], minutes=[10])["power"][0]
        for at in (0, 6)
    )
    assert first == pytest.approx(later, abs=0.08)


def test_a_pilot_gives_its_noise_and_the_walkers_that_it_needs():
    rng = np.random.default_rng(0)
    pilot = [
        pd.DataFrame({"t": range(900), "route": f"R{number}", "spl": 60 + 5 * slow(rng, 900, 40)}).assign(
            pulse=70 * np.exp(0.1 * slow(rng, 900, 60))
        )
        for number in range(8)
    ]
    table = study_power(pilot, target="pulse", effect=-2, minutes=[30])
    assert float(table["noise"][0].split()[4].rstrip("%")) == pytest.approx(9, abs=1.5)
    assert table["power"].is_monotonic_increasing
    assert ((table["power"] >= 0.8) == (table["walkers"] >= table["walkers_needed"])).all()
    assert 5 < table["walkers_needed"][0] < 100


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ({"target": "eda"}, "no pilot with eda"),
        ({"effect": 0}, "other than 0"),
        ({"effect": np.nan}, "other than 0"),
        ({"walkers": [1]}, "from 2 to 500"),
        ({"minutes": [600]}, "2 to 120 minutes"),
        ({"factors": ["birdsong"]}, "It has: greenery, spl"),
    ],
)
def test_what_cannot_be_planned_is_refused(asked, said):
    with pytest.raises(InputError, match=said):
        study_power(**{"target": "rmssd", "effect": 3} | asked)


def test_on_a_maps_route_only_the_sound_level_is_held_fixed():
    table = study_power(target="rmssd", effect=5, route=sample_walk(), walkers=[8], minutes=[12])
    assert table.loc[0, "factor"] == "greenery"
    assert {"spl"} == set(table.loc[0, "adjusted_for"].split(", ")) & set(INPUTS)
    assert table.loc[0, "power"] > 0.05


def test_the_simulation_keeps_to_one_thread_and_gives_the_others_back():
    def threads(_=None):
        seen.append({one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"})

    seen = []
    with threadpool_limits(2, "blas"):
        study_power(target="rmssd", effect=10, walkers=[5], minutes=[10], progress=threads)
        threads()
    assert (seen[0], seen[-1]) == ({1}, {2})
