"""Which streets of an area most need work: how bad each one is, times how many walk it."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.area.paths import along_street, street_on
from streetphys_core.area.survey import DESCRIBED, Survey, read_area_map, read_boundary, survey_area
from streetphys_core.area.walkers import check_walker_counts, with_counted
from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.places.corrections import Layer, LayerKind
from streetphys_core.places.shade import read_moment
from streetphys_core.places.surroundings import Progress
from streetphys_core.quantities import quantity
from streetphys_core.readers.counts import read_walker_counts
from streetphys_core.readers.osm import Extract
from streetphys_core.recordings.build import Note
from streetphys_core.response.model import ResponseModel, load_model
from streetphys_core.response.predict import at_level, ensembles
from streetphys_core.scenarios.outcomes import STREET_OUTCOMES, Outcome, outcomes
from streetphys_core.street import Street

YARDSTICKS = pd.DataFrame(
    [
        (0.30, 0.18, 0.27, 0.18, 50.0, 0.2, 0.4, 0.2, 0.0, 0.8),
        (0.05, 0.20, 0.40, 0.28, 70.0, 0.9, 0.0, 0.2, 0.0, 0.0),
    ],
    index=["good", "poor"],
    columns=list(DESCRIBED),
)
"""Two streets that fix the scale of `badness`: 0 on the good one, or a better, and 1 on the poor one."""

WORST_PART_M = 500
"""A longer street is judged on this much of it, so that its quiet end does not hide its busy one."""
_LEAST_STREET_M = 200
"""A street's priority is spread over at least this length, so that one bad corner does not lead the list."""
_MANY_WALKERS, _FEW_WALKERS = 0.75, 0.25
"""Of the area's named streets, by length, this share has fewer."""
_COLUMNS = ("name", "highway", "role", "length_m", "greenery", "spl", "shade")
_TAGS = ("steps", "tunnel", "bridge", "main_crossing", "by_school", "by_playground", "thin")


@dataclass(frozen=True, eq=False)
class Area:
    """A screened area. `dataclasses.replace` with other keywords ranks it anew, in a fraction of a second."""

    survey: Survey
    model: ResponseModel
    settled: pd.DataFrame
    """`settled_outcomes` at the survey's points."""
    _: KW_ONLY
    outcome: str
    """What a street is judged on: one of `outcomes`."""
    counts: gpd.GeoDataFrame | None = None
    """The user's counts of walkers, as `read_walker_counts` gives them."""
    school_weight: float = 1.0
    playground_weight: float = 1.0

    def __post_init__(self) -> None:
        _check(self.model, self.outcome, self.school_weight, self.playground_weight)

    @property
    def outcomes(self) -> dict[str, Outcome]:
        return rankable(self.model)

    @cached_property
    def segments(self) -> gpd.GeoDataFrame:
        """The survey's segments with each outcome, `walkers`, `walkers_source`, `weight` and `priority`.

        `priority` is `badness` times `walkers` times `weight`. It is NaN on thin ground and in tunnels.
        """
        network, found = self.survey.network, self.survey.segments
        means = {name: self.survey.mean(self.settled[name]) for name in self.settled if name not in found}
        walkers, counted = found["walkers"], np.zeros(len(found), dtype=bool)
        if self.counts is not None:
            walkers, counted, _ = with_counted(network, self.counts)
        by_school = np.where(found["by_school"], self.school_weight, np.nan)
        by_playground = np.where(found["by_playground"], self.playground_weight, np.nan)
        weight = np.nan_to_num(np.fmax(by_school, by_playground), nan=1)
        bad = self.survey.mean(badness(self.settled[self.outcome], self.model))
        bad = np.where(found["thin"] | found["tunnel"], np.nan, bad)
        return found.assign(
            **means,
            walkers=walkers,
            walkers_source=np.where(counted, "counted", "estimated"),
            weight=weight,
            badness=bad,
            priority=bad * walkers * weight,
        )

    @cached_property
    def points(self) -> pd.DataFrame:
        """The survey's points with each outcome, and `walked_m`: the weighted metres walked there in a day.

        That is 0 where a segment is not ranked, and it adds up without counting a street twice.
        """
        points, segments = self.survey.points, self.segments
        walkers = (segments["walkers"] * segments["weight"]).where(segments["priority"].notna(), 0)
        walked_m = walkers.to_numpy()[points["segment"]] * points["share"] * points["length_m"]
        return points.assign(**self.settled, walked_m=walked_m)

    @cached_property
    def streets(self) -> pd.DataFrame:
        """The streets that need work, the most urgent first, each with its `rank` and its `reason`.

        A street takes in its pavements, and its `length_m` counts them once. Its other figures are those
        that walkers meet on its `WORST_PART_M`. `street` is its number in `segments`, and `segment`
        its worst.
        """
        segments, points = self.segments, self.points
        rows = segments.drop(columns="geometry").iloc[points["segment"]].set_axis(points.index)
        listed = rows["priority"].notna() & (rows["role"] != "crossing")
        listed &= rows["name"].notna() | ((rows["role"] == "road") & (rows["highway"] != "service"))
        rows = rows[listed].sort_values("priority", ascending=False, kind="stable")
        points = points.loc[rows.index]
        once_m = points["length_m"] * points["share"]
        room_m = WORST_PART_M - (once_m.groupby(rows["street"]).cumsum() - once_m)
        judged_m = room_m.clip(0, once_m)

        def total(values: pd.Series) -> pd.Series:
            return values.groupby(rows["street"]).sum()

        def as_walked(values: Floats) -> pd.Series:
            weights = judged_m * (rows["walkers"] + 1e-9)
            return total(weights * values) / total(weights)

        length_m, part_m = total(once_m), total(judged_m)
        kinds = once_m.where(rows["role"] == "road", once_m / 100).groupby([rows["street"], rows["highway"]])
        highway = kinds.sum().sort_values().reset_index("highway")["highway"].groupby("street").last()
        streets = pd.DataFrame(
            {
                "name": rows["name"].groupby(rows["street"]).first().fillna("Unnamed road"),
                "highway": highway,
                "segment": points["segment"].groupby(rows["street"]).first(),
                "length_m": length_m,
                **{name: quantity(name).average(points[name], as_walked) for name in self.settled},
                "walkers": total(rows["walkers"] * judged_m) / part_m,
                "counted": total((rows["walkers_source"] == "counted") * judged_m) >= part_m / 2,
                "by_school": total(rows["by_school"] * judged_m) > 0,
                "by_playground": total(rows["by_playground"] * judged_m) > 0,
                "priority": total(rows["priority"] * judged_m) / part_m.clip(lower=_LEAST_STREET_M),
            },
            length_m.index,
        )
        streets = streets.assign(reason=self._reasons(streets))[streets["priority"] > 0]
        streets["walkers_source"] = np.where(streets.pop("counted"), "counted", "estimated")
        streets = streets.sort_values("priority", ascending=False, kind="stable").reset_index()
        first = ["name", "reason", "priority"]
        ranked = streets[[*first, *streets.columns.drop(first)]]
        ranked.insert(0, "rank", np.arange(1, len(ranked) + 1))
        return ranked

    @cached_property
    def notes(self) -> list[str]:
        """What the figures rest on, and what was left out, for the user."""
        notes = ["Walkers are a rough estimate from the network, homes, shops and stops."]
        if self.counts is not None:
            notes = [with_counted(self.survey.network, self.counts)[2]]
            if (self.segments["walkers_source"] == "estimated").any():
                notes.append("Where there is no count, walkers are a rough estimate from the map.")
        if thin := np.average(self.segments["thin"], weights=self.segments["length_m"]):
            amount = "all" if self.segments["thin"].all() else f"{np.clip(thin, 0.01, 0.99):.0%}"
            notes.append(
                f"The map lacks buildings or land cover along {amount} of the network. "
                "The view is assumed there, and those streets are not ranked."
            )
        return notes

    def table(self) -> gpd.GeoDataFrame:
        """A line for each segment, as `streetphys area` writes it."""
        ranked = self.streets.set_index("street")[["rank", "reason"]].astype({"rank": "Int64"})
        columns = dict.fromkeys([*_COLUMNS, *self.settled, "walkers", "walkers_source", "priority"])
        table = self.segments.join(ranked, on="street")[[*columns, "rank", "reason", *_TAGS, "geometry"]]
        return table.assign(
            rank=table["rank"].where(table["priority"].notna()),
            reason=table["reason"].where(table["priority"].notna()),
            greenery_source=np.where(table["thin"], "assumed", "estimated"),
            model_label=self.model.card.label,
        )

    def street_table(self) -> pd.DataFrame:
        """The ranked streets, as `streetphys area --streets` writes them."""
        return self.streets.drop(columns=["street", "segment"]).assign(model_label=self.model.card.label)

    def rank_of(self, segment: int) -> int | None:
        """The rank of a segment's street; None if either is not ranked."""
        ranks = self.streets["rank"][self.streets["street"] == self.segments.at[segment, "street"]]
        return int(ranks.iloc[0]) if len(ranks) and pd.notna(self.segments.at[segment, "priority"]) else None

    def worst_segment(self, rank: int) -> int:
        return int(self.streets["segment"].iloc[rank - 1])

    def lines_with(self, segment: int) -> gpd.GeoSeries:
        """The segments of one street, from any of them."""
        return self.segments.geometry[self.segments["street"] == self.segments.at[segment, "street"]]

    def line(self, rank: int) -> shapely.LineString:
        """A ranked street from end to end, in (lon, lat)."""
        if not 1 <= rank <= len(self.streets):
            raise InputError(f"No street has the rank {rank}. This area ranks {len(self.streets)}, from 1.")
        return along_street(self.survey.network, self.streets["street"].iloc[rank - 1])

    def street(self, rank: int, osm: Extract | Path | str, *, layers: tuple[Layer, ...] = ()) -> Street:
        """A ranked street as a route, for scenarios and plans. `osm` is the map that was screened."""
        return street_on(self.line(rank), self.streets["name"].iloc[rank - 1], osm, layers)

    def _reasons(self, streets: pd.DataFrame) -> list[str]:
        if streets.empty:
            return []
        few, many = np.quantile(
            streets["walkers"],
            [_FEW_WALKERS, _MANY_WALKERS],
            weights=streets["length_m"],
            method="inverted_cdf",
        )
        reasons = []
        for street in streets.to_dict("records"):
            walkers = street["walkers"]
            amount = "many" if walkers >= many > few else "few" if walkers <= few < many else "some"
            parts = {
                STREET_OUTCOMES["spl"].text(street["spl"]): True,
                f"{STREET_OUTCOMES['greenery'].text(street['greenery'])} green": True,
                f"{STREET_OUTCOMES['shade'].text(street['shade'])} shade": self.outcome == "shade",
                f"{amount} walkers": not street["counted"],
                f"{walkers:,.0f} walkers a day counted": street["counted"],
                "by a school": street["by_school"] and self.school_weight > 1,
                "by a playground": street["by_playground"] and self.playground_weight > 1,
            }
            reasons.append(", ".join(words for words, said in parts.items() if said))
        return reasons

    def _repr_html_(self) -> str:
        shown = self.streets[["rank", "name", "reason", "length_m", "priority"]].head(20)
        return tables_html({"Streets that most need work": shown}, *self.notes, self.model.card.label)


def screen_area(
    osm: Path | str | Survey,
    *,
    within: Path | str | shapely.Geometry | None = None,
    model: ResponseModel | None = None,
    outcome: str | None = None,
    walkers: Path | str | None = None,
    school_weight: float = 1.0,
    playground_weight: float = 1.0,
    layers: Mapping[LayerKind, Path | str] | None = None,
    at: datetime | str | None = None,
    progress: Progress | None = None,
    note: Note | None = None,
) -> Area:
    """Rank the streets of a map, or those `within` a boundary: a file, or a shape in WGS 84.

    `outcome` is by default the model's first target. `walkers` is a file of counts. Streets within 100 m of
    a school or a playground count its weight times. `at` is the time for shade, a midsummer afternoon by
    default. A `Survey`, such as another area's `.survey`, spares reading and describing the map again.
    """
    model = model or load_model()
    outcome = outcome or next(iter(rankable(model)))
    _check(model, outcome, school_weight, playground_weight)
    counts = None if walkers is None else read_walker_counts(Path(walkers))
    if isinstance(osm, Survey):
        if within is not None or layers or at:
            raise InputError("A survey has its own boundary, layers and time. Give the map to change them.")
        survey = osm
    else:
        boundary = read_boundary(Path(within)) if isinstance(within, str | Path) else within
        at = read_moment(at) if isinstance(at, str) else at
        extract, own = read_area_map(Path(osm), boundary.bounds if boundary else None, layers, note=note)
        survey = survey_area(extract, boundary, layers=own, at=at, progress=progress)
    if counts is not None:
        check_walker_counts(survey.network, counts)
    weights = {"school_weight": school_weight, "playground_weight": playground_weight}
    area = Area(
        survey, model, settled_outcomes(survey.points, model), outcome=outcome, counts=counts, **weights
    )
    if note is not None:
        for words in area.notes:
            note(words)
    return area


def settled_outcomes(points: pd.DataFrame, model: ResponseModel) -> pd.DataFrame:
    """Each outcome for one who stayed at each point: the model's steady state, and the street's own figures.

    An input that only the user's model knows, such as the walking speed, is taken at its usual value.
    """
    usual = {name: seen.reference for name, seen in model.card.inputs.items() if name not in DESCRIBED}
    rows = points.assign(**usual)[list(model.inputs)].to_numpy(float)
    targets = {
        name: at_level(network.settled(rows), model.card.targets[name].typical, name, model).mean(axis=1)
        for name, network in ensembles(model).items()
    }
    street = {name: one.along(points) for name, one in mean_outcomes(model).items() if not one.is_target}
    return pd.DataFrame(targets | street, points.index)


def badness(values: pd.Series, model: ResponseModel) -> Floats:
    """How far a column of `settled_outcomes` falls short of a good street, on the scale of `YARDSTICKS`."""
    name = str(values.name)
    good, poor = settled_outcomes(YARDSTICKS, model)[name]
    if np.isclose(good, poor):
        raise InputError(
            f"This model's {name} is the same on a green, quiet street as on a bare, loud one, so it cannot "
            "rank streets. Choose another outcome, such as pleasantness."
        )
    return np.asarray((quantity(name).better * (good - values.to_numpy()) / abs(good - poor)).clip(0))


def mean_outcomes(model: ResponseModel) -> dict[str, Outcome]:
    """The outcomes that have a value at a point, the model's targets first."""
    return {name: one for name, one in outcomes(model.card).items() if one.total == "mean"}


def rankable(model: ResponseModel) -> dict[str, Outcome]:
    """Those of `mean_outcomes` that have a better side."""
    return {name: one for name, one in mean_outcomes(model).items() if one.better}


def _check(model: ResponseModel, outcome: str, *weights: float) -> None:
    if outcome not in rankable(model):
        raise InputError(f"Streets cannot be ranked by {outcome}. Choose from {', '.join(rankable(model))}.")
    for weight in weights:
        if not 0 <= weight <= 100:
            raise InputError(f"A weight must be 0 to 100, not {weight:g}. With 2, a street counts twice.")
