import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, ttest_1samp

from streetphys_core.analysis.blocks import false_discovery_rates, independent_blocks
from streetphys_core.analysis.routes import route_ids


def test_false_discovery_rates_agree_with_scipy():
    p = np.random.default_rng(0).random(40).round(1) ** 3
    assert false_discovery_rates(p) == pytest.approx(false_discovery_control(p))


def street(lat=60.0, seconds=600):
    return pd.DataFrame({"t": np.arange(seconds), "lat": lat, "lon": 25 + np.linspace(0, 0.015, seconds)})


def back(walk):
    return walk[::-1].reset_index(drop=True)


def blocks_of(walks):
    blocks = independent_blocks(walks)
    return [blocks.block[blocks.walk == number] for number in range(len(walks))]


def test_walks_along_one_line_or_with_one_label_are_one_route():
    walks = [street(), back(street(60.0001, 500)), street(61).assign(route="A"), street(62).assign(route="A")]
    assert route_ids([*walks, street(63)]).tolist() == [0, 0, 1, 1, 2]


def test_a_place_is_in_one_block_whichever_way_it_is_passed():
    there, returning = blocks_of([street(), back(street())])
    assert len(set(there)) == 5
    assert there.tolist() == returning[::-1].tolist()


def test_a_spot_that_one_walk_passes_twice_counts_once():
    (blocks,) = blocks_of([pd.concat([street(), back(street())], ignore_index=True)])
    assert (blocks == blocks[::-1]).mean() > 0.85


def test_without_positions_blocks_are_stretches_of_time():
    (blocks,) = blocks_of([pd.DataFrame({"t": np.arange(360)})])
    assert blocks.tolist() == [0] * 120 + [1] * 120 + [2] * 120


def test_with_whole_routes_the_jackknife_of_a_mean_is_a_t_test_of_the_routes():
    means = np.random.default_rng(0).normal(0.5, 1, 9)
    blocks = independent_blocks([street(50 + route) for route in range(9)])
    terms = np.column_stack([np.repeat(means, 600), np.ones(5400)])
    found, expected = blocks.jackknife(lambda sums: sums[..., 0] / sums[..., 1], terms), ttest_1samp(means, 0)
    assert [found.p, found.low, found.high] == pytest.approx(
        [expected.pvalue, *expected.confidence_interval()]
    )
