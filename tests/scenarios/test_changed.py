"""What is saved follows today's map, prices and direction."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.readers.osm import read_extract, sample_extract_path
from streetphys_core.sample.design import EXAMPLE_CRS, example_dxf
from streetphys_core.sample.routes import sample_walk
from streetphys_core.scenarios import changed
from streetphys_core.scenarios.changed import changed_walk, on_street
from streetphys_core.scenarios.compare import compare, summary_table
from streetphys_core.scenarios.costs import (
    catalogue_from,
    catalogue_table,
    cost_table,
    read_scenario,
    write_scenario,
)
from streetphys_core.scenarios.design import load_design
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.looks import looks_change
from streetphys_core.scenarios.measures import DEFAULT_CATALOGUE, Catalogue
from streetphys_core.scenarios.options import options_table
from streetphys_core.scenarios.outcomes import outcome
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.plan import plan_budget
from streetphys_core.street import Street
from streetphys_core.views import budget, plans
from streetphys_core.views.words import doubt_words
from streetphys_core.walk import Stretch
from streetphys_core.workspace.migrations import migrated
from tests.streets import straight_street
from tests.workspace.stored import FIXTURES

TREES = Scenario((Intervention(Stretch(100, 300), measures=DEFAULT_CATALOGUE.measures[:1]),))


@pytest.fixture(scope="module")
def bare():
    return Street.make(sample_walk()[["t", "distance", "lat", "lon"]], name="Bare")


@pytest.fixture(scope="module")
def mapped():
    return Street(sample_walk(), extract=read_extract(sample_extract_path()))


@pytest.fixture(scope="module")
def drawing(tmp_path_factory):
    (path := tmp_path_factory.mktemp("design") / "design.dxf").write_bytes(example_dxf())
    return path


@pytest.fixture(scope="module")
def drawn(drawing, bare):
    """The example as it comes back from a file, after it was loaded with no map."""
    scenario = load_design(drawing, bare, crs=EXAMPLE_CRS).scenario
    write_scenario(drawing.with_suffix(".json"), scenario, None, bare.walk)
    return read_scenario(drawing.with_suffix(".json"), DEFAULT_CATALOGUE)


def edited(**cells):
    table = catalogue_table(DEFAULT_CATALOGUE)
    table.loc[0, list(cells)] = list(cells.values())
    return table


@pytest.mark.parametrize("reverse", [False, True])
def test_a_design_follows_the_map_as_if_it_were_loaded_again(drawing, drawn, bare, mapped, reverse):
    street = replace(mapped, reverse=reverse)
    saved, again = street.turned(drawn), load_design(drawing, street, crs=EXAMPLE_CRS).scenario
    assert on_street(street, saved) == again != saved
    after = changed_walk(street, saved)["spl"].to_numpy()[:: -1 if reverse else 1]
    assert (after - mapped.walk["spl"])[mapped.walk["distance"].between(335, 380)].max() < -5
    costs = cost_table(street, saved, DEFAULT_CATALOGUE)
    assert "With no map" in plans.scenario_note(bare, drawn, costs)
    assert "With no map" not in plans.scenario_note(street, saved, costs)


def test_a_table_that_was_estimated_from_a_map_keeps_the_effect_on_that_map(drawn, bare, mapped):
    saved = on_street(mapped, drawn)
    assert changed_walk(Street(mapped.walk), saved).equals(changed_walk(mapped, saved))
    assert on_street(bare, saved) == drawn


def test_a_slider_move_does_not_estimate_the_design_again(drawn, mapped, monkeypatch):
    before = changed_walk(mapped, drawn)
    monkeypatch.delattr(changed, "changes_by_age")
    after = changed_walk(mapped, drawn.each(lambda one: replace(one, spl_db=-3)))
    assert (after["spl"] - before["spl"]).min() == pytest.approx(-3)


def test_a_street_keeps_only_its_latest_shades(mapped, monkeypatch):
    asked = []
    monkeypatch.setattr(changed, "shade", lambda walk, extract, at, features: asked.append(at) or np.zeros(1))
    street, start = replace(mapped), datetime(2026, 7, 1, tzinfo=UTC)
    for hours in [*range(100), 99, 0]:
        changed.shade_along(street, Scenario(), start + timedelta(hours=hours))
    assert asked[99:] == [start + timedelta(hours=99), start]


def test_damaged_features_are_refused(drawn, mapped):
    with pytest.raises(InputError, match="Load its file again"):
        changed_walk(
            mapped, drawn.each(lambda one: replace(one, drawing=replace(one.drawing, features="[1")))
        )


def test_a_design_of_the_first_format_keeps_its_effect_and_says_so(mapped, model, tmp_path):
    stored = json.loads(next(FIXTURES[0].glob("routes/*/scenarios/*")).read_text())["scenario"]
    stored |= {"interventions": stored["interventions"][1:], "note": "For 9 USD of a budget of 10."}
    (path := tmp_path / "old.json").write_text(json.dumps({"format": 1, "scenario": stored}))
    old = read_scenario(path, DEFAULT_CATALOGUE)
    assert old.note.startswith("As planned")
    assert changed_walk(mapped, old).equals(changed_walk(mapped.walk, old))
    options = options_table(mapped, {"Old": old}, model, DEFAULT_CATALOGUE, "rmssd")
    for shown in (
        doubt_words(old, model.card)[0],
        plans.tidy_options(options, outcome("rmssd", model.card)).to_string(),
        summary_table(compare(mapped, old, model)).to_csv(),
    ):
        assert "load again to update" in shown


def test_a_plan_follows_a_renamed_measure_and_not_a_new_one_of_its_old_name():
    table = edited(measure="Avenue", cost_per_m=300)
    new = pd.DataFrame([{"measure": "Street trees", "cost_per_m": 1, "currency": "USD"}])
    renamed = catalogue_from(pd.concat([new, table]))
    without_ids = catalogue_from(table.drop(columns="measure_id")).succeeding(renamed)
    for catalogue in (renamed, without_ids):
        costs = cost_table(straight_street(), TREES, catalogue)
        assert costs[["measure", "cost", "basis"]].to_numpy().tolist() == [["Avenue", 60_000, "your price"]]
    assert catalogue_from(edited(measure="Avenue")).measures[0].placeholder


def test_a_measure_that_is_gone_is_named():
    costs = cost_table(straight_street(), TREES, Catalogue(DEFAULT_CATALOGUE.measures[1:]))
    assert costs["basis"].tolist() == ["old price"]
    assert "No longer in the catalogue, so priced and judged as saved: Street trees" in plans.cost_words(
        costs
    )


def test_a_typed_price_is_not_called_a_guess():
    assert not any("guess" in measure.note for measure in DEFAULT_CATALOGUE.measures)
    old = "Published: 3 to 7 dB. The price is a guess."
    assert catalogue_from(edited(cost_per_m=99, note=old)).measures[0].note == "Published: 3 to 7 dB."
    stored = migrated(
        "catalogue", {"format": 1, "catalogue": {"measures": [{"name": "Quiet paving", "note": old}]}}
    )
    assert stored["catalogue"]["measures"] == [{"name": "Quiet paving", "note": "Published: 3 to 7 dB."}]


def test_a_plans_note_follows_the_prices_and_the_direction():
    street, plan = Street(straight_street()), replace(TREES, brief=Brief(30_000, keep=(Stretch(0, 80),)))

    def note(street, catalogue):
        return plans.scenario_note(street, street.turned(plan), cost_table(street, plan, catalogue))

    assert note(street, DEFAULT_CATALOGUE).endswith("a budget of 30,000. Not touched: 0–80 m.")
    assert note(replace(street, reverse=True), catalogue_from(edited(cost_per_m=211))).endswith(
        "It now costs about 12,000 USD more than that. Not touched: 520–600 m."
    )


def test_a_cost_row_names_all_its_streets_unless_the_user_named_it(mapped):
    first, *_ = streets = mapped.names[mapped.walk["distance"].between(0, 750)].dropna().unique()
    assert len(streets) >= 3
    for place, named in (("", ", ".join(streets)), (first, ", ".join(streets)), ("School", "School")):
        scenario = TREES.each(lambda one, place=place: replace(one, stretch=Stretch(0, 750), place=place))
        assert cost_table(mapped, scenario, DEFAULT_CATALOGUE)["place"].tolist() == [named]


def test_with_no_map_nothing_is_said_to_be_known(bare, paper):
    plan = plan_budget(bare, paper, Brief(50_000, step_m=100))
    assert budget.unknown_ground_words(plan, bare.walk, paper.card).startswith("All of this plan")
    assert "In risk zones: not known" in budget.plan_tiles(plan)
    options = options_table(bare, {"Trees": TREES}, paper, DEFAULT_CATALOGUE, "rmssd")
    assert plans.tidy_options(options, plan.outcome)["Time in risk zones"].tolist() == ["not known"]
    assert set(looks_change(compare(bare, TREES, paper))["label"]) == {"Rough estimate from assumed views"}


@pytest.mark.parametrize(
    ("amount", "words"),
    [(233_532, "about 230,000 EUR"), (996, "about 1,000 EUR"), (0, "0 EUR"), (np.nan, "no price")],
)
def test_a_total_has_two_digits(amount, words):
    assert plans.format_cost(amount, "EUR") == words
