"""The shortest way between two points, and calmer, quieter, greener or shadier ones within a detour.

Costs for each segment find the candidates. The response model then walks them second by second, so that
the order of the streets and what carries over from one to the next decide which is the calmest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from streetphys_core.area.network import Network, walkable_network
from streetphys_core.area.paths import NotJoined, Place, Reach, line_of, reach_between, street_on
from streetphys_core.area.screen import YARDSTICKS, mean_outcomes, rankable, settled_outcomes
from streetphys_core.area.survey import DESCRIBED, Survey, read_area_map, survey_network
from streetphys_core.errors import InputError
from streetphys_core.geo import ELLIPSOID, Floats
from streetphys_core.notebook import tables_html
from streetphys_core.places.corrections import Layer, LayerKind, with_inventories
from streetphys_core.places.shade import midsummer_afternoon, read_moment, shade
from streetphys_core.places.surroundings import Indices
from streetphys_core.quantities import mean_of, quantity
from streetphys_core.readers.osm import Bounds, Extract, widened
from streetphys_core.recordings.build import Note
from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.response.predict import first_values, input_values, predict
from streetphys_core.scenarios.outcomes import Outcome
from streetphys_core.street import Street
from streetphys_core.walk import DEFAULT_PACE_M_S, Source, runs, with_values

Preference = Literal["calm", "quiet", "green", "shade", "short"]
TITLES: dict[Preference, str] = {
    "short": "shortest",
    "calm": "calmest",
    "quiet": "quietest",
    "green": "greenest",
    "shade": "shadiest",
}
USUAL_DETOUR_PERCENT = 20.0
MOST_DETOUR_PERCENT = 300.0

_MOST_OTHERS = 3
_KEENNESS = (0.25, 0.5, 1, 2, 4, 8, 24)
"""How many metres more a metre of poor street is worth, in each of the searches for one preference."""
_AGAIN_COST = 1.6
"""Each search is repeated with its own result this much dearer, which finds the next best way."""
_FLIGHT_M = 40
"""In those searches a flight of steps is as bad as this much poor street. The model knows no effort."""
_FINALISTS = 6
_APART_M, _DISTINCT_SHARE = 25.0, 0.15
"""Two routes are distinct if this share of one lies this far from the other. The far pavement does not."""
_WORTH_OFFERING = 0.02
"""A route must gain this share of the difference between a poor and a good street."""
_FURTHEST_ROUND_M = 10_000
"""Where nothing near joins two points, a way round that is this much longer is looked for."""
_WINDING = 1.5
"""The first guess at how much longer than a straight line the shortest way is."""


@dataclass(frozen=True, eq=False)
class Route:
    """One way between the two points."""

    titles: tuple[str, ...]
    """What it is the best at among those offered, such as "calmest"."""
    line: shapely.LineString
    """In (lon, lat)."""
    figures: dict[str, float]
    """Its row of `Routes.table`."""
    between: tuple[str, ...]
    """The names of its first and its last named street, if it has any."""

    @property
    def name(self) -> str:
        *others, last = self.titles or ("another way",)
        return (f"{', '.join(others)} and {last}" if others else last).capitalize()

    @property
    def full_name(self) -> str:
        """Such as "Calmest: Mill Lane to High Street"."""
        return f"{self.name}: {' to '.join(self.between)}" if self.between else self.name

    def street(self, osm: Extract | Path | str, *, layers: tuple[Layer, ...] = ()) -> Street:
        """The route with its inputs for each second. `osm` is the map that it was found on."""
        return street_on(self.line, self.full_name, osm, layers)


@dataclass(frozen=True, eq=False)
class Routes:
    """The shortest route, then up to three others from the calmest down."""

    offered: tuple[Route, ...]
    best: Route
    """The one that suits the preference."""
    notes: tuple[str, ...]
    outcomes: dict[str, Outcome]
    """What they were chosen on, and how pleasant they sound."""
    model_label: str

    def table(self) -> pd.DataFrame:
        """The routes side by side: lengths, minutes, mean outcomes, flights of `steps` and `crossings`."""
        return pd.DataFrame([{"route": route.name} | route.figures for route in self.offered])

    def in_words(self) -> pd.DataFrame:
        """The same for people to read, with a row for each route and a column for each figure."""

        def worded(figures: dict[str, float]) -> dict[str, str]:
            extra = figures["extra_minutes"]
            return {
                "Length": f"{round(figures['length_m'], -1):,.0f} m",
                "Time": f"{max(figures['minutes'], 1):.0f} min",
                "Extra time": f"+{extra:.1f} min" if extra >= 0.05 else "none",
                **{quantity(name).label: one.text(figures[name]) for name, one in self.outcomes.items()},
                "Flights of steps": f"{figures['steps']:.0f}",
                "Main roads to cross": f"{figures['crossings']:.0f}",
            }

        return pd.DataFrame([worded(one.figures) for one in self.offered], [one.name for one in self.offered])

    def _repr_html_(self) -> str:
        return tables_html({"Routes": self.table()}, *self.notes, self.model_label)


class Ground(NamedTuple):
    """The part of a map that a detour can reach."""

    survey: Survey
    extract: Extract
    layers: tuple[Layer, ...]
    at: datetime
    """The time for shade."""

    def walk(self, route: Route) -> pd.DataFrame:
        """A route's walk table, with its inputs and its shade."""
        walk = route.street(self.extract, layers=self.layers).walk
        shaded = shade(walk, with_inventories(self.extract, self.layers), self.at)
        return with_values(walk, "shade", shaded, Source.ESTIMATED)


@dataclass(frozen=True, eq=False)
class _Candidate:
    survey: Survey
    walked: pd.DataFrame
    """Its legs, as `Reach.walked` gives them."""

    @cached_property
    def length_m(self) -> float:
        return float((self.walked["to_m"] - self.walked["from_m"]).abs().sum())

    @cached_property
    def rows(self) -> Indices:
        """The survey's point that stands for each second."""
        segment, from_m, to_m = (self.walked[name].to_numpy() for name in ("segment", "from_m", "to_m"))
        ends_m = np.abs(to_m - from_m).cumsum()
        gone_m = np.arange(0, ends_m[-1], DEFAULT_PACE_M_S)
        leg = np.searchsorted(ends_m[:-1], gone_m, side="right")
        along_m = to_m[leg] - np.sign(to_m - from_m)[leg] * (ends_m[leg] - gone_m)
        points = self.survey.points
        first, stop = np.searchsorted(points["segment"].to_numpy(), [segment[leg], segment[leg] + 1])
        place = (along_m / points["length_m"].to_numpy()[first]).astype(np.intp)
        return np.asarray(np.minimum(first + place, stop - 1))

    @cached_property
    def walk(self) -> pd.DataFrame:
        """Its inputs for each second."""
        return self.survey.points.iloc[self.rows].reset_index(drop=True)

    @cached_property
    def xy(self) -> Floats:
        return self.survey.network.plane.to_metres(self.walk["lat"], self.walk["lon"])

    def differs_from(self, other: "_Candidate") -> bool:
        away_m, _ = KDTree(other.xy).query(self.xy, distance_upper_bound=_APART_M)
        return bool(np.isinf(away_m).mean() >= _DISTINCT_SHARE)


class _Judge:
    """The mean outcomes of candidates. All set out in the state of the shortest's first seconds."""

    def __init__(self, model: ResponseModel, shortest: _Candidate) -> None:
        self.model = model
        self.usual = {
            name: seen.reference for name, seen in model.card.inputs.items() if name not in DESCRIBED
        }
        self.start = first_values(input_values(shortest.walk.assign(**self.usual), model.inputs))
        self.known: dict[_Candidate, dict[str, float]] = {}

    def outcomes(self, candidate: _Candidate) -> dict[str, float]:
        if candidate not in self.known:
            inputs = candidate.walk[list(DESCRIBED)].assign(**self.usual)
            targets = predict(inputs, self.model, start=self.start).mean
            self.known[candidate] = {
                name: quantity(name).mean(targets[name] if one.is_target else one.along(inputs))
                for name, one in mean_outcomes(self.model).items()
            }
        return self.known[candidate]


def find_routes(
    osm: Path | str | Survey,
    start: Place,
    end: Place,
    *,
    prefer: Preference = "calm",
    detour_percent: float = USUAL_DETOUR_PERCENT,
    step_free: bool = False,
    model: ResponseModel | None = None,
) -> Routes:
    """The ways from `start` to `end`, each (lat, lon), on a map or on a screened area's `.survey`.

    None is longer than the shortest by more than the detour. `step_free` leaves out stairs, ways that are
    closed to wheelchairs and steep inclines, as far as the map shows them.
    """
    if prefer not in TITLES:
        raise InputError(f"{prefer} is not a preference. Choose from {', '.join(TITLES)}.")
    _check(start, end, detour_percent)
    if not isinstance(osm, Survey):
        osm = ground_between(Path(osm), start, end, detour_percent=detour_percent, step_free=step_free).survey
    survey, model = osm, model or load_model()
    reach = reach_between(survey.network, start, end, detour_percent=detour_percent, step_free=step_free)
    goals: dict[Preference, str] = {
        "calm": next(iter(rankable(model))),
        "quiet": "spl",
        "green": "greenery",
        "shade": "shade",
    }
    near = survey.points[survey.points["segment"].isin(reach.legs["segment"])]
    settled, yardsticks = settled_outcomes(near, model), settled_outcomes(YARDSTICKS, model)
    span = (yardsticks.loc["good"] - yardsticks.loc["poor"]).abs().clip(lower=1e-9)
    candidates = _candidates(survey, reach, settled[list(goals.values())], span)
    judge = _Judge(model, candidates[0])

    def score(candidate: _Candidate, name: str, *, roughly: bool = False) -> float:
        """Higher is better, and a good street lies 1 above a poor one. `roughly` spares running the model."""
        if name in model.targets and not roughly:
            value = judge.outcomes(candidate)[name]
        else:
            value = mean_of(settled[name].loc[candidate.rows])
        return float(quantity(name).better * value / span[name])

    offered = candidates[:1]
    for preference in sorted(goals, key=lambda one: one != prefer):
        name = goals[preference]
        promising = sorted(candidates, key=lambda one: -score(one, name, roughly=True))
        distinct = (one for one in promising if all(one.differs_from(other) for other in offered))
        finalists = list(islice(distinct, _FINALISTS if name in model.targets else 1))
        winner = max(finalists, key=lambda one: score(one, name), default=offered[0])
        gain = score(winner, name) - max(score(one, name) for one in offered)
        if gain >= _WORTH_OFFERING and len(offered) <= _MOST_OTHERS:
            offered.append(winner)
    offered[1:] = sorted(offered[1:], key=lambda one: -score(one, goals["calm"]))

    holders: dict[Preference, int] = {"short": 0}
    for preference, name in goals.items():
        scores = [score(one, name) for one in offered]
        holders[preference] = int(np.argmax(scores)) if max(scores) - scores[0] >= _WORTH_OFFERING else 0
    routes = tuple(
        _route(one, [TITLES[key] for key, holder in holders.items() if holder == number], judge, reach)
        for number, one in enumerate(offered)
    )
    notes = {
        f"No other way within a detour of {detour_percent:g}% is noticeably better.": len(routes) == 1,
        "The map is too thin to show the view along part of the way, so it is assumed there.": any(
            one.walk["thin"].any() for one in offered
        ),
        "Figures in a tunnel are those of the ground above it.": any(
            one.figures["tunnel_m"] for one in routes
        ),
        "Step-free goes by the map's tags, and takes no account of kerbs or untagged slopes.": step_free,
    }
    said = tuple(words for words, holds in notes.items() if holds)
    shown = {name: one for name, one in rankable(model).items() if name == goals["calm"] or not one.is_target}
    return Routes(routes, routes[holders[prefer]], said, shown, model.card.label)


def ground_between(
    osm: Path,
    start: Place,
    end: Place,
    *,
    detour_percent: float = USUAL_DETOUR_PERCENT,
    step_free: bool = False,
    layers: Mapping[LayerKind, Path | str] | None = None,
    at: datetime | str | None = None,
    note: Note | None = None,
) -> Ground:
    """Read and survey no more of a map than the detour between two points can reach."""
    _check(start, end, detour_percent)
    at = read_moment(at) if isinstance(at, str) else at or midsummer_afternoon(*start)
    straight_m = ELLIPSOID.line_length(*np.transpose([start, end])[::-1])

    def read(longest_m: float) -> tuple[Extract, tuple[Layer, ...], Network, Reach]:
        bounds = _around(start, end, np.sqrt(longest_m**2 - straight_m**2) / 2)
        extract, own = read_area_map(osm, bounds, layers, subject="The route", note=note)
        network = walkable_network(extract)
        reach = reach_between(network, start, end, detour_percent=detour_percent, step_free=step_free)
        return extract, own, network, reach

    guess_m = (straight_m + 200) * _WINDING * (1 + detour_percent / 100)
    try:
        extract, own, network, reach = read(guess_m)
    except NotJoined:
        extract, own, network, reach = read(guess_m := guess_m + _FURTHEST_ROUND_M)
    if reach.limit_m > guess_m:
        extract, own, network, reach = read(reach.limit_m)
    reached = network.only(network.segments.index.isin(reach.legs["segment"]))
    return Ground(survey_network(reached, extract, layers=own, at=at), extract, own, at)


def _check(start: Place, end: Place, detour_percent: float) -> None:
    for which, (lat, lon) in {"start": start, "end": end}.items():
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            raise InputError(f"The {which} ({lat:g}, {lon:g}) is not in degrees. Give its latitude first.")
    if not 0 <= detour_percent <= MOST_DETOUR_PERCENT:
        raise InputError(f"A detour must be 0 to {MOST_DETOUR_PERCENT:g} percent, not {detour_percent:g}.")


def _around(start: Place, end: Place, margin_m: float) -> Bounds:
    (south, west), (north, east) = np.sort([start, end], axis=0).tolist()
    return widened((west, south, east, north), margin_m)


def _candidates(survey: Survey, reach: Reach, settled: pd.DataFrame, span: pd.Series) -> list[_Candidate]:
    """The shortest way, then each other within the detour that some search by `settled`'s columns finds."""
    segment = reach.legs["segment"].to_numpy()
    unknown = (survey.segments["tunnel"] | survey.segments["thin"]).to_numpy()[segment]
    means = settled.groupby(survey.points["segment"]).mean().loc[segment]
    flights = survey.segments["steps"].to_numpy()[segment] * _FLIGHT_M / reach.length_m.clip(1)
    paths = [reach.search()]
    for name in settled:
        worse = -quantity(str(name)).better * means[name].to_numpy() / span[name]
        # Sound is averaged by energy, so a little of a loud street outweighs much of a middling one.
        worse = (worse - worse.min()) ** (3 if quantity(str(name)).by_energy else 1)
        worse[unknown] = worse.max()
        for keenness in _KEENNESS:
            per_metre = 1 + keenness * (worse + flights)
            paths.append(reach.search(per_metre))
            per_metre[paths[-1]] *= _AGAIN_COST
            paths.append(reach.search(per_metre))
    different = {path.tobytes(): path for path in paths}.values()
    within = [path for path in different if reach.length_m[path].sum() <= reach.limit_m + 1e-6]
    return [_Candidate(survey, reach.walked(path)) for path in within]


def _route(candidate: _Candidate, titles: list[str], judge: _Judge, reach: Reach) -> Route:
    network, walked = candidate.survey.network, candidate.walked
    line, segments = line_of(network, walked), network.segments.iloc[walked["segment"]]
    extra_m = round(candidate.length_m - reach.shortest_m, 3) + 0.0
    figures = {
        "length_m": candidate.length_m,
        "minutes": candidate.length_m / DEFAULT_PACE_M_S / 60,
        "extra_minutes": extra_m / DEFAULT_PACE_M_S / 60,
        **judge.outcomes(candidate),
        "steps": len(runs(segments["steps"])),
        "crossings": network.main_crossings(line),
        "tunnel_m": float((walked["to_m"] - walked["from_m"]).abs()[segments["tunnel"].to_numpy()].sum()),
    }
    names = segments["name"].dropna().tolist()
    return Route(tuple(titles), line, figures, tuple(dict.fromkeys(names[:1] + names[-1:])))
