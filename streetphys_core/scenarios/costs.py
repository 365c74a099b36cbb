"""What a scenario costs, and catalogues and plans as tables."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pydantic import BaseModel, ConfigDict, ValidationError

from streetphys_core.atomic import saving
from streetphys_core.errors import InputError
from streetphys_core.geo import WGS84, Floats
from streetphys_core.names import free_name
from streetphys_core.places.kerbside import BED_WIDTH_M, TREE_SPACING_M
from streetphys_core.quantities import quantity
from streetphys_core.readers import files
from streetphys_core.readers.cells import EITHER_WAY, Column, listing, to_numbers, unit_of
from streetphys_core.readers.table import header_of, read_table
from streetphys_core.scenarios.changed import on_street, planted_m2
from streetphys_core.scenarios.interventions import Intervention, Item, Scenario, dated_note, street_values
from streetphys_core.scenarios.measures import (
    DEFAULT_CATALOGUE,
    DRAWN_AS,
    UNSTATED,
    Catalogue,
    Measure,
    reworded_note,
    stacked,
    with_effect,
)
from streetphys_core.scenarios.siting import Siting, in_metres
from streetphys_core.street import Street, walk_of
from streetphys_core.walk import Mask, Stretch, has_values, metres, runs
from streetphys_core.writers import GIS_SUFFIXES, write_table

_METRES_PER_UNIT = {"m": 1.0, "each": TREE_SPACING_M, "m²": 1 / BED_WIDTH_M}

CATALOGUE, PLACEHOLDER, SLIDERS, UNPRICED = "your price", "placeholder", "guessed from sliders", "no price"
GONE = "old price"
"""Of a measure that has left the catalogue."""

_MEASURE = Column("measure", ("name",), "text", required=True)
_CATALOGUE = (
    _MEASURE,
    Column("cost_per_m", ("cost per metre", "cost per meter", "cost/m", "cost", "price"), "number", True),
    Column("currency", kind="text", required=True),
    Column("greenery_points", ("greenery",), "number"),
    Column("spl_db", ("sound", "noise"), "number"),
    Column("birdsong_share", ("birdsong",), "number"),
    Column("drawn_as", kind="text"),
    Column("note", ("notes", "source"), "text"),
    Column("measure_id", kind="text"),
    Column("action", ("acts as",), "text"),
    Column("fit", ("fits",), "text"),
    Column("room_m", ("room",), "number", not_in=("ft", "cm", "mm")),
    Column("upkeep_per_m", ("upkeep per metre", "upkeep per meter", "upkeep", "maintenance"), "number"),
)
_NOT_METRES = ("s", "ms", "min", "km", "ft", "mi")
_PLAN = (
    _MEASURE,
    Column("from_m", ("start",), "number", required=True, not_in=_NOT_METRES),
    Column("to_m", ("end",), "number", required=True, not_in=_NOT_METRES),
    Column("place", kind="text"),
    Column("amount", kind="number"),
    Column("unit", kind="text"),
)
_MAX_PLAN_ROWS = 1000
_PLACEHOLDERS = {(measure.id, measure.cost_per_m) for measure in DEFAULT_CATALOGUE.measures}
_PLACEHOLDER_UPKEEP = {(measure.id, measure.upkeep_per_m) for measure in DEFAULT_CATALOGUE.measures}
_COSTS = ("stretch", "place", "from_m", "to_m", "measure", "amount", "unit", "unit_cost", "cost", "currency")


@dataclass(frozen=True)
class _Line:
    measure: str
    amount: float
    unit: str
    unit_cost: float
    basis: str
    unit_upkeep: float = np.nan
    upkeep_basis: str = UNPRICED


class _ScenarioFile(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")

    format: Literal[1, 2] = 2
    scenario: Scenario


def cost_table(walk: Street | pd.DataFrame, scenario: Scenario, catalogue: Catalogue) -> pd.DataFrame:
    """One row for each thing to build, with its `cost` at the catalogue's prices and that price's `basis`.

    `upkeep` is for a year. Ground that is passed twice is paid for once, and so is a road. A road lever takes
    the price of the measure that sets it so, and a slider's change that of the cheapest measures that add up
    to it. What the catalogue cannot price has a cost of NaN.
    """
    scenario, siting = on_street(walk, scenario), Siting.of(walk)
    beds_m2, walk = planted_m2(walk, scenario), walk_of(walk)
    rows, today = [], street_values(walk)
    unpaid: dict[str, Mask] = {}
    for measure in {m for one in scenario.interventions for m in _works(one, catalogue)[0]}:
        on = [one.stretch for one in scenario.interventions if measure in _works(one, catalogue)[0]]
        unpaid[measure.name] = siting.taken(siting.mask(*on), road=bool(measure.lever))
    for number, one in enumerate(scenario.interventions, 1):
        stretch = in_metres(walk, one.stretch)
        if stretch is None:
            continue
        own, (measures, unpriced) = siting.mask(stretch), _works(one, catalogue)
        lines = [(stretch, _drawn(item, catalogue)) for item in (one.drawing.items if one.drawing else ())]
        for measure in measures:
            for start, end in runs(own & unpaid[measure.name]):
                # A length that reaches an end of its stretch keeps that end's fraction of a metre.
                part = Stretch(
                    start if own[:start].any() else stretch.start, end if own[end:].any() else stretch.end
                )
                lines.append((part, _priced(measure, part.end - part.start, "m", catalogue)))
            unpaid[measure.name] &= ~own
        whole = [_Line(name, stretch.end - stretch.start, "m", np.nan, UNPRICED) for name in unpriced]
        if bed_m2 := beds_m2[number - 1]:
            whole.insert(0, _drawn(Item("planting", bed_m2, "m²"), catalogue))
        street = {name: values[one.stretch.rows(walk)] for name, values in today.items()}
        whole += _for_sliders(one, street, stretch.end - stretch.start, catalogue)
        for part, line in [*lines, *((stretch, line) for line in whole)]:
            where = {"stretch": number, "place": one.place, "from_m": part.start, "to_m": part.end}
            rows.append(where | _totalled(line, catalogue))
    table = pd.DataFrame(rows, columns=[*_COSTS, "basis", "upkeep", "upkeep_basis"])
    return table.astype(dict.fromkeys(("from_m", "to_m", "amount", "cost", "upkeep"), float))


def priced(measure: Measure, length_m: float, catalogue: Catalogue) -> dict[str, Any]:
    """The columns of a `cost_table`, but for its place, for this length of a measure."""
    return _totalled(_priced(measure, length_m, "m", catalogue), catalogue)


def total_cost(costs: pd.DataFrame) -> float:
    """The sum of a `cost_table`; NaN if any part has no price, since a partial sum would flatter it."""
    return float(costs["cost"].sum(skipna=False))


def cost_basis(costs: pd.DataFrame) -> str:
    """The weakest basis in a `cost_table`."""
    return next(
        (basis for basis in (UNPRICED, GONE, SLIDERS, PLACEHOLDER) if basis in set(costs["basis"])), CATALOGUE
    )


def typed_number(owner: str, typed: str | None) -> float:
    """A price or an effect, with either decimal mark; NaN for none. `owner` is named if it is unclear."""
    text = (typed or "").strip()
    try:
        return float(to_numbers(Path(), pd.Series([text or None], dtype="str", name="")).iloc[0])
    except InputError as error:
        raise InputError(
            f"{owner} has '{text}', which is not clearly one number. Write it like 1500, 1.5 or 1,5."
        ) from error


def typed_budget(typed: str) -> float:
    """No budget has three decimals, so 50.000 and 50,000 are both fifty thousand."""
    text = typed.strip()
    grouped = re.fullmatch(EITHER_WAY, text.strip("$€£¥ "))
    budget = typed_number("The budget", re.sub("[.,]", "", text) if grouped else text)
    if not budget >= 1:
        raise InputError(f"The budget is {text or 'empty'}. Give an amount of 1 or more, such as 50,000.")
    return budget


def catalogue_table(catalogue: Catalogue) -> pd.DataFrame:
    return pd.DataFrame(map(asdict, catalogue.measures)).rename(
        columns={"name": "measure", "id": "measure_id"}
    )


def catalogue_from(table: pd.DataFrame) -> Catalogue:
    """The catalogue in a table like `catalogue_table`'s. Empty rows and empty effects count as none.

    A default measure stays a placeholder until its price is changed. A new or copied row gets its own id.
    """
    if "action" in table:
        table = table.assign(action=table["action"].astype("str").fillna(""))
    cells = ({name: cell for name, cell in row.items() if pd.notna(cell)} for row in table.to_dict("records"))
    rows = [row for row in cells if row.get("measure") or "cost_per_m" in row]
    ids = [row.get("measure_id", "") for row in rows]
    for number, row in enumerate(rows):
        if not ids[number] or ids[number] in ids[:number]:
            ids[number] = free_name(" ".join(row.get("measure", "").split()), ids)
    return Catalogue(tuple(map(_measure, rows, ids)))


def read_catalogue(path: str | Path | None = None, **reading: Any) -> Catalogue:
    """The measures in a table, or for None the placeholders. `reading` goes to `read_table`."""
    if path is None:
        return DEFAULT_CATALOGUE
    path = Path(path)
    table = read_table(path, wanted=_CATALOGUE, **reading)
    if "birdsong_share" in table and unit_of(header_of(table, "birdsong_share")) == "%":
        if 0 < table["birdsong_share"].max() < 1:  # A spreadsheet stores 15% as 0.15.
            raise InputError(
                f"{path.name} says that birdsong is in percent, but seems to give fractions. "
                "Take the % out of its header, or write 15 for 0.15."
            )
        table["birdsong_share"] /= 100
    if "greenery_points" in table and 0 < table["greenery_points"].max() < 1:
        raise InputError(
            f"{path.name} seems to give greenery as fractions. Write percentage points: 15 for 0.15."
        )
    try:
        return catalogue_from(table)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def scenario_json(scenario: Scenario) -> bytes:
    return _ScenarioFile(scenario=scenario).model_dump_json(indent=1).encode()


def write_scenario(path: Path, scenario: Scenario, costs: pd.DataFrame, walk: pd.DataFrame) -> None:
    """The whole scenario for a .json name; otherwise its costs, with their lines in a GIS format."""
    if path.suffix.lower() == ".json":
        with saving(path) as scratch:
            scratch.write_bytes(scenario_json(scenario))
    else:
        write_table(with_lines(costs, walk) if path.suffix.lower() in GIS_SUFFIXES else costs, path)


def read_scenario(path: Path, catalogue: Catalogue, **reading: Any) -> Scenario:
    """The scenario in a .json of `write_scenario`, or in a table of `measure`, `from_m` and `to_m`."""
    if path.suffix.lower() == ".json":
        return _read_json(path)
    table = read_table(path, wanted=_PLAN, row_numbers=True, **reading)
    files.check_limit(path, len(table), _MAX_PLAN_ROWS, "rows")
    known = {measure.name.casefold(): measure for measure in catalogue.measures}
    built: dict[tuple[Stretch, str], list[Measure]] = {}
    for number, row in table.reindex(columns=[column.name for column in _PLAN]).iterrows():
        measure = known.get(str(row["measure"]).strip().casefold())
        if measure is None:
            raise InputError(
                f"Row {number} of {path.name} names '{row['measure']}', which is not in the catalogue. "
                f"Give its own catalogue, or use {listing(one.name for one in catalogue.measures)}."
            )
        if row["unit"] in ("each", "m²") or abs(row["to_m"] - row["from_m"] - row["amount"]) > 1:
            raise InputError(
                f"Row {number} of {path.name} has an amount other than its stretch's length, as a drawing's "
                "or a slider's costs do. Correct or empty the amount, or give the scenario's .json file."
            )
        place = row["place"] if pd.notna(row["place"]) else ""
        built.setdefault((Stretch(float(row["from_m"]), float(row["to_m"])), place), []).append(measure)
    return Scenario(
        tuple(Intervention(where, place=place, measures=tuple(built[where, place])) for where, place in built)
    )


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


def _works(one: Intervention, catalogue: Catalogue) -> tuple[list[Measure], list[str]]:
    """Its measures, with those that set its road levers; and the other work that its levers take."""
    setting = {measure.lever: measure for measure in reversed(catalogue.measures)}
    moved = [(lever, value) for lever, value in one.moved.items() if lever.needs_map]
    measures = [*map(catalogue.current, one.measures), *(setting[each] for each in moved if each in setting)]
    return measures, [each[0].works for each in moved if each not in setting]


def _totalled(line: _Line, catalogue: Catalogue) -> dict[str, Any]:
    row = asdict(line) | {"cost": line.amount * line.unit_cost, "currency": catalogue.currency}
    return row | {"upkeep": line.amount * line.unit_upkeep}


def _priced(measure: Measure, amount: float, unit: str, catalogue: Catalogue) -> _Line:
    if measure.currency != catalogue.currency:
        return _Line(measure.name, amount, unit, np.nan, UNPRICED)
    basis = PLACEHOLDER if measure.placeholder else CATALOGUE
    if catalogue.entry(measure) is None:
        basis = GONE
    line = _Line(measure.name, amount, unit, measure.cost_per_m * _METRES_PER_UNIT[unit], basis)
    if measure.upkeep_per_m is None:
        return line
    upkeep_basis = PLACEHOLDER if (measure.id, measure.upkeep_per_m) in _PLACEHOLDER_UPKEEP else CATALOGUE
    return replace(line, unit_upkeep=measure.upkeep_per_m * _METRES_PER_UNIT[unit], upkeep_basis=upkeep_basis)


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
    for column, step in one.changes(street).items():
        if column not in street or not (known := np.isfinite(street[column])).any():
            continue
        steps = np.broadcast_to(step, known.shape)[known]
        offers = [
            m for m in catalogue.measures if m.effects.get(column, 0) * steps.sum() > 0 and m not in built
        ]
        offers.sort(key=lambda offer: offer.cost_per_m / abs(offer.effects[column]))
        stands = np.tri(len(offers) + 1, len(built) + len(offers), len(built) - 1)
        effects = stacked([*built, *offers], stands).get(column, np.zeros(len(stands)))
        levels = with_effect(column, effects[:, None], street)[:, known]
        wanted = (levels[0] + steps).clip(quantity(column).low, quantity(column).high)
        left, gains = abs(wanted - levels[0]).mean(), abs(np.diff(levels.mean(axis=1)))
        for measure, gain in zip(offers, gains.tolist(), strict=True):
            if left > 1e-9 and gain > 0:
                yield replace(_priced(measure, min(left / gain, 1) * length_m, "m", catalogue), basis=SLIDERS)
                left -= gain
        if left > 1e-9:
            yield _Line(f"{quantity(column).label} beyond the catalogue", length_m, "m", np.nan, UNPRICED)


def _measure(row: Mapping[str, Any], id: str) -> Measure:
    name, kind = " ".join(row.get("measure", "").split()), row.get("drawn_as", "").strip().lower()
    if "cost_per_m" not in row:
        raise InputError(f"{name} has no cost per metre. Fill it in, or remove the row.")
    if kind and kind not in DRAWN_AS:
        raise InputError(f"{name} is drawn as '{kind}'. Leave that empty, or use {', '.join(DRAWN_AS)}.")
    return Measure(
        name,
        float(row["cost_per_m"]),
        row.get("currency", "").strip().upper(),
        float(row.get("greenery_points", 0)),
        float(row.get("spl_db", 0)),
        float(row.get("birdsong_share", 0)),
        kind or None,
        (id, row["cost_per_m"]) in _PLACEHOLDERS,
        reworded_note(row.get("note", "")),
        id,
        row.get("action", UNSTATED),
        row.get("fit", ""),
        float(row.get("room_m", 0)),
        float(row["upkeep_per_m"]) if "upkeep_per_m" in row else None,
    )


def _read_json(path: Path) -> Scenario:
    try:
        file = _ScenarioFile.model_validate_json(files.to_text(path, files.read_bytes(path)))
    except ValidationError as error:
        raise InputError(
            f"{path.name} is no scenario that this StreetPhys reads. "
            "Download it from Scenarios, or write it with `plan` or `design`."
        ) from error
    return replace(file.scenario, note=dated_note(file.scenario.note)) if file.format == 1 else file.scenario
