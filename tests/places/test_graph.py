from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from streetphys_core.places.graph import Graph


@pytest.fixture(params=range(3))
def twins(request):
    """A network with loops, parallel edges and gaps in its numbering, and the same in NetworkX."""
    rng = np.random.default_rng(request.param)
    (start, end), costs = 3 * rng.integers(0, 25, (2, 70)), rng.uniform(1, 50, 70)
    theirs = nx.MultiGraph()
    theirs.add_edges_from(
        (a, b, edge, {"weight": costs[edge]}) for edge, (a, b) in enumerate(zip(start, end, strict=True))
    )
    return Graph(start, end), costs, theirs


def edges_of(theirs, nodes):
    return [min(theirs[a][b], key=lambda edge: theirs[a][b][edge]["weight"]) for a, b in pairwise(nodes)]


def test_paths_are_those_of_networkx(twins):
    ours, costs, theirs = twins
    for end, nodes in nx.single_source_dijkstra_path(theirs, ours.nodes[0]).items():
        assert ours.priced(costs).path(ours.nodes[0], end).tolist() == edges_of(theirs, nodes)


def test_flows_equal_the_trips_followed_one_by_one(twins):
    ours, costs, theirs = twins
    pull, expected = dict(zip(ours.nodes, range(1, 99), strict=False)), np.zeros(len(costs))
    for origin, trips in zip(ours.nodes[:2], (100, 7), strict=True):
        away, paths = nx.single_source_dijkstra(theirs, origin, cutoff=60)
        drawn = {node: pull[node] * (1 - away[node] / 60) for node in paths if node != origin}
        for node, share in drawn.items():
            expected[edges_of(theirs, paths[node])] += trips * share / sum(drawn.values())
    found = ours.priced(costs).flows(ours.nodes[:2], np.array([100, 7]), np.array([*pull.values()]), reach=60)
    assert found == pytest.approx(expected)
