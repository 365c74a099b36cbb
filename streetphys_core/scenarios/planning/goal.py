"""What works are worth: how an outcome answers them at each point, and how the points add up to a benefit."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from scipy.ndimage import map_coordinates
from scipy.sparse import csr_array

from streetphys_core.geo import Floats
from streetphys_core.places.hearing import sound_changes
from streetphys_core.places.surroundings import Indices
from streetphys_core.quantities import INPUTS, quantity, to_decibels, to_energy
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import at_level, ensembles
from streetphys_core.scenarios.interventions import street_values, with_added
from streetphys_core.scenarios.measures import with_effect
from streetphys_core.scenarios.outcomes import Outcome, outcome
from streetphys_core.scenarios.planning.brief import Brief

KNOTS = {
    "greenery": np.array([-0.2, 0, 0.04, 0.1, 0.2, 0.4, 1.5]),
    "road_noise": np.array([0, 0.2, 0.4, 0.6, 0.75, 0.88, 0.96, 1]),
    "spl": np.array([-20, -12, -7, -4, -2, 0]),
    "birdsong": np.array([0, 0.4, 1.5]),
    "shade": np.array([0, 1]),
}
"""The doses, which add up over works, and the amounts of each at which an outcome is worked out.

Greenery and birdsong are -log of the share that stays as it was. `road_noise` is the share of the traffic's
sound energy that goes, `spl` a typed or screened change in dB, and `shade` the share of the sun.
"""
Doses = Mapping[str, Floats]

_MOST_DRAWS = 12
_BATCH = 20_000
_ROUNDING = 1e-5
"""A network's answer to one street differs between batches by less than this share, which is no gain."""


def settled(points: pd.DataFrame, model: ResponseModel, one: Outcome, level: float | None = None) -> Floats:
    """(draws, points): an outcome for a walker who stayed at each point, under each draw from its range."""
    if not one.is_target:
        return one.members(points)
    usual = {name: seen.reference for name, seen in model.card.inputs.items() if name not in points}
    change = ensembles(model)[one.name].settled(points.assign(**usual)[list(model.inputs)].to_numpy(float))
    return at_level(change.T, level or model.card.targets[one.name].typical, one.name, model)


class Response:
    """The change in an outcome at each point under any doses, from a table that is filled once.

    Nothing is gained beyond the model's training range, or from an effect that the brief does not trust.
    """

    def __init__(
        self,
        points: pd.DataFrame,
        heard: pd.DataFrame | None,
        spans: Mapping[str, Floats],
        model: ResponseModel,
        brief: Brief,
        level: float | None,
    ) -> None:
        """`heard` is each point's sound energies, and `spans` the (2, points) least and most of each dose."""
        self._model, self._brief, self._level = model, brief, level
        self._outcome, self._knots = outcome(brief.target, model.card), {name: KNOTS[name] for name in spans}
        points = points[[name for name in points if name in (*INPUTS, *model.inputs, "shade")]]
        today, cells = self._values(points, points), np.array(list(product(*self._knots.values())))
        needed = np.outer(cells.any(axis=1), np.ones(len(points), dtype=bool))
        for (name, knots), doses in zip(self._knots.items(), cells.T, strict=True):
            needed &= np.array([_reaches(knots, knot, spans[name]) for knot in knots])[
                np.searchsorted(knots, doses)
            ]
        tables = np.zeros((len(today), len(points), len(cells)), np.float32)
        pairs = np.argwhere(needed)
        for start in range(0, len(pairs), _BATCH):
            cell, rows = pairs[start : start + _BATCH].T
            here, doses = (
                points.iloc[rows].reset_index(drop=True),
                dict(zip(self._knots, cells[cell].T, strict=True)),
            )
            dosed = _dosed(here, None if heard is None else heard.iloc[rows].reset_index(drop=True), doses)
            change = self._values(dosed, here) - today[:, rows]
            tables[:, rows, cell] = np.where(abs(change) < _ROUNDING * abs(today[:, rows]), 0, change)
        self._tables = tables.reshape(len(today), len(points), *map(len, self._knots.values()))
        self.draws = len(today) - 1

    def __call__(self, points: Indices, doses: Doses, draw: int = 0) -> Floats:
        """Draw 0 is the mean of all."""
        at = [np.interp(doses[name], knots, np.arange(len(knots))) for name, knots in self._knots.items()]
        return np.asarray(map_coordinates(self._tables[draw], [points, *at], float, order=1, mode="nearest"))

    def _values(self, points: pd.DataFrame, today: pd.DataFrame) -> Floats:
        """The mean, and then a few evenly spaced draws if there are several."""
        card = self._model.card
        if self._outcome.is_target:
            distrusted = self._brief.distrusted(card)
            points = pd.DataFrame(
                {
                    name: (today if name in distrusted else points)[name].to_numpy().clip(seen.low, seen.high)
                    for name, seen in card.inputs.items()
                    if name in points
                }
            )
        draws = settled(points, self._model, self._outcome, self._level)
        few = draws[:: -(-len(draws) // _MOST_DRAWS)] if len(draws) > 1 else draws[:0]
        return np.vstack([draws.mean(axis=0), few])


def _reaches(knots: Floats, knot: float, span: Floats) -> np.ndarray:
    """Which points can have a dose that is interpolated from this knot."""
    if knot > 0:
        return np.asarray(span[1] > knots[knots < knot].max())
    return np.asarray(span[0] < knots[knots > knot].min() if knot else np.ones(span.shape[1], dtype=bool))


def _dosed(points: pd.DataFrame, heard: pd.DataFrame | None, doses: Doses) -> pd.DataFrame:
    if heard is not None and "road_noise" in doses:
        quieter = heard.assign(traffic=heard["traffic"] * (1 - doses["road_noise"]))
        points = with_added(points, sound_changes(heard, quieter, points))
    today, steps = street_values(points), {}
    for name in today.keys() & doses.keys():
        effect = doses[name] if name == "spl" else -np.expm1(-doses[name])
        steps[name] = with_effect(name, effect, today) - today[name]
    points = with_added(points, steps)
    return points.assign(shade=points["shade"] + doses["shade"]) if "shade" in doses else points


class Mean:
    """The goal of a better weighted mean."""

    def __init__(self, one: Outcome, sign: int, today: Floats, weights: Floats, level: float) -> None:
        """`weights` are shares of the whole mean, which is `level` in the outcome's scores."""
        self._outcome, self._sign, self._today, self._weights, self._level = one, sign, today, weights, level

    def worth(self, changes: Floats) -> float:
        return float(self._scores(changes, slice(None)).sum())

    def gains(self, now: Floats, steps: csr_array, _credit: float) -> Floats:
        """What each row of (options, points) steps would add to the worth of the changes `now`."""
        point = steps.indices
        gain = self._scores(now[point] + steps.data, point) - self._scores(now, slice(None))[point]
        return np.asarray(csr_array((gain, point, steps.indptr), steps.shape).sum(axis=1))

    def benefit(self, worth: float) -> float:
        """As `Change.benefit` states it."""
        levels = np.array([self._level, self._level + self._sign * worth])
        before, after = to_decibels(levels) if quantity(self._outcome.name).by_energy else levels
        return float(self._sign * self._outcome.size(before, after))

    def _scores(self, changes: Floats, points: Indices | slice) -> Floats:
        if quantity(self._outcome.name).by_energy:
            changes = to_energy(self._today[points]) * (to_energy(changes) - 1)
        return np.asarray(self._sign * self._weights[points] * changes)


class Limit:
    """The goal of bringing places back within a limit. Each needs some progress, and has a weight."""

    def __init__(self, needed: Floats, weights: Floats, progress: Floats) -> None:
        """`progress` is (places, points): how much of each point's change a place feels, for the better."""
        self.needed, self._weights, self.progress = needed, weights, progress

    def worth(self, changes: Floats) -> float:
        return float((self.progress @ changes >= self.needed) @ self._weights)

    def gains(self, now: Floats, steps: csr_array, credit: float) -> Floats:
        """As `Mean.gains`. A place that comes closer earns some `credit`, since two works may clear it."""

        def guide(progress: Floats) -> Floats:
            closed = (progress / np.maximum(self.needed, 1e-9)).clip(0, 1)
            return np.asarray(((progress >= self.needed) + credit * closed**2) @ self._weights)

        so_far = self.progress @ now
        return guide(so_far + steps @ self.progress.T) - guide(so_far)

    def benefit(self, worth: float) -> float:
        return worth
