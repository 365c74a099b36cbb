"""What can be built on each lot of a route or an area, what it costs, and what it does at each point."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from math import comb

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from streetphys_core.geo import Floats, LocalPlane
from streetphys_core.places.cnossos import road_power
from streetphys_core.places.hearing import Hearing
from streetphys_core.places.kerbside import lay
from streetphys_core.places.proposal import at_age, changes_by_each
from streetphys_core.places.shade import midsummer_afternoon, shade
from streetphys_core.places.surroundings import Indices, as_xy, positions
from streetphys_core.quantities import to_decibels, to_energy
from streetphys_core.readers.osm import Extract
from streetphys_core.response.model import ResponseModel
from streetphys_core.scenarios.fit import summed_up
from streetphys_core.scenarios.measures import DRAWN_AS, USUAL_HEIGHT_M, DrawnAs, Measure
from streetphys_core.scenarios.planning.brief import Brief
from streetphys_core.scenarios.planning.goal import KNOTS, Limit, Mean, Response
from streetphys_core.walk import Mask

SHORTEST_M = 50
"""Nobody tenders less."""
TOO_SHORT = f"it is shorter than {SHORTEST_M} m"
NO_QUIETER = "the road is slow or quiet enough that it would take off under 1 dB"

_LEAST_DB = 1.0
_FAINT = 0.004
"""A lot that gives less than this share of a point's traffic noise is not heard there."""
_SEEN_M = 25.0
_TRACE = {"greenery": 0.001, "spl": 0.1, "shade": 0}
_MOST_MIXES = 500
_ONE_STRIP = ("hedge", "planting", "barrier")

Picks = Indices
"""For each lot, the number of its mix. Mix 0 builds nothing."""


@dataclass(frozen=True, eq=False)
class Mapped:
    """The map of some ground."""

    extract: Extract
    plane: LocalPlane
    stations: pd.DataFrame
    """Described, each with its `lot`. Things are laid at those with a `spot`."""
    hearing: Hearing
    rows: Indices
    """The points' rows in `hearing`."""
    piece_lots: Indices
    """The lot of each of its pieces of road, or -1."""

    def laid(self, kind: DrawnAs, lots: Mask, years: float) -> gpd.GeoDataFrame:
        return at_age(lay(kind, USUAL_HEIGHT_M[kind], self.spots(lots), self.plane), years)

    def spots(self, lots: Mask) -> pd.DataFrame:
        return self.stations[lots[self.stations["lot"]] & self.stations["spot"]]

    def roads(self, measures: Sequence[Measure], built: Mask) -> pd.DataFrame:
        """The pieces of road, where `built` is (lots, measures)."""
        pieces = self.hearing.pieces.copy()
        for measure, lots in zip(measures, built.T, strict=True):
            if measure.lever and (rows := np.append(lots, False)[self.piece_lots]).any():
                for column, values in measure.on_road(pieces[rows]).items():
                    pieces.loc[rows, column] = values
        return pieces

    def shade_added(self, points: pd.DataFrame, features: gpd.GeoDataFrame) -> Floats:
        at = midsummer_afternoon(self.plane.lat, self.plane.lon)
        added = shade(points, self.extract, at, features=features) - shade(points, self.extract, at)
        return np.asarray(added.fillna(0))


@dataclass(frozen=True, eq=False)
class Ground:
    """Where people walk, and the lots on which things may be built."""

    points: pd.DataFrame
    """With their inputs, none of them missing."""
    lots: gpd.GeoDataFrame
    """Lines with `street`, `length_m` to pay for, `rank` (the worst first), and why they are `barred`, if so.

    Those `on_road` take the measures that act on a road, and the rest take all others.
    """
    own: tuple[Indices, Indices]
    """Each lot with each point on it."""
    mapped: Mapped | None


class Site:
    """Ground with each lot's mixes of measures, and the worth of any choice of them.

    The street model is run once for each measure, with it built wherever it fits. A point's change in view
    is then put down to the nearest lot, and its change in sound to each lot's own pieces of road.
    """

    def __init__(
        self,
        ground: Ground,
        measures: Sequence[Measure],
        goal: Mean | Limit,
        model: ResponseModel,
        brief: Brief,
        level: float | None = None,
    ) -> None:
        self.ground, self.measures, self.goal, self._brief = ground, measures, goal, brief
        self.suited, self.reasons = self._fit()
        self.fits: Mask = self.suited & (self.reasons == "")
        self.mixes = _mixes(measures, mapped=ground.mapped is not None)
        allowed = ~(self.mixes & ~self.fits[:, None]).any(axis=2)
        prices = self.mixes @ np.array([measure.cost_per_m for measure in measures])
        self.costs: Floats = np.where(allowed, np.outer(ground.lots["length_m"], prices), np.inf)
        """(lots, mixes), and infinite where a mix does not fit."""

        # A pair is a lot with a point that it affects, and an entry is a pair under one of the lot's mixes.
        count, effects = len(ground.points), [*self._typed(), *self._planted(), *self._heard()]
        keys = np.unique(np.concatenate([[0], *(lot * count + point for _, _, lot, point, _ in effects)]))
        pair_lot, self._pair_point = np.divmod(keys, count)
        pair, mix = np.nonzero(allowed[pair_lot])
        order = np.argsort(pair_lot[pair] * len(self.mixes) + mix, kind="stable")
        self._pair, self._mix = pair[order], mix[order]
        self._lot, self._point = pair_lot[self._pair], self._pair_point[self._pair]
        options = self._lot * len(self.mixes) + self._mix
        self._starts = np.searchsorted(options, np.arange(self.costs.size + 1))
        self._doses: dict[str, Floats] = {}
        spans: dict[str, Floats] = {}
        for name, mixes, lot, point, dose in effects:
            at_pair = _sums(np.searchsorted(keys, lot * count + point), dose, len(keys))
            self._doses[name] = self._doses.get(name, 0.0) + at_pair[self._pair] * mixes[self._mix]
            ends = [_sums(point, side(dose, 0), count) for side in (np.minimum, np.maximum)]
            spans[name] = np.array(ends, dtype=float) + spans.get(name, 0.0)
        heard = ground.mapped and ground.mapped.hearing.today.iloc[ground.mapped.rows]
        spans = {name: spans[name] for name in KNOTS if name in spans}
        self.response = Response(ground.points, heard, spans, model, brief, level)

    @property
    def size(self) -> int:
        """A measure of how long `gains` takes."""
        return len(self._pair)

    def cost(self, picks: Picks) -> float:
        return float(self.costs[np.arange(len(picks)), picks].sum())

    def changes(self, picks: Picks, draw: int = 0) -> Floats:
        """At each point, in the outcome's unit."""
        totals = self._totals(self._at_pairs(picks))
        return self.response(np.arange(len(self.ground.points)), totals, draw)

    def worth(self, picks: Picks, draw: int = 0) -> float:
        return self.goal.worth(self.changes(picks, draw))

    def gains(self, picks: Picks, draw: int = 0, credit: float = 0) -> Floats:
        """(lots, mixes): what each mix adds to an empty lot, with all other lots as picked."""
        at_pairs = self._at_pairs(picks)
        totals = self._totals(at_pairs)
        now = self.response(np.arange(len(self.ground.points)), totals, draw)
        doses = {
            name: totals[name][self._point] - at_pairs[name][self._pair] + dose
            for name, dose in self._doses.items()
        }
        steps = self.response(self._point, doses, draw) - now[self._point]
        by_option = csr_array((steps, self._point, self._starts), (self.costs.size, len(now)))
        fitting = np.flatnonzero(np.isfinite(self.costs))
        gains = np.zeros(self.costs.shape)
        gains.flat[fitting] = self.goal.gains(now, by_option[fitting], credit)
        return np.where(np.isfinite(self.costs), gains - gains[:, :1], 0)

    def _at_pairs(self, picks: Picks) -> dict[str, Floats]:
        chosen = np.flatnonzero(self._mix == picks[self._lot])
        pairs = len(self._pair_point)
        return {name: _sums(self._pair[chosen], dose[chosen], pairs) for name, dose in self._doses.items()}

    def _totals(self, at_pairs: dict[str, Floats]) -> dict[str, Floats]:
        count = len(self.ground.points)
        return {name: _sums(self._pair_point, dose, count) for name, dose in at_pairs.items()}

    def _fit(self) -> tuple[Mask, np.ndarray]:
        """(lots, measures): whether a lot is of the kind for a measure, and if so why it is ruled out."""
        lots, mapped = self.ground.lots, self.ground.mapped
        barred = lots["barred"].to_numpy(object)[:, None].repeat(len(self.measures), axis=1)
        if mapped is None:
            return np.ones(barred.shape, dtype=bool), barred
        places = summed_up(mapped.stations, mapped.stations["lot"].to_numpy())
        reasons = np.column_stack([measure.ruled_out(places) for measure in self.measures])
        reasons = np.where((reasons == "") | ((barred != "") & (barred != TOO_SHORT)), barred, reasons)
        today = self._power(mapped, mapped.hearing.pieces)
        for own, measure in zip(reasons.T, self.measures, strict=True):
            if measure.lever:
                after = self._power(mapped, mapped.roads([measure], np.ones((len(lots), 1), dtype=bool)))
                own[(own == "") & (after >= today * to_energy(-_LEAST_DB))] = NO_QUIETER
        on_road = np.array([measure.lever is not None for measure in self.measures])
        return lots["on_road"].to_numpy()[:, None] == on_road, reasons

    def _power(self, mapped: Mapped, pieces: pd.DataFrame) -> Floats:
        power = road_power(pieces) * pieces["length_m"].to_numpy()
        return _sums(mapped.piece_lots + 1, power, len(self.ground.lots) + 1)[1:]

    def _typed(self) -> Iterator[tuple[str, Mask, Indices, Indices, Floats]]:
        """Each effect as its dose's name, the mixes that have it, and its lots, points and doses."""
        lot, point = self.ground.own
        for index, measure in enumerate(self.measures):
            typed, fits = measure.beyond_the_map() if self.ground.mapped else measure, self.fits[lot, index]
            for name, effect in typed.aged(self._brief.years).effects.items():
                dose = effect if name == "spl" else -np.log1p(-min(effect, 0.99))
                if fits.any():
                    yield name, self.mixes[:, index], lot[fits], point[fits], np.full(fits.sum(), dose)

    def _planted(self) -> Iterator[tuple[str, Mask, Indices, Indices, Floats]]:
        mapped, points, for_shade = self.ground.mapped, self.ground.points, self._brief.target == "shade"
        if mapped is None:
            return
        kinds = ["trees" if for_shade and measure.grows else measure.action for measure in self.measures]
        designs = {
            index: mapped.laid(kind, self.fits[:, index], self._brief.years)
            for index, laid in enumerate(kinds)
            for kind in DRAWN_AS
            if kind == laid and len(mapped.spots(self.fits[:, index]))
        }
        if for_shade:
            found = [{"shade": mapped.shade_added(points, design)} for design in designs.values()]
        else:
            bare = np.maximum(1 - points["greenery"].to_numpy(), 1e-6)
            found = [
                {
                    "greenery": -np.log1p(-np.minimum(changes["greenery"].to_numpy() / bare, 0.99)),
                    "spl": to_decibels(1 - changes["kept_off"].to_numpy().clip(max=0.99)),
                }
                for changes in changes_by_each(points, mapped.extract, list(designs.values()), _SEEN_M)
            ]
        xy = mapped.plane.to_metres(*positions(points))
        for index, doses in zip(designs, found, strict=True):
            spots = mapped.spots(self.fits[:, index])
            away_m, nearest = KDTree(as_xy(spots["at"].to_numpy())).query(xy)
            for name, dose in doses.items():
                if len(point := np.flatnonzero((away_m <= _SEEN_M) & (np.abs(dose) > _TRACE[name]))):
                    lot = spots["lot"].to_numpy()[nearest[point]]
                    yield name, self.mixes[:, index], lot, point, dose[point]

    def _heard(self) -> Iterator[tuple[str, Mask, Indices, Indices, Floats]]:
        """Two measures on one road do not add up, so each mix of them is heard by itself."""
        mapped, lots = self.ground.mapped, len(self.ground.lots)
        if mapped is None:
            return
        hearing, piece = mapped.hearing, np.flatnonzero(mapped.piece_lots >= 0)
        traffic = np.maximum(hearing.today["traffic"].to_numpy(), 1e-9)
        point_of = np.full(len(traffic), -1)
        point_of[mapped.rows] = np.arange(len(mapped.rows))
        for number in np.flatnonzero(self.mixes @ [measure.lever is not None for measure in self.measures]):
            fitting = self.fits[:, self.mixes[number]].all(axis=1)
            after = mapped.roads(self.measures, np.outer(fitting, self.mixes[number]))
            less = (road_power(hearing.pieces) - road_power(after)) * after["length_m"].to_numpy()
            by_lot = csr_array((less[piece], (piece, mapped.piece_lots[piece])), (len(less), lots))
            by_lot.eliminate_zeros()
            gone = (hearing.paths @ (hearing.members @ by_lot)).tocoo()
            row = hearing.rows[gone.row]
            share = gone.data / traffic[row]
            if (kept := (share > _FAINT) & (point_of[row] >= 0)).any():
                only = np.arange(len(self.mixes)) == number
                yield "road_noise", only, gone.col[kept].astype(np.intp), point_of[row[kept]], share[kept]


def _mixes(measures: Sequence[Measure], *, mapped: bool) -> Mask:
    """(mixes, measures): the sets that can share a lot, the empty one first.

    One strip holds a hedge, a bed or a barrier, and a road has one limit and one surface. Of a long
    catalogue, only a few measures go together.
    """
    places = [
        measure.lever[0].label
        if measure.lever
        else "strip"
        if measure.action in _ONE_STRIP
        else measure.action or index
        for index, measure in enumerate(measures)
    ]
    count = len(measures)
    most = np.searchsorted(np.cumsum([comb(count, size) for size in range(count + 1)]), _MOST_MIXES, "right")
    sets = [
        chosen
        for chosen in chain.from_iterable(combinations(range(count), size) for size in range(most))
        if len({places[index] for index in chosen}) == len(chosen)
        and not (mapped and len({measures[index].lever is None for index in chosen}) > 1)
    ]
    return np.array([np.isin(np.arange(count), chosen) for chosen in sets])


def _sums(groups: Indices, values: Floats, count: int) -> Floats:
    return np.asarray(np.bincount(groups, values, count), dtype=float)
