"""Predicted physiology along a walk, from its surroundings alone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError
from streetphys_core.geo import Floats
from streetphys_core.notebook import tables_html
from streetphys_core.places.accuracy import band, error_shifts, shifted, works_shifts
from streetphys_core.quantities import quantity
from streetphys_core.response.model import ResponseModel
from streetphys_core.response.network import Ensemble
from streetphys_core.street import Street, walk_of
from streetphys_core.walk import Mask

START_S = 15
HELD_S = 300
NO_EFFECT = "no effect"
_NOTICED = 0.1


@dataclass(frozen=True, eq=False)
class Prediction:
    """Values in each target's units. The tables have the walk's index, and NaN where it lacks an input."""

    members: dict[str, Floats]
    """For each target, (members, seconds)."""
    mean: pd.DataFrame
    typical: dict[str, float]
    """The walker's level on the card's reference street."""
    outside: pd.DataFrame
    """For each input, the rows where it leaves the range seen in training."""
    held: Floats
    """The inputs as the networks got them, after a first row for what the walker had long been exposed to."""
    model: ResponseModel
    source: pd.DataFrame
    """The walk whose estimates may be wrong. For a scenario it is today's, so that both err alike."""
    works: Mapping[str, Floats] = field(default_factory=dict)
    """What a scenario's works, unlike its sliders, add to each input. That is in doubt too."""
    _cases: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)

    @property
    def start(self) -> Floats:
        return np.asarray(self.held[0])

    @property
    def model_label(self) -> str:
        return self.model.card.label

    @cached_property
    def low(self) -> pd.DataFrame:
        """The 90% band holds doubt about the effect and about estimated inputs, not how people differ."""
        return self._edge(0)

    @cached_property
    def high(self) -> pd.DataFrame:
        return self._edge(1)

    def cases(self, target: str) -> Floats:
        """(cases, members, seconds): the members, then the same under `error_shifts` and `works_shifts`.

        It is worked out when first needed, in one further run of the target's network.
        """
        if target not in self._cases:
            members, used = self.members[target], self.model.card.targets[target].used
            # An estimate is as wrong before the route's start as on it, but nothing is built there.
            walks = [self._moved(shift, np.nan) for shift in error_shifts(self.source, used)]
            walks += [self._moved(shift, 0) for shift in works_shifts(self.works, used)]
            cases = members[None]
            if walks:
                change = ensembles(self.model)[target].along(np.stack(walks))[:, 1:].transpose(0, 2, 1)
                moved = at_level(change, self.typical[target], target, self.model)
                cases = np.concatenate([cases, np.where(np.isnan(members), np.nan, moved)])
            self._cases[target] = cases
        return self._cases[target]

    def _moved(self, shift: Mapping[str, Floats], earlier: float) -> Floats:
        held = self.held.copy()
        for column, step in shift.items():
            at, steps = self.model.inputs.index(column), hold_through_gaps(np.r_[earlier, step])[:, 0]
            held[:, at] = shifted(column, held[:, at], steps)
        return held

    def _edge(self, side: int) -> pd.DataFrame:
        edges = {
            name: band(members, self.cases(name)[1:])[side].clip(quantity(name).low, quantity(name).high)
            for name, members in self.members.items()
        }
        return pd.DataFrame(edges, self.mean.index)

    def _repr_html_(self) -> str:
        return tables_html({"Predicted": self.mean.reset_index(names="t")}, self.model_label)


def predict(
    street: Street | pd.DataFrame,
    model: ResponseModel,
    *,
    levels: Mapping[str, float] | None = None,
    start: Floats | None = None,
    only: Collection[str] | None = None,
) -> Prediction:
    """Every target for the model's typical walker, or for one with the given `levels`.

    The walker is taken to have long been in the surroundings `start`, by default the walk's `first_values`.
    Apart from that, a value depends only on its own second and earlier ones. With `only`, the targets that
    are not among those names are left out, which saves their time.
    """
    networks, walk = ensembles(model), walk_of(street, model.card)
    typical = _levels(model, levels or {})
    values = input_values(walk, model.inputs)
    complete = np.isfinite(values).all(axis=1)
    start = first_values(values) if start is None else start
    held = hold_through_gaps(np.vstack([start, values]))
    members = {}
    for name in (name for name in model.targets if only is None or name in only):
        change = run_network(networks[name], held)[:, 1:]
        members[name] = np.where(complete, at_level(change, typical[name], name, model), np.nan)
    mean = pd.DataFrame({name: curves.mean(axis=0) for name, curves in members.items()}, walk.index)
    outside = pd.DataFrame(_outside(values, model), walk.index, list(model.inputs))
    return Prediction(members, mean, typical, outside, held, model, walk)


def at_level(change: Floats, level: float, target: str, model: ResponseModel) -> Floats:
    """A network's output in the target's units, for a walker with this level."""
    values = level * np.exp(change) if model.card.targets[target].change == "ratio" else level + change
    return np.asarray(values.clip(quantity(target).low, quantity(target).high))


def ensembles(model: ResponseModel) -> dict[str, Ensemble]:
    """The model's networks, provided that they can predict from a street alone."""
    networks = {name: network for name, network in model.networks.items() if isinstance(network, Ensemble)}
    if not networks:
        raise InputError(
            f"{model.card.name} is a forecast model, which needs a walker's own past and so cannot draw maps "
            "or scenarios. Choose or train a model in response mode."
        )
    return networks


def first_values(values: Floats) -> Floats:
    """The median of each input's first readings, so that a passing lorry does not colour a whole minute."""
    return np.array([np.median(column[np.isfinite(column)][:START_S]) for column in values.T])


def input_values(walk: pd.DataFrame, inputs: Sequence[str]) -> Floats:
    """(seconds, inputs), with NaN in gaps."""
    values = np.column_stack([numbers(walk, name) for name in inputs])
    if missing := [name for name, column in zip(inputs, values.T, strict=True) if np.isnan(column).all()]:
        raise InputError(
            f"The model needs {', '.join(missing)}, which this walk has no numbers for. "
            "Add them to the walk, estimate them from a map, or choose another model."
        )
    return values


def numbers(walk: pd.DataFrame, column: str) -> Floats:
    """A column's finite numbers, and NaN for anything else or if the walk lacks it."""
    if column not in walk:
        return np.full(len(walk), np.nan)
    values = walk[column].to_numpy()
    if values.dtype != float:
        values = pd.to_numeric(walk[column], errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def hold_through_gaps(values: Floats) -> Floats:
    """The body keeps responding during a gap, and the last known street is the best guess at what to."""
    columns = values.reshape(len(values), -1)
    known = ~np.isnan(columns)
    rows = np.where(known, np.arange(len(known))[:, None], known.argmax(axis=0))
    return np.take_along_axis(columns, np.maximum.accumulate(rows), axis=0)


def run_network(network: Ensemble, held: Floats) -> Floats:
    """(members, seconds) of change from the walker's level, for gapless (seconds, inputs)."""
    change = network.along(held[None])[0].T
    # Rounding would otherwise wobble the steady state in its last digit.
    read = held[:, network.project.any(axis=0)]
    unchanged = np.logical_and.accumulate((read == read[0]).all(axis=1))
    return np.asarray(np.where(unchanged, change[:, :1], change))


def step_responses(model: ResponseModel, factor: str) -> pd.DataFrame:
    """The change in each target, by second, when `factor` rises for `HELD_S` and then falls back.

    It rises from the card's reference street by a quarter of its training range. A target on which the
    factor has no detectable effect is given none.
    """
    street = pd.DataFrame(
        {name: seen.reference for name, seen in model.card.inputs.items()}, range(START_S + 2 * HELD_S)
    )
    street.loc[START_S : START_S + HELD_S - 1, factor] += _step_size(model, factor)
    values = predict(street, model).mean
    unmoved = {name: 0.0 for name, target in model.card.targets.items() if factor not in target.used}
    return (values.iloc[START_S:] - values.iloc[0]).reset_index(drop=True).assign(**unmoved)


def half_effect_s(model: ResponseModel, factor: str, target: str) -> int:
    """Seconds until a step in `factor` has had half of its largest effect."""
    return _reaches(step_responses(model, factor)[target].to_numpy(), 0.5)


def step_table(model: ResponseModel) -> pd.DataFrame:
    """For each input and target, the step's largest `effect` in the target's units, and its timing.

    `delay_s` and `half_effect_s` run from the rise until a tenth and a half of that effect, and `recovery_s`
    from the fall until less than a tenth is left for good.
    """
    rows = [
        {"factor": factor, "target": target, "step": _step_size(model, factor)} | _timing(change.to_numpy())
        for factor in model.inputs
        for target, change in step_responses(model, factor).items()
    ]
    columns = ["factor", "target", "step", "effect", "delay_s", "half_effect_s", "recovery_s", "verdict"]
    return pd.DataFrame(rows, columns=columns)


def _levels(model: ResponseModel, levels: Mapping[str, float]) -> dict[str, float]:
    for name, level in levels.items():
        if name not in model.targets:
            raise InputError(f"The model does not predict {name}. Choose from {', '.join(model.targets)}.")
        ratio = model.card.targets[name].change == "ratio"
        if not np.isfinite(level) or (ratio and level <= 0):
            raise InputError(f"The level of {name} is {level:g}. Give a number{' above 0' if ratio else ''}.")
    return {name: float(levels.get(name, target.typical)) for name, target in model.card.targets.items()}


def _outside(values: Floats, model: ResponseModel) -> Mask:
    low, high = np.array([(seen.low, seen.high) for seen in model.card.inputs.values()]).T
    return np.asarray((values < low) | (values > high))


def _step_size(model: ResponseModel, factor: str) -> float:
    seen = model.card.inputs[factor]
    return (seen.high - seen.low) / 4


def _reaches(change: Floats, share: float) -> int:
    size = np.abs(change[:HELD_S])
    return int(np.argmax(size >= share * size.max()))


def _timing(change: Floats) -> dict[str, object]:
    effect = change[np.abs(change[:HELD_S]).argmax()]
    if effect == 0:
        return {"effect": 0.0, "verdict": NO_EFFECT}
    lingering = np.abs(change[HELD_S:]) >= _NOTICED * abs(effect)
    return {
        "effect": effect,
        "delay_s": _reaches(change, _NOTICED),
        "half_effect_s": _reaches(change, 0.5),
        "recovery_s": np.nan if lingering[-1] else np.flatnonzero(lingering).max(initial=-1) + 1,
        "verdict": f"no recovery within {HELD_S} s" if lingering[-1] else "recovers",
    }
