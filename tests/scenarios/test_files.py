import pytest

from streetphys_core.errors import InputError
from streetphys_core.scenarios.costs import cost_table
from streetphys_core.scenarios.files import catalogue_table, read_catalogue, read_scenario, write_scenario
from streetphys_core.scenarios.interventions import Scenario
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Measure
from streetphys_core.writers import write_table
from tests.streets import straight_street


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_a_catalogue_survives_a_round_trip_and_a_new_price_is_no_placeholder(tmp_path, suffix):
    table = catalogue_table(DEFAULT_CATALOGUE)
    table.loc[0, ["measure", "cost_per_m"]] = "=Trees", 99
    write_table(table, path := tmp_path / f"costs{suffix}")
    first, *others = read_catalogue(path).measures
    assert (first.name, first.cost_per_m, first.placeholder) == ("=Trees", 99, False)
    assert tuple(others) == DEFAULT_CATALOGUE.measures[1:]


def test_a_catalogue_as_a_european_spreadsheet_saves_it(tmp_path):
    text = "Kosten\n\nMEASURE;Cost per metre;Currency;Noise;Birdsong (%)\nLärmwand;1.250,50;eur;-7,5;10\n"
    (path := tmp_path / "costs.csv").write_bytes(text.encode("utf-16"))
    assert read_catalogue(path).measures == (Measure("Lärmwand", 1250.5, "EUR", 0, -7.5, 0.1),)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("A,10,EUR,0.15,", "fractions"),
        ("A,10,EUR,,4", "negative is quieter"),
        ("A,-1,EUR,5,", "cost per metre"),
    ],
)
def test_a_doubtful_figure_is_refused(tmp_path, row, cause):
    (path := tmp_path / "costs.csv").write_text(f"measure,cost_per_m,currency,greenery,spl_db\n{row}\n")
    with pytest.raises(InputError, match=cause):
        read_catalogue(path)


def test_sliders_come_back_from_json_and_are_not_mistaken_for_measures(tmp_path):
    walk, scenario = straight_street(), Scenario.single(greenery_points=5)
    for name in ("one.json", "one.csv"):
        write_scenario(tmp_path / name, scenario, cost_table(walk, scenario, DEFAULT_CATALOGUE), walk)
    assert read_scenario(tmp_path / "one.json", DEFAULT_CATALOGUE) == scenario
    with pytest.raises(InputError, match="other than its stretch"):
        read_scenario(tmp_path / "one.csv", DEFAULT_CATALOGUE)
