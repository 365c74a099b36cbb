"""What a scenario costs."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.scenarios.drawings import Item
from streetphys_core.scenarios.interventions import Intervention, Scenario, street_values
from streetphys_core.scenarios.measures import Catalogue, Measure, stacked, with_effect
from streetphys_core.walk import Stretch, has_values, metres, quantity

TREE_SPACING_M = 10.0
BED_WIDTH_M = 2.0
_METRES_PER_UNIT = {"m": 1.0, "each": TREE_SPACING_M, "m²": 1 / BED_WIDTH_M}

CATALOGUE, PLACEHOLDER, SLIDERS, UNPRICED = "your price", "placeholder", "guessed from sliders", "no price"


@dataclass(frozen=True)
class _Line:
    measure: str
    amount: float
    unit: str
    unit_cost: float
    basis: str


def cost_table(walk: pd.DataFrame, scenario: Scenario, catalogue: Catalogue) -> pd.DataFrame:
    """One row for each thing to build, with its `cost` at the catalogue's prices and that price's `basis`.

    A slider's change names no measure, so it is priced by the cheapest measures that add up to it.
    What the catalogue cannot price has a cost of NaN.
    """
    rows, today = [], street_values(walk)
    covered: dict[str, list[Stretch]] = {}
    for number, one in enumerate(scenario.interventions, 1):
        ground = in_metres(walk, one.stretch)
        if ground is None:
            continue
        lines = [_drawn(item, catalogue) for item in (one.drawing.items if one.drawing else ())]
        for measure in map(catalogue.current, one.measures):
            earlier = covered.setdefault(measure.name, [])
            fresh = _length([*earlier, ground]) - _length(earlier)
            lines.append(_priced(measure, fresh, "m", catalogue))
            earlier.append(ground)
        street = {name: values[one.stretch.rows(walk)] for name, values in today.items()}
        lines += _for_sliders(one, street, ground.end - ground.start, catalogue)
        where = {"stretch": number, "place": one.place, "from_m": ground.start, "to_m": ground.end}
        rows += [where | asdict(line) for line in lines]
    table = pd.DataFrame(
        rows,
        columns=["stretch", "place", "from_m", "to_m", "measure", "amount", "unit", "unit_cost", "basis"],
    )
    table.insert(8, "cost", (table["amount"] * table["unit_cost"]).astype(float))
    table.insert(9, "currency", catalogue.currency)
    return table


def total_cost(costs: pd.DataFrame) -> float:
    """The sum of a `cost_table`; NaN if any part has no price, since a partial sum would flatter it."""
    return float(costs["cost"].sum(skipna=False))


def cost_basis(costs: pd.DataFrame) -> str:
    """The weakest ground that a `cost_table` stands on."""
    return next(
        (basis for basis in (UNPRICED, SLIDERS, PLACEHOLDER) if basis in set(costs["basis"])), CATALOGUE
    )


def in_metres(walk: pd.DataFrame, stretch: Stretch) -> Stretch | None:
    """The part of a stretch that lies on the walk; None if there is none."""
    along = metres(walk)
    ends = np.array([stretch.start, stretch.end])
    whole = Stretch.of_rows(walk, 0, len(walk))
    start, end = ends.clip(0, whole.end) if stretch.unit == "m" else np.interp(ends, walk["t"], along)
    return Stretch(float(start), float(end)) if start < end else None


def on_route(walk: pd.DataFrame, stretch: Stretch) -> Stretch:
    """`in_metres`, for a stretch that the user has typed."""
    if (ground := in_metres(walk, stretch)) is None:
        raise InputError(f"{stretch} is not on this route of {metres(walk)[-1]:,.0f} m. Correct its ends.")
    return ground


def with_lines(costs: pd.DataFrame, walk: pd.DataFrame) -> gpd.GeoDataFrame:
    """A `cost_table` as a GIS layer, with each row's length of the route as a line."""
    if not has_values(walk, "lat"):
        raise InputError("This walk has no positions, so its plan cannot be a GIS layer. Save it as CSV.")
    placed = walk["lat"].notna().to_numpy()
    along, lines = metres(walk)[placed], []
    for start, end in zip(costs["from_m"], costs["to_m"], strict=True):
        at = np.r_[start, along[(along > start) & (along < end)], end]
        lines.append(
            shapely.linestrings(*(np.interp(at, along, walk[axis][placed]) for axis in ("lon", "lat")))
        )
    return gpd.GeoDataFrame(costs, geometry=lines, crs=WGS84)


def _length(stretches: list[Stretch]) -> float:
    """Of the ground that any of them covers."""
    total = reached = 0.0
    for stretch in sorted(stretches, key=lambda one: one.start):
        total += max(stretch.end - max(stretch.start, reached), 0)
        reached = max(reached, stretch.end)
    return total


def _priced(measure: Measure, amount: float, unit: str, catalogue: Catalogue) -> _Line:
    if measure.currency != catalogue.currency:
        return _Line(measure.name, amount, unit, np.nan, UNPRICED)
    basis = PLACEHOLDER if measure.placeholder else CATALOGUE
    return _Line(measure.name, amount, unit, measure.cost_per_m * _METRES_PER_UNIT[unit], basis)


def _drawn(item: Item, catalogue: Catalogue) -> _Line:
    for measure in catalogue.measures:
        if measure.drawn_as == item.kind:
            return _priced(measure, item.amount, item.unit, catalogue)
    return _Line(item.kind.capitalize(), item.amount, item.unit, np.nan, UNPRICED)


def _for_sliders(
    one: Intervention, street: Mapping[str, Floats], length_m: float, catalogue: Catalogue
) -> Iterator[_Line]:
    """Best value first, and the last measure in part, by what each would really add on this street."""
    built = list(map(catalogue.current, one.measures))
    for column, step in one.changes.items():
        offers = [m for m in catalogue.measures if m.effects.get(column, 0) * step > 0 and m not in built]
        offers.sort(key=lambda offer: offer.cost_per_m / abs(offer.effects[column]))
        if column not in street or not (known := np.isfinite(street[column])).any():
            continue
        stands = np.tri(len(offers) + 1, len(built) + len(offers), len(built) - 1)
        effects = stacked([*built, *offers], stands).get(column, np.zeros(len(stands)))
        levels = with_effect(column, effects[:, None], street)[:, known]
        wanted = (levels[0] + step).clip(quantity(column).low, quantity(column).high)
        left, gains = abs(wanted - levels[0]).mean(), abs(np.diff(levels.mean(axis=1)))
        for measure, gain in zip(offers, gains.tolist(), strict=True):
            if left > 1e-9 and gain > 0:
                yield _Line(measure.name, min(left / gain, 1) * length_m, "m", measure.cost_per_m, SLIDERS)
                left -= gain
        if left > 1e-9:
            yield _Line(f"{quantity(column).label} beyond the catalogue", length_m, "m", np.nan, UNPRICED)
