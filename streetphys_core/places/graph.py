"""Searches on a network whose edges can be walked both ways."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from streetphys_core.geo import Floats
from streetphys_core.places.surroundings import Indices


class Graph:
    """Edge i joins `start[i]` and `end[i]`. Nodes go by any whole numbers, and several edges may join two."""

    def __init__(self, start: ArrayLike, end: ArrayLike) -> None:
        self.nodes, numbers = np.unique(np.append(start, end), return_inverse=True)
        self.start, self.end = numbers.reshape(2, -1)
        """Each edge's ends, as places in `nodes`. What is given for each node is in that order too."""
        keys = numbers * len(self.nodes) + np.append(self.end, self.start)
        order = np.argsort(keys, kind="stable")
        self._edges = order % max(len(self.start), 1)
        self._pairs, self._firsts = np.unique(keys[order], return_index=True)
        self._pair = np.searchsorted(self._pairs, keys[order])
        rows, columns = np.divmod(self._pairs, len(self.nodes))
        self._columns = columns.astype(np.int32)
        self._rows = np.searchsorted(rows, np.arange(len(self.nodes) + 1)).astype(np.int32)

    def parts(self) -> Indices:
        """For each edge, a number that it shares with all that can be reached from it."""
        _, part = connected_components(self.priced(np.ones(len(self.start))).matrix, directed=False)
        return np.asarray(part[self.start])

    def priced(self, costs: Floats) -> "Priced":
        """The graph with a cost for each edge, ready to be searched."""
        each = costs[self._edges]
        least, cheapest = each[self._firsts], self._edges[self._firsts]
        cheaper = np.flatnonzero(each < least[self._pair])
        cheaper = cheaper[np.argsort(-each[cheaper])]
        least[self._pair[cheaper]], cheapest[self._pair[cheaper]] = each[cheaper], self._edges[cheaper]
        matrix = csr_array((least, self._columns, self._rows), shape=(len(self.nodes),) * 2)
        return Priced(self, matrix, self._pairs, cheapest)


@dataclass(frozen=True, eq=False)
class Priced:
    graph: Graph
    matrix: csr_array
    pairs: Indices
    """For each entry of the matrix, its row and column as one number."""
    cheapest: Indices
    """The edge behind each entry: the cheapest between those nodes."""

    def distances(self, node: int, *, limit: float = np.inf) -> Floats:
        """The cost from one node to each node; infinite past the limit."""
        return np.asarray(dijkstra(self.matrix, indices=self._place(node), limit=limit))

    def path(self, start: int, end: int) -> Indices:
        """The edges of the cheapest way, in order. There are none if no way joins the two."""
        places = self._place(self.nodes_passed(start, end))
        return self._edges(places[:-1], places[1:])

    def nodes_passed(self, start: int, end: int) -> Indices:
        """The nodes of the cheapest way, in order. There is only the start if no way joins the two."""
        _, onward = dijkstra(self.matrix, indices=self._place(end), return_predecessors=True)
        places = [self._place(start)]
        while (following := onward.item(places[-1])) >= 0:
            places.append(following)
        return np.asarray(self.graph.nodes[np.array(places)])

    def flows(self, origins: Indices, trips: Floats, pull: Floats, *, reach: float) -> Floats:
        """How many pass along each edge, when each origin's trips take the cheapest way to the nodes around.

        Trips are shared among nodes by their `pull`, which fades to nothing at the cost `reach`.
        """
        away, before = dijkstra(
            self.matrix, indices=self._place(origins), limit=reach, return_predecessors=True
        )
        origin, node = np.nonzero(before >= 0)
        drawn = pull[node] * (1 - away[origin, node] / reach)
        load = drawn * (trips / np.bincount(origin, drawn, len(origins)).clip(1e-9))[origin]

        # An edge carries all who end beyond it. Each round hands the loads twice as far back as the last.
        home = len(node)
        row = np.full(before.shape, home)
        row[origin, node] = np.arange(home)
        parent = before[origin, node].astype(np.intp)
        back, load = np.append(row[origin, parent], home), np.append(load, 0)
        while (back < home).any():
            load, back = load + np.bincount(back, load, home + 1), back[back]
        return np.asarray(np.bincount(self._edges(node, parent), load[:home], len(self.graph.start)), float)

    def _place(self, nodes: ArrayLike) -> Indices:
        return np.searchsorted(self.graph.nodes, np.asarray(nodes))

    def _edges(self, these: Indices, those: Indices) -> Indices:
        return self.cheapest[np.searchsorted(self.pairs, these * len(self.graph.nodes) + those)]
