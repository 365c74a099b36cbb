"""Tables of class shares that another segmenter made, one row an image."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from streetphys_core.errors import InputError, OptionNeeded
from streetphys_core.quantities import (
    ELEMENT_PREFIX,
    KNOWN_ELEMENTS,
    SHARES,
    VISTAS_ELEMENTS,
    VISTAS_FAMILIES,
    VISTAS_PATH,
    element_name,
    share_members,
)
from streetphys_core.readers.cells import (
    Column,
    DecimalMark,
    cell_error,
    columns_needed,
    listing,
    name_key,
    unit_of,
)
from streetphys_core.readers.table import header_of, headers, read_table

ShareUnit = Literal["percent", "fraction"]

_ROUNDING = 0.05
"""How far from 1 the rounded shares of a whole image may add up."""
_UNITS = ("", "%", "share", "fraction", "ratio", "0-1")
_EVERYDAY_WORDS = ("parking", "garage", "barrier", "ground", "static", "dynamic", "snow", "bird", "tunnel")
"""Classes of Vistas that are as likely to be other columns, in a table that has no more of its classes."""
_VISTAS_KEYS = {name.replace("_", ""): name for name in VISTAS_ELEMENTS}
_LONG = (Column("label_name", kind="text"), Column("pixel_ratios", kind="number"))


def read_shares(
    path: Path,
    *,
    unit: ShareUnit | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """The table's other columns, then the four shares and every class as element_<name>, from 0 to 1.

    A share is NaN where the table has no class for it. `unit` is needed only where the values leave it open.
    """
    wanted = [Column("sky", kind="number", not_in=("m", "km")), *_LONG]
    table = read_table(path, wanted=wanted, columns=columns, decimal=decimal, sheet=sheet, row_numbers=True)
    table = table.dropna(how="all")
    if all(column.name in table for column in _LONG):
        table = _widened(path, table)
    names = class_columns(path, table)
    members = share_members(names.values())
    if not any(members.values()):
        cause = "has no column of numbers for a class such as tree, sky, road or building"
        raise columns_needed(path, cause, ["tree", "sky", "road", "building"], headers(table))
    elements = as_fractions(path, table, list(names), unit).rename(columns=names)
    if elements.columns.has_duplicates:
        elements = elements.T.groupby(level=0, sort=False).sum(skipna=False).T
    # Where the rest of a row fills the image, an empty cell is a class that was not seen.
    full = elements.sum(axis=1) > 1 - _ROUNDING / 5
    elements = elements.mask(elements.isna() & full.to_numpy()[:, None], 0.0)
    shares = pd.DataFrame(
        {
            share: elements[found].sum(axis=1, skipna=False, min_count=1).clip(upper=1)
            for share, found in members.items()
        }
    )
    others = table.drop(columns=list(names)).rename(columns={name: f"{name} (as given)" for name in SHARES})
    return pd.concat([others, shares, elements.add_prefix(ELEMENT_PREFIX)], axis=1).reset_index(drop=True)


def class_columns(path: Path, table: pd.DataFrame) -> dict[str, str]:
    """The element that each column of class shares holds."""
    numbers = list(table.select_dtypes("number"))
    numeric = [name for name in numbers if unit_of(header_of(table, name)) in _UNITS]
    if ours := [name for name in numeric if name.startswith(ELEMENT_PREFIX)]:
        return {name: element_name(name.removeprefix(ELEMENT_PREFIX)) for name in ours}
    # Scripts often cut a label at its first space, which leaves `traffic` of `traffic light`.
    cut = {name.split("_")[0]: name.split("_")[0] for name in KNOWN_ELEMENTS}
    known = cut | {name_key(name): name for name in KNOWN_ELEMENTS}
    keys = {name: name_key(name.replace(";", ",").split(",")[0]) for name in numeric}
    found = {name: known[key] for name, key in keys.items() if key in known}
    vistas = {name: element for name in numbers if (element := _of_vistas(header_of(table, name)))}
    if set(vistas.values()) - set(_EVERYDAY_WORDS):
        found = {name: (found | vistas)[name] for name in numbers if name in found or name in vistas}
    if not share_members(found.values())["greenery"]:
        found |= {name: "vegetation" for name, key in keys.items() if key == "greenery"}
    return found


def as_fractions(path: Path, table: pd.DataFrame, names: list[str], unit: ShareUnit | None) -> pd.DataFrame:
    values = table[names].astype(float)
    # Global Streetscapes counts pixels, and gives their total.
    total = next((name for name in table.select_dtypes("number") if name_key(name) == "total"), None)
    if total and values.max(axis=None) > 100:
        pixels = table[total].where(table[total] > 0, values.sum(axis=1))
        values, unit = values.div(pixels, axis=0), "fraction"
    marked = [name for name in names if unit_of(header_of(table, name)) == "%"]
    # A spreadsheet stores 35% as 0.35, whatever the header says.
    if marked == names and unit != "percent" and 0 < values.max(axis=None) <= 1:
        if unit is None:
            message = f"{path.name} says percent but has no share above 1. Say which unit it uses."
            raise OptionNeeded(message, "unit", "fraction")
        marked = []
    whole = pd.Series(100.0, names)
    if unmarked := [name for name in names if name not in marked]:
        rest = values[unmarked]
        if (unit or _evident_unit(path, rest, values[marked].sum(axis=1) / 100)) == "fraction":
            whole[unmarked] = 1.0
    fractions = values / whole
    outside = (fractions < 0) | (fractions > 1 + _ROUNDING)
    if outside.any(axis=None):
        name = outside.any().idxmax()
        raise cell_error(
            path, table[name], outside[name], f"where a share from 0 to {whole[name]:.0f} belongs"
        )
    totals = fractions.sum(axis=1)
    if totals.max() > 1 + _ROUNDING:
        row = totals.idxmax()
        raise InputError(
            f"{path.name} has classes that add up to {totals[row]:.0%} of the image in row {row}, led by "
            f"{listing(fractions.loc[row].nlargest(3).index)}. Rename any column that is not a class's share."
        )
    return fractions.clip(upper=1)


def _of_vistas(header: str) -> str | None:
    """The element, if this is one of the classes that only Mapillary Vistas has."""
    label = re.sub(r"(?i)\W*(%|percent|pct|\((share|fraction|ratio)\))\W*$", "", header)
    element = element_name(label)
    if VISTAS_PATH.fullmatch(label) or element.startswith(VISTAS_FAMILIES):
        return element
    return _VISTAS_KEYS.get(element.replace("_", ""))


def _widened(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """ZenSVI's usual layout has a row for each image and each class that it saw there."""
    label, ratio = (column.name for column in _LONG)
    table = table.dropna(subset=label)
    others = table.drop(columns=[label, ratio])
    if others.columns.empty:
        raise columns_needed(path, "has no column that names each image", ["filename_key"], headers(table))
    first_row = (
        table.index.to_series().groupby([others[name] for name in others], dropna=False).transform("min")
    )
    shares = table[ratio].groupby([first_row, table[label]]).sum(min_count=1).unstack(fill_value=0.0)
    return others.loc[shares.index].join(shares.rename(columns=element_name).add_prefix(ELEMENT_PREFIX))


def _evident_unit(path: Path, values: pd.DataFrame, taken: pd.Series) -> ShareUnit:
    """The unit in which the classes fill most of each image. `taken` is what other columns already fill."""
    totals = values.sum(axis=1)
    small = totals + taken <= 1 + _ROUNDING
    if small.all() and (totals + taken).median() >= 0.5 and not (taken >= 0.5).any():
        return "fraction"
    if not small.all():
        main = [name for name in values if any(share_members([element_name(name)]).values())]
        # One count of people or cars among fractions would otherwise turn them all into percent.
        if main and 0.3 < values[main].sum(axis=1).max() <= 1 + _ROUNDING and not taken.any():
            raise InputError(
                f"{path.name} has fractions for {listing(main, 4)} but values up to {np.nanmax(values):g} in "
                f"column '{values.max().idxmax()}'. Rename that column if it is not a share, or use one unit."
            )
        if (mixed := small & (totals >= 0.5) & (taken == 0)).any() and totals.max() >= 50:
            raise OptionNeeded(
                f"{path.name} is in percent, but the classes in row {mixed.idxmax()} add up to only "
                f"{totals[mixed].iloc[0]:.2f}. Use one unit in every row, or say that all are percent.",
                "unit",
                "percent",
            )
    if (totals / 100 + taken).median() >= 0.5:
        return "percent"
    raise OptionNeeded(
        f"{path.name} has classes that fill too little of each image to tell percent from fractions. "
        "Say which unit it uses, or add (%) to the headers in percent.",
        "unit",
        "fraction" if small.all() else "percent",
    )
