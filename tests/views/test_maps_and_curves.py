import json
from dataclasses import replace

import lxml.html
import numpy as np
import plotly.graph_objects as go
import pytest
import shapely

from streetphys_core.readers.osm import read_extract, sample_extract_path, widened
from streetphys_core.scenarios.compare import compare
from streetphys_core.scenarios.interventions import Intervention, Scenario
from streetphys_core.scenarios.risk_rule import USUAL_RULE
from streetphys_core.scenarios.zones import risk_zones, worst_first
from streetphys_core.views.base_map import BaseMap, context_files
from streetphys_core.views.deck import fit_view, make_deck, route_layers
from streetphys_core.views.figures import route_curves, scenario_curves
from streetphys_core.views.headline import headline_html, street_html, summary_html
from streetphys_core.views.palette import diverging, rgb
from streetphys_core.views.panels import table_html, zone_html
from streetphys_core.views.route_map import OUTSIDE, RISK_ZONE, response_map, scenario_map
from streetphys_core.views.shape import MAX_PIECES, Pieces, RouteShape
from streetphys_core.walk import Source, Stretch, with_values
from tests.streets import METRES_PER_DEGREE, between, straight_street, with_gap

WALK = with_gap(straight_street(spl=between(100, 300, 72, 58)), 400, 450)
SHAPE = RouteShape(WALK)


def as_it_is(walk, model):
    return compare(walk, Scenario(), model)


def texts(html, kind):
    return [" ".join(" ".join(one.itertext()).split()) for one in lxml.html.fromstring(html).find_class(kind)]


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_no_line_is_drawn_across_a_gap():
    for path in (*SHAPE.pieces.paths, *SHAPE.outline):
        metres = (np.array(path)[:, 1] - 60) * METRES_PER_DEGREE
        assert metres.max() < 400 or metres.min() > 449
    x, y = SHAPE.pieces.curve(WALK["spl"])
    assert x[np.isnan(y)] == pytest.approx([450.5], abs=2)


def test_a_piece_averages_sound_by_energy():
    pieces = Pieces.of(straight_street(4))
    assert pieces.mean([60, 70, 60, 70], column="spl") == pytest.approx([67.4], abs=0.01)


def test_a_three_hour_route_has_no_more_pieces_than_a_short_one():
    assert len(Pieces.of(straight_street(10_800)).paths) <= MAX_PIECES + 1


@pytest.mark.parametrize("name", ["rmssd", "pleasantness", "metres_above_55", "greenery"])
def test_the_scale_holds_across_before_after_and_any_scenario(model, name):
    small, large = (compare(WALK, Scenario.single(greenery_points=n, spl_db=-n / 2), model) for n in (1, 40))
    for views in (("Before", "After"), ("Difference",)):
        ribbons = [scenario_map(SHAPE, c, name, view).ribbons[0] for c in (small, large) for view in views]
        assert len({ribbon.scale.levels for ribbon in ribbons}) == 1
        assert ribbons[0].colours != ribbons[-1].colours


def test_blue_is_better_whichever_way_the_outcome_runs_and_never_without_a_better_side():
    for name, better in (("rmssd", -1), ("theta_beta", 0), ("spl", 0)):
        red, _, blue, _ = rgb(diverging(name)[better])
        assert blue > red
    assert all(red > max(green, blue) for red, green, blue, _ in map(rgb, diverging("heart_rate")))


def test_a_difference_within_its_error_stays_pale(model):
    walk = with_values(straight_street(), "spl", between(100, 300, 68, 62), Source.ESTIMATED)
    for name in ("spl", "theta_beta"):
        (ribbon,) = response_map(RouteShape(walk), as_it_is(walk, model), [name], []).ribbons
        assert np.abs(np.interp(ribbon.values, ribbon.scale.levels, [-1, 0, 1])).max() < 0.55


def test_only_a_clear_change_in_the_eeg_is_called_more_focused(model, paper):
    greener = Scenario.single(greenery_points=30, spl_db=-10)
    for one, clear in ((model, False), (paper, True)):
        result = compare(WALK, greener, one)
        maps = [scenario_map(SHAPE, result, "theta_beta", view) for view in ("After", "Difference")]
        for shown in (*(m.legend for m in maps), maps[0].tips[50], summary_html(result, ["theta_beta"])):
            assert ("more focused" in shown, "unclear" in shown) == (clear, not clear)
    assert "Choose Alertness (EEG β/α) or Mental drift" in summary_html(result, ["rmssd"])
    assert "Choose" not in summary_html(result)


def test_the_tiles_and_the_table_give_what_can_be_counted_on_the_street(model):
    result = compare(straight_street(spl=between(100, 300, 72, 58)), Scenario.single(spl_db=-5), model)
    street, sound, body = texts(headline_html(result), "outcome")
    assert "−5 dB quieter 68 → 63 dB" in street  # A third of the way at 72 dB and the rest at 58, by energy.
    assert street.endswith("your recordings and assumed")
    assert "+0.06 more pleasant likely +0.0" in sound
    assert "calmer likely +" in body
    assert body.endswith("simulated from published studies")
    rows = [" ".join(row.text_content().split()) for row in lxml.html.fromstring(street_html(result))[1:]]
    assert any(row.startswith("Way above 55 dB 599 m 200 m −399 m less noise") for row in rows)


def metres_north(paths):
    return [(np.array(path)[[0, -1], 1] - 60) * METRES_PER_DEGREE for path in paths]


def test_the_after_map_marks_only_what_is_left_of_the_risk_zones(model):
    walk = straight_street(900, spl=between(100, 250, 78, 55, 900) + between(550, 700, 23, 0, 900))
    cure = Scenario((Intervention(Stretch(0, 400), greenery_points=20, spl_db=-15),))
    before, after = (
        scenario_map(RouteShape(walk), compare(walk, cure, model), "rmssd", view, USUAL_RULE).marks[RISK_ZONE]
        for view in ("Before", "After")
    )
    assert metres_north(before)[0][0] < 250
    assert after
    assert all(start > 400 for start, _ in metres_north(after))


def test_a_zone_and_its_cause_are_bracketed_on_either_side_of_the_route(model):
    today = as_it_is(WALK, model)
    zones = risk_zones(WALK, today.today, model, "rmssd")[:1]
    risk, cause, _ = response_map(SHAPE, today, ["rmssd"], zones).under(pixel_m=1)
    for stroke, stretch, east_m in ((risk, zones[0].stretch, -15), (cause, zones[0].origin, 15)):
        (path,) = stroke.paths
        across = (np.array(path)[:, 0] - WALK["lon"].iloc[0]) * METRES_PER_DEGREE / 2
        assert across == pytest.approx([0, east_m, east_m, 0], abs=0.3)
        assert metres_north([path])[0] == pytest.approx([stretch.start, stretch.end], abs=3)


def test_the_worst_zone_comes_first_and_names_its_streets(model):
    walk = straight_street(900, spl=between(100, 250, 75, 50, 900) + between(550, 750, 32, 0, 900))
    names = walk["distance"].map(lambda m: "Low Road" if m < 400 else "<b>A" if m < 680 else "B Street")
    today = as_it_is(walk, model)
    worst, other = worst_first(risk_zones(walk, today.today, model, "rmssd"))
    assert "&lt;b&gt;A and B Street, " in zone_html(1, worst, RouteShape(walk, names), today)
    assert RouteShape(walk, names).place(other.stretch) == f"Low Road, {other.stretch}"
    assert RouteShape(walk).place(other.stretch) == str(other.stretch)


def test_the_ground_ends_at_the_extracts_edge():
    helsinki = read_extract(sample_extract_path())
    west, south, east, north = helsinki.bounds
    base = BaseMap(helsinki, shapely.box(*helsinki.bounds).centroid, widened(helsinki.bounds, 500))
    *inside, edge = base.ground.values()
    for layer in (*inside, base.buildings):
        assert shapely.box(west, south, east, north).covers(shapely.box(*layer.total_bounds))
    assert edge.total_bounds == pytest.approx(helsinki.bounds, abs=1e-4)
    assert [label["name"] for label in base.names].count("Edge of the map") == 4
    bare = replace(helsinki, streets=helsinki.streets.iloc[:0], rails=helsinki.rails.iloc[:0])
    assert context_files(bare, base.focus, helsinki.bounds)["names"] == b"[]"
    far = shapely.box(0, 0, 0.01, 0.01)
    assert set(context_files(helsinki, far.centroid, far.bounds).values()) == {b"[]"}


def test_inputs_beyond_the_training_range_are_marked(model):
    walk = straight_street(spl=between(100, 200, 110, 60))
    (path,) = response_map(RouteShape(walk), as_it_is(walk, model), ["rmssd"], []).marks[OUTSIDE]
    assert (np.array(path)[[0, -1], 1] - 60) * METRES_PER_DEGREE == pytest.approx([100, 200], abs=1)


def test_the_default_map_is_valid_json_and_names_no_server(model):
    names = WALK["t"].map(lambda _: "Main Street")
    route_map = response_map(RouteShape(WALK, names), as_it_is(WALK, model), ["rmssd", "beta_alpha"], [])
    layers = route_layers(route_map, click_id="c")
    spec = make_deck(
        layers, fit_view((25, 60, 25.01, 60.01), width_px=600, height_px=400), online=False
    ).to_json()
    assert "Main Street" in spec
    assert "http" not in spec
    assert strict_json(spec)["mapStyle"] == "__MAP_STYLE__"


def test_figures_are_valid_plotly_and_show_recordings_beside_the_prediction(model):
    walk = WALK.assign(rmssd=25.0, heart_rate=90.0)
    figure = route_curves(walk, SHAPE.pieces, as_it_is(walk, model), ["rmssd"], position_m=10)
    names = [trace.name for trace in go.Figure(strict_json(json.dumps(figure))).data if trace.name]
    assert {"Calm (RMSSD), predicted", "Calm (RMSSD), measured", "Heart rate, measured"} <= set(names)
    assert {"Greenery, assumed", "Sound level, measured"} <= set(names)
    compared = scenario_curves(compare(WALK, Scenario.single(spl_db=-5), model), SHAPE.pieces, "rmssd")
    assert {"Before", "After"} <= {trace.name for trace in go.Figure(strict_json(json.dumps(compared))).data}


def test_a_street_name_stays_text_in_the_summary(model):
    scenario = Scenario((Intervention(Stretch(0, 100), 10, place="<img src=x> & Co"),))
    assert "&lt;img src=x&gt; &amp; Co" in summary_html(compare(WALK, scenario, model))


def test_headings_stand_in_a_thead_which_print_repeats_on_each_page(model):
    for table in (summary_html(compare(WALK, Scenario.single(spl_db=-5), model)), table_html({"A": ["1"]})):
        head, body = table.split("</thead>")
        assert "<th>" in head
        assert "<th>" not in body
