import re
from dataclasses import replace

import lxml.etree
import lxml.html
import numpy as np
import pandas as pd
import pytest

from streetphys_core.errors import InputError
from streetphys_core.response.train import train_model
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.measures import Catalogue, Measure
from streetphys_core.street import Street
from streetphys_core.views.report.document import report_html
from streetphys_core.views.report.dossier import Dossier
from streetphys_core.walk import Source, Stretch, with_values
from tests.reports import TYPED, loud_street, room
from tests.response.studies import small_study
from tests.streets import straight_street, with_gap

TREES = Measure("Limes", 200, "EUR", greenery_points=20)
WALL = Measure("Wall", 2000, "EUR", greenery_points=30, placeholder=True)
CATALOGUE = Catalogue((TREES, WALL))


def building(measure, note=""):
    return Scenario((Intervention(Stretch(200, 400), measures=(measure,)),), note=note)


def page(walk, model, name="High Street", **more):
    return lxml.html.fromstring(report_html(Dossier(walk, model, name=name, **more)))


def words(html, section):
    return " ".join(" ".join(html.get_element_by_id(section).itertext()).split())


def picture(html, title):
    return html.xpath("//figure/svg[starts-with(@aria-label, $title)]", title=title)[0]


def points(path):
    return np.array(re.findall(r"-?[\d.]+", path.get("d")), float).reshape(-1, 2)


def pieces(svg):
    return svg.xpath(".//path[title]")


@pytest.fixture(scope="module")
def full(model):
    scenarios = [("Avenue", building(TREES, "It survives halving.")), ("Green walls", building(WALL))]
    return page(loud_street(), model, scenarios=scenarios, catalogue=CATALOGUE, room=room())


def test_findings_name_the_loud_stretch_the_best_scenario_and_the_best_value(full):
    findings = words(full, "findings")
    start, end = map(int, re.search(r"It is at (\d+)–(\d+) m", findings).groups())
    assert 200 < start < 280
    assert 400 < end < 480
    assert "loud (75 dB)" in findings
    assert "“Green walls” would help most" in findings
    assert "“Avenue” gives the most for the money" in findings
    assert "trained on simulated walks" in findings


def test_changes_carry_ranges_and_the_trust_section_is_of_the_inputs_that_were_used(full):
    assert re.search(r"Helps calmer .* \+[\d.]+ to \+[\d.]+%", words(full, "scenarios"))
    assert re.search(
        r"calmer likely \+[\d.]+ to", " ".join(full.find_class("body")[1].itertext()).replace("  ", " ")
    )
    trust = words(full, "trust")
    assert "Sound level your recordings What was measured is taken as exact" in trust
    assert "Green view assumed What is assumed" in trust
    assert "1,448 ratings" in trust
    assert "No real walker" in trust
    assert "typically off" not in trust


@pytest.mark.parametrize("target", ["metres_above_65", "theta_beta"])
def test_a_quieter_street_helps_on_any_outcome_and_the_eeg_stays_unclear(model, target):
    quieter = Scenario((Intervention(Stretch(200, 400), spl_db=-12),))
    html = page(loud_street(), model, target=target, scenarios=[("Calmed", quieter)])
    findings = words(html, "findings")
    assert "“Calmed” would help." in findings
    assert ("unclear" if target == "theta_beta" else "changes by −200 m") in findings
    assert not re.search(r"focused|(more|less) alert|\bnan\b", html.find(".//main").text_content())


def test_costs_are_metres_times_prices_and_each_says_its_basis(full):
    costs = words(full, "costs")
    assert "Limes 200 m 200 40,000 – your price" in costs
    assert "Wall 200 m 2,000 400,000 – placeholder" in costs
    assert (
        full.xpath("//h2[.='Avenue']/following-sibling::p")[0].text_content().endswith("It survives halving.")
    )


def test_before_and_after_share_a_scale_and_differ_only_from_the_change_on(full):
    before, after = (picture(full, f"{view}: Avenue") for view in ("Before", "After"))
    ticks = [[t for t in svg.xpath("g/text/text()") if " ms" in t] for svg in (before, after)]
    assert len(ticks[0]) == 3
    assert ticks[0] == ticks[1]
    changed = [a.get("stroke") != b.get("stroke") for a, b in zip(pieces(before), pieces(after), strict=True)]
    assert 200 <= 4 * changed.index(True) < 230


@pytest.mark.parametrize("seconds", [30, 600, 3 * 3600])
def test_every_scale_bar_is_true_and_north_is_up(model, seconds):
    html = page(straight_street(seconds), model)
    maps = html.xpath("//figure[.//g[@aria-label='North arrow']]")
    assert len(maps) == 5
    for one in maps:
        bar = one.xpath(".//g[@aria-label='Scale bar']")[0]
        length, unit = bar.findtext("text").split()
        pixel_m = float(length) * {"m": 1, "km": 1000}[unit] / float(bar[1].get("width"))
        east, south = (points(pieces(one)[-1])[-1] - points(pieces(one)[0])[0]) * pixel_m
        assert (east, -south) == pytest.approx((0, seconds - 1), rel=0.005, abs=0.1)
    assert len(lxml.html.tostring(html)) < 400_000


def test_the_room_is_ranked_and_its_photos_carry_their_scores(full):
    names = full.xpath("//*[@id='room']//td[1]/b/text()")
    assert names == ["Table 1 (2)", "Table 1", TYPED]
    photos = [" ".join(photo.text_content().split()) for photo in full.find_class("photo")]
    assert photos == ["7.2 ± 1.3 3 votes · Q-score 6.7" + TYPED, "2.8 ± 1.3 3 votes · Q-score 3.3road.jpg"]
    assert full.xpath("//*[@id='room']/style")[0].text.count("data:image/jpeg") == 2
    assert re.search(r"100% of 3 votes \(95% interval 21 to 100%\).* not shown to beat", words(full, "room"))


def test_a_gap_is_not_drawn_across(model):
    html = page(with_gap(loud_street(), 100, 160), model)
    lengths = [np.ptp(points(piece)[:, 1]) for piece in pieces(picture(html, "Calm"))]
    assert max(lengths) < 1.5 * np.median(lengths)
    curves = picture(html, "Today, along").xpath(".//path[@fill='none'][not(@stroke-dasharray)]/@d")
    assert [curve.count("M") for curve in curves] == [2, 2, 2]
    assert "For 1.0 min of the walk there are no data" in words(html, "findings")


def test_an_assumed_street_is_not_called_free_of_risk_but_a_measured_quiet_one_is(model):
    assumed, quiet = (page(walk, model) for walk in (straight_street(), straight_street(spl=50.0)))
    assert "assumed, not known" in words(assumed, "findings")
    assert "no risk zone" not in words(assumed, "findings")
    assert "There is no risk zone" in words(quiet, "findings")
    assert "No scenario was chosen" in words(quiet, "scenarios")
    assert "No map data" in words(quiet, "findings")


def test_each_input_says_where_it_came_from(model):
    walk = loud_street()
    walk = with_values(walk, "spl", 60, Source.ASSUMED, rows=Stretch(0, 150).rows(walk))
    inputs = words(page(Street(walk, origins=(("Noise map", "city.gpkg"),)), model), "inputs")
    assert "measured 75% of the time: 150–600 m assumed 25% of the time: 0–150 m" in inputs
    assert "Greenery (share of the view) 15% assumed all along" in inputs
    assert "Noise map city.gpkg" in inputs


def test_recorded_physiology_and_the_walkers_name_and_times_stay_out(model):
    walk = loud_street()
    times = pd.date_range("2024-05-01", periods=len(walk), freq="s", tz="UTC")
    recorded = walk.assign(rmssd=np.linspace(20, 90, len(walk)), heart_rate=80.0, walker="Anna", time=times)
    reports = [report_html(Dossier(one, model, name="High Street")) for one in (walk, recorded)]
    assert reports[0] == reports[1]


def test_typed_names_stay_text_and_every_picture_stays_valid_xml(model):
    measure = replace(TREES, name=TYPED, currency=TYPED, note=TYPED)
    scenario = Scenario((Intervention(Stretch(0, 300), place=TYPED, measures=(measure,)),), note=TYPED)
    work = {"scenarios": [(TYPED, scenario), ("=1+1\x01", scenario)], "catalogue": Catalogue((measure,))}
    html = report_html(
        Dossier(Street(loud_street(), name=TYPED, origins=(("Map", TYPED),)), model, room=room(), **work)
    )
    assert b"<img src=x" not in html
    assert lxml.html.fromstring(html).findtext(".//h1") == TYPED
    titles = [
        lxml.etree.fromstring(svg).get("aria-label") for svg in re.findall(rb"<figure>(.*?)<div", html, re.S)
    ]
    assert {f"After: {TYPED}", "After: =1+1"} <= set(titles)


def test_an_own_model_reports_its_own_target_and_what_it_cannot_judge():
    own = train_model([walk.assign(mood=walk["mood"] + 20) for walk in small_study()], targets=["mood"])
    scenario = Scenario((Intervention(Stretch(200, 400), greenery_points=20, birdsong_share=0.1),))
    html = page(loud_street(greenery=np.linspace(0.05, 0.25, 600)), own, scenarios=[("Birds", scenario)])
    text = " ".join(html.find(".//main").text_content().split())
    assert "Mood is predicted to be lower" in text
    assert "cannot judge birdsong" in text
    assert "neither direction is known to be better" in text
    assert "your recordings Trained on 6 recorded walks" in words(html, "trust")
    assert "Trained on 6 recorded walks" in picture(html, "After: Birds").text_content()
    assert not re.search(r"simulated walks|published studies|RMSSD|\bnan\b", text)


def test_what_cannot_be_reported_is_refused_by_name(model):
    with pytest.raises(InputError, match="High Street has no positions"):
        page(loud_street().drop(columns=["lat", "lon"]), model)
    with pytest.raises(InputError, match="does not predict mood"):
        page(loud_street(), model, target="mood")
    with pytest.raises(InputError, match="Avenue does not fit High Street"):
        page(straight_street(100), model, scenarios=[("Avenue", building(TREES))])


def test_a_guessed_cost_has_two_digits_and_an_old_model_owns_up_to_its_ranges(model, full):
    """Half of the limes' 20 points on 297 m of bare street cost 29,700."""
    slid = Scenario.single(end_s=297, greenery_points=10)
    old = replace(model, card=model.card.model_copy(update={"teacher": None}))
    html = page(straight_street(greenery=0.0), old, scenarios=[("Slid", slid)], catalogue=CATALOGUE)
    assert words(html, "costs").count("about 30,000") == 2
    assert "29," not in words(html, "costs")
    assert ["too narrow" in words(one, "trust") for one in (html, full)] == [True, False]


def test_the_default_models_card_claims_no_more_than_its_evidence(full):
    card = words(full, "model")
    assert "learnt from" not in card
    assert "has an effect may have one may have one Sky" in card
    assert "Birdsong 0% to 100% may have one may have one may have one" in card
