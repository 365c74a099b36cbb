from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from streetphys_core.city.build import analyse_city, analyse_streets
from streetphys_core.city.intervals import extremes
from streetphys_core.views.city_map import NO_SCORE, Classes
from streetphys_core.views.palette import rgb
from tests.planted_city import planted_city, rated_city


def streets_of(city):
    return analyse_streets(city).scored.streets


def vividness(colours):
    return np.ptp([rgb(colour)[:3] for colour in colours], axis=1)


@pytest.mark.parametrize("error", [0.0, 1.0])
def test_estimates_beat_the_means_and_nine_intervals_in_ten_hold(error):
    city, truth = rated_city(error=error)
    streets = streets_of(city)
    assert truth.between(streets["walkable_low"], streets["walkable_high"]).mean() == pytest.approx(
        0.9, abs=0.04
    )
    plain, shrunk = ((streets[name] - truth).std() for name in ("walkable", "walkable_estimate"))
    assert shrunk < (0.92 if error else 0.7) * plain
    assert streets["walkable"].tolist() == pytest.approx(
        city.points.groupby(["lon", "lat"])["walkable"].mean()
    )


def test_more_photos_narrow_an_interval_but_never_to_nothing():
    city, _ = rated_city()
    many = city.points.iloc[[0] * 2000]
    streets = streets_of(replace(city, points=pd.concat([city.points, many], ignore_index=True)))
    widths = (streets["walkable_high"] - streets["walkable_low"]).groupby(streets["n"]).mean()
    assert widths.is_monotonic_decreasing
    assert widths.iloc[-1] == pytest.approx(2 * 1.645 * 0.5, abs=0.01)


def test_one_odd_photo_is_drawn_to_its_neighbours_and_not_to_the_city():
    city = planted_city()  # Boring falls from 7.9 in the west to 2.2 in the east.
    points = city.points.assign(boring=city.points["boring"] + np.random.default_rng(0).normal(0, 1, 1200))
    points.loc[0, "boring"] = 5.0
    streets = streets_of(replace(city, points=points.drop([1, 2]).reset_index(drop=True)))
    assert streets.loc[0, "boring"] == 5
    assert streets.loc[0, "boring_estimate"] > 7


@pytest.mark.parametrize("photos", [1, 2, 5])
def test_a_few_photos_that_agree_are_not_exact(photos):
    city = planted_city()
    streets = streets_of(replace(city, points=city.points[:photos].assign(lively=6.0))).query("n > 0")
    assert (streets["lively_high"] - streets["lively_low"] > 0.5).all()
    assert streets["lively_estimate"].tolist() == pytest.approx([6] * len(streets))


def test_noise_is_painted_pale_and_names_no_street():
    city, _ = rated_city(error=0)
    noise = np.random.default_rng(0).normal(5, 1.5, len(city.points)).clip(0, 10)
    city = replace(city, points=city.points.assign(safe=noise))
    streets = streets_of(city)
    assert [len(side) for side in extremes(streets, "safe", least_points=1)] == [0, 0]
    classes = Classes.of(streets, city, "safe")
    assert vividness(classes.colours_of(streets)).max() < 60
    assert "All pale" in classes.legend()


def test_cold_is_good_the_middle_is_pale_and_thin_streets_are_grey():
    city = planted_city()
    city = replace(city, points=city.points.assign(boring_error=1.0)[2:].reset_index(drop=True))
    streets = streets_of(city)
    colours = Classes.of(streets, city, "boring", least_points=2).colours_of(streets)
    (west, middle, east) = (rgb(colours[row]) for row in (1, 200, 399))
    assert (colours[0], west[0] - west[2] > 100, east[2] - east[0] > 100) == (NO_SCORE, True, True)
    assert np.ptp(middle[:3]) < 60
    above, below = extremes(streets, "boring", least_points=2)
    assert (above.index.max() < 40, below.index.min() >= 360) == (True, True)


@pytest.mark.parametrize(
    ("label", "caveats"),
    [
        (
            "Trained on 30 photos, and not shown to beat chance on lively, boring",
            ("", "beat chance", "beat chance"),
        ),
        ("Trained on 30 photos, and not shown to beat chance on very boring", ("", "", "")),
        (
            "A. “beautiful” against “ugly” is model-labelled, unchecked. “boring” against “fun” is "
            "model-labelled and refined by votes; held out, it agrees with 50%, "
            "so it is not shown to beat chance",
            ("unchecked", "beat chance", ""),
        ),
        (
            "“beautiful” against “so “ugly”” is model-labelled, unchecked; Trained on 30 photos, "
            "and not shown to beat chance on Lively",
            ("unchecked", "", "beat chance"),
        ),
    ],
)
def test_a_scorers_caveat_reaches_the_legend_and_every_table(label, caveats):
    city = planted_city()
    city = replace(city, points=city.points.assign(beautiful=10 - city.points["boring"]), label=label)
    result = analyse_city(city)
    streets = result.scored.streets
    for name, caveat in zip(("beautiful", "boring", "lively"), caveats, strict=True):
        classes = Classes.of(streets, city, name)
        assert [words for words in ("unchecked", "beat chance") if words in classes.legend()] == [caveat][
            : len(caveat)
        ]
        assert (vividness(classes.colours_of(streets)).max() < 60) == (caveat == "beat chance")
    assert [set(table["model_label"]) for table in (streets, *result.tables.values())] == [{label}] * 6


def test_a_criterion_of_ones_own_gets_every_analysis_and_leaves_the_fused_score_alone():
    city = planted_city()
    own = city.points.assign(**{"good for children": city.points["beautiful"]})
    layer = city.streets.assign(**{"Good for children": "yes"})
    before, after = analyse_city(city), analyse_city(replace(city, points=own, streets=layer))
    assert after.scored.streets["fused"].equals(before.scored.streets["fused"])
    assert set(after.scored.streets["original_Good for children"]) == {"yes"}
    alone = analyse_city(replace(city, points=own.drop(columns=city.criteria)))
    assert alone.notes == []
    for name in ("visual_drivers", "poi_drivers", "price_correlations"):
        assert set(alone.tables[name]["criterion"]) == {"good for children"}
    assert alone.tables["districts"]["good for children"].is_monotonic_decreasing
