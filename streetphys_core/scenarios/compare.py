"""A walk before and after a scenario."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.places.accuracy import Shift, band, error_shifts, shifted, with_errors, works_shifts
from streetphys_core.quantities import INPUTS, SHARES, quantity
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.predict import Prediction, first_values, input_values, numbers, predict
from streetphys_core.scenarios.changed import changed_walk, on_street, shade_along
from streetphys_core.scenarios.interventions import AGES, OUTDATED, Scenario, apply_scenario
from streetphys_core.scenarios.levers import LEVERS
from streetphys_core.scenarios.outcomes import Change as Change
from streetphys_core.scenarios.outcomes import Outcome, Verdict, outcome, outcomes
from streetphys_core.street import Street, has_map, walk_of
from streetphys_core.walk import Mask, has_values, row_metres

if TYPE_CHECKING:
    from streetphys_core.views.svg import Picture
    from streetphys_core.views.web_map import Page


_CARRY_OVER_S = 120
_OPENING_S = 60
_CHANGE_COLUMNS = ("change", "change_low", "change_high", "unit")


class _Ground:
    """What holds of today's walk under any scenario, so that moving a slider need not work it out again."""

    def __init__(self, walk: pd.DataFrame) -> None:
        self.walk, self.metres = walk, row_metres(walk)
        self.columns = {name for name in (*INPUTS, "distance") if has_values(walk, name)}
        self._shifts: dict[tuple[str, int], list[Shift]] = {}
        self._cases: dict[tuple[str, int], Floats] = {}
        self._bases: dict[tuple[str, bytes], str] = {}

    def cases(self, one: Outcome) -> Floats:
        if (key := (one.column, one.error_points)) not in self._cases:
            self._cases[key] = self.cases_on(self.walk, one, {})
        return self._cases[key]

    def cases_on(self, walk: pd.DataFrame, one: Outcome, works: Mapping[str, Floats]) -> Floats:
        """An outcome of the street as `Prediction.cases` gives a target, under today's errors."""
        if (key := (one.column, one.error_points)) not in self._shifts:
            self._shifts[key] = error_shifts(self.walk, one.inputs, one.error_points)
        rows = {name: numbers(walk, name) for name in one.inputs}
        moved = [
            rows | {name: shifted(name, rows[name], step) for name, step in shift.items()}
            for shift in (*self._shifts[key], *works_shifts(works, one.inputs, one.error_points))
        ]
        joined = {name: np.concatenate([each[name] for each in (rows, *moved)]) for name in rows}
        return one.members(pd.DataFrame(joined)).reshape(-1, len(moved) + 1, len(walk)).swapaxes(0, 1)

    def basis(self, one: Outcome, rows: Mask | None) -> str:
        if (key := (one.name, b"" if rows is None else np.packbits(rows).tobytes())) not in self._bases:
            self._bases[key] = one.basis(self.walk, rows)
        return self._bases[key]


_GROUNDS: WeakKeyDictionary[Prediction, _Ground] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Comparison:
    """A walk as it is and as a scenario would make it, each with its prediction."""

    walk: pd.DataFrame
    changed_walk: pd.DataFrame
    scenario: Scenario
    model: ResponseModel
    today: Prediction
    proposed: Prediction
    street: Street | pd.DataFrame
    at: datetime | None = None
    """The time for which shade is worked out; None for a midsummer afternoon."""
    _after: dict[tuple[str, int], Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def before(self) -> pd.DataFrame:
        return self.today.mean

    @property
    def after(self) -> pd.DataFrame:
        return self.proposed.mean

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """The outcomes that are known on this street: shade needs a map, and metres need positions."""

        def known(one: Outcome) -> bool:
            if one.is_target:
                return True
            if one.name == "shade":
                return has_map(self.street)
            needed = (*one.inputs, "distance") if one.total == "metres" else one.inputs
            return self._ground.columns.issuperset(needed)

        return {name: one for name, one in outcomes(self.model.card).items() if known(one)}

    @cached_property
    def stretch_rows(self) -> Mask:
        """Where the scenario changes something or, if it changes nothing, all of its stretches."""
        ones = self.scenario.interventions
        rows = [one.stretch.rows(self.walk) for one in [one for one in ones if one.columns] or ones]
        return np.asarray(np.any(rows or [np.ones(len(self.walk), dtype=bool)], axis=0))

    def change(self, target: str, rows: Mask | None = None) -> Change:
        """An outcome's change over `rows`, by default over the whole route and so with all carry-over."""
        one = outcome(target, self.model.card)
        before, after = self._cases(one)
        known = np.isfinite(before[0, 0] + after[0, 0]) & (True if rows is None else rows)
        if target not in self.outcomes or not known.any():
            return Change(one)
        covered = self._ground.metres[known]
        was, now = (one.figure(cases[..., known], covered) for cases in (before, after))
        return Change.between(one.over(covered), was, now, self._ground.basis(one, rows))

    def values(self, target: str) -> tuple[Floats, Floats]:
        """An outcome at each row, before and after, in the unit of its `column`."""
        one = outcome(target, self.model.card)
        if one.is_target:
            return self.before[target].to_numpy(), self.after[target].to_numpy()
        before, after = self._cases(one)
        return before[0].mean(axis=0), after[0].mean(axis=0)

    def along(self, target: str) -> pd.DataFrame:
        """`values` as `before`, `after` and their `change`, each with a band such as `after_low`."""
        one = outcome(target, self.model.card)
        before, after = self._cases(one)
        columns: dict[str, Floats] = {}
        for name, cases in (("before", before), ("after", after), ("change", after - before)):
            ends = band(cases[0], cases[1:], one.error_points)
            low, high = ends if name == "change" else ends.clip(*one.bounds(one.column))
            columns |= {name: cases[0].mean(axis=0), f"{name}_low": low, f"{name}_high": high}
        return pd.DataFrame(columns, self.walk.index)

    def verdict(self, target: str) -> Verdict:
        """Whether the scenario helps on its own stretches, by `target` and by the street's outcomes."""
        names = ["spl", "greenery", "pleasantness"]
        if self.scenario.has_trees or any(one.drawing for one in self.scenario.interventions):
            names.append("shade")  # Nothing else can change it, and it is slow to work out.
        street = tuple(self.change(name, self.stretch_rows) for name in names if name != target)
        return Verdict(self.change(target, self.stretch_rows), self.change(target), street)

    def _cases(self, one: Outcome) -> tuple[Floats, Floats]:
        """Before and after, each as `Prediction.cases` gives a target, and with as many cases."""
        if one.is_target:
            before, after = self.today.cases(one.name), self.proposed.cases(one.name)
        elif one.name == "shade":
            today, shaded = self.shade(Scenario()), self.shade(self.scenario)
            shifts = works_shifts({"shade": shaded - today}, one.inputs)
            moved = [shifted("shade", shaded, shift["shade"]) for shift in shifts]
            before, after = today[None, None], np.array([shaded, *moved])[:, None]
        else:
            if (key := (one.column, one.error_points)) not in self._after:
                self._after[key] = self._ground.cases_on(self.changed_walk, one, self.proposed.works)
            before, after = self._ground.cases(one), self._after[key]
        # Today has no works to be in doubt about.
        return np.concatenate([before, before[:1].repeat(len(after) - len(before), axis=0)]), after

    @cached_property
    def _ground(self) -> _Ground:
        if self.today not in _GROUNDS:
            _GROUNDS[self.today] = _Ground(self.walk)
        return _GROUNDS[self.today]

    def carry_over(self, index: int) -> Mask:
        """The two minutes after an intervention's end, cut short where another one acts."""
        interventions = self.scenario.interventions
        seconds = np.arange(len(self.walk))
        end = seconds[interventions[index].stretch.rows(self.walk)].max(initial=-_CARRY_OVER_S - 1)
        acting = np.any([i.stretch.rows(self.walk) & bool(i.columns) for i in interventions], axis=0)
        past = seconds > end
        return np.asarray(past & (seconds <= end + _CARRY_OVER_S) & (np.cumsum(acting & past) == 0))

    @property
    def sun_words(self) -> str:
        if self.at is None:
            return "midsummer, 15:00 solar time"
        return f"{self.at.day} {self.at:%B, %H:%M} {self.at.tzname() or 'local time'}"

    @property
    def stretch_words(self) -> str:
        """Which rows `stretch_rows` are, such as "120–300 s"."""
        if self.stretch_rows.all():
            return "the whole route"
        ones = self.scenario.interventions
        spans = []
        for stretch in (one.stretch for one in [one for one in ones if one.columns] or ones):
            last = float(np.floor(self.walk[stretch.axis].max()) + 1)
            spans.append(str(replace(stretch, end=min(stretch.end, max(last, stretch.start + 1)))))
        return ", ".join(dict.fromkeys(spans))

    @property
    def shows_street(self) -> bool:
        """Whether its results include the street's own figures, as they do once more than sliders move."""
        built = any(one.measures or one.drawing for one in self.scenario.interventions)
        return built or bool(self.scenario.map_levers) or self.at is not None

    def shade(self, scenario: Scenario) -> Floats:
        """How much of the sun is kept off at each row with a scenario in place, 0 to 1; NaN with no map."""
        return shade_along(self.street, scenario, self.at)

    def by_age(self, rows: Mask | None = None) -> pd.DataFrame:
        """Mean sound level, green view and shade before and after, by default over the scenario's stretches.

        A scenario with trees has a row for 0, 10 and 30 `years` after planting, and for its own age.
        """
        scenario = self.scenario
        if rows is None:
            grown = on_street(self.street, replace(scenario, years=AGES[-1]))  # A design's stretch grows too.
            changed = [one.stretch.rows(self.walk) for one in grown.interventions if one.columns]
            rows = np.any(changed or [np.ones(len(self.walk), dtype=bool)], axis=0)

        def means(walk: pd.DataFrame, built: Scenario, when: str) -> dict[str, float]:
            values = {name: numbers(walk, name) for name in ("spl", "greenery")} | {
                "shade": self.shade(built)
            }
            return {f"{name}_{when}": quantity(name).mean(each[rows]) for name, each in values.items()}

        before, table = means(self.walk, Scenario(), "before"), []
        for years in sorted({scenario.years, *(AGES if scenario.has_trees else ())}):
            aged = replace(scenario, years=years)
            own_age = years == scenario.years
            walk = self.changed_walk if own_age else changed_walk(self.street, aged, self.model.card)
            pairs = zip(before.items(), means(walk, aged, "after").items(), strict=True)
            table.append({"years": years, **dict(chain(*pairs))})
        return pd.DataFrame(table)

    def map(self, target: str | None = None) -> "Page":
        """A map of one target before, after and as a difference."""
        from streetphys_core.views.show import show_map

        return show_map(self, target)

    def curves(self, target: str | None = None) -> "Picture":
        """One target along the route, before and after."""
        from streetphys_core.views.show import show_curves

        return show_curves(self, target)

    def _repr_html_(self) -> str:
        table = outcome_table(self)[["outcome", "before", "after", *_CHANGE_COLUMNS, "words", "rests_on"]]
        return tables_html({f"On {self.stretch_words}": table.round(2)}, self.model.card.label)


def compare(
    street: Street | pd.DataFrame,
    scenario: Scenario,
    model: ResponseModel,
    *,
    levels: Mapping[str, float] | None = None,
    today: Prediction | None = None,
    at: datetime | None = None,
    only: Collection[str] | None = None,
) -> Comparison:
    """Run the model on the walk with and without the scenario.

    `levels` gives a walker's own level per target. `today` reuses a prediction for the walk as it is.
    `at` is the time for shade, in local time unless it has a zone; by default a midsummer afternoon.
    `only` names the outcomes that will be asked for, so that the model's other targets need not be run.
    """
    walk, scenario = walk_of(street, model.card), on_street(street, scenario)
    for intervention in scenario.interventions:
        for lever in intervention.moved:
            if lever.why_off(model.inputs):
                column = " or ".join(lever.inputs)
                raise InputError(
                    f"The model never saw {column} vary, so it cannot say what changing it does. "
                    f"Leave it unchanged, or use a model trained with {column}."
                )
        if intervention.columns and intervention.stretch.start > walk[intervention.stretch.axis].max():
            raise InputError(
                f"The stretch starts at {intervention.stretch.start:g} {intervention.stretch.unit}, "
                f"after the walk's end at {walk[intervention.stretch.axis].max():.0f}. Start it earlier."
            )
    today = predict(walk, model, levels=levels) if today is None else today
    changed = changed_walk(street, scenario, model.card)
    proposed = today
    if any(one.columns for one in scenario.interventions):
        on_map = [name for name, lever in LEVERS.items() if lever.needs_map]
        slid = scenario.each(lambda one: replace(one, measures=(), drawing=None).without(on_map))
        wished = changed if slid == scenario else apply_scenario(walk, slid)
        start = _start(walk, wished, model, today)
        after = predict(changed, model, levels=today.typical, start=start, only=only)
        built = () if wished is changed else INPUTS
        steps = {name: numbers(changed, name) - numbers(wished, name) for name in built}
        works = {name: step for name, step in steps.items() if np.nan_to_num(step).any()}
        proposed = replace(after, source=today.source, works=works)
    return Comparison(walk, changed, scenario, model, today, proposed, street, at)


def _start(walk: pd.DataFrame, changed: pd.DataFrame, model: ResponseModel, today: Prediction) -> Floats:
    """A slider's change that holds through the first minute is taken to reach back before the route's start.

    So a short street changed as a whole shows its full effect, but a few green metres at the start do not.
    Measures, drawings and work on the road act only on their own metres.
    """
    old, new = input_values(walk, model.inputs), input_values(changed, model.inputs)
    opening = np.flatnonzero(np.isfinite(old).all(axis=1))[:_OPENING_S]
    return np.where((old[opening] != new[opening]).all(axis=0), first_values(new), today.start)


@dataclass(frozen=True)
class Part:
    """Some seconds of a walk, with the mean change of each target over them."""

    name: str
    description: str
    kind: Literal["stretch", "carry-over", "route"]
    seconds: int
    changes: tuple[Change, ...]


def summarise(comparison: Comparison, names: Sequence[str] = ()) -> list[Part]:
    """Each stretch, the carry-over past its end, and the whole route, all under the whole scenario.

    `names` are the outcomes to give, by default the model's targets.
    """

    def part(
        name: str, description: str, kind: Literal["stretch", "carry-over", "route"], rows: Mask
    ) -> Part:
        changes = tuple(comparison.change(target, rows) for target in names or comparison.model.targets)
        return Part(name, description, kind, int(rows.sum()), changes)

    parts = []
    for index, one in enumerate(comparison.scenario.interventions):
        name = f"{index + 1}. {one.place or 'Stretch'}, {one.stretch}"
        parts.append(part(name, one.description, "stretch", one.stretch.rows(comparison.walk)))
        parts.append(part(name, one.description, "carry-over", comparison.carry_over(index)))
    parts.append(
        part("Whole route", "with all carry-over", "route", np.ones(len(comparison.walk), dtype=bool))
    )
    return [one for one in parts if one.seconds]


def change_columns(change: Change) -> dict[str, object]:
    """A change as tables hold it. `change` is after minus before, in `unit`."""
    return {
        "before": change.before,
        "after": change.after,
        **dict(
            zip(_CHANGE_COLUMNS, (change.change, change.low, change.high, change.outcome.unit), strict=True)
        ),
        "percent": change.percent,
        "percent_low": change.low_percent,
        "percent_high": change.high_percent,
        **dict(zip(("before_low", "before_high"), change.before_range, strict=True)),
        **dict(zip(("after_low", "after_high"), change.after_range, strict=True)),
        "words": change.words,
        "rests_on": change.basis,
    }


def outcome_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each outcome, on the scenario's own stretches, with the whole route's figures beside it."""
    rows, card = [], comparison.model.card
    for name in comparison.outcomes:
        route = comparison.change(name)
        rows.append(
            {"outcome": name}
            | change_columns(comparison.change(name, comparison.stretch_rows))
            | {
                "stretch": comparison.stretch_words,
                "route_before": route.before,
                "route_after": route.after,
                "route_change": route.change,
                "route_change_low": route.low,
                "route_change_high": route.high,
                "caveat": card.targets[name].caveat if name in card.targets else "",
            }
            | _outdated(comparison)
        )
    return pd.DataFrame(rows)


def summary_table(comparison: Comparison) -> pd.DataFrame:
    """`summarise` as a table, with one row per part and target."""
    return pd.DataFrame(
        {"stretch": part.name, "changes": part.description, "part": part.kind, "seconds": part.seconds}
        | {"target": change.target}
        | change_columns(change)
        | {
            "model_label": comparison.model.card.label,
            "caveat": comparison.model.card.targets[change.target].caveat,
        }
        | _outdated(comparison)
        for part in summarise(comparison)
        for change in part.changes
    )


def comparison_table(comparison: Comparison) -> pd.DataFrame:
    """The walk, plus the changed inputs and each target and pleasantness before and after, with labels."""
    changed = {column for i in comparison.scenario.interventions for column in i.columns}
    changed |= set(SHARES) if "greenery" in changed else set()
    changed |= set(INPUTS) if comparison.shows_street else set()
    columns: dict[str, Any] = {
        f"{name}_after": comparison.changed_walk[name] for name in comparison.walk if name in changed
    }
    if comparison.shows_street and has_map(comparison.street):
        columns["shade"], columns["shade_after"] = map(comparison.shade, (Scenario(), comparison.scenario))
    for target in comparison.model.targets:
        for when, prediction in (("before", comparison.today), ("after", comparison.proposed)):
            columns[f"{target}_{when}"] = prediction.mean[target]
            columns[f"{target}_{when}_low"] = prediction.low[target]
            columns[f"{target}_{when}_high"] = prediction.high[target]
        if caveat := comparison.model.card.targets[target].caveat:
            columns[f"{target}_caveat"] = caveat
    if "pleasantness" not in comparison.model.targets:
        columns |= dict(
            comparison.along("pleasantness").filter(regex="before|after").add_prefix("pleasantness_")
        )
    outside = (comparison.today.outside | comparison.proposed.outside).any(axis=1)
    return with_errors(comparison.walk).assign(
        **columns,
        outside_training_range=outside,
        model_label=comparison.model.card.label,
        **_outdated(comparison),
    )


def _outdated(comparison: Comparison) -> dict[str, str]:
    return {"design": OUTDATED} if comparison.scenario.outdated else {}
